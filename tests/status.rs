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
