//! What only the rules and the dashboards have to weigh: pods that have gone, and logs that have taken over.

use lagline_monitoring::queries::{LAG_QUALITY, STATUS};
use serde_json::json;

use super::trial::{Trial, panel_queries};

#[test]
#[ignore = "needs promtool"]
fn a_run_gives_the_status_when_its_pod_has_gone() {
    let mut trial = Trial::default();
    for (case, outcome, cause, elsewhere, status) in [
        ("failed", "failed", "-", "unknown", "failed"),
        ("timed_out", "cancelled", "1", "unknown", "failed"),
        ("called_off", "cancelled", "-", "unknown", "unknown"),
        ("completed", "completed", "-", "unknown", "finished"),
        ("retried", "failed", "1", "ok", "ok"),
    ] {
        let node = format!(r#"instance="node", pipeline="{case}""#);
        trial.export("lagline_last_run_outcome", &format!(r#"{node}, outcome="{outcome}""#), "1");
        trial.export("lagline_last_run_end_timestamp_seconds", &node, "0");
        trial.export("lagline_cause", &format!(r#"{node}, class="killed""#), cause);
        trial.export_word(&STATUS, &format!(r#"instance="other", pipeline="{case}""#), elsewhere);
        trial.expect_status(case, status);
    }
    trial.run();
}

#[test]
#[ignore = "needs promtool"]
fn the_panels_show_a_bound_a_cause_and_the_age_of_the_status_that_stands() {
    let mut trial = Trial::default();
    for (instance, status, since) in [("node", "stalled", "300"), ("central", "unknown", "0")] {
        let labels = format!(r#"instance="{instance}", pipeline="cut""#);
        trial.export_word(&STATUS, &labels, status);
        trial.export("lagline_status_since_timestamp_seconds", &labels, since);
    }
    let node = r#"instance="node", pipeline="cut""#;
    trial.export_word(&LAG_QUALITY, node, "upper_bound");
    trial.export("lagline_lag_seconds", node, "183");
    trial.export("lagline_cause", &format!(r#"{node}, side="source", class="unreachable""#), "1");
    trial.export("lagline_cause", r#"instance="central", pipeline="cut", class="unknown""#, "1");
    let healthy = r#"instance="node", pipeline="Bob's \"sync\"""#;
    trial.export("lagline_pipeline_info", healthy, "1");
    let none = json!([{"labels": r#"{pipeline="Bob's \"sync\"", cause="none known"}"#, "value": 0}]);
    let expr = &panel_queries(r#"Bob's "sync""#, &["Status", "Cause"])[1];
    trial.checks.push(json!({"expr": expr, "eval_time": "6m", "exp_samples": none}));
    for (title, label, value) in
        [("Lag", r#", name="lag ≤""#, 183), ("Cause", r#", cause="source, unreachable""#, 1), ("Status for", "", 60)]
    {
        let samples = json!([{"labels": format!(r#"{{pipeline="cut"{label}}}"#), "value": value}]);
        let expr = &panel_queries("cut", &["Status", title])[1];
        trial.checks.push(json!({"expr": expr, "eval_time": "6m", "exp_samples": samples}));
    }
    trial.run();
}

#[test]
#[ignore = "needs promtool"]
fn a_log_that_has_gone_quiet_gives_way_to_one_that_has_taken_over() {
    let mut trial = Trial::default();
    for (case, old, new, heard_later_by, status) in [
        ("shut_down", "silent", "ok", 1, "ok"),
        ("killed_with_a_backlog", "stalled", "ok", 61, "ok"),
        ("still_failing", "stalled", "ok", 59, "stalled"),
        ("only_a_standby", "silent", "standby", 200, "silent"),
        ("the_newer_is_silent", "ok", "silent", 1, "silent"),
    ] {
        for (instance, said, heard) in [("old", old, 0), ("new", new, heard_later_by)] {
            let labels = format!(r#"instance="{instance}", pipeline="{case}""#);
            trial.export_word(&STATUS, &labels, said);
            trial.export("lagline_status_evidence", &format!(r#"{labels}, evidence="log""#), "1");
            trial.export("lagline_last_event_timestamp_seconds", &labels, &heard.to_string());
        }
        trial.expect_status(case, status);
    }
    trial.run();
}
