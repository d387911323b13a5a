//! What an agent and its peers say at one moment, merged into one report.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use lagline_core::merge::{Merged, Witness, merge};
use lagline_systems::util::clock;

use super::PATIENCE;
use super::roster::Peer;
use crate::export::View;
use crate::export::report::{MarkReport, NodeReport, PeerReport, PipelineReport, Report};
use crate::export::text::story::absence;
use crate::input::Discovery;

pub struct ClusterView {
    pub agent: Arc<View>,
    /// This agent's name. `None` unless it has peers.
    node: Option<String>,
    pub(super) peers: Vec<Peer>,
}

/// One agent's word on one pipeline.
struct Contribution<'a> {
    node: &'a str,
    pipeline: &'a Arc<PipelineReport>,
    has_answered: bool,
}

impl ClusterView {
    pub(super) fn alone(agent: Arc<View>) -> ClusterView {
        ClusterView { agent, node: None, peers: Vec::new() }
    }

    pub(super) fn with_peers(agent: Arc<View>, node: Option<String>, peers: Vec<Peer>) -> ClusterView {
        ClusterView { agent, node: node.or(Some("this agent".to_owned())), peers }
    }

    /// Asks the peers for the whole history of the pipelines with this name, or else of the only one that a caller sees.
    pub async fn focus_on(&mut self, name: Option<&str>, namespace: Option<&str>) {
        let only = || {
            let all = self.peers.iter().flat_map(Peer::pipelines).chain(&self.agent.report.pipelines);
            let seen = all.filter(|it| namespace.is_none() || it.workload_namespace.as_deref() == namespace);
            let mut names = seen.map(|it| it.full_name());
            names.next().filter(|first| names.all(|other| other == *first))
        };
        let Some(name) = name.map(str::to_owned).or_else(only) else { return };
        join_all(self.peers.iter_mut().map(|peer| tokio::time::timeout(PATIENCE, peer.focus_on(&name)))).await;
    }

    pub fn report(&self) -> Report {
        let own = &self.agent.report;
        let Some(node) = &self.node else { return own.clone() };
        let peers: Vec<PeerReport> = self.peers.iter().map(Peer::report).collect();
        let of_peers = self.peers.iter().zip(&peers).flat_map(|(peer, PeerReport { node, answered, .. })| {
            peer.pipelines().map(|pipeline| Contribution { node, pipeline, has_answered: *answered })
        });
        let mut by_name: BTreeMap<String, Vec<Contribution<'_>>> = BTreeMap::new();
        for part in
            own.pipelines.iter().map(|pipeline| Contribution { node, pipeline, has_answered: true }).chain(of_peers)
        {
            by_name.entry(part.pipeline.full_name()).or_default().push(part);
        }
        let mut pipelines: Vec<_> = by_name.values().filter_map(|parts| merged(parts)).collect();
        // Nothing shows which pipelines it has seen.
        if peers.iter().any(|peer| peer.last_answer.is_none()) {
            let from_logs = pipelines.iter_mut().filter(|pipeline| pipeline.lines > 0);
            from_logs.for_each(|pipeline| Arc::make_mut(pipeline).view.allow_for_unheard_peer());
        }
        for MarkReport { pipeline: id, mark, .. } in own.marks.iter().filter(|it| it.muted_until.is_some()) {
            let muted = pipelines.iter_mut().filter(|pipeline| pipeline.full_name() == id.as_str());
            muted.for_each(|pipeline| Arc::make_mut(pipeline).view.note_mark(mark, clock::now()));
        }
        let mut input = own.input;
        self.peers.iter().flat_map(|peer| &peer.heard).for_each(|heard| input.add(heard.response.input));
        // What a peer that has gone said of its inputs no longer holds.
        let answers = self.peers.iter().filter(|peer| peer.has_answered()).flat_map(|peer| &peer.heard);
        let of_peers = answers.flat_map(|heard| heard.response.inputs(&heard.node));
        let inputs = own.inputs.iter().map(|input| input.on(node)).chain(of_peers).collect();
        Report { input, inputs, peers, pipelines, marks: own.marks.clone() }
    }

    /// Those that a caller may see, after the peers that did not answer.
    pub fn discoveries(&self, namespace: Option<&str>) -> Vec<Discovery> {
        let reports = self.peers.iter().map(Peer::report).filter(|peer| !peer.answered);
        let missing =
            reports.filter_map(|peer| if namespace.is_some() { peer.confined() } else { Some(peer) }).map(|peer| {
                Discovery {
                    kind: "peer".to_owned(),
                    reason: format!("no answer from {}", absence(&peer)),
                    name: peer.node,
                    failing: true,
                    ..Discovery::default()
                }
            });
        let own = self.agent.discoveries(namespace).map(|found| Discovery { node: self.node.clone(), ..found.clone() });
        let answers = self.peers.iter().filter(|peer| peer.has_answered()).flat_map(|peer| &peer.heard);
        let of_peers = answers.flat_map(|heard| {
            let found = heard.response.discoveries.iter().filter(|found| found.is_within(namespace));
            found.map(|found| Discovery { node: Some(heard.node.clone()), ..found.clone() })
        });
        missing.chain(own).chain(of_peers).collect()
    }
}

fn merged(parts: &[Contribution<'_>]) -> Option<Arc<PipelineReport>> {
    if let [only] = parts
        && only.has_answered
        && !only.pipeline.nodes.is_empty()
    {
        return Some(only.pipeline.clone());
    }
    let witnesses: Vec<Witness<'_>> =
        parts.iter().map(|part| Witness { view: part.pipeline, is_stale: !part.has_answered }).collect();
    let Merged { view, status_from, lag_from } = merge(&witnesses, clock::now())?;
    let mut details = parts.get(status_from)?.pipeline.details.clone();
    parts.iter().filter(|part| part.has_answered).for_each(|part| details.fill(&part.pipeline.details));
    let node = |(index, part): (usize, &Contribution<'_>)| NodeReport {
        answered: part.has_answered,
        gives_status: index == status_from,
        gives_lag: Some(index) == lag_from,
        ..NodeReport::alone(part.node, part.pipeline)
    };
    // An agent that only expects the pipeline is behind none of its figures.
    let is_behind_it =
        |(index, part): &(usize, &Contribution<'_>)| part.pipeline.system.is_some() || *index == status_from;
    let nodes = parts.iter().enumerate().filter(is_behind_it).map(node).collect();
    Some(Arc::new(PipelineReport { view, details, nodes }))
}
