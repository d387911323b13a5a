//! One step of a transaction's way, and how long that has kept something waiting.

use std::time::Duration;

use lagline_core::Time;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Stage {
    position: u64,
    /// The poll since which it has had something to do, without moving.
    waiting_since: Option<Time>,
}

impl Stage {
    /// `due` is the position of the step before it.
    pub fn observe(&mut self, due: u64, position: u64, now: Time) {
        let since = self.waiting_since.filter(|_| position <= self.position).unwrap_or(now);
        *self = Stage { position, waiting_since: (position < due).then_some(since) };
    }

    pub fn restart_wait(&mut self, now: Time) {
        self.waiting_since = self.waiting_since.map(|_| now);
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// `None` if it has nothing to do.
    pub fn wait(&self, now: Time) -> Option<Duration> {
        self.waiting_since.map(|since| now.elapsed(since))
    }
}
