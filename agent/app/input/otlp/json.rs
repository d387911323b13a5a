//! Weighs a body of JSON, and rewrites the forms that protobuf's mapping allows and opentelemetry-proto refuses.

use std::borrow::Cow;
use std::ops::Range;

const ITEM_BYTES: usize = 16;
/// The mapping lets a number be quoted, and these are read only as numbers.
const NUMBERS: &[&str] = &[
    "code",
    "doubleValue",
    "droppedAttributesCount",
    "droppedEventsCount",
    "droppedLinksCount",
    "flags",
    "keyStrindex",
    "kind",
    "severityNumber",
];

/// The members that opentelemetry-proto needs in an object, though a sender may leave out what is empty.
fn needed(holder: &[u8], is_item: bool) -> &'static [(&'static str, &'static str)] {
    match (holder, is_item) {
        (b"arrayValue" | b"kvlistValue", false) => &[("values", "[]")],
        // The items of an `arrayValue` need no key, and ignore one.
        (b"attributes" | b"values", true) => &[("key", "\"\"")],
        (b"entityRefs", true) => {
            &[("schemaUrl", "\"\""), ("type", "\"\""), ("idKeys", "[]"), ("descriptionKeys", "[]")]
        }
        _ => &[],
    }
}

/// An object or a list that has yet to end.
struct Open<'b> {
    /// The name of the member that it is, or is an item of.
    holder: &'b [u8],
    is_list: bool,
    needed: &'static [(&'static str, &'static str)],
    /// One bit for each of those that it has.
    present: u8,
}

struct Mender<'b> {
    body: &'b [u8],
    mended: Vec<u8>,
    copied: usize,
}

/// Returns the body to decode and an estimate of its memory, and stops once that is past `room`. `bytes_at` gives the
/// size of an object by its depth. Damage is left for the decoder to find.
pub(super) fn prepare(body: &[u8], room: usize, bytes_at: fn(usize) -> usize) -> (Cow<'_, [u8]>, usize) {
    let mut out = Mender { body, mended: Vec::new(), copied: 0 };
    let mut path: Vec<Open<'_>> = Vec::new();
    let (mut at, mut depth, mut bytes) = (0, 0, 0);
    // The last text, which after a colon is the member's name.
    let (mut name, mut last_mark) = (0..0, 0);
    while let Some(&mark) = body.get(at).filter(|_| bytes <= room) {
        let start = at;
        at += 1;
        if mark.is_ascii_whitespace() {
            continue;
        }
        let member = (last_mark == b':').then(|| &body[name.clone()]);
        if let Some(member) = member {
            if body[start..].starts_with(b"null") {
                // It stands for the default, as does a member that is absent, and an unknown name is ignored.
                out.replace(name.clone(), b"_");
            } else if let Some(open) = path.last_mut() {
                let place = open.needed.iter().position(|(needed, _)| needed.as_bytes() == member);
                open.present |= place.map_or(0, |place| 1 << place);
            }
        }
        match mark {
            b'"' => {
                while let Some(&byte) = body.get(at).filter(|byte| **byte != b'"') {
                    at += 1 + usize::from(byte == b'\\');
                }
                if at >= body.len() {
                    break;
                }
                name = start + 1..at;
                at += 1;
                member.into_iter().for_each(|member| out.mend_text(member, start..at));
            }
            b'{' | b'[' => {
                let holder = member.or(path.last().map(|open| open.holder)).unwrap_or_default();
                let is_list = mark == b'[';
                depth += usize::from(!is_list);
                bytes += if is_list { size_of::<Open<'_>>() } else { bytes_at(depth) };
                let needed = if is_list { &[] } else { needed(holder, member.is_none()) };
                path.push(Open { holder, is_list, needed, present: 0 });
            }
            b'}' | b']' => {
                let Some(open) = path.pop() else { break };
                depth -= usize::from(!open.is_list);
                bytes += out.add_missing(&open, start, last_mark == b'{');
            }
            b',' => bytes += ITEM_BYTES,
            _ => {}
        }
        last_mark = mark;
    }
    let Mender { mut mended, copied, .. } = out;
    if copied > 0 {
        mended.extend_from_slice(&body[copied..]);
    }
    (if copied > 0 { mended.into() } else { body.into() }, bytes)
}

impl Mender<'_> {
    fn replace(&mut self, range: Range<usize>, with: &[u8]) {
        // Only damage makes two changes overlap.
        if let Some(kept) = self.body.get(self.copied..range.start) {
            self.mended.extend_from_slice(kept);
            self.mended.extend_from_slice(with);
            self.copied = range.end;
        }
    }

    /// `quoted` is the value of a member, with its quotes.
    fn mend_text(&mut self, member: &[u8], quoted: Range<usize>) {
        let text = &self.body[quoted.start + 1..quoted.end - 1];
        if member == b"bytesValue" {
            // It may lack its padding, and have the alphabet for URLs.
            let Ok(text) = serde_json::from_slice::<String>(&self.body[quoted.clone()]) else { return };
            let text = text.trim_end_matches('=').replace('-', "+").replace('_', "/");
            let padded = text.clone() + &"=".repeat(text.len().next_multiple_of(4) - text.len());
            self.replace(quoted, serde_json::Value::from(padded).to_string().as_bytes());
        } else if NUMBERS.iter().any(|number| number.as_bytes() == member) {
            if serde_json::from_slice::<f64>(text).is_ok() {
                self.replace(quoted, text);
            } else if member == b"doubleValue" {
                // It is not finite.
                self.replace(quoted, b"null");
            }
        }
    }

    /// Returns how many bytes it has added before `end`.
    fn add_missing(&mut self, open: &Open<'_>, end: usize, mut is_empty: bool) -> usize {
        let mut added = 0;
        for (_, (name, value)) in open.needed.iter().enumerate().filter(|(place, _)| open.present & (1 << place) == 0) {
            let member = format!("{}\"{name}\":{value}", if std::mem::take(&mut is_empty) { "" } else { "," });
            self.replace(end..end, member.as_bytes());
            added += member.len();
        }
        added
    }
}
