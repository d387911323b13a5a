//! Taking input in: from a log, with spans, beside scrapes, and posted.

use std::time::{Duration, Instant};

use serde_json::json;
use tempfile::NamedTempFile;

use crate::corpus::Corpus;
use crate::peers::{self, Peer};
use crate::probe::{Cost, agent, append_file, median, middle, thread_seconds, wait};
use crate::support::agent::Agent;
use crate::support::collector::Collector;
use crate::support::*;

pub const LINES: u64 = 1_000_000;

pub struct Saved {
    corpus: Corpus,
    file: NamedTempFile,
    total: u64,
}

impl Saved {
    pub fn new(corpus: Corpus, lines: u64) -> Saved {
        let file = NamedTempFile::new().unwrap();
        Saved { corpus, total: corpus.save(file.path(), lines), file }
    }

    /// Appends it to a followed log, until a scrape shows the exact total.
    pub fn cost(&self, config: &str) -> Cost {
        let mut agent = agent(config);
        agent.launch();
        append_file(self.file.path(), &agent.path("0.log"));
        wait(|| agent.metric(self.corpus.metric(), "") == Some(self.total as f64));
        Cost::of_agent(&agent)
    }

    fn cost_in(&self, peer: Peer) -> Cost {
        let (log, port) = (NamedTempFile::new().unwrap(), free_port());
        let process = peer.follow(self.corpus, log.path(), port);
        wait(|| peers::records(port).is_some());
        // mtail starts at the end of a file that it finds.
        std::thread::sleep(Duration::from_secs(2));
        append_file(self.file.path(), log.path());
        wait(|| peers::records(port) == Some(self.total as f64));
        Cost::of(&process)
    }
}

pub fn lines() {
    for corpus in [Corpus::PowerSync, Corpus::Airbyte] {
        let saved = Saved::new(corpus, LINES);
        let ours = median(|| saved.cost(""));
        println!("  a million {corpus:?} lines: {ours}");
        for peer in [Peer::Mtail, Peer::Collector] {
            match peer.program().map(|_| median(|| saved.cost_in(peer))) {
                Some(theirs) => println!("    {peer:?}: {theirs}; ratio {:.0}", theirs.cpu_seconds / ours.cpu_seconds),
                None => println!("    {peer:?} is not installed"),
            }
        }
    }
}

pub fn otlp() {
    let (saved, collector) = (Saved::new(Corpus::PowerSync, 3 * LINES), Collector::start(&[]));
    let config = format!("otlp: {{endpoint: 'http://127.0.0.1:{}'}}", collector.port);
    // The difference is smaller than the machine's noise, which only ever adds time.
    let pairs = (0..7).map(|_| (saved.cost(&config).cpu_seconds, saved.cost("").cpu_seconds));
    let (with, without) = pairs.fold((f64::MAX, f64::MAX), |best, it| (best.0.min(it.0), best.1.min(it.1)));
    let ratio = with / without;
    assert!(!collector.state.lock().unwrap().received.is_empty());
    println!("  spans at the default cap add {:.0}% to three million PowerSync lines", 100.0 * (ratio - 1.0));
}

/// A thousand pipelines each report a batch of two spans every second, to a collector that is ever further away.
pub fn spans_of_many_pipelines() {
    const SECONDS: usize = 20;
    let batch = |number| json!({"lagline": "batch", "pipeline": format!("p{number}"), "phases_ms": {"storage": 5}});
    let batches: String = (0..1000).map(|number| format!("{}\n", batch(number))).collect();
    for delay in [0, 100, 400].map(Duration::from_millis) {
        let collector = Collector::start(&[]);
        collector.state.lock().unwrap().delay = delay;
        let otlp = format!("otlp: {{endpoint: 'http://127.0.0.1:{}'}}", collector.port);
        // Only the longer runs would pay for a snapshot.
        let mut agent = agent(&format!("snapshot_interval: 1h\n{otlp}"));
        agent.launch();
        for _ in 0..SECONDS {
            std::thread::sleep(Duration::from_secs(1));
            assert_eq!(agent.post(&batches, &[]).0, 200);
        }
        let (end, last) = (Instant::now(), || collector.state.lock().unwrap().received.last().map(|it| it.at));
        // A scrape of so many pipelines is costly, so the collector says when the spans have stopped coming.
        wait(|| last().is_some_and(|last| last.max(end).elapsed() > Duration::from_secs(3)));
        let cost = Cost::of_agent(&agent);
        let requests = collector.state.lock().unwrap().received.len();
        println!(
            "  answers after {delay:?}: {} of {} spans in {requests} requests, the last {:.1} s after its line; {cost}",
            collector.spans().len(),
            SECONDS * 2000,
            (last().unwrap() - end).as_secs_f64(),
        );
    }
}

/// The CPU time of the thread that ingests.
fn engine_seconds(agent: &Agent) -> f64 {
    thread_seconds(agent, |name| name == "engine")
}

pub fn scrape() {
    let mut agent = agent("limits: {streams: 30000}");
    agent.launch();
    // Each stream has four series.
    let stream = |nth: u32| {
        format!(
            "{}\n",
            json!({"lagline": "written", "pipeline": format!("p{}", nth / 250), "stream": format!("table_{nth}")})
        )
    };
    assert_eq!(agent.post((0..24_500).map(stream).collect::<String>(), &[]).0, 200);
    let scrape = || {
        let start = Instant::now();
        let text = http()
            .get(agent.url("/metrics"))
            .call()
            .unwrap()
            .body_mut()
            .with_config()
            .limit(1 << 30)
            .read_to_string()
            .unwrap();
        (start.elapsed(), text)
    };
    wait(|| scrape().1.len() > 1 << 20);
    let series = scrape().1.lines().filter(|line| !line.starts_with('#')).count();
    // Scrapes of one epoch share their answer.
    let fresh = |_| {
        std::thread::sleep(Duration::from_millis(1100));
        scrape().0
    };
    println!("  {series} series: {} ms", middle((0..9).map(fresh).collect()).as_millis());

    let saved = Saved::new(Corpus::PowerSync, 3 * LINES);
    let mut logs = 0;
    let mut ingest = |is_scraped: bool| {
        logs += 1;
        let (start, before, name) = (Instant::now(), engine_seconds(&agent), format!("powersync{logs}"));
        std::fs::copy(saved.file.path(), agent.path("draft")).unwrap();
        std::fs::rename(agent.path("draft"), agent.path(&format!("{name}.log"))).unwrap();
        let page = || agent.get(&format!("/?pipeline={name}"), &[]).1;
        while !page().contains(&lagline_core::words::grouped(saved.total)) {
            if is_scraped {
                drop(scrape())
            } else {
                std::thread::sleep(Duration::from_millis(100))
            }
            assert!(start.elapsed() < Duration::from_secs(300));
        }
        std::fs::remove_file(agent.path(&format!("{name}.log"))).unwrap();
        engine_seconds(&agent) - before
    };
    let [scraped, alone] = [true, false].map(|is_scraped| median(|| ingest(is_scraped)));
    println!(
        "  three million lines take the engine {alone:.2} CPU s alone, and {scraped:.2} beside such scrapes without a pause"
    );
}

pub fn posts() {
    const REQUESTS: u64 = 500;
    const BATCH: u64 = 1000;
    let event = |nth: u64| match nth {
        998 => json!({"lagline": "checkpoint", "pipeline": "p", "id": 1}),
        999 => json!({"lagline": "commit", "pipeline": "p", "id": 1}),
        _ => json!({"lagline": "records", "pipeline": "p", "stream": format!("s{}", nth % 8), "bytes": 200}),
    };
    let body: String = (0..BATCH).map(|nth| format!("{}\n", event(nth))).collect();
    let rate = median(|| {
        let mut agent = agent("");
        agent.launch();
        let (start, client) = (Instant::now(), http());
        for request in 0..REQUESTS {
            let post = client.post(agent.url("/api/v1/events")).header("idempotency-key", request);
            let mut answer = post.send(body.replace("\"id\":1", &format!("\"id\":{request}"))).unwrap();
            assert_eq!(answer.status(), 200, "{:?}", answer.body_mut().read_to_string());
            answer.body_mut().read_to_string().unwrap();
        }
        let rate = (REQUESTS * BATCH) as f64 / start.elapsed().as_secs_f64();
        agent.await_metric("records_committed_total", "", REQUESTS * (BATCH - 2));
        rate
    });
    println!("  {rate:.0} durable events a second, from one client in requests of {BATCH}");
}
