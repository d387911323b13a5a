//! Checks on the alert rules.

use std::path::Path;
use std::process::Command;

use lagline_monitoring::builder::grafana_alerts::{STEP, names, query};
use lagline_monitoring::builder::rule;
use lagline_monitoring::generated;
use lagline_monitoring::rules;

const RULES: &str = "dashboards/alerts/prometheus.yaml";
const CASES: &str = "dashboards/alerts/prometheus.test.yaml";

#[test]
fn every_metric_in_the_rules_and_their_tests_exists() {
    let docs = generated::read("docs/reference/metrics.md");
    for file in [RULES, CASES] {
        for name in names(&generated::read(file)).filter(|name| name.starts_with("lagline_")) {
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
    let cases = generated::read(CASES);
    for alert in rules::all().iter().flat_map(|group| &group.alerts) {
        let name = alert.name;
        assert!(name.starts_with("Lagline"), "{name}");
        assert!(["critical", "warning"].contains(&alert.severity), "{name}");
        assert!(alert.summary.ends_with('.') && alert.description.replace("<cause>", "").ends_with('.'), "{name}");
        assert!(docs.contains(&format!("\n### {name}\n")), "{name} has no runbook");
        assert!(cases.contains(&format!("alertname=\"{name}\"")), "no test shows {name} firing");
    }
}

pub fn promtool(directory: &Path, arguments: [&str; 3]) {
    let output = Command::new("promtool").args(arguments).current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
#[ignore = "needs promtool"]
fn promtool_passes_the_rules() {
    let root = &generated::project_file("");
    promtool(root, ["check", "rules", RULES]);
    promtool(root, ["test", "rules", CASES]);
}

#[test]
#[ignore = "needs promtool"]
fn the_queries_for_grafana_pass_the_same_tests() {
    let source = rules::all();
    let mut inlined = rules::all();
    for alert in inlined.iter_mut().flat_map(|group| &mut group.alerts) {
        alert.expr = query(&source, alert);
        alert.hold = None;
        assert!(!alert.expr.contains(":lagline_") && !alert.expr.contains("ALERTS"), "{}", alert.expr);
    }
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("prometheus.yaml"), rule::to_yaml(&inlined)).unwrap();
    let cases = generated::read(CASES).replace("evaluation_interval: 15s", &format!("evaluation_interval: {STEP}s"));
    std::fs::write(directory.path().join("cases.yaml"), cases).unwrap();
    promtool(directory.path(), ["test", "rules", "cases.yaml"]);
}
