//! The log of Airbyte's replication orchestrator, which is all that a node sees of a sync.

mod attempts;
mod layout;
mod summary;

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use self::attempts::{Attempt, Attempts};
use self::layout::OrchestratorEntry;
pub(crate) use self::layout::zone_shift;
use crate::json::{Object, Raw, digits};
use crate::read::decode::airbyte::failure::ListedFailure;
use crate::read::decode::airbyte::state::State;
use crate::read::decode::{Decoded, Emit, airbyte};
use crate::read::stamp;
use crate::types::error::{ErrorClass, ReportedError};
use crate::types::event::{Emission, Event, Fate, Kind, Progress, ReadState, Scope, ServiceState};
use crate::types::name::StreamName;
use crate::types::problem::Problem;
use crate::types::status::Outcome;
use crate::types::system::System;
use crate::types::time::Time;

/// Room for some 40,000 streams.
const MAX_SUMMARY_BYTES: usize = 16 << 20;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Orchestrator {
    /// The connection's id, if the log gave it before its first event. It names the pipeline.
    connection: Option<String>,
    /// The connection of the attempt that is about to start.
    announced: Option<String>,
    spoken: bool,
    attempts: Attempts,
    /// The job of the last attempt that did not complete. The platform's verdict on it is no further failure.
    failed_job: Option<String>,
    block: Option<Block>,
    /// The one that [`Block::Failures`] is in the middle of.
    failure: ListedFailure,
    /// How many objects are open within [`Block::Summary`]'s own. A copy may have lost its indents, or gained some.
    nesting: u32,
    #[serde(skip)]
    was_indented: bool,
    /// What to add to the times of text lines, in nanoseconds.
    #[serde(skip)]
    pub zone_shift: i64,
}

/// A pretty-printed message whose further lines have no prefix.
#[derive(Debug, Serialize, Deserialize)]
enum Block {
    /// Only stream names and figures.
    Summary(String, Time),
    /// These hold error text, so they are read line by line and never saved.
    Failures,
}

impl Orchestrator {
    pub fn decode_json(&mut self, line: &Object<'_>, emit: &mut impl Emit) -> Decoded {
        layout::json(line).map_or(Ok(false), |entry| self.decode(&entry, emit))
    }

    pub fn decode_text(&mut self, line: &[u8], emit: &mut impl Emit) -> Decoded {
        match layout::text(line) {
            Some(entry) if self.block.is_some() && is_member(&entry.message) => {
                self.continue_block(&entry.message, emit)
            }
            Some(entry) => {
                let time = entry.time.map(|time| stamp::shifted(time, self.zone_shift));
                self.decode(&OrchestratorEntry { time, ..entry }, emit)
            }
            None if self.block.is_some() => self.continue_block(&String::from_utf8_lossy(line), emit),
            None => Ok(false),
        }
    }

    pub fn decode_message(&mut self, message: &[u8], emit: &mut impl Emit) -> Decoded {
        let message = String::from_utf8_lossy(message);
        Ok(self.platform_line(&message, None, emit)? || self.connector_count(&message, None, emit))
    }

    /// One that knows only what names the pipeline. An unfinished summary may be all that the log has said so far.
    pub fn emptied(&mut self, emit: &mut impl Emit) -> Orchestrator {
        if let Some(Block::Summary(_, time)) = self.block.take() {
            self.say(time.known(), Kind::Uncounted, emit);
        }
        Orchestrator { connection: self.connection.take(), spoken: self.spoken, ..Orchestrator::default() }
    }

    fn say(&mut self, time: Option<Time>, kind: Kind<'_>, emit: &mut impl Emit) {
        self.spoken = true;
        let attempt = &mut self.attempts.current;
        attempt.heard = attempt.heard.max(time.unwrap_or_default());
        emit(self.event(&self.attempts.current, time, kind));
    }

    fn event<'a, 'n>(&'n self, attempt: &'n Attempt, time: Option<Time>, kind: Kind<'a>) -> Event<'a, 'n> {
        let connection = self.connection.as_deref().map(|first| attempt.connection.as_deref().unwrap_or(first));
        let run = attempt.run.as_deref().map(Into::into);
        Event { pipeline: connection.map(Into::into), run, ..Event::new(System::AIRBYTE, time, kind) }
    }

    fn decode(&mut self, entry: &OrchestratorEntry<'_>, emit: &mut impl Emit) -> Decoded {
        let time = entry.time;
        self.attempts.forget_silent(time.unwrap_or_default());
        let known = !entry.from_connector && self.platform_line(&entry.message, time, emit)?
            || self.connector_count(&entry.message, time, emit);
        // A sync that hangs may go on logging, which shows that time passes. It does not show which sync is alive.
        if !known && let Some(attempt) = self.attempts.running().last() {
            emit(Event { run: None, ..self.event(attempt, time, Kind::Service(ServiceState::Working)) });
        }
        Ok(known)
    }

    fn platform_line(&mut self, message: &str, time: Option<Time>, emit: &mut impl Emit) -> Decoded {
        let after = |starts: &[&str]| starts.iter().find_map(|start| message.strip_prefix(start));
        if let Some(id) = after(&["starting state flush thread for connectionId "]) {
            self.announce(id.trim());
        } else if let Some(ids) = after(&["start sync worker. job id: ", "Starting replication worker. job id: "]) {
            self.start(ids, time, emit);
        } else if let Some(count) = after(&["Records read: "]).filter(|_| self.spoken) {
            self.messages_read(count, time, emit);
        } else if let Some((status, stream)) =
            after(&["Stream status TRACE received of status: "]).and_then(|rest| rest.split_once(" for stream "))
        {
            self.stream_status(stream.trim_end(), airbyte::read_state(status), time, emit);
        } else if let Some(json) = after(&["source state message | "]) {
            let state = self.read_state(json)?;
            self.source_state(state, time, emit);
        } else if let Some(json) = after(&["destination state message | "]) {
            let state = self.read_state(json)?;
            self.say(time, state.commit(), emit);
        } else if let Some(json) = after(&["sync summary: ", "Sync summary: "]).filter(|json| json.starts_with('{')) {
            if json.trim_end().ends_with('}') {
                return self.summary(json, time, emit);
            }
            self.block = Some(Block::Summary(json.to_owned(), time.unwrap_or_default()));
            (self.nesting, self.was_indented) = (0, false);
        } else if let Some(json) =
            after(&["failures: ", "Failures: "]).filter(|json| self.spoken && json.starts_with('['))
        {
            self.failures(json, time, emit);
        } else if message.starts_with("Workload in terminal state; exiting.") && self.turn_to_only_attempt() {
            // It was cancelled, replaced or timed out, and the log does not say which.
            self.end_without_summary(Outcome::Cancelled, time, emit);
        } else if message.starts_with("Retry State: ") && self.turn_to_only_attempt() {
            self.end_without_summary(Outcome::Failed, time, emit);
        } else if let Some((job, reason)) = after(&["Failing job: "])
            .and_then(|rest| rest.split_once(", reason: "))
            .filter(|(job, _)| digits(job.as_bytes()).is_some())
        {
            self.fail_job(job, reason, time, emit);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Some releases log the connection only once the attempt is under way, when it is too late to name anything.
    fn announce(&mut self, id: &str) {
        let is_id = id.len() == 36 && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        if is_id && !self.spoken {
            self.connection = Some(id.to_owned());
        }
        if is_id && self.connection.is_some() {
            self.announced = Some(id.to_owned());
        }
    }

    fn start(&mut self, ids: &str, time: Option<Time>, emit: &mut impl Emit) {
        let numbers: Vec<&str> =
            ids.split_whitespace().filter(|word| digits(word.as_bytes()).is_some()).take(2).collect();
        let connection = self.announced.take();
        // A connection runs one attempt at a time.
        let is_replaced = |earlier: &Attempt| {
            earlier.job() == numbers.first().copied() || connection.is_some() && earlier.connection == connection
        };
        while self.attempts.turn_to(|earlier| is_replaced(earlier).then_some(())) {
            self.end_without_summary(Outcome::Failed, time, emit);
        }
        // Any other may be running still, and must not be taken for dead as soon as it is quiet.
        for other in self.attempts.running() {
            emit(self.event(other, time, Kind::Service(ServiceState::Working)));
        }
        self.attempts.start(Attempt::new(Some(numbers.join("-")), connection), time.unwrap_or_default());
        self.block = None;
        self.say(time, Kind::Start { serial: true, part: false, parent: None }, emit);
    }

    fn turn_to_only_attempt(&mut self) -> bool {
        self.attempts.running().count() == 1 && self.attempts.turn_to(|_| Some(()))
    }

    fn end_without_summary(&mut self, outcome: Outcome, time: Option<Time>, emit: &mut impl Emit) {
        self.say(time, Kind::Uncounted, emit);
        if outcome == Outcome::Failed {
            self.say(time, ReportedError::of_process("no_summary", ErrorClass::Crashed).into(), emit);
        }
        self.say(time, Kind::End { outcome, pending: Fate::Unknown }, emit);
        self.note_end(outcome);
    }

    fn note_end(&mut self, outcome: Outcome) {
        self.attempts.current.running = false;
        if outcome != Outcome::Completed {
            self.failed_job = self.attempts.current.job().map(str::to_owned);
        }
    }

    /// The platform gives up on a job, which may never have got as far as an attempt in this log.
    fn fail_job(&mut self, job: &str, reason: &str, time: Option<Time>, emit: &mut impl Emit) {
        if self.attempts.turn_to(|attempt| (attempt.job() == Some(job)).then_some(())) {
            return self.end_without_summary(Outcome::Failed, time, emit);
        }
        if self.failed_job.as_deref() == Some(job) {
            return;
        }
        self.announce(reason.split_whitespace().next_back().unwrap_or_default());
        self.attempts.push(Attempt::new(Some(job.to_owned()), self.announced.take()));
        self.say(time, ReportedError { text: Some(reason.into()), ..ReportedError::new("job_failed") }.into(), emit);
        self.say(time, Kind::End { outcome: Outcome::Failed, pending: Fate::Unknown }, emit);
        self.note_end(Outcome::Failed);
    }

    fn messages_read(&mut self, text: &str, time: Option<Time>, emit: &mut impl Emit) {
        let (count, size) = text.split_once(' ').unwrap_or((text, ""));
        let stated = count.parse().unwrap_or(0);
        self.attempts.turn_to(|attempt| Some(Reverse(attempt.distance(stated))));
        let done = Some(self.attempts.current.read_messages(stated, size));
        self.say(time, Kind::Progress(Progress { done, ..Progress::default() }), emit);
    }

    fn stream_status(&mut self, key: &str, state: Option<ReadState>, time: Option<Time>, emit: &mut impl Emit) {
        self.attempts.turn_to(|attempt| Some(attempt.stream(key).is_some()));
        self.attempts.current.note_stream(key);
        // `namespace:name` is not escaped, so it cannot be split with certainty.
        let stream = StreamName::new(None, key.into());
        self.say(time, Kind::Progress(Progress { stream: Some(stream), state, ..Progress::default() }), emit);
    }

    /// What the source itself has read, as the CDKs log it. In socket mode there is no other sign of progress.
    fn connector_count(&mut self, message: &str, time: Option<Time>, emit: &mut impl Emit) -> bool {
        let found = self.attempts.running().next().and_then(|_| layout::source_count(message));
        let Some((name, count)) = found else { return false };
        self.attempts.turn_to(|attempt| Some(attempt.stream(name).is_some()));
        let stream = StreamName::new(None, self.attempts.current.stream(name).unwrap_or(name).to_owned().into());
        self.say(
            time,
            Kind::Progress(Progress { stream: Some(stream), done: Some(count), ..Progress::default() }),
            emit,
        );
        true
    }

    fn read_state<'a>(&mut self, json: &'a str) -> Result<State<'a>, Problem> {
        let message = Object::parse(json.as_bytes());
        let state = State::read(&message.and_then(|message| message.object("state")).ok_or(Problem::NotJson)?)?;
        let stream = only_stream(&state);
        self.attempts.turn_to(|attempt| Some(stream.is_some_and(|stream| attempt.stream(&stream.name).is_some())));
        Ok(state)
    }

    /// The records themselves are not logged, so the state's own count stands for them.
    fn source_state(&mut self, mut state: State<'_>, time: Option<Time>, emit: &mut impl Emit) {
        // One sum over several streams says nothing of any of them.
        let Some((stream, count)) = only_stream(&state).zip(state.marker.count) else {
            if state.marker.count.take() != Some(0) {
                self.say(time, Kind::Uncounted, emit);
            }
            return self.say(time, Kind::Checkpoint(state.marker), emit);
        };
        self.say(time, Kind::Records(Emission::new(stream.clone(), count, None)), emit);
        self.say(time, Kind::Checkpoint(state.marker), emit);
    }

    fn summary(&mut self, text: &str, time: Option<Time>, emit: &mut impl Emit) -> Decoded {
        let summary = summary::read(text)?;
        let distance = |attempt: &Attempt| summary.started.map(|time| time.nanos().abs_diff(attempt.started.nanos()));
        if !self.attempts.turn_to(|attempt| Some(Reverse(distance(attempt)))) {
            self.attempts.push(Attempt::new(None, self.announced.take()));
            self.say(summary.started, Kind::Start { serial: true, part: false, parent: None }, emit);
        }
        summary.events.into_iter().for_each(|kind| self.say(summary.ended.or(time), kind, emit));
        self.note_end(summary.outcome);
        Ok(true)
    }

    fn failures(&mut self, text: &str, time: Option<Time>, emit: &mut impl Emit) {
        let whole = Raw(text.as_bytes()).items();
        self.block = whole.is_none().then_some(Block::Failures);
        self.failure = ListedFailure::default();
        for failure in whole.unwrap_or_default() {
            let error = ListedFailure::of_object(&failure.object().unwrap_or_default()).into_error();
            self.say(time, error.into(), emit);
        }
    }

    fn ends_summary(&mut self, line: &str) -> bool {
        let is_indented = line.starts_with([' ', '\t']);
        let leaves_indent = std::mem::replace(&mut self.was_indented, is_indented) && !is_indented;
        let line = line.trim();
        let is_last = line == "}" && (self.nesting == 0 || leaves_indent);
        self.nesting = self.nesting.saturating_sub(line.starts_with('}').into()) + u32::from(line.ends_with('{'));
        is_last
    }

    fn continue_block(&mut self, line: &str, emit: &mut impl Emit) -> Decoded {
        if !is_member(line) {
            return Ok(false);
        }
        match self.block.take() {
            Some(Block::Summary(text, _)) if text.len() + line.len() > MAX_SUMMARY_BYTES => {
                return Err(Problem::SummaryTooLong);
            }
            Some(Block::Summary(mut text, time)) => {
                text.push_str(line.trim());
                if self.ends_summary(line) {
                    return self.summary(&text, time.known(), emit);
                }
                self.block = Some(Block::Summary(text, time));
            }
            _ => {
                let line = line.trim_start();
                self.block = (!line.starts_with("} ]")).then_some(Block::Failures);
                self.failure.read_line(line);
                if self.block.is_none() || line.starts_with("}, {") {
                    let error = std::mem::take(&mut self.failure).into_error();
                    self.say(None, error.into(), emit);
                }
            }
        }
        Ok(true)
    }
}

/// Whether a line could be part of pretty-printed JSON.
fn is_member(line: &str) -> bool {
    line.trim_start().starts_with(['"', '}', ']'])
}

fn only_stream<'s, 'a>(state: &'s State<'a>) -> Option<&'s StreamName<'a>> {
    match &state.marker.scope {
        Scope::Stream(stream) => Some(stream),
        Scope::Listed(streams) if streams.len() == 1 => streams.first(),
        _ => None,
    }
}
