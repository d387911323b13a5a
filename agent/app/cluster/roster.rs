//! Who the peers are, and what each said last.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lagline_core::PipelineId;
use lagline_systems::util::clock;

use super::PATIENCE;
use super::asking::{Heard, PeerClient};
use super::response::Depth;
use crate::export::orders::{Action, Order};
use crate::export::report::{PeerReport, PipelineReport};

/// A round costs in proportion to the peers, so the more there are, the longer its answers must do.
const FRESH_FOR: Duration = Duration::from_millis(500);
const FRESH_FOR_EACH_PEER: Duration = Duration::from_millis(25);
/// An answer that is older is pointed out.
const LATE: Duration = Duration::from_secs(10);
/// A peer that has left the DNS is listed, with its last word, for as long as the alerts wait for an agent.
const REMEMBERED_FOR: Duration = Duration::from_secs(15 * 60);

#[derive(Default)]
pub(super) struct PeerList {
    /// This agent's own name.
    pub node: Option<String>,
    pub has_members: bool,
    /// By address.
    pub peers: BTreeMap<String, Peer>,
    pub last_round: Option<Instant>,
}

#[derive(Clone)]
pub(super) struct Peer {
    pub client: PeerClient,
    /// The entry of the config that it comes from.
    pub entry: String,
    /// It stands for a name that has to be looked up, and is listed only while that fails.
    pub is_name: bool,
    pub left_dns: Option<Instant>,
    /// When the question was put that it has yet to answer.
    pub asked: Option<Instant>,
    /// Its last answer failed, or was slow.
    is_tardy: bool,
    pub heard: Option<Arc<Heard>>,
    pub error: Option<String>,
    /// An answer about one pipeline, for one request.
    focus: Option<Arc<Heard>>,
    /// Those of its last answer that have been forgotten since, and when.
    forgotten: BTreeMap<String, Instant>,
}

impl PeerList {
    pub fn is_fresh(&self, now: Instant) -> bool {
        let fresh_for = FRESH_FOR + FRESH_FOR_EACH_PEER * self.peers.len() as u32;
        self.last_round.is_some_and(|round| now.saturating_duration_since(round) < fresh_for)
    }

    /// The peers' last answers are from before this order.
    pub fn outdate(&mut self, order: &Order) {
        self.last_round = None;
        for peer in self.peers.values_mut().filter(|peer| peer.pipeline(&order.pipeline).is_some()) {
            peer.forgotten
                .extend((order.action == Action::Forget).then(|| (order.pipeline.to_string(), Instant::now())));
        }
    }

    /// Takes the addresses that the name in `entry` has now.
    pub fn list(&mut self, entry: &str, clients: Vec<PeerClient>) {
        let now = Instant::now();
        let of_entry = self.peers.values_mut().filter(|peer| peer.entry == entry && !peer.is_name);
        of_entry.for_each(|peer| peer.left_dns = peer.left_dns.or(Some(now)));
        for client in clients {
            self.peers.entry(client.endpoint.to_string()).or_insert_with(|| Peer::new(client, entry)).left_dns = None;
        }
        self.peers
            .retain(|_, peer| peer.left_dns.is_none_or(|left| peer.heard.is_some() && left.elapsed() < REMEMBERED_FOR));
    }

    /// Each agent once, and not the one that is `own_process`. One that has come back at a new address replaces itself.
    pub fn distinct(&self, own_process: u64) -> Vec<Peer> {
        let mut peers: Vec<&Peer> = self.peers.values().filter(|peer| !peer.is_name || peer.error.is_some()).collect();
        peers.sort_by_key(|peer| (!peer.has_answered(), std::cmp::Reverse(peer.heard.as_ref().map(|heard| heard.at))));
        let (mut processes, mut nodes) = (BTreeSet::from([own_process]), BTreeSet::new());
        peers.retain(|peer| {
            let Some(heard) = &peer.heard else { return true };
            let is_new_process = processes.insert(heard.response.process);
            (nodes.insert(&heard.node) || peer.has_answered()) && is_new_process
        });
        peers.sort_by_cached_key(|peer| peer.node());
        peers.into_iter().cloned().collect()
    }
}

impl Peer {
    pub fn new(client: PeerClient, entry: &str) -> Peer {
        let entry = entry.to_owned();
        Peer {
            client,
            entry,
            is_name: false,
            left_dns: None,
            asked: None,
            is_tardy: false,
            heard: None,
            error: None,
            focus: None,
            forgotten: BTreeMap::new(),
        }
    }

    pub fn is_awaited(&self) -> bool {
        !self.is_tardy && self.asked.is_some_and(|asked| asked.elapsed() < PATIENCE)
    }

    pub fn has_answered(&self) -> bool {
        self.heard.is_some() && self.error.is_none() && self.left_dns.is_none()
    }

    pub fn node(&self) -> String {
        self.heard.as_ref().map_or_else(|| self.client.name(), |heard| heard.node.clone())
    }

    /// `None` for a name that has been looked up. What it said before stays through a failure.
    pub fn take_answer(&mut self, answer: anyhow::Result<Option<Heard>>) {
        let asked = self.asked.take();
        self.is_tardy = asked.is_some_and(|asked| asked.elapsed() > PATIENCE);
        let error = answer.as_ref().err().map(|error| format!("{error:#}"));
        match (&self.error, &error) {
            (None, Some(error)) => tracing::warn!("the peer {} does not answer: {error}", self.client.endpoint),
            (Some(_), None) => tracing::info!("the peer {} answers again", self.client.endpoint),
            _ => {}
        }
        if error.is_none() {
            // An answer that was on its way at the order still has them.
            self.forgotten.retain(|_, ordered| asked.is_some_and(|asked| asked <= *ordered));
        }
        self.error = error;
        self.heard = answer.ok().flatten().map(Arc::new).or(self.heard.take());
    }

    pub async fn focus_on(&mut self, name: &str) {
        if self.has_answered() && !self.is_tardy && self.pipelines().any(|view| view.is_named(name)) {
            self.focus = self.client.ask_about(name).await.map(Arc::new);
        }
    }

    pub fn pipelines(&self) -> impl Iterator<Item = &Arc<PipelineReport>> {
        let focused = || self.focus.iter().flat_map(|heard| &heard.response.pipelines);
        let all = self.heard.iter().flat_map(|heard| &heard.response.pipelines);
        all.filter(|view| self.forgotten.is_empty() || !self.forgotten.contains_key(&view.full_name())).map(
            move |view| {
                focused()
                    .find(|it| (&it.name, &it.workload_namespace) == (&view.name, &view.workload_namespace))
                    .unwrap_or(view)
            },
        )
    }

    pub fn pipeline(&self, id: &PipelineId) -> Option<&PipelineReport> {
        self.heard.as_ref()?.response.pipeline(id).filter(|_| !self.forgotten.contains_key(id.as_str()))
    }

    pub fn report(&self) -> PeerReport {
        let error = match self.left_dns {
            Some(_) => Some(format!("{} no longer lists it", self.entry)),
            None => self.error.clone().or(self.heard.is_none().then(|| "its first answer has yet to come".to_owned())),
        };
        PeerReport {
            node: self.node(),
            address: Some(self.client.endpoint.to_string()),
            answered: self.has_answered(),
            last_answer: self.heard.as_ref().map(|heard| heard.at),
            error,
            late: self.has_answered() && self.heard.as_ref().is_some_and(|heard| clock::now().elapsed(heard.at) > LATE),
            brief: self.heard.as_ref().is_some_and(|heard| heard.depth == Depth::Brief),
            inputs_down: self.heard.as_ref().map_or(0, |heard| heard.response.inputs_down),
        }
    }
}

#[test]
fn a_pipeline_stays_forgotten_until_the_peer_answers_a_later_question() {
    use lagline_systems::util::scalar::Scalar;
    let allotment = super::asking::Allotment::new(&Default::default(), Default::default()).unwrap();
    let client = PeerClient::new(&Scalar::parse("http://127.0.0.1:1").unwrap(), Arc::new(allotment)).unwrap();
    let (mut peer, start) = (Peer::new(client, ""), Instant::now());
    peer.forgotten.insert("old".to_owned(), start + PATIENCE);
    let remains = [start, start + 2 * PATIENCE].map(|asked| {
        peer.asked = Some(asked);
        peer.take_answer(Ok(None));
        peer.forgotten.contains_key("old")
    });
    assert_eq!(remains, [true, false]);
}
