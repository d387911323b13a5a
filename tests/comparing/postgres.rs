//! `lagline verify` on a real subscription and a real standby.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::*;
use crate::support::agent::Agent;
use crate::support::postgres::{Frozen, Postgres};

/// Each kind of key, as an expression of the number `n`.
const KEYS: [(&str, &str, &str); 4] = [
    ("by_integer", "a bigint", "n"),
    ("by_uuid", "a uuid", "md5(n::text)::uuid"),
    ("by_pair", "a int, b text", "n / 7, chr(65 + n % 7)"),
    ("by_text", "a text", r"(ARRAY['é', 'Z''_', '\', '_'])[n % 4 + 1] || n"),
];
const SCHEMAS: usize = 8;
const ROWS: usize = 1100;

fn subscribed(schema: &str, publication: &str) -> (Postgres, Postgres) {
    let (source, destination) =
        (Postgres::start(&["wal_level=logical"]), Postgres::start(&["wal_retrieve_retry_interval=100"]));
    [&source, &destination].iter().for_each(|server| drop(server.sql(schema)));
    source.sql(&format!("CREATE PUBLICATION p FOR {publication}"));
    destination.sql(&format!("CREATE SUBSCRIPTION s CONNECTION '{}' PUBLICATION p", source.dsn()));
    eventually("0".to_owned(), || destination.sql("SELECT count(*) FROM pg_subscription_rel WHERE srsubstate <> 'r'"));
    (source, destination)
}

fn each_table(sql: impl Fn(&str, &str, &str) -> String) -> String {
    let tables = (0..SCHEMAS)
        .flat_map(|schema| KEYS.map(|(name, columns, key)| sql(&format!("s{schema}.{name}"), columns, key)));
    tables.collect::<Vec<_>>().join(";")
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_subscription_under_writes_gives_no_false_row_and_every_planted_one() {
    let schemas: String = (0..SCHEMAS).map(|schema| format!("CREATE SCHEMA s{schema};")).collect();
    let tables = each_table(|table, columns, _| {
        let key = if columns.contains(',') { "a, b" } else { "a" };
        format!("CREATE TABLE {table} ({columns}, n int, flag bool, count int, PRIMARY KEY ({key}))")
    });
    let (source, destination) = subscribed(&format!("{schemas} {tables}"), "ALL TABLES");
    // Text keys are in another order at one of the destination's tables.
    destination.sql(r#"ALTER TABLE s0.by_text ALTER a TYPE text COLLATE "und-x-icu""#);
    let insert = |table: &str, key: &str, numbers: &str| {
        format!("INSERT INTO {table} SELECT {key}, n, false, 0 FROM {numbers} AS n ON CONFLICT DO NOTHING")
    };
    source.sql(&each_table(|table, _, key| insert(table, key, &format!("generate_series(1, {ROWS})"))));
    eventually(ROWS.to_string(), || destination.sql(&format!("SELECT count(*) FROM s{}.by_text", SCHEMAS - 1)));

    // Rows 1 to 5 are toggled or counted up, 6 to 9 come and go, and those from 100 to 499 are written now and then.
    let write = |nth: u32| {
        source.sql(&each_table(|table, _, key| {
            let churn = if nth.is_multiple_of(2) { insert(table, key, "generate_series(6, 9)") } else { format!("DELETE FROM {table} WHERE n BETWEEN 6 AND 9") };
            format!("UPDATE {table} SET flag = NOT flag, count = count + n / 4 WHERE n < 6 OR n = 100 + {nth} * 37 % 400; {churn}")
        }));
    };
    let write_slowly = |_| {
        drop(source.sql(&format!(
            "{}; SELECT pg_sleep(3)",
            each_table(|table, _, _| format!("UPDATE {table} SET flag = NOT flag WHERE n = 50"))
        )))
    };
    let stall = |_| {
        let frozen = Frozen::new(&destination.sql("SELECT pid FROM pg_stat_subscription WHERE relid IS NULL"));
        std::thread::sleep(std::time::Duration::from_secs(2));
        drop(frozen);
        std::thread::sleep(std::time::Duration::from_millis(700));
    };
    let pass = || verify(&source.dsn(), &destination.dsn(), &["--timeout", "10m"]);
    let passes = || {
        // Each table is at least two chunks, so these are over a thousand.
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..4).for_each(|_| pass().assert_keys(0, &[])));
            }
        });
        let mut planted = Vec::new();
        for (name, columns, key) in KEYS {
            let (table, names) = (format!("s0.{name}"), if columns.contains(',') { "a, b" } else { "a" });
            let show = |kind: &str, rows: &str, column: &str| {
                destination.sql(&format!(
                    "SELECT concat_ws(' ', '{table} {kind}', {names}, {column}) FROM {table} WHERE n IN ({rows})"
                ))
            };
            planted.extend([show("missing", "600, 1100", "NULL"), show("changed", "700", "'count'")]);
            destination.sql(&format!(
                "DELETE FROM {table} WHERE n IN (600, 1100); UPDATE {table} SET count = -1 WHERE n = 700"
            ));
            destination.sql(&insert(&table, key, "unnest('{0, 5000}'::int[])"));
            planted.push(show("extra", "0, 5000", "NULL"));
        }
        pass().assert_keys(3, &planted.iter().flat_map(|lines| lines.lines()).collect::<Vec<_>>());
    };
    while_writing(write, || while_writing(write_slowly, || while_writing(stall, passes)));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn what_a_publication_means_to_carry_is_compared_and_nothing_unproven_matches() {
    let schema = r#"
        CREATE TABLE filtered (id int PRIMARY KEY, shown text, hidden text); CREATE TABLE private (id int PRIMARY KEY);
        CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY HASH (id); CREATE TABLE keyless (id int);
        CREATE TABLE part PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TABLE "x""; DROP TABLE part; --" ("k'\" text NOT NULL UNIQUE);
        CREATE TABLE denied (id int PRIMARY KEY); CREATE TABLE guarded (id int PRIMARY KEY);
        ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
        CREATE ROLE reader LOGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader; REVOKE SELECT ON denied FROM reader"#;
    let tables =
        r#"TABLE filtered (id, shown) WHERE (id > 5), parted, keyless, denied, guarded, "x""; DROP TABLE part; --""#;
    let (source, destination) = subscribed(schema, tables);
    source.sql(
        "INSERT INTO filtered SELECT n, 'a', 'b' FROM generate_series(1, 9) n; INSERT INTO private VALUES (1);
        INSERT INTO parted VALUES (1), (2); INSERT INTO guarded VALUES (1)",
    );
    eventually("2".to_owned(), || destination.sql("SELECT count(*) FROM parted"));
    destination.sql("DELETE FROM parted WHERE id = 2");
    source.sql("CREATE UNLOGGED TABLE local (id int)");
    let [from, to] = [&source, &destination].map(|server| server.dsn().replace("postgres@", "reader@"));
    let found = verify(&from, &to, &[]);
    found.assert_keys(3, &["public.parted missing 2"]);
    assert_eq!(found.report["left_out"], serde_json::json!(["public.local"]));
    insta::assert_debug_snapshot!("publication", said(&found.report));

    destination.sql("ALTER SUBSCRIPTION s DISABLE");
    eventually("f".to_owned(), || source.sql("SELECT active FROM pg_replication_slots"));
    source.sql("INSERT INTO filtered VALUES (10)");
    let is_unknown = |found: Verified, why: &str| {
        found.assert_keys(4, &[]);
        found.assert_said("public.filtered", &format!("unknown: {why}"));
    };
    eventually(true, || {
        let found = verify(&from, &to, &["--table", "filtered", "--timeout", "5s"]);
        found.assert_keys(4, &[]);
        said(&found.report)
            .values()
            .any(|said| said.starts_with("unknown: the subscription s has not caught up; the time ran out"))
    });

    // While it waits for its fence, a column is added, or its connection is ended.
    let interrupt = |deed: &dyn Fn()| {
        let mut child = verifying(&from, &to, &["--table", "filtered"])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(progress.any(|line| line.unwrap().contains("waiting, as the subscription s")));
        assert_eq!(destination.sql("SELECT count(*) FROM pg_stat_activity WHERE usename = 'reader'"), "1");
        deed();
        Verified::of(&child.wait_with_output().unwrap())
    };
    let changed =
        interrupt(&|| drop(destination.sql("ALTER TABLE filtered ADD more int; ALTER SUBSCRIPTION s ENABLE")));
    is_unknown(changed, "at the destination, its schema changed");
    destination.sql("ALTER SUBSCRIPTION s DISABLE");
    eventually("f".to_owned(), || source.sql("SELECT active FROM pg_replication_slots"));
    source.sql("INSERT INTO filtered VALUES (11)");
    let ending = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'reader'";
    let cut_off =
        interrupt(&|| ["ALTER ROLE reader NOLOGIN", ending].iter().for_each(|sql| drop(destination.sql(sql))));
    is_unknown(cut_off, "at the destination, ");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_is_its_own_fence_but_no_source() {
    let primary = Postgres::start(&[]);
    primary.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    let standby = primary.standby(&[], &["recovery_min_apply_delay=3s"]);
    primary.sql("INSERT INTO t VALUES (2)");
    verify(&primary.dsn(), &standby.dsn(), &[]).assert_keys(0, &[]);

    standby.sql("SELECT pg_wal_replay_pause()");
    primary.sql("INSERT INTO t VALUES (3)");
    verify(&primary.dsn(), &standby.dsn(), &["--timeout", "3s"]).assert_keys(4, &[]);
    verify(&standby.dsn(), &primary.dsn(), &["--overdue-after", "1s"]).assert_keys(4, &["public.t extra 3?"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_fence_is_taken_from_what_does_not_carry_a_row() {
    let schema =
        "CREATE TABLE events (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE beat (n int PRIMARY KEY);
        CREATE TABLE one PARTITION OF events FOR VALUES IN (1); CREATE TABLE archive (id int PRIMARY KEY, v int);
        CREATE TABLE routed (id int PRIMARY KEY)";
    let (source, destination) = subscribed(schema, "TABLE events, beat");
    source.sql("CREATE PUBLICATION q FOR TABLE archive WITH (publish = 'insert'); INSERT INTO beat VALUES (0)");
    destination
        .sql(&format!("CREATE SUBSCRIPTION t CONNECTION '{}' PUBLICATION q WITH (copy_data = off)", source.dsn()));
    [&source, &destination]
        .iter()
        .for_each(|server| drop(server.sql("CREATE TABLE two PARTITION OF events FOR VALUES IN (2)")));
    source
        .sql("INSERT INTO events VALUES (2); INSERT INTO archive VALUES (1, 0), (2, 0); INSERT INTO routed VALUES (1)");
    source.sql("DELETE FROM archive WHERE id = 1; UPDATE archive SET v = 1");
    destination.sql("CREATE TABLE heir () INHERITS (routed); INSERT INTO heir VALUES (1)");
    let found = verify(&source.dsn(), &destination.dsn(), &["--overdue-after", "1s"]);
    found.assert_keys(4, &["public.events missing 2?"]);
    found.assert_said(
        "public.events",
        "overdue: 1 row seems missing, but the subscription lacks some of its partitions",
    );

    destination.sql("ALTER SUBSCRIPTION t DISABLE");
    let entry = serde_json::json!({
        "pipeline": "p", "source": {"uri": source.dsn()}, "destination": {"uri": destination.dsn()},
        "heartbeat": {"table": "beat", "column": "n"}, "interval": "200ms", "timeout": "60s",
    });
    let agent = Agent::start(&format!("inputs: {{comparisons: [{entry}]}}"));
    while_writing(
        |nth| drop(source.sql(&format!("UPDATE beat SET n = {nth}"))),
        || {
            eventually(true, || agent.pipeline("p")["status"] == "ok");
            let waiting =
                ["wait", "--agent", &agent.url(""), "--pipeline", "p", "--stream", "archive", "--timeout", "4s"];
            assert_eq!(lagline().args(waiting).output().unwrap().status.code(), Some(4));
            assert_eq!(agent.pipeline("p")["lag"]["quality"], "lower_bound");
        },
    );
}
