//! A pipeline's recent past, in a bounded number of points, for charts. It is not saved.

use std::sync::Arc;
use std::time::Duration;

use crate::view::Point;

const MAX_POINTS: usize = 180;
const FIRST_SPACING: Duration = Duration::from_secs(1);
/// The agent's points grow no further apart, which makes about the last 48 minutes.
const LIVE_SPACING: Duration = Duration::from_secs(16);

impl Point {
    fn followed_by(self, later: Point) -> Point {
        let lag_seconds = [self.lag_seconds, later.lag_seconds].into_iter().flatten().reduce(f32::max);
        Point { lag_seconds, status: self.status.min(later.status), ..later }
    }
}

#[derive(Debug, Default)]
pub(crate) struct History {
    points: Arc<Vec<Point>>,
    spacing: Duration,
    /// What has been seen since the last point.
    open: Option<Point>,
}

impl History {
    /// With `keep_all` the whole past stays, ever more coarsely. `totals` is called only when a point is closed.
    pub fn record(&mut self, seen: Point, keep_all: bool, totals: impl FnOnce(Point) -> Point) {
        let open = self.open.take().map_or(seen, |open| open.followed_by(seen));
        self.spacing = self.spacing.max(FIRST_SPACING);
        // A little slack keeps jitter from skipping every other epoch.
        if self.points.last().is_some_and(|last| seen.time.elapsed(last.time) < self.spacing.mul_f64(0.9)) {
            self.open = Some(open);
            return;
        }
        let points = Arc::make_mut(&mut self.points);
        if points.len() >= MAX_POINTS && !keep_all && self.spacing >= LIVE_SPACING {
            points.remove(0);
        } else if points.len() >= MAX_POINTS {
            let pairs = points[1..].chunks(2).filter_map(|pair| pair.iter().copied().reduce(Point::followed_by));
            *points = points[..1].iter().copied().chain(pairs).collect();
            self.spacing *= 2;
        }
        points.push(totals(open));
    }

    /// Closes the last point, at the end of saved input.
    pub fn close(&mut self, totals: impl FnOnce(Point) -> Point) {
        Arc::make_mut(&mut self.points).extend(self.open.take().map(totals));
    }

    pub fn points(&self) -> Arc<Vec<Point>> {
        self.points.clone()
    }
}
