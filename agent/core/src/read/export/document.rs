//! A JSON document. Each record in its lists becomes one line, which the general rules then read.

use serde_json::value::RawValue;

use super::{ExportEntries, ExportNote};
use crate::json::{Object, Raw};
use crate::read::keys::{self, KeyRole};

/// The keys that lead to a list of records. `rows` and `records` are left out, since those are a program's data.
const LISTS: &[&str] = &[
    "attempts",
    "data",
    "entries",
    "events",
    "hits",
    "items",
    "lines",
    "logevents",
    "loglines",
    "logs",
    "messages",
    "result",
    "results",
    "streams",
    "values",
];
/// An object with one of these is a line that a decoder reads as it stands.
const OF_LINES: &[&str] = &["lagline", "type", "elapsed_ns"];
const MAX_DEPTH: u8 = 8;

/// Whether text that starts with `head` is a document, and not one JSON object to a line.
pub(super) fn is_document(head: &[u8], is_whole: bool) -> bool {
    let head = head.trim_ascii_start();
    let first = super::lines(head).next().map_or(head, |(_, line)| line);
    match head {
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start(), [b'{' | b'"' | b'[' | b']', ..]),
        // A row can be this long too.
        [b'{', ..] if first.len() == head.len() && !is_whole => !head[..head.len().min(256)]
            .windows(7)
            .any(|word| word.eq_ignore_ascii_case(b"\"record") || word == b"\"type\":"),
        [b'{', ..] if Object::parse(first).is_some() => {
            let mut entries = ExportEntries::default();
            DocumentWalk { text: first, entries: &mut entries }.lists(Raw(first), 0)
        }
        [b'{', ..] => matches!(first.trim_ascii_end(), [.., b'{' | b'[']),
        _ => false,
    }
}

/// Several documents may follow one another. From where it stops being JSON, the text is read line by line.
pub(super) fn split(text: &[u8], entries: &mut ExportEntries) -> Option<ExportNote> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<&RawValue>();
    loop {
        match values.next()? {
            Ok(value) => DocumentWalk { text, entries }.item(Raw(value.get().as_bytes()), None, 0),
            Err(error) => {
                entries.push_lines(&text[values.byte_offset()..], values.byte_offset());
                return Some(ExportNote::BrokenJson { line: error.line() });
            }
        }
    }
}

struct DocumentWalk<'w> {
    text: &'w [u8],
    entries: &'w mut ExportEntries,
}

impl DocumentWalk<'_> {
    /// Takes the records in an object's lists. Returns whether it has any, and so is no record itself.
    fn lists(&mut self, value: Raw<'_>, depth: u8) -> bool {
        let Some(object) = value.object().filter(|object| depth < MAX_DEPTH && !is_record(object)) else {
            return false;
        };
        let labels = object.get("stream").filter(|labels| labels.0.starts_with(b"{"));
        let mut found = false;
        for (key, value) in object.members() {
            if key.is_some_and(|key| LISTS.iter().any(|list| keys::plain(&key)[..] == *list.as_bytes())) {
                let items = value.items().unwrap_or_default();
                found |= !items.is_empty() || self.lists(value, depth + 1);
                items.into_iter().for_each(|item| self.item(item, labels, depth + 1));
            }
        }
        found
    }

    fn item(&mut self, item: Raw<'_>, labels: Option<Raw<'_>>, depth: u8) {
        let offset = item.0.as_ptr().addr().saturating_sub(self.text.as_ptr().addr());
        match item.0.first() {
            _ if self.entries.is_full() => {}
            Some(b'"') => {
                let text = item.text().unwrap_or_default();
                super::lines(text.as_bytes()).for_each(|(_, line)| self.entries.push(line, offset));
            }
            Some(b'{') if !self.lists(item, depth) => self.entries.push(item.0, offset),
            Some(b'[') if depth < MAX_DEPTH => {
                let items = item.items().unwrap_or_default();
                match as_record(&items, labels) {
                    Some(record) => self.entries.push(&record, offset),
                    None => items.into_iter().for_each(|item| self.item(item, labels, depth + 1)),
                }
            }
            _ => {}
        }
    }
}

fn is_record(object: &Object<'_>) -> bool {
    object.members().any(|(key, value)| {
        let key = key.unwrap_or_default();
        OF_LINES.contains(&&*key) || matches!(keys::role(&key), Some(KeyRole::Message(_))) && !value.0.starts_with(b"[")
    })
}

/// A record that is written as a list: `[TIME, LINE]`, or objects that each have a `field` and a `value`.
fn as_record(items: &[Raw<'_>], labels: Option<Raw<'_>>) -> Option<Vec<u8>> {
    let members: Vec<[&[u8]; 2]> = match items {
        [time, line, ..] if time.escaped().and_then(crate::read::stamp::epoch).is_some() => {
            vec![[b"\"timestamp\"", time.0], [b"\"line\"", line.0], [b"\"labels\"", labels.map_or(b"{}", |raw| raw.0)]]
        }
        [] => return None,
        _ => {
            items.iter().map(|item| Some([item.member("field")?.0, item.member("value")?.0])).collect::<Option<_>>()?
        }
    };
    let members: Vec<Vec<u8>> = members.iter().map(|member| member.join(&b':')).collect();
    Some([b"{".as_slice(), &members.join(&b','), b"}"].concat())
}
