//! Metrics that are pushed over OTLP, and exemplars in a scrape.

use std::collections::{BTreeMap, BTreeSet};

use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::{NumberDataPoint, number_data_point};
use serde_json::{Value, json};

use crate::support::agent::{Agent, written};
use crate::support::collector::{Collector, Reply, attribute};
use crate::support::otelcol::OtelCollector;
use crate::support::prometheus::Prometheus;
use crate::support::*;

const OPEN_METRICS: [(&str, &str); 1] = [("accept", "application/openmetrics-text; version=1.0.0")];
const COMMITTED: &str = "lagline_records_committed_total";
const ODD_STREAM: &str = "a \"quoted\"\\ näme,\nin two lines";

fn pushing_to(url: &str, more: &str) -> String {
    format!("state_dir: state\notlp: {{metrics: true, metrics_endpoint: '{url}', metrics_interval: 100ms, {more}}}")
}

fn post(agent: &Agent, events: Value) {
    let line = |event: &Value| {
        let mut event = event.clone();
        event["pipeline"] = json!("data/p");
        format!("{event}\n")
    };
    assert_eq!(agent.post(events.as_array().unwrap().iter().map(line).collect::<String>(), &[]).0, 200);
}

/// A run that has ended, so that none of its figures moves with the clock.
fn post_a_run(agent: &Agent) {
    post(
        agent,
        json!([
            {"lagline": "start"},
            {"lagline": "records", "stream": ODD_STREAM, "stream_namespace": "public", "count": 5, "bytes": 700},
            {"lagline": "checkpoint", "id": 1},
            {"lagline": "batch", "count": 5, "phases_ms": {"processing": 0.25, "storage": 4200}},
            {"lagline": "batch", "phases_ms": {"storage": 1_000_000}},
            {"lagline": "commit", "id": 1},
            {"lagline": "error", "code": "slow", "harmless": true},
            {"lagline": "end", "status": "completed"},
        ]),
    );
    agent.await_metric("runs_total", "completed", 1);
}

/// Every point of a counter or a gauge that was pushed, oldest first.
fn points(collector: &Collector, name: &str) -> Vec<NumberDataPoint> {
    let state = collector.state.lock().unwrap();
    let scopes = state.pushes.iter().flat_map(|push| &push.resource_metrics).flat_map(|it| &it.scope_metrics);
    let metrics = scopes.flat_map(|scope| &scope.metrics).filter(|metric| metric.name == name);
    metrics
        .flat_map(|metric| match metric.data.clone().unwrap() {
            Data::Sum(sum) if sum.is_monotonic && sum.aggregation_temporality == 2 => sum.data_points,
            Data::Gauge(gauge) => gauge.data_points,
            other => panic!("{other:?}"),
        })
        .collect()
}

/// The value of a pipeline's latest point, unless that ended its series, and its start.
fn latest(collector: &Collector, name: &str, pipeline: &str) -> Option<(f64, u64)> {
    let is_its = |point: &NumberDataPoint| attribute(&point.attributes, "pipeline").unwrap() == pipeline;
    let point = points(collector, name).into_iter().rfind(is_its).filter(|point| point.flags == 0)?;
    assert!(point.start_time_unix_nano <= point.time_unix_nano);
    let Some(number_data_point::Value::AsDouble(value)) = point.value else { panic!("{point:?}") };
    Some((value, point.start_time_unix_nano))
}

#[test]
fn a_counter_keeps_its_start_through_a_crash() {
    for protocol in ["http/protobuf", "grpc"] {
        let collector = Collector::start(&[]);
        let url = format!("http://127.0.0.1:{}", collector.port);
        let mut agent = Agent::start(&pushing_to(&url, &format!("protocol: {protocol}")));
        let start_at = |pipeline: &str, count: f64| {
            eventually(Some(count), || latest(&collector, COMMITTED, pipeline).map(|it| it.0));
            latest(&collector, COMMITTED, pipeline).unwrap().1
        };
        agent.post(written("p", 7), &[]);
        let start = start_at("p", 7.0);
        agent.crash_and_restart();
        agent.post(written("p", 2) + &written("later", 1), &[]);
        assert!(start > 0 && start_at("p", 9.0) == start && start_at("later", 1.0) > start);
        assert_eq!(collector.spans(), []);
    }
}

#[test]
fn a_series_ends_when_its_value_is_no_longer_known() {
    let collector = Collector::start(&[]);
    let mut agent = Agent::start(&pushing_to(&format!("http://127.0.0.1:{}", collector.port), ""));
    let cause = || latest(&collector, "lagline_cause", "p").is_some();
    post(&agent, json!([{"lagline": "error", "code": "x"}, {"lagline": "end", "status": "failed"}]));
    eventually(true, cause);
    assert_eq!(points(&collector, "lagline_records_committed_total"), []);
    post(&agent, json!([{"lagline": "start"}, {"lagline": "written"}, {"lagline": "end", "status": "completed"}]));
    eventually(false, cause);

    post(&agent, json!([{"lagline": "written", "count": 41}]));
    agent.terminate();
    let last: Vec<_> = points(&collector, COMMITTED).into_iter().rev().take(2).map(|it| (it.flags, it.value)).collect();
    let total = Some(number_data_point::Value::AsDouble(42.0));
    assert_eq!(last, [(1, total), (0, total)]);
}

#[test]
fn pushes_outlast_an_outage_and_are_split() {
    let port = free_port();
    let agent = Agent::start(&pushing_to(&format!("http://127.0.0.1:{port}"), ""));
    agent.post((0..60).map(|number| written(&format!("p{number}"), 3)).collect::<String>(), &[]);
    agent.await_metric("records_committed_total", "", 180);
    eventually(true, || agent.log().contains("cannot push metrics"));
    let collector = Collector::start_at(port, &[Reply::Fail(503, Some(1)), Reply::Fail(400, None)], None);
    eventually(true, || (0..60).all(|number| latest(&collector, COMMITTED, &format!("p{number}")).is_some()));
    assert!(agent.log().contains("refused 1000 of 1000 metric points: HTTP 400 Bad Request: the stated reason"));
}

#[test]
fn metrics_with_nowhere_to_go_are_refused() {
    for (otlp, message) in [
        ("metrics: true", "otlp.metrics needs otlp.endpoint"),
        ("metrics_endpoint: 'http://127.0.0.1:1'", "otlp.metrics_endpoint needs `otlp.metrics: true`"),
    ] {
        let output = Agent::prepare(&format!("otlp: {{{otlp}}}")).command().output().unwrap();
        assert!(output.status.code() == Some(2) && text(&output.stderr).contains(message), "{output:?}");
    }
}

/// Each series, by its name and its sorted labels.
type Samples = BTreeMap<BTreeMap<String, String>, f64>;

/// These go on changing while nothing happens.
fn is_steady(labels: &BTreeMap<String, String>) -> bool {
    !["epoch", "snapshot_", "stream_lag_"].iter().any(|word| labels["__name__"].contains(word))
}

fn samples_of(scrape: &str) -> Samples {
    let sample = |line: &str| {
        let (series, value) = line.split(" # ").next().unwrap().rsplit_once(' ').unwrap();
        let (name, mut rest) = series.split_once('{').unwrap_or((series, ""));
        let mut labels = BTreeMap::from([("__name__".to_owned(), name.to_owned())]);
        while let Some((label, quoted)) = rest.split_once('=') {
            // A label's value is escaped as a JSON string may be.
            let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
            labels.insert(label.to_owned(), strings.next().unwrap().unwrap());
            rest = &quoted[strings.byte_offset() + 1..];
        }
        (labels, value.parse().unwrap())
    };
    scrape.lines().filter(|line| !line.starts_with('#')).map(sample).filter(|(labels, _)| is_steady(labels)).collect()
}

fn differences(stored: &Samples, scraped: &Samples) -> Vec<String> {
    // VictoriaMetrics keeps about twelve digits of a value that is not whole.
    let is_same =
        |labels| stored.get(labels).zip(scraped.get(labels)).is_some_and(|(a, b)| (a - b).abs() <= b.abs() * 1e-11);
    let different = stored.keys().chain(scraped.keys()).filter(|labels| !is_same(*labels));
    different.map(|it| format!("{it:?}: {:?} against {:?}", stored.get(it), scraped.get(it))).collect()
}

#[test]
fn both_text_formats_hold_the_same_series() {
    let collector = Collector::start(&[]);
    let agent = Agent::start(&format!("otlp: {{endpoint: 'http://127.0.0.1:{}'}}", collector.port));
    post_a_run(&agent);
    eventually(true, || samples_of(&agent.get("/metrics", &OPEN_METRICS).1) == samples_of(&agent.metrics()));
    let open = agent.get("/metrics", &OPEN_METRICS).1;
    assert!(open.ends_with("\n# EOF\n") && open.contains("# TYPE lagline_records_committed counter\n"));
    assert_eq!(open.matches(" # {trace_id=").count(), 4, "{open}");
    assert!(!agent.metrics().contains("trace_id"));
}

#[test]
#[ignore = "needs VictoriaMetrics"]
fn metrics_pushed_to_victoria_metrics_equal_the_scrape() {
    let (folder, address) = (tempfile::TempDir::new().unwrap(), format!("127.0.0.1:{}", free_port()));
    let mut store = std::process::Command::new(required("LAGLINE_TEST_VICTORIA_METRICS"));
    store.current_dir(&folder).args(["-storageDataPath=data", &format!("-httpListenAddr={address}")]);
    store.args(["-search.latencyOffset=0s", "-search.disableCache"]).stderr(std::process::Stdio::null());
    let _store = Process::start(&mut store);
    let get =
        |route: &str| http().get(format!("http://{address}{route}")).call().ok()?.body_mut().read_to_string().ok();
    eventually(true, || get("/health").is_some());
    let stored = || -> Samples {
        get("/internal/force_flush");
        let answer = json(&get("/api/v1/query?query=%7Binstance!%3D%22%22%7D&step=5m").unwrap());
        let sample = |series: &Value| {
            let mut labels: BTreeMap<String, String> = serde_json::from_value(series["metric"].clone()).unwrap();
            labels.retain(|label, _| !["instance", "service.name", "service.instance.id"].contains(&label.as_str()));
            (labels, series["value"][1].as_str().unwrap().parse().unwrap())
        };
        answer["data"]["result"]
            .as_array()
            .unwrap()
            .iter()
            .map(sample)
            .filter(|(labels, _)| is_steady(labels))
            .collect()
    };
    let mut agent = Agent::start(&pushing_to(&format!("http://{address}/opentelemetry"), ""));
    post(&agent, json!([{"lagline": "error", "code": "x"}, {"lagline": "end", "status": "failed"}]));
    eventually(true, || stored().keys().any(|labels| labels["__name__"] == "lagline_cause"));
    post_a_run(&agent);
    agent.await_metric("runs_total", "", 2);
    eventually(None, || agent.metric("cause", ""));
    eventually(Vec::<String>::new(), || differences(&stored(), &samples_of(&agent.metrics())));
    assert!(stored().len() > 100 && !agent.log().contains("refused"), "{}", agent.log());
    agent.terminate();
    eventually(Samples::new(), stored);
}

#[test]
#[ignore = "needs Prometheus 3"]
fn metrics_pushed_to_prometheus_equal_the_scrape() {
    let (prometheus, url) = Prometheus::receiving("");
    let stored = || -> Samples {
        let sample = |series: Value| {
            let mut labels: BTreeMap<String, String> = serde_json::from_value(series["metric"].clone()).unwrap();
            labels.retain(|label, _| !["instance", "job"].contains(&label.as_str()));
            (labels, series["value"][1].as_str().unwrap().parse().unwrap())
        };
        let all = prometheus.query(r#"{job="lagline", __name__!="target_info"}"#);
        all.into_iter().map(sample).filter(|(labels, _)| is_steady(labels)).collect()
    };
    let mut agent = Agent::start(&pushing_to(&url, ""));
    post(&agent, json!([{"lagline": "error", "code": "x"}, {"lagline": "end", "status": "failed"}]));
    eventually(true, || prometheus.value("lagline_cause").is_some());
    post_a_run(&agent);
    eventually(None, || agent.metric("cause", ""));
    eventually(Vec::<String>::new(), || differences(&stored(), &samples_of(&agent.metrics())));
    assert!(stored().len() > 100 && !agent.log().contains("refused"), "{}", agent.log());
    agent.terminate();
    eventually(Samples::new(), stored);
}

#[test]
#[ignore = "needs Prometheus 3 and the OpenTelemetry Collector"]
fn the_shipped_alerts_fire_on_pushed_metrics_and_spare_a_healthy_pipeline() {
    let rules = project_file("dashboards/alerts/prometheus.yaml");
    let (prometheus, url) = Prometheus::receiving(&json!({"rule_files": [rules]}).to_string());
    let (_collector, port) = OtelCollector::forwarding("grpc", &url);
    let agents = [("direct", url, "http/protobuf"), ("forwarded", format!("http://127.0.0.1:{port}"), "grpc")].map(
        |(namespace, url, protocol)| {
            let agent = Agent::start(&format!(
                "otlp: {{metrics: true, metrics_endpoint: '{url}', metrics_interval: 2s, protocol: {protocol}}}\n\
                 pipelines: {{{namespace}/stuck: {{stall_after: 1s}}}}"
            ));
            let events = [
                json!({"lagline": "records", "pipeline": format!("{namespace}/stuck"), "stream": "s", "count": 5}),
                json!({"lagline": "end", "pipeline": format!("{namespace}/broken"), "status": "failed"}),
            ];
            assert_eq!(agent.post(events.map(|event| format!("{event}\n")).concat(), &[]).0, 200);
            (namespace, agent)
        },
    );
    let series = |promql: &str, label: &str| -> BTreeSet<String> {
        let name = |series: Value| {
            ["workload_namespace", "pipeline", label].map(|it| series["metric"][it].as_str().unwrap_or("")).join(" ")
        };
        prometheus.query(promql).into_iter().map(name).collect()
    };
    let of_both = |name: &str| ["direct", "forwarded"].map(|namespace| format!("{namespace} {name}"));
    let mut expected = BTreeSet::new();
    for alert in ["stuck LaglinePipelineStalled", "broken LaglineSyncFailed"] {
        expected.extend(of_both(alert));
        eventually(true, || {
            for (namespace, agent) in &agents {
                agent.post(written(&format!("{namespace}/healthy"), 1), &[]);
            }
            std::thread::sleep(std::time::Duration::from_millis(500));
            series(r#"ALERTS{alertstate="firing"}"#, "alertname").is_superset(&expected)
        });
    }
    assert_eq!(series("ALERTS", "alertname"), expected);
    assert_eq!(series(r#"last_over_time(ALERTS{pipeline="healthy"}[1h])"#, "alertname"), BTreeSet::new());
    let healthy = series(r#"pipeline:lagline_status:current{pipeline="healthy"}"#, "status");
    assert_eq!(healthy, of_both("healthy ok").into());
}

#[test]
#[ignore = "needs Prometheus"]
fn prometheus_stores_an_exemplar_whose_trace_reached_the_receiver() {
    let collector = Collector::start(&[]);
    let agent = Agent::start(&format!("otlp: {{endpoint: 'http://127.0.0.1:{}'}}", collector.port));
    let prometheus = Prometheus::start(&agent.address, "");
    post_a_run(&agent);
    // The panel's own query, since Grafana asks for the exemplars of the series that it selects.
    let query = crate::dashboards::exemplar_query("Slow phases", "data", "p");
    let of_slow_batch = || {
        let series = prometheus.exemplars(&query).into_iter().find(|series| series["seriesLabels"]["le"] == "5")?;
        assert_eq!(series["seriesLabels"]["phase"], "storage");
        Some(series["exemplars"][0].clone())
    };
    eventually(true, || of_slow_batch().is_some() && collector.spans().iter().any(|(_, span)| span.name == "run"));
    let exemplar = of_slow_batch().unwrap();
    let hex = |id: &[u8]| id.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let mut trace = collector.spans();
    trace.retain(|(_, span)| exemplar["labels"]["trace_id"] == hex(&span.trace_id));
    let (_, span) = trace.iter().find(|(_, span)| exemplar["labels"]["span_id"] == hex(&span.span_id)).unwrap();
    assert_eq!((&*span.name, span.end_time_unix_nano - span.start_time_unix_nano), ("storage", 4_200_000_000));
    assert!(exemplar["value"] == "4.2" && trace.iter().any(|(_, span)| span.name == "run"));
    eventually(1, || prometheus.exemplars(&crate::dashboards::exemplar_query("Commit latency", "data", "p")).len());
    // A scrape that times out hides every series until the next.
    eventually(Some(json!(ODD_STREAM)), || Some(prometheus.query(COMMITTED).first()?["metric"]["stream"].clone()));
}

#[test]
fn behind_a_rate_limit_the_status_comes_first_and_the_rest_in_turn() {
    let mut agent = Agent::prepare("state_dir: state");
    agent.launch();
    agent.post((0..600).map(|n| written("p", 1).replace("\"s\"", &format!("\"s{n}\""))).collect::<String>(), &[]);
    let pushes = Collector::start(&[]);
    // Each push gets two requests through.
    pushes.state.lock().unwrap().script = [Reply::Accept, Reply::Accept, Reply::Fail(429, Some(1))].repeat(999).into();
    agent.configure(&pushing_to(&format!("http://127.0.0.1:{}", pushes.port), ""));
    let names = |from: usize, to: usize| -> Vec<String> {
        let state = pushes.state.lock().unwrap();
        let resources = state.pushes.iter().take(to).skip(from).flat_map(|request| &request.resource_metrics);
        resources.flat_map(|it| &it.scope_metrics).flat_map(|it| &it.metrics).map(|it| it.name.clone()).collect()
    };
    eventually(true, || names(0, 1).contains(&"lagline_pipeline_status".to_owned()));
    eventually(true, || names(1, usize::MAX).contains(&"lagline_ledger_exact".to_owned()));
}
