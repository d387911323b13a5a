//! Remembers which keys may have been evicted, in bounded memory.
//!
//! Without it, a commit of an evicted checkpoint could match a later one with an equal state, and over-report.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

const FIRST_LAYER_WORDS: usize = 256;
/// 2 MiB. This last layer takes all further keys, and doubts more of them the fuller it gets.
const LAST_LAYER_WORDS: usize = 1 << 18;
/// Two keys to a word of 64 bits: about one false match in 100,000 lookups of a layer.
const KEYS_PER_WORD: usize = 2;
const PROBES: u64 = 10;

/// A Bloom filter that grows in layers. It never forgets a key.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EvictedKeys {
    layers: Vec<Vec<u64>>,
    room: usize,
    /// Memory is short, so the last layer takes all further keys.
    #[serde(skip)]
    pub may_not_grow: bool,
}

impl EvictedKeys {
    pub fn insert(&mut self, hash: NonZeroU64) {
        let size = self.layers.last().map_or(0, Vec::len);
        if self.room == 0 && size < LAST_LAYER_WORDS && (size == 0 || !self.may_not_grow) {
            let words = (size * 4).max(FIRST_LAYER_WORDS);
            self.layers.push(vec![0; words]);
            self.room = words * KEYS_PER_WORD;
        }
        self.room = self.room.saturating_sub(1);
        if let Some(layer) = self.layers.last_mut() {
            bits(hash, layer.len()).for_each(|(word, bit)| layer[word] |= bit);
        }
    }

    pub fn bytes(&self) -> usize {
        self.layers.iter().map(|layer| size_of_val(&layer[..])).sum()
    }

    pub fn may_hold(&self, hash: NonZeroU64) -> bool {
        self.layers.iter().any(|layer| bits(hash, layer.len()).all(|(word, bit)| layer[word] & bit != 0))
    }
}

fn bits(hash: NonZeroU64, words: usize) -> impl Iterator<Item = (usize, u64)> {
    (0..PROBES).map(move |probe| {
        let spot = xxhash_rust::xxh3::xxh3_64_with_seed(&hash.get().to_le_bytes(), probe);
        ((spot >> 6) as usize % words, 1 << (spot & 63))
    })
}
