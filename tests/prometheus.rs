use std::process::Command;

use lagline_monitoring::rules;

use crate::support::agent::{Agent, written};
use crate::support::prometheus::Prometheus;
use crate::support::*;

#[test]
#[ignore = "needs Prometheus, promtool and the full captures"]
fn shared_promql_returns_a_real_captures_totals() {
    let captures = required("LAGLINE_TEST_CAPTURES").join("powersync");
    let truth = &json(&std::fs::read_to_string(captures.join("mongo-json.truth.json")).unwrap())["log_sums"];
    let agent = Agent::start("inputs: {files: [{paths: [a.log], pipeline: sync/orders}]}");
    let prometheus = Prometheus::start(&agent.address, "");
    std::fs::read(captures.join("mongo-json.cri.log"))
        .unwrap()
        .chunks(1000)
        .for_each(|chunk| append(&agent.path("a.log"), chunk));
    for (promql, total) in [
        (
            r#"lagline_records_committed_total{pipeline="orders",workload_namespace="sync"}"#,
            &truth["flush_source_records_deduped"],
        ),
        ("lagline_batches_total", &truth["batches"]),
        ("lagline_changes_total", &truth["changes"]),
        ("lagline_write_retries_total", &truth["repeated_flushes"]),
        (r#"round(1e6 * lagline_phase_duration_seconds_sum{phase="storage"})"#, &truth["t_raw_us"]["storage"]),
    ] {
        eventually(total.as_f64(), || prometheus.value(promql));
    }
    let page = std::fs::read_to_string(project_file("docs/reference/events.md")).unwrap();
    let events: String = page.lines().filter(|line| line.starts_with('{')).map(|line| format!("{line}\n")).collect();
    agent.post(events + r#"{"lagline":"end","pipeline":"orders","status":"completed"}"#, &[]);
    agent.await_metric("runs_total", "", 1);
    let check = run_with_input(Command::new("promtool").args(["check", "metrics"]), agent.metrics().as_bytes());
    assert_eq!((check.status.success(), text(&check.stderr)), (true, String::new()));
}

#[test]
fn an_alert_can_name_the_server_that_is_away_and_carry_the_labels_of_each_part() {
    let [postgres, connect] = [(); 2].map(|()| free_port());
    let agent = Agent::start(&format!(
        "pipelines: {{shop/logged: {{labels: {{team: data}}, streams: {{a: {{stale_after: 1h}}, b: {{stale_after: 1h}}}}}}}}\n\
         inputs: {{postgres: [{{dsn: 'host=127.0.0.1 port={postgres} user=u password=PLANTED', slots: [{{match: s, pipeline: shop/ddl}}]}}],\
         connect: [{{url: 'http://u:PLANTED@127.0.0.1:{connect}', connectors: [{{match: c, pipeline: shop/other}}]}}]}}"
    ));
    agent.post(written("shop/logged", 1), &[]);
    let [of, logged] = ["ddl", "logged"].map(|name| format!(r#"pipeline="{name}",workload_namespace="shop""#));
    for series in [
        format!(r#"lagline_pipeline_input_up{{{of},input="postgres:127.0.0.1:{postgres}"}} 0"#),
        format!(r#"lagline_pipeline_context_info{{{of},system="postgres",server="127.0.0.1:{postgres}""#),
        format!(r#"lagline_pipeline_part_labels{{{logged},stream="a",team="data"}} 1"#),
        format!(r#"lagline_pipeline_part_labels{{{logged},stream="b",team="data"}} 1"#),
        r#"lagline_pipeline_input_up{pipeline="other""#.to_owned(),
    ] {
        eventually(None, || Some(agent.metrics()).filter(|metrics| !metrics.contains(&series)));
    }
    assert!(!agent.metrics().contains("PLANTED"));
}

#[test]
#[ignore = "needs VictoriaMetrics"]
fn victoria_metrics_takes_every_query_of_the_rules() {
    let store = Prometheus::victoria_metrics();
    for group in rules::all().into_iter().chain(rules::for_grafana()) {
        let queries = group.records.iter().map(|it| &it.expr).chain(group.alerts.iter().map(|it| &it.expr));
        queries.for_each(|query| drop(store.query(query)));
    }
}
