//! The report's section on a Bytewax flow's recovery store.

use lagline_core::Time;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RecoveryView {
    pub next_execution: u64,
    /// The first epoch that a restart would run again.
    pub resume_epoch: u64,
    pub restarts: u64,
    /// By worker: the first epoch that it has not finished.
    pub frontiers: Vec<u64>,
    /// When the resume epoch last moved.
    pub durable_at: Option<Time>,
    pub positions: Vec<PositionView>,
    /// Some positions are left out: there are too many, or the flow collected them as they were read.
    pub positions_partial: bool,
    /// From the flow's own metrics, over restarts. Replayed records count again.
    pub records_read: Option<u64>,
    pub records_written: Option<u64>,
}

/// Where one partition of a source or a sink would resume, in its connector's unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PositionView {
    pub step: String,
    pub key: String,
    /// `None` for a state that is not an integer.
    pub position: Option<i64>,
}
