//! Replicas of real MySQL and MariaDB, in the states that the drills do not have.

use std::time::Duration;

use jiff::Timestamp;
use lagline_monitoring::generated;
use serde_json::{Value, json};

use crate::polled::{Written, await_any_lag, await_proof};
use crate::support::agent::Agent;
use crate::support::mysql::{Flavor, MySql};
use crate::support::*;

const USER: &str = "lagline:PLANTED-password";
const INTERVAL: Duration = Duration::from_secs(1);

/// It has the user that the docs ask for, and a table.
fn source(flavor: Flavor, settings: &[&str]) -> MySql {
    let heading = if flavor == Flavor::MySql { "\n#### MySQL\n" } else { "\n#### MariaDB\n" };
    let docs = generated::read("docs/systems/mysql.md");
    let grants = docs.split_once(heading).unwrap().1.split("```").nth(1).unwrap().trim_start_matches("sql").trim();
    let server = MySql::start(flavor, settings);
    // MariaDB's anonymous user would be chosen before one that may come from any host.
    server.sql("DROP USER IF EXISTS ''@localhost");
    server.sql(&grants.replace("PASSWORD_HERE", "PLANTED-password"));
    server.sql("CREATE DATABASE shop; CREATE TABLE shop.orders (id varchar(40) PRIMARY KEY, total int)");
    server
}

fn polling(source: &str, replicas: &[(&str, String)]) -> Agent {
    let replicas: Vec<Value> = replicas.iter().map(|(name, uri)| json!({"pipeline": name, "uri": uri})).collect();
    let entry = json!({"uri": source, "replicas": replicas, "interval": format!("{INTERVAL:?}"), "timeout": "30s"});
    Agent::start(&format!("inputs: {{mysql: [{entry}]}}\npipelines: {{'*': {{stall_after: 8s}}}}"))
}

/// Awaits the status, and the cause's side and code.
#[track_caller]
fn expect(agent: &Agent, name: &str, expected: &str) {
    eventually(expected.to_owned(), || {
        let pipeline = agent.pipeline(name);
        let words = [&pipeline["status"], &pipeline["cause"]["side"], &pipeline["cause"]["code"]];
        words.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ")
    });
}

/// Writes, and awaits the words for it, with a lag that is that write's age.
#[track_caller]
fn owe(source: &MySql, write: &str, agent: &Agent, expected: &[(&str, &str)]) {
    let written = Written::between_polls(
        INTERVAL,
        || await_proof(agent, expected[0].0, Timestamp::now()),
        || drop(source.sql(write)),
        || await_any_lag(agent, expected[0].0),
    );
    for (name, words) in expected {
        expect(agent, name, words);
        written.await_lag(|| agent.pipeline(name));
    }
}

fn replicas(flavor: Flavor) {
    let (source, by_gtid, by_position) = (source(flavor, &[]), MySql::start(flavor, &[]), MySql::start(flavor, &[]));
    let (change, by_file, delay) = match flavor {
        Flavor::MySql => ("CHANGE REPLICATION SOURCE TO", "SOURCE_AUTO_POSITION = 0", "SOURCE_DELAY"),
        Flavor::MariaDb => ("CHANGE MASTER TO", "MASTER_USE_GTID = no", "MASTER_DELAY"),
    };
    let change =
        |replica: &MySql, option: &str| replica.sql(&format!("STOP REPLICA; {change} {option}; START REPLICA"));
    by_gtid.follow(source.port);
    by_position.follow(source.port);
    let agent = polling(&source.uri(USER), &[("gtid", by_gtid.uri(USER)), ("position", by_position.uri(USER))]);
    let await_rest = || ["gtid", "position"].into_iter().for_each(|name| expect(&agent, name, "idle"));
    let detail = |name: &str| agent.pipeline(name)["mysql_replicas"][0].clone();
    await_rest();
    change(&by_position, by_file);
    source.sql("FLUSH BINARY LOGS; INSERT INTO shop.orders VALUES ('first', 1)");
    // An `idle` may be from before the write, so the replicas themselves are asked first.
    for replica in [&by_gtid, &by_position] {
        eventually(1, || replica.sql("SELECT * FROM shop.orders").len());
    }
    await_rest();

    // On MariaDB, the replica's own writes take numbers that its source has yet to reach.
    by_gtid.sql("CREATE DATABASE own; DROP DATABASE own");
    let mut locks = [by_gtid.session(), by_position.session()];
    locks[0].sql("BEGIN; SELECT * FROM shop.orders FOR UPDATE");
    locks[1].sql("LOCK TABLES shop.orders READ");
    let blocked = ["gtid", "position"].map(|name| (name, "stalled storage applier_blocked"));
    owe(&source, "UPDATE shop.orders SET total = 3", &agent, &blocked);
    assert_eq!(
        [&detail("gtid")["lag_transactions"], &detail("position")["lag_transactions"]],
        [&json!(1), &Value::Null]
    );
    assert_eq!(agent.pipeline("position")["bottleneck"]["verdict"], "storage");
    drop(locks);
    await_rest();

    change(&by_gtid, &format!("{delay} = 3600"));
    by_position.sql("STOP REPLICA IO_THREAD");
    let held = [("position", "stalled storage receiver_stopped"), ("gtid", "ok")];
    owe(&source, "UPDATE shop.orders SET total = 4", &agent, &held);
    // The stall is timed from the receiver's stop, and these from the write.
    eventually(true, || detail("gtid")["delay_seconds"].as_f64() > Some(4.0));
    eventually(true, || detail("position")["link_seconds"].as_f64() > Some(4.0));
    assert_eq!(detail("gtid")["applier_seconds"], 0.0);
    change(&by_gtid, &format!("{delay} = 0"));
    expect(&agent, "gtid", "idle");

    by_gtid.sql("SET sql_log_bin = 0; INSERT INTO shop.orders VALUES ('PLANTED-row', 1)");
    owe(&source, "INSERT INTO shop.orders VALUES ('PLANTED-row', 1)", &agent, &[("gtid", "failed storage 1062")]);
    agent.await_metric("mysql_replica_thread_status", r#"state="failed""#, 1);
    agent.await_metric("mysql_replica_error_number", r#"thread="applier""#, 1062);

    source.sql("FLUSH BINARY LOGS");
    eventually(1, || source.sql("PURGE BINARY LOGS BEFORE now() + INTERVAL 1 DAY; SHOW BINARY LOGS").len());
    by_position.sql("START REPLICA");
    expect(&agent, "position", if flavor == Flavor::MySql { "failed source 13114" } else { "failed source 1236" });
    assert!(!format!("{}{}{}", agent.report(), agent.metrics(), agent.log()).contains("PLANTED"));
}

#[test]
#[ignore = "needs MySQL"]
fn replicas_of_mysql_are_judged_by_their_positions() {
    replicas(Flavor::MySql);
}

#[test]
#[ignore = "needs MariaDB"]
fn replicas_of_mariadb_are_judged_by_their_positions() {
    replicas(Flavor::MariaDb);
}

#[test]
#[ignore = "needs MySQL and MariaDB"]
fn a_server_is_polled_only_as_safely_as_its_uri_asks() {
    let folder = tempfile::tempdir().unwrap();
    let [ours, other] = ["ours.pem", "other.pem"].map(|name| {
        let (path, identity) =
            (folder.path().join(name), rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
        std::fs::write(&path, identity.cert.pem() + &identity.signing_key.serialize_pem()).unwrap();
        path.display().to_string()
    });
    let tls = ["--ssl-cert", "--ssl-key", "--ssl-ca"].map(|option| format!("{option}={ours}"));
    let (secure, plain) = (source(Flavor::MySql, &tls.each_ref().map(String::as_str)), source(Flavor::MariaDb, &[]));
    secure.sql("ALTER USER lagline REQUIRE SSL; CREATE USER bare; CREATE USER holder REQUIRE X509");
    secure.sql("GRANT REPLICATION CLIENT ON *.* TO holder");
    let named = |uri: String| uri.replace("127.0.0.1", "localhost");
    let works = "is not set up to follow a source";
    for (uri, words) in [
        (secure.uri(USER), works),
        (plain.uri(USER), works),
        (format!("{}?ssl-ca={ours}", secure.uri(USER)), works),
        (format!("{}?ssl-cert={ours}&ssl-key={ours}", secure.uri("holder")), works),
        (format!("{}?ssl-ca={other}", secure.uri(USER)), "TLS with it failed"),
        (format!("{}?ssl-ca={ours}", named(secure.uri(USER))), "TLS with it failed"),
        (format!("{}?ssl-mode=VERIFY_IDENTITY", secure.uri(USER)), "TLS with it failed"),
        (format!("{}?ssl-mode=REQUIRED", plain.uri(USER)), "does not offer TLS"),
        (format!("{}?ssl-mode=DISABLED", secure.uri(USER)), "refused lagline's credentials"),
        (secure.uri("lagline:PLANTED-wrong"), "refused lagline's credentials"),
        (secure.uri("bare"), "lacks a grant"),
    ] {
        let others = if uri.contains(&plain.port.to_string()) { &secure } else { &plain };
        let entry = json!({"uri": others.uri(USER), "replicas": [{"pipeline": "p", "uri": uri}], "interval": "200ms"});
        let agent = Agent::start(&format!("inputs: {{mysql: [{entry}]}}\npipelines: {{p: {{stall_after: 1s}}}}"));
        eventually(words.to_owned(), || {
            let reason = agent.pipeline("p")["status_reason"].to_string();
            if reason.contains(words) { words.to_owned() } else { format!("{uri}: {reason}") }
        });
        assert!(!format!("{}{}", agent.report(), agent.log()).contains("PLANTED"));
    }
}
