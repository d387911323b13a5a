//! The two general rules for a line that no decoder knows as it stands: it may have a prefix, or be wrapped in a record.
//!
//! Neither rule knows a vendor. Both offer parts of the line to the decoders, from left to right, until one is taken.

mod prefix;
mod record;
mod search;
mod unwrap;

use std::borrow::Cow;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use serde::{Deserialize, Serialize};

use self::prefix::{Around, PrefixWord};
use self::record::RecordParts;
use self::search::LineSearch;
use self::unwrap::Unwrapped;
use super::decode::custom::RuleInput;
use super::decode::{self, Decoded, Decoder, Format};
use super::frame::{self, Line};
use super::keys::{self, KeyRole, LogLevel};
use super::stamp::{self, LogStamp};
use crate::json::{self, Object, Raw};
use crate::types::problem::Problem;
use crate::types::time::Time;

/// In seconds, between a program's printing a line and a tool's stamping it.
const STAMP_DELAY: i64 = 5;
/// The journal may give a message as a list of bytes, or leave it out, so that no other sign shows.
const JOURNAL_SIGN: &str = "\"MESSAGE\"";

static ANY_SIGN: LazyLock<Option<AhoCorasick>> =
    LazyLock::new(|| finder(&[decode::COUNT_SIGNS, decode::OTHER_SIGNS, &[JOURNAL_SIGN]]));
static COUNT_SIGN: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| finder(&[decode::COUNT_SIGNS]));

fn finder(signs: &[&[&str]]) -> Option<AhoCorasick> {
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(signs.concat()).ok()
}

/// What the decoders made of some text.
pub(crate) struct Tried {
    pub known: Decoded,
    pub has_events: bool,
    /// The time that the text itself gave.
    pub time: Option<Time>,
}

/// What one log has shown of its wrapping.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Wrapping {
    seen: WrappedLines,
    /// Set for a saved log. In a live one, a line's arrival is a better guess than a time without a zone.
    #[serde(skip)]
    pub now: Option<Time>,
    /// What to add to a time without a zone, in nanoseconds.
    #[serde(skip)]
    shift: i64,
    /// Its wrapping has times, so the first one in any line is the wrapping's, and not one that the line mentions.
    #[serde(skip)]
    has_times: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum WrappedLines {
    #[default]
    None,
    /// Each of them has its sign, so the lines between them need no search.
    NativeEvents,
    Any,
}

impl Wrapping {
    pub fn expect(&mut self) {
        self.seen = WrappedLines::Any;
    }

    /// No line has been wrapped, so a decoder's chatter needs no search.
    #[inline]
    pub fn is_absent(&self) -> bool {
        self.seen == WrappedLines::None
    }

    /// Whether to search a line that the decoders did not know. This is all that most such lines cost.
    #[inline]
    pub fn may_hide_text(&self, text: &[u8], has_events: bool, decoder: &Decoder) -> bool {
        let signs = match self.seen {
            // A prefix can look like the start of a decoder's own layout.
            WrappedLines::Any => return !has_events || !text.starts_with(b"{"),
            _ if has_events => return false,
            WrappedLines::None if decoder.saw_chatter() => return false,
            WrappedLines::None if decoder.knows_log() => &COUNT_SIGN,
            WrappedLines::None | WrappedLines::NativeEvents => &ANY_SIGN,
        };
        signs.as_ref().is_none_or(|signs| signs.is_match(text))
    }

    /// Returns whether a decoder knew some part of the line, and if none did, the time that its wrapping gives.
    #[cold]
    pub fn search(
        &mut self,
        line: Line<'_>,
        format: Format,
        decode: &mut dyn FnMut(Line<'_>, Option<LogLevel>) -> Tried,
    ) -> (Decoded, Option<Time>) {
        let mut around = Around::default();
        around.stamp = Time::parse(line.stamp).map(LogStamp::Zoned);
        let mut search = LineSearch { wrapping: self, decode, format, process: line.process, sentence_at: usize::MAX };
        let known = search.text(line.text, around, b"", 0).unwrap_or(Ok(false));
        if known == Ok(true) && self.seen != WrappedLines::Any {
            let is_native = memchr::memmem::find(line.text, b"\"lagline").is_some();
            self.seen = if is_native { WrappedLines::NativeEvents } else { WrappedLines::Any };
        }
        let shows_time = known == Ok(false) && self.has_times;
        (known, shows_time.then(|| self.time_of(stamp_of(line.text)?)).flatten())
    }

    /// Returns whether one of the user's rules matched, and the time that the line's wrapping gives.
    #[inline(never)]
    pub fn offer_to_rules(
        &mut self,
        line: Line<'_>,
        read: &mut dyn FnMut(Line<'_>, &[RuleInput]) -> Tried,
    ) -> (Decoded, Option<Time>) {
        let (mut around, mut unwrapped) = (Around::default(), Unwrapped::default());
        around.stamp = Time::parse(line.stamp).map(LogStamp::Zoned);
        unwrapped.text(line.text, around, 0);
        let around = unwrapped.around.unwrap_or(around);
        let known = self.offer(line.text, &around, line.process, |line| read(line, &unwrapped.inputs)).known;
        let time = around.stamp.filter(|_| self.has_times).and_then(|stamp| self.time_of(stamp));
        (if unwrapped.is_full() { Err(Problem::CountLost) } else { known }, time)
    }

    /// Has `text` read as a line with the time and the process of what is around it. `process` is the framer's.
    fn offer(&mut self, text: &[u8], around: &Around, process: &[u8], read: impl FnOnce(Line<'_>) -> Tried) -> Tried {
        let time = around.stamp.and_then(|stamp| self.time_of(stamp));
        let stamp = time.map(|time| time.to_string()).unwrap_or_default();
        let id = xxhash_rust::xxh3::xxh3_64_with_seed(process, around.process()).to_le_bytes();
        let process = if around.process() == 0 { process } else { &id };
        let tried = read(Line { text, stamp: stamp.as_bytes(), process });
        if tried.has_events {
            around.stamp.into_iter().for_each(|stamp| self.learn_from(stamp, tried.time));
        }
        tried
    }

    fn time_of(&self, stamp: LogStamp) -> Option<Time> {
        stamp.zoned().or_else(|| Some(stamp::shifted(stamp.guess(self.now?)?, self.shift)))
    }

    /// A line that has both times shows the zone and the year of those that have only the prefix's.
    fn learn_from(&mut self, stamp: LogStamp, own: Option<Time>) {
        self.has_times = true;
        let local = self.now.filter(|_| stamp.zoned().is_none()).and_then(|now| stamp.guess(now));
        let shift = local.zip(own).and_then(|(local, own)| stamp::zone_shift(local, own, STAMP_DELAY));
        self.shift = shift.unwrap_or(self.shift);
    }
}

/// The first time that a line's prefix or its record gives, by which an export can be put in order.
pub(crate) fn stamp_of(line: &[u8]) -> Option<LogStamp> {
    let (mut around, mut scratch) = (Around::default(), Vec::new());
    let line = frame::without_colour(line, &mut scratch);
    let mut rest = line.trim_ascii_start();
    for index in 0..12 {
        if json::starts_object(rest) {
            return stamp_in_record(Raw(&rest[..json::value_len(rest)?]), 0);
        }
        match around.take_word(rest, index == 0) {
            PrefixWord::Heading(_) if around.stamp.is_some() => return around.stamp,
            PrefixWord::Heading(after) | PrefixWord::Name(after) => rest = after.trim_ascii_start(),
            PrefixWord::MessageKey(_) | PrefixWord::Sentence | PrefixWord::End => break,
        }
    }
    prefix::trailing_stamp(line)
}

/// Whether a line is a log's record with a message in it, whoever's that is.
pub fn is_log_record(line: &[u8]) -> bool {
    RecordParts::read(Raw(line.trim_ascii()), Around::default(), false, 0).is_some_and(|parts| parts.has_message(0))
}

fn stamp_in_record(record: Raw<'_>, depth: u8) -> Option<LogStamp> {
    let object = Object::parse(record.0).filter(|_| depth < 3)?;
    let within = |(key, value): (Option<Cow<'_, str>>, Raw<'_>)| match (keys::role(&key?)?, keys::message_text(value)) {
        (KeyRole::Message(_), Some(text)) if text.starts_with('{') => stamp_in_record(Raw(text.as_bytes()), depth + 1),
        (KeyRole::Message(_), Some(text)) => Some(stamp::read(text.as_bytes())?.0),
        (KeyRole::Message(_) | KeyRole::Nested, None) => stamp_in_record(value, depth + 1),
        _ => None,
    };
    keys::stamp_of(&object).or_else(|| object.members().find_map(within))
}
