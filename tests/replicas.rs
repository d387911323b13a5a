//! Standbys and subscriptions of real PostgreSQL, in each state in which the server's own figures mislead.

use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::postgres::{Frozen, Postgres, program};
use crate::support::*;

const POLL_SECONDS: f64 = 1.0;
const RELEASE_15: &str = "LAGLINE_TEST_POSTGRES_BIN";
const RELEASE_18: &str = "LAGLINE_TEST_POSTGRES_18_BIN";
/// So that only the test writes.
const QUIET: &[&str] = &["wal_level=logical", "autovacuum=off", "wal_retrieve_retry_interval=1s"];

/// It has the role that the docs ask for, and no more.
fn server(release: &str) -> Postgres {
    let server = Postgres::start_from(required(release), QUIET);
    server.sql(
        "CREATE ROLE watcher LOGIN; GRANT pg_read_all_stats TO watcher; CREATE TABLE orders (id serial PRIMARY KEY)",
    );
    server
}

fn polling(servers: &[(&Postgres, Value)]) -> Agent {
    let entry = |(server, rules): &(&Postgres, Value)| {
        let mut entry =
            json!({"dsn": server.dsn().replace("postgres@", "watcher@"), "interval": format!("{POLL_SECONDS}s")});
        entry.as_object_mut().unwrap().extend(rules.as_object().cloned().unwrap_or_default());
        entry
    };
    let entries = Value::from_iter(servers.iter().map(entry));
    Agent::start(&format!("inputs: {{postgres: {entries}}}\npipelines: {{'*': {{stall_after: 12s}}}}"))
}

/// The status, and the cause's side and code.
fn said(agent: &Agent, name: &str) -> String {
    let pipeline = agent.pipeline(name);
    let words = [&pipeline["status"], &pipeline["cause"]["side"], &pipeline["cause"]["code"]];
    words.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
}

/// Writes a row, and awaits the words for it, with a lag within two polls of that row's age.
#[track_caller]
fn owe(source: &Postgres, watched: &[(&Agent, &str)], expected: &str) {
    let earliest = Instant::now();
    source.sql("INSERT INTO orders DEFAULT VALUES");
    let latest = Instant::now();
    for (agent, name) in watched {
        eventually(expected.to_owned(), || said(agent, name));
        let (least, pipeline, most) = (latest.elapsed(), agent.pipeline(name), earliest.elapsed());
        let truth = least.as_secs_f64() - 2.0 * POLL_SECONDS..=most.as_secs_f64() + 2.0 * POLL_SECONDS;
        assert!(truth.contains(&pipeline["lag"]["seconds"].as_f64().unwrap()), "{truth:?}: {pipeline}");
    }
}

/// The server writes a record of its own some seconds after the last change, which would be owed before the test's.
#[track_caller]
fn await_rest(agent: &Agent, name: &str) {
    eventually("idle".to_owned(), || said(agent, name));
}

fn standbys(release: &str) {
    let primary = server(release);
    let on_slot = primary.standby(&["--create-slot", "--slot=east"], QUIET);
    let plain = primary.standby(&[], &[QUIET, &["cluster_name=15/west"]].concat());
    let agent = polling(&[(&primary, Value::Null)]);
    let by_rules = json!({"slots": [{"match": "east"}], "standbys": [{"match": "15/*", "pipeline": "db/west"}, {"match": "north"}]});
    let ruled = polling(&[(&primary, by_rules)]);
    let (east, west) = ([(&agent, "east"), (&ruled, "east")], [(&agent, "15-west"), (&ruled, "west")]);
    east.iter().chain(&west).for_each(|(agent, name)| await_rest(agent, name));
    assert_eq!(said(&ruled, "north"), "silent storage standby_absent");
    assert_eq!(agent.metric("incidents_total", ""), Some(0.0));

    on_slot.sql("SELECT pg_wal_replay_pause()");
    owe(&primary, &east, "stalled storage replay_stuck");
    assert_eq!(agent.pipeline("east")["standbys"][0]["held_by"], "applier");
    assert!(agent.metric("slot_retained_bytes", "east").is_some());
    on_slot.sql("SELECT pg_wal_replay_resume()");
    await_rest(&agent, "15-west");
    await_rest(&agent, "east");

    let frozen = Frozen::new(&plain.sql("SELECT pid FROM pg_stat_wal_receiver"));
    owe(&primary, &west, "stalled no_reply");
    assert_eq!(agent.pipeline("15-west")["standbys"][0]["held_by"], "link");
    drop(frozen);
    await_rest(&agent, "15-west");
    await_rest(&agent, "east");

    drop((plain, on_slot));
    owe(&primary, &[east, west].concat(), "stalled storage standby_absent");
    primary.sql("SELECT pg_drop_replication_slot('east')");
    eventually("unknown".to_owned(), || said(&agent, "east"));
    eventually("failed source slot_missing".to_owned(), || said(&ruled, "east"));
}

fn subscriptions(release: &str, conflict: &str) {
    let (publisher, subscriber) = (server(release), server(release));
    publisher.sql("CREATE PUBLICATION pub FOR ALL TABLES");
    subscriber.sql(&format!("CREATE SUBSCRIPTION sub CONNECTION '{}' PUBLICATION pub", publisher.dsn()));
    let both = polling(&[(&publisher, Value::Null), (&subscriber, Value::Null)]);
    let alone = polling(&[(&subscriber, json!({"subscriptions": [{"match": "*"}]}))]);
    let watched = [(&both, "sub"), (&alone, "sub")];
    let rest = || watched.iter().for_each(|(agent, name)| await_rest(agent, name));
    rest();
    assert_eq!([&both, &alone].map(|agent| agent.metric("lag_seconds", "")), [Some(0.0), None]);

    let mut locker = program("psql");
    let _locker = Process::start(
        locker
            .args([&subscriber.dsn(), "-c", "LOCK TABLE orders; SELECT pg_sleep(600)"])
            .stdout(Stdio::null())
            .stderr(Stdio::null()),
    );
    let sleeper = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    eventually(false, || subscriber.sql(sleeper).is_empty());
    owe(&publisher, &watched, "stalled storage lock_wait");
    subscriber.sql(&format!("SELECT pg_terminate_backend(({sleeper}))"));
    rest();

    subscriber.sql("INSERT INTO orders VALUES (2)");
    owe(&publisher, &watched, &format!("stalled storage {conflict}"));
    subscriber.sql("DELETE FROM orders WHERE id = 2");
    rest();

    publisher.sql("CREATE TABLE users (id int); INSERT INTO users VALUES (1)");
    subscriber.sql("CREATE TABLE users (id int CONSTRAINT never CHECK (id < 0))");
    subscriber.sql("ALTER SUBSCRIPTION sub REFRESH PUBLICATION");
    for (agent, name) in watched {
        eventually("stalled storage sync_error".to_owned(), || said(agent, name));
        assert_eq!(agent.pipeline(name)["cause"]["subject"], "public.users");
        assert_eq!(agent.metric("subscription_tables_not_ready", ""), Some(1.0));
    }
    subscriber.sql("ALTER TABLE users DROP CONSTRAINT never");
    rest();
    assert!(!both.report().to_string().contains(&publisher.dsn()));

    subscriber.sql("ALTER SUBSCRIPTION sub DISABLE");
    owe(&publisher, &[(&both, "sub")], "stalled storage subscription_disabled");
    assert_eq!(said(&alone, "sub"), "standby");
    subscriber.sql("ALTER SUBSCRIPTION sub ENABLE");

    drop(publisher);
    eventually("silent no_worker".to_owned(), || said(&alone, "sub"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_paused_a_frozen_and_an_absent_standby_of_release_15() {
    standbys(RELEASE_15);
}

#[test]
#[ignore = "needs PostgreSQL 18"]
fn a_paused_a_frozen_and_an_absent_standby_of_release_18() {
    standbys(RELEASE_18);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lock_a_conflict_and_a_failing_copy_in_a_subscription_of_release_15() {
    subscriptions(RELEASE_15, "apply_error");
}

#[test]
#[ignore = "needs PostgreSQL 18"]
fn a_lock_a_conflict_and_a_failing_copy_in_a_subscription_of_release_18() {
    subscriptions(RELEASE_18, "insert_exists");
}

#[test]
#[ignore = "needs PostgreSQL 18"]
fn a_logical_slot_on_a_standby_is_as_far_behind_as_what_the_standby_has_replayed() {
    let primary = server(RELEASE_18);
    let standby = primary.standby(&[], &[QUIET, &["hot_standby_feedback=on"]].concat());
    let mut creating = program("psql");
    creating.args([&standby.dsn(), "-c", "SELECT pg_create_logical_replication_slot('cdc', 'pgoutput')"]);
    let mut creating = Process::start(creating.stdout(Stdio::null()));
    eventually(true, || {
        primary.sql("SELECT pg_log_standby_snapshot()");
        creating.0.try_wait().unwrap().is_some()
    });
    let agent = polling(&[(&standby, Value::Null)]);
    primary.sql("INSERT INTO orders DEFAULT VALUES");
    eventually("stalled process consumer_absent".to_owned(), || said(&agent, "cdc"));
    assert!(agent.metric("lag_seconds", "") > Some(10.0));
    eventually(Some(0.0), || {
        standby.sql("SELECT pg_replication_slot_advance('cdc', pg_last_wal_replay_lsn())");
        agent.metric("slot_lag_bytes", "")
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn standbys_are_followed_through_a_new_slot_a_cascade_and_a_failover() {
    let primary = server(RELEASE_15);
    primary.sql("SELECT pg_create_physical_replication_slot('spare')");
    primary.sql("CREATE SUBSCRIPTION never CONNECTION 'port=1' PUBLICATION p WITH (connect = false)");
    let named = |name: &str| format!("cluster_name={name}");
    let heir = primary.standby(&[], &[QUIET, &[&named("heir")]].concat());
    let other = primary.standby(&[], &[QUIET, &[&named("other")]].concat());
    let cascade = heir.standby(&[], &[QUIET, &[&named("cascade")]].concat());
    let either = format!(
        "host=127.0.0.1,127.0.0.1 port={},{} user=watcher dbname=postgres target_session_attrs=primary",
        primary.port, heir.port
    );
    let (agent, of_heir) = (polling(&[(&primary, json!({"dsn": either}))]), polling(&[(&heir, Value::Null)]));
    let of_logical_slots = polling(&[(&primary, json!({"slots": [{"match": "*"}]}))]);
    let names = |agent: &Agent| {
        Value::from_iter(agent.report()["pipelines"].as_array().unwrap().iter().map(|it| it["name"].clone()))
    };
    await_rest(&of_heir, "cascade");
    assert_eq!(
        [&agent, &of_heir, &of_logical_slots].map(names),
        [json!(["heir", "never", "other"]), json!(["cascade"]), json!([])]
    );

    other.sql("ALTER SYSTEM SET primary_slot_name = spare");
    other.sql("SELECT pg_reload_conf()");
    await_rest(&agent, "spare");
    assert_eq!(said(&agent, "other"), "unknown");

    [&heir, &cascade].iter().for_each(|standby| drop(standby.sql("SELECT pg_wal_replay_pause()")));
    owe(&primary, &[(&of_heir, "cascade")], "stalled storage replay_stuck");

    drop(primary);
    heir.sql("SELECT pg_promote()");
    eventually("silent storage standby_absent".to_owned(), || said(&agent, "spare"));
}
