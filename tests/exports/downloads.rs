//! Downloads of one log that overlap, and logs that only look as if they did.

use serde_json::json;

use super::{ONE, analyze, cell, count, each_line, log, written};
use crate::support::*;

#[test]
fn what_two_downloads_share_is_counted_once() {
    let download = |seconds: &[u32]| seconds.iter().map(|second| written(*second, 1) + "\n").collect::<String>();
    for (seconds, expected, repeats) in [
        (&[1, 2, 3, 2, 3, 4][..], "4 exact", true),
        (&[3, 4, 5, 1, 2, 3, 4], "5 exact", true),
        (&[4, 3, 2, 3, 2, 1], "4 exact", true),
        (&[1, 1, 1, 2, 1, 1, 2, 3], "5 exact", true),
        (&[1, 2, 1, 2, 1, 2], "2 exact", true),
        (&[1, 1, 1, 1, 2, 2], "6 exact", false),
        (&[1, 2, 1, 3, 4], "5 inexact", true),
    ] {
        assert_eq!(count(&download(seconds)), expected, "{seconds:?}");
        assert_eq!(analyze(&download(seconds)).1.contains("overlapping"), repeats, "{seconds:?}");
    }
    assert_eq!(count(&download(&[1, 2, 1, 2]).replace(".5Z", "Z")), "4 inexact");

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.log"), download(&[1, 2, 3])).unwrap();
    std::fs::write(folder.path().join("b.log"), download(&[2, 3, 4])).unwrap();
    let report =
        stdout_of(lagline().current_dir(&folder).args(["analyze", "--json", "--pipeline", "p", "a.log", "b.log"]));
    assert_eq!(json(&report)["pipelines"][0]["records"]["committed"], 4);
}

/// The count that these files give together, and what was said on standard error.
fn count_of_files(files: &[&str]) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = lagline();
    command.current_dir(&folder).args(["analyze", "--json", "--pipeline", "p"]);
    for (name, file) in ["a.log", "b.log", "c.log"].iter().zip(files) {
        std::fs::write(folder.path().join(name), file).unwrap();
        command.arg(name);
    }
    let output = command.output().unwrap();
    let records = &json(&text(&output.stdout))["pipelines"][0]["records"];
    let exact = if records["exact"] == true { "exact" } else { "inexact" };
    (format!("{} {exact}", records["committed"]), text(&output.stderr))
}

/// `FORM POD SECONDS`, with a digit for each line's second.
fn download(script: &str) -> String {
    let [form, pod, seconds] = script.split(' ').collect::<Vec<_>>()[..] else { panic!("{script}") };
    let line = |second: char| {
        let time = format!("2026-09-14T08:00:0{second}.123Z");
        match form {
            "json" => json!({"timestamp": time, "pod": pod, "message": ONE}).to_string(),
            "nested" => json!({"ts": time, "labels": {"host": pod}, "jsonPayload": json(ONE)}).to_string(),
            "csv" => format!("{time},{pod},{}", cell(ONE)),
            "stern" => format!("{pod} main {time} {ONE}"),
            "nanos" => format!("{} {ONE}", time.replace('Z', "456789Z")),
            "coarse" => format!("{} {ONE}", time.replace(".123", "")),
            _ => panic!("{form}"),
        }
    };
    let header = if form == "csv" { "time,pod,message\n" } else { "" };
    seconds.chars().fold(header.to_owned(), |file, second| file + &line(second) + "\n")
}

#[test]
fn downloads_are_compared_in_any_order_and_form() {
    for (files, expected, is_told) in [
        ("json a 012345, json a 9876543", "10 exact", true),
        ("json a 0123456789, json a 9876543210", "10 exact", true),
        ("json a 543210, json a 987654", "10 exact", true),
        ("json a 456789, json a 012345", "10 exact", true),
        ("json a 0123456789, csv a 0123456789", "10 exact", true),
        ("stern a 0123, csv a 65432, nanos a 56789", "10 exact", true),
        ("nested a 0123, json a 2345", "6 exact", true),
        // A line that a program printed twice is there twice.
        ("json a 0112, csv a 3211", "5 exact", true),
        ("json a 0123, json a 3210, json a 3210", "4 exact", true),
        ("json a 0123, json b 0123", "8 exact", false),
        ("csv a 0123, csv b 0123", "8 exact", false),
        ("stern a 0123, stern b 3210", "8 exact", false),
        ("json a 0246, json a 1357", "8 exact", false),
        // What is not proved to be a repeat is kept.
        ("json a 56789, json a 012345", "11 inexact", true),
        ("json a 0123456789, json a 1357", "14 inexact", true),
        ("json a 1357, json a 0123456789", "14 inexact", true),
        ("json a 01358, json a 0236", "9 inexact", true),
        ("json a 0123, coarse a 0123", "8 inexact", true),
        ("coarse a 0123, coarse a 0123", "8 inexact", true),
        ("coarse a 012, coarse a 234", "6 inexact", true),
        ("json a 0112, csv a 32111", "9 inexact", true),
        ("json a 0112, json a 322", "7 inexact", true),
        ("json a 0123459876543", "13 inexact", true),
        ("csv a 0123459876543", "13 inexact", true),
    ] {
        let texts: Vec<String> = files.split(", ").map(download).collect();
        let (count, said) = count_of_files(&texts.iter().map(String::as_str).collect::<Vec<_>>());
        assert_eq!((&*count, said.contains("overlapping") || said.contains("twice")), (expected, is_told), "{files}");
    }
}

#[test]
fn replicas_that_print_the_same_line_at_the_same_moment_by_chance_both_count() {
    let replica = |seed: u64, name: &str| {
        let mut random = fastrand::Rng::with_seed(seed);
        let line = |step: u32| {
            let milli = step * 50 + random.u32(..50);
            format!("2026-09-14 08:00:{:02},{:03} INFO {name}: {ONE}\n", milli / 1000, milli % 1000)
        };
        (0..1000).map(line).collect::<String>()
    };
    assert_eq!(count_of_files(&[&replica(1, "cdc"), &replica(2, "cdc")]).0, "2000 inexact");
    assert_eq!(count_of_files(&[&replica(1, "cdc-1"), &replica(2, "cdc-2")]).0, "2000 exact");
}

#[test]
fn a_lines_own_time_matches_it_whatever_the_runtime_stamped() {
    let own = [1, 2, 3].map(|second| written(second, 1).replace(".5Z", ".000Z") + "\n").concat();
    let stamped = each_line(&own, |line| format!("2026-09-14T08:00:03.004000001Z stdout F {line}"));
    assert_eq!(count_of_files(&[&stamped, &own]).0, "3 exact");
}

#[test]
fn two_jobs_that_start_at_one_moment_with_one_banner_are_not_one_log() {
    let job = |count: u32| format!("2026-09-14T08:00:01.5Z starting\n{}\n{}\n", written(1, count), written(2, count));
    assert_eq!(count_of_files(&[&job(1), &job(2)]), ("6 exact".to_owned(), String::new()));
}

#[test]
fn a_real_log_and_its_export_count_once() {
    for name in ["powersync/mongo-json-v1.21.log", "powersync/mongo-json.cri.log", "airbyte/v1.5-failed.log"] {
        let clean = log(&format!("tests/fixtures/{name}"));
        let export = each_line(&clean, |line| json!({"pod": "sync-0", "line": line}).to_string());
        let (both, _) = count_of_files(&[&clean, &export]);
        assert_eq!(both.split(' ').next(), count(&clean).split(' ').next(), "{name}");
    }
}
