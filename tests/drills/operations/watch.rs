//! The checks of an operation: health before it, and then either silence or a page.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::pager::Pager;
use crate::run::{BEFORE_FAULT, HOLD, TICK};
use crate::support::agent::Agent;
use crate::support::eventually;

/// How long a restarted program stays away, beside the time that it needs to start.
pub const RESTART: Duration = Duration::from_secs(15);
/// How soon an outage must page. After planned work, the alerts are watched for this long.
pub const PROMISE: Duration = Duration::from_secs(180);

/// Calls `write` at every tick, so that there is always something to replicate.
pub fn during(length: Duration, mut write: impl FnMut()) {
    let start = Instant::now();
    while start.elapsed() < length {
        write();
        std::thread::sleep(TICK);
    }
}

/// Waits until the agent has just these pipelines, and all are well.
#[track_caller]
pub fn await_health(agent: &Agent, pipelines: &[&str]) {
    let describe = |pipeline: &Value| match (pipeline["name"].as_str().unwrap(), pipeline["status"].as_str().unwrap()) {
        (name, "ok" | "idle") => name.to_owned(),
        (name, status) => format!("{name} is {status}: {}", pipeline["status_reason"]),
    };
    eventually(pipelines.iter().map(|name| name.to_string()).collect::<BTreeSet<_>>(), || {
        std::thread::sleep(TICK);
        agent.report()["pipelines"].as_array().unwrap().iter().map(describe).collect()
    });
}

#[track_caller]
pub fn begin_in_health(agent: &Agent, pipelines: &[&str], write: impl FnMut()) {
    await_health(agent, pipelines);
    during(BEFORE_FAULT, write);
}

#[track_caller]
pub fn expect_no_page(agent: &Agent, pager: &Pager, pipelines: &[&str], write: impl FnMut()) {
    during(PROMISE, write);
    await_health(agent, pipelines);
    assert_eq!(pager.fired(), BTreeSet::new(), "{:#}", agent.report());
    assert_eq!(agent.metric("loss_since_timestamp_seconds", ""), None, "{:#}", agent.report());
}

/// Call it as the fault begins. The alert must be the first to fire, and keep firing. Gives the time that it took.
#[track_caller]
pub fn expect_page(pager: &Pager, alert: &str) -> Duration {
    let fault = Instant::now();
    assert_eq!(pager.fired(), BTreeSet::new(), "before the fault");
    while pager.fired().is_empty() && fault.elapsed() < PROMISE {
        std::thread::sleep(TICK);
    }
    let took = fault.elapsed();
    assert!(pager.fired().contains(alert), "{alert} has not fired after {took:.0?}, but {:?}", pager.fired());
    during(HOLD, || assert!(pager.firing(".*").contains(alert), "{alert} has resolved"));
    assert!(!pager.fired().contains("LaglineLossSuspected"), "an outage was taken for a loss");
    pager.expect_one_notification(None);
    took
}
