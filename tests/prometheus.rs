use std::process::Command;

use crate::support::agent::Agent;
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
