//! Turns a Postgres source's positions into seconds.

use std::time::Duration;

use lagline_core::{Behind, LagWords, Positions, Reading, Time};
use serde::{Deserialize, Serialize};

use crate::powersync::sample::{Lsn, WalSample};

/// PowerSync confirms other tables' WAL every 10 seconds. What waits much longer may be a change that no statistic
/// counts, such as a TRUNCATE.
const CONFIRMED_WITHIN: Duration = Duration::from_secs(30);

const LAG: LagWords = LagWords {
    caught_up: "no watched table has changed since the checkpoint",
    behind: "the age of the oldest WAL after the checkpoint",
    unwatched: "the WAL after the checkpoint was written while the source was not polled",
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WalHistory {
    all: Positions,
    /// Its head moves only at a poll that finds the watched tables written to.
    watched: Positions,
    watched_head: u64,
    watched_writes: Option<u64>,
}

impl WalHistory {
    pub fn observe(&mut self, found: &WalSample, checkpoint: Option<Lsn>, now: Time, is_unbroken: bool) {
        // The checkpoint moves with each commit, and the slot also passes WAL that holds nothing for PowerSync.
        let checkpoint = checkpoint.and_then(|lsn| if let Lsn::Postgres(at) = lsn { Some(at) } else { None });
        let committed = checkpoint.map(|checkpoint| checkpoint.max(found.confirmed.unwrap_or(0)));
        if found.watched_writes.is_none()
            || found.watched_writes != self.watched_writes
            || found.head < self.watched_head
        {
            self.watched_head = found.head;
        }
        self.watched_writes = found.watched_writes;
        for (positions, head) in [(&mut self.all, found.head), (&mut self.watched, self.watched_head)] {
            if !is_unbroken {
                positions.note_blind_spot();
            }
            positions.observe(Some(head), committed, now);
        }
    }

    pub fn lag(&self, now: Time) -> Option<Reading> {
        Some(match (self.watched.behind(now)?, self.all.behind(now)?) {
            (Behind::No, Behind::By(age) | Behind::AtLeast(age)) if age > CONFIRMED_WITHIN => {
                Reading::at_most(age, "the age of unconfirmed WAL, which seems to hold no watched change")
            }
            (watched, _) => watched.reading(&LAG),
        })
    }
}
