//! The rules. Each alert also needs a runbook in `docs/alerts.md`, and a case in `prometheus.test.yaml`.

mod agents;
mod integrity;
mod pipelines;
mod recording;
mod systems;

use super::builder::rule::Group;

pub fn all() -> Vec<Group> {
    vec![
        Group {
            comment: "One group, so that each rule reads what those above it have just recorded.
                      The times within which its alerts page depend on its interval.",
            name: "lagline-pipelines",
            interval: Some("15s"),
            records: recording::all(),
            alerts: pipelines::all()
                .into_iter()
                .chain(integrity::all())
                .chain(systems::all())
                .chain(agents::urgent())
                .collect(),
        },
        Group {
            comment: "These keep the scrape's labels, which say which agent to look at.",
            name: "lagline-agents",
            interval: None,
            records: Vec::new(),
            alerts: agents::all(),
        },
    ]
}
