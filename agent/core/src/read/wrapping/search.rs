//! Looks for a program's text within one line: behind a prefix, or in a record's message.

use smallvec::SmallVec;

use super::prefix::{self, Around, MAX_WORDS, PrefixWord};
use super::record::{self, MAX_DEPTH, RecordParts};
use super::{Tried, Wrapping};
use crate::json::{Object, Raw, starts_object};
use crate::read::decode::{self, Decoded, Format};
use crate::read::frame::{self, Line};
use crate::read::keys::{self, KeyRole, LogLevel};
use crate::types::problem::Problem;

/// `None` while no decoder has taken any of the line.
pub(super) type Found = Option<Decoded>;

pub(super) struct LineSearch<'s> {
    pub wrapping: &'s mut Wrapping,
    /// Hands text to the decoders: a whole line, or with a level a bare message.
    pub decode: &'s mut dyn FnMut(Line<'_>, Option<LogLevel>) -> Tried,
    pub format: Format,
    /// As the framer found it.
    pub process: &'s [u8],
    /// Where the last prefix turned out to be a sentence.
    pub sentence_at: usize,
}

impl LineSearch<'_> {
    fn offer(&mut self, text: &[u8], around: &Around, level: Option<LogLevel>) -> Found {
        let tried = self.wrapping.offer(text, around, self.process, |line| (self.decode)(line, level));
        (tried.known != Ok(false) || tried.has_events).then_some(tried.known)
    }

    /// At `depth` 0 the decoders have seen `text` as it stands. Deeper, it is a record's message, with its `fields`.
    pub fn text(&mut self, text: &[u8], around: Around, fields: &[u8], depth: u8) -> Found {
        self.sentence_at = usize::MAX;
        let found = self.words(text, around, fields, depth);
        let has_lost_count = found.is_none()
            && (decode::shows_count(text, self.sentence_at, self.format) || record::has_unreadable_bytes(text));
        if has_lost_count { Some(Err(Problem::CountLost)) } else { found }
    }

    fn words(&mut self, text: &[u8], mut around: Around, fields: &[u8], depth: u8) -> Found {
        let mut rest = text.trim_ascii_start();
        // Where a message might start whose own layout a log viewer has taken off.
        let mut messages = SmallVec::<[(&[u8], Around); 4]>::from_iter((depth > 0).then_some((rest, around)));
        for index in 0..MAX_WORDS {
            let is_new = depth > 0 || rest.len() < text.len();
            if starts_object(rest) {
                return self.object(rest, around, is_new, depth).or_else(|| self.messages(&messages, fields));
            }
            if rest.starts_with(b"{'lagline':") {
                return Some(Err(Problem::Other("a native event must be JSON, so log it with json.dumps")));
            }
            if is_new
                && !matches!(rest, [b'{', _, ..])
                && let Some(known) = self.offer(rest, &around, None)
            {
                return Some(known);
            }
            if decode::starts_message(rest) {
                return self.messages(&[(rest, around)], fields);
            }
            rest = match around.take_word(rest, index == 0) {
                PrefixWord::Heading(after) => {
                    messages.retain(|(start, _)| start.len() != rest.len());
                    messages.push((after.trim_ascii_start(), around));
                    after
                }
                PrefixWord::Name(after) => after,
                PrefixWord::MessageKey(value) if depth < MAX_DEPTH => {
                    return self.lines(&prefix::message_value(value), around, b"", depth + 1);
                }
                PrefixWord::Sentence => {
                    self.sentence_at = text.len() - rest.len();
                    break;
                }
                PrefixWord::MessageKey(_) | PrefixWord::End => break,
            }
            .trim_ascii_start();
        }
        self.messages(&messages, fields)
    }

    fn messages(&mut self, messages: &[(&[u8], Around)], fields: &[u8]) -> Found {
        messages.iter().find_map(|(message, around)| {
            let stamp = around.stamp.or_else(|| prefix::trailing_stamp(message));
            let mut around = *around;
            around.stamp = stamp;
            let level = Some(around.level);
            self.offer(&decode::with_fields(message, fields), &around, level)
        })
    }

    /// JSON in text.
    fn object(&mut self, text: &[u8], around: Around, is_new: bool, depth: u8) -> Found {
        let object = record::leading_object(text)?;
        let found = is_new.then(|| self.offer(object.0, &around, None)).flatten();
        found.or_else(|| self.record(object, around, false, depth))
    }

    /// `is_log` says that something around it has shown it to be a log's record, and not a row with such keys.
    fn record(&mut self, record: Raw<'_>, around: Around, is_log: bool, depth: u8) -> Found {
        let parts = RecordParts::read(record, around, is_log, depth)?;
        let fields = parts.nested().next().unwrap_or(record);
        let RecordParts { members, is_log, around } = parts;
        members.iter().find_map(|(role, value)| match (role, value.0.first()?) {
            (KeyRole::Message(_), b'"' | b'[') if is_log => {
                self.lines(keys::message_text(*value)?.as_bytes(), around, fields.0, depth + 1)
            }
            (KeyRole::Message(_), b'n') if is_log && record::is_message_left_out(record) => {
                Some(Err(Problem::MessageLeftOut))
            }
            (KeyRole::Message(_) | KeyRole::Nested, b'{') => {
                let found = is_log.then(|| self.offer(value.0, &around, None)).flatten();
                found.or_else(|| self.record(*value, around, is_log, depth + 1))
            }
            _ => None,
        })
    }

    /// A message may have colours, and several lines. A problem with any of them is the message's.
    fn lines(&mut self, message: &[u8], around: Around, mut fields: &[u8], depth: u8) -> Found {
        let message = frame::without_hard_spaces(message.trim_ascii());
        if Object::parse(&message).is_some() {
            return self.text(&message, around.inside(), b"", depth);
        }
        let mut scratch = Vec::new();
        let lines = message.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
        let found = lines.filter_map(|line| {
            let line = frame::without_colour(line.trim_ascii_end(), &mut scratch);
            self.text(line, around.inside(), std::mem::take(&mut fields), depth)
        });
        found.reduce(|a, b| if b == Err(Problem::CountLost) { b } else { Ok(a? | b?) })
    }
}
