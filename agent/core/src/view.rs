//! The report: an immutable picture of every pipeline. What is not known is `None`, never zero.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use crate::attainment::view::{Attainment, Compliance, Period, TimeSpent};
pub use crate::compare::view::{Comparison, RowVerdict};
pub use crate::dataflow::view::{
    ArrangementView, ChannelView, DataflowTotal, DataflowView, OperatorTotal, OperatorView,
};
pub use crate::diagnose::basis::StatusEvidence;
pub use crate::diagnose::bottleneck::Bottleneck;
use crate::diagnose::legs::{Leg, Legs};
pub use crate::diagnose::proof::Proofs;
pub use crate::diagnose::transitions::Transition;
use crate::history::Point;
use crate::incident::view::Incident;
pub use crate::integrity::view::{Integrity, IntegrityState, SignView};
use crate::lag::Quality;
pub use crate::ledger::trails::Trail;
pub use crate::ledger::view::{Bytes, Checkpoints, CoverageView, Records, RunView, Runs, StreamLag, StreamView};
use crate::marks::Mark;
pub use crate::read::counts::LineCounts;
use crate::spell::view::Spell;
use crate::types::error::Cause;
use crate::types::event::ReadState;
use crate::types::finding::Finding;
use crate::types::histogram::Histogram;
use crate::types::name::joined;
use crate::types::status::Status;
use crate::types::time::Time;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PipelineView {
    pub name: String,
    pub workload_namespace: Option<String>,
    /// `None` for an expected pipeline that has not been seen.
    pub system: Option<String>,
    pub workload_pod: Option<String>,
    /// From the config.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Its pods have left this node. Its counts remain, but its lag and status are not exported.
    pub departed: bool,
    pub status: Status,
    pub status_reason: String,
    pub status_since: Option<Time>,
    /// `None` unless it is muted now.
    pub muted_until: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mute_reason: Option<String>,
    #[serde(default)]
    pub integrity: Integrity,
    /// Worst first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub comparisons: Vec<Comparison>,
    /// `None` while there is no trouble, or nothing shows its cause.
    pub cause: Option<Cause>,
    /// Oldest first.
    pub incidents: Vec<Arc<Incident>>,
    /// With those that are no longer kept.
    pub incidents_total: u64,
    #[serde(default)]
    pub attainment: Attainment,
    /// The trouble that was too short to be an incident, oldest first.
    #[serde(default)]
    pub spells: Vec<Arc<Spell>>,
    /// How many came before those, and are no longer kept.
    #[serde(default)]
    pub spells_forgotten: u64,
    /// The moment that the status and the lag are of.
    pub judged_at: Option<Time>,
    pub transitions: Vec<Transition>,
    pub records: Records,
    pub bytes: Bytes,
    pub streams: Vec<StreamView>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stream_objectives: Vec<ObjectiveView>,
    pub checkpoints: Checkpoints,
    pub batches: Batches,
    pub write_retries: Option<u64>,
    pub phase_seconds: BTreeMap<String, f64>,
    pub lag: LagView,
    pub bottleneck: Bottleneck,
    pub errors: BTreeMap<String, u64>,
    pub progress: Vec<ProgressView>,
    pub runs: Option<Runs>,
    pub last_event: Option<Time>,
    pub last_commit: Option<Time>,
    /// All that was written before this moment is known to be committed.
    pub committed_through: Option<Time>,
    pub findings: Vec<Finding>,
    pub expected_since: Option<Time>,
    pub success_objective_seconds: Option<f64>,
    #[serde(flatten)]
    pub dataflow: Option<Arc<DataflowView>>,
    /// The lines that gave it events.
    #[serde(skip)]
    pub lines: u64,
    /// The lag that its status is held to, which is a default unless the config gives an objective.
    #[serde(skip)]
    pub judged_objective_seconds: Option<f64>,
    /// Oldest first.
    #[serde(skip)]
    pub history: Arc<Vec<Point>>,
    /// What the attainment is summed from. Oldest first.
    #[serde(skip)]
    pub periods: Vec<Period>,
    /// Since it was first seen. None of these ever falls.
    #[serde(skip)]
    pub time_spent: TimeSpent,
    #[serde(skip)]
    pub evidence: StatusEvidence,
    #[serde(skip)]
    pub proofs: Proofs,
    /// Of the logs that its counts are from.
    #[serde(skip)]
    pub trails: Vec<Trail>,
    /// A poller cannot see it, and no other alert would say so.
    #[serde(skip)]
    pub is_unobserved: bool,
    #[serde(skip)]
    pub phase_histograms: BTreeMap<String, Histogram>,
    #[serde(skip)]
    pub commit_latency: Histogram,
}

impl PipelineView {
    /// The incident that it has yet to recover from.
    pub fn ongoing_incident(&self) -> Option<&Incident> {
        self.incidents.last().map(AsRef::as_ref).filter(|incident| incident.recovered.is_none())
    }

    /// Without the sum of the retired ones. That has no lag, and each rise in it would be taken for new records.
    pub fn live_streams(&self) -> impl Iterator<Item = &StreamView> {
        self.streams.iter().filter(|stream| !stream.is_retired())
    }

    /// Says that its counts may be off, by an amount that nothing bounds.
    pub fn doubt_counts(&mut self, why: Finding) {
        if self.records.exact.is_some() && !self.findings.iter().any(|known| known.code == why.code) {
            self.findings.push(why);
        }
        self.streams.iter_mut().map(|stream| &mut stream.records).chain([&mut self.records]).for_each(Records::doubt);
    }

    /// Of two mutes, the one that ends later stands.
    pub fn note_mark(&mut self, mark: &Mark, now: Time) {
        if mark.muted_until(now) > self.muted_until {
            self.muted_until = mark.muted_until(now);
            self.mute_reason = mark.reason().map(str::to_owned);
        }
    }

    /// By its whole name, or by its name without the namespace.
    pub fn is_named(&self, name: &str) -> bool {
        self.name == name || self.full_name() == name
    }

    /// `name` or `namespace/name`.
    pub fn full_name(&self) -> String {
        joined(self.workload_namespace.as_deref(), '/', &self.name)
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Batches {
    pub count: Option<u64>,
    pub changes: Option<u64>,
    pub bytes: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LagView {
    pub seconds: Option<f64>,
    pub quality: Quality,
    pub reason: String,
    /// The highest ever, and that of the last five minutes. Both leave out upper bounds.
    pub max_seconds: Option<f64>,
    pub peak_seconds: Option<f64>,
    pub catch_up_seconds: Option<f64>,
    pub objective_seconds: Option<f64>,
    /// How old the oldest pending record was when it was emitted, and how long it has waited since.
    pub source_seconds: Option<f64>,
    pub destination_seconds: Option<f64>,
    /// For a pipeline that runs through a broker.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub legs: Option<LegsView>,
}

/// The longest wait in each leg, and the leg whose wait stands out.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LegsView {
    pub source_seconds: Option<f64>,
    pub broker_seconds: Option<f64>,
    pub sink_seconds: Option<f64>,
    pub held_by: Option<Leg>,
}

impl LegsView {
    pub(crate) fn of(legs: Legs) -> LegsView {
        let [source_seconds, broker_seconds, sink_seconds] =
            [legs.source, legs.broker, legs.sink].map(|wait| wait.map(|wait| wait.as_secs_f64()));
        LegsView { source_seconds, broker_seconds, sink_seconds, held_by: legs.held_by().map(|(leg, _)| leg) }
    }

    pub fn each(self) -> [(Leg, Option<f64>); 3] {
        [(Leg::Source, self.source_seconds), (Leg::Broker, self.broker_seconds), (Leg::Sink, self.sink_seconds)]
    }
}

/// A stream that has a `stale_after`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectiveView {
    /// As the config spells it, or under a glob with its namespace.
    pub stream: String,
    pub stale_after_seconds: f64,
    pub refreshed: Option<Time>,
    /// One that has never been refreshed is timed from here.
    pub watched_since: Option<Time>,
}

/// How far a snapshot or a sync has read one stream, or with no name all of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProgressView {
    pub name: Option<String>,
    pub namespace: Option<String>,
    pub done: Option<u64>,
    pub estimate: Option<u64>,
    pub status: Option<ReadState>,
}

impl ProgressView {
    pub fn full_name(&self) -> String {
        joined(self.namespace.as_deref(), '.', self.name.as_deref().unwrap_or("all streams"))
    }
}
