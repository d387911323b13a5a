//! This node's pods: which of their logs to read, under what names, and when their pipelines have left.

mod select;
mod sync_names;
mod watcher;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use lagline_core::{Naming, PipelineId, Time, Tracker, Workload};
use lagline_systems::util::scalar::Glob;
use lagline_systems::util::terminal::plain;
use serde::{Deserialize, Serialize};

pub use self::select::Decision;
pub use self::watcher::{list_once, refused_user, watch};
use super::files::{Selection, Tailer};
use super::otlp::ForwardedLogs;
use super::{Discovery, InputHealth};
use crate::config::KubernetesInput;

pub const INPUT: &str = "kubernetes";
pub const API_INPUT: &str = "kubernetes-api";
/// The last lines of a pod can reach its log after the API server has heard of its end.
const LAST_LINES: Duration = Duration::from_secs(3);
/// By then, a scan has had time to find the log of a container that runs.
const LOG_WITHIN: Duration = Duration::from_secs(10);

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct KnownPod {
    decision: Decision,
    /// It is one of more than its namespace may have.
    crowded_out: bool,
    deleted: bool,
    ended_at: Option<Time>,
    /// It has ended, and all that it wrote has been read.
    departed: bool,
    /// If its log names its pipelines, those that it had named at the last [`Pods::settle`].
    #[serde(skip)]
    spoken_for: BTreeSet<PipelineId>,
    /// Since when one of its running containers has had no log.
    #[serde(skip)]
    lacks_log_since: Option<Time>,
    /// Why it is not read, once that has lasted.
    #[serde(skip)]
    fault: Option<String>,
}

/// Saved with the rest of the state, so that pods keep their names through deletion and through a restart of the agent.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pods {
    by_uid: BTreeMap<String, KnownPod>,
    /// Whether the API server answered last time, once it has been asked.
    #[serde(skip)]
    pub api_is_up: Option<bool>,
}

impl KnownPod {
    /// The kubelet's folder for its logs.
    fn folder(&self, config: &KubernetesInput) -> PathBuf {
        let Decision { namespace, name, uid, static_uid, .. } = &self.decision;
        config.logs.join(format!("{namespace}_{name}_{}", static_uid.as_ref().unwrap_or(uid)))
    }

    fn look_for_logs(&mut self, config: &KubernetesInput, tailer: &Tailer, now: Time) {
        let Decision { namespace, name, uid, running, .. } = &self.decision;
        let is_wanted = self.read().is_some() && self.ended_at.is_none();
        let lacking = running.iter().find(|container| is_wanted && !tailer.has_log_of(uid, container));
        self.lacks_log_since = lacking.map(|_| self.lacks_log_since.unwrap_or(now));
        let Some(container) =
            lacking.filter(|_| self.lacks_log_since.is_some_and(|since| now.elapsed(since) > LOG_WITHIN))
        else {
            return self.fault = None;
        };
        if self.fault.is_none() {
            let folder = self.folder(config).join(container);
            let why = match std::fs::read_dir(&folder).map(|mut entries| entries.next().is_some()) {
                Ok(true) => {
                    "it holds no log that can be opened; if the logs are links, mount their target too".to_owned()
                }
                Ok(false) => "it is empty".to_owned(),
                Err(error) => error.to_string(),
            };
            let fault = format!("its container {container} runs, but {} cannot be read: {why}", folder.display());
            tracing::warn!("{}", plain(&format!("pod {namespace}/{name} is selected, and {fault}")));
            self.fault = Some(fault);
        }
    }

    fn read(&self) -> Option<&select::PodLogs> {
        self.decision.read.as_ref().filter(|_| !self.crowded_out)
    }

    fn pipelines(&self) -> impl Iterator<Item = &PipelineId> {
        self.decision.read.iter().filter_map(select::PodLogs::sole_pipeline).chain(&self.spoken_for)
    }
}

impl Pods {
    pub fn update(&mut self, listed: Option<Vec<Decision>>, config: &KubernetesInput, now: Time) {
        self.api_is_up = Some(listed.is_some());
        let Some(listed) = listed else { return };
        self.by_uid.values_mut().for_each(|pod| pod.deleted = true);
        for decision in listed {
            let pod = self
                .by_uid
                .entry(decision.uid.clone())
                .or_insert_with(|| KnownPod { crowded_out: true, ..KnownPod::default() });
            pod.crowded_out |= pod.decision.read.is_none();
            // It was missing from one list, or a container has been started again.
            if !decision.ended {
                (pod.ended_at, pod.departed) = (None, false);
            }
            pod.decision = decision;
            pod.deleted = false;
        }
        // Those already being read keep their places, and those that have ended give theirs up.
        let mut running: BTreeMap<String, usize> = BTreeMap::new();
        for waiting in [false, true] {
            for pod in self.by_uid.values_mut().filter(|pod| pod.decision.read.is_some() && pod.crowded_out == waiting)
            {
                let count = running.entry(pod.decision.namespace.clone()).or_default();
                pod.crowded_out &= *count >= config.pods_per_namespace;
                *count += usize::from(!pod.crowded_out && !pod.deleted && !pod.decision.ended);
            }
        }
        for pod in self.by_uid.values_mut().filter(|pod| pod.deleted || pod.decision.ended) {
            pod.ended_at.get_or_insert(now);
        }
    }

    /// The logs of the selected containers, and of no others.
    pub fn selections(&self, config: &KubernetesInput) -> Vec<Selection> {
        let mut selections = Vec::new();
        for (pod, read) in self.by_uid.values().filter_map(|pod| Some((pod, pod.read()?))) {
            let Decision { namespace, name, uid, node, .. } = &pod.decision;
            for container in &read.containers {
                let workload = Workload {
                    pod: name.clone(),
                    uid: uid.clone(),
                    container: container.clone(),
                    node: node.clone(),
                    is_counted_elsewhere: read.is_counted_elsewhere,
                };
                let naming = Naming {
                    format: read.format,
                    pipeline: read.sole_pipeline().cloned(),
                    // Debezium Server's log names no connector.
                    default_pipeline: read.is_named_by_log.then(|| read.pipeline.to_string()),
                    namespace: Some(namespace.clone()),
                    workload: Some(Arc::new(workload)),
                    ..Naming::default()
                };
                let glob = Glob::within(&pod.folder(config).join(container), "*.log");
                selections.extend(glob.map(|glob| Selection { input: INPUT.to_owned(), glob, naming }));
            }
        }
        selections
    }

    /// Ends what ended pods left open, withdraws the pipelines that have no pod left here, and forgets deleted pods
    /// once their logs have gone too. The pods of `forwarded` pipelines need not be on this node.
    pub fn settle(
        &mut self,
        config: &KubernetesInput,
        tailer: &Tailer,
        forwarded: &ForwardedLogs,
        tracker: &mut Tracker,
        now: Time,
    ) {
        for pod in self
            .by_uid
            .values_mut()
            .filter(|pod| !pod.departed && pod.ended_at.is_some_and(|ended| now.elapsed(ended) >= LAST_LINES))
        {
            if let Some(sources) = tailer.read_through(&pod.decision.uid) {
                sources.into_iter().for_each(|source| tracker.fail_runs_of(source, now));
                pod.departed = true;
            }
        }
        for (uid, pod) in &mut self.by_uid {
            pod.look_for_logs(config, tailer, now);
            let is_named_by_log = pod.read().is_some_and(|read| read.is_named_by_log);
            pod.spoken_for = if is_named_by_log { tailer.pipelines_of(uid) } else { BTreeSet::new() };
        }
        let running = self.by_uid.values().filter(|pod| !pod.departed && !pod.crowded_out);
        let present: BTreeSet<&PipelineId> =
            running.flat_map(KnownPod::pipelines).chain(forwarded.pipelines()).collect();
        tracker.note_presence(|pipeline| present.contains(pipeline));
        self.by_uid
            .retain(|_, pod| !pod.deleted || pod.read().is_some() && (!pod.departed || pod.folder(config).exists()));
    }

    /// Adds what only the pods show to the health of their logs, and gives that of the API server.
    pub fn health(&self, logs: Option<&mut InputHealth>) -> Option<InputHealth> {
        let namespaces = |is_concerned: fn(&KnownPod) -> bool| -> BTreeSet<String> {
            self.by_uid.values().filter(|pod| is_concerned(pod)).map(|pod| pod.decision.namespace.clone()).collect()
        };
        let (served, unread) = (namespaces(|pod| pod.read().is_some()), namespaces(|pod| pod.fault.is_some()));
        if let Some(logs) = logs {
            logs.namespaces = if logs.up && !unread.is_empty() { unread.clone() } else { served.clone() };
            if logs.up && !unread.is_empty() {
                logs.up = false;
                logs.reason = Some("a selected pod has no log that can be read; `discover` says which".to_owned());
            }
        }
        let failure = (!self.api_is_up?).then_some("its pods cannot be watched; the agent's log says why");
        Some(InputHealth { namespaces: served, ..InputHealth::new(API_INPUT, failure) })
    }

    /// From the annotations of a pipeline's running pods. The strictest holds.
    pub fn lag_objective(&self, pipeline: &PipelineId) -> Option<Duration> {
        let of_pod = |pod: &KnownPod| pod.read()?.lag_objective.filter(|_| pod.pipelines().any(|its| its == pipeline));
        self.by_uid.values().filter(|pod| !pod.departed).filter_map(of_pod).min()
    }

    pub fn discoveries(&self) -> impl Iterator<Item = Discovery> {
        self.by_uid.values().map(|pod| Discovery {
            kind: "pod".to_owned(),
            name: format!("{}/{}", pod.decision.namespace, pod.decision.name),
            namespace: Some(pod.decision.namespace.clone()),
            read: pod.read().is_some() && pod.fault.is_none(),
            failing: pod.fault.is_some(),
            pipelines: pod.pipelines().filter(|_| pod.read().is_some()).map(ToString::to_string).collect(),
            reason: match (pod.crowded_out && pod.decision.read.is_some(), pod.ended_at) {
                (true, _) => "its namespace has too many pods on this node (pods_per_namespace)".to_owned(),
                (_, Some(_)) => format!("{}; it has ended", pod.decision.reason),
                _ if let Some(fault) = &pod.fault => format!("{}; {fault}", pod.decision.reason),
                _ => pod.decision.reason.clone(),
            },
            node: None,
        })
    }
}
