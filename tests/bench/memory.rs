//! The largest states that the default limits allow, under the chart's cap, through scrapes, snapshots and a restart.

use std::io::Read;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, prlimit};

use crate::corpus::{Pending, pending};
use crate::probe::{Cost, agent};
use crate::support::agent::Agent;
use crate::support::floods::{self, FLOODS};
use crate::support::*;

const CHART_LIMIT: u64 = 256 << 20;

pub fn floods() {
    for flood in FLOODS {
        let mut agent = agent("metrics: {warmup: 60s}");
        let first = peak_mib(&mut agent, &floods::lines(flood, 1));
        let second = peak_mib(&mut agent, "");
        println!("  {}: {first:.0} MiB, and {second:.0} MiB after a kill", flood.0);
    }
}

pub fn analyze() {
    for shape in [Pending::ByStream(5000), Pending::OverAll(5000)] {
        let log = tempfile::NamedTempFile::new().unwrap();
        append(log.path(), pending(shape, 1_000_000));
        // The report is longer than a pipe holds, so the process is still there to be asked after its peak.
        let mut process = Process::start(lagline().args(["analyze", "--json"]).arg(log.path()).stdout(Stdio::piped()));
        let (mut out, mut report) = (process.0.stdout.take().unwrap(), vec![0]);
        out.read_exact(&mut report).unwrap();
        let cost = Cost::of(&process);
        out.read_to_end(&mut report).unwrap();
        assert_eq!(json(&text(&report))["pipelines"][0]["records"]["emitted"], 1_000_000);
        println!("  a million pending checkpoints {shape}: {cost}");
    }
}

fn peak_mib(agent: &mut Agent, lines: &str) -> f64 {
    agent.launch();
    let limit = Rlimit { current: Some(CHART_LIMIT), maximum: Some(CHART_LIMIT) };
    prlimit(Some(Pid::from_child(&agent.process.as_ref().unwrap().0)), Resource::Data, limit).unwrap();
    let before = agent.report()["input"]["lines"].as_f64().unwrap();
    append(&agent.path("a.log"), lines);
    let total = before + lines.lines().count() as f64;
    eventually(Some(total), || {
        std::thread::sleep(Duration::from_secs(1));
        agent.report()["input"]["lines"].as_f64()
    });
    for _ in 0..3 {
        agent.metrics();
        std::thread::sleep(Duration::from_secs(1));
    }
    let peak = Cost::of_agent(agent).peak_mib;
    agent.process = None;
    peak
}
