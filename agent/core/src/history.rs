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
/// Trouble is what people look at closely, so it is kept more finely while there is room.
const TROUBLE_STEP: Duration = Duration::from_secs(60);
const MOST_POINTS: usize = FINE_POINTS + 2 * (DAY.as_secs() / COARSE_STEP.as_secs()) as usize;
/// When there is no room, to blur where trouble began or ended counts as this many times the loss of other detail.
const EDGE_WORTH: u32 = 32;
/// The shortest step of a sketch.
const SKETCH_STEP: Duration = Duration::from_secs(30);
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
        if self.open.is_some_and(|open| is_edge(&open, &point)) {
            self.close(is_replay);
        }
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
            // Edges can fill it long before the steps do.
            let span = points.first().map_or(Duration::ZERO, |first| point.end.elapsed(first.start));
            if self.step <= span / FINE_POINTS as u32 * 2 {
                self.step *= 2;
                join_shorter_than(points, self.step.mul_f64(0.9));
            }
            if is_replay {
                shed(points, usize::MAX, REPLAYED_POINTS * 3 / 4);
            } else if points.len() > FINE_POINTS {
                self.coarsen(point.end);
            }
        } else if !is_replay {
            self.coarsen(point.end);
        }
    }

    fn coarsen(&mut self, now: Time) {
        let points = Arc::make_mut(&mut self.points);
        while points.len() > self.coarse + FINE_POINTS {
            let step = if points[self.coarse].status.is_trouble() { TROUBLE_STEP } else { COARSE_STEP };
            match self.coarse.checked_sub(1) {
                Some(last) if can_join(&points[last], &points[self.coarse], step) => {
                    points[last] = points[last].followed_by(points.remove(self.coarse));
                }
                _ => self.coarse += 1,
            }
        }
        let expired = points.drain(..points.partition_point(|point| now.elapsed(point.end) > DAY)).count();
        self.coarse = self.coarse.saturating_sub(expired);
        self.coarse -= shed(points, self.coarse, MOST_POINTS);
        // An agent that keeps restarting leaves many short points that cannot be joined, which must not pile up.
        let surplus = points.drain(..points.len().saturating_sub(MOST_POINTS)).count();
        self.coarse = self.coarse.saturating_sub(surplus);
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

/// Trouble begins or ends between them.
fn is_edge(earlier: &Point, later: &Point) -> bool {
    let gravity = |point: &Point| (point.status.is_trouble(), point.status.is_down());
    gravity(earlier) != gravity(later)
}

/// Joins those of the `oldest` points that lose the least by it, until `most` are left. Returns how many that took.
fn shed(points: &mut Vec<Point>, oldest: usize, most: usize) -> usize {
    let loss = |earlier: &Point, later: &Point| {
        later.end.elapsed(earlier.start).saturating_mul(if is_edge(earlier, later) { EDGE_WORTH } else { 1 })
    };
    let mut joined = 0;
    while points.len() > most {
        let pairs = points.windows(2).take(oldest.saturating_sub(joined + 1)).enumerate();
        let adjacent = pairs.filter(|(_, pair)| pair[0].end == pair[1].start);
        let Some((first, _)) = adjacent.min_by_key(|(_, pair)| loss(&pair[0], &pair[1])) else { break };
        points[first] = points[first].followed_by(points.remove(first + 1));
        joined += 1;
    }
    joined
}

/// A long point is a quiet time, over which a neighbour's figures must not be spread.
fn can_join(earlier: &Point, later: &Point, step: Duration) -> bool {
    earlier.end == later.start && earlier.length() < step && later.length() < 2 * step && !is_edge(earlier, later)
}

/// Joins neighbours until each is about `step` long, but not across the edges of trouble.
pub fn join_shorter_than(points: &mut Vec<Point>, step: Duration) {
    points.dedup_by(|later, earlier| {
        let joins = can_join(earlier, later, step);
        if joins {
            *earlier = earlier.followed_by(*later);
        }
        joins
    });
}

/// Every change of status, and the figures in steps that grow with their age. A day takes about 20 of those.
pub fn sketch(points: &[Point]) -> Vec<Point> {
    let now = points.last().map_or(Time::UNKNOWN, |last| last.end);
    let mut sketch = points.to_vec();
    sketch.dedup_by(|later, earlier| {
        let step = SKETCH_STEP.max(now.elapsed(earlier.start) / 3);
        let joins = earlier.status == later.status && can_join(earlier, later, step);
        if joins {
            *earlier = earlier.followed_by(*later);
        }
        joins
    });
    sketch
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

    /// A busy pipeline for so many seconds, and the stretches that are then kept as trouble.
    fn troubles(seconds: u64, is_down: impl Fn(u64) -> bool, is_replay: bool) -> (History, Vec<(u64, u64)>) {
        let (mut history, start) = (History::default(), Time::from_nanos(1 << 60));
        for second in 0..=seconds {
            let status = if is_down(second) { Status::Stalled } else { Status::Ok };
            let (now, committed) = (start.plus(Duration::from_secs(second)), Some(second));
            let seen = Glimpse { now, status, lag: None, is_upper_bound: false, committed, busy: Effort::default() };
            history.record(seen, is_replay);
            assert!(history.points.len() <= if is_replay { REPLAYED_POINTS } else { MOST_POINTS });
        }
        let stretches = history.points.chunk_by(|a, b| a.status == b.status).filter(|it| it[0].status.is_down());
        let second = |time: Time| time.elapsed(start).as_secs();
        let found = stretches.map(|it| (second(it[0].start), second(it[it.len() - 1].end))).collect();
        (history, found)
    }

    #[test]
    fn yesterdays_outage_keeps_its_edges_and_its_detail() {
        for is_replay in [false, true] {
            let (history, found) = troubles(80_000, |second| (3001..=3900).contains(&second), is_replay);
            assert_eq!(found, [(3000, 3900)]);
            assert!(is_replay || history.points.iter().filter(|point| point.status.is_down()).count() >= 14);
            let sketch = sketch(&history.points);
            let down: Duration = sketch.iter().filter(|point| point.status.is_down()).map(Point::length).sum();
            assert!(down.as_secs() == 900 && sketch.len() < 25, "{down:?} {}", sketch.len());
        }
    }

    #[test]
    fn trouble_that_flaps_or_lasts_all_day_stays_within_the_bound_and_loses_no_time() {
        let flaps_after_an_outage = |second: u64| (1001..=1900).contains(&second) || second > 9000 && second % 40 < 20;
        for is_replay in [false, true] {
            let (history, found) = troubles(40_000, flaps_after_an_outage, is_replay);
            assert!(found[0] == (1000, 1900) && covered(&history) > 39_000, "{found:?}");
            assert!(covered(&troubles(80_000, |_| true, is_replay).0) > 79_000);
        }
    }

    #[test]
    fn quiet_is_one_point_and_an_absence_is_none() {
        let mut history = History::default();
        record(&mut history, (0..=5000).chain(6000..=7000), false, false);
        assert_eq!((history.points.len(), covered(&history)), (2, 6000));
    }
}
