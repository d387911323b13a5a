//! Writes and rotates a log, also between the listing of its files and their opening.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

thread_local!(static AFTER_LISTING: RefCell<Option<Box<dyn FnOnce()>>> = const { RefCell::new(None) });

pub fn after_next_listing(change: Option<Box<dyn FnOnce()>>) {
    AFTER_LISTING.set(change);
}

pub(super) fn has_listed() {
    AFTER_LISTING.take().into_iter().for_each(|change| change());
}

#[derive(Clone)]
pub struct RotatingWriter {
    live: PathBuf,
    rotations: usize,
    writes: u64,
}

impl RotatingWriter {
    pub fn new(live: PathBuf) -> RotatingWriter {
        RotatingWriter { live, rotations: 0, writes: 0 }
    }

    pub fn path(&self, ending: &str) -> PathBuf {
        format!("{}{ending}", self.live.display()).into()
    }

    /// Times in the past spare the test the wait for a renamed file to fall quiet.
    pub fn write(&mut self, path: &Path, bytes: &[u8]) {
        let mut file = File::options().create(true).append(true).open(path).unwrap();
        file.write_all(bytes).unwrap();
        self.writes += 1;
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000 + self.writes)).unwrap();
    }

    pub fn rotate(&mut self, by_copy: bool) {
        if self.path("").metadata().map_or(0, |metadata| metadata.len()) == 0 {
            return;
        }
        for (number, ending) in (1..=self.rotations).rev().flat_map(|number| [(number, ""), (number, ".gz")]) {
            let _ =
                fs::rename(self.path(&format!(".{number}{ending}")), self.path(&format!(".{}{ending}", number + 1)));
        }
        self.rotations += 1;
        if by_copy {
            self.write(&self.path(".1"), &fs::read(self.path("")).unwrap());
            File::create(self.path("")).unwrap();
        } else {
            fs::rename(self.path(""), self.path(".1")).unwrap();
        }
    }

    pub fn compress(&mut self, number: usize) {
        let plain = self.path(&format!(".{number}"));
        if let Ok(bytes) = fs::read(&plain) {
            self.write(&self.path(&format!(".{number}.gz")), &lagline_systems::util::codec::gzip(&bytes));
            fs::remove_file(plain).unwrap();
        }
    }
}
