//! The words for how a pipeline is doing, and for how a run ended.

use serde::{Deserialize, Serialize};

/// Worst first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Failed,
    Stalled,
    Silent,
    FallingBehind,
    #[default]
    Unknown,
    CatchingUp,
    Standby,
    Ok,
    Idle,
    Finished,
}

impl Status {
    /// Whoever gives one of these sees the pipeline run.
    pub const AT_WORK: &[Status] = &[Status::FallingBehind, Status::CatchingUp, Status::Ok, Status::Idle];

    pub(crate) fn is_at_work(self) -> bool {
        Status::AT_WORK.contains(&self)
    }

    /// It is down, or is not keeping up.
    pub fn is_trouble(self) -> bool {
        self <= Status::FallingBehind
    }

    /// It is not replicating, although it should be.
    pub fn is_down(self) -> bool {
        matches!(self, Status::Failed | Status::Stalled | Status::Silent)
    }

    /// Whoever gives it sees the pipeline itself.
    pub(crate) fn is_observed(self) -> bool {
        !matches!(self, Status::Unknown | Status::Standby)
    }

    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Completed,
    Failed,
    Cancelled,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
