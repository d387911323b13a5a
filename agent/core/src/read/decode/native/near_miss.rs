//! Finds a key that was meant as an optional field. A required field that is missing is refused already.

use std::borrow::Cow;

use super::MARKER;
use crate::json::Object;
use crate::types::event::NearMiss;

/// A field, and other names that people give it, in small letters and without separators.
type Aliases = (&'static str, &'static [&'static str]);

/// `n` is left out, because it numbers the events as often as it counts records.
const COUNT: Aliases = (
    "count",
    &["rows", "records", "num", "cnt", "rowcount", "recordcount", "numrows", "numrecords", "nrows", "batchsize"],
);
const BYTES: Aliases = ("bytes", &["nbytes", "numbytes", "sizebytes", "bytecount"]);
const SOURCE_TIME: Aliases = ("source_time", &["sourcets", "sourcetsms", "sourcetimestamp", "committime", "eventtime"]);
const STREAM: Aliases = ("stream", &["table", "collection", "topic"]);
const PHASES: Aliases = ("phases_ms", &["phases", "timings"]);
const HEAD: Aliases = ("head", &["headlsn", "latest"]);
const COMMITTED: Aliases = ("committed", &["commit", "committedlsn", "confirmed"]);

/// Each kind's fields, the one whose loss does most harm first.
const WATCHED: &[(&str, &[Aliases])] = &[
    ("records", &[COUNT, SOURCE_TIME, BYTES]),
    ("written", &[COUNT, STREAM, BYTES]),
    ("dropped", &[COUNT]),
    ("batch", &[PHASES, COUNT, BYTES]),
    ("position", &[COMMITTED, HEAD]),
    ("totals", &[COMMITTED, STREAM]),
];
/// The usual keys, which need no second look.
const USUAL: &[&str] = &[MARKER, "pipeline", "system", "run", "time", "stream", "count", "bytes", "source_time"];
const MAX_KEY: usize = 32;

pub(super) fn find<'a>(object: &Object<'a>) -> Option<NearMiss<'a>> {
    let (kind, fields) = watched(object.get(MARKER)?.escaped()?)?;
    fields.iter().filter(|(field, _)| object.get(field).is_none()).find_map(|aliases| {
        let (field, _) = *aliases;
        // A program that logs the rows themselves under `rows` gives no count there.
        let fitting = object.members().filter(|(_, value)| field != COUNT.0 || value.count().is_some());
        let mut keys = fitting.filter(|(_, value)| !value.is_null()).filter_map(|(key, _)| key);
        let key = keys.find(|key| !USUAL.contains(&&**key) && resembles(key, aliases))?;
        Some(NearMiss { kind, key, field })
    })
}

/// The near miss that `key` is in an event of this kind.
pub(super) fn of<'a>(kind: &str, key: Cow<'a, str>) -> Option<NearMiss<'a>> {
    let (kind, fields) = watched(kind.as_bytes())?;
    let (field, _) = fields.iter().find(|aliases| resembles(&key, aliases))?;
    Some(NearMiss { kind, key, field })
}

fn watched(kind: &[u8]) -> Option<(&'static str, &'static [Aliases])> {
    WATCHED.iter().copied().find(|(name, _)| name.as_bytes() == kind)
}

/// Only a short, plain word can pass, so a finding may quote it.
fn resembles(key: &str, (field, aliases): &Aliases) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    if key.len() > MAX_KEY || !key.bytes().all(is_plain) {
        return false;
    }
    let word = key.to_ascii_lowercase().replace(['_', '-'], "");
    aliases.contains(&word.as_str()) || strsim::osa_distance(&word, &field.replace('_', "")) <= 1
}
