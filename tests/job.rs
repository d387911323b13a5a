//! `wrap` and `exec`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

use crate::support::agent::{Agent, written};
use crate::support::collector::Collector;
use crate::support::*;

const RECORD: &str = "{\"type\":\"RECORD\",\"record\":{\"stream\":\"a\",\"data\":{\"x\":1}}}\n";
/// A destination that acknowledges every state.
const ECHO: [&str; 3] = ["grep", "--line-buffered", "STATE"];

fn state(cursor: impl serde::Serialize) -> String {
    format!(
        "{}\n",
        json!({"type": "STATE", "state": {"type": "STREAM", "stream": {"stream_descriptor": {"name": "a"}, "stream_state": cursor}}})
    )
}

fn reporting_to(url: &str, subcommand: &str) -> Command {
    let mut command = lagline();
    command.args([subcommand, "--pipeline", "data/p", "--agent", url]);
    command
}

/// Says whether the agent shows a run of this pipeline that has not ended.
pub fn is_running(agent: &Agent, pipeline: &str) -> impl Fn() -> bool {
    move || agent.pipeline(pipeline)["runs"]["current"].is_object()
}

/// Runs a job with no agent, and returns its output and its pipeline's report.
fn alone(subcommand: &str, script: &str, input: &[u8]) -> (Output, Value) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = lagline();
    command.current_dir(&folder).args([
        subcommand,
        "--pipeline",
        "p",
        "--events",
        "events",
        "--report",
        "report",
        "--",
        "sh",
        "-c",
        script,
    ]);
    let output = run_with_input(&mut command, input);
    let report = json(&std::fs::read_to_string(folder.path().join("report")).unwrap())["pipelines"][0].clone();
    let from_events = json(&stdout_of(lagline().args(["analyze", "--json"]).arg(folder.path().join("events"))));
    assert_eq!(counts_of(&from_events["pipelines"][0]["streams"]), counts_of(&report["streams"]));
    (output, report)
}

#[test]
fn bytes_stderr_and_the_exit_status_pass_through() {
    let mut input: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    input.extend(format!("\n{RECORD}{}\r\nno newline", "x".repeat(33 << 20)).bytes());
    let (output, report) = alone("wrap", "cat; echo oops >&2; exit 7", &input);
    assert!(output.stdout == input);
    assert!(text(&output.stderr).contains("oops\n"));
    assert_eq!((output.status.code(), &report["status"]), (Some(7), &json!("failed")));
    for (signal, code, outcome) in [("KILL", 137, "failed"), ("TERM", 143, "cancelled")] {
        let (output, report) = alone("wrap", &format!("kill -{signal} $$"), b"");
        assert_eq!(output.status.code(), Some(code));
        assert_eq!([&report["runs"]["last"]["outcome"], &report["cause"]["class"]], [outcome, "killed"]);
    }
    assert_eq!(alone("exec", "no-such-program", b"").0.status.code(), Some(127));
}

#[test]
fn only_acknowledged_records_commit() {
    let input = [RECORD, RECORD, &state(1), RECORD].concat();
    for (script, exact, at_most) in [("grep STATE", false, 3), ("grep STATE; exit 1", true, 2)] {
        let expected = json!({"emitted": 3, "committed": 2, "pending": 0, "dropped": 0, "abandoned": 1, "exact": exact, "committed_at_most": at_most});
        assert_eq!(alone("wrap", script, input.as_bytes()).1["records"], expected);
    }
    let source_failed = input + r#"{"type":"TRACE","trace":{"type":"ERROR","error":{"message":"x"}}}"#;
    assert_eq!(alone("wrap", "grep STATE", source_failed.as_bytes()).1["status"], "failed");
}

#[test]
fn any_pipe_gets_a_verdict() {
    let agent = Agent::start("");
    let mut command = reporting_to(&agent.url(""), "wrap");
    command.arg("--report").arg(agent.path("report")).arg("cat");
    // Nobody reads its output, so the destination takes no more for as long as the verdict needs.
    let mut blocked = Process::start(command.stdin(std::fs::File::open("/dev/zero").unwrap()).stdout(Stdio::piped()));
    agent.await_metric("bottleneck", "storage", 1);
    blocked.0.stdout = None;
    blocked.0.wait().unwrap();
    let report = json(&std::fs::read_to_string(agent.path("report")).unwrap());
    assert_eq!(report["pipelines"][0]["bottleneck"]["verdict"], "storage");

    let agent = Agent::start("");
    let _wrap = Process::start(reporting_to(&agent.url(""), "wrap").arg("cat").stdin(Stdio::piped()));
    agent.await_metric("bottleneck", "source", 1);
}

#[test]
fn a_signal_reaches_the_job_and_cancels_the_run() {
    let agent = Agent::start("");
    let script = "trap 'exit 3' TERM; echo ready; while :; do sleep 0.1; done";
    let mut job =
        Process::start(reporting_to(&agent.url(""), "exec").args(["sh", "-c", script]).stdout(Stdio::piped()));
    BufReader::new(job.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    eventually(true, is_running(&agent, "p"));
    job.signal(rustix::process::Signal::TERM);
    assert_eq!(job.0.wait().unwrap().code(), Some(3));
    agent.await_metric("runs_total", "cancelled", 1);
}

#[test]
fn an_agent_that_comes_late_gets_exact_counts() {
    assert_a_late_agent_is_exact(10);
}

#[test]
#[ignore = "is slow without optimisation"]
fn an_agent_that_comes_late_gets_exact_counts_even_past_the_queues_limit() {
    assert_a_late_agent_is_exact(30_000);
}

fn assert_a_late_agent_is_exact(states: usize) {
    let mut agent = Agent::prepare("");
    let mut wrap = Process::start(
        reporting_to(&agent.url(""), "wrap")
            .args(ECHO)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped()),
    );
    let (mut stdin, stdout) = (wrap.0.stdin.take().unwrap(), wrap.0.stdout.take().unwrap());
    let writer = std::thread::spawn(move || {
        (0..states).try_for_each(|n| write!(stdin, "{}", RECORD.to_owned() + &state(n))).map(|()| stdin)
    });
    let mut acknowledgements = BufReader::new(stdout).lines();
    assert_eq!(acknowledgements.by_ref().take(states).count(), states);
    agent.launch();
    agent.await_metric("records_committed_total", "", states as u64);
    writer.join().unwrap().unwrap().write_all((RECORD.to_owned() + &state("last")).as_bytes()).unwrap();
    assert!(wrap.0.wait().unwrap().success());
    agent.await_metric("last_run_records", "workload_namespace=\"data\"", states as u64 + 1);
    assert_eq!(
        [agent.metric("records_emitted_total", ""), agent.metric("ledger_exact", "")],
        [Some(states as f64 + 1.0), Some(1.0)]
    );
    assert_eq!(std::io::read_to_string(wrap.0.stderr.take().unwrap()).unwrap().contains("totals alone"), states > 10);
}

#[test]
fn a_request_that_is_too_large_is_split_and_an_event_that_is_makes_the_count_inexact() {
    let agent = Agent::start("limits: {request_bytes: 1024}");
    let wrap = |sync: String| {
        run_once_heard(reporting_to(&agent.url(""), "wrap").args(ECHO), sync.as_bytes(), is_running(&agent, "p"))
    };
    assert!(wrap((0..200).map(|n| RECORD.to_owned() + &state(n)).collect()).status.success());
    agent.await_metric("last_run_records", "", 200);
    assert_eq!(agent.metric("ledger_exact", ""), Some(1.0));

    // Each of these characters takes six bytes in an event.
    let refused = serde_json::json!({"type": "RECORD", "stream": "\u{1}".repeat(200), "record": {}});
    assert!(wrap(format!("{refused}\n{}", state(0))).status.success());
    agent.await_metric("runs_total", "completed", 2);
    assert_eq!(agent.metric("ledger_exact", ""), Some(0.0));
}

#[test]
fn a_run_that_waits_for_room_among_the_pipelines_loses_nothing() {
    let agent = Agent::start("limits: {pipelines: 1}");
    agent.post(written("first", 1), &[]);
    let mut command = reporting_to(&agent.url(""), "wrap");
    let mut job = Process::start(command.args(ECHO).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()));
    let mut input = job.0.stdin.take().unwrap();
    write!(input, "{RECORD}{RECORD}{}", state(0)).unwrap();
    let mut warnings = BufReader::new(job.0.stderr.take().unwrap()).lines();
    assert!(warnings.any(|line| line.unwrap().contains("413")));
    agent.configure("limits: {pipelines: 2}");
    agent.await_metric("records_committed_total", "data", 2);
    assert_eq!(agent.metric("ledger_exact", "data"), Some(1.0));
}

#[test]
fn an_absent_agent_does_not_fail_the_sync() {
    let output = run_with_input(
        reporting_to(&format!("http://127.0.0.1:{}", free_port()), "wrap").arg("cat"),
        RECORD.as_bytes(),
    );
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(0), RECORD.to_owned()));
}

#[test]
fn exec_counts_metric_lines_and_commits_them_only_on_success() {
    let log = fixture("singer/metrics.log");
    for (exit, committed) in [(0, json!(12_450)), (1, Value::Null)] {
        let (output, report) = alone("exec", &format!("cat '{}' >&2; exit {exit}", log.display()), b"");
        assert_eq!(output.stderr, std::fs::read(&log).unwrap());
        assert_eq!((&report["records"]["emitted"], &report["records"]["committed"]), (&json!(12_450), &committed));
        assert_eq!(report["runs"]["last"]["records"], committed);
    }
}

#[test]
fn a_planted_secret_is_found_nowhere() {
    assert_eq!(places_of_a_planted_secret(false), [] as [&str; 0]);
}

#[test]
fn with_error_text_on_a_planted_secret_is_only_in_the_report_and_on_the_page() {
    assert_eq!(places_of_a_planted_secret(true), ["report", "page"]);
}

fn places_of_a_planted_secret(shows_text: bool) -> Vec<&'static str> {
    let collector = Collector::start(&[]);
    let mut agent = Agent::start(&format!(
        "state_dir: state\nerrors: {{show_text: {shows_text}}}\nsql: {{enabled: true, timeout: 60s}}\n\
        inputs: {{files: [{{paths: [a.log]}}]}}\notlp: {{endpoint: 'http://127.0.0.1:{}'}}",
        collector.port
    ));
    let input = [
        json!({"type": "CONTROL", "control": {"connectorConfig": {"config": {"password": "SECRET"}}}}).to_string()
            + "\n",
        RECORD.replace('1', "\"SECRET\""),
        state("SECRET"),
        json!({"type": "TRACE", "trace": {"type": "ERROR", "error": {"message": "SECRET", "failure_type": "SECRET"}}})
            .to_string()
            + "\n",
        "{\"type\":\"RECORD\",\"record\":{\"data\":\"SECRET\n".to_owned(),
    ]
    .concat();
    let mut wrap = reporting_to(&agent.url(""), "wrap");
    let output = run_once_heard(
        wrap.current_dir(&agent.folder).args(["--events", "events", "--report", "report"]).args(ECHO),
        input.as_bytes(),
        is_running(&agent, "p"),
    );
    agent.post(r#"{"lagline":"checkpoint","pipeline":"q","id":"SECRET","state":"SECRET","note":"SECRET"}"#, &[]);
    agent.post(r#"{"lagline":"error","pipeline":"q","message":"SECRET"}"#, &[]);
    append(&agent.path("a.log"), "{\"lagline\":\"error\",\"pipeline\":\"r\",\"message\":\"SECRET\"}\n");
    append(
        &agent.path("a.log"),
        input + "error: [powersync_1_aaaa] Replication error SECRET\n{\"unfinished\":\"SECRET",
    );
    agent.await_metric("errors_total", "", 5);
    assert_eq!(agent.metric("records_committed_total", ""), Some(1.0));
    let mut shown = vec![
        ("report", agent.report().to_string()),
        ("page", agent.get("/?pipeline=r", &[]).1),
        ("metrics", agent.metrics()),
        (
            "sql",
            stdout_of(lagline().args([
                "query",
                "--agent",
                &agent.url(""),
                "SELECT * FROM pipelines JOIN causes USING (pipeline)",
            ])),
        ),
        ("wrap's log", text(&output.stderr)),
    ];
    let state = |agent: &Agent| {
        std::fs::read_dir(agent.path("state"))
            .unwrap()
            .map(|file| text(&std::fs::read(file.unwrap().path()).unwrap()))
            .collect::<String>()
    };
    shown.push(("journal", state(&agent)));
    eventually(true, || collector.spans().iter().any(|(_, span)| span.name == "run"));
    agent.terminate();
    shown.push(("snapshot", state(&agent)));
    shown.extend([("log", agent.log()), ("spans", format!("{:?}", collector.spans()))]);
    shown.extend(["events", "report"].map(|name| ("wrap's files", std::fs::read_to_string(agent.path(name)).unwrap())));
    shown.iter().for_each(|(place, text)| assert!(!text.is_empty(), "{place} is empty"));
    shown.into_iter().filter(|(_, text)| text.contains("SECRET")).map(|(place, _)| place).collect()
}

#[test]
#[ignore = "feeds two million lines twice, which is slow without optimisation"]
fn a_million_pending_checkpoints_fit_in_96_mib_and_a_later_commit_is_exact() {
    for limit in ["", "limits: {pending_checkpoints: 100000}"] {
        let agent = Agent::start(&format!("inputs: {{files: [{{paths: [a.log], pipeline: p}}]}}\n{limit}"));
        let marker = |kind: &str, round: u32, stream: u32| {
            format!("{{\"lagline\":\"{kind}\",\"stream\":\"s{stream}\",\"state\":{}}}\n", round * 5000 + stream)
        };
        for round in 0..200 {
            append(
                &agent.path("a.log"),
                (0..5000)
                    .map(|stream| marker("records", round, stream) + &marker("checkpoint", round, stream))
                    .collect::<String>(),
            );
        }
        agent.await_rise_to("checkpoints_total", "emitted", 1e6);
        assert_eq!(agent.metric("checkpoints_total", "evicted") > Some(0.0), !limit.is_empty());
        append(&agent.path("a.log"), marker("commit", 198, 7));
        agent.await_metric("records_committed_total", "", 199);
        assert_eq!(agent.metric("ledger_exact", ""), Some(1.0));
        let process = agent.process.as_ref().unwrap();
        // Unoptimised code is several times the size of what is released.
        let code_kib = if cfg!(debug_assertions) { process.memory_kib("RssFile").unwrap() } else { 0 };
        let peak_kib = process.memory_kib("VmHWM").unwrap() - code_kib;
        println!("peak memory with {limit:?}: {} MiB", peak_kib >> 10);
        assert!(peak_kib < 96 << 10, "{peak_kib} KiB");
    }
}

#[test]
fn a_job_under_nohup_outlives_a_hangup() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new("nohup");
    command.current_dir(&folder).arg(lagline().get_program()).args(["exec", "--pipeline", "p", "--events", "events"]);
    assert_eq!(
        stdout_of(command.env("LAGLINE_AGENT", "").args(["sh", "-c", "kill -HUP $$ $PPID; echo alive"])),
        "alive\n"
    );
}

#[test]
fn what_a_job_leaves_running_does_not_hold_its_exit() {
    assert!(alone("exec", "(while echo tick; do sleep 0.2; done) 2>/dev/null &", b"").0.status.success());
}
