//! A central agent and its peers, on loopback.

use std::net::TcpListener;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::agent::{Agent, written};
use crate::support::*;

fn node(name: &str, more: &str) -> Agent {
    Agent::start(&format!(
        "state_dir: state\ncluster: {{node: {name}}}\ninputs: {{files: [{{paths: ['*.log']}}]}}\n{more}"
    ))
}

fn central(peers: &[String], cluster: &str, more: &str) -> Agent {
    Agent::start(&format!(
        "sql: {{enabled: true, timeout: 60s}}\ncluster: {{node: central, peers: {}, timeout: 60s, {cluster}}}\n{more}",
        json!(peers)
    ))
}

fn ask(agent: &Agent, arguments: &[&str]) -> String {
    stdout_of(lagline().env("LAGLINE_AGENT", agent.url("")).args(arguments))
}

fn rows(agent: &Agent, sql: &str) -> Value {
    json(&ask(agent, &["query", "--json", sql]))["rows"].clone()
}

fn event(pipeline: &str, mut event: Value) -> String {
    event["pipeline"] = pipeline.into();
    format!("{event}\n")
}

#[test]
fn three_agents_give_one_view_while_a_pipeline_moves_and_an_agent_dies() {
    let mut nodes = ["a", "b", "c"].map(|name| node(name, "pipelines: {'*': {lag_fresh_for: 1h}}"));
    let central = central(&nodes.each_ref().map(|node| node.url("")), "", "pipelines: {shop/orders: {expect: true}}");
    let work = |node: &Agent, pipeline: &str, count: u64, lag: u64| {
        append(
            &node.path("a.log"),
            written(pipeline, count) + &event(pipeline, json!({"lagline": "lag", "seconds": lag})),
        );
    };
    let sql = "SELECT pipeline, p.status, p.lag_seconds, p.committed, exact, node \
        FROM pipelines p JOIN nodes USING (pipeline) WHERE gives_status ORDER BY pipeline";
    let fleet = || rows(&central, sql);
    work(&nodes[0], "shop/orders", 100, 1);
    work(&nodes[2], "shop/users", 7, 2);
    eventually(json!([["orders", "ok", 1.0, 100, 1, "a"], ["users", "ok", 2.0, 7, 1, "c"]]), fleet);

    append(&nodes[0].path("a.log"), event("shop/orders", json!({"lagline": "service", "status": "stopped"})));
    eventually(json!("silent"), || fleet()[0][1].clone());
    work(&nodes[1], "shop/orders", 20, 3);
    eventually(json!(["orders", "ok", 3.0, 120, 1, "b"]), || fleet()[0].clone());
    assert_eq!(
        rows(&central, "SELECT node, committed FROM nodes WHERE pipeline = 'orders'"),
        json!([["a", 100], ["b", 20]])
    );
    assert!(ask(&central, &["discover"]).contains("a.log on b as shop/orders"));
    assert!(!central.metrics().contains("users") && central.metric("records_committed_total", "").is_none());

    nodes[2].process = None;
    eventually(json!([["orders", "ok", 3.0, 120, 1, "b"], ["users", "unknown", null, 7, 0, "c"]]), fleet);
    assert_eq!(rows(&central, "SELECT node FROM peers WHERE NOT answered"), json!([["c"]]));
    // A call that the kill broke off fails in other words.
    eventually(true, || central.report()["peers"].to_string().contains("Connection refused"));
    for shown in [ask(&central, &["status"]), ask(&central, &["discover"]), central.get("/", &[]).1] {
        assert!(shown.contains(&format!("c ({}): Connection refused", nodes[2].url(""))), "{shown}");
    }

    work(&nodes[2], "shop/users", 1, 2);
    nodes[2].launch();
    eventually(json!(["users", "ok", 2.0, 8, 1, "c"]), || fleet()[1].clone());
    eventually(true, || central.get("/?pipeline=users", &[]).1.contains("peak 2s"));
}

#[test]
fn peers_that_hang_refuse_or_are_something_else_are_listed_and_each_agent_counts_once() {
    let (good, frozen, locked) = (node("good", ""), node("frozen", ""), node("locked", "auth: {tokens: [{token: t}]}"));
    good.post(written("p", 5), &[]);
    frozen.process.as_ref().unwrap().signal(Signal::STOP);
    let mut central = Agent::prepare("");
    let by_name = format!("dns+{}", good.url("").replace("127.0.0.1", "localhost"));
    let others = [
        good.url(""),
        good.url("/elsewhere"),
        good.url("").replace("127.0.0.1", "localhost"),
        frozen.url(""),
        locked.url(""),
    ];
    let peers = [&others[..], &[by_name, central.url("")]].concat();
    central.configure(&format!("cluster: {{peers: {}, timeout: 3s}}", json!(peers)));
    central.launch();
    central.post(written("p", 1), &[]);
    let expected = [
        "401 Unauthorized: set cluster.token to a token that it accepts",
        "404 Not Found: there is no such route",
        "answered",
        "no answer within 3s",
    ];
    eventually(expected.map(str::to_owned).to_vec(), || {
        let peers = central.report()["peers"].as_array().unwrap().clone();
        let mut errors: Vec<_> =
            peers.iter().map(|peer| peer["error"].as_str().unwrap_or("answered").to_owned()).collect();
        errors.sort();
        errors
    });
    eventually(json!(6), || central.pipeline("p")["records"]["committed"].clone());
    assert_eq!(json(&central.get("/api/v1/report?local=true", &[]).1)["pipelines"][0]["records"]["committed"], 1);

    central.configure("");
    eventually((Value::Null, json!(1)), || {
        (central.report()["peers"].clone(), central.pipeline("p")["records"]["committed"].clone())
    });
}

#[test]
fn a_namespaces_token_stays_confined() {
    let peer = node("a", "auth: {tokens: [{token: shared}]}");
    append(&peer.path("a.log"), written("data/ours", 1) + &written("private/theirs", 1));
    let absent = TcpListener::bind("127.0.0.1:0").unwrap();
    let peers = [peer.url(""), format!("http://{}", absent.local_addr().unwrap())];
    let central = central(&peers, "token: shared", "auth: {tokens: [{token: all}, {token: team, namespace: data}]}");
    let seen = |token: &str| {
        let bearer = format!("Bearer {token}");
        let routes = [
            "/",
            "/?q=theirs",
            "/?view=incidents",
            "/?pipeline=their",
            "/api/v1/report",
            "/api/v1/report?peer=full",
            "/api/v1/discovery",
        ];
        let sql = "SELECT pipeline FROM nodes UNION SELECT address FROM peers";
        let queried =
            stdout_of(lagline().env("LAGLINE_AGENT", central.url("")).env("LAGLINE_TOKEN", token).args(["query", sql]));
        routes.map(|route| central.get(route, &[("Authorization", &bearer)]).1).concat() + &queried
    };
    eventually(true, || seen("all").contains("private/theirs"));
    let confined = seen("team");
    assert!(confined.contains("data/ours") && confined.contains("1 peer did not answer"));
    assert!(!confined.contains("private") && !confined.contains(&peer.address) && !confined.contains(&peers[1]));
}

#[test]
fn a_peer_that_is_too_large_gives_its_pipelines_without_their_streams() {
    let peer = node("a", "");
    peer.post(
        (0..500).map(|stream| written("p", 1).replace("\"s\"", &format!("\"s{stream}\""))).collect::<String>(),
        &[],
    );
    let central = central(&[peer.url("")], "memory_bytes: 40000", "");
    let sql = "SELECT committed, (SELECT count(*) FROM streams), (SELECT brief FROM peers) FROM pipelines";
    eventually(json!([[500, 0, 1]]), || rows(&central, sql));
    assert!(ask(&central, &["status"]).contains("past cluster.memory_bytes"));
}
