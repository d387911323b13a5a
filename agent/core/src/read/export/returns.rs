//! Notices a count that one file gives again after its time has moved on, as two downloads in one file do.

use std::collections::{HashMap, HashSet};

use super::ExportNote;
use crate::read::counted::CountedLine;
use crate::types::time::Time;

const MAX_STREAMS: usize = 20_000;

type Period = Option<(Time, Time)>;

#[derive(Default)]
pub(super) struct TimeReturns {
    reach: usize,
    /// The latest lines, in the file's order.
    keys: Vec<u64>,
    /// The first `indexed` of those. Most files never go back in time, and so need none.
    index: HashSet<u64>,
    indexed: usize,
    moment: Time,
    /// The file has been at this moment, or on both sides of it, before.
    has_returned: bool,
    seen: Period,
    /// What the lines cover that will be forgotten next, and those that have been.
    ageing: Period,
    forgotten: Period,
    /// Each stream of a connector's output may keep a time of its own.
    streams: HashMap<u64, Time, foldhash::fast::FixedState>,
    doubt: Option<ExportNote>,
}

fn covers(period: Period, time: Time) -> bool {
    period.is_some_and(|(first, last)| (first..=last).contains(&time))
}

impl TimeReturns {
    /// It remembers at least `reach` lines, and at most twice as many.
    pub fn new(reach: usize) -> TimeReturns {
        TimeReturns { reach, ..TimeReturns::default() }
    }

    pub fn doubt(&self) -> Option<ExportNote> {
        self.doubt
    }

    #[inline]
    pub fn note(&mut self, line: CountedLine) {
        if line.time == Time::UNKNOWN || self.doubt.is_some() {
            return;
        }
        if line.time != self.moment {
            self.move_to(line);
        }
        let key = line.text ^ line.process.rotate_left(1) ^ line.time.nanos().unsigned_abs();
        if self.has_returned && self.index.contains(&key) {
            self.doubt = Some(ExportNote::RepeatsKept);
        }
        self.keys.push(key);
        if self.keys.len() == 2 * self.reach {
            self.keys.drain(..self.reach);
            self.index.clear();
            (self.indexed, self.forgotten) = (0, self.ageing);
        }
        if self.keys.len() == self.reach {
            self.ageing = self.seen;
        }
    }

    fn move_to(&mut self, CountedLine { time, stream, .. }: CountedLine) {
        (self.moment, self.has_returned) = (time, covers(self.seen, time));
        self.seen = Some(self.seen.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
        if self.has_returned {
            self.index.extend(&self.keys[self.indexed..]);
            self.indexed = self.keys.len();
        }
        if self.streams.len() >= MAX_STREAMS {
            self.streams.clear();
        }
        if self.streams.insert(stream, time) != Some(time) && covers(self.forgotten, time) {
            self.doubt = Some(ExportNote::TooLongToCompare);
        }
    }
}

#[test]
fn a_return_is_a_doubt_if_its_line_was_seen_or_may_have_been_forgotten() {
    let doubt = |lines: &[(i64, u64)]| {
        let mut returns = TimeReturns::new(3);
        for &(time, text) in lines {
            returns.note(CountedLine { time: Time::from_nanos(time), text: text << 32, process: 0, stream: 0 });
        }
        returns.doubt()
    };
    let long: Vec<_> = (1..=9).map(|time| (time, 1)).collect();
    assert_eq!(doubt(&[(1, 1), (1, 1), (2, 1), (1, 2), (1, 2)]), None);
    assert_eq!(doubt(&[&long[..], &[(8, 2)]].concat()), None);
    assert_eq!(doubt(&[&long[..], &[(8, 1)]].concat()), Some(ExportNote::RepeatsKept));
    assert_eq!(doubt(&[&long[..], &[(2, 1)]].concat()), Some(ExportNote::TooLongToCompare));
}
