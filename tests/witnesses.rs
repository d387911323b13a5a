//! The recording rules and the dashboards, on the cases with which the core tests its own merge of witnesses.

use lagline_monitoring::builder::promql::Ranking;
use lagline_monitoring::generated;
use lagline_monitoring::queries::{LAG_QUALITY, STATUS};
use serde_json::{Value, json};

use crate::alerts::promtool;
use crate::support::project_file;

/// What the agents export, and what queries must make of it. Each pipeline is named after its case.
#[derive(Default)]
struct Trial {
    series: Vec<Value>,
    checks: Vec<Value>,
}

impl Trial {
    fn export(&mut self, metric: &str, labels: &str, value: &str) {
        if value != "-" {
            self.series.push(json!({"series": format!("{metric}{{{labels}}}"), "values": format!("{value}x9")}));
        }
    }

    fn export_flag(&mut self, metric: &str, labels: &str, is_set: bool) {
        self.export(metric, labels, if is_set { "1" } else { "0" });
    }

    fn export_word(&mut self, ranking: &Ranking, labels: &str, said: &str) {
        for (word, ..) in ranking.words {
            let labels = format!(r#"{labels}, {}="{word}""#, ranking.label);
            self.export_flag(&ranking.metric.to_string(), &labels, *word == said);
        }
    }

    fn export_evidence(&mut self, labels: &str, held: &[&str]) {
        for word in ["log", "slot", "consumer", "snapshot", "streak", "runs", "presumed"] {
            self.export_flag(
                "lagline_status_evidence",
                &format!(r#"{labels}, evidence="{word}""#),
                held.contains(&word),
            );
        }
    }

    fn expect(&mut self, query: &str, pipeline: &str, value: Option<f64>) {
        let expr =
            format!(r#"sum(({query}) and on (pipeline) label_replace(vector(1), "pipeline", "{pipeline}", "", ""))"#);
        let samples = Value::from_iter(value.map(|value| json!({"labels": "{}", "value": value})));
        self.checks.push(json!({"expr": expr, "eval_time": "6m", "exp_samples": samples}));
    }

    fn expect_status(&mut self, pipeline: &str, status: &str) {
        self.expect("pipeline:lagline_status:current", pipeline, Some(1.0));
        self.expect(&format!(r#"pipeline:lagline_status:current{{status="{status}"}}"#), pipeline, Some(1.0));
        for query in panel_queries(pipeline, &["Status", "Status timeline"]) {
            self.expect(&query, pipeline, Some(STATUS.number(status).into()));
        }
    }

    fn run(self) {
        let tests = json!({
            "rule_files": [project_file("dashboards/alerts/prometheus.yaml")],
            "tests": [{"interval": "1m", "input_series": self.series, "promql_expr_test": self.checks}],
        });
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("cases.yaml"), serde_yaml::to_string(&tests).unwrap()).unwrap();
        promtool(directory.path(), ["test", "rules", "cases.yaml"]);
    }
}

/// The first query of these panels of the pipeline's dashboard, and the fleet's column that is named like the first.
fn panel_queries(pipeline: &str, titles: &[&str]) -> Vec<String> {
    let panel = |dashboard: &str, title: &str| {
        let dashboard: Value = serde_json::from_str(&generated::read(&format!("dashboards/{dashboard}.json"))).unwrap();
        dashboard["panels"].as_array().unwrap().iter().find(|panel| panel["title"] == title).unwrap().clone()
    };
    let table = panel("fleet", "Pipelines, worst first");
    let columns = table["fieldConfig"]["overrides"].as_array().unwrap();
    let column = columns.iter().find(|column| column["properties"][0]["value"] == titles[0]).unwrap();
    let id = column["matcher"]["options"].as_str().unwrap().strip_prefix("Value #").unwrap();
    let of_fleet = table["targets"].as_array().unwrap().iter().find(|target| target["refId"] == id).unwrap();
    let targets = titles.iter().map(|title| panel("pipeline", title)["targets"][0].clone()).chain([of_fleet.clone()]);
    let expand =
        |query: &str| query.replace("$namespace_label", "").replace("$namespace", ".*").replace("$pipeline", pipeline);
    targets.map(|target| expand(target["expr"].as_str().unwrap())).collect()
}

#[test]
#[ignore = "needs promtool"]
fn the_rules_and_the_panels_merge_two_agents_as_one_agent_would() {
    let mut trial = Trial::default();
    for row in include_str!("fixtures/witnesses.txt").lines().filter(|line| !line.starts_with('#')) {
        let cells: Vec<_> = row.split_whitespace().collect();
        let [case, log, shows, log_lag, quality, poller, says, polled_lag, within, status, lag] = cells[..] else {
            panic!("{row}")
        };
        let reader = format!(r#"instance="node", pipeline="{case}""#);
        trial.export_word(&STATUS, &reader, log);
        trial.export_word(&LAG_QUALITY, &reader, quality);
        trial.export_evidence(&reader, &["log", shows]);
        trial.export("lagline_lag_seconds", &reader, log_lag);

        let central = format!(r#"instance="central", pipeline="{case}""#);
        trial.export_word(&STATUS, &central, says);
        trial.export_word(&LAG_QUALITY, &central, if polled_lag == "-" { "unknown" } else { "interpolated" });
        let consumer = if poller == "wal" || says == "unknown" { "" } else { "consumer" };
        let vantage = match poller {
            "slot" | "wal" => "slot",
            "cut" => "presumed",
            other => other,
        };
        trial.export_evidence(&central, &[vantage, consumer]);
        trial.export("lagline_slot_active", &central, if vantage == "slot" { "1" } else { "-" });
        trial.export("lagline_lag_seconds", &central, polled_lag);
        trial.export("lagline_lag_resolution_seconds", &central, within);

        trial.expect_status(case, status);
        trial.expect("pipeline:lagline_lag_seconds:max", case, lag.parse().ok());
        for query in panel_queries(case, &["Lag", "Lag against its objective"]) {
            trial.expect(&query, case, lag.parse().ok());
        }
    }
    trial.run();
}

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
            trial.export_evidence(&labels, &["log"]);
            trial.export("lagline_last_event_timestamp_seconds", &labels, &heard.to_string());
        }
        trial.expect_status(case, status);
    }
    trial.run();
}
