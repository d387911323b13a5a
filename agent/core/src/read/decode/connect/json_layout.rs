//! The JSON layouts: Log4j 2's own and its templates, Elastic's, Logstash's, and Quarkus's for Debezium Server.

use std::borrow::Cow;

use super::layout::{TaskId, WorkerEntry, is_of_debezium};
use super::trace::JavaTrace;
use crate::json::{Object, Raw};
use crate::read::keys::{self, LogLevel};
use crate::read::stamp::{self, LogStamp};
use crate::types::time::Time;

const LOGGER: &[&str] = &["loggerName", "logger_name", "log.logger", "logger"];
const LEVEL: &[&str] = &["level", "log.level", "severity"];
const THREAD: &[&str] = &["threadName", "thread_name", "process.thread.name", "thread"];
/// The logging context is under one of these, unless its keys are the record's own.
const CONTEXT: &[&str] = &["mdc", "contextMap", "labels", "context"];
const PREFIX: &[&str] = &["dbz.connectorName", "dbz.connectorLogicalName"];
/// A stack trace as Java prints it.
const PRINTED_TRACE: &[&str] = &[
    "error.stack_trace",
    "stack_trace",
    "stackTrace",
    "exception.stacktrace",
    "thrown.extendedStackTrace",
    "exception",
];
const MAX_CAUSES: usize = 32;

/// One line of a Java program's log.
pub(super) struct JsonEntry<'o, 'a> {
    record: &'o Object<'a>,
    logger: Cow<'a, str>,
    message: Cow<'a, str>,
    thread: Option<Cow<'a, str>>,
    context: Option<Cow<'a, str>>,
    prefix: Option<Cow<'a, str>>,
}

impl<'o, 'a> JsonEntry<'o, 'a> {
    pub fn read(record: &'o Object<'a>) -> Option<JsonEntry<'o, 'a>> {
        let logger = text_at(record, LOGGER)?;
        let nested = CONTEXT.iter().find_map(|key| record.object(key));
        let in_context = |keys| nested.as_ref().and_then(|it| text_at(it, keys)).or_else(|| text_at(record, keys));
        Some(JsonEntry {
            record,
            logger,
            message: record.text("message")?,
            thread: text_at(record, THREAD),
            context: in_context(&["connector.context"]),
            prefix: in_context(PREFIX),
        })
    }

    /// `stamp` is the runtime's time.
    pub fn entry(&self, stamp: &[u8]) -> WorkerEntry<'_> {
        let level = text_at(self.record, LEVEL).and_then(|level| LogLevel::read(level.as_bytes()));
        let of_herder = self.message.strip_prefix("[Worker ").and_then(|rest| rest.split_once("] "));
        let mut entry = WorkerEntry {
            time: self.time(Time::parse(stamp)),
            is_error: level == Some(LogLevel::Error),
            is_of_server: self.record.get("loggerClassName").is_some() && is_of_debezium(&self.logger),
            task: self.context.as_deref().and_then(|it| TaskId::of_context(it.trim().trim_matches(['[', ']']))),
            prefix: self.prefix.as_deref().filter(|prefix| !prefix.is_empty()),
            message: of_herder.map_or(self.message.trim_start(), |(_, rest)| rest),
        };
        self.thread.iter().for_each(|thread| entry.note_thread(thread));
        entry
    }

    fn time(&self, of_runtime: Option<Time>) -> Option<Time> {
        let instant = || {
            let instant = self.record.object("instant")?;
            let second = stamp::epoch(instant.get("epochSecond")?.0)?;
            Some(second.plus(std::time::Duration::from_nanos(instant.count("nanoOfSecond").unwrap_or(0))))
        };
        match keys::stamp_of(self.record) {
            Some(LogStamp::Zoned(time)) => Some(time),
            Some(LogStamp::Local(time)) => of_runtime.or(Some(time)),
            _ => instant().or_else(|| stamp::epoch(self.record.get("timeMillis")?.0)).or(of_runtime),
        }
    }

    pub fn read_trace(&self, trace: &mut JavaTrace) {
        if let Some(printed) = text_at(self.record, PRINTED_TRACE) {
            // Quarkus puts a colon first.
            printed.trim_start_matches([':', ' ', '\n']).lines().for_each(|line| _ = trace.read(line.as_bytes()));
            return;
        }
        let outermost = self.record.object("thrown").or_else(|| self.record.object("exception"));
        let cause =
            |thrown: &Object<'a>| thrown.object("cause").or_else(|| thrown.object("causedBy")?.object("exception"));
        for thrown in std::iter::successors(outermost, cause).take(MAX_CAUSES) {
            let name = text_at(&thrown, &["name", "exceptionType"]).unwrap_or_default();
            trace.read_thrown(&name, thrown.text("message").unwrap_or_default().as_bytes());
            let frames = thrown.get("frames").and_then(Raw::items).unwrap_or_default();
            frames
                .iter()
                .filter_map(|frame| frame.member("class")?.escaped())
                .for_each(|class| trace.read_frame(class));
        }
    }
}

/// The first of these that is text. A dot is part of a key, or leads into an object.
fn text_at<'a>(object: &Object<'a>, paths: &[&str]) -> Option<Cow<'a, str>> {
    paths.iter().find_map(|path| {
        let nested = || {
            let (first, rest) = path.split_once('.')?;
            rest.split('.').try_fold(object.get(first)?, Raw::member)
        };
        object.get(path).or_else(nested)?.text()
    })
}
