//! Real pipelines with a hole in each, whose fences come from the agent's other inputs.

use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::support::agent::Agent;
use crate::support::broker::Broker;
use crate::support::connect::ConnectWorker;
use crate::support::postgres::Postgres;

fn comparison(source: &str, destination: &str) -> Value {
    json!({
        "pipeline": "shop", "source": {"uri": source}, "destination": {"uri": destination}, "tables": [{"match": "orders"}],
        "every": "1s", "interval": "250ms", "timeout": "60s", "percent_of_time": 50,
    })
}

/// It fails as soon as more is accused than the two rows of the hole.
#[track_caller]
fn verdict(agent: &Agent) -> String {
    let pipeline = agent.pipeline("shop");
    let count = |kind: &str| pipeline["comparisons"][0][kind].as_u64().unwrap_or(0);
    assert!(
        count("missing") <= 2 && count("extra") + count("changed") + count("overdue") == 0,
        "{:#}",
        pipeline["comparisons"]
    );
    said(&pipeline).remove("public.orders").unwrap_or_default()
}

#[test]
#[ignore = "needs PostgreSQL and Meltano"]
fn meltano_skips_rows_that_commit_behind_its_bookmark() {
    let (source, destination, folder) = (Postgres::start(&[]), Postgres::start(&[]), TempDir::new().unwrap());
    source.sql("CREATE TABLE orders (id bigint PRIMARY KEY, amount numeric(9, 2), at timestamptz, body jsonb)");
    let write = |ids: &str| {
        drop(source.sql(&format!(
            r#"INSERT INTO orders SELECT n, n * 1.1, now(), '{{"a": [1.5]}}' FROM unnest(ARRAY[{ids}]) n"#
        )))
    };
    write("10, 20, 30");
    std::fs::copy(project_file("tests/drills/meltano.yml"), folder.path().join("meltano.yml")).unwrap();
    let agent = Agent::start(&format!("inputs: {{comparisons: [{}]}}", comparison(&source.dsn(), &destination.dsn())));
    let programs = ["LAGLINE_TEST_TAP_POSTGRES", "LAGLINE_TEST_TARGET_POSTGRES"]
        .map(|it| required(it).parent().unwrap().to_owned());
    let mut job: Command = lagline();
    job.args(["exec", "--pipeline", "shop", "--"]).arg(required("LAGLINE_TEST_MELTANO"));
    job.args(["run", "--no-install", "tap-postgres", "target-postgres"]).current_dir(&folder).env_clear();
    job.env("PATH", std::env::join_paths(programs).unwrap())
        .env("LAGLINE_AGENT", agent.url(""))
        .env("DRILL", "postgres");
    job.env("SOURCE_PORT", source.port.to_string()).env("DESTINATION_PORT", destination.port.to_string());
    let mut run_until = |expected: &str| {
        let has_said = (0..12).any(|_| {
            stdout_of(&mut job);
            // The destination is read between two runs.
            (0..80).any(|_| {
                std::thread::sleep(std::time::Duration::from_millis(100));
                verdict(&agent) == expected
            })
        });
        assert!(has_said, "{}", verdict(&agent));
    };
    while_writing(
        |nth| write(&(100 + nth).to_string()),
        || {
            run_until("matches: every row at rest matches");
            write("11, 12");
            run_until("differs: 2 rows are missing");
        },
    );
}

#[test]
#[ignore = "needs PostgreSQL, Kafka and Debezium"]
fn debezium_to_a_database_is_fenced_by_its_slot_and_every_partition() {
    let (source, destination, broker) =
        (Postgres::start(&["wal_level=logical"]), Postgres::start(&[]), Broker::start(&[]));
    source.sql("CREATE DATABASE shop");
    let sql = |statement: &str| drop(source.sql_in("shop", statement));
    sql("CREATE TABLE orders (id bigint PRIMARY KEY, flag bool, amount numeric(9, 2), at timestamptz)");
    sql("INSERT INTO orders SELECT n, false, n * 1.1, now() FROM generate_series(1, 300) n");
    broker.client().run("topic shop.public.orders 1 1 1");
    let folder = TempDir::new().unwrap();
    let worker = ConnectWorker::start(
        folder.path(),
        &broker,
        &["key.converter.schemas.enable=true", "value.converter.schemas.enable=true"],
    );
    worker.capture_orders(&source, "shop");
    let sink = json!({
        "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector", "topics": "shop.public.orders",
        "connection.url": format!("jdbc:postgresql://127.0.0.1:{}/postgres", destination.port),
        "connection.username": "postgres", "connection.password": "unused", "collection.name.format": "orders",
        "insert.mode": "upsert", "primary.key.mode": "record_key", "delete.enabled": true, "schema.evolution": "basic",
    });
    worker.call(&format!("PUT sink/config {sink}"));
    let rule = |name: &str| json!([{"match": name, "pipeline": "shop"}]);
    let inputs = json!({
        "postgres": [{"dsn": source.dsn_of("shop"), "slots": rule("shop"), "interval": "500ms", "timeout": "60s"}],
        "kafka": [{"brokers": [broker.address], "groups": rule("connect-sink"), "interval": "500ms", "timeout": "60s"}],
        "comparisons": [comparison(&source.dsn_of("shop"), &destination.dsn())],
    });
    let write = |nth: u32| {
        let churn = if nth.is_multiple_of(2) {
            "DELETE FROM orders WHERE id = 1000"
        } else {
            "INSERT INTO orders VALUES (1000)"
        };
        sql(&format!("UPDATE orders SET flag = NOT flag WHERE id < 4 OR id = 10 + {nth} % 100; {churn}"));
        std::thread::sleep(std::time::Duration::from_millis(200));
    };
    while_writing(write, || {
        eventually("t".to_owned(), || {
            let status = http()
                .get(format!("{}/connectors?expand=status", worker.url))
                .call()
                .unwrap()
                .body_mut()
                .read_to_string()
                .unwrap();
            assert!(!status.contains("FAILED"), "{status}");
            destination.sql("SELECT to_regclass('orders') IS NOT NULL")
        });
        let agent = Agent::start(&format!("inputs: {inputs}"));
        // Each of its fences takes some of the slot poller's looks.
        let await_verdict = |expected: &str| {
            let proven = || agent.pipeline("shop")["committed_through"].to_string();
            for _ in 0..600 {
                let before = proven();
                eventually(true, || verdict(&agent) == expected || proven() != before);
                if verdict(&agent) == expected {
                    return;
                }
            }
            panic!("{}", verdict(&agent));
        };
        await_verdict("matches: every row at rest matches");
        worker.call("PUT sink/pause");
        destination.sql("DELETE FROM orders WHERE id IN (200, 201)");
        eventually(true, || agent.metric("group_lag_offsets", "") > Some(100.0));
        worker.call("PUT sink/resume");
        await_verdict("differs: 2 rows are missing");
    });
}
