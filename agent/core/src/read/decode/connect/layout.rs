//! The layouts of text: Apache's, Confluent's, Strimzi's two, the Debezium image's, and Debezium Server's.

use crate::json::digits;
use crate::read::frame::Line;
use crate::types::time::Time;

/// All that is read of a line comes this early.
const HEAD_BYTES: usize = 2048;
/// A layout has at most a thread, a class and two contexts before the message.
const MAX_TAGS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct TaskId<'a> {
    pub connector: &'a str,
    pub number: u64,
}

impl<'a> TaskId<'a> {
    /// The number of a connector itself, which starts, fails and stops apart from its tasks.
    pub const CONNECTOR: u64 = u64::MAX;

    pub fn of_connector(connector: &'a str) -> Option<TaskId<'a>> {
        (!connector.is_empty()).then_some(TaskId { connector, number: TaskId::CONNECTOR })
    }

    /// `NAME|task-0`, `NAME|task-0|offsets` or `NAME|worker`.
    pub fn of_context(context: &'a str) -> Option<TaskId<'a>> {
        let (connector, scope) = context.strip_suffix("|offsets").unwrap_or(context).rsplit_once('|')?;
        let number =
            if scope == "worker" { TaskId::CONNECTOR } else { digits(scope.strip_prefix("task-")?.as_bytes())? };
        (!connector.is_empty()).then_some(TaskId { connector, number })
    }

    /// `NAME-0`
    pub fn read(text: &'a str) -> Option<TaskId<'a>> {
        let (connector, number) = text.rsplit_once('-').filter(|(connector, _)| !connector.is_empty())?;
        Some(TaskId { connector, number: digits(number.as_bytes())? })
    }
}

pub(super) struct WorkerEntry<'a> {
    pub time: Option<Time>,
    pub is_error: bool,
    /// It is one of Debezium's, in a layout of Debezium Server's.
    pub is_of_server: bool,
    /// From Connect's context, or from the name of a task's thread.
    pub task: Option<TaskId<'a>>,
    /// Debezium's `topic.prefix`, from its own context or from the name of its thread.
    pub prefix: Option<&'a str>,
    /// With whatever the layout puts after it.
    pub message: &'a str,
}

/// `TIME LEVEL`, then any tags, then the message.
pub(super) fn read<'a>(line: &Line<'a>) -> Option<WorkerEntry<'a>> {
    // The framer takes a leading time with a `T` in it for the runtime's.
    let (stamp, rest) = split_stamp(line.text).or((!line.stamp.is_empty()).then_some((line.stamp, line.text)))?;
    let rest = rest.trim_ascii_start();
    let levels: [&[u8]; 6] = [b"INFO ", b"WARN ", b"ERROR ", b"DEBUG ", b"TRACE ", b"FATAL "];
    let is_error = rest.starts_with(b"ERROR ") || rest.starts_with(b"FATAL ");
    let rest = levels.into_iter().find_map(|level| rest.strip_prefix(level))?;
    let message = rest[..rest.len().min(HEAD_BYTES)].utf8_chunks().next().map_or("", |chunk| chunk.valid());
    // The runtime's time has a zone, and the worker's has none.
    let time = Time::parse(line.stamp).or_else(|| time_of(stamp));
    let message = message.trim_start();
    let mut entry = WorkerEntry { time, is_error, is_of_server: false, task: None, prefix: None, message };
    for _ in 0..MAX_TAGS {
        let Some(rest) = entry.take_tag() else { break };
        entry.message = rest.trim_start();
    }
    Some(entry)
}

impl<'a> WorkerEntry<'a> {
    pub fn note_thread(&mut self, thread: &'a str) {
        self.task = self.task.or_else(|| TaskId::read(thread.strip_prefix("task-thread-")?));
        self.prefix = self.prefix.or_else(|| prefix_of_thread(thread));
    }

    /// Notes what the tag at the start of the message says, and returns what follows it.
    fn take_tag(&mut self) -> Option<&'a str> {
        if let Some(rest) = self.message.strip_prefix('[') {
            let (tag, rest) = rest.split_once("] ")?;
            // `[LOGGER] (THREAD) `
            if is_of_debezium(tag)
                && let Some((_, rest)) = rest.strip_prefix('(').and_then(|rest| rest.split_once(") "))
            {
                self.is_of_server = true;
                return Some(rest);
            }
            self.task = TaskId::of_context(tag).or(self.task);
            self.note_thread(tag);
            return Some(rest);
        }
        let (word, rest) = self.message.split_once(' ')?;
        // `Postgres|PREFIX|streaming`, or `||` outside Debezium.
        if let Some((prefix, _)) = word.split_once('|').and_then(|(_, rest)| rest.split_once('|')) {
            self.prefix = Some(prefix).filter(|prefix| !prefix.is_empty());
            return Some(rest);
        }
        // `CLASS:LINE - `
        rest.strip_prefix("- ").filter(|_| word.contains([':', '.']))
    }
}

/// Quarkus may cut each part of a logger's name to three letters.
pub(super) fn is_of_debezium(logger: &str) -> bool {
    logger.starts_with("io.deb.") || logger.starts_with("io.debezium.")
}

/// `debezium-postgresconnector-PREFIX-change-event-source-coordinator`, the thread that reads the database.
pub(super) fn prefix_of_thread(thread: &str) -> Option<&str> {
    let (_, prefix) =
        thread.strip_prefix("debezium-")?.strip_suffix("-change-event-source-coordinator")?.split_once('-')?;
    Some(prefix)
}

/// `2026-12-25 15:20:33,794`, perhaps in brackets, with a `T`, or without the fraction.
fn split_stamp(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.strip_prefix(b"[").unwrap_or(text);
    let [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b' ' | b'T', _, _, b':', _, _, b':', _, _, rest @ ..] = text
    else {
        return None;
    };
    let end = 19 + rest.iter().take(20).position(|byte| matches!(byte, b' ' | b']'))?;
    Some((&text[..end], &text[end + 1..]))
}

/// In UTC, unless it has an offset.
fn time_of(stamp: &[u8]) -> Option<Time> {
    let rfc3339 = |byte: &u8| match byte {
        b' ' => b'T',
        b',' => b'.',
        other => *other,
    };
    let mut stamp: smallvec::SmallVec<[u8; 64]> = stamp.iter().map(rfc3339).collect();
    if !stamp.iter().skip(19).any(|byte| matches!(byte, b'Z' | b'+' | b'-')) {
        stamp.push(b'Z');
    }
    Time::parse(&stamp)
}
