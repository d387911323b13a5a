//! What is remembered of an instant while it is on the timeline.

use std::collections::{BTreeMap, BTreeSet};

use lagline_core::{Time, shortened};
use serde::{Deserialize, Serialize};
use strum::VariantArray;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::metadata::{FileWrite, Metadata};
use super::timeline::{Action, Listed, Stage, Stamp, TimelineFile, Times};
use super::view::Changes;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Instant {
    pub action: Action,
    pub stage: Stage,
    pub times: Times,
    /// When this agent first saw it.
    pub seen: Time,
    pub operation: Option<String>,
    /// It rearranges data, and brings no changes.
    pub is_service: bool,
    /// By stage, a hash of the file that has been read, or that could not be.
    pub read: [Option<u64>; 3],
    /// Why its completed file could not be read.
    pub unreadable: Option<String>,
    /// It is in the totals.
    pub counted: bool,
    /// Its writes are in the file groups, and it took some groups out.
    pub folded: bool,
    pub replaces: bool,
    /// Its completed file was empty, as one is for a moment while it is being written or copied.
    pub was_empty: bool,
    pub written: Option<Written>,
    /// While it is pending: what it means to write.
    pub profile: Option<Profile>,
    /// While it is pending: the file groups that it will cluster or compact, hashed.
    pub holds: BTreeSet<u64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Written {
    pub changes: Changes,
    pub files: u64,
    pub rows: u64,
    pub bytes: u64,
    pub errors: u64,
    /// Of base files alone.
    pub base_rows: u64,
    pub base_bytes: u64,
    pub newest_event: Time,
}

/// A write's workload, by partition.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Profile(pub BTreeMap<String, PartitionLoad>);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PartitionLoad {
    pub inserts: u64,
    /// Deletes included.
    pub updates: u64,
    /// The file groups with updates, hashed.
    pub updated: Vec<u64>,
}

pub(super) fn group_hash(file_id: &str) -> u64 {
    xxh3_64_with_seed(file_id.as_bytes(), 0)
}

pub(super) fn fingerprint(file: &TimelineFile) -> u64 {
    xxh3_64_with_seed(&file.modified.nanos().to_le_bytes(), file.bytes)
}

impl Instant {
    pub fn is_pending(&self) -> bool {
        self.stage != Stage::Completed
    }

    pub fn ingests(&self) -> bool {
        self.action.may_ingest() && !self.is_service
    }

    /// An inflight write with no profile. Flink keeps one open while it waits for data, so it may hold nothing at all.
    pub fn is_open_ended(&self) -> bool {
        self.stage == Stage::Inflight && self.ingests() && self.profile.is_none()
    }

    pub fn is_compaction(&self) -> bool {
        self.action == Action::Compaction || self.operation.as_deref() == Some("COMPACT")
    }

    /// What a service is called as a phase, and in a sentence.
    pub fn service_name(&self) -> &'static str {
        match self.action {
            _ if self.is_compaction() => "compaction",
            Action::Replace => "clustering",
            Action::Commit | Action::DeltaCommit => "logcompaction",
            other => other.as_str(),
        }
    }

    pub fn planned_records(&self) -> u64 {
        let workloads = self.profile.iter().flat_map(|profile| profile.0.values());
        workloads.map(|it| it.inserts.saturating_add(it.updates)).fold(0, u64::saturating_add)
    }

    /// Its plan, or an earlier reading, shows that its completed file is not meant to be empty.
    pub fn has_content(&self) -> bool {
        self.planned_records() > 0 || self.written.is_some() && !self.was_empty
    }

    /// The stages whose files are worth reading now.
    pub fn unread<'f>(&self, listed: &Listed<'f>) -> impl Iterator<Item = (Stage, &'f TimelineFile)> {
        let is_wanted = |stage: Stage, file: &TimelineFile| match (stage, self.read[stage as usize]) {
            (Stage::Completed, None) => self.action != Action::Indexing,
            (Stage::Completed, Some(tried)) => {
                (self.unreadable.is_some() || self.was_empty) && tried != fingerprint(file)
            }
            (_, tried) => {
                self.is_pending() && self.action.writes_files() && file.bytes > 0 && tried != Some(fingerprint(file))
            }
        };
        let files = Stage::VARIANTS.iter().filter_map(|stage| Some((*stage, listed.file(*stage)?)));
        files.filter(|(stage, file)| is_wanted(*stage, file)).collect::<Vec<_>>().into_iter()
    }

    pub fn read_again(&mut self) {
        self.read[Stage::Completed as usize] = None;
    }

    pub fn learn_operation(&mut self, metadata: &Metadata) {
        let operation = metadata.operation.as_deref().map(lagline_core::fit_label);
        self.is_service |= metadata.compacted
            || !metadata.planned.is_empty()
            || matches!(operation, Some("COMPACT" | "CLUSTER" | "LOG_COMPACT"));
        self.operation = operation.map(str::to_owned).or(self.operation.take());
    }
}

impl Written {
    pub fn of(metadata: &Metadata) -> Written {
        let mut sum = Written::default();
        for write in metadata.writes.iter().flat_map(|(_, writes)| writes) {
            let base = u64::from(!write.is_log);
            sum.changes.add(write.changes);
            sum.newest_event = sum.newest_event.max(write.newest_event);
            for (total, more) in [
                (&mut sum.files, 1),
                (&mut sum.rows, write.rows),
                (&mut sum.bytes, write.bytes),
                (&mut sum.errors, write.errors),
                (&mut sum.base_rows, write.rows * base),
                (&mut sum.base_bytes, write.bytes * base),
            ] {
                *total = total.saturating_add(more);
            }
        }
        sum
    }
}

impl Profile {
    pub fn of(metadata: &Metadata) -> Profile {
        Profile(
            metadata
                .writes
                .iter()
                .map(|(path, writes)| (shortened(path).into_owned(), PartitionLoad::of(writes)))
                .collect(),
        )
    }
}

impl PartitionLoad {
    /// In an inflight file, the entry without a file id holds all inserts, and the others may repeat them.
    fn of(writes: &[FileWrite]) -> PartitionLoad {
        let has_total = writes.iter().any(|write| write.file_id.is_empty());
        let inserts = writes.iter().filter(|write| !has_total || write.file_id.is_empty());
        let updates = |write: &FileWrite| write.changes.updates.saturating_add(write.changes.deletes);
        let mut updated: Vec<u64> =
            writes.iter().filter(|write| updates(write) > 0).map(|write| group_hash(&write.file_id)).collect();
        updated.sort_unstable();
        updated.dedup();
        PartitionLoad {
            inserts: inserts.map(|write| write.changes.inserts).fold(0, u64::saturating_add),
            updates: writes.iter().map(updates).fold(0, u64::saturating_add),
            updated,
        }
    }
}

/// Instants that were counted and have left the timeline, in case a listing only missed them.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Retired {
    recent: BTreeSet<Stamp>,
    /// All up to this one.
    floor: Option<Stamp>,
}

impl Retired {
    const REMEMBERED: usize = 10_000;

    pub fn insert(&mut self, id: Stamp) {
        self.recent.insert(id);
        if self.recent.len() > Retired::REMEMBERED {
            self.floor = self.floor.max(self.recent.pop_first());
        }
    }

    pub fn contains(&self, id: Stamp) -> bool {
        Some(id) <= self.floor || self.recent.contains(&id)
    }
}
