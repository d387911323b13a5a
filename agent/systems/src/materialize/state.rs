//! A Materialize source or sink: its committed updates, and its wallclock lag.

use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::view::{Bytes, Records};
use lagline_core::words::duration;
use lagline_core::{
    ABSURD_LAG, Assessment, Backlog, Evidence, Expectations, Freshness, Opinion, Quality, Reading, Symptom, Threshold,
    Time, Trend, Update, judge, rise,
};
use serde::{Deserialize, Serialize};

/// Materialize advances its timestamps once a second, so a few seconds are no backlog.
const CAUGHT_UP: Duration = Duration::from_secs(10);
pub const STALL: Threshold = Threshold::stall(
    "A Materialize source or sink commits nothing, and its frontier has not moved.",
    Duration::from_secs(60),
);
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
        let opinion = match self {
            _ if at.is_stale() => Opinion::stale(),
            Subject::Replica => {
                Opinion::unknown("the replica answers; its sources and sinks have statuses of their own")
            }
            Subject::Object(object) if object.is_dropped => Opinion::vacant("Materialize does not list it any more"),
            Subject::Object(object) => Opinion { streams: true, ..judge(object.evidence(), expected) },
        };
        let counts = if let Subject::Object(object) = self { object.counts() } else { None };
        Assessment { counts, ..Assessment::new(opinion) }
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

    fn evidence(&self) -> Evidence {
        let is_committing = self.polled_at.since(self.rose_at).is_some_and(|quiet| quiet <= COUNTED_WITHIN);
        let progress = is_committing.then(|| "it is committing updates".to_owned());
        let Some(lag) = self.lag else {
            let why = "Materialize gives no wallclock lag for it";
            return Evidence {
                progress,
                ..Evidence::new(None, Backlog::Unproven(why.to_owned()), Reading::unknown(why))
            };
        };
        let slope = self.trend.slope();
        let is_new = self.polled_at.elapsed(self.watched_since) <= COUNTED_WITHIN;
        let backlog = if slope.is_some() {
            Backlog::Waiting(format!("it is {} behind", duration(lag)))
        } else if lag > CAUGHT_UP {
            Backlog::Unproven(format!("{} behind, and nothing yet shows whether it moves", duration(lag)))
        } else if is_new && !is_committing {
            Backlog::Waiting("caught up; its counters do not yet show whether it is idle".to_owned())
        } else {
            Backlog::Empty("caught up, with no new updates".to_owned())
        };
        let still = Symptom::new(format!("its frontier has not moved for {}", duration(self.still_for)));
        let waits = if is_committing { Vec::new() } else { vec![still.after(self.still_for, &STALL)] };
        let lag = Reading { lag: Some(lag), quality: Quality::Reported, reason: "Materialize's wallclock lag" };
        Evidence { waits, progress, slope, ..Evidence::new(None, backlog, lag) }
    }
}
