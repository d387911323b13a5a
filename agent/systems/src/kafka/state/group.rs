//! What is seen of one consumer group. It rests on its offsets: a group whose application has hung is
//! `Stable` for minutes, and one that assigns its own partitions is always `Empty`.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::words::{counted, duration};
use lagline_core::{
    Backlog, Basis, Cadence, ErrorClass, Evidence, Expectations, Fault, Finding, Freshness, Loss, Opinion, Quality,
    Setting, Side, Sign, Status, Symptom, Threshold, Time, Trend, Wait, judge,
};
use serde::{Deserialize, Serialize};

use super::resets::ResetWatch;
use super::summary::GroupSummary;
use super::topics::ReadTopics;
use crate::kafka::sample::{GroupSample, PartitionBacklog, PartitionSample};

/// A Kafka Connect sink commits once a minute.
pub const STALL: Threshold = Threshold {
    most: Duration::from_mins(15),
    settings: &[Setting::StallAfter, Setting::SuccessEvery],
    ..Threshold::stall("A consumer group owes records of a partition, and has committed none.", Duration::from_secs(90))
};
/// The default of `transaction.max.timeout.ms`. A transaction that is open for longer hangs.
pub const TRANSACTION: Threshold = Threshold {
    settings: &[],
    ..Threshold::stall("A consumer group has waited for a producer's open transaction.", Duration::from_mins(15))
};

/// With the default objective, this covers a minute between commits before that rhythm has been seen.
const LEAST_SLACK: Duration = Duration::from_secs(30);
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
    waits: Cadence,
    moved_at: Time,
    trend: Trend,
    pub topics: ReadTopics,
    /// The last commit between two polls in a row. One that is found after an outage may be from before it.
    #[serde(skip)]
    seen_moving_at: Time,
    /// When the group last had all that there was. It stands while the evidence of that is being deleted.
    consumed_through: Time,
    #[serde(skip)]
    resets: ResetWatch,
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

    fn name(&self) -> String {
        format!("{}-{}", self.topic, self.partition)
    }
}

impl ConsumerGroup {
    /// The signs of new losses. Call it before [`ConsumerGroup::observe`].
    pub fn find_losses(
        &mut self,
        sample: &GroupSample,
        now: Time,
        unbroken: bool,
        expected: &Expectations,
    ) -> Vec<Sign> {
        let before = self.lost_offsets;
        self.count_losses(sample, now);
        let deleted = Some(self.lost_offsets - before).filter(|count| *count > 0);
        let deleted =
            deleted.map(|count| Sign::new(Loss::RecordsLost, &sample.name, self.consumed_through).of_records(count));
        deleted.into_iter().chain(self.resets.observe(sample, now, unbroken, expected)).collect()
    }

    /// Returns whether it has committed since the poll before.
    pub fn observe(&mut self, sample: GroupSample, now: Time, unbroken: bool, expected: &Expectations) -> bool {
        let has_moved = sample.partitions.iter().any(|partition| partition.has_moved);
        self.has_had_offsets |= !sample.partitions.is_empty();
        self.follow_wait(&sample, now, unbroken);
        self.topics.observe(&sample, now);
        if has_moved && unbroken && self.summary.as_ref().is_some_and(|before| before.failure.is_none()) {
            self.seen_moving_at = now;
        }
        let summary = GroupSummary::of(sample, now);
        self.consumed_through = self.consumed_through.max(summary.consumed_through);
        let trouble = self.troubled_partition(&summary, expected);
        let in_topic = trouble.as_ref().and_then(|(partition, status)| Some((partition.rsplit_once('-')?.0, *status)));
        self.topics.note_trouble(in_topic, summary.failure.is_none());
        match trend_figure(self.summary.insert(summary)) {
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
        let before = if sample.is_whole() { std::mem::take(&mut self.counted_to) } else { self.counted_to.clone() };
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
                let may_stand = sample.failure.is_some() || sample.missing_topics.contains(&wait.topic);
                return may_stand.then_some(CommitWait { is_unseen: true, ..wait });
            };
            if partition.has_moved && unbroken && !wait.is_unseen {
                self.waits.note(now.elapsed(wait.since));
            }
            let stands = partition.committed == wait.committed && is_waiting(&partition);
            stands.then_some(CommitWait { is_unseen: false, ..wait })
        });
        let longest = sample.partitions.iter().filter(is_waiting).min_by_key(|partition| partition.resting_since);
        let waits = standing.into_iter().chain(longest.map(CommitWait::of));
        self.longest_wait = waits.min_by_key(|wait| (wait.is_unseen, wait.since));
    }

    /// Where it has failed or stalled.
    fn troubled_partition(&self, summary: &GroupSummary, expected: &Expectations) -> Option<(String, Status)> {
        let is_overdue = |wait: Wait| wait.waited > wait.threshold.limit(wait.usual, expected);
        let resting = self.longest_wait.as_ref().filter(|_| self.commit_wait(summary).is_some_and(is_overdue));
        let held_back = summary.held_back.as_ref().filter(|_| transaction_wait(summary).is_some_and(is_overdue));
        let stalled = resting.map(CommitWait::name).or_else(|| held_back.map(|(_, partition)| partition.clone()));
        let failed = summary.overtaken.clone().map(|partition| (partition, Status::Failed));
        failed.or(stalled.map(|partition| (partition, Status::Stalled)))
    }

    /// How far the lag rises between commits while all is well.
    fn slack(&self) -> Duration {
        self.waits.usual().clamp(LEAST_SLACK, STALL.most / 2)
    }

    pub fn opinion(&self, name: &str, expected: &Expectations) -> Opinion {
        let Some(summary) = &self.summary else { return Opinion::stale() };
        let (is_owed, is_busy) = (self.longest_wait.is_some(), self.is_busy(summary));
        let evidence = Evidence {
            fault: self.fault(summary),
            waits: self.commit_wait(summary).into_iter().chain(transaction_wait(summary)).collect(),
            progress: is_busy.then(|| "is keeping up".to_owned()),
            slope: trend_figure(summary).and(self.trend.slope()),
            ..Evidence::new(Some(format!("group {name}")), self.backlog(summary), summary.lag)
        };
        let judged = judge(evidence, expected);
        Opinion {
            cause: judged.cause.map(|cause| if cause.subject.is_some() { cause } else { cause.about(name) }),
            slack: self.slack(),
            awaits_delivery: is_owed && summary.at.since(self.seen_moving_at).is_none_or(|rest| rest >= self.slack()),
            // With nothing to read, a consumer that has hung looks like any other.
            basis: Basis { consumer: is_owed || is_busy, ..judged.basis },
            ..judged
        }
    }

    fn fault(&self, summary: &GroupSummary) -> Option<Fault> {
        if let Some(partition) = &summary.overtaken {
            let phrase = format!("has lost records: {partition} no longer has those at its committed offset");
            let symptom = Symptom::new(phrase).because(Side::Source, ErrorClass::Missing, "records_lost");
            return Some(Fault::Terminal(symptom.about(partition)));
        }
        if let Some(fault) = self.topics.standing_fault(&summary.missing_topics) {
            return Some(fault);
        }
        if let Some(failure) = &summary.failure {
            let symptom = Symptom::new(format!("cannot be judged: {}", failure.message));
            return Some(Fault::Unseen(symptom.caused_by(failure.cause.clone())));
        }
        let partition = summary.beyond_end.as_ref()?;
        let phrase = format!("has an offset beyond the end of {partition}, which was truncated or made anew");
        Some(Fault::Doubt(Symptom::new(phrase)))
    }

    fn commit_wait(&self, summary: &GroupSummary) -> Option<Wait> {
        let wait = self.longest_wait.as_ref().filter(|wait| !wait.is_unseen)?;
        let (partition, waited) = (wait.name(), summary.at.elapsed(wait.since));
        let phrase = format!("owes records of {partition}, has committed nothing there for {}", duration(waited));
        let symptom = match summary.has_no_members {
            true => Symptom::new(phrase + ", and has no members").because(
                Side::Process,
                ErrorClass::Crashed,
                "consumer_absent",
            ),
            false => Symptom::new(phrase).because(None, ErrorClass::Timeout, "no_commit").about(&partition),
        };
        Some(Wait { usual: self.waits.usual().saturating_mul(2), ..symptom.after(waited, &STALL) })
    }

    fn backlog(&self, summary: &GroupSummary) -> Backlog {
        match summary.doubtful.as_ref().filter(|_| summary.lag.lag.is_none()) {
            Some(partition) => Backlog::Unproven(format!(
                "is one offset behind in {partition}, which may be a record or a transaction's marker"
            )),
            None if let Some(topic) = summary.missing_topics.first().filter(|_| summary.lag.lag.is_none()) => {
                Backlog::Unproven(format!("no longer has offsets in {topic}"))
            }
            None if self.longest_wait.is_some() => {
                Backlog::Waiting(format!("is {} behind", counted(summary.offsets_behind, "offset")))
            }
            None if summary.held_back.is_some() => {
                Backlog::Empty("has read all that it may; a producer's transaction is open".to_owned())
            }
            None if summary.has_no_members => Backlog::Empty("is caught up, and has no members".to_owned()),
            None => Backlog::Empty("is caught up".to_owned()),
        }
    }

    fn is_busy(&self, summary: &GroupSummary) -> bool {
        summary.at.since(self.moved_at).is_some_and(|rest| rest < self.slack())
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

/// A lower bound can grow only because lagline has watched for longer, so it makes no trend.
fn trend_figure(summary: &GroupSummary) -> Option<Duration> {
    summary.lag.lag.filter(|_| summary.lag.quality != Quality::LowerBound)
}

fn transaction_wait(summary: &GroupSummary) -> Option<Wait> {
    let (since, partition) = summary.held_back.as_ref()?;
    let waited = summary.at.elapsed(*since);
    let symptom = Symptom::new(format!("has waited {} for a producer's transaction in {partition}", duration(waited)));
    let symptom = symptom.because(Side::Source, ErrorClass::Conflict, "open_transaction").about(partition);
    Some(symptom.after(waited, &TRANSACTION))
}
