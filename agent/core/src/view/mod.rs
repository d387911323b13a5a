//! The report: an immutable picture of every pipeline. What is not known is `None`, never zero.

mod dataflow;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::dataflow::{ArrangementView, ChannelView, DataflowTotal, DataflowView, OperatorTotal, OperatorView};
use crate::diagnose::bottleneck::Verdict;
use crate::diagnose::finding::Finding;
use crate::diagnose::status::Status;
use crate::event::{Outcome, ReadState};
use crate::histogram::Histogram;
use crate::history::Point;
use crate::lag::Quality;
use crate::time::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LineCounts {
    /// Blank lines are not counted.
    pub lines: u64,
    pub recognized: u64,
    pub malformed: u64,
    /// Understood, but past the limit on pipelines or for another namespace.
    pub refused: u64,
}

impl LineCounts {
    pub fn add(&mut self, other: LineCounts) {
        self.lines += other.lines;
        self.recognized += other.recognized;
        self.malformed += other.malformed;
        self.refused += other.refused;
    }

    pub fn ignored(self) -> u64 {
        self.lines.saturating_sub(self.recognized + self.malformed + self.refused)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PipelineView {
    pub name: String,
    pub workload_namespace: Option<String>,
    /// `None` for an expected pipeline that has not been seen.
    pub system: Option<String>,
    pub workload_pod: Option<String>,
    /// Its pods have left this node. Its counts remain, but its lag and status are not exported.
    pub departed: bool,
    pub status: Status,
    pub status_reason: String,
    pub status_since: Option<Time>,
    pub transitions: Vec<Transition>,
    pub records: Records,
    pub bytes: Bytes,
    pub streams: Vec<StreamView>,
    pub checkpoints: Checkpoints,
    pub batches: Batches,
    pub write_retries: Option<u64>,
    pub phase_seconds: BTreeMap<String, f64>,
    pub lag: LagView,
    pub bottleneck: Bottleneck,
    pub errors: BTreeMap<String, u64>,
    pub progress: Vec<ProgressView>,
    pub runs: Option<Runs>,
    pub last_event: Option<Time>,
    pub last_commit: Option<Time>,
    pub findings: Vec<Finding>,
    pub expected_since: Option<Time>,
    pub success_objective_seconds: Option<f64>,
    #[serde(flatten)]
    pub dataflow: Option<Arc<DataflowView>>,
    /// Oldest first.
    #[serde(skip)]
    pub history: Arc<Vec<Point>>,
    #[serde(skip)]
    pub phase_histograms: BTreeMap<String, Histogram>,
    #[serde(skip)]
    pub commit_latency: Histogram,
}

impl PipelineView {
    /// `name` or `namespace/name`.
    pub fn full_name(&self) -> String {
        joined(self.workload_namespace.as_deref(), '/', &self.name)
    }
}

fn joined(namespace: Option<&str>, separator: char, name: &str) -> String {
    namespace.map_or_else(|| name.to_owned(), |namespace| format!("{namespace}{separator}{name}"))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Transition {
    pub time: Option<Time>,
    pub status: Status,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Records {
    pub emitted: Option<u64>,
    pub committed: Option<u64>,
    pub pending: Option<u64>,
    pub dropped: Option<u64>,
    pub abandoned: Option<u64>,
    pub exact: Option<bool>,
    pub committed_at_most: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bytes {
    pub emitted: Option<u64>,
    pub committed: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StreamView {
    pub name: String,
    pub namespace: Option<String>,
    pub records: Records,
    pub bytes: Bytes,
    /// Records whose fields the connector nulled or truncated.
    pub changed: u64,
    pub dropped_by_reason: BTreeMap<String, u64>,
}

impl StreamView {
    pub fn full_name(&self) -> String {
        joined(self.namespace.as_deref(), '.', &self.name)
    }
}

/// The first four count checkpoints. The rest count commits that matched none, several, or the last one again.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Checkpoints {
    pub emitted: Option<u64>,
    pub committed: Option<u64>,
    pub abandoned: Option<u64>,
    pub evicted: Option<u64>,
    pub unknown: Option<u64>,
    pub ambiguous: Option<u64>,
    pub repeated: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Batches {
    pub count: Option<u64>,
    pub changes: Option<u64>,
    pub bytes: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LagView {
    pub seconds: Option<f64>,
    pub quality: Quality,
    pub reason: String,
    pub max_seconds: Option<f64>,
    pub catch_up_seconds: Option<f64>,
    pub objective_seconds: Option<f64>,
    /// How old the oldest pending record was when it was emitted, and how long it has waited since.
    pub source_seconds: Option<f64>,
    pub destination_seconds: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bottleneck {
    pub verdict: Verdict,
    pub evidence: String,
}

/// How far a snapshot or a sync has read one stream, or with no name all of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProgressView {
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub done: Option<u64>,
    pub estimate: Option<u64>,
    pub status: Option<ReadState>,
}

impl ProgressView {
    pub fn full_name(&self) -> String {
        joined(self.namespace.as_deref(), '.', self.name.as_deref().unwrap_or("all streams"))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Runs {
    pub completed: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub current: Option<RunView>,
    pub last: Option<RunView>,
    pub last_success: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunView {
    pub id: Option<String>,
    pub outcome: Option<Outcome>,
    pub start: Option<Time>,
    pub end: Option<Time>,
    /// Committed by that run.
    pub records: Option<u64>,
}
