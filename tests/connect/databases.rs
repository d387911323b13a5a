//! Real Debezium on MySQL and on MongoDB, through Jolokia and through the JMX exporter under each set of rules.

use mongodb::bson::doc;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::agent::Agent;
use crate::support::broker::Broker;
use crate::support::connect::ConnectWorker;
use crate::support::link::{Link, LinkState};
use crate::support::mongo::Mongo;
use crate::support::mysql::{Flavor, MySql};
use crate::support::*;

/// The first two read MySQL with one topic prefix, and only the first has tags.
const CONNECTORS: [&str; 3] = ["tagged", "shop", "carts"];

/// Of each connector: the status, the cause's code, whether it is connected, and the first finding.
fn said(agent: &Agent) -> [Value; 3] {
    CONNECTORS.map(|name| {
        let it = agent.pipeline(name);
        json!([it["status"], it["cause"]["code"], it["connectors"][0]["connected"], it["findings"][0]["code"]])
    })
}

#[test]
#[ignore = "needs MySQL, MongoDB, Kafka and Debezium"]
fn each_set_of_rules_shows_healthy_connectors_as_such_and_only_those_that_hang_page() {
    let (mysql, mongo, broker) = (MySql::start(Flavor::MySql, &[]), Mongo::start(&[]), Broker::start(&[]));
    mysql.sql("CREATE DATABASE shop; CREATE TABLE shop.orders (id int); CREATE TABLE shop.other (id int)");
    mysql.sql("INSERT INTO shop.orders VALUES (1)");
    mongo.insert("carts", "orders", doc! {});
    let (folder, link) = (TempDir::new().unwrap(), Link::to(mysql.port));
    let worker = ConnectWorker::start(folder.path(), &broker, &[]);
    let mut tagged = worker.mysql_config(link.port, "tagged");
    let changes = [("topic.prefix", "shop"), ("database.include.list", "shop"), ("table.include.list", "shop.orders")];
    changes.into_iter().for_each(|(key, value)| tagged[key] = value.into());
    tagged["custom.metric.tags"] = "env=prod,team=sales".into();
    // It does not give up its silent link, however long the test takes.
    tagged["connect.keep.alive"] = false.into();
    worker.call(&format!("PUT tagged/config {tagged}"));
    worker.capture_mysql_orders(mysql.port, "shop");
    worker.capture_mongo_orders(&mongo.uri("root:root@", ""), "carts");

    let watch = |metrics: &str| {
        let sources = json!([{"match": "*", "uri": mysql.uri("root")}]);
        let entry =
            json!({"url": worker.url, "metrics": [metrics], "sources": sources, "interval": "1s", "timeout": "60s"});
        let patience = "{tagged: {stall_after: 2s}, carts: {silent_after: 15s}}";
        Agent::start(&format!("inputs: {{connect: [{entry}]}}\npipelines: {patience}"))
    };
    let idle = json!(["idle", null, true, null]);
    let all = |verdict: &Value| CONNECTORS.map(|_| verdict.clone());
    let by_jolokia = watch(&worker.jolokia);
    eventually(all(&idle), || said(&by_jolokia));

    let own = std::fs::read_to_string(project_file("tests/kafka/exporter.yaml")).unwrap();
    let usual = std::fs::read_to_string(project_file("tests/kafka/exporter-usual.yaml")).unwrap();
    let [_, strimzi, examples] = usual.split("---\n").collect::<Vec<_>>()[..] else { panic!() };
    let half = |connected: Value| json!(["unknown", null, connected, "metrics_missing"]);
    // No set gives the series by which the next one is known to be in force.
    for (config, series, expected) in [
        (format!("rules:\n{examples}"), "debezium_metrics_Connected", half(true.into())),
        (format!("rules:\n{strimzi}"), "kafka_connect_source_task_source", half(Value::Null)),
        (format!("lowercaseOutputName: true\nrules:\n{strimzi}{examples}"), "debezium_metrics_connected", idle.clone()),
        ("{}".to_owned(), "debezium_mysql_connector_metrics_Connected", idle.clone()),
        (own, "debezium_BinlogFileNumber", idle.clone()),
    ] {
        // The exporter goes by the file's time, so the file is written until it has been noticed.
        eventually(true, || {
            std::fs::write(folder.path().join("exporter.yaml"), &config).unwrap();
            http().get(&worker.exporter).call().unwrap().body_mut().read_to_string().unwrap().contains(series)
        });
        let agent = watch(&worker.exporter);
        eventually(all(&expected), || said(&agent));
    }

    let agents = [by_jolokia, watch(&worker.exporter)];
    let both_say = |expected: [Value; 3]| eventually([expected.clone(), expected], || agents.each_ref().map(said));
    both_say(all(&idle));
    link.set(LinkState::Silent);
    mongo.process.signal(Signal::STOP);
    mysql.sql("FLUSH BINARY LOGS; INSERT INTO shop.other VALUES (1)");
    let hung = |status: &str| json!([status, "not_reading", true, null]);
    both_say([hung("stalled"), idle.clone(), hung("silent")]);
    for agent in &agents {
        assert!(agent.metric("lag_seconds", "tagged") > Some(2.0));
        agent.await_metric("lag_seconds", "shop", 0);
    }

    link.set(LinkState::Up);
    mongo.process.signal(Signal::CONT);
    both_say(all(&idle));
}
