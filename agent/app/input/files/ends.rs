//! The first and the latest lines with which one log gave counts.

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;

use lagline_core::{CountedLine, PipelineId};
use serde::{Deserialize, Serialize};

/// So many of a log's first counts, and of its last, are saved.
const SAVED_LINES: usize = 32;
/// In milliseconds. Threads print a little out of order.
const MARGIN: i64 = 1000;

/// A line that gave a count: a hash of its text, its time in milliseconds, and its process. The last two may be 0.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct LineMark(pub u64, i64, u64);

impl LineMark {
    pub fn may_be(self, other: LineMark) -> bool {
        self.0 == other.0
            && (self.1 == other.1 || self.1 == 0 || other.1 == 0)
            && (self.2 == other.2 || self.2 == 0 || other.2 == 0)
    }

    /// The times at which it may have been printed.
    fn period(self) -> (i64, i64) {
        (self.1, if self.1 == 0 { i64::MAX } else { self.1 })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LatestLines {
    lines: VecDeque<LineMark>,
    /// The period of those before them.
    forgotten: Option<(i64, i64)>,
}

impl LatestLines {
    fn keep(&mut self, most: usize) {
        let dropped = self.lines.drain(..self.lines.len().saturating_sub(most)).map(LineMark::period);
        self.forgotten = dropped.chain(self.forgotten).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        self.lines.shrink_to(2 * most);
    }

    /// Whether a log that begins with `opening` may begin among these lines, or among the forgotten ones.
    fn may_hold(&self, opening: &[LineMark]) -> bool {
        let Some((from, to)) = opening.first().map(|first| first.period()) else { return false };
        let starts_at = |at| self.lines.range(at..).zip(opening).all(|(ours, theirs)| ours.may_be(*theirs));
        self.forgotten.is_some_and(|(first, last)| first <= to && from <= last) || (0..self.lines.len()).any(starts_at)
    }

    /// Whether each has a line that the other lacks, in a time that both cover.
    fn differ_from(&self, other: &LatestLines) -> bool {
        let covered = |it: &LatestLines| {
            let first = it.forgotten.map_or(it.lines.front()?.period().1, |(_, last)| last);
            Some((first.saturating_add(MARGIN), it.lines.back()?.1 - MARGIN))
        };
        let Some((ours, theirs)) = covered(self).zip(covered(other)) else { return false };
        let shared = ours.0.max(theirs.0)..ours.1.min(theirs.1);
        if shared.is_empty() {
            return false;
        }
        let both_name_processes = [self, other].iter().all(|it| it.lines.iter().all(|line| line.2 != 0));
        let [ours, theirs] = [self, other].map(|it| {
            let within = it.lines.iter().filter(|line| shared.contains(&line.1));
            within.map(|line| (line.0, line.1, both_name_processes.then_some(line.2))).collect::<HashSet<_>>()
        });
        !ours.is_subset(&theirs) && !theirs.is_subset(&ours)
    }
}

/// What is remembered of the counts that one log has given.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CountedEnds {
    opening: Vec<LineMark>,
    saved: LatestLines,
    pub doubt: Option<OverlapDoubt>,
    /// Begins as a copy of `saved`.
    #[serde(skip)]
    latest: Option<LatestLines>,
    /// So many of the latest have not been compared with other logs yet.
    #[serde(skip)]
    pub fresh: usize,
    #[serde(skip)]
    pub has_just_opened: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OverlapDoubt {
    /// The log within which this one may begin.
    pub other: PathBuf,
    /// Those that have been told.
    pub pipelines: Vec<PipelineId>,
}

impl CountedEnds {
    pub fn is_empty(&self) -> bool {
        self.opening.is_empty()
    }

    pub fn add(&mut self, lines: &[CountedLine]) {
        if lines.is_empty() {
            return;
        }
        let marks = lines.iter().map(|line| LineMark(line.text, line.time.nanos() / 1_000_000, line.process));
        self.has_just_opened |= self.is_empty();
        self.opening.extend(marks.clone().take(SAVED_LINES.saturating_sub(self.opening.len())));
        self.latest.get_or_insert_with(|| self.saved.clone()).lines.extend(marks.clone());
        self.saved.lines.extend(marks);
        self.saved.keep(SAVED_LINES);
        self.fresh += lines.len();
    }

    fn latest(&self) -> &LatestLines {
        self.latest.as_ref().unwrap_or(&self.saved)
    }

    pub fn first(&self) -> Option<LineMark> {
        self.opening.first().copied()
    }

    pub fn fresh_lines(&self) -> impl Iterator<Item = &LineMark> {
        self.latest().lines.iter().rev().take(self.fresh)
    }

    /// Its lines have been compared, so it need keep only the `most` latest.
    pub fn settle(&mut self, most: usize) {
        (self.fresh, self.has_just_opened) = (0, false);
        self.latest.iter_mut().for_each(|latest| latest.keep(most.max(SAVED_LINES)));
    }

    pub fn may_begin_within(&self, other: &CountedEnds) -> bool {
        other.latest().may_hold(&self.opening) && !self.latest().differ_from(other.latest())
    }
}
