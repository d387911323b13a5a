//! `lagline wait`, `lagline acknowledge` and `stale_after`, on one agent and through a central one.

use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::*;

fn ask(agent: &Agent, arguments: &str) -> Command {
    let mut command = lagline();
    command.env("LAGLINE_AGENT", agent.url("")).args(arguments.split(' '));
    command
}

/// The exit status, and all that it has said, once the agent answers in the three seconds that `--timeout 0s` allows.
fn answer(agent: &Agent, arguments: &str) -> (i32, String) {
    let mut answer = (0, String::new());
    eventually(false, || {
        let output = ask(agent, arguments).output().unwrap();
        answer = (output.status.code().unwrap(), text(&output.stdout) + &text(&output.stderr));
        answer.1.contains("the agent has not answered")
    });
    answer
}

fn post(agent: &Agent, events: &[Value]) {
    let line = |event: &Value| {
        let mut event = event.clone();
        event["pipeline"] = "shop/nightly".into();
        format!("{event}\n")
    };
    assert_eq!(agent.post(events.iter().map(line).collect::<String>(), &[]).0, 200);
}

/// A run that begins at that hour of a day long ago.
fn run(agent: &Agent, hour: u32, streams: &[&str], status: &str) {
    let [start, end] = [0, 30].map(|minute| format!("2026-01-01T{hour:02}:{minute:02}:00Z"));
    let mut events = vec![json!({"lagline": "start", "time": start})];
    for stream in streams {
        events.extend(["progress", "written"].map(|kind| json!({"lagline": kind, "stream": stream, "time": start})));
    }
    events.push(json!({"lagline": "end", "status": status, "time": end}));
    post(agent, &events);
}

fn node(name: &str) -> Agent {
    Agent::start(&format!("state_dir: state\ncluster: {{node: {name}}}"))
}

fn central(peers: &[Agent]) -> Agent {
    let peers: Vec<String> = peers.iter().map(|peer| peer.url("")).collect();
    Agent::start(&format!("cluster: {{node: central, timeout: 60s, peers: {}}}", json!(peers)))
}

#[test]
fn wait_outlasts_a_restart_and_ends_with_a_run_that_began_later_on_another_node() {
    let nodes = ["a", "b"].map(node);
    let mut central = central(&nodes);
    run(&nodes[0], 1, &["orders", "users"], "completed");
    run(&nodes[0], 3, &["orders", "users"], "failed");
    let wait = "wait --pipeline nightly --as-of 2026-01-01T01:10:00Z";
    eventually(true, || {
        answer(&central, &format!("{wait} --timeout 0s")).1.contains("has all up to 2026-01-01 01:00:00")
    });

    let log = central.path("wait.out");
    let mut waiting =
        Process::start(ask(&central, wait).stdout(Stdio::null()).stderr(std::fs::File::create(&log).unwrap()));
    await_start(&mut waiting, &log, "waiting for nightly");
    central.process = None;
    run(&nodes[1], 4, &["orders"], "completed");
    // Only the first node knows of users.
    nodes[0].process.as_ref().unwrap().signal(Signal::STOP);
    central.launch();
    let is_held_up = |(status, said): (i32, String)| status == 4 && said.contains("the cluster does not answer");
    eventually(true, || is_held_up(answer(&central, &format!("{wait} --timeout 0s"))));
    nodes[0].process.as_ref().unwrap().signal(Signal::CONT);
    assert_eq!(answer(&central, &format!("{wait} --stream orders")).0, 0);
    let (status, said) = answer(&central, &format!("{wait} --timeout 0s"));
    assert!(status == 4 && said.contains("has not covered users"), "{said}");
    assert_eq!(waiting.0.try_wait().unwrap(), None);

    run(&nodes[1], 5, &["orders", "users"], "completed");
    eventually(Some(0), || waiting.0.try_wait().unwrap().and_then(|status| status.code()));
}

#[test]
fn wait_says_what_it_cannot_wait_for() {
    let agent = Agent::start("");
    run(&agent, 1, &["orders"], "completed");
    agent.post(crate::support::agent::written("other/nightly", 1), &[]);
    agent.await_metric("pipeline_info", "", 2);
    for (arguments, status, words) in [
        (
            "shop/nightly --as-of 2026-01-01T00:00:00Z",
            0,
            "shop/nightly has all that was written before 2026-01-01 01:00",
        ),
        ("shop/nightly", 4, "it has all up to 2026-01-01 01:00:00 UTC"),
        ("shop/nightly --stream odrers", 4, "it has shown no stream named odrers"),
        ("other/nightly --as-of 2020-01-01T00:00:00Z", 4, "nothing is proven yet"),
        ("nothing", 4, "the agent knows no pipeline of that name"),
        ("nightly", 2, "name one of other/nightly, shop/nightly"),
        ("shop/nightly --as-of yesterday", 2, "expected a date and a time"),
    ] {
        let answer = answer(&agent, &format!("wait --timeout 0s --pipeline {arguments}"));
        assert!(answer.0 == status && answer.1.contains(words), "{arguments}: {answer:?}");
    }
    assert_eq!(answer(&Agent::start("auth: {tokens: [{token: t}]}"), "wait --pipeline nightly").0, 1);
}

#[test]
fn a_sign_outlasts_a_crash_and_so_does_its_acknowledgement_through_a_central_agent() {
    let mut nodes = ["a", "b"].map(node);
    let central = central(&nodes);
    let restart = |node: &mut Agent| {
        node.crash_and_restart();
    };
    for (node, code) in nodes.iter_mut().zip(["load_failed", "reported"]) {
        post(node, &[json!({"lagline": "loss", "code": code, "stream": "orders", "count": 3})]);
        restart(node);
        node.await_metric("integrity", "suspect", 1);
    }
    eventually(Some(2), || central.pipeline("nightly")["integrity"]["signs"].as_array().map(Vec::len));
    for shown in [answer(&central, "status").1, central.get("/?pipeline=nightly", &[]).1] {
        assert!(shown.contains("without the rows of its failed load jobs"), "{shown}");
    }

    assert_eq!(answer(&central, "acknowledge nightly"), (0, "Acknowledged 2 findings of shop/nightly.\n".to_owned()));
    for node in &mut nodes {
        restart(node);
        node.await_metric("integrity", "unchecked", 1);
    }
    eventually(json!("unchecked"), || central.pipeline("nightly")["integrity"]["state"].clone());
    assert_eq!(answer(&central, "acknowledge nothing").0, 1);
}

#[test]
fn stale_after_gives_the_series_that_its_alert_needs() {
    let agent =
        Agent::start("pipelines: {shop/nightly: {streams: {'*': {stale_after: 26h}, refunds: {stale_after: 1h}}}}");
    run(&agent, 1, &["orders"], "completed");
    agent.await_metric("stream_stale_after_seconds", "orders", 26 * 3600);
    agent.await_metric("stream_stale_after_seconds", "refunds", 3600);
    let series = ["refreshed", "awaited_since"].map(|name| format!("stream_{name}_timestamp_seconds"));
    assert!(agent.metric(&series[0], "orders").is_some() && agent.metric(&series[1], "refunds").is_some());
    assert_eq!(agent.metric("findings", "stream_stale"), Some(1.0));
}

#[test]
fn a_line_without_a_time_proves_nothing_if_it_may_have_waited_in_its_file() {
    let run = "{\"lagline\": \"start\"}\n{\"lagline\": \"end\", \"status\": \"completed\"}\n";
    let mut agent = Agent::prepare("inputs: {files: [{paths: [job.log], pipeline: job}]}");
    append(&agent.path("job.log"), run);
    agent.launch();
    agent.await_metric("runs_total", "completed", 1);
    assert_eq!(agent.pipeline("job")["committed_through"], Value::Null);
    let before = jiff::Timestamp::now();
    eventually(0, || {
        append(&agent.path("job.log"), run);
        answer(&agent, &format!("wait --pipeline job --timeout 1s --as-of {before}")).0
    });
}
