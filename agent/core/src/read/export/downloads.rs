//! Finds the lines that an earlier file gave in another order, another form, or with other lines between them.

use std::cell::OnceCell;
use std::collections::{HashMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{ExportEntries, MAX_LINES};
use crate::read::fingerprint::LineFingerprint;
use crate::types::time::Time;

const SECOND: i64 = 1_000_000_000;
/// Each file is compared with each earlier one.
const MAX_FILES: usize = 256;
/// Files are kept as text up to this size, since most never overlap another and so need no closer look.
const MAX_TEXT_BYTES: usize = 64 << 20;
/// So many lines, at each end and evenly spread, show what time a file covers if it is not quite in order.
const SAMPLES: usize = 64;

#[derive(Default)]
pub(super) struct EarlierDownloads(VecDeque<LogDownload>);

struct LogDownload {
    /// Let go once `fingerprints` has all that is needed of it.
    text: Option<Arc<ExportEntries>>,
    lines: usize,
    period: OnceCell<Option<RangeInclusive<i64>>>,
    fingerprints: OnceCell<Fingerprints>,
}

struct Fingerprints {
    /// Those that have a time, by time, each with its place in the file.
    timed: Vec<(LineFingerprint, usize)>,
    /// The step of its times, in nanoseconds.
    step: i64,
}

impl EarlierDownloads {
    /// Compares a file with the earlier ones, and remembers it. Returns the places of its repeats, in order.
    pub fn add(&mut self, file: &Arc<ExportEntries>, now: Time) -> Vec<usize> {
        let (text, lines) = (Some(file.clone()), file.lines.len());
        let new = LogDownload { text, lines, period: OnceCell::new(), fingerprints: OnceCell::new() };
        let mut shared = Vec::new();
        for old in self.0.iter().filter(|old| old.overlaps(&new, now)) {
            shared.extend(proved_repeats(old.fingerprints(now), new.fingerprints(now)));
        }
        shared.sort_unstable();
        shared.dedup();
        self.make_room(now);
        self.0.push_back(new);
        shared
    }

    fn make_room(&mut self, now: Time) {
        while self.0.len() >= MAX_FILES || self.0.iter().map(|old| old.lines).sum::<usize>() > MAX_LINES {
            self.0.pop_front();
        }
        let mut bytes = 0;
        for old in self.0.iter_mut().rev() {
            bytes += old.text.as_ref().map_or(0, |entries| entries.text.len());
            if bytes > MAX_TEXT_BYTES || old.fingerprints.get().is_some() {
                old.period(now);
                old.fingerprints(now);
                old.text = None;
            }
        }
    }
}

impl LogDownload {
    fn lines(&self) -> Vec<&[u8]> {
        self.text.as_ref().map(|entries| entries.texts()).unwrap_or_default()
    }

    /// In whole seconds, since another download may have no finer times.
    fn period(&self, now: Time) -> Option<&RangeInclusive<i64>> {
        let find = || {
            let lines = self.lines();
            let second = |line: &&[u8]| Some(LineFingerprint::of(line, now).time.known()?.nanos() / SECOND);
            let ends = lines.iter().take(SAMPLES).chain(lines.iter().rev().take(SAMPLES));
            let samples = lines.iter().step_by(lines.len() / SAMPLES + 1).chain(ends);
            let seconds: Vec<i64> = samples.filter_map(second).collect();
            Some(*seconds.iter().min()?..=*seconds.iter().max()?)
        };
        self.period.get_or_init(find).as_ref()
    }

    fn overlaps(&self, other: &LogDownload, now: Time) -> bool {
        let periods = self.period(now).and_then(|ours| Some((ours, other.period(now)?)));
        periods.is_some_and(|(ours, theirs)| ours.start() <= theirs.end() && theirs.start() <= ours.end())
    }

    fn fingerprints(&self, now: Time) -> &Fingerprints {
        self.fingerprints.get_or_init(|| {
            let (mut timed, mut step, mut before) = (Vec::new(), SECOND, LineFingerprint::default());
            for (place, line) in self.lines().into_iter().enumerate() {
                let mut fingerprint = LineFingerprint::of(line, now);
                // A line without a time stays with the one before it.
                if fingerprint.time == Time::UNKNOWN {
                    (fingerprint.time, fingerprint.is_precise) = (before.time, before.is_precise);
                }
                while fingerprint.time.nanos() % step != 0 || step == SECOND && fingerprint.is_precise {
                    step /= 1000;
                }
                timed.extend(fingerprint.time.known().map(|_| (fingerprint, place)));
                before = fingerprint;
            }
            timed.sort_by_key(|(fingerprint, _)| fingerprint.time);
            Fingerprints { timed, step }
        })
    }
}

impl Fingerprints {
    fn within(&self, ticks: &RangeInclusive<i64>, step: i64) -> &[(LineFingerprint, usize)] {
        let before = |end: i64| self.timed.partition_point(|(line, _)| line.time.nanos() / step < end);
        self.timed.get(before(*ticks.start())..before(ticks.end().saturating_add(1))).unwrap_or_default()
    }
}

/// Two processes can print the same line at the same moment, and a busy one may print all that a quiet one does. But if
/// both files have the same lines in all the time that they share, to a fraction of a second, they are of one log.
fn proved_repeats(old: &Fingerprints, new: &Fingerprints) -> Vec<usize> {
    let step = old.step.max(new.step);
    let tick = |(line, _): &(LineFingerprint, usize)| line.time.nanos() / step;
    let ends = |file: &Fingerprints| file.timed.first().map(tick).zip(file.timed.last().map(tick));
    let Some((ours, theirs)) = ends(old).zip(ends(new)).filter(|_| step < SECOND) else { return Vec::new() };
    let (first, last) = (ours.0.max(theirs.0), ours.1.min(theirs.1));
    let (old, new) = (old.within(&(first..=last), step), new.within(&(first..=last), step));
    let twins = twins(old, new, tick);
    let counts = |part: RangeInclusive<i64>| {
        [&twins[..], old, new].map(|lines| lines.iter().filter(|line| part.contains(&tick(line))).count())
    };
    let [shared, in_old, in_new] = counts(first.saturating_add(1)..=last - 1);
    // A download may begin or end among the lines of one moment.
    let agrees_at = |end: i64, old_is_cut: bool, new_is_cut: bool| {
        let [shared, in_old, in_new] = counts(end..=end);
        shared == in_old.min(in_new) && (shared == in_new || old_is_cut) && (shared == in_old || new_is_cut)
    };
    let ends_agree =
        agrees_at(first, ours.0 == first, theirs.0 == first) && agrees_at(last, ours.1 == last, theirs.1 == last);
    let has_two_times = twins.iter().any(|line| Some(tick(line)) != twins.first().map(tick));
    let is_one_log = shared == in_old.max(in_new) && ends_agree && has_two_times;
    let is_proved = is_one_log && twins.iter().any(|(line, _)| line.is_precise);
    twins.iter().filter(|_| is_proved).map(|(_, place)| *place).collect()
}

/// The new lines that each have an old one of their own.
fn twins(
    old: &[(LineFingerprint, usize)],
    new: &[(LineFingerprint, usize)],
    tick: impl Fn(&(LineFingerprint, usize)) -> i64,
) -> Vec<(LineFingerprint, usize)> {
    let mut by_names = HashMap::<_, usize>::new();
    let mut by_message = HashMap::new();
    for line @ (fingerprint, _) in old {
        *by_names.entry((tick(line), fingerprint.message, fingerprint.names)).or_default() += 1;
        by_message.entry((tick(line), fingerprint.message)).or_insert((0_usize, fingerprint.layout)).0 += 1;
    }
    let take = |left: &mut usize| left.checked_sub(1).map(|rest| *left = rest).is_some();
    let has_twin = |line: &&(LineFingerprint, usize)| {
        let LineFingerprint { message, names, layout, .. } = line.0;
        let Some((left, old_layout)) = by_message.get_mut(&(tick(line), message)) else { return false };
        let is_alike = by_names.get_mut(&(tick(line), message, names)).is_some_and(take);
        // Other names in the same layout are another process's.
        (is_alike || layout != *old_layout) && take(left)
    };
    new.iter().filter(has_twin).copied().collect()
}
