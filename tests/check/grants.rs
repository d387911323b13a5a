//! The statements that `check --connect` prints make it pass, on real servers and for names that need quoting.

use mongodb::bson::doc;
use serde_json::json;

use super::{PASSWORD, check};
use crate::powersync_polls::STORAGE_SCHEMA;
use crate::support::mongo::Mongo;
use crate::support::mysql::{Flavor, MySql};
use crate::support::postgres::Postgres;
use crate::support::powersync::rules;
use crate::support::*;

/// Runs what is printed, and returns how many rounds of that made the check pass.
#[track_caller]
fn mend(config: &str, run: impl Fn(&str)) -> usize {
    for round in 0..4 {
        let checked = check(config);
        if checked.code == 0 {
            return round;
        }
        assert!(checked.code == 1 && !checked.statements().is_empty());
        checked.statements().into_iter().for_each(&run);
    }
    panic!("its statements do not help");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgres() {
    const ROLE: &str = "\"Lag \"\"line\"";
    for programs in ["LAGLINE_TEST_POSTGRES_BIN", "LAGLINE_TEST_POSTGRES_18_BIN"] {
        let server = Postgres::start_from(required(programs), &["wal_level=logical"]);
        let dsn =
            |role: &str, database: &str| format!("postgres://{role}:{PASSWORD}@127.0.0.1:{}/{database}", server.port);
        let own = |database: &str| dsn("Lag%20%22line", database);
        server
            .sql(&format!("CREATE ROLE {ROLE} LOGIN; CREATE ROLE heirless LOGIN NOINHERIT IN ROLE pg_read_all_stats"));
        for database in [r#""My Shop""#, "copy"] {
            server.sql(&format!("CREATE DATABASE {database}"));
            server.sql(&format!("REVOKE CONNECT ON DATABASE {database} FROM PUBLIC"));
        }
        for slot in ["orders", "other"] {
            server.sql_in("My%20Shop", &format!("SELECT pg_create_logical_replication_slot('{slot}', 'pgoutput')"));
        }
        let slots = |dsn: &str, slot: &str| {
            format!("inputs: {{postgres: [{{dsn: '{dsn}', timeout: 60s, slots: [{{match: {slot}}}]}}]}}")
        };
        let run = |statement: &str| drop(server.sql(statement));
        assert_eq!(mend(&slots(&own("postgres"), "orders"), run), 1);
        assert_eq!(mend(&slots(&dsn("heirless", "postgres"), "orders"), run), 1);
        server.sql("REVOKE SELECT ON pg_stat_activity FROM PUBLIC; REVOKE EXECUTE ON FUNCTION pg_current_wal_flush_lsn FROM PUBLIC");
        assert_eq!(mend(&slots(&own("postgres"), "orders"), run), 1);
        check(&slots(&own("postgres"), "orders"))
            .assert_says(0, &["watches slot orders as orders leaves out slot other"]);
        check(&slots(&own("postgres"), "ordres")).assert_says(1, &["slot ordres: a rule promises it"]);
        check(&slots(&own("nowhere"), "orders")).assert_says(1, &["it has no such database"]);
        check(&slots(&dsn("nobody", "postgres"), "orders")).assert_says(1, &[r#"role "nobody" does not exist"#]);

        // One database holds both ends, and PowerSync's storage.
        let table = |schema: &str| {
            format!(r#"CREATE SCHEMA {schema}; CREATE TABLE {schema}."Orders" (id int PRIMARY KEY, at timestamptz);"#)
        };
        let run = |statement: &str| drop(server.sql_in("copy", statement));
        run(&format!(
            r#"{}{}{STORAGE_SCHEMA} ALTER TABLE a."Orders" ENABLE ROW LEVEL SECURITY"#,
            table("a"),
            table("b")
        ));
        let (end, tables) =
            (json!({"uri": own("copy")}), json!([{"match": "a.*", "into": "b.{table}", "watermark": "at"}]));
        let entry = json!({"pipeline": "p", "source": end, "destination": end, "tables": tables, "timeout": "60s"});
        assert_eq!(mend(&format!("inputs: {{comparisons: [{entry}]}}"), run), 2);
        let entry = json!({"pipeline": "p", "storage": end, "source": end, "timeout": "60s"});
        assert_eq!(mend(&format!("inputs: {{powersync: [{entry}]}}"), run), 1);
    }
}

fn on(flavor: Flavor) {
    let (source, replica) = (MySql::start(flavor, &[]), MySql::start(flavor, &[]));
    replica.follow(source.port);
    let run = |statement: &str| {
        let mark = format!("after_{}", free_port());
        source.sql(&format!("{statement} CREATE DATABASE {mark}"));
        eventually(1, || replica.sql(&format!("SHOW DATABASES LIKE '{mark}'")).len());
    };
    run(&format!("DROP USER IF EXISTS ''@localhost; CREATE USER `lag'l``ine`@`127.0.0.%` IDENTIFIED BY '{PASSWORD}';"));
    run("CREATE DATABASE `my-shop`; CREATE TABLE `my-shop`.orders (id int PRIMARY KEY);");
    let user = format!("lag%27l%60ine:{PASSWORD}");
    let entry =
        json!({"uri": source.uri(&user), "replicas": [{"pipeline": "r", "uri": replica.uri(&user)}], "timeout": "60s"});
    assert_eq!(mend(&format!("inputs: {{mysql: [{entry}]}}"), run), 1);
    let end = |server: &MySql| json!({"uri": server.uri(&user) + "/my-shop"});
    let entry = json!({"pipeline": "p", "source": end(&source), "destination": end(&replica), "timeout": "60s"});
    assert_eq!(mend(&format!("inputs: {{comparisons: [{entry}]}}"), run), 1);
    // A table that is hidden at the destination looks like one that is not there.
    replica.sql("REVOKE SELECT ON `my-shop`.* FROM `lag'l``ine`@`127.0.0.%`");
    assert_eq!(mend(&format!("inputs: {{comparisons: [{entry}]}}"), |statement| drop(replica.sql(statement))), 1);
}

#[test]
#[ignore = "needs MySQL"]
fn on_mysql() {
    on(Flavor::MySql);
}

#[test]
#[ignore = "needs MariaDB"]
fn on_mariadb() {
    on(Flavor::MariaDb);
}

#[test]
#[ignore = "needs MongoDB"]
fn on_mongodb() {
    let server = Mongo::start(&[]);
    server.run("admin", doc! {"createUser": "lag\"line", "pwd": PASSWORD, "roles": []});
    server.insert("app", "items", doc! {});
    server.insert("powersync", "source_tables", doc! {"group_id": 1, "schema_name": "app", "table_name": "items"});
    server.replace("powersync", "sync_rules", rules(1, "ACTIVE", Some(&server.head())));
    let end = |database| json!({"uri": server.uri(&format!("lag%22line:{PASSWORD}@"), database)});
    let entry = json!({"pipeline": "p", "storage": end("powersync"), "source": end("app"), "timeout": "60s"});
    let run = |statement: &str| {
        let command =
            statement.strip_prefix(r#"db.getSiblingDB("admin").runCommand("#).unwrap().strip_suffix(')').unwrap();
        server.run("admin", serde_json::from_str(command).unwrap());
    };
    assert_eq!(mend(&format!("inputs: {{powersync: [{entry}]}}"), run), 2);
}
