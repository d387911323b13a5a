//! For how much of its time a pipeline has met its objective.

pub mod view;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::view::{Attainment, Compliance, LONGEST_WINDOW, Period, Shares, TimeSpent};
use crate::diagnose::downtime::Downtime;
use crate::history::DAY;
use crate::types::time::Time;

/// Past this, neighbours are joined. Their seconds stay, and only their order is lost.
const MAX_PERIODS: usize = 128;
/// The newest are never joined, since hindsight may yet change them.
const RECENT_PERIODS: usize = 16;

/// What one judgement shows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Standing {
    pub now: Compliance,
    /// It has been over its objective from then until this judgement, which may have shown only now.
    pub over_since: Option<Time>,
}

/// A steady pipeline has a single period, which needs no saving as it grows.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Timeline {
    /// Oldest first, with no gaps.
    periods: Vec<Period>,
    /// It holds from `through` until the next judgement.
    present: Compliance,
    through: Time,
    /// The seconds of all time, and the highest that each has been. Hindsight lowers the first, but a counter must
    /// never fall, so it rests until they meet again.
    totals: [f64; 4],
    counters: [f64; 4],
    #[serde(skip)]
    revisions: u64,
}

impl Timeline {
    pub fn record(&mut self, now: Time, standing: Standing) {
        self.extend_to(now);
        let is_news = self.present != Compliance::Over && standing.now != Compliance::Muted;
        if let Some(since) = standing.over_since.filter(|_| is_news) {
            self.revise(since);
        }
        self.present = standing.now;
        self.counters = std::array::from_fn(|index| self.counters[index].max(self.totals[index]));
        self.trim();
    }

    /// It was loaded from a snapshot of `saved_at`, after which the agent may have gone on for `unsaved`.
    pub fn resume(&mut self, saved_at: Time, unsaved: Duration) {
        if self.through != Time::UNKNOWN {
            self.extend_to(saved_at);
            let index = self.present as usize;
            self.counters[index] = self.counters[index].max(self.totals[index] + unsaved.as_secs_f64());
        }
    }

    /// Nothing is known of that time, but that it was muted until `mute_end`.
    pub fn note_downtime(&mut self, downtime: Downtime, mute_end: Time) {
        if self.through != Time::UNKNOWN {
            self.extend_to(downtime.end.minus(downtime.length));
            if self.present == Compliance::Muted {
                self.extend_to(mute_end.min(downtime.end));
            }
            if mute_end <= downtime.end {
                self.present = Compliance::Unknown;
            }
        }
    }

    fn extend_to(&mut self, now: Time) {
        let start = self.through.known().unwrap_or(now);
        self.through = start.max(now);
        if start < now {
            self.totals[self.present as usize] += now.elapsed(start).as_secs_f64();
            Period { start, end: now, shares: Shares::all(self.present) }.append_to(&mut self.periods);
        }
    }

    fn revise(&mut self, since: Time) {
        for period in self.periods.split_off(self.periods.partition_point(|period| period.end <= since)) {
            let wrong = Period { start: period.start.max(since), ..period };
            let right = Period { shares: period.shares.turned_over(), ..wrong };
            for (index, total) in self.totals.iter_mut().enumerate() {
                *total += right.seconds()[index] - wrong.seconds()[index];
            }
            Period { end: wrong.start, ..period }.append_to(&mut self.periods);
            right.append_to(&mut self.periods);
            self.revisions += 1;
        }
    }

    fn trim(&mut self) {
        let now = self.through;
        self.periods.drain(..self.periods.partition_point(|period| now.elapsed(period.end) >= LONGEST_WINDOW));
        while self.periods.len() > MAX_PERIODS {
            // What a joined period costs is the error at the edge of a window, in proportion to that window.
            let cost = |index: &usize| {
                let (first, second) = (self.periods[*index], self.periods[index + 1]);
                second.end.elapsed(first.start).as_millis() * 1_000_000 / now.elapsed(second.end).max(DAY).as_millis()
            };
            let Some(index) = (0..MAX_PERIODS - RECENT_PERIODS).min_by_key(cost) else { return };
            self.periods[index] = self.periods[index].joined(self.periods.remove(index + 1));
        }
    }

    /// What a restart must not decide again.
    pub fn verdicts(&self) -> impl PartialEq + use<> {
        (self.present, self.revisions, self.through == Time::UNKNOWN)
    }

    pub fn len(&self) -> usize {
        self.periods.len()
    }

    pub fn periods(&self) -> Vec<Period> {
        self.periods.clone()
    }

    pub fn attainment(&self) -> Attainment {
        Attainment::of(&self.periods, self.through)
    }

    pub fn counters(&self) -> TimeSpent {
        TimeSpent::of(self.counters)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use strum::VariantArray;

    use super::*;

    fn at(second: u64) -> Time {
        Time::from_nanos(1 << 60).plus(Duration::from_secs(second))
    }

    fn step() -> impl Strategy<Value = (u64, Compliance, Option<u64>)> {
        (1..40_u64, prop::sample::select(Compliance::VARIANTS), prop::option::weighted(0.2, 0..30_u64))
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(100))]
        #[test]
        fn it_agrees_with_a_list_of_every_second_and_its_counters_never_fall(steps in prop::collection::vec(step(), 1..400)) {
            let (mut timeline, mut truth, mut present) = (Timeline::default(), Vec::new(), Compliance::Unknown);
            timeline.record(at(0), Standing { now: present, over_since: None });
            for (length, now, hindsight) in steps {
                truth.extend(std::iter::repeat_n(present, length as usize));
                let second = truth.len() as u64;
                let since = hindsight.map(|back| second.saturating_sub(back.min(RECENT_PERIODS as u64 / 2)));
                if let Some(since) = since.filter(|_| now != Compliance::Muted && present != Compliance::Over) {
                    truth[since as usize..].iter_mut().filter(|it| **it != Compliance::Muted).for_each(|it| *it = Compliance::Over);
                }
                let before = timeline.counters();
                timeline.record(at(second), Standing { now, over_since: since.map(at) });
                prop_assert!(before.each().zip(timeline.counters().each()).all(|(before, after)| before <= after));
                present = now;
            }
            for (state, seconds) in timeline.attainment().day.each() {
                prop_assert_eq!(seconds, truth.iter().filter(|it| **it == state).count() as u64);
            }
            prop_assert!(timeline.len() <= MAX_PERIODS);
        }
    }

    #[test]
    fn a_pipeline_that_flaps_for_months_has_each_window_right() {
        let mut timeline = Timeline::default();
        // It is over for 6 minutes of each hour, and in the last 3 days for 30.
        for hour in 0..=24 * 60 {
            let minutes = if hour >= 24 * 57 { 30 } else { 6 };
            timeline.record(at(hour * 3600 - hour.min(1)), Standing { now: Compliance::Over, over_since: None });
            timeline.record(at(hour * 3600 + minutes * 60), Standing { now: Compliance::Within, over_since: None });
        }
        for ((_, spent), minutes) in timeline.attainment().each().into_iter().zip([720, 2736, 6048]) {
            let window = spent.within_seconds + spent.over_seconds;
            assert!(spent.over_seconds.abs_diff(minutes * 60) < window / 50, "{spent:?}");
        }
    }
}
