//! The config's `formats`, in `check`, `analyze` and the agent.

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::dlt::{agent_for_dlt, dlt_rules, run_dlt};
use crate::support::*;

const FORMATS: &str = r#"
inputs: {files: [{paths: [app.log]}]}
formats:
  - name: mine
    rules:
      - {regex: 'flushed table=(?<stream>\S+) rows=(?<count>\S+)', event: written}
      - {json: {msg: flushed}, event: written, fields: {stream: table, count: rows, time: ts}}
      - {regex: 'lag_ms=(?<seconds>\S+)', event: lag, units: {seconds: ms}}
"#;
const LOG: &str = r#"2026-12-25T15:00:00Z INFO flushed table=orders rows=500 lag_ms=120
{"ts":"2026-12-25T15:00:01Z","msg":"flushed","table":"orders","rows":500}
{"lagline":"heartbeat","system":"mine","note":"flushed table=orders rows=9"}
"#;

fn analyzed(config: &str, log: &str) -> Value {
    let folder = Agent::prepare(config);
    append(&folder.path("app.log"), log);
    let arguments = ["analyze", "--json", "--config", "config.yaml", "app.log"];
    json(&stdout_of(lagline().current_dir(&folder.folder).args(arguments)))["pipelines"][0].take()
}

#[test]
fn check_and_analyze_say_what_each_rule_matched() {
    let folder = Agent::prepare(FORMATS);
    append(&folder.path("app.log"), format!("{LOG}flushed table=orders rows=many\n"));
    let run = |arguments: &[&str]| lagline().current_dir(&folder.folder).args(arguments).output().unwrap();
    let tallies = [
        "mine, rules[0] (written) matched 2 lines, and could not read 1\n",
        "mine, rules[1] (written) matched 1 line\n",
        "mine, rules[2] (lag) matched 1 line\n",
        "`count` must be a whole number",
    ];
    let analyzed = run(&["analyze", "--json", "--config", "config.yaml", "app.log"]);
    for shown in [text(&run(&["check", "--config", "config.yaml"]).stdout), text(&analyzed.stderr)] {
        assert!(tallies.iter().all(|tally| shown.contains(tally)), "{shown}");
    }
    let found = &json(&text(&analyzed.stdout))["pipelines"][0];
    let (records, lag) = (&found["records"], &found["lag"]["max_seconds"]);
    assert_eq!(
        json!([found["name"], records["committed"], records["exact"], lag]),
        json!(["mine-app", 1000, false, 0.12])
    );

    folder.configure(&FORMATS.replace("?<count>", "?<rows>"));
    let refused = run(&["check", "--config", "config.yaml"]);
    assert_eq!(refused.status.code(), Some(2));
    assert!(text(&refused.stderr).contains("formats[0].rules[0]: `written` has no field `rows`"));
}

#[test]
fn check_reads_an_export_as_analyze_does() {
    let folder = Agent::prepare(FORMATS);
    let rows = r#"2026-12-25T15:00:01Z,"{""msg"":""flushed"",""rows"":5}"
2026-12-25T15:00:00Z,flushed table=orders rows=12.000
"#;
    append(&folder.path("a.csv"), format!("time,message\n{rows}"));
    for command in ["check", "analyze"] {
        let arguments = [command, "--config", "config.yaml", "a.csv"];
        let output = lagline().current_dir(&folder.folder).args(arguments).output().unwrap();
        let shown = text(&[output.stdout, output.stderr].concat());
        let expected = ["matched 1 line, and could not read 1", "rules[1] (written) matched 1 line", "byte offset 69"];
        assert!(expected.iter().all(|words| shown.contains(words)), "{shown}");
    }
}

#[test]
fn the_manuals_example_reads_a_number_whole() {
    let page = std::fs::read_to_string(project_file("docs/systems/formats.md")).unwrap();
    let config = page.split("```").nth(1).unwrap().strip_prefix("yaml").unwrap();
    let found = analyzed(config, "2026-12-25T15:00:00Z flushed table=o rows=1,500 lag_ms=1,200\n");
    assert_eq!(json!([found["records"]["committed"], found["lag"]["max_seconds"]]), json!([1500, 1.2]));
}

#[test]
fn a_long_dlt_load_is_timed() {
    for verb in ["finished", "completed"] {
        let log = format!("Pipeline shop load step {verb} in 1 minute and 15.25 seconds\n");
        assert_eq!(analyzed(&dlt_rules(), &log)["phase_seconds"]["storage"], 75.25);
    }
}

#[test]
fn an_older_dlt_names_the_stage_that_failed() {
    for (stage, side) in [("extract", "source"), ("normalize", "process"), ("load", "storage"), ("sync", "storage")] {
        let log = format!(
            "dlt.pipeline.exceptions.PipelineStepFailed: Pipeline execution failed at stage {stage} when processing \
             package 1789372800.1 with exception:\n"
        );
        let found = analyzed(&dlt_rules(), &log);
        assert_eq!(json!([found["status"], found["cause"]["side"]]), json!(["failed", side]));
    }
}

#[test]
fn a_rule_sees_a_message_that_the_journal_gives_as_bytes() {
    let record = json!({"_PID": "812", "MESSAGE": b"\x1b[32mflushed\x1b[0m table=orders rows=7".as_slice()});
    assert_eq!(analyzed(FORMATS, &format!("{record}\n"))["records"]["committed"], 7);
}

#[test]
fn the_agent_counts_each_line_once_through_a_restart() {
    let mut agent = Agent::start(&format!("state_dir: state{FORMATS}"));
    append(&agent.path("app.log"), LOG);
    agent.await_metric("records_committed_total", "mine-app", 1000);
    agent.process = None;
    append(&agent.path("app.log"), "flushed table=orders rows=1,000\n");
    agent.launch();
    agent.await_metric("records_committed_total", "mine-app", 2000);
}

#[test]
#[ignore = "needs dlt"]
fn real_dlt_is_counted_and_its_failure_is_named() {
    let agent = agent_for_dlt();
    let load = |orders: &str, outcome: &str, runs: u64| run_dlt(&agent, orders, outcome, runs);
    load("1500", "completed", 1);
    let failed = load("broken", "failed", 1);
    assert_eq!(json!([failed["status"], failed["cause"]["side"]]), json!(["failed", "source"]));
    load("0", "completed", 2);
    assert_eq!(load("7", "completed", 3)["status"], "finished");
    for (table, rows) in json(&std::fs::read_to_string(agent.path("truth.json")).unwrap()).as_object().unwrap() {
        assert_eq!(agent.metric("records_committed_total", &format!("stream=\"{table}\"")), rows.as_f64(), "{table}");
    }
}

#[test]
#[ignore = "needs dlt"]
fn real_dlt_shows_its_retry_and_the_rows_that_it_lost() {
    let agent = agent_for_dlt();
    assert_eq!(run_dlt(&agent, "5 up", "completed", 1)["records"]["exact"], true);
    let failed = run_dlt(&agent, "5 down", "failed", 1);
    assert_eq!(json!([failed["status"], failed["cause"]["side"]]), json!(["failed", "storage"]));
    let retried = run_dlt(&agent, "5 up", "completed", 2);
    assert_eq!(json!([retried["status"], retried["records"]["exact"]]), json!(["finished", false]));

    let refused = run_dlt(&agent_for_dlt(), "5 refuses", "completed", 1);
    assert_eq!(json!([refused["errors"], refused["records"]["exact"]]), json!([{"FAILED": 1}, false]));
}
