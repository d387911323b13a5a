//! An incident while it lasts.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::toll::Toll;
use super::view::{Blame, Incident};
use super::{HOLD, Observation, Trouble};
use crate::attainment::Standing;
use crate::diagnose::bottleneck::{Evidence, Sample};
use crate::lag::{Quality, Reading};
use crate::types::error::{Cause, ErrorClass};
use crate::types::status::Status;
use crate::types::time::Time;

/// A lag of this share of another is as good as the same.
const NEAR: f64 = 0.9;
/// Timings that cover less than one part in this many of an incident do not explain it.
const EXPLAINING_PART: u32 = 4;
const POLL_DELAY: Duration = Duration::from_secs(30);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct OpenIncident {
    start: Time,
    /// The worst.
    status: Status,
    cause: Option<Cause>,
    first_cause: Option<Cause>,
    cause_lapsed: bool,
    highest_figure: Option<(Duration, Quality)>,
    highest_bound: Option<Duration>,
    /// What has been timed, and what that pointed to while the lag still rose.
    work: Evidence,
    slowest: Blame,
    /// The time for which it was down, before the stretch that began at `down_since`.
    down: Duration,
    down_since: Option<Time>,
    restarts_before: u64,
    restarts: u64,
    /// The last judgement.
    last: Milestone,
    last_bound: Option<Duration>,
    /// When it was last down, no lag was known that covered all that time.
    is_blind: bool,
    /// Where the catching up began: when it was last down, or else when its lag was last near its peak.
    turn: Milestone,
    recovery: Option<Recovery>,
    pub toll: Toll,
    /// It was stopped while in trouble, and has not run since.
    is_stopped: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Milestone {
    time: Time,
    committed: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Recovery {
    /// When the trouble stopped.
    since: Time,
    /// The same, or a little later, when the lag was back at its usual level. It has a count only if a lag showed that.
    reached: Milestone,
    lag: Option<Duration>,
    has_departed: bool,
}

impl OpenIncident {
    pub fn new(start: Time, work: Evidence, seen: &Observation<'_>) -> OpenIncident {
        let [restarts, of_streak] = seen.restarts;
        let here = Milestone { time: seen.now, committed: seen.committed };
        let restarts_before = restarts.saturating_sub(of_streak);
        OpenIncident {
            start,
            work,
            restarts_before,
            status: Status::FallingBehind,
            last: here,
            turn: here,
            ..OpenIncident::default()
        }
    }

    #[inline]
    pub fn weigh(&mut self, sample: Sample) {
        self.work.add(sample);
    }

    /// `usual` is the highest lag that is usual for the pipeline.
    pub fn observe(&mut self, seen: &Observation<'_>, usual: Duration) {
        let here = Milestone { time: seen.now, committed: seen.committed };
        let resumed = seen.resumed.unwrap_or(seen.now).clamp(self.last.time.min(seen.now), seen.now);
        let has_just_failed = seen.status == Status::Failed && self.status != Status::Failed;
        if let Some(Trouble::Down { since }) = seen.trouble {
            let earliest = if self.down.is_zero() { self.start } else { self.turn.time };
            let down = seen.now.elapsed(*self.down_since.get_or_insert(since.max(earliest)));
            self.status = self.status.min(seen.status);
            // A poller's word is a poll old, so a log can count the catching up before the status shows it.
            let may_have_turned = self.turn.committed.is_some()
                && here.committed > self.turn.committed
                && seen.now.elapsed(self.turn.time) <= POLL_DELAY;
            if !may_have_turned {
                self.turn = here;
            }
            self.is_blind = seen.lag.lag.is_none_or(|lag| seen.lag.quality == Quality::UpperBound && lag + HOLD < down);
        } else if let Some(since) = self.down_since.take() {
            self.down += resumed.elapsed(since);
            self.highest_bound =
                self.highest_bound.max(self.last_bound.map(|bound| bound + resumed.elapsed(self.last.time)));
        }
        if seen.trouble.is_some() || self.recovery.is_none() {
            self.restarts = seen.restarts[0].saturating_sub(self.restarts_before);
            self.note_lag(seen);
            self.is_stopped = seen.has_stopped;
        }
        if seen.trouble.is_some() {
            self.recovery = None;
            self.cause_lapsed |= !seen.cause_holds;
            seen.cause.into_iter().for_each(|cause| self.note_cause(cause, has_just_failed));
        } else if self.recovery.is_some() || !seen.status.is_down() {
            // What is down and yet no trouble has just shut down, and that is no recovery.
            self.recover(seen, resumed, usual);
        }
        self.toll.observe(seen, self.start);
        self.last = here;
    }

    /// An agent that was away can find the pipeline down again, after a recovery that held meanwhile.
    pub fn note_unseen_recovery(&mut self, seen: &Observation<'_>) -> bool {
        let (Some(Trouble::Down { since }), Some(resumed)) = (seen.trouble, seen.resumed) else { return false };
        let has_held = self.down_since.is_some() && since.elapsed(resumed) >= HOLD;
        if has_held {
            let lag = Reading::unknown("");
            let then = Observation {
                now: resumed,
                trouble: None,
                lag,
                passing_lag: None,
                standing: Standing::default(),
                status: Status::Unknown,
                has_stopped: false,
                restarts: [self.restarts_before + self.restarts, 0],
                ..*seen
            };
            self.observe(&then, Duration::ZERO);
        }
        has_held
    }

    fn note_lag(&mut self, seen: &Observation<'_>) {
        self.last_bound = seen.lag.lag.filter(|_| seen.lag.quality == Quality::UpperBound);
        self.highest_bound = self.highest_bound.max(self.last_bound);
        let present = seen.lag.figure().map(|lag| (lag, seen.lag.quality));
        let passing = seen.passing_lag.map(|lag| (lag, present.map_or(Quality::Reported, |(_, quality)| quality)));
        let latest = present.max(passing);
        let is_rising = latest.map(|(lag, _)| lag) > self.highest_figure.map(|(lag, _)| lag);
        self.highest_figure = if is_rising { latest } else { self.highest_figure };
        // The work of catching up after an outage did not cause it.
        if self.status.is_down() {
            return;
        }
        if latest.zip(self.highest_figure).is_some_and(|((lag, _), (highest, _))| lag >= highest.mul_f64(NEAR)) {
            self.turn = self.last;
        }
        let explains = self.work.time() >= seen.now.elapsed(self.start) / EXPLAINING_PART;
        if explains && (is_rising || self.slowest == Blame::Unknown) {
            self.slowest = Blame::of_verdict(self.work.verdict().0);
        }
    }

    /// The first cause stands, and what the remedy causes does not replace it. Only an error that names a side says
    /// more than one that does not, and than a bare crash, which may be a consequence that was seen first.
    fn note_cause(&mut self, new: &Cause, has_just_failed: bool) {
        let is_telling = |cause: &Cause| cause.side.is_some() && cause.class != ErrorClass::Crashed;
        let is_same = |old: &Cause| {
            (old.since, old.side) == (new.since, new.side) && (new.since.is_some() || old.code == new.code)
        };
        let says_more = |old: &Cause| match new.since {
            Some(_) => is_telling(new) && !is_telling(old) || old.side.is_none() && new.side.is_some(),
            None => is_telling(new) && old.class == ErrorClass::Crashed,
        };
        match &self.cause {
            // A fault that will not pass, such as a lost slot, is what has to be mended now.
            Some(old) if has_just_failed && is_telling(new) && !is_same(old) => {
                self.first_cause = self.cause.replace(new.clone());
                self.cause_lapsed = false;
            }
            Some(old) if !is_same(old) && !says_more(old) => {}
            _ => self.cause = Some(new.clone()),
        }
        self.cause_lapsed |= self.cause.as_ref().is_some_and(|kept| is_telling(new) && new.side != kept.side);
    }

    fn recover(&mut self, seen: &Observation<'_>, resumed: Time, usual: Duration) {
        let lag = seen.lag.figure();
        // An agent that was away finds the trouble over, and must not take the time of its return for the end.
        let was_away = seen.now.elapsed(self.last.time) > HOLD;
        let here = match was_away {
            true => Milestone { time: resumed, committed: None },
            false => Milestone { time: seen.now, committed: lag.and(seen.committed) },
        };
        let recovery = self.recovery.get_or_insert(Recovery {
            since: here.time,
            reached: here,
            lag,
            has_departed: seen.has_departed,
        });
        // Between two batches nothing is pending, although records from the trouble may be still to come.
        let of_backlog = seen.passing_lag.filter(|lag| seen.now.minus(*lag) < recovery.since);
        recovery.lag = recovery.lag.map(|known| known.max(of_backlog.unwrap_or_default()));
        if recovery.lag > Some(usual) && lag.is_some_and(|lag| lag <= usual) && !was_away {
            recovery.reached = here;
            recovery.lag = lag;
        }
    }

    pub fn is_down(&self) -> bool {
        self.down_since.is_some()
    }

    pub fn recovered(&self) -> Option<Time> {
        self.recovery.map(|recovery| recovery.reached.time)
    }

    pub fn is_over(&self, now: Time) -> bool {
        self.recovery.is_some_and(|recovery| now.elapsed(recovery.since) >= HOLD)
    }

    /// A figure that comes near the highest bound is the lag that was bounded.
    fn peak(&self) -> Option<(Duration, Quality)> {
        let figure = self.highest_figure.map(|(lag, _)| lag);
        if self.is_blind {
            return figure.map(|lag| (lag, Quality::LowerBound));
        }
        let unconfirmed = self.highest_bound.filter(|bound| figure < Some(bound.mul_f64(NEAR)));
        unconfirmed.map(|bound| (bound, Quality::UpperBound)).or(self.highest_figure)
    }

    pub fn incident(&self, now: Time) -> Incident {
        let side = self.cause.as_ref().and_then(|cause| cause.side).map(Blame::of_side);
        let timed = Some(self.slowest).filter(|blame| *blame != Blame::Unknown);
        let down = self.down + self.down_since.map_or(Duration::ZERO, |since| now.elapsed(since));
        let caught_up = self.recovery.filter(|_| !self.is_stopped).and_then(|Recovery { reached, .. }| {
            Some((reached.committed?.checked_sub(self.turn.committed?)?, reached.time.elapsed(self.turn.time)))
        });
        let incident = Incident {
            start: self.start,
            end: self.recovered().filter(|_| self.is_over(now)),
            recovered: self.recovered(),
            departed: self.recovery.is_some_and(|recovery| recovery.has_departed),
            stopped: self.is_stopped,
            status: self.status,
            down_seconds: down.as_secs_f64(),
            over_objective_seconds: self.toll.over.map(|over| over.as_secs_f64()),
            peak_lag_seconds: self.peak().map(|(lag, _)| lag.as_secs_f64()),
            peak_lag_quality: self.peak().map_or(Quality::Unknown, |(_, quality)| quality),
            held_up_by: if self.status.is_down() { side.or(timed) } else { timed.or(side) }.unwrap_or_default(),
            cause: self.cause.clone(),
            first_cause: self.first_cause.clone(),
            cause_held: self.cause.is_some() && !self.cause_lapsed,
            restarts: self.restarts,
            records_caught_up: caught_up.map(|(records, _)| records),
            catch_up_seconds: caught_up.map(|(_, time)| time.as_secs_f64()),
            dropped: self.toll.dropped(),
            losses: self.toll.losses.clone(),
            summary: String::new(),
        };
        incident.summarised(now, self.down_since.is_some())
    }
}

#[test]
fn records_that_a_log_counts_before_a_poller_sees_the_recovery_are_caught_up() {
    let at = |second: u64| Time::UNKNOWN.plus(Duration::from_secs(1_800_000_000 + second));
    let seen = |second: u64, committed: u64, is_down: bool| Observation {
        now: at(second),
        status: if is_down { Status::Stalled } else { Status::Ok },
        trouble: is_down.then_some(Trouble::Down { since: at(0) }),
        lag: Reading::interpolated(Duration::from_secs(if is_down { second } else { 0 }), ""),
        passing_lag: None,
        cause: None,
        cause_holds: true,
        standing: Standing::default(),
        committed: Some(committed),
        dropped: None,
        losses: &[],
        restarts: [0, 0],
        resumed: None,
        has_departed: false,
        has_stopped: false,
    };
    let mut open = OpenIncident::new(at(0), Evidence::default(), &seen(100, 10, true));
    for (second, committed, is_down) in [(100, 10, true), (220, 10, true), (222, 72, true), (225, 73, false)] {
        open.observe(&seen(second, committed, is_down), Duration::from_secs(2));
    }
    assert_eq!(open.incident(at(225)).records_caught_up, Some(63));
}
