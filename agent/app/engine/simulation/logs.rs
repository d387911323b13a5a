//! The files of the simulation, and the true total of what has been written to each.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::written;
use crate::input::files::testing::{RotatingWriter, after_next_listing};

/// A log that is written in pieces, which end anywhere in a line.
pub struct SimulatedLog {
    pub writer: RotatingWriter,
    pipeline: &'static str,
    unwritten: Vec<u8>,
    /// For each line that was begun: where it ends, and the total up to it.
    totals: Vec<(usize, u64)>,
    length: usize,
    /// The total when it was last renamed out of its own pattern.
    total_at_rename: u64,
}

impl SimulatedLog {
    pub fn new(live: PathBuf, pipeline: &'static str) -> SimulatedLog {
        let writer = RotatingWriter::new(live);
        SimulatedLog { writer, pipeline, unwritten: Vec::new(), totals: vec![(0, 0)], length: 0, total_at_rename: 0 }
    }

    /// Of its whole lines.
    pub fn total(&self) -> u64 {
        self.totals.iter().rfind(|(end, _)| *end <= self.length).unwrap().1
    }

    /// A piece is long enough to be unlike any other, since files with the very same bytes are the same file.
    pub fn write(&mut self, random: &mut Rng) {
        let size = random.usize(200..600);
        while self.unwritten.len() < size {
            let (line, count) = written(self.pipeline, random);
            self.unwritten.extend(line.bytes());
            self.totals.push((self.length + self.unwritten.len(), self.totals.last().unwrap().1 + count));
        }
        self.put(size);
    }

    pub fn finish_line(&mut self) {
        self.put(self.unwritten.len());
    }

    fn put(&mut self, size: usize) {
        let piece: Vec<u8> = self.unwritten.drain(..size).collect();
        self.writer.write(&self.writer.path(""), &piece);
        self.length += size;
    }

    pub fn compress_during_next_listing(&self, number: usize) {
        let mut writer = self.writer.clone();
        after_next_listing(Some(Box::new(move || writer.compress(number))));
    }

    /// Only a file that the agent has `shown` to know can be followed to a name that does not give its age.
    pub fn rename_if_known(&mut self, shown: u64) {
        if shown == self.total() && shown > self.total_at_rename {
            let live = self.writer.path("");
            fs::rename(&live, live.with_file_name(format!("{}-at{}.log", self.pipeline, self.length))).unwrap();
            self.total_at_rename = shown;
        }
    }
}

/// Short-lived jobs, whose logs all begin with the banner that is all of `job.log`.
pub struct JobLogs {
    folder: PathBuf,
    present: Vec<PathBuf>,
    pub total: u64,
}

impl JobLogs {
    pub fn new(folder: &Path) -> JobLogs {
        let jobs = JobLogs { folder: folder.to_owned(), present: Vec::new(), total: 0 };
        jobs.create("job.log", "");
        jobs
    }

    fn create(&self, name: &str, lines: &str) -> PathBuf {
        let path = self.folder.join(name);
        RotatingWriter::new(path.clone()).write(&path, ("a banner\n".repeat(130) + lines).as_bytes());
        path
    }

    pub fn run_one(&mut self, random: &mut Rng) {
        let (line, count) = written("job", random);
        self.total += count;
        self.present.push(self.create(&format!("job-at{}.log", self.total), &line));
    }

    pub fn remove_if_read(&mut self, shown: u64) {
        if shown == self.total {
            self.present.drain(..).for_each(|path| fs::remove_file(path).unwrap());
        }
    }
}
