//! A place where records wait. Its two counters become a time by remembering when each record came in.

use std::time::Duration;

use lagline_core::{Behind, Positions, Time};
use serde::{Deserialize, Serialize};

use crate::connect::sample::QueueSample;

/// A cluster can have thousands of tasks.
const HISTORY_STEPS: usize = 32;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecordQueue {
    last: Option<QueueSample>,
    positions: Positions,
    /// The first of the polls in a row that have found records in it.
    filled_at: Option<Time>,
    /// The last poll that found it empty, or found that a record had left.
    cleared_at: Time,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Eq, Ord)]
pub struct QueueAge {
    pub oldest: Duration,
    /// The oldest record came while nobody was looking.
    pub is_lower_bound: bool,
}

impl QueueAge {
    fn of(behind: Behind) -> Option<QueueAge> {
        match behind {
            Behind::By(oldest) => Some(QueueAge { oldest, is_lower_bound: false }),
            Behind::AtLeast(oldest) => Some(QueueAge { oldest, is_lower_bound: true }),
            Behind::No => None,
        }
    }
}

impl RecordQueue {
    /// Returns whether records have left it.
    pub fn observe(&mut self, sample: QueueSample, now: Time, unbroken: bool) -> bool {
        // The counters start again with the task.
        if self.last.is_none_or(|last| sample.entered < last.entered) {
            *self = RecordQueue { cleared_at: now, ..RecordQueue::default() };
        }
        if !unbroken {
            self.positions.note_blind_spot();
        }
        let has_moved =
            self.positions.observe(Some(sample.entered), Some(sample.entered.saturating_sub(sample.waiting)), now);
        self.positions.keep_at_most(HISTORY_STEPS);
        if has_moved || sample.waiting == 0 || self.filled_at.is_none() {
            self.cleared_at = now;
        }
        self.filled_at = (sample.waiting > 0).then(|| self.filled_at.unwrap_or(now));
        self.last = Some(sample);
        has_moved
    }

    pub fn entered(&self) -> Option<u64> {
        self.last.map(|last| last.entered)
    }

    /// The time since the first of the last `count` records that have left it came in.
    pub fn age_of_departed(&self, count: u64, now: Time) -> Option<QueueAge> {
        let QueueSample { entered, waiting } = self.last?;
        QueueAge::of(self.positions.behind_at(entered.saturating_sub(waiting).saturating_sub(count), now)?)
    }

    /// How long records have waited with none leaving.
    pub fn standstill(&self, now: Time) -> Duration {
        self.filled_at.map_or(Duration::ZERO, |_| now.elapsed(self.cleared_at))
    }

    pub fn age(&self, now: Time) -> QueueAge {
        let Some(filled) = self.filled_at.map(|at| now.elapsed(at)) else { return QueueAge::default() };
        match self.positions.behind(now).and_then(QueueAge::of) {
            // A heartbeat waits without having been counted, and must not be taken for the last change.
            Some(age) => QueueAge { oldest: age.oldest.min(filled), ..age },
            None => QueueAge { oldest: self.standstill(now), is_lower_bound: true },
        }
    }
}
