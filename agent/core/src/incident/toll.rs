//! What an incident has cost: time over the objective, and records.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{HOLD, Observation};
use crate::attainment::view::Compliance;
use crate::types::time::Time;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Toll {
    /// `None` while nothing has shown how the pipeline stands against an objective.
    pub over: Option<Duration>,
    /// No earlier time is added to that.
    over_through: Time,
    was_over: bool,
    /// The pipeline's count of dropped records when the incident began, and now.
    dropped_before: Option<u64>,
    dropped: Option<u64>,
    pub losses: BTreeSet<String>,
}

impl Toll {
    pub fn after_dropping(records: u64) -> Toll {
        Toll { dropped_before: Some(records), ..Toll::default() }
    }

    pub fn observe(&mut self, seen: &Observation<'_>, start: Time) {
        let is_over = seen.standing.now == Compliance::Over;
        // An agent that was away does not know when the trouble ended.
        let went_on =
            std::mem::replace(&mut self.was_over, is_over) && (is_over || seen.now.elapsed(self.over_through) <= HOLD);
        if let Some(since) = went_on.then_some(self.over_through).or(seen.standing.over_since) {
            *self.over.get_or_insert_default() += seen.now.elapsed(since.max(start).max(self.over_through));
            self.over_through = seen.now;
        }
        self.over = self.over.or((seen.standing.now == Compliance::Within).then_some(Duration::ZERO));
        self.dropped = seen.dropped;
        let losses = seen.losses.iter().filter(|(_, until)| *until >= start);
        self.losses.extend(losses.map(|(code, _)| (*code).to_owned()));
    }

    pub fn dropped(&self) -> Option<u64> {
        self.dropped?.checked_sub(self.dropped_before?)
    }

    pub fn dropped_in_all(&self) -> Option<u64> {
        self.dropped
    }
}
