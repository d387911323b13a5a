//! The signs of life and of progress that a pipeline has shown.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::types::event::ServiceState;
use crate::types::time::Time;

/// How many usual intervals may pass before an absence means something.
const PATIENCE: u32 = 3;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Life {
    pub seen: bool,
    pub last_event: Time,
    /// Any event but an error.
    pub last_sign: Time,
    /// Records were emitted or stored.
    pub last_data: Time,
    pub commits: Rhythm,
    /// Statements that it is caught up.
    pub heartbeats: Rhythm,
    /// Since when something has waited without a break.
    pub backlog_since: Time,
    pub service: Option<ServiceState>,
    /// It has said that it will show life even when idle.
    pub streams: bool,
    /// The last error, if nothing has worked since.
    pub unresolved_error: Option<String>,
}

impl Life {
    #[inline]
    pub fn progress(&mut self, now: Time) {
        self.commits.beat(now);
        self.works();
    }

    #[inline]
    pub fn works(&mut self) {
        self.service = None;
        self.unresolved_error = None;
    }
}

/// When something last happened, and how often it usually does.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rhythm {
    pub last: Time,
    /// The latest intervals, newest first. Beats in a burst count as one.
    intervals: [Duration; 3],
}

impl Rhythm {
    #[inline]
    pub fn beat(&mut self, now: Time) {
        if now.nanos() - self.last.nanos() >= 500_000_000 {
            self.intervals = [now.elapsed(self.last), self.intervals[0], self.intervals[1]];
        }
        self.last = self.last.max(now);
    }

    /// How long an absence must be to stand out. The median keeps one outage from teaching patience with the next.
    pub fn overdue_after(&self) -> Option<Duration> {
        let mut intervals = self.intervals;
        intervals.sort_unstable();
        Some(intervals[1].saturating_mul(PATIENCE)).filter(|time| !time.is_zero())
    }
}
