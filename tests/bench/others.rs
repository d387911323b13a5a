//! Passing a sync through, and holding a large table.

use std::process::Stdio;
use std::time::Duration;

use serde_json::json;
use tempfile::NamedTempFile;

use crate::corpus::Corpus;
use crate::ingest::LINES;
use crate::probe::{Cost, agent, median, wait};
use crate::support::timeline::{Timeline, commit, stat};
use crate::support::*;

pub fn wrap() {
    let sync = NamedTempFile::new().unwrap();
    Corpus::Airbyte.save(sync.path(), 2 * LINES);
    let seconds = median(|| {
        let mut command = lagline();
        command.args(["wrap", "--pipeline", "bench", "--events", "/dev/null", "--", "grep", "STATE"]);
        let mut wrap = Process::start(command.stdin(sync.reopen().unwrap()).stdout(Stdio::piped()));
        std::io::copy(&mut wrap.0.stdout.take().unwrap(), &mut std::io::sink()).unwrap();
        // Before the wait, while the process's own times are still there.
        let cost = Cost::of(&wrap);
        assert!(wrap.0.wait().unwrap().success());
        cost.cpu_seconds
    });
    println!(
        "  {:.0} MB for each of its own CPU seconds",
        sync.path().metadata().unwrap().len() as f64 / 1e6 / seconds
    );
}

pub fn hudi() {
    const FILES: i64 = 100_000;
    for (version, commits) in [(9, 50), (6, 1), (9, 1)] {
        let mut agent = agent("inputs: {hudi: [{path: table, interval: 1s}]}\nsnapshot_interval: 1s");
        let timeline = Timeline::create(&agent.path("table"), version, "COPY_ON_WRITE");
        for nth in 0..commits {
            let file = |day: i64, file: i64| {
                stat(&format!("{day:08x}-0000-4000-8000-{file:012x}-0"), [1000, 0, 0], 1000, 110 << 20)
            };
            let days = (nth * 1000 / commits..(nth + 1) * 1000 / commits).map(|day| {
                (format!("day={day}"), json!((0..FILES / 1000).map(|it| file(day, it)).collect::<Vec<_>>()))
            });
            timeline.write(nth * 10 - 1000, "commit", &commit("BULK_INSERT", days.collect()));
        }
        agent.launch();
        wait(|| agent.metric("table_base_files", "") == Some(FILES as f64));
        std::thread::sleep(Duration::from_secs(2));
        agent.report();
        println!("  100,000 live files from {commits} commits of version {version}: {}", Cost::of_agent(&agent));
    }
}
