//! Takes a line's prefix apart word by word, and says where a prefix can no longer be.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::read::frame::split_labels;
use crate::read::keys::{self, KeyRole, LogLevel};
use crate::read::stamp::{self, LogStamp};

/// Words that change from line to line within one process.
const PASSING: &[&str] = &["stdout", "stderr", "unknown", "am", "pm", "mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const MAX_WORD: usize = 2048;
pub(super) const MAX_WORDS: usize = 24;

/// What the prefixes and records around a program's text have said of it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Around {
    pub stamp: Option<LogStamp>,
    pub level: LogLevel,
    /// A hash of all its names, and one of those that hold a number.
    names: u64,
    numbered: u64,
    /// It has a level, so the program's own logger may have written some of it.
    has_logger: bool,
    /// Ordinary words in a row, so far.
    plain_words: u8,
}

/// One step through a prefix, with what follows it.
pub(super) enum PrefixWord<'a> {
    /// A time or a level, after which a bare message may start.
    Heading(&'a [u8]),
    Name(&'a [u8]),
    /// `msg=`, as logfmt puts it before a value that may be in quotes.
    MessageKey(&'a [u8]),
    /// The program is saying something, so whatever follows is data.
    Sentence,
    /// A quotation begins, or the line ends.
    End,
}

impl Around {
    /// A logger's name differs between the modules of one process, but pods, machines and pids have numbers.
    pub fn process(&self) -> u64 {
        if self.has_logger { self.numbered } else { self.names }
    }

    pub fn has_logger(&self) -> bool {
        self.has_logger
    }

    /// For text that is nested in this, and has a prefix of its own.
    pub fn inside(self) -> Around {
        Around { names: self.process(), numbered: self.process(), has_logger: false, plain_words: 0, ..self }
    }

    pub fn note_name(&mut self, name: &[u8]) {
        self.names = xxh3_64_with_seed(name, self.names);
    }

    /// The one nearest to the program's text counts, unless only the other has a zone.
    pub fn note_stamp(&mut self, stamp: LogStamp) {
        if stamp.zoned().is_some() || self.stamp.and_then(LogStamp::zoned).is_none() {
            self.stamp = Some(stamp);
        }
    }

    /// Reads the word that `text` starts with.
    pub fn take_word<'a>(&mut self, text: &'a [u8], is_first: bool) -> PrefixWord<'a> {
        if let Some((stamp, rest)) = leading_stamp(text, is_first) {
            self.note_stamp(stamp);
            self.plain_words = 0;
            return PrefixWord::Heading(rest);
        }
        if let Some((KeyRole::Message(0), value)) = assignment(text) {
            return PrefixWord::MessageKey(value);
        }
        if let Some((labels, rest)) = split_labels(text).or_else(|| split_columns(text).filter(|_| is_first)) {
            self.note_pieces(labels);
            return PrefixWord::Name(rest);
        }
        let Some((word, rest)) = split_word(text) else { return PrefixWord::End };
        let level = self.note_pieces(word);
        let bare = word.strip_suffix(b":").or_else(|| word.strip_suffix(b",")).unwrap_or(word);
        let is_plain = matches!(bare, [first, rest @ ..] if first.is_ascii_alphabetic() && rest.iter().all(u8::is_ascii_lowercase));
        self.plain_words = if is_plain && level.is_none() { self.plain_words + 1 } else { 0 };
        self.has_logger |= level.is_some();
        let last = bare.rsplit(|byte| *byte == b':').next().unwrap_or_default();
        let announces_data = (self.has_logger || bare.len() < word.len()) && keys::announces_data(last);
        // A host and a program, or a pod and a container, are two plain words. After a level there is only a logger.
        let is_sentence = self.plain_words > if self.has_logger { 1 } else { 2 };
        match level {
            _ if announces_data || is_sentence || word == b">" || word.ends_with(b"=") => PrefixWord::Sentence,
            Some(level) => {
                self.level = level;
                PrefixWord::Heading(rest)
            }
            None => PrefixWord::Name(rest),
        }
    }

    /// Notes the names in a word, and returns the level that is among them.
    fn note_pieces(&mut self, word: &[u8]) -> Option<LogLevel> {
        let mut level = None;
        for part in word.split_inclusive(|byte| !is_in_name(*byte)) {
            let piece = part.split_last().filter(|(last, _)| !is_in_name(**last)).map_or(part, |(_, piece)| piece);
            let has_digit = piece.iter().any(u8::is_ascii_digit);
            // Any other number is a line's, a time or a size.
            let is_pid = part.ends_with(b"]") && crate::json::digits(piece).is_some();
            if let Some(stated) = LogLevel::read(piece) {
                level = level.or(Some(stated));
            } else if is_pid || piece.iter().any(u8::is_ascii_alphabetic) && !is_one_of(piece, PASSING) {
                self.note_name(piece);
                self.numbered = if has_digit { xxh3_64_with_seed(piece, self.numbered) } else { self.numbered };
            }
        }
        level
    }
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)
}

fn is_one_of(word: &[u8], words: &[&str]) -> bool {
    words.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

/// `KEY=VALUE`, where the key has a role.
fn assignment(text: &[u8]) -> Option<(KeyRole, &[u8])> {
    let (key, rest) = text.split_at(text.iter().take(32).position(|byte| !is_in_name(*byte))?);
    let value = rest.strip_prefix(b"=")?;
    Some((keys::role(std::str::from_utf8(key).ok()?)?, value))
}

/// What follows `msg=`: the text in quotes, or else the rest of the line.
pub(super) fn message_value(value: &[u8]) -> Cow<'_, [u8]> {
    let quoted = serde_json::Deserializer::from_slice(value).into_iter::<String>().next();
    quoted.and_then(Result::ok).map_or(value.into(), |text| text.into_bytes().into())
}

/// A time that may be in brackets, or the value of a key.
fn leading_stamp(text: &[u8], is_first: bool) -> Option<(LogStamp, &[u8])> {
    let value = match (assignment(text), text) {
        (Some((KeyRole::Time(_), value)), _) => value.strip_prefix(b"\"").unwrap_or(value),
        (_, [b'[' | b'(', rest @ ..]) => rest,
        _ => text,
    };
    let number = || {
        let (word, rest) = split_word(text).filter(|_| is_first)?;
        Some((LogStamp::Local(stamp::epoch(word)?), rest))
    };
    let (stamp, rest) = stamp::read(value).or_else(number)?;
    let closing = rest.iter().take(2).take_while(|byte| b"])\":".contains(byte)).count();
    Some((stamp, &rest[closing..]))
}

/// A time that a viewer has put after the message, as `timestamp=...`.
pub(super) fn trailing_stamp(text: &[u8]) -> Option<LogStamp> {
    let start = |at: usize| text[..at].iter().rev().take(16).position(|byte| *byte == b' ').map(|length| at - length);
    memchr::memchr_iter(b'=', text).take(32).find_map(|at| Some(leading_stamp(&text[start(at)?..], false)?.0))
}

/// Columns before a time, which tabs set apart because they hold spaces.
fn split_columns(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let head = &text[..text.len().min(256)];
    let tab = memchr::memchr_iter(b'\t', head).find(|at| stamp::read(&text[at + 1..]).is_some())?;
    (!head[..tab].iter().any(|byte| b"\"{".contains(byte))).then(|| text.split_at(tab))
}

/// A word ends at a space, after square brackets, or where JSON is joined to it. `None` if it opens a quotation.
fn split_word(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut in_brackets = false;
    for (at, byte) in text.iter().enumerate().take(MAX_WORD) {
        match byte {
            b'{' if !in_brackets && matches!(text[..at], [.., b':' | b')' | b'|']) => {
                return Some(text.split_at(at));
            }
            b'"' | b'\'' | b'`' | b'{' => return None,
            b']' if text.get(at + 1) != Some(&b':') => return Some(text.split_at(at + 1)),
            b'[' | b']' => in_brackets = *byte == b'[',
            b' ' | b'\t' if !in_brackets => return Some(text.split_at(at)),
            _ => {}
        }
    }
    None
}
