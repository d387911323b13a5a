//! What became of the lines that were read.

use serde::{Deserialize, Serialize};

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
