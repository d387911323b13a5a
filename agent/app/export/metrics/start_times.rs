//! Since when each counter and histogram has been adding up, which OTLP states with every point.

use std::collections::HashMap;
use std::sync::Arc;

use lagline_core::Time;
use lagline_systems::show::PointValue;
use serde::{Deserialize, Serialize};

use super::point::{Figure, MetricPoint, each_rising_point};
use crate::export::View;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct StartTimes {
    /// The first view of this state. No series is older, so it stands for those that were there before pushing began.
    first_view: Time,
    /// Kept only while metrics are pushed.
    pub by_series: Arc<HashMap<u64, Time>>,
    #[serde(skip)]
    last_view: Time,
    #[serde(skip)]
    last_values: HashMap<u64, f64>,
}

impl StartTimes {
    /// Returns whether there is something to save.
    pub fn update(&mut self, view: Option<&View>, now: Time, restarts: impl Fn(&MetricPoint<'_>) -> bool) -> bool {
        let is_first = self.first_view.wall().is_none() && now.wall().is_some();
        if is_first {
            self.first_view = now;
        }
        let last_view = std::mem::replace(&mut self.last_view, now).wall().unwrap_or(now);
        let of_new = if self.by_series.is_empty() { self.first_view } else { last_view };
        let (mut starts, mut values) = (HashMap::new(), HashMap::new());
        if let Some(view) = view {
            each_rising_point(view, &mut |point| {
                let series = point.hash(Figure::Value);
                let value = match point.value {
                    PointValue::Number(value) => value,
                    PointValue::Histogram(times) => times.count() as f64,
                };
                // Some counters are a watched system's own, and start again when it does.
                let has_fallen = self.last_values.get(&series).is_some_and(|last| value < *last);
                let known = self.by_series.get(&series).and_then(|start| start.wall());
                starts.insert(series, if has_fallen || restarts(&point) { last_view } else { known.unwrap_or(of_new) });
                values.insert(series, value);
            });
        }
        self.last_values = values;
        let has_changed = starts != *self.by_series;
        if has_changed {
            self.by_series = Arc::new(starts);
        }
        has_changed || is_first
    }
}

#[test]
fn a_start_moves_only_when_its_counter_starts_again() {
    let at = |second: i64| Time::from_nanos((1_790_000_000 + second) * 1_000_000_000);
    let mut times = StartTimes::default();
    times.update(None, at(0), |_| false);
    // The gaps of each input, whether the counters restart, and the starts that follow.
    let steps: [(&[u64], bool, &[i64]); 7] = [
        (&[5], false, &[0]),
        (&[6, 1], false, &[0, 1]),
        (&[6, 1], false, &[0, 1]),
        (&[2, 1], false, &[3, 1]),
        (&[2], false, &[3]),
        (&[2, 1], false, &[3, 5]),
        (&[2, 1], true, &[6, 6]),
    ];
    for (second, (gaps, restarts, expected)) in (1..).zip(steps) {
        let input = |(gaps, name): (&u64, &str)| crate::input::InputHealth {
            name: name.into(),
            gaps: *gaps,
            ..Default::default()
        };
        let view = View { inputs: gaps.iter().zip(["a", "b"]).map(input).collect(), ..View::default() };
        times.update(Some(&view), at(second), |_| restarts);
        let mut starts = Vec::new();
        each_rising_point(&view, &mut |point| {
            starts.extend((point.name == "input_gaps_total").then(|| times.by_series[&point.hash(Figure::Value)]));
        });
        assert_eq!(starts, expected.iter().map(|second| at(*second)).collect::<Vec<_>>(), "at {second}");
    }
}
