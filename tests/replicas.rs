//! Standbys and subscriptions of real PostgreSQL, in each state in which the server's own figures mislead.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::polled::{Written, await_poll_of};
use crate::support::agent::Agent;
use crate::support::postgres::{Frozen, Postgres, program};
use crate::support::*;

const INTERVAL: Duration = Duration::from_secs(1);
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
        let dsn = server.dsn().replace("postgres@", "watcher@");
        let mut entry = json!({"dsn": dsn, "interval": format!("{INTERVAL:?}"), "timeout": "30s"});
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

/// Each pipeline's name and status.
fn statuses(agent: &Agent) -> String {
    let each = |it: &Value| format!("{} {}", it["name"], it["status"]).replace('"', "");
    agent.report()["pipelines"].as_array().unwrap().iter().map(each).collect::<Vec<_>>().join(", ")
}

fn following(servers: [&Postgres; 2]) -> Value {
    let [one, other] = servers.map(|server| server.port);
    let hosts = format!("host=127.0.0.1,127.0.0.1 port={one},{other}");
    json!({"dsn": format!("{hosts} user=watcher dbname=postgres target_session_attrs=primary")})
}

/// Writes a row at the first of the polled servers, and awaits the words for it, with a lag that is that row's age.
#[track_caller]
fn owe(servers: &[&Postgres], watched: &[(&Agent, &str)], expected: &str) {
    let polls = || servers.iter().for_each(|server| await_poll_of(server));
    let write = || drop(servers[0].sql("INSERT INTO orders DEFAULT VALUES"));
    let written = Written::between_polls(INTERVAL, polls, write, polls);
    for (agent, name) in watched {
        eventually(expected.to_owned(), || said(agent, name));
        written.await_lag(|| agent.pipeline(name));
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
    // A standby answers before it streams, and its absence would be an incident.
    eventually("2".to_owned(), || primary.sql("SELECT count(replay_lsn) FROM pg_stat_replication"));
    let agent = polling(&[(&primary, Value::Null)]);
    let by_rules = json!({"slots": [{"match": "east"}], "standbys": [{"match": "15/*", "pipeline": "db/west"}, {"match": "north"}]});
    let ruled = polling(&[(&primary, by_rules)]);
    let (east, west) = ([(&agent, "east"), (&ruled, "east")], [(&agent, "15-west"), (&ruled, "west")]);
    east.iter().chain(&west).for_each(|(agent, name)| await_rest(agent, name));
    assert_eq!(said(&ruled, "north"), "silent storage standby_absent");
    assert_eq!(agent.metric("incidents_total", ""), Some(0.0));

    on_slot.sql("SELECT pg_wal_replay_pause()");
    owe(&[&primary], &east, "stalled storage replay_stuck");
    assert_eq!(agent.pipeline("east")["standbys"][0]["held_by"], "applier");
    assert!(agent.pipeline("east")["incidents"].to_string().contains("replay was paused"));
    assert!(agent.metric("slot_retained_bytes", "east").is_some());
    on_slot.sql("SELECT pg_wal_replay_resume()");
    await_rest(&agent, "15-west");
    await_rest(&agent, "east");

    let frozen = Frozen::new(&plain.sql("SELECT pid FROM pg_stat_wal_receiver"));
    owe(&[&primary], &west, "stalled no_reply");
    assert_eq!(agent.pipeline("15-west")["standbys"][0]["held_by"], "link");
    drop(frozen);
    await_rest(&agent, "15-west");
    await_rest(&agent, "east");

    drop((plain, on_slot));
    owe(&[&primary], &[east, west].concat(), "stalled storage standby_absent");
    primary.sql("SELECT pg_drop_replication_slot('east')");
    eventually(None, || agent.metric("slot_status", "east"));
    assert_eq!(said(&agent, "east"), "stalled storage standby_absent");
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
    // The subscriber's entry alone can say `idle`, but only the publisher's gives a lag.
    eventually([Some(0.0), None], || [&both, &alone].map(|agent| agent.metric("lag_seconds", "")));

    let mut locker = program("psql");
    let _locker = Process::start(
        locker
            .args([&subscriber.dsn(), "-c", "LOCK TABLE orders; SELECT pg_sleep(600)"])
            .stdout(Stdio::null())
            .stderr(Stdio::null()),
    );
    let sleeper = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    eventually(false, || subscriber.sql(sleeper).is_empty());
    owe(&[&publisher, &subscriber], &watched, "stalled storage lock_wait");
    subscriber.sql(&format!("SELECT pg_terminate_backend(({sleeper}))"));
    rest();

    subscriber.sql("INSERT INTO orders VALUES (2)");
    owe(&[&publisher, &subscriber], &watched, &format!("stalled storage {conflict}"));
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
    owe(&[&publisher], &[(&both, "sub")], "stalled storage subscription_disabled");
    eventually("standby".to_owned(), || said(&alone, "sub"));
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
    let (agent, of_heir) = (polling(&[(&primary, following([&primary, &heir]))]), polling(&[(&heir, Value::Null)]));
    let of_logical_slots = polling(&[(&primary, json!({"slots": [{"match": "*"}]}))]);
    let names = |agent: &Agent| {
        Value::from_iter(agent.report()["pipelines"].as_array().unwrap().iter().map(|it| it["name"].clone()))
    };
    await_rest(&of_heir, "cascade");
    of_logical_slots.await_metric("input_up", "postgres", 1);
    eventually([json!(["heir", "never", "other"]), json!(["cascade"]), json!([])], || {
        [&agent, &of_heir, &of_logical_slots].map(names)
    });

    other.sql("ALTER SYSTEM SET primary_slot_name = spare");
    other.sql("SELECT pg_reload_conf()");
    await_rest(&agent, "spare");
    assert_eq!(said(&agent, "other"), "unknown");

    [&heir, &cascade].iter().for_each(|standby| drop(standby.sql("SELECT pg_wal_replay_pause()")));
    owe(&[&primary, &heir], &[(&of_heir, "cascade")], "stalled storage replay_stuck");

    drop(primary);
    heir.sql("SELECT pg_promote()");
    eventually("silent storage standby_absent".to_owned(), || said(&agent, "spare"));
}

fn switchover(release: &str, has_slots: bool) {
    let [mut one, two, three] = server(release).into_cluster(QUIET, has_slots);
    let slot = |name: &'static str| if has_slots { name } else { "" };
    let of_each = polling(&[(&one, Value::Null), (&two, Value::Null), (&three, Value::Null)]);
    let agents = [of_each, polling(&[(&one, following([&one, &two]))])];
    let of_first = polling(&[(&one, Value::Null)]);
    for agent in agents.iter().chain([&of_first]) {
        eventually("three idle, two idle".to_owned(), || statuses(agent));
    }

    one.shut_down();
    two.sql("SELECT pg_promote()");
    for agent in &agents {
        eventually(true, || said(agent, "three").ends_with("storage standby_absent"));
    }
    three.follow(&two, "three", slot("three"));
    for agent in &agents {
        await_rest(agent, "three");
        eventually(true, || agent.pipeline("two")["status_reason"].to_string().contains("has been promoted"));
    }
    one.start_as_standby();
    one.follow(&two, "one", slot("one"));
    agents.iter().for_each(|agent| eventually("one idle, three idle, two idle".to_owned(), || statuses(agent)));
    // Its status is still that of the outage, if that lasted long enough to be a stall.
    eventually(Value::from("primary_unpolled"), || of_first.pipeline("three")["cause"]["code"].clone());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_switchover_with_member_slots_leaves_no_ghost_and_misses_no_standby() {
    switchover(RELEASE_15, true);
}

#[test]
#[ignore = "needs PostgreSQL 18"]
fn a_switchover_without_slots_leaves_no_ghost_and_misses_no_standby() {
    switchover(RELEASE_18, false);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn equal_slots_of_unrelated_servers_are_two_pipelines() {
    let servers = [server(RELEASE_15), server(RELEASE_15)];
    servers.iter().for_each(|it| drop(it.sql("SELECT pg_create_logical_replication_slot('cdc', 'pgoutput')")));
    let agent = polling(&[(&servers[0], Value::Null), (&servers[1], Value::Null)]);
    let second = format!("cdc@127.0.0.1:{}", servers[0].port.max(servers[1].port));
    for name in ["cdc", &second] {
        eventually(true, || said(&agent, name).ends_with("consumer_absent"));
    }
}

/// `rows` take at least 30 seconds to apply, which is well over `stall_after`.
fn large_transaction(release: &str, rows: u32, decoding_memory: &str) {
    let (publisher, subscriber) = (server(release), server(release));
    publisher.sql(&format!("ALTER SYSTEM SET logical_decoding_work_mem = '{decoding_memory}'"));
    publisher.sql("SELECT pg_reload_conf(); CREATE PUBLICATION pub FOR ALL TABLES");
    subscriber.sql(&format!(
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(30.0 / {rows}); RETURN NEW; END';
        CREATE TRIGGER slow BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION slow();
        ALTER TABLE orders ENABLE ALWAYS TRIGGER slow"
    ));
    subscriber.sql(&format!("CREATE SUBSCRIPTION sub CONNECTION '{}' PUBLICATION pub", publisher.dsn()));
    let agent = polling(&[(&publisher, Value::Null), (&subscriber, Value::Null)]);
    eventually("r".to_owned(), || subscriber.sql("SELECT srsubstate FROM pg_subscription_rel"));
    await_rest(&agent, "sub");
    let write = format!("INSERT INTO orders SELECT FROM generate_series(1, {rows})");
    publisher.sql(&write);
    eventually(rows.to_string(), || {
        assert!(matches!(said(&agent, "sub").as_str(), "ok" | "idle" | "falling_behind"), "{}", agent.pipeline("sub"));
        subscriber.sql("SELECT count(*) FROM orders")
    });

    publisher.sql(&write);
    let busy = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    let mut worker = String::new();
    eventually(false, || {
        worker = subscriber.sql(busy);
        worker.is_empty()
    });
    let _frozen = Frozen::new(&worker);
    eventually(Value::from("stalled"), || agent.pipeline("sub")["status"].clone());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_large_transaction_is_no_stall_until_its_worker_freezes() {
    large_transaction(RELEASE_15, 3000, "64MB");
}

#[test]
#[ignore = "needs PostgreSQL 18"]
fn a_streamed_transaction_is_no_stall_until_its_worker_freezes() {
    large_transaction(RELEASE_18, 6000, "64kB");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_delayed_standby_that_is_polled_owes_nothing_until_its_delay_has_passed() {
    let primary = server(RELEASE_15);
    let delayed = primary.standby(&[], &[QUIET, &["cluster_name=late", "recovery_min_apply_delay=25s"]].concat());
    let agent = polling(&[(&primary, Value::Null), (&delayed, Value::Null)]);
    await_rest(&agent, "late");
    primary.sql("INSERT INTO orders DEFAULT VALUES");
    eventually("1".to_owned(), || {
        assert!(matches!(said(&agent, "late").as_str(), "ok" | "idle"), "{}", agent.pipeline("late"));
        delayed.sql("SELECT count(*) FROM orders")
    });
    delayed.sql("SELECT pg_wal_replay_pause()");
    primary.sql("INSERT INTO orders DEFAULT VALUES");
    eventually(true, || agent.pipeline("late")["status_reason"].to_string().contains("its replay is paused"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_missing_grant_is_the_cause_and_hides_only_what_needs_it() {
    let primary = server(RELEASE_15);
    let _standby = primary.standby(&[], &[QUIET, &["cluster_name=two"]].concat());
    primary.sql("CREATE SUBSCRIPTION never CONNECTION 'port=1' PUBLICATION p WITH (connect = false)");
    let agent = polling(&[(&primary, Value::Null)]);
    // Aurora refuses these functions, each in its own circumstances.
    primary.sql("REVOKE EXECUTE ON FUNCTION pg_last_wal_receive_lsn FROM PUBLIC");
    await_rest(&agent, "two");
    for revoked in ["pg_read_all_stats FROM watcher", "EXECUTE ON FUNCTION pg_current_wal_flush_lsn FROM PUBLIC"] {
        primary.sql(&format!("GRANT pg_read_all_stats TO watcher; REVOKE {revoked}"));
        let function = revoked.split(' ').find(|word| word.starts_with("pg_")).unwrap();
        eventually(true, || agent.pipeline("two")["status_reason"].to_string().contains(function));
        assert_eq!(said(&agent, "two"), "unknown source missing_privilege");
        assert_eq!((agent.metric("lag_seconds", "two"), said(&agent, "never")), (None, "standby".to_owned()));
    }
}

#[test]
#[ignore = "needs PostgreSQL 18"]
fn failed_copies_are_counted_under_the_name_of_release_19() {
    let subscriber = server(RELEASE_18);
    subscriber.sql("CREATE SUBSCRIPTION never CONNECTION 'port=1' PUBLICATION p WITH (connect = false)");
    subscriber.sql(
        "SET allow_system_table_mods = on;
        ALTER VIEW pg_stat_subscription_stats RENAME COLUMN sync_error_count TO sync_table_error_count",
    );
    let agent = polling(&[(&subscriber, Value::Null)]);
    agent.await_metric("subscription_errors_total", "sync", 0);
}
