//! Which of a pod's containers are read, and what their pipeline is called.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Container, ContainerState, Pod};
use kube::ResourceExt;
use lagline_core::{Format, PipelineId};
use lagline_systems::util::scalar::{Interval, Parsed};
use serde::{Deserialize, Serialize};

use crate::config::{KubernetesInput, PodRule};

/// What was decided about one pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Decision {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub node: String,
    /// A static pod's logs are under the kubelet's own uid for it, and not under the API server's.
    pub static_uid: Option<String>,
    /// `None` if it is skipped.
    pub read: Option<PodLogs>,
    pub reason: String,
    /// Its containers will print nothing more.
    pub ended: bool,
    /// The selected containers that run, and so must have a log.
    pub running: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PodLogs {
    pub pipeline: PipelineId,
    pub containers: Vec<String>,
    pub format: Format,
    pub lag_objective: Option<Duration>,
    #[serde(default)]
    pub is_counted_elsewhere: bool,
    /// Its log names its pipelines, as a Connect worker's does its connectors, so `pipeline` is not used.
    #[serde(default)]
    pub is_named_by_log: bool,
}

impl PodLogs {
    pub fn sole_pipeline(&self) -> Option<&PipelineId> {
        (!self.is_named_by_log).then_some(&self.pipeline)
    }
}

/// Parts of the names of images that run a Kafka Connect worker.
const CONNECT_IMAGES: [&str; 4] = ["debezium/connect", "debezium/server", "cp-kafka-connect", "cp-server-connect"];

/// What the agent that polls Airbyte has said of a pod's connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PolledName<'a> {
    Known(&'a str),
    Awaited,
    /// There is no such agent or no connection, or the wait is over.
    None,
}

/// Why a pod is wanted.
struct Choice<'a> {
    reason: String,
    format: Format,
    pipeline: Option<&'a str>,
    containers: Vec<&'a Container>,
}

pub fn connection_id(pod: &Pod) -> Option<&str> {
    pod.labels().get("connection_id").map(String::as_str)
}

pub fn decide(pod: &Pod, config: &KubernetesInput, polled: PolledName<'_>) -> Decision {
    let namespace = pod.namespace().unwrap_or_default();
    let (read, reason) = match read(pod, &namespace, config, polled) {
        Ok((read, reason)) => (Some(read), reason),
        Err(reason) => (None, reason),
    };
    let ended = read.as_ref().is_some_and(|read| has_ended(pod, &read.containers));
    let node = pod.spec.as_ref().and_then(|spec| spec.node_name.clone()).unwrap_or_default();
    let is_running = |name: &&String| state_of(pod, name).is_some_and(|state| state.running.is_some());
    let running = read.iter().flat_map(|read| &read.containers).filter(is_running).cloned().collect();
    let static_uid = pod.annotations().get("kubernetes.io/config.mirror").filter(|uid| !uid.contains('/')).cloned();
    let (name, uid) = (pod.name_any(), pod.uid().unwrap_or_default());
    Decision { namespace, name, uid, node, static_uid, read, reason, ended, running }
}

/// Init containers come last, so that none of them gives the pipeline its name.
fn containers_of(pod: &Pod) -> Vec<&Container> {
    pod.spec.iter().flat_map(|spec| spec.containers.iter().chain(spec.init_containers.iter().flatten())).collect()
}

fn state_of<'a>(pod: &'a Pod, container: &str) -> Option<&'a ContainerState> {
    let status = pod.status.as_ref()?;
    let mut all = status.container_statuses.iter().chain(&status.init_container_statuses).flatten();
    all.find(|status| status.name == container)?.state.as_ref()
}

fn read(
    pod: &Pod,
    namespace: &str,
    config: &KubernetesInput,
    polled: PolledName<'_>,
) -> Result<(PodLogs, String), String> {
    let annotation = |key: &str| pod.annotations().get(&format!("lagline/{key}")).map(|value| value.trim());
    if annotation("ignore").is_some_and(|value| !value.eq_ignore_ascii_case("false")) {
        return Err("it has the annotation lagline/ignore".to_owned());
    }
    let containers = &containers_of(pod);
    let by_rule =
        config.rules.iter().enumerate().find_map(|(index, rule)| by_rule(pod, namespace, containers, index, rule));
    let matched = by_rule.or_else(|| config.builtin.then(|| built_in(pod)).flatten());
    let asks = ["pipeline", "format", "lag-objective"].into_iter().find(|key| annotation(key).is_some());
    let choice = match (matched, asks) {
        (Some(choice), _) => choice,
        (None, Some(key)) => Choice {
            reason: format!("it has the annotation lagline/{key}"),
            format: Format::Auto,
            pipeline: None,
            containers: containers.clone(),
        },
        (None, None) => return Err("no annotation or rule selects it".to_owned()),
    };
    let invalid =
        |key: &'static str| move |cause: String| format!("its annotation lagline/{key} is not valid: {cause}");
    let format = annotation("format").map(str::parse::<Parsed<Format>>).transpose().map_err(invalid("format"))?;
    // A slip in the objective is no reason to stop counting.
    let objective =
        annotation("lag-objective").map(str::parse::<Parsed<Interval>>).transpose().map_err(invalid("lag-objective"));
    let reason =
        objective.as_ref().err().map_or(choice.reason.clone(), |fault| format!("{}, but {fault}", choice.reason));
    let connection = match polled {
        PolledName::Known(name) => Some(name),
        PolledName::Awaited => return Err("it waits for its name from the agent that polls Airbyte".to_owned()),
        PolledName::None => connection_id(pod).map(|id| config.aliases.get(id).map_or(id, String::as_str)),
    };
    let name = annotation("pipeline").or(choice.pipeline).or(connection).map(str::to_owned).or_else(|| workload(pod));
    let name = name.or_else(|| Some(choice.containers.first()?.name.clone())).unwrap_or_default();
    let name = name.strip_prefix(&format!("{namespace}/")).unwrap_or(&name);
    if name.contains('/') {
        return Err("its pipeline's name is in another namespace, where a pod may not write".to_owned());
    }
    let format = format.map_or(choice.format, |format| *format);
    // A rule that selects a worker need not say what it is.
    let is_worker = format == Format::Connect
        || format == Format::Auto && choice.containers.iter().any(|container| is_connect_worker(pod, container));
    let read = PodLogs {
        pipeline: format!("{namespace}/{name}").parse().map_err(str::to_owned).map_err(invalid("pipeline"))?,
        containers: choice.containers.iter().map(|container| container.name.clone()).collect(),
        format,
        lag_objective: objective.ok().flatten().map(|objective| objective.get()),
        is_counted_elsewhere: config.airbyte_agent.is_some() && connection_id(pod).is_some(),
        is_named_by_log: is_worker && annotation("pipeline").or(choice.pipeline).is_none(),
    };
    Ok((read, reason))
}

fn by_rule<'a>(
    pod: &Pod,
    namespace: &str,
    containers: &[&'a Container],
    index: usize,
    rule: &'a PodRule,
) -> Option<Choice<'a>> {
    let has_labels =
        rule.labels.iter().all(|(key, wanted)| pod.labels().get(key).is_some_and(|value| wanted.matches(value)));
    let containers: Vec<_> = containers
        .iter()
        .copied()
        .filter(|container| rule.container.as_ref().is_none_or(|glob| glob.matches(&container.name)))
        .collect();
    let applies =
        has_labels && rule.namespace.as_ref().is_none_or(|glob| glob.matches(namespace)) && !containers.is_empty();
    let pipeline = rule.pipeline.as_deref().map(PipelineId::as_str);
    applies.then(|| Choice { reason: format!("it matches rules[{index}]"), format: *rule.format, pipeline, containers })
}

fn built_in(pod: &Pod) -> Option<Choice<'_>> {
    let spec = pod.spec.as_ref()?;
    // An init container that is no sidecar may have the service's image, but runs a migration and not the service.
    let sidecars = spec.init_containers.iter().flatten().filter(|it| it.restart_policy.as_deref() == Some("Always"));
    let containers: Vec<&Container> = spec.containers.iter().chain(sidecars).collect();
    let label = |key: &str| pod.labels().get(key).map_or("", String::as_str);
    let choose = |reason: &str, format, wanted: &dyn Fn(&Container) -> bool| {
        let containers: Vec<_> = containers.iter().copied().filter(|container| wanted(container)).collect();
        (!containers.is_empty()).then(|| Choice { reason: reason.to_owned(), format, pipeline: None, containers })
    };
    let is_sync = label("airbyte") == "job-pod" && (label("sync_step") == "replication" || label("job_type") == "sync");
    let is_old_orchestrator = pod.name_any().starts_with("orchestrator-repl-job-");
    let is_orchestrator = |container: &Container| {
        is_sync && container.name == "orchestrator" || is_old_orchestrator && container.name == "main"
    };
    let is_powersync =
        |container: &Container| container.image.as_ref().is_some_and(|image| image.contains("powersync-service"));
    // An API pod has the same image. Left to detection, it makes no pipeline.
    choose("it is an Airbyte sync", Format::Airbyte, &is_orchestrator)
        .or_else(|| choose("it runs the PowerSync image", Format::Auto, &is_powersync))
        .or_else(|| choose("it runs Kafka Connect", Format::Connect, &|container| is_connect_worker(pod, container)))
}

fn is_connect_worker(pod: &Pod, container: &Container) -> bool {
    let image = container.image.as_deref().unwrap_or_default();
    // Strimzi's label is also on the pod that builds the image, and says nothing of sidecars.
    let is_strimzi = pod.labels().get("strimzi.io/kind").is_some_and(|kind| kind == "KafkaConnect");
    CONNECT_IMAGES.iter().any(|name| image.contains(name)) || is_strimzi && container.name.ends_with("-connect")
}

/// The Deployment, StatefulSet or CronJob, from its pod alone. Never the pod or a Job, whose names do not last.
fn workload(pod: &Pod) -> Option<String> {
    let labels: &BTreeMap<String, String> = pod.labels();
    let owner = pod.owner_references().iter().find(|owner| owner.controller == Some(true));
    let by_owner = owner.and_then(|owner| match (owner.kind.as_str(), owner.name.rsplit_once('-')) {
        ("ReplicaSet", Some((deployment, hash)))
            if labels.get("pod-template-hash").is_some_and(|ours| ours == hash) =>
        {
            Some(deployment)
        }
        // A CronJob names its Jobs after the minute that they were due.
        ("Job", Some((cron_job, minute))) if minute.len() >= 8 && minute.bytes().all(|byte| byte.is_ascii_digit()) => {
            Some(cron_job)
        }
        ("Job" | "Node" | "Workflow", _) => None,
        _ => Some(owner.name.as_str()),
    });
    by_owner
        .map(str::to_owned)
        .or_else(|| ["app.kubernetes.io/name", "app"].into_iter().find_map(|key| labels.get(key).cloned()))
}

fn has_ended(pod: &Pod, containers: &[String]) -> bool {
    let Some(status) = &pod.status else { return false };
    let of_pod = pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref());
    let is_over = |container: &&Container| {
        let restarts =
            container.restart_policy.as_deref().or(of_pod) != Some("Never") || container.restart_policy_rules.is_some();
        !restarts && state_of(pod, &container.name).is_some_and(|state| state.terminated.is_some())
    };
    matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"))
        || containers_of(pod).iter().filter(|container| containers.contains(&container.name)).all(is_over)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn outcome(mut metadata: Value, image: &str) -> String {
        let config = json!({"aliases": {"c-1": "shop"}, "rules": [{"labels": {"team": "data-*"}, "container": "m*"}]});
        metadata["name"] = "pod-x".into();
        metadata["namespace"] = "ns".into();
        let containers = json!([{"name": "main", "image": image}, {"name": "orchestrator"}]);
        let pod = serde_json::from_value(json!({"metadata": metadata, "spec": {"containers": containers}})).unwrap();
        let decision = decide(&pod, &serde_json::from_value(config).unwrap(), PolledName::None);
        decision.read.map_or(decision.reason, |read| format!("{} {}", read.pipeline, read.containers.join("+")))
    }

    #[test]
    fn a_connect_workers_log_names_its_pipelines_unless_the_pod_does() {
        let strimzi = json!({"labels": {"strimzi.io/kind": "KafkaConnect"}});
        for (mut metadata, container, image, expected) in [
            (json!({}), "w", "quay.io/debezium/connect:3.2", "w by its log"),
            (json!({}), "w", "confluentinc/cp-kafka-connect:8.0.0", "w by its log"),
            (json!({}), "w", "confluentinc/cp-server-connect:8.0.0", "w by its log"),
            (json!({}), "w", "quay.io/debezium/server:3.2", "w by its log"),
            (json!({}), "w", "quay.io/debezium/operator:3.2", "skipped"),
            (strimzi.clone(), "cdc-connect", "registry/own", "cdc-connect by its log"),
            (strimzi, "cdc-connect-build", "kaniko", "skipped"),
            (json!({"annotations": {"lagline/format": "connect"}}), "w", "own", "w+proxy by its log"),
            (json!({"annotations": {"lagline/pipeline": "shop"}}), "w", "debezium/connect", "w as ns/shop"),
            (json!({"labels": {"team": "data"}}), "w", "debezium/connect", "w+proxy by its log"),
        ] {
            metadata["namespace"] = "ns".into();
            let containers = json!([{"name": container, "image": image}, {"name": "proxy"}]);
            let pod =
                serde_json::from_value(json!({"metadata": metadata, "spec": {"containers": containers}})).unwrap();
            let config = serde_json::from_value(json!({"rules": [{"labels": {"team": "data"}}]})).unwrap();
            let found = decide(&pod, &config, PolledName::None).read.map_or("skipped".to_owned(), |read| {
                let named = read.sole_pipeline().map_or("by its log".to_owned(), |pipeline| format!("as {pipeline}"));
                format!("{} {named}", read.containers.join("+"))
            });
            assert_eq!(found, expected, "{image}");
        }
    }

    #[test]
    fn pods_are_selected_and_named_by_what_lasts() {
        const POWERSYNC: &str = "journeyapps/powersync-service:1.25.0";
        let owned = |kind: &str, name: &str, labels: Value| {
            let owner = json!({"apiVersion": "v1", "kind": kind, "name": name, "uid": "u", "controller": true});
            json!({"labels": labels, "ownerReferences": [owner]})
        };
        let sync = |id: &str| json!({"labels": {"airbyte": "job-pod", "job_type": "sync", "connection_id": id}});
        for (metadata, image, expected) in [
            (json!({}), "nginx", "no annotation or rule selects it"),
            (
                json!({"annotations": {"lagline/pipeline": "orders", "lagline/lag-objective": "soon"}}),
                "x",
                "ns/orders main+orchestrator",
            ),
            (
                json!({"annotations": {"lagline/pipeline": "other/orders"}}),
                "x",
                "its pipeline's name is in another namespace, where a pod may not write",
            ),
            (json!({"annotations": {"lagline/ignore": "true"}}), POWERSYNC, "it has the annotation lagline/ignore"),
            (owned("ReplicaSet", "sync-api-7d9f", json!({"pod-template-hash": "7d9f"})), POWERSYNC, "ns/sync-api main"),
            (owned("StatefulSet", "sync-2", json!({})), POWERSYNC, "ns/sync-2 main"),
            (owned("Job", "nightly-29384756", json!({"team": "data-eng"})), "x", "ns/nightly main"),
            (owned("Job", "once-abc", json!({"team": "data-eng", "app": "loader"})), "x", "ns/loader main"),
            (sync("c-1"), "x", "ns/shop orchestrator"),
            (sync("c-2"), "x", "ns/c-2 orchestrator"),
        ] {
            assert_eq!(outcome(metadata, image), expected);
        }
    }
}
