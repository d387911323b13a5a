//! Postgres logical replication slots, as a poller sees them. They show any consumer's lag from outside it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::diagnose::finding::{Finding, FindingCode};
use crate::diagnose::status::{Opinion, Status};
use crate::lag::positions::{Behind, Positions};
use crate::lag::trend::Trend;
use crate::lag::{Quality, Reading};
use crate::time::Time;
use crate::view::SlotView;
use crate::words::{bytes, duration};

/// A healthy consumer replies every 10 seconds, so this is several missed replies.
pub(crate) const GRACE: Duration = Duration::from_secs(30);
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
#[serde(default)]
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
#[serde(default)]
pub struct SlotSample {
    pub name: String,
    pub active: bool,
    pub state: SlotState,
    pub confirmed: Option<u64>,
    pub restart: Option<u64>,
    pub safe_wal_bytes: Option<i64>,
    pub reply_age: Option<Duration>,
}

/// One poll's result for one pipeline.
#[derive(Clone, Debug)]
pub struct SlotPoll<'a> {
    /// Tells apart the servers that a pipeline reads from.
    pub server: &'a str,
    pub time: Time,
    /// Without a newer poll by then, nothing is known.
    pub valid_for: Duration,
    /// `None` if the poll failed, or the server is a standby. That is never a missing slot.
    pub found: Option<(ServerSample, Vec<&'a SlotSample>)>,
    /// The names or globs that the config expects a slot for, and that matched none.
    pub missing: Vec<&'a str>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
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
#[serde(default)]
struct Server {
    sample: ServerSample,
    slots: BTreeMap<String, Slot>,
    /// When the last good poll stops counting. It is not saved: after a restart nothing is known until the next.
    #[serde(skip)]
    valid_until: Time,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Slots(BTreeMap<String, Server>);

impl Slots {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_server(&self, server: &str) -> bool {
        self.0.contains_key(server)
    }

    pub fn retain_servers(&mut self, keep: impl Fn(&str) -> bool) {
        self.0.retain(|server, _| keep(server));
    }

    /// Changes when a slot goes or comes back, which no later poll could show again.
    pub fn incidents(&self) -> Vec<(bool, Time)> {
        self.all().map(|(_, slot)| (slot.gone_at != Time::UNKNOWN, slot.came_back_at)).collect()
    }

    pub fn observe(&mut self, poll: &SlotPoll<'_>) {
        let (server, now) = (self.0.entry(poll.server.to_owned()).or_default(), poll.time);
        let unbroken = now <= std::mem::take(&mut server.valid_until);
        let Some((sample, found)) = &poll.found else { return };
        let rewritten = sample.history != server.sample.history;
        (server.sample, server.valid_until) = (*sample, now.plus(poll.valid_for));
        for name in &poll.missing {
            server.slots.entry((*name).to_owned()).or_default();
        }
        server.slots.retain(|name, slot| {
            if found.iter().any(|sample| sample.name == *name) {
                return true;
            }
            if slot.sample.state != SlotState::Missing && slot.sample.confirmed.is_some() {
                slot.gone_at = now;
            }
            let sample = SlotSample { name: name.clone(), state: SlotState::Missing, ..SlotSample::default() };
            *slot = Slot {
                sample,
                needed: poll.missing.contains(&name.as_str()),
                gone_at: slot.gone_at,
                ..Slot::default()
            };
            slot.needed || now.since(slot.gone_at).is_some_and(|age| age < MEMORY)
        });
        for found in found {
            let slot = server.slots.entry(found.name.clone()).or_default();
            if rewritten {
                (slot.positions, slot.trend) = Default::default();
            }
            slot.observe(found, sample.head, now, unbroken);
        }
    }

    fn all(&self) -> impl Iterator<Item = (&Server, &Slot)> {
        self.0.values().flat_map(|server| server.slots.values().map(move |slot| (server, slot)))
    }

    /// Those of servers that have been polled lately, leaving out slots that went and were not asked for.
    fn current(&self, now: Time) -> impl Iterator<Item = (&Server, &Slot)> {
        self.all().filter(move |(server, slot)| {
            now <= server.valid_until && (slot.needed || slot.sample.state != SlotState::Missing)
        })
    }

    /// The worst of them. `grace` is how long a consumer may keep the slot waiting. One that `runs_in_batches` is away between them.
    pub fn judge(&self, now: Time, grace: Duration, runs_in_batches: bool) -> Option<Opinion> {
        let unpolled = self
            .0
            .values()
            .any(|server| now > server.valid_until)
            .then(|| Opinion::unknown("the database cannot be polled, or is a standby"));
        let verdicts: Vec<Opinion> = self
            .current(now)
            .map(|(server, slot)| slot.judge(server, now, grace, runs_in_batches))
            .chain(unpolled)
            .collect();
        // One slot's lag is no figure for the pipeline while another's is unknown.
        let lag = verdicts.iter().map(|verdict| verdict.lag).max_by_key(|lag| (lag.lag.is_none(), lag.lag));
        let worst = verdicts.into_iter().min_by_key(|verdict| verdict.status);
        worst
            .zip(lag)
            .map(|(worst, lag)| Opinion { lag, ..worst })
            .or_else(|| (!self.is_empty()).then(|| Opinion::unknown("its slot is gone")))
    }

    pub fn views(&self, now: Time) -> Vec<SlotView> {
        let view = |(server, Slot { sample, .. }): (&Server, &Slot)| {
            let usable = !matches!(sample.state, SlotState::Lost | SlotState::Missing);
            let behind = |position: Option<u64>| {
                position.filter(|_| usable).map(|position| server.sample.head.saturating_sub(position))
            };
            SlotView {
                name: sample.name.clone(),
                state: sample.state,
                active: (sample.state != SlotState::Missing).then_some(sample.active),
                lag_bytes: behind(sample.confirmed),
                retained_bytes: behind(sample.restart),
                safe_wal_bytes: sample.safe_wal_bytes,
                oldest_transaction_seconds: server.sample.oldest_transaction.map(|age| age.as_secs_f64()),
            }
        };
        let mut views: Vec<SlotView> = self.current(now).map(view).collect();
        // Two servers can each have a slot of one name, and a series cannot come twice.
        views.sort_by(|a, b| (&a.name, b.state, b.lag_bytes).cmp(&(&b.name, a.state, a.lag_bytes)));
        views.dedup_by(|a, b| a.name == b.name);
        views
    }

    pub fn findings(&self, now: Time) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (_, slot) in self.all().filter(|(_, slot)| now.since(slot.came_back_at).is_some_and(|age| age < MEMORY)) {
            let message = "This slot was gone or lost, and has been created again. Changes made in between will never be replicated: compare the data, or copy it afresh.";
            findings.push(Finding::new(FindingCode::SlotRecreated, &slot.sample.name, message));
        }
        for (name, server) in self.0.iter().filter(|(_, server)| now <= server.valid_until) {
            if let Some(age) = server.sample.oldest_transaction.filter(|age| *age >= OLD_TRANSACTION) {
                let message = format!(
                    "A transaction has been writing for {}. It holds back WAL although the lag reads 0, and can cost the slot. Find it by xact_start in pg_stat_activity, or in pg_prepared_xacts.",
                    duration(age)
                );
                findings.push(Finding::new(FindingCode::OldTransaction, name, message));
            }
            if !server.sample.sees_activity {
                let message = "This role cannot see replies or other users' transactions, so a frozen consumer looks idle until something is written. GRANT pg_read_all_stats to it.";
                findings.push(Finding::new(FindingCode::MissingPrivilege, name, message));
            }
        }
        findings
    }
}

impl Slot {
    fn observe(&mut self, found: &SlotSample, head: u64, now: Time, unbroken: bool) {
        if found.state == SlotState::Lost {
            self.gone_at = now;
        } else if std::mem::take(&mut self.gone_at) != Time::UNKNOWN {
            (self.came_back_at, self.positions) = (now, Positions::default());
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

    fn judge(&self, server: &Server, now: Time, grace: Duration, runs_in_batches: bool) -> Opinion {
        let (sample, lag) = (&self.sample, self.lag(now));
        let (gap, unchanged) = (self.positions.backlog().unwrap_or(0), now.elapsed(self.confirmed_since));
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
            _ if gap == 0 && !server.sample.sees_activity => {
                (Status::Idle, "is caught up; that its consumer is alive is unverified".to_owned())
            }
            _ if gap == 0 => (Status::Idle, "is caught up, and its consumer is replying".to_owned()),
            _ if slope > Some(0.0) => {
                (Status::FallingBehind, format!("is {} behind, and its lag is rising", bytes(gap)))
            }
            _ if slope.is_some() => (Status::CatchingUp, format!("is {} behind, and its lag is falling", bytes(gap))),
            _ => (Status::Ok, format!("is {} behind", bytes(gap))),
        };
        Opinion { status, reason: format!("slot {} {what}", sample.name), lag, slope }
    }
}
