//! The alerts as Grafana provisions them. They cannot count on recording rules, so those are written out in place.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::rule::{Alert, Group};

/// The seconds between evaluations, and between the steps of a subquery.
pub const STEP: u64 = 30;

pub fn to_yaml(groups: &[Group]) -> String {
    let group = |group: &Group| {
        let rules: Value = group.alerts.iter().map(|alert| grafana_rule(groups, alert)).collect();
        json!({ "orgId": 1, "name": group.name, "folder": "lagline", "interval": format!("{STEP}s"), "rules": rules })
    };
    serde_yaml::to_string(&json!({ "apiVersion": 1, "groups": Value::from_iter(groups.iter().map(group)) })).unwrap()
}

fn grafana_rule(groups: &[Group], alert: &Alert) -> Value {
    let name = alert.name;
    // Some versions of Grafana expand `$` in annotations and others keep `$$`, so neither is used.
    // Its templates cannot run a query, so they go without the cause.
    let template = |text: &str| {
        let text = text.replace("$labels", ".Labels").replace("<cause>", "");
        let text = text.replace("{{ with $value }}", "{{ with .Values.A }}{{ with .Value }}");
        let text = text.replace("humanizeTimestamp }}{{ end }}", "humanizeTimestamp }}{{ end }}{{ end }}");
        // While all is well there is no value, and Grafana expands the template all the same.
        let Some((before, rest)) = text.split_once("{{ $value") else { return text };
        let (pipe, after) = rest.split_once("}}").unwrap();
        [before, "{{ with .Values.A }}{{ .Value", pipe, "}}{{ end }}", after].concat()
    };
    let annotations: BTreeMap<_, _> =
        alert.annotations().into_iter().map(|(key, text)| (key, template(&text))).collect();
    assert!(annotations.values().all(|text| !text.contains('$')), "{name}");
    assert!(name.len() <= 40, "{name} is too long for a uid");
    json!({
        "uid": name,
        "title": name,
        "condition": "B",
        "data": [
            {
                "refId": "A",
                "datasourceUid": "prometheus",
                "relativeTimeRange": { "from": 600, "to": 0 },
                "model": { "refId": "A", "expr": query(groups, alert), "instant": true, "range": false },
            },
            {
                "refId": "B",
                "datasourceUid": "__expr__",
                "relativeTimeRange": { "from": 0, "to": 0 },
                // As in Prometheus, any series fires, even one whose value is 0.
                "model": { "refId": "B", "type": "math", "expression": "abs($A) >= 0" },
            },
        ],
        "for": alert.wait.unwrap_or("0s"),
        // A healthy fleet returns no series.
        "noDataState": "OK",
        "execErrState": "Error",
        "labels": { "severity": alert.severity },
        "annotations": annotations,
    })
}

/// Grafana keeps no `ALERTS` series, so an alert counts as firing if it has lasted out its wait within the last hour.
pub fn query(groups: &[Group], alert: &Alert) -> String {
    let Some(hold) = &alert.hold else { return inline(groups, &alert.expr) };
    let wait: jiff::SignedDuration = alert.wait.unwrap_or("0s").parse().unwrap();
    let steps = wait.unsigned_abs().as_secs() / STEP + 1;
    // Prometheus 2 includes the start of a range and Prometheus 3 does not, so it must fall between two steps.
    let range = steps * STEP - 1;
    let lasted = format!("count_over_time(({})[{range}s:{STEP}s]) == {steps}", hold.unmerged);
    inline(groups, &alert.held_while(&format!("count_over_time(({lasted})[1h:{STEP}s])")))
}

/// `expr` on one line, with each recorded name replaced by what it records.
fn inline(groups: &[Group], expr: &str) -> String {
    let expr = expr.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut inlined = String::new();
    let mut rest = expr.as_str();
    while let Some(name) = names(rest).find(|name| name.contains(":lagline_")) {
        let (before, after) = rest.split_once(name).unwrap();
        let record = groups.iter().flat_map(|group| &group.records).find(|record| record.name == name);
        let record = record.unwrap_or_else(|| panic!("{name} is not recorded"));
        let mut body = format!("({})", inline(groups, &record.expr));
        rest = after;
        if let Some(selector) = after.strip_prefix('{') {
            let (matcher, after) = selector.split_once('}').unwrap();
            body = filtered(&body, matcher);
            rest = after;
        }
        if let Some(range) = rest.strip_prefix('[') {
            let (range, after) = range.split_once(']').unwrap();
            body += &format!("[{range}:{STEP}s]");
            rest = after;
        }
        inlined += before;
        inlined += &body;
    }
    inlined + rest
}

/// The words of an expression, among which are its metrics and recorded names.
pub fn names(expr: &str) -> impl Iterator<Item = &str> {
    expr.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != ':')
}

/// PromQL has matchers only on names. So the series that match are marked, joined on the mark, and unmarked.
fn filtered(expr: &str, matcher: &str) -> String {
    let [head, pattern, ""] = matcher.split('"').collect::<Vec<_>>()[..] else {
        panic!("a recorded name can take one matcher, not {matcher}")
    };
    let label = head.trim_end_matches(['=', '!', '~']);
    let join = if head.contains('!') { "unless" } else { "and" };
    let marked = format!(r#"label_replace({expr}, "mark", "1", "{label}", "{pattern}")"#);
    let mark = r#"label_replace(vector(1), "mark", "1", "", "")"#;
    format!(r#"label_replace({marked} {join} on (mark) {mark}, "mark", "", "", "")"#)
}
