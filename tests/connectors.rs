//! Real Airbyte and Singer connectors on both sides of `lagline wrap`. The truth comes from the destination.

use std::process::{Command, ExitStatus};

use serde_json::json;

use crate::support::agent::Agent;
use crate::support::postgres::Postgres;
use crate::support::sync::{connector, pipe, save, sqlite_rows, sync_faker};
use crate::support::*;

/// 128 + SIGKILL, as a shell reports it.
const KILLED: Option<i32> = Some(137);

#[test]
#[ignore = "needs source-faker and the Airbyte CDK"]
fn airbyte_committed_records_equal_the_destinations_rows() {
    let agent = Agent::start("");
    assert_eq!(sync_faker(&agent, json!({})).code(), Some(0), "{}", connectors_log(&agent));
    assert_ended(&agent, "completed");
    for (stream, rows) in [("products", 100), ("users", 620), ("purchases", 620)] {
        assert_eq!(sqlite_rows(&agent, stream), (rows, rows), "{stream}");
        assert_committed(&agent, stream, rows);
    }
}

#[test]
#[ignore = "needs source-faker and the Airbyte CDK"]
fn a_killed_airbyte_destination_commits_only_what_it_acknowledged() {
    let agent = Agent::start("");
    assert_eq!(sync_faker(&agent, json!({"kill_after": 532})).code(), KILLED, "{}", connectors_log(&agent));
    assert_ended(&agent, "failed");
    for (stream, rows, acknowledged) in [("products", 100, 100), ("users", 432, 400), ("purchases", 0, 0)] {
        assert_eq!(sqlite_rows(&agent, stream), (rows, acknowledged), "{stream}");
        assert_committed(&agent, stream, acknowledged);
    }
}

#[test]
#[ignore = "needs PostgreSQL, tap-postgres and target-postgres"]
fn singer_committed_records_equal_the_targets_rows() {
    let (agent, postgres) = (Agent::start(""), Postgres::start(&[]));
    assert_eq!(sync_postgres(&agent, &postgres, None).code(), Some(0), "{}", connectors_log(&agent));
    assert_ended(&agent, "completed");
    for (table, rows) in TABLES {
        assert_eq!(postgres.sql(&format!("SELECT count(*) FROM replica.{table}")), rows.to_string());
        assert_committed(&agent, &format!("public-{table}"), rows);
    }
}

#[test]
#[ignore = "needs PostgreSQL, tap-postgres and target-postgres"]
fn a_killed_singer_target_commits_only_what_it_acknowledged() {
    let (agent, postgres) = (Agent::start(""), Postgres::start(&[]));
    assert_eq!(sync_postgres(&agent, &postgres, Some(11_950)).code(), KILLED, "{}", connectors_log(&agent));
    assert_ended(&agent, "failed");
    assert_eq!(postgres.sql("SELECT count(*) FROM replica.events"), "10500");
    let acknowledgements = std::fs::read_to_string(agent.path("destination.out")).unwrap();
    let bookmarks = &json(acknowledgements.lines().last().unwrap())["bookmarks"];
    for (stream, acknowledged) in [("public-accounts", 1_400), ("public-events", 10_000), ("public-refunds", 0)] {
        // Ids count from 1, so a bookmark is a number of rows.
        assert_eq!(bookmarks[stream]["replication_key_value"].as_u64().unwrap_or(0), acknowledged, "{stream}");
        assert_committed(&agent, stream, acknowledged);
    }
}

/// The tap sends a state every 10,000 records, so `events` has one midway.
const TABLES: [(&str, u64); 3] = [("accounts", 1_400), ("events", 10_600), ("refunds", 450)];

/// Syncs `TABLES` into the schema `replica`. The target kills itself once it has read `kill_after` records.
fn sync_postgres(agent: &Agent, postgres: &Postgres, kill_after: Option<u64>) -> ExitStatus {
    for (table, rows) in TABLES {
        postgres.sql(&format!(
            "CREATE TABLE {table} (id integer PRIMARY KEY, note text);
             INSERT INTO {table} SELECT id, 'café ' || id FROM generate_series(1, {rows}) id"
        ));
    }
    let mut config = json!({
        "host": "127.0.0.1", "port": postgres.port, "user": "postgres", "password": "unused", "database": "postgres",
        "filter_schemas": ["public"], "default_target_schema": "replica", "batch_size_rows": 500,
    });
    save(agent, "source.json", config.clone());
    config["kill_after"] = json!(kill_after);
    save(agent, "destination.json", config);
    let source = || connector(agent, &required("LAGLINE_TEST_TAP_POSTGRES"));

    let mut catalog = json(&stdout_of(source().args(["--config", "source.json", "--discover"])));
    for stream in catalog["streams"].as_array_mut().unwrap() {
        stream["replication_method"] = json!("INCREMENTAL");
        stream["replication_key"] = json!("id");
        for entry in stream["metadata"].as_array_mut().unwrap() {
            entry["metadata"]["selected"] = json!(true);
        }
    }
    save(agent, "catalog.json", catalog);

    let target = required("LAGLINE_TEST_TARGET_POSTGRES");
    let mut destination = Command::new(&target);
    if kill_after.is_some() {
        destination = Command::new(target.with_file_name("python"));
        destination.arg(project_file("tests/connectors/singer_target.py"));
    }
    pipe(
        agent,
        source().args(["--config", "source.json", "--catalog", "catalog.json"]),
        destination.args(["--config", "destination.json"]),
    )
}

fn connectors_log(agent: &Agent) -> String {
    ["connectors.err", "destination.out"].map(|name| text(&std::fs::read(agent.path(name)).unwrap())).concat()
}

/// Waits for the run's end, after which the counts are final.
#[track_caller]
fn assert_ended(agent: &Agent, outcome: &str) {
    agent.await_metric("runs_total", "", 1);
    assert_eq!(agent.metric("runs_total", &format!(r#"outcome="{outcome}""#)), Some(1.0), "{}", agent.metrics());
    assert_eq!(agent.metric("records_pending", ""), Some(0.0), "{}", agent.metrics());
    assert_eq!(agent.pipeline("sync")["integrity"]["signs"], json!([]));
}

/// A stream that the source never reached has no series, and counts as 0.
#[track_caller]
fn assert_committed(agent: &Agent, stream: &str, expected: u64) {
    let committed = agent.metric("records_committed_total", &format!(r#"stream="{stream}""#));
    assert_eq!(committed.unwrap_or(0.0), expected as f64, "{stream}: {}", agent.metrics());
}
