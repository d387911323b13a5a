//! What is remembered of one connector from poll to poll.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::{Absence, Cause, ErrorClass, Quality, Side, Time, Trend, connect_cause};
use serde::{Deserialize, Serialize};

use super::binlog::BinlogWatch;
use super::halt::{Halt, HaltWatch};
use super::handover::HandoverWatch;
use super::pulse::Pulse;
use super::queue::{QueueAge, RecordQueue};
use super::skips::SkipCounts;
use crate::connect::sample::{COMMIT_WITHIN, ConnectorSample, Coverage, ReaderKind, StoredOffset, UnitState};

pub const BUSY_WITHIN: Duration = Duration::from_secs(15);
pub const HEARTBEAT_SLACK: Duration = Duration::from_secs(7);
/// For so long a connector is missed that was deleted while it worked.
const MISSED_FOR: Duration = Duration::from_hours(1);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WatchedConnector {
    pub role: ConnectorRole,
    /// What is in flight, by task.
    tasks: BTreeMap<u32, RecordQueue>,
    /// Debezium's, between its reader and its task.
    queue: RecordQueue,
    /// How many of the changes that count as having entered it may not have.
    discarded: u64,
    pub halts: HaltWatch,
    pub pulse: Pulse,
    pub binlog: BinlogWatch,
    pub failed_since: Option<Time>,
    pub stored: Option<StoredOffset>,
    /// Since when changes have been read, with no offset stored after them.
    pub unstored_since: Option<Time>,
    stored_at: Time,
    acknowledged_at: Time,
    pub read_at: Time,
    /// When it had last read a change that is known to be of a captured table.
    captured_at: Time,
    /// All changes from before this time are known to have been delivered.
    pub caught_up_to: Option<Time>,
    pub trend: Trend,
    pub polled_at: Time,
    /// Whether it had failed or stalled when it was last listed. `None` if it never was listed.
    pub was_down: Option<bool>,
    /// Another connector has joined its pipeline during its trouble, so its going is the remedy.
    pub is_replaced: bool,
    /// It was paused or stopped when it was last listed, so its going is meant.
    pub was_switched_off: bool,
    /// When another connector last joined its pipeline, perhaps to take over from it.
    pub joined_at: Time,
    pub absence: Absence,
    pub skips: SkipCounts,
    #[serde(skip)]
    pub handover: HandoverWatch,
    /// The last poll did not list it, and its sample is from before that.
    #[serde(skip)]
    pub is_unlisted: bool,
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
        let absent_for = self.absence.length(now);
        let has_successor = now.since(self.joined_at).is_some_and(|ago| ago < absent_for + MISSED_FOR);
        let is_missed = |was_down: bool| match was_down {
            true => !self.is_replaced,
            false => !self.was_switched_off && !has_successor && absent_for < MISSED_FOR,
        };
        self.was_down.is_some_and(|was_down| self.absence.is_remembered(is_missed(was_down), now))
    }

    /// Returns whether records have been delivered since the poll before.
    pub fn observe(&mut self, sample: ConnectorSample, now: Time, unbroken: bool, keeps_text: bool) -> bool {
        self.sample = sample;
        self.polled_at = now;
        if self.sample.status.is_some() {
            self.role = ConnectorRole::of(&self.sample);
        }
        self.take_failure(keeps_text);
        let has_acknowledged = self.follow_tasks(unbroken);
        self.follow_reader(unbroken);
        let has_stored = self.follow_offset();
        let has_moved = has_acknowledged || has_stored;
        self.halts.observe(&self.sample, has_moved, now);
        let is_disconnected = matches!(self.halts.current, Some((Halt::NotConnected, _)));
        self.pulse.observe(&self.sample, is_disconnected, now, unbroken);
        self.binlog.observe(&self.sample, self.is_halted(), now, unbroken);
        self.follow_lag(has_moved);
        has_moved
    }

    fn follow_lag(&mut self, has_moved: bool) {
        let now = self.polled_at;
        // It was taken to be caught up only for as long as a heartbeat could still come.
        if let Some(bound) = self.lag_since_heard() {
            self.caught_up_to = Some(now.minus(bound));
        }
        let lag = self.lag();
        // A wait that began unseen only seems to grow.
        let began_unseen = self.wait().is_some_and(|wait| wait.is_lower_bound)
            || self.binlog.is_before_watch() && lag.lag == Some(self.binlog.unread_for(now));
        match lag.lag.filter(|_| lag.quality != Quality::UpperBound) {
            Some(Duration::ZERO) => self.trend.clear(),
            Some(lag) if has_moved && !began_unseen => self.trend.sample(now, lag),
            _ => {}
        }
        if lag.quality == Quality::Interpolated && !self.halts.may_be_retrying() {
            self.caught_up_to = lag.lag.map(|lag| now.minus(lag));
        }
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
        let entered = entered_before.map_or(0, |before| queue.entered.saturating_sub(before));
        let discarded = reader.discarded.saturating_sub(std::mem::replace(&mut self.discarded, reader.discarded));
        // The two counters are not read at the same moment, so a small difference proves nothing.
        if entered.saturating_sub(discarded) <= discarded / 100 {
            return;
        }
        self.captured_at = self.polled_at;
        // A snapshot's offset stays the same from its first row to its last.
        if !self.is_snapshotting() {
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

    pub fn is_halted(&self) -> bool {
        !self.sample.is_running() || self.halts.current.is_some()
    }

    pub fn is_busy(&self) -> bool {
        let is_within = |at: Time, limit| self.polled_at.since(at).is_some_and(|ago| ago < limit);
        match self.sample.reader.filter(|_| !self.is_snapshotting()) {
            // Its last event may be a heartbeat, or of any table.
            Some(_) if self.sample.traits.kind == ReaderKind::Binlog => {
                is_within(self.captured_at, BUSY_WITHIN)
                    || is_within(self.acknowledged_at, BUSY_WITHIN) && is_within(self.read_at, BUSY_WITHIN)
            }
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

    /// How long its reader has heard nothing, if it is connected and has no reason to wait.
    pub fn quiet(&self) -> Option<Duration> {
        let is_connected = self.sample.reader.is_some_and(|reader| reader.is_connected);
        self.pulse.quiet(self.polled_at).filter(|_| is_connected && self.sample.holds_nothing())
    }

    /// Whether a reader that has been quiet for so long should have heard something.
    pub fn is_overdue(&self, quiet: Duration) -> bool {
        self.sample.traits.heartbeat.is_some_and(|heartbeat| quiet > heartbeat + HEARTBEAT_SLACK)
    }

    pub fn has_missed_heartbeat(&self) -> bool {
        self.quiet().is_some_and(|quiet| self.is_overdue(quiet))
    }
}
