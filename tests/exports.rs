//! Logs as people have them: behind a prefix, in records, or newest first.

mod downloads;

use serde_json::{Value, json};

use crate::support::*;

/// The report, and what was said on standard error.
fn analyze(input: &str) -> (Value, String) {
    let output = run_with_input(lagline().args(["analyze", "--json", "--pipeline", "p", "-"]), input.as_bytes());
    (serde_json::from_slice(&output.stdout).unwrap_or_default(), text(&output.stderr))
}

fn figures(input: &str) -> Value {
    let (report, _) = analyze(input);
    let shown = ["/records", "/status", "/lag/seconds", "/errors", "/phase_seconds", "/runs/last", "/cause/code"];
    shown.map(|path| report["pipelines"][0].pointer(path).cloned().unwrap_or_default()).into()
}

fn count(input: &str) -> String {
    let records = &analyze(input).0["pipelines"][0]["records"];
    format!("{} {}", records["committed"], if records["exact"] == true { "exact" } else { "inexact" })
}

fn log(name: &str) -> String {
    std::fs::read_to_string(project_file(name)).unwrap()
}

fn each_line(log: &str, change: impl Fn(&str) -> String) -> String {
    log.lines().map(|line| change(line) + "\n").collect()
}

fn cell(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\"\""))
}

fn written(second: u32, count: u32) -> String {
    format!(
        r#"{{"lagline":"written","count":{count},"time":"2026-09-14T08:{:02}:{:02}.5Z"}}"#,
        second / 60,
        second % 60
    )
}

const ONE: &str = r#"{"lagline": "written", "count": 1}"#;
const FLUSH: &str =
    "[powersync_3_b71c] [stream] Flushed: 40 ops, 0 index entries, 40 records. 20kb in 9ms. Last op_id: 140";
const NEXT_FLUSH: &str =
    "[powersync_3_b71c] [stream] Flushed: 2 ops, 0 index entries, 2 records. 1kb in 9ms. Last op_id: 142";

#[test]
fn each_systems_log_gives_the_same_figures_in_any_wrapping() {
    let wrappings: [fn(&str) -> String; 8] = [
        |log| each_line(log, |line| format!("sync-7d9c-x2k4q main {line}")),
        |log| each_line(log, |line| format!("app[4d891e2a] ams [info]{line}")),
        |log| each_line(log, |line| format!("{{pod=\"sync-0\", job=\"a b\"}} {line}")),
        |log| each_line(log, |line| json!({"labels": {"pod": "sync-0"}, "line": line}).to_string()),
        |log| each_line(log, |line| format!("pod=sync-0 msg={}", json!(line))),
        |log| {
            format!(
                "{:#}",
                json!({"events": Vec::from_iter(log.lines().map(|line| json!({"host": "a", "log": line})))})
            )
        },
        |log| json!({"attempts": [{"logs": {"logLines": Vec::from_iter(log.lines())}}]}).to_string(),
        |log| "Host;Content\r\n".to_owned() + &each_line(log, |line| format!("node-a;{}\r", cell(line))),
    ];
    for name in [
        "tests/fixtures/powersync/mongo-json-v1.21.log",
        "tests/fixtures/powersync/mongo-text-v1.23.log",
        "tests/fixtures/powersync/pg-json-errors.log",
        "tests/fixtures/airbyte/v1.5-failed.log",
        "tests/fixtures/airbyte/v2.0-json.log",
        "agent/core/tests/fixtures/connect/task-failed.log",
        "agent/core/tests/fixtures/meltano/json-loader-failed.log",
    ] {
        let clean = log(name);
        let expected = figures(&clean);
        assert!(expected[1].is_string());
        for wrap in wrappings {
            let wrapped = wrap(&clean);
            assert_eq!(figures(&wrapped), expected, "{name}: {}", wrapped.chars().take(80).collect::<String>());
        }
    }
}

#[test]
fn a_table_with_the_fields_set_apart_gives_the_logs_figures() {
    let clean = log("tests/fixtures/powersync/mongo-json-v1.21.log");
    let row = |line: &str| {
        let mut fields = json(line);
        let [time, level, message] = ["timestamp", "level", "message"].map(|key| fields[key].take());
        [time, level, message, fields.to_string().into()].map(|value| cell(value.as_str().unwrap())).join(",")
    };
    let newest_first: Vec<String> = clean.lines().rev().map(row).collect();
    assert_eq!(figures(&format!("timestamp,level,message,metadata\n{}", newest_first.join("\n"))), figures(&clean));
}

#[test]
fn a_table_with_a_column_for_each_field_gives_the_logs_figures() {
    for name in ["mongo-json-v1.21.log", "pg-json-errors.log"] {
        let clean = log(&format!("tests/fixtures/powersync/{name}"));
        let paths = ["level", "message", "timestamp", "stack", "flushed.size", "t.changestream", "t.evaluate"];
        let paths = [&paths[..], &["t.processing", "t.storage", "t.source_checkpoint"]].concat();
        let row = |line: &str| {
            let value = |path: &&str| match json(line).pointer(&format!("/{}", path.replace('.', "/"))) {
                Some(Value::String(text)) => cell(text),
                other => other.map(Value::to_string).unwrap_or_default(),
            };
            // The store's own level is that of standard output.
            format!("INFO,{}", paths.iter().map(value).collect::<Vec<_>>().join(","))
        };
        let table = format!("severity,jsonPayload.{}\n{}", paths.join(",jsonPayload."), each_line(&clean, row));
        assert_eq!(figures(&table), figures(&clean), "{name}");
    }
}

#[test]
fn a_programs_level_comes_before_the_stores() {
    let message = "[powersync_3_b71c] Replication error connect ECONNREFUSED";
    for key in ["level", "log.level", "jsonPayload.level", "jsonPayload.severity"] {
        let record = format!(r#"{{"severity":"INFO","{key}":"error","log":"{message}"}}"#);
        for input in [record, format!("severity,{key},message\nINFO,error,{message}\n")] {
            assert_eq!(analyze(&input).0["pipelines"][0]["errors"], json!({"replication_error": 1}), "{input}");
        }
    }
}

/// What journalctl 252 printed for `mongo-text-v1.23.log`, whose lines have colours.
const JOURNAL: &str = "tests/fixtures/powersync/mongo-text-v1.23.journal.jsonl";

#[test]
fn the_journals_lists_of_bytes_are_read() {
    let (journal, clean) = (log(JOURNAL), log("tests/fixtures/powersync/mongo-text-v1.23.log"));
    for input in [each_line(&journal, |line| format!("{:#}", json(line))), journal] {
        assert_eq!(count(&input), count(&clean));
        assert_eq!(figures(&input)[4], figures(&clean)[4]);
    }
}

#[test]
fn a_journals_message_that_is_left_out_or_cut_short_makes_the_count_inexact() {
    let journal = log(JOURNAL) + r#"{"_PID":"812","MESSAGE":null,"__REALTIME_TIMESTAMP":"1789372803000000"}"#;
    assert!(count(&journal).ends_with("inexact") && analyze(&journal).1.contains("`--all`"));
    assert!(count(&(log(JOURNAL) + r#"{"_PID":"812","MESSAGE":[27,91,51"#)).ends_with("inexact"));
}

#[test]
fn the_order_of_a_records_keys_does_not_make_another_process() {
    let status = |other: &str| {
        let first = format!(r#"{{"_PID":"812","_HOSTNAME":"a","MESSAGE":"info: {FLUSH}. Replication lag: 1s"}}"#);
        let last = format!(r#"{{"MESSAGE":"info: Terminating gracefully ...",{other}}}"#);
        analyze(&format!("{first}\n{last}\n")).0["pipelines"][0]["status"].take()
    };
    let same = status(r#""_PID":"812","_HOSTNAME":"a""#);
    assert_eq!(status(r#""_HOSTNAME":"a","_PID":"812""#), same);
    assert_ne!(status(r#""_HOSTNAME":"a","_PID":"900""#), same);
}

#[test]
fn a_prefix_with_whole_seconds_puts_no_line_before_the_one_above_it() {
    let clean = r#"2026-09-14 08:00:00,014 info Starting replication worker. job id: 7 attempt: 0
2026-09-14 08:00:40,552 info Sync summary: {"status": "failed", "endTime": 1789372840545, "totalStats": {"recordsEmitted": 9, "recordsCommitted": 5}}
2026-09-14 08:00:40,559 info Failures: [ {
  "failureOrigin" : "destination",
  "failureType" : "system_error"
} ]"#;
    let cause = |log: &str| analyze(log).0["pipelines"][0]["cause"]["side"].take();
    assert_eq!(cause(clean), "storage");
    for day in ["Sep 14 ", "2026-09-14T"] {
        let stamped = |line: &str| {
            format!("{day}08:00:{} host sync[812]: {line}", if line.contains(",014") { "00" } else { "40" })
        };
        assert_eq!(cause(&each_line(clean, stamped)), "storage", "{day}");
    }
}

#[test]
fn no_break_spaces_change_no_systems_figures() {
    for name in [
        "tests/fixtures/powersync/mongo-text-v1.23.log",
        "tests/fixtures/powersync/pg-json-errors.log",
        "tests/fixtures/airbyte/v1.5-failed.log",
        "agent/core/tests/fixtures/connect/task-failed.log",
        "agent/core/tests/fixtures/meltano/v2.20-elt-loader-failed.log",
    ] {
        let clean = log(name);
        // The first line stays, since it is a log that is known already that takes short cuts.
        let (first, rest) = clean.split_once('\n').unwrap();
        for (plain, hard) in [(" ", "\u{a0}"), (" ", "\u{a0} "), ("  ", "\u{a0} ")] {
            let copied = format!("{first}\n{}", rest.replace(plain, hard));
            assert_eq!(figures(&copied), figures(&clean), "{name}: {hard:?} for {plain:?}");
        }
    }
}

#[test]
fn a_prefix_gives_its_time_to_a_line_that_has_none() {
    let event = r#"{"lagline":"start"}"#;
    for (line, time) in [
        (format!("2026-09-14 08:00:00,250 INFO cdc: {event}"), "2026-09-14T08:00:00.25Z"),
        (format!("2026-09-14 08:00:00,250 - cdc.main - INFO - {event}"), "2026-09-14T08:00:00.25Z"),
        (format!("[2026-09-14T10:00:00+0200] {{subprocess.py:93}} INFO - {event}"), "2026-09-14T08:00:00Z"),
        (format!("Run the tests\tStart it all\t2026-09-14T08:00:00.0000000Z {event}"), "2026-09-14T08:00:00Z"),
        (json!({"ts": 1789372800, "extra": json(event)}).to_string(), "2026-09-14T08:00:00Z"),
        (json!({"data": {"result": [{"values": [["1789372800000000000", event]]}]}}).to_string(), "2026-09-14T08:00:00Z"),
        (json!({"results": [[{"field": "@timestamp", "value": "2026-09-14 08:00:00.000"}, {"field": "@message", "value": event}]]}).to_string(), "2026-09-14T08:00:00Z"),
    ] {
        let log = format!("{line}\n{{\"lagline\":\"end\",\"status\":\"completed\",\"time\":\"2026-09-15T00:00:00Z\"}}\n");
        assert_eq!(analyze(&log).0["pipelines"][0]["runs"]["last"]["start"], time, "{line}");
    }
}

#[test]
fn a_prefix_in_another_zone_makes_no_silence() {
    let line = |text: &str| format!("2026-09-14 17:00:00 {text}\n");
    let flush = json!({"level": "info", "message": format!("{FLUSH}. Replication lag: 1s"), "timestamp": "2026-09-14T08:00:00Z"});
    assert_eq!(figures(&(line(&flush.to_string()) + &line("chatter"))), figures(&flush.to_string()));
}

#[test]
fn a_prefix_tells_processes_apart() {
    let stop = "info: Terminating gracefully ...";
    let status = |log: String| analyze(&log).0["pipelines"][0]["status"].take();
    let log = |other: &str| {
        format!(
            "Sep 14 08:00:00 host sync[812]: info: {FLUSH}. Replication lag: 1s\nSep 14 08:00:01 host {other}: {stop}\n"
        )
    };
    assert_eq!(status(log("sync[900]")), "ok");
    assert_ne!(status(log("sync[812]")), "ok");
}

#[test]
fn data_that_quotes_a_line_or_an_event_does_not_count() {
    let event = written(1, 1000);
    for quoting in [
        json!({"type": "RECORD", "stream": "", "record": json(&event)}).to_string(),
        json!({"id": 7, "message": event}).to_string(),
        json!({"level": "info", "message": "inserted", "row": json(&event)}).to_string(),
        json!({"level": "info", "message": "inserted", "data": {"message": FLUSH}}).to_string(),
        json!({"level": "info", "message": format!("inserted the row {event}")}).to_string(),
        format!("INFO cdc: {}", json!({"id": 7, "note": event})),
        format!("INFO cdc: {}", json!({"id": 7, "message": format!("info: {FLUSH}")})),
        format!("INFO payload: {event}"),
        format!("info: Client said {FLUSH}"),
        format!("info: [powersync_3_b71c] Client said {FLUSH}"),
        format!("DEBUG cdc: skipping {event}"),
        format!("could not parse {event}"),
        format!("INFO {event} was skipped"),
        format!("INFO id=7 note={event}"),
        format!("INFO id=7 note=\"info: {FLUSH}\""),
        format!("INSERT INTO t VALUES ('info: {FLUSH}', '{event}')"),
        format!("2026-09-14 08:00:00 source > {event}"),
        format!("warn: [powersync_3_b71c] Skipped {event}"),
    ] {
        for prefix in ["", "sync-0 main "] {
            let log = format!("{prefix}{}\n{prefix}{quoting}\n", written(0, 3));
            assert_eq!(count(&log), "3 exact", "{log}");
        }
    }
}

#[test]
fn a_flush_that_cannot_be_read_makes_the_count_inexact() {
    for (line, expected) in [
        (format!("info: {NEXT_FLUSH}").replace(' ', "\u{a0}"), "42 exact"),
        (format!("sync.log:12:info: {NEXT_FLUSH}"), "42 exact"),
        (format!("info: {NEXT_FLUSH}").replace(": 2", ":\t2"), "40 inexact"),
        (format!("info: <b>{NEXT_FLUSH}</b>"), "40 inexact"),
        (format!(r#"<b>{{"flushed":{{}},"level":"info","message":"{NEXT_FLUSH}"}}</b>"#), "40 inexact"),
        (json!({"level": "INFO", "message": NEXT_FLUSH}).to_string(), "42 exact"),
        (NEXT_FLUSH[45..].to_owned(), "40 inexact"),
        (format!(r#"ount":2}},"level":"info","message":"{NEXT_FLUSH}"}}"#), "40 inexact"),
        (json!({"host": "a", "line": NEXT_FLUSH[..50]}).to_string(), "40 inexact"),
    ] {
        assert_eq!(count(&format!("info: {FLUSH}\n{line}\n")), expected, "{line}");
    }
}

#[test]
fn a_log_that_is_newest_first_is_put_in_order() {
    for name in ["powersync/mongo-json.cri.log", "powersync/pg-json-errors.log", "airbyte/v1.5-failed.log"] {
        let clean = log(&format!("tests/fixtures/{name}"));
        let reversed: String = clean.lines().rev().flat_map(|line| [line, "\n"]).collect();
        assert_eq!(figures(&reversed), figures(&clean), "{name}");
        assert!(analyze(&reversed).1.contains("newest line first"));
    }
    let error = r#"{"lagline":"error","side":"source","time":"2026-09-14T08:00:00Z"}"#;
    let log = format!("{{\"lagline\":\"retry\",\"time\":\"2026-09-14T08:09:00Z\"}}\n{error}\n");
    let place = format!("standard input, byte {}", log.find(error).unwrap());
    assert_eq!(analyze(&log).0["pipelines"][0]["cause"]["where"], place);
}

#[test]
fn an_outage_in_the_afternoon_is_not_sorted_into_the_morning() {
    let error = cell(r#"{"lagline":"error","side":"storage"}"#);
    let table = |[first, second, third]: [&str; 3]| {
        let row = |time: &str, line: &str| format!("\"Dec 25, 2026 {time}\",{line}\n");
        ["time,message\n", &row(first, &cell(ONE)), &row(second, &error), &row(third, &error)].concat()
    };
    let expected = figures(&table(["12:59:30", "13:00:00", "13:30:00"]));
    assert_eq!(expected[1], "stalled");
    assert_eq!(figures(&table(["12:59:30 PM", "01:00:00 PM", "1:30:00\u{202f}pm"])), expected);
}

#[test]
fn a_table_loses_no_row_without_saying_so() {
    let one = cell(ONE);
    let open = &one[..one.len() - 1];
    for (header, rows, expected) in [
        ("error.message,message", vec![format!(",{one}"), format!("timeout,{one}")], "2 exact"),
        ("error.message,log", vec![format!("-,{one}"), format!("timeout,{one}")], "2 exact"),
        ("fields.message,message", vec![format!("timeout,{one}")], "1 exact"),
        ("message,jsonPayload.message", vec![format!("-,{one}"), format!("{one},")], "2 exact"),
        ("app.message", vec![one.clone()], "1 exact"),
        ("message", vec![one.clone(), "\"two\nlines\"".into(), "\"GET /\" 200".into()], "1 exact"),
        ("message", vec![open.into(), one.clone(), one.clone()], "1 inexact"),
        ("message", vec!["\"chatter".into(), one.clone(), one.clone()], "1 inexact"),
        ("message", vec![one.clone(), "\"chatter".into(), "more".into()], "1 inexact"),
        ("message", vec![one.clone(), one[..9].into()], "1 inexact"),
        ("message", vec![one.clone(), json!(ONE).to_string()], "1 inexact"),
        ("pod,message", vec![format!("a,{one}"), "a".into()], "1 inexact"),
    ] {
        for end in ["\n", "\r\n"] {
            let rows = rows.iter().enumerate().map(|(second, row)| format!("{end}2026-09-14T08:00:0{second}Z,{row}"));
            let table = format!("time,{header}{}", rows.collect::<String>());
            assert_eq!(count(&table), expected, "{table}");
            assert_eq!(analyze(&table).1.contains("the row at byte offset"), expected.ends_with("inexact"), "{table}");
        }
    }
}

#[test]
fn a_native_event_that_cannot_be_read_makes_the_count_inexact_if_it_counts() {
    let record = json!({"host": "a", "message": ONE}).to_string();
    for (line, expected, cause) in [
        (r#"{"lagline":"written","cou"#, "2 inexact", "cut short"),
        (r#"{"lagline":"wri"#, "2 inexact", "cut short"),
        (r#"2026-09-14 08:00:00,123 INFO cdc: {"count": 3, "lagline": "records", "str"#, "2 inexact", "cut short"),
        (r#"{"host": "a", "message": "{\"lagline\": \"written\", \"cou..."}"#, "2 inexact", "cut short"),
        (&record[..record.len() - 6], "2 inexact", "cut short"),
        (r#"{"lagline":"written","count":"x"}"#, "2 inexact", "`count` must be"),
        (r#"INFO cdc: {"lagline":"commit"}"#, "2 inexact", "`id` or `state`"),
        (r#"{"lagline":"heartbeat","ti"#, "2 exact", "not a complete JSON object"),
        (r#"{"lagline":"lag"}"#, "2 exact", "`seconds` is missing"),
        (r#"INFO payload: {"lagline":"written","cou"#, "2 exact", ""),
    ] {
        let log = format!("{ONE}\n{line}\n{ONE}\n");
        assert_eq!(count(&log), expected, "{line}");
        assert!(analyze(&log).1.contains(cause), "{line}");
    }
}

#[test]
fn a_log_too_large_to_hold_is_still_put_in_order_and_says_that_it_overlaps() {
    let padding = " ".repeat(4000);
    let line = |second| format!("{}{padding}\n", written(second, 1));
    let overlapping: String = (0..1500).chain(1000..2000).map(line).collect();
    assert_eq!(count(&overlapping), "2500 inexact");
    let (report, said) = analyze(&(0..2500).rev().map(line).collect::<String>());
    assert_eq!(report["pipelines"][0]["records"]["exact"], true);
    assert!(said.contains("was put in order"), "{said}");
}

#[test]
fn an_airbyte_log_in_the_browsers_zone_and_without_indents_gives_the_same_figures() {
    let summary = "Sync summary: {\n  \"status\" : \"completed\",\n  \"startTime\" : 1789372800000,\n  \"endTime\" : 1789372860000,\n  \
                   \"totalStats\" : {\n    \"recordsEmitted\" : 9,\n    \"recordsCommitted\" : 9\n  }\n}";
    let clean = format!(
        "2026-09-14 08:00:00 info Starting replication worker. job id: 31 attempt: 0\n2026-09-14 08:01:00 info {summary}\n"
    );
    assert_eq!(count(&clean), "9 exact");
    for saved in [
        clean.replace(" 08:", " 17:"),
        each_line(&clean, |line| line.trim().to_owned()),
        each_line(&clean, |line| format!("    {line}")),
    ] {
        assert_eq!(figures(&saved), figures(&clean), "{saved}");
    }
}

#[test]
fn a_users_rule_sees_the_message_of_a_row() {
    let folder = tempfile::tempdir().unwrap();
    let config =
        r"formats: [{name: mine, rules: [{regex: 'rows=(?<count>\d+) table=(?<stream>\S+)', event: written}]}]";
    std::fs::write(folder.path().join("c.yaml"), config).unwrap();
    std::fs::write(folder.path().join("a.csv"), "time,message\n2026-09-14T08:00:00Z,flushed rows=7 table=users\n")
        .unwrap();
    let report =
        json(&stdout_of(lagline().current_dir(&folder).args(["analyze", "--json", "--config", "c.yaml", "a.csv"])));
    let stream = &report["pipelines"][0]["streams"][0];
    assert_eq!((&stream["name"], &report["pipelines"][0]["records"]["committed"]), (&json!("users"), &json!(7)));
}

#[test]
fn what_is_not_read_is_refused_with_what_to_do() {
    for (input, words) in [
        (format!("```json\n[{ONE}]\n```\n"), "remove the lines of backticks"),
        ("PK\u{3}\u{4}...".to_owned(), "zip archive; unpack it"),
        (format!("{:257}ustar\0", "a.log"), "tar archive; unpack it"),
        (format!("[\n  {{\n    \"message\": \"{FLUSH}\",\n"), "cut short or invalid at line 4"),
        (format!("Zeit,Nachricht\n1,\"{FLUSH}\"\n"), "a name such as `message`"),
        ("__CURSOR=s=42f;i=8\nMESSAGE=started\n".to_owned(), "journalctl -o json"),
        (r#"{"level": "INFO", "message": "started"}"#.to_owned(), "none of their messages is in a layout"),
        (r#"[{"time": 1789372800, "jsonPayload": {"msg": "started"}}]"#.to_owned(), "none of their messages"),
        ("level,message\nINFO,started\n".to_owned(), "none of their messages"),
        (r#"{"level": "INFO", "said": "started"}"#.to_owned(), "a name such as `message`"),
        ("INFO:root:{'lagline': 'written'}\n".to_owned(), "json.dumps"),
    ] {
        let (report, said) = analyze(&input);
        assert!(report.is_null() && said.contains(words), "{said}");
    }
    let flush = format!("info: {FLUSH}\n");
    let narrowed = run_with_input(lagline().args(["analyze", "--format", "airbyte", "-"]), flush.as_bytes());
    assert!(text(&narrowed.stderr).contains("Only lines of --format airbyte"));
    assert!(
        analyze(&format!("Date,Content\n09/10/2026 08:00,\"{FLUSH}\"\n")).1.contains("byte offset 13 cannot be read")
    );
}
