use super::*;
use crate::transcript::Transcript;

/// The connections that a poll finds at each second, each as its process id, its positions and when it last replied.
type History = fn(u64) -> Vec<(u32, [u64; 4], u64)>;

/// The head rises by 1,000 bytes a second.
fn at(second: u64) -> u64 {
    1000 * second
}

fn after(seconds: u64, history: History, transcript: &mut Transcript) -> String {
    let time = |second: u64| Time::from_nanos((1_790_000_000 + second as i64) * 1_000_000_000);
    let mut standby = Standby::default();
    for second in (0..=seconds).step_by(5) {
        let sample = |(sender, positions, replied): (u32, [u64; 4], u64)| {
            let reply_time = Some(replied.to_string());
            let connection =
                SenderSample { sender, positions: positions.map(Some), reply_time, ..SenderSample::default() };
            StandbySample { connection: Some(connection), ..StandbySample::default() }
        };
        let found: Vec<_> = history(second).into_iter().map(sample).collect();
        standby.observe("s", &found.iter().collect::<Vec<_>>(), at(second), time(second), second > 0);
        let status = standby.opinion("s", time(second), &Expectations::default());
        transcript.note(second, &status);
    }
    let status = standby.opinion("s", time(seconds), &Expectations::default());
    let lag = status.lag.lag.map_or("-".to_owned(), |lag| format!("{:.0}", lag.as_secs_f64()));
    let verdict = standby.bottleneck("s").map_or(Verdict::Unknown, |found| found.verdict);
    format!("{} {lag} {verdict} {}", status.status, status.cause.and_then(|cause| cause.code).unwrap_or_default())
}

#[test]
fn the_leg_that_holds_the_lag_is_named() {
    let cases: [(History, &str); 8] = [
        (|s| vec![(1, [at(s); 4], s)], "ok 0 none "),
        (|s| vec![(1, [at(s), at(s), at(s), at(s.min(200))], s)], "stalled 100 storage replay_stuck"),
        (|s| vec![(1, [at(s), at(s), at(s.min(200)), at(s.min(200))], s)], "stalled 100 storage flush_stuck"),
        (|s| vec![(1, [at(s.min(200)); 4], s)], "stalled 100 source sender_stuck"),
        (
            |s| vec![(1, [at(s.min(210)), at(s.min(200)), at(s.min(200)), at(s.min(200))], s.min(200))],
            "stalled 100 source no_reply",
        ),
        (|s| vec![(1, [at(s), at(s), at(s), at(s / 2)], s)], "falling_behind 150 storage "),
        (|s| vec![(1, [at(s), at(s / 2), at(s / 2), at(s / 2)], s)], "falling_behind 150 source "),
        (|s| (s <= 200).then_some((1, [at(s); 4], s)).into_iter().collect(), "stalled 100 unknown standby_absent"),
    ];
    let mut transcript = Transcript::default();
    for (history, expected) in cases {
        transcript.begin(expected.trim());
        assert_eq!(after(300, history, &mut transcript), expected);
    }
    transcript.assert_unchanged("standby");
}

#[test]
fn one_of_two_that_share_a_name_is_missed_and_a_reconnection_is_not_two() {
    let leaves: History = |s| (1..=if s <= 200 { 2 } else { 1 }).map(|pid| (pid, [at(s); 4], s)).collect();
    assert_eq!(after(300, leaves, &mut Transcript::default()), "silent - none standby_absent");
    let reconnects: History = |s| {
        [(1, 0..200), (2, 140..999)]
            .into_iter()
            .filter(|(_, during)| during.contains(&s))
            .map(|(pid, _)| (pid, [at(s); 4], s))
            .collect()
    };
    assert_eq!(after(300, reconnects, &mut Transcript::default()), "ok 0 none ");
}

#[test]
fn one_that_leaves_before_its_first_reply_is_missed_and_an_archiver_is_not() {
    let (mute, archiving, replaying) = ([Some(9), None, None, None], [Some(9), Some(9), None, None], [Some(9); 4]);
    let cases: [(&[[Option<u64>; 4]], bool); 5] = [
        (&[mute], true),
        (&[mute, replaying], true),
        (&[archiving], false),
        (&[mute, archiving], false),
        (&[replaying, archiving], true),
    ];
    let now = Time::from_nanos(1_790_000_000_000_000_000);
    for (polls, is_missed) in cases {
        let mut standby = Standby::default();
        for &positions in polls {
            let connection = Some(SenderSample { positions, ..SenderSample::default() });
            standby.observe("s", &[&StandbySample { connection, ..StandbySample::default() }], 9, now, true);
        }
        standby.observe("s", &[], 9, now, true);
        assert_eq!(standby.note_missing(false, now), is_missed, "{polls:?}");
    }
}
