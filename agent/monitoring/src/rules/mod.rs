//! The rules. Each alert also needs a runbook in `docs/alerts.md`, and a case in `prometheus.test.yaml`.

mod agents;
mod firing;
mod integrity;
mod notifications;
mod pipelines;
mod recording;
mod settings;
mod systems;

pub use self::notifications::alertmanager_config;
use super::builder::rule::{Alert, Group};
use super::queries::EVALUATION;

/// The recording rules, and the alerts in Prometheus's form.
pub fn all() -> Vec<Group> {
    let of_pipelines: Vec<Alert> = [pipelines::all(), integrity::all(), systems::all()].concat();
    let records = [settings::mute(), settings::returned()].into_iter().chain(recording::all());
    let records = records.chain(firing::records(&of_pipelines)).chain(settings::labels(&of_pipelines));
    vec![
        Group {
            comment: "One group, so that each rule reads what those above it have just recorded.
                      The times within which its alerts page depend on its interval, and so does attainment.",
            name: "lagline-pipelines",
            interval: Some(EVALUATION),
            records: records.collect(),
            alerts: of_pipelines.iter().map(firing::alert).chain(agents::urgent()).collect(),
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

/// The recording rules alone, for those who alert from Grafana.
pub fn records() -> Vec<Group> {
    let groups = all().into_iter().filter(|group| !group.records.is_empty());
    groups.map(|group| Group { alerts: Vec::new(), ..group }).collect()
}

/// The alerts alone. Grafana has no inhibition, so each query leaves out what Alertmanager would hide.
pub fn for_grafana() -> Vec<Group> {
    let every: Vec<Alert> = all().into_iter().flat_map(|group| group.alerts).collect();
    let exclusive = |alert: Alert| Alert { expr: notifications::unless_inhibited(&alert, &every), ..alert };
    let alerts_of = |group: Group| Group {
        records: Vec::new(),
        alerts: group.alerts.into_iter().map(exclusive).collect(),
        ..group
    };
    all().into_iter().map(alerts_of).collect()
}
