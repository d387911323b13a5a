//! A pipeline's past, in a bounded number of points, for charts.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::types::status::Status;
use crate::types::time::Time;
use crate::types::work::{Effort, Work};

/// The agent's newest points grow apart until they cover about half an hour.
const FINE_POINTS: usize = 120;
const FIRST_STEP: Duration = Duration::from_secs(1);
const FINE_STEP: Duration = Duration::from_secs(16);
/// Older ones are joined into steps of this length.
const COARSE_STEP: Duration = Duration::from_secs(600);
pub const DAY: Duration = Duration::from_hours(24);
/// Saved input is kept whole, ever more coarsely.
const REPLAYED_POINTS: usize = 240;
/// No judgement for this long means that the agent was away, and nothing is known of that time.
const ABSENCE: Duration = Duration::from_secs(60);
/// What a crash can cost. An idle agent must hardly write, so a history that shows nothing new is saved more rarely.
const SAVE_EVERY: Duration = Duration::from_secs(300);
const SAVE_STEADY_EVERY: Duration = Duration::from_secs(3600);

/// One step of a chart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "PackedPoint", into = "PackedPoint")]
pub struct Point {
    pub start: Time,
    pub end: Time,
    /// The worst in that time.
    pub status: Status,
    /// The highest in that time, or `None` if it was unknown throughout.
    pub lag_seconds: Option<f32>,
    pub is_upper_bound: bool,
    /// `None` if records were not being counted.
    pub committed: Option<f32>,
    /// The time that counts towards the verdict: on the source, the CPU, other work and the storage.
    pub busy_seconds: [f32; 4],
}

/// The names of its fields would be most of a saved point.
type PackedPoint = (Time, Time, Status, Option<f32>, bool, Option<f32>, [f32; 4]);

impl From<PackedPoint> for Point {
    fn from((start, end, status, lag_seconds, is_upper_bound, committed, busy_seconds): PackedPoint) -> Point {
        Point { start, end, status, lag_seconds, is_upper_bound, committed, busy_seconds }
    }
}

impl From<Point> for PackedPoint {
    fn from(it: Point) -> PackedPoint {
        (it.start, it.end, it.status, it.lag_seconds, it.is_upper_bound, it.committed, it.busy_seconds)
    }
}

impl Point {
    pub fn length(&self) -> Duration {
        self.end.elapsed(self.start)
    }

    /// A stretch of it, with its share of the records and the work.
    pub fn part(&self, start: Time, end: Time) -> Point {
        let share = if self.length().is_zero() { 1.0 } else { end.elapsed(start).div_duration_f32(self.length()) };
        let committed = self.committed.map(|records| records * share);
        Point { start, end, committed, busy_seconds: self.busy_seconds.map(|time| time * share), ..*self }
    }

    fn followed_by(self, later: Point) -> Point {
        let highest = if later.lag_seconds >= self.lag_seconds { later } else { self };
        Point {
            start: self.start,
            end: later.end,
            status: self.status.min(later.status),
            committed: self.committed.into_iter().chain(later.committed).reduce(|a, b| a + b),
            busy_seconds: std::array::from_fn(|kind| self.busy_seconds[kind] + later.busy_seconds[kind]),
            ..highest
        }
    }

    /// Nothing happened in either, so one point says as much as both.
    fn goes_on_in(&self, later: &Point) -> bool {
        let is_quiet = self.committed.is_none_or(|records| records == 0.0) && self.busy_seconds == [0.0; 4];
        is_quiet && *later == Point { start: self.end, end: later.end, ..*self }
    }
}

/// What a pipeline shows at one judgement.
pub(crate) struct Glimpse {
    pub now: Time,
    pub status: Status,
    pub lag: Option<Duration>,
    pub is_upper_bound: bool,
    /// In all.
    pub committed: Option<u64>,
    /// Since the last judgement.
    pub busy: Effort,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct History {
    /// Oldest first. They do not overlap.
    points: Arc<Vec<Point>>,
    /// How many of the first are coarse.
    coarse: usize,
    step: Duration,
    /// What has been seen since the last point.
    #[serde(skip)]
    open: Option<Point>,
    /// The time and the count of the last judgement.
    #[serde(skip)]
    last: Option<(Time, Option<u64>)>,
    #[serde(skip)]
    saved_at: Time,
    #[serde(skip)]
    has_news: bool,
}

impl History {
    pub(crate) fn record(&mut self, seen: Glimpse, is_replay: bool) {
        let Some((start, counted)) = self.last.replace((seen.now, seen.committed)) else {
            self.saved_at = seen.now;
            return self.forget_after(seen.now);
        };
        if seen.now < start || !is_replay && seen.now.elapsed(start) > ABSENCE {
            self.close(is_replay);
            return self.forget_after(seen.now);
        }
        let on = |work| seen.busy.on(work).as_secs_f32();
        let point = Point {
            start,
            end: seen.now,
            status: seen.status,
            lag_seconds: seen.lag.map(|lag| lag.as_secs_f32()),
            is_upper_bound: seen.is_upper_bound,
            committed: seen.committed.zip(counted).map(|(now, before)| now.saturating_sub(before) as f32),
            busy_seconds: [on(Work::Waiting) + on(Work::Source), on(Work::Cpu), on(Work::Other), on(Work::Storage)],
        };
        let open = self.open.map_or(point, |open| open.followed_by(point));
        self.open = Some(open);
        self.step = self.step.max(FIRST_STEP);
        // A little slack keeps jitter from skipping every other epoch.
        if open.length() >= self.step.mul_f64(0.9) {
            self.close(is_replay);
        }
    }

    /// Makes a point of what has been seen since the last.
    pub(crate) fn close(&mut self, is_replay: bool) {
        let Some(point) = self.open.take() else { return };
        let points = Arc::make_mut(&mut self.points);
        match points.last_mut() {
            Some(last) if last.goes_on_in(&point) => last.end = point.end,
            _ => {
                points.reserve_exact(1);
                points.push(point);
                self.has_news = true;
            }
        }
        if is_replay && points.len() > REPLAYED_POINTS
            || !is_replay && self.step < FINE_STEP && points.len() > FINE_POINTS
        {
            self.step *= 2;
            join_shorter_than(points, self.step.mul_f64(0.9));
        } else if !is_replay {
            self.coarsen(point.end);
        }
    }

    fn coarsen(&mut self, now: Time) {
        let points = Arc::make_mut(&mut self.points);
        while points.len() > self.coarse + FINE_POINTS {
            match self.coarse.checked_sub(1).filter(|last| points[*last].length() < COARSE_STEP) {
                Some(last) if can_join(&points[last], &points[self.coarse], COARSE_STEP) => {
                    points[last] = points[last].followed_by(points.remove(self.coarse));
                }
                _ => self.coarse += 1,
            }
        }
        // An agent that keeps restarting leaves many short points, which must not pile up.
        let most = FINE_POINTS + 2 * DAY.div_duration_f64(COARSE_STEP) as usize;
        let expired =
            points.partition_point(|point| now.elapsed(point.end) > DAY).max(points.len().saturating_sub(most));
        points.drain(..expired);
        self.coarse = self.coarse.saturating_sub(expired);
    }

    /// The clock may have gone back.
    fn forget_after(&mut self, now: Time) {
        if self.points.last().is_some_and(|last| last.end > now) {
            Arc::make_mut(&mut self.points).retain(|point| point.end <= now);
            self.coarse = self.coarse.min(self.points.len());
        }
    }

    pub(crate) fn points(&self) -> Arc<Vec<Point>> {
        self.points.clone()
    }

    /// Whether it is time to save it. It then counts as saved.
    pub(crate) fn take_due(&mut self, now: Time, is_last_chance: bool) -> bool {
        let every = if self.has_news { SAVE_EVERY } else { SAVE_STEADY_EVERY };
        let is_due = is_last_chance || now.elapsed(self.saved_at) >= every;
        if is_last_chance {
            self.close(false);
        }
        if is_due {
            self.saved_at = now;
            self.has_news = false;
        }
        is_due
    }
}

/// A long point is a quiet time, over which a neighbour's figures must not be spread.
fn can_join(earlier: &Point, later: &Point, step: Duration) -> bool {
    earlier.end == later.start && earlier.length() < step && later.length() < 2 * step
}

/// Joins neighbours until each is about `step` long.
pub fn join_shorter_than(points: &mut Vec<Point>, step: Duration) {
    points.dedup_by(|later, earlier| {
        let joins = can_join(earlier, later, step);
        if joins {
            *earlier = earlier.followed_by(*later);
        }
        joins
    });
}

/// Only the statuses, in as few points as they need.
pub fn outline(points: &[Point]) -> Vec<Point> {
    let spells = points.chunk_by(|a, b| a.status == b.status && a.end == b.start);
    let ends = spells.filter_map(|spell| spell.first().zip(spell.last()));
    ends.map(|(first, last)| Point { start: first.start, end: last.end, status: first.status, ..Point::default() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(history: &mut History, seconds: impl Iterator<Item = u64>, is_busy: bool, is_replay: bool) {
        for second in seconds {
            let now = Time::from_nanos(1 << 60).plus(Duration::from_secs(second));
            let committed = Some(if is_busy { second } else { 0 });
            let seen = Glimpse {
                now,
                status: Status::Ok,
                lag: None,
                is_upper_bound: false,
                committed,
                busy: Effort::default(),
            };
            history.record(seen, is_replay);
        }
    }

    fn covered(history: &History) -> u64 {
        history.points.iter().map(Point::length).sum::<Duration>().as_secs()
    }

    #[test]
    fn a_day_is_kept_in_few_points_and_saved_input_whole() {
        for (is_replay, kept) in [(false, 86_400..87_100), (true, 198_000..200_000)] {
            let mut history = History::default();
            record(&mut history, 0..200_000, true, is_replay);
            assert!(kept.contains(&covered(&history)) && history.points.len() <= 270, "{}", history.points.len());
            assert!(history.points.iter().all(|point| point.committed == Some(point.length().as_secs_f32())));
        }
    }

    #[test]
    fn quiet_is_one_point_and_an_absence_is_none() {
        let mut history = History::default();
        record(&mut history, (0..=5000).chain(6000..=7000), false, false);
        assert_eq!((history.points.len(), covered(&history)), (2, 6000));
    }
}
