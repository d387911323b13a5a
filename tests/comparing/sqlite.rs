//! `lagline verify`, with SQLite at both ends.

use rusqlite::Connection;
use tempfile::TempDir;

use super::*;

pub struct Files(pub TempDir);

impl Files {
    /// Both begin the same.
    pub fn new(setup: &str) -> Files {
        let files = Files(TempDir::new().unwrap());
        ["source", "destination"].iter().for_each(|end| files.sql(end, &format!("PRAGMA journal_mode = WAL; {setup}")));
        files
    }

    pub fn sql(&self, end: &str, statements: &str) {
        let connection = Connection::open(self.0.path().join(end)).unwrap();
        connection.busy_timeout(std::time::Duration::from_secs(60)).unwrap();
        connection.execute_batch(&format!("PRAGMA synchronous = OFF; {statements}")).unwrap();
    }

    pub fn uri(&self, end: &str) -> String {
        format!("sqlite:{}", self.0.path().join(end).display())
    }

    fn verify(&self, more: &[&str]) -> Verified {
        verify(&self.uri("source"), &self.uri("destination"), more)
    }
}

pub const ORDERS: &str = "CREATE TABLE orders (id INTEGER PRIMARY KEY, note TEXT, amount REAL, version INT);
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000)
    INSERT INTO orders SELECT 770000 + i, 'PLANTED' || i, i / 4.0, 0 FROM n;";
const FAULTS: &str =
    "DELETE FROM orders WHERE id = 770001; INSERT INTO orders VALUES (5, '', 0, 0), (990000, '', 0, 0);
    UPDATE orders SET amount = -amount WHERE id = 772000";

#[test]
fn faults_are_proven_only_with_a_fence() {
    let files = Files::new(ORDERS);
    files.verify(&[]).assert_keys(0, &[]);
    files.sql("destination", FAULTS);
    let faults = ["orders missing 770001", "orders extra 5", "orders extra 990000", "orders changed 772000 amount"];
    files.verify(&["--at-rest"]).assert_keys(3, &faults);
    let overdue = faults.map(|fault| format!("{fault}?"));
    files.verify(&["--overdue-after", "1s"]).assert_keys(4, &overdue.each_ref().map(String::as_str));
}

#[test]
fn a_person_reads_a_table_and_sees_keys_only_on_asking() {
    let files = Files::new(&format!(
        "{ORDERS} CREATE TABLE log (line); CREATE TABLE \"a\x1b`b\" (\"k\"\"`\" TEXT PRIMARY KEY)"
    ));
    files.sql("destination", FAULTS);
    let printed = |more: &[&str]| {
        let mut command = lagline();
        command.env("LAGLINE_SOURCE", files.uri("source")).env("LAGLINE_DESTINATION", files.uri("destination"));
        let output = command.args(["verify", "--at-rest", "--percent-of-time", "100"]).args(more).output().unwrap();
        let all = text(&output.stderr).lines().filter(|it| !it.contains(" done; ")).collect::<String>()
            + &text(&output.stdout);
        all.split_once(" rows in ").unwrap().0.to_owned()
    };
    assert!(!printed(&[]).contains("770001"));
    insta::assert_snapshot!("verify", printed(&["--show-keys"]));
}

#[test]
fn what_cannot_be_compared_is_unknown_and_says_why() {
    let files = Files::new(
        "CREATE TABLE keyless (a INT); CREATE TABLE absent (id INT PRIMARY KEY); CREATE TABLE untyped (id PRIMARY KEY);
        CREATE TABLE narrower (id INT PRIMARY KEY, a INT); CREATE TABLE nulls (id TEXT PRIMARY KEY); INSERT INTO nulls VALUES (NULL);
        CREATE TABLE blobs (id TEXT PRIMARY KEY); INSERT INTO blobs VALUES (X'61');
        CREATE TABLE spelt (id INT PRIMARY KEY); INSERT INTO spelt VALUES (7)",
    );
    files.sql(
        "destination",
        "DROP TABLE absent; ALTER TABLE narrower DROP a; DROP TABLE spelt; CREATE TABLE spelt (id TEXT); INSERT INTO spelt VALUES ('007')",
    );
    let found = files.verify(&["--at-rest", "--table", "*", "--table", "typo"]);
    found.assert_keys(4, &[]);
    insta::assert_debug_snapshot!("unknown", said(&found.report));

    verify(&files.uri("source"), &files.uri("./source"), &[])
        .assert_said("narrower", "unknown: the source and the destination are the same");
    let nowhere = verify(&files.uri("source"), &files.uri("nowhere"), &[]);
    assert_eq!(
        (nowhere.status, &nowhere.report["errors"][0]),
        (Some(4), &"cannot compare: at the destination, its file cannot be opened".into())
    );
    let refused =
        lagline().args(["verify", "--source", "oracle://u:SECRET@db", "--destination", "sqlite:x"]).output().unwrap();
    assert!(refused.status.code() == Some(2) && !text(&refused.stderr).contains("SECRET"));
}

#[test]
fn a_loaders_own_ways_are_no_difference_and_a_spoilt_column_is_reported_once() {
    let files = Files::new(ORDERS);
    files.sql("source", "DELETE FROM orders WHERE id = 770002");
    files.sql(
        "destination",
        "CREATE TABLE raw_orders (ID INT, NOTE TEXT, AMOUNT TEXT, VERSION TEXT, _sdc_deleted_at TEXT, _loaded_at TEXT);
        CREATE INDEX by_id ON raw_orders (id);
        INSERT INTO raw_orders SELECT *, iif(id = 770002, '2026-01-01', NULL), 'now' FROM orders",
    );
    let into = ["--at-rest", "--into", "raw_{table}"];
    files.verify(&into).assert_keys(0, &[]);
    files.sql(
        "destination",
        "UPDATE raw_orders SET note = NULL; UPDATE raw_orders SET amount = 0 WHERE id = 770009;
        INSERT INTO raw_orders SELECT * FROM raw_orders WHERE id = 771000",
    );
    let found = files.verify(&into);
    found.assert_keys(3, &["orders changed 770009 note amount", "orders extra 771000"]);
    found
        .assert_said("orders", "differs: 1 row is extra and 1 is changed; the column note differs in nearly every row");
}

#[test]
fn keys_in_another_order_are_looked_up() {
    let table = |collation| {
        format!(
            "CREATE TABLE t (a TEXT COLLATE {collation}, b BLOB, v INT, PRIMARY KEY (a, b));
        WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500)
        INSERT INTO t SELECT iif(i % 2, 'Z''_', 'a') || (i / 3), CAST(char(i % 3) AS BLOB), i FROM n"
        )
    };
    let files = Files::new("");
    files.sql("source", &table("BINARY"));
    files.sql("destination", &format!("{}; UPDATE t SET a = 'A2' WHERE v = 8", table("NOCASE")));
    files.verify(&["--at-rest"]).assert_keys(3, &[r"t missing a2 \x02", r"t extra A2 \x02"]);
}

#[test]
fn an_agent_exports_no_count_for_an_unknown_table_and_says_when_tables_are_left_out() {
    let tables = "CREATE TABLE a (id INT PRIMARY KEY, at INT); CREATE TABLE b (id INT PRIMARY KEY, at INT, more INT)";
    let files = Files::new(tables);
    files.sql("destination", "ALTER TABLE b DROP more");
    let agent = |limits: &str, rule: &str| {
        let ends =
            format!("source: {{uri: '{}'}}, destination: {{uri: '{}'}}", files.uri("source"), files.uri("destination"));
        let entry =
            format!("{{pipeline: p, {ends}, fence: at_rest, interval: 100ms, tables: [{{match: '*', {rule}}}]}}");
        crate::support::agent::Agent::start(&format!("limits: {{{limits}}}\ninputs: {{comparisons: [{entry}]}}"))
    };
    let comparing = agent("", "");
    eventually(true, || comparing.metrics().matches("lagline_rows_compared{").count() == 2);
    // A table is listed while its pass still goes on.
    eventually([Some(0.0), None], || ["a\"", "b\""].map(|table| comparing.metric("rows_differing", table)));

    let sampling = agent("streams: 1", "watermark: at, rows: false");
    eventually(true, || sampling.report()["inputs"].to_string().contains("more than 1 tables match"));
}
