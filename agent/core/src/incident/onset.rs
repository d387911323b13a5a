//! When the lag left its usual level. That is long before it passes its objective.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Observation;
use crate::diagnose::bottleneck::{Evidence, Sample};
use crate::lag::{NORMAL_LAG, Quality};
use crate::types::status::Status;
use crate::types::time::Time;

/// A new level takes about this long to become the usual one, so that a slow rise does not pass for normal.
const MEMORY: Duration = Duration::from_secs(3600);
/// A raised lag that nothing has shown for this long says nothing of later trouble.
const FORGOTTEN_AFTER: Duration = Duration::from_secs(300);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct UsualLag {
    /// A moving average, in seconds.
    level: Option<f64>,
    /// When a lag was last known.
    read_at: Time,
    /// When the lag was last at that level, or the pipeline at rest, or else when it was first seen.
    calm_at: Time,
    onset: Option<Box<Onset>>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Onset {
    pub since: Time,
    /// What has been timed since then.
    pub work: Evidence,
}

impl UsualLag {
    /// The highest lag that is still usual.
    pub fn limit(&self) -> Duration {
        Duration::try_from_secs_f64(1.5 * self.level.unwrap_or(0.0)).unwrap_or_default().saturating_add(NORMAL_LAG)
    }

    pub fn observe(&mut self, seen: &Observation<'_>) {
        let now = seen.now;
        let is_at_rest = matches!(seen.status, Status::Idle | Status::Finished | Status::Standby);
        if is_at_rest || self.calm_at == Time::UNKNOWN {
            self.start_over(now);
        }
        self.onset.take_if(|_| now.elapsed(self.read_at) > FORGOTTEN_AFTER);
        let Some(lag) = seen.lag.figure() else { return };
        if seen.trouble.is_none() {
            let weight = now.elapsed(self.read_at).min(FORGOTTEN_AFTER).div_duration_f64(MEMORY);
            let level = self.level.get_or_insert(lag.as_secs_f64());
            *level += weight * (lag.as_secs_f64() - *level);
        }
        self.read_at = now;
        if lag <= self.limit() && seen.trouble.is_none() {
            self.start_over(now);
        } else if self.onset.is_none() {
            self.onset = Some(Box::new(Onset { since: self.calm_at.max(now.minus(lag)), ..Onset::default() }));
        }
    }

    /// A system prints its figure only once it has caught up with a change, and a log can begin in trouble. Then
    /// the lag itself says since when changes had waited, unless it is so long that they must be a backfill.
    pub fn overlooked_since(&self, seen: &Observation<'_>) -> Time {
        let is_hindsight = seen.lag.quality == Quality::Reported || self.level.is_none();
        seen.now.minus(seen.lag.lag.filter(|lag| is_hindsight && *lag <= MEMORY).unwrap_or_default())
    }

    pub fn is_raised(&self) -> bool {
        self.onset.is_some()
    }

    pub fn start_over(&mut self, now: Time) {
        self.calm_at = now;
        self.onset = None;
    }

    #[inline]
    pub fn weigh(&mut self, sample: Sample) {
        self.onset.iter_mut().for_each(|onset| onset.work.add(sample));
    }

    pub fn take_onset(&mut self) -> Option<Box<Onset>> {
        self.onset.take()
    }
}
