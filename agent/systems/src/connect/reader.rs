//! Debezium's metrics of its reader. The same attribute means different things for different databases.

use std::collections::BTreeMap;
use std::time::Duration;

use super::sample::{QueueSample, ReaderKind, ReaderSample, SnapshotSample};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantArray)]
pub enum ReaderAttribute {
    BinlogFileNumber,
    BinlogPosition,
    Connected,
    /// Names are matched by their endings, so these two must come before the next.
    MaxLagFromSourceInMilliseconds,
    MinLagFromSourceInMilliseconds,
    LagFromSourceInMilliseconds,
    MilliSecondsBehindSource,
    MilliSecondsSinceLastEvent,
    NumberOfEmptyPolls,
    NumberOfErroneousEvents,
    NumberOfEventsFiltered,
    QueueRemainingCapacity,
    QueueTotalCapacity,
    RemainingTableCount,
    SnapshotCompleted,
    SnapshotRunning,
    TotalNumberOfCreateEventsSeen,
    TotalNumberOfDeleteEventsSeen,
    TotalNumberOfEventsSeen,
    TotalNumberOfUpdateEventsSeen,
    TotalTableCount,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum ReaderContext {
    Snapshot,
    Streaming,
}

use ReaderAttribute::*;
use ReaderContext::*;

/// Those of one connector. Some have a bean for each task and database, which is the last part of the key.
#[derive(Default)]
pub struct ReaderValues(pub BTreeMap<(ReaderContext, ReaderAttribute, String), f64>);

impl ReaderValues {
    pub fn sample(&self, kind: ReaderKind) -> Option<ReaderSample> {
        let (streamed, discarded) = self.streamed(kind).unzip();
        let copied = self.kept(Snapshot);
        // A snapshot and the stream fill the same queue.
        let entered = total([streamed, copied]);
        let capacity = self.sum(Streaming, QueueTotalCapacity);
        let free = self.sum(Streaming, QueueRemainingCapacity);
        let waiting = capacity.zip(free).map(|(all, free)| all.saturating_sub(free));
        let snapshot = (self.each(Snapshot, SnapshotRunning).max() == Some(1)).then(|| SnapshotSample {
            rows: copied.unwrap_or(0),
            tables: self.sum(Snapshot, TotalTableCount),
            tables_left: self.sum(Snapshot, RemainingTableCount),
        });
        // Oracle's own figure is renewed while it mines, and does not take a long transaction for a late one.
        let mined = self.each(Streaming, LagFromSourceInMilliseconds).max().filter(|lag| *lag > 0);
        let empty_polls = self.sum(Streaming, NumberOfEmptyPolls);
        Some(ReaderSample {
            is_connected: self.each(Streaming, Connected).min()? == 1,
            parts: self.each(Streaming, Connected).count(),
            behind: mined.or(self.each(Streaming, MilliSecondsBehindSource).max()).map(Duration::from_millis),
            since_event: self.each(Streaming, MilliSecondsSinceLastEvent).min().map(Duration::from_millis),
            queue: entered.zip(waiting).map(|(entered, waiting)| QueueSample { entered, waiting }),
            discarded: discarded.unwrap_or(0),
            erroneous: self.sum(Streaming, NumberOfErroneousEvents),
            has_streamed: streamed != Some(0),
            replies: empty_polls.and(total([empty_polls, self.sum(Streaming, TotalNumberOfEventsSeen)])),
            binlog_file: self.each(Streaming, BinlogFileNumber).min(),
            binlog_offset: self.each(Streaming, BinlogPosition).min(),
            capacity,
            snapshot,
            has_taken_snapshot: self.each(Snapshot, SnapshotCompleted).min() == Some(1),
        })
    }

    /// The changes that it has streamed, and at most how many of those it did not queue.
    fn streamed(&self, kind: ReaderKind) -> Option<(u64, u64)> {
        if kind != ReaderKind::Binlog {
            return Some((self.kept(Streaming)?, 0));
        }
        // Its events include heartbeats and the bounds of transactions. Its rows include those of other tables, and
        // more than rows are counted as filtered, so the difference of the two would fall.
        let rows = [TotalNumberOfCreateEventsSeen, TotalNumberOfUpdateEventsSeen, TotalNumberOfDeleteEventsSeen];
        match total(rows.map(|attribute| self.sum(Streaming, attribute))) {
            Some(rows) => Some((rows, self.sum(Streaming, NumberOfEventsFiltered).unwrap_or(rows))),
            None => self.sum(Streaming, TotalNumberOfEventsSeen).map(|events| (events, events)),
        }
    }

    fn kept(&self, context: ReaderContext) -> Option<u64> {
        let filtered = self.sum(context, NumberOfEventsFiltered).unwrap_or(0);
        self.sum(context, TotalNumberOfEventsSeen).map(|seen| seen.saturating_sub(filtered))
    }

    fn sum(&self, context: ReaderContext, attribute: ReaderAttribute) -> Option<u64> {
        self.each(context, attribute).reduce(u64::saturating_add)
    }

    /// Debezium gives -1 for what it does not know.
    fn each(&self, context: ReaderContext, attribute: ReaderAttribute) -> impl Iterator<Item = u64> {
        let found = self.0.iter().filter(move |(key, value)| (key.0, key.1) == (context, attribute) && **value >= 0.0);
        found.map(|(_, value)| *value as u64)
    }
}

/// The sum of those that are known.
fn total<const N: usize>(counts: [Option<u64>; N]) -> Option<u64> {
    counts.into_iter().flatten().reduce(u64::saturating_add)
}
