//! A position in the WAL that a consumer reports from time to time, and how late it is.

use std::time::Duration;

use lagline_core::{Behind, Positions, Time};
use serde::{Deserialize, Serialize};

/// Consumers report every 10 seconds. This leaves them some slack.
pub const REPORT_WITHIN: Duration = Duration::from_secs(15);
/// The slowest rhythm that is taken for normal. Kafka Connect confirms once a minute.
const SLOWEST_RHYTHM: Duration = Duration::from_secs(90);
/// So many moves in a row are a load. The server also writes a record or two unprompted.
const BUSY_MOVES: u32 = 3;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Watermark {
    positions: Positions,
    /// The poll since which there has been WAL beyond it, without its moving.
    waiting_since: Time,
    /// How long it had waited before each of its last two moves.
    waits: [Duration; 2],
    /// How far behind the consumer was when it last reported.
    reported_lag: Option<Duration>,
    moved_at: Time,
    moves_in_a_row: u32,
}

impl Watermark {
    /// Returns whether it moved forward. `interval` is the time since the poll before, unless there was a gap.
    pub fn observe(&mut self, head: u64, position: Option<u64>, now: Time, interval: Option<Duration>) -> bool {
        let was_waiting = self.backlog() > 0;
        if interval.is_none() {
            self.positions.note_blind_spot();
            self.reported_lag = None;
        }
        let moved = self.positions.observe(Some(head), position, now);
        if moved {
            let wait = if was_waiting && interval.is_some() { now.elapsed(self.waiting_since) } else { Duration::ZERO };
            self.waits = [wait, self.waits[0]];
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

    /// The age of the oldest WAL beyond it.
    pub fn behind(&self, now: Time) -> Option<Behind> {
        self.positions.behind(now)
    }

    pub fn polled_at(&self) -> Time {
        self.positions.head_at()
    }

    /// How long WAL had been waiting for it to move, at the last poll.
    pub fn wait(&self) -> Duration {
        if self.backlog() == 0 { Duration::ZERO } else { self.polled_at().elapsed(self.waiting_since) }
    }

    /// The longest wait that is normal for this consumer. One long wait is no rhythm, so the shorter of two counts.
    pub fn rhythm(&self) -> Duration {
        self.waits[0].min(self.waits[1]).mul_f64(1.5).clamp(REPORT_WITHIN, SLOWEST_RHYTHM)
    }

    /// The lag at the last report, which stands until the next one is overdue.
    pub fn standing_lag(&self) -> Option<Duration> {
        self.reported_lag.filter(|_| self.wait() <= self.rhythm())
    }

    /// The standing lag, or else the age of the oldest WAL beyond it at the last poll.
    pub fn lateness(&self) -> Duration {
        match self.behind(self.polled_at()) {
            None | Some(Behind::No) => Duration::ZERO,
            Some(Behind::By(age) | Behind::AtLeast(age)) => self.standing_lag().unwrap_or(age),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.moves_in_a_row >= BUSY_MOVES
    }
}
