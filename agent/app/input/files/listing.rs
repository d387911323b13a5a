//! The rotated files in each folder. One listing serves all of a folder's logs, for as long as the folder is unchanged.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::rotation::{self, Age};

/// A path, and the inode that it had.
pub type Listed = (PathBuf, u64);

#[derive(Default)]
pub struct Listings(HashMap<PathBuf, FolderListing>);

struct FolderListing {
    /// The folder's inode and time, unless it was so fresh that another change could have left them the same.
    stamp: Option<(u64, SystemTime)>,
    by_live: HashMap<PathBuf, Vec<(Age, Listed)>>,
}

impl Listings {
    /// A log's rotated files, oldest first. While one is being compressed, only its plain form is listed.
    pub fn rotations(&mut self, live: &Path) -> io::Result<Vec<Listed>> {
        let folder = live.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let listing = match self.of(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing?,
        };
        let mut found =
            listing.by_live.get(&folder.join(live.file_name().unwrap_or_default())).cloned().unwrap_or_default();
        found.sort();
        found.dedup_by(|(_, later), (_, earlier)| later.0.with_extension("") == earlier.0);
        Ok(found.into_iter().map(|(_, listed)| listed).collect())
    }

    fn of(&mut self, folder: &Path) -> io::Result<&FolderListing> {
        let metadata = folder.metadata()?;
        let stamp = (metadata.ino(), metadata.modified()?);
        if self.0.get(folder).is_none_or(|listing| listing.stamp != Some(stamp)) {
            // Some file systems keep whole seconds, and the others the kernel's last tick.
            let grain = Duration::from_millis(if metadata.mtime_nsec() == 0 { 2000 } else { 50 });
            let stamp = stamp.1.elapsed().is_ok_and(|age| age > grain).then_some(stamp);
            let mut by_live: HashMap<PathBuf, Vec<(Age, Listed)>> = HashMap::new();
            for entry in std::fs::read_dir(folder)? {
                let listed = entry.map(|entry| (entry.path(), entry.ino()))?;
                let (live, age) = rotation::split(&listed.0);
                if age != Age::Live {
                    by_live.entry(live).or_default().push((age, listed));
                }
            }
            self.0.insert(folder.to_owned(), FolderListing { stamp, by_live });
        }
        Ok(&self.0[folder])
    }
}

#[test]
fn rotations_are_listed_oldest_first() {
    let folder = tempfile::tempdir().unwrap();
    let rotated = ["a.log-20261224.gz", "a.log.20261225-051448", "a.log.10.gz", "a.log.2", "a.log.1"];
    let others = ["a.log", "a.log.2.gz", "a.log.20261225-051448.tmp", "a.log-1", "a.logger.1", "a.log.bak"];
    rotated.iter().chain(&others).for_each(|name| std::fs::write(folder.path().join(name), "").unwrap());
    let listed = Listings::default().rotations(&folder.path().join("a.log")).unwrap();
    assert_eq!(Vec::from_iter(listed.into_iter().map(|(path, _)| path)), rotated.map(|name| folder.path().join(name)));
}
