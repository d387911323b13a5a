//! A Prometheus that scrapes one agent and evaluates the shipped rules, as often as a user's would.

use std::collections::BTreeSet;

use crate::support::agent::Agent;
use crate::support::project_file;
use crate::support::prometheus::Prometheus;

pub struct Pager(Prometheus);

impl Pager {
    pub fn start(agent: &Agent) -> Pager {
        let rules = format!("rule_files: [{:?}]", project_file("dashboards/alerts/prometheus.yaml"));
        let intervals = "scrape_interval: 15s, evaluation_interval: 15s";
        Pager(Prometheus::start_with_intervals(&agent.address, intervals, &rules))
    }

    /// The alerts of any severity that are firing for the pipeline, or for the agent itself.
    pub fn firing(&self, pipeline: &str) -> BTreeSet<String> {
        self.names(&format!(r#"ALERTS{{alertstate="firing", pipeline=~"{pipeline}|"}}"#))
    }

    /// Every alert that has fired since it started.
    pub fn fired(&self) -> BTreeSet<String> {
        self.names(r#"max_over_time(ALERTS{alertstate="firing"}[1h])"#)
    }

    fn names(&self, query: &str) -> BTreeSet<String> {
        self.0.query(query).iter().map(|alert| alert["metric"]["alertname"].as_str().unwrap().to_owned()).collect()
    }
}
