use std::collections::BTreeSet;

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
    for (name, what, text) in [
        ("prometheus", "Recording rules and alerts for lagline.", builder::rule::to_yaml(&rules::all())),
        (
            "recording",
            "The recording rules alone, which grafana.yaml needs.",
            builder::rule::to_yaml(&rules::records()),
        ),
        (
            "grafana",
            "lagline's alerts for Grafana. They need recording.yaml.",
            builder::grafana_alerts::to_yaml(&rules::for_grafana()),
        ),
        ("alertmanager", "Routing and inhibition, so that one outage notifies once.", rules::alertmanager_config()),
    ] {
        let header =
            "docs/alerts.md says how to install it.\n# Generated from agent/monitoring by UPDATE=1 cargo test.";
        generated::assert_file(&format!("dashboards/alerts/{name}.yaml"), &format!("# {what} {header}\n{text}"));
    }
}
