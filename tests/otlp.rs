use std::sync::Arc;
use std::time::Duration;

use crate::job::is_running;
use crate::support::agent::{Agent, written};
use crate::support::collector::{Collector, Reply, attribute};
use crate::support::otelcol::OtelCollector;
use crate::support::*;

const PROTOCOLS: [&str; 2] = ["http/protobuf", "grpc"];

/// Two spans.
fn batch(pipeline: &str, storage_ms: u32) -> String {
    format!("{{\"lagline\":\"batch\",\"pipeline\":\"{pipeline}\",\"phases_ms\":{{\"storage\":{storage_ms}}}}}\n")
}

/// A request that timed out would be sent again, and its spans would arrive twice.
fn agent_sending_to(port: u16, protocol: &str, more: &str) -> Agent {
    Agent::start(&format!(
        "inputs: {{files: [{{paths: [a.log]}}]}}\notlp: {{endpoint: 'http://127.0.0.1:{port}', protocol: {protocol}, timeout: 2m, {more}}}"
    ))
}

/// Follows a real excerpt until SIGTERM, and checks the spans that reach `collector` by way of `port`.
fn check_excerpt(port: u16, protocol: &str, collector: &Collector) {
    let mut agent = agent_sending_to(port, protocol, "");
    std::fs::copy(fixture("powersync/mongo-json.cri.log"), agent.path("a.log")).unwrap();
    agent.post(batch("other", 5), &[]);
    agent.terminate();
    eventually(3 + 13 + 1 + 2, || collector.spans().len());
    let spans: Vec<_> =
        collector.spans().into_iter().filter(|(service, _)| service == "powersync-a").map(|(_, span)| span).collect();
    let ids: std::collections::HashSet<_> = spans.iter().map(|span| &span.span_id).collect();
    assert_eq!(ids.len(), 17);
    assert!(spans.iter().all(|span| span.trace_id.len() == 16 && span.span_id.len() == 8));
    let root =
        spans.iter().find(|span| attribute(&span.attributes, "lagline.changes").is_some_and(|n| n == "500")).unwrap();
    let children: Vec<_> =
        spans.iter().filter(|span| span.parent_span_id == root.span_id && span.trace_id == root.trace_id).collect();
    let micros: Vec<_> = children
        .iter()
        .map(|span| (span.name.as_str(), (span.end_time_unix_nano - span.start_time_unix_nano) / 1000))
        .collect();
    assert_eq!(
        micros,
        [
            ("changestream", 27_300_205),
            ("source_checkpoint", 29_871),
            ("evaluate", 361_237),
            ("processing", 74_359),
            ("storage", 17_536_174)
        ]
    );
    assert!(root.parent_span_id.is_empty() && root.name == "batch");
    assert_eq!(root.end_time_unix_nano, BATCH_END);
    assert_eq!(
        (children[0].start_time_unix_nano, children[4].end_time_unix_nano),
        (root.start_time_unix_nano, BATCH_END)
    );
    assert!(children.windows(2).all(|pair| pair[0].end_time_unix_nano == pair[1].start_time_unix_nano));
}

/// The `timestamp` of that batch's line.
const BATCH_END: u64 = 1_798_175_994_147_000_000;

#[test]
fn spans_keep_their_times_and_are_flushed_at_shutdown() {
    for protocol in PROTOCOLS {
        let collector = Collector::start(&[]);
        check_excerpt(collector.port, protocol, &collector);
        let encoding = if protocol == "grpc" { "grpc-encoding" } else { "content-encoding" };
        assert!(collector.state.lock().unwrap().received.iter().any(|request| request.headers.contains_key(encoding)));
    }
}

#[test]
#[ignore = "needs the OpenTelemetry Collector"]
fn spans_pass_through_the_real_collector() {
    for protocol in PROTOCOLS {
        let collector = Collector::start(&[]);
        let (_real, port) = OtelCollector::forwarding(protocol, &format!("http://127.0.0.1:{}", collector.port));
        check_excerpt(port, protocol, &collector);
    }
}

#[test]
fn retries_and_partial_success_follow_the_rules() {
    for (protocol, temporary, permanent) in [("http/protobuf", 503, 500), ("grpc", 14, 3)] {
        let collector =
            Collector::start(&[Reply::Fail(temporary, Some(1)), Reply::Reject(1), Reply::Fail(permanent, None)]);
        let agent = agent_sending_to(collector.port, protocol, "headers: {x-key: abc}");
        for rejected in [1, 3] {
            agent.post(batch("p", 5), &[]);
            agent.await_metric("spans_total", "rejected", rejected);
        }
        assert_eq!(agent.metric("spans_total", "exported"), Some(1.0));
        let log = agent.log();
        assert!(log.contains("refused 1 of 2 spans: the stated reason"), "{log}");
        assert_eq!(log.lines().filter(|line| line.ends_with(": the stated reason")).count(), 3, "{log}");
        let received = &collector.state.lock().unwrap().received;
        assert_eq!((received.len(), &received[0].request), (3, &received[1].request));
        assert_eq!(received[0].headers["x-key"], "abc");
        assert!(
            protocol == "grpc" || received[1].at - received[0].at >= Duration::from_secs(1),
            "Retry-After is honoured"
        );
    }
}

#[test]
fn a_dead_collector_costs_only_counted_spans() {
    let port = free_port();
    let agent = agent_sending_to(port, "http/protobuf", "queue_spans: 100, spans_per_second: 100000");
    append(&agent.path("a.log"), batch("p", 5).repeat(3000) + &written("p", 7));
    agent.await_metric("records_committed_total", "", 7);
    let collector = Collector::start_at(port, &[], None);
    agent.await_metric("spans_queued", "", 0);
    let arrived = collector.spans().len() as f64;
    assert!((100.0..=200.0).contains(&arrived));
    assert_eq!(
        [agent.metric("spans_total", "exported"), agent.metric("spans_total", "shed")],
        [Some(arrived), Some(6000.0 - arrived)]
    );
}

/// One batch of each of so many pipelines.
fn batches(pipelines: usize) -> String {
    (0..pipelines).map(|number| batch(&format!("p{number}"), 5)).collect()
}

#[test]
fn a_distant_collector_gets_every_span_of_a_thousand_pipelines() {
    for protocol in PROTOCOLS {
        let collector = Collector::start(&[]);
        collector.state.lock().unwrap().delay = Duration::from_millis(100);
        let agent = agent_sending_to(collector.port, protocol, "");
        assert_eq!(agent.post(batches(1000), &[]).0, 200);
        eventually(true, || collector.state.lock().unwrap().received.len() >= 1000);
        let spans = collector.spans();
        let services: std::collections::HashSet<_> = spans.iter().map(|(service, _)| service).collect();
        assert_eq!((spans.len(), services.len()), (2000, 1000), "{}", agent.log());
    }
}

#[test]
fn a_collector_that_goes_on_taking_spans_gets_more_than_five_seconds_at_shutdown() {
    let collector = Collector::start(&[Reply::Accept, Reply::Fail(503, Some(6))]);
    collector.state.lock().unwrap().delay = Duration::from_millis(500);
    let mut agent = agent_sending_to(collector.port, "http/protobuf", "");
    // Only spans that it takes after the engine has ended show that it goes on, so it is held until then.
    let held = collector.state.lock().unwrap();
    agent.post(batches(2), &[]);
    let threads = format!("/proc/{}/task/*/comm", agent.process.as_ref().unwrap().0.id());
    let names = || glob::glob(&threads).unwrap().flatten().flat_map(std::fs::read_to_string);
    std::thread::scope(|scope| {
        scope.spawn(|| agent.terminate());
        eventually(false, || names().any(|name| name == "engine\n"));
        drop(held);
    });
    assert_eq!(collector.spans().len(), 4, "{}", agent.log());
}

#[test]
fn a_pause_that_one_request_is_asked_for_holds_for_every_pipeline() {
    let collector = Collector::start(&[Reply::Fail(429, Some(2)); 12]);
    let agent = agent_sending_to(collector.port, "http/protobuf", "");
    agent.post(batches(10), &[]);
    agent.await_metric("spans_total", "exported", 20);
    // After the first ten, only one request tries again until it gets through.
    let times: Vec<_> = collector.state.lock().unwrap().received.iter().map(|request| request.at).collect();
    assert_eq!(times.len(), 12 + 10);
    assert!(times[10..13].windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_secs(2)), "{times:?}");
    assert_eq!(agent.log().matches("will keep trying").count(), 1, "{}", agent.log());
}

#[test]
fn the_cap_keeps_the_slow_and_the_failed() {
    let collector = Collector::start(&[]);
    let agent = agent_sending_to(collector.port, "http/protobuf", "spans_per_second: 1");
    agent.post(
        batch("p", 5).repeat(100) + &batch("p", 5000) + r#"{"lagline":"end","pipeline":"p","status":"failed"}"#,
        &[],
    );
    agent.await_metric("spans_total", "exported", 10 + 2 + 1);
    assert_eq!(agent.metric("spans_total", "capped"), Some(190.0));
    let (_, run) = collector.spans().pop().unwrap();
    assert_eq!((run.name.as_str(), run.status.unwrap().code), ("run", 2));
}

#[test]
fn tls_with_a_private_ca_is_set_by_the_standard_variables() {
    let mut params = rcgen::CertificateParams::default();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    params.distinguished_name.push(rcgen::DnType::CommonName, "private CA");
    let ca = rcgen::CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    let certificate = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &ca).unwrap();
    #[allow(deprecated, reason = "there is one provider")]
    let tls = rustls::ServerConfig::builder().with_no_client_auth();
    let tls = Arc::new(
        tls.with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap()).unwrap(),
    );
    for (protocol, trusted) in [("http/protobuf", true), ("grpc", true), ("http/protobuf", false)] {
        let collector = Collector::start_at(free_port(), &[], Some(tls.clone().into()));
        let mut agent = Agent::prepare("");
        std::fs::write(agent.path("ca.pem"), ca.pem()).unwrap();
        agent.env = vec![
            ("OTEL_EXPORTER_OTLP_ENDPOINT", format!("https://127.0.0.1:{}", collector.port)),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", protocol.to_owned()),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", if protocol == "grpc" { "none" } else { "gzip" }.to_owned()),
        ];
        agent.env.extend(trusted.then(|| ("OTEL_EXPORTER_OTLP_CERTIFICATE", "ca.pem".to_owned())));
        agent.launch();
        agent.post(batch("p", 5), &[]);
        eventually(true, || if trusted { collector.spans().len() == 2 } else { agent.log().contains("UnknownIssuer") });
    }
}

#[test]
fn analyze_sends_the_same_ids_each_time() {
    let collector = Collector::start(&[]);
    for _ in 0..2 {
        stdout_of(
            lagline()
                .args(["analyze", "--otlp", &format!("http://127.0.0.1:{}", collector.port)])
                .arg(fixture("powersync/mongo-json.cri.log")),
        );
    }
    let spans = collector.spans();
    assert_eq!((spans.len(), &spans[..18]), (36, &spans[18..]));
}

#[test]
fn a_variable_that_cannot_be_used_stops_nothing() {
    let collector = Collector::start(&[]);
    let mut agent =
        Agent::prepare(&format!("otlp: {{endpoint: 'http://127.0.0.1:{}', metrics: true}}", collector.port));
    let bad = [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "10s"),
        ("OTEL_RESOURCE_ATTRIBUTES", "cluster"),
    ];
    agent.env = bad.map(|(name, value)| (name, value.to_owned())).into();
    agent.launch();
    agent.post(batch("p", 5), &[]);
    eventually(2, || collector.spans().len());
    assert!(bad.iter().all(|(name, _)| agent.log().matches(name).count() == 1), "{}", agent.log());
}

#[test]
fn a_job_appears_inside_the_trace_of_its_scheduler() {
    let collector = Collector::start(&[]);
    let agent = agent_sending_to(collector.port, "http/protobuf", "");
    let record = r#"{"type":"RECORD","stream":"users","record":{}}"#;
    let job = |command: &str, traceparent: &str, program: &str| {
        let mut job = lagline();
        job.args([command, "--pipeline", command, "--agent", &agent.url(""), "--", "sh", "-c", program]);
        let input = format!("{record}\n{{\"type\":\"STATE\",\"value\":{{\"n\":1}}}}\n");
        run_once_heard(job.env("TRACEPARENT", traceparent), input.as_bytes(), is_running(&agent, command))
    };
    let traceparent = format!("00-{}-{}-01", "ab".repeat(16), "cd".repeat(8));
    job("wrap", &traceparent, r#"cat >/dev/null; echo '{"n":1}'"#);
    assert_eq!(
        text(&job("exec", &traceparent, "cat >/dev/null; echo $TRACEPARENT; exit 3").stdout).trim(),
        traceparent
    );
    eventually(2, || collector.spans().iter().filter(|(_, span)| span.name == "run").count());
    let spans = collector.spans();
    let find = |service: &str, name: &str| &spans.iter().find(|it| it.0 == service && it.1.name == name).unwrap().1;
    for (service, name) in [("wrap", "batch"), ("wrap", "commit"), ("exec", "error")] {
        let (run, child) = (find(service, "run"), find(service, name));
        assert_eq!((&run.trace_id[..], &run.parent_span_id[..]), (&[0xab; 16][..], &[0xcd; 8][..]));
        assert_eq!((&child.trace_id, &child.parent_span_id), (&run.trace_id, &run.span_id));
        assert!(service == "exec" || attribute(&child.attributes, "lagline.stream").unwrap() == "users");
    }
    assert_eq!(find("exec", "run").status.as_ref().unwrap().message, "process: crashed (exit_3)");

    let output = job("exec", "nonsense", "cat >/dev/null");
    assert!(output.status.success() && text(&output.stderr).contains("TRACEPARENT: expected"));
}

#[test]
fn a_run_keeps_its_trace_through_a_restart() {
    let collector = Collector::start(&[]);
    let mut agent =
        Agent::start(&format!("state_dir: state\notlp: {{endpoint: 'http://127.0.0.1:{}'}}", collector.port));
    agent.post(r#"{"lagline":"start","pipeline":"p"}"#.to_owned() + "\n" + &batch("p", 5), &[]);
    eventually(2, || collector.spans().len());
    agent.terminate();
    agent.launch();
    agent.post(batch("p", 5) + r#"{"lagline":"end","pipeline":"p","status":"completed"}"#, &[]);
    eventually(5, || collector.spans().len());
    let spans = collector.spans();
    let run = &spans[4].1;
    assert!(run.name == "run" && spans.iter().all(|(_, span)| span.trace_id == run.trace_id));
    assert_eq!(spans.iter().filter(|(_, span)| span.parent_span_id == run.span_id).count(), 2);
}
