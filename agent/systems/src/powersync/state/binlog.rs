//! Turns a MySQL source's transaction numbers into seconds.

use lagline_core::{LagWords, Positions, Reading, Time};
use serde::{Deserialize, Serialize};

use crate::powersync::sample::{BinlogSample, Lsn};

const LAG: LagWords = LagWords {
    caught_up: "the source has no transaction after the checkpoint",
    behind: "the age of the oldest transaction after the checkpoint",
    unwatched: "the transactions after the checkpoint were written while the source was not polled",
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct BinlogHistory(Positions);

impl BinlogHistory {
    pub fn observe(&mut self, found: BinlogSample, checkpoint: Option<Lsn>, now: Time, is_unbroken: bool) {
        if !is_unbroken {
            self.0.note_blind_spot();
        }
        let committed = checkpoint.and_then(|lsn| if let Lsn::Other(at) = lsn { Some(at) } else { None });
        self.0.observe(Some(found.head), committed, now);
    }

    pub fn is_behind(&self) -> bool {
        self.0.backlog() > Some(0)
    }

    pub fn lag(&self, now: Time) -> Option<Reading> {
        Some(self.0.behind(now)?.reading(&LAG))
    }
}
