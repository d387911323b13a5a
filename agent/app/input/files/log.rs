//! One followed log: its files, and the source that decodes them.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::io;
use std::path::Path;

use lagline_core::{Input, Naming, Source, Time, Tracker};
use lagline_systems::util::clock;
use serde::{Deserialize, Serialize};

use super::chain::{Chain, ChainStep};
use super::ends::CountedEnds;
use super::{InputTotals, Listings, ReadNews, Selection, live_clock};

/// Each busy log gets so many steps before the next has its turn.
const STEPS_PER_TURN: usize = 8;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Log {
    /// The input that found it.
    pub input: String,
    pub source: Source,
    pub chain: Chain,
    #[serde(skip_serializing_if = "CountedEnds::is_empty")]
    pub counted: CountedEnds,
    /// Scans in a row that did not find it.
    #[serde(skip)]
    pub unmatched: u32,
    #[serde(skip)]
    pub busy: bool,
    /// The last scan found it as it had long been, so until the next it is not looked at.
    #[serde(skip)]
    pub dormant: bool,
    /// Its unfinished lines, which no snapshot holds, have been read again.
    #[serde(skip)]
    pub restored: bool,
    /// It has been read to its end since the agent started.
    #[serde(skip)]
    pub caught_up: bool,
    /// Its file is still there and has been read, but the link that led to it points elsewhere now.
    #[serde(skip)]
    pub left_behind: bool,
    #[serde(skip)]
    pub failure: Option<String>,
    /// The length of its file, while that is only a copy of another log's.
    #[serde(skip)]
    pub copied: Option<u64>,
    /// Since it was last saved.
    #[serde(skip)]
    pub has_changed: bool,
}

impl Log {
    /// Whether nothing matches it any more, and all of it has been read.
    pub fn is_finished(&self) -> bool {
        self.unmatched > 1 && self.caught_up && (self.left_behind || self.chain.is_between_files())
    }

    pub fn select(&mut self, selection: &Selection) {
        let stem = std::mem::take(&mut self.source.naming.stem);
        if self.input != selection.input || self.source.naming != selection.naming {
            self.input.clone_from(&selection.input);
            self.source.naming = Naming { stem: String::new(), ..selection.naming.clone() };
            self.has_changed = true;
        }
        self.source.naming.stem = stem;
    }

    pub fn note_live_file(&mut self, live: Option<Metadata>, looked_at: Time) {
        let is_done = self.caught_up && self.failure.is_none() && !self.source.awaits_lull();
        self.dormant = is_done && live.is_some_and(|live| self.chain.is_dormant(&live));
        if self.dormant {
            self.source.written_after = looked_at;
        }
    }

    /// Leaves the file just switched to, which is a copy of this length, unread until the next look at it.
    pub fn put_off(&mut self, length: Option<u64>) {
        self.copied = length;
        self.chain.close();
        self.caught_up = true;
        self.busy = false;
    }

    /// Reads again the lines that were unfinished at the snapshot. Returns false if they are gone.
    fn restore(&mut self, path: &Path, listings: &mut Listings, tracker: &Tracker) -> io::Result<bool> {
        let mut is_whole = true;
        if let Some(from) = self.source.missing_from().filter(|_| !self.restored) {
            let bytes = self.chain.reread(path, listings, self.source.fed() - from)?;
            is_whole = bytes.is_some();
            self.source.restore(&bytes.unwrap_or_default(), &tracker.settings.limits);
        }
        self.restored = true;
        Ok(is_whole)
    }

    fn step<'b>(
        &mut self,
        path: &Path,
        buffer: &'b mut [u8],
        listings: &mut Listings,
        tracker: &Tracker,
    ) -> io::Result<ChainStep<'b>> {
        // The file that holds them may have been renamed, so it must be found first.
        if !self.chain.is_searching() && !self.restore(path, listings, tracker)? {
            return Ok(ChainStep::Lost("the start of an unfinished line is gone"));
        }
        let step = self.chain.step(path, listings, buffer)?;
        if matches!(step, ChainStep::Lost(_)) {
            self.restore(path, listings, tracker)?;
        }
        Ok(step)
    }

    /// Returns whether it stopped at the start of another file.
    pub fn turn(
        &mut self,
        path: &Path,
        buffer: &mut [u8],
        listings: &mut Listings,
        tracker: &mut Tracker,
        totals: &mut BTreeMap<String, InputTotals>,
        news: &mut ReadNews,
    ) -> bool {
        self.has_changed = true;
        // A container's log is no copy of another's.
        if self.source.naming.workload.is_none() {
            self.source.keep_counted(clock::now());
        }
        let (mut has_read, began) = (false, clock::now());
        for _ in 0..STEPS_PER_TURN {
            let step = self.step(path, buffer, listings, tracker);
            let failure = step.as_ref().err().map(io::Error::to_string);
            if let Some(failure) = failure.as_ref().filter(|_| failure != self.failure) {
                news.bad_files.warn(|| format!("cannot read {}: {failure}", path.display()));
            }
            self.failure = failure;
            match step {
                Ok(ChainStep::Read(bytes, written)) => {
                    has_read = true;
                    self.name_file();
                    tracker.read(&mut self.source, Input::Bytes(bytes), live_clock(clock::from_system(written)));
                    self.account(path, totals, news);
                }
                Ok(ChainStep::Switched) => {
                    tracker.read(&mut self.source, Input::NextFile, live_clock(clock::now()));
                    if let Some(head) = self.chain.resumed_head() {
                        self.source.resume_file(head);
                    }
                    self.account(path, totals, news);
                    return true;
                }
                Ok(ChainStep::Lost(why)) => {
                    news.bad_files.warn(|| format!("{}: input may be lost: {why}", path.display()));
                    tracker.read(&mut self.source, Input::End, live_clock(clock::now()));
                    tracker.note_lost_input(&mut self.source);
                    news.damaged.get_or_insert_default().extend(self.source.pipelines().cloned());
                    self.account(path, totals, news);
                    totals.entry(self.input.clone()).or_default().gaps += 1;
                    news.must_save = true;
                }
                Ok(ChainStep::Again) => {}
                Ok(ChainStep::Idle) | Err(_) => {
                    // Not in the turn that read it, when the rest of a stack trace may be about to be written.
                    if !has_read && self.source.awaits_lull() {
                        tracker.read(&mut self.source, Input::Lull, live_clock(clock::now()));
                        self.account(path, totals, news);
                    }
                    if self.failure.is_some() && !self.caught_up && self.source.fed() > 0 {
                        // Its replay cannot be finished.
                        news.damaged.get_or_insert_default().extend(self.source.pipelines().cloned());
                    }
                    if self.failure.is_none() && self.chain.is_at_end_of_live_file() {
                        self.source.written_after = began;
                    }
                    self.left_behind = self.unmatched > 1 && self.chain.is_at_end_of_live_file();
                    self.caught_up |= self.failure.is_some() || !self.chain.is_searching();
                    self.busy = false;
                    break;
                }
            }
        }
        false
    }

    /// Only the last part of the path, which a token that is confined to a namespace may see too.
    fn name_file(&mut self) {
        if let Some((file, offset)) = self.chain.locate(self.source.fed()) {
            self.source.name_file(&file.file_name().unwrap_or_default().to_string_lossy(), offset);
        }
    }

    pub fn account(&mut self, path: &Path, totals: &mut BTreeMap<String, InputTotals>, news: &mut ReadNews) {
        self.has_changed = true;
        self.counted.add(&self.source.take_counted());
        if let Some(totals) = totals.get_mut(&self.input) {
            let counts = self.source.take_counts();
            news.must_save |= counts.lines > 0;
            totals.lines.add(counts);
        }
        for (offset, problem) in self.source.take_problems() {
            let (file, offset) = self.chain.locate(offset).unwrap_or((path, offset));
            news.bad_lines.warn(|| format!("{}: skipped the line at byte offset {offset}: {problem}", file.display()));
        }
    }
}
