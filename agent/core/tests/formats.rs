//! What a user's rules see of a line that has a prefix, is wrapped in a record, or quotes data.

use lagline_core::view::PipelineView;
use lagline_core::{Clock, Exports, Input, LineRule, RuleText, Time, Tracker};
use serde_json::json;

use crate::support::*;

fn rules() -> Vec<LineRule> {
    let pairs = |pairs: &[(&str, &str)]| pairs.iter().map(|(a, b)| ((*a).to_owned(), (*b).to_owned())).collect();
    let by_regex = |event: &str, regex: &str| RuleText {
        event: event.to_owned(),
        regex: Some(regex.to_owned()),
        ..RuleText::default()
    };
    let texts = [
        by_regex("written", r"flushed table=(?<stream>\S+) rows=(?<count>\S+)"),
        by_regex("written", r"^\S+ \S+ INFO wrote (?<count>\S+) rows to (?<stream>\S+)"),
        by_regex("written", r"^- (?<stream>\S+): (?<count>\S+) rows$"),
        by_regex("written", r#"msg="flushed batch" table=(?<stream>\S+) rows=(?<count>\S+)"#),
        by_regex("written", r#"saved \{"table":"(?<stream>\w+)","rows":(?<count>[^,}]+)"#),
        by_regex("error", "ERROR"),
        RuleText {
            event: "written".to_owned(),
            json: pairs(&[("msg", "flushed")]),
            fields: pairs(&[("stream", "table"), ("count", "rows")]),
            ..RuleText::default()
        },
    ];
    texts.into_iter().map(|text| LineRule::new("mine", text).unwrap()).collect()
}

/// As `analyze` reads a file.
fn analyze(file: &str) -> Option<PipelineView> {
    let now = Time::parse(b"2026-12-30T00:00:00Z").unwrap();
    let (mut tracker, mut source) = (Tracker::default(), source(0));
    tracker.rules = rules().into();
    source.read_as_saved(now);
    let arranged = Exports::new(now).arrange(file.as_bytes()).unwrap();
    arranged.prepare(&mut source);
    let text =
        arranged.lines().map_or(file.into(), |lines| lines.flat_map(|(line, _)| line.to_vec()).collect::<Vec<_>>());
    tracker.read(&mut source, Input::Bytes(&text), Clock::Replay);
    tracker.read(&mut source, Input::End, Clock::Replay);
    tracker.finish_replay([&source].into_iter());
    tracker.views().pop()
}

/// Each stream's committed count, with `~` if it is inexact, and then each error's code.
fn summary(file: &str) -> String {
    let Some(view) = analyze(file) else { return String::new() };
    let mark = if view.records.exact == Some(false) { "~" } else { "" };
    let counts =
        view.streams.iter().filter_map(|it| Some(format!("{} {mark}{}", it.full_name(), it.records.committed?)));
    let errors = json!(view.errors).as_object().unwrap().clone().into_iter().map(|(code, n)| format!("{code} x{n}"));
    counts.chain(errors).collect::<Vec<_>>().join(", ")
}

/// The same lines, as each tool would give them.
fn wrappings(log: &str) -> Vec<String> {
    const TIME: &str = "2026-12-25T15:00:00.1Z";
    let each = |wrap: &dyn Fn(&str) -> String| log.lines().map(|line| wrap(line) + "\n").collect::<String>();
    let record = |line: &str| json!({"timestamp": TIME, "message": line});
    vec![
        each(&str::to_owned),
        each(&|line| format!("{TIME} stdout F {line}")),
        each(&|line| format!("Dec 25 15:00:00 host-a app[812]: {line}")),
        each(&|line| record(line).to_string()),
        each(&|line| format!("Dec 25 15:00:00 host-a app[812]: {}", record(line))),
        each(&|line| json!({"timestamp": TIME, "jsonPayload": {"message": line}}).to_string()),
        format!("{}\n", record(log)),
        format!("{:#}", json!({"events": log.lines().map(record).collect::<Vec<_>>()})),
        "timestamp,message\n".to_owned() + &each(&|line| format!("{TIME},\"{}\"", line.replace('"', "\"\""))),
    ]
}

#[rustfmt::skip]
const LOGS: &[(&str, &str)] = &[
    ("flushed table=a rows=1,500\n2026-12-25 15:00:01 INFO wrote 7 rows to b\nERROR disk", "a 1500, b 7, unspecified x1"),
    ("- a: 5 rows\n- a: 6 rows\nnot - a: 9000 rows", "a 11"),
    ("2026-12-25T15:00:00Z - a: 5 rows", "a 5"),
    (r#"level=info msg="flushed batch" table=a rows=5"#, "a 5"),
    (r#"level=info msg="flushed table=a rows=5" took=3ms"#, "a 5"),
    (r#"{"msg":"flushed","table":"a","rows":5}"#, "a 5"),
    (r#"2026-12-25 15:00:00,123 INFO cdc: {"msg":"flushed","table":"a","rows":5}"#, "a 5"),
    (r#"{"level":"info","msg":"flushed table=a rows=5"}"#, "a 5"),
    (r#"INFO saved {"table":"a","rows":5,"host":"db"}"#, "a 5"),
    (r#"INFO job={"note":"flushed table=a rows=9000"} flushed table=a rows=5"#, "a 5"),
    (r#"ERROR failed {"message":"timeout","host":"db"}"#, "unspecified x1"),
    (r#"WARN write failed: {"state":"ERROR"}"#, "unspecified x1"),
    // The decoders come first.
    (r#"2026-12-25 15:00:01,123 ERROR cdc: {"lagline":"error","code":"DISK"}"#, "DISK x1"),
    (r#"{"lagline":"written","stream":"b","count":3,"note":"ERROR flushed table=a rows=9000 "}"#, "b 3"),
    // Quoted data.
    (r#"WARN bad row: {"msg":"flushed","table":"a","rows":9000}"#, ""),
    (r#"WARN bad row: {"note":"flushed table=a rows=9000 "}"#, ""),
    (r#"WARN {"msg":"flushed","table":"a","rows":9000} was refused"#, ""),
    (r#"{"level":"warn","msg":"bad row","row":{"note":"ERROR flushed table=a rows=9000 "}}"#, ""),
    (r#"{"level":"warn","msg":"bad row","body":"flushed table=a rows=9000"}"#, ""),
    (r#"{"id":1,"message":"flushed table=a rows=9000 "}"#, ""),
    (r#"WARN bad row: id=1 note="flushed table=a rows=9000 " was refused"#, ""),
    (r#"WARN refused "say \"a\", or ""b"": flushed table=a rows=9000 ""#, ""),
    ("WARN refused {'id': 1, 'note': 'it's flushed table=a rows=9000 '}", ""),
    ("INSERT INTO t VALUES (E'flushed table=a rows=9000 ', `flushed table=a rows=9000 `)", ""),
    (r#"level=warn msg="refused 'flushed table=a rows=9000 '" id=1"#, ""),
    ("INFO job 'flushed table=a rows=9000 ' doesn't wait, and flushed table=a rows=5", "a 5"),
    (r#"level=info job="a b" msg="flushed table=a rows=5 in time""#, "a 5"),
    // Either data or the program's own words.
    ("- a: 5 rows\nWARN bad row: flushed table=a rows=9000", "a ~5"),
    ("- a: 5 rows\nWARN refused 'flushed table=a rows=9000", "a ~5"),
    // A record that is cut short may have lost digits.
    ("- a: 5 rows\n{\"level\":\"info\",\"msg\":\"flushed table=a rows=50", "a ~5"),
];

#[test]
fn a_log_reads_the_same_in_every_wrapping() {
    let files = LOGS.iter().flat_map(|(log, expected)| wrappings(log).into_iter().map(move |file| (file, *expected)));
    let wrong: Vec<_> =
        files.map(|(file, expected)| (summary(&file), expected, file)).filter(|it| it.0 != it.1).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_json_rule_matches_a_record_once() {
    let fields = json!({"msg": "flushed", "table": "a", "rows": 5});
    for record in [
        json!([{"timestamp": "2026-12-25T15:00:00Z", "jsonPayload": fields}]),
        json!({"level": "info", "message": fields}),
        json!({"level": "info", "line": fields.to_string(), "fields": fields}),
        json!({"level": "info", "msg": "flushed", "table": "a", "rows": 5, "extra": fields}),
    ] {
        assert_eq!(summary(&record.to_string()), "a 5", "{record}");
    }
}

#[test]
fn a_message_with_too_many_lines_leaves_the_count_inexact() {
    let message = format!("- a: 5 rows\n{}- a: 6 rows", "x\n".repeat(100_000));
    assert_eq!(summary(&json!({"message": message}).to_string()), "a ~5");
}

#[test]
fn a_line_takes_the_time_of_its_wrapping_and_not_one_that_it_mentions() {
    for line in [
        "Dec 29 08:00:00 host-a app[812]: flushed table=a rows=5",
        "Dec 29 08:00:00 host-a app[812]: until 2020-01-01T00:00:00Z flushed table=a rows=5",
        "Dec 29 09:00:00 host-a app[812]: 2026-12-29T08:00:00Z flushed table=a rows=5",
        "2026-12-29T08:00:00Z stdout F until 2020-01-01T00:00:00Z flushed table=a rows=5",
        "2026-12-29 08:00:00,000 INFO 2020-01-01T00:00:00Z flushed table=a rows=5",
        "shop-1 app 2026-12-29T08:00:00Z flushed table=a rows=5",
        r#"level=info caller=main.go ts=2026-12-29T08:00:00Z msg="flushed batch" table=a rows=5"#,
        r#"2026-12-29 08:00:00 INFO saved {"table":"a","rows":5,"created":"2020-01-01T00:00:00Z"}"#,
        r#"{"ts":"2026-12-29T08:00:00Z","msg":"flushed","table":"a","rows":5}"#,
    ] {
        assert_eq!(json!(analyze(line).unwrap())["last_event"], "2026-12-29T08:00:00Z", "{line}");
    }
}

#[test]
fn errors_behind_a_prefix_stall_the_pipeline() {
    // Time passes with a line that no rule matches, too.
    for last in ["ERROR disk", "still waiting"] {
        let lines = [("00", "flushed table=a rows=5"), ("01", "ERROR disk"), ("30", last)];
        let log = lines.map(|(minute, text)| format!("Dec 29 08:{minute}:00 host-a app[812]: {text}\n")).concat();
        assert_eq!(analyze(&log).unwrap().status.to_string(), "stalled", "{last}");
    }
}
