//! What decoders say. Everything after them works on these alone, whatever the system.

use std::borrow::Cow;
use std::time::Duration;

use smallvec::SmallVec;

use serde::{Deserialize, Serialize};

use super::error::ReportedError;
use super::finding::{Finding, FindingCode};
use super::key::Key;
use super::loss::Loss;
use super::name::StreamName;
use super::status::Outcome;
use super::system::System;
use super::time::Time;
use super::trace_context::TraceParent;
use super::worker::WorkerReport;

/// A serial run that has spoken since a later one started runs beside it, until it has said nothing for this long.
pub(crate) const OVERLAP_SILENCE: Duration = Duration::from_secs(15 * 60);

/// One fact about a pipeline, borrowed from the line that stated it. Its names may be borrowed from elsewhere.
#[derive(Clone, Debug, PartialEq)]
pub struct Event<'a, 'n> {
    pub(crate) system: System,
    pub(crate) pipeline: Option<Cow<'n, str>>,
    pub(crate) run: Option<Cow<'n, str>>,
    pub(crate) time: Option<Time>,
    pub(crate) kind: Kind<'a>,
}

impl<'a, 'n> Event<'a, 'n> {
    pub(crate) fn new(system: System, time: Option<Time>, kind: Kind<'a>) -> Event<'a, 'n> {
        Event { system, pipeline: None, run: None, time, kind }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind<'a> {
    Records(Emission<'a>),
    Dropped {
        stream: StreamName<'a>,
        count: u64,
        reason: Cow<'a, str>,
    },
    Checkpoint(Marker<'a>),
    /// `stored` is the destination's own count of that one checkpoint's records.
    Commit {
        marker: Marker<'a>,
        rejected: u64,
        stored: Option<u64>,
    },
    Totals(Totals<'a>),
    /// Records may be missing or doubled at the destination.
    Loss {
        loss: Loss,
        stream: StreamName<'a>,
        count: Option<u64>,
    },
    /// Records moved that nothing counted.
    Uncounted,
    /// Records stored by a system that shows only its commits.
    Written {
        stream: StreamName<'a>,
        count: u64,
        bytes: Option<u64>,
        exact: bool,
    },
    Flush(NumberedFlush),
    /// A write was attempted again.
    Retry,
    Batch(Batch<'a>),
    Span(Timing<'a>),
    Lag {
        seconds: f64,
    },
    Position {
        head: Option<u64>,
        committed: Option<u64>,
    },
    Heartbeat,
    Error(Box<ReportedError<'a>>),
    /// A `serial` run that falls silent has failed once a later one starts. A `part` is one step of the serial
    /// run that is open, if there is one.
    Start {
        serial: bool,
        part: bool,
        parent: Option<TraceParent>,
    },
    End {
        outcome: Outcome,
        pending: Fate,
    },
    Progress(Progress<'a>),
    Service(ServiceState),
    Dataflow(Box<WorkerReport>),
    /// About the native event before it.
    NearMiss(NearMiss<'a>),
}

impl<'a> From<ReportedError<'a>> for Kind<'a> {
    fn from(error: ReportedError<'a>) -> Kind<'a> {
        Kind::Error(Box::new(error))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Emission<'a> {
    pub stream: StreamName<'a>,
    pub count: u64,
    pub bytes: Option<u64>,
    pub source_time: Option<Time>,
    /// How many of them had a field nulled or truncated.
    pub changed: u64,
    /// False where the input counts records but will never show their commits.
    pub commits_shown: bool,
}

impl<'a> Emission<'a> {
    #[inline]
    pub fn new(stream: StreamName<'a>, count: u64, bytes: Option<u64>) -> Emission<'a> {
        Emission { stream, count, bytes, source_time: None, changed: 0, commits_shown: true }
    }

    pub fn owned(&self) -> Emission<'static> {
        let Emission { count, bytes, source_time, changed, commits_shown, .. } = *self;
        let stream = StreamName::new(
            self.stream.namespace.as_deref().map(|text| text.to_owned().into()),
            self.stream.name.to_string().into(),
        );
        Emission { stream, count, bytes, source_time, changed, commits_shown }
    }
}

/// Rows that are being stored under the ids above `after`, up to `through`. If that fails, the ids are used again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct NumberedFlush {
    /// The hash of the name under which the ids rise.
    pub sequence: u64,
    pub after: u64,
    pub through: u64,
    pub count: u64,
    pub bytes: Option<u64>,
}

/// A key that is not read, where the field that it resembles was absent.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NearMiss<'a> {
    pub kind: &'static str,
    pub key: Cow<'a, str>,
    pub field: &'static str,
}

impl NearMiss<'_> {
    pub fn spoils_count(&self) -> bool {
        self.field == "count" && self.kind != "batch"
    }

    pub fn finding(&self) -> Finding {
        let NearMiss { kind, key, field } = self;
        let harm = if self.spoils_count() { ", so each was counted as 1 record" } else { "" };
        let message = format!("`{kind}` events have `{key}` and no `{field}`{harm}. Rename `{key}` to `{field}`.");
        Finding::new(FindingCode::NearMiss, format!("{kind}.{field}"), message)
    }
}

/// One stream's counts in one run so far, as the system itself states them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Totals<'a> {
    pub stream: StreamName<'a>,
    pub emitted: u64,
    pub committed: Option<u64>,
    pub filtered: u64,
    pub rejected: u64,
    pub bytes_emitted: Option<u64>,
    pub bytes_committed: Option<u64>,
}

/// What became of the records that were pending when a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Fate {
    Committed,
    Abandoned,
    /// Counted as abandoned, and within `committed_at_most`.
    Unknown,
}

impl Fate {
    pub(crate) fn of(outcome: Outcome) -> Fate {
        if outcome == Outcome::Completed { Fate::Committed } else { Fate::Abandoned }
    }
}

/// A checkpoint, as it is announced and as a commit refers to it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Marker<'a> {
    pub key: Key,
    pub scope: Scope<'a>,
    /// The producer's own count of the records that it closes, which tells equal states apart.
    pub count: Option<u64>,
}

impl<'a> Marker<'a> {
    /// It is empty unless the marker is of one stream.
    pub fn stream(&self) -> StreamName<'a> {
        if let Scope::Stream(stream) = &self.scope { stream.clone() } else { StreamName::default() }
    }
}

/// The streams whose records a checkpoint closes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scope<'a> {
    All,
    Stream(StreamName<'a>),
    Listed(Vec<StreamName<'a>>),
}

pub(crate) type PhaseTimes<'a> = SmallVec<[(Cow<'a, str>, Duration); 5]>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Batch<'a> {
    pub count: Option<u64>,
    pub bytes: Option<u64>,
    /// Those that it is known to have worked on.
    pub streams: Box<[StreamName<'a>]>,
    /// Self times.
    pub phases: PhaseTimes<'a>,
    pub backlog: Backlog,
    /// Time spent in storage may be inside `processing`.
    pub storage_untimed: bool,
    /// Only some phases were timed, so their shares mean nothing.
    pub partial: bool,
}

/// Whether changes were waiting at the source during a batch. Only then is waiting for them the source's fault.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Backlog {
    /// Go by the pipeline's lag.
    #[default]
    Unstated,
    /// The system states lag batch by batch: this was its figure, if it gave one.
    Lag(Option<Duration>),
    /// The job is to drain the source, so every wait counts.
    Certain,
}

/// One span of a tree, whose children came before it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Timing<'a> {
    pub name: Cow<'a, str>,
    pub id: Option<u64>,
    pub parent: Option<u64>,
    pub duration: Duration,
}

/// How far a snapshot or a sync has read: one stream, or with none the whole job.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Progress<'a> {
    pub stream: Option<StreamName<'a>>,
    pub done: Option<u64>,
    pub estimate: Option<u64>,
    pub state: Option<ReadState>,
}

impl Progress<'_> {
    /// It says only that the run covers its stream.
    pub fn is_bare(&self) -> bool {
        self.done.or(self.estimate).is_none() && self.state.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReadState {
    Waiting,
    Reading,
    RateLimited,
    Complete,
    Incomplete,
}

impl ReadState {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// What a long-lived replicator says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ServiceState {
    Booted,
    /// Alive, which says nothing about being caught up.
    Working,
    /// Alive, and will show life about once a minute even when idle.
    Streaming,
    /// It reads from its source again. If no error follows for a while, that ends a spell of them.
    Reading,
    /// It says that it cannot commit for now. Said again and again with no progress in between, that is a stall.
    Blocked,
    Standby,
    Stopped,
    /// It has lost its place in the source, for the error that follows. Nothing is progress until it has read all again.
    Rebuilding,
}
