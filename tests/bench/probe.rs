//! Starts programs as their users would, and reads what they have cost.

use std::fmt;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::support::Process;
use crate::support::agent::Agent;

const RUNS: usize = 3;
/// Linux reports CPU time in hundredths of a second.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Cost {
    /// User and system time.
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

impl Cost {
    pub fn of(process: &Process) -> Cost {
        Cost {
            cpu_seconds: cpu_seconds(process, 11),
            peak_mib: process.memory_kib("VmHWM").map_or(f64::NAN, |kib| kib as f64 / 1024.0),
        }
    }

    /// The CPU seconds of those of its children that have ended.
    pub fn of_children(process: &Process) -> f64 {
        cpu_seconds(process, 13)
    }

    pub fn of_agent(agent: &Agent) -> Cost {
        Cost::of(agent.process.as_ref().unwrap())
    }
}

/// The sum of two fields of its `stat`, which follow so many after its name.
fn cpu_seconds(process: &Process, skipped: usize) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", process.0.id())).unwrap();
    let ticks = stat.rsplit(')').next().unwrap().split_whitespace().skip(skipped).take(2);
    ticks.map(|ticks| ticks.parse::<f64>().unwrap()).sum::<f64>() / TICKS_PER_SECOND
}

/// The CPU time of those of its living threads that have such a name. It is far finer than that of a [`Cost`].
pub fn thread_seconds(agent: &Agent, is_wanted: impl Fn(&str) -> bool) -> f64 {
    let tasks = std::fs::read_dir(format!("/proc/{}/task", agent.process.as_ref().unwrap().0.id())).unwrap().flatten();
    let read = |task: &Path, file| std::fs::read_to_string(task.join(file)).unwrap_or_default();
    let wanted = tasks.map(|task| task.path()).filter(|task| is_wanted(read(task, "comm").trim_end()));
    wanted.filter_map(|task| read(&task, "schedstat").split(' ').next()?.parse::<f64>().ok()).sum::<f64>() / 1e9
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} CPU s, {:.0} MiB", self.cpu_seconds, self.peak_mib)
    }
}

pub fn middle<T: PartialOrd>(mut values: Vec<T>) -> T {
    values.sort_by(|a, b| a.partial_cmp(b).unwrap());
    values.swap_remove(values.len() / 2)
}

pub fn median<T: PartialOrd>(run: impl FnMut() -> T) -> T {
    middle(std::iter::repeat_with(run).take(RUNS).collect())
}

/// An agent with a state directory that follows `*.log`, and otherwise has the defaults. It is not yet started.
pub fn agent(more: &str) -> Agent {
    let agent = Agent::prepare("");
    let inputs = if more.contains("inputs:") { "" } else { "inputs: {files: [{paths: ['*.log']}]}" };
    std::fs::write(agent.path("config.yaml"), format!("state_dir: state\n{inputs}\n{more}")).unwrap();
    agent
}

pub fn append_file(from: &Path, to: &Path) {
    let mut log = std::fs::File::options().create(true).append(true).open(to).unwrap();
    std::io::copy(&mut std::fs::File::open(from).unwrap(), &mut log).unwrap();
}

/// Asks seldom, since each scrape is part of the cost.
pub fn wait(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_secs(300), "the total was never reached");
        std::thread::sleep(Duration::from_millis(250));
    }
}
