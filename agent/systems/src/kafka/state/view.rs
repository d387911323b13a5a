//! A consumer group in the report.

use lagline_core::{Freshness, Quality, Time};
use serde::{Deserialize, Serialize};

use super::group::ConsumerGroup;
use super::summary::offsets_behind;
use crate::kafka::sample::{PartitionBacklog, PartitionSample};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupView {
    pub name: String,
    /// The config names it, so it has a say in the status, and can page.
    pub judged: bool,
    pub state: Option<String>,
    pub lag_seconds: Option<f64>,
    pub lag_quality: Quality,
    /// Markers and compacted records take offsets too, so this is at most the number of records.
    pub offsets_behind: Option<u64>,
    pub partition_count: Option<usize>,
    pub headroom_seconds: Option<f64>,
    /// The share of the retention that is left.
    pub headroom_ratio: Option<f64>,
    pub lost_offsets: u64,
    pub last_loss: Option<Time>,
    /// Those that are furthest behind.
    pub partitions: Vec<GroupPartitionView>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GroupPartitionView {
    pub topic: String,
    pub partition: i32,
    pub start: i64,
    pub committed: Option<i64>,
    pub end: i64,
    pub offsets_behind: u64,
    pub lag_seconds: Option<f64>,
    /// When the oldest record that is owed was appended.
    pub oldest_owed: Option<Time>,
    pub note: Option<String>,
}

impl GroupView {
    pub fn of(name: &str, group: &ConsumerGroup, judged: bool, at: Freshness) -> GroupView {
        let summary = group.summary.as_ref().filter(|_| !at.is_stale());
        let whole = summary.filter(|summary| summary.is_whole);
        let headroom = summary.and_then(|summary| summary.headroom);
        let shown = summary.filter(|_| judged).into_iter();
        GroupView {
            name: name.to_owned(),
            judged,
            state: summary.and_then(|summary| summary.state.clone()),
            lag_seconds: summary.and_then(|summary| summary.lag.lag).map(|lag| lag.as_secs_f64()),
            lag_quality: summary.map_or(Quality::Unknown, |summary| summary.lag.quality),
            offsets_behind: whole.map(|summary| summary.offsets_behind),
            partition_count: whole.map(|summary| summary.partition_count),
            headroom_seconds: headroom.map(|(left, _)| left.as_secs_f64()),
            headroom_ratio: headroom.map(|(_, share)| share),
            lost_offsets: group.lost_offsets,
            last_loss: group.last_loss.wall(),
            partitions: shown
                .flat_map(|summary| summary.worst.iter().map(|it| GroupPartitionView::of(it, summary.at)))
                .collect(),
        }
    }
}

impl GroupPartitionView {
    fn of(partition: &PartitionSample, at: Time) -> GroupPartitionView {
        let note = match partition.backlog {
            PartitionBacklog::Nothing | PartitionBacklog::Owed(_) | PartitionBacklog::Younger => None,
            PartitionBacklog::HeldBack(_) => Some("a transaction is open"),
            PartitionBacklog::Doubtful => Some("a record or a marker"),
            PartitionBacklog::Lost { .. } => Some("records are lost"),
            PartitionBacklog::BeyondEnd => Some("beyond the end"),
        };
        GroupPartitionView {
            topic: partition.id.topic.to_string(),
            partition: partition.id.index,
            start: partition.start,
            committed: partition.committed,
            end: partition.end,
            offsets_behind: offsets_behind(partition),
            lag_seconds: partition.age().map(|age| age.as_secs_f64()),
            oldest_owed: partition.age().map(|age| at.minus(age)),
            note: note.map(str::to_owned),
        }
    }
}
