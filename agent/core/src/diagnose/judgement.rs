//! A status with its reason. It is judged at every epoch, and put into words only when someone asks.

use std::fmt;
use std::time::Duration;

use super::opinion::Opinion;
use super::streak::Streak;
use crate::ledger::Ended;
use crate::types::status::{Outcome, Status};
use crate::types::words::{counted, duration, seconds};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Judgement<'a> {
    /// `badly`: it failed, or was cancelled while in trouble.
    Ended {
        run: &'a Ended,
        badly: bool,
    },
    Polled(&'a Opinion),
    Unobserved,
    Departed,
    /// The agent was away, and what was sent meanwhile may be still to come.
    AwaitingInput,
    EndMissed,
    Standby,
    ShutDown,
    NoClock,
    Stalled {
        pending: u64,
        wait: Duration,
    },
    Failing {
        streak: &'a Streak,
        wait: Duration,
    },
    Rebuilding,
    HungRun(Duration),
    OnlyAlive(Duration),
    QuietBehind {
        lag: Duration,
        quiet: Duration,
    },
    /// It had this status, and nothing has shown that it is over.
    Unproven(Status),
    Silent(Duration),
    Erring(&'a str),
    OverObjective {
        lag: Duration,
        is_bound: bool,
        objective: Duration,
        slope: Option<f64>,
    },
    Trending {
        lag: Duration,
        slope: f64,
    },
    Flowing {
        last_commit: Option<Duration>,
    },
    Waiting {
        pending: u64,
        wait: Duration,
    },
    Idle {
        proof: Duration,
    },
    Alive,
    Quiet(Duration),
    /// It normally shows life, and is not yet late enough to be silent.
    AwaitingSign {
        quiet: Duration,
        silent_after: Duration,
    },
}

impl Judgement<'_> {
    pub fn status(self) -> Status {
        match self {
            Judgement::Ended { badly: true, .. } | Judgement::Rebuilding => Status::Failed,
            Judgement::Ended { run, .. } if run.outcome == Outcome::Completed => Status::Finished,
            Judgement::Polled(polled) => polled.status,
            Judgement::Unproven(status) => status,
            Judgement::Standby => Status::Standby,
            Judgement::Stalled { .. }
            | Judgement::Failing { .. }
            | Judgement::HungRun(_)
            | Judgement::OnlyAlive(_)
            | Judgement::QuietBehind { .. } => Status::Stalled,
            Judgement::ShutDown | Judgement::Silent(_) => Status::Silent,
            Judgement::OverObjective { .. } | Judgement::Trending { .. } => match self.slope() {
                Some(slope) if slope < 0.0 => Status::CatchingUp,
                _ => Status::FallingBehind,
            },
            Judgement::Flowing { .. } | Judgement::Waiting { .. } => Status::Ok,
            Judgement::Idle { .. } => Status::Idle,
            Judgement::Ended { .. }
            | Judgement::Unobserved
            | Judgement::Departed
            | Judgement::AwaitingInput
            | Judgement::EndMissed
            | Judgement::NoClock
            | Judgement::Erring(_)
            | Judgement::Alive
            | Judgement::AwaitingSign { .. }
            | Judgement::Quiet(_) => Status::Unknown,
        }
    }

    /// Somebody has stopped it, which says nothing of whether it had recovered.
    pub fn is_stop(self) -> bool {
        match self {
            Judgement::Ended { run, .. } => run.outcome == Outcome::Cancelled,
            _ => matches!(self, Judgement::ShutDown),
        }
    }

    /// Whether a lag means anything for it at all.
    pub fn has_lag(self) -> bool {
        match self {
            Judgement::Ended { badly, .. } => badly,
            Judgement::Unobserved
            | Judgement::Departed
            | Judgement::AwaitingInput
            | Judgement::EndMissed
            | Judgement::Standby
            | Judgement::NoClock => false,
            _ => true,
        }
    }

    pub fn slope(self) -> Option<f64> {
        match self {
            Judgement::Trending { slope, .. } => Some(slope),
            Judgement::OverObjective { slope, .. } => slope,
            Judgement::Polled(polled) => polled.slope,
            _ => None,
        }
    }

    pub fn time_to_catch_up(self) -> Option<Duration> {
        let lag = match self {
            Judgement::Trending { lag, .. } | Judgement::OverObjective { lag, is_bound: false, .. } => lag,
            Judgement::Polled(polled) if polled.status == Status::CatchingUp => polled.lag.lag?,
            _ => return None,
        };
        let slope = self.slope().filter(|slope| *slope < 0.0)?;
        Duration::try_from_secs_f64(lag.as_secs_f64() / -slope).ok()
    }

    fn write_trend(self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(slope) = self.slope() {
            let way = if slope > 0.0 { "rising" } else { "falling" };
            write!(f, ", {way} by {} a minute", seconds(slope.abs() * 60.0))?;
        }
        self.time_to_catch_up().map_or(Ok(()), |time| write!(f, "; caught up in about {}", duration(time)))
    }
}

impl fmt::Display for Judgement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let backlog = |pending| match pending {
            0 => "the source is ahead".to_owned(),
            _ => format!("{} pending", counted(pending, "record")),
        };
        match *self {
            Judgement::Ended { run, .. } => {
                let verb = if run.outcome == Outcome::Cancelled { "was cancelled" } else { run.outcome.as_str() };
                write!(f, "the last run {verb}")?;
                run.committed.map_or(Ok(()), |records| write!(f, " with {} committed", counted(records, "record")))
            }
            Judgement::Polled(polled) => f.write_str(&polled.reason),
            Judgement::AwaitingInput => f.write_str("lagline was not watching, and waits for what was sent meanwhile"),
            Judgement::EndMissed => f.write_str("its last run ended while lagline was down, so its outcome is unknown"),
            Judgement::Departed => f.write_str("its pod has left this node"),
            Judgement::Unobserved => f.write_str("it is expected, but this agent has not seen it"),
            Judgement::Standby => f.write_str("another process holds the replication lock"),
            Judgement::ShutDown => f.write_str("the service shut down"),
            Judgement::NoClock => f.write_str("the input has no timestamps"),
            Judgement::Stalled { pending, wait } => {
                write!(f, "{}, and nothing was committed for {}", backlog(pending), duration(wait))
            }
            Judgement::Failing { streak, wait } => {
                let [errors, restarts, blocks] = streak.counts();
                // An error that is retried also blocks a commit.
                let blocks = if errors > 0 { 0 } else { blocks };
                let kinds = [(errors, "error"), (restarts, "restart"), (blocks, "blocked commit")].into_iter();
                let seen: Vec<String> =
                    kinds.filter(|(count, _)| *count > 0).map(|(n, noun)| counted(n, noun)).collect();
                write!(f, "{} in {}, and no progress", seen.join(" and "), duration(wait))
            }
            Judgement::Rebuilding => {
                f.write_str("it has lost its place in the source, and delivers nothing until a new snapshot has ended")
            }
            Judgement::HungRun(wait) => write!(f, "the run has made no progress for {}", duration(wait)),
            Judgement::OnlyAlive(wait) => {
                write!(f, "it shows life, but has neither moved data nor been caught up for {}", duration(wait))
            }
            Judgement::QuietBehind { lag, quiet } => {
                write!(f, "it was {} behind, and nothing has shown progress for {}", duration(lag), duration(quiet))
            }
            Judgement::Unproven(Status::Failed) => f.write_str("it failed, and nothing has shown progress since"),
            Judgement::Unproven(status) => write!(f, "it was {status}, and nothing has shown progress since"),
            Judgement::Silent(quiet) => write!(f, "no sign of life for {}", duration(quiet)),
            Judgement::Erring(code) => write!(f, "nothing has worked since error {code}"),
            Judgement::OverObjective { lag, is_bound, objective, .. } => {
                let at_most = if is_bound { "up to " } else { "" };
                let how = if lag > objective { "over" } else { "and has only just come within" };
                write!(f, "lag is {at_most}{}, {how} the objective of {}", duration(lag), duration(objective))?;
                self.write_trend(f)
            }
            Judgement::Trending { lag, .. } => {
                write!(f, "lag is {}", duration(lag))?;
                self.write_trend(f)
            }
            Judgement::Flowing { last_commit: Some(ago) } => write!(f, "last commit {} ago", duration(ago)),
            Judgement::Flowing { last_commit: None } => f.write_str("data is moving"),
            Judgement::Waiting { pending, wait } => {
                write!(f, "{}, with a commit awaited for {}", backlog(pending), duration(wait))
            }
            Judgement::Idle { proof } => write!(f, "alive and caught up {} ago", duration(proof)),
            Judgement::Alive => {
                f.write_str("alive, but nothing shows whether it is caught up; a heartbeat event or a poller would")
            }
            Judgement::AwaitingSign { quiet, silent_after } => {
                write!(f, "nothing seen for {}; it counts as silent after {}", duration(quiet), duration(silent_after))
            }
            Judgement::Quiet(quiet) => write!(
                f,
                "nothing seen for {}, and idle looks the same as stuck here; a heartbeat event, a poller of its source \
                or `silent_after` would tell them apart",
                duration(quiet)
            ),
        }
    }
}
