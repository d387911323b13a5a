//! Random writes, rotations, truncations and crashes must give what an uninterrupted reading does.

use lagline_core::{Clock, Input, Naming, Source, Tracker};
use lagline_systems::util::scalar::Parsed;

use super::testing::RotatingWriter;
use super::*;
use crate::config::FileInput;

/// A log whose result depends on every line and on their order, with long lines in interleaved CRI pieces.
fn log(random: &mut fastrand::Rng) -> Vec<u8> {
    let mut text = String::new();
    for n in 0..150 {
        let stamp = format!("2026-01-01T00:00:00.{n:03}Z");
        let event = match n % 3 {
            0 => format!(
                r#"{{"lagline":"records","pipeline":"p","stream":"s{}","count":{}}}"#,
                n % 2,
                random.u32(1..1_000_000)
            ),
            1 => format!(r#"{{"lagline":"checkpoint","pipeline":"p","id":{n}}}"#),
            _ => format!(r#"{{"lagline":"commit","pipeline":"p","id":{}}}"#, n - 1),
        };
        let (first, rest) = event.split_at(random.usize(1..event.len()));
        let between = r#"{"lagline":"error","pipeline":"p"}"#;
        text += &match random.u8(..3) {
            0 => format!("{stamp} stdout P {first}\n{stamp} stderr F {between}\n{stamp} stdout F {rest}\n"),
            _ => format!("{stamp} stdout F {event}\n"),
        };
    }
    text.into_bytes()
}

fn outcome(tracker: &Tracker) -> String {
    let view = tracker.views().remove(0);
    format!("{:?} {:?} {:?} {:?}", view.streams, view.checkpoints, view.errors, view.findings)
}

fn check(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let folder = tempfile::tempdir().unwrap();
    let log = log(&mut random);
    let mut writer = RotatingWriter::new(folder.path().join("a.log"));
    let pattern = writer.path(if random.bool() { "" } else { "*" });
    let inputs = [FileInput {
        paths: vec![pattern.to_str().unwrap().parse().unwrap()],
        format: Parsed::default(),
        pipeline: None,
    }];
    let mut agent = (Tailer::default(), Tracker::default());
    let mut snapshot = rmp_serde::to_vec_named(&agent).unwrap();
    let poll = |(tailer, tracker): &mut (Tailer, Tracker), turns: usize| {
        tailer.scan(&Selection::of_files(&inputs), &[], 10, tracker);
        tailer.wake();
        (0..turns).all(|_| tailer.turn(tracker));
    };
    let mut unwritten = &log[..];
    while !unwritten.is_empty() {
        match random.u8(..12) {
            0..4 => {
                // Long enough to hold a timestamp: files with the very same bytes are the same file.
                let (bytes, rest) = unwritten.split_at(random.usize(150..900).min(unwritten.len()));
                writer.write(&writer.path(""), bytes);
                unwritten = rest;
            }
            4 => writer.rotate(false),
            5 => writer.rotate(true),
            6 => writer.compress(random.usize(1..4)),
            7 | 8 => poll(&mut agent, random.usize(1..4)),
            9 | 10 => snapshot = rmp_serde::to_vec_named(&agent).unwrap(),
            _ => agent = rmp_serde::from_slice(&snapshot).unwrap(),
        }
    }
    (0..3).for_each(|_| poll(&mut agent, usize::MAX));
    let mut uninterrupted = Tracker::default();
    uninterrupted.read(&mut Source::new(0, Naming::default()), Input::Bytes(&log), Clock::Replay);
    assert_eq!(outcome(&agent.1), outcome(&uninterrupted), "seed {seed}");
    assert_eq!(agent.0.health()[0].gaps, 0, "seed {seed}");
}

/// A link to nothing stands for a file that gzip removes between each listing and the opening.
#[test]
fn a_rotation_that_is_listed_but_gone_is_read_from_its_archive() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = RotatingWriter::new(folder.path().join("a.log"));
    for (ending, count) in [(".2", 1), (".1", 10), ("", 100)] {
        writer.write(&writer.path(ending), format!("{{\"lagline\":\"written\",\"count\":{count}}}\n").as_bytes());
    }
    writer.compress(1);
    std::os::unix::fs::symlink("gone", writer.path(".1")).unwrap();
    let paths = vec![writer.path("").to_str().unwrap().parse().unwrap()];
    let inputs = [FileInput { paths, format: Parsed::default(), pipeline: None }];
    let (mut tailer, mut tracker) = (Tailer::default(), Tracker::default());
    tailer.scan(&Selection::of_files(&inputs), &[], 10, &mut tracker);
    while tailer.turn(&mut tracker) {}
    assert_eq!(tracker.views()[0].records.committed, Some(111));
}

#[test]
fn every_line_counts_once_and_in_order() {
    (0..std::env::var("MODEL_SEEDS").map_or(40, |seeds| seeds.parse().unwrap())).for_each(check);
}

#[test]
#[ignore = "is slow without optimisation"]
fn every_line_counts_once_and_in_order_in_many_more_histories() {
    (40..200).for_each(check);
}
