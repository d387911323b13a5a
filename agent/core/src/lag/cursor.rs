//! A position that follows a head, such as a consumer's in the WAL. It is polled, and reported from time to time.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::positions::{Behind, Positions};
use super::trend::Trend;
use crate::types::time::Time;

/// Consumers report every 10 seconds. This leaves them some slack.
pub const REPORT_WITHIN: Duration = Duration::from_secs(15);
/// So many moves in a row are a load. A server also writes a record or two unprompted.
const BUSY_MOVES: u32 = 3;

/// How long a consumer had kept something waiting before each of its last two commits.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Cadence([Duration; 2]);

impl Cadence {
    pub fn note(&mut self, wait: Duration) {
        self.0 = [wait, self.0[0]];
    }

    /// One long wait is no rhythm, so the shorter of the two counts.
    pub fn usual(self) -> Duration {
        self.0[0].min(self.0[1])
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cursor {
    positions: Positions,
    /// The poll since which the head has been beyond it, without its moving.
    waiting_since: Time,
    waits: Cadence,
    /// How far behind the consumer was when it last reported.
    reported_lag: Option<Duration>,
    moved_at: Time,
    moves_in_a_row: u32,
    trend: Trend,
}

impl Cursor {
    /// The slowest rhythm that is taken for normal. Kafka Connect confirms once a minute.
    pub const SLOWEST_RHYTHM: Duration = Duration::from_secs(90);

    /// Returns whether it moved forward. `unbroken` is false after a gap in the polls.
    pub fn observe(&mut self, head: u64, position: Option<u64>, now: Time, unbroken: bool) -> bool {
        let interval = now.since(self.polled_at()).filter(|_| unbroken);
        let was_waiting = self.backlog() > 0;
        if interval.is_none() {
            self.positions.note_blind_spot();
            self.reported_lag = None;
        }
        let moved = self.positions.observe(Some(head), position, now);
        if moved {
            let wait = if was_waiting && interval.is_some() { now.elapsed(self.waiting_since) } else { Duration::ZERO };
            self.waits.note(wait);
            self.moved_at = now;
            self.moves_in_a_row = self.moves_in_a_row.saturating_add(1);
        } else if now.elapsed(self.moved_at) > REPORT_WITHIN {
            self.moves_in_a_row = 0;
        }
        if moved || !was_waiting {
            self.restart_wait(now);
        }
        match (self.behind(now), interval) {
            (Some(Behind::No), _) => self.reported_lag = Some(Duration::ZERO),
            // The report may be as old as the poll before, and the time since then is not the consumer's lag.
            (Some(Behind::By(age)), Some(interval)) if moved => self.reported_lag = Some(age.saturating_sub(interval)),
            _ if moved => self.reported_lag = None,
            _ => {}
        }
        moved
    }

    pub fn restart_wait(&mut self, now: Time) {
        self.waiting_since = now;
    }

    pub fn backlog(&self) -> u64 {
        self.positions.backlog().unwrap_or(0)
    }

    /// The age of the oldest change beyond it. `None` until it has a position.
    pub fn behind(&self, now: Time) -> Option<Behind> {
        self.positions.behind(now)
    }

    pub fn polled_at(&self) -> Time {
        self.positions.head_at()
    }

    /// How long the head had been waiting for it to move, at the last poll.
    pub fn wait(&self) -> Duration {
        if self.backlog() == 0 { Duration::ZERO } else { self.polled_at().elapsed(self.waiting_since) }
    }

    /// The longest wait that is normal for this consumer.
    pub fn rhythm(&self) -> Duration {
        self.waits.usual().mul_f64(1.5).clamp(REPORT_WITHIN, Cursor::SLOWEST_RHYTHM)
    }

    /// The lag at the last report, which stands until the next one is overdue.
    pub fn standing_lag(&self) -> Option<Duration> {
        self.reported_lag.filter(|_| self.wait() <= self.rhythm())
    }

    /// The standing lag, or else the age of the oldest change beyond it at the last poll.
    pub fn lateness(&self) -> Duration {
        match self.behind(self.polled_at()) {
            None | Some(Behind::No) => Duration::ZERO,
            Some(Behind::By(age) | Behind::AtLeast(age)) => self.standing_lag().unwrap_or(age),
        }
    }

    pub fn positions(&self) -> &Positions {
        &self.positions
    }

    /// Its owner samples the trend, since only that knows which lag counts. `None` starts the trend afresh.
    pub fn sample_trend(&mut self, now: Time, lag: Option<Duration>) {
        match lag {
            Some(lag) => self.trend.sample(now, lag),
            None => self.trend.clear(),
        }
    }

    /// `lag`, unless it is only a bound that grows with the time watched.
    pub fn if_watched(&self, lag: Option<Duration>) -> Option<Duration> {
        lag.filter(|_| !self.positions.is_before_watch())
    }

    /// Seconds of lag gained per second, while it is behind.
    pub fn slope(&self) -> Option<f64> {
        self.trend.slope().filter(|_| self.backlog() > 0)
    }

    pub fn has_just_moved(&self) -> bool {
        self.polled_at().since(self.moved_at).is_some_and(|rest| rest <= REPORT_WITHIN)
    }

    pub fn is_busy(&self) -> bool {
        self.moves_in_a_row >= BUSY_MOVES
    }
}
