//! The worst that the token of one namespace can ask of an agent, all at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use tokio_postgres::NoTls;

use super::agent::{Agent, written};
use super::{free_port, gzip};

const TOKEN: &str = "greedy";
const CALLERS_OF_EACH_KIND: usize = 3;
/// A caller then leaves, which is part of the load, and lets the siege end.
const PATIENCE: Duration = Duration::from_secs(12);

pub struct Siege {
    sql_port: u16,
    is_over: AtomicBool,
}

/// A route, and its nth body. Without a body it is read.
type Load = (&'static str, Option<fn(u64) -> Vec<u8>>);

const LOADS: [Load; 8] = [
    ("/api/v1/query", Some(long_column_names)),
    ("/api/v1/query", Some(one_slow_row)),
    ("/api/v1/events", Some(many_streams)),
    ("/v1/logs", Some(unfinished_summary)),
    ("/v1/logs", Some(many_pods)),
    ("/metrics", None),
    ("/api/v1/report", None),
    ("/", None),
];

impl Siege {
    /// The agent is not yet started. It also has the unconfined token `all`, and `modest` for the namespace of that name.
    pub fn prepare() -> (Siege, Agent) {
        let (sql_port, agent) = (free_port(), Agent::prepare(""));
        let config = format!(
            "state_dir: state\nsql: {{enabled: true, listen: '127.0.0.1:{sql_port}'}}
auth: {{tokens: [{{token: all}}, {{token: modest, namespace: modest}}, {{token: {TOKEN}, namespace: {TOKEN}}}]}}"
        );
        std::fs::write(agent.path("config.yaml"), config).unwrap();
        (Siege { sql_port, is_over: AtomicBool::new(false) }, agent)
    }

    /// Keeps the load up while `work` runs. Each kind of load is sent at least once.
    pub fn during<T>(&self, agent: &Agent, work: impl FnOnce() -> T) -> T {
        // The loads compete for the namespace's share, so this makes sure that the readers have something to read.
        let headers = [("Authorization", &*format!("Bearer {TOKEN}")), ("Content-Encoding", "gzip")];
        assert_eq!(agent.post(many_streams(0), &headers).0, 200);
        std::thread::scope(|scope| {
            for load in LOADS {
                for caller in 0..CALLERS_OF_EACH_KIND {
                    scope.spawn(move || self.repeat(agent, load, caller as u64));
                }
            }
            scope.spawn(|| self.hold_views());
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            self.is_over.store(true, Ordering::Relaxed);
            outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    /// The agent may refuse any of it for its size or its cost, but not for being malformed or misdirected.
    fn repeat(&self, agent: &Agent, (route, body): Load, caller: u64) {
        let (url, bearer) = (agent.url(route), format!("Bearer {TOKEN}"));
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let http = ureq::Agent::from(config.timeout_global(Some(PATIENCE)).build());
        for nth in (caller..).step_by(CALLERS_OF_EACH_KIND) {
            let answer = match body {
                None => http.get(&url).header("Authorization", &bearer).call(),
                Some(body) => {
                    let request = http.post(&url).header("Authorization", &bearer).content_type("application/json");
                    let coding = if route.ends_with("query") { "identity" } else { "gzip" };
                    request.header("Content-Encoding", coding).send(body(nth))
                }
            };
            if let Ok(status) = answer.map(|answer| answer.status().as_u16()) {
                let is_costly_query = status == 400 && route.ends_with("query");
                assert!(is_costly_query || [200, 413, 429, 503].contains(&status), "{route}: {status}");
            }
            if self.is_over() {
                break;
            }
            // Refusals come at once, and the callers share their processors with the agent.
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    /// On every connection that it can have.
    fn hold_views(&self) {
        let config = format!("host=127.0.0.1 port={} user=u password={TOKEN}", self.sql_port);
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let mut clients = Vec::new();
            while let Ok((client, connection)) = tokio_postgres::connect(&config, NoTls).await {
                tokio::spawn(connection);
                clients.push(client);
            }
            assert!(!clients.is_empty());
            let items = vec!["x"; 30_000].join(",");
            for nth in (0..).take_while(|nth| *nth == 0 || !self.is_over()) {
                let sql = format!("CREATE VIEW v{nth} AS SELECT 1 WHERE 1 IN ({items})");
                let all = futures_util::future::join_all(clients.iter().map(|client| client.batch_execute(&sql)));
                let _ = tokio::time::timeout(PATIENCE, all).await;
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        });
    }
}

fn long_column_names(_: u64) -> Vec<u8> {
    let (name, stars) = ("c".repeat(50_000), vec!["*"; 200].join(","));
    let views = format!("CREATE VIEW v AS SELECT 1 AS {name}; CREATE VIEW w AS SELECT {stars} FROM v;");
    (views + &"SELECT * FROM w LIMIT 0;".repeat(60)).into_bytes()
}

fn one_slow_row(_: u64) -> Vec<u8> {
    let texts = "SELECT printf('%.*c', 250000, 'a') x, printf('%.*c', 125000, 'a') || 'b' y LIMIT 1";
    format!("SELECT {} FROM ({texts})", vec!["instr(x,y)"; 1500].join(",")).into_bytes()
}

/// Nearly the largest request, packed into a few KiB.
fn many_streams(nth: u64) -> Vec<u8> {
    let line = |stream| written(&format!("p{}", nth % 8), 1).replace("\"s\"", &format!("\"{stream:0200}\""));
    gzip((0..1000).map(line).collect::<String>().repeat(28).as_bytes())
}

fn unfinished_summary(nth: u64) -> Vec<u8> {
    let line = format!("  \"streamName\" : \"{}\",", "x".repeat(7000));
    let lines = format!(
        "{}{}",
        record("2026-12-25 10:23:26 platform > sync summary: {"),
        format!(",{}", record(&line)).repeat(1000)
    );
    logs(&[pod_log(&format!("sync-{nth}"), &lines)])
}

fn many_pods(nth: u64) -> Vec<u8> {
    let heartbeat = record(r#"{"lagline": "heartbeat", "pipeline": "p"}"#).to_string();
    logs(&(0..10_000).map(|pod| pod_log(&format!("job-{nth}-{pod}"), &heartbeat)).collect::<Vec<_>>())
}

fn record(line: &str) -> Value {
    json!({"body": {"stringValue": line}})
}

/// As text, since a debug build would spend longer on making JSON than the agent on reading it.
fn pod_log(pod: &str, records: &str) -> String {
    let attribute = |key, value| format!(r#"{{"key":"{key}","value":{{"stringValue":"{value}"}}}}"#);
    let attributes = [attribute("k8s.pod.name", pod), attribute("k8s.container.name", "orchestrator")].join(",");
    format!(r#"{{"resource":{{"attributes":[{attributes}]}},"scopeLogs":[{{"logRecords":[{records}]}}]}}"#)
}

fn logs(pods: &[String]) -> Vec<u8> {
    gzip(format!(r#"{{"resourceLogs":[{}]}}"#, pods.join(",")).as_bytes())
}
