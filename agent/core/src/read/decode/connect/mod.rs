//! The log of a Kafka Connect worker or of Debezium Server. Each connector in it is a pipeline.

mod chunks;
mod connectors;
mod failures;
mod follow;
mod json_layout;
mod layout;
mod sentence;
pub(super) mod trace;

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use self::connectors::Connectors;
use self::follow::Follower;
use self::json_layout::JsonEntry;
use self::layout::WorkerEntry;
use self::sentence::WorkerSentence;
use self::trace::JavaTrace;
use super::{Decoded, Emit};
use crate::json::Object;
use crate::read::frame::Line;
use crate::types::error::{ErrorClass, ReportedError, Side};
use crate::types::event::{Event, Kind, ServiceState};
use crate::types::name::shortened;
use crate::types::problem::Problem;
use crate::types::system::System;
use crate::types::time::Time;

/// Each line that can show whose log it is has one of these, as in `WorkerSourceTask{`, `|task-0]`, `WorkerConnector{`,
/// `Kafka Connect starting` and `[io.debezium.`.
static SIGNS: LazyLock<[Finder<'static>; 3]> = LazyLock::new(|| ["ask", "onnect", "[io.deb"].map(Finder::new));
/// Debezium Server has one connector, which has no name. Its input names the pipeline.
const OF_SERVER: &str = "";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ConnectWorker {
    /// A line has shown that this log is a worker's. Many Java programs share its layouts.
    confirmed: bool,
    connectors: Connectors,
    failure: Option<Box<OpenFailure>>,
    /// The time of the last line, which may have been no event.
    #[serde(skip)]
    latest: Option<Time>,
}

/// A failure whose stack trace may go on.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct OpenFailure {
    connector: String,
    /// Whose lines continue it, in a merged log.
    process: u64,
    time: Option<Time>,
    /// These three stand where the trace says nothing.
    code: String,
    side: Option<Side>,
    class: ErrorClass,
    topic: Option<String>,
    /// Nothing will say that it is over, so only repeats make it a stall.
    may_pass: bool,
    is_harmless: bool,
    trace: JavaTrace,
}

fn say(connector: &str, time: Option<Time>, kind: Kind<'_>, emit: &mut impl Emit) {
    let pipeline = (connector != OF_SERVER).then(|| connector.into());
    emit(Event { pipeline, ..Event::new(System::CONNECT, time, kind) });
}

impl ConnectWorker {
    pub fn is_confirmed(&self) -> bool {
        self.confirmed
    }

    pub fn decode_text(&mut self, line: &Line<'_>, expected: bool, emit: &mut impl Emit) -> Decoded {
        if !expected && SIGNS.iter().all(|sign| sign.find(line.text).is_none()) {
            return Ok(false);
        }
        let open = self.failure.as_mut().filter(|failure| failure.process == line.process_id());
        let Some(entry) = layout::read(line) else {
            return Ok(open.is_some_and(|failure| failure.trace.read(line.text)));
        };
        if open.is_some() {
            self.close_failure(emit);
        }
        let known = self.decode(&entry, line.process_id(), emit);
        if let Some(failure) = self.failure.as_mut().filter(|it| entry.is_of_server && it.process == line.process_id())
        {
            failure.trace.read_message(entry.message);
        }
        known
    }

    pub fn decode_json(&mut self, object: &Object<'_>, line: &Line<'_>, emit: &mut impl Emit) -> Decoded {
        let Some(json) = JsonEntry::read(object) else { return Ok(false) };
        // A collector's record may look like a logger's, and hold a line of a stack trace that is still open.
        let of_text = self.failure.take();
        let known = self.decode(&json.entry(line.stamp), line.process_id(), emit);
        if let Some(failure) = &mut self.failure {
            json.read_trace(&mut failure.trace);
        }
        self.close_failure(emit);
        self.failure = of_text;
        known
    }

    pub fn has_open_failure(&self) -> bool {
        self.failure.is_some()
    }

    /// No more of its trace will come. It is reported only now, since the exception that tells most is often the last.
    pub fn close_failure(&mut self, emit: &mut impl Emit) {
        let Some(failure) = self.failure.take() else { return };
        let OpenFailure { connector, time, code, side, class, topic, may_pass, is_harmless, trace, .. } = *failure;
        let harmless = is_harmless || may_pass && trace.is_routine();
        let subject = topic.map(Into::into);
        let fallback = ReportedError { side, class, subject, harmless, ..ReportedError::new(code) };
        say(&connector, time, trace.into_error(fallback).into(), emit);
        if may_pass && !harmless {
            say(&connector, time, Kind::Service(ServiceState::Blocked), emit);
        }
    }

    pub fn take_latest_time(&mut self) -> Option<Time> {
        self.latest.take()
    }

    pub fn note_gap(&mut self) {
        self.connectors.note_gap();
    }

    fn decode(&mut self, entry: &WorkerEntry<'_>, process: u64, emit: &mut impl Emit) -> Decoded {
        let known = self.decode_sentence(entry, process, emit);
        if self.confirmed {
            self.latest = entry.time.or(self.latest);
        }
        known
    }

    fn decode_sentence(&mut self, entry: &WorkerEntry<'_>, process: u64, emit: &mut impl Emit) -> Decoded {
        let Some((sentence, task)) = sentence::read(entry) else { return Ok(false) };
        // Only some of Debezium Server's lines have a context, which names its sink.
        let task = task.or(entry.task).filter(|_| !entry.is_of_server);
        let named = task.map(|task| task.connector).or(entry.is_of_server.then_some(OF_SERVER));
        self.confirmed |= named.is_some();
        let (time, now) = (entry.time, entry.time.unwrap_or_default());
        let name = match sentence {
            WorkerSentence::Coordinating(prefix) => {
                self.connectors.note_starting(prefix, now);
                return Ok(self.confirmed);
            }
            WorkerSentence::WorkerStarting => {
                self.confirmed = true;
                // A merged log may hold other workers, whose starts it does not show.
                self.connectors.are_all_known = process == 0;
                return Ok(true);
            }
            WorkerSentence::Deleted(name) => Some(name),
            _ => named.or_else(|| self.connectors.speaker(entry.prefix)),
        };
        // A slash would make a namespace of what comes before it. The poller replaces it in the same way.
        let Some(name) = name.map(|name| shortened(name).replace('/', "-")) else { return Ok(false) };
        match sentence {
            WorkerSentence::Deleted(_) => {
                // Every worker says this, and only one that had the connector has any trouble to end.
                let had_it = self.connectors.remove(&name).is_some();
                had_it.then(|| say(&name, time, Kind::Service(ServiceState::Reading), emit));
                return Ok(had_it);
            }
            WorkerSentence::Started => self.connectors.note_started(&name, now),
            WorkerSentence::Failed { .. } => self.close_failure(emit),
            _ => {}
        }
        let is_torn = matches!(sentence, WorkerSentence::TornCount);
        let (task, state) = (task.map_or(0, |task| task.number), self.connectors.get(&name));
        if let Some(failure) = (Follower { name: &name, task, time, state, emit }).follow(sentence) {
            self.failure = Some(Box::new(OpenFailure { process, ..failure }));
        }
        if is_torn { Err(Problem::CountLost) } else { Ok(true) }
    }
}
