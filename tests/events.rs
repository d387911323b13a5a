use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::agent::{Agent, written};
use crate::support::*;

#[test]
fn a_request_is_applied_whole_or_not_at_all_and_once() {
    let agent = Agent::start("limits: {request_bytes: 2000, pipelines: 2}");
    let refusals: [(Vec<u8>, u16, &str); 6] = [
        (
            (written("a", 1000) + "\n{\"lagline\":\"lag\",\"pipeline\":\"a\"}").into(),
            400,
            "line 3: `seconds` is missing",
        ),
        (format!("[{}, {{\"lagline\":\"start\"}}]", written("a", 1000)).into(), 400, "item 2: `pipeline` is missing"),
        (written("a", 1000).repeat(100).into(), 413, "limit of 2000 bytes"),
        (gzip(written("a", 1000).repeat(1000).as_bytes()), 413, "limit of 2000 bytes"),
        (gzip(written("a", 1000).as_bytes())[..30].into(), 400, "gzip"),
        (["a", "b", "c"].map(|name| written(name, 1000)).concat().into(), 413, "limits.pipelines"),
    ];
    for (body, status, cause) in refusals {
        let answer = agent.post(body, &[("Idempotency-Key", "k")]);
        assert!(answer.0 == status && answer.1.contains(cause), "{answer:?}");
    }
    for _ in 0..2 {
        assert_eq!(agent.post(written("a", 1), &[("Idempotency-Key", "k")]).0, 200);
    }
    assert_eq!(agent.post(gzip(written("a", 10).as_bytes()), &[("Content-Encoding", "gzip")]).0, 200);
    assert_eq!(agent.post(format!("\u{feff}[\n{}]", written("a", 100)), &[]).0, 200);
    agent.await_metric("records_committed_total", "", 111);
}

#[test]
fn a_web_page_cannot_reach_a_loopback_agent() {
    let agent = Agent::start("");
    assert_eq!(agent.post(written("a", 1), &[("Origin", "https://example.com")]).0, 403);
    assert_eq!(agent.post(written("a", 1), &[("Origin", "http://127.0.0.1:1")]).0, 403);
    assert_eq!(agent.get("/api/v1/report", &[("Host", "example.com")]).0, 403);
    assert_eq!(agent.get("/", &[("Host", "localhost:1"), ("Origin", "http://localhost:1")]).0, 200);
}

#[test]
fn a_token_can_be_confined_to_a_namespace() {
    let agent = Agent::start("auth: {tokens: [{token: all}, {token: team, namespace: data}]}");
    let (all, team) = ([("Authorization", "Bearer all")], [("Authorization", "Bearer team")]);
    assert_eq!(
        ["/", "/api/v1/report", "/metrics", "/healthz"].map(|route| agent.get(route, &[]).0),
        [401, 401, 401, 200]
    );
    assert_eq!(agent.post(written("a", 1), &[("Authorization", "Bearer wrong")]).0, 401);
    assert_eq!(agent.get("/", &[("Authorization", "Basic OmFsbA==")]).0, 200);
    assert_eq!(agent.post(written("other/a", 1), &team).0, 403);
    assert_eq!([agent.post(written("other/a", 1), &all).0, agent.post(written("a", 2), &team).0], [200, 200]);
    agent.await_metric("records_committed_total", "workload_namespace=\"data\"", 2);
    let visible = |token| json(&agent.get("/api/v1/report", token).1)["pipelines"].as_array().unwrap().len();
    assert_eq!([visible(&all), visible(&team)], [2, 1]);
    let lines = |token| json(&agent.get("/api/v1/report", token).1)["input"]["lines"].clone();
    assert_eq!([lines(&all), lines(&team)], [2, 1]);
}

#[test]
fn a_namespaces_keys_are_its_own_and_last_through_the_journal_and_the_snapshot() {
    let tokens = "auth: {tokens: [{token: a, namespace: a}, {token: b, namespace: b}]}";
    let mut agent = Agent::start(&format!("state_dir: state\n{tokens}"));
    let is_repeated = |agent: &Agent, token: &str| {
        let headers = [("Authorization", &*format!("Bearer {token}")), ("Idempotency-Key", "k")];
        json(&agent.post(written("p", 1), &headers).1)["repeated"].clone()
    };
    assert_eq!(is_repeated(&agent, "a"), false);
    agent.terminate();
    agent.launch();
    assert_eq!(is_repeated(&agent, "b"), false);
    agent.crash_and_restart();
    assert_eq!(["a", "b"].map(|token| is_repeated(&agent, token)), [true, true]);
}

#[test]
fn one_namespace_cannot_take_all_uploads_or_sql_connections() {
    let sql = format!("127.0.0.1:{}", free_port());
    let agent = Agent::start(&format!(
        "auth: {{tokens: [{{token: a, namespace: a}}, {{token: b, namespace: b}}]}}
limits: {{request_bytes: 1024}}\nsql: {{enabled: true, listen: '{sql}'}}"
    ));
    let mut held = Vec::new();
    let mut connect = |address: &str, said: &[u8]| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(said).unwrap();
        held.push_mut(stream).try_clone().unwrap()
    };
    let unfinished = "POST /api/v1/events HTTP/1.1\r\nAuthorization: Bearer a\r\nContent-Length: 1024\r\n\r\n";
    for _ in 0..4 {
        connect(&agent.address, (unfinished.to_owned() + &"\n".repeat(1000)).as_bytes());
    }
    let post = |token: &str| agent.post(written("p", 1), &[("Authorization", &format!("Bearer {token}"))]).0;
    eventually(429, || post("a"));
    assert_eq!(post("b"), 200);

    let mut logs_in = |token: u8| {
        let mut stream = connect(&sql, b"\0\0\0\x10\0\x03\0\0user\0x\0\0");
        let mut answer = [0; 9];
        stream.read_exact(&mut answer).unwrap();
        stream.write_all(&[b'p', 0, 0, 0, 6, token, 0]).unwrap();
        stream.read_exact(&mut answer).unwrap();
        answer[0] == b'R'
    };
    assert_eq!((0..16).filter(|_| logs_in(b'a')).count(), 8);
    assert!(logs_in(b'b'));
}

#[test]
fn at_the_limit_on_connections_only_the_namespace_with_the_most_loses_any() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let files = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: files, maximum: files }).unwrap();
    let agent = Agent::start("auth: {tokens: [{token: a, namespace: a}, {token: b, namespace: b}]}");
    let body = written("p", 1);
    let begin = |token: &str| {
        let mut stream = TcpStream::connect(&agent.address).unwrap();
        let headers =
            format!("Authorization: Bearer {token}\r\nExpect: 100-continue\r\nContent-Length: {}", body.len());
        stream.write_all(format!("POST /api/v1/events HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
        stream
    };
    let admitted = |mut stream: TcpStream| {
        stream.read_exact(&mut [0; b"HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
        stream
    };
    let [mut spared, mut oldest] = ["b", "a"].map(begin).map(admitted);
    // A hundred fit into the listener's backlog.
    let hundred = |_| (0..100).map(|_| begin("a")).collect::<Vec<_>>().into_iter().map(admitted);
    let _crowd: Vec<TcpStream> = (0..11).flat_map(hundred).collect();
    assert!(matches!(oldest.read(&mut [0]), Ok(0) | Err(_)));
    spared.write_all(body.as_bytes()).unwrap();
    let mut status = [0; 12];
    spared.read_exact(&mut status).unwrap();
    assert_eq!(text(&status), "HTTP/1.1 200");
}

#[test]
fn metrics_keep_names_apart_leave_out_the_unknown_and_are_gzipped_on_request() {
    let agent = Agent::start("");
    agent.post(
        written("db1", 1).replace("\"s\"", "\"0x\"")
            + &written("db10", 2).replace("\"s\"", "\"x\"")
            + &written("q\"\n\\", 4),
        &[],
    );
    agent.await_metric("records_committed_total", r#"{pipeline="db10",stream="x"}"#, 2);
    assert_eq!(agent.metric("records_committed_total", r#"pipeline="q\"\n\\""#), Some(4.0));
    assert_eq!([agent.metric("lag_seconds", ""), agent.metric("bytes_committed_total", "")], [None, None]);
    let zipped = http()
        .get(agent.url("/metrics"))
        .header("Accept-Encoding", "br, gzip")
        .call()
        .unwrap()
        .body_mut()
        .read_to_vec()
        .unwrap();
    let mut plain = String::new();
    flate2::read::GzDecoder::new(&zipped[..]).read_to_string(&mut plain).unwrap();
    assert!(plain.contains("lagline_build_info"));
}
