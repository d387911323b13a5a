//! A Prometheus that scrapes one agent and evaluates the shipped rules, as often as a user's would, and the
//! Alertmanager behind it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::alertmanager::Alertmanager;
use crate::support::agent::Agent;
use crate::support::project_file;
use crate::support::prometheus::Prometheus;

/// From an alert to its notification: the longest `group_wait`, and some slack.
pub const NOTIFYING: Duration = Duration::from_secs(75);

pub struct Pager {
    prometheus: Prometheus,
    alertmanager: Alertmanager,
}

impl Pager {
    pub fn start(agent: &Agent) -> Pager {
        let rules = format!("rule_files: [{:?}]", project_file("dashboards/alerts/prometheus.yaml"));
        let alertmanager = Alertmanager::start();
        let alerting =
            format!("alerting: {{alertmanagers: [{{static_configs: [{{targets: ['{}']}}]}}]}}", alertmanager.address);
        let intervals = "scrape_interval: 15s, evaluation_interval: 15s";
        let prometheus = Prometheus::start_with_intervals(&agent.address, intervals, &format!("{rules}\n{alerting}"));
        Pager { prometheus, alertmanager }
    }

    /// The alerts of any severity that are firing for the pipeline, or for the agent itself.
    pub fn firing(&self, pipeline: &str) -> BTreeSet<String> {
        self.names(&format!(r#"ALERTS{{alertstate="firing", pipeline=~"{pipeline}|"}}"#))
    }

    /// Every alert that has fired since it started.
    pub fn fired(&self) -> BTreeSet<String> {
        self.names(r#"max_over_time(ALERTS{alertstate="firing"}[1h])"#)
    }

    /// Those that have named the pipeline, or with `None` all.
    pub fn notifications(&self, pipeline: Option<&str>) -> Vec<String> {
        self.alertmanager.notifications(|labels| pipeline.is_none_or(|name| labels["pipeline"] == name))
    }

    /// Call it while an alert fires.
    #[track_caller]
    pub fn expect_one_notification(&self, pipeline: Option<&str>) {
        let start = Instant::now();
        while self.notifications(pipeline).is_empty() && start.elapsed() < NOTIFYING {
            std::thread::sleep(crate::run::TICK);
        }
        assert_eq!(self.notifications(pipeline).len(), 1, "{:?} of {:?}", self.notifications(pipeline), self.fired());
    }

    fn names(&self, query: &str) -> BTreeSet<String> {
        self.prometheus
            .query(query)
            .iter()
            .map(|alert| alert["metric"]["alertname"].as_str().unwrap().to_owned())
            .collect()
    }
}
