//! The real OpenTelemetry Collector, on the way to a trace store and as the sender of pods' logs.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::otelcol::OtelCollector;
use crate::support::*;

/// Also returns the addresses of its OTLP receiver and of its queries.
fn jaeger() -> (Process, [String; 2]) {
    let addresses = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let mut command = Command::new("jaeger");
    command.arg(format!("--collector.otlp.http.host-port={}", addresses[0]));
    command.arg(format!("--query.http-server.host-port={}", addresses[1]));
    // By default these listen on every interface, and Jaeger sends spans of its own to a fixed port.
    for server in
        ["admin.http", "collector.otlp.grpc", "collector.grpc-server", "collector.http-server", "query.grpc-server"]
    {
        command.arg(format!("--{server}.host-port=127.0.0.1:{}", free_port()));
    }
    command
        .env("OTEL_TRACES_SAMPLER", "always_off")
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", addresses[0]));
    let process = Process::start(command.stderr(Stdio::null()));
    eventually(true, || addresses.iter().all(|address| TcpStream::connect(address).is_ok()));
    (process, addresses.map(|address| format!("http://{address}")))
}

/// Each span of a trace that Jaeger gives, as the names on the way from its root to it.
fn paths(trace: &Value) -> Vec<String> {
    fn path(span: &Value, all: &[Value]) -> String {
        let name = span["operationName"].as_str().unwrap();
        let Some(parent) = span["references"][0]["spanID"].as_str() else { return name.to_owned() };
        let parent = all.iter().find(|other| other["spanID"] == parent);
        format!("{}/{name}", parent.map_or("missing".to_owned(), |parent| path(parent, all)))
    }
    let spans = trace["spans"].as_array().unwrap();
    let mut paths: Vec<String> = spans.iter().map(|span| path(span, spans)).collect();
    paths.sort();
    paths
}

#[test]
#[ignore = "needs the OpenTelemetry Collector and Jaeger"]
fn a_run_reaches_jaeger_as_one_trace() {
    let (_jaeger, [receiver, queries]) = jaeger();
    for (protocol, pipeline) in [("http/protobuf", "orders"), ("grpc", "users")] {
        let (_collector, port) = OtelCollector::forwarding(protocol, &receiver);
        let mut agent = Agent::start(&format!(
            "state_dir: state\notlp: {{endpoint: 'http://127.0.0.1:{port}', protocol: {protocol}}}"
        ));
        let post = |agent: &Agent, events: Value| {
            for mut event in events.as_array().unwrap().clone() {
                event["pipeline"] = json!(pipeline);
                assert_eq!(agent.post(event.to_string(), &[]).0, 200);
            }
        };
        post(
            &agent,
            json!([
                {"lagline": "start"},
                {"lagline": "records", "stream": "s", "count": 5},
                {"lagline": "checkpoint", "id": 1},
                {"lagline": "batch", "count": 5, "phases_ms": {"processing": 1, "storage": 4}},
            ]),
        );
        agent.await_metric("spans_total", "exported", 3);
        // The run's spans then come in several requests, and from two processes.
        agent.terminate();
        agent.launch();
        post(&agent, json!([{"lagline": "commit", "id": 1}, {"lagline": "end", "status": "completed"}]));
        let traces = || -> Vec<Vec<String>> {
            let mut answer = http().get(format!("{queries}/api/traces?service={pipeline}")).call().unwrap();
            let answer = json(&answer.body_mut().read_to_string().unwrap());
            answer["data"].as_array().into_iter().flatten().map(paths).collect()
        };
        let expected = ["run", "run/batch", "run/batch/processing", "run/batch/storage", "run/commit"];
        eventually(vec![expected.map(str::to_owned).to_vec()], traces);
    }
}

const NAMESPACE: &str = "shop";
/// Only the first has lagline's annotation.
const PODS: [(&str, &str); 2] =
    [("sync-0", "00000000-0000-4000-8000-000000000001"), ("web-0", "00000000-0000-4000-8000-000000000002")];

/// A stand-in for Kubernetes, which is slower to list the pods than the Collector is to read their logs.
fn kubeconfig() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let cluster = json!({"name": "t", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}});
    let mut pods = PODS.map(|(name, uid)| json!({"metadata": {"name": name, "namespace": NAMESPACE, "uid": uid}}));
    pods[0]["metadata"]["annotations"] = json!({"lagline/pipeline": "orders"});
    std::thread::spawn(move || {
        let mut watches = Vec::new();
        for mut stream in listener.incoming().map(Result::unwrap) {
            let head: String =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let _ = write!(stream, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n");
            let mut list = json!({"metadata": {"resourceVersion": "1"}, "items": []});
            if head.contains("watch=true") {
                watches.push(stream);
                continue;
            } else if head.starts_with("GET /api/v1/pods") {
                std::thread::sleep(Duration::from_secs(2));
                list["items"] = json!(pods);
            }
            let _ = write!(stream, "{list}");
        }
    });
    json!({"current-context": "t", "clusters": [cluster], "contexts": [{"name": "t", "context": {"cluster": "t"}}]})
        .to_string()
}

/// The config of the docs, with this machine's addresses and folders. Its queue holds so many requests.
fn documented_collector(agent: &Agent, queue_size: usize) -> OtelCollector {
    let page = std::fs::read_to_string(project_file("docs/systems/otlp-input.md")).unwrap();
    let config = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let changes = json!({
        "extensions": {"file_storage": {"directory": "."}},
        "receivers": {"file_log": {"include": [agent.path("pods/*/*/*.log")]}},
        "processors": {"k8s_attributes/lagline": {"auth_type": "kubeConfig"}},
        "exporters": {"otlp_http/lagline": {"endpoint": agent.url(""), "sending_queue": {"queue_size": queue_size}}},
    });
    let mut collector = OtelCollector::prepare(config, changes);
    std::fs::write(collector.folder.path().join("kubeconfig"), kubeconfig()).unwrap();
    let env = [("KUBECONFIG", "kubeconfig"), ("KUBE_FEATURE_WatchListClient", "false"), ("LAGLINE_TOKEN", "secret")];
    collector.env = env.map(|(name, value)| (name, value.to_owned())).into();
    collector
}

/// Appends to each pod's log as a container runtime does. Each line commits as many records as its number says.
fn write_lines(agent: &Agent, numbers: Range<u64>) {
    let start = jiff::Timestamp::now() - Duration::from_secs(3600);
    let line = |number: u64| {
        // Two batches that change places are then further out of order than the second that lagline tolerates.
        let time = start + Duration::from_millis(number);
        let event = json!({"lagline": "written", "stream": (number / 100).to_string(), "count": number}).to_string();
        // The runtime cuts long lines.
        match number % 100 {
            0 => format!("{time:.9} stdout P {}\n{time:.9} stdout F {}\n", &event[..20], &event[20..]),
            _ => format!("{time:.9} stdout F {event}\n"),
        }
    };
    let lines: String = numbers.map(line).collect();
    for (name, uid) in PODS {
        let folder = agent.path(&format!("pods/{NAMESPACE}_{name}_{uid}/main"));
        std::fs::create_dir_all(&folder).unwrap();
        append(&folder.join("0.log"), &lines);
    }
}

fn report_of(agent: &Agent) -> Value {
    json(&agent.get("/api/v1/report", &[("authorization", "Bearer secret")]).1)
}

/// What each hundred lines have committed, in their order.
fn streams(agent: &Agent) -> Vec<u64> {
    let report = report_of(agent);
    let listed = report["pipelines"][0]["streams"].as_array().into_iter().flatten();
    let count =
        |it: &Value| (it["name"].as_str().unwrap().parse().unwrap(), it["records"]["committed"].as_u64().unwrap());
    listed.map(count).collect::<BTreeMap<u64, u64>>().into_values().collect()
}

#[track_caller]
fn await_count(agent: &Agent, lines: u64) -> Value {
    let report = || report_of(agent);
    eventually(json!(lines * (lines - 1) / 2), || report()["pipelines"][0]["records"]["committed"].clone());
    let pipelines = report()["pipelines"].clone();
    assert_eq!((&pipelines[0]["workload_namespace"], &pipelines[0]["name"]), (&json!(NAMESPACE), &json!("orders")));
    assert_eq!(pipelines[1], Value::Null);
    pipelines[0]["records"].clone()
}

const WITH_A_TOKEN: &str = "state_dir: state\nauth: {tokens: [{token: secret}]}";

#[test]
#[ignore = "needs the OpenTelemetry Collector"]
fn the_documented_collector_counts_a_log_exactly_through_a_full_queue_a_kill_of_the_agent_and_a_restart() {
    let mut agent = Agent::prepare(WITH_A_TOKEN);
    let mut collector = documented_collector(&agent, 2);
    write_lines(&agent, 0..6000);
    collector.launch();
    eventually(true, || collector.log().contains("Will retry"));
    agent.launch();
    eventually(true, || streams(&agent).iter().sum::<u64>() > 0);
    agent.crash_and_restart();
    await_count(&agent, 6000);

    collector.terminate();
    write_lines(&agent, 6000..8000);
    collector.launch();
    assert_eq!(await_count(&agent, 8000)["exact"], true);
    assert!(!collector.log().to_lowercase().contains("deprecated"), "{}", collector.log());
}

#[test]
#[ignore = "needs the OpenTelemetry Collector"]
fn the_documented_collector_loses_no_line_when_it_restarts_while_the_agent_is_away() {
    let mut agent = Agent::prepare(WITH_A_TOKEN);
    let mut collector = documented_collector(&agent, 1000);
    write_lines(&agent, 0..6000);
    collector.launch();
    eventually(true, || collector.log().matches("Will retry").count() >= 2);
    collector.terminate();
    agent.launch();
    collector.launch();
    // It moves the batches that it was sending to the end of its queue, so the count may be marked as inexact.
    await_count(&agent, 6000);
}

#[test]
#[ignore = "needs the OpenTelemetry Collector"]
fn the_documented_collector_loses_no_line_when_it_is_killed() {
    let mut agent = Agent::prepare(WITH_A_TOKEN);
    let mut collector = documented_collector(&agent, 1000);
    write_lines(&agent, 0..3500);
    collector.launch();
    eventually(true, || collector.log().contains("Will retry"));
    collector.kill();
    agent.launch();
    write_lines(&agent, 3500..6000);
    collector.launch();
    eventually(true, || !streams(&agent).is_empty());
    collector.kill();
    collector.launch();
    let truth: Vec<u64> = (0..60).map(|hundred| (hundred * 100..hundred * 100 + 100).sum()).collect();
    eventually(truth.len(), || streams(&agent).iter().zip(&truth).filter(|(count, due)| count >= due).count());
    assert!(streams(&agent) == truth || report_of(&agent)["pipelines"][0]["records"]["exact"] == false);
}
