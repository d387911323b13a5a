//! What is remembered of one connector from poll to poll, and the lag that follows from it.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::{Absence, Cause, ErrorClass, Quality, Reading, Side, Time, Trend, connect_cause};
use serde::{Deserialize, Serialize};

use super::halt::HaltWatch;
use super::queue::{QueueAge, RecordQueue};
use crate::connect::sample::{COMMIT_WITHIN, ConnectorSample, Coverage, StoredOffset, UnitState};

/// A reader that is behind has never paused for longer than this.
const READING_WITHIN: Duration = Duration::from_secs(3);
const BUSY_WITHIN: Duration = Duration::from_secs(15);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WatchedConnector {
    pub role: ConnectorRole,
    /// What is in flight, by task.
    tasks: BTreeMap<u32, RecordQueue>,
    /// Debezium's, between its reader and its task.
    queue: RecordQueue,
    pub halts: HaltWatch,
    pub failed_since: Option<Time>,
    pub stored: Option<StoredOffset>,
    /// Since when changes have been read, with no offset stored after them.
    pub unstored_since: Option<Time>,
    stored_at: Time,
    acknowledged_at: Time,
    pub read_at: Time,
    /// All changes from before this time are known to have been delivered.
    caught_up_to: Option<Time>,
    pub trend: Trend,
    pub polled_at: Time,
    /// Whether it had failed or stalled when it was last listed. `None` if it never was listed.
    pub was_down: Option<bool>,
    /// Another connector has joined its pipeline during its trouble, so its going is the remedy.
    pub is_replaced: bool,
    pub absence: Absence,
    #[serde(skip)]
    pub sample: ConnectorSample,
    #[serde(skip)]
    pub failure: Option<Cause>,
}

/// Sources and sinks are different stretches of a change's way, and so are judged apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConnectorRole {
    #[default]
    Source,
    Sink,
}

impl ConnectorRole {
    pub fn of(sample: &ConnectorSample) -> ConnectorRole {
        if sample.is_sink() { ConnectorRole::Sink } else { ConnectorRole::Source }
    }
}

impl WatchedConnector {
    /// Whether a listing that lacks it is no reason to forget it.
    pub fn is_remembered(&self, now: Time) -> bool {
        self.was_down.is_some_and(|was_down| self.absence.is_remembered(was_down && !self.is_replaced, now))
    }

    /// Returns whether records have been delivered since the poll before.
    pub fn observe(&mut self, sample: ConnectorSample, now: Time, unbroken: bool, keeps_text: bool) -> bool {
        self.sample = sample;
        (self.polled_at, self.role) = (now, ConnectorRole::of(&self.sample));
        self.take_failure(keeps_text);
        let has_acknowledged = self.follow_tasks(unbroken);
        self.follow_reader(unbroken);
        let has_stored = self.follow_offset();
        let has_moved = has_acknowledged || has_stored;
        self.halts.observe(&self.sample, has_moved, now);

        let lag = self.lag();
        match lag.lag.filter(|_| lag.quality != Quality::UpperBound) {
            Some(Duration::ZERO) => self.trend.clear(),
            // A wait that began unseen only seems to grow.
            Some(lag) if has_moved && self.wait().is_none_or(|wait| !wait.is_lower_bound) => {
                self.trend.sample(now, lag)
            }
            _ => {}
        }
        if lag.quality == Quality::Interpolated && !self.halts.may_be_retrying() {
            self.caught_up_to = lag.lag.map(|lag| now.minus(lag));
        }
        has_moved
    }

    /// A trace can quote rows and passwords, so it goes no further.
    fn take_failure(&mut self, keeps_text: bool) {
        self.failure = None;
        let is_sink = self.sample.is_sink();
        let Some(status) = &mut self.sample.status else { return };
        for unit in status.tasks.iter_mut().chain([&mut status.connector]) {
            let trace = unit.trace.take();
            if unit.state == UnitState::Failed && self.failure.is_none() {
                let unexplained = || Cause::found(Some(Side::Process), ErrorClass::Crashed, "task_failed");
                self.failure = Some(trace.map_or_else(unexplained, |trace| connect_cause(&trace, is_sink, keeps_text)));
            }
        }
        self.failed_since = self.failure.as_ref().map(|_| self.failed_since.unwrap_or(self.polled_at));
    }

    fn follow_tasks(&mut self, unbroken: bool) -> bool {
        let mut queues = std::mem::take(&mut self.tasks);
        let mut has_moved = false;
        for task in self.sample.tasks() {
            let mut queue = queues.remove(&task.id).unwrap_or_default();
            has_moved |= task.records.is_some_and(|records| queue.observe(records, self.polled_at, unbroken));
            // The time for which it was paused is no wait for the broker.
            if task.state == UnitState::Running {
                self.tasks.insert(task.id, queue);
            }
        }
        if has_moved {
            self.acknowledged_at = self.polled_at;
        }
        has_moved
    }

    fn follow_reader(&mut self, unbroken: bool) {
        let Some(reader) = self.sample.reader.filter(|_| self.sample.is_running()) else {
            if self.sample.coverage != Coverage::Failed {
                (self.queue, self.unstored_since) = Default::default();
            }
            return;
        };
        let Some(queue) = reader.queue else { return };
        let entered_before = self.queue.entered();
        self.queue.observe(queue, self.polled_at, unbroken);
        if entered_before != Some(queue.entered) {
            self.read_at = self.polled_at;
        }
        // A snapshot's offset stays the same from its first row to its last.
        if entered_before.is_some_and(|entered| queue.entered > entered) && !self.is_snapshotting() {
            self.unstored_since.get_or_insert(self.polled_at);
        }
    }

    fn follow_offset(&mut self) -> bool {
        if !self.sample.needs_offset() {
            self.stored = None;
        }
        let before = self.sample.stored.and_then(|stored| Some((self.stored.replace(stored)?, stored)));
        let has_moved = before.is_some_and(|(before, stored)| before.hash != stored.hash);
        if has_moved {
            self.stored_at = self.polled_at;
        }
        if has_moved || self.stored.is_none() || self.sample.in_flight().is_some() {
            self.unstored_since = None;
        }
        has_moved
    }

    /// An incremental snapshot runs beside the stream, and so is not one of these.
    pub fn is_snapshotting(&self) -> bool {
        match self.sample.reader {
            Some(reader) => reader.snapshot.is_some() && !reader.is_connected,
            None => self.stored.is_some_and(|stored| stored.is_in_snapshot),
        }
    }

    pub fn is_busy(&self) -> bool {
        let is_within = |at: Time, limit| self.polled_at.since(at).is_some_and(|ago| ago < limit);
        match self.sample.reader.filter(|_| !self.is_snapshotting()) {
            // Heartbeats are acknowledged too.
            Some(reader) => reader.since_event.is_some_and(|since| since < BUSY_WITHIN),
            None if self.sample.is_sink() => is_within(self.acknowledged_at, COMMIT_WITHIN),
            None if self.sample.in_flight().is_some() => is_within(self.acknowledged_at, BUSY_WITHIN),
            None => {
                is_within(self.stored_at, COMMIT_WITHIN)
                    || self.sample.reader.is_some() && is_within(self.read_at, BUSY_WITHIN)
            }
        }
    }

    /// The places where records wait, as far as the last poll saw them.
    fn queues(&self) -> impl Iterator<Item = &RecordQueue> {
        let seen = self.sample.tasks().iter().filter(|task| task.records.is_some());
        let queue = self.sample.reader.and_then(|reader| reader.queue).map(|_| &self.queue);
        seen.filter_map(|task| self.tasks.get(&task.id)).chain(queue)
    }

    pub fn standstill(&self) -> Duration {
        self.queues().map(|queue| queue.standstill(self.polled_at)).max().unwrap_or_default()
    }

    /// Of the oldest record that has been read and not delivered.
    pub fn wait(&self) -> Option<QueueAge> {
        let longest = self.queues().map(|queue| queue.age(self.polled_at)).max()?;
        let Some(in_flight) = self.sample.in_flight().filter(|count| *count > 0) else { return Some(longest) };
        // What is in flight has waited in the queue first. Tombstones and heartbeats are in flight without having been
        // counted there, so the sum of the two waits caps it.
        let longest_in_flight = self.tasks.values().map(|queue| queue.age(self.polled_at).oldest).max()?;
        let both = longest_in_flight.saturating_add(self.queue.age(self.polled_at).oldest);
        let since_read = self.queue.age_of_departed(in_flight, self.polled_at).filter(|_| self.sample.reader.is_some());
        Some(since_read.map_or(longest, |age| QueueAge { oldest: age.oldest.min(both), ..age }.max(longest)))
    }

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
        let wait = self.wait().filter(|_| self.sample.is_running() && self.halts.current.is_none());
        let figure = wait.and_then(|wait| self.running_lag(wait));
        let is_in_doubt = !self.sample.is_running() || self.halts.current.is_some() || wait.is_none() && self.is_busy();
        figure.or_else(|| self.bound().filter(|_| is_in_doubt)).unwrap_or(Reading::unknown(
            match self.sample.is_running() {
                true => "the connector's metrics do not show whether changes are waiting",
                false => "the connector does not run",
            },
        ))
    }

    fn running_lag(&self, wait: QueueAge) -> Option<Reading> {
        let in_flight = "the time that the oldest record has waited for the broker";
        let Some(reader) = self.sample.reader.filter(|reader| reader.is_connected) else {
            return (!wait.oldest.is_zero()).then(|| Reading::at_least(wait.oldest, in_flight));
        };
        // Events of tables that are not captured renew Debezium's time since the last, but not its figure of that one.
        let since_read = reader.queue.map(|_| self.polled_at.elapsed(self.read_at)).unwrap_or_default();
        let last_change = reader.behind.zip(reader.since_event.map(|since| since.max(since_read)));
        // Debezium's figure is of the last change, however long ago that was.
        let on_reading = last_change.filter(|(_, since)| *since <= wait.oldest.saturating_add(READING_WITHIN));
        let lag = wait.oldest.saturating_add(on_reading.map(|(behind, _)| behind).unwrap_or_default());
        Some(match last_change {
            _ if self.sample.in_flight().is_none() => {
                let reason = "the age of the last change when it was read; what is in flight is not exported";
                return (!lag.is_zero()).then(|| Reading::at_least(lag, reason));
            }
            _ if wait.is_lower_bound => Reading::at_least(lag, in_flight),
            Some((behind, since)) if lag.is_zero() && since < BUSY_WITHIN && behind > BUSY_WITHIN => Reading::at_most(
                behind.saturating_add(since),
                "the age of the last change, which may have been the last of a backlog",
            ),
            _ if lag.is_zero() => Reading {
                lag: Some(lag),
                quality: Quality::Interpolated,
                reason: "the connector is connected, and holds no change",
            },
            _ => {
                let reason = "the age of the oldest change that the broker has not acknowledged";
                Reading { lag: Some(lag), quality: Quality::Interpolated, reason }
            }
        })
    }

    fn bound(&self) -> Option<Reading> {
        let watched = self.caught_up_to.map(|at| (at, "the time since the connector was last known to be caught up"));
        let stored =
            self.stored.and_then(|stored| stored.time).map(|at| (at, "the age of the last offset that was stored"));
        let (at, reason) = watched.into_iter().chain(stored).max()?;
        Some(Reading::at_most(self.polled_at.elapsed(at), reason))
    }
}
