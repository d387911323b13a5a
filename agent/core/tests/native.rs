use lagline_core::{Clock, Input, Limits, Post, Settings, Tracker};

use crate::support::*;

const BOOT: &str = "service status=booted";
const PENDING: &str = "1 records stream=a count=100 source_time=0.25; 1 checkpoint id=1";

#[test]
fn a_boot_abandons_what_its_own_process_left_pending() {
    let again = "6 records stream=a count=100; 6 checkpoint id=1; 7 commit id=1";
    for (script, expected) in [
        (format!("{PENDING}; 5 {BOOT}; {again}"), "a 200/100 abandoned 100"),
        (format!("1 start; 1 {BOOT}; {PENDING}; 2 commit id=1"), "a 100/100"),
        (format!("1 records stream=a run=x; 1 records stream=a count=2 run=y; 2 {BOOT} run=y"), "a 3/0 abandoned 2"),
        (format!("1 records stream=a run=x; 2 {BOOT} run=y; 200 heartbeat run=y"), "a 1/0"),
        (format!("1 records stream=a run=x; 2 {BOOT}; 3 checkpoint id=1 run=x; 200 commit id=1 run=x"), "a 1/1"),
        (format!("1 records stream=a run=x; 2 {BOOT}; 3 start run=y"), "a 1/0..1 abandoned 1"),
    ] {
        assert_eq!(ledger(&replay(&events(&script))), expected, "{script}");
    }
}

#[test]
fn a_boot_in_another_log_spares_a_sibling_but_not_a_predecessor() {
    let work = |records: &str| format!("5 {BOOT}; 6 records count=7 {records}; 6 checkpoint id=1; 7 commit id=1");
    for (first, second, expected) in [
        (PENDING.to_owned(), format!("5 {BOOT}; 6 service status=standby"), "a 100/0"),
        (PENDING.to_owned(), format!("5 {BOOT}; 6 commit id=1"), "a 100/100"),
        (PENDING.to_owned(), work("stream=b"), "a 100/0, b 7/7"),
        (format!("{PENDING}; 9 lag seconds=9"), work("stream=a"), "a 107/7"),
        (PENDING.to_owned(), work("stream=a"), "a 107/7..107 abandoned 100"),
        (PENDING.to_owned(), work("stream=a source_time=0.25"), "a 107/7 abandoned 100"),
    ] {
        let view = replay_with(Settings::default(), &[&events(&first), &events(&second)]);
        assert_eq!(ledger(&view), expected, "{first} | {second}");
    }
}

#[test]
fn the_processes_of_a_merged_log_are_told_apart() {
    let by = |process: &str, script: &str| -> String {
        events(script).lines().map(|line| format!("{process}  | {line}\n")).collect()
    };
    let newcomer = by("w-2", &format!("5 {BOOT}; 6 records stream=a count=7; 6 checkpoint id=1"));
    let log = by("w-1", PENDING) + &newcomer + &by("w-1", "8 commit id=1") + &by("w-2", &format!("9 {BOOT}"));
    assert_eq!(ledger(&replay(&log)), "a 107/100 abandoned 7");
}

#[test]
fn records_that_are_read_again_show_a_restart() {
    for (first, again, expected, findings) in [
        ("0.25", "5 records stream=a source_time=0.25", "a 3/1..3 abandoned 2", vec!["unannounced_restart"]),
        ("0.25", "5 records stream=a source_time=0.5", "a 3/3", vec![]),
        ("0.25", "2 records stream=a source_time=0.25", "a 3/3", vec![]),
        ("0", "5 records stream=a source_time=0", "a 3/3", vec![]),
    ] {
        let before =
            format!("2 records stream=a source_time={first}; 2 records stream=a source_time=1; 2 checkpoint id=1");
        let view = replay(&events(&format!("{before}; {again}; 6 checkpoint id=2; 6 commit id=2")));
        assert_eq!((ledger(&view).as_str(), finding_codes(&view)), (expected, findings), "{again}");
    }
}

#[test]
fn a_near_miss_is_named_in_a_log_and_in_a_post() {
    for (event, fix, exact) in [
        ("records stream=a rows=500", Some("Rename `rows` to `count`."), false),
        ("written rowCount=500", Some("Rename `rowCount` to `count`."), false),
        ("written cuont=500", Some("Rename `cuont` to `count`."), false),
        ("records stream=a sourceTime=1", Some("Rename `sourceTime` to `source_time`."), true),
        ("records stream=a rows=500 count=500", None, true),
        ("records stream=a rows=[1] amount=5", None, true),
    ] {
        let log = events(&format!("1 {event} pipeline=p"));
        let post = Post::parse(log.as_bytes(), None).unwrap();
        assert_eq!(post.events(), 1);
        for view in [replay(&log), replay(std::str::from_utf8(post.lines()).unwrap())] {
            let said = view.findings.first().and_then(|finding| Some(finding.message.split_once(". ")?.1));
            assert_eq!((said, view.records.exact), (fix, Some(exact)), "{event}");
        }
    }
}

#[test]
fn a_line_that_is_too_long_to_read_may_have_held_a_count() {
    let limits = Limits { line_bytes: 100, ..Limits::default() };
    let mut tracker = Tracker::new(Settings { limits, ..Settings::default() });
    let log = events(&format!("1 written stream=a row={}; 2 written stream=a", "x".repeat(100)));
    tracker.read(&mut source(1), Input::Bytes(log.as_bytes()), Clock::Replay);
    assert_eq!(ledger(&tracker.views()[0]), "a 1/1..?");
}
