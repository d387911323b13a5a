//! One log that reaches a real agent more than once.

use std::ops::Range;

use serde_json::{Value, json};

use crate::job::is_running;
use crate::support::agent::{Agent, pipeline_in, written};
use crate::support::*;

const FILES: &str = "inputs: {files: [{paths: ['*.log']}]}";

fn central(peers: &[&Agent]) -> Agent {
    let peers: Vec<String> = peers.iter().map(|peer| peer.url("")).collect();
    Agent::start(&format!("cluster: {{peers: {}, timeout: 60s}}", json!(peers)))
}

/// The count, whether it is exact, and the findings.
fn count(agent: &Agent, pipeline: &str) -> Value {
    let it = agent.pipeline(pipeline);
    let codes: Vec<&Value> = it["findings"].as_array().into_iter().flatten().map(|finding| &finding["code"]).collect();
    json!([it["records"]["committed"], it["records"]["exact"], codes])
}

#[test]
fn by_random_routes_overlaps_and_resends_a_count_is_right_or_inexact() {
    let nodes = ["a", "b"].map(|name| Agent::start(&format!("cluster: {{node: {name}}}\n{FILES}")));
    let central = central(&nodes.each_ref());
    let start = jiff::Timestamp::now().as_second() - 9000;
    let mut truths = Vec::new();
    for seed in 0..40 {
        let (mut random, name) = (fastrand::Rng::with_seed(seed), format!("p{seed}"));
        let has_times = random.u8(..4) > 0;
        let time = |number: usize| start + 3 * number as i64;
        let line = |number: usize| {
            let time = has_times.then(|| time(number));
            json!({"lagline": "written", "pipeline": name, "stream": "s", "time": time, "n": number}).to_string()
        };
        let mut parts: Vec<Range<usize>> = Vec::new();
        let mut part = |random: &mut fastrand::Rng| {
            let first = random.usize(..200);
            parts.push_mut(first..first + random.usize(1..80)).clone()
        };
        for (index, node) in nodes.iter().enumerate() {
            if index == 0 || random.bool() {
                append(
                    &node.path(&format!("{name}.log")),
                    part(&mut random).map(|n| line(n) + "\n").collect::<String>(),
                );
            }
            for _ in 0..random.usize(..3) {
                let record =
                    |n| json!({"timeUnixNano": format!("{}000000000", time(n)), "body": {"stringValue": line(n)}});
                let records: Vec<Value> = part(&mut random).map(record).collect();
                let resource = json!({"attributes": [{"key": "service.name", "value": {"stringValue": name}}]});
                let body = json!({"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": records}]}]});
                for _ in 0..random.usize(1..3) {
                    let request = http().post(node.url("/v1/logs")).header("content-type", "application/json");
                    assert_eq!(request.send(body.to_string()).unwrap().status(), 200);
                }
            }
        }
        truths.push((name, (0..280).filter(|line| parts.iter().any(|part| part.contains(line))).count() as u64));
    }
    // A file that is made last is found last.
    nodes.iter().zip([1, 2]).for_each(|(node, count)| append(&node.path("z.log"), written("last", count)));
    eventually(json!([3, true, []]), || count(&central, "last"));
    let records = || -> Vec<Value> {
        let report = central.report();
        truths.iter().map(|(name, _)| pipeline_in(&report, name)["records"].clone()).collect()
    };
    let wrong = || {
        let is_wrong = |(truth, it): &(&(String, u64), Value)| it["exact"] != false && it["committed"] != truth.1;
        truths.iter().zip(records()).filter(is_wrong).map(|wrong| format!("{wrong:?}")).collect::<Vec<_>>()
    };
    eventually(Vec::<String>::new(), wrong);
    assert!(records().iter().any(|it| it["exact"] == true));
}

#[test]
fn a_job_whose_output_is_followed_too_is_inexact() {
    let agent = Agent::start(FILES);
    let mut exec = lagline();
    exec.args(["exec", "--pipeline", "p", "--agent", &agent.url(""), "--", "cat"]);
    let output = run_once_heard(&mut exec, written("p", 5).as_bytes(), is_running(&agent, "p"));
    assert!(output.status.success(), "{output:?}");
    eventually(json!([5, true, []]), || count(&agent, "p"));
    append(&agent.path("job.log"), output.stdout);
    eventually(json!([10, false, ["may_be_doubled"]]), || count(&agent, "p"));
}

#[test]
fn a_sum_is_inexact_while_a_peer_has_never_answered() {
    let mut nodes = ["a", "b"].map(|name| Agent::start(&format!("state_dir: state\ncluster: {{node: {name}}}")));
    nodes.iter().for_each(|node| assert_eq!(node.post(written("p", 5), &[]).0, 200));
    nodes[1].terminate();
    let central = central(&nodes.each_ref());
    eventually(json!([5, false, ["peer_unheard"]]), || count(&central, "p"));
    nodes[1].launch();
    eventually(json!([10, true, []]), || count(&central, "p"));
}
