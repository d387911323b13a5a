//! The signs of life and of progress that a pipeline has shown.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::processes::Processes;
use super::streak::{Setback, Streak};
use crate::types::event::ServiceState;
use crate::types::time::Time;

/// How many usual intervals may pass before an absence means something.
const PATIENCE: u32 = 3;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Life {
    pub seen: bool,
    pub last_event: Time,
    /// Any event but an error, or the word of a process that is not replicating.
    pub last_sign: Time,
    /// Records were emitted or stored.
    pub last_data: Time,
    pub commits: Rhythm,
    /// Statements that it is caught up.
    pub heartbeats: Rhythm,
    /// Since when something has waited without a break.
    pub backlog_since: Time,
    /// `Standby` or `Stopped`, while none of its processes is working.
    pub service: Option<ServiceState>,
    /// When it last left such a state.
    pub back_in_service: Time,
    pub processes: Processes,
    /// It has said that it will show life even when idle.
    pub streams: bool,
    /// A commit, a batch that was stored, or proof of being caught up.
    pub last_progress: Time,
    /// What has gone wrong since then.
    pub streak: Option<Box<Streak>>,
    /// The last run was stalled or failing when it ended.
    pub ended_in_trouble: bool,
    /// Those that came with no progress since.
    pub restarts: u64,
    /// Its first progress since it was last judged to be down.
    pub resumed: Option<Time>,
}

impl Life {
    #[inline]
    pub fn commit(&mut self, now: Time) {
        self.commits.beat(now);
        self.progress(now);
    }

    #[inline]
    pub fn heartbeat(&mut self, now: Time) {
        self.heartbeats.beat(now);
        self.progress(now);
    }

    /// Logs can be read in any order, so progress ends only the trouble that came before it.
    #[inline]
    pub fn progress(&mut self, now: Time) {
        if self.is_rebuilding(now) {
            return self.works();
        }
        self.last_progress = self.last_progress.max(now);
        self.resumed.get_or_insert(now);
        self.processes.progress(now);
        self.streak.take_if(|streak| streak.last <= now);
        self.works();
    }

    /// Uncommitted records are progress only where commits may wait for the end of the run.
    pub fn latest_progress(&self, commits_rarely: bool) -> Time {
        if commits_rarely { self.latest_movement() } else { self.last_progress.max(self.commits.last) }
    }

    /// Progress, or records that have yet to be committed.
    pub fn latest_movement(&self) -> Time {
        self.last_progress.max(self.commits.last).max(self.last_data)
    }

    /// What it stores meanwhile reaches nobody.
    #[inline]
    pub fn is_rebuilding(&self, now: Time) -> bool {
        self.streak.as_ref().is_some_and(|streak| streak.is_rebuilding(now))
    }

    /// Takes its word on how far it has read its tables.
    pub fn read_tables(&mut self, is_all_read: bool, now: Time) {
        let Some(streak) = &mut self.streak else { return };
        streak.go_on_rebuilding(now);
        if is_all_read && streak.end_rebuild(now) {
            self.progress(now);
        }
    }

    #[inline]
    pub fn works(&mut self) {
        self.processes.work();
        self.service = None;
    }

    /// Returns whether it counts. It does not if there has been progress since, or if it is a standby's while another
    /// process works.
    pub fn set_back(&mut self, setback: Setback<'_, '_>, now: Time, place: impl FnOnce() -> String) -> bool {
        if now < self.last_progress || self.processes.is_standing_by() && self.service.is_none() {
            return false;
        }
        self.restarts += u64::from(matches!(setback, Setback::Restart));
        self.streak.get_or_insert_with(|| Box::new(Streak::starting(now))).note(setback, now, place);
        true
    }

    #[inline]
    pub fn resume(&mut self, now: Time) {
        if let Some(streak) = &mut self.streak {
            streak.resume(now);
        }
    }

    /// Takes what the speaking process says of itself.
    #[inline]
    pub fn serve(&mut self, state: ServiceState, now: Time) {
        self.streams |= state == ServiceState::Streaming;
        if matches!(state, ServiceState::Standby | ServiceState::Stopped) {
            self.processes.rest(state);
            self.service = self.processes.common_rest();
        } else {
            if let Some(streak) = self.streak.as_mut().filter(|_| self.processes.is_standing_by()) {
                streak.take_over(now);
            }
            if self.service.is_some() {
                self.back_in_service = now;
            }
            self.works();
        }
        if matches!(state, ServiceState::Standby | ServiceState::Reading) {
            self.resume(now);
        }
        if state == ServiceState::Rebuilding && now >= self.last_progress {
            self.streak.get_or_insert_with(|| Box::new(Streak::starting(now))).rebuild(now);
        }
    }
}

/// When something last happened, and how often it usually does.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rhythm {
    pub last: Time,
    /// The latest intervals, newest first. Beats in a burst count as one.
    intervals: [Duration; 3],
}

impl Rhythm {
    #[inline]
    pub fn beat(&mut self, now: Time) {
        if now.nanos() - self.last.nanos() >= 500_000_000 {
            self.intervals = [now.elapsed(self.last), self.intervals[0], self.intervals[1]];
        }
        self.last = self.last.max(now);
    }

    /// How long an absence must be to stand out. The median keeps one outage from teaching patience with the next.
    pub fn overdue_after(&self) -> Option<Duration> {
        let mut intervals = self.intervals;
        intervals.sort_unstable();
        Some(intervals[1].saturating_mul(PATIENCE)).filter(|time| !time.is_zero())
    }
}
