//! How far behind a pipeline is, and how well that is known.

pub(crate) mod beats;
pub(crate) mod cursor;
pub(crate) mod fences;
mod peak;
pub(crate) mod positions;
pub(crate) mod trend;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::peak::Peak;
use self::positions::{Behind, LagWords, Positions};
use self::trend::Trend;
use crate::types::tally::Tally;
use crate::types::time::Time;

/// Lag up to here is normal: sources round their clocks, and batches wait to fill.
pub const NORMAL_LAG: Duration = Duration::from_secs(2);
/// Ten years. A greater lag comes from a zeroed timestamp or a mistake of units.
pub const ABSURD_LAG: Duration = Duration::from_secs(10 * 365 * 86_400);

const POSITIONS: LagWords = LagWords {
    caught_up: "the committed position is at the head",
    behind: "the time since the head passed the committed position",
    unwatched: "the committed position is older than every head that was seen",
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Quality {
    Measured,
    Interpolated,
    LowerBound,
    Reported,
    UpperBound,
    Unknown,
}

impl Quality {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// The lag at one moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub lag: Option<Duration>,
    pub quality: Quality,
    pub reason: &'static str,
}

/// The last lag that was known, and when it held.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct KnownLag {
    pub lag: Duration,
    pub at: Time,
    is_floor: bool,
}

impl KnownLag {
    pub fn of(reading: Reading, at: Time) -> Option<KnownLag> {
        Some(KnownLag { lag: reading.lag?, at, is_floor: reading.quality == Quality::LowerBound })
    }

    /// The lag at `now`, if nothing has been committed since.
    pub fn carried_to(self, now: Time) -> Option<Reading> {
        let lag = self.lag.saturating_add(now.since(self.at)?);
        Some(if self.is_floor {
            let reason = "the last lower bound plus the time since, as nothing has shown progress";
            Reading { lag: Some(lag), quality: Quality::LowerBound, reason }
        } else {
            Reading::at_most(lag, "the last known lag, plus the time since")
        })
    }
}

/// What the rest of the pipeline knows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Circumstances {
    pub now: Time,
    /// `None` where emissions are not seen apart from commits.
    pub pending: Option<Tally>,
    /// It has lately made progress, or proved that it is caught up.
    pub shows_progress: bool,
    pub fresh_for: Duration,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Lag {
    /// The system's own last figure. `None` inside once it is known to be outdated.
    reported: Option<(Time, Option<Duration>)>,
    pub positions: Positions,
    pub trend: Trend,
    pub max: Option<Duration>,
    /// The highest lag seen since the status was last judged.
    #[serde(skip)]
    pub since_tick: Option<Duration>,
    /// Records have said when they were written at the source.
    pub knows_source_times: bool,
    /// The highest lag seen since the last batch, and when.
    pub since_batch: Option<(Duration, Time)>,
    pub known: Option<KnownLag>,
    pub peak: Peak,
    /// When the latest records were written at the source, if they were already late when they were emitted.
    pub late_records: Option<Time>,
    /// The lag that the last commit left behind it, if those were its records.
    carried: Option<KnownLag>,
}

impl Lag {
    /// Returns false for a figure that only a wrong clock explains. Rounding alone can make one slightly negative.
    #[inline]
    pub fn report(&mut self, seconds: f64, now: Time) -> bool {
        let plausible = (-NORMAL_LAG.as_secs_f64()..=ABSURD_LAG.as_secs_f64()).contains(&seconds);
        let lag = plausible.then(|| Duration::from_secs_f64(seconds.max(0.0)));
        if self.reported.is_none_or(|(at, _)| now >= at) {
            self.reported = Some((now, lag));
            lag.into_iter().for_each(|lag| self.know(lag, now));
        }
        lag.map(|lag| self.note(lag, now)).is_some()
    }

    /// The system says that it has caught up, which outdates a figure that says otherwise.
    pub fn caught_up(&mut self, now: Time) {
        self.at_head(now);
        if let Some((_, lag)) = &mut self.reported {
            lag.take_if(|lag| *lag > NORMAL_LAG);
        }
        self.trend.clear();
    }

    pub fn at_head(&mut self, now: Time) {
        self.carried = None;
        self.know(Duration::ZERO, now);
    }

    /// A commit has left nothing pending. If its records came late, more of them are probably waiting at the source.
    pub fn drained(&mut self, now: Time) {
        let lag = self.late_records.take().and_then(|written| now.since(written));
        self.carried = lag.map(|lag| KnownLag { lag, at: now, is_floor: false });
        self.know(lag.unwrap_or_default(), now);
    }

    /// No lag from before says anything of what comes next.
    pub fn forget(&mut self) {
        self.known = None;
        self.carried = None;
    }

    #[inline]
    pub fn know(&mut self, lag: Duration, at: Time) {
        if self.known.is_none_or(|known| known.at <= at) {
            self.known = Some(KnownLag { lag, at, is_floor: false });
        }
    }

    #[inline]
    pub fn note(&mut self, lag: Duration, now: Time) {
        self.max = self.max.max(Some(lag));
        self.peak.note(lag, now);
        self.since_tick = self.since_tick.max(Some(lag));
        self.since_batch = self.since_batch.max(Some((lag, now)));
    }

    pub fn read(&self, state: Circumstances) -> Reading {
        let known = |lag, quality, reason| Reading { lag: Some(lag), quality, reason };
        let fresh = |at: Time| state.now.elapsed(at) <= state.fresh_for;
        let mut excuse = "nothing in the input gives a lag";
        match state.pending {
            Some(pending) if pending.records > 0 => match pending.age(state.now) {
                Some(age) => return known(age, Quality::Measured, "the age of the oldest pending record"),
                None => excuse = "the pending records have no timestamps",
            },
            // With nothing in flight, changes can still be waiting at the source.
            Some(_) if self.positions.backlog() > Some(0) => {}
            Some(_) if self.carried.is_some_and(|carried| fresh(carried.at)) => {
                let reason = "the age of the last records when they were committed";
                return Reading { lag: self.carried.map(|carried| carried.lag), quality: Quality::Measured, reason };
            }
            Some(_) if self.carried.is_some() => excuse = "its last records came late, and it has been quiet since",
            Some(_) if state.shows_progress => return known(Duration::ZERO, Quality::Measured, "nothing is pending"),
            Some(_) => excuse = "nothing is pending, but the pipeline shows no progress",
            None => {}
        }
        match self.positions.behind(state.now) {
            None => {}
            Some(Behind::No) if fresh(self.positions.head_at()) => return Behind::No.reading(&POSITIONS),
            // A committed position is often stated only when it moves, so a fresh head is enough.
            Some(_) if !fresh(self.positions.head_at().max(self.positions.confirmed_at)) => {
                excuse = "the last positions are stale"
            }
            Some(Behind::No) => excuse = "the last head position is stale",
            Some(behind) => return behind.reading(&POSITIONS),
        }
        match self.reported {
            Some((at, Some(lag))) if fresh(at) => return known(lag, Quality::Reported, "the system's own last figure"),
            Some((_, Some(_))) => excuse = "the system's last figure is stale",
            Some((_, None)) => excuse = "the system's last figure no longer holds",
            None => {}
        }
        Reading::unknown(excuse)
    }
}

impl Reading {
    /// The lag, unless it is only an upper bound, which shows no wait.
    pub(crate) fn figure(self) -> Option<Duration> {
        self.lag.filter(|_| self.quality != Quality::UpperBound)
    }

    pub fn interpolated(lag: Duration, reason: &'static str) -> Reading {
        Reading { lag: Some(lag), quality: Quality::Interpolated, reason }
    }

    pub fn at_most(lag: Duration, reason: &'static str) -> Reading {
        Reading { lag: Some(lag), quality: Quality::UpperBound, reason }
    }

    pub fn at_least(lag: Duration, reason: &'static str) -> Reading {
        Reading { lag: Some(lag), quality: Quality::LowerBound, reason }
    }

    pub fn unknown(reason: &'static str) -> Reading {
        Reading { lag: None, quality: Quality::Unknown, reason }
    }
}
