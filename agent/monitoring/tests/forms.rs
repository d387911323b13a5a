//! What the two forms of the alerts do in different ways. No Grafana runs here: its queries and templates go to promtool.

use serde_json::{Value, json};

use crate::alerts::{RECORDS, RULES, grafana_rules, read_yaml, run_cases};

/// Grafana's alerts as a group of Prometheus. A template gets the first sample of its query C, as Grafana would for one alert.
fn grafana_group() -> Value {
    let as_rule = |rule: Value| {
        let query = |index: usize| rule["data"][index]["model"]["expr"].clone();
        let description = rule["annotations"]["description"].as_str().unwrap();
        let description = description.replace("with .Values.C", &format!("with query {} | first", query(2)));
        let annotations = json!({"description": description.replace("with .Values.A", "with .")});
        json!({"alert": rule["title"], "expr": query(0), "for": rule["for"], "annotations": annotations})
    };
    json!({"name": "lagline-then-grafana", "rules": Value::from_iter(grafana_rules().into_iter().map(as_rule))})
}

/// The recording rules, and after them Grafana's alerts.
pub fn grafana_form() -> Value {
    let mut rules = read_yaml(RECORDS);
    rules["groups"][0]["rules"].as_array_mut().unwrap().extend(grafana_group()["rules"].as_array().unwrap().clone());
    rules
}

/// Without the other annotations and the severity, which promtool would want listed.
fn only_described(mut rules: Value) -> Value {
    for rule in rules["groups"][0]["rules"].as_array_mut().unwrap().iter_mut().filter(|rule| rule["alert"].is_string())
    {
        rule["annotations"] = json!({"description": rule["annotations"]["description"]});
        rule["labels"] = json!({});
    }
    rules
}

#[test]
#[ignore = "needs promtool"]
fn a_description_says_what_is_known_and_nothing_else() {
    let polled = r#"system="postgres", server="db1:5432", cause="storage", error_code="42703""#;
    let logged = r#"system="powersync", workload_pod="sync-0", node="n1", cause="source, unreachable""#;
    let cases: [(&[(&str, &str)], &str); 5] = [
        (&[(polled, "1x9")], "System: postgres. Server: db1:5432. Status: stalled. Cause: storage. Code: 42703."),
        (&[(logged, "1x9")], "System: powersync. Pod: sync-0 on n1. Status: stalled. Cause: source, unreachable."),
        (&[(r#"system="singer""#, "1x9")], "System: singer. Seen by the agent at a. Status: stalled."),
        // The cause changes, and the alert stays the same one.
        (
            &[(logged, "1 stale"), (polled, "_ 1x8")],
            "System: postgres. Server: db1:5432. Status: stalled. Cause: storage. Code: 42703.",
        ),
        // What the agent said last stays when it has gone.
        (&[(logged, "1 stale")], "System: powersync. Pod: sync-0 on n1. Status: stalled. Cause: source, unreachable."),
    ];
    let of = r#"instance="a", workload_namespace="shop", pipeline="ddl""#;
    for (rules, id) in [(read_yaml(RULES), None), (grafana_form(), Some("shop/ddl"))] {
        let case = |(contexts, words): (&[(&str, &str)], &str)| {
            let context = |(labels, values): &(&str, &str)| json!({"series": format!("lagline_pipeline_context_info{{{of}, {labels}}}"), "values": values});
            let mut series: Vec<Value> = contexts.iter().map(context).collect();
            series.extend([
                json!({"series": format!(r#"lagline_pipeline_status{{{of}, status="stalled"}}"#), "values": "1x9"}),
                json!({"series": format!("lagline_incident_start_timestamp_seconds{{{of}}}"), "values": "1798212081.5x9"}),
            ]);
            let mut labels = json!({"workload_namespace": "shop", "pipeline": "ddl"});
            labels.as_object_mut().unwrap().extend(id.map(|id| ("pipeline_id".to_owned(), id.into())));
            let description = format!("shop/ddl has stopped. {words} In trouble since 2026-12-25 15:21:21 UTC.");
            let alerts = json!([{"exp_labels": labels, "exp_annotations": {"description": description}}]);
            let check = json!({"alertname": "LaglinePipelineStalled", "eval_time": "1m", "exp_alerts": alerts});
            json!({"interval": "1m", "input_series": series, "alert_rule_test": [check]})
        };
        run_cases(&only_described(rules), cases.map(case).into(), "15s");
    }
}

#[test]
#[ignore = "needs promtool"]
fn grafana_pages_if_the_recording_rules_are_missing() {
    let fires = json!([{"labels": r#"{alertname="LaglineRulesMissing"}"#, "value": 1}]);
    for (rules, expected) in [(json!({"groups": [grafana_group()]}), fires), (grafana_form(), json!([]))] {
        let firing = r#"count by (alertname) (ALERTS{alertstate="firing"})"#;
        let case = json!({
            "interval": "1m",
            "input_series": [{"series": r#"lagline_build_info{instance="a"}"#, "values": "1x9"}],
            "promql_expr_test": [{"expr": firing, "eval_time": "3m", "exp_samples": expected}],
        });
        run_cases(&rules, json!([case]), "15s");
    }
}
