//! The `kubernetes` input against a stand-in API server. `tests/kubernetes/on-node` uses a real one.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::agent::{Agent, written};
use crate::support::airbyte::{Airbyte, attempt, uuid};
use crate::support::collector::{Collector, attribute};
use crate::support::kube::{api_server, pod};
use crate::support::*;

#[test]
fn pods_are_read_under_their_own_namespace_within_their_share_and_after_deletion() {
    let collector = Collector::start(&[]);
    let inputs = "inputs: {kubernetes: {node: n1, logs: pods, pods_per_namespace: 1}}";
    let mut agent = Agent::prepare(&format!("{inputs}\notlp: {{endpoint: 'http://127.0.0.1:{}'}}", collector.port));
    let watching = api_server(&mut agent);
    agent.launch();
    let watch = watching.recv().unwrap();
    let tell = |kind: &str, pod: &Value| writeln!(&watch, "{}", json!({"type": kind, "object": pod})).unwrap();
    let print = |name: &str, text: &str| {
        let folder = agent.path(&format!("pods/ns_{name}_u{name}/main"));
        std::fs::create_dir_all(&folder).unwrap();
        append(&folder.join("0.log"), text);
    };
    let pods =
        [("a", json!({"lagline/pipeline": "first"})), ("b", json!({"lagline/pipeline": "second"})), ("c", json!({}))];
    for ((name, annotations), count) in pods.iter().zip([1, 10, 100]) {
        print(name, &("{\"lagline\":\"start\"}\n".to_owned() + &written("other/forged", count)));
        tell("ADDED", &pod(name, annotations.clone()));
    }
    let discovered = || stdout_of(lagline().args(["discover", "--agent", &agent.url("")]));
    eventually(true, || discovered().contains("skipped pod ns/c\n        no annotation or rule selects it"));
    assert!(discovered().contains("skipped pod ns/b\n        its namespace has too many pods"));
    agent.await_metric("records_committed_total", r#"{pipeline="first",workload_namespace="ns""#, 1);

    tell("DELETED", &pod("a", json!({})));
    print("a", &written("x", 1000));
    agent.await_metric("runs_total", r#"pipeline="first",workload_namespace="ns",outcome="failed""#, 1);
    assert_eq!(
        [agent.metric("records_committed_total", ""), agent.metric("pipeline_status", "first")],
        [Some(1011.0), None]
    );
    eventually(1, || collector.spans().len());
    let resource = collector.state.lock().unwrap().received[0].request.resource_spans[0].resource.clone().unwrap();
    let names = ["k8s.namespace.name", "k8s.pod.name", "k8s.container.name", "k8s.node.name"];
    assert_eq!(names.map(|key| attribute(&resource.attributes, key).unwrap()), ["ns", "a", "main", "n1"]);
}

#[test]
fn a_connect_worker_is_found_and_each_of_its_connectors_is_a_pipeline() {
    let mut agent = Agent::prepare("inputs: {kubernetes: {node: n1, logs: pods}}");
    let watching = api_server(&mut agent);
    agent.launch();
    let watch = watching.recv().unwrap();
    let tell = |kind: &str, pod: &Value| writeln!(&watch, "{}", json!({"type": kind, "object": pod})).unwrap();
    let worker = |name: &str, annotations: Value| {
        let mut worker = pod(name, annotations);
        worker["spec"]["containers"][0]["image"] = "quay.io/debezium/connect:3.2".into();
        worker
    };
    let print = |name: &str, lines: &[&str]| {
        let folder = agent.path(&format!("pods/ns_{name}_u{name}/main"));
        std::fs::create_dir_all(&folder).unwrap();
        let now = jiff::Timestamp::now();
        append(&folder.join("0.log"), lines.iter().map(|line| format!("{now} stdout F {line}\n")).collect::<String>());
    };
    // The worker's own time is in some other zone, and the runtime's is the one to go by.
    let said =
        |task: &str, words: &str| format!("2020-01-01 00:00:00,000 INFO   ||  WorkerSourceTask{{id={task}}} {words}");
    let commit = |task: &str, count: u64| said(task, &format!("Committing offsets for {count} acknowledged messages"));
    let of = |name: &str| format!(r#"{{pipeline="{name}",workload_namespace="ns""#);

    print("a", &[&commit("orders-0", 1), &commit("users-0", 10)]);
    print("b", &[&commit("orders-0", 100)]);
    print("c", &[&commit("orders-0", 1000), &commit("users-0", 1000)]);
    tell("ADDED", &worker("a", json!({"lagline/lag-objective": "2m"})));
    tell("ADDED", &worker("b", json!({})));
    tell("ADDED", &worker("c", json!({"lagline/pipeline": "all"})));
    for (name, count) in [("orders", 101), ("users", 10), ("all", 2000)] {
        agent.await_metric("records_committed_total", &of(name), count);
    }
    agent.await_metric("lag_objective_seconds", &of("users"), 120);
    let discovered = stdout_of(lagline().args(["discover", "--agent", &agent.url("")]));
    assert!(discovered.contains("pod ns/a as ns/orders, ns/users\n        it runs Kafka Connect"), "{discovered}");

    // Nothing follows the trace, which must not keep the error from being told.
    let killed = said("orders-0", "Task threw an uncaught and unrecoverable exception");
    print("b", &[&killed, "java.lang.RuntimeException: x", "Caused by: org.postgresql.util.PSQLException: y"]);
    agent.await_metric("errors_total", r#"code="PSQLException""#, 1);

    let mut server = worker("d", json!({}));
    server["spec"]["containers"][0]["image"] = "quay.io/debezium/server:3.2".into();
    server["metadata"]["labels"] = json!({"app": "outbox"});
    print("d", &["2020-01-01 00:00:00,000 INFO  [io.deb.pip.ChangeEventSourceCoordinator] (main) Starting streaming"]);
    tell("ADDED", &server);
    eventually(true, || agent.metric("pipeline_status", &of("outbox")).is_some());

    tell("DELETED", &worker("a", json!({})));
    eventually(None, || agent.metric("pipeline_status", &of("users")));
    assert!(agent.metric("pipeline_status", &of("orders")).is_some());
}

#[test]
fn discover_explains_files() {
    let mut agent = Agent::prepare("inputs: {files: [{paths: [a.log, b.log, 'typo/*.log', 'a.log/x']}]}");
    append(&agent.path("a.log"), written("p", 1));
    append(&agent.path("b.log"), "hello\n");
    agent.launch();
    let found = stdout_of(lagline().args(["discover", "--agent", &agent.url("")]));
    for expected in [
        "a.log as p\n",
        "nothing in it has been recognised",
        "typo/*.log\n        no file matches it",
        "Not a directory",
    ] {
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn a_sync_takes_its_name_from_the_agent_that_polls_airbyte_and_is_counted_only_there() {
    let airbyte = Airbyte::start();
    let central = Agent::start(&format!(
        "auth: {{tokens: [{{token: t}}]}}\ninputs: {{airbyte: [{}]}}",
        airbyte.entry("namespace: ns")
    ));
    let inputs = format!("{{node: n1, logs: pods, airbyte_agent: '{}', airbyte_agent_token: t}}", central.url(""));
    let mut node = Agent::prepare(&format!("inputs: {{kubernetes: {inputs}}}"));
    let watching = api_server(&mut node);
    node.launch();
    let watch = watching.recv().unwrap();
    let mut sync = pod("a", json!({}));
    sync["metadata"]["labels"] = json!({"airbyte": "job-pod", "job_type": "sync", "connection_id": uuid(1)});
    sync["spec"]["containers"][0]["name"] = "orchestrator".into();
    let folder = node.path("pods/ns_a_ua/orchestrator");
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::copy(fixture("airbyte/v2.0-state-lines.log"), folder.join("0.log")).unwrap();
    writeln!(&watch, "{}", json!({"type": "ADDED", "object": sync})).unwrap();
    eventually(true, || node.get("/api/v1/discovery", &[]).1.contains("it waits for its name"));

    airbyte.connect(1, "Shop to lake", "active", "");
    airbyte.job(1, 1, "running", &[attempt(0, "running", &[("a", 10, 4, 0)])]);
    let labels = r#"{pipeline="Shop to lake",workload_namespace="ns""#;
    eventually(true, || node.metric("last_event_timestamp_seconds", labels).is_some());
    central.await_metric("records_committed_total", labels, 4);
    for counter in ["records_committed_total", "records_emitted_total", "runs_total", "errors_total"] {
        assert_eq!(node.metric(counter, ""), None, "{counter}");
    }
}

#[test]
fn static_pods_and_init_containers_are_read_and_a_missing_log_is_reported() {
    let mut agent = Agent::prepare("inputs: {kubernetes: {node: n1, logs: pods}}");
    let watching = api_server(&mut agent);
    agent.launch();
    let mut watch = watching.recv().unwrap();
    let print = |container: &str, count| {
        let folder = agent.path(&format!("pods/ns_a_hash/{container}"));
        std::fs::create_dir_all(&folder).unwrap();
        append(&folder.join("0.log"), written("p", count));
    };
    let mut mirror = pod("a", json!({"lagline/pipeline": "p", "kubernetes.io/config.mirror": "hash"}));
    mirror["spec"]["initContainers"] = json!([{"name": "load"}, {"name": "sidecar", "restartPolicy": "Always"}]);
    let running =
        json!({"name": "main", "state": {"running": {}}, "image": "", "imageID": "", "ready": true, "restartCount": 0});
    mirror["status"] = json!({"containerStatuses": [running]});
    print("load", 1);
    print("sidecar", 10);
    std::fs::create_dir(agent.path("pods/ns_a_hash/main")).unwrap();
    std::os::unix::fs::symlink("../../../elsewhere.log", agent.path("pods/ns_a_hash/main/0.log")).unwrap();
    writeln!(watch, "{}", json!({"type": "ADDED", "object": mirror})).unwrap();
    agent.await_metric("records_committed_total", "", 11);
    agent.await_metric("input_up", r#""kubernetes""#, 0);
    assert!(agent.get("/api/v1/discovery", &[]).1.contains("its container main runs, but"));
    assert!(agent.log().contains("mount their target too"), "{}", agent.log());
    print("main", 100);
    agent.await_metric("records_committed_total", "", 111);
    agent.await_metric("input_up", r#""kubernetes""#, 1);

    // The list that follows a compaction lacks the pod, which then turns out to be there.
    let gone = json!({"status": "Failure", "message": "too old resource version", "reason": "Expired", "code": 410});
    writeln!(watch, "{}", json!({"type": "ERROR", "object": gone})).unwrap();
    watch = watching.recv().unwrap();
    eventually(None, || agent.metric("pipeline_status", ""));
    writeln!(watch, "{}", json!({"type": "ADDED", "object": mirror})).unwrap();
    agent.await_metric("pipeline_status", "", 1);
    assert!(!agent.log().contains("cannot watch pods"), "{}", agent.log());
}
