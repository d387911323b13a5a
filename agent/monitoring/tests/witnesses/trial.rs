//! Runs the recording rules and the panels' queries in promtool.

use lagline_core::Ground;
use lagline_core::view::PipelineView;
use lagline_monitoring::builder::promql::Ranking;
use lagline_monitoring::generated;
use lagline_monitoring::queries::{LAG_QUALITY, STATUS};
use serde_json::{Value, json};
use strum::VariantArray;

use crate::alerts::{RECORDS, read_yaml, run_cases};

/// What the agents export, and what queries must make of it. Each pipeline is named after its case.
#[derive(Default)]
pub struct Trial {
    series: Vec<Value>,
    pub checks: Vec<Value>,
}

impl Trial {
    pub fn export(&mut self, metric: &str, labels: &str, value: &str) {
        if value != "-" {
            self.series.push(json!({"series": format!("{metric}{{{labels}}}"), "values": format!("{value}x9")}));
        }
    }

    /// The series that are 0 are left out, since they say nothing.
    pub fn export_word(&mut self, ranking: &Ranking, labels: &str, said: &str) {
        self.export(&ranking.metric.to_string(), &format!(r#"{labels}, {}="{said}""#, ranking.label), "1");
    }

    /// Each view is that of an agent of its own.
    pub fn export_agents(&mut self, pipeline: &str, views: &[PipelineView]) {
        let figure = |seconds: Option<f64>| seconds.map_or("-".to_owned(), |seconds| seconds.to_string());
        for (agent, view) in views.iter().enumerate() {
            let labels = format!(r#"instance="{agent}", pipeline="{pipeline}""#);
            self.export_word(&STATUS, &labels, view.status.as_str());
            self.export_word(&LAG_QUALITY, &labels, view.lag.quality.as_str());
            self.export("lagline_lag_seconds", &labels, &figure(view.lag.seconds));
            let resolution = view.evidence.lag_resolution.map(|resolution| resolution.as_secs_f64());
            self.export("lagline_lag_resolution_seconds", &labels, &figure(resolution));
            for ground in Ground::VARIANTS.iter().filter(|ground| view.evidence.basis.has(**ground)) {
                self.export("lagline_status_evidence", &format!(r#"{labels}, evidence="{ground}""#), "1");
            }
        }
    }

    /// What the recording rules must say of the pipeline.
    pub fn expect_recorded(&mut self, pipeline: &str, status: &str, lag: Option<f64>) {
        let samples = [
            ("pipeline:lagline_status:current", format!(r#", status="{status}""#), Some(1.0)),
            ("pipeline:lagline_lag_seconds:max", String::new(), lag),
        ];
        for (rule, label, value) in samples {
            let labels = format!(r#"{rule}{{pipeline="{pipeline}"{label}}}"#);
            let samples = Value::from_iter(value.map(|value| json!({"labels": labels, "value": value})));
            let expr = format!(r#"{rule}{{pipeline="{pipeline}"}}"#);
            self.checks.push(json!({"expr": expr, "eval_time": "1m", "exp_samples": samples}));
        }
    }

    pub fn expect(&mut self, query: &str, pipeline: &str, value: Option<f64>) {
        let expr =
            format!(r#"sum(({query}) and on (pipeline) label_replace(vector(1), "pipeline", "{pipeline}", "", ""))"#);
        let samples = Value::from_iter(value.map(|value| json!({"labels": "{}", "value": value})));
        self.checks.push(json!({"expr": expr, "eval_time": "6m", "exp_samples": samples}));
    }

    pub fn expect_status(&mut self, pipeline: &str, status: &str) {
        self.expect("pipeline:lagline_status:current", pipeline, Some(1.0));
        self.expect(&format!(r#"pipeline:lagline_status:current{{status="{status}"}}"#), pipeline, Some(1.0));
        for query in panel_queries(pipeline, &["Status", "Status timeline"]) {
            self.expect(&query, pipeline, Some(STATUS.number(status).into()));
        }
    }

    pub fn run(self) {
        let case = json!({"interval": "1m", "input_series": self.series, "promql_expr_test": self.checks});
        // The alerts are no part of the weighing, and would take most of the time.
        let mut rules = read_yaml(RECORDS);
        rules["groups"][0]["rules"]
            .as_array_mut()
            .unwrap()
            .retain(|rule| !rule["record"].as_str().unwrap().starts_with("pipeline:lagline_alert:"));
        run_cases(&rules, json!([case]), "1m");
    }
}

/// The first query of these panels of the pipeline's dashboard, and the fleet's column that is named like the first.
pub fn panel_queries(pipeline: &str, titles: &[&str]) -> Vec<String> {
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
    let expand = |query: &str| {
        query
            .replace("$namespace_label", "")
            .replace("$namespace", ".*")
            .replace("${pipeline:doublequote}", &format!("{pipeline:?}"))
    };
    targets.map(|target| expand(target["expr"].as_str().unwrap())).collect()
}
