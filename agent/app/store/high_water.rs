//! How much has been written, noted outside SQLite, which drops the end of a damaged write-ahead log without a word.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

const FILE: &str = "high-water";

/// The writes of all time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WriteCounts {
    pub snapshots: u64,
    pub posts: u64,
}

impl WriteCounts {
    /// Call it once the writes are durable. It needs no sync, because a mark that is behind raises no alarm.
    pub(super) fn mark(self, folder: &Path) {
        let text = format!("{:020} {:020}\n", self.snapshots, self.posts);
        let file = File::options().write(true).create(true).truncate(false).open(folder.join(FILE));
        let _ = file.and_then(|file| file.write_all_at(text.as_bytes(), 0));
    }

    /// The writes that were marked, and are not among these.
    pub(super) fn lost(self, folder: &Path) -> Option<WriteCounts> {
        let text = std::fs::read_to_string(folder.join(FILE)).ok()?;
        let (snapshots, posts) = text.trim_end().split_once(' ')?;
        let lost = WriteCounts {
            snapshots: snapshots.parse::<u64>().ok()?.saturating_sub(self.snapshots),
            posts: posts.parse::<u64>().ok()?.saturating_sub(self.posts),
        };
        (lost != WriteCounts::default()).then_some(lost)
    }
}
