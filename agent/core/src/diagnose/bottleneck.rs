//! Whether the source, the CPU or the storage is holding a pipeline up.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::lag::NORMAL_LAG;
use crate::types::error::{Cause, Side};
use crate::types::time::Time;
use crate::types::words::{self, counted};
use crate::types::work::{Effort, Work};

const SHORT_BATCH: Duration = Duration::from_secs(1);
/// A slow batch now and then, with less than this in work and in lag, is nothing that holds a pipeline up.
const PASSING: Duration = Duration::from_secs(10);
const SLICES_PER_WINDOW: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Source,
    Cpu,
    Storage,
    None,
    Unknown,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bottleneck {
    pub verdict: Verdict,
    pub evidence: String,
    /// The share of each kind of work in the time that the verdict is about: `source`, `cpu`, `storage` or `other`.
    pub shares: BTreeMap<String, f64>,
}

impl Bottleneck {
    pub fn new(verdict: Verdict, evidence: impl Into<String>) -> Bottleneck {
        Bottleneck { verdict, evidence: evidence.into(), shares: BTreeMap::new() }
    }

    /// A batch that fails or hangs prints no timings, so in a stall only the cause can tell.
    pub(crate) fn of_stall(cause: Option<&Cause>) -> Bottleneck {
        match cause.and_then(|cause| cause.side) {
            Some(Side::Source) => Bottleneck::new(Verdict::Source, "it is stalled, and the cause points to the source"),
            Some(Side::Storage) => {
                Bottleneck::new(Verdict::Storage, "it is stalled, and the cause points to the storage")
            }
            Some(Side::Process) => {
                Bottleneck::new(Verdict::Unknown, "it is stalled, and the cause points to its own process")
            }
            None => Bottleneck::new(Verdict::Unknown, "it is stalled, and nothing shows on which side"),
        }
    }
}

/// One batch, or one tree of spans.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub effort: Effort,
    pub empty: bool,
    pub lag: Option<Duration>,
    /// Changes were waiting throughout, whatever the lag.
    pub backlogged: bool,
    pub storage_untimed: bool,
    pub is_batch: bool,
}

impl Sample {
    /// Waiting includes idle time. Only the lag that the batch's own work cannot explain is the source's.
    #[inline]
    pub fn without_idle_time(mut self) -> Sample {
        if !self.backlogged {
            let unexplained = self.lag.unwrap_or_default().saturating_sub(self.effort.busy());
            self.effort.limit_waiting(unexplained.saturating_sub(NORMAL_LAG));
        }
        self
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Evidence {
    /// Of batches that held changes. Waiting is only the part that counts against the source.
    effort: Effort,
    batches: u64,
    trees: u64,
    empty: u64,
    /// Batches that were long, or behind.
    strained: u64,
    /// The most work or lag of one of those. It is `Duration::MAX` if changes were known to be waiting.
    worst_strain: Duration,
    /// A lag was known beside some batch that held changes.
    lag_shown: bool,
    storage_untimed: bool,
    /// Batches of which only some phases were timed.
    pub partial: u64,
    pub errors: u64,
    pub restarts: u64,
}

/// The evidence of the recent past, in slices that expire one at a time.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Window(VecDeque<(Time, Evidence)>);

impl Window {
    /// The slice for `now`. A `length` of `None` covers the whole input.
    #[inline]
    pub fn at(&mut self, now: Time, length: Option<Duration>) -> &mut Evidence {
        let over = |start: Time| length.is_some_and(|length| now.elapsed(start) >= length / SLICES_PER_WINDOW);
        if self.0.back().is_none_or(|(start, _)| over(*start)) {
            self.0.drain(..self.0.len().saturating_sub(SLICES_PER_WINDOW as usize));
            self.0.push_back((now, Evidence::default()));
        }
        let last = self.0.len() - 1;
        &mut self.0[last].1
    }

    /// `lag` is the present one, if it is known and no bound.
    pub fn judge(&self, now: Time, length: Option<Duration>, lag: Option<Duration>) -> Bottleneck {
        let mut sum = Evidence::default();
        let recent = self.0.iter().filter(|(start, _)| length.is_none_or(|length| now.elapsed(*start) <= length));
        recent.for_each(|(_, slice)| sum.merge(slice));
        sum.lag_shown |= lag.is_some();
        let (verdict, reason) = sum.verdict();
        let window = length.map_or(String::new(), |length| format!(" in the last {}", words::duration(length)));
        Bottleneck { verdict, evidence: format!("{}{reason}{window}", sum.caveat()), shares: sum.shares() }
    }
}

impl Evidence {
    #[inline]
    pub fn add(&mut self, sample: Sample) {
        if sample.empty {
            self.empty += 1;
            return;
        }
        let busy = sample.effort.busy();
        self.effort.add(&sample.effort);
        *(if sample.is_batch { &mut self.batches } else { &mut self.trees }) += 1;
        if sample.backlogged || busy >= SHORT_BATCH || sample.lag > Some(NORMAL_LAG) {
            let strain = if sample.backlogged { Duration::MAX } else { busy.max(sample.lag.unwrap_or_default()) };
            self.strained += 1;
            self.worst_strain = self.worst_strain.max(strain);
        }
        self.lag_shown |= sample.lag.is_some();
        self.storage_untimed |= sample.storage_untimed;
    }

    /// All that counts towards the verdict.
    pub fn time(&self) -> Duration {
        self.effort.busy().saturating_add(self.effort.on(Work::Waiting))
    }

    fn merge(&mut self, other: &Evidence) {
        self.effort.add(&other.effort);
        self.batches += other.batches;
        self.trees += other.trees;
        self.empty += other.empty;
        self.strained += other.strained;
        self.worst_strain = self.worst_strain.max(other.worst_strain);
        self.lag_shown |= other.lag_shown;
        self.storage_untimed |= other.storage_untimed;
        self.partial += other.partial;
        self.errors += other.errors;
        self.restarts += other.restarts;
    }

    /// A failed batch prints no timings, and after an outage only the catching up is timed.
    fn caveat(&self) -> String {
        let trouble = [(self.errors, "error"), (self.restarts, "restart")];
        let seen: Vec<String> = trouble.iter().filter(|(n, _)| *n > 0).map(|(n, noun)| counted(*n, noun)).collect();
        if seen.is_empty() {
            String::new()
        } else {
            format!("{}, which the timings do not cover; ", seen.join(" and "))
        }
    }

    /// The busy time by the verdict that it counts towards, with words for it.
    fn times(&self) -> [(Verdict, &'static str, f64); 4] {
        let on = |work| self.effort.on(work).as_secs_f64();
        [
            (Verdict::Unknown, "phases of no known kind", on(Work::Other)),
            (Verdict::Source, "the source", on(Work::Waiting) + on(Work::Source)),
            (Verdict::Cpu, "processing and evaluation", on(Work::Cpu)),
            (Verdict::Storage, "storage", on(Work::Storage)),
        ]
    }

    fn shares(&self) -> BTreeMap<String, f64> {
        let total: f64 = self.times().iter().map(|time| time.2).sum();
        let name = |verdict: Verdict| if verdict == Verdict::Unknown { "other" } else { verdict.as_str() };
        let spent = self.times().into_iter().filter(|time| time.2 > 0.0);
        spent.map(|(verdict, _, time)| (name(verdict).to_owned(), time / total)).collect()
    }

    /// Few batches were slow, and none by much.
    fn is_at_ease(&self) -> bool {
        let samples = self.batches + self.trees;
        let is_rare = self.strained == 1 && samples >= 5 || self.strained * 10 < samples;
        self.strained == 0 || is_rare && self.worst_strain < PASSING
    }

    pub fn verdict(&self) -> (Verdict, String) {
        let samples = match (self.batches, self.trees) {
            (0, 0) if self.empty > 0 => {
                return (Verdict::None, format!("no changes came in {}", counted(self.empty, "batch")));
            }
            (0, 0) if self.partial > 0 => {
                return (
                    Verdict::Unknown,
                    format!("only some phases were timed, over {}", counted(self.partial, "batch")),
                );
            }
            (0, 0) => return (Verdict::Unknown, "no phase timings were seen".to_owned()),
            (batches, 0) => counted(batches, "batch"),
            (batches, trees) => counted(batches + trees, "timed operation"),
        };
        if self.is_at_ease() {
            let slow = match self.strained {
                0 => "no work".to_owned(),
                slow => format!("only {} of work", counted(slow, "piece")),
            };
            return match self.lag_shown {
                true => (Verdict::None, format!("{slow} took 1s or more or was over 2s behind, over {samples}")),
                false => (
                    Verdict::Unknown,
                    format!("no lag shows whether it keeps up; {slow} took 1s or more, over {samples}"),
                ),
            };
        }
        let shares = self.times();
        let total: f64 = shares.iter().map(|share| share.2).sum();
        let Some((verdict, what, time)) =
            shares.into_iter().filter(|share| share.2 > 0.0).max_by(|a, b| a.2.total_cmp(&b.2))
        else {
            return (Verdict::Unknown, format!("no busy time was reported over {samples}"));
        };
        let share = format!("took {:.0}% of busy time over {samples}", 100.0 * time / total);
        if verdict == Verdict::Cpu && self.storage_untimed {
            return (
                Verdict::Unknown,
                format!(
                    "storage time is charged to processing here, so the two cannot be told apart: together they {share}"
                ),
            );
        }
        (verdict, format!("{what} {share}"))
    }
}
