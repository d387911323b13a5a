//! Records that are counted together.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::types::time::Time;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Tally {
    pub records: u64,
    pub bytes: u64,
    /// When the oldest of them was written at the source.
    pub oldest: Time,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, other: Tally) {
        self.records = self.records.saturating_add(other.records);
        self.bytes = self.bytes.saturating_add(other.bytes);
        if other.records > 0 {
            self.oldest = earliest(self.oldest, other.oldest);
        }
    }

    /// Removes up to `count` records and returns how many it found. Their bytes are known only when none is left.
    pub fn remove(&mut self, count: u64) -> u64 {
        let found = count.min(self.records);
        self.records -= found;
        if self.records == 0 && found > 0 {
            *self = Tally::default();
        }
        found
    }

    pub fn age(&self, now: Time) -> Option<Duration> {
        now.since(self.oldest)
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Tally>>(tallies: I) -> Tally {
        let mut sum = Tally::default();
        tallies.for_each(|tally| sum.add(tally));
        sum
    }
}

/// The earlier of two times, leaving out an unknown one.
#[inline]
pub(crate) fn earliest(one: Time, other: Time) -> Time {
    if one == Time::UNKNOWN || other == Time::UNKNOWN { one.max(other) } else { one.min(other) }
}
