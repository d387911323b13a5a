//! Tells a reset of a group's offsets from a consumer's commit. Kafka allows one only while the group has no members.

use std::time::Duration;

use lagline_core::{Expectations, Loss, Sign, Time};

use crate::kafka::sample::GroupSample;

/// A consumer that has stayed for this long does not come and go between two polls.
const LONG_STAY: Duration = Duration::from_secs(30);

#[derive(Debug, Default)]
pub struct ResetWatch {
    was_empty: bool,
    joined_at: Option<Time>,
    /// Its last members stayed for long, so a poll would have seen any others.
    has_residents: bool,
}

impl ResetWatch {
    pub fn observe(
        &mut self,
        sample: &GroupSample,
        now: Time,
        unbroken: bool,
        expected: &Expectations,
    ) -> Option<Sign> {
        let was_empty = std::mem::replace(&mut self.was_empty, sample.has_no_members());
        let can_have_read = !matches!(sample.state.as_deref(), Some("Empty" | "PreparingRebalance"));
        let is_unread = unbroken && self.has_residents && !can_have_read && !expected.runs_in_batches();
        if sample.has_no_members() {
            self.joined_at = None;
        } else {
            self.has_residents = now.elapsed(*self.joined_at.get_or_insert(now)) >= LONG_STAY;
        }
        let leaps = sample.partitions.iter().filter_map(|partition| partition.leap);
        let resets =
            leaps.filter(|leap| was_empty && (leap.had_epoch || is_unread)).map(|leap| (leap.since, leap.offsets));
        let (since, offsets) = resets.reduce(|all, one| (all.0.min(one.0), all.1.saturating_add(one.1)))?;
        Some(Sign::new(Loss::OffsetsReset, &sample.name, since).of_records(offsets))
    }
}
