//! What is remembered of one pipeline's slots on one server, and how they are judged.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::words::{bytes, duration};
use lagline_core::{
    Assessment, Behind, Expectations, Finding, Freshness, PolledStatus, Positions, Quality, Reading, Status, Time,
    Trend, Update, Vantage,
};
use serde::{Deserialize, Serialize};

/// A healthy consumer replies every 10 seconds, so this is several missed replies.
const GRACE: Duration = Duration::from_secs(30);
const OLD_TRANSACTION: Duration = Duration::from_secs(300);
/// How long a slot that came back is mentioned, and one that went without being needed is remembered.
const MEMORY: Duration = Duration::from_secs(24 * 3600);

/// `wal_status`, or that there is no such slot.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SlotState {
    #[default]
    Reserved,
    Extended,
    Unreserved,
    Lost,
    Missing,
}

impl SlotState {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// What one poll found out about a server.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSample {
    /// Changes with the system identifier or the timeline. Positions from before mean nothing then.
    pub history: u64,
    /// The flushed end of the WAL.
    pub head: u64,
    /// The role may see replies and other users' transactions. Without that they read as null, with no error.
    pub sees_activity: bool,
    pub oldest_transaction: Option<Duration>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SlotSample {
    pub name: String,
    pub active: bool,
    pub state: SlotState,
    pub confirmed: Option<u64>,
    pub restart: Option<u64>,
    pub safe_wal_bytes: Option<i64>,
    pub reply_age: Option<Duration>,
}

/// One pipeline's part of a poll.
#[derive(Debug, Default)]
pub struct Share<'a> {
    pub slots: Vec<&'a SlotSample>,
    /// The names or globs that the config expects a slot for, and that matched none.
    pub missing: Vec<&'a str>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SlotView {
    pub name: String,
    pub state: SlotState,
    pub active: Option<bool>,
    pub lag_bytes: Option<u64>,
    pub retained_bytes: Option<u64>,
    /// How much more WAL may be written before the slot is lost. `None` when there is no limit.
    pub safe_wal_bytes: Option<i64>,
    pub oldest_transaction_seconds: Option<f64>,
}

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
enum SlotFinding {
    MissingPrivilege,
    OldTransaction,
    SlotRecreated,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Slot {
    sample: SlotSample,
    /// The config asks for it.
    needed: bool,
    positions: Positions,
    trend: Trend,
    confirmed_since: Time,
    /// When it was last found missing or lost, having been there.
    gone_at: Time,
    came_back_at: Time,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Slots {
    /// The server's name, for findings about it. Each poll states it.
    #[serde(skip)]
    server: String,
    sample: ServerSample,
    slots: BTreeMap<String, Slot>,
}

impl Slots {
    pub fn observe(&mut self, server: &str, sample: ServerSample, share: &Share<'_>, update: &mut Update<'_>) {
        let now = update.moment.now.unwrap_or_default();
        let before = self.comings_and_goings();
        let is_rewritten = sample.history != self.sample.history;
        server.clone_into(&mut self.server);
        self.sample = sample;
        self.note_missing(share, now);
        for found in &share.slots {
            let slot = self.slots.entry(found.name.clone()).or_default();
            if is_rewritten {
                slot.positions = Positions::default();
                slot.trend.clear();
            }
            slot.observe(found, sample.head, now, !update.moment.after_gap);
        }
        if self.comings_and_goings() != before {
            update.must_save();
        }
        if share.slots.is_empty() && share.missing.is_empty() {
            update.found_nothing();
        }
    }

    /// Changes when a slot goes or comes back, which no later poll could show again.
    fn comings_and_goings(&self) -> Vec<(bool, Time)> {
        self.slots.values().map(|slot| (slot.gone_at != Time::UNKNOWN, slot.came_back_at)).collect()
    }

    fn note_missing(&mut self, share: &Share<'_>, now: Time) {
        for name in &share.missing {
            self.slots.entry((*name).to_owned()).or_default();
        }
        self.slots.retain(|name, slot| {
            if share.slots.iter().any(|sample| sample.name == *name) {
                return true;
            }
            if slot.sample.state != SlotState::Missing && slot.sample.confirmed.is_some() {
                slot.gone_at = now;
            }
            let sample = SlotSample { name: name.clone(), state: SlotState::Missing, ..SlotSample::default() };
            let needed = share.missing.contains(&name.as_str());
            *slot = Slot { sample, needed, gone_at: slot.gone_at, ..Slot::default() };
            slot.needed || now.since(slot.gone_at).is_some_and(|age| age < MEMORY)
        });
    }

    /// Leaves out slots that went and were not asked for.
    fn current(&self) -> impl Iterator<Item = &Slot> {
        self.slots.values().filter(|slot| slot.needed || slot.sample.state != SlotState::Missing)
    }

    pub fn assess(&self, at: Freshness, expected: &Expectations) -> Assessment {
        let status = match at {
            Freshness::Fresh(now) => self.judge(now, expected),
            _ => PolledStatus::blind("the database cannot be polled, or is a standby"),
        };
        Assessment { vantage: Vantage::Source, findings: self.findings(at), ..Assessment::new(status) }
    }

    fn judge(&self, now: Time, expected: &Expectations) -> PolledStatus {
        // How long a consumer may keep the slot waiting. One that runs in batches is away between them.
        let grace = expected.stall_after.or(expected.success_every).unwrap_or(GRACE);
        let runs_in_batches = expected.success_every.is_some();
        let each: Vec<PolledStatus> =
            self.current().map(|slot| slot.judge(&self.sample, now, grace, runs_in_batches)).collect();
        PolledStatus::of_parts(&each)
            .unwrap_or_else(|| PolledStatus { is_vacant: true, ..PolledStatus::unknown("its slot is gone") })
    }

    pub fn views(&self) -> impl Iterator<Item = SlotView> {
        self.current().map(|Slot { sample, .. }| {
            let usable = !matches!(sample.state, SlotState::Lost | SlotState::Missing);
            let behind = |position: Option<u64>| {
                position.filter(|_| usable).map(|position| self.sample.head.saturating_sub(position))
            };
            SlotView {
                name: sample.name.clone(),
                state: sample.state,
                active: (sample.state != SlotState::Missing).then_some(sample.active),
                lag_bytes: behind(sample.confirmed),
                retained_bytes: behind(sample.restart),
                safe_wal_bytes: sample.safe_wal_bytes,
                oldest_transaction_seconds: self.sample.oldest_transaction.map(|age| age.as_secs_f64()),
            }
        })
    }

    fn findings(&self, at: Freshness) -> Vec<Finding> {
        let now = at.now().unwrap_or_default();
        let mut findings = Vec::new();
        for slot in self.slots.values().filter(|slot| now.since(slot.came_back_at).is_some_and(|age| age < MEMORY)) {
            let message = "This slot was gone or lost, and has been created again. Changes made in between will \
                never be replicated: compare the data, or copy it afresh.";
            findings.push(Finding::new(SlotFinding::SlotRecreated, &slot.sample.name, message));
        }
        if at.is_stale() {
            return findings;
        }
        if let Some(age) = self.sample.oldest_transaction.filter(|age| *age >= OLD_TRANSACTION) {
            let message = format!(
                "A transaction has been writing for {}. It holds back WAL although the lag reads 0, and can cost the \
                slot. Find it by xact_start in pg_stat_activity, or in pg_prepared_xacts.",
                duration(age)
            );
            findings.push(Finding::new(SlotFinding::OldTransaction, &self.server, message));
        }
        if !self.sample.sees_activity {
            let message = "This role cannot see replies or other users' transactions, so a frozen consumer looks idle \
                until something is written. GRANT pg_read_all_stats to it.";
            findings.push(Finding::new(SlotFinding::MissingPrivilege, &self.server, message));
        }
        findings
    }
}

impl Slot {
    fn observe(&mut self, found: &SlotSample, head: u64, now: Time, unbroken: bool) {
        if found.state == SlotState::Lost {
            self.gone_at = now;
        } else if std::mem::take(&mut self.gone_at) != Time::UNKNOWN {
            self.came_back_at = now;
            self.positions = Positions::default();
        }
        if found.confirmed != self.sample.confirmed || self.confirmed_since == Time::UNKNOWN {
            self.confirmed_since = now;
        }
        if !unbroken {
            self.positions.note_blind_spot();
        }
        let advanced = self.positions.observe(Some(head), found.confirmed, now);
        self.sample = found.clone();
        if let Some(lag) = self.lag(now).lag.filter(|_| advanced) {
            self.trend.sample(now, lag);
        }
    }

    fn lag(&self, now: Time) -> Reading {
        let known = |lag, quality, reason| Reading { lag: Some(lag), quality, reason };
        match self.positions.behind(now).filter(|_| self.sample.confirmed.is_some()) {
            // A lost slot keeps its confirmed position, which would read as ordinary lag.
            _ if matches!(self.sample.state, SlotState::Lost | SlotState::Missing) => {
                Reading::unknown("the slot is lost or missing")
            }
            None => Reading::unknown("the slot has confirmed nothing yet"),
            Some(Behind::No) => known(Duration::ZERO, Quality::Interpolated, "the slot has confirmed all of the WAL"),
            Some(Behind::By(lag)) => {
                known(lag, Quality::Interpolated, "the age of the oldest WAL that the slot has not confirmed")
            }
            Some(Behind::AtLeast(lag)) => known(
                lag,
                Quality::LowerBound,
                "the unconfirmed WAL was written while the database was not being polled",
            ),
        }
    }

    fn judge(&self, server: &ServerSample, now: Time, grace: Duration, runs_in_batches: bool) -> PolledStatus {
        let sample = &self.sample;
        let lag = self.lag(now);
        let gap = self.positions.backlog().unwrap_or(0);
        let unchanged = now.elapsed(self.confirmed_since);
        let slope = self.trend.slope().filter(|_| gap > 0);
        let (status, what) = match (sample.state, sample.reply_age.filter(|age| *age > grace.max(GRACE))) {
            (SlotState::Missing, _) => (Status::Failed, "does not exist, or is not a logical slot".to_owned()),
            (SlotState::Lost, _) => (Status::Failed, "is lost: WAL that it needs has been removed".to_owned()),
            _ if sample.confirmed.is_none() => (Status::Unknown, "is being created".to_owned()),
            // There is no floor in bytes: real stalls have been under a kilobyte.
            _ if gap > 0 && lag.lag > Some(grace) && unchanged > grace => (
                Status::Stalled,
                format!("is {} behind, and has confirmed nothing for {}", bytes(gap), duration(unchanged)),
            ),
            _ if !sample.active && runs_in_batches => {
                (if gap == 0 { Status::Idle } else { Status::Ok }, "waits for the next run".to_owned())
            }
            _ if !sample.active => (Status::Silent, "has no consumer connected".to_owned()),
            (_, Some(age)) => (Status::Silent, format!("has had no reply from its consumer for {}", duration(age))),
            _ if gap == 0 && !server.sees_activity => {
                (Status::Idle, "is caught up; that its consumer is alive is unverified".to_owned())
            }
            _ if gap == 0 => (Status::Idle, "is caught up, and its consumer is replying".to_owned()),
            _ if slope > Some(0.0) => {
                (Status::FallingBehind, format!("is {} behind, and its lag is rising", bytes(gap)))
            }
            _ if slope.is_some() => (Status::CatchingUp, format!("is {} behind, and its lag is falling", bytes(gap))),
            _ => (Status::Ok, format!("is {} behind", bytes(gap))),
        };
        PolledStatus { slope, ..PolledStatus::new(status, format!("slot {} {what}", sample.name), lag) }
    }
}
