//! An incident as the report shows it, and as it is kept once it has ended.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::diagnose::bottleneck::Verdict;
use crate::lag::Quality;
use crate::types::error::{Cause, Side};
use crate::types::status::Status;
use crate::types::time::Time;

/// Among the codes of losses, it stands for what a comparison has proved.
pub(crate) const ROWS_DIFFER: &str = "rows_differ";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub start: Time,
    /// `None` until a recovery has held.
    pub end: Option<Time>,
    /// When the trouble stopped. It becomes the end, unless the trouble returns.
    pub recovered: Option<Time>,
    /// It stopped here only because the pipeline's pod left the node.
    pub departed: bool,
    /// Its process shut down, or its run was cancelled, before it had recovered.
    #[serde(default)]
    pub stopped: bool,
    /// The worst.
    pub status: Status,
    /// For how much of it the pipeline was stalled, silent or failed.
    pub down_seconds: f64,
    /// For how much of it the pipeline was over its objective, as attainment counts that, muted or not.
    #[serde(default)]
    pub over_objective_seconds: Option<f64>,
    pub peak_lag_seconds: Option<f64>,
    pub peak_lag_quality: Quality,
    pub held_up_by: Blame,
    pub cause: Option<Cause>,
    /// What it began with, if a fault that will not pass by itself has since become its cause.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_cause: Option<Cause>,
    /// The same cause was seen for as long as the pipeline was down.
    pub cause_held: bool,
    pub restarts: u64,
    /// What was committed from the worst of it to the recovery, and how long that took.
    pub records_caught_up: Option<u64>,
    pub catch_up_seconds: Option<f64>,
    /// The records that the pipeline dropped in it. `None` where those are not counted.
    #[serde(default)]
    pub dropped: Option<u64>,
    /// The codes of the losses that showed in it.
    #[serde(default)]
    pub losses: BTreeSet<String>,
    pub summary: String,
}

impl Incident {
    /// Up to its recovery, or else up to `now`.
    pub fn length(&self, now: Time) -> Duration {
        self.recovered.unwrap_or(now).elapsed(self.start)
    }
}

/// What held a pipeline up through an incident.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Blame {
    Source,
    Cpu,
    Storage,
    Process,
    #[default]
    Unknown,
}

impl Blame {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub(super) fn of_side(side: Side) -> Blame {
        match side {
            Side::Source => Blame::Source,
            Side::Storage => Blame::Storage,
            Side::Process => Blame::Process,
        }
    }

    /// Timings that show no bottleneck do not explain an incident.
    pub(super) fn of_verdict(verdict: Verdict) -> Blame {
        match verdict {
            Verdict::Source => Blame::Source,
            Verdict::Cpu => Blame::Cpu,
            Verdict::Storage => Blame::Storage,
            Verdict::None | Verdict::Unknown => Blame::Unknown,
        }
    }
}
