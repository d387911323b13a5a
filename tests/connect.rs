//! The Connect poller against a stand-in.

mod databases;
mod real;

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::kafka::Brokers;
use crate::support::postgres::Postgres;
use crate::support::stand_in::{Answer, StandIn};
use crate::support::*;

pub fn connectors(task: &str) -> Answer {
    let trace = "org.apache.kafka.connect.errors.ConnectException: send failed\n\tat a.B.c(B.java:1)\n\
        Caused by: org.apache.kafka.common.errors.RecordTooLargeException: SECRET row";
    let status = json!({
        "type": "source",
        "connector": {"state": "RUNNING", "worker_id": "127.0.0.1:8083"},
        "tasks": [{"id": 0, "state": task, "worker_id": "127.0.0.1:8083", "trace": trace}],
    });
    let config = json!({
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "topic.prefix": "shop",
        "database.password": "SECRET",
    });
    Answer::Body(json!({"orders": {"status": status, "info": {"config": config}}}).to_string())
}

pub fn idle_metrics() -> Answer {
    let text = r#"debezium_metrics_Connected{context="streaming",name="shop"} 1.0
debezium_metrics_TotalNumberOfEventsSeen{context="streaming",name="shop"} 7.0
debezium_metrics_QueueTotalCapacity{context="streaming",name="shop"} 8.0
debezium_metrics_QueueRemainingCapacity{context="streaming",name="shop"} 8.0
kafka_connect_source_task_source_record_poll_total{connector="orders",task="0"} 7.0
kafka_connect_source_task_source_record_active_count{connector="orders",task="0"} 0.0"#;
    Answer::Body(text.to_owned())
}

fn start(rest: &StandIn, settings: &str) -> Agent {
    let entry = format!("{{url: '{}', interval: 100ms, timeout: 60s, {settings}}}", rest.url);
    Agent::start(&format!("state_dir: state\ninputs: {{connect: [{entry}]}}"))
}

#[track_caller]
fn await_verdict(agent: &Agent, pipeline: &str, status: &str, code: Option<&str>) {
    eventually(json!([status, code]), || {
        let report = agent.pipeline(pipeline);
        json!([report["status"], report["cause"]["code"]])
    });
}

#[test]
fn a_failed_task_is_named_through_a_restart_and_no_secret_is_kept() {
    let (rest, metrics) = (StandIn::start(), StandIn::start());
    rest.answer(connectors("RUNNING"));
    metrics.answer(idle_metrics());
    let on_any_host = metrics.url.replace("127.0.0.1", "localhost");
    let mut agent = start(&rest, &format!("namespace: cdc, each_worker: true, metrics: ['{on_any_host}']"));
    await_verdict(&agent, "orders", "idle", None);
    assert_eq!(agent.pipeline("orders")["connectors"][0]["slot"], "debezium");

    rest.answer(connectors("FAILED"));
    await_verdict(&agent, "orders", "failed", Some("RecordTooLargeException"));
    agent.await_metric("connector_failed", r#"workload_namespace="cdc""#, 1);
    let shown = agent.report().to_string() + &agent.metrics();

    // Trouble stands while nothing can be polled.
    rest.answer(Answer::Refusal);
    agent.terminate();
    agent.launch();
    await_verdict(&agent, "orders", "failed", Some("403"));
    let saved = std::fs::read_dir(agent.path("state")).unwrap().flatten().flat_map(|it| std::fs::read(it.path()));
    assert!(!(shown + &agent.log() + &text(&saved.flatten().collect::<Vec<u8>>())).contains("SECRET"));
}

#[test]
fn metrics_that_cannot_be_read_fail_the_input_and_hide_no_failure() {
    let (rest, metrics) = (StandIn::start(), StandIn::start());
    rest.answer(connectors("RUNNING"));
    let agent = start(&rest, &format!("metrics: ['{}']", metrics.url));
    eventually(true, || agent.pipeline("orders")["status_reason"].to_string().contains("metrics cannot be read"));
    agent.await_metric("input_up", "connect:", 0);
    rest.answer(connectors("FAILED"));
    await_verdict(&agent, "orders", "failed", Some("RecordTooLargeException"));
}

#[test]
fn a_source_that_cannot_be_read_is_a_finding_and_blinds_nothing() {
    let (rest, metrics) = (StandIn::start(), StandIn::start());
    let Answer::Body(listing) = connectors("RUNNING") else { unreachable!() };
    rest.answer(Answer::Body(listing.replace("postgresql.Postgres", "mysql.MySql")));
    metrics.answer(idle_metrics());
    let source = format!("{{match: '*', uri: 'mysql://lagline:SECRET@127.0.0.1:{}'}}", free_port());
    let agent = start(&rest, &format!("metrics: ['{}'], sources: [{source}]", metrics.url));
    await_verdict(&agent, "orders", "idle", None);
    assert_eq!(agent.pipeline("orders")["findings"][0]["code"], "poll_failed");
    agent.await_metric("input_up", "connect:", 0);
    assert!(!(agent.report().to_string() + &agent.log()).contains("SECRET"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_snapshot_excuses_its_own_slot_and_no_other() {
    let (database, rest, metrics) = (Postgres::start(&["wal_level=logical"]), StandIn::start(), StandIn::start());
    let (Answer::Body(listing), Answer::Body(idle)) = (connectors("RUNNING"), idle_metrics()) else { unreachable!() };
    let mut listing: Value = serde_json::from_str(&listing).unwrap();
    listing["copier"] = listing["orders"].clone();
    listing["copier"]["info"]["config"]["topic.prefix"] = "copy".into();
    listing["copier"]["info"]["config"]["slot.name"] = "copy".into();
    rest.answer(Answer::Body(listing.to_string()));
    let copying = idle.replace("shop", "copy").replace("orders", "copier").replace("} 1.0", "} 0.0");
    let running = r#"debezium_metrics_SnapshotRunning{context="snapshot",name="copy"} 1.0"#;
    metrics.answer(Answer::Body(format!("{idle}\n{copying}\n{running}")));

    let create = |slot: &str| database.sql(&format!("SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')"));
    create("copy");
    let all = json!([{"match": "*", "pipeline": "p"}]);
    let connect = json!({"url": rest.url, "metrics": [metrics.url], "connectors": all, "interval": "100ms"});
    let postgres = json!({"dsn": database.dsn(), "slots": all, "interval": "100ms"});
    let agent = Agent::start(&format!("inputs: {{connect: [{connect}], postgres: [{postgres}]}}"));
    eventually(json!(["ok", false]), || {
        let report = agent.pipeline("p");
        json!([report["status"], report["slots"][0]["active"]])
    });
    create("debezium");
    eventually(json!("consumer_absent"), || agent.pipeline("p")["cause"]["code"].take());
}

#[test]
fn long_metrics_are_read_as_they_come_and_a_reply_that_would_swell_is_refused() {
    let (rest, metrics) = (StandIn::start(), StandIn::start());
    let Answer::Body(idle) = idle_metrics() else { unreachable!() };
    rest.answer(connectors("RUNNING"));
    metrics.answer(Answer::Body(idle.replace('\n', &format!("\n# {}\n", "x".repeat(300_000)))));
    let agent = start(&rest, &format!("metrics: ['{}']", metrics.url));
    await_verdict(&agent, "orders", "idle", None);
    rest.answer(Answer::Body(format!("{{{}}}", vec![r#""c":{}"#; 100_000].join(","))));
    eventually(true, || agent.pipeline("orders").to_string().contains("over 100000 objects"));
}

#[test]
fn a_connector_that_is_promised_must_exist_and_an_empty_list_erases_nothing() {
    let rest = StandIn::start();
    rest.answer(connectors("RUNNING"));
    let agent = start(&rest, "connectors: [{match: invoices}, {match: 'o*'}]");
    await_verdict(&agent, "invoices", "failed", Some("connector_missing"));
    eventually(json!("metrics_missing"), || agent.pipeline("orders")["findings"][0]["code"].clone());
    rest.answer(connectors("FAILED"));
    await_verdict(&agent, "orders", "failed", Some("RecordTooLargeException"));
    let incidents = || agent.pipeline("orders")["incidents"][0]["start"].take();
    let before = incidents();
    rest.answer(Answer::Body(connectors_named("invoices")));
    agent.await_metric("connector_failed", "invoices", 0);
    assert_eq!((agent.metric("connector_failed", "orders"), incidents()), (Some(1.0), before));
}

/// One that runs, and no other.
fn connectors_named(name: &str) -> String {
    let status = json!({"type": "sink", "connector": {"state": "RUNNING"}, "tasks": [{"id": 0, "state": "RUNNING"}]});
    json!({name: {"status": status, "info": {"config": {}}}}).to_string()
}

#[test]
fn a_connector_that_there_is_no_room_for_is_counted_and_fails_the_poll() {
    let rest = StandIn::start();
    rest.answer(connectors("RUNNING"));
    let connect =
        json!({"url": rest.url, "interval": "100ms", "connectors": [{"match": "invoices"}, {"match": "orders"}]});
    let agent = Agent::start(&format!(
        "inputs: {{connect: [{connect}]}}\nlimits: {{pipelines: 1, pipelines_per_namespace: 1}}"
    ));
    agent.await_metric("pipelines_left_out", "", 1);
    agent.await_metric("input_up", "connect:", 0);
}

#[test]
fn a_server_that_is_away_is_an_outage_and_one_that_refuses_leaves_it_unobserved() {
    let rest = StandIn::start();
    rest.answer(connectors("RUNNING"));
    let config = |timeout: &str| {
        let connect = json!({"url": rest.url, "interval": "100ms", "timeout": timeout});
        format!("inputs: {{connect: [{connect}]}}\npipelines: {{orders: {{stall_after: 1s}}}}")
    };
    let agent = Agent::start(&config("60s"));
    agent.await_metric("connector_failed", "orders", 0);
    rest.answer(Answer::Refusal);
    agent.await_metric("pipeline_unobserved", "orders", 1);
    assert_eq!(agent.pipeline("orders")["incidents_total"], 0);
    rest.answer(connectors("RUNNING"));
    eventually(None, || agent.metric("pipeline_unobserved", "orders"));
    rest.answer(Answer::Silence);
    // Any earlier, a poll that a busy machine held up would have been an outage too.
    agent.configure(&config("1s"));
    eventually(json!(["stalled", 1]), || {
        json!(["status", "incidents_total"].map(|key| agent.pipeline("orders")[key].take()))
    });
}

#[test]
fn a_connector_and_a_group_are_one_pipeline_whose_leg_and_cause_are_named() {
    let (rest, metrics, brokers) = (StandIn::start(), StandIn::start(), Brokers::start(1));
    rest.answer(connectors("RUNNING"));
    metrics.answer(idle_metrics());
    brokers.run("sink", "write 10 2, at 0");
    let connect = json!({"url": rest.url, "metrics": [metrics.url], "interval": "100ms"});
    let kafka = json!({"brokers": [brokers.address()], "groups": [{"match": "sink", "pipeline": "orders"}], "interval": "100ms"});
    let agent = Agent::start(&format!(
        "inputs: {{connect: [{connect}], kafka: [{kafka}]}}\npipelines: {{orders: {{stall_after: 1s}}}}"
    ));
    let said = || {
        let (report, hours) = (agent.pipeline("orders"), |lag: f64| (lag / 3600.0).round() as u64);
        let (lag, cause) = (&report["lag"], &report["cause"]);
        json!([
            report["status"],
            lag["seconds"].as_f64().map(hours),
            lag["legs"]["held_by"],
            cause["side"],
            cause["class"]
        ])
    };
    eventually(json!(["stalled", 2, "sink", null, "timeout"]), said);
    brokers.run("sink", "at 10");
    eventually(json!([0, null]), || json!([said()[1], said()[2]]));

    // A worker that has lost its brokers stops its tasks.
    brokers.lock().down = vec![0];
    metrics.answer(Answer::Body(String::new()));
    eventually(json!(["stalled", 0, null, "storage", "unreachable"]), said);
}
