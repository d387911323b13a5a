//! What stays the same of a line, whichever tool downloaded it and in whatever form.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::json::{Object, Raw};
use crate::read::decode::native;
use crate::read::keys::{self, KeyRole};
use crate::read::{stamp, wrapping};
use crate::types::time::Time;

const MAX_DEPTH: u8 = 4;
/// A pod, a container and a level may come before a line's time.
const MAX_WORDS_BEFORE_TIME: usize = 4;

#[derive(Clone, Copy, Default)]
pub(super) struct LineFingerprint {
    /// Unknown if the line states none.
    pub time: Time,
    /// It has a time with a fraction of a second.
    pub is_precise: bool,
    /// A hash of the program's own text.
    pub message: u64,
    /// Hashes of the names around it, and of how they are laid out. Only names in one layout can be compared.
    pub names: u64,
    pub layout: u64,
}

impl LineFingerprint {
    pub fn of(line: &[u8], now: Time) -> LineFingerprint {
        let mut fingerprint = LineFingerprint::default();
        fingerprint.read_text(line, now, 0);
        fingerprint.is_precise = is_precise(fingerprint.time, line);
        fingerprint
    }

    fn read_text(&mut self, text: &[u8], now: Time, depth: u8) {
        let text = text.trim_ascii();
        // Two stores may each stamp a line as it arrives, so the program's own time is better, unless it is coarse.
        let is_better = |time: &Time| self.time == Time::UNKNOWN || is_precise(*time, text);
        self.time = time_of(text, now).filter(is_better).unwrap_or(self.time);
        let (prefix, rest) = split_prefix(text);
        if depth < MAX_DEPTH && rest.len() < text.len() {
            prefix.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).for_each(|word| self.note(b"", word));
            return self.read_text(rest, now, depth + 1);
        }
        let record = Object::parse(text).filter(|object| depth < MAX_DEPTH && object.get(native::MARKER).is_none());
        match record.and_then(|record| self.take_message(&record)).map(|message| (keys::message_text(message), message))
        {
            Some((Some(message), _)) => self.read_text(message.as_bytes(), now, depth + 1),
            Some((None, message)) => self.read_text(message.0, now, depth + 1),
            None => self.message = hash_without_spaces(text),
        }
    }

    /// Notes the record's other parts as names.
    fn take_message<'a>(&mut self, record: &Object<'a>) -> Option<Raw<'a>> {
        let members = || {
            let filled = record.members().filter(|(_, value)| !value.is_null());
            filled.filter_map(|(key, value)| Some((keys::role(key.as_ref()?)?, key?, value)))
        };
        let (_, _, message) = members().min_by_key(|(role, ..)| *role).filter(|(role, ..)| *role <= KeyRole::Nested)?;
        for (role, key, value) in members().filter(|(.., value)| *value != message) {
            match (role, value.object()) {
                (KeyRole::Process | KeyRole::Nested, Some(inner)) => {
                    inner.members().for_each(|(key, value)| self.note(key.unwrap_or_default().as_bytes(), value.0));
                }
                (KeyRole::Process, None) => self.note(key.as_bytes(), value.0),
                _ => {}
            }
        }
        Some(message)
    }

    /// A sum does not depend on the order of the keys.
    fn note(&mut self, key: &[u8], name: &[u8]) {
        self.layout = self.layout.wrapping_add(xxh3_64(key));
        self.names = self.names.wrapping_add(xxh3_64_with_seed(key, hash_without_spaces(name)));
    }
}

pub(super) fn time_of(line: &[u8], now: Time) -> Option<Time> {
    wrapping::stamp_of(line)?.guess(now)
}

/// One line in a thousand has a fraction of `.000`.
pub(super) fn is_precise(time: Time, text: &[u8]) -> bool {
    time.nanos() % 1_000_000_000 != 0 || has_fraction(text)
}

/// Whether it holds a time of day with a fraction of a second.
fn has_fraction(line: &[u8]) -> bool {
    line.windows(7).any(|text| {
        matches!(text, [b':', b'0'..=b'9', b'0'..=b'9', b'.' | b',', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'])
    })
}

/// The words before a time and what follows it, or else the words before some JSON and that.
fn split_prefix(text: &[u8]) -> (&[u8], &[u8]) {
    let json = memchr::memmem::find(text, b"{\"");
    let head = &text[..json.unwrap_or(text.len())];
    let words = [0].into_iter().chain(memchr::memchr2_iter(b' ', b'\t', head).map(|space| space + 1));
    let timed = words.take(MAX_WORDS_BEFORE_TIME + 1).find_map(|at| Some((&text[..at], stamp::read(&text[at..])?.1)));
    timed.unwrap_or_else(|| text.split_at(json.filter(|_| !text.starts_with(b"{")).unwrap_or(0)))
}

/// Tools indent JSON as they like.
fn hash_without_spaces(text: &[u8]) -> u64 {
    xxh3_64(&text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<u8>>())
}
