//! One slot's status, lag and cause.

use std::time::Duration;

use lagline_core::words::{bytes, duration};
use lagline_core::{
    Behind, Cause, ErrorClass, Expectations, PolledStatus, Quality, Reading, Side, Status, Time, Trend,
};
use serde::{Deserialize, Serialize};

use super::consumer::Consumer;
use super::watermark::{REPORT_WITHIN, Watermark};
use crate::postgres::sample::{SlotSample, SlotState};

/// A healthy consumer replies every 10 seconds, so this is several missed replies.
const GRACE: Duration = Duration::from_secs(30);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Slot {
    pub sample: SlotSample,
    /// The config asks for it.
    pub needed: bool,
    /// When it was last found missing or lost, having been there.
    pub gone_at: Time,
    pub came_back_at: Time,
    consumer: Consumer,
    confirmed: Watermark,
    /// What the consumer has received or confirmed, whichever is further.
    received: Watermark,
    trend: Trend,
    /// The time between the last two polls.
    interval: Duration,
}

impl Slot {
    pub fn missing(name: &str, needed: bool, gone_at: Time) -> Slot {
        let sample = SlotSample { name: name.to_owned(), state: SlotState::Missing, ..SlotSample::default() };
        Slot { sample, needed, gone_at, ..Slot::default() }
    }

    pub fn forget_positions(&mut self) {
        self.consumer = Consumer::default();
        self.confirmed = Watermark::default();
        self.received = Watermark::default();
        self.trend.clear();
    }

    pub fn observe(&mut self, found: &SlotSample, head: u64, now: Time, unbroken: bool) {
        if found.state == SlotState::Lost {
            self.gone_at = now;
        } else if std::mem::take(&mut self.gone_at) != Time::UNKNOWN {
            self.came_back_at = now;
            self.forget_positions();
        }
        // A state from before received positions were followed has only the confirmed one.
        if self.received.polled_at() == Time::UNKNOWN {
            self.received = self.confirmed.clone();
        }
        let interval = now.since(self.confirmed.polled_at()).filter(|_| unbroken);
        let has_confirmed = self.confirmed.observe(head, found.confirmed, now, interval);
        let has_read = self.consumer.observe(found, has_confirmed, now);
        let has_received = self.received.observe(head, found.confirmed.max(self.consumer.received()), now, interval);
        // Reading need not pass the furthest position: a large transaction is sent with the positions of its rows.
        if has_confirmed || has_read {
            self.received.restart_wait(now);
        }
        if self.consumer.is_taking_snapshot(now) {
            self.confirmed.restart_wait(now);
            self.received.restart_wait(now);
        }
        self.sample = found.clone();
        self.interval = interval.unwrap_or_default();
        if self.has_received_everything() {
            self.trend.clear();
        } else if let Some(lag) = self.lag(now).lag.filter(|_| has_confirmed || has_received) {
            self.trend.sample(now, lag);
        }
    }

    pub fn judge(&self, now: Time, expected: &Expectations) -> PolledStatus {
        let slope = self.trend.slope().filter(|_| self.confirmed.backlog() > 0);
        let (status, what) = self.trouble(expected).unwrap_or_else(|| self.health(slope, expected));
        PolledStatus {
            slope,
            sees_consumer: self.is_replying() || self.confirmed.is_busy(),
            is_drained: self.has_received_everything() && self.is_replying(),
            resolution: self.confirmed.rhythm() + self.interval,
            ..PolledStatus::new(status, format!("slot {} {what}", self.sample.name), self.lag(now))
        }
    }

    /// Whatever is wrong, or keeps the slot from being judged.
    fn trouble(&self, expected: &Expectations) -> Option<(Status, String)> {
        let wait = self.received.wait();
        let is_behind = self.received.backlog() > 0;
        Some(match self.sample.state {
            SlotState::Missing => (Status::Failed, "does not exist".to_owned()),
            SlotState::Lost => (Status::Failed, "is lost: WAL that it needs has been removed".to_owned()),
            _ if self.sample.confirmed.is_none() => (Status::Unknown, "is being created".to_owned()),
            _ if self.is_taking_snapshot() => {
                (Status::Unknown, "waits while its consumer seems to be taking its first snapshot".to_owned())
            }
            // There is no floor in bytes: real stalls have been under a kilobyte.
            _ if wait > patience(&self.received, expected) || is_behind && self.overdue_reply(expected).is_some() => {
                let gap = bytes(self.confirmed.backlog());
                (
                    Status::Stalled,
                    format!("is {gap} behind, and has confirmed nothing for {}", duration(self.confirmed.wait())),
                )
            }
            _ if self.is_abandoned(expected) => (Status::Silent, "has no consumer connected".to_owned()),
            _ => {
                let silence = self.overdue_reply(expected)?;
                (Status::Silent, format!("has had no reply from its consumer for {}", duration(silence)))
            }
        })
    }

    fn health(&self, slope: Option<f64>, expected: &Expectations) -> (Status, String) {
        let gap = self.confirmed.backlog();
        let behind = bytes(gap);
        if !self.sample.active {
            return (if gap == 0 { Status::Idle } else { Status::Ok }, "waits for the next run".to_owned());
        }
        let is_confirming = self.confirmed.lateness() <= patience(&self.confirmed, expected);
        match slope {
            // Under a load, it is chance whether a poll finds the slot at the head.
            _ if gap == 0 && self.confirmed.is_busy() => (Status::Ok, "is keeping up".to_owned()),
            _ if gap == 0 && self.is_replying() => {
                (Status::Idle, "is caught up, and its consumer is replying".to_owned())
            }
            _ if gap == 0 => (Status::Idle, "is caught up; that its consumer is alive is unverified".to_owned()),
            // An idle Debezium looks just like one whose broker is down.
            _ if self.has_received_everything() && !is_confirming => (
                Status::Unknown,
                format!(
                    "has {behind} unconfirmed, but its consumer has received everything, so that proves neither a \
                    stall nor a lag; read the consumer's log, or make it confirm while it is idle"
                ),
            ),
            Some(slope) if slope > 0.0 => (Status::FallingBehind, format!("is {behind} behind, and its lag is rising")),
            Some(_) => (Status::CatchingUp, format!("is {behind} behind, and its lag is falling")),
            None => (Status::Ok, format!("is {behind} behind")),
        }
    }

    fn lag(&self, now: Time) -> Reading {
        // A lost slot keeps its confirmed position, which would read as ordinary lag.
        if matches!(self.sample.state, SlotState::Lost | SlotState::Missing) {
            return Reading::unknown("the slot is lost or missing");
        }
        if self.sample.confirmed.is_none() || self.is_taking_snapshot() {
            return Reading::unknown("the slot has confirmed nothing yet");
        }
        let is_in_step = self.confirmed.lateness() <= self.received.lateness() + REPORT_WITHIN;
        if is_in_step {
            return self.lag_of(&self.confirmed, now);
        }
        if self.received.backlog() == 0 || self.has_received_everything() {
            return Reading::unknown("the consumer has received everything, so unconfirmed WAL proves no lag");
        }
        Reading {
            quality: Quality::LowerBound,
            reason: "the age of the oldest WAL that the consumer has not received",
            ..self.lag_of(&self.received, now)
        }
    }

    fn lag_of(&self, watermark: &Watermark, now: Time) -> Reading {
        let known = |lag, quality, reason| Reading { lag: Some(lag), quality, reason };
        match (watermark.behind(now), watermark.standing_lag().filter(|_| self.sample.active)) {
            (None, _) => Reading::unknown("the slot has confirmed nothing yet"),
            (Some(Behind::No), _) => {
                known(Duration::ZERO, Quality::Interpolated, "the slot has confirmed all of the WAL")
            }
            (_, Some(lag)) => known(lag, Quality::Interpolated, "how far behind the slot was when it last confirmed"),
            (Some(Behind::By(lag)), None) => {
                known(lag, Quality::Interpolated, "the age of the oldest WAL that the slot has not confirmed")
            }
            (Some(Behind::AtLeast(lag)), None) => known(
                lag,
                Quality::LowerBound,
                "the unconfirmed WAL was written while the database was not being polled",
            ),
        }
    }

    /// What the server shows of why the slot is in trouble.
    pub fn cause(&self, expected: &Expectations) -> Option<Cause> {
        // One that keeps crashing is connected at some polls, and its cause should not change with that.
        let keeps_leaving = self.consumer.has_just_reconnected(self.polled_at())
            && self.received.wait() > patience(&self.received, expected);
        let (side, class, code) = match self.sample.state {
            SlotState::Missing => (Some(Side::Source), ErrorClass::Missing, "slot_missing"),
            SlotState::Lost => (Some(Side::Source), ErrorClass::Missing, "slot_lost"),
            _ if self.is_taking_snapshot() => return None,
            _ if !self.consumer_was_dropped() && (self.is_abandoned(expected) || keeps_leaving) => {
                (Some(Side::Process), ErrorClass::Crashed, "consumer_absent")
            }
            // A frozen consumer, a cut link and a wait for a lock at the destination all look alike.
            _ if self.consumer_was_dropped() || self.overdue_reply(expected).is_some() => {
                (None, ErrorClass::Timeout, "no_reply")
            }
            _ => return None,
        };
        Some(Cause::found(side, class, code).about(&self.sample.name))
    }

    /// The bytes that a connected consumer has left unconfirmed for too long, and for how long.
    pub fn held_wal(&self, expected: &Expectations) -> Option<(u64, Duration)> {
        let wait = self.confirmed.wait();
        (self.sample.active && wait > patience(&self.confirmed, expected)).then_some((self.confirmed.backlog(), wait))
    }

    /// As of its last reply, since under a load there is always more by the time of a poll. A new connection is
    /// given a moment to show that it lasts.
    fn has_received_everything(&self) -> bool {
        let allowed = if self.consumer.has_just_reconnected(self.polled_at()) { GRACE } else { REPORT_WITHIN };
        self.sample.active && self.received.lateness() <= allowed
    }

    fn is_abandoned(&self, expected: &Expectations) -> bool {
        !self.sample.active && expected.success_every.is_none()
    }

    /// The server drops a consumer that does not reply, which is not the consumer leaving.
    fn consumer_was_dropped(&self) -> bool {
        !self.sample.active && self.consumer.last_silence() > GRACE
    }

    fn overdue_reply(&self, expected: &Expectations) -> Option<Duration> {
        let allowed = patience(&self.received, expected).max(GRACE);
        self.consumer.silence(&self.sample, self.polled_at()).filter(|silence| *silence > allowed)
    }

    fn is_replying(&self) -> bool {
        self.consumer.is_replying(&self.sample, self.polled_at())
    }

    fn is_taking_snapshot(&self) -> bool {
        self.consumer.is_taking_snapshot(self.polled_at())
    }

    fn polled_at(&self) -> Time {
        self.confirmed.polled_at()
    }
}

/// How long a consumer may keep WAL waiting. One that runs in batches is away between them.
fn patience(watermark: &Watermark, expected: &Expectations) -> Duration {
    expected.stall_after.or(expected.success_every).unwrap_or(watermark.rhythm().max(GRACE))
}
