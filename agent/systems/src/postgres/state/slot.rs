//! What is seen of one logical slot.

use std::time::Duration;

use lagline_core::words::{bytes, duration};
use lagline_core::{
    Backlog, Basis, Behind, Cursor, ErrorClass, Evidence, Expectations, Fault, Fences, LagWords, Liveness, Loss,
    Opinion, Proof, Quality, REPORT_WITHIN, Reading, Setting, Side, Sight, Sign, Status, Symptom, Threshold, Time,
    Wait, judge,
};
use serde::{Deserialize, Serialize};

use super::advance::AdvanceWatch;
use super::consumer::Consumer;
use super::publications::PublicationWatch;
use super::trouble::Trouble;
use crate::postgres::sample::catalog::{Catalog, Subscribed};
use crate::postgres::sample::{SlotSample, SlotState};

/// Two looks at the catalog of its subscriber, and one at its own.
const COPY_SEEN_WITHIN: Duration = Duration::from_secs(45);
/// A healthy consumer replies every 10 seconds, so this is several missed replies.
const GRACE: Duration = Duration::from_secs(30);

pub const STALL: Threshold = Threshold {
    most: Cursor::SLOWEST_RHYTHM,
    settings: &[Setting::StallAfter, Setting::SuccessEvery],
    ..Threshold::stall("A slot's consumer has WAL to read, and has neither read nor confirmed any.", GRACE)
};
pub const SILENCE: Threshold = Threshold {
    words: "A slot's consumer has not replied.",
    settings: &[Setting::SilentAfter, Setting::StallAfter, Setting::SuccessEvery],
    floor: GRACE,
    ..STALL
};

const LAG: LagWords = LagWords {
    caught_up: "the slot has confirmed all of the WAL",
    behind: "the age of the oldest WAL that the slot has not confirmed",
    unwatched: "the unconfirmed WAL was written while the database was not being polled",
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Slot {
    pub sample: SlotSample,
    /// The config asks for it.
    pub needed: bool,
    /// When it was last found missing or lost, having been there.
    pub gone_at: Time,
    pub came_back_at: Time,
    pub trouble: Trouble,
    consumer: Consumer,
    confirmed: Cursor,
    /// What the consumer has received or confirmed, whichever is further.
    received: Cursor,
    /// The time between the last two polls.
    interval: Duration,
    /// Until when its subscriber's last poll, which found it applying a transaction, is believed.
    applying_until: Time,
    /// When the server was last seen decoding a large transaction for it.
    decoding_at: Time,
    /// It has confirmed all that was written before this moment.
    pub delivered_through: Time,
    pub publications: PublicationWatch,
    /// The head at the last poll, and at the last before its consumer was found to have left.
    last_head: u64,
    left_at_head: u64,
    /// It was made anew. That is no loss if its subscriber turns out to copy every table again.
    recreated: Option<Sign>,
    #[serde(skip)]
    pub advance: AdvanceWatch,
    #[serde(skip)]
    fences: Fences,
}

impl Slot {
    pub fn exists(&self) -> bool {
        self.sample.state != SlotState::Missing
    }

    /// `is_new_server` says that it went with a failover or a restore, and so was not dropped on purpose.
    pub fn note_missing(&mut self, name: &str, needed: bool, is_new_server: bool, now: Time) {
        if self.exists() && self.sample.confirmed.is_some() {
            self.gone_at = now;
            if is_new_server {
                self.trouble.note_status(Status::Failed);
            }
        }
        self.trouble.note_absence(now);
        self.note_leaving();
        let sample = SlotSample { name: name.to_owned(), state: SlotState::Missing, ..SlotSample::default() };
        let Slot { gone_at, trouble, delivered_through, left_at_head, .. } = *self;
        *self = Slot { sample, needed, gone_at, trouble, delivered_through, left_at_head, ..Slot::default() };
    }

    fn note_leaving(&mut self) {
        if self.sample.active || self.left_at_head == 0 {
            self.left_at_head = self.last_head;
        }
    }

    pub fn forget_positions(&mut self) {
        self.consumer = Consumer::default();
        self.confirmed = Cursor::default();
        self.received = Cursor::default();
        (self.advance, self.fences) = Default::default();
    }

    pub fn observe(&mut self, found: &SlotSample, head: u64, now: Time, unbroken: bool) {
        if found.state == SlotState::Lost {
            self.gone_at = now;
        } else if std::mem::take(&mut self.gone_at) != Time::UNKNOWN {
            self.came_back_at = now;
            self.recreated = Some(Sign::new(Loss::SlotRecreated, &found.name, self.delivered_through));
            self.forget_positions();
        }
        let interval = now.since(self.confirmed.polled_at()).filter(|_| unbroken);
        let has_confirmed = self.confirmed.observe(head, found.confirmed, now, unbroken);
        let has_read = self.consumer.observe(found, has_confirmed, now);
        let has_received = self.received.observe(head, found.confirmed.max(self.consumer.received()), now, unbroken);
        // Reading need not pass the furthest position: a large transaction is sent with the positions of its rows.
        if has_confirmed || has_read {
            self.received.restart_wait(now);
        }
        if self.consumer.is_taking_snapshot(now) {
            self.confirmed.restart_wait(now);
            self.received.restart_wait(now);
        }
        if interval.is_some() && self.sample.spilled_bytes.is_some_and(|before| found.spilled_bytes > Some(before)) {
            self.decoding_at = now;
        }
        if !found.active || self.sample.reply.map(|it| it.sender) != found.reply.map(|it| it.sender) {
            self.advance.note_away(now);
            if self.recreated.is_none() && self.advance.undecided_since().is_none() {
                self.note_leaving();
            }
        }
        self.last_head = head;
        self.sample = found.clone();
        self.interval = interval.unwrap_or_default();
        if self.has_received_everything() {
            self.confirmed.sample_trend(now, None);
        } else if let Some(lag) = self.lag(now).lag.filter(|_| has_confirmed || has_received) {
            let measured_from = if self.is_in_step() { &self.confirmed } else { &self.received };
            self.confirmed.sample_trend(now, measured_from.if_watched(Some(lag)));
        }
    }

    pub fn note_fence(&mut self, head: u64, asked_at: Time) {
        self.fences.note(head, asked_at);
        if let Some(confirmed) = self.sample.confirmed.filter(|_| self.sample.state != SlotState::Lost) {
            self.delivered_through = self.delivered_through.max(self.fences.advance(confirmed));
        }
    }

    /// The signs of past losses that a look at the catalog shows. `subscriber` is `Some(None)` while that is away.
    pub fn inspect(&mut self, catalog: &Catalog, subscriber: Option<Option<&Subscribed>>) -> Vec<Sign> {
        let Some(found) = catalog.slots.get(&self.sample.name) else { return Vec::new() };
        let left_at = self.left_at_head;
        let is_copied_afresh = subscriber.flatten().is_some_and(|it| left_at > 0 && it.copied_from > left_at);
        self.recreated.take_if(|_| is_copied_afresh);
        let skipped = self.advance.observe(catalog, found).filter(|_| !is_copied_afresh);
        let mut past = Vec::from_iter(skipped.map(|since| Sign::new(Loss::SlotAdvanced, &self.sample.name, since)));
        if subscriber.is_none_or(|it| it.is_some()) {
            past.extend(self.publications.observe(catalog, found.publications.as_ref(), subscriber.flatten()));
        }
        past
    }

    pub fn take_recreated(&mut self, now: Time) -> Option<Sign> {
        self.recreated.take_if(|_| now.elapsed(self.came_back_at) >= COPY_SEEN_WITHIN)
    }

    /// `None` if its catalog is not looked at.
    pub fn inspected(&self, has_catalog: bool) -> Option<Time> {
        let by_catalog = has_catalog
            .then(|| self.advance.undecided_since().into_iter().fold(self.publications.inspected(), Ord::min));
        self.recreated.as_ref().map(|sign| sign.since).or(by_catalog)
    }

    /// A new slot begins at the head, while all that its tables hold has yet to be copied.
    pub fn proof(&self) -> Proof {
        let is_whole = self.consumer.has_streamed() && !self.sample.has_table_copy && self.publications.is_in_order();
        let Some(confirmed) = self.sample.confirmed.filter(|_| is_whole && self.fault().is_none()) else {
            return Proof::committed(Time::UNKNOWN);
        };
        let received = self.sample.reply.and_then(|reply| reply.received).unwrap_or(0).max(confirmed);
        Proof { received: self.fences.passed_by(received), ..Proof::committed(self.fences.passed_by(confirmed)) }
    }

    pub fn note_applying(&mut self, until: Time) {
        self.applying_until = until;
    }

    pub fn has_had_replies(&self) -> bool {
        self.consumer.has_replied()
    }

    /// Its consumer was between two runs at the last poll, and the next is not yet overdue.
    pub fn is_resting(&self, now: Time, expected: &Expectations) -> bool {
        let wait = self.received.wait() + now.elapsed(self.polled_at());
        let is_in_time = wait <= STALL.limit(self.received.rhythm(), expected);
        expected.runs_in_batches() && !self.sample.active && self.fault().is_none() && is_in_time
    }

    pub fn opinion(&self, now: Time, expected: &Expectations) -> Opinion {
        let judged = judge(self.evidence(now, expected), expected);
        Opinion {
            cause: judged.cause.map(|cause| cause.about(&self.sample.name)),
            resolution: self.confirmed.rhythm() + self.interval,
            sight: if self.has_received_everything() && self.is_replying() { Sight::Drained } else { Sight::Clear },
            basis: Basis { consumer: self.is_replying() || self.confirmed.is_busy(), ..judged.basis },
            ..judged
        }
    }

    fn evidence(&self, now: Time, expected: &Expectations) -> Evidence {
        let plain = Evidence::new(Some(format!("slot {}", self.sample.name)), self.backlog(expected), self.lag(now));
        if let Some(fault) = self.fault() {
            return Evidence { fault: Some(fault), ..plain };
        }
        let is_keeping_up = self.sample.active && self.confirmed.backlog() == 0 && self.confirmed.is_busy();
        Evidence {
            waits: self.wait().into_iter().collect(),
            liveness: self.liveness(expected),
            progress: is_keeping_up.then(|| "is keeping up".to_owned()),
            work: self.work(now).map(str::to_owned),
            slope: self.confirmed.slope().filter(|_| self.sample.active),
            ..plain
        }
    }

    fn work(&self, now: Time) -> Option<&'static str> {
        if now <= self.applying_until {
            return Some("its subscriber is applying a transaction");
        }
        // The server decodes for a frozen consumer too.
        let is_waiting = self.sample.active && self.consumer.last_silence() <= GRACE;
        let is_decoding = self.polled_at().since(self.decoding_at).is_some_and(|age| age <= REPORT_WITHIN);
        (is_waiting && is_decoding).then_some("the server is decoding a large transaction for it")
    }

    fn fault(&self) -> Option<Fault> {
        let gone =
            |phrase, code| Fault::Terminal(Symptom::new(phrase).because(Side::Source, ErrorClass::Missing, code));
        Some(match self.sample.state {
            SlotState::Missing if !self.needed => gone("vanished while in trouble, or in a failover", "slot_missing"),
            SlotState::Missing => gone("does not exist", "slot_missing"),
            SlotState::Lost => gone("is lost: WAL that it needs has been removed", "slot_lost"),
            _ if self.sample.confirmed.is_none() => Fault::Doubt(Symptom::new("is being created")),
            _ if self.is_taking_snapshot() => {
                Fault::Doubt(Symptom::new("waits while its consumer seems to be taking its first snapshot"))
            }
            _ => return None,
        })
    }

    /// There is no floor in bytes: real stalls have been under a kilobyte.
    fn wait(&self) -> Option<Wait> {
        (self.received.backlog() > 0).then(|| {
            let (gap, waited) = (bytes(self.confirmed.backlog()), duration(self.confirmed.wait()));
            let mut symptom = Symptom::new(format!("is {gap} behind, and has confirmed nothing for {waited}"));
            // One that keeps crashing is connected at some polls, and its cause should not change with that.
            if self.consumer.keeps_leaving(&self.sample, self.polled_at()) {
                symptom = self.for_absence(symptom);
            }
            Wait { usual: self.received.rhythm(), ..symptom.after(self.received.wait(), &STALL) }
        })
    }

    fn liveness(&self, expected: &Expectations) -> Liveness {
        if !self.sample.active && !expected.runs_in_batches() {
            return Liveness::Absent(self.for_absence(Symptom::new("has no consumer connected")));
        }
        let Some(silence) = self.consumer.silence(&self.sample, self.polled_at()) else {
            return Liveness::Unquestioned;
        };
        let symptom =
            for_no_reply(Symptom::new(format!("has had no reply from its consumer for {}", duration(silence))));
        Liveness::Quiet(Wait { usual: self.received.rhythm(), ..symptom.after(silence, &SILENCE) })
    }

    fn for_absence(&self, symptom: Symptom) -> Symptom {
        // The server drops a consumer that does not reply, which is not the consumer leaving.
        match !self.sample.active && self.consumer.last_silence() > GRACE {
            true => for_no_reply(symptom),
            false => symptom.because(Side::Process, ErrorClass::Crashed, "consumer_absent"),
        }
    }

    fn backlog(&self, expected: &Expectations) -> Backlog {
        let gap = self.confirmed.backlog();
        let is_confirming = self.confirmed.lateness() <= STALL.limit(self.confirmed.rhythm(), expected);
        match gap {
            0 if !self.sample.active => Backlog::Empty("waits for the next run".to_owned()),
            _ if !self.sample.active => Backlog::Waiting("waits for the next run".to_owned()),
            // An idle Debezium looks just like one whose broker is down.
            1.. if self.has_received_everything() && !is_confirming => Backlog::Unproven(format!(
                "has {} unconfirmed, but its consumer has received everything, so that proves neither a stall nor a \
                lag; read the consumer's log, or make it confirm while it is idle",
                bytes(gap)
            )),
            _ if self.is_replying() => Backlog::of_bytes(gap, "is caught up, and its consumer is replying"),
            _ => Backlog::of_bytes(gap, "is caught up; that its consumer is alive is unverified"),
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
        if self.is_in_step() {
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

    /// It confirms about as soon as it receives.
    fn is_in_step(&self) -> bool {
        self.confirmed.lateness() <= self.received.lateness() + REPORT_WITHIN
    }

    fn lag_of(&self, cursor: &Cursor, now: Time) -> Reading {
        match (cursor.behind(now), cursor.standing_lag().filter(|_| self.sample.active)) {
            (None, _) => Reading::unknown("the slot has confirmed nothing yet"),
            (Some(Behind::By(_) | Behind::AtLeast(_)), Some(lag)) => {
                Reading::interpolated(lag, "how far behind the slot was when it last confirmed")
            }
            (Some(behind), _) => behind.reading(&LAG),
        }
    }

    /// The bytes that a connected consumer has left unconfirmed for too long, and for how long.
    pub fn held_wal(&self, expected: &Expectations) -> Option<(u64, Duration)> {
        let wait = self.confirmed.wait();
        (self.sample.active && wait > STALL.limit(self.confirmed.rhythm(), expected))
            .then_some((self.confirmed.backlog(), wait))
    }

    /// As of its last reply, since under a load there is always more by the time of a poll. A new connection is
    /// given a moment to show that it lasts.
    fn has_received_everything(&self) -> bool {
        let allowed = if self.consumer.has_just_reconnected(self.polled_at()) { GRACE } else { REPORT_WITHIN };
        self.sample.active && self.received.lateness() <= allowed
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

/// A frozen consumer, a cut link and a wait for a lock at the destination all look alike.
fn for_no_reply(symptom: Symptom) -> Symptom {
    symptom.because(None, ErrorClass::Timeout, "no_reply")
}
