//! `check --connect`, for each kind of input.

mod grants;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use crate::support::agent::{Agent, written};
use crate::support::airbyte::Airbyte;
use crate::support::kafka::{Brokers, Rights};
use crate::support::kube::api_server;
use crate::support::stand_in::StandIn;
use crate::support::timeline::Timeline;
use crate::support::*;

const PASSWORD: &str = "PLANTED-password";

struct Checked {
    code: i32,
    output: String,
}

/// In the folder of an agent that has not been launched.
fn check_in(agent: &Agent) -> Checked {
    let mut command = lagline();
    command.current_dir(&agent.folder).envs(agent.env.clone()).args(["check", "--config", "config.yaml", "--connect"]);
    let finished = command.output().unwrap();
    let output = text(&finished.stdout) + &text(&finished.stderr);
    assert!(!output.contains("PLANTED"), "{output}");
    println!("{output}");
    Checked { code: finished.status.code().unwrap(), output }
}

fn check(config: &str) -> Checked {
    check_in(&Agent::prepare(config))
}

impl Checked {
    #[track_caller]
    fn assert_says(&self, code: i32, phrases: &[&str]) {
        let squeezed = self.output.split_whitespace().collect::<Vec<_>>().join(" ");
        assert_eq!((self.code, phrases.iter().find(|phrase| !squeezed.contains(**phrase))), (code, None));
    }

    fn statements(&self) -> Vec<&str> {
        self.output.lines().filter_map(|line| line.strip_prefix(&" ".repeat(16))).collect()
    }
}

#[test]
fn it_says_what_it_would_watch_and_saves_nothing_and_opens_no_port() {
    let (brokers, airbyte, worker, peer) =
        (Brokers::start(1), Airbyte::start(), StandIn::start(), Agent::start("cluster: {node: n2}"));
    ["billing", "scratch", "tmp_1"].iter().for_each(|group| brokers.run(group, "write 10 5, at 10"));
    airbyte.connect(1, "crm", "active", "24 HOURS");
    worker.answer(crate::connect::connectors("RUNNING"));
    peer.post(written("far/away", 1), &[]);
    peer.await_metric("records_committed_total", "", 1);
    let mut agent = Agent::prepare(&format!(
        "listen: {}
state_dir: state
cluster: {{peers: ['{}'], timeout: 60s}}
pipelines: {{biling: {{}}, crm: {{}}, 'far/*': {{}}, logged: {{}}, posted: {{}}, 'tmp_*': {{ignore: true}}}}
inputs:
  files: [{{paths: ['*.log', later.txt], pipeline: logged}}]
  kubernetes: {{node: n1, logs: pods}}
  kafka: [{{brokers: ['{}'], groups: [{{match: billing}}, {{match: 'tmp*'}}], timeout: 60s}}]
  airbyte: [{}]
  connect: [{{url: '{}', namespace: cdc, timeout: 60s}}]
  hudi: [{{path: lake, timeout: 60s}}]
  bytewax: [{{path: flow, timeout: 60s}}]",
        peer.address,
        peer.url(""),
        brokers.address(),
        airbyte.entry(""),
        worker.url
    ));
    let _watches = api_server(&mut agent);
    append(&agent.path("a.log"), "");
    Timeline::create(&agent.path("lake"), 8, "COPY_ON_WRITE");
    recovery_store::create_store(&agent.path("flow"));
    let phrases = [
        "watches file a.log as logged",
        "later.txt: ok note no file matches it yet",
        "the node n1 has 0 pods",
        "watches group billing as billing leaves out group scratch: no rule matches it",
        "leaves out group tmp_1: the config ignores tmp_1",
        "ignore what was found: tmp_*: tmp_1",
        "as crm",
        "watches connector orders as cdc/orders",
        "watches pipeline hudi-lake",
        "watches pipeline bytewax-flow",
        "watches n2, which has 1 pipeline",
        "that was found: biling (did you mean billing?) posted A pipeline that is posted",
        "9 inputs tried, and none failed.",
    ];
    check_in(&agent).assert_says(0, &phrases);
    assert!(!agent.path("state").exists());
}

#[test]
fn each_kind_of_input_fails_if_it_is_away_or_does_not_answer() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for address in [format!("127.0.0.1:{}", free_port()), silent.local_addr().unwrap().to_string()] {
        let uri = |scheme: &str| format!("{scheme}://u:{PASSWORD}@{address}/db");
        let mut inputs = json!({
            "postgres": [{"dsn": uri("postgres")}],
            "mysql": [{"uri": uri("mysql"), "replicas": [{"pipeline": "r", "uri": uri("mysql").replace("127.0.0.1", "localhost")}]}],
            "kafka": [{"brokers": [address]}],
            "connect": [{"url": format!("http://{address}"), "username": "u", "password": PASSWORD}],
            "airbyte": [{"url": format!("http://{address}"), "client_id": "u", "client_secret": PASSWORD}],
            "powersync": [{"pipeline": "p", "storage": {"uri": uri("mongodb")}}],
            "materialize": [{"pipeline": "m", "dsn": uri("postgres")}],
            "comparisons": [{"pipeline": "c", "source": {"uri": uri("postgres")}, "destination": {"uri": uri("clickhouse")}}],
            "hudi": [{"path": "nowhere"}],
            "bytewax": [{"path": "nowhere"}],
        });
        inputs.as_object_mut().unwrap().values_mut().for_each(|entries| entries[0]["timeout"] = "500ms".into());
        let config = format!("inputs: {inputs}\ncluster: {{peers: ['http://{address}'], timeout: 500ms}}");
        check(&config).assert_says(1, &["11 inputs tried, and 11 failed."]);
    }
    check("inputs: {postgres: [{dsn: 'postgres://u:a@PLANTED@127.0.0.1/db'}]}").assert_says(2, &["as %40"]);
}

#[test]
fn a_right_that_kafka_refuses_comes_with_its_command() {
    let brokers = Brokers::start(1);
    brokers.run("g", "write 10 5, at 5");
    let config =
        format!("inputs: {{kafka: [{{brokers: ['{}'], groups: [{{match: g}}], timeout: 60s}}]}}", brokers.address());
    for (rights, code, phrase) in [
        (Rights::None, 1, "--add --allow-principal User:ANONYMOUS --operation Describe --group g"),
        (Rights::DescribeGroups, 1, "lacks the Describe right on its topics"),
        (Rights::DescribeTopics, 1, "--operation Read --topic g"),
        (Rights::Read, 0, "watches group g as g"),
    ] {
        brokers.lock().rights = rights;
        check(&config).assert_says(code, &[phrase]);
    }
}

#[test]
fn pods_need_their_logs_and_the_right_to_be_watched() {
    let mut agent = Agent::prepare("inputs: {kubernetes: {node: n1, logs: pods}}");
    drop(api_server(&mut agent));
    let (listener, path) = (TcpListener::bind("127.0.0.1:0").unwrap(), agent.path("kubeconfig"));
    let mut kubeconfig = json(&std::fs::read_to_string(&path).unwrap());
    kubeconfig["clusters"][0]["cluster"]["server"] = format!("http://{}", listener.local_addr().unwrap()).into();
    std::fs::write(path, kubeconfig.to_string()).unwrap();
    let mut pod = kube::pod("a", json!({"lagline/pipeline": "first"}));
    let running =
        json!({"name": "main", "image": "", "imageID": "", "ready": true, "restartCount": 0, "state": {"running": {}}});
    pod["status"] = json!({"containerStatuses": [running]});
    let message = r#"pods is forbidden: User "system:serviceaccount:a:b" cannot watch resource "pods" in API group """#;
    let refusal =
        json!({"kind": "Status", "status": "Failure", "reason": "Forbidden", "code": 403, "message": message});
    std::thread::spawn(move || {
        let mut watches = Vec::new();
        for mut stream in listener.incoming().map(Result::unwrap) {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            if !head[0].contains("watch=true") {
                let list = json!({"metadata": {"resourceVersion": "1"}, "items": [pod]});
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{list}").unwrap();
            } else if watches.len() < 2 {
                watches.push(stream);
            } else {
                writeln!(stream, "HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\n{refusal}").unwrap();
            }
        }
    });
    check_in(&agent).assert_says(1, &["the pod a runs, but no log matches pods/ns_a_ua/main/*.log"]);
    std::fs::create_dir_all(agent.path("pods/ns_a_ua/main")).unwrap();
    append(&agent.path("pods/ns_a_ua/main/0.log"), "");
    check_in(&agent).assert_says(0, &["watches pod ns/a as ns/first"]);
    check_in(&agent).assert_says(1, &["--clusterrole=lagline-pods --user=system:serviceaccount:a:b"]);
}
