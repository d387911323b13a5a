//! The slot poller against real PostgreSQL, and its alert on the way to a pager.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::polled::{Written, await_poll_of};
use crate::support::agent::Agent;
use crate::support::postgres::{Frozen, Postgres, program};
use crate::support::prometheus::Prometheus;
use crate::support::*;

const INTERVAL: Duration = Duration::from_secs(1);

fn polling(dsn: &str, more: &str) -> Agent {
    Agent::start(&format!(
        "inputs: {{postgres: [{{dsn: '{dsn}', interval: {INTERVAL:?}, timeout: 20s, slots: [{{match: 'sub*', pipeline: sync/orders}}]}}]}}\n{more}"
    ))
}

fn pipeline(agent: &Agent) -> Value {
    agent.report()["pipelines"][0].clone()
}

#[track_caller]
fn await_status(agent: &Agent, status: &str) {
    eventually(Value::from(status), || pipeline(agent)["status"].clone());
}

fn findings(agent: &Agent) -> Vec<Value> {
    pipeline(agent)["findings"].as_array().unwrap().iter().map(|finding| finding["code"].clone()).collect()
}

/// A real Alertmanager, and each alert that it has sent to its webhook, as `NAME STATUS`.
fn alertmanager(folder: &std::path::Path, port: u16) -> (Process, Arc<Mutex<Vec<String>>>) {
    let (webhook, delivered) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    let receiver = format!("{{name: hook, webhook_configs: [{{url: 'http://{}/'}}]}}", webhook.local_addr().unwrap());
    let config = format!(
        "route: {{receiver: hook, group_by: [alertname], group_wait: 0s, group_interval: 1s}}\nreceivers: [{receiver}]"
    );
    std::fs::write(folder.join("alertmanager.yml"), config).unwrap();
    let log = delivered.clone();
    std::thread::spawn(move || {
        for mut stream in webhook.incoming().map(|stream| BufReader::new(stream.unwrap())) {
            let head: Vec<String> =
                stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok()).unwrap();
            let body: Value = serde_json::from_reader(stream.by_ref().take(length)).unwrap();
            let describe =
                |alert: &Value| format!("{} {}", alert["labels"]["alertname"], alert["status"]).replace('"', "");
            log.lock().unwrap().extend(body["alerts"].as_array().unwrap().iter().map(describe));
            stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").unwrap();
        }
    });
    let mut command = Command::new("prometheus-alertmanager");
    command.current_dir(folder).args([
        "--config.file=alertmanager.yml",
        "--storage.path=alerts",
        "--cluster.listen-address=",
    ]);
    (Process::start(command.arg(format!("--web.listen-address=127.0.0.1:{port}")).stderr(Stdio::null())), delivered)
}

#[test]
#[ignore = "needs PostgreSQL, Prometheus and Alertmanager"]
fn a_frozen_subscriber_pages_and_an_idle_one_does_not() {
    let (publisher, subscriber) =
        (Postgres::start(&["wal_level=logical", "wal_sender_timeout=0"]), Postgres::start(&[]));
    publisher.sql("CREATE TABLE orders (id serial PRIMARY KEY); CREATE TABLE unpublished (id int); CREATE PUBLICATION pub FOR TABLE orders");
    subscriber.sql("CREATE TABLE orders (id int PRIMARY KEY)");
    subscriber.sql(&format!("CREATE SUBSCRIPTION sub CONNECTION '{}' PUBLICATION pub", publisher.dsn()));
    let agent = polling(&publisher.dsn(), "");
    await_status(&agent, "idle");
    let port = free_port();
    let (_alertmanager, delivered) = alertmanager(agent.folder.path(), port);
    let rules = project_file("dashboards/alerts/prometheus.yaml");
    let wiring = format!(
        "rule_files: ['{}']\nalerting: {{alertmanagers: [{{static_configs: [{{targets: ['127.0.0.1:{port}']}}]}}]}}",
        rules.display()
    );
    let prometheus = Prometheus::start(&agent.address, &wiring);

    // Longer than the grace, first idle and then with writes that are not published.
    for second in 0..70 {
        if second >= 35 {
            publisher.sql("INSERT INTO unpublished VALUES (1)");
        }
        std::thread::sleep(Duration::from_secs(1));
        assert!(matches!(pipeline(&agent)["status"].as_str(), Some("idle" | "ok")), "{}", pipeline(&agent));
    }
    assert_eq!(prometheus.query("count_over_time(ALERTS{pipeline!=''}[5m])"), [] as [Value; 0]);

    await_status(&agent, "idle");
    let frozen = Frozen::new(&subscriber.sql("SELECT pid FROM pg_stat_subscription"));
    let (poll, write) = (|| await_poll_of(&publisher), || drop(publisher.sql("INSERT INTO orders DEFAULT VALUES")));
    let (written, first_write) = (Written::between_polls(INTERVAL, poll, write, poll), Instant::now());
    while !delivered.lock().unwrap().contains(&"LaglinePipelineStalled firing".to_owned()) {
        assert!(first_write.elapsed() < Duration::from_secs(240), "no alert came: {}", pipeline(&agent));
        write();
        std::thread::sleep(Duration::from_secs(1));
    }
    written.await_lag(|| pipeline(&agent));
    assert_eq!(pipeline(&agent)["status"], "stalled");

    drop(frozen);
    let thawed = Instant::now();
    while !delivered.lock().unwrap().contains(&"LaglinePipelineStalled resolved".to_owned()) {
        assert!(thawed.elapsed() < Duration::from_secs(240), "the alert never resolved: {}", pipeline(&agent));
        std::thread::sleep(Duration::from_millis(250));
    }
    assert_eq!(subscriber.sql("SELECT count(*) FROM orders"), publisher.sql("SELECT count(*) FROM orders"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_slot_is_followed_from_missing_to_lost_and_back() {
    const CREATE: &str = "SELECT pg_create_logical_replication_slot('sub', 'pgoutput')";
    let server = Postgres::start(&[
        "wal_level=logical",
        "max_slot_wal_keep_size=16MB",
        "max_wal_size=32MB",
        "min_wal_size=32MB",
    ]);
    server.sql("CREATE ROLE watcher LOGIN; CREATE TABLE filler (id int)");
    let agent = polling(&server.dsn().replace("postgres@", "watcher@"), "");
    agent.await_metric("slot_status", "missing", 1);
    assert_eq!((&pipeline(&agent)["status"], findings(&agent)), (&"failed".into(), vec!["missing_privilege".into()]));

    server.sql("GRANT pg_read_all_stats TO watcher");
    server.sql(CREATE);
    await_status(&agent, "silent");
    assert_eq!((findings(&agent), agent.metric("slot_active", "")), (vec![], Some(0.0)));
    assert!(agent.metric("slot_safe_wal_bytes", "slot=\"sub\"") > Some(0.0));

    for _ in 0..4 {
        server.sql("INSERT INTO filler VALUES (1); SELECT pg_switch_wal()");
        server.sql("CHECKPOINT");
    }
    agent.await_metric("slot_status", "lost", 1);
    assert_eq!([agent.metric("lag_seconds", ""), agent.metric("slot_lag_bytes", "")], [None, None]);

    server.sql("SELECT pg_drop_replication_slot('sub')");
    server.sql(CREATE);
    eventually(vec![Value::from("slot_recreated")], || findings(&agent));

    // A server that hangs does not end the trouble. It becomes the cause, and the slot is not taken for missing.
    server.sql("ALTER ROLE watcher NOLOGIN");
    let frozen = Frozen::new(&server.sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'lagline'"));
    eventually(Value::from("source"), || pipeline(&agent)["cause"]["side"].clone());
    agent.await_metric("input_up", "postgres", 0);
    assert!(matches!(pipeline(&agent)["status"].as_str(), Some("silent" | "stalled")), "{}", pipeline(&agent));
    assert_eq!(agent.metric("slot_status", ""), None);
    drop(frozen);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_snapshot_is_not_silence_and_unconfirmed_wal_is_not_a_stall() {
    let server = Postgres::start(&["wal_level=logical", "wal_sender_timeout=0"]);
    server.sql("CREATE TABLE orders (id int); CREATE PUBLICATION pub FOR TABLE orders");
    // As on RDS, the copying role lacks the attribute REPLICATION.
    server.sql("CREATE ROLE rds_replication; CREATE ROLE copier LOGIN IN ROLE rds_replication");
    server.sql("SELECT pg_create_logical_replication_slot('sub', 'pgoutput')");
    let agent = polling(&server.dsn(), "pipelines: {sync/orders: {stall_after: 5s}}");
    let await_reason =
        |words| eventually(true, || pipeline(&agent)["status_reason"].as_str().is_some_and(|it| it.contains(words)));
    await_reason("no consumer");

    let (mut copy, as_copier) = (program("psql"), server.dsn().replace("postgres@", "copier@"));
    copy.args([&as_copier, "-c", "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; SELECT pg_sleep(600)"]);
    let _copy = Process::start(copy.stdout(Stdio::null()));
    await_reason("first snapshot");

    // It reports what it has received, and confirms that only after an fsync.
    let mut consumer = program("pg_recvlogical");
    consumer.args(["--start", "--slot=sub", "--file=-", "--status-interval=1", "--fsync-interval=3600"]);
    consumer.args(["-o", "proto_version=1", "-o", "publication_names=pub", "--dbname", &server.dsn()]);
    let consumer = Process::start(consumer.stdout(Stdio::null()));
    server.sql("INSERT INTO orders VALUES (1)");
    await_reason("neither a stall nor a lag");
    eventually(None, || agent.metric("lag_seconds", ""));
    // The finding is timed from the end of the snapshot, and the reason from the oldest WAL.
    eventually(("unknown".into(), vec!["unconfirmed_wal".into()]), || {
        (pipeline(&agent)["status"].take(), findings(&agent))
    });

    let _frozen = Frozen::new(&consumer.0.id().to_string());
    server.sql("INSERT INTO orders VALUES (2)");
    await_status(&agent, "stalled");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_slot_that_holds_ever_more_and_an_old_transaction_are_named_until_they_are_mended() {
    let server = Postgres::start(&[
        "wal_level=logical",
        "max_wal_size=32MB",
        "min_wal_size=32MB",
        "max_prepared_transactions=1",
    ]);
    server.sql("CREATE TABLE orders (id int)");
    for name in ["sub", "other"] {
        server.sql(&format!("SELECT pg_create_logical_replication_slot('{name}', 'test_decoding')"));
    }
    // They must then last for ten seconds.
    let agent = polling(&server.dsn(), "pipelines: {sync/orders: {stall_after: 1s}}");
    let message = |code: &str| {
        let findings = pipeline(&agent)["findings"].as_array().cloned().unwrap_or_default();
        findings.iter().find(|it| it["code"] == code).map_or("", |it| it["message"].as_str().unwrap()).to_owned()
    };
    agent.await_metric("oldest_transaction_seconds", r#"pipeline="orders""#, 0);
    // What a poll came across is published after its figures, with `input_up`.
    agent.await_metric("input_up", "postgres", 1);
    let found = stdout_of(lagline().args(["discover", "--agent", &agent.url("")]));
    assert!(found.contains("read    slot sub as sync/orders") && found.contains("skipped slot other"), "{found}");

    let mut session = program("psql");
    session.args([&server.dsn(), "-c", "BEGIN; INSERT INTO orders VALUES (1); SELECT 'SECRET', pg_sleep(600)"]);
    let _session = Process::start(session.env("PGAPPNAME", "etl").stdout(Stdio::null()).stderr(Stdio::null()));
    let pid =
        || server.sql("SELECT pid FROM pg_stat_activity WHERE application_name = 'etl' AND backend_xid IS NOT NULL");
    eventually(false, || pid().is_empty());
    server.sql("BEGIN; INSERT INTO orders VALUES (2); PREPARE TRANSACTION 'it''s due'");
    (0..3).for_each(|_| drop(server.sql("INSERT INTO orders VALUES (3); SELECT pg_switch_wal()")));
    eventually(true, || {
        server.sql("INSERT INTO orders VALUES (4)");
        !message("wal_unbounded").is_empty()
    });
    assert!(message("old_transaction").contains(&format!("pid {} (etl)", pid())), "{}", message("old_transaction"));
    assert!(agent.metric("oldest_transaction_seconds", "") >= Some(10.0));
    assert_eq!(agent.metric("findings", "wal_unbounded"), Some(1.0));
    assert!(!(agent.report().to_string() + &agent.log()).contains("SECRET"));

    let advice = |code| message(code).rsplit_once(": ").unwrap().1.to_owned();
    advice("wal_unbounded").split_inclusive(';').for_each(|statement| drop(server.sql(statement)));
    server.sql(&advice("old_transaction"));
    eventually(true, || message("old_transaction").contains("'it''s due' has been prepared"));
    server.sql("ROLLBACK PREPARED 'it''s due'");
    eventually(Vec::<Value>::new(), || findings(&agent));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_is_verified_as_far_as_sslmode_asks() {
    let server = Postgres::start(&[]);
    let (ours, other) = (
        rcgen::generate_simple_self_signed(["db.example".into()]).unwrap(),
        rcgen::generate_simple_self_signed(["db.example".into()]).unwrap(),
    );
    let folder = std::path::PathBuf::from(server.sql("SHOW data_directory"));
    let owner = std::os::unix::fs::MetadataExt::uid(&folder.metadata().unwrap());
    for (name, pem) in [
        ("server.crt", ours.cert.pem()),
        ("server.key", ours.signing_key.serialize_pem()),
        ("other.crt", other.cert.pem()),
    ] {
        std::fs::write(folder.join(name), pem).unwrap();
        std::fs::set_permissions(folder.join(name), std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
        std::os::unix::fs::chown(folder.join(name), Some(owner), None).unwrap();
    }
    server.sql("ALTER SYSTEM SET ssl = on");
    server.sql("SELECT pg_reload_conf()");
    eventually("t".to_owned(), || server.sql("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"));
    for (mode, root, up) in [
        ("require", "", 1),
        ("verify-ca", "server.crt", 1),
        ("verify-ca", "other.crt", 0),
        ("verify-full", "server.crt", 0),
    ] {
        let root =
            if root.is_empty() { String::new() } else { format!("&sslrootcert={}", folder.join(root).display()) };
        let agent = polling(&format!("{}?sslmode={mode}{root}", server.dsn()), "");
        agent.await_metric("input_up", "postgres", up);
        assert_eq!(agent.log().contains("certificate"), up == 0, "{}", agent.log());
    }
}

#[test]
#[ignore = "needs PostgreSQL 18 and OpenSSL"]
fn a_certificate_of_version_1_and_each_way_to_begin_tls_work() {
    let server = Postgres::start_from(required("LAGLINE_TEST_POSTGRES_18_BIN"), &[]);
    let folder = std::path::PathBuf::from(server.sql("SHOW data_directory"));
    let openssl = |arguments: &str| stdout_of(Command::new("openssl").current_dir(&folder).args(arguments.split(' ')));
    openssl("req -new -nodes -subj /CN=db -out server.csr -keyout server.key");
    openssl("x509 -req -in server.csr -signkey server.key -out server.crt");
    let owner = std::os::unix::fs::MetadataExt::uid(&folder.metadata().unwrap());
    std::os::unix::fs::chown(folder.join("server.key"), Some(owner), None).unwrap();
    server.sql("ALTER SYSTEM SET ssl = on");
    for version in ["TLSv1.3", "TLSv1.2"] {
        server.sql(&format!("ALTER SYSTEM SET ssl_max_protocol_version = '{version}'"));
        server.sql("SELECT pg_reload_conf()");
        eventually(version.to_owned(), || server.sql("SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()"));
        for way in ["hostaddr=127.0.0.1", "host=127.0.0.1 sslnegotiation=direct target_session_attrs=primary"] {
            let agent = polling(&format!("{way} port={} user=postgres sslmode=require", server.port), "");
            eventually(true, || agent.metric("input_up", "postgres").is_some());
            assert_eq!(agent.metric("input_up", "postgres"), Some(1.0), "{version}, {way}: {}", agent.log());
        }
    }
}

#[test]
fn an_unreachable_server_is_unknown_and_its_password_stays_secret() {
    let agent = polling(&format!("postgres://user:SECRET@127.0.0.1:{}/db", free_port()), "");
    agent.await_metric("input_up", "postgres", 0);
    assert_eq!(pipeline(&agent)["status"], "unknown");
    assert!(![agent.log(), agent.metrics(), agent.report().to_string()].concat().contains("SECRET"));
}
