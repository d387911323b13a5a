//! Something that a poll no longer lists. One empty or short answer ends nothing.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::time::Time;

const POLLS: u32 = 3;
const LASTING: Duration = Duration::from_secs(60);
const MISSED_FOR: Duration = Duration::from_hours(24);

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Absence {
    since: Time,
    polls: u32,
}

impl Absence {
    pub fn note(&mut self, now: Time) {
        *self = Absence { since: self.since.known().unwrap_or(now), polls: self.polls.saturating_add(1) };
    }

    pub fn length(self, now: Time) -> Duration {
        now.since(self.since).unwrap_or_default()
    }

    /// Trouble does not end with the vanishing of what had it.
    pub fn is_remembered(self, is_in_trouble: bool, now: Time) -> bool {
        !self.is_proven(now) || is_in_trouble && self.length(now) < MISSED_FOR
    }

    pub fn is_proven(self, now: Time) -> bool {
        self.polls >= POLLS && self.length(now) >= LASTING
    }
}
