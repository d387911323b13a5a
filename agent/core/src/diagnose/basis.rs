//! What a status rests on. Agents export it, so that they can be weighed against each other as witnesses are in one.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One thing that a status can rest on. These are the labels of `lagline_status_evidence`.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Ground {
    /// The pipeline's own events.
    Log,
    /// A poller of the source, which cannot tell what its consumer is, or what that has reason to confirm.
    Slot,
    /// A poller that can tell a frozen consumer from an idle one.
    Consumer,
    /// A first copy that is moving.
    Snapshot,
    /// Errors or restarts.
    Streak,
    /// A poller that sees the runs themselves, and so all that a log does.
    Runs,
    /// Polls that fail.
    Presumed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    pub log: bool,
    pub slot: bool,
    pub consumer: bool,
    pub snapshot: bool,
    pub streak: bool,
    pub runs: bool,
    pub presumed: bool,
}

impl Basis {
    pub fn has(self, ground: Ground) -> bool {
        match ground {
            Ground::Log => self.log,
            Ground::Slot => self.slot,
            Ground::Consumer => self.consumer,
            Ground::Snapshot => self.snapshot,
            Ground::Streak => self.streak,
            Ground::Runs => self.runs,
            Ground::Presumed => self.presumed,
        }
    }
}

/// What an agent's status and lag rest on.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StatusEvidence {
    #[serde(flatten)]
    pub basis: Basis,
    /// If the lag is a poller's, by how much it can be too high.
    pub lag_resolution: Option<Duration>,
}
