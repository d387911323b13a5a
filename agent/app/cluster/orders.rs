//! Passes a person's word on a pipeline to the peers that know it.

use futures_util::future::join_all;

use super::roster::Peer;
use super::{Cluster, ClusterView};
use crate::export::orders::{Action, Order};
use crate::export::report::PipelineReport;

#[derive(Default)]
pub struct PassedOn {
    pub cleared: usize,
    pub unreached: Vec<String>,
    /// One of those, without which the order has no effect.
    pub in_the_way: Option<String>,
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
                    passed.in_the_way = passed.in_the_way.or(needs(&order.action, peer, pipeline).then(|| peer.node()));
                }
            }
        }
        if !view.peers.is_empty() {
            self.roster.send_modify(|roster| roster.outdate(order));
        }
        passed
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
