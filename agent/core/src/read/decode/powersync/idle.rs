//! The position in `Idle change stream`. A healthy MongoDB writes to its oplog every 10 seconds, so it moves.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::types::time::Time;

const STILL: Duration = Duration::from_secs(30);
/// The service prints the line this often, unless its config says to do so more often.
const USUAL_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct IdlePosition {
    position: Time,
    /// When a line first stated it, and the time from then to the latest line.
    stated: Time,
    waited: Duration,
    /// Text lines have no time, so the steps of the position stand in for the time between them.
    interval: Duration,
}

impl IdlePosition {
    /// Takes the next line. Only lengths of time are compared, so the two clocks need not agree.
    pub fn stands_still(&mut self, position: Time, now: Option<Time>) -> bool {
        let stated = now.unwrap_or_default();
        let Some(step) = position.since(self.position).filter(|_| position >= self.position) else {
            *self = IdlePosition { position, stated, waited: Duration::ZERO, interval: USUAL_INTERVAL };
            return false;
        };
        self.waited = stated.since(self.stated).unwrap_or(self.waited.saturating_add(self.interval));
        let stands_still = step < STILL && self.waited >= step + STILL;
        if !step.is_zero() {
            let interval = step.max(self.interval / 2).min(USUAL_INTERVAL);
            *self = IdlePosition { position, stated, waited: Duration::ZERO, interval };
        }
        stands_still
    }
}
