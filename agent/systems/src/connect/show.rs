//! Connectors as metrics, as relations and as a table.

use lagline_core::words::{counted, grouped};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::sample::{SnapshotSample, UnitState};
use super::state::view::ConnectorView;
use crate::show::{Metric, Relation, Show, Table, gauge, lag_or_unknown, or_unknown, relation};
use crate::util::terminal::plain;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ConnectDetail {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    connectors: Vec<ConnectorView>,
}

impl ConnectDetail {
    /// Two clusters can each have a connector of one name, and a series cannot come twice, so one that has failed stays.
    pub fn add(&mut self, connectors: impl Iterator<Item = ConnectorView>) {
        self.connectors.extend(connectors);
        self.connectors.sort_by(|a, b| (&a.name, b.has_failed()).cmp(&(&b.name, a.has_failed())));
        self.connectors.dedup_by(|a, b| a.name == b.name);
    }
}

impl Show for ConnectDetail {
    #[rustfmt::skip]
    fn metrics() -> Vec<Metric<ConnectDetail>> { vec![
        gauge("connector_failed", &["connector"],
            "1 if a connector of Kafka Connect or one of its tasks has failed, or if the config names it and it is missing.",
            |p, out| p.connectors.iter().for_each(|c| out.count(&[&c.name], Some(c.has_failed().into())))),
        gauge("connector_running_tasks", &["connector"],
            "Its tasks that say RUNNING, which does not prove that they work.",
            |p, out| p.connectors.iter().for_each(|c| out.count(&[&c.name], Some(c.tasks_in(UnitState::Running))))),
        gauge("connector_in_flight_records", &["connector"],
            "Records that a source has sent and the broker has not acknowledged, or that a sink has fetched and not committed.",
            |p, out| p.connectors.iter().for_each(|c| out.count(&[&c.name], c.in_flight))),
        gauge("connector_queue_ratio", &["connector"],
            "How full Debezium's queue is. It fills when the broker takes records more slowly than they are read.",
            |p, out| p.connectors.iter().for_each(|c| out.value(&[&c.name], c.queue_ratio))),
    ]}

    #[rustfmt::skip]
    fn relations() -> Vec<Relation<ConnectDetail>> { vec![
        relation("connectors", "a connector of Kafka Connect",
            "name TEXT, kind TEXT, state TEXT, lag_seconds REAL, lag_quality TEXT, in_flight INT, connected INT, queue_ratio REAL, snapshot_rows INT, slot TEXT, group_name TEXT",
            |p, row| for c in &p.connectors {
                row(json!([c.name, c.kind, c.state, c.lag_seconds, c.lag_quality, c.in_flight, c.connected, c.queue_ratio, c.snapshot.map(|it| it.rows), c.slot, c.group]));
            }),
        relation("connector_tasks", "a connector's task",
            "connector TEXT, task INT, state TEXT, worker TEXT, in_flight INT",
            |p, row| for c in &p.connectors {
                c.tasks.iter().for_each(|task| row(json!([c.name, task.id, task.state, task.worker, task.in_flight])));
            }),
    ]}

    fn tables(&self) -> Vec<Table> {
        let headings = &["Connector", "Kind", "State", "Tasks running>", "Lag>", "In flight>", "Note"];
        vec![Table { headings, rows: self.connectors.iter().map(connector_row).collect() }]
    }
}

fn connector_row(connector: &ConnectorView) -> Vec<String> {
    let named = |what: &str, name: &Option<String>| name.as_deref().map(|name| format!("{what} {}", plain(name)));
    let note =
        connector.snapshot.map(snapshot_note).or(named("slot", &connector.slot)).or(named("group", &connector.group));
    vec![
        plain(&connector.name).into_owned(),
        connector.kind.to_string(),
        connector.state.map_or("missing".to_owned(), |state| state.to_string()),
        format!("{} of {}", connector.tasks_in(UnitState::Running), connector.tasks.len()),
        lag_or_unknown(connector.lag_seconds, connector.lag_quality),
        or_unknown(connector.in_flight, grouped),
        note.unwrap_or_default(),
    ]
}

fn snapshot_note(snapshot: SnapshotSample) -> String {
    let left = snapshot.tables_left.map(|left| format!(", {} to go", counted(left, "table")));
    format!("snapshot: {} read{}", counted(snapshot.rows, "row"), left.unwrap_or_default())
}
