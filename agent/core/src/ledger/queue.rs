//! The pending checkpoints of one scope, and the rules that match a commit to them.

use std::collections::HashMap;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use super::evicted::EvictedKeys;
use super::mark::{Label, Load, Mark};
use super::marks::Marks;
use crate::types::key::Key;

/// A longer queue gets an index, so that a commit need not read all of it to rule out a tie.
const SCAN_LIMIT: usize = if cfg!(test) { 6 } else { 64 };

/// With more equal marks than this, the last is sought from the end.
const FEW_EQUAL: usize = if cfg!(test) { 2 } else { 64 };

/// What a commit turns out to mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Match {
    /// Everything through this checkpoint is committed.
    Through(u64),
    /// At least everything through `surely` is, and at most everything through `perhaps`.
    Ambiguous {
        surely: Option<u64>,
        perhaps: u64,
    },
    Repeat,
    Unknown,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(bound(serialize = "T: Load + Serialize", deserialize = "T: Load + Deserialize<'de>"))]
#[serde(deny_unknown_fields)]
pub(super) struct Queue<T> {
    marks: Marks<T>,
    last_committed: Label,
    /// How many evicted checkpoints are still pending, and the place of the last.
    evicted: u64,
    evicted_through: u64,
    /// The furthest that ambiguous commits may have reached.
    pub perhaps_through: u64,
    /// How many marks have each hash, by its low bits. Built when first needed.
    #[serde(skip)]
    index: Option<HashMap<u32, u32>>,
}

/// How many checkpoints left a queue.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Removed {
    pub keyed: u64,
    pub evicted: u64,
}

impl<T: Load> Queue<T> {
    pub fn marks(&self) -> &Marks<T> {
        &self.marks
    }

    /// Changes loads for as long as `change` returns true. Those that hold nothing may be left out.
    pub fn change_oldest_first(&mut self, change: impl FnMut(&mut T) -> bool) -> bool {
        self.marks.change_oldest_first(change)
    }

    pub fn change_newest_first(&mut self, change: impl FnMut(&mut T) -> bool) -> bool {
        self.marks.change_newest_first(change)
    }

    /// The load of the first mark, if its place is no later than `seq`.
    pub fn first_load_through(&mut self, seq: u64) -> Option<&mut T> {
        self.marks.first_mut().filter(|mark| mark.seq <= seq).map(|mark| &mut mark.load)
    }

    pub fn push(&mut self, mark: Mark<T>) {
        if let Some(index) = &mut self.index {
            mark.key.hashes().for_each(|hash| *index.entry(hash.get() as u32).or_default() += 1);
        }
        self.marks.push_back(mark);
    }

    pub fn find(&mut self, commit: Label, evicted_keys: &EvictedKeys) -> Match {
        self.index_if_long();
        let found = self.matching(commit);
        let count_differs = found.is_some_and(|(first, _)| first.label().contradicts(commit));
        let just_committed =
            self.last_committed.key.matches(commit.key) && (count_differs || !self.last_committed.contradicts(commit));
        let by_id = commit.key.id.filter(|_| found.is_some_and(|(first, _)| first.key.id.is_some()));
        let may_be_evicted = self.evicted > 0
            && by_id.map_or_else(
                || commit.key.hashes().any(|hash| evicted_keys.may_hold(hash)),
                |id| evicted_keys.may_hold(id),
            );
        match found.map(|(first, last)| (first.seq, last.seq)) {
            None if may_be_evicted => Match::Ambiguous { surely: None, perhaps: self.evicted_through },
            None if just_committed => Match::Repeat,
            _ if count_differs && just_committed && !self.last_committed.contradicts(commit) => Match::Repeat,
            None => Match::Unknown,
            Some((_, last)) if just_committed || may_be_evicted => Match::Ambiguous { surely: None, perhaps: last },
            Some((first, last)) if first == last => Match::Through(first),
            Some((first, last)) => Match::Ambiguous { surely: Some(first), perhaps: last },
        }
    }

    fn index_if_long(&mut self) {
        if self.marks.len() > SCAN_LIMIT && self.index.is_none() {
            // Growing it step by step would need half as much memory again.
            let index = self.index.insert(HashMap::with_capacity(self.marks.len()));
            let hashes = self.marks.iter().map(|mark| mark.key).flat_map(Key::hashes);
            hashes.for_each(|hash| *index.entry(hash.get() as u32).or_default() += 1);
        }
    }

    /// The first and the last mark that a commit may mean. An id comes before a state, and then a count that agrees.
    fn matching(&self, commit: Label) -> Option<(Mark<()>, Mark<()>)> {
        let by = |hash: Option<NonZeroU64>, needs_id: bool| {
            let fits = |mark: &Mark<()>| mark.key.matches(commit.key) && (mark.key.id.is_some() || !needs_id);
            let all = self.ends(hash?, fits)?;
            if [all.0, all.1].iter().all(|mark| !mark.label().contradicts(commit)) {
                return Some(all);
            }
            self.ends(hash?, |mark| fits(mark) && !mark.label().contradicts(commit)).or(Some(all))
        };
        by(commit.key.id, true).or_else(|| by(commit.key.state, false))
    }

    /// The first and the last mark that has this hash and is wanted.
    fn ends(&self, hash: NonZeroU64, is_wanted: impl Fn(&Mark<()>) -> bool) -> Option<(Mark<()>, Mark<()>)> {
        let low = hash.get() as u32;
        let expected = self.index.as_ref().map(|index| index.get(&low).map_or(0, |count| *count as usize));
        let all = self.marks.iter().map(|mark| mark.without_load());
        let near = all.filter(|mark| mark.key.hashes().any(|hash| hash.get() as u32 == low));
        match expected {
            // Reading can stop once they have all been seen.
            Some(few @ ..=FEW_EQUAL) => {
                let mut wanted = near.take(few).filter(|mark| is_wanted(mark));
                wanted.next().map(|first| (first, wanted.last().unwrap_or(first)))
            }
            _ => {
                let mut wanted = near.filter(|mark| is_wanted(mark));
                wanted.next().map(|first| (first, wanted.next_back().unwrap_or(first)))
            }
        }
    }

    /// Removes every mark up to `seq`.
    pub fn release(&mut self, seq: u64, mut each: impl FnMut(Mark<T>)) -> Removed {
        let mut removed = Removed::default();
        while let Some(mark) = self.pop_through(seq) {
            if mark.key != Key::default() {
                removed.keyed += 1;
                self.last_committed = mark.label();
            }
            each(mark);
        }
        if seq >= self.evicted_through {
            removed.evicted = std::mem::take(&mut self.evicted);
        }
        self.shrink();
        removed
    }

    /// Takes the keys from every mark up to `seq` and merges them forward, but not across `boundary`.
    /// Returns how many keys went.
    pub fn evict(&mut self, seq: u64, boundary: u64, keys: &mut EvictedKeys, merge: impl Fn(&mut T, T)) -> u64 {
        let before = self.evicted;
        let mut merged: [Option<Mark<T>>; 2] = [None, None];
        while let Some(mark) = self.pop_through(seq) {
            if mark.key != Key::default() {
                mark.key.hashes().for_each(|hash| keys.insert(hash));
                self.evicted += 1;
                self.evicted_through = mark.seq;
            }
            match &mut merged[usize::from(mark.seq > boundary)] {
                Some(earlier) => {
                    // A bound that reached the earlier records must go on reaching them.
                    for bound in [&mut self.evicted_through, &mut self.perhaps_through] {
                        *bound = if *bound >= earlier.seq { mark.seq.max(*bound) } else { *bound };
                    }
                    earlier.seq = mark.seq;
                    merge(&mut earlier.load, mark.load);
                }
                empty => *empty = Some(mark.without_key()),
            }
        }
        merged.into_iter().flatten().rev().for_each(|mark| self.marks.push_front(mark));
        self.shrink();
        self.evicted - before
    }

    fn pop_through(&mut self, seq: u64) -> Option<Mark<T>> {
        let mark = self.marks.pop_through(seq)?;
        if let Some(index) = &mut self.index {
            for low in mark.key.hashes().map(|hash| hash.get() as u32) {
                match index.get_mut(&low) {
                    Some(count) if *count > 1 => *count -= 1,
                    _ => drop(index.remove(&low)),
                }
            }
        }
        Some(mark)
    }

    fn shrink(&mut self) {
        self.marks.shrink();
        self.index.take_if(|index| index.capacity() > 8 * self.marks.len() + 8);
    }
}
