//! One log in several files, which may overlap. Its count is right, or it is inexact.

use std::ops::Range;

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::*;

const CONFIG: &str = r"
state_dir: state
inputs: {files: [{paths: ['*.log'], pipeline: p}]}
formats: [{name: mine, rules: [{regex: 'flushed table=(?<stream>\S+) rows=(?<count>\S+)', event: written}]}]
";

fn stamp(millisecond: u32) -> String {
    format!("2026-09-14T08:{:02}:{:02}.{:03}Z", millisecond / 60_000, millisecond / 1000 % 60, millisecond % 1000)
}

fn native(count: u32) -> String {
    format!(r#"{{"lagline":"written","stream":"s","count":{count}}}"#)
}

fn own(count: u32) -> String {
    format!("INFO flushed table=s rows={count}")
}

/// A line of one record for each tenth of a second.
fn timed(tenths: Range<u32>, text: fn(u32) -> String) -> String {
    tenths.map(|tenth| stamp(tenth * 100) + " " + &text(1) + "\n").collect()
}

fn count_and_exactness(pipeline: &Value) -> (u64, bool) {
    (pipeline["records"]["committed"].as_u64().unwrap(), pipeline["records"]["exact"] == true)
}

/// An inexact count must come with a warning and a finding.
fn analyze(files: &[String]) -> (u64, bool) {
    let folder = Agent::prepare(CONFIG);
    let mut command = lagline();
    command.current_dir(&folder.folder).args(["analyze", "--json", "--pipeline", "p", "--config", "config.yaml"]);
    for (name, file) in ('a'..).map(|name| format!("{name}.log")).zip(files) {
        append(&folder.path(&name), file);
        command.arg(name);
    }
    let output = command.output().unwrap();
    let pipeline = &json(&text(&output.stdout))["pipelines"][0];
    let says_why = text(&output.stderr).contains("twice") && pipeline["findings"].to_string().contains("export_flawed");
    assert_eq!(pipeline["records"]["exact"], !says_why, "{}", text(&output.stderr));
    count_and_exactness(pipeline)
}

/// A random log, and random pieces that cover it.
struct CutLog {
    files: Vec<String>,
    records: u64,
    /// The pieces only adjoin, and each line has a time of its own.
    is_provable: bool,
}

impl CutLog {
    fn new(seed: u64, may_reverse: bool) -> CutLog {
        let mut random = fastrand::Rng::with_seed(seed);
        let [has_times, may_overlap, is_coarse] =
            [!seed.is_multiple_of(3), !(seed / 3).is_multiple_of(3), random.u8(..4) == 0];
        let text = [native, own][random.usize(..2)];
        let (most, pace) =
            ([1, 3, 1000][random.usize(..3)], if is_coarse { 1000 } else { [1, 250][random.usize(..2)] });
        let (mut millisecond, mut records, least_step) = (0, 0, u32::from(!may_overlap));
        let line = |_| {
            let count = random.u32(1..=most);
            millisecond += random.u32(least_step..4) * pace;
            records += u64::from(count);
            let time = if is_coarse { stamp(millisecond).replace(".000", "") } else { stamp(millisecond) };
            if has_times { format!("{time} {}\n", text(count)) } else { text(count) + "\n" }
        };
        let lines: Vec<String> = (0..80).map(line).collect();
        let (mut files, mut end) = (Vec::new(), 0);
        while end < lines.len() {
            let back = if may_overlap { [0, 1, 2, 30, 80][random.usize(..5)] } else { 0 };
            let start = end - random.usize(..=back.min(end));
            let stop = random.usize(start + 1..=lines.len());
            let mut piece = lines[start..stop].to_vec();
            if may_reverse && has_times && random.u8(..4) == 0 {
                piece.reverse();
            }
            files.push(piece.concat());
            end = end.max(stop);
        }
        random.shuffle(&mut files);
        CutLog { files, records, is_provable: has_times && !may_overlap }
    }

    #[track_caller]
    fn check(&self, seed: u64, (count, is_exact): (u64, bool)) {
        assert!(
            if is_exact { count == self.records } else { count >= self.records },
            "seed {seed}: {count} {is_exact}"
        );
        assert!(is_exact || !self.is_provable, "seed {seed} is inexact");
    }
}

fn seeds(usual: u64) -> Range<u64> {
    0..std::env::var("MODEL_SEEDS").map_or(usual, |seeds| seeds.parse().unwrap())
}

#[test]
fn a_log_that_is_cut_at_random_is_analyzed_right_or_inexactly() {
    for seed in seeds(54) {
        let log = CutLog::new(seed, true);
        log.check(seed, analyze(&log.files));
    }
}

#[test]
fn a_log_that_is_cut_at_random_is_followed_right_or_inexactly() {
    let logs: Vec<(u64, CutLog)> = seeds(90).map(|seed| (seed, CutLog::new(seed, false))).collect();
    let inputs =
        logs.iter().map(|(seed, _)| json!({"paths": [format!("{seed}/*.log")], "pipeline": format!("p{seed}")}));
    let files = format!("{{files: {}}}", json!(Vec::from_iter(inputs)));
    let mut agent = Agent::prepare(&CONFIG.replace("{files: [{paths: ['*.log'], pipeline: p}]}", &files));
    // Half of the files come after a restart.
    for half in 0..2 {
        agent.process = None;
        let mut lines = 0;
        for (seed, log) in &logs {
            std::fs::create_dir_all(agent.path(&seed.to_string())).unwrap();
            for (index, (name, file)) in ('a'..).zip(&log.files).enumerate().filter(|(index, _)| index % 2 <= half) {
                lines += file.lines().count() as u64;
                if index % 2 == half {
                    append(&agent.path(&format!("{seed}/{name}.log")), file);
                }
            }
        }
        agent.launch();
        agent.await_metric("input_lines_total", "", lines);
    }
    let report = agent.report();
    for (seed, log) in &logs {
        let mut pipelines = report["pipelines"].as_array().unwrap().iter();
        log.check(*seed, count_and_exactness(pipelines.find(|it| it["name"] == format!("p{seed}")).unwrap()));
    }
}

#[test]
fn equal_lines_of_two_workers_are_never_left_out() {
    let mut random = fastrand::Rng::with_seed(1);
    let line = |millisecond: u32| stamp(millisecond) + " " + &native(1) + "\n";
    // A line lands a little after its time.
    let mut landings: Vec<(u32, u32)> = (2..3000).map(|nth| (nth / 2 * 10 + random.u32(..15), nth / 2)).collect();
    landings.sort_unstable();
    assert_eq!(analyze(&[landings.iter().map(|(_, time)| line(*time)).collect()]), (2998, false));
    assert_eq!(analyze(&[(0..2000).map(line).collect(), (0..2000).step_by(100).map(line).collect()]), (2020, false));
}

#[test]
fn an_overlap_with_a_file_too_large_to_hold_is_inexact() {
    let large = timed(0..300, native).replace('\n', &(" ".repeat(30_000) + "\n"));
    assert_eq!(analyze(&[large.clone(), timed(100..102, native)]), (302, false));
    assert_eq!(analyze(&[large.clone() + &timed(298..310, native)]), (312, false));
    assert_eq!(analyze(&[timed(300..301, native), timed(301..310, native)]), (10, true));
    assert_eq!(analyze(&[large, timed(300..310, native)]), (310, true));
}

#[test]
fn repeats_of_a_users_format_are_noticed_in_another_order_form_or_zone() {
    let log = timed(0..50, own);
    let backwards: String = timed(30..50, own).lines().rev().flat_map(|line| [line, "\n"]).collect();
    assert_eq!(analyze(&[log.clone() + &backwards]), (70, false));
    let local = log.replace("T08", " 10").replace('Z', "");
    let record = |line: &str| json!({"time": line[..24].replace('Z', "4Z"), "pod": "a", "message": line[25..]});
    let stamped_later = log.replace("00Z", "07Z").lines().map(|line| record(line).to_string() + "\n").collect();
    for other in [local, stamped_later] {
        assert_eq!(analyze(&[log.clone(), other]), (100, false));
    }
}

#[test]
fn a_followed_copy_is_inexact_and_two_workers_are_so_only_while_they_look_alike() {
    let agent = Agent::start(CONFIG);
    let add = |name: &str, lines: String, expected: (u64, bool)| {
        append(&agent.path(name), lines);
        agent.await_metric("records_committed_total", "", expected.0);
        let pipeline = agent.pipeline("p");
        assert_eq!(count_and_exactness(&pipeline), expected, "{name}");
        assert_eq!(pipeline["findings"].to_string().contains("may repeat lines of"), !expected.1);
    };
    add("one.log", timed(0..100, native), (100, true));
    add("two.log", timed(10..12, native), (102, false));
    add("two.log", timed(13..100, |_| native(2)), (276, true));
    add("copy.log", timed(11..15, native), (280, false));
}
