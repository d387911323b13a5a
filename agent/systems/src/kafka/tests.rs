//! What takes minutes or days, and so cannot be shown with the real agent.

use std::time::Duration;

use lagline_core::{ErrorClass, Expectations, Freshness, PollMoment, Quality, Side, Time, Tracker, Update};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::backlog::{Bookmark, PartitionLog, Sighting};
use super::bisection::Bisection;
use super::sample::GroupSample;
use super::wire::*;
use super::{Groups, Kafka};
use crate::arrivals::assert_wait_is_never_early;
use crate::polling::{PollError, PolledSystem};
use crate::transcript::Transcript;

const START: i64 = 1_790_000_000;
const INTERVAL: usize = 10;

fn at(second: i64) -> Time {
    Time::from_nanos((START + second) * 1_000_000_000)
}

fn partition(index: usize) -> PartitionId {
    PartitionId { topic: "t".into(), index: index as i32 }
}

fn record(offset: i64, second: i64) -> Sighting {
    Sighting::Record { offset, stamp_ms: (START + second) * 1000, quality: Quality::Reported }
}

/// A partition's committed offset, its end, and what a look would show. `None` if it cannot be asked about.
type Seen = Option<(i64, i64, Sighting)>;

#[derive(Default)]
struct Watch {
    places: Vec<(PartitionLog, Option<Bookmark>)>,
    groups: Groups,
    tracker: Tracker,
    transcript: Transcript,
}

impl Watch {
    /// Returns the status, the cause's code and the findings.
    fn poll(&mut self, second: i64, partitions: &[Seen]) -> String {
        let (now, mut sample) = (at(second), GroupSample::default());
        self.places.resize_with(partitions.len(), Default::default);
        for (index, (seen, (log, bookmark))) in partitions.iter().zip(&mut self.places).enumerate() {
            let Some((committed, end, sighting)) = *seen else {
                sample.failure = Some(PollError::new(ErrorClass::Unreachable, "").into_failure(Side::Source, ""));
                continue;
            };
            log.observe(0, end, now, Duration::from_secs(25));
            let bookmark = bookmark.get_or_insert_with(|| Bookmark::new(Some(committed), log, now));
            bookmark.observe(Some(committed), log, now);
            if bookmark.needs_look(log) {
                bookmark.note(sighting, log, now);
            }
            sample.partitions.push(bookmark.sample(&partition(index), log, now));
        }
        self.take(second, sample)
    }

    /// An answer without the group's offsets. `None` once the group is forgotten.
    fn hear_empty_answer(&mut self, second: i64) -> Option<String> {
        let (_, topics) = self.groups.judged(at(second)).find(|(_, topics)| !topics.is_empty())?;
        let missing_topics = topics.iter().map(ToString::to_string).collect();
        Some(self.take(second, GroupSample { missing_topics, ..GroupSample::default() }))
    }

    fn take(&mut self, second: i64, sample: GroupSample) -> String {
        let now = at(second);
        let moment = PollMoment { system: Kafka::SYSTEM, now: Some(now), began: now, after_gap: false };
        let id = "g".parse().unwrap();
        self.tracker.update(&id, moment, |update| self.groups.observe(vec![sample], false, now, update)).unwrap();
        let found = self.groups.assess(Freshness::Fresh(now), &Expectations::default());
        self.transcript.note(second as u64, &found.opinion);
        let words = [Some(found.opinion.status.to_string()), found.opinion.cause.and_then(|cause| cause.code)];
        words.into_iter().flatten().chain(found.findings.into_iter().map(|it| it.code)).collect::<Vec<_>>().join(" ")
    }

    /// Polls for 20 minutes, and returns each change of what is said, with its second.
    fn changes(&mut self, partitions: impl Fn(i64) -> Vec<Seen>) -> String {
        let polls = (0..1200).step_by(INTERVAL).map(|second| (second, self.poll(second, &partitions(second))));
        let mut said: Vec<(i64, String)> = polls.collect();
        said.dedup_by(|a, b| a.1 == b.1);
        said.iter().map(|(second, words)| format!("{second} {words}")).collect::<Vec<_>>().join(", ")
    }
}

/// It gets a record each second, and the group has read those before `committed`.
fn busy(second: i64, committed: i64) -> Seen {
    Some((committed, second + 1, record(committed, committed)))
}

#[test]
fn each_history_gives_its_statuses() {
    type History = fn(i64) -> Vec<Seen>;
    #[rustfmt::skip]
    let cases: [(&str, History, &str); 9] = [
        ("a commit each minute", |s| vec![busy(s, s / 60 * 60)], "0 ok"),
        ("tasks that commit out of step",
            |s| [0, 10, 20, 30].map(|phase| busy(s, ((s + phase) / 60 * 60 - phase).max(0))).into(), "0 ok"),
        ("a commit each 3 minutes is learnt", |s| vec![busy(s, s / 180 * 180)],
            "0 ok, 100 stalled no_commit, 180 ok, 280 stalled no_commit, 360 ok"),
        ("one of two partitions hangs", |s| vec![busy(s, s), busy(s, s.min(300))],
            "0 ok, 340 falling_behind, 400 stalled no_commit"),
        ("half as fast as the producer", |s| vec![busy(s, s / 2)], "0 ok, 40 falling_behind"),
        ("a partition that cannot be seen is no stall",
            |s| vec![busy(s, s).filter(|_| !(100..600).contains(&s)), busy(s, s)], "0 ok, 100 unknown, 600 ok"),
        ("nor does it hide one", |s| vec![busy(s, s).filter(|_| s < 100), busy(s, s.min(300))],
            "0 ok, 100 unknown, 400 stalled no_commit"),
        ("a transaction hangs", |_| vec![Some((5, 9, Sighting::Clear { to: 5, is_held: true }))],
            "0 idle, 70 idle open_transaction, 910 stalled open_transaction open_transaction"),
        ("a record that came late in an outage has not waited for all of it",
            |s| vec![Some((i64::from(s > 610), i64::from(s > 0), record(0, 595))).filter(|_| !(10..600).contains(&s))],
            "0 idle, 10 unknown, 600 ok, 650 idle"),
    ];
    let mut watch = Watch::default();
    let said = cases.map(|(name, history, expected)| {
        watch = Watch { transcript: std::mem::take(&mut watch.transcript), ..Watch::default() };
        watch.transcript.begin(name);
        (name, watch.changes(history), expected)
    });
    let wrong: Vec<_> = said.iter().filter(|(_, said, expected)| said != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
    watch.transcript.assert_unchanged("group");
}

#[test]
fn a_stall_outlasts_a_restart() {
    let mut before = Watch::default();
    before.poll(0, &[busy(0, 0)]);
    let groups = rmp_serde::from_slice(&rmp_serde::to_vec_named(&before.groups).unwrap()).unwrap();
    assert_eq!(Watch { groups, ..Watch::default() }.poll(100, &[busy(100, 0)]), "stalled no_commit");
}

#[test]
fn a_group_that_vanishes_is_forgotten_after_a_minute_and_one_in_trouble_after_a_day() {
    for (committed, last_word, last_second) in [(100, "unknown", 160), (0, "stalled offsets_vanished", 86_500)] {
        let mut watch = Watch::default();
        watch.poll(0, &[busy(0, 0)]);
        watch.poll(100, &[busy(100, committed)]);
        watch.groups = rmp_serde::from_slice(&rmp_serde::to_vec_named(&watch.groups).unwrap()).unwrap();
        let said = (110..90_000).step_by(INTERVAL).map_while(|second| Some((watch.hear_empty_answer(second)?, second)));
        assert_eq!(said.last(), Some((last_word.to_owned(), last_second)));
    }
}

#[test]
fn trouble_whose_offsets_vanish_ends_once_the_work_has_moved_elsewhere() {
    for (is_another_group, state, is_remembered) in
        [(true, "Stable", false), (false, "Stable", false), (false, "Empty", true)]
    {
        let mut watch = Watch::default();
        watch.poll(0, &[busy(0, 0)]);
        watch.poll(100, &[busy(100, 0)]);
        let (log, id) = (PartitionLog::default(), PartitionId { topic: "other".into(), index: 0 });
        for second in (110..200).step_by(INTERVAL) {
            let mut elsewhere = Bookmark::new(Some(0), &log, at(second)).sample(&id, &log, at(second));
            elsewhere.has_moved = true;
            let (state, missing_topics) = (Some(state.to_owned()), vec!["t".to_owned()]);
            let mut samples = vec![GroupSample { state, missing_topics, ..GroupSample::default() }];
            samples.extend(is_another_group.then(|| GroupSample { name: "new".to_owned(), ..GroupSample::default() }));
            samples.last_mut().unwrap().partitions.push(elsewhere);
            let moment =
                PollMoment { system: Kafka::SYSTEM, now: Some(at(second)), began: at(second), after_gap: false };
            let observe = |update: &mut Update<'_>| watch.groups.observe(samples, false, at(second), update);
            watch.tracker.update(&"g".parse().unwrap(), moment, observe).unwrap();
        }
        assert_eq!(watch.groups.judged(at(200)).any(|(_, topics)| topics.contains("t")), is_remembered, "{state}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 64, failure_persistence: None, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    /// Each turn is two minutes in which the group hangs or keeps up, so many empty answers, and then a whole one.
    #[test]
    fn empty_answers_neither_end_a_stall_nor_begin_one(turns in vec((any::<bool>(), 0..=6_u32), 1..20)) {
        let (mut watch, mut second, mut committed) = (Watch::default(), 0, 0);
        for (hangs, empty_answers) in turns {
            for step in 0..=12 + empty_answers {
                second += INTERVAL as i64;
                committed = if hangs { committed } else { second };
                let said = match (12..12 + empty_answers).contains(&step) {
                    true => watch.hear_empty_answer(second),
                    false => Some(watch.poll(second, &[busy(second, committed)])),
                };
                prop_assert!(said.is_some(), "it is forgotten");
                prop_assert!(step < 11 || said.iter().all(|said| said.starts_with("stalled") == hangs), "{said:?}");
            }
        }
    }
}

#[test]
fn a_lower_bound_that_grows_is_no_trend() {
    let mut watch = Watch::default();
    // It works through a backlog that was there before the first poll, and whose stamps cannot be true.
    let polls = (0..60).step_by(INTERVAL).map(|second| watch.poll(second, &[Some((second, 999, record(second, 999)))]));
    assert_eq!(polls.collect::<Vec<_>>(), ["ok"; 6]);
    let lag = watch.groups.assess(Freshness::Fresh(at(50)), &Expectations::default()).opinion.lag;
    assert_eq!((lag.lag, lag.quality), (Some(Duration::from_secs(50)), Quality::LowerBound));
}

#[test]
fn a_commit_that_is_found_after_an_outage_shows_no_recovery() {
    let mut watch = Watch::default();
    let awaits = [(0, busy(0, 0)), (10, None), (200, busy(200, 5)), (210, busy(210, 5)), (220, busy(220, 220))].map(
        |(second, seen)| {
            watch.poll(second, &[seen]);
            watch.groups.assess(Freshness::Fresh(at(second)), &Expectations::default()).opinion.awaits_delivery
        },
    );
    assert_eq!(awaits[2..], [true, true, false]);
}

#[test]
fn a_partition_that_is_near_its_retention_is_looked_at_however_young() {
    let mut log = PartitionLog::default();
    let mut bookmark = Bookmark::new(Some(0), &log, at(0));
    for second in [0, 100] {
        log.observe(0, second, at(second), Duration::MAX);
        bookmark.observe(Some(second / 10), &log, at(second));
    }
    for (retention, is_urgent) in [(None, false), (Some(1000), false), (Some(120), true)] {
        log.retention = retention.map(Duration::from_secs);
        assert_eq!(bookmark.urgency(&log, at(100)) == Duration::MAX, is_urgent, "{retention:?}");
    }
}

#[test]
fn bisection_finds_the_stamp_or_a_later_one_that_it_calls_a_bound() {
    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..500 {
        let mut stamp = START * 1000;
        let next = |_| {
            stamp += [0, 1, 700, 60_000, 86_400_000][random.usize(..5)];
            stamp
        };
        let stamps: Vec<i64> = (0..40).map(next).collect();
        let wanted = random.usize(..stamps.len());
        let mut search = Bisection::new(wanted as i64, stamp + 3_600_000);
        while let Some(time) = search.question() {
            let first = (0..).zip(&stamps).find(|(_, stamp)| **stamp >= time);
            let (offset, &stamp_ms) = first.unwrap_or((-1, &-1));
            search.take(StampedOffset { stamp_ms, offset });
        }
        let Some(Sighting::Record { stamp_ms, quality, .. }) = search.sighting() else { panic!("{stamps:?}") };
        let is_bound = quality == Quality::LowerBound && stamp_ms > stamps[wanted];
        assert!(stamp_ms == stamps[wanted] || is_bound, "{wanted} of {stamps:?}");
    }
}

/// The bodies of each request and its reply.
pub(super) fn captured(name: &str) -> Vec<[Vec<u8>; 2]> {
    let folder = std::env::var("LAGLINE_TEST_CAPTURES").expect("LAGLINE_TEST_CAPTURES is not set: see .ci/");
    let text = std::fs::read_to_string(format!("{folder}/kafka/wire/{name}.json")).unwrap();
    let capture: serde_json::Value = serde_json::from_str(&text).unwrap();
    let body = |hex: &str, header: usize| {
        (header * 2..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
    };
    let frames = capture["frames"].as_array().unwrap().iter();
    frames
        .map(|it| [("request", 15), ("response", 4)].map(|(key, skip)| body(it[key].as_str().unwrap(), skip)))
        .collect()
}

/// Checks that the request is the captured one, and reads the reply.
pub(super) fn replayed<M: Message>(message: M, [request, reply]: &[Vec<u8>; 2]) -> M::Reply {
    const HEADER_BYTES: usize = 21;
    let version = *M::VERSIONS.end();
    assert_eq!(message.frame(version, 0).unwrap()[HEADER_BYTES..], *request, "{:?}", M::KEY);
    message.read_reply(version, 0, [&[0; 4], &reply[..]].concat().into()).unwrap()
}

#[test]
#[ignore = "needs the full captures"]
fn shared_a_real_broker_is_discovered() {
    let frames = captured("discovery");
    assert!(replayed(ApiVersions, &frames[0])[&(Fetch::KEY as i16)].contains(&11));
    let topology = replayed(ClusterMetadata { topics: Some(vec!["plain".into(), "absent".into()]) }, &frames[1]);
    assert_eq!(topology.topics["plain"], Ok([(0, 1)].into()));
    assert_eq!(topology.topics["absent"], Err(KafkaError::UNKNOWN_TOPIC));
    let coordinator = replayed(FindCoordinator { group: "connect-orders-sink".to_owned() }, &frames[2]);
    assert_eq!(topology.brokers, [(1, coordinator.unwrap())].into());
}

#[test]
fn wait_is_never_early() {
    assert_wait_is_never_early::<Kafka, _>(|| {
        let (mut log, mut bookmark) = (PartitionLog::default(), None);
        move |groups, found, update| {
            let (began, committed) = (update.moment.began, Some(found.committed.min(found.head) as i64));
            log.observe(0, found.head as i64, began, Duration::from_secs(25));
            let bookmark = bookmark.get_or_insert_with(|| Bookmark::new(committed, &log, began));
            bookmark.observe(committed, &log, began);
            let partitions = vec![bookmark.sample(&partition(0), &log, began)];
            groups.observe(vec![GroupSample { partitions, ..GroupSample::default() }], false, began, update);
        }
    });
}
