//! What all polled systems share: several can watch one pipeline, and each one's state belongs to its input.

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::timeline::{Timeline, commit, stat};
use crate::support::*;

const TABLE: &str = "hudi: [{path: lake, pipeline: orders, interval: 100ms}]";
const FLOW: &str = "bytewax: [{path: flow, pipeline: orders, interval: 100ms}]";

fn config(inputs: &[&str]) -> String {
    format!("state_dir: state\ninputs: {{{}}}", inputs.join(", "))
}

fn start(inputs: &[&str]) -> Agent {
    let mut agent = Agent::prepare(&config(inputs));
    let table = Timeline::create(&agent.path("lake"), 8, "COPY_ON_WRITE");
    table.write(0, "commit", &commit("UPSERT", json!({"day=1": [stat("a", [7, 0, 0], 7, 4096)]})));
    recovery_store::create_store(&agent.path("flow"));
    agent.launch();
    agent
}

fn shown(agent: &Agent) -> Value {
    let pipeline = &agent.report()["pipelines"][0];
    json!([pipeline["records"]["committed"], pipeline["table"].is_object(), pipeline["recovery"].is_object()])
}

#[test]
fn a_pipeline_can_have_several_pollers_and_lose_one() {
    let agent = start(&[TABLE, FLOW]);
    eventually(json!([7, true, true]), || shown(&agent));
    agent.configure(&config(&[FLOW]));
    eventually(json!([null, false, true]), || shown(&agent));
    assert_eq!(agent.metric("input_up", "hudi:"), None);
}

#[test]
fn removing_an_input_removes_its_pipeline_and_its_state() {
    for restarts in [false, true] {
        let mut agent = start(&[TABLE]);
        eventually(json!([7, true, false]), || shown(&agent));
        if restarts {
            agent.terminate();
        }
        agent.configure(&config(&[]));
        if restarts {
            agent.launch();
        }
        eventually(json!([]), || agent.report()["pipelines"].clone());
        agent.terminate();
        let saved = snapshot::leaves(&snapshot::read(&agent.path("state")));
        assert_eq!(saved.keys().find(|path| path.iter().any(|key| key == "orders")), None);
    }
}
