//! The rotated files in each folder. One listing serves all of a folder's logs, for as long as the folder is unchanged.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};

use super::folders::{FolderStamp, folder_of};
use super::rotation::{self, Age};

/// A path, and the inode that it had.
pub type Listed = (PathBuf, u64);

#[derive(Default)]
pub struct Listings(HashMap<PathBuf, FolderListing>);

struct FolderListing {
    stamp: Option<FolderStamp>,
    by_live: HashMap<PathBuf, Vec<(Age, Listed)>>,
}

impl Listings {
    /// A log's rotated files, oldest first. While one is being compressed, only its plain form is listed.
    pub fn rotations(&mut self, live: &Path) -> io::Result<Vec<Listed>> {
        let folder = folder_of(live);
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
        let stamp = FolderStamp::of(folder);
        if stamp.is_none() || self.0.get(folder).is_none_or(|listing| listing.stamp != stamp) {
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
