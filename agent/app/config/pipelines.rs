//! The settings by pipeline, and which of them hold for one.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::{Expectations, IgnoreRules, PipelineId, StreamObjective};
use lagline_systems::util::scalar::{Glob, Interval, Parsed};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Config;

/// The series, the alerts or Prometheus's targets have labels of these names already.
#[rustfmt::skip]
const RESERVED_LABELS: &[&str] = &[
    "agent", "alert", "alertname", "alertstate", "cause", "class", "code", "connector", "container", "endpoint",
    "error_code", "follow_up", "group", "input", "instance", "job", "kind", "le", "namespace", "node", "outcome",
    "pipeline", "pipeline_id", "pod", "problem", "replica", "server", "severity", "side", "slot", "state", "status",
    "stream", "stream_namespace", "system", "workload_namespace", "workload_pod",
];

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PipelineConfig {
    /// Lists the pipeline even if it is never seen, so that its absence can page. Only a key without wildcards can do that.
    pub expect: Option<bool>,
    /// The lag above which it should page. Without one, the status of a system that streams is held to 1m, and no alert on lag fires.
    pub lag_objective: Option<Parsed<Interval>>,
    /// For a pipeline that runs in batches: how often a run should complete. It implies `expect`.
    pub success_every: Option<Parsed<Interval>>,
    /// How long it may go without progress, while it has a backlog, errors or an open run, before the status is `stalled`. [The defaults](status.md#status) depend on which of those it is.
    pub stall_after: Option<Parsed<Interval>>,
    /// How long it may show no life before the status is `silent`. For a log, by default three of its usual heartbeat intervals, or 2m 30s. Pollers have [their own defaults](status.md#thresholds).
    pub silent_after: Option<Parsed<Interval>>,
    /// How long a reported lag or a position is believed. By default 30s.
    pub lag_fresh_for: Option<Parsed<Interval>>,
    /// Labels for its alerts, such as `{team: data}`, by which you can [route them](../alerts.md). Each comes from the most specific key that has it.
    #[schemars(extend("propertyNames" = {"format": "label"}))]
    pub labels: BTreeMap<String, String>,
    /// Leaves the pipeline out [for good](../operating/on-call.md#ignoring-pipelines): it has no figures, raises no alert and counts against no limit.
    pub ignore: Option<bool>,
    /// Settings for its streams, by a name or a glob, with or without the stream's namespace.
    pub streams: BTreeMap<Parsed<Glob>, StreamConfig>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StreamConfig {
    /// How long it may go with neither a commit nor a completed run that covers it, before it [pages](../operating/freshness.md#paging-for-a-stale-stream).
    pub stale_after: Option<Parsed<Interval>>,
}

impl Config {
    /// The pipelines that are named outright, and expected.
    pub fn expected(&self) -> impl Iterator<Item = PipelineId> {
        let named = self.pipelines.keys().filter(|key| key.is_literal()).filter_map(|key| key.as_str().parse().ok());
        named.filter(|pipeline| self.expectations(pipeline).expected)
    }

    /// The most specific first.
    pub fn stream_objectives(&self) -> Vec<StreamObjective> {
        let mut all = Vec::new();
        for (pipelines, config) in &self.pipelines {
            all.extend(config.streams.iter().filter_map(|(streams, it)| Some((pipelines, streams, it.stale_after?))));
        }
        all.sort_by_key(|(pipelines, streams, _)| std::cmp::Reverse((streams.specificity(), pipelines.specificity())));
        let each = all.into_iter().map(|(pipelines, streams, stale_after)| StreamObjective {
            pipelines: pipelines.pattern(),
            streams: streams.pattern(),
            stale_after: stale_after.get(),
        });
        each.collect()
    }

    pub fn ignore_rules(&self) -> IgnoreRules {
        let stated = self.most_specific_first(|_, config| config.ignore.is_some());
        IgnoreRules(stated.into_iter().map(|(key, config)| (key.pattern(), config.ignore == Some(true))).collect())
    }

    pub fn labels(&self, pipeline: &PipelineId) -> BTreeMap<String, String> {
        let matching =
            self.most_specific_first(|key, config| !config.labels.is_empty() && key.matches(pipeline.as_str()));
        let mut labels: BTreeMap<_, _> =
            matching.into_iter().rev().flat_map(|(_, config)| config.labels.clone()).collect();
        // To Prometheus, an empty label is none.
        labels.retain(|_, value| !value.is_empty());
        labels
    }

    fn most_specific_first(&self, is_wanted: impl Fn(&Glob, &PipelineConfig) -> bool) -> Vec<(&Glob, &PipelineConfig)> {
        let all = self.pipelines.iter().map(|(Parsed(key), config)| (key, config));
        let mut wanted: Vec<_> = all.filter(|(key, config)| is_wanted(key, config)).collect();
        wanted.sort_by_key(|(key, _)| std::cmp::Reverse(key.specificity()));
        wanted
    }

    pub fn expectations(&self, pipeline: &PipelineId) -> Expectations {
        let matching = self.most_specific_first(|key, _| key.matches(pipeline.as_str()));
        let first = |setting: fn(&PipelineConfig) -> Option<Parsed<Interval>>| -> Option<Duration> {
            matching.iter().find_map(|(_, config)| setting(config)).map(|interval| interval.get())
        };
        let success_every = first(|config| config.success_every);
        Expectations {
            expected: matching.iter().find_map(|(_, config)| config.expect).unwrap_or(success_every.is_some()),
            lag_objective: first(|config| config.lag_objective),
            success_every,
            stall_after: first(|config| config.stall_after),
            silent_after: first(|config| config.silent_after),
            lag_fresh_for: first(|config| config.lag_fresh_for),
            has_runs: false,
        }
    }
}

/// Why a pipeline cannot have a label of this name, if it cannot.
pub(super) fn check_label(name: &str) -> Result<(), String> {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word {
        Err("a label's name must begin with a letter, and have only letters, digits and `_`".to_owned())
    } else if RESERVED_LABELS.contains(&name) {
        Err("lagline's alerts use a label of this name themselves; choose another".to_owned())
    } else {
        Ok(())
    }
}
