use lagline_core::{Clock, Input, Source, Tracker};

use crate::support::*;

const LAYOUTS: [&str; 6] = [
    "2025-04-07 MINUTE:02 \x1b[46mreplication-orchestrator\x1b[0m > ",
    "2025-04-07 MINUTE:02 \x1b[32mINFO\x1b[m i.a.w.g.Worker(run):81 - ",
    "2025-04-07 MINUTE:02,123 [pool-4 thread-2]\t\x1b[34mINFO\x1b[0;39m\ti.a.w.g.Worker(lambda$run$1):81 - ",
    "2025-04-07 MINUTE:02 info ",
    "2025-04-07 MINUTE:02 replication-orchestrator INFO ",
    "2025-04-07 MINUTE:02 platform > ",
];

fn attempt(layout: &str, number: u32, status: Option<&str>, stats: &str) -> String {
    let prefix = layout.replace("MINUTE", &format!("10:{number}0"));
    let summary = status.map(|status| {
        format!("{prefix}Sync summary: {{\n  \"status\" : \"{status}\",\n  \"streamStats\" : [ {{\n    \"streamName\" : \"a\",\n    \"stats\" : {{ {stats} }}\n  }} ]\n}}\n")
    });
    format!("{prefix}Starting replication worker. job id: 7 attempt: {number}\n{}", summary.unwrap_or_default())
}

const HALF: &str = r#""recordsEmitted" : 10, "recordsCommitted" : 4, "recordsFilteredOut" : 1"#;
const REST: &str = r#""recordsEmitted" : 5, "recordsCommitted" : 5"#;

#[test]
fn attempts_add_up_in_every_layout_and_in_any_order() {
    for layout in LAYOUTS {
        let (first, second) = (attempt(layout, 0, Some("failed"), HALF), attempt(layout, 1, Some("completed"), REST));
        for view in [replay(&(first.clone() + &second)), replay_with(Default::default(), &[&second, &first])] {
            assert_eq!(
                (ledger(&view).as_str(), view.status.as_str()),
                ("a 15/9 dropped 1 abandoned 5", "finished"),
                "{layout}"
            );
        }
    }
}

#[test]
fn an_attempt_without_its_counts_keeps_the_others_and_makes_them_inexact() {
    let known = attempt(LAYOUTS[3], 1, Some("completed"), REST);
    let uncommitted = attempt(LAYOUTS[3], 0, Some("failed"), r#""recordsEmitted" : 10"#);
    assert_eq!(ledger(&replay(&uncommitted)), "a 10/?..10");
    assert_eq!(ledger(&replay(&(uncommitted + &known))), "a 15/5..15 abandoned 10");
    let died = attempt(LAYOUTS[3], 0, None, "");
    for view in [replay(&(died.clone() + &known)), replay_with(Default::default(), &[&died, &known])] {
        assert_eq!((ledger(&view).as_str(), view.runs.unwrap().failed), ("a 5/5..?", 1));
    }
}

#[test]
fn a_summary_does_not_count_again_what_state_lines_showed() {
    let state = r#"{"type":"STATE","state":{"type":"STREAM","stream":{"stream_descriptor":{"name":"a"}},"sourceStats":{"recordCount":4.0},"id":1}}"#;
    let lines = ["source", "destination"]
        .map(|side| format!("2025-04-07 10:00:02 info {side} state message | {state}\n"))
        .concat();
    let log = attempt(LAYOUTS[3], 0, Some("failed"), HALF).replacen('\n', &format!("\n{lines}"), 1);
    assert_eq!(ledger(&replay(&log)), "a 10/4 dropped 1 abandoned 5");
    let uncounted = format!("{lines}{}", lines.replace("\"recordCount\":4.0", "").replace(":1}", ":2}"));
    assert_eq!(ledger(&replay(&(attempt(LAYOUTS[3], 0, None, "") + &uncounted))), "a 4/4..?");
    assert_eq!(ledger(&replay(&log.replace(&lines, &uncounted))), "a 10/4 dropped 1 abandoned 5");
}

#[test]
fn a_connector_cannot_speak_for_the_platform() {
    for connector in [
        "2025-04-07 MINUTE:02 source > ",
        "2025-04-07 MINUTE:02 destination INFO ",
        "2025-04-07 MINUTE:02,1 [t]\tINFO\ti.a.VersionedAirbyteStreamFactory(log):1 - ",
    ] {
        let view = replay(&(attempt(LAYOUTS[3], 0, None, "") + &attempt(connector, 1, Some("completed"), REST)));
        assert_eq!((view.records.committed, view.runs.unwrap().failed), (None, 0));
    }
}

const CONNECTION: &str = "starting state flush thread for connectionId 11111111-2222-4333-8444-55555555555";

/// Expands `MINUTE TEXT; ...` into the platform's lines. `start JOB`, `interrupted` and
/// `summary MINUTE_OF_START RECORDS` are short for theirs, and `source >` marks a connector's.
fn platform(script: &str) -> String {
    let line = |step: &str| {
        let (minute, text) = step.split_once(' ').unwrap();
        let text = match text.split(' ').collect::<Vec<_>>()[..] {
            ["start", job] => format!("platform > Starting replication worker. job id: {job} attempt: 0"),
            ["summary", started, records] => {
                let started = 1_744_020_000_000 + 60_000 * started.parse::<u64>().unwrap();
                let stats = format!(r#"{{"recordsEmitted":{records},"recordsCommitted":{records}}}"#);
                format!(
                    r#"platform > Sync summary: {{"status":"completed","startTime":{started},"totalStats":{stats}}}"#
                )
            }
            ["interrupted"] => "platform > Workload in terminal state; exiting.".to_owned(),
            ["source", ..] => text.to_owned(),
            _ => format!("platform > {text}"),
        };
        format!("2025-04-07 10:{minute:0>2}:00 {text}\n")
    };
    script.split("; ").map(line).collect()
}

/// The status, the runs as `completed/failed/cancelled`, and the committed records, with `~` if they are inexact.
fn outcome(script: &str) -> String {
    let view = replay(&platform(script));
    let runs = view.runs.unwrap();
    let committed = view.records.committed.map_or("?".to_owned(), |count| count.to_string());
    let doubt = if view.records.exact == Some(false) { "~" } else { "" };
    format!("{} {}/{}/{} {doubt}{committed}", view.status, runs.completed, runs.failed, runs.cancelled)
}

#[test]
fn a_job_ends_without_a_summary() {
    let gives_up =
        "Retry State: RetryManager(successiveCompleteFailures=1); 3 Failing job: 31, reason: Too many retries";
    assert_eq!(outcome(&format!("0 start 31; 3 {gives_up}")), "failed 0/1/0 ?");
    assert_eq!(outcome("0 start 31; 3 Failing job: 31, reason: Too many retries"), "failed 0/1/0 ?");
    // A job that was never launched has moved nothing.
    assert_eq!(outcome(&format!("0 start 30; 1 summary 0 900; 3 {gives_up}")), "failed 1/1/0 900");
    let interrupted = "0 start 9; 1 interrupted; 30 start 10; 31 summary 30 5";
    assert_eq!(outcome(interrupted), "finished 1/0/1 ~5");
}

#[test]
fn syncs_that_share_a_log_are_kept_apart() {
    assert_eq!(outcome("0 start 31; 1 start 32; 5 summary 1 34; 9 summary 0 900"), "finished 2/0/0 934");
    assert_eq!(outcome("0 start 31; 1 start 32; 5 summary 0 900; 9 summary 1 34"), "finished 2/0/0 934");
    let reads = "10 Records read: 5000 (1 MB); 20 Records read: 10000 (2 MB)";
    assert_eq!(
        outcome(&format!("0 start 31; 1 start 32; 2 summary 1 34; {reads}; 30 summary 0 900")),
        "finished 2/0/0 934"
    );
    // The first has died, as the end of the log, a long silence, or its connection's next job shows.
    assert_eq!(outcome("0 start 31; 1 start 32; 2 summary 1 34"), "finished 1/1/0 ~34");
    assert_eq!(outcome("0 start 31; 1 start 32; 2 summary 1 34; 40 start 33; 41 summary 40 1"), "finished 2/1/0 ~35");
    let next =
        format!("0 {CONNECTION}5; 0 start 31; 1 {CONNECTION}5; 1 start 32; 2 Records read: 5000; 3 summary 1 34");
    assert_eq!(outcome(&next), "finished 1/1/0 ~34");
}

#[test]
fn each_announced_connection_is_a_pipeline() {
    let log =
        platform(&format!("0 {CONNECTION}1; 0 start 31; 1 {CONNECTION}2; 1 start 32; 2 summary 0 900; 3 summary 1 34"));
    let mut tracker = Tracker::new(Default::default());
    let mut source = Source::new(0, Default::default());
    tracker.read(&mut source, Input::Bytes(log.as_bytes()), Clock::Replay);
    tracker.finish_replay([&source].into_iter());
    assert_eq!(tracker.views().iter().map(|view| view.records.committed).collect::<Vec<_>>(), [Some(900), Some(34)]);
}

#[test]
fn only_a_count_that_rises_keeps_a_sync_from_stalling() {
    let stalls = |line: &dyn Fn(u32) -> String| {
        let begins = "0 start 7; 0 Stream status TRACE received of status: STARTED for stream shop:orders";
        let lines = [1, 2, 3, 4].map(|n| format!("{} {}", n * 10, line(n))).join("; ");
        let view = replay(&platform(&format!("{begins}; {lines}; 50 Still here")));
        assert_eq!(view.transitions.iter().any(|change| change.status.is_down()), view.status.as_str() == "stalled");
        view.status.is_down()
    };
    assert!(stalls(&|_| "Workload 7_0_sync is running".to_owned()));
    assert!(stalls(&|_| "source > Waiting for the replica".to_owned()));
    assert!(stalls(&|_| "Records read: 5000 (1 MB)".to_owned()));
    assert!(stalls(&|_| "Records read: 10000 (2 MB)".to_owned()));
    assert!(!stalls(&|n| format!("Records read: {} (1 MB)", n * 5000)));
    assert!(!stalls(&|n| format!("Records read: 5000 ({n} MB)")));
    assert!(!stalls(&|n| format!(
        "source > INFO main i.a.Source(read):1 Reading stream orders. Records read: {n}0000"
    )));
    assert!(!stalls(&|n| format!("source > Read 12 records from table_{n} stream")));
}

#[test]
fn a_failure_is_the_cause_in_text_and_in_json() {
    let failure = serde_json::json!({
        "failureOrigin": "destination",
        "failureType": "config_error",
        "internalMessage": "password authentication failed",
        "streamDescriptor": {"name": "orders", "namespace": "shop"},
    });
    let pretty = format!("{failure:#}").replace("\": ", "\" : ");
    for list in [format!("[{failure},{failure}]"), format!("[ {pretty}, {pretty} ]")] {
        let log = attempt(LAYOUTS[3], 0, Some("failed"), HALF) + "2025-04-07 10:00:02 info Failures: " + &list;
        let view = replay(&log);
        assert_eq!((view.status.as_str(), view.errors.get("destination")), ("failed", Some(&2)));
        assert_eq!(blame(&view), "storage denied destination shop.orders");
    }
}
