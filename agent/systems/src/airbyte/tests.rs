use std::time::Duration;

use lagline_core::{Expectations, Freshness, Limits, Settings, Time, Tracker};

use super::Airbyte;
use super::platform::Platform;
use super::state::Connection;
use crate::polling::{PollStamp, PolledSystem, SystemStates};

#[test]
fn the_totals_are_the_platforms_whenever_it_is_polled_and_whatever_the_stream_limit() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut tracker, mut all) = (Tracker::default(), SystemStates::<Connection>::default());
        let mut platform = Platform::default();
        for second in 0..40 {
            tracker.settings =
                Settings { limits: Limits { streams: random.usize(1..8), ..Limits::default() }, ..Settings::default() };
            let now = Time::UNKNOWN.plus(Duration::from_secs(1_790_000_000 + second));
            let stamp = PollStamp::instant(Airbyte::SYSTEM, Some(now), Duration::from_secs(9));
            let jobs = platform.reports();
            let observe = |state: &mut Connection, update: &mut lagline_core::Update<'_>| {
                state.observe(&jobs, false, update);
                state.assess(Freshness::Fresh(now), &Expectations::default())
            };
            let found = all.of_input("a", &mut tracker, stamp).update(&"p".parse().unwrap(), observe).unwrap();
            let (records, runs) = (found.counts.unwrap().0, found.runs.unwrap().runs);
            let [emitted, committed, rest @ ..] =
                [records.emitted, records.committed, records.pending, records.dropped, records.abandoned]
                    .map(Option::unwrap_or_default);
            let expected = (platform.emitted, platform.committed, platform.attempts_ended);
            assert_eq!((emitted, committed, runs.completed + runs.failed), expected, "seed {seed}");
            assert_eq!(emitted, committed + rest.iter().sum::<u64>(), "seed {seed}");
            (0..random.u8(..4)).for_each(|_| platform.step(&mut random));
        }
    }
}
