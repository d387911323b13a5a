//! The PowerSync service's log, as JSON or as text.

mod blame;
pub(super) mod failure;
mod idle;
mod losses;
mod sentence;
mod snapshot;
mod streams;

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::Duration;

use memchr::memmem;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use self::blame::{Database, Databases};
use self::failure::{Effect, Layer};
use self::losses::LossWatch;
use self::sentence::{Flush, Prefix, Sentence};
use self::snapshot::completed;
use self::streams::Prefixes;
use super::{Decoded, Emit};
use crate::json::{self, Layouts, Object, Raw};
use crate::read::frame::{HARD_SPACE, Line};
use crate::read::keys::LogLevel;
use crate::read::stamp;
use crate::types::error::{ErrorClass, ReportedError, Side};
use crate::types::event::{Backlog, Batch, Event, Kind, NumberedFlush, PhaseTimes, ServiceState};
use crate::types::name::StreamName;
use crate::types::problem::Problem;
use crate::types::system::System;
use crate::types::time::{Time, TimeReader};

/// Of one merged log.
const MAX_REPLICATORS: usize = 64;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PowerSync {
    /// A line has shown that this log is a PowerSync replicator's. Many programs share its envelope.
    confirmed: bool,
    /// The processes of a merged log for which a line has shown that, the latest first.
    replicators: Vec<u64>,
    /// The process whose line is being read, or 0 if the log is not merged.
    #[serde(skip)]
    process: u64,
    /// That line is a replicator's own, and has no room for a flush, an event or a no-break space in its message.
    #[serde(skip)]
    pub is_chatter: bool,
    /// Its level and its first words show that, as they do for most of the client API's lines.
    #[serde(skip)]
    pub is_plain_chatter: bool,
    /// The start-up line named a release that times phases in microseconds.
    microseconds: bool,
    /// The storage back end is known to time its writes apart from `processing`.
    storage_timed: bool,
    databases: Databases,
    /// Replication has stopped for an error, and has not resumed.
    stopped: bool,
    prefixes: Prefixes,
    losses: LossWatch,
    /// The rows that Postgres storage has flushed since the last batch ended.
    bare_rows: u64,
    /// The time of the last line that was known, if that only repeated a failure.
    #[serde(skip)]
    pub repeated_at: Option<Time>,
    #[serde(skip)]
    times: TimeReader,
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
    /// The members of its field `t`, if those have been split already.
    times: Option<&'o Object<'a>>,
    /// It is from a log viewer, which may have dropped its fields.
    is_bare: bool,
}

impl<'a> LogCall<'_, 'a> {
    fn with_fields<T>(&self, read: impl FnOnce(&Object<'a>) -> Option<T>) -> Option<T> {
        match self.json {
            Some(object) => read(object),
            None => read(&Object::parse(&self.message[memchr::memchr(b'{', self.message)?..])?),
        }
    }

    /// A part of the message, as the service wrote it.
    fn unescaped<'p>(&self, part: &'p [u8]) -> Cow<'p, str> {
        self.json.and_then(|_| json::unescape(part)).unwrap_or_else(|| String::from_utf8_lossy(part))
    }

    #[inline]
    fn time(&self, reader: &mut TimeReader) -> Option<Time> {
        let json = self.json?;
        // A collector may have parsed the line, and put its time under another key.
        json.get("timestamp").and_then(|time| reader.parse(time.escaped()?)).or_else(|| {
            ["timestamp", "@timestamp", "time", "ts"]
                .into_iter()
                .find_map(|key| stamp::of_json(json.get(key)?)?.zoned())
        })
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

/// Whether `text` starts as only the service's messages do.
pub(crate) fn starts_message(text: &[u8]) -> bool {
    let (prefix, rest) = sentence::split_prefix(text);
    // Compose once named containers as Postgres storage names streams.
    prefix.is_ours() && (text.starts_with(b"[") || rest.first().is_some_and(u8::is_ascii_uppercase))
        || text.starts_with(b"Booting PowerSync ")
}

/// Whether `text` has a flush in it, or the end of one, outside any quotation.
pub(super) fn shows_flush(text: &[u8], quoted_from: usize) -> bool {
    let has = |text: &[u8], words: &[u8]| memmem::find(text, words).is_some();
    let is_flush =
        |at: &usize| has(&text[*at..], b"op_id") || has(&text[*at..], b"updates,") && has(&text[*at..], b"kb");
    let start = match memmem::find(text, b"Flushed").filter(is_flush) {
        Some(start) => Some(start).filter(|start| *start <= quoted_from),
        None => memmem::find(text, b"kb in ").filter(is_flush),
    };
    start.map(|start| &text[..start]).is_some_and(|before| {
        // Another of the service's sentences may go on to quote a flush.
        let said = memmem::find(before, b"powersync_").map_or(&[][..], |at| &before[at..]);
        if said.split(|byte| *byte == b' ').any(|word| !word.is_empty() && word.iter().all(u8::is_ascii_alphabetic)) {
            return false;
        }
        let Some(quote) = before.iter().position(|byte| b"\"'`{".contains(byte)) else { return true };
        // A JSON line that has lost its start begins in the middle of a key or a value.
        let is_torn = before[quote] == b'"' && !before[..quote].iter().any(|byte| b" [(".contains(byte));
        is_torn && has(before, b"\"message\":\"") || before[quote..].starts_with(b"{\"flushed\":")
    })
}

impl PowerSync {
    /// Says whose line comes next.
    #[inline]
    pub fn turn_to(&mut self, line: &Line<'_>) {
        self.process = line.process_id();
        (self.is_chatter, self.is_plain_chatter) = (false, false);
    }

    /// For a line with the level and the keys of one that [`PowerSync::is_plain_chatter`], and with no [`MAY_HIDE`].
    #[inline(always)]
    pub fn pass_over(&mut self, line: &Line<'_>, message: &[u8]) -> bool {
        self.turn_to(line);
        self.is_chatter = self.is_replicator() && is_plain(message);
        self.is_chatter
    }

    pub fn decode_json(
        &mut self,
        object: &Object<'_>,
        expected: bool,
        layouts: &mut Layouts,
        emit: &mut impl Emit,
    ) -> Decoded {
        let level = object.get("level").and_then(Raw::escaped).and_then(Level::read);
        let Some((level, message)) = level.zip(object.get("message").and_then(Raw::escaped)) else { return Ok(false) };
        let mut times = Object::default();
        let times = object.get("t").is_some_and(|text| layouts.split(text.0, &mut times)).then_some(&times);
        let known =
            self.decode(&LogCall { level, message, json: Some(object), times, is_bare: false }, expected, emit)?;
        self.is_chatter = !known && self.is_replicator() && hides_nothing(message);
        self.is_plain_chatter = self.is_chatter && level == Level::Info && is_plain(message);
        Ok(known)
    }

    pub fn decode_text(&mut self, text: &[u8], expected: bool, emit: &mut impl Emit) -> Decoded {
        let text = text.trim_ascii();
        let Some(colon) = text.iter().take(6).position(|byte| *byte == b':') else { return Ok(false) };
        let Some(level) = Level::read(&text[..colon]) else { return Ok(false) };
        let message = text[colon + 1..].trim_ascii_start();
        self.decode(&LogCall { level, message, json: None, times: None, is_bare: false }, expected, emit)
    }

    pub fn decode_message(&mut self, message: &[u8], level: LogLevel, expected: bool, emit: &mut impl Emit) -> Decoded {
        // Without the layout, only the words can show that it is not another program's.
        if !(expected || self.is_replicator() || starts_message(message)) {
            return Ok(false);
        }
        let level = match level {
            LogLevel::Info => Level::Info,
            LogLevel::Error if starts_message(message) || message.starts_with(b"[PSYNC_") => Level::Error,
            // At this level the failures that are known by their words count, and no other line does.
            LogLevel::Unstated | LogLevel::Warn | LogLevel::Error => Level::Warn,
        };
        self.decode(&LogCall { level, message, json: None, times: None, is_bare: true }, expected, emit)
    }

    #[inline]
    pub fn has_replicator(&self) -> bool {
        self.confirmed || !self.replicators.is_empty()
    }

    fn decode(&mut self, entry: &LogCall<'_, '_>, expected: bool, emit: &mut impl Emit) -> Decoded {
        let (prefix, text) = sentence::split_prefix(entry.message);
        let Some(sentence) = sentence::read(text) else { return Ok(self.fail(entry, &prefix, text, expected, emit)) };
        // The client API and a compact job print some of a replicator's lines, and the job also has its prefix.
        match sentence {
            Sentence::Boot { api_only, .. } => self.set_replicator(!api_only),
            Sentence::Flush(_) | Sentence::Batch { .. } | Sentence::StandingBy => self.set_replicator(true),
            Sentence::Storage(_) | Sentence::Terminating | Sentence::StreamTerminated => {}
            _ if expected || prefix.is_ours() => self.set_replicator(true),
            _ => {}
        }
        if !self.is_replicator() {
            return Ok(false);
        }
        let time = entry.time(&mut self.times);
        self.repeated_at = None;
        self.follow(entry, &prefix, sentence, &mut |kind| emit(Event::new(System::POWERSYNC, time, kind)))?;
        Ok(true)
    }

    #[inline]
    fn is_replicator(&self) -> bool {
        if self.process == 0 { self.confirmed } else { self.replicators.contains(&self.process) }
    }

    #[inline]
    fn set_replicator(&mut self, is_replicator: bool) {
        if self.process == 0 {
            self.confirmed = is_replicator;
        } else if !is_replicator {
            self.replicators.retain(|process| *process != self.process);
        } else if !self.is_replicator() {
            self.replicators.truncate(MAX_REPLICATORS - 1);
            self.replicators.insert(0, self.process);
        }
    }

    #[inline]
    fn follow(
        &mut self,
        entry: &LogCall<'_, '_>,
        prefix: &Prefix<'_>,
        sentence: Sentence<'_>,
        say: &mut impl FnMut(Kind<'_>),
    ) -> Result<(), Problem> {
        match sentence {
            Sentence::TornFlush => return Err(Problem::CountLost),
            Sentence::TornBatch => return Err(Problem::Other("a PowerSync batch line is cut short")),
            Sentence::Flush(flush) => self.flush(entry, prefix, &flush, say),
            Sentence::Batch { changes, bytes, duration } => {
                let batch = self.batch(entry, prefix, duration)?;
                self.reads_change_stream(say);
                say(Kind::Batch(Batch { count: Some(changes), bytes: Some(bytes), ..batch }));
                let flushed = std::mem::take(&mut self.prefixes.get(prefix.name).batch_rows);
                let flushed = flushed.saturating_add(std::mem::take(&mut self.bare_rows));
                self.losses.end_batch(self.process, changes, flushed).into_iter().for_each(say);
            }
            Sentence::Idle(position) => {
                self.reads_change_stream(say);
                let idle = &mut self.prefixes.get(prefix.name).idle;
                // The source shows no change stream what a majority of its members lacks.
                say(if position.is_some_and(|position| idle.stands_still(position, entry.time(&mut self.times))) {
                    let error = ReportedError::new("source_stuck");
                    ReportedError { side: Some(Side::Source), class: ErrorClass::Conflict, ..error }.into()
                } else {
                    Kind::Heartbeat
                });
            }
            Sentence::Reading(source) => {
                let state = self.prefixes.get(prefix.name);
                state.holder = Some(self.process);
                state.is_initial = false;
                state.has_reader_failed = false;
                self.databases.source = Some(source);
                self.stopped = false;
                if source == Database::MongoDb {
                    self.reads_change_stream(say);
                }
                self.end_inline_snapshot(say);
                say(Kind::Service(ServiceState::Reading));
            }
            Sentence::Snapshot(read) => self.snapshot(entry, prefix, &read, say),
            Sentence::TableDone => say(match self.prefixes.get(prefix.name).table.take() {
                Some(table) => completed(Some(table)),
                None => Kind::Service(ServiceState::Working),
            }),
            Sentence::Activated => {
                self.end_snapshot(prefix);
                say(completed(None));
            }
            Sentence::AlreadyDone => {
                self.end_snapshot(prefix);
                say(Kind::Service(ServiceState::Working));
                // This ends a read that a restart cut short, whichever log it was in.
                if !self.prefixes.any_initial() {
                    say(completed(None));
                }
            }
            Sentence::Locked => {
                self.losses.lock(self.process, prefix.name);
                let state = self.prefixes.get(prefix.name);
                state.holder = Some(self.process);
                state.has_reader_failed = false;
                say(Kind::Service(ServiceState::Working));
            }
            Sentence::Waiting { snapshot_done: true } => say(Kind::Service(ServiceState::Blocked)),
            Sentence::Waiting { snapshot_done: false } => say(Kind::Service(ServiceState::Working)),
            Sentence::Boot { microseconds, .. } => {
                self.microseconds = microseconds;
                self.prefixes.release_all(self.process);
                self.losses.boot(self.process);
                say(Kind::Service(ServiceState::Booted));
            }
            Sentence::Storage(storage) => self.stores_in(storage),
            Sentence::Source(source) => self.databases.source = Some(source),
            Sentence::StandingBy => {
                self.prefixes.get(prefix.name).holder.take_if(|holder| *holder == self.process);
                // The active process says this too, of an old stream that another is clearing away.
                let is_active = !prefix.name.is_empty() && self.prefixes.any_held_by(self.process);
                say(Kind::Service(if is_active { ServiceState::Working } else { ServiceState::Standby }));
            }
            Sentence::StreamTerminated => {
                self.end_snapshot(prefix);
                self.prefixes.get(prefix.name).holder = None;
            }
            Sentence::Terminating => {
                self.losses.terminate(self.process);
                say(Kind::Service(ServiceState::Stopped));
            }
        }
        Ok(())
    }

    /// Returns whether the line reports a failure of a replicator.
    fn fail<'a>(
        &mut self,
        entry: &LogCall<'_, 'a>,
        prefix: &Prefix<'_>,
        text: &'a [u8],
        expected: bool,
        emit: &mut impl Emit,
    ) -> bool {
        if entry.level == Level::Info && !text.starts_with(failure::LINK_FROZEN.as_bytes()) {
            return false;
        }
        let Some(failure) = failure::read(entry, prefix, text, self.databases) else { return false };
        if failure.shows_replicator || expected && text.starts_with(b"Replication ") {
            self.set_replicator(true);
        }
        if !self.is_replicator() {
            return false;
        }
        if text.starts_with(b"Failed to refresh lock Lock not held anymore") {
            self.losses.lose_lock(self.process, prefix.name);
        }
        let is_repeat = failure.layer != Layer::Other
            && std::mem::replace(&mut self.prefixes.get(prefix.name).has_reader_failed, failure.layer == Layer::Reader);
        let time = entry.time(&mut self.times);
        self.repeated_at = time.filter(|_| is_repeat);
        if is_repeat {
            return true;
        }
        let mut say = |kind| emit(Event::new(System::POWERSYNC, time, kind));
        // Clients lose nothing with a stream that they do not read yet.
        if failure.effect == Effect::StartsOver && !self.prefixes.get(prefix.name).is_new {
            say(Kind::Service(ServiceState::Rebuilding));
        }
        say(failure.error.into());
        match failure.effect {
            Effect::Stops | Effect::StartsOver => self.stopped = true,
            // A retry that works prints nothing, and neither does an idle source. Only repeats make this a stall.
            Effect::Retried if !self.stopped => say(Kind::Service(ServiceState::Blocked)),
            Effect::Retried | Effect::Passes => {}
        }
        true
    }

    /// Only a MongoDB source has a change stream, and it prints a line a minute even when idle.
    #[inline]
    fn reads_change_stream(&mut self, say: &mut impl FnMut(Kind<'_>)) {
        self.databases.source = Some(Database::MongoDb);
        self.stopped = false;
        say(Kind::Service(ServiceState::Streaming));
    }

    #[inline]
    fn stores_in(&mut self, storage: Database) {
        self.databases.storage = Some(storage);
        self.storage_timed = storage != Database::Postgres;
    }

    /// A flush is printed before its transaction commits, and again with the same op id on each silent retry.
    fn flush(&mut self, entry: &LogCall<'_, '_>, prefix: &Prefix<'_>, flush: &Flush, say: &mut impl FnMut(Kind<'_>)) {
        self.stores_in(if flush.bare { Database::Postgres } else { Database::MongoDb });
        if prefix.change_stream {
            self.databases.source = Some(Database::MongoDb);
        }
        let bytes = entry.with_fields(|fields| flushed_size(fields.get("flushed")?));
        let state = self.prefixes.get(prefix.name);
        // Postgres storage has another name for the stream, which no other line uses.
        state.holder = (!flush.bare).then_some(self.process);
        let unnumbered = flush.op_id.is_none().then_some((flush.rows, bytes));
        let may_repeat = unnumbered.is_some() && unnumbered == state.last_unnumbered;
        state.last_unnumbered = unnumbered;
        let count = flush.rows;
        let kind = match flush.op_id {
            Some(_) if flush.op_id == state.last_op_id => Kind::Retry,
            Some(through) => {
                state.last_op_id = flush.op_id;
                let after = through.checked_sub(flush.operations).unwrap_or(through.saturating_sub(1));
                Kind::Flush(NumberedFlush { sequence: xxh3_64(prefix.name), after, through, count, bytes })
            }
            None => Kind::Written { stream: StreamName::default(), count, bytes, exact: !flush.bare && !may_repeat },
        };
        let is_retry = matches!(kind, Kind::Retry);
        self.stopped &= is_retry;
        say(kind);
        if !is_retry {
            let rows = if flush.bare { &mut self.bare_rows } else { &mut state.batch_rows };
            *rows = rows.saturating_add(count);
            self.losses.flush(self.process, prefix.name, count).into_iter().for_each(&mut *say);
        }
        if let Some(seconds) = flush.lag_seconds {
            state.batch_lag = state.batch_lag.max(Some(Duration::from_secs(seconds as u64)));
            // A new stream's lag is the length of its snapshot, and clients read another meanwhile.
            if !(state.is_new && self.prefixes.any_served()) {
                say(Kind::Lag { seconds });
            }
        }
        // Only streaming gives a lag. Postgres storage never prints one, so there any flush has to do.
        if flush.lag_seconds.is_some() || flush.bare {
            self.end_inline_snapshot(say);
        }
    }

    fn batch<'a>(&mut self, entry: &LogCall<'_, 'a>, prefix: &Prefix<'_>, duration: u64) -> Result<Batch<'a>, Problem> {
        let mut phases = PhaseTimes::new();
        let mut whole = true;
        let mut take = |times: &Object<'a>| {
            for (name, time) in times.raw_members() {
                match (phase_name(name), time.count()) {
                    (Some(name), Some(time)) => {
                        phases.push((name, Duration::from_micros(time)));
                    }
                    _ => whole = false,
                }
            }
        };
        let read = match entry.times {
            Some(times) => {
                take(times);
                Some(())
            }
            None => {
                entry.with_fields(|fields| fields.get("t").map_or(Some(()), |times| times.object().map(|it| take(&it))))
            }
        };
        if read.is_none() && !entry.is_bare || !whole {
            return Err(Problem::Invalid { field: "t", expected: "an object of phase times" });
        }
        let has = |phase: &str| phases.iter().any(|(name, _)| name == phase);
        self.storage_timed = self.storage_timed || has("storage");
        let busy = || phases.iter().filter(|(name, _)| name != "changestream").map(|(_, time)| time.as_micros());
        if !(self.microseconds
            || prefix.modern
            || has("source_checkpoint")
            || busy().sum::<u128>() > u128::from(duration.max(1)) * 30)
        {
            phases.iter_mut().for_each(|(_, time)| *time = time.saturating_mul(1000));
        }
        let state = self.prefixes.get(prefix.name);
        state.last_unnumbered = None;
        let backlog = Backlog::Lag(state.batch_lag.take());
        Ok(Batch { phases, backlog, storage_untimed: !self.storage_timed, ..Batch::default() })
    }
}

/// It has no prefix, and is neither a sentence nor a failure that is logged as mere information.
#[inline(always)]
fn is_plain(message: &[u8]) -> bool {
    message.first().is_some_and(u8::is_ascii_uppercase)
        && !message.starts_with(failure::LINK_FROZEN.as_bytes())
        && sentence::read(message).is_none()
}

/// A message without these bytes has no room for a flush, an event or a no-break space.
pub(super) const MAY_HIDE: [u8; 3] = [b'F', b'{', HARD_SPACE[0]];

fn hides_nothing(message: &[u8]) -> bool {
    memchr::memchr3(MAY_HIDE[0], MAY_HIDE[1], MAY_HIDE[2], message).is_none()
}

/// The object holds only numbers, so a search finds the member at a fraction of the cost of splitting it.
fn flushed_size(flushed: Raw<'_>) -> Option<u64> {
    static KEY: LazyLock<memmem::Finder<'static>> = LazyLock::new(|| memmem::Finder::new(b"\"size\":"));
    let value = &flushed.0[KEY.find(flushed.0)? + KEY.needle().len()..];
    Raw(value[..value.iter().position(|byte| matches!(byte, b',' | b'}'))?].trim_ascii()).count()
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

#[cfg(test)]
mod tests;
