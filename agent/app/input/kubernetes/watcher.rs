//! Watches the pods of one node. It lists and watches, and asks for nothing else.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};

use super::select::{Decision, PolledName, connection_id, decide};
use super::sync_names::{ASK_EVERY, SyncNames};
use crate::config::KubernetesInput;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// A server that accepts and then says nothing must not keep the agent from becoming ready.
const LIST_TIMEOUT: Duration = Duration::from_secs(15);
/// A watch that is allowed may say nothing for a long time.
const REFUSED_WITHIN: Duration = Duration::from_secs(3);
const WATCH_SECONDS: u32 = 60;
/// Each report lists every pod, so the changes of a burst are gathered for this long.
const GATHERING: Duration = Duration::from_millis(100);
/// A sync whose name has not come in this time is read under its connection's id.
const NAME_WITHIN: Duration = Duration::from_secs(120);

/// What has been decided about the node's pods, by their uids.
struct Decisions<'a> {
    config: &'a KubernetesInput,
    known: BTreeMap<String, Decision>,
    names: SyncNames,
    /// Syncs that wait for their names, and since when.
    waiting: BTreeMap<String, (Pod, Instant)>,
}

impl Decisions<'_> {
    fn new(config: &KubernetesInput) -> Decisions<'_> {
        Decisions { config, known: BTreeMap::new(), names: SyncNames::new(), waiting: BTreeMap::new() }
    }

    /// Returns whether the decision has changed.
    async fn decide(&mut self, pod: Pod) -> bool {
        let uid = pod.uid().unwrap_or_default();
        let since = self.waiting.remove(&uid).map_or_else(Instant::now, |(_, since)| since);
        let is_read = self.known.get(&uid).is_some_and(|decision| decision.read.is_some());
        let mut name = PolledName::None;
        if let Some(connection) = connection_id(&pod).filter(|_| self.config.airbyte_agent.is_some()) {
            if !is_read {
                self.names.learn(connection, self.config).await;
            }
            let unknown = if is_read || since.elapsed() > NAME_WITHIN { PolledName::None } else { PolledName::Awaited };
            name = self.names.known.get(connection).map_or(unknown, |name| PolledName::Known(name));
        }
        let decision = decide(&pod, self.config, name);
        if name == PolledName::Awaited {
            self.waiting.insert(uid.clone(), (pod, since));
        }
        self.known.insert(uid, decision.clone()) != Some(decision)
    }

    async fn decide_waiting(&mut self) -> bool {
        let mut changed = false;
        for pod in self.waiting.values().map(|(pod, _)| pod.clone()).collect::<Vec<_>>() {
            changed |= self.decide(pod).await;
        }
        changed
    }

    fn all(&self) -> Option<Vec<Decision>> {
        Some(self.known.values().cloned().collect())
    }

    fn forget(&mut self, uid: &str) -> bool {
        self.waiting.remove(uid);
        self.known.remove(uid).is_some()
    }
}

/// Hands `report` all of the node's pods after each change, and `None` when the API server is away.
pub async fn watch<F: Future<Output = ()>>(config: KubernetesInput, report: impl Fn(Option<Vec<Decision>>) -> F) {
    let mut retry = FIRST_RETRY;
    let mut is_away = false;
    let mut decisions = Decisions::new(&config);
    loop {
        let mut listed = false;
        let on_list = || {
            if std::mem::take(&mut is_away) {
                tracing::info!("the Kubernetes API server answers again");
            }
            listed = true;
        };
        let error =
            follow(&mut decisions, &report, on_list).await.err().unwrap_or_else(|| anyhow::anyhow!("the watch ended"));
        retry = if listed { FIRST_RETRY } else { (retry * 2).min(LONGEST_RETRY) };
        if !std::mem::replace(&mut is_away, true) {
            let cause = lagline_systems::util::terminal::plain(&error.root_cause().to_string()).into_owned();
            tracing::warn!(
                "cannot watch pods: {cause}. Those already known are still read, and new ones wait for the API server"
            );
        }
        report(None).await;
        // Every node's agent sees the same outage.
        tokio::time::sleep(retry.mul_f64(0.5 + fastrand::f64())).await;
    }
}

/// The node's pods. The watch is begun too, since that needs a right of its own.
pub async fn list_once(config: &KubernetesInput) -> anyhow::Result<Vec<Decision>> {
    let (mut decisions, listed) = (Decisions::new(config), tokio::sync::Notify::new());
    tokio::select! {
        outcome = follow(&mut decisions, &|_| async {}, || listed.notify_one()) => outcome?,
        () = async { listed.notified().await; tokio::time::sleep(REFUSED_WITHIN).await } => {}
    }
    Ok(decisions.known.into_values().collect())
}

/// Who the API server took lagline for, if it refused it for lack of a right. Only its message says.
pub fn refused_user(error: &anyhow::Error) -> Option<String> {
    let message = error.root_cause().to_string();
    Some(message.split_once("is forbidden: User \"")?.1.split_once("\" cannot ")?.0.to_owned())
}

async fn follow<F: Future<Output = ()>>(
    decisions: &mut Decisions<'_>,
    report: &impl Fn(Option<Vec<Decision>>) -> F,
    mut on_list: impl FnMut(),
) -> anyhow::Result<()> {
    let pods: Api<Pod> = Api::all(Client::try_default().await?);
    let scope = watcher::Config::default()
        .fields(&format!("spec.nodeName={}", decisions.config.node))
        .timeout(WATCH_SECONDS)
        .any_semantic();
    let mut events = std::pin::pin!(watcher::watcher(pods, scope));
    let mut listing = true;
    let mut report_at: Option<Instant> = None;
    let mut unreported = BTreeSet::new();
    loop {
        let patience = match report_at {
            _ if listing => Some(LIST_TIMEOUT),
            Some(due) => Some(due.saturating_duration_since(Instant::now())),
            None => (!decisions.waiting.is_empty()).then_some(ASK_EVERY),
        };
        let next = match patience {
            Some(patience) => tokio::time::timeout(patience, events.try_next()).await,
            None => Ok(events.try_next().await),
        };
        let changed = match next {
            Err(late) if listing => return Err(late.into()),
            Err(_) => false,
            // The server has compacted its history, as it often does, and the watcher lists again by itself.
            Ok(Err(watcher::Error::WatchError(status))) if status.code == 410 => {
                tokio::time::sleep(FIRST_RETRY.mul_f64(fastrand::f64())).await;
                false
            }
            Ok(event) => match event? {
                None => return Ok(()),
                Some(Event::Init) => {
                    decisions.known.clear();
                    decisions.waiting.clear();
                    listing = true;
                    false
                }
                Some(Event::InitApply(pod) | Event::Apply(pod)) => {
                    let uid = pod.uid();
                    let changed = decisions.decide(pod).await;
                    unreported.extend(uid.filter(|_| changed));
                    changed
                }
                Some(Event::InitDone) => {
                    listing = false;
                    on_list();
                    report_at = Some(Instant::now());
                    true
                }
                Some(Event::Delete(pod)) => {
                    let uid = pod.uid().unwrap_or_default();
                    // However short its life was, its log must be read.
                    if unreported.contains(&uid) {
                        report(decisions.all()).await;
                        unreported.clear();
                    }
                    decisions.forget(&uid)
                }
            },
        };
        if !listing && changed | decisions.decide_waiting().await {
            report_at.get_or_insert(Instant::now() + GATHERING);
        }
        if report_at.take_if(|due| !listing && *due <= Instant::now()).is_some() {
            report(decisions.all()).await;
            unreported.clear();
        }
    }
}
