//! Who overrules whom. An agent, a cluster's view, the recording rules, the panels and the docs all come from this table.

use super::basis::{Basis, Ground};
use crate::types::status::Status::{self, *};

/// Each claim that matches `loser` is dropped while another matches `winner`.
pub struct Overrule {
    pub loser: Pattern,
    pub winner: Pattern,
    /// The rule and its reason, for the docs.
    pub words: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Pattern {
    /// `None` matches any.
    pub statuses: Option<&'static [Status]>,
    pub ground: Ground,
    /// Whether the claim must rest on that ground, or must not.
    pub holds: bool,
}

/// What a slot says of WAL that it finds unconfirmed, or of a consumer that it misses.
const UNCONFIRMED: &[Status] = &[Stalled, Silent, FallingBehind, CatchingUp, Ok];

pub const OVERRULES: &[Overrule] = &[
    Overrule {
        loser: Pattern::of(UNCONFIRMED, Ground::Slot),
        winner: Pattern::of(&[Idle], Ground::Log),
        words: "A slot gives way to a log that proves its consumer idle, since the unconfirmed WAL is then not owed.",
    },
    Overrule {
        loser: Pattern::of(UNCONFIRMED, Ground::Slot),
        winner: Pattern::any(Ground::Snapshot),
        words: "A slot gives way to a first snapshot that is moving, since nothing reads the slot until that is over.",
    },
    Overrule {
        loser: Pattern::of(&[Silent], Ground::Log),
        winner: Pattern::of(Status::AT_WORK, Ground::Consumer),
        words: "A log that has gone quiet gives way to a poller that sees the consumer at work.",
    },
    Overrule {
        loser: Pattern::of(&[Stalled], Ground::Streak),
        winner: Pattern::of(&[Idle], Ground::Consumer),
        words: "A stall that rests on errors, restarts or a want of heartbeats gives way to a poller that sees the consumer, with nothing owed.",
    },
    Overrule {
        loser: Pattern::any(Ground::Log),
        winner: Pattern::any(Ground::Runs),
        words: "Any log gives way to a poller that sees the runs themselves.",
    },
    Overrule {
        loser: Pattern::of(&[Stalled, Silent, FallingBehind, CatchingUp, Unknown], Ground::Presumed),
        winner: Pattern { holds: false, ..Pattern::of(Status::AT_WORK, Ground::Presumed) },
        words: "What is only presumed from polls that fail gives way to any witness that sees the pipeline at work.",
    },
];

impl Pattern {
    const fn of(statuses: &'static [Status], ground: Ground) -> Pattern {
        Pattern { statuses: Some(statuses), ground, holds: true }
    }

    const fn any(ground: Ground) -> Pattern {
        Pattern { statuses: None, ground, holds: true }
    }

    pub fn admits(self, status: Status) -> bool {
        self.statuses.is_none_or(|statuses| statuses.contains(&status))
    }

    pub(crate) fn matches(self, status: Status, basis: Basis) -> bool {
        self.admits(status) && basis.has(self.ground) == self.holds
    }
}
