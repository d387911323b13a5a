//! Which completed runs have covered a stream. A run covers one that it mentions, even with no new records.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::view::CoverageView;
use crate::types::time::Time;

/// A stream that runs have stopped covering is kept for this long, if there is room.
pub(crate) const MISSED_FOR: Duration = Duration::from_hours(30 * 24);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Coverage {
    last: CompletedRun,
    runs: u64,
    /// The most completed runs that have gone by between two that covered it.
    longest_gap: u64,
    is_announced: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CompletedRun {
    /// How many had completed, with this one.
    pub ordinal: u64,
    /// Its start, if it is known to have committed all that it read.
    pub through: Time,
    pub end: Time,
}

impl Coverage {
    /// `is_announced` says that the run would have mentioned the stream without any records too.
    pub fn note(&mut self, run: CompletedRun, is_announced: bool) {
        if self.runs > 0 {
            self.longest_gap = self.longest_gap.max(run.ordinal.saturating_sub(self.last.ordinal + 1));
        }
        self.runs += u64::from(run.ordinal != self.last.ordinal);
        self.is_announced |= is_announced;
        // Saved runs can be read in any order.
        self.last =
            CompletedRun { through: self.last.through.max(run.through), end: self.last.end.max(run.end), ..run };
    }

    /// Whether its retiring would hide that it is no longer loaded.
    pub fn is_missed(&self, completed: u64, now: Time) -> bool {
        self.view(completed).is_some_and(|view| view.is_missed()) && now.elapsed(self.last.end) < MISSED_FOR
    }

    pub fn through(&self) -> Time {
        self.last.through
    }

    pub fn view(&self, completed: u64) -> Option<CoverageView> {
        (self.runs > 0).then_some(CoverageView {
            last_run_end: self.last.end.wall(),
            runs: self.runs,
            missed_runs: completed.saturating_sub(self.last.ordinal),
            longest_gap: self.longest_gap,
            announced: self.is_announced,
            acknowledged: false,
        })
    }
}
