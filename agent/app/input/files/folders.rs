//! Says when a scan would find the same files as the last one did, which saves matching and resolving every name.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use lagline_systems::util::clock;

/// Some file systems give their folders no true times, so full scans go on. One this cheap is never left out.
const CHEAP_SCAN: Duration = Duration::from_millis(1);
/// Dearer ones take at most this small a part of the time.
const FULL_SCAN_SHARE: u32 = 1000;
const LONGEST_TRUST: Duration = Duration::from_secs(30);

/// It changes whenever a file is added to a folder, renamed or removed.
#[derive(Clone, Copy, PartialEq)]
pub enum FolderStamp {
    Absent,
    Present(u64, SystemTime),
}

impl FolderStamp {
    /// `None` if it cannot be read, or is so fresh that another change could leave it the same.
    pub fn of(folder: &Path) -> Option<FolderStamp> {
        let metadata = match folder.metadata() {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Some(FolderStamp::Absent),
            metadata => metadata.ok()?,
        };
        // Some file systems keep whole seconds, and the others the kernel's last tick.
        let grain = Duration::from_millis(if metadata.mtime_nsec() == 0 { 2000 } else { 50 });
        let time = metadata.modified().ok().filter(|time| time.elapsed().is_ok_and(|age| age > grain))?;
        Some(FolderStamp::Present(metadata.ino(), time))
    }
}

/// The folders that a scan depended on, as they were before it.
pub struct ScannedFolders {
    stamps: Vec<(PathBuf, FolderStamp)>,
    began: Instant,
    trusted_for: Duration,
}

impl ScannedFolders {
    pub fn before_scan(folders: BTreeSet<PathBuf>) -> Option<ScannedFolders> {
        let stamps = folders.into_iter().map(|folder| FolderStamp::of(&folder).map(|stamp| (folder, stamp)));
        Some(ScannedFolders {
            began: clock::instant(),
            stamps: stamps.collect::<Option<_>>()?,
            trusted_for: Duration::ZERO,
        })
    }

    /// The rest doubles with each dear scan in a row, since a single one may only have been held up.
    pub fn after_scan(self, last: Option<&ScannedFolders>) -> ScannedFolders {
        let cost = clock::since(self.began);
        let doubled = last.filter(|_| cost > CHEAP_SCAN).map_or(Duration::ZERO, |last| last.trusted_for * 2);
        ScannedFolders { trusted_for: (cost * FULL_SCAN_SHARE).max(doubled).min(LONGEST_TRUST), ..self }
    }

    pub fn are_unchanged(&self) -> bool {
        clock::since(self.began) < self.trusted_for
            && self.stamps.iter().all(|(folder, stamp)| FolderStamp::of(folder) == Some(*stamp))
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
