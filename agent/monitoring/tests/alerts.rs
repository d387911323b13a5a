//! Checks on the alert rules.

use std::path::Path;
use std::process::Command;

use lagline_monitoring::{dashboards, generated, rules};
use serde_json::{Value, json};

pub const RULES: &str = "dashboards/alerts/prometheus.yaml";
pub const RECORDS: &str = "dashboards/alerts/recording.yaml";
const GRAFANA: &str = "dashboards/alerts/grafana.yaml";
const CASES: &str = "dashboards/alerts/prometheus.test.yaml";

#[test]
fn every_metric_in_the_rules_and_their_tests_exists() {
    let docs = generated::read("docs/reference/metrics.md");
    for file in [RULES, CASES] {
        let text = generated::read(file);
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != ':');
        for name in words.filter(|name| name.starts_with("lagline_")) {
            assert!(
                docs.contains(&format!("| `{name}` |")),
                "{file} uses {name}, which is not in docs/reference/metrics.md"
            );
        }
    }
}

#[test]
fn every_alert_has_its_words_a_runbook_and_a_test() {
    let docs = generated::read("docs/alerts.md");
    let cases = generated::read(CASES) + include_str!("forms.rs");
    for alert in rules::all().iter().flat_map(|group| &group.alerts) {
        let name = alert.name;
        assert!(name.starts_with("Lagline"), "{name}");
        assert!(["critical", "warning"].contains(&alert.severity), "{name}");
        assert!(alert.summary.ends_with('.') && alert.description.ends_with('.'), "{name}");
        assert!(docs.contains(&format!("\n### {name}\n")), "{name} has no runbook");
        assert!(cases.contains(&format!("alertname=\"{name}\"")), "no test shows {name} firing");
    }
}

fn promtool(directory: &Path, arguments: [&str; 3]) {
    let output = Command::new("promtool").args(arguments).current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
#[ignore = "needs promtool"]
fn promtool_passes_the_rules() {
    let root = &generated::project_file("");
    promtool(root, ["check", "rules", RULES]);
    promtool(root, ["check", "rules", RECORDS]);
    promtool(root, ["test", "rules", CASES]);
}

#[test]
#[ignore = "needs promtool"]
fn the_docs_give_a_users_own_alert_on_lag() {
    let docs = generated::read("docs/alerts.md");
    let query = docs.split_once("```promql\n").unwrap().1.split_once("\n```").unwrap().0;
    assert_eq!(query.lines().count(), 1);
    let series = |series: &str, value: u32| json!({"series": series, "values": format!("{value}x3")});
    let input = [
        series(r#"lagline_lag_seconds{instance="a", pipeline="late"}"#, 900),
        series(r#"lagline_lag_seconds{instance="b", pipeline="late"}"#, 20),
        series(r#"lagline_lag_seconds{instance="a", pipeline="fine"}"#, 20),
        series(r#"lagline_lag_seconds{instance="a", pipeline="muted"}"#, 900),
        series(r#"lagline_muted{instance="a", pipeline="late"}"#, 0),
        series(r#"lagline_muted{instance="b", pipeline="muted"}"#, 1),
    ];
    let late = json!([{"labels": r#"{pipeline="late"}"#, "value": 900}]);
    let checks = json!([{"expr": query, "eval_time": "1m", "exp_samples": late}]);
    run_cases(&json!({"groups": []}), json!([{"input_series": input, "promql_expr_test": checks}]), "1m");
}

/// VictoriaMetrics refuses a query of 16 KiB, and some proxies one of 8.
#[test]
fn no_query_is_longer_than_4_kib() {
    fn queries(value: &Value) -> Vec<&str> {
        let own = ["expr", "query"].into_iter().filter_map(|key| value[key].as_str());
        let members = value.as_object().into_iter().flat_map(|object| object.values());
        own.chain(members.chain(value.as_array().into_iter().flatten()).flat_map(queries)).collect()
    }
    let dashboards = dashboards::all().into_iter().map(|dashboard| format!("dashboards/{}.json", dashboard.name));
    // The longest name of a Kubernetes namespace.
    let name = "n".repeat(63);
    for file in dashboards.chain([RULES, RECORDS, GRAFANA].map(str::to_owned)) {
        let parsed = read_yaml(&file);
        assert!(queries(&parsed).len() > 5, "{file}");
        for query in queries(&parsed) {
            let filled = query.replace("$namespace_label", &name).replace("${pipeline:doublequote}", &name);
            assert!(filled.len() <= 4096, "{file} has a query of {} bytes: {query}", filled.len());
        }
    }
}

#[test]
fn a_data_source_that_fails_raises_one_alert_in_grafana() {
    let erring = grafana_rules().into_iter().filter(|rule| rule["execErrState"] != "KeepLast");
    assert_eq!(erring.map(|rule| rule["title"].clone()).collect::<Vec<_>>(), ["LaglineAgentAbsent"]);
}

pub fn read_yaml(file: &str) -> Value {
    serde_yaml::from_str(&generated::read(file)).unwrap()
}

pub fn grafana_rules() -> Vec<Value> {
    let file = read_yaml(GRAFANA);
    file["groups"].as_array().unwrap().iter().flat_map(|group| group["rules"].as_array().unwrap().clone()).collect()
}

/// Gives promtool a file of rules, its `tests`, and how often to evaluate.
pub fn run_cases(rules: &Value, tests: Value, interval: &str) {
    let directory = tempfile::tempdir().unwrap();
    // promtool would pick the order of the groups at random.
    let order = Value::from_iter(rules::all().iter().map(|group| group.name));
    let cases = json!({"rule_files": ["rules.yaml"], "evaluation_interval": interval, "group_eval_order": order, "tests": tests});
    for (name, content) in [("rules.yaml", rules), ("cases.yaml", &cases)] {
        std::fs::write(directory.path().join(name), serde_yaml::to_string(content).unwrap()).unwrap();
    }
    promtool(directory.path(), ["test", "rules", "cases.yaml"]);
}
