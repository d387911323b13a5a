//! One view of many agents. Peers are asked in the background, so a request never waits long for any of them.

mod asking;
mod orders;
mod response;
mod roster;
mod rounds;
mod view;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};

use self::response::PeerResponse;
pub use self::response::Question;
use self::roster::{Peer, PeerList};
pub use self::rounds::Membership;
pub use self::view::ClusterView;
use crate::engine::Handle;
use crate::export::View;

/// The longest that a request waits for new answers. A peer that needs longer is shown by its answer before.
const PATIENCE: Duration = Duration::from_millis(600);

#[derive(Clone)]
pub struct Cluster {
    engine: Handle,
    /// Tells this agent from any other, so that it is not counted twice if it is listed twice, or lists itself.
    process: u64,
    roster: watch::Sender<PeerList>,
    /// Someone waits for new answers.
    wanted: Arc<Notify>,
}

impl Cluster {
    pub fn new(engine: Handle) -> Cluster {
        Cluster { engine, process: fastrand::u64(..), roster: watch::Sender::default(), wanted: Arc::default() }
    }

    /// This agent alone.
    pub async fn local(&self) -> ClusterView {
        ClusterView::alone(self.engine.current().await)
    }

    /// This agent and its peers.
    pub async fn current(&self) -> ClusterView {
        if !self.roster.borrow().has_members {
            return self.local().await;
        }
        let (agent, ()) = tokio::join!(self.engine.current(), self.await_answers());
        let (node, peers) = {
            let roster = self.roster.borrow();
            (roster.node.clone(), roster.distinct(self.process))
        };
        ClusterView::with_peers(agent, node, peers)
    }

    async fn await_answers(&self) {
        let (mut roster, now) = (self.roster.subscribe(), Instant::now());
        if !roster.borrow().is_fresh(now) {
            self.wanted.notify_one();
        }
        let is_complete = |roster: &PeerList| roster.is_fresh(now) && !roster.peers.values().any(Peer::is_awaited);
        let _ = tokio::time::timeout(PATIENCE, roster.wait_for(is_complete)).await;
    }

    /// What this agent tells another, as JSON. It never passes on what its own peers say.
    pub fn response(
        &self,
        agent: &View,
        namespace: Option<&str>,
        question: &Question,
    ) -> impl serde::Serialize + use<> {
        PeerResponse::of(agent, self.roster.borrow().node.clone(), self.process, namespace, question)
    }
}
