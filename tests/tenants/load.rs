//! One namespace's worst load, on an agent that has the memory which the chart gives the central one.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::support::agent::written;
use crate::support::siege::Siege;
use crate::support::*;

const SIEGE_LASTS: Duration = Duration::from_secs(15);

/// A memory cgroup inside the test's own, whose limits therefore still hold.
struct Cgroup(PathBuf);

impl Cgroup {
    fn new(bytes: u64) -> Cgroup {
        let own = std::fs::read_to_string("/proc/self/cgroup").unwrap();
        let path_after = |prefix: &str| own.lines().find_map(|line| Some(line.split_once(prefix)?.1));
        let (parent, limit) = match path_after(":memory:") {
            Some(path) => (format!("/sys/fs/cgroup/memory{path}"), "memory.limit_in_bytes"),
            None => (format!("/sys/fs/cgroup{}", path_after("0::").unwrap()), "memory.max"),
        };
        let cgroup = Cgroup(Path::new(&parent).join(format!("lagline-test-{}", std::process::id())));
        std::fs::create_dir(&cgroup.0).unwrap();
        std::fs::write(cgroup.0.join(limit), bytes.to_string()).unwrap();
        cgroup
    }

    fn add(&self, process: &Process) {
        std::fs::write(self.0.join("cgroup.procs"), process.0.id().to_string()).unwrap();
    }

    fn kills(&self) -> u64 {
        let read = |name| std::fs::read_to_string(self.0.join(name));
        let events = read("memory.oom_control").or_else(|_| read("memory.events")).unwrap();
        events.lines().find_map(|line| line.strip_prefix("oom_kill ")).unwrap().parse().unwrap()
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        // The agent's children take a moment to follow it.
        eventually(true, || std::fs::remove_dir(&self.0).is_ok() || !self.0.exists());
    }
}

fn the_charts_memory_limit() -> u64 {
    let values = std::fs::read_to_string(project_file("deploy/helm/lagline/values.yaml")).unwrap();
    let values: serde_json::Value = serde_yaml::from_str(&values).unwrap();
    let limit = values["central"]["resources"]["limits"]["memory"].as_str().unwrap();
    limit.strip_suffix("Mi").unwrap().parse::<u64>().unwrap() << 20
}

#[test]
#[ignore = "needs root and cgroups"]
fn under_one_namespaces_worst_load_anothers_posts_are_saved_and_scrapes_are_answered() {
    let cgroup = Cgroup::new(the_charts_memory_limit());
    let (siege, mut agent) = Siege::prepare();
    agent.launch();
    cgroup.add(agent.process.as_ref().unwrap());
    let post = || {
        let (status, answer) = agent.post(written("p", 1), &[("Authorization", "Bearer modest")]);
        assert_eq!(status, 200, "{answer}\n{}", agent.log());
    };
    let mut posts = 1;
    siege.during(&agent, || {
        let start = Instant::now();
        while start.elapsed() < SIEGE_LASTS {
            post();
            posts += 1;
            assert_eq!(agent.metric("state_writable", ""), Some(1.0), "{}", agent.log());
            std::thread::sleep(Duration::from_millis(250));
        }
    });
    post();
    assert_eq!(cgroup.kills(), 0);

    agent.crash_and_restart();
    assert_eq!(agent.metric("records_committed_total", "\"modest\""), Some(f64::from(posts)));
}
