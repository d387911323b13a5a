//! SQL over HTTP, and from a real psql.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::agent::{Agent, written};
use crate::support::*;

const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

/// What `lagline query` prints, on either stream.
fn query(agent: &Agent, sql: &str) -> String {
    let output = lagline().args(["query", "--agent", &agent.url(""), sql]).current_dir(&agent.folder).output().unwrap();
    assert_eq!(output.status.success(), output.stderr.is_empty());
    text(&[output.stdout, output.stderr].concat()).replace(&agent.url(""), "AGENT")
}

/// Replaces a part of the config, and waits until the agent has taken that up.
fn reconfigure(agent: &Agent, old: &str, new: &str) {
    let reloads = || agent.log().matches("the config was reloaded").count();
    let (before, path) = (reloads(), agent.path("config.yaml"));
    std::fs::write(agent.path("next.yaml"), std::fs::read_to_string(&path).unwrap().replace(old, new)).unwrap();
    std::fs::rename(agent.path("next.yaml"), path).unwrap();
    eventually(before + 1, reloads);
}

fn arrangement(pipeline: &str, records: u64) -> String {
    let operator =
        json!({"id": 3, "address": [0, 1], "name": "Arrange", "arrangement": {"records": records, "batches": 2}});
    json!({"lagline": "dataflow", "pipeline": pipeline, "report": {"worker": 0, "operators": [operator]}}).to_string()
}

#[test]
fn it_answers_what_it_allows_and_says_why_not() {
    let agent = Agent::start("");
    assert!(query(&agent, "SELECT 1").contains("SQL is off"));
    agent.configure("sql: {enabled: true, timeout: 20s, rows: 100, memory_bytes: 16000000}");
    agent.post(written("x'); DROP TABLE streams; --\u{1b}", 3) + &written("sync/orders", 1200), &[]);
    eventually(true, || query(&agent, "SELECT * FROM streams").contains("(2 rows)"));
    let queries = [
        "SELECT pipeline, workload_namespace, committed, lag_seconds FROM pipelines JOIN (SELECT pipeline FROM streams) USING (pipeline) ORDER BY 3"
            .to_owned(),
        "CREATE VIEW v AS SELECT sum(committed) AS n FROM Streams; BEGIN; SELECT n, x'00ff', 1.5 FROM v".to_owned(),
        "SELECT count(*) FROM pipelines JOIN streams USING (pipeline)".to_owned(),
        "CREATE VIEW v AS SELECT 1; DROP VIEW v".to_owned(),
        "SELECT * FROM v".to_owned(),
        "SELEKT".to_owned(),
        "-- nothing".to_owned(),
        "DELETE FROM streams".to_owned(),
        "CREATE TABLE t (a)".to_owned(),
        "ATTACH 'other.db' AS other".to_owned(),
        "VACUUM INTO 'copy.db'".to_owned(),
        "PRAGMA temp_store = FILE".to_owned(),
        "SELECT * FROM pragma_database_list".to_owned(),
        "SELECT load_extension('x')".to_owned(),
        "SELECT zeroblob(1e9)".to_owned(),
        format!("{ENDLESS} SELECT i FROM n"),
        format!("{ENDLESS} SELECT i, randomblob(10000) FROM n ORDER BY i DESC"),
    ];
    insta::assert_snapshot!(queries.map(|sql| format!("> {sql}\n{}", query(&agent, &sql))).join("\n"));
    assert!(!agent.path("other.db").exists() && !agent.path("copy.db").exists());
    assert!(query(&agent, &" ".repeat(70_000)).contains("64 KiB"));
}

#[test]
fn an_endless_query_is_cut_off_while_ingest_and_scrapes_go_on() {
    let agent = Agent::start("sql: {enabled: true, timeout: 5m}");
    let sql = format!("{ENDLESS} SELECT count(*) FROM n");
    let mut endless = Process::start(lagline().args(["query", "--agent", &agent.url(""), &sql]));
    #[cfg(target_os = "linux")]
    eventually(1, || crate::sql_isolation::children(&agent).len());
    for round in 1..=4 {
        agent.post(written("p", 1), &[]);
        agent.await_metric("records_committed_total", "", round);
    }
    assert_eq!(endless.0.try_wait().unwrap(), None);
    drop(endless);
    reconfigure(&agent, "timeout: 5m", "timeout: 1s");
    assert!(query(&agent, &sql).contains("cut off after 1s (sql.timeout)"));
}

#[test]
#[ignore = "needs psql"]
fn psql_creates_a_view_and_sees_it_change() {
    let port = free_port();
    let agent = Agent::start(&format!(
        "sql: {{enabled: true, listen: '127.0.0.1:{port}', timeout: 60s}}\nauth: {{tokens: [{{token: all}}, {{token: ours, namespace: shop}}]}}"
    ));
    let psql = |password: &str| {
        let mut command = Command::new(required("LAGLINE_TEST_POSTGRES_BIN").join("psql"));
        command.env_clear().env("PGPASSWORD", password).args(["-XAtw", &format!("postgresql://127.0.0.1:{port}")]);
        command
    };
    let post = |pipeline, records| agent.post(arrangement(pipeline, records), &[("authorization", "Bearer all")]);
    let mut session = Process::start(psql("ours").stdin(Stdio::piped()).stdout(Stdio::piped()));
    let (mut input, mut output) =
        (session.0.stdin.take().unwrap(), BufReader::new(session.0.stdout.take().unwrap()).lines());
    let mut ask = |sql: &str| {
        writeln!(input, "{sql}\n\\echo done").unwrap();
        output.by_ref().map(Result::unwrap).take_while(|line| line != "done").collect::<Vec<_>>().join("\n")
    };
    let manual = std::fs::read_to_string(project_file("docs/reference/sql.md")).unwrap();
    assert_eq!(ask(manual.split("```sql").nth(1).unwrap().split("```").next().unwrap()), "CREATE VIEW");
    post("other/orders", 99);
    for records in [5, 1200] {
        post("shop/orders", records);
        eventually(format!("orders|0|[0,1]|Arrange|{records}|2"), || ask("SELECT * FROM sizes;"));
    }
    // A busy machine would cut the other queries off too.
    reconfigure(&agent, "timeout: 60s", "timeout: 1s");
    assert_eq!(ask(&format!("{ENDLESS} SELECT count(*) FROM n;\n\\echo :SQLSTATE")), "57014");
    reconfigure(&agent, "timeout: 1s", "timeout: 60s");
    assert_eq!(ask("SELECT count(*), null FROM sizes;"), "1|");

    let stderr = |password, sql| text(&psql(password).args(["-c", sql]).output().unwrap().stderr);
    assert_eq!(stdout_of(psql("all").args(["-c", "SELECT count(*) FROM arrangements"])), "2\n");
    assert!(stderr("all", "SELECT * FROM sizes").contains("no such table: sizes"));
    assert!(stderr("all", "\\d").contains("the relations are pipelines, "));
    assert!(stderr("wrong", "SELECT 1").contains("the password must be one of the agent's auth.tokens"));
}
