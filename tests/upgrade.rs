//! A state directory that a release wrote must open, whole, in every later one.

mod migrations;
pub mod polled_scene;
pub mod recording;

use std::path::Path;

use serde_json::Value;

use crate::support::agent::{Agent, written};
use crate::support::*;

/// State holds its logs' full paths, so the test needs the same folder wherever it runs.
const LOGS: &str = "/tmp/lagline-state-fixture";
const KEY: [(&str, &str); 1] = [("Idempotency-Key", "journalled")];

fn prepare() -> Agent {
    let limits = "metrics: {retention: 3650d, warmup: 10ms}\nlimits: {pending_checkpoints: 8}\nsnapshot_interval: 24h";
    Agent::prepare(&format!("state_dir: state\ninputs: {{files: [{{paths: ['{LOGS}/*.log']}}]}}\n{limits}"))
}

/// Writes each log's first or second part. The first parts end within a retried flush, and within a summary.
fn write_logs(second: bool) {
    for (name, cut_after) in [
        (
            "powersync/mongo-json.cri.log",
            "5949ms. Last op_id: 4000\",\"timestamp\":\"2026-12-25T05:15:40.075Z\"}\n2026",
        ),
        ("airbyte/v1.5-failed.log", "\"line it"),
    ] {
        let (log, path) = (
            std::fs::read_to_string(fixture(name)).unwrap(),
            Path::new(LOGS).join(Path::new(name).file_name().unwrap()),
        );
        let parts = log.split_at(log.find(cut_after).unwrap() + cut_after.len());
        if second { append(&path, parts.1) } else { std::fs::write(path, parts.0).unwrap() }
    }
}

fn native_events() -> String {
    let mut events: Vec<String> = (1..=20)
        .flat_map(|n| {
            [
                format!(r#""records","stream":"a","count":{n},"bytes":9"#),
                format!(r#""checkpoint","state":{n},"run":"r""#),
            ]
        })
        .collect();
    events.insert(0, r#""start","run":"r""#.into());
    events.extend(
        [
            r#""commit","id":"early""#,
            r#""span","name":"storage","parent":1,"duration_ms":250"#,
            r#""position","head":9,"committed":5"#,
            r#""lag","seconds":4"#,
        ]
        .map(String::from),
    );
    events.iter().map(|event| format!("{{\"lagline\":{event},\"pipeline\":\"ns/native\"}}\n")).collect()
}

fn copy_files(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    for entry in std::fs::read_dir(from).unwrap().map(Result::unwrap) {
        std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
    }
}

/// Writes a snapshot, and a journal after it.
fn record(fixture: &Path) {
    let mut agent = prepare();
    write_logs(false);
    agent.launch();
    agent.post(native_events(), &[]);
    agent.terminate();
    agent.launch();
    agent.post(written("ns/native", 1000), &KEY);
    agent.process = None;
    copy_files(&agent.path("state"), fixture);
}

/// To add the fixture of a new format version, add it to the list and run this with `UPDATE=1`.
#[test]
fn the_state_of_every_format_version_opens_whole() {
    std::fs::create_dir_all(LOGS).unwrap();
    let folder_lock = std::fs::File::open(LOGS).unwrap();
    folder_lock.lock().unwrap();
    for version in [fixture("state/v1")].iter() {
        if !version.exists() && std::env::var_os("UPDATE").is_some() {
            record(version);
        }
        let mut agent = prepare();
        copy_files(version, &agent.path("state"));
        write_logs(false);
        write_logs(true);
        agent.launch();
        agent.post(written("ns/native", 1000), &KEY);
        agent.post(r#"[{"lagline":"commit","pipeline":"ns/native","state":19},{"lagline":"span","pipeline":"ns/native","name":"processing","id":1,"duration_ms":1000}]"#, &[]);
        agent.await_metric("records_committed_total", "native", 1000 + 190);
        let pipelines = agent.report()["pipelines"].as_array().unwrap().clone();
        assert_eq!(pipelines[1]["phase_seconds"], serde_json::json!({"processing": 0.75, "storage": 0.25}));
        let counts = |pipeline: &Value| {
            let keys = ["name", "records", "batches", "write_retries", "phase_seconds", "errors"];
            (keys.map(|key| pipeline[key].clone()), counts_of(&pipeline["streams"]))
        };
        for (pipeline, log) in
            [(&pipelines[0], "airbyte/v1.5-failed.log"), (&pipelines[2], "powersync/mongo-json.cri.log")]
        {
            assert_eq!(
                counts(pipeline),
                counts(&json(&stdout_of(lagline().args(["analyze", "--json"]).arg(fixture(log))))["pipelines"][0])
            );
        }
        assert!(!agent.log().contains("WARN"), "{}", agent.log());
    }
}
