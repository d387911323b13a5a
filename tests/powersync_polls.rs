//! The PowerSync poller, against real MongoDB and PostgreSQL servers that give it only the documented grants. The tests
//! play PowerSync, by writing to its storage what the real service was seen to write.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use mongodb::bson::{DateTime, Document, doc};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::polled::{Written, await_any_lag, await_poll_of, await_proof};
use crate::support::agent::Agent;
use crate::support::mongo::Mongo;
use crate::support::mysql::{Flavor, MySql};
use crate::support::postgres::Postgres;
use crate::support::powersync::{PASSWORD, USER, documented, mongo_storage, rules};
use crate::support::*;

const INTERVAL: Duration = Duration::from_millis(500);

fn rules_v3(lsn: &str) -> Document {
    let mut rules = rules(1, "ACTIVE", None);
    for moved in ["last_checkpoint", "last_checkpoint_lsn", "snapshot_done"] {
        rules.remove(moved);
    }
    let config = doc! {"state": "ACTIVE", "last_checkpoint": 58_i64, "last_checkpoint_lsn": lsn, "snapshot_done": true};
    rules.extend(doc! {"storage_version": 3, "sync_configs": [config], "resume_lsn": lsn});
    rules
}

fn with(mut document: Document, changes: Document) -> Document {
    document.extend(changes);
    document
}

/// Its own clients are trusted, and lagline needs its password.
fn postgres_with_password(settings: &[&str], grants: &str) -> Postgres {
    let server = Postgres::start(settings);
    server.sql(grants);
    let rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";
    std::fs::write(server.sql("SHOW hba_file"), rules).unwrap();
    server.sql("SELECT pg_reload_conf()");
    server
}

/// Storage in Postgres, with one set of sync rules that has no checkpoint yet.
pub const STORAGE_SCHEMA: &str = "CREATE SCHEMA powersync;
    CREATE TABLE powersync.sync_rules (id integer PRIMARY KEY, state text, snapshot_done boolean, last_checkpoint bigint,
        last_checkpoint_lsn text, snapshot_lsn text, slot_name text, last_checkpoint_ts timestamptz,
        last_keepalive_ts timestamptz, last_fatal_error text, content text);
    CREATE TABLE powersync.locks (name text PRIMARY KEY, lock_id uuid, ts timestamptz);
    CREATE TABLE powersync.source_tables (id text, group_id integer, schema_name text, table_name text,
            snapshot_done boolean, snapshot_total_estimated_count integer, snapshot_replicated_count integer);
    INSERT INTO powersync.sync_rules (id, state, slot_name) VALUES (1, 'ACTIVE', 'powersync_1_bc64');
    INSERT INTO powersync.locks VALUES ('sync_rules_1_powersync_1_bc64', NULL, now() + interval '1 hour');
    INSERT INTO powersync.source_tables VALUES ('t', 1, 'app', 'items');";

fn postgres_storage() -> Postgres {
    postgres_with_password(&[], &format!("{STORAGE_SCHEMA}{}", documented("Postgres storage")))
}

fn uri_of(server: &Postgres) -> String {
    server.dsn().replace("postgres@", USER)
}

/// Each pipeline is its name, its storage and its source, which may be empty.
fn watch(pipelines: &[(&str, &str, &str)]) -> Agent {
    let entry = |(name, storage, source): &(&str, &str, &str)| {
        let source = (!source.is_empty()).then(|| json!({"uri": source}));
        json!({"pipeline": name, "storage": {"uri": storage}, "source": source, "interval": "500ms", "timeout": "15s"})
    };
    let entries = Value::from_iter(pipelines.iter().map(entry));
    Agent::start(&format!(
        "state_dir: state\npipelines: {{'*': {{stall_after: 2s}}}}\ninputs: {{powersync: {entries}}}"
    ))
}

/// The status, the lag's quality, `0` if there is no lag, and the cause.
fn summary(agent: &Agent, name: &str) -> String {
    let it = agent.pipeline(name);
    let zero = if it["lag"]["seconds"] == 0.0 { " 0" } else { "" };
    let cause = it["cause"].as_object().map(|cause| format!(" {} {} {}", cause["side"], cause["class"], cause["code"]));
    format!("{} {}{zero}{}", it["status"], it["lag"]["quality"], cause.unwrap_or_default()).replace('"', "")
}

#[track_caller]
fn expect(agent: &Agent, name: &str, expected: &str) {
    eventually(expected.to_owned(), || summary(agent, name));
}

/// The lag must stay the age of the first write while more follow, and until it has passed four polls.
#[track_caller]
fn expect_true_lag(agent: &Agent, name: &str, written: &Written, write_more: impl Fn()) {
    let pipeline = || {
        write_more();
        agent.pipeline(name)
    };
    eventually(true, || {
        written.await_lag(pipeline);
        agent.pipeline(name)["lag"]["seconds"].as_f64() > Some(4.0 * INTERVAL.as_secs_f64())
    });
}

fn await_polls(source: &Mongo, count: i64) {
    let before = source.count_of("serverStatus");
    let mut own = 0;
    eventually(true, || {
        own += 1;
        source.count_of("serverStatus") - own >= before + count
    });
}

fn mongo_source(arguments: &[&str]) -> Mongo {
    let source = Mongo::start(arguments);
    source.run_documented(&documented("MongoDB source"));
    source.insert("app", "items", doc! {});
    source
}

#[test]
#[ignore = "needs MongoDB and PostgreSQL"]
fn the_lag_is_the_age_of_the_first_watched_change_on_every_storage() {
    let (source, storage, postgres) = (mongo_source(&[]), mongo_storage("app"), postgres_storage());
    storage.insert("v3", "source_table_1", doc! {"schema_name": "app", "table_name": "items"});
    storage.run("admin", doc! {"createUser": "v3", "pwd": "v3", "roles": [{"role": "read", "db": "v3"}]});
    let items = doc! {"resource": {"db": "app", "collection": "items"}, "actions": ["find", "changeStream"]};
    source.run("admin", doc! {"createRole": "items", "privileges": [items], "roles": []});
    source.run("admin", doc! {"createUser": "items", "pwd": "items", "roles": ["items"]});
    let commit = || {
        let lsn = source.head();
        storage.replace("powersync", "sync_rules", rules(1, "ACTIVE", Some(&lsn)));
        storage.replace("v3", "sync_rules", rules_v3(&lsn));
        postgres
            .sql(&format!("UPDATE powersync.sync_rules SET last_checkpoint_lsn = '{lsn}', last_keepalive_ts = now()"));
    };
    commit();
    let (v2, reader) = (storage.uri(USER, "powersync"), source.uri(USER, "app"));
    let agent = watch(&[
        ("v2", &v2, &reader),
        ("v3", &storage.uri("v3:v3@", "v3"), &reader),
        ("postgres", &uri_of(&postgres), &reader),
        ("one collection", &v2, &source.uri("items:items@", "app")),
        ("anonymous", &v2, &source.uri("", "app")),
    ]);
    let measured = ["v2", "v3", "postgres", "one collection"];
    measured.iter().for_each(|name| expect(&agent, name, "idle measured 0"));
    assert_eq!(agent.pipeline("v2")["findings"], json!([]));
    assert!(agent.metric("oplog_headroom_seconds", "v2") <= agent.metric("oplog_window_seconds", "v2"));

    for (database, collection) in [("app", "visits"), ("app", "_powersync_checkpoints"), ("other", "items")] {
        source.insert(database, collection, doc! {});
        await_polls(&source, 6);
        measured.iter().for_each(|name| expect(&agent, name, "idle measured 0"));
    }
    expect(&agent, "anonymous", "idle upper_bound");
    assert!(agent.pipeline("anonymous")["findings"][0]["message"].as_str().unwrap().contains("only an upper bound"));

    // The oplog dates the write, so no poll need be awaited.
    let write = || drop(source.run("app", doc! {"insert": "items", "documents": [{}, {}]}));
    let written = Written::between_polls(INTERVAL, || (), write, || ());
    for name in measured {
        expect_true_lag(&agent, name, &written, || source.insert("app", "items", doc! {}));
        expect(&agent, name, "stalled measured");
    }
    // Those without the right to all changes ask again once a minute.
    eventually(true, || {
        let scans = source.count_of("aggregate");
        await_polls(&source, 12);
        source.count_of("aggregate") == scans
    });
    commit();
    measured.iter().for_each(|name| expect(&agent, name, "idle measured 0"));

    source.run("admin", doc! {"renameCollection": "app.visits", "to": "app.items", "dropTarget": true});
    expect(&agent, "v2", "stalled measured");
    commit();

    postgres.sql("UPDATE powersync.locks SET ts = now() - interval '2 minutes'");
    expect(&agent, "postgres", "silent measured 0 process crashed lock_expired");
}

#[test]
#[ignore = "needs MongoDB"]
fn each_fault_gives_its_cause() {
    let (source, storage) = (mongo_source(&["--oplogSize=1", "--syncdelay=1"]), mongo_storage("app"));
    let store = |rules| storage.replace("powersync", "sync_rules", rules);
    let caught_up = |id| rules(id, "ACTIVE", Some(&source.head()));
    store(rules(1, "PROCESSING", None));
    source.run("admin", doc! {"createUser": "rows", "pwd": "rows", "roles": [{"role": "read", "db": "app"}]});
    let stored = storage.uri(USER, "powersync");
    let mut agent = watch(&[("p", &stored, &source.uri(USER, "app"))]);
    eventually(json!("it is taking its first snapshot"), || agent.pipeline("p")["status_reason"].clone());

    // Once there is a checkpoint, a poll that finds the collection does not look again.
    source.run("app", doc! {"drop": "items"});
    store(caught_up(1));
    expect(&agent, "p", "unknown unknown source config null");
    source.insert("app", "items", doc! {});

    let long_ago = DateTime::from_millis(DateTime::now().timestamp_millis() - 100_000);
    let error = "[PSYNC_S1346] Error reading MongoDB ChangeStream\n  cause: connection timed out to PLANTED";
    let expired = doc! {"lock": {"id": "x", "expires_at": long_ago}};
    for (changes, expected) in [
        (expired, "silent measured 0 process crashed lock_expired"),
        (doc! {"last_fatal_error": error}, "unknown measured 0 source unreachable PSYNC_S1346"),
        (
            doc! {"state": "ERRORED", "last_fatal_error": "[PSYNC_S1344]"},
            "stalled measured 0 source missing PSYNC_S1344",
        ),
        (doc! {"storage_version": 4}, "unknown unknown storage config null"),
        (doc! {"last_checkpoint_lsn": 7}, "unknown unknown storage config null"),
        (doc! {"last_checkpoint_lsn": "7fffffff00000001"}, "unknown unknown source config null"),
        (doc! {"last_checkpoint_lsn": "00000000/0194A838"}, "unknown unknown source config null"),
    ] {
        store(caught_up(1));
        expect(&agent, "p", "idle measured 0");
        store(with(caught_up(1), changes));
        expect(&agent, "p", expected);
    }

    store(caught_up(1));
    store(rules(2, "PROCESSING", None));
    source.insert("app", "items", doc! {});
    expect(&agent, "p", "stalled measured");
    eventually(json!(2), || agent.pipeline("p")["sync_rules"]["deploying_id"].take());
    store(caught_up(2));
    store(rules(1, "STOP", None));
    expect(&agent, "p", "idle measured 0");

    // Which class it has depends on whether the driver has noticed yet.
    let blame = |agent: &Agent| summary(agent, "p").split(' ').take(3).collect::<Vec<_>>().join(" ");
    source.process.signal(Signal::STOP);
    eventually("unknown upper_bound source".to_owned(), || blame(&agent));
    source.process.signal(Signal::CONT);
    store(caught_up(2));
    expect(&agent, "p", "idle measured 0");
    storage.process.signal(Signal::STOP);
    source.insert("app", "items", doc! {});
    eventually("stalled upper_bound storage".to_owned(), || blame(&agent));
    storage.process.signal(Signal::CONT);
    expect(&agent, "p", "stalled measured");

    let filler = doc! {"text": "x".repeat(200_000)};
    eventually("failed measured source missing oplog_lost".to_owned(), || {
        source.insert("other", "filler", filler.clone());
        summary(&agent, "p")
    });
    assert_eq!([agent.metric("oplog_lost", ""), agent.metric("oplog_headroom_seconds", "")], [Some(1.0), Some(0.0)]);
    let without_status = watch(&[("p", &stored, &source.uri("rows:rows@", "app"))]);
    expect(&without_status, "p", "failed upper_bound source missing oplog_lost");

    let mut said = format!("{}{}{}", agent.report(), agent.metrics(), agent.log());
    agent.terminate();
    said.extend(
        std::fs::read_dir(agent.path("state")).unwrap().map(|file| text(&std::fs::read(file.unwrap().path()).unwrap())),
    );
    assert!(!said.contains("PLANTED"));
}

#[test]
#[ignore = "needs MongoDB"]
fn a_copy_of_the_source_gives_no_lag() {
    let (source, copy, storage) = (mongo_source(&[]), mongo_source(&[]), mongo_storage("app"));
    let mark = |server: &Mongo| server.run("app", doc! {"insert": "_powersync_checkpoints", "documents": [{}]});
    let copied = mark(&copy).get_timestamp("operationTime").unwrap();
    // The two servers count within a second by themselves, so only a later second is surely not the copy's.
    let mut marked = copied;
    eventually(true, || {
        marked = mark(&source).get_timestamp("operationTime").unwrap();
        marked.time > copied.time
    });
    let stream = doc! {"$changeStream": {"startAtOperationTime": marked}};
    let mut change = None;
    eventually(true, || {
        let reply = source.run("app", doc! {"aggregate": 1, "pipeline": [&stream], "cursor": {"batchSize": 1}});
        change = reply.get_document("cursor").unwrap().get_array("firstBatch").unwrap().first().cloned();
        change.is_some()
    });
    let token = doc! {"resumeToken": change.unwrap().as_document().unwrap().get("_id")};
    let lsn =
        format!("{:08x}{:08x}|{}", marked.time, marked.increment, BASE64_STANDARD.encode(token.to_vec().unwrap()));
    storage.replace("powersync", "sync_rules", rules(1, "ACTIVE", Some(&lsn)));
    // Otherwise the copy would be refused for being behind the checkpoint.
    eventually(true, || {
        copy.run("other", doc! {"insert": "visits", "documents": [{}], "writeConcern": {"w": "majority"}});
        copy.head()[..8] > lsn[..8]
    });
    let stored = storage.uri(USER, "powersync");
    let agent = watch(&[("true", &stored, &source.uri(USER, "app")), ("copy", &stored, &copy.uri(USER, "app"))]);
    expect(&agent, "true", "idle measured 0");
    expect(&agent, "copy", "unknown unknown source config null");
}

#[test]
#[ignore = "needs MongoDB"]
fn a_source_that_has_lost_its_majority_is_a_stall() {
    let ((source, [secondary, _arbiter]), storage) = (Mongo::start_with_arbiter(), mongo_storage("app"));
    source.run_documented(&documented("MongoDB source"));
    source.run("app", doc! {"insert": "items", "documents": [{}], "writeConcern": {"w": "majority"}});
    let commit = || storage.replace("powersync", "sync_rules", rules(1, "ACTIVE", Some(&source.head())));
    commit();
    let agent = watch(&[("p", &storage.uri(USER, "powersync"), &source.uri(USER, "app"))]);
    expect(&agent, "p", "idle measured 0");

    let mut replicated = Instant::now();
    eventually("idle measured 0".to_owned(), || {
        replicated = Instant::now();
        source.run("app", doc! {"insert": "visits", "documents": [{}], "writeConcern": {"w": "majority"}});
        commit();
        summary(&agent, "p")
    });
    secondary.process.signal(Signal::STOP);
    source.insert("app", "items", doc! {});
    let written = Instant::now();
    expect(&agent, "p", "stalled upper_bound source conflict majority_lost");
    let (least, lag) = (written.elapsed(), || agent.pipeline("p")["lag"]["seconds"].as_f64().unwrap());
    eventually(true, || lag() >= least.as_secs_f64());
    // The oplog's times are whole seconds.
    assert!(lag() <= replicated.elapsed().as_secs_f64() + 1.0);

    secondary.process.signal(Signal::CONT);
    expect(&agent, "p", "stalled measured");
    commit();
    expect(&agent, "p", "idle measured 0");
}

#[test]
#[ignore = "needs MongoDB and PostgreSQL"]
fn a_collection_that_powersync_has_not_met_gives_a_bound() {
    let (source, storage, postgres) = (mongo_source(&[]), mongo_storage("app"), postgres_storage());
    let (lsn, content) = (source.head(), r#"data: [SELECT * FROM "items%", SELECT * FROM later]"#);
    let store = |lsn: &str| {
        storage.replace("powersync", "sync_rules", with(rules(1, "ACTIVE", Some(lsn)), doc! {"content": content}));
    };
    store(&lsn);
    postgres.sql(&format!("UPDATE powersync.sync_rules SET last_checkpoint_lsn = '{lsn}', last_keepalive_ts = now()"));
    postgres.sql("REVOKE SELECT (content) ON powersync.sync_rules FROM lagline");
    let reader = source.uri(USER, "app");
    let agent = watch(&[("p", &storage.uri(USER, "powersync"), &reader), ("unread", &uri_of(&postgres), &reader)]);
    ["p", "unread"].iter().for_each(|name| expect(&agent, name, "idle measured 0"));
    source.insert("app", "visits", doc! {});
    expect(&agent, "unread", "idle upper_bound");
    assert_eq!(agent.pipeline("unread")["findings"][0]["subject"], "content");
    await_polls(&source, 4);
    assert_eq!(summary(&agent, "p"), "idle measured 0");
    for collection in ["items_new", "later"] {
        source.insert("app", collection, doc! {});
        expect(&agent, "p", "idle upper_bound");
        store(&source.head());
        expect(&agent, "p", "idle measured 0");
    }
}

#[test]
#[ignore = "needs MongoDB and PostgreSQL"]
fn the_storage_alone_shows_a_deploy_and_a_shutdown() {
    const LSN: &str = "0000000000001306|6111b0a7-0507-11f2-8c3c-25c0556601d3:1306|binlog.000002|1755";
    let (storage, postgres) = (mongo_storage("app"), postgres_storage());
    let store = |rules| storage.replace("powersync", "sync_rules", rules);
    store(rules(1, "ACTIVE", Some(LSN)));
    store(with(rules(2, "PROCESSING", None), doc! {"last_fatal_error": "not authorized on PLANTED"}));
    let status = doc! {"replicated_count": 40, "total_estimated_count": 100.0};
    storage.insert(
        "powersync",
        "source_tables",
        doc! {"group_id": 2, "snapshot_done": false, "snapshot_status": status},
    );
    postgres.sql(&format!(
        "UPDATE powersync.sync_rules SET last_checkpoint_lsn = '{LSN}', last_keepalive_ts = now();
        INSERT INTO powersync.sync_rules (id, state, last_fatal_error) VALUES (2, 'PROCESSING', 'not authorized on PLANTED');
        INSERT INTO powersync.source_tables VALUES ('a', 2, 'app', 'a', true, NULL, NULL), ('b', 2, 'app', 'b', false, 100, 40)"
    ));
    let agent = watch(&[("mongo", &storage.uri(USER, "powersync"), ""), ("postgres", &uri_of(&postgres), "")]);
    for name in ["mongo", "postgres"] {
        expect(&agent, name, "idle unknown");
        let deploy = &agent.pipeline(name)["deploy"];
        assert_eq!(deploy["progress"], json!({"tables": 2, "tables_done": 1, "rows_read": 40, "rows_estimated": 100}));
        assert_eq!(deploy["error"]["class"], "denied");
        eventually(true, || agent.metric("deploy_failing_seconds", name) > Some(1.0));
        assert_eq!(agent.metric("deploy_rows_left", name), Some(60.0));
    }
    assert!(!agent.report().to_string().contains("PLANTED"));

    let long_ago = DateTime::from_millis(DateTime::now().timestamp_millis() - 100_000);
    let stopped = doc! {
        "lock": null, "last_fatal_error": "This operation was aborted",
        "last_checkpoint_ts": long_ago, "last_keepalive_ts": long_ago,
    };
    store(with(rules(1, "ACTIVE", Some(LSN)), stopped));
    let started_later = watch(&[("p", &storage.uri(USER, "powersync"), "")]);
    expect(&started_later, "p", "stalled upper_bound process killed shut_down");
}

#[test]
#[ignore = "needs MongoDB and PostgreSQL"]
fn a_postgres_source_is_joined_with_its_slot() {
    let source = postgres_with_password(&["wal_level=logical", "autovacuum=off"], &documented("Postgres source"));
    source.sql("CREATE TABLE items (id int); CREATE TABLE visits (id int)");
    source.sql("SELECT pg_create_logical_replication_slot('powersync_1_5482', 'pgoutput')");
    let storage = mongo_storage("public");
    let commit = || {
        let head: u64 = source.sql("SELECT pg_current_wal_flush_lsn() - '0/0'").parse().unwrap();
        let lsn = format!("{:08X}/{:08X}", head >> 32, head as u32);
        storage.replace("powersync", "sync_rules", rules(1, "ACTIVE", Some(&lsn)));
    };
    let agent = watch(&[("p", &storage.uri(USER, "powersync"), &uri_of(&source))]);
    let catch_up = || {
        eventually("idle interpolated 0".to_owned(), || {
            commit();
            summary(&agent, "p")
        })
    };
    catch_up();
    let behind = || agent.metric("slot_lag_bytes", r#"slot="powersync_1_5482""#);
    let before = behind();
    source.sql("INSERT INTO visits VALUES (1)");
    eventually(true, || behind() > before);
    assert_eq!(summary(&agent, "p"), "idle interpolated 0");

    catch_up();
    let write = || drop(source.sql("INSERT INTO items VALUES (1)"));
    let written = Written::between_polls(INTERVAL, || await_poll_of(&source), write, || await_any_lag(&agent, "p"));
    expect_true_lag(&agent, "p", &written, write);
    expect(&agent, "p", "stalled interpolated");
    catch_up();
    source.sql("SELECT pg_drop_replication_slot('powersync_1_5482')");
    expect(&agent, "p", "failed upper_bound source missing slot_missing");
    assert_eq!(agent.metric("slot_status", r#"state="missing""#), Some(1.0));
}

#[test]
#[ignore = "needs MongoDB and MySQL"]
fn a_mysql_source_gives_the_age_of_its_first_transaction_after_the_checkpoint() {
    let (source, storage) = (MySql::start(Flavor::MySql, &[]), mongo_storage("shop"));
    source.sql(documented("MySQL source").trim());
    source.sql("CREATE DATABASE shop; CREATE TABLE shop.items (id int)");
    let commit = |lsn: &str| storage.replace("powersync", "sync_rules", rules(1, "ACTIVE", Some(lsn)));
    let head = || {
        let executed: String = source.sql("SELECT @@gtid_executed")[0].get(0).unwrap();
        let (server, last) = executed.split_once(":1-").unwrap();
        format!("{last:0>16}|{server}:{last}|binlog.000001|4")
    };
    commit(&head());
    let agent = watch(&[("p", &storage.uri(USER, "powersync"), &source.uri(USER.trim_end_matches('@')))]);
    expect(&agent, "p", "idle interpolated 0");

    // A proof is dated a second before its poll.
    let poll = || await_proof(&agent, "p", Timestamp::now() - Duration::from_secs(1));
    let write = || drop(source.sql("INSERT INTO shop.items VALUES (1)"));
    let written = Written::between_polls(INTERVAL, poll, write, || await_any_lag(&agent, "p"));
    expect_true_lag(&agent, "p", &written, write);
    expect(&agent, "p", "stalled interpolated");
    commit(&head());
    expect(&agent, "p", "idle interpolated 0");
    assert_eq!(agent.pipeline("p")["findings"], json!([]));

    commit("0000000000000001|5e5a8ee8-0075-11f2-b4a7-02fc00000001:1|binlog.000001|4");
    expect(&agent, "p", "unknown unknown source config null");
}

#[test]
#[ignore = "needs MongoDB and PostgreSQL"]
fn a_poll_that_is_refused_says_why_and_gives_no_number() {
    let folder = tempfile::tempdir().unwrap();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let [ca, key] = ["ca.pem", "key.pem"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&ca, identity.cert.pem()).unwrap();
    std::fs::write(&key, identity.cert.pem() + &identity.signing_key.serialize_pem()).unwrap();
    let tls = ["--tlsMode=allowTLS", "--tlsCAFile", &ca, "--tlsCertificateKeyFile", &key];
    let source = mongo_source(&[&tls[..], &["--tlsAllowConnectionsWithoutCertificates"]].concat());
    let (storage, postgres) = (mongo_storage("app"), postgres_storage());
    storage.replace("powersync", "sync_rules", rules(1, "ACTIVE", Some(&source.head())));
    postgres.sql("REVOKE ALL ON powersync.locks FROM lagline");
    let (stored, reader) = (storage.uri(USER, "powersync"), source.uri(USER, "app"));
    let wrong = |uri: &str| uri.replace(PASSWORD, "PLANTED-wrong");
    let cases = [
        (wrong(&stored), reader.clone(), "storage denied null", "refused lagline's user name or password"),
        (stored.clone(), wrong(&reader), "source denied null", "refused lagline's user name or password"),
        (storage.uri(USER, "other"), reader.clone(), "storage denied 13", "lacks a grant"),
        (storage.uri("root:root@", "other"), reader.clone(), "storage missing null", "holds no sync rules"),
        (wrong(&uri_of(&postgres)), reader.clone(), "storage denied 28P01", "refused lagline's credentials"),
        (uri_of(&postgres), reader.clone(), "storage denied 42501", "lacks a grant"),
        (format!("{stored}&tls=true"), reader.clone(), "storage unreachable null", "no primary can be reached"),
    ];
    expect(&watch(&[("p", &stored, &format!("{reader}&tls=true&tlsCAFile={ca}"))]), "p", "idle measured 0");
    for (storage, source, cause, words) in cases {
        let agent = watch(&[("p", &storage, &source)]);
        expect(&agent, "p", &format!("unknown unknown {cause}"));
        assert!(agent.pipeline("p")["status_reason"].as_str().unwrap().contains(words), "{}", agent.pipeline("p"));
        agent.await_metric("input_up", "powersync:p", 0);
        assert!(!format!("{}{}", agent.report(), agent.log()).contains("PLANTED"));
    }
}
