//! Something that a poll no longer lists. One empty or short answer ends nothing.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::time::Time;

const POLLS: u32 = 3;
const LASTING: Duration = Duration::from_secs(60);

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

    pub fn is_proven(self, now: Time) -> bool {
        self.polls >= POLLS && self.length(now) >= LASTING
    }
}
