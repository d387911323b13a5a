//! The lag that follows from what is remembered of a connector.

use std::time::Duration;

use lagline_core::{Behind, Reading};

use super::connector::{BUSY_WITHIN, WatchedConnector};
use super::queue::QueueAge;
use crate::connect::sample::ReaderKind;

/// A reader that is sent its changes has never paused for longer than this while it was behind.
const READING_WITHIN: Duration = Duration::from_secs(3);
/// A reader that queries its database can be this late without having a backlog.
const QUERIED_WITHIN: Duration = Duration::from_secs(60);
const IN_FLIGHT: &str = "the time that the oldest record has waited for the broker";
const UNACKNOWLEDGED: &str = "the age of the oldest change that the broker has not acknowledged";

/// What Debezium says of the last change that it read, however long ago that was.
#[derive(Clone, Copy)]
struct LastChange {
    /// Its age when it was read.
    behind: Duration,
    since: Duration,
}

impl LastChange {
    fn as_bound(self) -> Reading {
        let reason = "the age of the last change, which may have been the last of a backlog";
        Reading::at_most(self.behind.saturating_add(self.since), reason)
    }
}

impl WatchedConnector {
    pub fn lag(&self) -> Reading {
        if self.sample.is_sink() {
            return match self.wait().filter(|wait| !wait.oldest.is_zero()) {
                Some(wait) => {
                    Reading::at_least(wait.oldest, "the time since the sink fetched what it has not committed")
                }
                None => Reading::unknown("a sink's own metrics leave out what it has yet to fetch; poll its group"),
            };
        }
        if self.is_snapshotting() {
            return Reading::unknown("a snapshot is under way");
        }
        let wait = self.wait().filter(|_| !self.is_halted());
        let own = wait.filter(|_| !self.has_missed_heartbeat()).and_then(|wait| self.running_lag(wait));
        let is_in_doubt = self.is_halted() || self.has_missed_heartbeat() || wait.is_none() && self.is_busy();
        let known = self.lag_by_head(wait, own).or(own).or_else(|| self.bound().filter(|_| is_in_doubt));
        known.unwrap_or(Reading::unknown(match self.sample.is_running() {
            true => "the connector's metrics do not show whether changes are waiting",
            false => "the connector does not run",
        }))
    }

    /// `own` is what the connector's metrics give by themselves.
    fn lag_by_head(&self, wait: Option<QueueAge>, own: Option<Reading>) -> Option<Reading> {
        let is_placed = match self.is_halted() {
            // Records that it held when it stopped are owed too, although they have been read.
            true => self.binlog.was_drained && self.failure.is_none(),
            false => self.sample.reader.is_some_and(|reader| reader.is_connected),
        };
        let behind = self.binlog.behind(self.polled_at).filter(|_| is_placed)?;
        let (unread, wait) = (self.binlog.unread_for(self.polled_at), wait.unwrap_or_default());
        // What waits was late by the time that it was read. The head keeps a clock that is off from inflating that.
        let on_reading = self.last_change().map(|last| last.behind.min(unread)).filter(|_| !wait.oldest.is_zero());
        let lag = unread.max(wait.oldest.saturating_add(on_reading.unwrap_or_default()));
        let owed = "the age of the oldest part of the source's binlog that the connector has not dealt with";
        match behind {
            Behind::AtLeast(_) if own.is_some_and(|own| own.lag > Some(lag)) => own,
            Behind::AtLeast(_) => Some(Reading::at_least(lag, owed)),
            _ if wait.is_lower_bound || self.sample.in_flight().is_none() && !self.is_halted() => {
                (!lag.is_zero()).then(|| Reading::at_least(lag, owed))
            }
            _ if lag.is_zero() => Some(Reading::interpolated(lag, "the connector has read all of the source's binlog")),
            _ => Some(Reading::interpolated(lag, owed)),
        }
    }

    fn running_lag(&self, wait: QueueAge) -> Option<Reading> {
        if !self.sample.reader.is_some_and(|reader| reader.is_connected) {
            return (!wait.oldest.is_zero()).then(|| Reading::at_least(wait.oldest, IN_FLIGHT));
        }
        let last_change = self.last_change();
        let on_reading = last_change.filter(|last| last.since <= wait.oldest.saturating_add(READING_WITHIN));
        let lag = wait.oldest.saturating_add(on_reading.map(|last| last.behind).unwrap_or_default());
        if let Some(last) = self.unfinished_backlog().filter(|_| on_reading.is_none()) {
            // It may well have caught up on a database that has gone quiet, which must not page for ever.
            return (last.since <= last.behind).then(|| last.as_bound());
        }
        Some(match last_change {
            _ if self.sample.in_flight().is_none() => {
                let reason = "the age of the last change when it was read; what is in flight is not exported";
                return (!lag.is_zero()).then(|| Reading::at_least(lag, reason));
            }
            _ if wait.is_lower_bound => Reading::at_least(lag, IN_FLIGHT),
            Some(last) if lag.is_zero() && last.since < BUSY_WITHIN && last.behind > BUSY_WITHIN => last.as_bound(),
            _ if lag.is_zero() => Reading::interpolated(lag, "the connector is connected, and holds no change"),
            _ => Reading::interpolated(lag, UNACKNOWLEDGED),
        })
    }

    fn last_change(&self) -> Option<LastChange> {
        // A binlog's reader first gets the header of its file, and takes the age of that for its lag.
        let reader =
            self.sample.reader.filter(|it| it.has_streamed || self.sample.traits.kind != ReaderKind::Binlog)?;
        // Events of tables that are not captured renew Debezium's time since the last, but not its figure of that one.
        let since_read = reader.queue.map(|_| self.polled_at.elapsed(self.read_at)).unwrap_or_default();
        Some(LastChange { behind: reader.behind?, since: reader.since_event?.max(since_read) })
    }

    /// The last change of a reader that queries its database, if it was so late that more may be on their way.
    fn unfinished_backlog(&self) -> Option<LastChange> {
        let last = self.last_change().filter(|_| self.sample.traits.kind == ReaderKind::Queries)?;
        (last.behind > QUERIED_WITHIN || last.behind > BUSY_WITHIN && last.since <= last.behind).then_some(last)
    }

    pub fn may_have_backlog(&self) -> bool {
        self.unfinished_backlog().is_some()
    }

    /// At most how far behind a reader is that has missed a heartbeat.
    pub fn lag_since_heard(&self) -> Option<Duration> {
        let quiet = self.quiet().filter(|quiet| self.is_overdue(*quiet))?;
        let was_reading = self.last_change().filter(|last| last.since <= quiet.saturating_add(BUSY_WITHIN));
        Some((quiet + self.pulse.margin()).saturating_add(was_reading.map(|last| last.behind).unwrap_or_default()))
    }

    fn bound(&self) -> Option<Reading> {
        let watched = self.caught_up_to.map(|at| (at, "the time since the connector was last known to be caught up"));
        let stored =
            self.stored.and_then(|stored| stored.time).map(|at| (at, "the age of the last offset that was stored"));
        let (at, reason) = watched.into_iter().chain(stored).max()?;
        Some(Reading::at_most(self.polled_at.elapsed(at), reason))
    }
}
