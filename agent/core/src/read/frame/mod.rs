//! Turns a log's bytes into the lines that the program wrote.

mod colour;
mod envelope;
mod lines;
mod spaces;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

pub(crate) use self::colour::strip as without_colour;
pub(crate) use self::envelope::split_labels;
use self::lines::{Physical, Splitter};
pub(crate) use self::spaces::{HARD_SPACE, has_hard_spaces, without_hard_spaces};
use crate::types::problem::Problem;

/// A whole line, without envelope or colour. Unless it starts as JSON does, it has no no-break space either.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line<'a> {
    pub text: &'a [u8],
    /// The runtime's RFC 3339 time, or empty.
    pub stamp: &'a [u8],
    /// What a merged log puts before the lines of one process, or empty.
    pub process: &'a [u8],
}

impl<'a> Line<'a> {
    /// This line with other text, in which the runtime's prefix may show only now.
    pub fn around(self, text: &'a [u8]) -> Line<'a> {
        let piece = envelope::unwrap(text);
        let Cow::Borrowed(text) = piece.body else { return Line { text, ..self } };
        let or = |new: &'a [u8], old| if new.is_empty() { old } else { new };
        Line { text, stamp: or(piece.stamp, self.stamp), process: or(piece.process, self.process) }
    }

    /// Without colours or no-break spaces, built in `scratch` if it has any. One search rules out both.
    #[inline(always)]
    fn cleaned(self, scratch: &'a mut Vec<u8>) -> Line<'a> {
        let is_clean =
            self.text.starts_with(b"{\"") || memchr::memchr2(colour::ESCAPE, HARD_SPACE[0], self.text).is_none();
        if is_clean { self } else { self.copy_cleaned(scratch) }
    }

    fn copy_cleaned(self, scratch: &'a mut Vec<u8>) -> Line<'a> {
        let text = colour::copy_without_codes(self.text, scratch);
        // JSON may be a row or a state, whose bytes are counted and compared.
        if text.trim_ascii_start().starts_with(b"{") || !has_hard_spaces(text) {
            return Line { text: scratch, ..self };
        }
        // One after the runtime's time was taken for a part of it, so that prefix is read again.
        let text = if self.stamp.ends_with(HARD_SPACE) { &[self.stamp, b" ", text].concat() } else { text };
        *scratch = without_hard_spaces(text).into_owned();
        self.around(scratch)
    }

    /// A hash of `process`, or 0 if there is none.
    #[inline]
    pub fn process_id(&self) -> u64 {
        if self.process.is_empty() { 0 } else { xxhash_rust::xxh3::xxh3_64(self.process) }
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Framer {
    splitter: Splitter,
    joiner: Joiner,
}

impl Framer {
    /// Calls `emit` with each line that `chunk` completes, and the offset at which that line starts.
    pub fn feed(&mut self, chunk: &[u8], limit: usize, emit: &mut impl FnMut(Result<Line<'_>, Problem>, u64)) {
        self.splitter.feed(chunk, limit, &mut |line, offset| self.joiner.push(line, offset, limit, emit));
        self.joiner.free_scratch();
    }

    pub fn next_file(&mut self, limit: usize, emit: &mut impl FnMut(Result<Line<'_>, Problem>, u64)) {
        self.splitter.next_file(&mut |line, offset| self.joiner.push(line, offset, limit, emit));
        self.joiner.free_scratch();
    }

    pub fn resume_file(&mut self, head: &[u8]) {
        self.splitter.resume_file(head);
    }

    /// Emits whatever is unfinished, because no more will come.
    pub fn finish(&mut self, limit: usize, emit: &mut impl FnMut(Result<Line<'_>, Problem>, u64)) {
        self.splitter.finish(&mut |line, offset| self.joiner.push(line, offset, limit, emit));
        for partial in self.joiner.partial.iter_mut().filter_map(Option::take) {
            partial.emit(b"", &mut self.joiner.scratch, emit);
        }
        self.joiner.free_scratch();
    }

    /// A snapshot holds where unfinished lines start, and never their bytes. This is the earliest such place.
    pub fn missing_from(&self) -> Option<u64> {
        let partials =
            self.joiner.partial.iter().flatten().filter(|partial| !partial.skipping && partial.body.is_empty());
        partials.map(|partial| partial.start).chain(self.splitter.missing_from()).min()
    }

    /// Rebuilds the unfinished lines from `bytes`, which run up to what had been fed. With none, it gives them up.
    pub fn restore(&mut self, bytes: &[u8], limit: usize) {
        let start = self.fed().saturating_sub(bytes.len() as u64);
        let mut again = Framer { splitter: self.splitter.rewound(start), joiner: Joiner::default() };
        again.feed(bytes, limit, &mut |_, _| {});
        self.splitter.take_unfinished(again.splitter);
        for (partial, rebuilt) in self.joiner.partial.iter_mut().zip(again.joiner.partial) {
            if partial.as_ref().is_some_and(|partial| !partial.skipping) {
                *partial = rebuilt;
            }
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.splitter.held_bytes()
            + self.joiner.partial.iter().flatten().map(|partial| partial.body.len()).sum::<usize>()
    }

    /// Skips the rest of each unfinished line. Returns where they start.
    pub fn give_up_held(&mut self) -> Vec<u64> {
        let mut starts = Vec::new();
        for partial in self.joiner.partial.iter_mut().flatten().filter(|partial| !partial.skipping) {
            partial.skipping = true;
            partial.body = Vec::new();
            starts.push(partial.start);
        }
        if self.splitter.held_bytes() > 0 {
            self.splitter.skip(&mut |_, start| starts.push(start));
        }
        starts
    }

    pub fn fed(&self) -> u64 {
        self.splitter.fed
    }
}

/// Joins the pieces into which a runtime cut a long line. Those of stdout and stderr can interleave.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Joiner {
    partial: [Option<Partial>; 2],
    #[serde(skip)]
    scratch: Vec<u8>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Partial {
    start: u64,
    /// The line is over the limit, and has been reported.
    skipping: bool,
    #[serde(skip)]
    body: Vec<u8>,
}

impl Joiner {
    /// Or each log would keep the room of its longest coloured line.
    fn free_scratch(&mut self) {
        self.scratch = Vec::new();
    }

    #[inline(always)]
    fn push(
        &mut self,
        line: Physical<'_>,
        offset: u64,
        limit: usize,
        emit: &mut impl FnMut(Result<Line<'_>, Problem>, u64),
    ) {
        match line.filter(|_| self.partial[0].is_none()).and_then(envelope::usual) {
            Some((stamp, text)) => emit(Ok(Line { text, stamp, process: b"" }), offset),
            None => self.push_unusual(line, offset, limit, emit),
        }
    }

    #[inline(never)]
    fn push_unusual(
        &mut self,
        line: Physical<'_>,
        offset: u64,
        limit: usize,
        emit: &mut impl FnMut(Result<Line<'_>, Problem>, u64),
    ) {
        let Some(line) = line else { return emit(Err(Problem::TooLong { limit }), offset) };
        let piece = envelope::unwrap(line);
        let slot = &mut self.partial[usize::from(piece.stderr)];
        // A line with no envelope, such as a blank one, is no piece of anything.
        if piece.ends_line && (slot.is_none() || piece.stamp.is_empty()) {
            // Leading zeros are gone by now, so in either byte order a wide character's zero comes second.
            if let [_, 0, ..] = *piece.body {
                return emit(Err(Problem::WideText), offset);
            }
            let line = Line { text: &piece.body, stamp: piece.stamp, process: piece.process };
            return emit(Ok(line.cleaned(&mut self.scratch)), offset);
        }
        let partial = slot.get_or_insert_with(|| Partial { start: offset, ..Partial::default() });
        if !partial.skipping && partial.body.len() + piece.body.len() > limit {
            *partial = Partial { start: partial.start, skipping: true, body: Vec::new() };
            emit(Err(Problem::TooLong { limit }), partial.start);
        } else if !partial.skipping {
            partial.body.extend_from_slice(&piece.body);
        }
        if let Some(partial) = slot.take_if(|_| piece.ends_line) {
            partial.emit(piece.stamp, &mut self.scratch, emit);
        }
    }
}

impl Partial {
    fn emit(self, stamp: &[u8], scratch: &mut Vec<u8>, emit: &mut impl FnMut(Result<Line<'_>, Problem>, u64)) {
        if !self.skipping {
            emit(Ok(Line { text: &self.body, stamp, process: b"" }.cleaned(scratch)), self.start);
        }
    }
}

#[cfg(test)]
mod tests;
