//! Work whose cost could grow faster than the work does, each at one and at ten times its size.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;
use tempfile::NamedTempFile;

use crate::corpus::{Pending, pending};
use crate::probe::{Cost, agent, thread_seconds, wait};
use crate::support::agent::{Agent, written};
use crate::support::kube::{api_server, pod};
use crate::support::*;

const WATCHED: Duration = Duration::from_secs(30);

pub fn equal_states() {
    for states in [40_000, 400_000] {
        let [equal, distinct] = [0, 1].map(|step| {
            let sync = NamedTempFile::new().unwrap();
            let record = json!({"type": "RECORD", "stream": "s", "record": {}});
            let lines =
                (0..states).map(|n| format!("{record}\n{}\n", json!({"type": "STATE", "value": {"n": n * step}})));
            append(sync.path(), lines.collect::<String>());
            let target = ["sed", "-n", r#"s/^{"type":"STATE","value":\(.*\)}$/\1/p"#];
            let mut command = lagline();
            command.args(["wrap", "--pipeline", "bench", "--events", "/dev/null", "--"]).args(target);
            let mut wrap = Process::start(command.stdin(sync.reopen().unwrap()).stdout(Stdio::piped()));
            std::io::copy(&mut wrap.0.stdout.take().unwrap(), &mut std::io::sink()).unwrap();
            Cost::of(&wrap).cpu_seconds
        });
        println!("  {states} states through wrap: {equal:.2} CPU s if equal, {distinct:.2} if distinct");
    }
}

pub fn wide() {
    const ROUNDS: u64 = 200_000;
    let event = |kind: &str, stream: u64, id: u64| {
        format!("{}\n", json!({"lagline": kind, "pipeline": "p", "stream": format!("s{stream}"), "id": id, "count": 1}))
    };
    for streams in [10, 1000, 10_000] {
        let mut agent = agent("");
        append(&agent.path("a.log"), (0..streams).map(|stream| event("records", stream, 0)).collect::<String>());
        agent.launch();
        let before = Cost::of_agent(&agent).cpu_seconds;
        let round =
            |id| ["records", "checkpoint", "batch", "commit"].map(|kind| event(kind, id % streams, id)).concat();
        append(&agent.path("a.log"), (0..ROUNDS).map(round).collect::<String>());
        // A scrape of so many streams would cost more than the work, so it is over when the agent rests.
        let mut last = f64::MIN;
        wait(|| {
            std::thread::sleep(Duration::from_millis(500));
            std::mem::replace(&mut last, Cost::of_agent(&agent).cpu_seconds) + 0.15 > last
        });
        std::thread::sleep(Duration::from_secs(1));
        let seconds = Cost::of_agent(&agent).cpu_seconds - before;
        assert_eq!(agent.metric("records_committed_total", ""), Some((ROUNDS + streams) as f64));
        println!("  {ROUNDS} batches and commits over {streams} streams: {seconds:.2} CPU s");
    }
}

pub fn pod_burst() {
    for pods in [300, 3000] {
        let mut agent = agent("inputs: {kubernetes: {node: n1, logs: pods, pods_per_namespace: 3000}}");
        let watching = api_server(&mut agent);
        agent.launch();
        let mut watch = watching.recv().unwrap();
        let (start, before) = (Instant::now(), Cost::of_agent(&agent).cpu_seconds);
        for nth in 0..pods {
            let folder = agent.path(&format!("pods/ns_p{nth}_up{nth}/main"));
            std::fs::create_dir_all(&folder).unwrap();
            append(&folder.join("0.log"), written("p", 1));
            let added = pod(&format!("p{nth}"), json!({"lagline/pipeline": format!("p{}", nth % 100)}));
            watch.write_all(format!("{}\n", json!({"type": "ADDED", "object": added})).as_bytes()).unwrap();
        }
        wait(|| agent.metric("records_committed_total", "") == Some(pods.into()));
        let seconds = Cost::of_agent(&agent).cpu_seconds - before;
        println!("  {pods} pods at once: read in {:.1} s, {seconds:.2} CPU s", start.elapsed().as_secs_f64());
    }
}

pub fn idle() {
    for (logs, pipelines, ending) in
        [(200, 200, ""), (200, 200, ".1"), (2000, 200, ".1"), (400, 200, ""), (4000, 200, "")]
    {
        let mut agent = agent("");
        for nth in 0..logs {
            append(&agent.path(&format!("f{nth}.log")), "");
            append(&agent.path(&format!("f{nth}.log{ending}")), written(&format!("p{}", nth % pipelines), nth));
        }
        let start = Instant::now();
        agent.launch();
        let ready = start.elapsed().as_secs_f64();
        // Until then, the pipelines' statuses still change.
        std::thread::sleep(Duration::from_secs(35));
        let (before, written_before) = (thread_seconds(&agent, |_| true), bytes_written(&agent));
        std::thread::sleep(WATCHED);
        let (cpu_seconds, peak_mib) = (thread_seconds(&agent, |_| true) - before, Cost::of_agent(&agent).peak_mib);
        println!(
            "  {logs} {} logs: ready in {ready:.1} s, {:.3}% of a core, {peak_mib:.0} MiB, {:.1} MB written an hour",
            if ending.is_empty() { "quiet" } else { "rotated" },
            100.0 * cpu_seconds / WATCHED.as_secs_f64(),
            (bytes_written(&agent) - written_before) / 1e6 * 3600.0 / WATCHED.as_secs_f64(),
        );
    }
}

/// A few lines a second, beside a large state that does not change.
pub fn snapshots() {
    let cases = [
        (2000, 100_000, Pending::ByStream(1)),
        (20_000, 1_000_000, Pending::ByStream(1)),
        (2000, 1_000_000, Pending::ByStream(5000)),
    ];
    for (streams, checkpoints, shape) in cases {
        println!("  {streams} quiet streams, and {checkpoints} pending checkpoints {shape}");
        let mut agent = agent("");
        let quiet = (0..streams)
            .map(|n| json!({"lagline": "written", "pipeline": format!("p{}", n / 100), "stream": n.to_string()}));
        let marker = |id| json!({"lagline": "checkpoint", "pipeline": "deep", "stream": "s0", "id": id});
        append(&agent.path("a.log"), pending(shape, checkpoints));
        append(&agent.path("a.log"), quiet.map(|it| format!("{it}\n")).collect::<String>());
        agent.launch();
        wait(|| agent.metric("journal_bytes", "").is_some());
        for (name, line) in [("a small pipeline", written("p0", 1)), ("the deepest one", format!("{}\n", marker(-1)))] {
            std::thread::sleep(Duration::from_secs(35));
            let before = bytes_written(&agent);
            for _ in 0..WATCHED.as_secs() {
                append(&agent.path("a.log"), &line);
                std::thread::sleep(Duration::from_secs(1));
            }
            println!(
                "    a state of {:.0} MB, with a line each second for {name}: a pause of {:.0} ms, {:.0} MB written an hour",
                agent.metric("snapshot_bytes", "").unwrap() / 1e6,
                agent.metric("snapshot_duration_seconds", "").unwrap() * 1e3,
                (bytes_written(&agent) - before) / 1e6 * 3600.0 / WATCHED.as_secs_f64(),
            );
        }
    }
}

fn bytes_written(agent: &Agent) -> f64 {
    let io = std::fs::read_to_string(format!("/proc/{}/io", agent.process.as_ref().unwrap().0.id())).unwrap();
    io.lines().find_map(|line| line.strip_prefix("write_bytes: ")).unwrap().parse().unwrap()
}
