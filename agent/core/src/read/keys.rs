//! What log stores call the parts of a record, as JSON keys and as CSV columns.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::stamp::{self, LogStamp};
use crate::json::{Object, Raw};

/// A program puts one of these before the data that it quotes.
const BEFORE_DATA: &[&str] = &[
    "body", "content", "data", "doc", "document", "got", "input", "item", "line", "message", "msg", "payload",
    "received", "record", "row", "text", "value",
];

/// Of two with the same role, the lower number is preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum KeyRole {
    /// The program's line, as text or as an object.
    Message(u8),
    /// An object that is the program's line, or holds its message or its fields.
    Nested,
    Time(u8),
    /// A program's own comes before a store's, which may say only that the line was on standard output.
    Level(u8),
    /// Text that tells processes apart, or an object with such text in it.
    Process,
}

/// Keys under which programs log their rows, such as `record` and `data`, have no role on purpose.
pub(crate) fn role(key: &str) -> Option<KeyRole> {
    role_of_whole(key).or_else(|| role_of_path(key))
}

/// `fields.message` is the line, but `error.message` is so only if nothing else is.
fn role_of_path(key: &str) -> Option<KeyRole> {
    /// Past every rank that a whole key has.
    const LOWER: u8 = 3;
    let (parent, last) = key.rsplit_once('.')?;
    let is_nested = role_of_whole(parent) == Some(KeyRole::Nested);
    Some(match role_of_whole(last)? {
        KeyRole::Level(rank) => KeyRole::Level(if is_nested { rank - 1 } else { rank + 1 }),
        role if is_nested => role,
        KeyRole::Message(rank) => KeyRole::Message(rank + LOWER),
        KeyRole::Time(rank) => KeyRole::Time(rank + LOWER),
        role => role,
    })
}

fn role_of_whole(key: &str) -> Option<KeyRole> {
    Some(match &plain(key)[..] {
        b"message" | b"msg" | b"logmessage" => KeyRole::Message(0),
        b"line" | b"log" | b"logline" | b"textpayload" | b"raw" | b"logentry" => KeyRole::Message(1),
        b"content" | b"body" | b"text" | b"event" => KeyRole::Message(2),
        b"jsonpayload" | b"json" | b"extra" | b"fields" | b"attributes" | b"metadata" | b"source" | b"result" => {
            KeyRole::Nested
        }
        b"timestamp" | b"tsns" | b"realtimetimestamp" | b"timeunixnano" => KeyRole::Time(0),
        b"time" | b"ts" | b"datetime" | b"date" | b"timegenerated" | b"asctime" | b"created" => KeyRole::Time(1),
        b"level" | b"levelname" | b"loglevel" => KeyRole::Level(1),
        b"severity" | b"severitytext" | b"status" => KeyRole::Level(3),
        b"host" | b"hostname" | b"pid" | b"pod" | b"podname" | b"container" | b"containername" | b"containerid"
        | b"service" | b"servicename" | b"instance" | b"instanceid" | b"logstream" | b"logstreamname" | b"filename"
        | b"labels" | b"resource" | b"kubernetes" => KeyRole::Process,
        _ => return None,
    })
}

/// A string, or the list of bytes that the journal gives for one with a colour code or another control character.
pub(crate) fn message_text(value: Raw<'_>) -> Option<Cow<'_, str>> {
    if !value.0.starts_with(b"[") {
        return value.text();
    }
    let bytes: Vec<u8> = serde_json::from_slice(value.0).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned().into())
}

pub(crate) fn announces_data(word: &[u8]) -> bool {
    BEFORE_DATA.iter().any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

/// In small letters, without punctuation or a remark in brackets.
pub(crate) fn plain(key: &str) -> SmallVec<[u8; 32]> {
    let name = key.bytes().take(64).take_while(|byte| *byte != b'(');
    name.filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase()).collect()
}

pub(crate) fn stamp_of(record: &Object<'_>) -> Option<LogStamp> {
    let stamps = record.members().filter_map(|(key, value)| match role(&key?)? {
        KeyRole::Time(rank) => Some((rank, stamp::of_json(value)?)),
        _ => None,
    });
    stamps.min_by_key(|(rank, stamp)| (stamp.zoned().is_none(), *rank)).map(|(_, stamp)| stamp)
}

/// How grave a logger or a log viewer says that a line is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum LogLevel {
    #[default]
    Unstated,
    Info,
    Warn,
    Error,
}

impl LogLevel {
    pub fn read(word: &[u8]) -> Option<LogLevel> {
        let word: SmallVec<[u8; 9]> = word.iter().take(9).map(u8::to_ascii_lowercase).collect();
        Some(match &word[..] {
            b"info" | b"inf" | b"notice" | b"debug" | b"dbg" | b"trace" => LogLevel::Info,
            b"warn" | b"wrn" | b"warning" => LogLevel::Warn,
            b"error" | b"err" | b"fatal" | b"critical" => LogLevel::Error,
            _ => return None,
        })
    }
}
