//! Posted events, each request applied once.

use std::collections::{HashSet, VecDeque};

use lagline_core::view::LineCounts;
use lagline_core::{Clock, Input, Source, Tracker};
use serde::{Deserialize, Serialize};

use crate::store::Entry;

/// A client retries within minutes. At 100 keyed requests a second, this many last a quarter of an hour.
const REMEMBERED_KEYS: usize = 100_000;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Posts {
    /// Hashes of idempotency keys, oldest first.
    keys: VecDeque<u64>,
    #[serde(skip)]
    index: HashSet<u64>,
    pub lines: LineCounts,
    /// How often posts that had been answered were lost.
    pub gaps: u64,
    /// Since it was last saved.
    #[serde(skip)]
    pub has_changed: bool,
}

impl Posts {
    pub fn has_applied(&mut self, key: u64) -> bool {
        if self.index.is_empty() {
            self.index.extend(&self.keys);
        }
        self.index.contains(&key)
    }

    /// Returns whether the key is new.
    pub fn remember(&mut self, key: u64) -> bool {
        if self.has_applied(key) {
            return false;
        }
        self.index.insert(key);
        self.keys.push_back(key);
        if self.keys.len() > REMEMBERED_KEYS {
            self.keys.pop_front().map(|oldest| self.index.remove(&oldest));
        }
        true
    }

    /// Applies the lines of a [`lagline_core::Post`].
    pub fn apply(&mut self, tracker: &mut Tracker, &Entry { arrival, key, events }: &Entry<'_>) {
        if let Some(key) = key {
            self.remember(key);
        }
        // Each request is an input of its own, since any two may come from different processes.
        let id = lagline_systems::util::codec::hash(
            [arrival.nanos().to_le_bytes(), self.lines.lines.to_le_bytes()].as_flattened(),
        );
        let mut source = Source::posted(id);
        tracker.read(&mut source, Input::Bytes(events), Clock::Live { now: arrival, written: arrival });
        self.lines.add(source.take_counts());
        self.has_changed = true;
    }
}
