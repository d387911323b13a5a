//! Passes a person's word on a pipeline to the peers that know it, and keeps their mutes and this agent's alike.

use futures_util::future::join_all;
use lagline_core::{MarkKind, PipelineId};
use lagline_systems::util::clock;

use super::asking::{Heard, PeerClient};
use super::roster::Peer;
use super::{Cluster, ClusterView};
use crate::engine::{Command, PeerNews};
use crate::export::orders::{Action, Order};
use crate::export::report::{MarkReport, PipelineReport};

#[derive(Default)]
pub struct PassedOn {
    pub cleared: usize,
    pub unreached: Vec<String>,
    /// One of those, without which the order has no effect, and why it has not taken it.
    pub in_the_way: Option<(String, String)>,
}

impl Cluster {
    pub async fn pass_on(&self, view: &ClusterView, order: &Order) -> PassedOn {
        let concerned: Vec<(&Peer, &PipelineReport)> =
            view.peers.iter().filter_map(|peer| Some((peer, peer.pipeline(&order.pipeline)?))).collect();
        let answers = join_all(concerned.iter().map(|(peer, _)| peer.client.pass_on(order)).collect::<Vec<_>>()).await;
        let mut passed = PassedOn::default();
        for ((peer, pipeline), answer) in concerned.into_iter().zip(answers) {
            match answer {
                Ok(cleared) => passed.cleared = passed.cleared.saturating_add(cleared),
                Err(error) => {
                    tracing::warn!("the peer {} has not taken {}: {error:#}", peer.client.endpoint, order.route());
                    passed.unreached.push(peer.node());
                    passed.in_the_way = passed
                        .in_the_way
                        .or(needs(&order.action, peer, pipeline).then(|| (peer.node(), format!("{error:#}"))));
                }
            }
        }
        if !view.peers.is_empty() {
            self.roster.send_modify(|roster| roster.outdate(order));
        }
        passed
    }

    /// Takes what an answer means for this agent, and gives the peer the orders that it has missed.
    pub(super) async fn reconcile(&self, peer: &PeerClient, heard: &Heard) {
        let (own, now) = (self.engine.view.borrow().clone(), clock::now());
        let theirs = &heard.response;
        let mut news = PeerNews { ignored: heard.ignored.clone(), ..PeerNews::default() };
        let expected = own.report.pipelines.iter().filter(|it| it.success_objective_seconds.is_some());
        for id in expected.filter_map(|it| it.full_name().parse::<PipelineId>().ok()) {
            let last_success = theirs.pipeline(&id).and_then(|it| it.runs.as_ref()?.last_success);
            news.successes.extend(last_success.map(|ended| (id, ended)));
        }
        let mutes = own.report.marks.iter().filter(|it| matches!(it.mark.kind, MarkKind::Muted { .. }));
        for MarkReport { pipeline: id, mark, .. } in mutes {
            let Some(pipeline) = theirs.pipeline(id) else { continue };
            // The later word stands.
            let is_theirs_later = theirs.marked_at.get(id).is_some_and(|since| *since > mark.since);
            let action = match (mark.muted_until(now), pipeline.muted_until, is_theirs_later) {
                (Some(_), None, true) => {
                    news.unmuted.push(id.clone());
                    continue;
                }
                (Some(end), None, false) => {
                    Action::Mute { length: end.elapsed(now), reason: mark.reason().map(str::to_owned) }
                }
                (None, Some(_), false) => Action::Unmute,
                _ => continue,
            };
            // The next round tries again, as it does if the engine is busy.
            if peer.pass_on(&Order { pipeline: id.clone(), action }).await.is_err() {
                break;
            }
        }
        if news != PeerNews::default() {
            let _ = self.engine.commands.try_send(Command::Peer(news));
        }
    }
}

/// This agent can stand in for a peer's mute, and drop the last word of a peer that is gone.
fn needs(action: &Action, peer: &Peer, pipeline: &PipelineReport) -> bool {
    match action {
        Action::Acknowledge => !pipeline.integrity.signs.is_empty(),
        Action::Mute { .. } => false,
        Action::Unmute => pipeline.muted_until.is_some(),
        Action::Forget => peer.has_answered(),
    }
}
