//! `POST /v1/logs` and `POST /v1/traces`.

use std::process::Command;

use opentelemetry_proto::tonic::collector::logs::v1::{ExportLogsServiceRequest, ExportLogsServiceResponse};
use prost::Message;
use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::*;

const JSON: (&str, &str) = ("content-type", "application/json");
const PROTOBUF: (&str, &str) = ("content-type", "application/x-protobuf");
const WRITTEN: &str = r#"{"lagline": "written", "stream": "s", "count": 10}"#;

fn send(agent: &Agent, route: &str, body: impl AsRef<[u8]>, headers: &[(&str, &str)]) -> (u16, Vec<u8>) {
    let request = headers.iter().fold(http().post(agent.url(route)), |request, pair| request.header(pair.0, pair.1));
    let mut answer = request.send(body.as_ref()).unwrap();
    let status = answer.status().as_u16();
    assert_eq!(answer.headers().contains_key("retry-after"), [429, 503].contains(&status));
    (status, answer.body_mut().read_to_vec().unwrap())
}

fn send_json(agent: &Agent, route: &str, body: &Value) -> (u16, Value) {
    let (status, answer) = send(agent, route, body.to_string(), &[JSON]);
    (status, json(&text(&answer)))
}

#[track_caller]
fn deliver(agent: &Agent, body: &Value) {
    let route = if body["resourceLogs"].is_null() { "/v1/traces" } else { "/v1/logs" };
    assert_eq!(send_json(agent, route, body), (200, json!({})));
}

fn now() -> u64 {
    jiff::Timestamp::now().as_nanosecond() as u64
}

fn attributes(pairs: &[(&str, &str)]) -> Value {
    pairs.iter().map(|(key, value)| json!({"key": key, "value": {"stringValue": value}})).collect()
}

fn record(line: &str) -> Value {
    json!({"timeUnixNano": now().to_string(), "body": {"stringValue": line}})
}

fn group(resource: &[(&str, &str)], records: impl IntoIterator<Item = Value>) -> Value {
    let records: Value = records.into_iter().collect();
    json!({"resource": {"attributes": attributes(resource)}, "scopeLogs": [{"logRecords": records}]})
}

fn logs(service: &str, records: impl IntoIterator<Item = Value>) -> Value {
    json!({"resourceLogs": [group(&[("service.name", service)], records)]})
}

fn protobuf(logs: &Value) -> Vec<u8> {
    serde_json::from_value::<ExportLogsServiceRequest>(logs.clone()).unwrap().encode_to_vec()
}

/// Its times are in milliseconds after `began`. A parent of 0 is none.
fn span(began: u64, name: &str, [id, parent]: [u8; 2], [start, end]: [u64; 2]) -> Value {
    json!({
        "traceId": format!("{began:032x}"), "spanId": format!("{id:016x}"), "parentSpanId": format!("{parent:016x}"),
        "name": name, "startTimeUnixNano": began + start * 1_000_000, "endTimeUnixNano": began + end * 1_000_000,
    })
}

fn traces(spans: &[Value]) -> Value {
    let resource = json!({"attributes": attributes(&[("service.name", "traced")])});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]})
}

fn self_millis<const N: usize>(agent: &Agent, pipeline: &str, phases: [&str; N]) -> [Option<u64>; N] {
    let scrape = agent.metrics();
    phases.map(|phase| {
        let labels = [format!("pipeline=\"{pipeline}\""), format!("phase=\"{phase}\"")];
        let mut lines = scrape.lines().filter(|line| line.starts_with("lagline_phase_duration_seconds_sum"));
        let line = lines.find(|line| labels.iter().all(|label| line.contains(label)))?;
        Some((line.rsplit_once(' ')?.1.parse::<f64>().ok()? * 1000.0).round() as u64)
    })
}

/// What does not depend on when the log is read.
fn counts(pipeline: &Value) -> Value {
    ["system", "records", "batches", "phases", "errors"].iter().map(|key| pipeline[key].clone()).collect()
}

fn analyzed(path: &std::path::Path) -> Value {
    counts(&json(&stdout_of(lagline().args(["analyze", "--json"]).arg(path)))["pipelines"][0])
}

#[test]
fn a_forwarded_log_counts_as_its_file_does_through_retries_and_kills() {
    // Each needs what earlier lines said: the units of a release, the open run, and the start of a traceback.
    for path in [
        "tests/fixtures/powersync/mongo-json.cri.log",
        "tests/fixtures/powersync/mongo-text-v1.23.log",
        "agent/core/tests/fixtures/meltano/traceback-loader-failed.log",
    ] {
        let mut agent = Agent::start("state_dir: state\nsnapshot_interval: 1h");
        let log = std::fs::read_to_string(project_file(path)).unwrap();
        let lines: Vec<&str> = log.lines().collect();
        for (index, batch) in lines.chunks(lines.len().div_ceil(6)).enumerate() {
            let raw = |line: &&str| json!({"observedTimeUnixNano": now(), "body": {"stringValue": line}});
            let request = logs("sync", batch.iter().map(raw));
            let (body, kind) = match index % 3 {
                0 => (request.to_string().into_bytes(), JSON),
                1 => (protobuf(&request), PROTOBUF),
                _ => (gzip(&protobuf(&request)), PROTOBUF),
            };
            assert_eq!(send(&agent, "/v1/logs", &body, &[kind]).0, 200);
            agent.crash_and_restart();
            if index % 2 == 0 {
                assert_eq!(send(&agent, "/v1/logs", &body, &[kind]).0, 200);
            }
        }
        eventually(analyzed(&project_file(path)), || counts(&agent.report()["pipelines"][0]));
    }
}

#[test]
fn no_line_reaches_the_state_directory() {
    let mut agent = Agent::start("state_dir: state\nerrors: {show_text: true}");
    let lines = [
        r#"{"type": "RECORD", "record": {"stream": "s", "emitted_at": 1, "data": {"card": "SECRET"}}}"#,
        r#"{"lagline": "error", "code": "E", "message": "SECRET"}"#,
        "plain SECRET",
    ];
    let unfinished = json!({"body": {"stringValue": "2026-01-01T00:00:00Z stdout P SECRET"}});
    deliver(&agent, &logs("p", lines.map(record).into_iter().chain([unfinished])));
    agent.crash_and_restart();
    assert_eq!(agent.pipeline("p")["records"]["emitted"], 1);
    for file in std::fs::read_dir(agent.path("state")).unwrap().flatten() {
        assert!(!text(&std::fs::read(file.path()).unwrap()).contains("SECRET"), "{file:?}");
    }
}

#[test]
fn the_resource_names_the_pipeline_and_a_body_has_many_forms() {
    let agent = Agent::start("");
    let named = r#"{"lagline": "written", "pipeline": "own", "count": 10}"#;
    let pod = [("k8s.namespace.name", "shop"), ("k8s.pod.name", "sync-1"), ("k8s.container.name", "main")];
    let odd = json!([
        {"key": "a", "value": {"arrayValue": { }}}, {"key": "b", "value": {"kvlistValue": {}}},
        {"key": "c", "value": {"doubleValue": "NaN"}}, {"key": "d", "value": {}},
    ]);
    let fields = json!([{"key": "lagline", "value": {"stringValue": "written"}}, {"key": "count", "value": {"doubleValue": 10.0}}]);
    let forms = [
        json!({"body": {"stringValue": format!("{WRITTEN}\r\n{WRITTEN}\n")}, "attributes": odd, "later": 1}),
        json!({"body": {"kvlistValue": {"values": fields}}}),
        json!({"body": {"stringValue": "flushed"}, "attributes": fields}),
        json!({"body": {"stringValue": WRITTEN}, "attributes": fields}),
        json!({"body": {"stringValue": "{count} rows flushed"}, "attributes": fields}),
        json!({"body": {"stringValue": r#"{"msg": "flushed"}"#}, "attributes": fields}),
        json!({"body": {"kvlistValue": {"values": attributes(&[("msg", "flushed")])}}, "attributes": fields}),
        json!({"body": {"stringValue": r#"{"lagline": "heartbeat"}"#}, "attributes": fields}),
        json!({}),
    ];
    let groups = [
        group(&[("service.name", "forms")], forms),
        group(&[("service.name", "a/b"), ("service.namespace", "team")], [record(WRITTEN), record(named)]),
        group(&[("service.name", "unused"), ("lagline.pipeline", "cdc/forced")], [record(named)]),
        group(
            &[pod[0], pod[1], pod[2], ("service.name", "unknown_service:x"), ("k8s.deployment.name", "sync")],
            [record(WRITTEN)],
        ),
        group(&[("service.name", "web")], [record("GET /")]),
    ];
    deliver(&agent, &json!({"resourceLogs": groups}));
    let expected = json!([
        ["cdc", "forced", 10],
        [null, "forms", 90],
        ["shop", "sync", 10],
        ["team", "a-b", 10],
        ["team", "own", 10]
    ]);
    let row = |it: &Value| json!([it["workload_namespace"], it["name"], it["records"]["committed"]]);
    eventually(expected, || agent.report()["pipelines"].as_array().unwrap().iter().map(row).collect());
    assert_eq!(agent.pipeline("sync")["workload_pod"], "sync-1");
    let found = stdout_of(lagline().args(["discover", "--agent", &agent.url("")]));
    assert!(found.contains("otlp pod sync-1, container main as shop/sync"), "{found}");
}

#[test]
fn spans_give_self_times_in_any_order_and_through_a_kill() {
    let mut agent = Agent::start("state_dir: state");
    let began = now() - 60_000_000_000;
    deliver(&agent, &traces(&[span(began, "changestream", [2, 1], [0, 100])]));
    agent.crash_and_restart();
    let rest = traces(&[
        span(began, "batch", [1, 0], [0, 1000]),
        span(began, "processing", [3, 1], [150, 1000]),
        span(began, "storage:flush", [4, 3], [300, 1000]),
        span(began, "cleanup", [5, 1], [990, 3000]),
        // Another trace, with the same ids and a loop.
        span(began + 1, "ring", [1, 2], [0, 0]),
        span(began + 1, "ring", [2, 1], [0, 0]),
    ]);
    deliver(&agent, &rest);
    deliver(&agent, &rest);
    agent.crash_and_restart();
    let phases = ["batch", "changestream", "processing", "storage", "cleanup"];
    assert_eq!(self_millis(&agent, "traced", phases), [50, 100, 150, 700, 2010].map(Some));

    let (status, answer) = send_json(&agent, "/v1/traces", &traces(&[span(began, "backwards", [1, 0], [5, 4])]));
    assert_eq!((status, &answer["partialSuccess"]["rejectedSpans"]), (200, &json!("1")));
}

#[test]
fn spans_that_lagline_exported_do_not_come_back_in() {
    let mut agent = Agent::prepare("");
    agent.configure(&format!("otlp: {{endpoint: '{}', protocol: http/protobuf}}", agent.url("")));
    agent.launch();
    deliver(&agent, &traces(&[span(now() - 1_000_000_000, "storage", [1, 0], [0, 250])]));
    agent.await_metric("spans_total", "exported", 1);
    // Once this shows, so does all that came before it.
    deliver(&agent, &logs("later", [record(WRITTEN)]));
    agent.await_metric("records_committed_total", "", 10);
    assert_eq!(self_millis(&agent, "traced", ["storage"]), [Some(250)]);
}

#[test]
fn records_out_of_order_make_the_count_inexact() {
    let agent = Agent::start("");
    let aged =
        |seconds: u64| json!({"timeUnixNano": now() - seconds * 1_000_000_000, "body": {"stringValue": WRITTEN}});
    for (age, total, is_exact) in [(60, 10, true), (30, 20, true), (45, 30, false)] {
        deliver(&agent, &logs("p", [aged(age)]));
        agent.await_metric("records_committed_total", "", total);
        assert_eq!(agent.pipeline("p")["records"]["exact"], is_exact);
    }
    assert!(agent.get("/api/v1/discovery", &[]).1.contains("out of order"));
}

#[test]
fn records_that_are_sent_again_in_other_batches_are_skipped_or_make_the_count_inexact() {
    let mut agent = Agent::start("state_dir: state");
    let began = now() - 60_000_000_000;
    // Each record is given by its millisecond.
    let cases: [(&str, [Vec<u64>; 3], u64, bool); 11] = [
        ("longer", [vec![1, 2], vec![1, 2, 3], vec![4]], 40, true),
        ("smaller", [vec![1, 2, 3, 4], vec![1, 2], vec![3, 4, 5]], 50, true),
        ("slow", [vec![1, 5000], vec![1, 5000, 9000], vec![9001]], 40, true),
        ("twins", [vec![1, 1, 2], vec![2, 2, 3], vec![3]], 70, false),
        ("threads", [vec![1, 4], vec![3], vec![2, 5]], 50, true),
        ("single", [vec![1], vec![1, 2], vec![3]], 40, false),
        ("joined", [vec![1, 2, 1, 2], vec![3], vec![4]], 60, false),
        ("split", [(0..100).collect(), (0..30).collect(), (30..101).collect()], 1010, true),
        ("long", [(0..300).collect(), (0..301).collect(), vec![301]], 6020, false),
        ("early", [(0..300).collect(), (0..30).collect(), vec![301]], 3310, false),
        ("late", [(0..300).collect(), (100..301).collect(), vec![301]], 3020, true),
    ];
    let at = |milli: &u64| json!({"timeUnixNano": began + milli * 1_000_000, "body": {"stringValue": WRITTEN}});
    for round in 0..3 {
        cases.iter().for_each(|(name, batches, ..)| deliver(&agent, &logs(name, batches[round].iter().map(at))));
        agent.crash_and_restart();
    }
    for (name, _, committed, is_exact) in cases {
        let records = &agent.pipeline(name)["records"];
        assert_eq!((&records["committed"], &records["exact"]), (&json!(committed), &json!(is_exact)), "{name}");
    }
}

#[test]
fn a_log_without_times_on_its_records_is_exact_only_while_no_line_can_have_been_read_again() {
    let agent = Agent::start("");
    let began = now() / 1_000_000_000 - 1000;
    let timed = |seconds: std::ops::Range<u64>| -> Vec<String> {
        seconds.map(|second| json!({"lagline": "written", "count": 10, "time": began + second}).to_string()).collect()
    };
    let plain = |lines: usize| vec![WRITTEN.to_owned(); lines];
    for (name, is_observed, batches, is_exact) in [
        ("onward", true, [timed(0..300), timed(300..600)], true),
        ("again", true, [timed(0..50), timed(0..50)], false),
        ("far", true, [timed(0..300), timed(0..10)], false),
        ("twins", true, [plain(3), timed(0..1)], true),
        ("timeless", true, [plain(1), plain(1)], false),
        ("retried", false, [plain(1), plain(1)], false),
    ] {
        let mut observed = now();
        for lines in &batches {
            let raw = |line| {
                observed += 1;
                json!({"observedTimeUnixNano": if is_observed { observed } else { 0 }, "body": {"stringValue": line}})
            };
            deliver(&agent, &logs(name, lines.iter().map(raw)));
        }
        agent.await_metric("records_committed_total", name, 10 * batches.concat().len() as u64);
        assert_eq!(agent.pipeline(name)["records"]["exact"], is_exact, "{name}");
    }
}

#[test]
fn a_resend_of_a_log_that_has_been_forgotten_makes_the_count_inexact() {
    let agent = Agent::start("metrics: {retention: 1s}\npipelines: {p: {expect: true}}");
    let first = record(WRITTEN);
    for (records, total, is_exact) in
        [(vec![first.clone()], 10, true), (vec![record(WRITTEN)], 20, true), (vec![first, record(WRITTEN)], 40, false)]
    {
        deliver(&agent, &logs("p", records));
        agent.await_metric("records_committed_total", "", total);
        eventually(false, || agent.get("/api/v1/discovery", &[]).1.contains("otlp"));
        assert_eq!(agent.pipeline("p")["records"]["exact"], is_exact);
    }
}

#[test]
fn every_form_that_the_json_mapping_allows_is_taken() {
    let agent = Agent::start("");
    let odd = json!([
        {"value": {"stringValue": "no key"}}, {}, {"key": null, "value": null},
        {"key": "a", "value": {"bytesValue": "_-8"}}, {"key": "b", "value": {"kvlistValue": {"values": [{}]}}},
        {"key": "c", "value": {"arrayValue": {"values": null}}}, {"key": "d", "value": {"stringValue": null}},
        {"key": "e", "value": {"arrayValue": {"values": [{}, {"intValue": "1"}]}}},
    ]);
    let unpadded = "eyJsYWdsaW5lIjogIndyaXR0ZW4iLCAiY291bnQiOiAxMH0";
    let mut request = logs(
        "p",
        [
            json!({"body": {"stringValue": WRITTEN}, "attributes": null, "traceId": null, "severityText": null}),
            json!({"body": {"stringValue": WRITTEN}, "severityNumber": "9", "flags": "1", "timeUnixNano": null}),
            json!({"body": {"bytesValue": unpadded}, "attributes": odd, "droppedAttributesCount": "2"}),
        ],
    );
    request["resourceLogs"][0]["resource"]["entityRefs"] = json!([{"type": "service"}]);
    deliver(&agent, &request);
    let mut root = span(now() - 1_000_000_000, "storage", [1, 0], [0, 250]);
    (root["parentSpanId"], root["kind"], root["status"]) = (Value::Null, json!("1"), json!({"code": "1"}));
    deliver(&agent, &traces(&[root]));
    for nothing in [json!({}), json!({"resourceLogs": null})] {
        assert_eq!(send_json(&agent, "/v1/logs", &nothing), (200, json!({})));
    }
    agent.await_metric("records_committed_total", "", 30);
    eventually([Some(250)], || self_millis(&agent, "traced", ["storage"]));
}

#[test]
fn what_decoders_remember_stops_at_a_share_of_the_budget_for_forwarded_logs_and_files_alike() {
    let mut agent = Agent::start(
        "state_dir: state\nlimits: {state_bytes: 4000000, state_bytes_per_namespace: 2000000}
inputs: {files: [{paths: ['*.log'], pipeline: filed}]}",
    );
    let name = "x".repeat(200);
    let summary = |streams: usize| {
        let stream = format!("  \"streamName\" : \"{name}\",\n");
        "2026-01-01 10:23:26 platform > sync summary: {\n".to_owned() + &stream.repeat(streams)
    };
    let operator = |id| {
        let event = json!({"Operates": {"id": id, "addr": [0, id], "name": name}});
        format!("{}\n", json!({"worker": 0, "elapsed_ns": 1, "stream": "timely", "event": event}))
    };
    let send_log = |agent: &Agent, namespace, service: &str, pod: usize, text: &str| {
        let resource = [("service.namespace", namespace), ("service.name", service), ("host.name", &pod.to_string())];
        deliver(agent, &json!({"resourceLogs": [group(&resource, [record(text)])]}));
    };
    // It is heavier than any one log of the flood.
    send_log(&agent, "other", "spared", 0, &summary(1500));
    for pod in 0..4 {
        send_log(&agent, "a", "summaries", pod, &summary(1000));
        send_log(&agent, "b", "operators", pod, &(0..500).map(operator).collect::<String>());
    }
    append(&agent.path("big.log"), summary(6000));
    let rest =
        "  \"status\" : \"completed\",\n  \"totalStats\" : {\"recordsEmitted\" : 7, \"recordsCommitted\" : 7}\n}";
    for pipeline in ["summaries", "operators", "filed"] {
        let labels = format!("pipeline=\"{pipeline}\"");
        eventually(true, || agent.metrics().lines().any(|line| line.contains(&labels) && line.contains("state_limit")));
    }
    agent.crash_and_restart();
    send_log(&agent, "other", "spared", 0, rest);
    send_log(&agent, "a", "summaries", 9, WRITTEN);
    agent.await_metric("records_committed_total", "", 17);
    assert_eq!(["spared", "summaries"].map(|name| agent.pipeline(name)["records"]["exact"].clone()), [true, false]);
}

#[test]
fn a_stack_trace_that_ends_a_log_is_reported() {
    let agent = Agent::start("");
    let log = std::fs::read_to_string(project_file("agent/core/tests/fixtures/connect/task-failed.log")).unwrap();
    let resource = [("service.name", "worker"), ("lagline.format", "connect")];
    deliver(&agent, &json!({"resourceLogs": [group(&resource, log.lines().take(2).map(record))]}));
    eventually(true, || agent.metric("errors_total", "RecordTooLargeException").is_some());
    assert!(agent.pipeline("worker").is_null());
}

#[test]
fn what_is_bad_is_refused_by_name_and_the_rest_counts() {
    let agent = Agent::start("limits: {request_bytes: 1000000, pipelines: 1}");
    let empty_records =
        format!(r#"{{"resourceLogs": [{{"scopeLogs": [{{"logRecords": [{}{{}}]}}]}}]}}"#, "{},".repeat(50_000));
    let cases: [(Vec<u8>, &[_], u16, &str); 12] = [
        (b"{}".into(), &[("content-type", "text/plain")], 415, "Content-Type must be"),
        (b"{}".into(), &[JSON, ("content-encoding", "zstd")], 415, "gzip"),
        (b"[]".into(), &[JSON], 400, "not a JSON object"),
        (br#"{"resourceLogs": [{"#.into(), &[JSON], 400, "not complete JSON"),
        (br#"{"resourceLogs": "SECRET"}"#.into(), &[JSON], 400, "does not allow, at line 1"),
        (b"\x0a\x05a".into(), &[PROTOBUF], 400, "not OTLP"),
        (gzip(b"{}")[..12].into(), &[JSON], 400, "gzip data is damaged"),
        (gzip(&[b' '; 1_000_001]), &[JSON], 413, "limits.request_bytes"),
        (protobuf(&json(&empty_records)), &[PROTOBUF], 413, "smaller batches"),
        (empty_records.into(), &[JSON], 413, "smaller batches"),
        (protobuf(&logs("p", [record(&"\n".repeat(500_000))])), &[PROTOBUF], 413, "smaller batches"),
        (Vec::new(), &[PROTOBUF], 200, ""),
    ];
    for (body, headers, status, cause) in cases {
        let answer = send(&agent, "/v1/logs", body, headers);
        let message = match headers[0] {
            PROTOBUF => tonic_types::Status::decode(&answer.1[..]).unwrap().message,
            _ => json(&text(&answer.1))["message"].to_string(),
        };
        assert!(answer.0 == status && message.contains(cause) && !message.contains("SECRET"), "{cause}: {message}");
    }
    let partly = [
        (group(&[("service.name", "p")], [record(r#"{"lagline": "lag"}"#)]), "`seconds` is missing"),
        (group(&[("service.name", "second")], [record(WRITTEN)]), "too many pipelines"),
        (group(&[], [record(WRITTEN)]), "`pipeline` is missing"),
        (group(&[("lagline.format", "xml")], [record(WRITTEN)]), "`lagline.format` must be one of"),
    ];
    for (bad, cause) in partly {
        let request = json!({"resourceLogs": [group(&[("service.name", "p")], [record(WRITTEN)]), bad]});
        let (status, answer) = send(&agent, "/v1/logs", protobuf(&request), &[PROTOBUF]);
        let partial = ExportLogsServiceResponse::decode(&answer[..]).unwrap().partial_success.unwrap();
        assert!(
            status == 200 && partial.rejected_log_records == 1 && partial.error_message.contains(cause),
            "{partial:?}"
        );
    }
    agent.await_metric("records_committed_total", "", 40);
}

#[test]
fn past_the_limit_on_logs_those_of_no_use_are_forgotten_first() {
    let agent = Agent::start("");
    deliver(&agent, &logs("p", [record(WRITTEN)]));
    let others: Value = (0..5000).map(|n| group(&[("service.name", &format!("web-{n}"))], [record("GET /")])).collect();
    deliver(&agent, &json!({"resourceLogs": others}));
    deliver(&agent, &logs("p", [record(WRITTEN)]));
    agent.await_metric("records_committed_total", "", 20);
    assert_eq!(agent.pipeline("p")["records"]["exact"], true);
    assert!(json(&agent.get("/api/v1/discovery", &[]).1).as_array().unwrap().len() <= 4096);
}

#[test]
fn a_flood_of_logs_costs_only_its_own_namespace_and_counts_once_through_a_kill() {
    let mut agent = Agent::start("state_dir: state");
    let of = |namespace, pod: u32| {
        let pod = pod.to_string();
        group(&[("service.namespace", namespace), ("service.name", namespace), ("host.name", &pod)], [record(WRITTEN)])
    };
    deliver(&agent, &json!({"resourceLogs": [of("quiet", 0)]}));
    let flood = json!({"resourceLogs": (0..5000).map(|pod| of("flood", pod)).collect::<Value>()});
    // The kill comes between two pieces, unless the scrapes are too slow to see one.
    let (request, body) = (http().post(agent.url("/v1/logs")).header(JSON.0, JSON.1), flood.to_string());
    let first = std::thread::spawn(move || drop(request.send(body)));
    eventually(true, || agent.metric("records_committed_total", "flood").is_some());
    agent.process = None;
    first.join().unwrap();
    agent.launch();
    deliver(&agent, &flood);
    deliver(&agent, &json!({"resourceLogs": [of("quiet", 0)]}));
    agent.await_metric("records_committed_total", "", 50_020);
    assert_eq!(["quiet", "flood"].map(|name| agent.pipeline(name)["records"]["exact"].clone()), [true, false]);
}

#[test]
fn a_token_confines_what_is_sent_to_its_namespace() {
    let agent = Agent::start("auth: {tokens: [{token: all}, {token: ours, namespace: shop}]}");
    let ask = |token: &str, groups: &[Value]| {
        let body = json!({"resourceLogs": groups}).to_string();
        let (status, answer) = send(&agent, "/v1/logs", body, &[JSON, ("authorization", token)]);
        (status, json(&text(&answer))["partialSuccess"]["rejectedLogRecords"].clone())
    };
    let of = |key, value| group(&[("service.name", "p"), (key, value)], [record(WRITTEN)]);
    assert_eq!(ask("Bearer wrong", &[of("a", "b")]).0, 401);
    assert_eq!(send_json(&agent, "/v1/traces", &json!({})).0, 401);
    assert_eq!(ask("Bearer ours", &[of("k8s.namespace.name", "bank")]).0, 403);
    assert_eq!(ask("Bearer ours", &[of("lagline.pipeline", "bank/p")]).0, 403);
    let named = group(&[], [record(r#"{"lagline": "written", "pipeline": "bank/p"}"#)]);
    assert_eq!(ask("Bearer ours", &[of("a", "b"), of("service.namespace", "bank"), named]), (200, json!("2")));
    agent.await_metric("records_committed_total", "workload_namespace=\"shop\"", 10);
    assert!(!agent.metrics().contains("bank"));
}

#[test]
#[cfg(target_os = "linux")]
fn on_a_full_disk_a_request_is_refused_and_its_retry_counts_once() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let mut agent = Agent::start("state_dir: state");
    let (pid, usual) = (Pid::from_child(&agent.process.as_ref().unwrap().0), getrlimit(Resource::Fsize));
    prlimit(Some(pid), Resource::Fsize, Rlimit { current: Some(0), ..usual }).unwrap();
    let requests = ["a", "b"].map(|service| logs(service, [record(WRITTEN)]));
    requests.iter().for_each(|request| assert_eq!(send_json(&agent, "/v1/logs", request).0, 503));
    prlimit(Some(pid), Resource::Fsize, usual).unwrap();
    requests.iter().for_each(|request| eventually(200, || send_json(&agent, "/v1/logs", request).0));
    agent.crash_and_restart();
    assert_eq!(agent.metric("records_committed_total", ""), Some(20.0));
}

#[test]
#[ignore = "needs the OpenTelemetry SDK for Python"]
fn the_python_sdk_sends_logs_and_spans() {
    let log = fixture("powersync/mongo-json-pgstorage.log");
    for compression in ["none", "gzip"] {
        let mut agent = Agent::start("state_dir: state\nauth: {tokens: [{token: ours, namespace: shop}]}");
        let mut sdk = Command::new(required("LAGLINE_TEST_CLIENTS_PYTHON"));
        sdk.env_clear().arg(project_file("tests/clients/otel_sdk.py")).arg(&log);
        sdk.env("OTEL_EXPORTER_OTLP_ENDPOINT", agent.url("")).env("OTEL_EXPORTER_OTLP_COMPRESSION", compression);
        stdout_of(sdk.env("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20ours"));
        agent.configure("state_dir: state");
        agent.crash_and_restart();

        assert_eq!(counts(&agent.pipeline("forwarded")), analyzed(&log));
        let orders = agent.pipeline("orders");
        let records = ["emitted", "committed", "pending", "exact"].map(|key| orders["records"][key].clone());
        assert_eq!(json!(records), json!([150, 144, 6, true]));
        let phases = ["batch", "changestream", "processing", "storage"];
        assert_eq!(self_millis(&agent, "orders", phases), [500, 1000, 1500, 7000].map(Some));
        assert_eq!(orders["workload_namespace"], "shop");
        // Only a tree whose root has come is weighed, and these have their parent in another process.
        assert!(orders["bottleneck"]["shares"]["storage"].as_f64() > Some(0.5), "{}", orders["bottleneck"]);
    }
}
