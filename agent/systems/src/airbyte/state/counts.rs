//! Adds up the totals that Airbyte states for each attempt. No total ever falls.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::view::{Bytes, Records, StreamView};
use lagline_core::{Absence, CompletedRun, Coverage, Loss, Outcome, Sign, Time, shortened};
use serde::{Deserialize, Serialize};

use super::super::job::{AttemptReport, ReportedStats};

/// A namespace and a name. The empty name holds counts that are not broken down by stream.
type StreamKey = (Option<String>, String);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecordCounts {
    pub emitted: u64,
    pub committed: u64,
    rejected: u64,
    filtered: u64,
    abandoned: u64,
    bytes_emitted: u64,
    bytes_committed: u64,
    /// Records were emitted, or committed, without their size being stated.
    lacks_bytes: [bool; 2],
}

impl RecordCounts {
    /// An attempt that completed has committed all that it did not reject, unless it says otherwise.
    fn stated(stats: ReportedStats, outcome: Option<Outcome>) -> RecordCounts {
        let emitted = stats.records_emitted.unwrap_or(0);
        let rejected = stats.records_rejected.unwrap_or(0);
        let implied = if outcome == Some(Outcome::Completed) { emitted.saturating_sub(rejected) } else { 0 };
        let committed = stats.records_committed.unwrap_or(implied);
        RecordCounts {
            emitted,
            committed,
            rejected,
            bytes_emitted: stats.bytes_emitted.unwrap_or(0),
            bytes_committed: stats.bytes_committed.unwrap_or(0),
            lacks_bytes: [
                emitted > 0 && stats.bytes_emitted.is_none(),
                committed > 0 && stats.bytes_committed.is_none(),
            ],
            ..RecordCounts::default()
        }
    }

    fn join(self, other: RecordCounts, each: fn(u64, u64) -> u64) -> RecordCounts {
        RecordCounts {
            emitted: each(self.emitted, other.emitted),
            committed: each(self.committed, other.committed),
            rejected: each(self.rejected, other.rejected),
            filtered: each(self.filtered, other.filtered),
            abandoned: each(self.abandoned, other.abandoned),
            bytes_emitted: each(self.bytes_emitted, other.bytes_emitted),
            bytes_committed: each(self.bytes_committed, other.bytes_committed),
            lacks_bytes: [0, 1].map(|kind| self.lacks_bytes[kind] || other.lacks_bytes[kind]),
        }
    }

    fn plus(self, other: RecordCounts) -> RecordCounts {
        self.join(other, u64::saturating_add)
    }

    /// The records that wait no longer.
    pub fn settled(self) -> u64 {
        [self.rejected, self.filtered, self.abandoned].into_iter().fold(self.committed, u64::saturating_add)
    }

    pub fn pending(self) -> u64 {
        self.emitted.saturating_sub(self.settled())
    }

    fn records(self, is_exact: bool) -> Records {
        Records {
            emitted: Some(self.emitted),
            committed: Some(self.committed),
            pending: Some(self.pending()),
            dropped: Some(self.rejected.saturating_add(self.filtered)),
            abandoned: Some(self.abandoned),
            exact: Some(is_exact),
            committed_at_most: is_exact.then_some(self.committed),
        }
    }

    fn bytes(self) -> Bytes {
        Bytes {
            emitted: (!self.lacks_bytes[0]).then_some(self.bytes_emitted),
            committed: (!self.lacks_bytes[1] && self.committed > 0).then_some(self.bytes_committed),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AttemptCounts(BTreeMap<StreamKey, RecordCounts>);

impl AttemptCounts {
    pub fn total(&self) -> RecordCounts {
        self.0.values().copied().fold(RecordCounts::default(), RecordCounts::plus)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Over all attempts, the open one included.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StreamCounts {
    streams: BTreeMap<StreamKey, RecordCounts>,
    /// The streams that the last completed attempts have lacked.
    absent: BTreeMap<StreamKey, Absence>,
    pub is_inexact: bool,
    /// Each stream's last commit, and the runs that have covered it.
    freshness: BTreeMap<StreamKey, (Time, Coverage)>,
    completed_runs: u64,
}

impl StreamCounts {
    pub fn len(&self) -> usize {
        self.streams.len()
    }

    /// Raises an attempt's counts to what its report says. Streams past `limit` are counted together.
    pub fn raise(
        &mut self,
        attempt: &mut AttemptCounts,
        report: &AttemptReport,
        outcome: Option<Outcome>,
        limit: usize,
    ) {
        let mut stated: BTreeMap<StreamKey, RecordCounts> = BTreeMap::new();
        for stream in report.stream_stats.iter().flatten() {
            let namespace = stream.stream_namespace.as_deref().filter(|namespace| !namespace.is_empty());
            let mut key = (namespace.map(|it| shortened(it).into_owned()), shortened(&stream.stream_name).into_owned());
            // An attempt's streams stay where they began, or a limit that rises would have them counted twice.
            let is_full = self.streams.len() >= limit || attempt.0.contains_key(&overflow());
            if is_full && !self.streams.contains_key(&key) {
                key = overflow();
            }
            self.streams.entry(key.clone()).or_default();
            let sum = stated.entry(key).or_default();
            *sum = sum.plus(RecordCounts::stated(stream.stats, outcome));
        }
        let has_only_totals = outcome.is_some() && stated.is_empty() && attempt.is_empty();
        if let Some(stats) = report.total_stats.filter(|stats| has_only_totals && stats.records_emitted.is_some()) {
            stated.insert(StreamKey::default(), RecordCounts::stated(stats, outcome));
        }
        for (key, counts) in stated {
            let before = attempt.0.get(&key).copied().unwrap_or_default();
            self.is_inexact |= outcome.is_some() && counts.committed < before.committed;
            let mut after = before.join(counts, u64::max);
            after.emitted = after.emitted.max(after.settled());
            let sum = self.streams.entry(key.clone()).or_default();
            *sum = sum.plus(after.join(before, u64::saturating_sub));
            attempt.0.insert(key, after);
        }
    }

    /// Dates the commits that an attempt has made since it had the counts `before`. Returns the signs of new rejections.
    pub fn note_changes(
        &mut self,
        before: &AttemptCounts,
        attempt: &AttemptCounts,
        started: Time,
        at: Option<Time>,
    ) -> Vec<Sign> {
        let mut signs = Vec::new();
        for (key, counts) in &attempt.0 {
            let risen = counts.join(before.0.get(key).copied().unwrap_or_default(), u64::saturating_sub);
            if let Some(at) = at.filter(|_| risen.committed > 0) {
                self.freshness.entry(key.clone()).or_default().0 = at;
            }
            if risen.rejected > 0 {
                let name = key.0.iter().chain([&key.1]).cloned().collect::<Vec<_>>().join(".");
                signs.push(Sign::new(Loss::RecordsRejected, &name, started).of_records(risen.rejected));
            }
        }
        signs
    }

    /// Airbyte lists each stream of an attempt, even one without records.
    pub fn note_completed(&mut self, attempt: &AttemptCounts, started: Time, end: Time) {
        self.completed_runs += 1;
        let run = CompletedRun { ordinal: self.completed_runs, through: started, end };
        for key in attempt.0.keys().filter(|key| !key.1.is_empty()) {
            self.freshness.entry(key.clone()).or_default().1.note(run, true);
        }
    }

    /// What a completed attempt neither committed nor rejected, its mappers filtered out.
    pub fn close(&mut self, attempt: &AttemptCounts, has_completed: bool, is_summed_up: bool) {
        self.is_inexact |= !is_summed_up && attempt.total().emitted > 0;
        for (key, counts) in &attempt.0 {
            let sum = self.streams.entry(key.clone()).or_default();
            let fate = if has_completed { &mut sum.filtered } else { &mut sum.abandoned };
            *fate = fate.saturating_add(counts.pending());
        }
    }

    /// Adds up the streams that completed attempts have long gone without, such as dated tables.
    pub fn retire_others(&mut self, completed: &AttemptCounts, now: Time, retention: Duration) {
        let retired = (None, StreamView::RETIRED.to_owned());
        self.absent.retain(|key, _| !completed.0.contains_key(key));
        for key in self.streams.keys().filter(|key| !completed.0.contains_key(key) && **key != retired) {
            self.absent.entry(key.clone()).or_default().note(now);
        }
        let has_room = !self.has_overflow();
        let is_missed =
            |key: &StreamKey| self.freshness.get(key).is_some_and(|it| it.1.is_missed(self.completed_runs, now));
        let is_over = |key: &StreamKey, it: &mut Absence| {
            it.is_proven(now) && it.length(now) >= retention && !(has_room && is_missed(key))
        };
        for (key, _) in self.absent.extract_if(.., is_over).collect::<Vec<_>>() {
            self.freshness.remove(&key);
            let counts = self.streams.remove(&key).unwrap_or_default();
            let sum = self.streams.entry(retired.clone()).or_default();
            *sum = sum.plus(counts);
        }
    }

    pub fn has_overflow(&self) -> bool {
        self.streams.contains_key(&overflow())
    }

    pub fn total(&self) -> (Records, Bytes) {
        let total = self.streams.values().copied().reduce(RecordCounts::plus);
        total.map(|total| (total.records(!self.is_inexact), total.bytes())).unwrap_or_default()
    }

    pub fn views(&self) -> Vec<StreamView> {
        let view = |(key @ (namespace, name), counts): (&StreamKey, &RecordCounts)| {
            let (last_commit, coverage) = self.freshness.get(key).copied().unwrap_or_default();
            let reasons = [("filtered", counts.filtered), ("rejected", counts.rejected)].into_iter();
            StreamView {
                name: name.clone(),
                namespace: namespace.clone(),
                records: counts.records(!self.is_inexact),
                bytes: counts.bytes(),
                last_commit: last_commit.wall(),
                committed_through: coverage.through().wall(),
                coverage: coverage.view(self.completed_runs),
                dropped_by_reason: reasons.filter(|(_, n)| *n > 0).map(|(reason, n)| (reason.to_owned(), n)).collect(),
                ..StreamView::default()
            }
        };
        self.streams.iter().map(view).collect()
    }
}

fn overflow() -> StreamKey {
    (None, "_overflow".to_owned())
}

#[test]
fn a_stream_retires_once_three_runs_and_the_retention_have_gone_without_it() {
    let key = |name: &str| (None, name.to_owned());
    let five = RecordCounts { emitted: 5, committed: 5, ..RecordCounts::default() };
    for (runs, hours_apart, expected) in [(2, 99, "new old"), (9, 1, "new old"), (3, 5, "_retired new")] {
        let mut counts =
            StreamCounts { streams: [(key("old"), five), (key("new"), five)].into(), ..Default::default() };
        for run in 1..=runs {
            let now = Time::UNKNOWN.plus(Duration::from_hours(run * hours_apart));
            counts.retire_others(&AttemptCounts([(key("new"), five)].into()), now, Duration::from_hours(10));
        }
        let names: Vec<String> = counts.views().into_iter().map(|stream| stream.name).collect();
        assert_eq!((&*names.join(" "), counts.total().0.committed), (expected, Some(10)));
    }
}
