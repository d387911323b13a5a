//! A pipeline that runs through a broker: the wait in each leg, and the leg that holds it up.

use std::collections::VecDeque;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::bottleneck::{Bottleneck, Verdict};
use super::opinion::{Opinion, Stretch};
use crate::lag::{NORMAL_LAG, Quality};
use crate::types::status::Status;
use crate::types::time::Time;
use crate::types::words::duration;

const MAX_SAMPLES: usize = 256;
/// A sink's lag is as of its last poll, so it can point a little further back at the next.
const MARGIN: Duration = Duration::from_secs(60);
/// A record that has reached the broker shows in a poll of its sink within this time.
const SEEN_WITHIN: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Leg {
    /// From the database's commit until the connector has read the change.
    Source,
    /// From then until the broker has acknowledged it.
    Broker,
    /// From then until the sink has committed its offset.
    Sink,
}

/// The wait in each leg. The waits are of different records, so they need not add up to the pipeline's lag.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Legs {
    pub source: Option<Duration>,
    pub broker: Option<Duration>,
    pub sink: Option<Duration>,
    /// The part of the sink's wait that its rhythm of commits explains.
    sink_slack: Duration,
}

impl Legs {
    pub fn of(upstream: &Opinion, sink: Option<&Opinion>) -> Legs {
        let lag = upstream.lag.lag;
        let broker = match upstream.stretch {
            Stretch::ToBroker { is_backed_up: true, .. } => lag,
            Stretch::ToBroker { in_flight, .. } => in_flight,
            _ => None,
        };
        // What is in flight is a lower bound of the lag, and says nothing of what has yet to be read.
        let source = lag.map(|lag| lag.saturating_sub(broker.unwrap_or_default()));
        let source = source.filter(|source| !source.is_zero() || upstream.lag.quality != Quality::LowerBound);
        let sink_slack = sink.map(|sink| sink.slack).unwrap_or_default();
        Legs { source, broker, sink: sink.and_then(|sink| sink.lag.lag), sink_slack }
    }

    /// The leg with the longest wait that is not normal.
    pub fn held_by(&self) -> Option<(Leg, Duration)> {
        let sink = self.sink.filter(|wait| *wait > self.sink_slack);
        let waits = [(Leg::Source, self.source), (Leg::Broker, self.broker), (Leg::Sink, sink)];
        let known = waits.into_iter().filter_map(|(leg, wait)| Some((leg, wait?)));
        known.filter(|(_, wait)| *wait > NORMAL_LAG).max_by_key(|(_, wait)| *wait)
    }

    pub fn bottleneck(&self, status: Status) -> Option<Bottleneck> {
        let Some((leg, wait)) = self.held_by() else {
            let is_sound = matches!(status, Status::Ok | Status::Idle) && self.source.is_some();
            return is_sound.then(|| Bottleneck::new(Verdict::None, "no leg has a wait that stands out"));
        };
        let wait = duration(wait);
        Some(match leg {
            // A connector that does not run reads nothing, through no fault of the source.
            Leg::Source if status.is_down() => return None,
            Leg::Source => {
                Bottleneck::new(Verdict::Source, format!("changes wait {wait} for the connector to read them"))
            }
            Leg::Broker => {
                Bottleneck::new(Verdict::Storage, format!("records wait {wait} for the broker to take them"))
            }
            Leg::Sink => Bottleneck::new(Verdict::Storage, format!("records wait {wait} in the broker for the sink")),
        })
    }
}

/// How old records were when they reached the broker, for as far back as the sink has yet to commit.
#[derive(Debug, Default)]
pub(crate) struct Arrivals {
    ages: VecDeque<(Time, Option<Duration>)>,
    /// The sink's lag, and when it was first given. It stays the same until the next poll, while the time goes on.
    sink_lag: Option<(Duration, Time)>,
    /// The last time that the way to the broker was down.
    pub stopped_at: Time,
}

impl Arrivals {
    pub fn have_just_resumed(&self, now: Time) -> bool {
        now.since(self.stopped_at).is_some_and(|ago| ago < SEEN_WITHIN)
    }

    pub fn note(&mut self, now: Time, upstream_lag: Option<Duration>, sink_lag: Option<Duration>) {
        self.ages.push_back((now, upstream_lag));
        self.sink_lag = sink_lag.map(|lag| (lag, self.polled_at(lag, now)));
        let needed_from = sink_lag.map_or(Time::UNKNOWN, |lag| now.minus(lag.saturating_add(MARGIN)));
        while self.ages.get(1).is_some_and(|(at, _)| *at <= needed_from) {
            self.ages.pop_front();
        }
        // The oldest are those that a stalled sink needs, and the newest those that a sound one does.
        if self.ages.len() > MAX_SAMPLES {
            let gap = |index: &usize| self.ages[index + 1].0.elapsed(self.ages[index - 1].0);
            let densest = (MAX_SAMPLES / 2..MAX_SAMPLES).min_by_key(gap);
            self.ages.remove(densest.unwrap_or(0));
        }
    }

    fn polled_at(&self, sink_lag: Duration, now: Time) -> Time {
        self.sink_lag.filter(|(lag, _)| *lag == sink_lag).map_or(now, |(_, at)| at)
    }

    /// How old the oldest record that the sink owes was when it reached the broker.
    pub fn age_of_oldest(&self, sink_lag: Duration, now: Time) -> Option<Duration> {
        let arrived = self.polled_at(sink_lag, now).minus(sink_lag);
        let after = self.ages.partition_point(|(at, _)| *at <= arrived);
        self.ages.get(after.checked_sub(1)?)?.1
    }
}
