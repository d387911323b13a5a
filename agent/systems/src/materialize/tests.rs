use std::time::Duration;

use lagline_core::{Expectations, Time, Tracker};

use super::Materialize;
use super::state::{ObjectSample, ReplicaCount, Subject};
use crate::polling::{PollStamp, PolledSystem, SystemStates};
use crate::transcript::Transcript;

/// The lag in seconds and each replica's count, at each second.
type History = fn(u64) -> (u64, Vec<u64>);

/// The statuses in their order, and the last count, over ten minutes of polls.
fn watch(interval: u64, history: History, transcript: &mut Transcript) -> (String, u64) {
    let mut tracker = Tracker::default();
    let mut all = SystemStates::<Subject>::default();
    let id = "p".parse().unwrap();
    let mut statuses = Vec::new();
    let mut total = 0;
    for second in (0..=600).step_by(interval as usize) {
        let now = Some(Time::from_nanos((1_790_000_000 + second as i64) * 1_000_000_000));
        let stamp = PollStamp::instant(Materialize::SYSTEM, now, Duration::from_secs(3 * interval));
        let (lag, counts) = history(second);
        let replica = |(index, committed): (usize, u64)| (index.to_string(), ReplicaCount { committed, bytes: None });
        let sample = ObjectSample {
            replicas: counts.into_iter().enumerate().map(replica).collect(),
            lag: Some(Duration::from_secs(lag)),
            ..ObjectSample::default()
        };
        all.of_input("mz", &mut tracker, stamp).update(&id, |it, update| it.observe(&sample, update)).unwrap();
        let (_, subject, at, _) = all.iter(now).next().unwrap();
        let assessment = subject.assess(at, &Expectations::default());
        transcript.note(second, &assessment.opinion);
        statuses.push(assessment.opinion.status.as_str());
        total = assessment.counts.unwrap().0.committed.unwrap();
    }
    statuses.dedup();
    (statuses.join(" "), total)
}

#[test]
#[rustfmt::skip]
fn figures_that_are_written_once_a_minute_give_a_steady_status() {
    let cases: &[(&str, History, &str, u64)] = &[
        ("busy", |t| (1, vec![100 + t / 60 * 6000]), "ok", 60_100),
        ("idle", |_| (1, vec![100]), "ok idle", 100),
        ("resized, with the old row left", |t| (1, if t > 40 { vec![1_000_000, (t - 40) * 100] } else { vec![1_000_000] }), "ok", 1_056_000),
        ("a second replica joins", |t| (1, if t > 300 { vec![t * 100, (t - 300) * 100] } else { vec![t * 100] }), "ok", 60_000),
    ];
    let mut transcript = Transcript::default();
    for (case, history, statuses, total) in cases {
        for interval in [5, 30] {
            transcript.begin(&format!("{case}, polled every {interval}s"));
            assert_eq!(watch(interval, *history, &mut transcript), ((*statuses).to_owned(), *total), "{case}, polled every {interval}s");
        }
    }
    transcript.begin("frozen");
    let (frozen, _) = watch(30, |t| (600 + t / 60 * 60, vec![500]), &mut transcript);
    assert!(frozen.ends_with("stalled") && frozen.matches("stalled").count() == 1, "{frozen}");
    transcript.assert_unchanged("materialize");
}
