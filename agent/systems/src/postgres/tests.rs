use std::collections::BTreeMap;
use std::time::Duration;

use lagline_core::{Assessment, Expectations, Time, Tracker};

use super::Postgres;
use super::sample::{Reply, ServerSample, SlotSample, SlotState};
use super::state::{Share, Slots};
use crate::arrivals::assert_wait_is_never_early;
use crate::polling::{PollStamp, PolledSystem, SystemStates};
use crate::transcript::Transcript;

const START: i64 = 1_790_000_000;

/// What a poll would find at each second, or `None` if it would fail.
type History = fn(u64) -> Option<(u64, SlotSample)>;

/// The assessment at each poll, with its second.
fn watch(seconds: u64, interval: u64, history: History) -> Vec<(u64, Assessment)> {
    let mut tracker = Tracker::default();
    let mut all = SystemStates::<Slots>::default();
    let id = "p".parse().unwrap();
    let poll = |second: u64| {
        let now = Some(Time::from_nanos((START + second as i64) * 1_000_000_000));
        let stamp = PollStamp::instant(Postgres::SYSTEM, now, Duration::from_secs(3 * interval));
        let mut states = all.of_input("db", &mut tracker, stamp);
        match history(second) {
            Some((head, slot)) => {
                let server = ServerSample { head, sees_activity: true, ..ServerSample::default() };
                let share = Share { slots: vec![&slot], ..Share::default() };
                states
                    .update(&id, |slots, update| slots.observe("db", server, &share, &BTreeMap::new(), update))
                    .unwrap();
            }
            None => states.fail(&id),
        }
        let (_, slots, at, _) = all.iter(now).next().unwrap();
        (second, slots.assess(at, &Expectations::default()))
    };
    (0..=seconds).step_by(interval as usize).map(poll).collect()
}

fn last(seconds: u64, history: History) -> Assessment {
    watch(seconds, 1, history).pop().unwrap().1
}

fn transcribe(transcript: &mut Transcript, case: &str, polls: &[(u64, Assessment)]) {
    transcript.begin(case);
    polls.iter().for_each(|(second, poll)| transcript.note(*second, &poll.opinion));
}

fn summary(assessment: &Assessment) -> String {
    let status = &assessment.opinion;
    let lag = status.lag.lag.map_or("-".to_owned(), |lag| format!("{:.0}", lag.as_secs_f64()));
    let mut words = vec![status.status.to_string(), status.lag.quality.to_string(), lag];
    words.extend(assessment.opinion.cause.iter().flat_map(|cause| cause.code.clone()));
    words.extend(assessment.findings.iter().map(|finding| finding.code.clone()));
    words.join(" ")
}

/// The statuses in their order, from the second `from` on.
fn statuses(polls: &[(u64, Assessment)], from: u64) -> String {
    let mut each: Vec<&str> =
        polls.iter().filter(|(second, _)| *second >= from).map(|(_, poll)| poll.opinion.status.as_str()).collect();
    each.dedup();
    each.join(" ")
}

/// The head under steady writes.
fn load(second: u64) -> u64 {
    1000 + 176 * second
}

/// The last second at which something that happens every `period` did.
fn every(period: u64, second: u64) -> u64 {
    second - second % period
}

/// A connected consumer whose replies the role may not see.
fn unseen(confirmed: u64) -> SlotSample {
    SlotSample { name: "s".into(), active: true, confirmed: Some(confirmed), ..SlotSample::default() }
}

fn away(confirmed: u64) -> SlotSample {
    SlotSample { active: false, ..unseen(confirmed) }
}

fn replying(confirmed: u64, received: u64, stamp: u64) -> SlotSample {
    SlotSample { reply: Some(Reply { sender: 1, stamp: Some(stamp), received: Some(received) }), ..unseen(confirmed) }
}

/// It sends no time, and reports as received only what it confirms.
fn powersync(confirmed: u64) -> SlotSample {
    SlotSample { reply: Some(Reply { sender: 1, stamp: None, received: Some(confirmed) }), ..unseen(confirmed) }
}

fn copying(confirmed: u64) -> SlotSample {
    SlotSample { has_snapshot_reader: true, ..away(confirmed) }
}

/// It connects for 4 seconds in every 10, receives everything, and confirms nothing.
fn crashing(second: u64) -> Option<(u64, SlotSample)> {
    let reply = Reply { sender: second as u32 / 10, stamp: Some(second), received: Some(load(second)) };
    Some((load(second), if second % 10 < 4 { SlotSample { reply: Some(reply), ..unseen(5) } } else { away(5) }))
}

#[test]
#[rustfmt::skip]
fn the_rule_tells_idle_from_stuck() {
    let cases: &[(&str, u64, History, &str)] = &[
        ("idle", 100, |t| Some((5, replying(5, 5, every(10, t)))), "idle interpolated 0"),
        ("always one write behind", 100, |t| Some((load(t + 1), unseen(load(t)))), "ok interpolated 0"),
        ("always a minute behind", 400, |t| Some((load(t + 60), unseen(load(t)))), "ok interpolated 59"),
        ("one write after a quiet hour", 3620, |t| Some((if t > 3600 { 9000 } else { 5 }, unseen(5))), "ok interpolated 20"),
        ("48 bytes are a stall", 100, |t| Some((if t > 50 { 53 } else { 5 }, unseen(5))), "stalled interpolated 50 unconfirmed_wal"),
        ("a long stall keeps its start", 3000, |t| Some((load(t), away(load(t.min(100))))), "stalled interpolated 2900 consumer_absent"),
        ("behind from the first poll", 40, |_| Some((99, away(5))), "stalled lower_bound 40 consumer_absent"),
        ("written while polls failed", 905, |t| (!(10..900).contains(&t)).then(|| (if t < 10 { 5 } else { 99 }, unseen(5))), "ok lower_bound 5"),
        ("the last poll failed", 10, |t| (t < 10).then(|| (5, unseen(5))), "unknown unknown -"),
        ("lost", 5, |_| Some((99, SlotSample { state: SlotState::Lost, ..away(5) })), "failed unknown - slot_lost"),
        ("caught up, with no consumer", 5, |_| Some((5, away(5))), "silent interpolated 0 consumer_absent"),
        ("frozen, with no writes", 60, |t| Some((5, replying(5, 5, t.min(20)))), "silent interpolated 0 no_reply"),
        ("frozen under a load", 60, |t| Some((load(t), replying(load(t.min(20)), load(t.min(20)), t.min(20)))), "stalled interpolated 40 no_reply unconfirmed_wal"),
        ("frozen, and dropped by the server", 120, |t| Some((load(t), if t > 80 { away(load(20)) } else { replying(load(t.min(20)), load(t.min(20)), t.min(20)) })), "stalled interpolated 100 no_reply"),
        ("PowerSync frozen under a load", 60, |t| Some((load(t), powersync(load(t.min(20))))), "stalled interpolated 40 unconfirmed_wal"),
        ("it replies, but has stopped reading", 60, |t| Some((load(t), replying(load(0), load(t.min(20)), t))), "stalled lower_bound 40 unconfirmed_wal"),
        ("idle Debezium", 600, |t| Some((99, replying(5, 99, every(10, t)))), "unknown unknown - unconfirmed_wal"),
        ("idle Debezium beside a busy database", 607, |t| Some((load(t), replying(5, load(every(10, t)), every(10, t)))), "unknown unknown - unconfirmed_wal"),
        ("idle Debezium, frozen", 640, |t| Some((99, replying(5, 99, t.min(600)))), "silent unknown - no_reply unconfirmed_wal"),
        ("idle Debezium, stopped before writes", 640, |t| Some((load(t), if t > 600 { away(5) } else { replying(5, load(t), t) })), "stalled lower_bound 40 consumer_absent"),
        ("a first snapshot", 600, |t| Some((load(t), copying(load(0)))), "unknown unknown -"),
        ("a first snapshot that died", 200, |t| Some((load(t), if t < 100 { copying(load(0)) } else { away(load(0)) })), "stalled interpolated 200 consumer_absent"),
        ("somebody else's snapshot", 100, |t| Some((load(t), if t < 10 { powersync(load(t)) } else { copying(load(9)) })), "stalled interpolated 91 consumer_absent"),
    ];
    let mut transcript = Transcript::default();
    for (case, seconds, history, expected) in cases {
        let polls = watch(*seconds, 1, *history);
        transcribe(&mut transcript, case, &polls);
        assert_eq!(summary(&polls.last().unwrap().1), *expected, "{case}");
    }
    transcript.assert_unchanged("slot");
}

#[test]
#[rustfmt::skip]
fn a_steady_healthy_load_is_one_status_and_no_lag() {
    // Each with the second by which its rhythm is known.
    let cases: &[(&str, u64, History)] = &[
        ("a subscriber, at the head by chance", 90, |t| Some((load(t), replying(load(t) - t % 7 % 2, load(t), t)))),
        ("PowerSync", 90, |t| Some((load(t), powersync(load(every(10, t)) - 1)))),
        ("pgjdbc", 90, |t| Some((load(t), replying(load(every(10, t)) - 9, load(every(10, t)) - 1, every(10, t))))),
        ("Debezium, which confirms each minute", 180, |t| Some((load(t), replying(load(every(60, t)) - 9, load(every(10, t)), every(10, t))))),
        ("the same, with its replies hidden", 180, |t| Some((load(t), unseen(load(every(60, t)) - 9)))),
    ];
    for (case, from, history) in cases {
        for interval in [1, 3, 5, 30] {
            let polls = watch(900, interval, *history);
            assert_eq!(statuses(&polls, *from), "ok", "{case}, polled every {interval}s");
            for (second, poll) in polls.iter().filter(|(second, _)| second >= from) {
                let lag = poll.opinion.lag.lag.unwrap();
                assert!(lag < Duration::from_secs(1), "{case}, polled every {interval}s: {lag:?} at {second}s");
            }
        }
    }
}

#[test]
#[rustfmt::skip]
fn a_status_changes_only_when_the_facts_do() {
    let cases: &[(&str, u64, History, &str)] = &[
        ("a crash loop", 40, crashing, "stalled"),
        ("a freeze and its end", 10, |t| { let at = if (100..300).contains(&t) { 100 } else { t }; Some((load(t), replying(load(at) - 1, load(at), at))) }, "ok stalled ok"),
        ("reading at half the speed", 100, |t| Some((load(t), replying(load(every(60, t) / 2), load(t / 2), t))), "falling_behind"),
        ("a snapshot, then streaming", 0, |t| Some((load(t), match t { ..200 => copying(load(0)), 200..205 => away(load(0)), _ => replying(load(t) - 1, load(t), t) })), "unknown ok"),
        ("a backlog is worked off after a reconnection", 40, |t| Some((load(t), match t {
            ..10 => replying(load(t), load(t), t),
            10..500 => away(load(9)),
            _ => SlotSample { reply: Some(Reply { sender: 2, stamp: Some(t), received: Some(load(3 * t - 1490)) }), ..unseen(load(3 * t - 1490)) },
        })), "silent stalled ok catching_up"),
        ("an idle Debezium restarts", 100, |t| Some((load(t), match t {
            ..300 => replying(5, load(t), t),
            300..305 => away(5),
            _ => SlotSample { reply: Some(Reply { sender: 2, stamp: Some(t), received: Some(load(t)) }), ..unseen(5) },
        })), "unknown silent unknown"),
    ];
    let mut transcript = Transcript::default();
    for (case, from, history, expected) in cases {
        let polls = watch(600, 5, *history);
        transcribe(&mut transcript, case, &polls);
        assert_eq!(statuses(&watch(600, 1, *history), *from), *expected, "{case}");
    }
    transcript.assert_unchanged("slot_changes");
}

#[test]
fn only_a_reply_that_was_seen_to_change_proves_life() {
    let cases: [(History, bool); 4] = [
        (|t| Some((5, replying(5, 5, every(10, t)))), true),
        (|_| Some((5, replying(5, 5, 0))), false),
        (|_| Some((5, powersync(5))), false),
        (|_| Some((5, unseen(5))), false),
    ];
    for (history, is_proven) in cases {
        let status = last(20, history).opinion;
        assert_eq!((status.basis.consumer, status.reason.contains("unverified")), (is_proven, !is_proven));
    }
}

#[test]
fn a_crash_loop_has_one_cause_wherever_a_poll_falls_in_it() {
    let loops: [History; 3] = [
        crashing,
        // No poll comes late enough in a connection to see its first reply.
        |t| Some((load(t), if t % 60 < 25 { unseen(5) } else { away(5) })),
        |t| {
            Some((
                load(t),
                if t % 50 < 5 {
                    crashing(t - t % 10)?.1
                } else if t % 50 > 30 {
                    unseen(5)
                } else {
                    away(5)
                },
            ))
        },
    ];
    for history in loops {
        for (second, poll) in watch(400, 5, history).iter().filter(|(second, _)| *second >= 40) {
            assert!(summary(poll).starts_with("stalled") && summary(poll).contains("consumer_absent"), "at {second}s");
        }
    }
}

#[test]
fn wait_is_never_early() {
    assert_wait_is_never_early::<Postgres, _>(|| {
        |slots, found, update| {
            let server = ServerSample { head: load(found.head), sees_activity: true, ..ServerSample::default() };
            let slot = replying(load(found.committed), load(found.received), 0);
            slots.observe("db", server, &Share { slots: vec![&slot], ..Share::default() }, &BTreeMap::new(), update);
        }
    });
}
