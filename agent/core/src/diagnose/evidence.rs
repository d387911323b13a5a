//! What a poller saw of one consumer, in terms that name no system and no status.

use std::time::Duration;

use super::threshold::Threshold;
use crate::lag::Reading;
use crate::types::error::{Cause, ErrorClass, Side};
use crate::types::words::bytes;

pub struct Evidence {
    /// Such as "slot orders". Each phrase goes on from it. Without it, each is a clause of its own.
    pub subject: Option<String>,
    pub fault: Option<Fault>,
    /// Each thing that is owed, and has not moved.
    pub waits: Vec<Wait>,
    pub liveness: Liveness,
    /// The phrase for its having lately made progress, if it has.
    pub progress: Option<String>,
    /// The phrase for its being seen at work on something that has yet to end, such as a large transaction.
    pub work: Option<String>,
    pub backlog: Backlog,
    pub lag: Reading,
    /// Seconds of lag gained per second.
    pub slope: Option<f64>,
}

/// Something that is wrong.
#[derive(Clone)]
pub struct Symptom {
    /// Such as "has no consumer connected".
    pub phrase: String,
    pub cause: Option<Cause>,
}

/// What only this system knows.
pub enum Fault {
    /// Changes are lost, or will not move until somebody acts, as with a lost slot.
    Terminal(Symptom),
    /// The system says that nothing moves, and may yet recover.
    Blocking(Symptom),
    /// It was told to stop.
    Paused(Symptom),
    /// Something keeps it from being called healthy.
    Doubt(Symptom),
    /// The same, because a part of the poll failed.
    Unseen(Symptom),
}

/// How long something has been awaited. The symptom is shown once that is too long.
pub struct Wait {
    pub waited: Duration,
    pub threshold: &'static Threshold,
    /// The longest wait that this consumer's own rhythm explains.
    pub usual: Duration,
    pub symptom: Symptom,
}

pub enum Liveness {
    /// Nothing suggests that the consumer is gone.
    Unquestioned,
    /// It normally shows life, and has shown none for this long.
    Quiet(Wait),
    /// It is not there, and may be restarting.
    Absent(Symptom),
    /// It has been away for longer than a restart takes.
    Gone(Symptom),
}

/// Each has the phrase for when nothing is wrong.
pub enum Backlog {
    Empty(String),
    Waiting(String),
    /// What is known shows neither.
    Unproven(String),
}

impl Evidence {
    /// With nothing wrong, and no progress.
    pub fn new(subject: Option<String>, backlog: Backlog, lag: Reading) -> Evidence {
        let (waits, liveness) = (Vec::new(), Liveness::Unquestioned);
        Evidence { subject, fault: None, waits, liveness, progress: None, work: None, backlog, lag, slope: None }
    }
}

impl Backlog {
    pub fn of_bytes(behind: u64, if_empty: &str) -> Backlog {
        match behind {
            0 => Backlog::Empty(if_empty.to_owned()),
            _ => Backlog::Waiting(format!("is {} behind", bytes(behind))),
        }
    }
}

impl Symptom {
    pub fn new(phrase: impl Into<String>) -> Symptom {
        Symptom { phrase: phrase.into(), cause: None }
    }

    pub fn caused_by(self, cause: impl Into<Option<Cause>>) -> Symptom {
        Symptom { cause: cause.into(), ..self }
    }

    pub fn because(self, side: impl Into<Option<Side>>, class: ErrorClass, code: &str) -> Symptom {
        self.caused_by(Cause::found(side.into(), class, code))
    }

    /// Names the stream or the table in its cause.
    pub fn about(self, subject: &str) -> Symptom {
        Symptom { cause: self.cause.map(|cause| cause.about(subject)), ..self }
    }

    /// For a consumer whose rhythm does not count.
    pub fn after(self, waited: Duration, threshold: &'static Threshold) -> Wait {
        Wait { waited, threshold, usual: Duration::ZERO, symptom: self }
    }
}
