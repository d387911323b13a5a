//! Watches the pods of one node. It lists and watches, and asks for nothing else.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::TryStreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};

use super::select::{Decision, decide};
use crate::config::KubernetesInput;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// A server that accepts and then says nothing must not keep the agent from becoming ready.
const LIST_TIMEOUT: Duration = Duration::from_secs(15);
const WATCH_SECONDS: u32 = 60;

/// Hands `report` all of the node's pods at each change, and `None` when the API server is away.
pub async fn watch<F: Future<Output = ()>>(config: KubernetesInput, report: impl Fn(Option<Vec<Decision>>) -> F) {
    let mut retry = FIRST_RETRY;
    let mut is_away = false;
    loop {
        let mut listed = false;
        let on_list = || {
            if std::mem::take(&mut is_away) {
                tracing::info!("the Kubernetes API server answers again");
            }
            listed = true;
        };
        let error = follow(&config, &report, on_list).await.err().unwrap_or_else(|| anyhow::anyhow!("the watch ended"));
        retry = if listed { FIRST_RETRY } else { (retry * 2).min(LONGEST_RETRY) };
        if !std::mem::replace(&mut is_away, true) {
            let cause = crate::util::terminal::plain(&error.root_cause().to_string()).into_owned();
            tracing::warn!(
                "cannot watch pods: {cause}. Those already known are still read, and new ones wait for the API server"
            );
        }
        report(None).await;
        // Every node's agent sees the same outage.
        tokio::time::sleep(retry.mul_f64(0.5 + fastrand::f64())).await;
    }
}

async fn follow<F: Future<Output = ()>>(
    config: &KubernetesInput,
    report: &impl Fn(Option<Vec<Decision>>) -> F,
    mut on_list: impl FnMut(),
) -> anyhow::Result<()> {
    let pods: Api<Pod> = Api::all(Client::try_default().await?);
    let scope = watcher::Config::default()
        .fields(&format!("spec.nodeName={}", config.node))
        .timeout(WATCH_SECONDS)
        .any_semantic();
    let mut events = std::pin::pin!(watcher::watcher(pods, scope));
    let mut known = BTreeMap::new();
    let mut listing = true;
    loop {
        let next = if listing {
            tokio::time::timeout(LIST_TIMEOUT, events.try_next()).await?
        } else {
            events.try_next().await
        };
        let changed = match next? {
            None => return Ok(()),
            Some(Event::Init) => {
                known = BTreeMap::new();
                listing = true;
                false
            }
            Some(Event::InitApply(pod) | Event::Apply(pod)) => {
                let decision = decide(&pod, config);
                known.insert(decision.uid.clone(), decision.clone()) != Some(decision)
            }
            Some(Event::InitDone) => {
                listing = false;
                on_list();
                true
            }
            Some(Event::Delete(pod)) => known.remove(&pod.uid().unwrap_or_default()).is_some(),
        };
        if changed && !listing {
            report(Some(known.values().cloned().collect())).await;
        }
    }
}
