//! What a poller reads out of a table. None of it is record data.

use std::time::Duration;

use jiff::tz::TimeZone;
use lagline_core::Time;
use serde::{Deserialize, Serialize};

use super::timeline::{Stage, Stamp, TimelineFile};
use super::view::Changes;

/// One look at a table's folder.
#[derive(Debug, Default)]
pub struct Listing {
    pub version: u32,
    pub merge_on_read: bool,
    pub files: Vec<TimelineFile>,
    /// Some instants have been moved out of the timeline.
    pub has_archive: bool,
    /// The writer's, if the config or the table states it.
    pub zone: Option<TimeZone>,
    pub settings: TableSettings,
}

/// The writer's settings, which the table does not record, and when to make a finding.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableSettings {
    pub small_file_bytes: u64,
    pub max_file_bytes: u64,
    pub record_bytes: u64,
    pub auto_split: bool,
    pub split_records: u64,
    pub merge_candidates: usize,
    pub compact_after: u64,
    pub small_files: u32,
    pub stuck_after: Duration,
}

impl Default for TableSettings {
    fn default() -> TableSettings {
        TableSettings {
            small_file_bytes: 100 << 20,
            max_file_bytes: 120 << 20,
            record_bytes: 1024,
            auto_split: true,
            split_records: 500_000,
            merge_candidates: 1,
            compact_after: 5,
            small_files: 5,
            stuck_after: Duration::from_secs(3600),
        }
    }
}

impl TableSettings {
    /// Small files pile up just when the writer's packing is off, so they are then counted by Hudi's default.
    pub(super) fn small_below(&self) -> u64 {
        if self.small_file_bytes == 0 { TableSettings::default().small_file_bytes } else { self.small_file_bytes }
    }
}

/// A file that has not been read yet.
#[derive(Clone, Debug)]
pub struct UnreadFile {
    pub file: TimelineFile,
    pub(super) id: Stamp,
    pub(super) stage: Stage,
}

/// The parts of a commit, a profile, a plan or a rollback that matter here.
#[derive(Debug, Default)]
pub struct Metadata {
    /// The file was empty when it was read. Its size in the listing is older, and may say otherwise.
    pub is_empty: bool,
    pub operation: Option<String>,
    pub compacted: bool,
    /// By partition, as is the next.
    pub writes: Vec<(String, Vec<FileWrite>)>,
    pub replaced: Vec<(String, Vec<Box<str>>)>,
    /// The file groups that a plan will cluster or compact.
    pub planned: Vec<Box<str>>,
    pub rolled_back: Vec<Stamp>,
    pub duration: Option<Duration>,
}

impl Metadata {
    pub fn empty() -> Metadata {
        Metadata { is_empty: true, ..Metadata::default() }
    }
}

#[derive(Debug, Default)]
pub struct FileWrite {
    /// Empty for a profile's inserts.
    pub file_id: Box<str>,
    pub is_log: bool,
    pub changes: Changes,
    /// Rows in the file, copied ones included.
    pub rows: u64,
    pub bytes: u64,
    pub file_bytes: u64,
    pub compacted_log_bytes: u64,
    pub errors: u64,
    /// The version of the file group that it builds on.
    pub previous: Stamp,
    pub newest_event: Time,
}
