//! The traps of comparing one engine with another, on the real engines. Each table holds the same values in every
//! engine's own types, and is then spoilt in a way that a careless comparison would miss.

use super::*;
use crate::support::clickhouse::ClickHouse;
use crate::support::mysql::{Flavor, MySql};
use crate::support::postgres::Postgres;

/// A column's name, its types in PostgreSQL, MySQL and ClickHouse, and its values in the rows 1 and 2.
#[rustfmt::skip]
const COLUMNS: &[(&str, [&str; 3], [&str; 2])] = &[
    ("signed", ["numeric(10, 2)", "decimal(10, 2)", "Decimal(10, 2)"], ["5", "1.50"]),
    ("swapped", ["int", "int", "Int32"], ["1", "2"]),
    ("cents", ["numeric", "decimal(30, 4)", "Decimal(30, 4)"], ["2.10", "'18446744073709551616.5'"]),
    ("wide", ["float8", "double", "Float64"], ["1e15", "0.1"]),
    ("narrow", ["real", "float", "Float32"], ["16777216", "1.2345678"]),
    ("moment", ["timestamptz", "datetime(6)", "DateTime64(6, 'UTC')"], ["'1960-01-01 01:02:03.000004'", "'2026-12-31 23:59:59.9'"]),
    ("born", ["date", "date", "Date32"], ["'1960-01-01'", "'2026-01-01'"]),
    ("padded", ["char(6)", "char(6)", "FixedString(6)"], ["'ab'", "'abcdef'"]),
    ("note", ["text", "text", "Nullable(String)"], ["NULL", "'a|b\t''é'"]),
    ("other", ["text", "text", "Nullable(String)"], ["'x'", "''"]),
    ("plain", ["int", "int", "Int32"], ["NULL", "0"]),
    ("flag", ["bool", "bool", "Bool"], ["true", "false"]),
    ("document", ["jsonb", "json", "JSON"], [r#"'{"b": 1.0, "a": {"c": [1, 2]}, "z": null}'"#, r#"'{"é": "2026-01-01T10:00:00Z"}'"#]),
    ("bytes", ["bytea", "blob", "String"], ["'ab'", "''"]),
];
const SPOILING: [&str; 2] = [
    "signed = -5, swapped = 2, cents = 2.90, narrow = 16777218, born = '1970-01-01', note = 'x', other = NULL WHERE id = 1",
    "swapped = 1, wide = 0.10000000149011612, moment = '2026-12-31 23:59:59.900001', other = NULL, document = '{}' WHERE id = 2",
];
const SPOILT: [&str; 2] =
    ["changed 1 signed swapped cents narrow born note other", "changed 2 swapped wide moment other document"];
const WORDS: [&str; 5] = ["a", "B", "_c", "é", "Z z"];

/// `engine` is the place of its types. The keyed tables are longer than a chunk.
fn schema(engine: usize, uuid: &str, seconds: &str) -> String {
    let table = |name: &str, columns: &str, key: &str, rows: Vec<String>| {
        let (key, sorted) = if engine == 2 {
            (String::new(), format!("ENGINE = MergeTree ORDER BY ({key})"))
        } else {
            (format!(", PRIMARY KEY ({key})"), String::new())
        };
        format!("CREATE TABLE {name} ({columns}{key}) {sorted};\nINSERT INTO {name} VALUES ({})", rows.join("), ("))
    };
    let columns: Vec<String> = COLUMNS.iter().map(|(name, types, _)| format!("{name} {}", types[engine])).collect();
    let row = |nth: usize| {
        format!("{}, {}", nth + 1, COLUMNS.iter().map(|(.., values)| values[nth]).collect::<Vec<_>>().join(", "))
    };
    let many = |key: &dyn Fn(usize) -> String| (0..1300).map(|n| format!("{}, {n}", key(n))).collect();
    let id = |n: usize| {
        let digits =
            format!("{:08x}-0000-4000-8000-{:010x}00", (n as u32).wrapping_mul(2_654_435_761), n * 7919 % 1000);
        if uuid.contains("16") { format!("unhex('{}')", digits.replace('-', "")) } else { format!("'{digits}'") }
    };
    [
        table("traps", &format!("id int, {}", columns.join(", ")), "id", vec![row(0), row(1)]),
        table("seconds", &format!("id int, moment {seconds}"), "id", vec!["1, '2026-01-01 00:00:00.7'".to_owned()]),
        table("by_word", "k varchar(20), n int", "k", many(&|n| format!("'{}{n}'", WORDS[n % 5]))),
        table("by_uuid", &format!("k {uuid}, n int"), "k", many(&id)),
        table(
            "by_time",
            &format!("k int, at {}, n int", COLUMNS[5].1[engine]),
            "k, at",
            many(&|n| format!("{}, '2026-01-01 00:00:00.{:03}'", n / 300, n % 300)),
        ),
    ]
    .join(";\n")
}

const HOLES: [&str; 3] = [
    "by_word missing é3",
    "by_uuid missing daa66d13-0000-4000-8000-00000002f500",
    "by_time missing 0 2026-01-01 00:00:00.003",
];

fn assert_faults(source: &str, schema: &str, destination: &str) {
    let faults = SPOILT.map(|fault| format!("traps {fault}")).into_iter().chain(HOLES.map(str::to_owned));
    let faults: Vec<String> = faults.map(|fault| format!("{schema}.{fault}")).collect();
    verify(source, destination, &["--at-rest"]).assert_keys(3, &faults.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs PostgreSQL, MySQL, MariaDB and chdb"]
fn values_and_keys_are_compared_by_their_meaning() {
    // No server's own zone is UTC.
    let postgres = Postgres::start(&["timezone=Asia/Tokyo", "extra_float_digits=-5", "datestyle=German"]);
    postgres.sql("CREATE DATABASE copy");
    for database in ["postgres", "copy"] {
        for statement in schema(0, "uuid", "timestamp").split(";\n") {
            postgres.sql_in(database, &format!("SET timezone = 'UTC'; {statement}"));
        }
    }
    let spoil = |update: &str| {
        let holes = ["by_word", "by_uuid", "by_time"].map(|table| format!("DELETE FROM {table} WHERE n = 3"));
        SPOILING.iter().map(|change| format!("{update} {change}")).chain(holes).collect::<Vec<_>>().join(";\n")
    };
    let source = postgres.dsn();
    postgres.sql_in("copy", &format!("SET timezone = 'UTC'; {}; UPDATE seconds SET moment = date_trunc('second', moment); ALTER TABLE seconds ALTER moment TYPE timestamp(0)", spoil("UPDATE traps SET")));

    for (flavor, uuid) in [(Flavor::MySql, "binary(16)"), (Flavor::MariaDb, "uuid")] {
        let mysql = MySql::start(flavor, &["--default-time-zone=+05:00", "--character-set-server=utf8mb4"]);
        let uri = format!("{}/shop", mysql.uri("root"));
        // MySQL rounds the fraction, and MariaDB cuts it off.
        mysql.sql(&format!(
            "SET NAMES utf8mb4, time_zone = '+00:00'; CREATE DATABASE shop; USE shop; {}",
            schema(1, uuid, "timestamp")
        ));
        verify(&source, &uri, &["--at-rest"]).assert_keys(0, &[]);
        verify(&uri, &source, &["--at-rest", "--table", "[tb]*"]).assert_keys(0, &[]);
        mysql.sql(&format!("USE shop; {}", spoil("UPDATE traps SET")));
        assert_faults(&source, "public", &uri);
    }
    assert_faults(&source, "public", &postgres.dsn_of("copy"));

    let clickhouse = ClickHouse::start();
    let tables = schema(2, "UUID", "DateTime('Asia/Tokyo')").replace("2026-01-01 00:00:00.7'", "2026-01-01 09:00:00'");
    clickhouse.sql(&tables);
    verify(&source, &clickhouse.uri(), &["--at-rest"]).assert_keys(0, &[]);
    clickhouse.sql(&format!("SET mutations_sync = 1;\n{}", spoil("ALTER TABLE traps UPDATE")));
    assert_faults(&source, "public", &clickhouse.uri());
}

#[test]
#[ignore = "needs PostgreSQL, MariaDB and chdb"]
fn bits_zero_dates_and_arrays_of_times_are_equal_in_other_types() {
    let (postgres, mariadb, clickhouse) =
        (Postgres::start(&[]), MySql::start(Flavor::MariaDb, &[]), ClickHouse::start());
    mariadb.sql(
        "CREATE DATABASE shop; CREATE TABLE shop.t (id int PRIMARY KEY, bits bit(8), day date);
        INSERT INTO shop.t VALUES (1, 5, '0000-00-00'), (2, 5, '0000-00-00')",
    );
    postgres.sql(
        "CREATE TABLE t (id int PRIMARY KEY, bits bit(8), day date, times timestamptz[]);
        INSERT INTO t VALUES (1, '00000101', NULL, '{2026-01-01 10:00:00.5Z}'), (2, '00000110', '2026-01-01', '{}')",
    );
    clickhouse.sql(
        "CREATE TABLE t (id int, bits UInt8, day Date, times Array(DateTime64(3, 'Asia/Tokyo'))) ENGINE = Memory;
        INSERT INTO t VALUES (1, 5, 0, ['2026-01-01 19:00:00.5']), (2, 6, '2026-01-01', ['2026-01-01'])",
    );
    let shop = format!("{}/shop", mariadb.uri("root"));
    verify(&shop, &postgres.dsn(), &["--at-rest"]).assert_keys(3, &["shop.t changed 2 bits day"]);
    verify(&postgres.dsn(), &clickhouse.uri(), &["--at-rest"]).assert_keys(3, &["public.t changed 2 times"]);
}

#[test]
#[ignore = "needs PostgreSQL and chdb"]
fn clickhouse_is_read_as_it_will_be_once_it_has_merged() {
    let (postgres, clickhouse) = (Postgres::start(&[]), ClickHouse::start());
    for table in ["replaced", "marked", "resorted"] {
        postgres.sql(&format!(
            "CREATE TABLE {table} (id int PRIMARY KEY, v int, list int[]); INSERT INTO {table} VALUES (1, 2, '{{1,2}}')"
        ));
    }
    postgres.sql("CREATE TABLE beat AS SELECT 0 AS n");
    let columns = "id Int32, v Int32, list Array(Int32), version Int32";
    let rows = ["1, 1, [], 1, 0", "1, 2, [1, 2], 2, 0", "2, 1, [], 1, 0", "2, 1, [], 2, 1"];
    for (table, rest) in [
        ("replaced", "gone UInt8) ENGINE = ReplacingMergeTree(version, gone) ORDER BY id"),
        ("marked", "_peerdb_is_deleted Int8) ENGINE = ReplacingMergeTree(version) ORDER BY id"),
        ("resorted", "_peerdb_is_deleted Int8) ENGINE = ReplacingMergeTree(version) ORDER BY (id, v)"),
    ] {
        clickhouse.sql(&format!("CREATE TABLE {table} ({columns}, {rest};\nSYSTEM STOP MERGES {table}"));
        rows.iter().for_each(|row| clickhouse.sql(&format!("INSERT INTO {table} VALUES ({row})")));
    }
    clickhouse.sql("INSERT INTO marked VALUES (3, 0, [], 1, 0);\nCREATE TABLE beat (n Int32) ENGINE = ReplacingMergeTree ORDER BY ()");
    let beat = |nth| {
        postgres.sql(&format!("UPDATE beat SET n = {nth}"));
        clickhouse.sql(&format!("INSERT INTO beat VALUES ({nth})"));
    };
    let found = while_writing(beat, || {
        verify(&postgres.dsn(), &clickhouse.uri(), &["--heartbeat", "beat.n", "--table", "*ed"])
    });
    found.assert_keys(3, &["public.resorted extra 1", "public.marked extra 3"]);
}

#[test]
#[ignore = "needs MySQL and MariaDB"]
fn a_replica_is_fenced_by_its_gtids_and_a_row_needs_a_version_while_the_source_is_written() {
    for flavor in [Flavor::MySql, Flavor::MariaDb] {
        let [source, replica] = [(); 2].map(|()| MySql::start(flavor, &[]));
        replica.follow(source.port);
        source.sql(
            "CREATE DATABASE shop; USE shop; CREATE USER reader@'127.0.0.1'; GRANT SELECT ON shop.* TO reader@'127.0.0.1';
            CREATE TABLE stamped (id int PRIMARY KEY, flag bool, at timestamp DEFAULT now() ON UPDATE now());
            CREATE TABLE plain (id int PRIMARY KEY, flag int);
            INSERT INTO stamped (id, flag) VALUES (1, 0), (2, 0), (3, 0); INSERT INTO plain VALUES (1, 0), (2, 0), (3, 0)",
        );
        let tables = "SELECT 1 FROM information_schema.tables WHERE table_name = 'plain'";
        eventually(
            3,
            || if replica.sql(tables).is_empty() { 0 } else { replica.sql("SELECT 1 FROM shop.plain").len() },
        );
        replica.sql("SET sql_log_bin = 0; USE shop; DELETE FROM stamped WHERE id = 2; DELETE FROM plain WHERE id = 2");
        let pass = || verify(&source.uri("reader"), &replica.uri("reader"), &[]);
        pass().assert_keys(3, &["shop.stamped missing 2", "shop.plain missing 2"]);

        // Another database of the source has all of its GTIDs, and gets none of its rows by them.
        source.sql("CREATE DATABASE copy; CREATE TABLE copy.plain AS SELECT * FROM shop.plain WHERE id > 1");
        let [shop, copy] = ["shop", "copy"].map(|database| format!("{}/{database}", source.uri("root")));
        verify(&shop, &copy, &["--table", "plain", "--overdue-after", "1s"]).assert_keys(4, &["shop.plain missing 1?"]);

        let mut session = source.session();
        let write = |_| {
            drop(session.sql("UPDATE shop.stamped SET flag = NOT flag WHERE id = 1; UPDATE shop.plain SET flag = flag + 1 WHERE id = 1"))
        };
        // Had the writer rested for two fences, the row without a version would be proven too.
        let found = while_writing(write, pass).keys();
        let found: Vec<&str> =
            found.iter().map(|key| if key.contains("plain") { key.trim_end_matches('?') } else { key }).collect();
        assert_eq!(found, ["shop.plain missing 2", "shop.stamped missing 2"]);
    }
}
