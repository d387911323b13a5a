//! Finds a record's stamp without the right to read it, by asking which record is the first at a time.

use lagline_core::Quality;

use super::backlog::Sighting;
use super::wire::StampedOffset;

/// Stamps this close give the same lag.
const CLOSE_MS: i64 = 1000;

pub struct Bisection {
    wanted: i64,
    /// The times that are left to ask for.
    earliest_ms: i64,
    latest_ms: i64,
    /// The nearest records that were found before the wanted offset, and from it on.
    before: Option<StampedOffset>,
    after: Option<StampedOffset>,
    steps: u32,
}

impl Bisection {
    const MAX_STEPS: u32 = 64;

    pub fn new(wanted: i64, latest_ms: i64) -> Bisection {
        Bisection { wanted, earliest_ms: 0, latest_ms, before: None, after: None, steps: 0 }
    }

    /// `None` once it is over. Every other question is for the very next record, which often ends it.
    pub fn question(&self) -> Option<i64> {
        let is_found = self.after.is_some_and(|after| after.offset == self.wanted);
        let is_open = !is_found && self.earliest_ms <= self.latest_ms && self.steps < Bisection::MAX_STEPS;
        is_open.then(|| {
            if self.steps.is_multiple_of(2) { self.earliest_ms } else { self.earliest_ms.midpoint(self.latest_ms) }
        })
    }

    pub fn take(&mut self, found: StampedOffset) {
        let Some(asked) = self.question() else { return };
        self.steps += 1;
        if (0..self.wanted).contains(&found.offset) {
            (self.before, self.earliest_ms) = (Some(found), found.stamp_ms.max(asked).saturating_add(1));
        } else {
            (self.after, self.latest_ms) = (Some(found).filter(|found| found.offset >= 0).or(self.after), asked - 1);
        }
    }

    pub fn sighting(&self) -> Option<Sighting> {
        let record =
            |found: StampedOffset, quality| Sighting::Record { offset: self.wanted, stamp_ms: found.stamp_ms, quality };
        Some(match (self.before, self.after) {
            (_, Some(after)) if after.offset == self.wanted => record(after, Quality::Reported),
            _ if self.earliest_ms <= self.latest_ms => record(self.after?, Quality::LowerBound),
            // The wanted record shares the stamp of the one before, or compaction has removed it.
            (Some(before), Some(after)) if after.stamp_ms.saturating_sub(before.stamp_ms) > CLOSE_MS => {
                record(after, Quality::LowerBound)
            }
            (before, after) => record(before.or(after)?, Quality::Reported),
        })
    }
}
