//! Spans rebuilt from events, at the times when the work really happened.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use crate::incident::view::Incident;
use crate::ledger::{Committed, Ended};
use crate::read::source::Workload;
use crate::types::event::Batch;
use crate::types::name::PipelineId;
use crate::types::settings::Tracing;
use crate::types::status::Outcome;
use crate::types::system::System;
use crate::types::time::Time;
use crate::types::work::{Work, phase_of};

#[derive(Debug)]
pub(crate) struct KeptSpan {
    pub name: String,
    pub id: Option<u64>,
    pub parent: Option<u64>,
    pub end: Time,
    pub duration: Duration,
}

/// A pipeline may spend this many seconds of its allowance at once.
const BURST_SECONDS: f64 = 10.0;

/// Whose spans they are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    pub pipeline: PipelineId,
    pub system: System,
    pub workload: Option<Arc<Workload>>,
}

/// One tree of spans, parents before children.
#[derive(Clone, Debug)]
pub struct Trace {
    pub resource: Arc<Resource>,
    pub id: u128,
    pub spans: Vec<Span>,
}

#[derive(Clone, Debug)]
pub struct Span {
    pub id: u64,
    pub parent: Option<u64>,
    pub name: Cow<'static, str>,
    /// [`Time::UNKNOWN`] for input with no timestamps.
    pub end: Time,
    pub duration: Duration,
    /// How long before the root's end this one ended.
    pub lead: Duration,
    pub failed: bool,
    pub attributes: Vec<(&'static str, Attribute)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    Text(String),
    Count(u64),
    Seconds(f64),
    Flag(bool),
}

/// A token bucket over one pipeline's spans.
#[derive(Debug, Default)]
pub(crate) struct Sampler {
    spent: f64,
    refilled: Time,
}

impl Sampler {
    /// `busy` is `None` for a failure.
    #[inline]
    pub fn admits(&mut self, tracing: Tracing, spans: usize, busy: Option<Duration>, now: Time) -> bool {
        let Tracing::Capped { per_second, slow } = tracing else { return tracing == Tracing::All };
        if now > self.refilled {
            self.spent = (self.spent - now.elapsed(self.refilled).as_secs_f64() * f64::from(per_second)).max(0.0);
            self.refilled = now;
        }
        let has_room = self.spent < f64::from(per_second) * BURST_SECONDS;
        self.spent += if has_room { spans as f64 } else { 0.0 };
        has_room || busy.is_none_or(|busy| busy >= slow)
    }
}

/// Builds a trace whose ids follow from where its event was read, so that a replay repeats them.
pub(crate) struct Builder {
    id: u128,
    spans: Vec<Span>,
}

impl Builder {
    pub fn new(pipeline: &PipelineId, place: [u64; 3]) -> Builder {
        let seed = xxh3_64_with_seed(place.map(u64::to_le_bytes).as_flattened(), 0);
        Builder { id: xxh3_128_with_seed(pipeline.as_str().as_bytes(), seed).max(1), spans: Vec::new() }
    }

    pub fn finish(self, resource: Arc<Resource>) -> Trace {
        Trace { resource, id: self.id, spans: self.spans }
    }

    fn span_id(&self, seed: u64) -> u64 {
        xxh3_64_with_seed(&self.id.to_le_bytes(), seed).max(1)
    }

    fn push(&mut self, name: Cow<'static, str>, end: Time, duration: Duration) -> &mut Span {
        let id = self.span_id(self.spans.len() as u64);
        let parent = self.spans.first().map(|root| root.id);
        self.spans.push_mut(Span {
            id,
            parent,
            name,
            end,
            duration,
            lead: Duration::ZERO,
            failed: false,
            attributes: Vec::new(),
        })
    }

    /// Only each phase's sum is known, so the children are laid end to end.
    pub fn batch(&mut self, batch: &Batch<'_>, end: Time, lag: Option<Duration>, run: Option<&str>) {
        let mut phases: Vec<_> = batch.phases.iter().collect();
        phases.sort_by_key(|(name, _)| Work::of(name));
        let mut lead = phases.iter().map(|(_, time)| *time).fold(Duration::ZERO, Duration::saturating_add);
        self.push("batch".into(), end, lead)
            .set("lagline.changes", batch.count.map(Attribute::Count))
            .set("lagline.bytes", batch.bytes.map(Attribute::Count))
            .lag(lag)
            .text("lagline.run", run);
        for (name, time) in phases {
            lead = lead.saturating_sub(*time);
            let name = crate::types::labelled::fit(name);
            let span = self.push(name.to_owned().into(), end.minus(lead), *time);
            span.text("lagline.phase", Some(name)).set("lagline.synthetic", Some(Attribute::Flag(true))).lead = lead;
        }
    }

    pub fn tree(&mut self, children_first: Vec<KeptSpan>) {
        let root_end = children_first.last().map_or(Time::UNKNOWN, |root| root.end);
        let mut ids = std::collections::BTreeMap::new();
        for kept in children_first.into_iter().rev() {
            let parent = kept.parent.and_then(|parent| ids.get(&parent).copied());
            let span = self.push(kept.name.clone().into(), kept.end, kept.duration);
            span.parent = parent.or(span.parent);
            span.lead = root_end.elapsed(kept.end);
            span.text("lagline.phase", Some(phase_of(&kept.name)));
            ids.extend(kept.id.map(|id| (id, span.id)));
        }
    }

    pub fn commit(&mut self, commit: &Committed, run: Option<&str>) {
        let stream = commit.stream.as_ref();
        self.push("commit".into(), commit.at, commit.at.elapsed(commit.opened))
            .set("lagline.records", Some(Attribute::Count(commit.tally.records)))
            .set("lagline.rejected", (commit.rejected > 0).then_some(Attribute::Count(commit.rejected)))
            .text("lagline.stream", stream.map(|stream| &*stream.name))
            .text("lagline.stream_namespace", stream.and_then(|stream| stream.namespace.as_deref()))
            .lag(commit.lag)
            .text("lagline.run", run);
    }

    pub fn run(&mut self, run: &Ended) {
        self.push("run".into(), run.ended, run.ended.elapsed(run.started))
            .text("lagline.outcome", Some(run.outcome.as_str()))
            .set("lagline.records", run.committed.map(Attribute::Count))
            .set("lagline.abandoned", (run.abandoned > 0).then_some(Attribute::Count(run.abandoned)))
            .text("lagline.run", run.id.as_deref())
            .failed = run.outcome == Outcome::Failed;
    }

    /// One that has not recovered ends at `now`.
    pub fn incident(&mut self, incident: &Incident, now: Time) {
        let cause = incident.cause.as_ref();
        self.push("incident".into(), incident.recovered.unwrap_or(now), incident.length(now))
            .set("lagline.summary", Some(Attribute::Text(incident.summary.clone())))
            .text("lagline.status", Some(incident.status.as_str()))
            .text("lagline.held_up_by", Some(incident.held_up_by.as_str()))
            .set("lagline.peak_lag_seconds", incident.peak_lag_seconds.map(Attribute::Seconds))
            .text("lagline.peak_lag_quality", Some(incident.peak_lag_quality.as_str()))
            .text("lagline.side", cause.and_then(|cause| cause.side).map(|side| side.to_string()).as_deref())
            .text("lagline.class", cause.map(|cause| cause.class.to_string()).as_deref())
            .text("error.type", cause.and_then(|cause| cause.code.as_deref()))
            .set("lagline.restarts", Some(Attribute::Count(incident.restarts)))
            .set("lagline.records", incident.records_caught_up.map(Attribute::Count))
            .set("lagline.ongoing", incident.recovered.is_none().then_some(Attribute::Flag(true)))
            .failed = true;
    }

    pub fn error(&mut self, code: &str, at: Time, run: Option<&str>) {
        self.push("error".into(), at, Duration::ZERO).text("error.type", Some(code)).text("lagline.run", run).failed =
            true;
    }
}

impl Span {
    fn set(&mut self, key: &'static str, value: Option<Attribute>) -> &mut Span {
        self.attributes.extend(value.map(|value| (key, value)));
        self
    }

    fn text(&mut self, key: &'static str, text: Option<&str>) -> &mut Span {
        self.set(key, text.map(|text| Attribute::Text(crate::types::name::shortened(text).into_owned())))
    }

    fn lag(&mut self, lag: Option<Duration>) -> &mut Span {
        self.set("lagline.lag_seconds", lag.map(|lag| Attribute::Seconds(lag.as_secs_f64())))
    }
}

/// Traces that wait to be exported.
#[derive(Debug, Default)]
pub struct Outbox {
    pub traces: Vec<Trace>,
    /// Spans left out by the cap.
    pub capped: u64,
}
