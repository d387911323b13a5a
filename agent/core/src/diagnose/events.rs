//! How a pipeline is doing by its own events. Life is not progress: only progress keeps it out of trouble.

use std::time::Duration;

use super::judgement::Judgement;
use super::life::Life;
use crate::ledger::Ended;
use crate::types::event::ServiceState;
use crate::types::settings::Expectations;
use crate::types::status::Outcome;
use crate::types::time::Time;

const STALL_AFTER: Duration = Duration::from_secs(60);
/// For a run, and for a system that commits rarely.
pub(super) const LONGEST_STALL_AFTER: Duration = Duration::from_secs(15 * 60);
/// Two missed minutes and some slack, for a system that shows life once a minute.
const SILENT_AFTER: Duration = Duration::from_secs(150);
const MIN_SILENT_AFTER: Duration = Duration::from_secs(30);
/// Data that moved this recently is still flowing.
pub(super) const FLOWING: Duration = Duration::from_secs(30);
/// The same, for a system that tells of its commits once a minute.
const FLOWING_ON_TIMER: Duration = Duration::from_secs(90);

/// What a pipeline's events have shown.
pub(crate) struct Facts<'a> {
    pub now: Time,
    pub life: &'a Life,
    pub expectations: &'a Expectations,
    /// The last run, unless another is open or something has happened since.
    pub ended: Option<&'a Ended>,
    /// Nothing has happened since a run ended while the agent was down.
    pub has_missed_end: bool,
    /// When the open run began, if it said so.
    pub run_started: Option<Time>,
    /// For a batch job whose last run did not complete: all that was written before this has been loaded.
    pub owed_since: Option<Time>,
    pub pending: u64,
    /// Head minus committed position.
    pub position_gap: Option<u64>,
    pub snapshotting: bool,
    pub commits_rarely: bool,
    pub commits_on_timer: bool,
    pub departed: bool,
    pub lag: Option<Duration>,
    pub slope: Option<f64>,
}

impl<'a> Facts<'a> {
    /// `was_down`: the status before was stalled, silent or failed.
    pub fn judge(&self, was_down: bool) -> Judgement<'a> {
        self.out_of_service()
            .or_else(|| self.stall(was_down))
            .or_else(|| self.at_rest())
            .or_else(|| self.silence())
            .or_else(|| self.life_without_progress())
            .unwrap_or_else(|| self.at_work())
    }

    pub fn last_progress(&self) -> Time {
        self.life.latest_progress(self.commits_rarely)
    }

    fn out_of_service(&self) -> Option<Judgement<'a>> {
        if !self.life.seen {
            Some(Judgement::Unobserved)
        } else if self.has_missed_end {
            Some(Judgement::EndMissed)
        } else if let Some(run) = self.ended {
            let badly =
                run.outcome == Outcome::Failed || run.outcome == Outcome::Cancelled && self.life.ended_in_trouble;
            Some(Judgement::Ended { run, badly })
        } else if self.departed {
            Some(Judgement::Departed)
        } else if self.life.is_rebuilding(self.now) {
            Some(Judgement::Rebuilding)
        } else {
            None
        }
    }

    fn has_backlog(&self) -> bool {
        self.pending > 0 || self.position_gap > Some(0)
    }

    /// A heartbeat does not excuse a backlog, so only commits count here.
    fn last_commit_or_data(&self) -> Time {
        if self.commits_rarely { self.life.commits.last.max(self.life.last_data) } else { self.life.commits.last }
    }

    fn backlog_wait(&self) -> Duration {
        self.now.elapsed(self.last_commit_or_data().max(self.life.backlog_since))
    }

    fn stall(&self, was_down: bool) -> Option<Judgement<'a>> {
        let life = self.life;
        let stall_after = |default: Duration| self.expectations.stall_after.unwrap_or(default);
        if let Some(streak) = life.streak.as_deref()
            && let Some(wait) = streak.stall(self.now, stall_after(STALL_AFTER), was_down)
        {
            return Some(Judgement::Failing { streak, wait });
        }
        if life.service == Some(ServiceState::Standby) {
            return None;
        }
        let usual =
            if self.commits_rarely { LONGEST_STALL_AFTER } else { life.commits.overdue_after().unwrap_or_default() };
        let wait = self.backlog_wait();
        if self.has_backlog() && wait > stall_after(usual.clamp(STALL_AFTER, LONGEST_STALL_AFTER)) {
            return Some(Judgement::Stalled { pending: self.pending, wait });
        }
        let wait = self.now.elapsed(self.run_started?.max(self.last_progress()).max(life.last_data));
        (wait > stall_after(LONGEST_STALL_AFTER)).then_some(Judgement::HungRun(wait))
    }

    fn at_rest(&self) -> Option<Judgement<'a>> {
        match self.life.service {
            Some(ServiceState::Standby) => Some(Judgement::Standby),
            Some(ServiceState::Stopped) => Some(Judgement::ShutDown),
            _ => (self.life.last_event == Time::UNKNOWN).then_some(Judgement::NoClock),
        }
    }

    fn quiet(&self) -> Duration {
        self.now.elapsed(self.life.last_sign.known().unwrap_or(self.life.last_event))
    }

    fn expects_life(&self) -> bool {
        self.expectations.silent_after.is_some()
            || self.life.streams
            || self.life.heartbeats.last != Time::UNKNOWN
            || self.position_gap.is_some()
            || self.snapshotting && !self.commits_rarely
    }

    fn silence(&self) -> Option<Judgement<'a>> {
        (self.expects_life() && self.quiet() > silent_after(self.life, self.expectations))
            .then(|| Judgement::Silent(self.quiet()))
    }

    /// One that regularly says when it is caught up has work whenever it does not say so.
    fn life_without_progress(&self) -> Option<Judgement<'a>> {
        let life = self.life;
        let overdue = life.heartbeats.overdue_after().filter(|_| self.run_started.is_none() && !self.snapshotting)?;
        let limit = self.expectations.stall_after.unwrap_or(LONGEST_STALL_AFTER);
        let wait = self.now.elapsed(self.last_progress().max(life.last_data).max(life.back_in_service));
        (wait > limit.max(overdue).max(silent_after(life, self.expectations))).then_some(Judgement::OnlyAlive(wait))
    }

    fn at_work(&self) -> Judgement<'a> {
        let life = self.life;
        if let Some((lag, slope)) = self.lag.zip(self.slope) {
            return Judgement::Trending { lag, slope };
        }
        if let Some(code) = life.streak.as_deref().filter(|streak| streak.is_failing()).and_then(|streak| streak.code())
        {
            return Judgement::Erring(code);
        }
        let within = |time: Time, limit| self.now.since(time).filter(|age| *age <= limit);
        if self.has_backlog() && within(self.last_commit_or_data(), FLOWING).is_none() {
            return Judgement::Waiting { pending: self.pending, wait: self.backlog_wait() };
        }
        let moved = life.last_data.max(life.commits.last);
        if within(moved, if self.commits_on_timer { FLOWING_ON_TIMER } else { FLOWING }).is_some() {
            return Judgement::Flowing { last_commit: self.now.since(life.commits.last) };
        }
        let proof = within(life.heartbeats.last, silent_after(life, self.expectations));
        match proof.filter(|_| life.heartbeats.last.plus(FLOWING) >= moved) {
            Some(proof) => Judgement::Idle { proof },
            None if self.quiet() <= FLOWING => Judgement::Alive,
            None if self.expects_life() => {
                Judgement::AwaitingSign { quiet: self.quiet(), silent_after: silent_after(life, self.expectations) }
            }
            None => Judgement::Quiet(self.quiet()),
        }
    }
}

pub(crate) fn silent_after(life: &Life, expectations: &Expectations) -> Duration {
    let usual = life.heartbeats.overdue_after().filter(|_| !life.streams);
    expectations.silent_after.unwrap_or(usual.map_or(SILENT_AFTER, |usual| usual.max(MIN_SILENT_AFTER)))
}
