//! A connector in the report.

use lagline_core::Quality;
use serde::{Deserialize, Serialize};

use super::connector::WatchedConnector;
use crate::connect::sample::{ConnectorKind, SnapshotSample, UnitState};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConnectorView {
    pub name: String,
    pub kind: ConnectorKind,
    /// That of its own instance, which says nothing of its tasks. A connector that is missing has none.
    pub state: Option<UnitState>,
    pub lag_seconds: Option<f64>,
    pub lag_quality: Quality,
    /// Records that the broker has not acknowledged, or that a sink has not committed.
    pub in_flight: Option<u64>,
    /// The next three are Debezium's.
    pub connected: Option<bool>,
    pub queue_ratio: Option<f64>,
    pub snapshot: Option<SnapshotSample>,
    /// What to poll as well, for the other legs of its pipeline.
    pub slot: Option<String>,
    pub group: Option<String>,
    pub tasks: Vec<TaskView>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskView {
    pub id: u32,
    pub state: UnitState,
    pub worker: Option<String>,
    pub in_flight: Option<u64>,
}

impl ConnectorView {
    pub fn of(connector: &WatchedConnector) -> ConnectorView {
        let (sample, lag) = (&connector.sample, connector.lag());
        let status = sample.status.as_ref();
        let usual_group = || sample.is_sink().then(|| format!("connect-{}", sample.name));
        let tasks = sample.tasks().iter().map(|task| TaskView {
            id: task.id,
            state: task.state,
            worker: task.worker_id.as_deref().map(|worker| lagline_core::shortened(worker).into_owned()),
            in_flight: task.records.map(|records| records.waiting),
        });
        ConnectorView {
            name: lagline_core::shortened(&sample.name).into_owned(),
            kind: status.map(|status| status.kind).unwrap_or_default(),
            state: status.map(|status| status.connector.state),
            lag_seconds: lag.lag.map(|lag| lag.as_secs_f64()),
            lag_quality: lag.quality,
            in_flight: sample.in_flight(),
            connected: sample.reader.map(|reader| reader.is_connected),
            queue_ratio: sample.reader.and_then(|reader| reader.fill()),
            snapshot: sample.reader.and_then(|reader| reader.snapshot),
            slot: sample.traits.slot.clone(),
            group: sample.traits.group.clone().or_else(usual_group),
            tasks: tasks.collect(),
        }
    }

    pub fn tasks_in(&self, state: UnitState) -> u64 {
        self.tasks.iter().filter(|task| task.state == state).count() as u64
    }

    pub fn has_failed(&self) -> bool {
        self.state.is_none_or(|state| state == UnitState::Failed) || self.tasks_in(UnitState::Failed) > 0
    }
}
