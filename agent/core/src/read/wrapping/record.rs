//! Takes a JSON record apart: what may hold a program's text, and what it says of that text.

use smallvec::SmallVec;

use super::prefix::Around;
use crate::json::{self, Object, Raw};
use crate::read::keys::{self, KeyRole, LogLevel};

/// A store's record, a collector's within it, a logger's within that, and one to spare.
pub(super) const MAX_DEPTH: u8 = 4;

pub(super) struct RecordParts<'a> {
    /// Those that have a role, the preferred ones first.
    pub members: SmallVec<[(KeyRole, Raw<'a>); 8]>,
    /// It is a log's record, and not a row with such keys.
    pub is_log: bool,
    pub around: Around,
}

impl<'a> RecordParts<'a> {
    /// `is_log` says that something around it has shown that already.
    pub fn read(record: Raw<'a>, around: Around, is_log: bool, depth: u8) -> Option<RecordParts<'a>> {
        let object = record.object().filter(|_| depth < MAX_DEPTH)?;
        let mut around = around.inside();
        let mut members: SmallVec<[(KeyRole, Raw<'_>); 8]> =
            object.members().filter_map(|(key, value)| Some((keys::role(&key?)?, value))).collect();
        members.sort_by_key(|(role, _)| *role);
        let stamp = keys::stamp_of(&object);
        let mut levels = members.iter().filter(|(role, _)| matches!(role, KeyRole::Level(_)));
        let level = levels.find_map(|(_, value)| LogLevel::read(value.escaped()?));
        let is_log = is_log
            || stamp.is_some()
            || level.is_some()
            || members.iter().any(|(role, _)| *role == KeyRole::Process)
            || matches!(members[..], [(KeyRole::Message(_), _)]) && object.members().count() == 1;
        stamp.into_iter().for_each(|stamp| around.note_stamp(stamp));
        around.level = level.unwrap_or(around.level);
        note_process(&object, &mut around, 0);
        Some(RecordParts { members, is_log, around })
    }

    pub fn has_message(&self, depth: u8) -> bool {
        let inner = |nested| RecordParts::read(nested, self.around, self.is_log, depth + 1);
        self.is_log && self.members.iter().any(|(role, value)| matches!(role, KeyRole::Message(_)) && !value.is_null())
            || self.nested().filter_map(inner).any(|parts| parts.has_message(depth + 1))
    }

    pub fn nested(&self) -> impl Iterator<Item = Raw<'a>> {
        let is_nested = |(role, value): &&(KeyRole, Raw<'_>)| *role == KeyRole::Nested && value.0.starts_with(b"{");
        self.members.iter().filter(is_nested).map(|(_, value)| *value)
    }
}

/// The JSON that `text` starts with. A logger may add fields after it, but words make it part of a sentence.
pub(super) fn leading_object(text: &[u8]) -> Option<Raw<'_>> {
    let (object, tail) = text.split_at(json::value_len(text).unwrap_or(text.len()));
    let next = tail.trim_ascii_start().split(|byte| *byte == b' ').next().unwrap_or_default();
    (matches!(next, [] | [b'|' | b'[' | b'(', ..]) || next.contains(&b'=')).then_some(Raw(object))
}

/// `journalctl` gives `null` for a message of 4096 bytes or more, unless it is told `--all`.
pub(super) fn is_message_left_out(record: Raw<'_>) -> bool {
    record.member("MESSAGE").is_some_and(Raw::is_null)
}

/// Whether text is a broken record of the journal's, whose message is a list of bytes and so may have held anything.
pub(super) fn has_unreadable_bytes(text: &[u8]) -> bool {
    text.starts_with(b"{\"") && memchr::memmem::find(text, b"\"MESSAGE\":[").is_some() && Object::parse(text).is_none()
}

fn note_process(object: &Object<'_>, around: &mut Around, depth: u8) {
    let names = object.members().filter(|(key, _)| key.as_deref().and_then(keys::role) == Some(KeyRole::Process));
    let mut names: SmallVec<[_; 4]> = names.collect();
    // The journal gives each record's keys in another order.
    names.sort_by(|(a, _), (b, _)| a.cmp(b));
    for (_, value) in names {
        match value.object() {
            Some(inner) if depth < MAX_DEPTH => note_process(&inner, around, depth + 1),
            _ => around.note_name(value.0),
        }
    }
}
