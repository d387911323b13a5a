//! One pipeline's state, and how each event changes it.

mod budget;
mod history;
mod nesting;
mod phases;
pub(crate) mod polled;
mod progress;
mod report;
pub(crate) mod tracker;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::history::History;
use self::nesting::Nesting;
use self::phases::Phases;
use self::progress::Reads;
use crate::dataflow::Dataflows;
use crate::diagnose::assessment::Assessments;
use crate::diagnose::bottleneck::{Sample, Window};
use crate::diagnose::life::Life;
use crate::diagnose::status::LastRuling;
use crate::diagnose::streak::Setback;
use crate::diagnose::transitions::Transitions;
use crate::lag::{ABSURD_LAG, Lag, NORMAL_LAG};
use crate::ledger::{Allowance, Committed, Ended, Ledger, Origin, Posting, Tally};
use crate::read::source::{CurrentFile, Workload};
use crate::trace::{Builder, Outbox, Resource, Sampler};
use crate::types::error::{Cause, ReportedError};
use crate::types::event::{
    Backlog, Batch, Event, Fate, Kind, Marker, NumberedFlush, Scope, ServiceState, Timing, Totals,
};
use crate::types::finding::{Finding, FindingCode, Findings};
use crate::types::histogram::Histogram;
use crate::types::labelled::{self, Labelled};
use crate::types::name::{PipelineId, StreamName};
use crate::types::settings::{Expectations, Settings, Tracing};
use crate::types::status::Outcome;
use crate::types::status::Status;
use crate::types::system::System;
use crate::types::time::Time;
use crate::types::words::{counted, grouped};
use crate::types::work::{Effort, Work, phase_of};
use crate::view::Batches;

/// Clocks on different machines differ by this much without anything being wrong.
const TOLERATED_SKEW: Duration = Duration::from_secs(5);

/// What an event is applied with.
pub(crate) struct Context<'a> {
    pub id: &'a PipelineId,
    pub workload: Option<&'a Arc<Workload>>,
    pub settings: &'a Settings,
    pub allowance: Allowance,
    pub origin: Origin,
    /// The log, and the process within a merged one. All posts share one.
    pub witness: u64,
    /// Where in its input the event stands.
    pub place: u64,
    /// Tells apart the events of one line.
    pub ordinal: u64,
    /// The agent's clock. `None` for saved input.
    pub arrival: Option<Time>,
    /// `None` for what no log said.
    pub line: Option<LinePlace<'a>>,
    /// The system that is being polled, if this is no event.
    pub poller: Option<System>,
    pub outbox: &'a mut Outbox,
}

/// Where in which file an event stands.
#[derive(Clone, Copy)]
pub(crate) struct LinePlace<'a> {
    pub file: &'a CurrentFile,
    pub offset: u64,
}

impl Context<'_> {
    fn describe_place(&self) -> String {
        let describe = |line: LinePlace<'_>| line.file.describe(line.offset, self.workload.map(Arc::as_ref));
        self.line.map(describe).unwrap_or_default()
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Pipeline {
    /// As its events state it.
    system: System,
    pub ledger: Ledger,
    commit_latency: Histogram,
    batches: Batches,
    write_retries: Option<u64>,
    phases: Phases,
    nesting: Nesting,
    window: Window,
    lag: Lag,
    life: Life,
    last_ruling: LastRuling,
    transitions: Transitions,
    errors: Labelled,
    reads: Reads,
    runs: RunHistory,
    pub findings: Findings,
    /// As of the last tick. The pollers' own states are kept with their inputs.
    #[serde(skip)]
    pub assessments: Assessments,
    dataflows: Option<Box<Dataflows>>,
    /// The container that spoke last, if it was one.
    pub workload: Option<Arc<Workload>>,
    /// Its pods have all left this node, so its lag and status are another agent's to tell.
    pub departed: bool,
    /// When this agent first knew that it is expected.
    expected_since: Time,
    #[serde(skip)]
    history: History,
    /// The moment that the status was last judged at.
    clock: Time,
    /// When an event last arrived, by the agent's clock, and through which input.
    pub heard: Time,
    pub last_input: u64,
    #[serde(skip)]
    pub expectations: Expectations,
    #[serde(skip)]
    sampler: Sampler,
    #[serde(skip)]
    resource: Option<Arc<Resource>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RunHistory {
    /// A run has said that it started or ended. A pipeline that only streams has no runs to report.
    declared: bool,
    completed: u64,
    failed: u64,
    cancelled: u64,
    last: Option<Ended>,
    last_success: Time,
    /// Nothing has happened since the last run ended.
    resting: bool,
    /// Why the run before this one went wrong, until there is progress.
    earlier_cause: Option<Cause>,
}

impl Pipeline {
    pub fn apply(&mut self, event: &Event<'_, '_>, cx: &mut Context<'_>) {
        let stated = cx.origin.time;
        match cx.arrival {
            None => self.replay_until(stated),
            Some(arrival) if stated > arrival => {
                cx.origin.time = arrival;
                if stated.elapsed(arrival) > TOLERATED_SKEW {
                    self.note_skew("Events are stamped in the future, and were moved back to their arrival.");
                }
            }
            Some(arrival) if arrival.elapsed(stated) > ABSURD_LAG => {
                cx.origin.time = arrival;
                self.note_skew("Events are stamped over ten years ago, and were moved up to their arrival.");
            }
            Some(_) => {}
        }
        let now = cx.origin.time;
        if event.system != self.system && event.system != System::NATIVE {
            self.system = event.system;
        }
        if self.workload.as_ref() != cx.workload {
            self.workload = cx.workload.cloned();
            self.resource = None;
        }
        let at = Posting { run: event.run.as_deref(), origin: cx.origin, witness: cx.witness, allowance: cx.allowance };
        let first_event = !std::mem::replace(&mut self.life.seen, true);
        self.life.last_event = self.life.last_event.max(now);
        self.life.processes.hear(cx.witness, now);
        if !matches!(event.kind, Kind::Error(_) | Kind::Service(ServiceState::Standby | ServiceState::Stopped)) {
            self.life.last_sign = self.life.last_sign.max(now);
        }
        self.ledger.hear(at);
        match &event.kind {
            Kind::Records(records) => {
                let age = records.source_time.map_or(Duration::ZERO, |written| self.age_at_source(written, stated));
                self.lag.knows_source_times |= records.source_time.is_some();
                let oldest = if now == Time::UNKNOWN { now } else { now.minus(age) };
                self.lag.late_records = (age > NORMAL_LAG).then_some(oldest);
                self.ledger.emit(at, records, oldest);
                self.data_moved(records.count, now);
                if records.count > 0 && self.life.backlog_since == Time::UNKNOWN {
                    self.life.backlog_since = now;
                }
            }
            Kind::Dropped { stream, count, reason } => {
                self.ledger.drop_records(at, stream, *count, reason);
                self.note_if_drained();
            }
            Kind::Checkpoint(marker) => self.checkpoint(marker, at, cx),
            Kind::Totals(totals) => {
                self.state_totals(totals, at);
                self.note_if_drained();
            }
            Kind::Uncounted => self.ledger.note_uncounted(at),
            Kind::Commit { marker, rejected, stored } => {
                // Destinations differ on whether their count includes what they rejected.
                if let Some((sent, stored)) =
                    marker.count.zip(*stored).filter(|(sent, stored)| sent != stored && *sent != stored + rejected)
                {
                    self.note_mismatch(marker, format!("The destination counted {} for a state that the source gave {}. Records may be lost or doubled between them.", counted(stored, "record"), grouped(sent)));
                }
                if let Some(committed) = self.ledger.commit(at, marker, *rejected) {
                    self.committed(&committed, at.run, cx);
                }
            }
            Kind::Written { stream, count, bytes, exact } => {
                let tally = Tally { records: *count, bytes: bytes.unwrap_or(0), oldest: Time::UNKNOWN };
                self.ledger.write(at, stream, tally, bytes.is_some(), *exact);
                self.data_moved(*count, now);
                self.life.commit(now);
                self.wrote(*exact);
            }
            Kind::Retry => *self.write_retries.get_or_insert(0) += 1,
            Kind::Flush(flush) => self.flush(flush, at),
            Kind::Batch(batch) => self.batch(batch, at.run, cx),
            Kind::Span(timing) => self.span(timing, cx),
            Kind::Lag { seconds } => self.reported_lag(*seconds, now),
            Kind::Position { head, committed } => self.position(*head, *committed, now),
            Kind::Heartbeat => {
                self.life.heartbeat(now);
                self.lag.caught_up(now);
            }
            // The run around it reports the same failure, and knows more of it.
            Kind::Error(_) if self.ledger.is_enclosed(at) => {}
            Kind::Error(error) => self.error(error, at.run, cx),
            Kind::Start { serial, part } => self.start(*serial, *part, at, cx),
            Kind::End { outcome, pending } => self.end(at, *outcome, *pending, cx),
            Kind::Progress(progress) => {
                let has_read_more = self.reads.update(progress, cx.allowance.streams);
                self.data_moved(has_read_more.into(), now);
            }
            Kind::Service(state) => {
                if *state == ServiceState::Booted {
                    self.ledger.boot(at);
                    self.note_if_drained();
                }
                self.service(*state, first_event, cx);
            }
            Kind::NearMiss(miss) => {
                self.findings.note(miss.finding());
                self.ledger.miscounted |= miss.spoils_count();
            }
            Kind::Dataflow(report) => self.worker_report(report, at, cx),
        }
    }

    #[inline]
    pub fn usage(&self) -> Allowance {
        Allowance {
            operators: self.dataflows.as_ref().map_or(0, |dataflows| dataflows.entries()),
            ..self.ledger.usage()
        }
    }

    #[inline]
    fn data_moved(&mut self, records: u64, now: Time) {
        if records > 0 {
            self.life.last_data = self.life.last_data.max(now);
            self.runs.resting = false;
            self.life.works();
            if self.system.commits_rarely() {
                self.life.resume(now);
            }
        }
    }

    /// Totals that have risen show what records and commits would have.
    fn state_totals(&mut self, totals: &Totals<'_>, at: Posting<'_>) {
        let now = at.origin.time;
        let emitted = self.ledger.emitted_in_run(Some(&totals.stream));
        let committed = self.ledger.committed();
        self.ledger.state_totals(at, totals);
        if self.ledger.emitted_in_run(Some(&totals.stream)) > emitted.or(Some(0)) {
            self.life.last_data = self.life.last_data.max(now);
        }
        if self.ledger.committed() > committed.or(Some(0)) {
            self.life.last_progress = self.life.last_progress.max(now);
        }
    }

    fn error(&mut self, error: &ReportedError<'_>, run: Option<&str>, cx: &mut Context<'_>) {
        let now = cx.origin.time;
        let code = labelled::fit(&error.code);
        self.errors.add(code, 1);
        if !error.harmless {
            let setback = Setback::Error { error, keeps_text: cx.settings.error_text };
            self.life.set_back(setback, now, || cx.describe_place());
            self.window.at(now, cx.settings.verdict_window).errors += 1;
        }
        self.trace(cx, 1, None, |trace| trace.error(code, now, run));
    }

    fn start(&mut self, serial: bool, part: bool, at: Posting<'_>, cx: &Context<'_>) {
        if self.runs.resting {
            // A new run gets the whole of its patience. The status stays `failed` until it makes progress.
            self.runs.earlier_cause = self.life.streak.take().and_then(|streak| streak.cause(false));
        } else if self.last_ruling.status == Status::Stalled {
            self.life.set_back(Setback::Restart, at.origin.time, || cx.describe_place());
        }
        self.ledger.start(at, serial, part);
        self.runs.declared = true;
        self.runs.resting = false;
        self.reads.clear();
        self.lag.trend.clear();
        self.life.works();
        self.note_if_drained();
    }

    #[inline]
    fn age_at_source(&mut self, written: Time, emitted: Time) -> Duration {
        let age = emitted.elapsed(written);
        if age > ABSURD_LAG || written == Time::UNKNOWN {
            self.note_skew("A source time is over ten years old, so lag runs from when those records were emitted.");
            return Duration::ZERO;
        }
        if written.elapsed(emitted) > TOLERATED_SKEW {
            self.note_skew("A source time is later than its event, so lag runs from when those records were emitted.");
        }
        age
    }

    #[cold]
    fn note_skew(&mut self, seen: &str) {
        if !self.findings.has(FindingCode::ClockSkew) {
            self.findings.note(Finding::new(
                FindingCode::ClockSkew,
                "clock",
                format!("{seen} Check the clocks, and the units of the times."),
            ));
        }
    }

    #[inline]
    fn wrote(&mut self, exact: bool) {
        if exact {
            self.write_retries.get_or_insert(0);
        } else if !self.findings.has(FindingCode::RetriesUnseen) {
            let message = "A retried write cannot be told from a new one here, and deletes may be left out, so the committed count is approximate.";
            self.findings.note(Finding::new(FindingCode::RetriesUnseen, "ledger", message));
        }
    }

    /// A retry is no progress, since it may fail as well.
    #[inline]
    fn flush(&mut self, flush: &NumberedFlush, at: Posting<'_>) {
        let fresh = self.ledger.flushes.observe(flush, at.witness);
        self.ledger.write(at, &StreamName::default(), fresh.tally, flush.bytes.is_some(), true);
        *self.write_retries.get_or_insert(0) += u64::from(fresh.is_retry);
        if !fresh.is_retry {
            self.data_moved(flush.count, at.origin.time);
            self.life.commit(at.origin.time);
        }
    }

    fn checkpoint(&mut self, marker: &Marker<'_>, at: Posting<'_>, cx: &mut Context<'_>) {
        let (closed, committed) = self.ledger.checkpoint(at, marker);
        if let Some(claimed) = marker.count.filter(|claimed| *claimed != closed) {
            let message = format!(
                "A state claims {} since the one before it, but {} were seen. The counts here are of the records seen; suspect the source's own counting.",
                counted(claimed, "record"),
                grouped(closed)
            );
            self.note_mismatch(marker, message);
        }
        if let Some(committed) = committed {
            self.committed(&committed, at.run, cx);
        }
    }

    fn note_mismatch(&mut self, marker: &Marker<'_>, message: String) {
        let subject = if let Scope::Stream(stream) = &marker.scope {
            stream.kept().to_string()
        } else {
            "all streams".to_owned()
        };
        self.findings.note(Finding::new(FindingCode::CountMismatch, subject, message));
    }

    fn committed(&mut self, commit: &Committed, run: Option<&str>, cx: &mut Context<'_>) {
        self.life.commit(commit.at);
        self.note_if_drained();
        match self.pending().filter(|pending| pending.records > 0) {
            Some(pending) => pending.age(commit.at).into_iter().for_each(|age| self.lag.know(age, commit.at)),
            None => self.lag.drained(commit.at),
        }
        if let Some(latency) = commit.latency {
            self.commit_latency.observe(latency);
        }
        if let Some(lag) = commit.lag {
            self.lag.note(lag, commit.at);
            self.lag.trend.sample(commit.at, lag);
        }
        let wait = (commit.rejected == 0).then(|| commit.latency.unwrap_or_default());
        self.trace(cx, 1, wait, |trace| trace.commit(commit, run));
    }

    fn note_if_drained(&mut self) {
        if !self.ledger.has_pending() && self.lag.positions.backlog().is_none_or(|gap| gap == 0) {
            self.life.backlog_since = Time::UNKNOWN;
        }
    }

    fn reported_lag(&mut self, seconds: f64, now: Time) {
        if !self.lag.report(seconds, now) {
            self.note_skew("The system reported a negative or absurd lag, which was left out.");
        } else if !self.ledger.sees_emissions && self.lag.positions.backlog().is_none() {
            self.lag.trend.sample(now, Duration::from_secs_f64(seconds.max(0.0)));
        }
    }

    fn position(&mut self, head: Option<u64>, committed: Option<u64>, now: Time) {
        let advanced = self.lag.positions.observe(head, committed, now);
        if advanced {
            self.life.commit(now);
            self.runs.resting = false;
        }
        match self.lag.positions.backlog() {
            Some(0) => {
                self.life.heartbeat(now);
                self.lag.at_head(now);
                self.note_if_drained();
            }
            Some(_) if self.life.backlog_since == Time::UNKNOWN => self.life.backlog_since = now,
            _ => {}
        }
        if advanced
            && !self.ledger.sees_emissions
            && let Some(lag) = self.read_lag(now, None).lag
        {
            self.lag.know(lag, now);
            self.lag.note(lag, now);
            self.lag.trend.sample(now, lag);
        }
    }

    fn batch(&mut self, batch: &Batch<'_>, run: Option<&str>, cx: &mut Context<'_>) {
        let now = cx.origin.time;
        let add = |total: &mut Option<u64>, more: Option<u64>| {
            *total = more.map_or(*total, |more| Some(total.unwrap_or(0).saturating_add(more)));
        };
        add(&mut self.batches.count, Some(1));
        add(&mut self.batches.changes, batch.count);
        add(&mut self.batches.bytes, batch.bytes);
        self.data_moved(batch.count.unwrap_or(1), now);
        // Where commits are shown apart, or may be, a batch is only work that was done.
        if batch.count != Some(0) && !self.ledger.sees_emissions && !self.system.commits_rarely() {
            self.life.progress(now);
        }
        let mut effort = Effort::default();
        for (phase, time) in &batch.phases {
            self.phases.observe(phase, *time);
            effort.spend(Work::of(phase), *time);
        }
        let lag = match batch.backlog {
            Backlog::Lag(lag) => lag,
            Backlog::Certain => None,
            Backlog::Unstated => self.lag_of_work(now, &effort),
        };
        self.lag.since_batch = None;
        if batch.partial {
            self.window.at(now, cx.settings.verdict_window).partial += 1;
        } else if !batch.phases.is_empty() {
            let backlogged = batch.backlog == Backlog::Certain;
            let empty = batch.count == Some(0) && !backlogged;
            let sample =
                Sample { effort, empty, lag, backlogged, storage_untimed: batch.storage_untimed, is_batch: true };
            self.window.at(now, cx.settings.verdict_window).add(sample);
        }
        self.trace(cx, 1 + batch.phases.len(), Some(effort.busy()), |trace| trace.batch(batch, now, lag, run));
    }

    fn span(&mut self, timing: &Timing<'_>, cx: &mut Context<'_>) {
        let now = cx.origin.time;
        let (own, tree) = self.nesting.add(timing, now, cx.settings.tracing != Tracing::Off);
        self.phases.observe(phase_of(&timing.name), own);
        let Some(tree) = tree else { return };
        let (effort, lag) = (tree.effort, self.lag_of_work(now, &tree.effort));
        let sample = Sample { effort, empty: false, lag, backlogged: false, storage_untimed: false, is_batch: false };
        self.window.at(now, cx.settings.verdict_window).add(sample);
        self.trace(cx, tree.spans.len(), Some(effort.busy()), |trace| trace.tree(tree.spans));
    }

    /// The lag that goes with work which has just ended: the worst that was seen during it, or else the present one.
    fn lag_of_work(&mut self, now: Time, effort: &Effort) -> Option<Duration> {
        let during = self.lag.since_batch.take().filter(|(_, at)| now.elapsed(*at) <= effort.busy() + TOLERATED_SKEW);
        during.map(|(lag, _)| lag).or_else(|| self.read_lag(now, self.pending()).lag)
    }

    fn end(&mut self, at: Posting<'_>, outcome: Outcome, pending: Fate, cx: &mut Context<'_>) {
        self.lag.max = self.lag.max.max(self.pending().and_then(|pending| pending.age(at.origin.time)));
        self.reads.freeze(|stream| self.ledger.emitted_in_run(stream));
        let ended = self.ledger.end(at, outcome, pending);
        self.note_if_drained();
        let Some(ended) = ended else { return };
        self.trace(cx, 1, None, |trace| trace.run(&ended));
        self.record_run(ended);
    }

    /// Fails the runs that an input started and will never end.
    pub fn fail_runs_of(&mut self, cx: &mut Context<'_>) {
        while let Some(ended) = self.ledger.end_orphaned(cx.origin) {
            self.trace(cx, 1, None, |trace| trace.run(&ended));
            self.record_run(ended);
            cx.ordinal += 1;
        }
        self.note_if_drained();
    }

    fn record_run(&mut self, ended: Ended) {
        let is_failing = self.life.streak.as_ref().is_some_and(|streak| streak.is_failing());
        self.life.ended_in_trouble = is_failing || self.last_ruling.status.is_down();
        self.runs.earlier_cause = None;
        match ended.outcome {
            Outcome::Completed => {
                self.runs.completed += 1;
                self.runs.last_success = self.runs.last_success.max(ended.ended);
                if ended.committed > Some(0) {
                    self.life.commit(ended.ended);
                }
                self.life.progress(ended.ended);
                self.lag.forget();
            }
            Outcome::Failed => self.runs.failed += 1,
            Outcome::Cancelled => self.runs.cancelled += 1,
        }
        self.runs.declared = true;
        self.runs.resting = true;
        // Saved attempts can be read in any order.
        if self.runs.last.as_ref().is_none_or(|last| ended.ended >= last.ended || ended.ended == Time::UNKNOWN) {
            self.runs.last = Some(ended);
        }
    }

    #[inline]
    fn service(&mut self, state: ServiceState, first_event: bool, cx: &Context<'_>) {
        let now = cx.origin.time;
        self.life.serve(state, now);
        if state == ServiceState::Blocked {
            self.life.set_back(Setback::Blocked, now, || cx.describe_place());
        } else if state == ServiceState::Booted
            && !first_event
            && self.life.set_back(Setback::Restart, now, || cx.describe_place())
        {
            self.window.at(now, cx.settings.verdict_window).restarts += 1;
        }
    }

    /// Builds a trace of so many spans, if the cap admits it. `busy` is `None` for one that must be kept.
    #[inline]
    fn trace(&mut self, cx: &mut Context<'_>, spans: usize, busy: Option<Duration>, build: impl FnOnce(&mut Builder)) {
        if cx.settings.tracing == Tracing::Off {
            return;
        }
        if !self.sampler.admits(cx.settings.tracing, spans, busy, cx.arrival.unwrap_or(cx.origin.time)) {
            cx.outbox.capped += spans as u64;
            return;
        }
        let mut builder = Builder::new(cx.id, [cx.origin.input, cx.place, cx.ordinal]);
        build(&mut builder);
        let system = cx.poller.or_else(|| self.system()).unwrap_or_default();
        self.resource.take_if(|resource| resource.system != system);
        let resource = self.resource.get_or_insert_with(|| {
            Arc::new(Resource { pipeline: cx.id.clone(), system, workload: self.workload.clone() })
        });
        cx.outbox.traces.push(builder.finish(resource.clone()));
    }
}
