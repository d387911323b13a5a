//! What one poll found of one connector.

use std::time::Duration;

use lagline_core::Time;
use serde::{Deserialize, Serialize};

/// By default, offsets are stored and committed once a minute.
pub const COMMIT_WITHIN: Duration = Duration::from_secs(90);

#[derive(Debug, Default)]
pub struct ConnectorSample {
    pub name: String,
    /// `None` if a rule promises it, and it does not exist.
    pub status: Option<ConnectorStatus>,
    pub traits: ConnectorTraits,
    pub coverage: Coverage,
    pub reader: Option<ReaderSample>,
    /// It is not asked for at every poll.
    pub stored: Option<StoredOffset>,
}

/// As the REST API gives it.
#[derive(Debug, Deserialize)]
pub struct ConnectorStatus {
    pub connector: UnitStatus,
    #[serde(default)]
    pub tasks: Vec<UnitStatus>,
    #[serde(default, rename = "type")]
    pub kind: ConnectorKind,
}

/// That of a task, or of the connector's own instance, which only makes the tasks.
#[derive(Debug, Deserialize)]
pub struct UnitStatus {
    #[serde(default)]
    pub id: u32,
    pub state: UnitState,
    pub worker_id: Option<String>,
    pub trace: Option<String>,
    /// The records that a task has taken, and those of them that are not yet acknowledged or committed.
    #[serde(skip)]
    pub records: Option<QueueSample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[derive(strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum UnitState {
    Running,
    Paused,
    Stopped,
    Restarting,
    Failed,
    #[serde(other)]
    Unassigned,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ConnectorKind {
    Source,
    Sink,
    /// Its plugin is not installed on the worker that answered.
    #[default]
    #[serde(other)]
    Unknown,
}

/// The little that is kept of a connector's config.
#[derive(Clone, Debug, Default)]
pub struct ConnectorTraits {
    pub is_debezium: bool,
    /// The name that Debezium gives its metrics.
    pub prefix: Option<String>,
    /// It takes a snapshot, and then does not stream.
    pub is_snapshot_only: bool,
    pub slot: Option<String>,
    pub group: Option<String>,
}

/// What it means that a connector's metrics are not there.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Coverage {
    #[default]
    NoMetrics,
    /// A worker did not answer.
    Failed,
    /// There are more workers than are asked.
    Partial,
    /// Each flag says that the workers are known to export that half.
    Whole { tasks: bool, readers: bool },
}

/// Two counters of a place where records wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueueSample {
    pub entered: u64,
    pub waiting: u64,
}

/// Debezium's metrics of its thread that reads the database, and fills a queue for the task.
#[derive(Clone, Copy, Debug)]
pub struct ReaderSample {
    pub is_connected: bool,
    /// How many readers these are the sum of. Some connectors have one for each task.
    pub parts: usize,
    /// How old the last change was when it was read. It stays as it is until the next.
    pub behind: Option<Duration>,
    pub since_event: Option<Duration>,
    pub queue: Option<QueueSample>,
    pub capacity: Option<u64>,
    pub snapshot: Option<SnapshotSample>,
    pub has_taken_snapshot: bool,
}

/// A snapshot that is under way.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SnapshotSample {
    pub rows: u64,
    pub tables: Option<u64>,
    pub tables_left: Option<u64>,
}

/// The position that a source would start from. By default, it is stored once a minute.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredOffset {
    pub hash: u64,
    /// When its change was made at the source.
    pub time: Option<Time>,
    pub is_in_snapshot: bool,
}

impl ConnectorSample {
    pub fn tasks(&self) -> &[UnitStatus] {
        self.status.as_ref().map_or(&[], |status| &status.tasks)
    }

    /// The tasks, and then the connector's own instance.
    pub fn units(&self) -> impl Iterator<Item = &UnitStatus> {
        self.tasks().iter().chain(self.status.iter().map(|status| &status.connector))
    }

    /// As far as the REST API knows.
    pub fn is_running(&self) -> bool {
        !self.tasks().is_empty() && self.tasks().iter().all(|task| task.state == UnitState::Running)
    }

    pub fn is_sink(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.kind == ConnectorKind::Sink)
    }

    /// `None` unless every task has its metrics.
    pub fn in_flight(&self) -> Option<u64> {
        let each = self.tasks().iter().map(|task| Some(task.records?.waiting));
        each.reduce(|a, b| Some(a?.saturating_add(b?)))?
    }

    pub fn lacks_metrics(&self) -> bool {
        self.in_flight().is_none() || self.lacks_reader()
    }

    pub fn needs_offset(&self) -> bool {
        !self.is_sink() && self.lacks_metrics()
    }

    pub fn lacks_reader(&self) -> bool {
        self.traits.is_debezium && self.reader.is_none()
    }
}

impl ReaderSample {
    /// The share of its queue that is taken.
    pub fn fill(&self) -> Option<f64> {
        Some(self.queue?.waiting as f64 / self.capacity.filter(|capacity| *capacity > 0)? as f64)
    }
}
