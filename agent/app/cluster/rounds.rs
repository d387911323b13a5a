//! Asks all peers, at an interval and whenever someone looks. None waits for another.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use futures_util::future::join_all;
use hickory_resolver::Resolver;
use lagline_systems::util::scalar::Endpoint;
use tokio::task::JoinSet;

use super::Cluster;
use super::asking::{Allotment, Heard, PeerClient};
use super::roster::{Peer, PeerList};
use crate::config::Config;

/// The config's part, with its files read.
pub struct Membership {
    node: Option<String>,
    interval: Duration,
    /// One for each entry.
    listed: Vec<Peer>,
}

enum CallResult {
    Response(Box<Heard>),
    Addresses(Vec<PeerClient>),
}

type Calls = JoinSet<(String, anyhow::Result<CallResult>)>;

impl Membership {
    pub fn new(config: &Config) -> anyhow::Result<Membership> {
        let allotment = Arc::new(Allotment::new(&config.cluster, config.ignore_rules()).context("cluster.token_file")?);
        let mut listed = Vec::new();
        for address in &config.cluster.peers {
            let client = PeerClient::new(address, allotment.clone())?;
            listed.push_mut(Peer::new(client, &address.to_string())).is_name = address.is_dns;
        }
        let node = config.cluster.node.clone().or_else(|| Some(config.inputs.kubernetes.as_ref()?.node.clone()));
        Ok(Membership { node, interval: config.cluster.interval.get(), listed })
    }

    /// For `check --connect`: each peer's address, with its name and those of its pipelines.
    pub async fn ask_once(&self) -> Vec<(String, anyhow::Result<(String, Vec<String>)>)> {
        let ask = async |client: PeerClient| {
            let names = |heard: Heard| (heard.node, heard.response.pipelines.iter().map(|it| it.full_name()).collect());
            (client.name(), client.ask().await.map(names))
        };
        let of_entry = async |peer: &Peer| match if peer.is_name {
            look_up(&peer.client).await
        } else {
            Ok(vec![peer.client.clone()])
        } {
            Ok(clients) => join_all(clients.into_iter().map(ask)).await,
            Err(error) => vec![(peer.client.name(), Err(error))],
        };
        join_all(self.listed.iter().map(of_entry)).await.into_iter().flatten().collect()
    }
}

impl Cluster {
    /// Takes a new config at once. The future keeps the peers' answers fresh until it is dropped.
    pub fn join(&self, membership: Membership) -> impl Future<Output = ()> + use<> {
        let Membership { node, interval, listed } = membership;
        self.roster.send_modify(|roster| {
            roster.node = node;
            roster.has_members = !listed.is_empty();
            relist(roster, listed);
        });
        self.clone().ask_in_rounds(interval)
    }

    async fn ask_in_rounds(self, interval: Duration) {
        let mut calls = Calls::new();
        let mut timer = tokio::time::interval(interval);
        timer.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        while self.roster.borrow().has_members {
            let done = tokio::select! {
                _ = timer.tick() => None,
                () = self.wanted.notified() => None,
                Some(Ok(done)) = calls.join_next() => Some(done),
            };
            self.roster.send_modify(|roster| match done {
                Some((key, reply)) => take_reply(&self, roster, &key, reply, &mut calls),
                None => {
                    roster.last_round = Some(Instant::now());
                    roster.peers.iter_mut().for_each(|(key, peer)| call(&self, key, peer, &mut calls));
                }
            });
        }
    }
}

/// The peers of the entries that remain keep their last word.
fn relist(roster: &mut PeerList, listed: Vec<Peer>) {
    roster.last_round = None;
    roster.peers.retain(|_, peer| {
        let Some(entry) = listed.iter().find(|entry| entry.entry == peer.entry) else { return false };
        peer.client = entry.client.at(peer.client.endpoint.clone());
        peer.asked = None;
        true
    });
    for peer in listed {
        roster.peers.entry(peer.entry.clone()).or_insert(peer);
    }
}

fn call(cluster: &Cluster, key: &str, peer: &mut Peer, calls: &mut Calls) {
    if peer.asked.is_some() || peer.left_dns.is_some() {
        return;
    }
    peer.asked = Some(Instant::now());
    let (cluster, key, client, is_name) = (cluster.clone(), key.to_owned(), peer.client.clone(), peer.is_name);
    let reply = async move {
        if is_name {
            return look_up(&client).await.map(CallResult::Addresses);
        }
        let heard = client.ask().await?;
        cluster.reconcile(&client, &heard).await;
        Ok(CallResult::Response(Box::new(heard)))
    };
    calls.spawn(async move { (key, reply.await) });
}

fn take_reply(
    cluster: &Cluster,
    roster: &mut PeerList,
    key: &str,
    reply: anyhow::Result<CallResult>,
    calls: &mut Calls,
) {
    let answer = reply.map(|reply| match reply {
        CallResult::Response(heard) => Some(*heard),
        CallResult::Addresses(clients) => {
            roster.list(key, clients);
            let new = roster
                .peers
                .iter_mut()
                .filter(|(_, peer)| !peer.is_name && peer.heard.is_none() && peer.error.is_none());
            new.for_each(|(key, peer)| call(cluster, key, peer, calls));
            None
        }
    });
    if let Some(peer) = roster.peers.get_mut(key) {
        peer.take_answer(answer);
    }
}

/// A static binary cannot count on the C library's resolver. The addresses are those of one family, so that an agent
/// which has both is not listed as down at one of them.
async fn look_up(name: &PeerClient) -> anyhow::Result<Vec<PeerClient>> {
    let url = &name.endpoint.0;
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let mut resolver = Resolver::builder_tokio()?;
    resolver.options_mut().ip_strategy = hickory_resolver::config::LookupIpStrategy::Ipv4thenIpv6;
    let found = resolver.build()?.lookup_ip(host).await.map_err(|error| match error.is_no_records_found() {
        true => anyhow!("the name has no addresses"),
        false => anyhow!("the name cannot be looked up: {error}"),
    })?;
    let at = |address| {
        let mut url = url.clone();
        url.set_ip_host(address).ok().map(|()| name.at(Endpoint(url)))
    };
    Ok(found.iter().filter_map(at).collect())
}
