//! Cuts bytes into physical lines, wherever the chunks happen to end.

use encoding_rs::{UTF_16BE, UTF_16LE};
use serde::{Deserialize, Serialize};

use crate::json::Object;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Encoding {
    /// The first bytes of a file will tell.
    #[default]
    Undecided,
    Utf8,
    /// A carriage return alone ends a line too.
    Utf8WithReturns,
    Utf16 {
        big_endian: bool,
    },
}

impl Encoding {
    /// UTF-16, if `head` starts with its byte order mark.
    fn utf16_by_mark(head: &[u8]) -> Option<Encoding> {
        let (marked, _) = encoding_rs::Encoding::for_bom(head)?;
        (marked != encoding_rs::UTF_8).then_some(Encoding::Utf16 { big_endian: marked == UTF_16BE })
    }
}

/// A line without its ending, or `None` for one over the limit.
pub(super) type Physical<'a> = Option<&'a [u8]>;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Splitter {
    encoding: Encoding,
    /// Bytes taken so far, over all of a log's files.
    pub fed: u64,
    /// Where the unfinished line starts.
    pub line_start: u64,
    /// The unfinished line is over the limit, and has been reported.
    skipping: bool,
    #[serde(skip)]
    unfinished: Vec<u8>,
}

impl Splitter {
    /// Calls `emit` with each line that `chunk` completes, and the offset at which that line starts.
    pub fn feed(&mut self, chunk: &[u8], limit: usize, emit: &mut impl FnMut(Physical<'_>, u64)) {
        match self.encoding {
            Encoding::Utf8 => self.feed_utf8(chunk, memchr::memchr_iter(b'\n', chunk), limit, emit),
            Encoding::Utf8WithReturns => self.feed_utf8(chunk, memchr::memchr2_iter(b'\n', b'\r', chunk), limit, emit),
            Encoding::Utf16 { big_endian } => self.feed_utf16(chunk, big_endian, limit, emit),
            Encoding::Undecided => self.feed_first(chunk, limit, emit),
        }
    }

    /// Settles a file's encoding and its line endings from its first bytes.
    fn feed_first(&mut self, chunk: &[u8], limit: usize, emit: &mut impl FnMut(Physical<'_>, u64)) {
        let mut start = std::mem::take(&mut self.unfinished);
        self.fed -= start.len() as u64;
        start.extend_from_slice(chunk);
        // One byte may be half of a byte order mark.
        if start.len() < 2 && start != b"\n" {
            self.fed += start.len() as u64;
            self.unfinished = start;
            return;
        }
        let has_only_returns = !start.contains(&b'\n') && start.trim_ascii_end().contains(&b'\r');
        let utf8 = if has_only_returns { Encoding::Utf8WithReturns } else { Encoding::Utf8 };
        self.encoding = Encoding::utf16_by_mark(&start).unwrap_or(utf8);
        self.feed(&start, limit, emit);
    }

    fn feed_utf8(
        &mut self,
        chunk: &[u8],
        ends: impl Iterator<Item = usize>,
        limit: usize,
        emit: &mut impl FnMut(Physical<'_>, u64),
    ) {
        let mut from = 0;
        for end in ends {
            let line = &chunk[from..end];
            if self.unfinished.is_empty() && !self.skipping && line.len() <= limit {
                emit(Some(line), self.line_start);
            } else {
                self.hold(line, limit, emit);
                self.end_line(emit);
            }
            from = end + 1;
            self.line_start = self.fed + from as u64;
        }
        self.hold(&chunk[from..], limit, emit);
        self.fed += chunk.len() as u64;
    }

    fn feed_utf16(&mut self, chunk: &[u8], big_endian: bool, limit: usize, emit: &mut impl FnMut(Physical<'_>, u64)) {
        let newline: &[u8] = if big_endian { b"\0\n" } else { b"\n\0" };
        for byte in chunk {
            self.unfinished.push(*byte);
            self.fed += 1;
            if !(self.fed - self.line_start).is_multiple_of(2) {
                continue;
            }
            if self.unfinished.ends_with(newline) {
                self.end_line(emit);
                self.line_start = self.fed;
            } else if self.skipping || self.unfinished.len() / 2 > limit {
                self.skip(emit);
            }
        }
    }

    fn hold(&mut self, mut piece: &[u8], limit: usize, emit: &mut impl FnMut(Physical<'_>, u64)) {
        // A writer that keeps its position through a truncation leaves a hole of zeros before its next line.
        if self.unfinished.is_empty() {
            while let [0, rest @ ..] = piece {
                piece = rest;
            }
        }
        if self.skipping || self.unfinished.len() + piece.len() > limit {
            self.skip(emit);
        } else {
            self.unfinished.extend_from_slice(piece);
        }
    }

    pub fn skip(&mut self, emit: &mut impl FnMut(Physical<'_>, u64)) {
        if !std::mem::replace(&mut self.skipping, true) {
            emit(None, self.line_start);
            self.unfinished = Vec::new();
        }
        self.unfinished.clear();
    }

    fn end_line(&mut self, emit: &mut impl FnMut(Physical<'_>, u64)) {
        let line = std::mem::take(&mut self.unfinished);
        match self.encoding {
            _ if std::mem::take(&mut self.skipping) => {}
            Encoding::Utf16 { big_endian } => {
                let utf16 = if big_endian { UTF_16BE } else { UTF_16LE };
                let (text, _) = utf16.decode_without_bom_handling(&line);
                emit(Some(text.trim_end_matches('\n').as_bytes()), self.line_start);
            }
            _ => emit(Some(&line), self.line_start),
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.unfinished.len()
    }

    /// Where a restored splitter's unfinished line starts. Its bytes were not saved.
    pub fn missing_from(&self) -> Option<u64> {
        (!self.skipping && self.unfinished.is_empty() && self.line_start < self.fed).then_some(self.line_start)
    }

    /// A splitter for reading the same log again from `offset`, which starts a line.
    pub fn rewound(&self, offset: u64) -> Splitter {
        Splitter { encoding: self.encoding, fed: offset, line_start: offset, ..Splitter::default() }
    }

    /// Takes no more than its own line: one that was ended by its file's end, and not by a newline, was emitted.
    pub fn take_unfinished(&mut self, mut from: Splitter) {
        if !self.skipping {
            self.unfinished =
                from.unfinished.split_off(from.unfinished.len().saturating_sub((self.fed - self.line_start) as usize));
            self.line_start = self.fed - self.unfinished.len() as u64;
        }
    }

    /// Ends a last line that has no newline.
    pub fn finish(&mut self, emit: &mut impl FnMut(Physical<'_>, u64)) {
        if !self.unfinished.is_empty() || self.skipping {
            self.end_line(emit);
        }
        self.line_start = self.fed;
    }

    /// Moves on to a log's next file. A line that rotation cut continues there, unless it ends in whole JSON.
    pub fn next_file(&mut self, emit: &mut impl FnMut(Physical<'_>, u64)) {
        let ends_in_json = |at| Object::parse(&self.unfinished[at..]).is_some();
        let whole = self.unfinished.is_empty() || memchr::memchr(b'{', &self.unfinished).is_some_and(ends_in_json);
        if whole && !self.skipping || self.encoding != Encoding::Utf8 {
            self.finish(emit);
            self.encoding = Encoding::Undecided;
        }
    }

    /// The next file is taken up in its middle, so its byte order mark, which is in `head`, will not be fed.
    pub fn resume_file(&mut self, head: &[u8]) {
        if self.encoding == Encoding::Undecided {
            self.encoding = Encoding::utf16_by_mark(head).unwrap_or_default();
        }
    }
}
