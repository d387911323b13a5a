//! The report's section on a Hudi table. Counts of changes and bytes leave out table services; live files do not.

use std::collections::BTreeMap;
use std::sync::Arc;

use lagline_core::Time;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TableView {
    pub version: u32,
    pub merge_on_read: bool,
    /// The writer's zone, where the files' times show it.
    pub utc_offset_seconds: Option<i64>,
    pub commits: u64,
    pub inserts: u64,
    pub updates: u64,
    pub deletes: u64,
    pub bytes: u64,
    /// How many of each have completed: compaction, clustering, clean, rollback and the like.
    pub services: BTreeMap<String, u64>,
    /// The counts of files are lower bounds.
    pub files_partial: bool,
    pub base_files: u64,
    pub small_files: u64,
    pub base_bytes: u64,
    pub log_bytes: u64,
    /// Rows written for each one changed, over the latest commits.
    pub write_amplification: Option<f64>,
    pub commits_since_compaction: Option<u64>,
    /// All of them, although `instants` is cut short.
    pub pending_instants: Option<u64>,
    pub forecast: Option<Forecast>,
    /// Newest first.
    pub instants: Vec<InstantView>,
    pub partitions: Vec<PartitionView>,
    /// Those with the most updates and deletes.
    pub file_groups: Vec<FileGroupView>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    pub inserts: u64,
    pub updates: u64,
    pub deletes: u64,
}

impl Changes {
    pub fn total(self) -> u64 {
        self.inserts.saturating_add(self.updates).saturating_add(self.deletes)
    }

    pub fn add(&mut self, more: Changes) {
        self.inserts = self.inserts.saturating_add(more.inserts);
        self.updates = self.updates.saturating_add(more.updates);
        self.deletes = self.deletes.saturating_add(more.deletes);
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PartitionView {
    pub path: Arc<str>,
    #[serde(flatten)]
    pub changes: Changes,
    pub pending_inserts: u64,
    /// Deletes included.
    pub pending_updates: u64,
    pub base_files: u64,
    pub small_files: u64,
    pub base_bytes: u64,
    pub log_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileGroupView {
    pub partition: Arc<str>,
    pub file_id: String,
    #[serde(flatten)]
    pub changes: Changes,
    pub base_bytes: u64,
    pub log_bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InstantView {
    pub instant: String,
    pub action: String,
    pub state: String,
    pub operation: Option<String>,
    pub service: bool,
    pub started: Option<Time>,
    pub completed: Option<Time>,
    pub seconds: Option<f64>,
    /// While it is inflight, those that it plans.
    pub changes: Option<u64>,
    pub files: Option<u64>,
    pub bytes: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forecast {
    /// Whose workload it assumes: `inflight` or `last_commit`.
    pub basis: String,
    pub instant: String,
    pub record_bytes: u64,
    pub buckets: u64,
    pub update_buckets: u64,
    pub insert_buckets: u64,
    pub packed_files: u64,
    /// Those with the most buckets.
    pub partitions: Vec<PartitionForecast>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartitionForecast {
    pub path: String,
    pub inserts: u64,
    pub updates: u64,
    pub update_buckets: u64,
    pub packed: Vec<PackedFile>,
    pub insert_buckets: u64,
    pub records_per_bucket: u64,
    pub records_in_last_bucket: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PackedFile {
    pub file_id: String,
    pub inserts: u64,
}
