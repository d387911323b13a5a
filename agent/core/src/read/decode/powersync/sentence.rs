//! The sentences that the PowerSync service logs, in every wording that it has used.

use std::borrow::Cow;

use super::blame::Database;
use crate::json;
use crate::types::name::StreamName;
use crate::types::time::Time;

/// What stands before a sentence: `[powersync_1_9f7f] [stream] `, or `powersync_1 ` on Postgres storage.
#[derive(Debug, Default)]
pub(super) struct Prefix<'a> {
    /// The replication stream's name, or empty.
    pub name: &'a [u8],
    /// Only releases that time phases in microseconds write this form.
    pub modern: bool,
    /// Only a MongoDB source has the `[stream]` tag.
    pub change_stream: bool,
}

impl Prefix<'_> {
    /// Whether it is unlikely to be another program's.
    #[inline]
    pub fn is_ours(&self) -> bool {
        self.modern || self.name.starts_with(b"powersync_")
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Sentence<'a> {
    Batch {
        changes: u64,
        bytes: u64,
        duration: u64,
    },
    Flush(Flush),
    Snapshot(TableRead<'a>),
    TableDone,
    Activated,
    /// With the time of the source's position.
    Idle(Option<Time>),
    Boot {
        api_only: bool,
        microseconds: bool,
    },
    Storage(Database),
    Source(Database),
    Locked,
    /// The first snapshot was done before this connection.
    AlreadyDone,
    StandingBy,
    StreamTerminated,
    Terminating,
    /// It reads changes from a source of this kind.
    Reading(Database),
    /// It cannot create a checkpoint yet.
    Waiting {
        snapshot_done: bool,
    },
    TornFlush,
    TornBatch,
}

#[derive(Debug, PartialEq)]
pub(super) struct TableRead<'a> {
    pub table: &'a [u8],
    pub done: Option<u64>,
    pub estimate: Option<u64>,
    /// False for `To replicate`, which lists a table ahead of time.
    pub started: bool,
    /// It is the last line of a second read of some rows.
    pub ends_resnapshot: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct Flush {
    pub rows: u64,
    /// Bucket operations and index entries. Each takes one op id.
    pub operations: u64,
    /// Postgres storage prints neither an op id nor fields.
    pub bare: bool,
    pub op_id: Option<u64>,
    pub lag_seconds: Option<f64>,
}

/// Reads a sentence from left to right.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    #[inline(always)]
    fn skip(&mut self, words: &str) -> Option<()> {
        self.0 = self.0.strip_prefix(words.as_bytes())?;
        Some(())
    }

    /// A number, and the words that must follow it.
    #[inline(always)]
    fn number(&mut self, then: &str) -> Option<u64> {
        let (mut number, before) = (0_u64, self.0.len());
        while let [first, rest @ ..] = self.0
            && let Some(digit) = json::digit(*first)
        {
            (number, self.0) = (number.wrapping_mul(10).wrapping_add(digit), rest);
        }
        let fits = (1..=19).contains(&(before - self.0.len()));
        self.skip(then)?;
        fits.then_some(number)
    }
}

pub(super) fn split_prefix(message: &[u8]) -> (Prefix<'_>, &[u8]) {
    let bracketed = || {
        let inner = message.strip_prefix(b"[").filter(|inner| !inner.starts_with(b"PSYNC_"))?;
        let (name, rest) = inner.split_at(memchr::memchr(b']', inner)?);
        let modern =
            matches!(name, [.., b'0'..=b'9', b'_', a, b, c, d] if [a, b, c, d].iter().all(|x| x.is_ascii_hexdigit()));
        let rest = rest.strip_prefix(b"] ").filter(|_| modern || name.last().is_some_and(u8::is_ascii_digit))?;
        let stream = rest.strip_prefix(b"[stream] ");
        let snapshot = rest.strip_prefix(b"[snapshot] ");
        let prefix = Prefix { name, modern: modern || stream.is_some(), change_stream: stream.is_some() };
        Some((prefix, stream.or(snapshot).unwrap_or(rest)))
    };
    let unbracketed = || {
        let (name, rest) = message.split_at(message.iter().take(80).position(|byte| *byte == b' ')?);
        let ours = name.last()?.is_ascii_digit() && (name.starts_with(b"powersync_") || rest.starts_with(b" Flushed "));
        ours.then(|| (Prefix { name, ..Prefix::default() }, &rest[1..]))
    };
    bracketed().or_else(unbracketed).unwrap_or((Prefix::default(), message))
}

pub(super) fn read(text: &[u8]) -> Option<Sentence<'_>> {
    let after = |words: &str| text.strip_prefix(words.as_bytes());
    let starts = |words: &[&str]| words.iter().any(|words| after(words).is_some());
    // The look-alikes `Processed batch of length` and `Flushed snapshot` have no figure here.
    let figures = |words: &str| after(words).filter(|rest| rest.first().is_some_and(u8::is_ascii_digit)).map(Cursor);
    Some(match text.first()? {
        b'P' if let Some(rest) = figures("Processed batch of ") => batch(rest).unwrap_or(Sentence::TornBatch),
        b'F' if let Some(rest) = figures("Flushed: ") => {
            flush(rest, [" ops, ", " index entries, ", " records. "]).unwrap_or(Sentence::TornFlush)
        }
        b'F' if let Some(rest) = figures("Flushed ") => flush(rest, [" + ", " + ", " updates, "])
            .or_else(|| rest.0.contains(&b'+').then_some(Sentence::TornFlush))?,
        b'T' if starts(&["Terminating gracefully"]) => Sentence::Terminating,
        b'T' => snapshot(after("To replicate: ")?, false)?,
        b'R' if starts(&["Replicating op "]) => Sentence::Reading(Database::Postgres),
        b'R' if starts(&["Resume streaming at "]) => Sentence::Reading(Database::MongoDb),
        b'R' => snapshot(after("Replicating ")?, true)?,
        b'S' if starts(&["Successfully terminated "]) => Sentence::StreamTerminated,
        b'S' if starts(&["Streaming changes from"]) => Sentence::Reading(Database::Other),
        b'S' => after("Successfully activated storage: ")
            .map(|kind| Sentence::Storage(Database::named(kind)))
            .or_else(|| Some(Sentence::Source(Database::named(after("Starting Replicator: ")?))))
            .or_else(|| snapshot(after("Snapshotting ")?, true))?,
        b'E' if starts(&["Existing resume LSN found"]) => Sentence::Reading(Database::Other),
        b'W' => waiting(after("Waiting before creating checkpoint")?),
        b'B' => boot(Cursor(after("Booting PowerSync Service v")?)),
        b'A' if starts(&["Activated new replication stream", "Activated new sync rules"]) => Sentence::Activated,
        b'I' if starts(&["Idle change stream"]) => {
            let time = after("Idle change stream. Persisted resumeToken for ");
            Sentence::Idle(time.and_then(|time| Time::parse(time.split(|byte| *byte == b' ').next()?)))
        }
        b'I' if starts(&["Initial replication already done"]) => Sentence::AlreadyDone,
        b'F' if starts(&["Flushed snapshot at "]) => Sentence::TableDone,
        b'L' if starts(&["Locked replication stream", "Locked sync rules"]) => Sentence::Locked,
        b'P' if starts(&["Processed Write ", "Processed Update ", "Processed Delete "]) => {
            Sentence::Reading(Database::Other)
        }
        b'P' if figures("Processed ")?.number(" transaction").is_some() => Sentence::Reading(Database::Other),
        b'[' if starts(&["[PSYNC_S1003]"]) => Sentence::StandingBy,
        _ => return None,
    })
}

fn batch(mut rest: Cursor<'_>) -> Option<Sentence<'static>> {
    Some(Sentence::Batch {
        changes: rest.number(" changes / ")?,
        bytes: rest.number(" bytes in ")?,
        duration: rest.number("ms")?,
    })
}

#[inline(always)]
fn flush(mut rest: Cursor<'_>, words: [&str; 3]) -> Option<Sentence<'static>> {
    let operations = rest.number(words[0])?.saturating_add(rest.number(words[1])?);
    let rows = rest.number(words[2])?;
    rest.number("kb")?;
    if rest.skip(" in ").is_some() {
        rest.number("ms")?;
    }
    rest.skip(".")?;
    let mut flush =
        Flush { rows, operations, bare: rest.skip(" Last op_id: ").is_none(), op_id: None, lag_seconds: None };
    if !flush.bare && rest.skip("null").is_none() {
        flush.op_id = Some(rest.number("")?);
    }
    if rest.skip(". Replication lag: ").is_some() {
        let sign = if rest.skip("-").is_some() { -1.0 } else { 1.0 };
        flush.lag_seconds = rest.number("s").map(|seconds| sign * seconds as f64);
    }
    (rows <= json::Raw::MAX_COUNT).then_some(Sentence::Flush(flush))
}

fn boot(mut rest: Cursor<'_>) -> Sentence<'static> {
    let version = rest.number(".").zip(rest.number(""));
    Sentence::Boot {
        api_only: memchr::memmem::find(rest.0, b", API Container").is_some(),
        microseconds: version.is_some_and(|version| version >= (1, 21)),
    }
}

/// The line holds one state for each sync config of the stream, as JSON that may be escaped.
fn waiting(text: &[u8]) -> Sentence<'static> {
    const KEY: &[u8] = b"snapshot_done";
    let is_true = |at: usize| matches!(text[at + KEY.len()..], [b'"', b':', b't', ..] | [b'\\', b'"', b':', b't', ..]);
    let states = memchr::memmem::find_iter(text, KEY).map(is_true);
    Sentence::Waiting { snapshot_done: states.reduce(|all, one| all && one).unwrap_or(false) }
}

/// `"schema"."table"[:] n/~N`. The quotes are escaped in a JSON line, and MySQL gives no counts.
fn snapshot(text: &[u8], started: bool) -> Option<Sentence<'_>> {
    if !matches!(text, [b'"' | b'`' | b'[', ..] | [b'\\', b'"', ..]) {
        return None;
    }
    let ends_name = |pair: &[u8]| matches!(pair, [b'"' | b'`' | b']', b' ' | b':']);
    let (table, rest) = text.split_at(text.windows(2).position(ends_name).map_or(text.len(), |at| at + 1));
    let mut rest = Cursor(rest.strip_prefix(b":").unwrap_or(rest).trim_ascii_start());
    let done = rest.number("/");
    let estimate = done.and_then(|_| rest.skip("~")).and_then(|()| rest.number(""));
    let ends_resnapshot = done.zip(rest.number(" for resnapshot")).is_some_and(|(done, all)| done >= all);
    Some(Sentence::Snapshot(TableRead { table, done, estimate, started, ends_resnapshot }))
}

pub(super) fn table_name(quoted: &str) -> StreamName<'static> {
    let inner = quoted.trim_matches(['"', '`', '[', ']']);
    let owned = |text: &str| Cow::Owned(text.replace("\"\"", "\""));
    match ["\".\"", "`.`", "].["].iter().find_map(|dot| inner.split_once(dot)) {
        Some((schema, table)) => StreamName::new(Some(owned(schema)), owned(table)),
        None => StreamName::new(None, owned(inner)),
    }
}
