//! What one namespace's SQL cannot do to the agent, or to another namespace.

use std::io::Write;
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio_postgres::{Client, NoTls};

use crate::support::agent::{Agent, written};
use crate::support::*;

const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n";

/// Returns the SQL port too. The tokens `a` and `b` have the namespaces of those names.
fn agent_with(limits: &str) -> (Agent, u16) {
    let port = free_port();
    let agent = Agent::start(&format!(
        "state_dir: state\nsql: {{enabled: true, listen: '127.0.0.1:{port}', {limits}}}\n\
         auth: {{tokens: [{{token: a, namespace: a}}, {{token: b, namespace: b}}]}}"
    ));
    (agent, port)
}

fn ask(agent: &Agent, token: &str, sql: &str) -> (u16, String) {
    let request = http().post(agent.url("/api/v1/query")).header("authorization", format!("Bearer {token}"));
    let mut answer = request.send(sql).unwrap();
    (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
}

async fn connect(port: u16, token: &str) -> Client {
    let config = format!("host=127.0.0.1 port={port} user=anyone password={token}");
    let (client, connection) = tokio_postgres::connect(&config, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

fn cause(error: &tokio_postgres::Error) -> &str {
    error.as_db_error().unwrap().message()
}

#[track_caller]
fn assert_the_other_is_served(agent: &Agent) {
    assert_eq!(agent.post(written("b/p", 1), &[("authorization", "Bearer b")]).0, 200);
    let answer = (200, "{\"columns\":[\"pipeline\"],\"rows\":[[\"p\"]]}\n".to_owned());
    eventually(answer, || ask(agent, "b", "SELECT pipeline FROM pipelines"));
}

fn times(count: usize, item: &str) -> String {
    vec![item; count].join(",")
}

/// The view `w`, whose columns have names of 50,000 bytes.
fn long_names(columns: usize) -> String {
    let name = "c".repeat(50_000);
    format!("CREATE VIEW v AS SELECT 1 AS {name}; CREATE VIEW w AS SELECT {} FROM v;", times(columns, "*"))
}

#[test]
fn no_query_takes_more_than_its_memory() {
    let (agent, _) = agent_with("timeout: 10m, memory_bytes: 8000000");
    let doubling =
        |level| format!("CREATE VIEW v{level} AS SELECT * FROM v{0} UNION ALL SELECT * FROM v{0};", level - 1);
    let doubled: String = (1..15).map(doubling).collect();
    let large = "(SELECT printf('%.*c', 250000, 'a') AS x LIMIT 1)";
    let kinds = [
        ("names of columns", long_names(500) + "SELECT * FROM w LIMIT 0"),
        ("many statements", long_names(5) + &"SELECT * FROM w LIMIT 0;".repeat(500)),
        ("a wide row", format!("SELECT {} FROM {large}", times(2000, "x"))),
        ("escapes in JSON", "SELECT printf('%.*c', 250000, char(1))".to_owned()),
        ("views that expand", format!("CREATE VIEW v0 AS SELECT {}; {doubled} SELECT * FROM v14", times(100, "1"))),
        ("aggregates", ENDLESS.replace("count(*)", "count(DISTINCT randomblob(100000))")),
    ];
    for (kind, sql) in kinds {
        let (status, answer) = ask(&agent, "a", &sql);
        assert!(status == 400 && answer.contains("(sql.memory_bytes)"), "{kind}: {status} {answer:.200}");
    }
    assert_the_other_is_served(&agent);
}

/// Left alone, the work of each is done within one of SQLite's steps or a few, and takes minutes or hours.
#[test]
fn no_query_outlives_its_timeout() {
    let (agent, _) = agent_with("timeout: 200ms, memory_bytes: 2000000000");
    let texts = "(SELECT printf('%.*c', 250000, 'a') AS x, printf('%.*c', 125000, 'a') || 'b' AS y LIMIT 1)";
    for call in ["instr(x, y)", "length(replace(x, y, ''))", "trim(x, hex(zeroblob(5000)) || 'a')"] {
        let (status, answer) = ask(&agent, "a", &format!("SELECT {} FROM {texts}", times(1500, call)));
        assert!(status == 400 && answer.contains("cut off after 200ms"), "{call}: {status} {answer:.200}");
    }
    #[cfg(target_os = "linux")]
    assert_eq!(children(&agent), Vec::<String>::new());
}

#[test]
fn a_namespace_with_many_slow_queries_locks_no_other_out() {
    let (agent, _) = agent_with("timeout: 300ms");
    let is_done = AtomicBool::new(false);
    let answers = std::thread::scope(|scope| {
        for _ in 0..12 {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    ask(&agent, "a", ENDLESS);
                }
            });
        }
        // It is the error that shows a turn, since a busy machine may not answer anything in this time.
        let answers = [(); 4].map(|()| ask(&agent, "b", ENDLESS).1);
        is_done.store(true, Ordering::Relaxed);
        answers
    });
    assert!(answers.iter().all(|answer| answer.contains("cut off")), "{answers:?}");
}

#[tokio::test]
#[ignore = "is slow without optimisation"]
async fn what_the_connections_of_a_namespace_hold_is_limited_together() {
    let (agent, port) = agent_with("timeout: 10m");
    let mut clients = [connect(port, "a").await, connect(port, "a").await];
    let (mut transactions, mut portals, mut refusals) = (Vec::new(), Vec::new(), Vec::new());
    for client in &mut clients {
        client.batch_execute(&long_names(40)).await.unwrap();
        let statement = client.prepare("SELECT * FROM w LIMIT 0").await.unwrap();
        let transaction = client.transaction().await.unwrap();
        for _ in 0..5 {
            let portal = portals.push_mut(transaction.bind(&statement, &[]).await.unwrap());
            refusals.extend(transaction.query_portal(portal, 1).await.err());
        }
        transactions.push(transaction);
    }
    assert!(matches!(&refusals[..], [one, _] if cause(one).contains("hold too much")), "{refusals:?}");
    assert_the_other_is_served(&agent);
    for transaction in transactions {
        transaction.commit().await.unwrap();
    }
    // An answer that has been sent is no longer charged.
    for _ in 0..10 {
        assert_eq!(clients[0].query("SELECT * FROM w", &[]).await.unwrap().len(), 1);
    }
}

#[tokio::test]
async fn views_are_limited_and_outlast_a_query_that_fails() {
    let (agent, port) = agent_with("timeout: 10m, memory_bytes: 8000000");
    let client = connect(port, "a").await;
    let views = "CREATE VIEW \"a\"\"b\" AS SELECT count(*) AS n FROM Streams; CREATE VIEW Outermost AS SELECT * FROM [a\"b]; \
                 CREATE TEMP VIEW pipelines AS SELECT n + 7 FROM outermost;";
    let greedy = ENDLESS.replace("count(*)", "count(DISTINCT randomblob(100000))");
    assert!(cause(&client.batch_execute(&format!("{views} {greedy}")).await.unwrap_err()).contains("memory"));
    let number = async |sql: &str| client.query_one(sql, &[]).await.unwrap().get::<_, i64>(0);
    assert_eq!(number("SELECT * FROM pipelines").await, 7);
    client.batch_execute("DROP VIEW pipelines; CREATE VIEW IF NOT EXISTS outermost AS SELECT 5").await.unwrap();
    assert_eq!(number("SELECT count(*) + (SELECT n FROM outermost) FROM pipelines").await, 0);

    let large = |number| format!("CREATE VIEW large{number} AS SELECT '{}'", "x".repeat(60_000));
    for number in 0..17 {
        client.batch_execute(&large(number)).await.unwrap();
    }
    assert!(cause(&client.batch_execute(&large(17)).await.unwrap_err()).contains("1 MiB"));
    let small: Vec<_> = (0..100).map(|number| format!("CREATE VIEW small{number} AS SELECT 1")).collect();
    assert!(cause(&client.batch_execute(&small.join(";")).await.unwrap_err()).contains("100 views"));
    assert_eq!(number("SELECT count(*) FROM sqlite_schema WHERE type = 'view'").await, 100);
    assert_the_other_is_served(&agent);
}

/// The folders under `/proc` of the agent's child processes.
#[cfg(target_os = "linux")]
pub fn children(agent: &Agent) -> Vec<String> {
    let parent = format!("\nPPid:\t{}\n", agent.process.as_ref().unwrap().0.id());
    let folders = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path().display().to_string());
    folders.filter(|folder| status_of(folder).is_some_and(|status| status.contains(&parent))).collect()
}

/// A process that has ended has none.
#[cfg(target_os = "linux")]
fn status_of(folder: &str) -> Option<String> {
    std::fs::read_to_string(format!("{folder}/status")).ok().filter(|status| !status.contains("(zombie)"))
}

#[test]
#[cfg(target_os = "linux")]
fn a_query_ends_with_its_request_and_with_the_agent() {
    let (mut agent, _) = agent_with("timeout: 10m");
    let start = |agent: &Agent| {
        let mut stream = TcpStream::connect(&agent.address).unwrap();
        let head = format!("host: {}\r\nauthorization: Bearer a\r\ncontent-length: {}", agent.address, ENDLESS.len());
        write!(stream, "POST /api/v1/query HTTP/1.1\r\n{head}\r\n\r\n{ENDLESS}").unwrap();
        // Its second thread starts once it has all of its input.
        let is_running = |child: &String| status_of(child).is_some_and(|status| status.contains("Threads:\t2"));
        eventually(true, || children(agent).iter().any(is_running));
        (stream, children(agent).remove(0))
    };
    let (request, child) = start(&agent);
    assert_eq!(agent.post(written("b/p", 1), &[("authorization", "Bearer b")]).0, 200);
    drop(request);
    eventually(None, || status_of(&child));
    assert_the_other_is_served(&agent);
    let (_request, child) = start(&agent);
    agent.process = None;
    eventually(None, || status_of(&child));
}
