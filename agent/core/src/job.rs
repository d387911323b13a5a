//! Turns the output of a job that lagline runs into a few events: what `wrap` and `exec` send.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::pipeline::tracker::{Clock, Tracker};
use crate::read::decode::Format;
use crate::read::naming::Naming;
use crate::read::source::{Input, Source};
use crate::types::error::{ErrorClass, ReportedError, Side};
use crate::types::event::{Backlog, Batch, Emission, Event, Fate, Kind, Scope, ServiceState, Totals};
use crate::types::name::{PipelineId, StreamName};
use crate::types::problem::Problem;
use crate::types::settings::Settings;
use crate::types::status::Outcome;
use crate::types::system::System;
use crate::types::time::Time;
use crate::types::trace_context::{MAX_SPAN_STREAMS, TraceParent};
use crate::view::{LineCounts, PipelineView};

/// Records of more streams than this are flushed early.
const MAX_OPEN_STREAMS: usize = 4096;

/// Which of a job's two streams some bytes are from.
#[derive(Clone, Copy, Debug)]
pub enum Channel {
    /// What a source sends into a pipe, or a whole job's standard output.
    Data,
    /// What a destination answers, or a whole job's standard error.
    Reply,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Job {
    /// The destination of a pipe. Its exit status says nothing of the source, which may have died.
    Destination,
    /// A destination that Meltano runs, as one step of a run that its log or `exec` may report too.
    Loader,
    /// A job that owns its pipe, and so knows how both ends did.
    Whole,
}

impl Job {
    pub fn is_destination(self) -> bool {
        self != Job::Whole
    }
}

/// How a job's process ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Success,
    /// With this status, as a shell would give it.
    Failure(u8),
    /// By KILL, unasked, which is mostly the kernel's answer to a lack of memory.
    Killed,
    /// It was told to stop. Even a status of 0 then says only that it stopped `cleanly`.
    Stopped {
        cleanly: bool,
    },
}

/// One run of one pipeline. It keeps a ledger of its own, which can stand in for events that could not be sent.
pub struct JobObserver {
    sources: [Source; 2],
    writer: EventWriter,
    lines: LineCounts,
    lines_at_last_batch: u64,
    /// All of the data has passed, so a destination that exits has not merely stopped reading.
    has_data_ended: bool,
    ledger: Tracker,
    ledger_source: Source,
}

struct EventWriter {
    job: Job,
    pipeline: PipelineId,
    run: String,
    parent: Option<TraceParent>,
    system: System,
    /// Records not yet written, by the hash of their stream, with the time of the first.
    open: BTreeMap<u64, (Emission<'static>, Time)>,
    /// The streams that have had records since the last batch.
    moved: BTreeSet<StreamName<'static>>,
    out: Vec<u8>,
    shows_records: bool,
    shows_checkpoints: bool,
    /// How the output itself says that the run went.
    stated: Option<(Outcome, Fate)>,
    /// The output has given an error since the job last began anew.
    explained: bool,
}

impl JobObserver {
    pub fn start(job: Job, pipeline: PipelineId, run: String, parent: Option<TraceParent>, now: Time) -> JobObserver {
        let reply = if job.is_destination() { Format::Destination } else { Format::Auto };
        let source = |format| Source::new(0, Naming { format, ..Naming::default() });
        let mut writer = EventWriter {
            job,
            pipeline,
            run,
            parent,
            system: System::NATIVE,
            open: BTreeMap::new(),
            moved: BTreeSet::new(),
            out: Vec::new(),
            shows_records: false,
            shows_checkpoints: false,
            stated: None,
            explained: false,
        };
        writer.write(Kind::Start { serial: true, part: job == Job::Loader, parent }, now);
        JobObserver {
            sources: [source(Format::Auto), source(reply)],
            writer,
            lines: LineCounts::default(),
            lines_at_last_batch: 0,
            has_data_ended: false,
            ledger: Tracker::new(Settings::default()),
            ledger_source: source(Format::Native),
        }
    }

    /// Returns the first few problems, each with its offset in that channel.
    pub fn read(&mut self, channel: Channel, input: Input<'_>, now: Time) -> Vec<(u64, Problem)> {
        self.has_data_ended |= matches!((channel, input), (Channel::Data, Input::End));
        let source = &mut self.sources[channel as usize];
        let writer = &mut self.writer;
        source.read(input, self.ledger.settings.limits.line_bytes, |event, _, _| {
            writer.take(event, now);
            Ok(())
        });
        let counts = source.take_counts();
        self.lines.add(counts);
        self.lines_at_last_batch += if matches!(channel, Channel::Reply) { counts.lines } else { 0 };
        let problems = source.take_problems();
        if writer.job.is_destination() && matches!(channel, Channel::Data) && !problems.is_empty() {
            writer.write(Kind::Uncounted, now);
        }
        problems
    }

    /// Reports where a pipe's time went. A sync has data to move until its source ends, so every wait counts.
    pub fn time(&mut self, phases: &[(&'static str, Duration)], now: Time) {
        let count = self.lines.lines - std::mem::replace(&mut self.lines_at_last_batch, self.lines.lines);
        let phases = phases.iter().map(|(phase, time)| ((*phase).into(), *time)).collect();
        let streams = std::mem::take(&mut self.writer.moved).into_iter().collect();
        let batch = Batch { count: Some(count), streams, phases, backlog: Backlog::Certain, ..Batch::default() };
        self.writer.write(Kind::Batch(batch), now);
    }

    /// Says that the job is still running, and promises to say so again. A loader cannot promise that for the steps
    /// that Meltano runs before and after it.
    pub fn pulse(&mut self, now: Time) {
        let state = if self.writer.job == Job::Loader { ServiceState::Working } else { ServiceState::Streaming };
        self.writer.write(Kind::Service(state), now);
    }

    /// The events since the last call, as JSON lines.
    pub fn take_events(&mut self, now: Time) -> Vec<u8> {
        self.writer.flush(None);
        let events = std::mem::take(&mut self.writer.out);
        self.ledger.read(&mut self.ledger_source, Input::Bytes(&events), Clock::Live { now, written: now });
        events
    }

    /// The event that says that some of the run's records were not counted.
    pub fn uncounted_event(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let pipeline = Some(self.writer.pipeline.as_str().into());
        let run = Some(self.writer.run.as_str().into());
        Event { pipeline, run, ..Event::new(System::NATIVE, None, Kind::Uncounted) }.encode(&mut out);
        out
    }

    /// The run's totals as of the last [`JobObserver::take_events`]. They make up for any events that never arrived.
    pub fn totals(&mut self, now: Time) -> Vec<u8> {
        let later = std::mem::take(&mut self.writer.out);
        let views = self.ledger.views();
        for stream in views.iter().flat_map(|view| &view.streams) {
            let rejected = stream.dropped_by_reason.get("rejected").copied().unwrap_or(0);
            let totals = Totals {
                stream: StreamName::new(stream.namespace.as_deref().map(Into::into), stream.name.as_str().into()),
                emitted: stream.records.emitted.unwrap_or(0),
                committed: stream.records.committed,
                filtered: stream.records.dropped.unwrap_or(0).saturating_sub(rejected),
                rejected,
                bytes_emitted: stream.bytes.emitted,
                bytes_committed: stream.bytes.committed,
            };
            self.writer.write(Kind::Totals(totals), now);
        }
        if views.iter().any(|view| view.records.exact == Some(false)) && self.writer.shows_records {
            self.writer.write(Kind::Uncounted, now);
        }
        std::mem::replace(&mut self.writer.out, later)
    }

    /// Ends the run as its exit says, unless its own output said that it did not complete.
    pub fn end(&mut self, exit: Exit, now: Time) {
        let writer = &mut self.writer;
        writer.flush(None);
        let stated = writer.stated.map(|(outcome, _)| outcome);
        let outcome = match exit {
            Exit::Success => stated.unwrap_or(Outcome::Completed),
            Exit::Failure(_) | Exit::Killed if stated != Some(Outcome::Cancelled) => Outcome::Failed,
            _ => Outcome::Cancelled,
        };
        let error = match exit {
            Exit::Stopped { .. } | Exit::Killed if !(writer.explained && stated == Some(Outcome::Cancelled)) => {
                Some(ReportedError::of_process("signal", ErrorClass::Killed))
            }
            Exit::Failure(status) if !writer.explained => Some(ReportedError {
                side: Some(if writer.job.is_destination() { Side::Storage } else { Side::Process }),
                class: ErrorClass::Crashed,
                ..ReportedError::new(format!("exit_{status}"))
            }),
            _ => None,
        };
        error.into_iter().for_each(|error| writer.write(error.into(), now));
        let owns_pipe = writer.job == Job::Whole && !writer.shows_records;
        // A tap repeats no state that is unchanged, so a run with nothing new has none after the rows that it read again.
        let has_loaded_all = writer.job == Job::Loader && self.has_data_ended;
        let pending = match (exit, writer.stated) {
            (Exit::Failure(_) | Exit::Killed | Exit::Stopped { cleanly: false }, _) => Fate::Abandoned,
            (Exit::Success, Some((Outcome::Completed, fate))) => fate,
            (Exit::Success, None) if owns_pipe || has_loaded_all => Fate::Committed,
            // A destination that ends well, or is stopped in good order, may have written the rest without saying so.
            _ => Fate::Unknown,
        };
        writer.write(Kind::End { outcome, pending }, now);
    }

    /// The counts of lines, and the pipelines, as of the last [`JobObserver::take_events`].
    pub fn report(&mut self, now: Time) -> (LineCounts, Vec<PipelineView>) {
        self.ledger.tick(now, |_| Default::default());
        (self.lines, self.ledger.views())
    }
}

impl EventWriter {
    #[inline]
    fn take(&mut self, event: &Event<'_, '_>, now: Time) {
        if event.system != System::NATIVE {
            self.system = event.system;
        }
        match &event.kind {
            Kind::Records(records) => return self.add(records, now),
            Kind::Checkpoint(marker) => {
                self.shows_checkpoints = true;
                self.flush(if let Scope::Stream(stream) = &marker.scope { Some(stream.hash()) } else { None });
            }
            // Any JSON that a destination prints looks like a Singer acknowledgement.
            Kind::Commit { .. } if !self.shows_checkpoints => return,
            Kind::Commit { .. } => {}
            Kind::Start { .. } => return self.begin_anew(now),
            Kind::End { outcome, pending } => return self.stated = Some((*outcome, *pending)),
            // The job's own pulse says as much.
            Kind::Service(ServiceState::Working) if event.system.commits_rarely() => return,
            Kind::Error(error) if !error.harmless => {
                self.flush(None);
                self.explained = true;
                // A connector reports an error only when it gives up, which a pipe's exit status can hide.
                if matches!(event.system, System::AIRBYTE | System::SINGER) {
                    self.stated.take_if(|(outcome, _)| *outcome == Outcome::Completed);
                    self.stated.get_or_insert((Outcome::Failed, Fate::Unknown));
                }
                // Either connector's messages can be in a whole job's output, and they look alike.
                if self.job == Job::Whole && event.system == System::AIRBYTE && event.run.is_none() {
                    return self.write(ReportedError { side: None, ..(**error).clone() }.into(), now);
                }
            }
            _ => self.flush(None),
        }
        self.write(event.kind.clone(), now);
    }

    /// The job tries again. What a failed try left pending is abandoned, so that a later success does not commit it.
    fn begin_anew(&mut self, now: Time) {
        self.explained = false;
        if self.stated.take().is_some_and(|(outcome, _)| outcome != Outcome::Completed) && !self.shows_records {
            self.flush(None);
            self.write(Kind::Start { serial: true, part: false, parent: self.parent }, now);
        }
    }

    #[inline]
    fn add(&mut self, records: &Emission<'_>, now: Time) {
        self.shows_records |= records.commits_shown;
        let key = records.stream.hash() ^ u64::from(!records.commits_shown);
        let Some((open, _)) = self.open.get_mut(&key) else {
            if self.open.len() >= MAX_OPEN_STREAMS {
                self.flush(None);
            }
            if self.moved.len() < MAX_SPAN_STREAMS && !records.stream.name.is_empty() {
                self.moved.insert(records.stream.kept());
            }
            self.open.insert(key, (records.owned(), now));
            return;
        };
        open.count = open.count.saturating_add(records.count);
        open.changed = open.changed.saturating_add(records.changed);
        open.bytes = open.bytes.zip(records.bytes).map(|(sum, more)| sum.saturating_add(more));
        open.source_time = open.source_time.into_iter().chain(records.source_time).min();
    }

    /// Writes the open records of one stream, or of all.
    fn flush(&mut self, stream: Option<u64>) {
        let due: Vec<_> = match stream {
            Some(stream) => self.open.remove(&stream).into_iter().collect(),
            None => std::mem::take(&mut self.open).into_values().collect(),
        };
        due.into_iter().for_each(|(records, first)| self.write(Kind::Records(records), first));
    }

    fn write(&mut self, kind: Kind<'_>, time: Time) {
        let pipeline = Some(self.pipeline.as_str().into());
        let run = Some(self.run.as_str().into());
        Event { pipeline, run, ..Event::new(self.system, Some(time), kind) }.encode(&mut self.out);
    }
}
