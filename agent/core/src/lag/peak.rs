//! The highest lag of the last five minutes. A figure that is printed at recovery is gone before the next scrape.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::types::time::Time;

const WINDOW: Duration = Duration::from_secs(300);
const SLICE: Duration = Duration::from_secs(10);
const MAX_SLICES: usize = 32;

/// The start and the highest lag of each slice, oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Peak(VecDeque<(Time, Duration)>);

impl Peak {
    #[inline]
    pub fn note(&mut self, lag: Duration, now: Time) {
        match self.0.back_mut() {
            Some((start, highest)) if now < start.plus(SLICE) => *highest = lag.max(*highest),
            _ => {
                self.0.drain(..self.0.len().saturating_sub(MAX_SLICES - 1));
                self.0.push_back((now, lag));
            }
        }
    }

    pub fn at(&self, now: Time) -> Option<Duration> {
        self.0.iter().filter(|(start, _)| now.elapsed(*start) < WINDOW + SLICE).map(|(_, lag)| *lag).max()
    }
}
