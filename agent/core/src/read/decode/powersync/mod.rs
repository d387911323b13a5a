//! The PowerSync service's log, as JSON or as text.

mod failure;
mod sentence;

use std::borrow::Cow;
use std::time::Duration;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use self::sentence::{Flush, Prefix, Sentence};
use super::{Decoded, Emit};
use crate::json::{self, Object, Raw};
use crate::types::error::ReportedError;
use crate::types::event::{Backlog, Batch, Event, Kind, PhaseTimes, Progress, ReadState, ServiceState};
use crate::types::name::StreamName;
use crate::types::problem::Problem;
use crate::types::system::System;
use crate::types::time::Time;

/// Two replication streams run side by side during a change of sync config. This leaves room to spare.
const MAX_PREFIXES: usize = 16;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PowerSync {
    /// A line has shown that this log is a PowerSync replicator's. Many programs share its envelope.
    confirmed: bool,
    /// The start-up line named a release that times phases in microseconds.
    microseconds: bool,
    /// The storage back end is known to time its writes apart from `processing`.
    storage_timed: bool,
    /// Most recently used first.
    prefixes: Vec<PrefixState>,
}

/// What is remembered of one replication stream.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PrefixState {
    name: Vec<u8>,
    last_op_id: Option<u64>,
    /// The rows and bytes of the last flush, if it had no op id.
    last_unnumbered: Option<(u64, Option<u64>)>,
    /// The highest lag printed since the last batch ended.
    batch_lag: Option<Duration>,
    table: Option<StreamName<'static>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Error,
    Warn,
    Info,
}

impl Level {
    fn read(word: &[u8]) -> Option<Level> {
        match word {
            b"info" | b"debug" => Some(Level::Info),
            b"warn" => Some(Level::Warn),
            b"error" => Some(Level::Error),
            _ => None,
        }
    }
}

/// One log call.
struct LogCall<'o, 'a> {
    level: Level,
    /// Still escaped in a JSON line. In a text line, the fields follow it.
    message: &'a [u8],
    json: Option<&'o Object<'a>>,
}

impl<'a> LogCall<'_, 'a> {
    fn with_fields<T>(&self, read: impl FnOnce(&Object<'a>) -> Option<T>) -> Option<T> {
        match self.json {
            Some(object) => read(object),
            None => read(&Object::parse(&self.message[memchr::memchr(b'{', self.message)?..])?),
        }
    }

    fn time(&self) -> Option<Time> {
        Time::parse(self.json?.get("timestamp")?.escaped()?)
    }
}

/// What was lost with a broken JSON line, if it looks like one that held figures.
pub(super) fn damage(text: &[u8]) -> Option<Problem> {
    let has = |words: &[u8]| memmem::find(text, words).is_some();
    if has(b"{\"flushed\":") || has(b" Flushed") && has(b"powersync_") {
        return Some(Problem::CountLost);
    }
    has(b"] Processed batch of").then_some(Problem::NotJson)
}

impl PowerSync {
    pub fn decode_json(&mut self, object: &Object<'_>, expected: bool, emit: &mut impl Emit) -> Decoded {
        let level = object.get("level").and_then(Raw::escaped).and_then(Level::read);
        let Some((level, message)) = level.zip(object.get("message").and_then(Raw::escaped)) else { return Ok(false) };
        self.decode(&LogCall { level, message, json: Some(object) }, expected, emit)
    }

    pub fn decode_text(&mut self, text: &[u8], expected: bool, emit: &mut impl Emit) -> Decoded {
        let text = text.trim_ascii();
        let Some(colon) = text.iter().take(6).position(|byte| *byte == b':') else { return Ok(false) };
        let Some(level) = Level::read(&text[..colon]) else { return Ok(false) };
        self.decode(&LogCall { level, message: text[colon + 1..].trim_ascii_start(), json: None }, expected, emit)
    }

    fn decode(&mut self, entry: &LogCall<'_, '_>, expected: bool, emit: &mut impl Emit) -> Decoded {
        let (prefix, text) = sentence::split_prefix(entry.message);
        let sentence = sentence::read(text);
        self.confirmed |= match sentence {
            Some(Sentence::Boot { api_only, .. }) => !api_only,
            Some(Sentence::Flush(_) | Sentence::Batch { .. } | Sentence::StandingBy) => true,
            _ => expected || prefix.modern || prefix.name.starts_with(b"powersync_"),
        };
        if !self.confirmed {
            return Ok(false);
        }
        let Some(sentence) = sentence else {
            let code = failure::code(entry, &prefix, text);
            return Ok(code
                .map(|code| emit(Event::new(System::POWERSYNC, entry.time(), ReportedError::new(code).into())))
                .is_some());
        };
        let time = entry.time();
        let mut say = |kind: Kind<'_>| emit(Event::new(System::POWERSYNC, time, kind));
        match sentence {
            Sentence::TornFlush => return Err(Problem::CountLost),
            Sentence::TornBatch => return Err(Problem::Other("a PowerSync batch line is cut short")),
            Sentence::Flush(flush) => self.flush(entry, &prefix, &flush, &mut say),
            Sentence::Batch { changes, bytes, duration } => {
                let batch = self.batch(entry, &prefix, duration)?;
                // Only a MongoDB source prints batches, and it prints one a minute even when idle.
                say(Kind::Service(ServiceState::Streaming));
                say(Kind::Batch(Batch { count: Some(changes), bytes: Some(bytes), ..batch }));
            }
            Sentence::Snapshot { table, done, estimate, started } => {
                let quoted =
                    if entry.json.is_some() { json::unescape(table) } else { Some(String::from_utf8_lossy(table)) };
                let stream = sentence::table_name(&quoted.unwrap_or_default()).kept();
                if started {
                    self.prefix(&prefix).table = Some(stream.clone());
                }
                let state = Some(if started { ReadState::Reading } else { ReadState::Waiting });
                say(Kind::Progress(Progress { stream: Some(stream), done, estimate, state }));
            }
            Sentence::TableDone => say(match self.prefix(&prefix).table.take() {
                Some(table) => completed(Some(table)),
                None => Kind::Service(ServiceState::Working),
            }),
            Sentence::Activated => say(completed(None)),
            Sentence::Idle => {
                say(Kind::Service(ServiceState::Streaming));
                say(Kind::Heartbeat);
            }
            Sentence::Boot { microseconds, .. } => {
                self.microseconds = microseconds;
                say(Kind::Service(ServiceState::Booted));
            }
            Sentence::Storage { postgres } => self.storage_timed = !postgres,
            Sentence::StandingBy => say(Kind::Service(ServiceState::Standby)),
            Sentence::Terminating => say(Kind::Service(ServiceState::Stopped)),
            Sentence::Streaming => say(Kind::Service(ServiceState::Streaming)),
            Sentence::Working if prefix.change_stream => say(Kind::Service(ServiceState::Streaming)),
            Sentence::Working => say(Kind::Service(ServiceState::Working)),
        }
        Ok(true)
    }

    fn prefix(&mut self, prefix: &Prefix<'_>) -> &mut PrefixState {
        let name = &prefix.name[..prefix.name.len().min(128)];
        match self.prefixes.iter().position(|state| state.name == name) {
            Some(0) => {}
            Some(index) => self.prefixes[..=index].rotate_right(1),
            None => {
                self.prefixes.truncate(MAX_PREFIXES - 1);
                self.prefixes.insert(0, PrefixState { name: name.to_vec(), ..PrefixState::default() });
            }
        }
        &mut self.prefixes[0]
    }

    /// A flush is printed before its transaction commits, and again with the same op id on each silent retry.
    fn flush(&mut self, entry: &LogCall<'_, '_>, prefix: &Prefix<'_>, flush: &Flush, say: &mut impl FnMut(Kind<'_>)) {
        self.storage_timed = !flush.bare;
        let bytes = entry.with_fields(|fields| fields.get("flushed")?.member("size")?.count());
        let state = self.prefix(prefix);
        let unnumbered = flush.op_id.is_none().then_some((flush.rows, bytes));
        let may_repeat = unnumbered.is_some() && unnumbered == state.last_unnumbered;
        state.last_unnumbered = unnumbered;
        if flush.op_id.is_some() && flush.op_id == state.last_op_id {
            say(Kind::Retry);
        } else {
            state.last_op_id = flush.op_id.or(state.last_op_id);
            say(Kind::Written {
                stream: StreamName::default(),
                count: flush.rows,
                bytes,
                exact: !flush.bare && !may_repeat,
            });
        }
        if let Some(seconds) = flush.lag_seconds {
            state.batch_lag = state.batch_lag.max(Some(Duration::from_secs(seconds as u64)));
            say(Kind::Lag { seconds });
        }
    }

    fn batch<'a>(&mut self, entry: &LogCall<'_, 'a>, prefix: &Prefix<'_>, duration: u64) -> Result<Batch<'a>, Problem> {
        let mut phases = PhaseTimes::new();
        let mut busy = 0_u64;
        let mut whole = true;
        let read = entry.with_fields(|fields| {
            let Some(times) = fields.get("t") else { return Some(()) };
            let rest = json::each_member(times.0, |name, time| match (phase_name(name), time.count()) {
                (Some(name), Some(time)) => {
                    busy = busy.saturating_add(if name == "changestream" { 0 } else { time });
                    phases.push((name, Duration::from_micros(time)));
                }
                _ => whole = false,
            });
            rest.map(drop)
        });
        if read.is_none() || !whole {
            return Err(Problem::Invalid { field: "t", expected: "an object of phase times" });
        }
        let has = |phase: &str| phases.iter().any(|(name, _)| name == phase);
        self.storage_timed |= has("storage");
        if !(self.microseconds
            || prefix.modern
            || has("source_checkpoint")
            || busy > duration.max(1).saturating_mul(30))
        {
            phases.iter_mut().for_each(|(_, time)| *time = time.saturating_mul(1000));
        }
        let state = self.prefix(prefix);
        state.last_unnumbered = None;
        let backlog = Backlog::Lag(state.batch_lag.take());
        Ok(Batch { phases, backlog, storage_untimed: !self.storage_timed, ..Batch::default() })
    }
}

/// The usual names need no check of their encoding.
fn phase_name(name: &[u8]) -> Option<Cow<'_, str>> {
    match name {
        b"changestream" => Some("changestream".into()),
        b"evaluate" => Some("evaluate".into()),
        b"processing" => Some("processing".into()),
        b"storage" => Some("storage".into()),
        _ => json::unescape(name),
    }
}

fn completed(stream: Option<StreamName<'_>>) -> Kind<'_> {
    Kind::Progress(Progress { stream, state: Some(ReadState::Complete), ..Progress::default() })
}
