//! The alerts as Grafana provisions them. They read the same recording rules as those of Prometheus.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::promql::one_line;
use super::rule::{Alert, Group};
use crate::queries::{CONTEXT, CONTEXT_LABELS, PIPELINE};

/// If the data source fails, this alert says so, and the others keep their state.
const TELLS_OF_ERRORS: &str = "LaglineAgentAbsent";

pub fn to_yaml(groups: &[Group]) -> String {
    let group = |group: &Group| {
        let rules: Value = group.alerts.iter().map(grafana_rule).collect();
        json!({ "orgId": 1, "name": group.name, "folder": "lagline", "interval": "30s", "rules": rules })
    };
    serde_yaml::to_string(&json!({ "apiVersion": 1, "groups": Value::from_iter(groups.iter().map(group)) })).unwrap()
}

fn grafana_rule(alert: &Alert) -> Value {
    let name = alert.name;
    let annotations = alert.annotations(|sentences| ["{{ with .Values.C }}", sentences, "{{ end }}"].concat());
    let annotations: BTreeMap<_, _> = annotations.into_iter().map(|(key, text)| (key, template(&text))).collect();
    assert!(annotations.values().all(|text| !text.contains('$')), "{name}");
    assert!(name.len() <= 40, "{name} is too long for a uid");
    let condition = json!({
        "refId": "B",
        "datasourceUid": "__expr__",
        "relativeTimeRange": { "from": 0, "to": 0 },
        // As in Prometheus, any series fires, even one whose value is 0.
        "model": { "refId": "B", "type": "math", "expression": "abs($A) >= 0" },
    });
    let data = if alert.is_of_pipeline() {
        let alerts = with_full_name(&alert.expr);
        json!([query("A", &alerts), condition, query("C", &with_context(&alerts))])
    } else {
        json!([query("A", &alert.expr), condition])
    };
    json!({
        "uid": name,
        "title": name,
        "condition": "B",
        "data": data,
        "for": alert.wait.unwrap_or("0s"),
        "missing_series_evals_to_resolve": 1,
        // A healthy fleet returns no series.
        "noDataState": "OK",
        "execErrState": if name == TELLS_OF_ERRORS { "Error" } else { "KeepLast" },
        "labels": { "severity": alert.severity },
        "annotations": annotations,
    })
}

fn query(id: &str, expr: &str) -> Value {
    json!({
        "refId": id,
        "datasourceUid": "prometheus",
        "relativeTimeRange": { "from": 600, "to": 0 },
        "model": { "refId": id, "expr": one_line(expr), "instant": true, "range": false },
    })
}

/// Grafana gives an alert any sample that has all of its labels. Without this one, a pipeline that has no namespace
/// could get those of its namesake in one.
fn with_full_name(alerts: &str) -> String {
    format!(r#"label_join({alerts}, "pipeline_id", "/", "workload_namespace", "pipeline")"#)
}

/// A template cannot run a query, but can read the labels of one that is no part of the condition. It is never empty,
/// or Grafana would take the whole rule to have no data.
fn with_context(alerts: &str) -> String {
    format!(
        "0 * sgn({alerts}) + on ({PIPELINE}) group_left ({CONTEXT_LABELS}, status) \
         topk by ({PIPELINE}) (1, {CONTEXT}) or on () vector(0)"
    )
}

/// Some versions of Grafana expand `$` in annotations and others keep `$$`, so neither is used.
fn template(text: &str) -> String {
    let text = text.replace("$labels", ".Labels");
    let text = text.replace("{{ with $value }}", "{{ with .Values.A }}{{ with .Value }}");
    let text = text.replace("humanizeTimestamp }}{{ end }}", "humanizeTimestamp }}{{ end }}{{ end }}");
    // While all is well there is no value, and Grafana expands the template all the same.
    let Some((before, rest)) = text.split_once("{{ $value") else { return text };
    let (pipe, after) = rest.split_once("}}").unwrap();
    [before, "{{ with .Values.A }}{{ .Value", pipe, "}}{{ end }}", after].concat()
}
