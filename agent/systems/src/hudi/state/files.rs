//! A table's live files, and the changes that each partition and file group has had, from its commits alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use lagline_core::shortened;
use serde::{Deserialize, Serialize};

use super::metadata::FileWrite;
use super::timeline::Stamp;
use super::view::Changes;

const MAX_PARTITIONS: usize = 100_000;
const MAX_GROUPS: usize = 1_000_000;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Files {
    partitions: BTreeMap<Arc<str>, Partition>,
    /// One map for all, since a map for each of many small partitions would take several times the memory.
    groups: BTreeMap<(u32, Box<str>), Group>,
    /// There are files that no commit that was read has shown.
    pub partial: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Partition {
    index: u32,
    pub changes: Changes,
}

/// It is saved as a plain list, because a table has so many.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(from = "[u64; 7]", into = "[u64; 7]")]
#[serde(deny_unknown_fields)]
pub(super) struct Group {
    pub changes: Changes,
    /// Zero where there are only log files.
    pub base_bytes: u64,
    base_of: Stamp,
    pub log_bytes: u64,
    last_log: Stamp,
}

impl From<[u64; 7]> for Group {
    fn from([inserts, updates, deletes, base_bytes, base_of, log_bytes, last_log]: [u64; 7]) -> Group {
        let changes = Changes { inserts, updates, deletes };
        Group { changes, base_bytes, base_of: Stamp(base_of), log_bytes, last_log: Stamp(last_log) }
    }
}

impl From<Group> for [u64; 7] {
    fn from(Group { changes, base_bytes, base_of, log_bytes, last_log }: Group) -> [u64; 7] {
        [changes.inserts, changes.updates, changes.deletes, base_bytes, base_of.0, log_bytes, last_log.0]
    }
}

impl Group {
    pub fn is_small(&self, limit: u64) -> bool {
        (1..limit).contains(&self.base_bytes)
    }

    fn write(&mut self, id: Stamp, write: &FileWrite) {
        if write.is_log && id >= self.base_of {
            self.log_bytes = self.log_bytes.saturating_add(write.bytes);
            self.last_log = self.last_log.max(id);
        } else if !write.is_log && id >= self.base_of {
            self.base_bytes = write.file_bytes;
            self.base_of = id;
            // Logs that were written while a compaction ran belong to the new base file.
            self.log_bytes =
                if self.last_log > id { self.log_bytes.saturating_sub(write.compacted_log_bytes) } else { 0 };
        }
    }
}

/// Which changes a commit adds to, since a commit is read again when the files must be worked out afresh.
#[derive(Clone, Copy)]
pub(super) struct Counting {
    pub partition: bool,
    pub groups: bool,
}

impl Files {
    /// `oldest` is the first instant that was ever seen.
    pub fn write(&mut self, id: Stamp, path: &str, writes: Vec<FileWrite>, counting: Counting, oldest: Stamp) {
        let (path, index) = (shortened(path), self.partitions.len() as u32);
        if self.partitions.len() >= MAX_PARTITIONS && !self.partitions.contains_key(&*path) {
            self.partial = true;
            return;
        }
        let partition = self.partitions.entry(path.into()).or_insert(Partition { index, changes: Changes::default() });
        for mut write in writes {
            if counting.partition {
                partition.changes.add(write.changes);
            }
            let key = (partition.index, std::mem::take(&mut write.file_id));
            if !self.groups.contains_key(&key) {
                let is_full = self.groups.len() >= MAX_GROUPS || key.1.len() > lagline_core::MAX_NAME;
                self.partial |= is_full || write.previous != Stamp::default() && write.previous < oldest;
                if is_full || key.1.is_empty() {
                    continue;
                }
            }
            let group = self.groups.entry(key).or_default();
            group.write(id, &write);
            if counting.groups {
                group.changes.add(write.changes);
            }
        }
    }

    pub fn replace(&mut self, path: &str, file_ids: Vec<Box<str>>) {
        if let Some(partition) = self.partitions.get(&*shortened(path)) {
            for file_id in file_ids {
                self.groups.remove(&(partition.index, file_id));
            }
        }
    }

    pub fn forget_groups(&mut self, has_archive: bool) {
        self.groups = BTreeMap::new();
        self.partial = has_archive;
    }

    pub fn partitions(&self) -> impl Iterator<Item = (&Arc<str>, &Partition)> {
        self.partitions.iter()
    }

    pub fn groups(&self, path: &str) -> impl Iterator<Item = (&str, &Group)> {
        let index = self.partitions.get(path).map(|partition| partition.index);
        let within = index.map(|index| self.groups.range((index, Box::default())..(index + 1, Box::default())));
        within.into_iter().flatten().map(|((_, file_id), group)| (&**file_id, group))
    }
}
