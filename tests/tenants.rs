//! What the token of the namespace `shop` can see of, and do to, the namespace `private`.

mod load;

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tokio_postgres::{NoTls, SimpleQueryMessage};

use crate::support::agent::{Agent, written};
use crate::support::*;

const TOKENS: &str = "{token: all}, {token: ours, namespace: shop}, {token: theirs, namespace: private}";
const ALL: [(&str, &str); 1] = [("Authorization", "Bearer all")];
const OURS: [(&str, &str); 1] = [("Authorization", "Bearer ours")];

/// What a route must do for a confined token.
enum Duty {
    /// It needs no token, and says only this.
    Says(&'static str),
    /// With each of these queries it hides what an unconfined token is shown.
    Hides(&'static [&'static str]),
    /// The same, for every relation.
    HidesRows,
    /// It takes this body for a pipeline of its own namespace only.
    Writes(fn(&str) -> Value),
    /// It clears the signs of a pipeline of its own namespace only.
    Acknowledges,
    /// It takes the order for a pipeline of its own namespace only. This metric then adds up to so much on each agent.
    Obeys(&'static str, Option<f64>),
}

const ROUTES: &[(&str, Duty)] = &[
    (
        "/",
        Duty::Hides(&[
            "",
            "?q=payroll",
            "?q=layoffs",
            "?status=trouble",
            "?status=suspect",
            "?namespace=private",
            "?view=incidents",
            "?view=incidents&q=payroll",
            "?pipeline=payroll",
            "?pipeline=private/payroll&range=24h",
            "?pipeline=orders",
            "?pipeline=afar",
        ]),
    ),
    (
        "/api/v1/report",
        Duty::Hides(&[
            "",
            "?local=true",
            "?pipeline=payroll",
            "?pipeline=orders",
            "?peer=full",
            "?peer=brief",
            "?peer=full&pipeline=payroll",
            "?peer=full&pipeline=orders",
            "?peer=full&pipeline=private/payroll",
        ]),
    ),
    ("/api/v1/discovery", Duty::Hides(&["", "?local=true"])),
    ("/metrics", Duty::Hides(&[""])),
    ("/api/v1/query", Duty::HidesRows),
    ("/api/v1/events", Duty::Writes(|pipeline| json(&written(pipeline, 1)))),
    ("/api/v1/acknowledge", Duty::Acknowledges),
    ("/v1/logs", Duty::Writes(otlp_log)),
    ("/v1/traces", Duty::Writes(otlp_span)),
    ("/healthz", Duty::Says("ok\n")),
    ("/readyz", Duty::Says("ready\n")),
    ("/api/v1/mute", Duty::Obeys("muted", Some(1.0))),
    ("/api/v1/unmute", Duty::Obeys("muted", Some(0.0))),
    ("/api/v1/forget", Duty::Obeys("runs_total", None)),
];

fn resource(pipeline: &str) -> Value {
    json!({"attributes": [{"key": "lagline.pipeline", "value": {"stringValue": pipeline}}]})
}

fn otlp_log(pipeline: &str) -> Value {
    let record = json!({"body": {"stringValue": written(pipeline, 1)}});
    json!({"resourceLogs": [{"resource": resource(pipeline), "scopeLogs": [{"logRecords": [record]}]}]})
}

fn otlp_span(pipeline: &str) -> Value {
    let now = jiff::Timestamp::now().as_nanosecond();
    let span = json!({
        "traceId": "1".repeat(32), "spanId": "2".repeat(16), "name": "storage",
        "startTimeUnixNano": (now - 1000).to_string(), "endTimeUnixNano": now.to_string(),
    });
    json!({"resourceSpans": [{"resource": resource(pipeline), "scopeSpans": [{"spans": [span]}]}]})
}

/// Everything that it names has the namespace in its name, so that a leak of any part shows.
fn busy_pipeline(namespace: &str, name: &str) -> String {
    let operator = json!({"id": 3, "address": [0, 1], "name": namespace, "arrangement": {"records": 1, "batches": 1}});
    let events = [
        json!({"lagline": "start", "run": namespace}),
        json!({"lagline": "written", "stream": format!("{namespace}_layoffs"), "count": 5, "run": namespace}),
        json!({"lagline": "span", "name": namespace, "duration_ms": 1}),
        json!({"lagline": "dataflow", "report": {"worker": 0, "operators": [operator]}}),
        json!({"lagline": "error", "code": namespace}),
        json!({"lagline": "loss", "stream": format!("{namespace}_layoffs")}),
        json!({"lagline": "end", "status": "failed", "run": namespace}),
    ];
    let line = |mut event: Value| {
        event["pipeline"] = format!("{namespace}/{name}").into();
        format!("{event}\n")
    };
    events.map(line).concat()
}

/// A central agent with a peer, each of which has both tenants' pipelines.
struct Shared {
    central: Agent,
    peer: Agent,
    sql_port: u16,
}

impl Shared {
    fn start() -> Shared {
        let files = "inputs: {files: [{paths: ['private*.log']}]}";
        let (peer, sql_port) = (Agent::start(&format!("cluster: {{node: far}}\n{files}")), free_port());
        let central = Agent::start(&format!(
            "{files}\nauth: {{tokens: [{TOKENS}]}}\ncluster: {{node: near, peers: ['{}'], timeout: 60s}}
sql: {{enabled: true, listen: '127.0.0.1:{sql_port}', timeout: 60s}}",
            peer.url("")
        ));
        for (agent, name) in [(&central, "payroll"), (&peer, "afar")] {
            append(&agent.path("private.log"), busy_pipeline("private", name) + &busy_pipeline("private", "orders"));
            assert_eq!(agent.post(busy_pipeline("shop", "orders"), &ALL).0, 200);
            agent.await_metric("runs_total", "failed", 3);
        }
        eventually(true, || central.get("/?view=incidents", &ALL).1.contains("afar"));
        Shared { central, peer, sql_port }
    }

    fn send(&self, route: &str, token: &str, body: &Value) -> (u16, String) {
        let request = http().post(self.central.url(route)).header("Authorization", format!("Bearer {token}"));
        let mut answer = request.content_type("application/json").send(body.to_string()).unwrap();
        (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
    }

    fn query_by_wire(&self, token: &str, sql: &str) -> Result<String, tokio_postgres::Error> {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let config = format!("host=127.0.0.1 port={} user=private dbname=private password={token}", self.sql_port);
            let (client, connection) = tokio_postgres::connect(&config, NoTls).await?;
            tokio::spawn(connection);
            let mut cells = Vec::new();
            for message in client.simple_query(sql).await? {
                if let SimpleQueryMessage::Row(row) = message {
                    cells.extend((0..row.len()).filter_map(|column| row.get(column)).map(str::to_owned));
                }
            }
            Ok(cells.join(" "))
        })
    }

    /// The asker's own words may come back to it.
    fn leaks(&self, answer: &str, asked: &str) -> Vec<&str> {
        let secrets = ["private", "payroll", "afar", "private_layoffs", "private.log", &self.peer.address];
        secrets.into_iter().filter(|secret| answer.contains(secret) && !asked.contains(secret)).collect()
    }

    fn assert_hides_rows(&self, query: impl Fn(&str, &str) -> String) {
        let relations: Vec<String> = manual_rows("sql.md", "## Relations").into_iter().map(|row| row.0).collect();
        // The unconfined token goes first, so that anything which is kept between queries would show.
        for (token, is_confined) in [("all", false), ("ours", true)] {
            let rows: String = relations.iter().map(|name| query(token, &format!("SELECT * FROM {name}"))).collect();
            assert!(rows.contains("shop_layoffs"));
            assert_eq!(self.leaks(&rows, "").is_empty(), is_confined, "{rows}");
        }
    }

    fn order(&self, route: &str) {
        let order = |pipeline: &str| self.send(route, "ours", &json!({"pipeline": pipeline, "for": "1h"})).0;
        let asked = ["private/payroll", "private/nothing", "payroll", "afar", "orders"];
        assert_eq!(asked.map(order), [403, 403, 404, 404, 200], "{route}");
    }

    fn assert_duty(&self, route: &str, duty: &Duty) {
        let central = &self.central;
        let posts = !matches!(duty, Duty::Says(_) | Duty::Hides(_));
        let other_method = http().delete(central.url(route)).header(OURS[0].0, OURS[0].1).call().unwrap();
        assert_eq!(other_method.headers()["allow"], if posts { "POST" } else { "GET,HEAD" }, "{route}");
        let stranger = if posts { self.send(route, "wrong", &json!({})) } else { central.get(route, &[]) };
        assert_eq!(stranger.0, if matches!(duty, Duty::Says(_)) { 200 } else { 401 }, "{route}");
        match duty {
            Duty::Says(words) => assert_eq!(central.get(route, &OURS).1, *words),
            Duty::Hides(queries) => {
                for query in *queries {
                    let address = format!("{route}{query}");
                    assert_ne!(self.leaks(&central.get(&address, &ALL).1, query), [""; 0], "{address}");
                    let (status, answer) = central.get(&address, &OURS);
                    assert!([200, 404].contains(&status), "{address}: {answer}");
                    assert_eq!(self.leaks(&answer, query), [""; 0], "{address}: {answer}");
                }
            }
            Duty::HidesRows => self.assert_hides_rows(|token, sql| {
                let (status, rows) = self.send(route, token, &json!({"sql": sql}));
                assert_eq!(status, 200, "{sql}: {rows}");
                rows
            }),
            Duty::Acknowledges => {
                self.order(route);
                for agent in [central, &self.peer] {
                    agent.await_metric("integrity", "suspect", 2);
                    assert_eq!(agent.metric("loss_since_timestamp_seconds", "shop"), None);
                }
            }
            Duty::Obeys(metric, sum) => {
                self.order(route);
                for agent in [central, &self.peer] {
                    eventually((route, *sum), || {
                        (route, agent.metric(metric, r#""orders",workload_namespace="shop""#))
                    });
                    assert_eq!(["muted", "runs_total"].map(|it| agent.metric(it, "private")), [Some(0.0), Some(2.0)]);
                }
                assert!(!central.get("/metrics", &[("Authorization", "Bearer theirs")]).1.contains("shop"));
            }
            Duty::Writes(body) => {
                let name = route.replace('/', "_");
                for pipeline in ["private/payroll", "private/planted"] {
                    assert_eq!(self.send(route, "ours", &body(pipeline)).0, 403, "{route}");
                }
                assert_eq!(self.send(route, "ours", &body(&name)).0, 200, "{route}");
                central.await_metric("pipeline_info", &format!("\"{name}\",workload_namespace=\"shop\""), 1);
            }
        }
    }
}

/// The first two cells of each row of a table that is generated from the code.
fn manual_rows(page: &str, heading: &str) -> Vec<(String, String)> {
    let page = std::fs::read_to_string(project_file("docs/reference").join(page)).unwrap();
    let lines = page.split_once(heading).unwrap().1.lines().skip_while(|line| !line.starts_with("| `"));
    let cells = |line: &str| {
        let (name, rest) = line.strip_prefix("| `")?.split_once("` | ")?;
        Some((name.to_owned(), rest.split(" |").next()?.to_owned()))
    };
    lines.map_while(cells).collect()
}

#[test]
fn no_route_or_port_shows_or_takes_anything_of_another_namespace() {
    let shared = Shared::start();
    let central = &shared.central;
    let served: BTreeSet<String> =
        serde_json::from_value(json(&central.get("/nothing", &[]).1)["routes"].clone()).unwrap();
    assert_eq!(served, ROUTES.iter().map(|(route, _)| (*route).to_owned()).collect(), "give each route a duty");
    let ports = manual_rows("config.md", "| Key | Type |").into_iter().filter(|(_, kind)| kind == "address");
    assert_eq!(ports.map(|(key, _)| key).collect::<Vec<_>>(), ["listen", "sql.listen"], "visit each port");
    assert!(central.get("/?view=other", &OURS).1.contains("must be incidents."), "visit each view");
    assert!(central.get("/api/v1/report?peer=other", &OURS).1.contains("`full` or `brief`\""), "ask as each peer");

    let theirs = || {
        let report = json(&central.get("/api/v1/report?local=true", &[("Authorization", "Bearer theirs")]).1);
        (report["input"].clone(), report["pipelines"].as_array().unwrap().len())
    };
    let before = theirs();
    shared.assert_hides_rows(|token, sql| shared.query_by_wire(token, sql).unwrap());
    ROUTES.iter().for_each(|(route, duty)| shared.assert_duty(route, duty));
    assert!(shared.query_by_wire("wrong", "SELECT 1").is_err());
    assert!(shared.query_by_wire("ours", "DELETE FROM streams").is_err());
    assert_eq!(theirs(), before);
}

#[test]
fn a_confined_scrape_tells_nothing_of_the_agent_and_is_served_to_nobody_else() {
    let agent = Agent::start(&format!("state_dir: state\nauth: {{tokens: [{TOKENS}]}}"));
    agent.post(written("shop/orders", 1) + &written("private/payroll", 2), &ALL);
    agent.await_metric("records_committed_total", "", 3);
    for format in ["text/plain", "application/openmetrics-text"] {
        let scrape = |token: &str| agent.get("/metrics", &[("Authorization", token), ("Accept", format)]).1;
        let scrapes = ["Bearer ours", "Bearer all", "Bearer theirs"].map(scrape);
        let shown = scrapes.each_ref().map(|text| ["orders", "payroll"].map(|name| text.contains(name)));
        assert_eq!(shown, [[true, false], [true, true], [false, true]]);
        let others = scrapes[0].lines().filter(|line| !line.starts_with('#') && !line.contains("namespace=\"shop\""));
        let names: Vec<_> = others.filter_map(|line| line.split(['{', ' ']).next()).collect();
        assert_eq!(names, ["lagline_epoch", "lagline_ready", "lagline_hung", "lagline_build_info"]);
    }
}

#[test]
fn the_metrics_need_a_token_only_where_there_are_tenants_to_keep_apart() {
    let tenant = "tokens: [{token: ours, namespace: shop}]";
    for (auth, status, warns) in
        [("tokens: [{token: all}]", 200, false), (&format!("open: true, {tenant}"), 200, false), (tenant, 401, true)]
    {
        let agent = Agent::start(&format!("auth: {{{auth}}}"));
        assert_eq!((agent.get("/metrics", &[]).0, agent.log().contains("no scrape shows the whole")), (status, warns));
    }
}

#[test]
fn a_peers_words_cannot_forge_a_line_of_the_log() {
    use std::io::{BufRead, BufReader, Write};
    let peer = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let agent = Agent::start(&format!("cluster: {{peers: ['http://{}'], timeout: 120s}}", peer.local_addr().unwrap()));
    let mut call = peer.accept().unwrap().0;
    BufReader::new(&call).lines().find(|line| line.as_ref().unwrap().is_empty());
    let body = json!({"error": "a\nERROR forged\r\u{1b}[2J\u{2028}"}).to_string();
    call.write_all(format!("HTTP/1.1 500 \r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes()).unwrap();
    eventually(true, || agent.log().contains("forged"));
    assert!(agent.log().contains("a\\nERROR forged\\r\\u{1b}[2J\\u{2028}\n"), "{}", agent.log());
}
