//! A Materialize source or sink: its committed updates, and its wallclock lag.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::view::{Bytes, Records};
use lagline_core::words::duration;
use lagline_core::{
    ABSURD_LAG, Assessment, Expectations, Freshness, PolledStatus, Quality, Reading, Status, Time, Trend, Update, rise,
};
use serde::{Deserialize, Serialize};

/// Materialize advances its timestamps once a second, so a few seconds are no backlog.
const CAUGHT_UP: Duration = Duration::from_secs(10);
const STALL_AFTER: Duration = Duration::from_secs(60);
/// A frontier that stands still gains lag as fast as time passes. This allows for the figure's rounding.
const STILL: Duration = Duration::from_secs(2);
/// Materialize writes its counters once a minute, so only a longer standstill shows that nothing is committed.
const COUNTED_WITHIN: Duration = Duration::from_secs(90);

/// What one pipeline is. A replica needs no state here, since the core keeps its dataflows.
#[derive(Debug, Default, Serialize, Deserialize)]
pub enum Subject {
    #[default]
    Replica,
    Object(Box<SourceOrSink>),
}

impl Subject {
    pub fn observe(&mut self, sample: &ObjectSample, update: &mut Update<'_>) {
        let mut object = match std::mem::take(self) {
            Subject::Object(object) => object,
            Subject::Replica => Box::default(),
        };
        object.observe(sample, update);
        *self = Subject::Object(object);
    }

    /// A poll that worked did not find it.
    pub fn note_dropped(&mut self, update: &mut Update<'_>) {
        update.found_nothing();
        if let Subject::Object(object) = self {
            object.is_dropped = true;
        }
    }

    pub fn assess(&self, at: Freshness, expected: &Expectations) -> Assessment {
        let status = match self {
            _ if at.is_stale() => PolledStatus::stale(),
            Subject::Replica => {
                PolledStatus::unknown("the replica answers; its sources and sinks have statuses of their own")
            }
            Subject::Object(object) if object.is_dropped => {
                PolledStatus { is_vacant: true, ..PolledStatus::unknown("Materialize does not list it any more") }
            }
            Subject::Object(object) => PolledStatus { streams: true, ..object.status(expected) },
        };
        let counts = if let Subject::Object(object) = self { object.counts() } else { None };
        Assessment { counts, ..Assessment::new(status) }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ObjectSample {
    /// By replica. Each does the same work, so they are never added up.
    pub replicas: BTreeMap<String, ReplicaCount>,
    pub lag: Option<Duration>,
    /// A source's counts include those of its tables, and some of those are pipelines of their own.
    pub is_counted_by_parts: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReplicaCount {
    pub committed: u64,
    pub bytes: Option<u64>,
}

impl ReplicaCount {
    fn with(self, other: ReplicaCount, combine: fn(u64, u64) -> u64) -> ReplicaCount {
        let bytes = self.bytes.or(other.bytes).map(|_| combine(self.bytes.unwrap_or(0), other.bytes.unwrap_or(0)));
        ReplicaCount { committed: combine(self.committed, other.committed), bytes }
    }

    fn most(self, other: ReplicaCount) -> ReplicaCount {
        self.with(other, u64::max)
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Replica {
    last: ReplicaCount,
    reached: ReplicaCount,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceOrSink {
    replicas: BTreeMap<String, Replica>,
    total: Option<ReplicaCount>,
    is_counted_by_parts: bool,
    last_rise: u64,
    rose_at: Time,
    /// The first and the last poll since the last gap.
    watched_since: Time,
    polled_at: Time,
    is_dropped: bool,
    lag: Option<Duration>,
    trend: Trend,
    /// The time up to which it is complete, and for how long that has not moved.
    frontier: Time,
    frontier_since: Time,
    still_for: Duration,
}

impl SourceOrSink {
    fn observe(&mut self, sample: &ObjectSample, update: &mut Update<'_>) {
        let now = update.moment.now.unwrap_or_default();
        let is_first = self.total.is_none();
        if update.moment.after_gap {
            self.watched_since = now;
        }
        self.polled_at = now;
        self.is_dropped = false;
        self.is_counted_by_parts = sample.is_counted_by_parts;
        self.count(&sample.replicas);
        self.lag = sample.lag.filter(|lag| *lag <= ABSURD_LAG);
        match self.lag {
            Some(lag) => {
                self.trend.sample(now, lag);
                if now.minus(lag).since(self.frontier).is_none_or(|moved| moved > STILL) {
                    self.frontier = now.minus(lag);
                    self.frontier_since = now;
                }
                self.still_for = now.elapsed(self.frontier_since);
            }
            None => self.trend.clear(),
        }
        if self.last_rise > 0 {
            update.must_save();
        }
        // The first figure is of commits that were made at some earlier time.
        if is_first {
            self.last_rise = 0;
        } else if self.last_rise > 0 {
            self.rose_at = now;
            update.committed(now);
        }
    }

    /// Each replica's counter is followed through its restarts, and the total is that of the one furthest ahead.
    fn count(&mut self, seen: &BTreeMap<String, ReplicaCount>) {
        self.last_rise = 0;
        if seen.is_empty() {
            return;
        }
        let total = self.total.unwrap_or_default();
        self.replicas.retain(|name, _| seen.contains_key(name));
        // When the leader has gone, the others carry on from where it was.
        let lead = self.replicas.values().map(|replica| replica.reached).reduce(ReplicaCount::most);
        let shortfall = total.with(lead.unwrap_or(total), u64::saturating_sub);
        for (name, now) in seen {
            // A new replica counts from zero, so it carries on from the total.
            let new = Replica { last: ReplicaCount::default(), reached: total.with(shortfall, u64::saturating_sub) };
            let replica = self.replicas.entry(name.clone()).or_insert(new);
            let risen = std::mem::replace(&mut replica.last, *now).with(*now, rise);
            replica.reached = replica.reached.with(shortfall, u64::saturating_add).with(risen, u64::saturating_add);
        }
        self.total = self.replicas.values().map(|replica| replica.reached).reduce(ReplicaCount::most);
        self.last_rise = self.total.map_or(0, |now| now.committed.saturating_sub(total.committed));
    }

    /// Materialize says that a restart can make these too high or too low.
    fn counts(&self) -> Option<(Records, Bytes)> {
        let ReplicaCount { committed, bytes } = self.total.filter(|_| !self.is_counted_by_parts)?;
        let records = Records { committed: Some(committed), exact: Some(false), ..Records::default() };
        Some((records, Bytes { emitted: None, committed: bytes }))
    }

    fn status(&self, expectations: &Expectations) -> PolledStatus {
        let is_committing = self.polled_at.since(self.rose_at).is_some_and(|quiet| quiet <= COUNTED_WITHIN);
        let moving = "it is committing updates".to_owned();
        let Some(lag) = self.lag else {
            let unknown = PolledStatus::unknown("Materialize gives no wallclock lag for it");
            return if is_committing {
                PolledStatus { status: Status::Ok, reason: moving, ..unknown }
            } else {
                unknown
            };
        };
        let slope = self.trend.slope();
        let is_stalled = !is_committing && self.still_for > expectations.stall_after.unwrap_or(STALL_AFTER);
        let (status, reason) = match slope {
            _ if is_stalled => {
                (Status::Stalled, format!("its frontier has not moved for {}", duration(self.still_for)))
            }
            Some(slope) if slope > 0.0 => (Status::FallingBehind, format!("lag is {}, and rising", duration(lag))),
            Some(_) => (Status::CatchingUp, format!("lag is {}, and falling", duration(lag))),
            None if is_committing => (Status::Ok, moving),
            None if lag <= CAUGHT_UP && self.polled_at.elapsed(self.watched_since) <= COUNTED_WITHIN => {
                (Status::Ok, "caught up; its counters do not yet show whether it is idle".to_owned())
            }
            None if lag <= CAUGHT_UP => (Status::Idle, "caught up, with no new updates".to_owned()),
            None => (Status::Unknown, format!("{} behind, and nothing yet shows whether it moves", duration(lag))),
        };
        let lag = Reading { lag: Some(lag), quality: Quality::Reported, reason: "Materialize's wallclock lag" };
        PolledStatus { slope, ..PolledStatus::new(status, reason, lag) }
    }
}
