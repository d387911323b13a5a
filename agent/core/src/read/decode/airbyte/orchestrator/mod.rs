//! The log of Airbyte's replication orchestrator, which is all that a node sees of a sync.

mod layout;
mod summary;

use serde::{Deserialize, Serialize};

use self::layout::OrchestratorEntry;
use crate::json::{Object, Raw};
use crate::read::decode::airbyte::state::State;
use crate::read::decode::{Decoded, Emit, airbyte};
use crate::types::error::ReportedError;
use crate::types::event::{Emission, Event, Fate, Kind, Progress, Scope};
use crate::types::name::StreamName;
use crate::types::problem::Problem;
use crate::types::status::Outcome;
use crate::types::system::System;
use crate::types::time::Time;

/// Room for some 40,000 streams.
const MAX_SUMMARY_BYTES: usize = 16 << 20;
/// A progress line comes every so many messages. Release 1.6.0 prints this number every time.
const PROGRESS_STEP: u64 = 5000;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Orchestrator {
    /// The connection's id, if the log gave it before its first event. It names the pipeline.
    connection: Option<String>,
    spoken: bool,
    /// `JOB-ATTEMPT`.
    run: Option<String>,
    running: bool,
    messages_read: u64,
    block: Option<Block>,
}

/// A pretty-printed message whose further lines have no prefix.
#[derive(Debug, Serialize, Deserialize)]
enum Block {
    /// Only stream names and figures.
    Summary(String, Time),
    /// These hold error text, so they are read line by line and never kept.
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
            Some(entry) => self.decode(&entry, emit),
            None if self.block.is_some() => self.continue_block(&String::from_utf8_lossy(line), emit),
            None => Ok(false),
        }
    }

    fn say(&mut self, time: Option<Time>, kind: Kind<'_>, emit: &mut impl Emit) {
        self.spoken = true;
        let pipeline = self.connection.as_deref().map(Into::into);
        let run = self.run.as_deref().map(Into::into);
        emit(Event { pipeline, run, ..Event::new(System::AIRBYTE, time, kind) });
    }

    fn decode(&mut self, entry: &OrchestratorEntry<'_>, emit: &mut impl Emit) -> Decoded {
        if entry.from_connector {
            return Ok(false);
        }
        let message = &*entry.message;
        let time = entry.time;
        let after = |starts: &[&str]| starts.iter().find_map(|start| message.strip_prefix(start));
        if let Some(id) = after(&["starting state flush thread for connectionId "]).map(str::trim) {
            if !self.spoken && id.len() == 36 && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') {
                self.connection = Some(id.to_owned());
            }
        } else if let Some(ids) = after(&["start sync worker. job id: ", "Starting replication worker. job id: "]) {
            self.start(ids, time, emit);
        } else if let Some(count) = after(&["Records read: "]).filter(|_| self.spoken) {
            let stated = count.split(' ').next().and_then(|count| count.parse().ok()).unwrap_or(0);
            self.messages_read = self.messages_read.saturating_add(PROGRESS_STEP).max(stated).min(Raw::MAX_COUNT);
            self.say(time, Kind::Progress(Progress { done: Some(self.messages_read), ..Progress::default() }), emit);
        } else if let Some((status, stream)) =
            after(&["Stream status TRACE received of status: "]).and_then(|rest| rest.split_once(" for stream "))
        {
            // `namespace:name` is not escaped, so it cannot be split with certainty.
            let stream = Some(StreamName::new(None, stream.trim_end().into()));
            self.say(
                time,
                Kind::Progress(Progress { stream, state: airbyte::read_state(status), ..Progress::default() }),
                emit,
            );
        } else if let Some(json) = after(&["source state message | "]) {
            self.source_state(read_state(json)?, time, emit);
        } else if let Some(json) = after(&["destination state message | "]) {
            self.say(time, read_state(json)?.commit(), emit);
        } else if let Some(json) = after(&["sync summary: ", "Sync summary: "]).filter(|json| json.starts_with('{')) {
            if json.trim_end().ends_with('}') {
                return self.summary(json, time, emit);
            }
            self.block = Some(Block::Summary(json.to_owned(), time.unwrap_or_default()));
        } else if let Some(json) =
            after(&["failures: ", "Failures: "]).filter(|json| self.spoken && json.starts_with('['))
        {
            return self.failures(json, time, emit);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn start(&mut self, ids: &str, time: Option<Time>, emit: &mut impl Emit) {
        let numbers: Vec<&str> = ids
            .split_whitespace()
            .filter(|word| word.len() < 20 && word.bytes().all(|byte| byte.is_ascii_digit()))
            .take(2)
            .collect();
        if self.running {
            self.say(time, Kind::Uncounted, emit);
            self.say(time, Kind::End { outcome: Outcome::Failed, pending: Fate::Unknown }, emit);
        }
        self.run = Some(numbers.join("-"));
        self.running = true;
        self.messages_read = 0;
        self.block = None;
        self.say(time, Kind::Start { serial: true, part: false }, emit);
    }

    /// The records themselves are not logged, so the state's own count stands for them.
    fn source_state(&mut self, mut state: State<'_>, time: Option<Time>, emit: &mut impl Emit) {
        let stream = match &state.marker.scope {
            Scope::Stream(stream) => Some(stream),
            Scope::Listed(streams) if streams.len() == 1 => streams.first(),
            _ => None,
        };
        // One sum over several streams says nothing of any of them.
        let Some((stream, count)) = stream.zip(state.marker.count) else {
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
        if !std::mem::take(&mut self.running) {
            self.run = None;
            self.say(summary.started, Kind::Start { serial: true, part: false }, emit);
        }
        summary.events.into_iter().for_each(|kind| self.say(summary.ended.or(time), kind, emit));
        Ok(true)
    }

    fn failures(&mut self, text: &str, time: Option<Time>, emit: &mut impl Emit) -> Decoded {
        let whole = Raw(text.as_bytes()).items();
        self.block = whole.is_none().then_some(Block::Failures);
        for failure in whole.unwrap_or_default() {
            self.failure(failure.object().and_then(|failure| failure.text("failureOrigin")).as_deref(), time, emit);
        }
        Ok(true)
    }

    fn failure(&mut self, origin: Option<&str>, time: Option<Time>, emit: &mut impl Emit) {
        let origin = origin.filter(|origin| origin.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_'));
        self.say(time, ReportedError::new(origin.unwrap_or("unknown")).into(), emit);
    }

    fn continue_block(&mut self, line: &str, emit: &mut impl Emit) -> Decoded {
        if !is_member(line) {
            return Ok(false);
        }
        match self.block.take() {
            Some(Block::Summary(text, _)) if text.len() + line.len() > MAX_SUMMARY_BYTES => {
                return Err(Problem::Other("the sync summary is larger than the limit of 16 MiB"));
            }
            Some(Block::Summary(mut text, time)) => {
                text.push_str(line.trim());
                if line.trim_end() == "}" {
                    return self.summary(&text, time.known(), emit);
                }
                self.block = Some(Block::Summary(text, time));
            }
            _ => {
                self.block = (!line.starts_with("} ]")).then_some(Block::Failures);
                if let Some(value) = line.trim_start().strip_prefix("\"failureOrigin\"") {
                    self.failure(value.split('"').nth(1), None, emit);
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

fn read_state(json: &str) -> Result<State<'_>, Problem> {
    State::read(&Object::parse(json.as_bytes()).and_then(|message| message.object("state")).ok_or(Problem::NotJson)?)
}
