//! One followed log: its files, and the source that decodes them.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use lagline_core::{Input, Source, Tracker};
use serde::{Deserialize, Serialize};

use super::chain::{Chain, ChainStep};
use super::{InputTotals, ReadNews, live_clock};
use crate::util::clock;

/// Each busy log gets so many steps before the next has its turn.
const STEPS_PER_TURN: usize = 8;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Log {
    /// The input that found it.
    pub input: String,
    pub source: Source,
    pub chain: Chain,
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
}

impl Log {
    /// Whether nothing matches it any more, and all of it has been read.
    pub fn is_finished(&self) -> bool {
        self.unmatched > 1 && self.caught_up && (self.left_behind || self.chain.is_between_files())
    }

    /// Reads again the lines that were unfinished at the snapshot.
    fn restore(&mut self, path: &Path, tracker: &Tracker) -> io::Result<()> {
        if let Some(from) = self.source.missing_from().filter(|_| !self.restored) {
            let bytes = self.chain.reread(path, self.source.fed() - from)?;
            self.source.restore(&bytes.unwrap_or_default(), &tracker.settings.limits);
        }
        self.restored = true;
        Ok(())
    }

    /// Returns whether it stopped at the start of another file.
    pub fn turn(
        &mut self,
        path: &Path,
        buffer: &mut [u8],
        tracker: &mut Tracker,
        totals: &mut BTreeMap<String, InputTotals>,
        news: &mut ReadNews,
    ) -> bool {
        for _ in 0..STEPS_PER_TURN {
            let was_between_files = self.chain.is_between_files();
            let step = self.restore(path, tracker).and_then(|()| self.chain.step(path, buffer));
            news.moved |= was_between_files != self.chain.is_between_files()
                || matches!(step, Ok(ChainStep::Switched | ChainStep::Again));
            let failure = step.as_ref().err().map(io::Error::to_string);
            if let Some(failure) = failure.as_ref().filter(|_| failure != self.failure) {
                news.bad_files.warn(|| format!("cannot read {}: {failure}", path.display()));
            }
            self.failure = failure;
            match step {
                Ok(ChainStep::Read(bytes, written)) => {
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
                }
                Ok(ChainStep::Again) => {}
                Ok(ChainStep::Idle) | Err(_) => {
                    if self.failure.is_some() && !self.caught_up && self.source.fed() > 0 {
                        // Its replay cannot be finished.
                        news.damaged.get_or_insert_default().extend(self.source.pipelines().cloned());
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
        if let Some(totals) = totals.get_mut(&self.input) {
            totals.lines.add(self.source.take_counts());
        }
        for (offset, problem) in self.source.take_problems() {
            let (file, offset) = self.chain.locate(offset).unwrap_or((path, offset));
            news.bad_lines.warn(|| format!("{}: skipped the line at byte offset {offset}: {problem}", file.display()));
        }
    }
}
