//! Rules out that a line was counted twice. It sees what was counted, so it holds for every format and any size.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::returns::TimeReturns;
use super::{ExportNote, MAX_LINES};
use crate::read::counted::{CountedLine, DescribedLine};
use crate::read::source::Source;
use crate::types::name::PipelineId;
use crate::types::time::Time;

/// Of all files together. Of a file that does not fit, only its period is kept.
const MAX_REMEMBERED: usize = 1_000_000;
/// Of a file that is not held, a repeat is looked for among at least so many lines.
const STREAMED_REACH: usize = 1 << 17;
const SECOND: i64 = 1_000_000_000;
/// No zone is further from UTC.
const ZONE_REACH: i64 = 14 * 3600 * SECOND;

/// Follows the files of one analysis as they are decoded.
pub struct RepeatCheck {
    has_several_files: bool,
    earlier: Vec<CountedFile>,
    room: usize,
    current: CountedFile,
    returns: TimeReturns,
    /// The lines of a file that was put in order, each with its offset.
    moved: Vec<(u64, CountedLine)>,
}

#[derive(Default)]
struct CountedFile {
    lines: Vec<DescribedLine>,
    is_forgotten: bool,
    /// Its first and last times, in nanoseconds.
    period: Option<(i64, i64)>,
    is_local: bool,
    has_untimed: bool,
    /// Its times are whole multiples of a second, divided so many times by 1,000.
    precision: u32,
    pipelines: BTreeSet<PipelineId>,
}

impl RepeatCheck {
    pub fn new(has_several_files: bool) -> RepeatCheck {
        RepeatCheck {
            has_several_files,
            earlier: Vec::new(),
            room: MAX_REMEMBERED,
            current: CountedFile::default(),
            returns: TimeReturns::new(STREAMED_REACH),
            moved: Vec::new(),
        }
    }

    /// Call it before the source is fed a file.
    pub fn begin_file(&self, source: &mut Source, now: Time) {
        source.keep_counted(now);
        source.counted.iter_mut().for_each(|counted| counted.described = self.has_several_files.then(Vec::new));
    }

    /// Takes what the source has counted since the last call. `offset` places a line that was fed out of its order.
    pub fn follow(&mut self, source: &mut Source, offset: Option<u64>) {
        let Some(counted) = &mut source.counted else { return };
        match offset {
            Some(offset) => self.moved.extend(counted.lines.drain(..).map(|line| (offset, line))),
            None => counted.lines.drain(..).for_each(|line| self.returns.note(line)),
        }
        for line in counted.described.iter_mut().flat_map(|lines| lines.drain(..)) {
            self.current.add(line, self.room);
        }
    }

    pub fn end_file(&mut self, source: &mut Source) -> Vec<ExportNote> {
        self.follow(source, None);
        let streamed = std::mem::replace(&mut self.returns, TimeReturns::new(STREAMED_REACH));
        let mut held = TimeReturns::new(MAX_LINES);
        self.moved.sort_by_key(|(offset, _)| *offset);
        std::mem::take(&mut self.moved).into_iter().for_each(|(_, line)| held.note(line));
        let file = CountedFile { pipelines: source.pipelines.clone(), ..std::mem::take(&mut self.current) };
        let between_files = self.earlier.iter().find_map(|earlier| file.doubt_beside(earlier));
        self.room -= file.lines.len();
        self.earlier.push(file);
        streamed.doubt().or(held.doubt()).into_iter().chain(between_files).collect()
    }
}

impl CountedFile {
    fn add(&mut self, line: DescribedLine, room: usize) {
        if let Some(time) = line.time.known().map(Time::nanos) {
            self.period = Some(self.period.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
            self.precision = self.precision.max(line.is_precise.into());
            while time % self.step() != 0 {
                self.precision += 1;
            }
        } else {
            self.has_untimed = true;
        }
        self.is_local |= line.is_local;
        if self.is_forgotten || self.lines.len() >= room {
            (self.lines, self.is_forgotten) = (Vec::new(), true);
        } else {
            self.lines.push(line);
        }
    }

    fn step(&self) -> i64 {
        SECOND / 1000_i64.pow(self.precision)
    }

    /// Whether a line of `other` at some time in this span could be one of this file's.
    fn may_hold(&self, other: &CountedFile, span: Option<(i64, i64)>) -> bool {
        let Some(((first, last), (from, to))) = self.period.zip(span).filter(|_| !self.has_untimed) else {
            return true;
        };
        let step = self.step().max(other.step());
        let slack = if self.is_local == other.is_local { 0 } else { ZONE_REACH };
        (first - slack) / step <= to / step && from / step <= last.saturating_add(slack) / step
    }

    fn doubt_beside(&self, other: &CountedFile) -> Option<ExportNote> {
        let has_counted = |file: &CountedFile| file.period.is_some() || file.has_untimed;
        let may_meet = has_counted(self)
            && has_counted(other)
            && !self.pipelines.is_disjoint(&other.pipelines)
            && (other.has_untimed || self.may_hold(other, other.period));
        if may_meet && (self.is_forgotten || other.is_forgotten) {
            return Some(ExportNote::TooLongToCompare);
        }
        (may_meet && self.shares_a_line(other)).then_some(ExportNote::RepeatsPossible)
    }

    fn shares_a_line(&self, other: &CountedFile) -> bool {
        let step = self.step().max(other.step());
        let tick = |line: &DescribedLine| line.time.known().map(|time| time.nanos() / step);
        let span = |line: &DescribedLine| line.time.known().map(|time| (time.nanos(), time.nanos()));
        let mut forms = HashMap::new();
        let (mut named, mut timed) = (HashSet::new(), HashSet::new());
        for line in self.lines.iter().filter(|line| other.may_hold(self, span(line))) {
            forms.entry(line.message).or_insert(Some(line.form)).take_if(|form| *form != line.form);
            named.insert((line.message, line.names));
            timed.insert((line.message, line.names, tick(line)));
        }
        other.lines.iter().filter(|line| self.may_hold(other, span(line))).any(|line| match forms.get(&line.message) {
            None => false,
            // Two stores each stamp a line as it arrives, and name its process in their own way.
            Some(form) if *form != Some(line.form) => true,
            Some(_) if tick(line).is_none() => named.contains(&(line.message, line.names)),
            Some(_) => [tick(line), None].iter().any(|tick| timed.contains(&(line.message, line.names, *tick))),
        })
    }
}

#[test]
fn files_with_more_lines_than_are_remembered_are_told_apart_only_by_their_times() {
    let file = |seconds: std::ops::Range<i64>, message: u64| {
        let mut file = CountedFile { pipelines: ["p".parse().unwrap()].into(), ..CountedFile::default() };
        for time in seconds.map(|second| Time::from_nanos(second * SECOND)) {
            file.add(DescribedLine { time, message, names: 0, form: 0, is_local: false, is_precise: false }, 10);
        }
        file
    };
    assert_eq!(file(1..11, 1).doubt_beside(&file(5..9, 2)), None);
    assert_eq!(file(1..12, 1).doubt_beside(&file(5..9, 2)), Some(ExportNote::TooLongToCompare));
    assert_eq!(file(1..12, 1).doubt_beside(&file(12..30, 1)), None);
}
