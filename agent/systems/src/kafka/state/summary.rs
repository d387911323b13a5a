//! A poll of a group, cut down to what its status and its report need. A group can have thousands of partitions.

use std::cmp::Reverse;
use std::time::Duration;

use lagline_core::{PollFailure, Quality, Reading, Time};

use crate::kafka::sample::{GroupSample, PartitionBacklog, PartitionSample};

const SHOWN_PARTITIONS: usize = 10;

#[derive(Debug)]
pub struct GroupSummary {
    pub at: Time,
    pub state: Option<String>,
    pub has_no_members: bool,
    pub is_whole: bool,
    pub missing_topics: Vec<String>,
    pub failure: Option<PollFailure>,
    pub lacks_read_right: bool,
    pub lag: Reading,
    /// It has consumed all that was appended before this moment, in every partition.
    pub consumed_through: Time,
    pub partition_count: usize,
    pub uncommitted_count: usize,
    /// Over the partitions that owe a record.
    pub offsets_behind: u64,
    /// The time that is left of a record's retention, and its share of the whole, where that share is least.
    pub headroom: Option<(Duration, f64)>,
    /// The first partition of which each is true.
    pub overtaken: Option<String>,
    pub beyond_end: Option<String>,
    pub doubtful: Option<String>,
    /// The partition whose open transaction is oldest, and since when that has been seen.
    pub held_back: Option<(Time, String)>,
    /// Those that are furthest behind.
    pub worst: Vec<PartitionSample>,
}

impl GroupSummary {
    pub fn of(sample: GroupSample, at: Time) -> GroupSummary {
        let (is_whole, has_no_members) = (sample.is_whole(), sample.has_no_members());
        let GroupSample { state, failure, missing_topics, lacks_read_right, mut partitions, .. } = sample;
        let first = |is_it: fn(PartitionBacklog) -> bool| {
            partitions.iter().find(|it| is_it(it.backlog)).map(PartitionSample::name)
        };
        let held_since =
            |it: &PartitionSample| if let PartitionBacklog::HeldBack(since) = it.backlog { Some(since) } else { None };
        let held_back = partitions.iter().filter_map(|it| Some((held_since(it)?, it))).min_by_key(|(since, _)| *since);
        let mut summary = GroupSummary {
            at,
            state,
            has_no_members,
            is_whole,
            missing_topics,
            lag: lag(&partitions, !is_whole),
            consumed_through: partitions
                .iter()
                .map(|it| it.consumed_through)
                .min()
                .filter(|_| is_whole)
                .unwrap_or_default(),
            failure,
            lacks_read_right,
            partition_count: partitions.len(),
            uncommitted_count: partitions.iter().filter(|it| it.committed.is_none() && it.end > it.start).count(),
            offsets_behind: partitions.iter().map(offsets_behind).fold(0, u64::saturating_add),
            headroom: partitions.iter().filter_map(headroom).min_by(|a, b| a.1.total_cmp(&b.1)),
            overtaken: first(|backlog| matches!(backlog, PartitionBacklog::Lost { .. })),
            beyond_end: first(|backlog| backlog == PartitionBacklog::BeyondEnd),
            doubtful: first(|backlog| backlog == PartitionBacklog::Doubtful),
            held_back: held_back.map(|(since, partition)| (since, partition.name())),
            worst: Vec::new(),
        };
        partitions.retain(|it| it.backlog != PartitionBacklog::Nothing);
        partitions.sort_by_key(|it| {
            Reverse((matches!(it.backlog, PartitionBacklog::Lost { .. }), it.age(), offsets_behind(it)))
        });
        summary.worst = partitions.into_iter().take(SHOWN_PARTITIONS).collect();
        summary.worst.shrink_to_fit();
        summary
    }
}

pub fn offsets_behind(partition: &PartitionSample) -> u64 {
    match partition.backlog {
        PartitionBacklog::Nothing | PartitionBacklog::HeldBack(_) => 0,
        _ => partition.end.saturating_sub(partition.owed_from).try_into().unwrap_or(0),
    }
}

/// That of the worst partition. While some cannot be told, it is only a lower bound.
fn lag(partitions: &[PartitionSample], has_gaps: bool) -> Reading {
    let owed = || {
        partitions
            .iter()
            .filter_map(|it| if let PartitionBacklog::Owed(reading) = it.backlog { Some(reading) } else { None })
    };
    let unclear = partitions.iter().find_map(|it| match it.backlog {
        PartitionBacklog::Lost { .. } => Some("records that the group had not read have been deleted"),
        PartitionBacklog::BeyondEnd => Some("a committed offset is beyond the end of its partition"),
        PartitionBacklog::Doubtful => Some("one offset is left, which may be a record or a transaction's marker"),
        _ => None,
    });
    let unclear = unclear.or(has_gaps.then_some("not all of the group's offsets could be read"));
    let bounded = || owed().find(|reading| reading.quality == Quality::LowerBound).map(|reading| reading.reason);
    match (owed().max_by_key(|reading| reading.lag), unclear) {
        (None, Some(reason)) => Reading::unknown(reason),
        (None, None) => Reading { lag: Some(Duration::ZERO), quality: Quality::Measured, reason: "no record is owed" },
        (Some(worst), _) => {
            unclear.or_else(bounded).map_or(worst, |reason| Reading { quality: Quality::LowerBound, reason, ..worst })
        }
    }
}

fn headroom(partition: &PartitionSample) -> Option<(Duration, f64)> {
    let retention = partition.retention.filter(|retention| !retention.is_zero())?;
    let age = match partition.backlog {
        PartitionBacklog::Nothing | PartitionBacklog::HeldBack(_) => Duration::ZERO,
        PartitionBacklog::Lost { .. } => retention,
        _ => partition.age()?,
    };
    let left = retention.saturating_sub(age);
    Some((left, left.div_duration_f64(retention)))
}
