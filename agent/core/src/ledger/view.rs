//! The ledger's part of the report.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::lag::Quality;
use crate::types::name::joined;
use crate::types::status::Outcome;
use crate::types::time::Time;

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

impl Records {
    /// The count may be off, by an amount that nothing bounds.
    pub(crate) fn doubt(&mut self) {
        self.exact = self.exact.and(Some(false));
        self.committed_at_most = None;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bytes {
    pub emitted: Option<u64>,
    pub committed: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StreamView {
    pub name: String,
    pub namespace: Option<String>,
    pub records: Records,
    pub bytes: Bytes,
    /// Records whose fields the connector nulled or truncated.
    pub changed: u64,
    pub dropped_by_reason: BTreeMap<String, u64>,
    pub last_commit: Option<Time>,
    #[serde(default)]
    pub lag: StreamLag,
    /// All that was written before this moment is known to be committed.
    pub committed_through: Option<Time>,
    /// `None` until a completed run has covered it.
    pub coverage: Option<CoverageView>,
    /// By a heartbeat or a watermark at both ends of its table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampled_lag: Option<StreamLag>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StreamLag {
    pub seconds: Option<f64>,
    pub quality: Quality,
}

impl Default for StreamLag {
    fn default() -> StreamLag {
        StreamLag { seconds: None, quality: Quality::Unknown }
    }
}

/// Its counts are of completed runs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CoverageView {
    pub last_run_end: Option<Time>,
    pub runs: u64,
    pub missed_runs: u64,
    pub longest_gap: u64,
    /// Runs mention it even when it has no new records.
    pub announced: bool,
    /// Somebody has said that it is meant to be left out.
    pub acknowledged: bool,
}

impl CoverageView {
    /// The last run has gone without it.
    pub fn is_left_out(&self) -> bool {
        self.missed_runs > 0 && !self.acknowledged
    }

    /// It is no one-off either.
    pub fn is_missed(&self) -> bool {
        self.runs > 1 && self.is_left_out()
    }

    /// That has gone on for longer than its own rhythm explains.
    pub fn has_lapsed(&self) -> bool {
        self.is_missed() && self.missed_runs > self.longest_gap.max(1)
    }
}

impl StreamView {
    /// The name of the sum of the streams that have retired.
    pub const RETIRED: &str = "_retired";

    /// When it was last written, or found to have nothing new.
    pub fn refreshed(&self) -> Option<Time> {
        self.last_commit.max(self.coverage.and_then(|coverage| coverage.last_run_end))
    }

    pub fn is_retired(&self) -> bool {
        self.name == StreamView::RETIRED
    }

    /// A tap joins the schema to the name with a dash.
    pub(crate) fn is_table(&self, schema: Option<&str>, name: &str) -> bool {
        let is_in_schema = self.namespace.is_none() || self.namespace.as_deref() == schema;
        self.name == name && is_in_schema || ['-', '.'].iter().any(|join| self.name == joined(schema, *join, name))
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name == name || self.full_name() == name
    }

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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Runs {
    pub completed: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub current: Option<RunView>,
    pub last: Option<RunView>,
    pub last_success: Option<Time>,
    /// The last to end, oldest first.
    pub recent: Vec<RunView>,
}

impl Runs {
    pub const RECENT: usize = 20;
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
