//! Notices records that a sender sends again in other batches, which the hash of a whole request cannot show.
//!
//! A record is new only if that can be proved: it is later than all that have been forgotten, and none of those that
//! are remembered.

use std::collections::HashSet;
use std::ops::Range;

use lagline_core::{Time, keep_last};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// So many of a log's last records are remembered.
const REMEMBERED: usize = 256;

/// What tells one log record from another, and where its lines are in their parcel.
#[derive(Debug)]
pub(super) struct RecordMark {
    /// Its own, or else that of its observation.
    pub time: Option<Time>,
    observed: Option<Time>,
    /// Of that time and its body.
    hash: u64,
    /// The hash of its body alone, if it has no time of its own. Only that stays when its file is read again.
    pub body: Option<u64>,
    pub lines: Range<usize>,
}

impl RecordMark {
    pub fn new(stated: Option<Time>, observed: Option<Time>, text: &str, lines: Range<usize>) -> RecordMark {
        let time = stated.or(observed);
        let hash = time.map_or(0, |time| xxh3_64_with_seed(text.as_bytes(), time.nanos().unsigned_abs()));
        RecordMark { time, observed, hash, body: stated.is_none().then(|| xxh3_64(text.as_bytes())), lines }
    }
}

/// Whether a record has been read before.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Resent {
    No,
    Perhaps,
    Surely,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RecentRecords {
    hashes: Vec<u64>,
    /// Those of the last hashes. Any before them are taken to be of `until`.
    times: Vec<Time>,
    /// The latest time of all records, and of those that have been forgotten.
    pub until: Time,
    forgotten_until: Option<Time>,
    /// The last parcel ended before them, as the first batches of a resend do.
    is_behind: bool,
    /// The program prints the same line twice within one tick of its clock.
    has_twins: bool,
}

/// The records of one parcel so far.
#[derive(Default)]
pub(super) struct Arrivals {
    records: Vec<(Time, u64)>,
    hashes: HashSet<u64>,
    latest: Time,
    has_twins: bool,
}

impl Arrivals {
    /// Returns whether it may repeat one of them, as where a Collector has joined a batch and its retry. One that
    /// `is_apart` from the record before it can be a twin within the same tick.
    pub fn add(&mut self, time: Time, hash: u64, is_apart: bool) -> bool {
        let is_known = !self.hashes.insert(hash);
        self.records.push((time, hash));
        self.has_twins |= is_known;
        self.latest = self.latest.max(time);
        is_known && !(is_apart && time == self.latest)
    }

    pub fn earliest(&self) -> Option<Time> {
        self.records.iter().map(|(time, _)| *time).min()
    }
}

impl RecentRecords {
    /// Compares each of a parcel's records with those before, and remembers the last ones.
    pub fn judge(&mut self, marks: &[RecordMark]) -> Vec<Resent> {
        let skipped = self.resent_start(marks);
        let (mut arrivals, mut observed) = (Arrivals::default(), None);
        let mut verdicts = vec![Resent::Surely; skipped];
        for mark in &marks[skipped..] {
            let is_apart = mark.observed > std::mem::replace(&mut observed, mark.observed);
            let may_repeat = |time| arrivals.add(time, mark.hash, is_apart) | self.may_hold(time, mark.hash);
            verdicts.push(if mark.time.is_some_and(may_repeat) { Resent::Perhaps } else { Resent::No });
        }
        self.remember(&arrivals);
        verdicts
    }

    /// How many records at the start have surely been read. Those of one time alone could be new twins.
    fn resent_start(&self, marks: &[RecordMark]) -> usize {
        let mut matched = HashSet::new();
        let is_known =
            |mark: &&RecordMark| mark.time.is_some_and(|time| self.holds(time, mark.hash)) && matched.insert(mark.hash);
        let known = marks.iter().take_while(is_known).count();
        let has_two_times = marks[..known].windows(2).any(|pair| pair[0].time != pair[1].time);
        if has_two_times && !self.has_twins && !self.is_behind { known } else { 0 }
    }

    /// A later record cannot be one of them, which spares an ordinary batch the search.
    fn holds(&self, time: Time, hash: u64) -> bool {
        time <= self.until && self.hashes.contains(&hash)
    }

    pub fn may_hold(&self, time: Time, hash: u64) -> bool {
        Some(time) <= self.forgotten_until() || self.holds(time, hash)
    }

    /// Hashes without their times do not say how much came before them.
    fn forgotten_until(&self) -> Option<Time> {
        if self.times.len() < self.hashes.len() { Some(self.until) } else { self.forgotten_until }
    }

    pub fn remember(&mut self, arrivals: &Arrivals) {
        if arrivals.records.is_empty() {
            return;
        }
        self.forgotten_until = self.forgotten_until();
        self.times.resize(self.hashes.len(), self.until);
        self.times.extend(arrivals.records.iter().map(|(time, _)| time));
        self.hashes.extend(arrivals.records.iter().map(|(_, hash)| hash));
        let forgotten = &self.times[..self.times.len().saturating_sub(REMEMBERED)];
        self.forgotten_until = self.forgotten_until.max(forgotten.iter().copied().max());
        keep_last(&mut self.times, REMEMBERED);
        keep_last(&mut self.hashes, REMEMBERED);
        self.times.shrink_to_fit();
        self.hashes.shrink_to_fit();
        self.is_behind = arrivals.latest < self.until;
        self.until = self.until.max(arrivals.latest);
        self.has_twins |= arrivals.has_twins;
    }
}
