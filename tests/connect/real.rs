//! One real Debezium, watched in three ways at once: through Jolokia, through the JMX exporter, and by its log.

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::agent::Agent;
use crate::support::broker::Broker;
use crate::support::connect::ConnectWorker;
use crate::support::postgres::Postgres;
use crate::support::*;

/// The status, the cause's code, whether it is connected, the records in flight, and the findings.
fn said(agent: &Agent) -> Value {
    let pipeline = agent.pipeline("postgres");
    let connector = &pipeline["connectors"][0];
    let findings: Vec<&Value> = pipeline["findings"].as_array().into_iter().flatten().map(|it| &it["code"]).collect();
    json!([pipeline["status"], pipeline["cause"]["code"], connector["connected"], connector["in_flight"], findings])
}

#[test]
#[ignore = "needs PostgreSQL, Kafka and Debezium"]
fn jolokia_and_the_exporter_tell_the_same_story_and_the_log_counts_every_row() {
    let (database, broker) = (Postgres::start(&["wal_level=logical"]), Broker::start(&[]));
    let write = |count: u32| database.sql(&format!("INSERT INTO orders SELECT generate_series(1, {count})"));
    database.sql("CREATE TABLE orders (id bigint)");
    write(100);
    let folder = TempDir::new().unwrap();
    // A worker that gives up on its broker stops its tasks, which a drill shows. This one waits. It also commits only
    // when a task stops, since after a commit Debezium asks the broker for its offset before it hands on any record.
    // It waits for that commit too, or the restarted task would take its snapshot again.
    let patience = [
        "session.timeout",
        "rebalance.timeout",
        "request.timeout",
        "offset.flush.interval",
        "offset.flush.timeout",
        "task.shutdown.graceful.timeout",
    ];
    let patience = patience.map(|name| format!("{name}.ms=1800000"));
    let worker = ConnectWorker::start(folder.path(), &broker, &patience.each_ref().map(String::as_str));
    worker.capture_orders(&database, "postgres");
    worker.sink_orders("postgres", &folder.path().join("changes.json"));

    let pollers = [&worker.jolokia, &worker.exporter].map(|metrics| {
        let entry = json!({"url": worker.url, "metrics": [metrics], "interval": "1s", "timeout": "60s"});
        Agent::start(&format!("inputs: {{connect: [{entry}]}}\npipelines: {{'*': {{stall_after: 2s}}}}"))
    });
    let both_say = |expected: Value| eventually([expected.clone(), expected], || pollers.each_ref().map(said));
    let reader = Agent::start(&format!("inputs: {{files: [{{paths: ['{}/output.log']}}]}}", folder.path().display()));
    let await_rows = |count: u64| {
        let stored = || std::fs::read_to_string(folder.path().join("changes.json")).unwrap_or_default();
        eventually(count, || stored().lines().count() as u64);
    };

    await_rows(100);
    write(50);
    await_rows(150);
    both_say(json!(["idle", null, true, 0, []]));

    broker.signal(Signal::STOP);
    write(7);
    both_say(json!(["stalled", "no_acknowledgement", true, 7, []]));
    eventually(["broker"; 2].map(Value::from), || {
        pollers.each_ref().map(|agent| agent.pipeline("postgres")["lag"]["legs"]["held_by"].clone())
    });
    broker.signal(Signal::CONT);
    await_rows(157);
    both_say(json!(["idle", null, true, 0, []]));

    worker.call("POST postgres/tasks/0/restart");
    reader.await_metric("records_committed_total", "postgres", 157);
    write(1);
    await_rows(158);
    drop(database);
    both_say(json!(["stalled", "not_connected", null, 0, []]));
}
