//! What one poll found of one consumer group.

use std::time::Duration;

use lagline_core::{PollFailure, Reading, Time};

use super::wire::PartitionId;

#[derive(Debug, Default)]
pub struct GroupSample {
    pub name: String,
    /// As Kafka calls it, such as `Stable` or `Empty`.
    pub state: Option<String>,
    pub partitions: Vec<PartitionSample>,
    /// Why some or all of its partitions are left out.
    pub failure: Option<PollFailure>,
    /// Those in which it has had offsets, and has none in this answer.
    pub missing_topics: Vec<String>,
    /// Batches could not be read, so markers cannot be told from records.
    pub lacks_read_right: bool,
}

impl GroupSample {
    /// Nothing of the group is left out.
    pub fn is_whole(&self) -> bool {
        self.failure.is_none() && self.missing_topics.is_empty()
    }

    pub fn has_no_members(&self) -> bool {
        self.state.as_deref() == Some("Empty")
    }
}

#[derive(Debug)]
pub struct PartitionSample {
    pub id: PartitionId,
    pub committed: Option<i64>,
    /// The committed offset, or without one the first that is taken as owed.
    pub owed_from: i64,
    pub start: i64,
    pub end: i64,
    pub backlog: PartitionBacklog,
    pub has_moved: bool,
    pub leap: Option<Leap>,
    /// The group has consumed all that was appended before this moment.
    pub consumed_through: Time,
    /// Since when it has owed a record, and its offset has not moved.
    pub resting_since: Time,
    /// How long the partition keeps a record.
    pub retention: Option<Duration>,
}

/// A commit that has passed records without stating a leader epoch. A reset does that, and so do some consumers.
#[derive(Clone, Copy, Debug)]
pub struct Leap {
    pub offsets: u64,
    /// Those records are from after this moment.
    pub since: Time,
    /// The commit before it did state one.
    pub had_epoch: bool,
}

/// What a group has yet to consume of one partition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PartitionBacklog {
    Nothing,
    /// Nothing that it may read: a transaction has been open since then.
    HeldBack(Time),
    /// One offset, which may be a record or a marker.
    Doubtful,
    /// The age of the oldest record.
    Owed(Reading),
    /// Another partition has an older record, so this one was not looked at.
    Younger,
    /// The records from this offset to the log's start have been deleted.
    Lost {
        from: i64,
    },
    /// The committed offset is beyond the end of the log.
    BeyondEnd,
}

impl PartitionSample {
    pub fn age(&self) -> Option<Duration> {
        if let PartitionBacklog::Owed(reading) = self.backlog { reading.lag } else { None }
    }

    pub fn name(&self) -> String {
        format!("{}-{}", self.id.topic, self.id.index)
    }
}
