//! What all polled systems share: several can watch one pipeline, and each one's state belongs to its input.

use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::postgres::Postgres;
use crate::support::timeline::{Timeline, commit, stat};
use crate::support::*;

const TABLE: &str = "hudi: [{path: lake, pipeline: orders, interval: 100ms}]";
const FLOW: &str = "bytewax: [{path: flow, pipeline: orders, interval: 100ms}]";

/// The moments between which a poller must date a write.
pub struct Written(RangeInclusive<Instant>);

impl Written {
    /// They are two intervals from the write, unless the polls around it were held up. `before` and `after` await those.
    pub fn between_polls(interval: Duration, before: impl Fn(), write: impl FnOnce(), after: impl Fn()) -> Written {
        let asked = Instant::now();
        before();
        let earliest = asked.min(Instant::now() - 2 * interval);
        write();
        let latest = Instant::now() + 2 * interval;
        after();
        Written(earliest..=latest.max(Instant::now()))
    }

    /// Awaits a lag that is the write's age. A view can be old, so one may be too low, but none may be too high.
    #[track_caller]
    pub fn await_lag(&self, mut pipeline: impl FnMut() -> Value) {
        eventually(Ok(()), || {
            let (least, pipeline, most) = (self.0.end().elapsed(), pipeline(), self.0.start().elapsed());
            let lag = pipeline["lag"]["seconds"].as_f64().map(Duration::from_secs_f64);
            assert!(lag <= Some(most), "over {most:?}: {pipeline}");
            if !least.is_zero() && lag >= Some(least) { Ok(()) } else { Err(format!("under {least:?}: {pipeline}")) }
        });
    }
}

/// Waits until each agent that is connected to the server has asked it something more.
pub fn await_poll_of(server: &Postgres) {
    let now = server.sql("SELECT now()");
    let late = format!(
        "SELECT pid FROM pg_stat_activity WHERE application_name = 'lagline' AND (state <> 'idle' OR query_start < '{now}')"
    );
    eventually(String::new(), || server.sql(&late));
}

/// Waits for a poll that finds all delivered which was written before `moment`.
#[track_caller]
pub fn await_proof(agent: &Agent, name: &str, moment: Timestamp) {
    eventually(true, || {
        agent.pipeline(name)["committed_through"].as_str().map(|it| it.parse().unwrap()) >= Some(moment)
    });
}

#[track_caller]
pub fn await_any_lag(agent: &Agent, name: &str) {
    eventually(true, || agent.pipeline(name)["lag"]["seconds"].as_f64() > Some(0.0));
}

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
