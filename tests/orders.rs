//! Muting, forgetting and ignoring pipelines, and their labels.

use rustix::process::Signal;
use serde_json::json;

use crate::support::agent::{Agent, written};
use crate::support::postgres::Postgres;
use crate::support::*;

fn tell(agent: &Agent, arguments: &[&str]) -> String {
    let output = lagline().env("LAGLINE_AGENT", agent.url("")).args(arguments).output().unwrap();
    format!("{} {}{}", output.status.code().unwrap(), text(&output.stdout), text(&output.stderr))
}

#[track_caller]
fn assert_told(agent: &Agent, arguments: &[&str], status: &str, words: &str) {
    let said = tell(agent, arguments);
    assert!(said.starts_with(status) && said.contains(words), "{said}");
}

fn fail(agent: &Agent, pipeline: &str) {
    let end = json!({"lagline": "end", "status": "failed", "pipeline": pipeline});
    assert_eq!(agent.post(format!("{}{end}\n", written(pipeline, 7)), &[]).0, 200);
    agent.await_metric("last_run_outcome", &format!("\"{pipeline}\",outcome=\"failed\""), 1);
}

fn names(agent: &Agent) -> Vec<String> {
    let report = agent.report();
    report["pipelines"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_mute_is_saved_and_shown_hides_no_figure_and_ends() {
    let mut agent = Agent::start("state_dir: state\nsql: {enabled: true, timeout: 60s}");
    fail(&agent, "nightly");
    assert_told(&agent, &["mute", "nigthly", "--for", "1h"], "1", "knows no pipeline named nigthly");
    assert_told(&agent, &["mute", "nightly", "--for", "0s"], "2", "longer than zero");
    assert_told(&agent, &["mute", "nightly"], "2", "--for");
    assert_told(
        &agent,
        &["mute", "nightly", "--for", "1h", "--reason", "<b>moving</b>"],
        "0",
        "nightly is muted until",
    );
    agent.crash_and_restart();

    let pipeline = agent.pipeline("nightly");
    let until: jiff::Timestamp = pipeline["muted_until"].as_str().unwrap().parse().unwrap();
    assert!((50..=60).contains(&until.duration_since(jiff::Timestamp::now()).as_mins()));
    assert_eq!((&pipeline["status"], &pipeline["records"]["committed"]), (&json!("failed"), &json!(7)));
    assert_eq!(agent.metric("muted", "nightly"), Some(1.0));
    assert_told(&agent, &["query", "SELECT mute_reason FROM pipelines"], "0", "<b>moving</b>");
    eventually(true, || agent.metric("objective_seconds_total", "\"muted\"") > Some(0.0));
    assert_told(&agent, &["status", "--fail"], "0", "muted until");
    assert_told(&agent, &["status"], "0", "last day");
    let page = agent.get("/?pipeline=nightly", &[]).1;
    assert!(page.contains("Reason: &lt;b&gt;moving&lt;/b&gt;") && page.contains("last day"), "{page}");

    assert_told(&agent, &["unmute", "nightly"], "0", "no longer muted");
    assert_eq!((agent.metric("muted", ""), agent.metric("muted_until_timestamp_seconds", "")), (Some(0.0), None));
    assert!(agent.metric("unmuted_timestamp_seconds", "nightly") > Some(1e9));
    assert_told(&agent, &["mute", "nightly", "--for", "300ms"], "0", "");
    agent.await_metric("muted", "", 0);
    assert!(agent.pipeline("nightly")["muted_until"].is_null());
}

#[test]
fn a_forgotten_pipeline_stays_away_until_it_speaks_again() {
    let mut agent = Agent::start("state_dir: state\npipelines: {expected: {expect: true}, 're*': {success_every: 1h}}");
    fail(&agent, "renamed");
    assert_told(&agent, &["forget", "expected"], "1", "expects it by name");
    assert_told(&agent, &["forget", "renamed"], "0", "Forgot renamed.");
    agent.crash_and_restart();
    let metrics = agent.metrics();
    let left = metrics.lines().filter(|line| line.contains("renamed")).filter_map(|line| line.split('{').next());
    assert_eq!(left.collect::<Vec<_>>(), ["lagline_forgotten_timestamp_seconds"]);

    agent.post(written("renamed", 1), &[]);
    agent.await_metric("records_committed_total", "renamed", 1);
    assert_eq!(agent.metric("forgotten_timestamp_seconds", ""), None);
}

#[test]
fn an_ignored_pipeline_takes_no_room_and_is_no_error() {
    let inputs = "inputs: {files: [{paths: [a.log]}], comparisons: [
        {pipeline: scratch_rows, source: {uri: 'sqlite:a.db'}, destination: {uri: 'sqlite:b.db'}}]}";
    let agent = Agent::start("limits: {pipelines: 2}");
    fail(&agent, "scratch_old");
    let rules = "{'scratch_*': {ignore: true}, scratch_kept: {ignore: false}}";
    agent.configure(&format!("limits: {{pipelines: 2}}\n{inputs}\npipelines: {rules}"));
    agent.process.as_ref().unwrap().signal(Signal::HUP);
    eventually(true, || agent.metric("forgotten_timestamp_seconds", "scratch_old").is_some());

    let events =
        ["scratch_1", "scratch_2", "orders", "scratch_3", "scratch_kept"].map(|name| written(name, 1)).concat();
    assert_eq!(agent.post(&events, &[]).0, 200);
    append(&agent.path("a.log"), &events);
    agent.await_metric("records_committed_total", "", 4);
    assert_eq!(names(&agent), ["orders", "scratch_kept"]);
    assert_eq!([agent.metric("pipelines_left_out", ""), agent.metric("input_lines_total", "refused")], [Some(0.0); 2]);
    agent.await_metric("input_up", "comparisons", 1);
}

#[test]
fn labels_come_from_the_most_specific_key_and_stay_text() {
    let rules = r#"{'*': {labels: {team: all, tier: '3', site: x}}, 'shop/*': {labels: {team: "da\"ta", site: ''}}}"#;
    let agent = Agent::start(&format!("pipelines: {rules}"));
    agent.post(written("shop/orders", 1), &[]);
    agent.await_metric("pipeline_labels", r#"{pipeline="orders",workload_namespace="shop",team="da\"ta",tier="3"}"#, 1);
    for (name, cause) in [("severity", "use a label of this name"), ("my-team", "only letters, digits and `_`")] {
        agent.configure(&format!("pipelines: {{a: {{labels: {{{name}: x}}}}}}"));
        let output = lagline().args(["check", "--config"]).arg(agent.path("config.yaml")).output().unwrap();
        assert!(text(&output.stderr).contains(cause), "{}", text(&output.stderr));
    }
}

#[test]
fn a_central_agent_passes_orders_on_and_stands_in_for_a_dead_peer() {
    let mut peer = Agent::start("state_dir: state\ncluster: {node: far}");
    ["orders", "old", "scratch", "stranded"].into_iter().for_each(|name| fail(&peer, name));
    let central = Agent::start(&format!(
        "cluster: {{peers: ['{}'], timeout: 60s}}\npipelines: {{scratch: {{ignore: true}}}}",
        peer.url("")
    ));
    eventually("old orders stranded".to_owned(), || names(&central).join(" "));
    central.await_metric("muted", "scratch", 1);

    assert_told(&central, &["mute", "orders", "--for", "1h"], "0", "");
    assert_eq!([&central, &peer].map(|agent| agent.metric("muted", "orders")), [Some(1.0); 2]);
    eventually(true, || peer.pipeline("orders")["muted_until"].is_string());
    assert_told(&central, &["unmute", "orders"], "0", "no longer muted");
    assert_eq!([&central, &peer].map(|agent| agent.metric("muted", "orders")), [Some(0.0); 2]);
    eventually(true, || central.pipeline("orders")["muted_until"].is_null());
    assert_told(&central, &["mute", "orders", "--for", "1h"], "0", "");
    assert_told(&peer, &["unmute", "orders"], "0", "");
    eventually(true, || central.pipeline("orders")["muted_until"].is_null());
    assert_told(&central, &["forget", "old"], "0", "");
    assert_eq!((names(&central).len(), names(&peer).len()), (2, 3));

    peer.process = None;
    eventually(json!(false), || central.report()["peers"][0]["answered"].clone());
    assert_told(&central, &["mute", "orders", "--for", "1h"], "0", "far did not answer");
    assert!(central.pipeline("orders")["muted_until"].is_string() && central.metric("muted", "orders") == Some(1.0));
    assert_told(&central, &["forget", "stranded"], "0", "far did not answer");
    assert_eq!(names(&central), ["orders"]);
    peer.launch();
    eventually(true, || {
        central.report()["peers"][0]["answered"] == true && peer.metric("muted", "orders") == Some(1.0)
    });
}

#[test]
fn a_central_agent_remembers_that_a_job_completed_on_a_node_that_has_gone() {
    let job = "state_dir: state\npipelines: {nightly: {success_every: 1h}}";
    let mut peer = Agent::start(job);
    let mut central = Agent::start(&format!("{job}\ncluster: {{peers: ['{}'], interval: 1s}}", peer.url("")));
    peer.post(json!({"lagline": "end", "status": "completed", "pipeline": "nightly"}).to_string(), &[]);
    let within = |central: &Agent| central.metric("attainment_seconds", r#""1d",state="within""#).unwrap();
    eventually(true, || within(&central) > 0.0);
    peer.process = None;
    central.crash_and_restart();
    let before = within(&central);
    eventually(true, || within(&central) > before + 1.0);
    assert_told(&central, &["mute", "unheard_of", "--for", "1h"], "0", "did not answer");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_retired_standby_can_be_forgotten_and_a_slot_ignored() {
    let primary = Postgres::start(&[]);
    primary.sql("SELECT pg_create_physical_replication_slot('scratch_1', true)");
    // It does not report by itself, so it may well leave before its first reply.
    let mut standby = primary.standby(&[], &["cluster_name=retired", "wal_receiver_status_interval=0"]);
    let input = format!("postgres: [{{dsn: '{}', interval: 200ms}}]", primary.dsn());
    let rules = "{'*': {stall_after: 1s, silent_after: 1s}, 'scratch_*': {ignore: true}}";
    let mut agent = Agent::start(&format!("state_dir: state\ninputs: {{{input}}}\npipelines: {rules}"));
    eventually(true, || names(&agent) == ["retired"]);
    standby.shut_down();
    primary.sql("CREATE TABLE later (id int)");
    eventually(true, || agent.pipeline("retired")["cause"].is_object());

    assert_told(&agent, &["forget", "retired"], "0", "");
    agent.crash_and_restart();
    agent.await_metric("input_up", "postgres:", 1);
    assert_eq!(names(&agent), [""; 0]);
    standby.launch();
    eventually(true, || names(&agent) == ["retired"]);
}
