use lagline_core::{Clock, Input, Settings, Tracker};

use crate::support::*;

const BOOT: &str = "info: Booting PowerSync Service v1.25.0, Unified Container, Open Edition";
const STREAM: &str = "[powersync_1_aaaa]";

/// Expands `SECOND line` into a text log with timestamps. `$` stands for the stream's prefix.
fn timed(lines: &[&str]) -> String {
    let line = |line: &&str| {
        let (second, text) = line.split_once(' ').unwrap();
        let time = lagline_core::Time::from_nanos((START as i64 + second.parse::<i64>().unwrap()) * 1_000_000_000);
        format!("{time} {}\n", text.replace('$', STREAM))
    };
    lines.iter().map(line).collect()
}

/// Flushes, each as its operations, its rows and its last op id.
fn flushes(all: &[[u32; 3]]) -> String {
    let line = |[ops, rows, last]: &[u32; 3]| {
        format!("info: {STREAM} Flushed: {ops} ops, 0 index entries, {rows} records. 1kb in 2ms. Last op_id: {last}\n")
    };
    all.iter().map(line).collect()
}

fn flush(prefix: &str, rows: u32, op_id: &str) -> String {
    format!(
        "info: [{prefix}] Flushed: 1 ops, 0 index entries, {rows} records. 1kb in 2ms. Last op_id: {op_id} {{\"flushed\":{{\"size\":10}}}}\n"
    )
}

#[test]
fn retries_are_recognised_for_each_prefix() {
    let (old, new) = ("powersync_1_aaaa", "custom2_bbbb");
    let log = [flush(old, 1, "5"), flush(new, 10, "5"), flush(old, 1, "5"), flush(new, 10, "5"), flush(old, 100, "6")];
    let view = replay(&log.concat());
    assert_eq!((view.records.committed, view.records.exact, view.write_retries), (Some(111), Some(true), Some(2)));
    assert_eq!(view.bytes.committed, Some(30));
}

#[test]
fn flushes_without_an_op_id_are_exact_until_two_look_alike() {
    let records = |rows: [u32; 2]| replay(&rows.map(|rows| flush("powersync_1_aaaa", rows, "null")).concat()).records;
    assert_eq!((records([1, 2]).committed, records([1, 2]).exact), (Some(3), Some(true)));
    assert_eq!((records([2, 2]).exact, records([2, 2]).committed_at_most), (Some(false), None));
}

#[test]
fn a_flush_that_comes_again_after_a_crash_is_counted_once_or_inexactly() {
    for (op_id, expected) in [("5", (Some(7), Some(true))), ("null", (Some(14), Some(false)))] {
        let log = flush("powersync_1_aaaa", 7, op_id);
        let records = replay_with(Settings::default(), &[&log, &log]).records;
        assert_eq!((records.committed, records.exact), expected);
    }
}

#[test]
fn units_follow_the_release() {
    let batch = |prefix: &str, duration: u32, times: &str| {
        format!(
            "info: {prefix} Processed batch of 1 changes / 9 bytes in {duration}ms {{\"t\":{{\"storage\":2000{times}}}}}\n"
        )
    };
    for (log, seconds) in [
        (batch("[powersync_4]", 2000, ""), 2.0),
        (batch("[powersync_4]", 2, ""), 0.002),
        (batch("[powersync_4]", 2000, ",\"source_checkpoint\":1"), 0.002),
        (batch("[powersync_4] [stream]", 2000, ""), 0.002),
        (batch("[powersync_4_0a1b]", 2000, ""), 0.002),
        (
            format!("info: Booting PowerSync Service v1.21.0, Unified Container\n{}", batch("[powersync_4]", 2000, "")),
            0.002,
        ),
    ] {
        assert_eq!(replay(&log).phase_seconds["storage"], seconds, "{log}");
    }
}

#[test]
fn look_alikes_causes_and_client_errors_count_for_nothing() {
    let log = "info: [powersync_1_aaaa] Flushed snapshot at 7000
info: [powersync_1_aaaa] Processed batch of length 912 current bucket: 2#x
info: [powersync_1_aaaa] Flushing CLEAR for 32 ops at 6517
info: Client said [powersync_1_aaaa] Flushed 5 + 0 + 5 updates, 1kb.
error: [PSYNC_S2103] JWT has expired
error: Request failed [PSYNC_S4104] No active sync config
error: [powersync_1_aaaa] Replication error [PSYNC_S1345] timed out
error: [powersync_1_aaaa] cause [PSYNC_S1345] timed out
error: [powersync_1_aaaa] Replication error x {\"errorData\":{\"code\":\"PSYNC_S1121\"}}
warn: [powersync_1_aaaa] Transaction error write conflict
info: [PSYNC_S1003] Sync rules are locked, standing by";
    let view = replay(log);
    assert_eq!((view.records.committed, view.batches.count, view.status.as_str()), (None, None, "standby"));
    assert_eq!(format!("{:?}", view.errors), r#"{"PSYNC_S1121": 1, "PSYNC_S1345": 1, "transaction_error": 1}"#);
}

#[test]
fn another_programs_log_makes_no_pipeline() {
    let log = "{\"level\":\"error\",\"message\":\"Replication error\"}\nerror: [worker-1] boom\n{broken\ninfo: Flushed 3 caches\n";
    let (mut tracker, mut source) = (Tracker::default(), source(0));
    tracker.read(&mut source, Input::Bytes(log.as_bytes()), Clock::Replay);
    assert_eq!((tracker.views().len(), source.take_counts().ignored()), (0, 4));
}

#[test]
fn a_torn_flush_makes_the_count_inexact() {
    for torn in ["info: [powersync_1_aaaa] Flushed: 9 ops, 0 ind", r#"{"flushed":{"bucket_ops_count":9,"#] {
        let (mut tracker, mut source) = (Tracker::default(), source(0));
        tracker.read(
            &mut source,
            Input::Bytes(format!("{torn}\n{}", flush("powersync_1_aaaa", 1, "5")).as_bytes()),
            Clock::Replay,
        );
        let view = tracker.views().remove(0);
        assert_eq!((view.records.exact, finding_codes(&view)), (Some(false), vec!["malformed_lines", "input_lost"]));
    }
}

#[test]
fn the_rows_of_a_failed_flush_are_counted_once() {
    let check = |logs: &[&[[u32; 3]]], committed: u64, exact: bool| {
        let texts: Vec<String> = logs.iter().map(|log| flushes(log)).collect();
        let view = replay_with(Settings::default(), &texts.iter().map(String::as_str).collect::<Vec<_>>());
        assert_eq!((view.records.committed, view.records.exact), (Some(committed), Some(exact)), "{logs:?}");
    };
    // As in a real log, where the flush up to 255 failed for good.
    check(&[&[[139, 139, 139], [116, 116, 255], [116, 116, 255], [1, 1, 140], [116, 116, 256]]], 256, true);
    // Rows have unequal numbers of operations, and the last flush straddles the highest id.
    check(&[&[[10, 5, 10], [30, 10, 40], [3, 1, 13], [50, 20, 63]]], 26, true);
    // Until its rows have come again, the count holds rows that are not stored.
    check(&[&[[10, 5, 10], [30, 10, 40], [3, 1, 13]]], 15, false);
    // The process died in a flush, and its successor writes another log.
    check(&[&[[10, 10, 10], [5, 5, 15]], &[[5, 5, 15], [1, 1, 16]]], 16, true);
    // Two logs are read in the wrong order.
    check(&[&[[5, 5, 105], [5, 5, 110]], &[[5, 5, 95], [5, 5, 100]]], 20, true);
    // The storage was wiped.
    check(&[&[[10, 10, 10], [10, 10, 20], [4, 4, 4], [4, 4, 8]]], 28, true);
    // It was restored from a backup.
    check(&[&[[10, 10, 10], [10, 10, 20], [10, 10, 30], [5, 5, 15], [20, 20, 35]]], 35, false);
}

#[test]
fn only_a_replicator_makes_a_pipeline() {
    let api = "info: Booting PowerSync Service v1.25.0, API Container, Open Edition
error: Failed to get storage metrics postgres query failed
error: Fatal startup error - exiting with code 150. postgres query failed
info: Terminating gracefully ...";
    let compact = "info: Successfully activated storage: mongodb.
info: [powersync_1_aaaa] Performing compaction...
error: [powersync_1_aaaa] Failed to compact scheduled bucket b; rescheduling it
info: Terminating gracefully ...";
    for log in [api, compact] {
        for format in [lagline_core::Format::Auto, lagline_core::Format::PowerSync] {
            let (mut tracker, mut source) = (Tracker::default(), source(0));
            source.naming.format = format;
            tracker.read(&mut source, Input::Bytes(format!("{log}\n").as_bytes()), Clock::Replay);
            assert_eq!(tracker.views().len(), 0, "{log}");
        }
        let replicator = format!("sync-1  | {}", timed(&["1 info: $ Idle change stream."]));
        let merged = replicator + &log.lines().map(|line| format!("other-1 | {line}\n")).collect::<String>();
        let view = replay(&merged);
        assert_eq!((view.status.as_str(), view.errors.len()), ("idle", 0), "{log}");
    }
}

#[test]
fn a_table_that_is_read_while_streaming_has_an_end() {
    let start = ["0 info: $ Replicating op 0 0/1", r#"1 info: $ Replicating "public"."tags" 10/~20"#];
    for (end, status) in [
        (r#"info: $ Replicating "public"."tags" 15/~20"#, "silent"),
        (r#"info: $ Replicating "public"."tags" 20/~20"#, "unknown"),
        (r#"info: $ Replicating "public"."tags" 12/12 for resnapshot"#, "unknown"),
        ("info: $ Replicating op 100 0/2", "unknown"),
        (
            "info: $ Flushed: 1 ops, 0 index entries, 1 records. 1kb in 2ms. Last op_id: 1. Replication lag: 0s",
            "unknown",
        ),
        ("info: powersync_1 Flushed 1 + 0 + 1 updates, 1kb.", "unknown"),
        ("info: $ Initial replication already done", "unknown"),
    ] {
        let log = timed(&start) + &timed(&[&format!("2 {end}"), "600 info: GET /probes/liveness"]);
        assert_eq!(replay(&log).status.as_str(), status, "{end}");
    }
}

#[test]
fn only_a_process_that_holds_no_stream_stands_by() {
    let locked_out =
        |prefix: &str| format!("9 info: {prefix} [PSYNC_S1003] Replication stream is locked, standing by.");
    let (working, boot) = ("1 info: $ Initial replication already done", format!("0 {BOOT}"));
    let is_standby = |lines: &[&str]| replay(&timed(lines)).status.as_str() == "standby";
    assert!(is_standby(&[&boot, working, &locked_out("$")]));
    assert!(!is_standby(&[&boot, working, &locked_out("[powersync_0_bbbb]")]));
    assert!(!is_standby(&[&boot, &locked_out("$"), "10 info: $ Initial replication already done"]));
}

/// The status, the cause's side and code, and the lag, at the second `end`.
fn judged(lines: &[String], end: u32) -> String {
    let mut lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    lines.retain(|line| line.split_once(' ').unwrap().0.parse::<u32>().unwrap() <= end);
    let view = replay(&(timed(&lines) + &timed(&[&format!("{end} info: GET /probes/liveness")])));
    let cause = view.cause.and_then(|cause| Some(format!(" {} {}", cause.side?, cause.code?))).unwrap_or_default();
    format!("{}{cause}{}", view.status, view.lag.seconds.map_or(String::new(), |lag| format!(" {lag}")))
}

fn flushed_at(second: u32, prefix: &str, lag: Option<u32>) -> String {
    let lag = lag.map_or(String::new(), |lag| format!(". Replication lag: {lag}s"));
    format!("{second} info: {prefix} Flushed: 1 ops, 0 index entries, 1 records. 1kb in 2ms. Last op_id: {second}{lag}")
}

#[test]
fn a_heartbeat_whose_position_stands_still_is_only_life() {
    let idle = |every: usize, is_json: bool, position: fn(i64) -> i64| -> Vec<String> {
        let time = |second: i64| lagline_core::Time::from_nanos((START as i64 + second) * 1_000_000_000);
        let line = |second: i64| {
            let message = format!("$ Idle change stream. Persisted resumeToken for {}", time(position(second)));
            let json = format!(r#"{{"level":"info","message":"{message}","timestamp":"{}"}}"#, time(second));
            format!("{second} {}", if is_json { json } else { format!("info: {message}") })
        };
        (0..=600).step_by(every).map(line).collect()
    };
    for is_json in [false, true] {
        // The source's clock is an hour behind.
        assert_eq!(judged(&idle(60, is_json, |second| second - 3600), 600), "idle");
        assert_eq!(judged(&idle(5, is_json, |second| second / 10 * 10), 600), "idle");
        let stuck = idle(60, is_json, |second| if second < 500 { second.min(130) } else { second });
        assert_eq!(judged(&stuck, 250), "stalled source source_stuck 130");
        assert_eq!(judged(&stuck, 600), "idle");
    }
}

#[test]
fn a_lost_mysql_source_is_the_cause() {
    let after = |lines: &[&str]| {
        let start = ["0 info: $ Processed Write event for table [a.b].".to_owned(), flushed_at(1, "$", Some(0))];
        judged(&start.into_iter().chain(lines.iter().map(|line| (*line).to_owned())).collect::<Vec<_>>(), 131)
    };
    let frozen = ["61 info: $ Destroying socket due to replication connection timeout."];
    assert_eq!(after(&frozen), "stalled source binlog_timeout 130");
    let cut = [
        "2 warn: $ Transaction error Use of expired sessions is not permitted",
        r#"2 error: $ Replication error Connection lost {"stack":"Error at /app/node_modules/@vlasky/mysql/x.js"}"#,
    ];
    assert_eq!(after(&cut), "stalled source replication_error 130");
}

#[test]
fn a_clean_shutdown_is_the_process() {
    let lines = [flushed_at(1, "$", Some(0)), "2 info: Terminating gracefully ...".to_owned()];
    assert_eq!(judged(&lines, 101), "silent process shut_down 100");
}

#[test]
fn the_snapshot_after_a_lost_place_is_no_recovery() {
    const NEW: &str = "[powersync_2_bbbb]";
    for (error, code) in [
        ("[PSYNC_S1146] Replication slot s was invalidated", "PSYNC_S1146"),
        ("[PSYNC_S1344] The change stream has been invalidated", "PSYNC_S1344"),
        ("Replication slot s is missing", "replication_error"),
    ] {
        let lines = [
            flushed_at(1, "$", Some(0)),
            "2 warn: $ KeepAlive failed, unable to post to WAL postgres query failed".to_owned(),
            "3 error: $ Replication error postgres query failed".to_owned(),
            format!("100 error: $ Replication error {error}"),
            format!(r#"110 info: {NEW} To replicate: "a"."b" 0/~9"#),
            flushed_at(200, NEW, None),
            format!("210 info: {NEW} Idle change stream."),
            flushed_at(400, NEW, Some(290)),
            format!("410 info: {NEW} Activated new replication stream at 0/1"),
            flushed_at(411, NEW, Some(0)),
        ];
        assert_eq!(judged(&lines, 401), format!("failed source {code} 400"));
        assert_eq!(judged(&lines, 412), "ok 0");
        // The line that ends it was lost.
        assert_eq!(judged(&[&lines[..8], &[flushed_at(1200, NEW, None)]].concat(), 1201), "ok");
    }
}

#[test]
fn what_befalls_new_rules_is_not_what_clients_see() {
    const NEW: &str = "[powersync_2_bbbb]";
    let lines = [
        format!(r#"1 info: {NEW} To replicate: "a"."b" 0/~9"#),
        format!("5 error: {NEW} Replication error [PSYNC_S1146] Replication slot s was invalidated during snapshot"),
        flushed_at(10, "$", Some(1)),
        flushed_at(11, NEW, Some(382)),
    ];
    assert_eq!(judged(&lines, 12), "ok 1");
}

#[test]
fn errors_stall_a_pipeline_only_while_they_are_not_over() {
    let flushed = "0 info: $ Flushed: 1 ops, 0 index entries, 1 records. 1kb in 2ms. Last op_id: 1";
    let retry = "warn: Query error, retrying postgres query failed";
    let stop = "error: $ Replication error postgres eof unexpectedly";
    let waiting = |done: bool| format!(r#"info: $ Waiting before creating checkpoint, {{"snapshot_done":{done}}}"#);
    let (blocked, snapshotting) = (waiting(true), waiting(false));
    for (lines, end, expected) in [
        (vec![(10, retry)], 80, "unknown"),
        (vec![(10, retry)], 600, "unknown"),
        (vec![(10, retry), (50, retry), (90, retry)], 100, "stalled source"),
        (
            vec![(10, stop), (11, retry), (20, "info: $ Locked replication stream for processing")],
            600,
            "stalled source",
        ),
        (vec![(10, stop), (20, "info: $ Replicating op 0 0/1")], 600, "unknown"),
        (vec![(10, &blocked), (50, &blocked), (90, &blocked)], 100, "stalled"),
        (vec![(10, &snapshotting), (50, &snapshotting), (90, &snapshotting)], 130, "unknown"),
    ] {
        let mut log = timed(&[flushed]);
        for (second, line) in lines.iter().chain([&(end, "info: GET /probes/liveness")]) {
            log += &timed(&[&format!("{second} {line}")]);
        }
        let view = replay(&log);
        let side = view.cause.and_then(|cause| cause.side).map_or(String::new(), |side| format!(" {side}"));
        assert_eq!(format!("{}{side}", view.status), expected, "{lines:?}");
    }
}

#[test]
fn a_failure_that_each_layer_logs_is_counted_once() {
    let job = "error: $ Replication error Connection lost";
    let binlog = "error: $ BinLog Listener stopped due to an error: Connection lost";
    let frozen = "info: $ Destroying socket due to replication connection timeout.";
    let polling = "error: $ Error during CDC polling: Connection lost";
    let stopped = "error: $ CDC polling was stopped due to an error: Connection lost";
    let locked = "info: $ Locked replication stream for processing";
    for (lines, expected) in [
        (&[binlog, job][..], ("replication_error", 1)),
        (&[frozen, binlog, job], ("binlog_timeout", 1)),
        (&[polling, stopped, job], ("replication_error", 1)),
        (&[polling], ("replication_error", 1)),
        (&["error: $ Failed to rollback transaction Connection lost", job], ("replication_error", 1)),
        (&[polling, stopped, job, job, polling, stopped, job], ("replication_error", 3)),
        (&[binlog, locked, job], ("replication_error", 2)),
    ] {
        let log: String = lines.iter().map(|line| line.replace('$', "[powersync_1_aaaa]") + "\n").collect();
        assert_eq!(replay(&log).errors, [(expected.0.to_owned(), expected.1)].into(), "{log}");
    }
}

#[test]
fn a_repeat_of_a_failure_still_shows_that_time_has_passed() {
    let line = |minute: u32, message: &str| {
        let (message, time) = (format!("[powersync_1_aaaa] {message}"), format!("2026-09-14T08:0{minute}:00Z"));
        format!("{}\n", serde_json::json!({"level": "error", "message": message, "timestamp": time}))
    };
    let log = line(0, "Error during CDC polling: lost") + &line(5, "Replication error lost");
    assert_eq!(replay(&log).status.as_str(), "stalled");
}
