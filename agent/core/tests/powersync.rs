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
