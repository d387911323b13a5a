use crate::support::*;

fn analyze(input: &[u8]) -> std::process::Output {
    run_with_input(lagline().args(["analyze", "--json", "-"]), input)
}

#[test]
fn each_fixture_gives_its_report() {
    let mut fixtures: Vec<_> = glob::glob(fixture("*/*.*").to_str().unwrap()).unwrap().map(Result::unwrap).collect();
    fixtures.retain(|path| path.to_string_lossy().ends_with(".log") || path.to_string_lossy().ends_with(".trace.json"));
    assert!(!fixtures.is_empty());
    for path in fixtures {
        insta::assert_snapshot!(
            path.file_name().unwrap().to_str(),
            stdout_of(lagline().arg("analyze").arg(&path)),
            "the report"
        );
    }
}

#[test]
fn a_log_as_people_save_it_gives_the_clean_logs_result() {
    let clean = std::fs::read_to_string(fixture("powersync/mongo-text-v1.23.log")).unwrap();
    let each_line = |change: &dyn Fn(&str) -> String| clean.lines().map(change).collect::<String>().into_bytes();
    for saved in [
        format!("\u{feff}{clean}").into_bytes(),
        each_line(&|line| format!("{line}\r\n\r\n")),
        each_line(&|line| format!("powersync-1  | {line}\n")),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        clean.trim_end().into(),
        clean.replace('\n', "\r").into(),
        gzip(clean.as_bytes()),
    ] {
        assert_eq!(text(&analyze(&saved).stdout), text(&analyze(clean.as_bytes()).stdout));
    }
}

#[test]
fn a_malformed_line_is_placed_but_never_quoted() {
    let good = agent::written("p", 2);
    let output = analyze(
        format!("{good}{{\"lagline\":\"records\",\"pipeline\":\"p\",\"stream\":\"s\",\"count\":\"SECRET\"}}\n{good}")
            .as_bytes(),
    );
    let report = json(&text(&output.stdout));
    assert_eq!(
        (&report["input"]["malformed"], &report["pipelines"][0]["records"]["committed"]),
        (&1.into(), &4.into())
    );
    let warning = format!(
        "lagline: -: skipped the line at byte offset {}: `count` must be a whole number from 0 to 2^53\n",
        good.len()
    );
    assert_eq!(text(&output.stderr), warning);
}

#[test]
fn unrecognised_input_fails_and_says_what_was_seen() {
    let output = analyze(b"hello\nworld\n");
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stderr).contains("2 lines read, 0 recognised"));
}

#[test]
fn names_cannot_steer_the_terminal() {
    let output = run_with_input(lagline().args(["analyze", "-"]), agent::written("a\u{1b}[2J\nb", 1).as_bytes());
    assert!(text(&output.stdout).starts_with(r"a\u{1b}[2J\nb (native)"));
}

#[test]
fn a_perfetto_trace_is_valid_and_holds_the_same_self_times() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("out.json");
    for input in ["mongo-json.cri.log", "mongo-text-v1.23.log", "excerpt.trace.json"] {
        let input = fixture("powersync").join(input);
        let original = json(&stdout_of(lagline().args(["analyze", "--json", "--perfetto"]).args([&trace, &input])));
        assert!(json(&std::fs::read_to_string(&trace).unwrap())["traceEvents"].is_array());
        let again = json(&stdout_of(lagline().args(["analyze", "--json"]).arg(&trace)));
        for (phase, seconds) in original["pipelines"][0]["phase_seconds"].as_object().unwrap() {
            assert_eq!(&again["pipelines"][0]["phase_seconds"][phase], seconds, "{phase} of {input:?}");
        }
    }
    assert_eq!(
        lagline().args(["analyze", "--perfetto"]).args([&trace, &trace]).output().unwrap().status.code(),
        Some(2)
    );
}

#[test]
fn a_log_is_judged_at_any_moment_by_a_configs_objectives() {
    let folder = tempfile::TempDir::new().unwrap();
    let event = |time: &str, rest: &str| format!(r#"{{"time":"2026-09-01T{time}Z","pipeline":"p","lagline":{rest}}}"#);
    let log = [
        event("10:00:00", r#""written""#),
        event("10:00:00", r#""lag","seconds":20"#),
        event("10:01:00", r#""error","side":"source","message":"no route""#),
        event("10:09:00", r#""written""#),
    ];
    std::fs::write(folder.path().join("p.log"), log.join("\n")).unwrap();
    std::fs::write(folder.path().join("strict.yaml"), "pipelines: {p: {lag_objective: 10s}}").unwrap();
    let judged = |args: &[&str]| {
        let report = json(&stdout_of(lagline().current_dir(&folder).args(["analyze", "--json", "p.log"]).args(args)));
        let shown = ["/status", "/records/committed", "/lag/seconds", "/cause/where", "/cause/text"];
        shown.map(|path| report["pipelines"][0].pointer(path).map_or("-".to_owned(), ToString::to_string)).join(" ")
    };
    assert_eq!(judged(&[]), r#""ok" 2 null - -"#);
    assert_eq!(judged(&["--until", "2026-09-01T10:00:10Z"]), r#""ok" 1 20.0 - -"#);
    assert_eq!(
        judged(&["--until", "2026-09-01T10:00:10Z", "--config", "strict.yaml"]),
        r#""falling_behind" 1 20.0 - -"#
    );
    assert_eq!(judged(&["--until", "2026-09-01 10:05"]), r#""stalled" 1 320.0 "p.log, byte 143" null"#);
    assert_eq!(
        judged(&["--until", "2026-09-01T12:05:00+02:00", "--error-text"]),
        r#""stalled" 1 320.0 "p.log, byte 143" "no route""#
    );
}

/// The Debezium connector at some time after the captured states that come before `end`.
fn orders_before(end: &str) -> serde_json::Value {
    let captures = required("LAGLINE_TEST_CAPTURES").join("debezium");
    let states = glob::glob(captures.join("*/connect.log").to_str().unwrap()).unwrap().map(Result::unwrap);
    let logs = states.filter(|path| *path < captures.join(end));
    let log: String = logs.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let later = "[2026-12-25 15:40:00,000] INFO Something else\n";
    let output = analyze((log + later).as_bytes());
    json(&text(&output.stdout))["pipelines"][0].take()
}

#[test]
#[ignore = "needs the full captures"]
fn shared_a_connect_workers_log_sums_to_the_truth_and_shows_each_outage() {
    // 28,220 is the sum of the topics' end offsets. Then come 26 more records, and 23 heartbeats.
    for (end, committed, status, code) in [
        ("05", 21_010, "unknown", None),
        ("08", 28_020, "stalled", Some("PSQLException")),
        ("11", 28_220, "unknown", None),
        ("12", 28_220, "stalled", Some("RecordTooLargeException")),
        ("14", 28_268, "unknown", None),
        ("15", 28_269, "stalled", Some("offset_flush_failed")),
        ("16", 28_269, "stalled", Some("offset_flush_failed")),
    ] {
        let orders = orders_before(end);
        let records = &orders["records"];
        let found = serde_json::json!([
            orders["name"],
            records["committed"],
            records["exact"],
            orders["status"],
            orders["cause"]["code"]
        ]);
        assert_eq!(found, serde_json::json!(["orders", committed, true, status, code]), "before {end}");
    }
}

#[test]
#[ignore = "needs the full captures"]
fn shared_short_spells_are_those_of_the_truth() {
    let folder = required("LAGLINE_TEST_CAPTURES").join("powersync");
    let seconds =
        |time: &serde_json::Value| lagline_core::Time::parse(time.as_str().unwrap().as_bytes()).unwrap().seconds();
    // A Postgres source gives no timings, so nothing shows which side was frozen.
    for (name, frozen) in [("mongo-json", Some("storage")), ("mongo-text", Some("storage")), ("pg-json", None)] {
        let truth = json(&std::fs::read_to_string(folder.join(format!("{name}.truth.json"))).unwrap());
        let report =
            json(&stdout_of(lagline().args(["analyze", "--json"]).arg(folder.join(format!("{name}.cri.log")))));
        let spells = report["pipelines"][0]["spells"].as_array().unwrap();
        let faults = [
            ("storage_stall", "storage_frozen", "freeze", frozen),
            ("restart", "start", "restart", Some("process")),
            ("outage", "source_stopped", "errors", Some("source")),
        ];
        assert!(spells.len() >= faults.len(), "{name}: {spells:?}");
        for (spell, (phase, start, kind, side)) in spells[spells.len() - faults.len()..].iter().zip(faults) {
            let phase = truth["phases"].as_array().unwrap().iter().find(|it| it["phase"] == phase).unwrap();
            assert_eq!((spell["kind"].as_str(), spell["side"].as_str()), (Some(kind), side), "{name}");
            let early = seconds(&phase[start]) - seconds(&spell["start"]);
            let before_caught_up = seconds(&phase["last_row_seen_in_storage"]) - seconds(&spell["end"]);
            assert!((-2.0..7.0).contains(&early) && (0.0..11.0).contains(&before_caught_up), "{name}: {spell}");
        }
    }
}
