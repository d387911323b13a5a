use lagline_core::Time;
use serde_json::Value;

use crate::support::agent::{Agent, written};
use crate::support::*;

#[test]
fn an_expected_pipeline_is_listed_before_it_ever_runs() {
    let pipelines = "pipelines: {data/nightly: {success_every: 26h}, 'data/*': {lag_objective: 2m, expect: true}}";
    let mut agent = Agent::start(&format!("state_dir: state\nmetrics: {{retention: 1s}}\n{pipelines}"));
    agent.await_metric("success_objective_seconds", "nightly", 26 * 3600);
    assert_eq!(
        [agent.metric("lag_objective_seconds", ""), agent.metric("last_event_timestamp_seconds", "")],
        [Some(120.0), None]
    );
    let (listed, since) =
        (agent.report()["pipelines"][0].clone(), agent.metric("expected_since_timestamp_seconds", ""));
    assert_eq!((&listed["status"], &listed["system"]), (&"unknown".into(), &Value::Null));
    agent.terminate();
    agent.launch();
    assert_eq!(agent.metric("expected_since_timestamp_seconds", ""), since);
    agent.post(written("data/nightly", 1), &[]);
    agent.await_metric("pipeline_status", "\"ok\"", 1);
}

#[test]
#[ignore = "needs the full captures"]
fn shared_no_capture_shows_a_lag_in_a_silence_or_a_stall_when_idle() {
    const SECOND: i64 = 1_000_000_000;
    let (mut silences, mut idle_minutes) = (0, 0);
    for path in glob::glob(required("LAGLINE_TEST_CAPTURES").join("powersync/*.cri.log").to_str().unwrap())
        .unwrap()
        .map(Result::unwrap)
    {
        let log = std::fs::read_to_string(&path).unwrap();
        let lines: Vec<&str> = log.split_inclusive('\n').collect();
        let time = |index: usize| Time::parse(lines[index].split(' ').next().unwrap().as_bytes()).unwrap().nanos();
        for next in (1..lines.len()).filter(|next| time(*next) - time(next - 1) > 32 * SECOND) {
            let until_then =
                format!("{}{} stdout F other output\n", lines[..next].concat(), Time::from_nanos(time(next) - SECOND));
            let report =
                json(&text(&run_with_input(lagline().args(["analyze", "--json", "-"]), until_then.as_bytes()).stdout));
            let pipeline = &report["pipelines"][0];
            assert_eq!(pipeline["lag"]["seconds"], Value::Null, "{path:?} before line {next}");
            silences += 1;
            if lines[next].contains("Idle change stream") && lines[next - 1].contains("of 0 changes") {
                assert_eq!(pipeline["status"], "idle", "{path:?} before line {next}");
                idle_minutes += 1;
            }
        }
        let whole = stdout_of(lagline().args(["analyze", "--json"]).arg(&path));
        assert!(!whole.contains("\"stalled\""), "{path:?}");
    }
    assert!(silences > 0 && idle_minutes > 0);
}

/// The exit code, and each line with its spaces squeezed.
fn status(agent: &Agent, token: &str, arguments: &[&str]) -> (Option<i32>, Vec<String>) {
    let mut command = lagline();
    command.env("LAGLINE_AGENT", agent.url("")).env("LAGLINE_TOKEN", token).args(["status", "--fail"]).args(arguments);
    let output = command.output().unwrap();
    let squeezed = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    (output.status.code(), text(&output.stdout).lines().map(squeezed).collect())
}

#[test]
fn each_pipeline_has_one_line_and_each_kind_of_trouble_comes_first_and_fails() {
    let agent = Agent::start(
        "pipelines: {'*': {silent_after: 1h, lag_fresh_for: 1h}, late: {lag_objective: 1m}, job: {success_every: 1s}}",
    );
    let event = |pipeline: &str, fields: &str| format!("{{\"pipeline\": \"{pipeline}\", {fields}}}\n");
    let troubles = [
        event("stopped", r#""lagline": "end", "status": "failed""#),
        event("lossy", r#""lagline": "loss", "code": "records_skipped""#),
        event("late", r#""lagline": "lag", "seconds": 600"#),
    ];
    let work = ["a", "b", "late", "lossy", "stopped"].map(|name| written(name, 1234));
    assert_eq!(agent.post(work.concat() + &troubles.concat(), &[]).0, 200);
    let names =
        || Vec::from_iter(status(&agent, "", &[]).1.iter().map(|line| line.split(' ').next().unwrap().to_owned()));
    eventually("Pipeline stopped lossy late job a b  6".to_owned(), || names().join(" "));
    eventually(true, || status(&agent, "", &[]).1[8].starts_with("6 pipelines, 4 in trouble."));
    let codes = ["stopped", "lossy", "late", "job", "a"].map(|name| status(&agent, "", &[name]).0.unwrap());
    assert_eq!(codes, [3, 3, 3, 3, 0]);
    assert_eq!(status(&agent, "", &["--json"]).0, Some(3));
    // It has no timings.
    assert!(!status(&agent, "", &["a"]).1.concat().contains("Bottleneck"));

    stdout_of(lagline().args([
        "mute",
        "stopped",
        "--for",
        "1h",
        "--reason",
        "moving house",
        "--agent",
        &agent.url(""),
    ]));
    eventually("Pipeline lossy late job stopped a b  6".to_owned(), || names().join(" "));
    let (code, lines) = status(&agent, "", &["stopped"]);
    assert!(
        code == Some(0) && lines[1].contains("muted until 20") && lines[1].ends_with("UTC (moving house)"),
        "{lines:?}"
    );
}

#[test]
fn a_dead_input_is_named_to_those_who_depend_on_it_through_a_central_agent_too() {
    const TOKENS: &str =
        "auth: {tokens: [{token: all}, {token: shop, namespace: shop}, {token: other, namespace: other}]}";
    let address = format!("127.0.0.1:{}", free_port());
    let entry = format!("{{dsn: 'postgres://u:SECRET@{address}/db', slots: [{{match: s, pipeline: shop/orders}}]}}");
    let node = Agent::start(&format!("{TOKENS}\ncluster: {{node: n1}}\ninputs: {{postgres: [{entry}]}}"));
    let central =
        Agent::start(&format!("{TOKENS}\ncluster: {{token: all, peers: ['{}'], timeout: 60s}}", node.url("")));
    for (agent, place) in [(&node, ""), (&central, " on n1")] {
        let line = format!("postgres:{address}{place}: it cannot be reached");
        for token in ["all", "shop"] {
            eventually((Some(3), true), || {
                let (code, lines) = status(agent, token, &[]);
                (code, lines.contains(&line))
            });
        }
        let (code, lines) = status(agent, "other", &["--json"]);
        assert!(code == Some(0) && !lines.concat().contains(&address), "{lines:?}");
        let found = stdout_of(lagline().env("LAGLINE_TOKEN", "all").args(["discover", "--agent", &agent.url("")]));
        assert_eq!(found, format!("failing input postgres:{address}{place}\n        it cannot be reached\n"));
    }
}
