//! The pending checkpoints of one scope, and the rules that match a commit to them.

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroU64;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::evicted::EvictedKeys;
use crate::types::key::Key;
use crate::types::time::Time;

/// A longer queue gets an index, so that a commit need not read all of it to rule out a tie.
const SCAN_LIMIT: usize = if cfg!(test) { 6 } else { 512 };

/// With more equal marks than this, the last is sought from the end.
const FEW_EQUAL: usize = if cfg!(test) { 2 } else { 64 };

/// What a checkpoint is known by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Label {
    pub key: Key,
    /// The producer's own record count plus one, or zero for none.
    hint: u32,
}

impl Label {
    pub fn new(key: Key, count: Option<u64>) -> Label {
        Label { key, hint: count.map_or(0, |count| (count % u64::from(u32::MAX)) as u32 + 1) }
    }

    fn contradicts(self, other: Label) -> bool {
        self.hint != 0 && other.hint != 0 && self.hint != other.hint
    }
}

/// One pending checkpoint. A million of them must fit in memory, hence the flat fields and the stored tuple.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "StoredMark<T>", into = "StoredMark<T>", bound(serialize = "T: Clone + Serialize"))]
#[serde(deny_unknown_fields)]
pub(super) struct Mark<T> {
    /// Its place among all of the run's checkpoints, from 1.
    pub seq: u64,
    key: Key,
    hint: u32,
    filling_ms: u32,
    pub made: Time,
    pub load: T,
}

type StoredMark<T> = (u64, Option<NonZeroU64>, Option<NonZeroU64>, u32, u32, Time, T);

impl<T> From<StoredMark<T>> for Mark<T> {
    fn from((seq, id, state, hint, filling_ms, made, load): StoredMark<T>) -> Mark<T> {
        Mark { seq, key: Key { id, state }, hint, filling_ms, made, load }
    }
}

impl<T> From<Mark<T>> for StoredMark<T> {
    fn from(mark: Mark<T>) -> StoredMark<T> {
        (mark.seq, mark.key.id, mark.key.state, mark.hint, mark.filling_ms, mark.made, mark.load)
    }
}

impl<T> Mark<T> {
    pub fn new(seq: u64, label: Label, opened: Time, made: Time, load: T) -> Mark<T> {
        let filling_ms = u32::try_from(made.elapsed(opened).as_millis()).unwrap_or(u32::MAX);
        Mark { seq, key: label.key, hint: label.hint, filling_ms, made, load }
    }

    /// When its first record was emitted.
    pub fn opened(&self) -> Time {
        self.made.minus(Duration::from_millis(self.filling_ms.into()))
    }

    fn label(&self) -> Label {
        Label { key: self.key, hint: self.hint }
    }
}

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
#[serde(bound(serialize = "T: Clone + Serialize"))]
#[serde(deny_unknown_fields)]
pub(super) struct Queue<T> {
    marks: VecDeque<Mark<T>>,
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

impl<T> Queue<T> {
    pub fn marks(&self) -> impl DoubleEndedIterator<Item = &Mark<T>> {
        self.marks.iter()
    }

    pub fn loads_mut(&mut self) -> impl DoubleEndedIterator<Item = &mut T> {
        self.marks.iter_mut().map(|mark| &mut mark.load)
    }

    pub fn push(&mut self, mark: Mark<T>) {
        // Doubling would waste up to half of the agent's largest allocation.
        if self.marks.len() == self.marks.capacity() {
            self.marks.reserve_exact(self.marks.len() / 8 + 2);
        }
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
            let hashes = self.marks.iter().flat_map(|mark| mark.key.hashes());
            hashes.for_each(|hash| *index.entry(hash.get() as u32).or_default() += 1);
        }
    }

    /// The first and the last mark that a commit may mean. An id comes before a state, and then a count that agrees.
    fn matching(&self, commit: Label) -> Option<(&Mark<T>, &Mark<T>)> {
        let by = |hash: Option<NonZeroU64>, needs_id: bool| {
            let fits = |mark: &Mark<T>| mark.key.matches(commit.key) && (mark.key.id.is_some() || !needs_id);
            let all = self.ends(hash?, fits)?;
            if [all.0, all.1].iter().all(|mark| !mark.label().contradicts(commit)) {
                return Some(all);
            }
            self.ends(hash?, |mark| fits(mark) && !mark.label().contradicts(commit)).or(Some(all))
        };
        by(commit.key.id, true).or_else(|| by(commit.key.state, false))
    }

    /// The first and the last mark that has this hash and is wanted.
    fn ends(&self, hash: NonZeroU64, is_wanted: impl Fn(&Mark<T>) -> bool) -> Option<(&Mark<T>, &Mark<T>)> {
        let low = hash.get() as u32;
        let expected = self.index.as_ref().map(|index| index.get(&low).map_or(0, |count| *count as usize));
        let near = self.marks.iter().filter(|mark| mark.key.hashes().any(|hash| hash.get() as u32 == low));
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
                empty => *empty = Some(Mark { key: Key::default(), hint: 0, ..mark }),
            }
        }
        merged.into_iter().flatten().rev().for_each(|mark| self.marks.push_front(mark));
        self.shrink();
        self.evicted - before
    }

    fn pop_through(&mut self, seq: u64) -> Option<Mark<T>> {
        let mark = self.marks.pop_front_if(|mark| mark.seq <= seq)?;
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
        if self.marks.capacity() > 4 * self.marks.len() + 8 {
            self.marks.shrink_to(2 * self.marks.len());
            self.index = None;
        }
    }
}
