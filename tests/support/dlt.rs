//! Runs real dlt, as the pipeline `dlt-shop`.

use serde_json::Value;

use super::agent::Agent;
use super::*;

pub fn dlt_rules() -> String {
    std::fs::read_to_string(project_file("config/dlt.yaml")).unwrap()
}

pub fn agent_for_dlt() -> Agent {
    Agent::start(&format!("inputs: {{files: [{{paths: [shop.log]}}]}}\n{}", dlt_rules()))
}

/// Runs dlt, and waits until the agent has seen so many runs with this outcome.
pub fn run_dlt(agent: &Agent, arguments: &str, outcome: &str, runs: u64) -> Value {
    let log = || std::fs::File::options().create(true).append(true).open(agent.path("shop.log")).unwrap();
    let mut python = Command::new(required("LAGLINE_TEST_DLT_PYTHON"));
    python.arg("-u").arg(project_file("tests/connectors/dlt_pipeline.py")).args(arguments.split(' '));
    python.env("RUNTIME__DLTHUB_TELEMETRY", "false").env("DLT_DATA_DIR", agent.path("dlt"));
    python.env("LOAD__RAISE_ON_MAX_RETRIES", "1").env("LOAD__RAISE_ON_FAILED_JOBS", "false");
    python.current_dir(&agent.folder).stdout(log()).stderr(log()).status().unwrap();
    agent.await_metric("runs_total", outcome, runs);
    agent.pipeline("dlt-shop")
}
