//! One word for how a pipeline is doing, which keeps idle apart from stuck.

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::assessment::PolledStatus;
use super::life::Life;
use crate::lag::Reading;
use crate::ledger::Ended;
use crate::types::event::ServiceState;
use crate::types::settings::Expectations;
use crate::types::status::Outcome;
use crate::types::status::Status;
use crate::types::time::Time;
use crate::types::words::{counted, duration};

const STALL_AFTER: Duration = Duration::from_secs(60);
const LONGEST_STALL_AFTER: Duration = Duration::from_secs(15 * 60);
/// Two missed minutes and some slack, for a system that shows life once a minute.
const SILENT_AFTER: Duration = Duration::from_secs(150);
const MIN_SILENT_AFTER: Duration = Duration::from_secs(30);
/// Data that moved this recently is still flowing.
const FLOWING: Duration = Duration::from_secs(30);
const MAX_TRANSITIONS: usize = 50;

/// Everything that the status depends on.
pub(crate) struct Facts<'a> {
    pub now: Time,
    pub life: &'a Life,
    pub expectations: &'a Expectations,
    /// The last run, unless another is open or something has happened since.
    pub ended: Option<&'a Ended>,
    pub pending: u64,
    /// Head minus committed position.
    pub position_gap: Option<u64>,
    pub snapshotting: bool,
    pub commits_rarely: bool,
    pub departed: bool,
    pub lag: Reading,
    pub slope: Option<f64>,
    pub polled: Option<PolledStatus>,
}

/// A status with its reason. Judged at every epoch, and put into words only when someone asks.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Judgement<'a> {
    Ended(&'a Ended),
    Polled(&'a PolledStatus),
    Unobserved,
    Departed,
    Standby,
    ShutDown,
    NoClock,
    Stalled { pending: u64, wait: Duration },
    Silent { quiet: Duration, error: Option<&'a str> },
    Erring(&'a str),
    Trending { lag: Duration, slope: f64 },
    Flowing { last_commit: Option<Duration> },
    Waiting { pending: u64, wait: Duration },
    Idle { proof: Duration },
    Alive,
    Quiet(Duration),
}

impl<'a> Facts<'a> {
    /// A poller sees from outside what a log cannot, such as whether a quiet consumer is idle or frozen.
    pub fn judge(&self) -> Judgement<'_> {
        let own = self.judge_events();
        let Some(polled) = &self.polled else { return own };
        let is_blind = !self.life.seen
            || matches!(own.status(), Status::Unknown | Status::Silent | Status::Standby)
                && polled.status != Status::Unknown;
        if is_blind || polled.status < own.status() && polled.status != Status::Unknown && polled.status != Status::Ok {
            Judgement::Polled(polled)
        } else {
            own
        }
    }

    fn judge_events(&self) -> Judgement<'a> {
        let life = self.life;
        let ago = |time| self.now.elapsed(time);
        match (self.ended, life.service) {
            _ if !life.seen => return Judgement::Unobserved,
            (Some(ended), _) => return Judgement::Ended(ended),
            _ if self.departed => return Judgement::Departed,
            (_, Some(ServiceState::Standby)) => return Judgement::Standby,
            (_, Some(ServiceState::Stopped)) => return Judgement::ShutDown,
            _ if life.last_event == Time::UNKNOWN => return Judgement::NoClock,
            _ => {}
        }
        let backlog = self.pending > 0 || self.position_gap > Some(0);
        let (progress, patience) = match self.commits_rarely {
            true => (life.commits.last.max(life.last_data), LONGEST_STALL_AFTER),
            false => (life.commits.last, life.commits.overdue_after().unwrap_or_default()),
        };
        let (wait, stall_after) =
            (ago(progress.max(life.backlog_since)), patience.clamp(STALL_AFTER, LONGEST_STALL_AFTER));
        if backlog && wait > self.expectations.stall_after.unwrap_or(stall_after) {
            return Judgement::Stalled { pending: self.pending, wait };
        }
        let error = life.unresolved_error.as_deref();
        let quiet = ago(if life.last_sign == Time::UNKNOWN { life.last_event } else { life.last_sign });
        let expects_life = self.expectations.silent_after.is_some()
            || life.streams
            || life.heartbeats.last != Time::UNKNOWN
            || self.position_gap.is_some()
            || self.snapshotting
            || error.is_some();
        let silent_after = silent_after(life, self.expectations);
        if expects_life && quiet > silent_after {
            return Judgement::Silent { quiet, error };
        }
        if let Some((lag, slope)) = self.lag.lag.zip(self.slope) {
            return Judgement::Trending { lag, slope };
        }
        let within = |time: Time, limit| self.now.since(time).filter(|age| *age <= limit);
        let moved = life.last_data.max(life.commits.last);
        match error {
            Some(code) => Judgement::Erring(code),
            None if backlog && within(progress, FLOWING).is_none() => {
                Judgement::Waiting { pending: self.pending, wait }
            }
            None if within(moved, FLOWING).is_some() => {
                Judgement::Flowing { last_commit: self.now.since(life.commits.last) }
            }
            None => match within(life.heartbeats.last, silent_after)
                .filter(|_| life.heartbeats.last.plus(FLOWING) >= moved)
            {
                Some(proof) => Judgement::Idle { proof },
                None if quiet <= FLOWING => Judgement::Alive,
                None => Judgement::Quiet(quiet),
            },
        }
    }
}

pub(crate) fn silent_after(life: &Life, expectations: &Expectations) -> Duration {
    let usual = life.heartbeats.overdue_after().filter(|_| !life.streams);
    expectations.silent_after.unwrap_or(usual.map_or(SILENT_AFTER, |usual| usual.max(MIN_SILENT_AFTER)))
}

impl Judgement<'_> {
    pub fn status(self) -> Status {
        match self {
            Judgement::Ended(ended) if ended.outcome == Outcome::Failed => Status::Failed,
            Judgement::Ended(_) => Status::Finished,
            Judgement::Polled(polled) => polled.status,
            Judgement::Standby => Status::Standby,
            Judgement::Stalled { .. } => Status::Stalled,
            Judgement::ShutDown | Judgement::Silent { .. } => Status::Silent,
            Judgement::Trending { slope, .. } if slope > 0.0 => Status::FallingBehind,
            Judgement::Trending { .. } => Status::CatchingUp,
            Judgement::Flowing { .. } | Judgement::Waiting { .. } => Status::Ok,
            Judgement::Idle { .. } => Status::Idle,
            Judgement::Unobserved
            | Judgement::Departed
            | Judgement::NoClock
            | Judgement::Erring(_)
            | Judgement::Alive
            | Judgement::Quiet(_) => Status::Unknown,
        }
    }

    pub fn time_to_catch_up(self) -> Option<Duration> {
        let (lag, slope) = match self {
            Judgement::Trending { lag, slope } => (lag, slope),
            Judgement::Polled(polled) if polled.status == Status::CatchingUp => polled.lag.lag.zip(polled.slope)?,
            _ => return None,
        };
        Duration::try_from_secs_f64(lag.as_secs_f64() / -slope).ok().filter(|_| slope < 0.0)
    }
}

impl fmt::Display for Judgement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let backlog = |pending| match pending {
            0 => "the source is ahead".to_owned(),
            _ => format!("{} pending", counted(pending, "record")),
        };
        match *self {
            Judgement::Ended(ended) => {
                let verb = if ended.outcome == Outcome::Cancelled { "was cancelled" } else { ended.outcome.as_str() };
                write!(f, "the last run {verb}")?;
                ended.committed.map_or(Ok(()), |records| write!(f, " with {} committed", counted(records, "record")))
            }
            Judgement::Polled(polled) => f.write_str(&polled.reason),
            Judgement::Departed => f.write_str("its pod has left this node"),
            Judgement::Unobserved => f.write_str("it is expected, but this agent has not seen it"),
            Judgement::Standby => f.write_str("another process holds the replication lock"),
            Judgement::ShutDown => f.write_str("the service shut down"),
            Judgement::NoClock => f.write_str("the input has no timestamps"),
            Judgement::Stalled { pending, wait } => {
                write!(f, "{}, and nothing was committed for {}", backlog(pending), duration(wait))
            }
            Judgement::Silent { quiet, error: None } => write!(f, "no sign of life for {}", duration(quiet)),
            Judgement::Silent { quiet, error: Some(code) } => {
                write!(f, "no sign of life for {}, after error {code}", duration(quiet))
            }
            Judgement::Erring(code) => write!(f, "nothing has worked since error {code}"),
            Judgement::Trending { lag, slope } => {
                let (way, rate) =
                    (if slope > 0.0 { "rising" } else { "falling" }, crate::types::words::seconds(slope.abs() * 60.0));
                write!(f, "lag is {}, {way} by {rate} a minute", duration(lag))?;
                self.time_to_catch_up().map_or(Ok(()), |time| write!(f, "; caught up in about {}", duration(time)))
            }
            Judgement::Flowing { last_commit: Some(ago) } => write!(f, "last commit {} ago", duration(ago)),
            Judgement::Flowing { last_commit: None } => f.write_str("data is moving"),
            Judgement::Waiting { pending, wait } => {
                write!(f, "{}, with a commit awaited for {}", backlog(pending), duration(wait))
            }
            Judgement::Idle { proof } => write!(f, "alive and caught up {} ago", duration(proof)),
            Judgement::Alive => f.write_str("alive, but nothing shows whether it is caught up"),
            Judgement::Quiet(quiet) => {
                write!(f, "nothing seen for {}, and idle looks the same as stuck here", duration(quiet))
            }
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Transition {
    pub time: Option<Time>,
    pub status: Status,
    pub reason: String,
}

/// The latest changes of status, oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Transitions(pub VecDeque<Transition>);

impl Transitions {
    pub fn record(&mut self, judgement: Judgement<'_>, now: Time) {
        if self.0.back().is_none_or(|last| last.status != judgement.status()) {
            // A healthy pipeline flickers between ok and idle, which must not push an incident off the list.
            let is_healthy = |status| matches!(status, Status::Ok | Status::Idle);
            if is_healthy(judgement.status())
                && self.0.iter().rev().take(2).filter(|earlier| is_healthy(earlier.status)).count() == 2
            {
                self.0.pop_back_if(|last| last.time.is_some_and(|time| now.elapsed(time) < 2 * FLOWING));
            }
            self.0.drain(..self.0.len().saturating_sub(MAX_TRANSITIONS - 1));
            self.0.push_back(Transition {
                status: judgement.status(),
                reason: judgement.to_string(),
                time: now.wall(),
            });
        }
    }
}
