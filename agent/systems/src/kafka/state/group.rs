//! One consumer group's status, cause and findings. They rest on its offsets: a group whose application has hung is
//! `Stable` for minutes, and one that assigns its own partitions is always `Empty`.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::words::{counted, duration};
use lagline_core::{Cause, ErrorClass, Expectations, Finding, Freshness, PolledStatus, Side, Status, Time, Trend};
use serde::{Deserialize, Serialize};

use super::summary::GroupSummary;
use crate::kafka::sample::{GroupSample, PartitionBacklog, PartitionSample};

/// A Kafka Connect sink commits once a minute.
const LEAST_PATIENCE: Duration = Duration::from_secs(90);
const MOST_PATIENCE: Duration = Duration::from_mins(15);
/// With the default objective, this covers a minute between commits before that rhythm has been seen.
const LEAST_SLACK: Duration = Duration::from_secs(30);
/// The default of `transaction.max.timeout.ms`. A transaction that is open for longer hangs.
const LONGEST_TRANSACTION: Duration = Duration::from_mins(15);
const NOTABLE_TRANSACTION: Duration = Duration::from_secs(60);
/// The evidence of a loss goes when the consumer returns, so it is remembered.
const LOSS_MEMORY: Duration = Duration::from_hours(24);

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum GroupFinding {
    MissingPrivilege,
    OpenTransaction,
    RecordsLost,
    UncommittedPartitions,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConsumerGroup {
    pub has_had_offsets: bool,
    pub lost_offsets: u64,
    pub last_loss: Time,
    /// How far the loss of each overtaken partition has been counted.
    counted_to: BTreeMap<String, i64>,
    longest_wait: Option<CommitWait>,
    /// How long it had waited before each of its last two commits.
    waits: [Duration; 2],
    moved_at: Time,
    trend: Trend,
    #[serde(skip)]
    pub summary: Option<GroupSummary>,
}

/// A partition that owes records, and since when its offset has not moved. It is saved so that a stall outlasts a
/// restart of the agent.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct CommitWait {
    topic: String,
    partition: i32,
    committed: Option<i64>,
    since: Time,
    /// The last poll could not ask about its partition, where the group may be doing well.
    #[serde(skip)]
    is_unseen: bool,
}

impl CommitWait {
    fn of(waiting: &PartitionSample) -> CommitWait {
        let (topic, partition) = (waiting.id.topic.to_string(), waiting.id.index);
        CommitWait { topic, partition, committed: waiting.committed, since: waiting.resting_since, is_unseen: false }
    }
}

impl ConsumerGroup {
    /// Returns whether it has committed since the poll before.
    pub fn observe(&mut self, sample: GroupSample, now: Time, unbroken: bool) -> bool {
        let has_moved = sample.partitions.iter().any(|partition| partition.has_moved);
        self.has_had_offsets |= !sample.partitions.is_empty();
        self.count_losses(&sample, now);
        self.follow_wait(&sample, now, unbroken);
        let lag = self.summary.insert(GroupSummary::of(sample, now)).lag.lag;
        match lag {
            Some(Duration::ZERO) => self.trend.clear(),
            Some(lag) if has_moved => self.trend.sample(now, lag),
            _ => {}
        }
        if has_moved {
            self.moved_at = now;
        }
        has_moved
    }

    fn count_losses(&mut self, sample: &GroupSample, now: Time) {
        let before =
            if sample.failure.is_some() { self.counted_to.clone() } else { std::mem::take(&mut self.counted_to) };
        for partition in &sample.partitions {
            let PartitionBacklog::Lost { from } = partition.backlog else { continue };
            let from = before.get(&partition.name()).map_or(from, |counted_to| from.max(*counted_to));
            if partition.start > from {
                self.lost_offsets = self.lost_offsets.saturating_add(partition.start.abs_diff(from));
                self.last_loss = now;
            }
            self.counted_to.insert(partition.name(), partition.start);
        }
    }

    fn follow_wait(&mut self, sample: &GroupSample, now: Time, unbroken: bool) {
        let is_waiting = |partition: &&PartitionSample| matches!(partition.backlog, PartitionBacklog::Owed(_));
        let standing = self.longest_wait.take().and_then(|wait| {
            let is_its = |it: &&PartitionSample| it.id.index == wait.partition && *it.id.topic == wait.topic;
            let Some(partition) = sample.partitions.iter().find(is_its) else {
                return sample.failure.is_some().then_some(CommitWait { is_unseen: true, ..wait });
            };
            if partition.has_moved && unbroken && !wait.is_unseen {
                self.waits = [now.elapsed(wait.since), self.waits[0]];
            }
            let stands = partition.committed == wait.committed && is_waiting(&partition);
            stands.then_some(CommitWait { is_unseen: false, ..wait })
        });
        let longest = sample.partitions.iter().filter(is_waiting).min_by_key(|partition| partition.resting_since);
        let waits = standing.into_iter().chain(longest.map(CommitWait::of));
        self.longest_wait = waits.min_by_key(|wait| (wait.is_unseen, wait.since));
    }

    /// The usual wait for a commit. One long wait is no rhythm, so the shorter of two counts.
    fn rhythm(&self) -> Duration {
        self.waits[0].min(self.waits[1]).min(MOST_PATIENCE / 2)
    }

    pub fn judge(&self, name: &str, expected: &Expectations) -> (PolledStatus, Option<Cause>) {
        let Some(summary) = &self.summary else { return (PolledStatus::stale(), None) };
        let patience = expected.stall_after.or(expected.success_every).unwrap_or(LEAST_PATIENCE.max(self.rhythm() * 2));
        let slope = self.trend.slope();
        let (status, what, cause) = self.trouble(summary, patience).unwrap_or_else(|| {
            let (status, what) = self.health(summary, slope);
            (status, what, None)
        });
        let polled = PolledStatus {
            slope,
            is_blind: status == Status::Unknown && summary.failure.is_some(),
            // With nothing to read, a consumer that has hung looks like any other.
            sees_consumer: status != Status::Idle,
            slack: self.rhythm().max(LEAST_SLACK),
            ..PolledStatus::new(status, format!("group {name} {what}"), summary.lag)
        };
        (polled, cause.map(|cause| if cause.subject.is_some() { cause } else { cause.about(name) }))
    }

    /// Whatever is wrong, or keeps the group from being judged.
    fn trouble(&self, summary: &GroupSummary, patience: Duration) -> Option<(Status, String, Option<Cause>)> {
        let is_over = |since: Time, limit: Duration| summary.at.elapsed(since) > limit;
        Some(if let Some(partition) = &summary.overtaken {
            let what = format!("has lost records: {partition} no longer has those at its committed offset");
            (
                Status::Failed,
                what,
                Some(Cause::found(Some(Side::Source), ErrorClass::Missing, "records_lost").about(partition)),
            )
        } else if let Some(wait) =
            self.longest_wait.as_ref().filter(|wait| !wait.is_unseen && is_over(wait.since, patience))
        {
            let (partition, waited) =
                (format!("{}-{}", wait.topic, wait.partition), duration(summary.at.elapsed(wait.since)));
            let (members, cause) = match summary.has_no_members() {
                true => {
                    (", and has no members", Cause::found(Some(Side::Process), ErrorClass::Crashed, "consumer_absent"))
                }
                false => ("", Cause::found(None, ErrorClass::Timeout, "no_commit").about(&partition)),
            };
            (
                Status::Stalled,
                format!("owes records of {partition}, has committed nothing there for {waited}{members}"),
                Some(cause),
            )
        } else if let Some((since, partition)) =
            summary.held_back.as_ref().filter(|(since, _)| is_over(*since, LONGEST_TRANSACTION))
        {
            let what = format!(
                "has waited {} for a producer's transaction in {partition}",
                duration(summary.at.elapsed(*since))
            );
            (
                Status::Stalled,
                what,
                Some(Cause::found(Some(Side::Source), ErrorClass::Conflict, "open_transaction").about(partition)),
            )
        } else if let Some(failure) = &summary.failure {
            (Status::Unknown, format!("cannot be judged: {}", failure.message), Some(failure.cause.clone()))
        } else if let Some(partition) = &summary.beyond_end {
            (
                Status::Unknown,
                format!("has an offset beyond the end of {partition}, which was truncated or made anew"),
                None,
            )
        } else {
            let partition =
                summary.doubtful.as_ref().filter(|_| summary.lag.lag.is_none() && !self.is_busy(summary))?;
            (
                Status::Unknown,
                format!("is one offset behind in {partition}, which may be a record or a transaction's marker"),
                None,
            )
        })
    }

    fn health(&self, summary: &GroupSummary, slope: Option<f64>) -> (Status, String) {
        let behind = counted(summary.offsets_behind, "offset");
        match slope {
            _ if self.longest_wait.is_none() && self.is_busy(summary) => (Status::Ok, "is keeping up".to_owned()),
            _ if self.longest_wait.is_none() && summary.held_back.is_some() => {
                (Status::Idle, "has read all that it may; a producer's transaction is open".to_owned())
            }
            _ if self.longest_wait.is_none() && summary.has_no_members() => {
                (Status::Idle, "is caught up, and has no members".to_owned())
            }
            _ if self.longest_wait.is_none() => (Status::Idle, "is caught up".to_owned()),
            Some(slope) if slope > 0.0 => (Status::FallingBehind, format!("is {behind} behind, and its lag is rising")),
            Some(_) => (Status::CatchingUp, format!("is {behind} behind, and its lag is falling")),
            None => (Status::Ok, format!("is {behind} behind")),
        }
    }

    fn is_busy(&self, summary: &GroupSummary) -> bool {
        summary.at.since(self.moved_at).is_some_and(|rest| rest < self.rhythm().max(LEAST_SLACK))
    }

    pub fn findings(&self, name: &str, at: Freshness) -> Vec<Finding> {
        let mut findings = Vec::new();
        if at.now().and_then(|now| now.since(self.last_loss)).is_some_and(|age| age < LOSS_MEMORY) {
            let message = format!(
                "Kafka has deleted {} that this group had not read. Their records will never be delivered: compare the \
                data, or copy it afresh.",
                counted(self.lost_offsets, "offset")
            );
            findings.push(Finding::new(GroupFinding::RecordsLost, name, message));
        }
        let Some(summary) = self.summary.as_ref().filter(|_| !at.is_stale()) else { return findings };
        if let Some((since, partition)) =
            summary.held_back.as_ref().filter(|(since, _)| summary.at.elapsed(*since) > NOTABLE_TRANSACTION)
        {
            let message = format!(
                "A producer's transaction in {partition} has been open for {}, and nothing after it can be read. Find it \
                with kafka-transactions.sh.",
                duration(summary.at.elapsed(*since))
            );
            findings.push(Finding::new(GroupFinding::OpenTransaction, name, message));
        }
        if summary.uncommitted_count > 0 {
            let message = format!(
                "It has no offset in {} of its topics. Only what is written there after lagline's first poll counts as owed.",
                counted(summary.uncommitted_count as u64, "partition")
            );
            findings.push(Finding::new(GroupFinding::UncommittedPartitions, name, message));
        }
        if summary.lacks_read_right {
            let message = "lagline may not read its topics, so it takes the markers of transactions, and aborted records, \
                for lag. Grant it Read on them, or set `fetch: false` to accept that.";
            findings.push(Finding::new(GroupFinding::MissingPrivilege, name, message));
        }
        findings
    }
}
