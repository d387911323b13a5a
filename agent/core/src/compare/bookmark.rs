//! How far a table has been compared, so that a pass can go on after a restart. It holds no key.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::layout::{End, Layout};
use super::tally::Tally;
use crate::types::time::Time;

/// What was compared before that would be too old to vouch for.
const LIFE: Duration = Duration::from_hours(24);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bookmark {
    pub(super) layout: u64,
    pub(super) at: Time,
    /// The end that was being swept.
    pub(super) end: End,
    pub(super) rows_swept: u64,
    /// The checksum of the last of those rows' keys.
    pub(super) last_key: u32,
    pub(super) tally: Tally,
}

impl Bookmark {
    pub(super) fn holds(&self, layout: &Layout, now: Time) -> bool {
        self.layout == layout.checksum && now.elapsed(self.at) < LIFE
    }

    /// Where its key may stand by now. A row further off that has its checksum is another.
    pub(super) fn places(&self) -> RangeInclusive<u64> {
        let drift = self.rows_swept / 10 + 1000;
        self.rows_swept.saturating_sub(drift)..=self.rows_swept.saturating_add(drift)
    }
}
