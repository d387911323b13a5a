//! What one poll found of one connector.

use std::time::Duration;

use lagline_core::Time;
use serde::{Deserialize, Serialize};

pub use super::bean_name::{BeanName, Namesake};
pub use crate::mysql::BinlogPosition;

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
    pub namesake: Namesake,
    /// Another connector has its reader's beans, and their name has the form that this one's would have.
    pub has_exported_twin: bool,
    pub head: SourceHead,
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
    /// Those that it has skipped, or sent to its dead letter queue.
    #[serde(skip)]
    pub skipped: Option<u64>,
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
    pub class: String,
    pub kind: ReaderKind,
    /// The name that Debezium gives its metrics.
    pub beans: Option<BeanName>,
    /// How often its database answers it while there are no changes, if its metrics show that.
    pub heartbeat: Option<Duration>,
    /// It takes a snapshot, and then does not stream.
    pub is_snapshot_only: bool,
    /// Its tasks go on past a record that fails.
    pub tolerates_errors: bool,
    pub slot: Option<String>,
    pub group: Option<String>,
}

/// How Debezium gets its changes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ReaderKind {
    /// From MySQL or MariaDB, which send it the changes of all tables.
    Binlog,
    /// From MongoDB.
    ChangeStream,
    /// By queries, as from Oracle and SQL Server. One can take long, so a pause does not mean that it has caught up.
    Queries,
    #[default]
    Other,
}

/// The end of the binlog that a connector reads, as it was just before its metrics were asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum SourceHead {
    #[default]
    Unpolled,
    /// With the reason, which quotes nothing.
    Unread(String),
    At(BinlogPosition),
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
    /// The workers are known to export the metrics of `tasks`, or even all that they have.
    Whole { tasks: bool, is_unfiltered: bool },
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
    /// Up to so many of those that count as having entered the queue were of tables that are not captured.
    pub discarded: u64,
    /// Events that it could not read, and went on past.
    pub erroneous: Option<u64>,
    pub has_streamed: bool,
    /// It rises with each answer of MongoDB's, be that empty or not.
    pub replies: Option<u64>,
    /// How far it has read, whatever the tables. An exporter gives the file only with a rule for that.
    pub binlog_file: Option<u64>,
    pub binlog_offset: Option<u64>,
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

    pub fn has_live_task(&self) -> bool {
        self.tasks().iter().any(|task| task.state != UnitState::Failed)
    }

    /// It was told to pause or to stop.
    pub fn is_switched_off(&self) -> bool {
        self.units().any(|unit| matches!(unit.state, UnitState::Paused | UnitState::Stopped))
    }

    pub fn is_sink(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.kind == ConnectorKind::Sink)
    }

    /// `None` unless every task has its metrics.
    pub fn in_flight(&self) -> Option<u64> {
        self.of_all_tasks(|records| records.waiting)
    }

    /// The records that its tasks have taken since they started.
    pub fn taken(&self) -> Option<u64> {
        self.of_all_tasks(|records| records.entered)
    }

    fn of_all_tasks(&self, count: fn(QueueSample) -> u64) -> Option<u64> {
        let each = self.tasks().iter().map(|task| task.records.map(count));
        each.reduce(|a, b| Some(a?.saturating_add(b?)))?
    }

    /// Nothing is seen to be in flight, or queued.
    pub fn holds_nothing(&self) -> bool {
        let queued = self.reader.and_then(|reader| reader.queue).map(|queue| queue.waiting);
        self.in_flight().into_iter().chain(queued).all(|count| count == 0)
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
