//! Writes any event as a native one, with its ids and states hashed and every other key gone.

use std::time::Duration;

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::MARKER;
use crate::types::error::ErrorClass;
use crate::types::event::{Backlog, Emission, Event, Fate, Kind, Marker, PhaseTimes, Scope};
use crate::types::name::StreamName;
use crate::types::system::System;
use crate::types::worker::WorkerReport;

impl Event<'_, '_> {
    /// Appends this event as one line.
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        // Writing to memory cannot fail, and every key is a string.
        let _ = serde_json::to_writer(&mut *out, &Native(self));
        out.push(b'\n');
    }
}

struct Native<'e, 'a>(&'e Event<'a, 'e>);

impl Serialize for Native<'_, '_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let event = self.0;
        let mut out = FieldWriter(out.serialize_map(None)?);
        out.kind(&event.kind)?;
        out.maybe("pipeline", event.pipeline.as_ref())?;
        out.maybe("system", Some(event.system).filter(|system| *system != System::NATIVE))?;
        out.maybe("run", event.run.as_ref())?;
        out.maybe("time", event.time)?;
        out.0.end()
    }
}

struct FieldWriter<M>(M);

impl<M: SerializeMap> FieldWriter<M> {
    fn put(&mut self, key: &str, value: impl Serialize) -> Result<&mut Self, M::Error> {
        self.0.serialize_entry(key, &value).map(|()| self)
    }

    fn maybe(&mut self, key: &str, value: Option<impl Serialize>) -> Result<&mut Self, M::Error> {
        match value {
            Some(value) => self.put(key, value),
            None => Ok(self),
        }
    }

    fn stream(&mut self, stream: &StreamName<'_>) -> Result<&mut Self, M::Error> {
        self.maybe("stream", Some(&stream.name).filter(|name| !name.is_empty()))?
            .maybe("stream_namespace", stream.namespace.as_ref())
    }

    fn hash(&mut self, key: &str, hash: Option<impl Into<u64>>) -> Result<&mut Self, M::Error> {
        self.maybe(key, hash.map(|hash| format!("xxh3:{:016x}", hash.into())))
    }

    fn marker(&mut self, marker: &Marker<'_>) -> Result<&mut Self, M::Error> {
        self.hash("id", marker.key.id)?.hash("state", marker.key.state)?.maybe("count", marker.count)?;
        match &marker.scope {
            Scope::All => Ok(self),
            Scope::Stream(stream) => self.stream(stream),
            Scope::Listed(streams) => self.put("streams", streams.iter().map(StreamItem).collect::<Vec<_>>()),
        }
    }

    fn kind(&mut self, kind: &Kind<'_>) -> Result<&mut Self, M::Error> {
        match kind {
            Kind::Records(Emission { stream, count, bytes, source_time, changed, commits_shown }) => self
                .put(MARKER, "records")?
                .stream(stream)?
                .put("count", count)?
                .maybe("bytes", *bytes)?
                .maybe("source_time", *source_time)?
                .maybe("changed", (*changed > 0).then_some(changed))?
                .maybe("commits_shown", (!commits_shown).then_some(false)),
            Kind::Totals(totals) => self
                .put(MARKER, "totals")?
                .stream(&totals.stream)?
                .put("emitted", totals.emitted)?
                .maybe("committed", totals.committed)?
                .put("filtered", totals.filtered)?
                .put("rejected", totals.rejected)?
                .maybe("bytes_emitted", totals.bytes_emitted)?
                .maybe("bytes_committed", totals.bytes_committed),
            Kind::Uncounted => self.put(MARKER, "uncounted"),
            Kind::Loss { loss, stream, count } => {
                self.put(MARKER, "loss")?.put("code", loss)?.stream(stream)?.maybe("count", *count)
            }
            Kind::Dropped { stream, count, reason } => {
                self.put(MARKER, "dropped")?.stream(stream)?.put("count", count)?.put("reason", reason)
            }
            Kind::Checkpoint(marker) => self.put(MARKER, "checkpoint")?.marker(marker),
            Kind::Commit { marker, rejected, stored } => self
                .put(MARKER, "commit")?
                .marker(marker)?
                .maybe("rejected", (*rejected > 0).then_some(rejected))?
                .maybe("stored", *stored),
            Kind::Written { stream, count, bytes, exact } => self
                .put(MARKER, "written")?
                .stream(stream)?
                .put("count", count)?
                .maybe("bytes", *bytes)?
                .maybe("exact", (!exact).then_some(false)),
            Kind::Flush(flush) => self
                .put(MARKER, "flush")?
                .hash("sequence", Some(flush.sequence))?
                .put("after", flush.after)?
                .put("through", flush.through)?
                .put("count", flush.count)?
                .maybe("bytes", flush.bytes),
            Kind::Retry => self.put(MARKER, "retry"),
            Kind::Batch(batch) => {
                self.put(MARKER, "batch")?.maybe("count", batch.count)?.maybe("bytes", batch.bytes)?;
                let streams: Vec<_> = batch.streams.iter().map(StreamItem).collect();
                self.maybe("streams", Some(streams).filter(|streams| !streams.is_empty()))?;
                self.put("phases_ms", PhaseMillis(&batch.phases))?;
                match batch.backlog {
                    Backlog::Unstated => &mut *self,
                    Backlog::Certain => self.put("backlog", true)?,
                    Backlog::Lag(None) => self.put("backlog", false)?,
                    Backlog::Lag(Some(lag)) => self.put("lag_ms", millis(lag))?,
                };
                self.maybe("storage_untimed", batch.storage_untimed.then_some(true))?
                    .maybe("partial", batch.partial.then_some(true))
            }
            Kind::Span(timing) => self
                .put(MARKER, "span")?
                .put("name", &timing.name)?
                .hash("id", timing.id)?
                .hash("parent", timing.parent)?
                .put("duration_ms", millis(timing.duration)),
            Kind::Lag { seconds } => self.put(MARKER, "lag")?.put("seconds", seconds),
            Kind::Position { head, committed } => {
                self.put(MARKER, "position")?.maybe("head", *head)?.maybe("committed", *committed)
            }
            Kind::Heartbeat => self.put(MARKER, "heartbeat"),
            // The text stays behind, since encoded events are sent and journalled.
            Kind::Error(error) => self
                .put(MARKER, "error")?
                .put("code", &error.code)?
                .maybe("side", error.side)?
                .maybe("class", Some(error.class).filter(|class| *class != ErrorClass::Unknown))?
                .maybe("stream", error.subject.as_ref())?
                .maybe("harmless", error.harmless.then_some(true)),
            Kind::Start { serial, part, parent } => self
                .put(MARKER, "start")?
                .maybe("serial", serial.then_some(true))?
                .maybe("part", part.then_some(true))?
                .maybe("traceparent", parent.map(|parent| parent.to_string())),
            Kind::End { outcome, pending } => self
                .put(MARKER, "end")?
                .put("status", outcome)?
                .maybe("pending", (*pending != Fate::of(*outcome)).then_some(pending)),
            Kind::Progress(progress) => self
                .put(MARKER, "progress")?
                .stream(progress.stream.as_ref().unwrap_or(&StreamName::default()))?
                .maybe("done", progress.done)?
                .maybe("estimate", progress.estimate)?
                .maybe("status", progress.state),
            Kind::Service(state) => self.put(MARKER, "service")?.put("status", state),
            Kind::NearMiss(miss) => self.put(MARKER, "near_miss")?.put("kind", miss.kind)?.put("key", &miss.key),
            Kind::Dataflow(report) => self.put(MARKER, "dataflow")?.put("report", report),
        }
    }
}

struct StreamItem<'s, 'a>(&'s StreamName<'a>);

impl Serialize for StreamItem<'_, '_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut out = FieldWriter(out.serialize_map(None)?);
        out.stream(self.0)?;
        out.0.end()
    }
}

struct PhaseMillis<'p, 'a>(&'p PhaseTimes<'a>);

impl Serialize for PhaseMillis<'_, '_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(name, time)| (name, millis(*time))))
    }
}

fn millis(span: Duration) -> f64 {
    span.as_nanos() as f64 / 1e6
}

impl WorkerReport {
    /// This report as a native event, on one line.
    pub fn into_event(self, pipeline: &str) -> Vec<u8> {
        let mut line = Vec::new();
        let event = Event::new(System::TIMELY, None, Kind::Dataflow(Box::new(self)));
        Event { pipeline: Some(pipeline.into()), ..event }.encode(&mut line);
        line
    }
}
