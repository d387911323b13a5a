//! Spans rebuilt from events, at the times when the work really happened.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use crate::compare::view::{Comparison, RowVerdict};
use crate::incident::view::Incident;
use crate::ledger::{Committed, RunEnding, RunSpan};
use crate::read::naming::Workload;
use crate::types::error::Cause;
use crate::types::event::Batch;
use crate::types::name::{PipelineId, StreamName};
use crate::types::settings::Tracing;
use crate::types::status::Outcome;
use crate::types::system::System;
use crate::types::time::Time;
use crate::types::trace_context::{MAX_SPAN_STREAMS, SpanRef};
use crate::types::work::{Work, phase_of};

#[derive(Debug)]
pub(crate) struct KeptSpan {
    pub name: String,
    pub id: Option<u64>,
    pub parent: Option<u64>,
    pub end: Time,
    pub duration: Duration,
    /// Its self time.
    pub own: Duration,
}

/// A pipeline may spend this many seconds of its allowance at once.
const BURST_SECONDS: f64 = 10.0;

const PHASE: &str = "lagline.phase";

/// Whose spans they are.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    pub pipeline: PipelineId,
    pub system: System,
    pub workload: Option<Arc<Workload>>,
}

/// One tree of spans, parents before children. Its root may be the child of a span that is sent apart.
#[derive(Clone, Debug)]
pub struct Trace {
    pub resource: Arc<Resource>,
    pub id: u128,
    pub spans: Vec<Span>,
    /// The run that it belongs to, if that run's trace had no room for it.
    pub link: Option<SpanRef>,
}

impl Trace {
    pub(crate) fn put_under(&mut self, parent: SpanRef) {
        self.id = parent.trace();
        self.spans.iter_mut().take(1).for_each(|root| root.parent = Some(parent.span));
    }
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
    /// What went wrong, in a few words that hold no text of the pipeline's.
    pub failure: Option<String>,
    /// What it added to its phase's histogram, or without a phase to that of commit latency.
    pub(crate) observed: Option<Duration>,
    pub attributes: Vec<(&'static str, Attribute)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    Text(String),
    Texts(Vec<String>),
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
        Trace { resource, id: self.id, spans: self.spans, link: None }
    }

    /// The first span that it will build.
    pub fn root(&self) -> SpanRef {
        SpanRef::new(self.id, self.span_id(0))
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
            failure: None,
            observed: None,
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
            .streams(&batch.streams)
            .lag(lag)
            .text("lagline.run", run);
        for (name, time) in phases {
            lead = lead.saturating_sub(*time);
            let name = crate::types::labelled::fit(name);
            let span = self.push(name.to_owned().into(), end.minus(lead), *time);
            span.observed = Some(*time);
            span.text(PHASE, Some(name)).set("lagline.synthetic", Some(Attribute::Flag(true))).lead = lead;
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
            span.observed = Some(kept.own);
            span.text(PHASE, Some(phase_of(&kept.name)));
            ids.extend(kept.id.map(|id| (id, span.id)));
        }
    }

    pub fn commit(&mut self, commit: &Committed, streams: &[StreamName<'_>], run: Option<&str>) {
        self.push("commit".into(), commit.at, commit.at.elapsed(commit.opened))
            .set("lagline.records", Some(Attribute::Count(commit.tally.records)))
            .set("lagline.rejected", (commit.rejected > 0).then_some(Attribute::Count(commit.rejected)))
            .streams(streams)
            .lag(commit.lag)
            .text("lagline.run", run)
            .observed = commit.latency;
    }

    /// A run that declared its start has had its ids since then.
    pub fn run(&mut self, run: &RunSpan, cause: Option<&Cause>) {
        let (outcome, failed) = match run.ending {
            RunEnding::Stated(outcome) => (Some(outcome.as_str()), outcome == Outcome::Failed),
            RunEnding::Abandoned => (Some("abandoned"), true),
            RunEnding::Ongoing => (None, false),
        };
        let cause = cause.filter(|_| run.ending != RunEnding::Stated(Outcome::Completed));
        let name = if run.trace.as_ref().is_some_and(|trace| trace.is_step) { "step" } else { "run" };
        let span = self
            .push(name.into(), run.ended, run.ended.elapsed(run.started))
            .text("lagline.outcome", outcome)
            .set("lagline.ongoing", outcome.is_none().then_some(Attribute::Flag(true)))
            .set("lagline.records", run.committed.map(Attribute::Count))
            .set("lagline.abandoned", (run.abandoned > 0).then_some(Attribute::Count(run.abandoned)))
            .streams(&run.streams)
            .cause(cause)
            .text("lagline.run", run.id.as_deref());
        span.failure = failed.then(|| cause.map_or_else(|| outcome.unwrap_or_default().to_owned(), in_brief));
        if let Some(trace) = &run.trace {
            (span.id, span.parent) = (trace.own.span, trace.parent);
            self.id = trace.own.trace();
        }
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
            .cause(cause)
            .set("lagline.restarts", Some(Attribute::Count(incident.restarts)))
            .set("lagline.records", incident.records_caught_up.map(Attribute::Count))
            .set("lagline.ongoing", incident.recovered.is_none().then_some(Attribute::Flag(true)))
            .failure = Some(cause.map_or_else(|| incident.status.as_str().to_owned(), in_brief));
    }

    pub fn comparison(&mut self, found: &Comparison, end: Time) {
        let count = |count: Option<u64>| count.map(Attribute::Count);
        self.push("compare".into(), end, end.elapsed(found.as_of.unwrap_or(end)))
            .text("lagline.stream", Some(&found.table))
            .text("lagline.verdict", Some(found.verdict.into()))
            .set("lagline.rows", count(found.rows))
            .set("lagline.rows_missing", count(found.missing))
            .set("lagline.rows_extra", count(found.extra))
            .set("lagline.rows_changed", count(found.changed))
            .set("lagline.rows_overdue", count(found.overdue))
            .failure = (found.verdict != RowVerdict::Matches).then(|| found.reason.clone());
    }

    pub fn error(&mut self, cause: &Cause, harmless: bool, at: Time, run: Option<&str>) {
        self.push("error".into(), at, Duration::ZERO)
            .cause(Some(cause))
            .set("lagline.harmless", harmless.then_some(Attribute::Flag(true)))
            .text("lagline.run", run)
            .failure = Some(in_brief(cause));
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

    fn streams(&mut self, streams: &[StreamName<'_>]) -> &mut Span {
        let names = streams.iter().take(MAX_SPAN_STREAMS).map(|stream| stream.kept().to_string());
        let only = streams.first().filter(|_| streams.len() == 1);
        self.text("lagline.stream", only.map(|stream| &*stream.name))
            .text("lagline.stream_namespace", only.and_then(|stream| stream.namespace.as_deref()))
            .set("lagline.streams", (!streams.is_empty()).then(|| Attribute::Texts(names.collect())))
    }

    /// An error's text is left out, whatever the config says.
    fn cause(&mut self, cause: Option<&Cause>) -> &mut Span {
        let Some(cause) = cause else { return self };
        self.text("error.type", cause.code.as_deref())
            .text("lagline.side", cause.side.map(|side| side.to_string()).as_deref())
            .text("lagline.class", Some(&cause.class.to_string()))
            .text("lagline.subject", cause.subject.as_deref())
            .text("lagline.where", cause.place.as_deref().filter(|place| !place.is_empty()))
    }

    pub(crate) fn phase(&self) -> Option<&str> {
        match self.attributes.iter().find(|(key, _)| *key == PHASE)? {
            (_, Attribute::Text(phase)) => Some(phase),
            _ => None,
        }
    }

    fn lag(&mut self, lag: Option<Duration>) -> &mut Span {
        self.set("lagline.lag_seconds", lag.map(|lag| Attribute::Seconds(lag.as_secs_f64())))
    }
}

/// Such as `storage: unreachable (ECONNREFUSED)`.
fn in_brief(cause: &Cause) -> String {
    let side = cause.side.map(|side| format!("{side}: ")).unwrap_or_default();
    let code = cause.code.as_ref().map(|code| format!(" ({code})")).unwrap_or_default();
    format!("{side}{}{code}", cause.class)
}

/// Traces that wait to be exported.
#[derive(Debug, Default)]
pub struct Outbox {
    pub traces: Vec<Trace>,
    /// Spans left out by the cap.
    pub capped: u64,
}
