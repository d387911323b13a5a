//! What became of the lines that were read.

use serde::{Deserialize, Serialize};

use crate::types::problem::Problem;

/// Only so many problems are kept between two looks at them. All are counted.
const MAX_PROBLEMS: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LineCounts {
    /// Blank lines are not counted.
    pub lines: u64,
    pub recognized: u64,
    pub malformed: u64,
    /// Understood, but past the limit on pipelines or for another namespace.
    pub refused: u64,
}

impl LineCounts {
    pub fn add(&mut self, other: LineCounts) {
        self.lines = self.lines.saturating_add(other.lines);
        self.recognized = self.recognized.saturating_add(other.recognized);
        self.malformed = self.malformed.saturating_add(other.malformed);
        self.refused = self.refused.saturating_add(other.refused);
    }

    pub fn ignored(self) -> u64 {
        self.lines.saturating_sub(self.recognized + self.malformed + self.refused)
    }
}

/// What became of the lines since the caller last asked.
#[derive(Debug, Default)]
pub(crate) struct LineLog {
    pub(super) counts: LineCounts,
    pub(super) problems: Vec<(u64, Problem)>,
    /// Damage that the pipelines have not yet been told of.
    pub malformed: bool,
    pub count_lost: bool,
    pub(super) has_events: bool,
}

impl LineLog {
    #[inline]
    pub fn count(&mut self, outcome: Result<bool, Problem>, offset: u64) {
        self.counts.lines += 1;
        match outcome {
            Ok(known) => self.counts.recognized += u64::from(known),
            Err(problem) => {
                let refused = matches!(problem, Problem::ForeignNamespace | Problem::TooManyPipelines);
                *(if refused { &mut self.counts.refused } else { &mut self.counts.malformed }) += 1;
                self.malformed |= !refused;
                self.count_lost |= matches!(
                    problem,
                    Problem::CountLost | Problem::TooLong { .. } | Problem::SummaryTooLong | Problem::MessageLeftOut
                );
                if self.problems.len() < MAX_PROBLEMS {
                    self.problems.push((offset, problem));
                }
            }
        }
    }
}
