//! The messages of Connect and of Debezium that say something about a connector.

use super::chunks::ChunkStep;
use super::failures::{self, KnownFailure};
use super::layout::{TaskId, WorkerEntry, prefix_of_thread};
use crate::json::digits;

#[derive(Debug)]
pub(super) enum WorkerSentence<'a> {
    Acknowledged(u64),
    /// The count of such a line is missing.
    TornCount,
    Table {
        name: &'a str,
        rows: Option<u64>,
        is_whole: bool,
    },
    Chunk {
        table: &'a str,
        number: u64,
        step: ChunkStep,
    },
    SnapshotCompleted,
    SnapshotAborted,
    WorkerStarting,
    ServerStarted,
    ServerStopped,
    ConnectorCreated {
        is_sink: bool,
    },
    Instantiated {
        is_source: bool,
        is_debezium: bool,
    },
    /// A Debezium task with this `topic.prefix` is about to run.
    Coordinating(&'a str),
    Started,
    Restarted,
    Streaming,
    BinlogConnected,
    /// The connection to the binlog is about to be dropped, for an error that follows.
    BinlogFailing,
    BinlogDisconnected,
    /// Debezium is shutting its task down for good.
    Closing,
    /// Debezium has shut its task down, and will try again.
    BackingOff,
    Stopping,
    StopTimedOut,
    Deleted(&'a str),
    Failed {
        failure: &'static KnownFailure,
        topic: Option<&'a str>,
        is_sink: bool,
    },
    /// It tells again of a failure that another line has given.
    Repeat,
}

type Named<'a> = (WorkerSentence<'a>, TaskId<'a>);

impl WorkerSentence<'_> {
    fn failed(failure: &'static KnownFailure) -> Self {
        WorkerSentence::Failed { failure, topic: None, is_sink: false }
    }
}

/// The sentence, and the task that it names. Any error is one, if its line says whose it is.
pub(super) fn read<'a>(entry: &WorkerEntry<'a>) -> Option<(WorkerSentence<'a>, Option<TaskId<'a>>)> {
    let message = entry.message;
    let any_error = entry.is_error.then_some(&failures::ANY_ERROR);
    let named = of_running_task(message, any_error)
        .or_else(|| of_running_connector(message, any_error))
        .or_else(|| about_task(message))
        .or_else(|| about_connector(message));
    if let Some((sentence, task)) = named {
        return Some((sentence, Some(task)));
    }
    let has_owner = entry.task.is_some() || entry.prefix.is_some() || entry.is_of_server;
    let sentence = of_snapshot(message)
        .or_else(|| of_no_task(message, entry.is_error))
        .or_else(|| of_server(message).filter(|_| entry.is_of_server))
        .or_else(|| any_error.filter(|_| has_owner).map(WorkerSentence::failed));
    Some((sentence?, None))
}

/// `WorkerSourceTask{id=NAME-0} ...`
fn of_running_task<'a>(message: &'a str, any_error: Option<&'static KnownFailure>) -> Option<Named<'a>> {
    let rest = message.strip_prefix("ExactlyOnce").unwrap_or(message);
    let of_sink = rest.strip_prefix("WorkerSinkTask{id=");
    let (id, text) = of_sink.or_else(|| rest.strip_prefix("WorkerSourceTask{id="))?.split_once("} ")?;
    let sentence = if let Some(rest) = text.strip_prefix("Committing offsets for ") {
        counted(rest, " acknowledged")
            .map_or(WorkerSentence::TornCount, |(count, _)| WorkerSentence::Acknowledged(count))
    } else if text.starts_with("Source task finished initialization") || text.starts_with("Sink task finished init") {
        WorkerSentence::Started
    } else if text.starts_with("Failed to commit offsets") || text.starts_with("Task is being killed") {
        WorkerSentence::Repeat
    } else {
        let failure = failures::find(failures::OF_TASK, text).or(any_error)?;
        let topic = text.strip_prefix("failed to send record to ").and_then(|rest| Some(rest.split_once(':')?.0));
        WorkerSentence::Failed {
            failure,
            topic: topic.filter(|topic| !topic.contains(' ')),
            is_sink: of_sink.is_some(),
        }
    };
    Some((sentence, TaskId::read(id)?))
}

/// `WorkerConnector{id=NAME} ...`
fn of_running_connector<'a>(message: &'a str, any_error: Option<&'static KnownFailure>) -> Option<Named<'a>> {
    let (name, text) = message.strip_prefix("WorkerConnector{id=")?.split_once("} ")?;
    let failure = failures::find(failures::OF_CONNECTOR, text).or(any_error)?;
    Some((WorkerSentence::failed(failure), TaskId::of_connector(name)?))
}

/// What the worker says of a task.
fn about_task(message: &str) -> Option<Named<'_>> {
    let (sentence, id) = if let Some(rest) = message.strip_prefix("Instantiated task ") {
        let (id, rest) = rest.split_once(" with version ")?;
        let class = without_class(rest.split_once(" of type ")?.1);
        let is_source = !class.contains("Sink");
        (WorkerSentence::Instantiated { is_source, is_debezium: is_source && class.starts_with("io.debezium.") }, id)
    } else if let Some(rest) = message.strip_prefix("Graceful stop of task ") {
        (WorkerSentence::StopTimedOut, rest.split_once(" failed")?.0)
    } else if let Some(rest) = message.strip_prefix(failures::TASK_START.words) {
        (WorkerSentence::failed(&failures::TASK_START), without_class(rest))
    } else if let Some(rest) = message.strip_prefix(failures::TASK_CONFIG.words) {
        (WorkerSentence::failed(&failures::TASK_CONFIG), rest.split_once(" because ")?.0)
    } else if let Some(rest) = message.strip_prefix(failures::BAD_RECORD.words) {
        (WorkerSentence::failed(&failures::BAD_RECORD), rest.split_once(". Executing stage")?.0)
    } else {
        (WorkerSentence::Stopping, without_class(message.strip_prefix("Stopping task ")?))
    };
    Some((sentence, TaskId::read(id)?))
}

/// What the worker says of a connector.
fn about_connector(message: &str) -> Option<Named<'_>> {
    let (sentence, name) = if let Some(rest) = message.strip_prefix("Creating connector ") {
        let (name, class) = without_class(rest).rsplit_once(" of type ")?;
        (WorkerSentence::ConnectorCreated { is_sink: class.contains("Sink") }, name)
    } else if let Some(rest) = message.strip_prefix(failures::CONNECTOR_START.words) {
        // The herder says it again, with the name in quotes.
        match rest.strip_prefix('\'') {
            Some(quoted) => (WorkerSentence::Repeat, quoted.split_once('\'')?.0),
            None => (WorkerSentence::failed(&failures::CONNECTOR_START), without_class(rest)),
        }
    } else if let Some(rest) = message.strip_prefix(failures::RECONFIGURATION.words) {
        (WorkerSentence::failed(&failures::RECONFIGURATION), rest.split_once("), retrying")?.0)
    } else {
        (WorkerSentence::Stopping, without_class(message.strip_prefix("Stopping connector ")?))
    };
    Some((sentence, TaskId::of_connector(name)?))
}

fn of_snapshot<'a>(message: &'a str) -> Option<WorkerSentence<'a>> {
    let quoted = |rest: &'a str| Some(rest.split_once('\'')?.0);
    let table = |rest, is_whole| {
        let (rows, rest) = counted(rest, " records for table '")?;
        Some(WorkerSentence::Table { name: quoted(rest)?, rows: Some(rows), is_whole })
    };
    if let Some(rest) = message.strip_prefix("Exporting data from table '") {
        Some(WorkerSentence::Table { name: quoted(rest)?, rows: None, is_whole: false })
    } else if let Some(rest) = message.strip_prefix("Exported ") {
        table(rest, false)
    } else if let Some(rest) = message.strip_prefix("Finished exporting ") {
        table(rest, true)
    } else if let Some(rest) = message.strip_prefix("Exporting chunk ") {
        let (number, rest) = counted(rest, "/")?;
        let (_, rest) = counted(rest, " from table '")?;
        Some(WorkerSentence::Chunk { table: quoted(rest)?, number, step: ChunkStep::Begun })
    } else if let Some(rest) = message.strip_prefix("Chunk ") {
        let (number, rest) = counted(rest, ": Exported ")?;
        let (rows, rest) = counted(rest, " records for table '")?;
        Some(WorkerSentence::Chunk { table: quoted(rest)?, number, step: ChunkStep::Read { rows } })
    } else if let Some(rest) = message.strip_prefix("Finished chunk ") {
        let (number, rest) = counted(rest, "/")?;
        let (of, rest) = counted(rest, " (")?;
        let (rows, rest) = counted(rest, " records) for table '")?;
        Some(WorkerSentence::Chunk { table: quoted(rest)?, number, step: ChunkStep::Finished { rows, of } })
    } else if message.starts_with("Snapshot completed") {
        Some(WorkerSentence::SnapshotCompleted)
    } else {
        message.starts_with("Snapshot was not completed").then_some(WorkerSentence::SnapshotAborted)
    }
}

fn of_no_task(message: &str, is_error: bool) -> Option<WorkerSentence<'_>> {
    let starts = |words: &str| message.starts_with(words);
    if let Some(thread) = message.strip_prefix("Creating thread ") {
        prefix_of_thread(without_class(thread)).map(WorkerSentence::Coordinating)
    } else if let Some(failure) = failures::find(failures::OF_DEBEZIUM, message) {
        Some(WorkerSentence::failed(failure))
    } else if let Some(rest) = message.strip_prefix("Connector ") {
        without_class(rest).strip_suffix(" config removed").map(WorkerSentence::Deleted)
    } else if starts("Kafka Connect starting") {
        Some(WorkerSentence::WorkerStarting)
    } else if starts("Stopping down connector") {
        Some(WorkerSentence::Closing)
    } else if starts("Processing messages") || starts("Starting streaming") {
        // An idle Postgres connector prints only the second, until a change comes.
        Some(WorkerSentence::Streaming)
    } else if starts("Connected to") && message.split(" at ").next().is_some_and(|words| words.ends_with(" binlog")) {
        // Older releases name the database before `binlog`.
        Some(WorkerSentence::BinlogConnected)
    } else if is_error && starts("Error during binlog processing") {
        Some(WorkerSentence::BinlogFailing)
    } else if starts("Stopped reading binlog") {
        Some(WorkerSentence::BinlogDisconnected)
    } else if starts("Successfully restarted task") {
        Some(WorkerSentence::Restarted)
    } else {
        starts("Going to restart connector after").then_some(WorkerSentence::BackingOff)
    }
}

fn of_server(message: &str) -> Option<WorkerSentence<'_>> {
    let starts = |words: &str| message.starts_with(words);
    let started = message.strip_prefix("Starting ").and_then(|rest| rest.split_once(' '));
    if started.is_some_and(|(class, rest)| class.ends_with("Task") && rest.starts_with("with configuration")) {
        Some(WorkerSentence::ServerStarted)
    } else if starts("Received request to stop the engine") {
        Some(WorkerSentence::Stopping)
    } else {
        let has_stopped = starts("Engine is stopped") || starts("Connector completed: success = 'true'");
        has_stopped.then_some(WorkerSentence::ServerStopped)
    }
}

/// The number before `words`, and what follows them. MySQL's rows come with an estimate, as `N of M`.
fn counted<'a>(text: &'a str, words: &str) -> Option<(u64, &'a str)> {
    let (figures, rest) = text.split_once(words)?;
    Some((digits(figures.split(" of ").next()?.as_bytes())?, rest))
}

/// Without the ` (CLASS)` or `   [CLASS]` that most layouts end in.
fn without_class(text: &str) -> &str {
    let end = [" (org.", " (io.", " [org.", " [io."].iter().filter_map(|start| text.find(start)).min();
    text[..end.unwrap_or(text.len())].trim_end()
}
