//! The log of a Kafka Connect worker.

use lagline_core::view::PipelineView;
use lagline_core::{Clock, Input, Naming, Settings, Source, Time, Tracker};

use crate::support::{START, blame, replay};

const SNAPSHOT: &str = include_str!("fixtures/connect/snapshot.log");
const DATABASE_DOWN: &str = include_str!("fixtures/connect/database-down.log");
const DATABASE_BACK: &str = include_str!("fixtures/connect/database-back.log");
const TASK_FAILED: &str = include_str!("fixtures/connect/task-failed.log");
const BROKER_FROZEN: &str = include_str!("fixtures/connect/broker-frozen.log");

fn read(log: &str, chunk: usize) -> (Tracker, Source) {
    let mut tracker = Tracker::new(Settings { error_text: true, ..Settings::default() });
    let mut source = Source::new(0, Naming { stem: "log".to_owned(), ..Naming::default() });
    log.as_bytes().chunks(chunk).for_each(|chunk| tracker.read(&mut source, Input::Bytes(chunk), Clock::Replay));
    (tracker, source)
}

fn views(log: &str, chunk: usize) -> Vec<PipelineView> {
    let (mut tracker, mut source) = read(log, chunk);
    tracker.read(&mut source, Input::End, Clock::Replay);
    assert_eq!(source.take_problems(), []);
    tracker.finish_replay([&source].into_iter());
    tracker.views()
}

/// Each pipeline as `NAME STATUS COMMITTED`, then its cause and its tables.
fn outcome(log: &str) -> String {
    let line = |view: &PipelineView| {
        let figure = |count: Option<u64>| count.map_or("-".to_owned(), |count| count.to_string());
        let mut line = format!("{} {} {}", view.name, view.status, figure(view.records.committed));
        line.extend(view.cause.as_ref().map(|_| format!(" ({})", blame(view))));
        for table in &view.progress {
            line += &format!(" {}={}:{}", table.name.as_ref().unwrap(), figure(table.done), table.status.unwrap());
        }
        line
    };
    let [whole, by_byte] =
        [usize::MAX, 1].map(|chunk| views(log, chunk).iter().map(line).collect::<Vec<_>>().join(", "));
    assert_eq!(whole, by_byte);
    whole
}

fn until(log: &str, time: &str) -> String {
    let date = &log[log.find("2026-").unwrap()..][..10];
    format!("{log}[{date} {time},000] INFO Something else (org.apache.kafka.clients.NetworkClient:1)\n")
}

#[test]
fn real_logs_give_their_counts_and_causes() {
    const SINK: &str = "orders-sink unknown -";
    const TABLES: &str = "public.customers=100:complete public.orders=20000:complete";
    let midway: String = SNAPSHOT.split_inclusive('\n').take_while(|line| !line.contains("13001")).collect();
    let copying = "11946 public.customers=100:complete public.orders=8601:reading";
    let recovered = format!("{}{}", until(DATABASE_DOWN, "15:25:40"), DATABASE_BACK);
    for (log, expected) in [
        (midway.clone(), format!("orders ok {copying}")),
        (until(&midway, "15:30:00"), format!("orders silent {copying}")),
        (SNAPSHOT.to_owned(), format!("orders ok 20100 {TABLES}, {SINK}")),
        (until(SNAPSHOT, "23:00:00"), format!("orders unknown 20100 {TABLES}, {SINK}")),
        (until(DATABASE_DOWN, "15:35:00"), "orders stalled 3478 (source unreachable PSQLException -)".to_owned()),
        (until(&recovered, "15:35:00"), "orders unknown 3478".to_owned()),
        (
            until(TASK_FAILED, "23:00:00"),
            "orders stalled - (storage rejected RecordTooLargeException shop.public.orders)".to_owned(),
        ),
        (until(BROKER_FROZEN, "15:35:00"), "orders stalled 1 (storage timeout offset_flush_failed -)".to_owned()),
    ] {
        assert_eq!(outcome(&log), expected);
    }
}

#[test]
fn a_real_mysql_connector_is_followed_through_a_parallel_snapshot_an_outage_and_a_purge() {
    let mut log = String::new();
    for (more, time, expected) in [
        (include_str!("fixtures/connect/mysql-snapshot.log"), "22:54:40", "ok 1109"),
        (
            include_str!("fixtures/connect/mysql-down.log"),
            "22:56:10",
            "stalled 1109 (source unreachable binlog_disconnected -)",
        ),
        // It ends in a clean stop, which logs errors.
        (include_str!("fixtures/connect/mysql-back.log"), "22:57:30", "ok 1112"),
        (
            include_str!("fixtures/connect/mysql-purged.log"),
            "23:30:00",
            "stalled 1112 (source missing position_lost -)",
        ),
    ] {
        log += more;
        let tables = "shop.customers=100:complete shop.orders=1000:complete";
        assert_eq!(outcome(&until(&log, time)), format!("stock {expected} {tables}"));
    }
}

#[test]
fn a_real_workers_failing_sinks_are_stalled_by_their_storage() {
    assert_eq!(
        outcome(&until(include_str!("fixtures/connect/sinks-failing.log"), "22:56:00")),
        "retrying stalled - (storage unreachable ConnectException -), \
         unborn stalled - (storage unreachable ConnectException -), \
         uncommitted stalled - (storage timeout ConnectException -)"
    );
    let jdbc = until(include_str!("fixtures/connect/jdbc-sink-down.log"), "23:30:00");
    assert_eq!(outcome(&jdbc), "lake stalled - (storage unreachable CJCommunicationsException -)");
}

#[test]
fn each_json_layout_gives_the_same_counts_tables_and_causes() {
    for log in [
        include_str!("fixtures/connect/ecs.jsonl"),
        include_str!("fixtures/connect/logstash.jsonl"),
        include_str!("fixtures/connect/log4j.jsonl"),
    ] {
        const CAUSE: &str = "(storage unreachable ConnectException -)";
        let expected = format!(
            "retrying stalled - {CAUSE}, stock unknown 333 shop.customers=100:complete, unborn stalled - {CAUSE}"
        );
        assert_eq!(outcome(log), expected);
        assert_eq!(views(log, usize::MAX)[2].errors.values().sum::<u64>(), 1);
    }
}

#[test]
fn debezium_server_is_one_pipeline_in_text_and_in_json() {
    for log in [include_str!("fixtures/connect/server.log"), include_str!("fixtures/connect/server.jsonl")] {
        let before =
            |words: &str| log.split_inclusive('\n').take_while(|line| !line.contains(words)).collect::<String>();
        for (log, expected) in [
            (before("Received request"), "unknown -"),
            (before("22:36:05"), "silent - (process killed shut_down -)"),
            (before("Engine has failed"), "unknown -"),
            (log.to_owned(), "stalled - (- unreachable ConnectException -)"),
        ] {
            assert_eq!(
                outcome(&until(&log, "23:00:00")),
                format!("connect-log {expected} shop.customers=100:complete")
            );
        }
        assert_eq!(views(log, usize::MAX)[0].errors.values().sum::<u64>(), 1);
    }
    let alone =
        "2026-12-31 22:00:00,000 ERROR [io.deb.pip.ErrorHandler] (main) Producer failure: java.sql.SQLException: x\n";
    assert_eq!(outcome(&until(alone, "23:00:00")), format!("connect-log stalled - {SQL}"));
}

/// `{t}` is the time, `{c}` the connector, `{n}` the task, `{thread}` its thread, `{dbz}` Debezium's context. `INFO`
/// stands for the level.
const APACHE: &str = "[{t},000] INFO [{c}|task-{n}] {m} (org.apache.kafka.connect.runtime.Worker:1)";
const CONFLUENT: &str = "[{t},000] INFO {m} (org.apache.kafka.connect.runtime.Worker)";
const OLD_STRIMZI: &str = "{t},000 INFO [{c}|task-{n}] {m} (org.apache.kafka.connect.runtime.Worker) [{thread}]";
const STRIMZI: &str = "{t} INFO  [{thread}] Worker:1 - {m}";
const IMAGE: &str = "{t},000 INFO   {dbz}  {m}   [org.apache.kafka.connect.runtime.Worker]";

/// Expands `SECOND TASK WORD [NUMBER]; ...` into a log. A connector's `topic.prefix` is `db-` and its name.
fn script(layout: &str, steps: &str) -> String {
    let line = |step: &str| {
        let mut words = step.split_whitespace().chain(std::iter::repeat(""));
        let [second, task, word, count] = [(); 4].map(|()| words.next().unwrap());
        let (connector, number) = task.rsplit_once('-').unwrap();
        let [id, sink] = ["Source", "Sink"].map(|kind| format!("Worker{kind}Task{{id={task}}}"));
        let coordinator = format!("debezium-postgresconnector-db-{connector}-change-event-source-coordinator");
        let (is_debezium, message) = match word {
            "make" => (false, format!("Instantiated task {task} with version 3 of type io.debezium.connector.Task")),
            "sink" => (false, format!("Instantiated task {task} with version 3 of type io.debezium.JdbcSinkTask")),
            "boot" => (false, "Kafka Connect starting".to_owned()),
            "thread" => (false, format!("Creating thread {coordinator}")),
            "start" => (false, format!("{id} Source task finished initialization and start")),
            "commit" => (false, format!("{id} Committing offsets for {count} acknowledged messages")),
            "kill" => (false, format!("{id} Task threw an uncaught and unrecoverable exception. Task is being killed")),
            "retry" => (false, format!("{id} failed to poll records from SourceTask. Will retry operation.")),
            "flush" => (false, format!("{id} Timed out waiting to flush offsets to storage; will try again")),
            "unstarted" => (false, format!("Failed to start task {task}")),
            "stop" => (false, format!("Stopping task {task}")),
            "hang" => (false, format!("Graceful stop of task {task} failed.")),
            "delete" => (false, format!("[Worker clientId=w, groupId=g] Connector {connector} config removed")),
            "put" => (false, format!("{sink} RetriableException from SinkTask:")),
            "rewind" => (false, format!("{sink} Offset commit failed, rewinding to last committed offsets")),
            "uncommitted" | "rebalance" => (false, format!("{sink} Commit of offsets threw an unexpected exception")),
            "unclosed" => (false, format!("{id} Task threw an uncaught and unrecoverable exception during shutdown")),
            "skip" => (false, format!("Error encountered in task {task}. Executing stage 'VALUE_CONVERTER'")),
            "novel" => (false, format!("{id} Something that no release has said yet")),
            "create" => (false, format!("Creating connector {connector} of type example.{count}Connector")),
            "unborn" => (false, format!("WorkerConnector{{id={connector}}} Error while starting connector")),
            "unfound" => (false, format!("Failed to start connector {connector}")),
            "retire" => (false, format!("Stopping connector {connector}")),
            "odd" => (true, "Something of Debezium's".to_owned()),
            "binlog" => (true, "Connected to binlog at db:3306, starting at BinlogOffsetContext{}".to_owned()),
            "cut" => (true, "Stopped reading binlog after 9 events, no new offset was recorded".to_owned()),
            "misread" => (true, "Error during binlog processing. Last offset stored = null".to_owned()),
            "chunk" => (true, format!("Exporting chunk {count}/2 from table 's.t' (1/1 tables)")),
            "part" => (true, format!("\t Chunk {count}: Exported 10 records for table 's.t' after 00:00:10.458")),
            "whole" => (true, format!("\t Finished chunk {count}/2 (100 records) for table 's.t'; duration '1'")),
            "wait" => (false, "Something else".to_owned()),
            "table" => (true, "Exporting data from table 's.t' (1 of 1 tables)".to_owned()),
            "rows" => (true, format!("\t Exported {count} of 900 records for table 's.t' after 00:00:10.458")),
            "fail" => (true, "Producer failure".to_owned()),
            "stream" => (true, "Processing messages".to_owned()),
            _ => panic!("{step}"),
        };
        let time = Time::from_nanos((START as i64 + second.parse::<i64>().unwrap()) * 1_000_000_000).to_string();
        let (level, trace) = match word {
            "kill" | "retry" | "fail" | "put" | "unborn" => (
                if word == "retry" { "WARN" } else { "ERROR" },
                "java.lang.RuntimeException: x\n\tat a.B.c(B.java:1)\nCaused by: java.sql.SQLException: y\n{\"a\": \n",
            ),
            "rebalance" => ("ERROR", "org.apache.kafka.common.errors.RebalanceInProgressException: x\n"),
            "flush" | "unstarted" | "hang" | "rewind" | "uncommitted" | "unclosed" | "skip" | "novel" | "unfound"
            | "odd" | "misread" => ("ERROR", ""),
            _ => ("INFO", ""),
        };
        let (thread, context) = match is_debezium {
            true => (coordinator, format!("Postgres|db-{connector}|streaming")),
            false => (format!("task-thread-{task}"), "||".to_owned()),
        };
        let fields = [("{t}", &time[..19].replace('T', " ")[..]), ("{c}", connector), ("{n}", number)];
        let fields = fields.into_iter().chain([("{thread}", &thread[..]), ("{dbz}", &context), ("{m}", &message)]);
        let line = fields.fold(layout.replace("INFO", level), |line, (key, value)| line.replace(key, value));
        format!("{line}\n{trace}")
    };
    steps.split(';').map(line).collect()
}

const SQL: &str = "(source unknown SQLException -)";

#[test]
fn each_layout_tells_its_connectors_apart() {
    let steps = "0 a-b-0 make; 0 a-b-0 thread; 0 a-b-0 start; 1 c-0 make; 1 c-0 thread; 1 c-0 start; 2 a-b-0 table; \
        9 c-0 commit 7; 10 c-0 fail; 20 c-0 retry; 90 a-b-0 rows 500; 91 c-0 retry; 95 a-b-0 commit 400";
    for layout in [APACHE, OLD_STRIMZI, STRIMZI, IMAGE] {
        let log = script(layout, steps);
        // Log4j 2 writes its ISO 8601 with a `T`.
        for log in [log.replace("2026-09-21 ", "2026-09-21T"), log.replace('\n', "\r\n"), log] {
            assert!(log.contains("2026-09-21"));
            assert_eq!(outcome(&log), format!("a-b ok 400 s.t=500:reading, c stalled 7 {SQL}"), "{layout}");
        }
    }
    assert_eq!(outcome(&script(CONFLUENT, steps)), format!("a-b ok 400, c stalled 7 {SQL}"));
}

#[test]
fn a_line_is_given_to_no_connector_that_it_might_not_be_of() {
    let together =
        "0 a-0 make; 0 b-0 make; 0 a-0 thread; 0 b-0 thread; 0 b-0 start; 0 a-0 start; 1 a-0 fail; 99 a-0 wait";
    assert_eq!(outcome(&script(IMAGE, together)), "a unknown -, b unknown -");
    let other_kind = "0 a-0 make; 0 a-0 thread; 0 b-0 start; 0 a-0 start; 1 a-0 fail; 99 a-0 wait";
    assert_eq!(outcome(&script(IMAGE, other_kind)), format!("a stalled - {SQL}, b unknown -"));
    assert_eq!(outcome(&script(CONFLUENT, "0 a-0 table; 1 a-0 fail; 2 a-0 stream")), "");
}

#[test]
fn debeziums_lines_need_no_name_where_the_worker_has_one_source() {
    // Debezium 3.6 leaves the prefix out of its context.
    for layout in [CONFLUENT, &IMAGE.replace("{dbz}", "Postgres||snapshot")] {
        for (start, expected) in [
            ("0 a-0 boot; 0 a-0 make; 0 b-0 sink", "a ok - s.t=5:reading"),
            ("0 a-0 boot; 0 a-0 make; 0 b-0 make", ""),
            ("0 a-0 make", ""),
        ] {
            assert_eq!(outcome(&script(layout, &format!("{start}; 1 a-0 rows 5"))), expected, "{start}");
        }
    }
}

#[test]
fn trouble_lasts_as_long_as_the_log_shows_it() {
    const FLUSH: &str = "(storage timeout offset_flush_failed -)";
    for (steps, expected) in [
        ("0 a-0 start; 0 a-0 stream; 9000 a-0 wait", "a unknown -".to_owned()),
        ("0 a-0 commit 1; 60 a-0 commit 1; 119 a-0 wait", "a ok 2".to_owned()),
        // A task that stops may be moving to another worker.
        ("0 a-0 commit 1; 1 a-0 stop; 9000 a-0 wait", "a unknown 1".to_owned()),
        ("0 a-0 table; 10 a-0 rows 5; 11 a-0 stop; 9000 a-0 wait", "a unknown - s.t=5:incomplete".to_owned()),
        ("0 a-0 rows 5; 1 a-0 stop; 2 a-0 start; 3 a-0 table", "a ok - s.t=-:reading".to_owned()),
        ("0 a-0 kill", format!("a unknown - {SQL}")),
        ("0 a-0 kill; 1 a-0 commit 0; 2 a-0 flush; 3 a-0 stop; 9000 a-0 wait", format!("a stalled - {SQL}")),
        ("0 a-0 unstarted; 99 a-0 wait", "a stalled - (- unknown task_failed -)".to_owned()),
        ("0 a-0 kill; 100 a-0 start; 9000 a-0 wait", "a unknown -".to_owned()),
        ("0 a-0 kill; 100 a-0 start; 110 a-0 commit 1", "a ok 1".to_owned()),
        ("0 a-0 kill; 100 a-0 stop; 100 a-0 delete; 100 b-0 delete; 9000 a-0 wait", "a unknown -".to_owned()),
        // One task's work says nothing of another's.
        ("0 a-0 kill; 30 a-1 commit 1; 40 a-1 start; 50 a-1 stream; 900 a-1 commit 1", format!("a stalled 2 {SQL}")),
        ("0 a-0 kill; 0 a-1 kill; 10 a-1 start; 900 a-1 commit 1", format!("a stalled 1 {SQL}")),
        ("0 a-0 fail; 1 a-0 retry; 9000 a-0 wait", format!("a stalled - {SQL}")),
        ("0 a-0 fail; 1 a-0 retry; 100 a-0 stream; 9000 a-0 wait", "a unknown -".to_owned()),
        // Nothing says that these have passed.
        ("0 a-0 retry; 9000 a-0 wait", "a unknown -".to_owned()),
        ("0 a-0 flush; 9000 a-0 wait", "a unknown -".to_owned()),
        ("0 a-0 flush; 65 a-0 flush; 129 a-0 wait", format!("a stalled - {FLUSH}")),
        ("0 a-0 flush; 20 a-0 hang; 9000 a-0 wait", format!("a stalled - {FLUSH}")),
        ("0 a-0 flush; 900 a-0 hang; 9000 a-0 wait", "a unknown -".to_owned()),
        ("0 a/b-0 commit 1", "a-b ok 1".to_owned()),
    ] {
        assert_eq!(outcome(&script(APACHE, steps)), expected, "{steps}");
    }
}

/// Checks each script's outcome and its number of errors.
fn check_scripts(layout: &str, scripts: &[(&str, &str, u64)]) {
    for (steps, expected, errors) in scripts {
        let log = script(layout, steps);
        let counted: u64 = views(&log, usize::MAX).iter().flat_map(|view| view.errors.values()).sum();
        assert_eq!((outcome(&log).as_str(), counted), (*expected, *errors), "{steps}");
    }
}

#[test]
fn a_sink_that_keeps_failing_is_stalled() {
    #[rustfmt::skip]
    check_scripts(CONFLUENT, &[
        ("0 a-0 put; 40 a-0 put; 80 a-0 put", "a stalled - (storage unknown SQLException -)", 3),
        ("0 a-0 put; 40 a-0 put; 80 a-0 put; 200 a-0 wait", "a unknown -", 3),
        ("0 a-0 rewind; 0 a-0 uncommitted; 65 a-0 rewind; 65 a-0 uncommitted", "a stalled - (storage unknown commit_failed -)", 2),
        ("0 a-0 uncommitted; 65 a-0 uncommitted", "a stalled - (storage unknown commit_failed -)", 2),
        ("0 a-0 rewind; 9000 a-0 wait", "a unknown -", 1),
    ]);
}

#[test]
fn a_connector_that_fails_is_stalled_until_it_is_made_again() {
    #[rustfmt::skip]
    check_scripts(CONFLUENT, &[
        ("0 a-0 create Source; 1 a-0 unborn; 9000 a-0 wait", "a stalled - (source unknown SQLException -)", 1),
        ("0 a-0 create Sink; 1 a-0 unborn; 9000 a-0 wait", "a stalled - (storage unknown SQLException -)", 1),
        ("0 a-0 retire; 1 a-0 unfound; 9000 a-0 wait", "a stalled - (- unknown connector_failed -)", 1),
        ("0 a-0 unborn; 1 a-0 start; 900 a-0 commit 1", "a stalled 1 (source unknown SQLException -)", 1),
        ("0 a-0 unborn; 99 a-0 retire; 99 a-0 create Source; 9000 a-0 wait", "a unknown -", 1),
        ("0 a-0 unborn; 99 a-0 delete; 9000 a-0 wait", "a unknown -", 1),
        // A connector's restart leaves its tasks as they are.
        ("0 a-0 kill; 9 a-0 retire; 9 a-0 create Source; 9000 a-0 wait", "a stalled - (source unknown SQLException -)", 1),
    ]);
}

#[test]
fn any_error_that_names_a_connector_counts_and_routine_ones_start_no_trouble() {
    const LOGGED: &str = "a stalled - (- unknown logged_error -)";
    #[rustfmt::skip]
    check_scripts(APACHE, &[
        ("0 a-0 novel; 40 a-0 odd; 80 a-0 odd", LOGGED, 3),
        ("0 a-0 odd; 9000 a-0 wait", "a unknown -", 1),
        ("0 a-0 odd; 40 a-0 commit 1; 80 a-0 odd; 100 a-0 commit 1", "a ok 2", 2),
        ("0 a-0 kill; 1 a-0 odd; 9000 a-0 wait", "a stalled - (source unknown SQLException -)", 2),
        ("0 a-0 rebalance; 40 a-0 rebalance; 80 a-0 rebalance", "a unknown -", 3),
        ("0 a-0 skip; 40 a-0 skip; 80 a-0 skip", "a unknown -", 3),
        ("0 a-0 unclosed; 9000 a-0 wait", "a unknown -", 1),
        ("0 a-0 stop; 1 a-0 odd; 2 a-0 start; 70 a-0 stop; 71 a-0 rewind; 75 a-0 hang", "a unknown -", 2),
        ("0 a-0 stop; 1 a-0 fail; 2 a-0 kill; 9000 a-0 wait", "a unknown -", 2),
        // A stop excuses only its own task, and only until that starts again.
        ("0 a-0 stop; 1 a-1 kill; 99 a-0 wait", "a stalled - (source unknown SQLException -)", 1),
        ("0 a-0 stop; 1 a-0 make; 2 a-0 kill; 99 a-0 wait", "a stalled - (source unknown SQLException -)", 1),
        ("0 a-0 stop; 1 a-0 unstarted; 99 a-0 wait", "a stalled - (- unknown task_failed -)", 1),
    ]);
    // The worker's own errors are not those of its only connector.
    check_scripts(CONFLUENT, &[("0 a-0 boot; 0 a-0 make; 0 a-0 start; 1 a-0 odd; 70 a-0 odd", "a unknown -", 0)]);
}

#[test]
fn a_binlog_that_is_lost_is_a_stall_until_it_is_back() {
    const LOST: &str = "(source unreachable binlog_disconnected -)";
    #[rustfmt::skip]
    check_scripts(APACHE, &[
        ("0 a-0 binlog; 10 a-0 cut; 9000 a-0 wait", &format!("a stalled - {LOST}"), 1),
        // Those records were read before.
        ("0 a-0 binlog; 10 a-0 cut; 60 a-0 commit 5; 9000 a-0 wait", &format!("a stalled 5 {LOST}"), 1),
        ("0 a-0 cut; 300 a-0 binlog; 310 a-0 commit 5", "a ok 5", 1),
        ("0 a-0 cut; 300 a-0 commit 5", "a ok 5", 1),
        ("0 a-0 cut; 1 a-0 binlog; 9000 a-0 wait", "a unknown -", 1),
        ("0 a-0 binlog; 10 a-0 stop; 10 a-0 cut; 9000 a-0 wait", "a unknown -", 0),
        ("0 a-0 misread; 0 a-0 cut; 0 a-0 fail; 99 a-0 wait", "a stalled - (source unknown SQLException -)", 1),
    ]);
}

#[test]
fn the_chunks_of_a_table_are_added_up() {
    #[rustfmt::skip]
    check_scripts(APACHE, &[
        ("0 a-0 chunk 2; 0 a-0 chunk 1; 10 a-0 part 1; 10 a-0 part 2", "a ok - s.t=20:reading", 0),
        ("0 a-0 chunk 1; 0 a-0 chunk 2; 10 a-0 part 1; 10 a-0 part 2; 15 a-0 whole 2", "a ok - s.t=110:reading", 0),
        ("0 a-0 chunk 1; 1 a-0 whole 1; 2 a-0 chunk 2; 3 a-0 whole 2", "a ok - s.t=200:complete", 0),
        ("0 a-0 chunk 1; 10 a-0 part 1; 900 a-0 wait", "a silent - s.t=10:reading", 0),
        ("0 a-0 chunk 1; 1 a-0 whole 1; 2 a-0 stop; 3 a-0 chunk 1; 13 a-0 part 1", "a ok - s.t=10:reading", 0),
        // The first chunk's rows are not in the log.
        ("0 a-0 chunk 2; 10 a-0 whole 2", "a unknown - s.t=-:reading", 0),
    ]);
}

#[test]
fn nothing_of_a_config_or_of_a_message_is_kept() {
    let said = |words: &str| format!("[2026-12-25 15:00:00,000] INFO [a|task-0] {words}\n");
    let log = said("WorkerSourceTask{id=a-0} Source task finished initialization and start")
        + &said("   database.password = hunter2")
        + &said("ConnectorConfig values: \n\tdatabase.password = hunter2")
        + &said("Producer failure\njava.sql.SQLException: hunter2\nCaused by: hunter2");
    assert!(!format!("{:?}", read(&log, usize::MAX)).contains("hunter2"));
    let views = views(&log, usize::MAX);
    assert_eq!(blame(&views[0]), "source unknown SQLException -");
    assert!(!serde_json::to_string(&views).unwrap().contains("hunter2"));
}

#[test]
fn a_count_that_is_cut_off_makes_the_total_inexact() {
    let log = script(APACHE, "0 a-0 commit 1; 60 a-0 commit 25").replace("5 acknowledged messages", "");
    let (mut tracker, source) = read(&log, usize::MAX);
    tracker.finish_replay([&source].into_iter());
    let records = tracker.views()[0].records;
    assert_eq!((records.committed, records.exact), (Some(1), Some(false)));
}

#[test]
fn the_debezium_inside_an_airbyte_source_is_no_worker() {
    let log = "2025-04-07 09:15:02 INFO i.a.w.g.DefaultReplicationWorker(run):1 - start sync worker. job id: 1 attempt id: 0\n\
        2025-04-07 09:15:03 source > INFO [a|task-0] Snapshot completed\n\
        2025-04-07 09:15:04 INFO Producer failure in a task\n";
    let view = replay(log);
    assert_eq!((view.system.as_deref(), view.errors.len()), (Some("airbyte"), 0));
}
