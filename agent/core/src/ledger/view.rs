//! The ledger's part of the report.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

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
    /// The name of the sum of the streams that have retired.
    pub const RETIRED: &str = "_retired";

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
