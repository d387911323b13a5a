//! Whether lag is rising or falling.
//!
//! Lag is sampled when progress is made, at the same point of each commit cycle, so a steady sawtooth reads as flat.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::types::time::Time;

const SPACING: Duration = Duration::from_secs(5);
const WINDOW: Duration = Duration::from_secs(300);
/// Fewer samples, or a shorter time, make no trend. A pipeline that rarely commits keeps this many past the window.
const MIN_SAMPLES: usize = 4;
const MIN_SPAN: Duration = Duration::from_secs(30);
/// Lag under this many seconds, or a change smaller than it, is noise.
const NOISE_SECONDS: f64 = 10.0;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Trend(VecDeque<(Time, f64)>);

impl Trend {
    #[inline]
    pub fn sample(&mut self, now: Time, lag: Duration) {
        // The newest sample stays open to replacement, so that it is always the latest figure.
        if self.0.len() >= 2 && self.0[self.0.len() - 1].0.elapsed(self.0[self.0.len() - 2].0) < SPACING {
            self.0.pop_back();
        }
        self.0.push_back((now, lag.as_secs_f64()));
        while self.0.len() > MIN_SAMPLES && now.elapsed(self.0[0].0) > WINDOW {
            self.0.pop_front();
        }
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// A rise is over once the lag is small again, although no sample may have been taken since.
    pub(crate) fn agrees(slope: f64, lag: Option<Duration>) -> bool {
        slope < 0.0 || lag.is_none_or(|lag| lag.as_secs_f64() >= NOISE_SECONDS)
    }

    /// Seconds of lag gained per second, if that stands out from the noise.
    pub fn slope(&self) -> Option<f64> {
        if self.0.back()?.1 < NOISE_SECONDS {
            return None;
        }
        // A steady fall ends a rise at once. The single drop of a sawtooth does not.
        let falling = (1..self.0.len()).rev().take_while(|index| self.0[*index].1 <= self.0[index - 1].1).count();
        let steps_down = (self.0.len() - falling..self.0.len()).filter(|index| self.0[*index].1 < self.0[index - 1].1);
        let recovery = (steps_down.count() >= MIN_SAMPLES - 1).then(|| self.fit(self.0.len() - 1 - falling));
        recovery.flatten().or_else(|| self.fit(0))
    }

    /// Least squares over the samples from `first` on.
    fn fit(&self, first: usize) -> Option<f64> {
        let start = self.0.get(first)?.0;
        let span = self.0.back()?.0.since(start).filter(|span| *span >= MIN_SPAN)?.as_secs_f64();
        let points = || self.0.range(first..).map(|(time, lag)| (time.elapsed(start).as_secs_f64(), *lag));
        let count = Some(points().len()).filter(|count| *count >= MIN_SAMPLES)? as f64;
        let (mean_x, mean_y) = points().fold((0.0, 0.0), |(x, y), point| (x + point.0 / count, y + point.1 / count));
        let sum = |term: &dyn Fn(f64, f64) -> f64| points().map(|(x, y)| term(x - mean_x, y - mean_y)).sum::<f64>();
        let spread = sum(&|x, _| x * x);
        let slope = sum(&|x, y| x * y) / spread;
        // One spike, or a window that starts partway through a tooth, tilts the line without being a trend.
        let error = (sum(&|x, y| (y - slope * x).powi(2)) / (count - 2.0) / spread).sqrt();
        (slope.abs() * span >= NOISE_SECONDS && slope.abs() >= 3.0 * error).then_some(slope)
    }
}
