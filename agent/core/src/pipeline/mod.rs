//! One pipeline's state, and how each event changes it.

mod budget;
mod compared;
mod counting;
mod holdings;
mod incidents;
mod left_out;
mod losses;
mod nesting;
mod objective;
mod phases;
pub(crate) mod polled;
mod progress;
mod report;
mod runs;
mod signs;
mod tick;
mod timing;
mod tracing;
pub(crate) mod tracker;
mod usage;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::compared::Compared;
use self::nesting::Nesting;
use self::phases::Phases;
use self::progress::Reads;
use self::runs::RunHistory;
use crate::attainment::Timeline;
use crate::dataflow::Dataflows;
use crate::diagnose::assessment::Assessments;
use crate::diagnose::bottleneck::Window;
use crate::diagnose::downtime::Downtime;
use crate::diagnose::legs::Arrivals;
use crate::diagnose::life::Life;
use crate::diagnose::proof::PolledProof;
use crate::diagnose::standing::StandingTrouble;
use crate::diagnose::status::LastRuling;
use crate::diagnose::transitions::Transitions;
use crate::diagnose::unseen::Outages;
use crate::history::History;
use crate::incident::Incidents;
use crate::integrity::PastSigns;
use crate::lag::fences::Fences;
use crate::lag::{ABSURD_LAG, Lag};
use crate::ledger::{Allowance, Ledger, Origin, Posting};
use crate::read::naming::{CurrentFile, Workload};
use crate::spell::{SHORTEST_FREEZE, Spells};
use crate::trace::{Outbox, Resource, Sampler};
use crate::types::event::{Event, Kind, ReadState, ServiceState};
use crate::types::finding::{Finding, FindingCode, Findings};
use crate::types::histogram::Histogram;
use crate::types::labelled::Labelled;
use crate::types::loss::Loss;
use crate::types::name::PipelineId;
use crate::types::settings::{Expectations, Settings};
use crate::types::system::System;
use crate::types::time::Time;
use crate::types::work::Effort;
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
    /// If the event has no time of its own, and may have waited in a file ever since this one.
    pub written_after: Option<Time>,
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

impl<'a> Context<'a> {
    /// The event has not happened before this.
    pub fn earliest(&self) -> Time {
        self.written_after.map_or(self.origin.time, |after| after.min(self.origin.time))
    }

    /// For what no input said. `now` is `None` for saved input.
    pub fn of_agent(
        id: &'a PipelineId,
        settings: &'a Settings,
        now: Option<Time>,
        outbox: &'a mut Outbox,
    ) -> Context<'a> {
        Context {
            id,
            workload: None,
            settings,
            allowance: Allowance::default(),
            written_after: None,
            origin: Origin { time: now.unwrap_or_default(), input: 0 },
            witness: 0,
            place: 0,
            ordinal: 0,
            arrival: now,
            line: None,
            poller: None,
            outbox,
        }
    }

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
    #[serde(skip_serializing_if = "PastSigns::is_empty")]
    pub past_signs: PastSigns,
    /// When the last of them was noticed.
    last_sign_at: Time,
    /// Streams that were last covered by then are meant to be left out.
    excused_through: Time,
    /// Its events have shown that all which was written before this moment is committed.
    caught_up_to: Time,
    /// Of the heads that its events have stated.
    #[serde(skip)]
    fences: Fences,
    #[serde(skip)]
    polled_proof: PolledProof,
    /// When it was first judged.
    watched_since: Time,
    /// Some of its streams have a `stale_after`, which makes series.
    #[serde(skip)]
    pub has_stream_objectives: bool,
    /// As of the last tick. The pollers' own states are kept with their inputs.
    #[serde(skip)]
    pub assessments: Assessments,
    #[serde(skip_serializing_if = "StandingTrouble::is_empty")]
    pub standing_trouble: StandingTrouble,
    #[serde(skip)]
    outages: Outages,
    /// The last in which it may have missed events.
    #[serde(skip)]
    downtime: Option<Downtime>,
    /// Its last event came from a file, which keeps what is written while the agent is down.
    pub is_from_file: bool,
    #[serde(skip)]
    arrivals: Arrivals,
    /// The streams that a poller holds for it, which count against the limit.
    #[serde(skip)]
    polled_streams: usize,
    /// What the comparison of its rows holds.
    #[serde(skip)]
    compared: Compared,
    dataflows: Option<Box<Dataflows>>,
    /// The container that spoke last, if it was one.
    pub workload: Option<Arc<Workload>>,
    /// Its pods have all left this node, so its lag and status are another agent's to tell.
    pub departed: bool,
    /// When this agent first knew that it is expected.
    expected_since: Time,
    incidents: Incidents,
    pub timeline: Timeline,
    /// When its lag was last known to be within its objective.
    lag_within_at: Time,
    /// When a run last completed at one of this agent's peers.
    pub success_elsewhere: Time,
    /// As of the last tick.
    #[serde(skip)]
    pub is_muted: bool,
    spells: Spells,
    /// It is saved apart, and less often.
    #[serde(skip)]
    pub history: History,
    /// The work that has been timed since the last tick.
    #[serde(skip)]
    busy: Effort,
    /// The moment that the status was last judged at.
    clock: Time,
    /// When an event last arrived, by the agent's clock.
    pub heard: Time,
    /// The lines that gave it events.
    lines: u64,
    /// As of the last tick, it was held back for memory.
    #[serde(skip)]
    pub is_full: bool,
    /// Since it was last saved. What a tick works out anew each time is no change.
    #[serde(skip)]
    pub has_changed: bool,
    #[serde(skip)]
    pub expectations: Expectations,
    #[serde(skip)]
    sampler: Sampler,
    /// How many its histograms hold.
    #[serde(skip)]
    exemplars: usize,
    #[serde(skip)]
    resource: Option<Arc<Resource>>,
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
        self.lines += u64::from(cx.ordinal == 1);
        self.ledger.hear(at);
        match &event.kind {
            Kind::Records(records) if self.is_counted_elsewhere() => self.data_moved(records.count, now),
            Kind::Totals(_)
            | Kind::Dropped { .. }
            | Kind::Checkpoint(_)
            | Kind::Commit { .. }
            | Kind::Written { .. }
                if self.is_counted_elsewhere() => {}
            Kind::Records(records) => self.records(records, stated, at),
            Kind::Dropped { stream, count, reason } => {
                self.ledger.drop_records(at, stream, *count, reason);
                self.note_if_drained();
                if reason == "rejected" {
                    self.suspect(Loss::RecordsRejected, stream, Some(*count), at);
                }
            }
            Kind::Loss { loss, stream, count } => self.suspect(*loss, stream, *count, at),
            Kind::Checkpoint(marker) => self.checkpoint(marker, at, cx),
            Kind::Totals(totals) => {
                self.state_totals(totals, at);
                self.note_if_drained();
            }
            Kind::Uncounted => self.ledger.note_uncounted(at),
            Kind::Commit { marker, rejected, stored } => self.commit(marker, *rejected, *stored, at, cx),
            Kind::Written { stream, count, bytes, exact } => self.written(stream, *count, *bytes, *exact, at),
            Kind::Retry => *self.write_retries.get_or_insert(0) += 1,
            Kind::Flush(flush) => self.flush(flush, at),
            Kind::Batch(batch) => self.batch(batch, at.run, cx),
            Kind::Span(timing) => self.span(timing, at.run, cx),
            Kind::Lag { seconds } => self.reported_lag(*seconds, now, cx.earliest()),
            Kind::Position { head, committed } => self.position(*head, *committed, now, cx.earliest()),
            Kind::Heartbeat if self.life.is_rebuilding(now) => {}
            Kind::Heartbeat => self.heartbeat(now, cx.earliest()),
            // The run around it reports the same failure, and knows more of it.
            Kind::Error(error) if self.ledger.is_enclosed(at) => drop(self.blame_run(error, at.run, cx)),
            Kind::Error(error) => self.error(error, at.run, cx),
            Kind::Start { serial, part, parent } => {
                self.start(*serial, *part, at, cx);
                self.begin_run_trace(*parent, cx);
            }
            Kind::End { outcome, pending } => self.end(at, *outcome, *pending, cx),
            Kind::Progress(progress) if progress.is_bare() => self.announce(progress, at),
            Kind::Progress(progress) => {
                self.announce(progress, at);
                let has_read_more = self.reads.update(progress, cx.allowance.streams);
                self.data_moved(has_read_more.into(), now);
                self.life.read_tables(progress.stream.is_none() && progress.state == Some(ReadState::Complete), now);
            }
            Kind::Service(state) => self.service(*state, first_event, at, cx),
            Kind::NearMiss(miss) => {
                self.findings.note(miss.finding());
                self.ledger.miscounted |= miss.spoils_count();
            }
            Kind::Dataflow(report) => self.worker_report(report, at, cx),
        }
        self.spells.follow(&self.life, cx.witness);
    }

    /// Whether a long wait is news. It is not where commits come by a schedule, or in a snapshot.
    #[inline]
    fn can_freeze(&self, wait: Duration) -> bool {
        let is_scheduled = self.system.commits_rarely() || self.system.commits_on_timer();
        // To look for a snapshot costs more than a short wait is worth.
        !is_scheduled && !self.expectations.runs_in_batches() && (wait < SHORTEST_FREEZE || !self.reads.under_way())
    }

    /// A change that has just been committed had waited for this long.
    #[inline]
    fn waited(&mut self, lag: Duration, now: Time) {
        if self.can_freeze(lag) {
            self.spells.lag(lag, now);
        }
    }

    #[inline]
    fn is_counted_elsewhere(&self) -> bool {
        self.workload.as_ref().is_some_and(|workload| workload.is_counted_elsewhere)
    }

    #[inline(always)]
    fn data_moved(&mut self, records: u64, now: Time) {
        if records > 0 {
            self.life.last_data = self.life.last_data.max(now);
            self.runs.resting = false;
            self.life.works();
            if self.system.commits_rarely() {
                self.life.resume(now);
                self.spells.resume(now);
            }
        }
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

    fn note_if_drained(&mut self) {
        if !self.ledger.has_pending() && self.lag.positions.backlog().is_none_or(|gap| gap == 0) {
            self.life.backlog_since = Time::UNKNOWN;
        }
    }
}
