//! Attainment in the report, and the periods that it is summed from.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::history::DAY;
use crate::types::time::Time;

pub(super) const LONGEST_WINDOW: Duration = Duration::from_hours(30 * 24);

/// How a pipeline stands against its objective.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Serialize, Deserialize)]
#[derive(strum::IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Compliance {
    Within,
    Over,
    #[default]
    Unknown,
    Muted,
}

/// The windows end at the last judgement, and hold no time from before lagline knew the pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attainment {
    #[serde(rename = "1d")]
    pub day: TimeSpent,
    #[serde(rename = "7d")]
    pub week: TimeSpent,
    #[serde(rename = "30d")]
    pub month: TimeSpent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TimeSpent {
    pub within_seconds: u64,
    pub over_seconds: u64,
    pub unknown_seconds: u64,
    pub muted_seconds: u64,
}

/// The part of a time that had each [`Compliance`], in their order. They add up to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shares(pub [f32; 4]);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Period {
    pub start: Time,
    pub end: Time,
    pub shares: Shares,
}

impl Attainment {
    pub(crate) fn of(periods: &[Period], now: Time) -> Attainment {
        let of_last = |window: Duration| {
            let each = periods.iter().map(|it| Period { start: it.start.max(now.minus(window)), ..*it }.seconds());
            TimeSpent::of(each.fold([0.0; 4], |sum, more| std::array::from_fn(|index| sum[index] + more[index])))
        };
        Attainment { day: of_last(DAY), week: of_last(7 * DAY), month: of_last(LONGEST_WINDOW) }
    }

    pub fn each(&self) -> [(&'static str, TimeSpent); 3] {
        [("1d", self.day), ("7d", self.week), ("30d", self.month)]
    }
}

impl TimeSpent {
    pub(super) fn of(seconds: [f64; 4]) -> TimeSpent {
        let [within_seconds, over_seconds, unknown_seconds, muted_seconds] = seconds.map(|it| it.round() as u64);
        TimeSpent { within_seconds, over_seconds, unknown_seconds, muted_seconds }
    }

    pub fn each(self) -> impl Iterator<Item = (Compliance, u64)> {
        let seconds = [self.within_seconds, self.over_seconds, self.unknown_seconds, self.muted_seconds];
        Compliance::VARIANTS.iter().copied().zip(seconds)
    }

    /// The part that was within the objective, of the time that could be judged. `None` if there was no such time.
    pub fn ratio(self) -> Option<f64> {
        let judged = self.within_seconds.saturating_add(self.over_seconds);
        (judged > 0).then(|| self.within_seconds as f64 / judged as f64)
    }
}

impl Shares {
    pub(crate) fn all(compliance: Compliance) -> Shares {
        Shares(std::array::from_fn(|index| f32::from(index == compliance as usize)))
    }

    /// All is over but what was muted.
    pub(super) fn turned_over(self) -> Shares {
        let [.., muted] = self.0;
        Shares([0.0, 1.0 - muted, 0.0, muted])
    }
}

impl Period {
    pub(super) fn seconds(self) -> [f64; 4] {
        self.shares.0.map(|share| f64::from(share) * self.end.elapsed(self.start).as_secs_f64())
    }

    pub(super) fn joined(self, next: Period) -> Period {
        let (first, second) = (self.seconds(), next.seconds());
        let length = next.end.elapsed(self.start).as_secs_f64().max(f64::MIN_POSITIVE);
        let shares = Shares(std::array::from_fn(|index| ((first[index] + second[index]) / length) as f32));
        Period { start: self.start, end: next.end, shares }
    }

    pub(crate) fn append_to(self, periods: &mut Vec<Period>) {
        match periods.last_mut() {
            _ if self.start >= self.end => {}
            Some(last) if last.shares == self.shares => last.end = self.end,
            _ => periods.push(self),
        }
    }
}
