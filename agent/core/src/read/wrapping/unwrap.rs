//! Takes the wrapping off a line for the user's rules, which are written for the program's own text.

use super::prefix::{self, Around, MAX_WORDS, PrefixWord};
use super::record::{self, MAX_DEPTH, RecordParts};
use crate::json::{self, Object, Raw};
use crate::read::decode::custom::RuleInput;
use crate::read::frame::{self, Line};
use crate::read::keys::{self, KeyRole};

/// Of one record's message.
const MAX_LINES: usize = 100_000;

/// What the rules may try in one line of a log, the innermost first.
#[derive(Default)]
pub(super) struct Unwrapped {
    pub inputs: Vec<RuleInput>,
    /// What is around the first of them.
    pub around: Option<Around>,
    /// Which of the program's lines is being read, since a message may have several.
    line: usize,
}

/// What an object has turned out to be.
#[derive(Clone, Copy, PartialEq)]
enum ObjectKind {
    Data,
    Record,
    RecordWithMessage,
}

impl Unwrapped {
    pub fn is_full(&self) -> bool {
        self.line >= MAX_LINES
    }

    fn push(&mut self, text: &[u8], is_object: bool, line: usize, around: Around) {
        self.around.get_or_insert(around);
        self.inputs.push(RuleInput { text: text.to_vec(), is_object, line });
    }

    pub fn text(&mut self, text: &[u8], around: Around, depth: u8) {
        let (text, line) = (text.trim_ascii(), self.line);
        let walk = PrefixWalk::through(text, around);
        let mut end = text.len();
        if let Some(value) = walk.message.filter(|_| depth < MAX_DEPTH) {
            self.lines(&prefix::message_value(value), walk.sure, depth + 1);
        } else if let Some(object) = walk.object.and_then(record::leading_object) {
            let is_record = self.object(object, walk.all, false, depth) != ObjectKind::Data;
            if !is_record {
                self.push(object.0, true, line, walk.all);
            } else if !walk.all.has_logger() {
                // After a level, it would be the fields that the program's logger has added.
                end -= walk.object.map_or(0, <[u8]>::len);
            }
        }
        for start in walk.after_tag.into_iter().chain([0]) {
            let Some(text) = text.get(start..end).map(<[u8]>::trim_ascii).filter(|text| !text.is_empty()) else {
                continue;
            };
            self.push(text, false, line, walk.sure);
            // In a plain log, the rule would see it without this.
            let bare = Line { text, stamp: b"", process: b"" }.around(text).text;
            if bare.len() < text.len() {
                self.push(bare.trim_ascii(), false, line, walk.sure);
            }
        }
    }

    /// Only the preferred message is read, since a `body` or a `text` beside it is what that message is about.
    fn object(&mut self, object: Raw<'_>, mut around: Around, is_log: bool, depth: u8) -> ObjectKind {
        let line = self.line;
        let Some(record) = RecordParts::read(object, around, is_log, depth) else {
            return if depth < MAX_DEPTH { ObjectKind::Data } else { ObjectKind::Record };
        };
        let is_message = |(role, value): &&(KeyRole, Raw<'_>)| {
            matches!((role, value.0), (KeyRole::Message(_), [b'{', ..] | [b'"', _, _, ..]))
                || matches!(role, KeyRole::Message(_))
                    && value.0.starts_with(b"[")
                    && keys::message_text(*value).is_some()
        };
        let message = record.members.iter().find(is_message).map(|(_, value)| (*value, keys::message_text(*value)));
        let mut has_message = match message {
            Some((_, Some(text))) if record.is_log => {
                self.lines(text.as_bytes(), record.around, depth + 1);
                true
            }
            Some((inner, None)) => self.object(inner, record.around, record.is_log, depth + 1) != ObjectKind::Data,
            _ => false,
        };
        for nested in record.nested() {
            if !has_message {
                let kind = self.object(nested, record.around, record.is_log, depth + 1);
                has_message = kind == ObjectKind::RecordWithMessage;
            } else if record.is_log {
                self.push(nested.0, true, line, record.around);
            }
        }
        if record.is_log || has_message {
            // Among mere fields, a `created` or a `host` may be the data's.
            around.stamp = around.stamp.or(record.around.stamp);
            self.push(object.0, true, line, around);
        }
        match (has_message, record.is_log) {
            (true, _) => ObjectKind::RecordWithMessage,
            (false, true) => ObjectKind::Record,
            (false, false) => ObjectKind::Data,
        }
    }

    fn lines(&mut self, message: &[u8], around: Around, depth: u8) {
        let message = frame::without_hard_spaces(message.trim_ascii());
        if Object::parse(&message).is_some() {
            return self.text(&message, around.inside(), depth);
        }
        let mut scratch = Vec::new();
        let lines = message.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
        for (index, line) in lines.enumerate() {
            self.line += usize::from(index > 0);
            if self.is_full() {
                break;
            }
            self.text(frame::without_colour(line, &mut scratch), around.inside(), depth);
        }
    }
}

/// As much of a line as could be a prefix. No decoder says where it ends, so it may take in the program's first words.
struct PrefixWalk<'a> {
    /// What all of it says, which holds if an object follows.
    all: Around,
    /// Without the names that may be the program's words.
    sure: Around,
    /// Where the text after syslog's `program[pid]:` starts.
    after_tag: Option<usize>,
    /// What follows `msg=`.
    message: Option<&'a [u8]>,
    /// The rest of the line, if that starts with an object and no sentence has begun.
    object: Option<&'a [u8]>,
}

impl<'a> PrefixWalk<'a> {
    fn through(text: &'a [u8], around: Around) -> PrefixWalk<'a> {
        let mut walk = PrefixWalk { all: around, sure: around, after_tag: None, message: None, object: None };
        let mut rest = text;
        // A time that comes later is one that the program mentions.
        let mut may_be_dated = true;
        for index in 0..MAX_WORDS {
            if json::starts_object(rest) {
                walk.object = Some(rest);
                break;
            }
            let (stamp, step) = (walk.all.stamp, walk.all.take_word(rest, index == 0));
            let (PrefixWord::Heading(after) | PrefixWord::Name(after)) = step else {
                walk.message = if let PrefixWord::MessageKey(value) = step { Some(value) } else { None };
                break;
            };
            let word = &rest[..rest.len() - after.len()];
            if walk.all.stamp != stamp {
                let is_own = may_be_dated || walk.sure.stamp.is_none() && word.contains(&b'=');
                walk.sure.stamp = if is_own { walk.all.stamp } else { stamp };
                (walk.all.stamp, may_be_dated) = (walk.sure.stamp, false);
            } else if walk.after_tag.is_none() && !walk.all.has_logger() && is_tag(word) {
                (walk.sure, walk.after_tag, may_be_dated) = (walk.all, Some(text.len() - after.len()), true);
            } else if matches!(step, PrefixWord::Name(_)) {
                may_be_dated &= stamp.is_none() && !walk.all.has_logger() && starts_with_place(text);
            }
            rest = after.trim_ascii_start();
        }
        walk
    }
}

fn is_tag(word: &[u8]) -> bool {
    let pid = word.strip_suffix(b"]:").and_then(|word| word.rsplit(|byte| *byte == b'[').next());
    pid.and_then(json::digits).is_some()
}

/// Whether its first word is like the name of a pod, a machine or a file, which a tool may put before the time.
fn starts_with_place(text: &[u8]) -> bool {
    let mut word = text.iter().take_while(|byte| !byte.is_ascii_whitespace() && **byte != b'=');
    word.any(|byte| byte.is_ascii_digit() || b"-/[{".contains(byte))
}
