//! No Materialize runs here: a real PostgreSQL holds relations of its names.

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::postgres::Postgres;
use crate::support::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn dataflows_sources_and_sinks_are_polled() {
    let postgres = Postgres::start(&[]);
    postgres.sql(&std::fs::read_to_string(fixture("materialize.sql")).unwrap());
    let mut agent = Agent::start(&format!(
        "state_dir: state\nsql: {{enabled: true, timeout: 5m}}\ninputs: {{materialize: [{{pipeline: mz, dsn: '{}', interval: 100ms, timeout: 5m}}]}}",
        postgres.dsn()
    ));
    let rows = |agent: &Agent, sql: &str| -> Value {
        json(&stdout_of(lagline().args(["query", "--json", "--agent", &agent.url(""), sql])))["rows"].take()
    };
    let pipelines = json!([
        ["mz", "materialize", null, null, null],
        ["mz:public.orders", "materialize", 1000, 0, 86402.0],
        ["mz:sales.out.a_b", "materialize", 40, 0, null],
    ]);
    eventually(pipelines, || rows(&agent, "SELECT pipeline, system, committed, exact, lag_seconds FROM pipelines"));
    // A poll hands on the objects before it reads the replica.
    agent.await_metric("input_up", "materialize:mz", 1);
    assert_eq!(
        rows(
            &agent,
            "SELECT o.name, self_seconds, records, batches FROM operators o LEFT JOIN arrangements ON operator = id"
        ),
        json!([
            ["Dataflow: totals", 1.0, null, null],
            ["ArrangeBy", 2.0, 4000, 60],
            ["Reduce", 6.0, 29, 24209],
            ["Errors", null, 0, 4]
        ])
    );
    assert_eq!(
        rows(&agent, "SELECT worker, scope, source_node, target_node FROM channels"),
        json!([[null, "[4]", 1, 2]])
    );
    // Sixty batches are too many for one worker, and not for four.
    assert_eq!(rows(&agent, "SELECT code, subject FROM findings"), json!([["unmerged", "Reduce"]]));

    // One replica restarts and the other goes on, and the agent is killed. Then the last replica is replaced.
    let committed = |agent: &Agent, count| agent.await_metric("records_committed_total", "public.orders", count);
    postgres.sql("UPDATE mz_internal.mz_source_statistics SET updates_committed = CASE replica_id WHEN 'u7' THEN 5 ELSE 1010 END");
    committed(&agent, 1010);
    agent.crash_and_restart();
    postgres.sql("DELETE FROM mz_internal.mz_source_statistics; INSERT INTO mz_internal.mz_source_statistics VALUES ('u1', 'u9', 7)");
    committed(&agent, 1017);

    // A replica that cannot be read takes nothing from the sources.
    postgres.sql("DROP TABLE mz_introspection.mz_arrangement_sizes");
    agent.await_metric("input_up", "materialize:mz", 0);
    assert!(agent.log().contains("mz_arrangement_sizes"), "{}", agent.log());
    assert_eq!(agent.metric("lag_seconds", "public.orders"), Some(86402.0));
}

/// An agent that polls the fixture's relations, as `change` has left them.
fn polling(change: &str, config: &str) -> (Postgres, Agent) {
    let postgres = Postgres::start(&[]);
    postgres.sql(&(std::fs::read_to_string(fixture("materialize.sql")).unwrap() + change));
    let input = format!("inputs: {{materialize: [{{pipeline: mz, dsn: '{}', interval: 100ms}}]}}", postgres.dsn());
    let agent = Agent::start(&format!("{input}\n{config}"));
    (postgres, agent)
}

/// Each pipeline's name and committed count.
fn counts(agent: &Agent) -> Value {
    let count = |pipeline: &Value| json!([pipeline["name"], pipeline["records"]["committed"]]);
    agent.report()["pipelines"].as_array().unwrap().iter().map(count).collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn dropped_replicas_and_parent_sources_are_not_counted() {
    let catalog = "
        CREATE TABLE mz_catalog.mz_cluster_replicas AS SELECT 'u8' AS id;
        CREATE TABLE mz_catalog.mz_tables AS SELECT 'u4' AS id, 'u5' AS source_id;
        CREATE TABLE mz_catalog.mz_sources AS SELECT 'u1' AS id, 'subsource' AS type;
        CREATE TABLE mz_internal.mz_object_dependencies AS SELECT 'u1' AS object_id, 'u6' AS referenced_object_id;
        TRUNCATE mz_sink_statistics;
        INSERT INTO mz_source_statistics VALUES ('u4', 'u8', 7), ('u5', 'u8', 7), ('u6', 'u8', 990), ('u7', NULL, 3);
        INSERT INTO mz_objects VALUES ('u4', 'u3', 'table'), ('u5', 'u3', 'pg'), ('u6', 'u3', 'mysql'), ('u7', 'u3', 'hook')";
    let (postgres, agent) = polling(catalog, "");
    let expected = json!([
        ["mz", null],
        ["mz:public.hook", 3],
        ["mz:public.mysql", null],
        ["mz:public.orders", 990],
        ["mz:public.pg", null],
        ["mz:public.table", 7],
    ]);
    eventually(expected, || counts(&agent));

    postgres.sql("DELETE FROM mz_catalog.mz_objects WHERE name = 'hook'");
    eventually(json!("Materialize does not list it any more"), || {
        agent.report()["pipelines"][1]["status_reason"].take()
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_object_past_the_pipeline_limit_stops_no_other() {
    let (postgres, agent) = polling("", "limits: {pipelines: 3}");
    agent.await_metric("records_committed_total", "public.orders", 1000);
    // The new one is first in the order of names.
    postgres.sql(
        "INSERT INTO mz_catalog.mz_objects VALUES ('u4', 'u3', 'a');
        INSERT INTO mz_internal.mz_source_statistics VALUES ('u4', 'u7', 1)",
    );
    eventually(true, || agent.log().contains("mz:public.a is left out"));
    postgres.sql("UPDATE mz_internal.mz_source_statistics SET updates_committed = 2000");
    eventually(json!([["mz", null], ["mz:public.orders", 2000], ["mz:sales.out.a_b", 40]]), || counts(&agent));
    agent.await_metric("input_up", "materialize:mz", 0);
    agent.await_metric("pipelines_left_out", "", 1);
}
