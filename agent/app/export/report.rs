//! The report: the core's picture of each pipeline, with the parts that only one polled system has, and in a cluster
//! the agents that it comes from.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use lagline_core::view::{LineCounts, PipelineView};
use lagline_core::{Incident, Mark, PipelineId, Quality, Status, Time};
use lagline_systems::Details;
use serde::{Deserialize, Serialize};

use crate::input::InputHealth;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub input: LineCounts,
    /// Saved input has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<InputReport>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub peers: Vec<PeerReport>,
    pub pipelines: Vec<Arc<PipelineReport>>,
    /// This agent's, in the order of their pipelines' names.
    #[serde(skip)]
    pub marks: Vec<MarkReport>,
}

#[derive(Clone, Debug)]
pub struct MarkReport {
    pub pipeline: PipelineId,
    pub mark: Mark,
    pub muted_until: Option<Time>,
    /// Otherwise its pipeline is a peer's, or forgotten.
    pub has_pipeline: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PipelineReport {
    #[serde(flatten)]
    pub view: PipelineView,
    #[serde(flatten)]
    pub details: Details,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputReport {
    pub name: String,
    pub up: bool,
    /// Why it is down.
    pub reason: Option<String>,
    /// In a cluster, the agent that reads it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Those whose pipelines depend on it, and so whose tokens may see it.
    #[serde(skip)]
    pub namespaces: BTreeSet<String>,
}

/// What one agent of a cluster says of a pipeline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeReport {
    pub node: String,
    /// If not, the rest is what it said last.
    pub answered: bool,
    pub departed: bool,
    pub status: Status,
    pub lag_seconds: Option<f64>,
    pub lag_quality: Quality,
    pub committed: Option<u64>,
    pub last_event: Option<Time>,
    /// The pipeline's status, or its lag, is this agent's.
    pub gives_status: bool,
    pub gives_lag: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PeerReport {
    pub node: String,
    pub address: Option<String>,
    pub answered: bool,
    pub last_answer: Option<Time>,
    pub error: Option<String>,
    /// Its last answer is old, and the next has yet to come or fail.
    pub late: bool,
    /// There was no room for the detail of its pipelines.
    pub brief: bool,
    pub inputs_down: u64,
}

impl Report {
    pub fn new(input: LineCounts, views: Vec<PipelineView>, mut details: BTreeMap<PipelineId, Details>) -> Report {
        let join = |view: PipelineView| {
            let details = details.remove(view.full_name().as_str()).unwrap_or_default();
            Arc::new(PipelineReport { view, details, nodes: Vec::new() })
        };
        Report { input, pipelines: views.into_iter().map(join).collect(), ..Report::default() }
    }

    /// The part that a caller may see who is confined to a namespace, or to none.
    pub fn confined(mut self, namespace: Option<&str>) -> Report {
        let Some(own) = namespace else { return self };
        self.inputs.retain_mut(|input| {
            input.namespaces.retain(|it| it == own);
            !input.namespaces.is_empty()
        });
        self.pipelines.retain(|pipeline| pipeline.workload_namespace.as_deref() == namespace);
        self.marks.retain(|mark| mark.pipeline.namespace() == namespace);
        // The agent's own counts would tell of other namespaces.
        let lines = self.pipelines.iter().map(|pipeline| pipeline.lines).fold(0, u64::saturating_add);
        self.input = LineCounts { lines, recognized: lines, ..LineCounts::default() };
        self.peers = self.peers.into_iter().filter_map(PeerReport::confined).collect();
        self
    }

    /// With a name, only the pipelines that go by it.
    pub fn named(mut self, name: Option<&str>) -> Report {
        self.pipelines.retain(|pipeline| name.is_none_or(|name| pipeline.is_named(name)));
        self
    }
}

impl InputReport {
    pub fn of(health: &InputHealth) -> InputReport {
        let InputHealth { name, up, reason, namespaces, .. } = health.clone();
        InputReport { name, up, reason, node: None, namespaces }
    }

    pub fn on(&self, node: &str) -> InputReport {
        InputReport { node: Some(node.to_owned()), ..self.clone() }
    }
}

impl NodeReport {
    /// As for a pipeline that no other agent sees.
    pub fn alone(node: &str, view: &PipelineView) -> NodeReport {
        NodeReport {
            node: node.to_owned(),
            answered: true,
            departed: view.departed,
            status: view.status,
            lag_seconds: view.lag.seconds,
            lag_quality: view.lag.quality,
            committed: view.records.committed,
            last_event: view.last_event,
            gives_status: true,
            gives_lag: view.lag.seconds.is_some(),
        }
    }
}

impl PeerReport {
    /// A confined caller learns only that its view may be incomplete.
    pub fn confined(self) -> Option<PeerReport> {
        (!self.answered || self.late || self.brief).then_some(PeerReport {
            address: None,
            error: None,
            inputs_down: 0,
            ..self
        })
    }
}

impl PipelineReport {
    /// Worst first. One that may have lost records comes before any that is only behind.
    pub fn urgency(&self) -> (bool, Status) {
        (!(self.status.is_down() || self.integrity.is_trouble()), self.status)
    }
}

impl Deref for PipelineReport {
    type Target = PipelineView;

    fn deref(&self) -> &PipelineView {
        &self.view
    }
}

/// The incidents of these pipelines, oldest first, with those that go on at the end.
pub fn incidents<'a>(pipelines: &[&'a PipelineReport]) -> Vec<(&'a PipelineReport, &'a Incident)> {
    let of_each =
        pipelines.iter().flat_map(|view| view.view.incidents.iter().map(move |incident| (*view, &**incident)));
    let mut all: Vec<_> = of_each.collect();
    all.sort_by_key(|(_, incident)| (incident.recovered.is_none(), incident.start));
    all
}
