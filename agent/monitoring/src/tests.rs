use std::collections::BTreeSet;

use indoc::indoc;

use crate::generated::{self, project_file};
use crate::{builder, dashboards, rules};

#[test]
fn the_dashboards_are_up_to_date() {
    let mut built = BTreeSet::new();
    for dashboard in dashboards::all() {
        let file = format!("dashboards/{}.json", dashboard.name);
        generated::assert_file(&file, &dashboard.to_json());
        built.insert(project_file(&file));
    }
    let shipped = glob::glob(project_file("dashboards/*.json").to_str().unwrap()).unwrap();
    assert_eq!(shipped.map(Result::unwrap).collect::<BTreeSet<_>>(), built, "a dashboard has no source");
}

#[test]
fn the_rules_are_up_to_date() {
    let header = indoc! {"
        # Recording rules and alerts for lagline. docs/alerts.md says how to install them, and has the runbooks.
        # Generated from agent/monitoring by UPDATE=1 cargo test.
    "};
    let rules = builder::rule::to_yaml(&rules::all());
    generated::assert_file("dashboards/alerts/prometheus.yaml", &format!("{header}{rules}"));
}

#[test]
fn grafana_has_the_same_alerts() {
    let header = "# Generated from agent/monitoring by UPDATE=1 cargo test. docs/alerts.md says how to install it.\n";
    let alerts = builder::grafana_alerts::to_yaml(&rules::all());
    generated::assert_file("dashboards/alerts/grafana.yaml", &format!("{header}{alerts}"));
}
