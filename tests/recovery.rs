use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::process::Stdio;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use crate::rotation::{Kubelet, cri, numbered, rows};
use crate::support::agent::{Agent, written};
use crate::support::collector::Collector;
use crate::support::prometheus::Prometheus;
use crate::support::*;

const POSTED: &str = "pipeline=\"posted\"";
const LOGGED: &str = "pipeline=\"p\"";
/// Two spans, and one observation in a histogram.
const BATCH: &str = "{\"lagline\":\"batch\",\"pipeline\":\"posted\",\"phases_ms\":{\"storage\":5}}\n";

fn config(snapshot_interval: &str) -> String {
    format!("state_dir: state\nsnapshot_interval: {snapshot_interval}\ninputs: {{files: [{{paths: ['*.log']}}]}}\n")
}

pub fn await_epochs(agent: &Agent, epochs: u32) {
    let until = agent.metric("epoch", "").unwrap() + f64::from(epochs);
    eventually(true, || agent.metric("epoch", "") >= Some(until));
}

/// Waits until what a scrape shows now is in a snapshot.
fn await_snapshot(agent: &Agent) {
    let epoch = agent.metric("epoch", "");
    eventually(true, || agent.metric("resumable_epoch", "") >= epoch);
}

/// Every series that must not fall: those of counters and histograms.
fn counters(page: &str) -> BTreeMap<String, f64> {
    let (mut found, mut rising) = (BTreeMap::new(), false);
    for (start, end) in page.lines().filter_map(|line| line.rsplit_once(' ')) {
        if start.starts_with("# TYPE") {
            rising = end != "gauge";
        } else if rising && !start.starts_with('#') {
            found.insert(start.to_owned(), end.parse().unwrap());
        }
    }
    found
}

/// Stops the load even when the test panics.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

/// Writes CRI lines until told to stop, and returns how many. Counts differ, so a loss cannot hide a repeat.
fn write_log(kubelet: &Mutex<Kubelet>, total: &AtomicU64, stop: &AtomicBool) -> u64 {
    let mut lines = 0;
    while !stop.load(SeqCst) {
        lines += 1;
        let (line, mut kubelet) = (numbered(lines, lines), kubelet.lock().unwrap());
        let (first, last) = line.split_at(if lines % 3 == 0 { 1 + lines as usize % 40 } else { 0 });
        if !first.is_empty() {
            append(&kubelet.live, cri("stdout P", first));
        }
        // A third of the rotations cut a line.
        if lines % 400 == 0 {
            kubelet.rotate();
        }
        append(&kubelet.live, cri("stdout F", last));
        total.fetch_add(lines, SeqCst);
        drop(kubelet);
        sleep(Duration::from_millis(1));
    }
    lines
}

/// Posts until told to stop, each request until it is accepted, and returns how many. The nth commits n records.
fn post_events(url: &str, client: u32, stop: &AtomicBool) -> u64 {
    let (http, mut posts) = (http(), 0);
    while !stop.load(SeqCst) {
        posts += 1;
        let (key, body) = (format!("{client}-{posts}"), written("posted", posts) + BATCH);
        let mut accepted = false;
        eventually(true, || {
            let answer = http.post(url).header("Idempotency-Key", &key).send(&body);
            accepted |= answer.is_ok_and(|answer| answer.status() == 200);
            accepted
        });
        sleep(Duration::from_millis(5));
    }
    posts
}

/// Scrapes until told to stop, and returns each fall of a counter.
fn watch_counters(url: &str, stop: &AtomicBool) -> Vec<String> {
    let (mut seen, mut falls) = (BTreeMap::new(), Vec::new());
    while !stop.load(SeqCst) {
        let page = http().get(url).call().and_then(|mut answer| {
            assert_eq!(answer.status(), 200);
            answer.body_mut().read_to_string()
        });
        for (series, value) in counters(&page.unwrap_or_default()) {
            let before = seen.insert(series.clone(), value).filter(|before| *before > value);
            falls.extend(before.map(|before| format!("{series} fell from {before} to {value}")));
        }
        sleep(Duration::from_millis(5));
    }
    assert!(seen.keys().any(|series| series.starts_with("lagline_records_committed_total")));
    falls
}

/// Kills the agent again and again under load. Checks its totals, and returns the records committed.
fn kill_under_load(agent: &mut Agent, kills: u32) -> u64 {
    let (kubelet, logged) = (Mutex::new(Kubelet::new(agent)), AtomicU64::new(0));
    let (stop_load, stop_scrapes) = (&AtomicBool::new(false), &AtomicBool::new(false));
    let (events, metrics) = (&agent.url("/api/v1/events"), &agent.url("/metrics"));
    let mut random = fastrand::Rng::with_seed(kills.into());
    std::thread::scope(|scope| {
        let (load, scrapes) = (Stop(stop_load), Stop(stop_scrapes));
        let scraper = scope.spawn(|| watch_counters(metrics, stop_scrapes));
        let writer = scope.spawn(|| write_log(&kubelet, &logged, stop_load));
        let clients = [0, 1].map(|client| scope.spawn(move || post_events(events, client, stop_load)));
        for kill in 1..=kills {
            sleep(Duration::from_millis(random.u64(..600)));
            agent.process = None;
            if kill % 3 == 0 {
                let _killed_while_recovering = Process::start(agent.command().stderr(Stdio::null()));
                sleep(Duration::from_millis(random.u64(..100)));
            }
            agent.launch();
            // Archives are removed only once they are not needed, or the totals could not be exact.
            if kill % 5 == 0 {
                let old = std::mem::take(&mut kubelet.lock().unwrap().archives);
                let so_far = Some(logged.load(SeqCst) as f64);
                eventually(true, || agent.metric("records_committed_total", LOGGED) >= so_far);
                await_snapshot(agent);
                old.iter().for_each(|archive| fs::remove_file(archive).unwrap());
            }
        }
        drop(load);
        let (lines, posts) = (writer.join().unwrap(), clients.map(|client| client.join().unwrap()));
        let (logged, posted) = (logged.load(SeqCst), posts.iter().map(|n| n * (n + 1) / 2).sum());
        eprintln!("{kills} kills, {lines} lines, {posts:?} posts");
        agent.await_metric("records_committed_total", LOGGED, logged);
        agent.await_metric("records_committed_total", POSTED, posted);
        agent.await_metric("phase_duration_seconds_count", "storage", posts.iter().sum());
        agent.await_metric("input_lines_total", "input=\"*.log\"", lines);
        assert_eq!([agent.metric("input_gaps_total", ""), agent.metric("ledger_exact", "")], [Some(0.0), Some(2.0)]);
        drop(scrapes);
        assert_eq!(scraper.join().unwrap(), [""; 0]);
        logged + posted
    })
}

#[test]
fn kills_under_load_lose_nothing_and_double_nothing() {
    kill_under_load(&mut Agent::start(&config("300ms")), 8);
}

#[test]
#[ignore = "needs Prometheus"]
fn prometheus_sees_no_reset_through_many_kills() {
    let kills = std::env::var("LAGLINE_TEST_KILLS").map_or(25, |kills| kills.parse().unwrap());
    let mut agent = Agent::start(&config("300ms"));
    let prometheus = Prometheus::start(&agent.address, "");
    let total = kill_under_load(&mut agent, kills);
    eventually(Some(total as f64), || prometheus.value("sum(lagline_records_committed_total)"));
    let names: HashSet<_> =
        counters(&agent.metrics()).keys().map(|series| series.split('{').next().unwrap().to_owned()).collect();
    for name in names {
        assert_eq!(prometheus.value(&format!("sum(resets({name}[1d]))")), Some(0.0), "{name}");
    }
    assert!(prometheus.value("sum(changes(lagline_records_committed_total[1d]))") > Some(0.0));
}

#[test]
fn keys_and_histograms_survive_in_the_journal_and_in_a_snapshot() {
    let mut agent = Agent::start(&config("24h"));
    let post = |agent: &Agent, key, count| {
        assert_eq!(agent.post(written("posted", count) + BATCH, &[("Idempotency-Key", key)]).0, 200);
    };
    let of_pipeline = |agent: &Agent| {
        let mut found = counters(&agent.metrics());
        // The objective's seconds rise with the clock.
        found.retain(|series, _| series.contains(POSTED) && !series.starts_with("lagline_objective_seconds"));
        found
    };
    post(&agent, "first", 1);
    agent.await_metric("phase_duration_seconds_count", "storage", 1);
    let before = of_pipeline(&agent);
    agent.crash_and_restart();
    assert_eq!(of_pipeline(&agent), before);

    post(&agent, "first", 1);
    post(&agent, "second", 10);
    agent.crash_and_restart();
    assert_eq!(agent.metric("records_committed_total", ""), Some(11.0));
    let before = of_pipeline(&agent);
    agent.terminate();
    agent.launch();
    assert_eq!(of_pipeline(&agent), before);

    [("first", 1), ("second", 10), ("third", 100)].into_iter().for_each(|(key, count)| post(&agent, key, count));
    agent.await_metric("records_committed_total", "", 111);
    assert_eq!(agent.metric("phase_duration_seconds_count", "storage"), Some(3.0));
}

#[test]
fn a_replay_shows_no_pipeline_and_is_not_ready_until_it_is_over() {
    let mut agent = Agent::start(&config("24h"));
    append(&agent.path("a.log"), rows(0..50_000));
    agent.await_metric("records_committed_total", "", 50_000);
    agent.process = None;
    agent.process = Some(Process::start(agent.command().stderr(Stdio::null())));
    eventually(true, || std::net::TcpStream::connect(&agent.address).is_ok());
    eventually(200, || {
        let seen = (agent.get("/readyz", &[]).0, agent.metric("records_committed_total", ""));
        assert!(matches!(seen, (503, None) | (503 | 200, Some(50_000.0))), "{seen:?}");
        seen.0
    });
}

#[test]
fn a_snapshot_empties_the_journal_and_shows_its_cost() {
    let agent = Agent::start(&config("100ms"));
    agent.post(written("posted", 1), &[]);
    agent.await_metric("records_committed_total", "", 1);
    await_snapshot(&agent);
    agent.await_metric("journal_bytes", "", 0);
    assert!(["snapshot_bytes", "snapshot_duration_seconds"].iter().all(|name| agent.metric(name, "") > Some(0.0)));
}

/// An agent that has counted 100 records from a file, and stopped.
fn stopped_agent() -> Agent {
    let mut agent = Agent::start(&config("24h"));
    append(&agent.path("a.log"), rows(0..100));
    agent.await_metric("records_committed_total", "", 100);
    agent.terminate();
    agent
}

#[test]
fn a_damaged_state_file_is_set_aside() {
    let damages: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes.fill(b'x'),
        |bytes| bytes[4096..].fill(b'x'),
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.truncate(50),
    ];
    side_by_side(damages, |damage| {
        let mut agent = stopped_agent();
        let mut bytes = fs::read(agent.path("state/state.db")).unwrap();
        damage(&mut bytes);
        fs::write(agent.path("state/state.db"), &bytes).unwrap();
        agent.launch();
        assert!(agent.log().contains("corrupt"), "{}", agent.log());
        let aside = glob::glob(agent.path("state/state.db.corrupt-*").to_str().unwrap()).unwrap();
        assert!(aside.flatten().any(|path| fs::read(path).unwrap() == bytes));
        assert_eq!(agent.post(written("posted", 1), &[]).0, 200);
        agent.crash_and_restart();
        agent.await_metric("records_committed_total", "", 101);
    });
}

#[test]
fn answered_posts_that_a_damaged_write_ahead_log_drops_are_reported() {
    let mut agent = stopped_agent();
    agent.launch();
    (0..50).for_each(|_| assert_eq!(agent.post(written("p", 10), &[]).0, 200));
    agent.await_metric("records_committed_total", "", 600);
    agent.process = None;
    let mut bytes = fs::read(agent.path("state/state.db-wal")).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(agent.path("state/state.db-wal"), bytes).unwrap();
    for _ in 0..2 {
        agent.crash_and_restart();
        let shown = ["records_committed_total", "ledger_exact", "input_gaps_total"].map(|name| agent.metric(name, ""));
        assert_eq!(shown, [0.0, 0.0, 1.0].map(Some));
    }
}

#[test]
fn an_idle_agent_writes_no_snapshot_between_its_intervals() {
    let agent = Agent::start(&config("24h"));
    append(&agent.path("a.log"), format!("{}\n", r#"{"lagline":"end","pipeline":"p","status":"completed"}"#));
    agent.await_metric("pipeline_status", "finished", 1);
    let saved = agent.metric("resumable_epoch", "");
    await_epochs(&agent, 10);
    assert_eq!(agent.metric("resumable_epoch", ""), saved);
}

#[track_caller]
fn assert_refused(command: &mut std::process::Command, why: &str) {
    let mut process = Process::start(command.stderr(Stdio::piped()));
    eventually(Some(1), || process.0.try_wait().unwrap().and_then(|status| status.code()));
    let said = std::io::read_to_string(process.0.stderr.take().unwrap()).unwrap();
    assert!(said.contains(why), "{said}");
}

#[test]
fn state_from_a_newer_version_is_refused_and_left_alone() {
    let agent = stopped_agent();
    let path = agent.path("state/state.db");
    let database = rusqlite::Connection::open(&path).unwrap();
    assert_eq!(database.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(3));
    database.pragma_update(None, "user_version", 1000).unwrap();
    drop(database);
    let before = fs::read(&path).unwrap();
    assert_refused(&mut agent.command(), "newer");
    assert!(fs::read(&path).unwrap() == before);
}

#[test]
fn state_that_is_intact_but_does_not_fit_is_refused_and_left_alone() {
    type Change = fn(&mut rmpv::Value);
    let rename: Change = |ledger| {
        let rmpv::Value::Map(fields) = ledger else { panic!("the ledger is {ledger}") };
        fields[0].0 = "renamed".into();
    };
    let retype: Change = |ledger| *ledger = "text".into();
    for (change, why) in [(rename, "unknown field `renamed`"), (retype, "invalid type")] {
        let agent = stopped_agent();
        let mut state = snapshot::read(&agent.path("state"));
        snapshot::change_fields(&mut state, "ledger", &change);
        snapshot::write(&agent.path("state"), &state);
        let files = || ["state/state.db", "state/stopped-cleanly"].map(|file| fs::read(agent.path(file)).unwrap());
        let before = files();
        assert_refused(&mut agent.command(), "it is intact, but this lagline cannot read it");
        assert_refused(&mut agent.command(), why);
        assert!(files() == before);
    }
}

#[test]
fn two_agents_cannot_share_a_directory() {
    let mut first = Agent::start(&config("24h"));
    assert_eq!(first.post(written("posted", 1), &[]).0, 200);
    assert_refused(Agent::prepare("").command().arg("--state-dir").arg(first.path("state")), "another agent");
    assert_eq!(first.post(written("posted", 10), &[]).0, 200);
    first.crash_and_restart();
    assert_eq!(first.metric("records_committed_total", ""), Some(11.0));
}

#[test]
#[cfg(target_os = "linux")]
fn on_a_full_disk_files_are_counted_and_posts_refused() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let mut agent = Agent::start(&config("100ms"));
    let (pid, usual) = (Pid::from_child(&agent.process.as_ref().unwrap().0), getrlimit(Resource::Fsize));
    assert_eq!(agent.post(written("posted", 1), &[]).0, 200);
    prlimit(Some(pid), Resource::Fsize, Rlimit { current: Some(0), ..usual }).unwrap();
    for key in ["retried", "given up"] {
        let request = http().post(agent.url("/api/v1/events")).header("Idempotency-Key", key);
        let answer = request.send(written("posted", 10)).unwrap();
        assert!([429, 503].contains(&answer.status().as_u16()), "{answer:?}");
        assert!(answer.headers().contains_key("retry-after"));
    }
    append(&agent.path("a.log"), rows(0..100));
    agent.await_metric("records_committed_total", "", 101);
    agent.await_metric("state_writable", "", 0);

    prlimit(Some(pid), Resource::Fsize, usual).unwrap();
    agent.await_metric("state_writable", "", 1);
    eventually(200, || agent.post(written("posted", 10), &[("Idempotency-Key", "retried")]).0);
    agent.await_metric("records_committed_total", "", 111);
    agent.crash_and_restart();
    assert_eq!(agent.metric("records_committed_total", ""), Some(111.0));
}

#[test]
fn a_file_that_vanishes_while_the_agent_is_down_is_a_gap() {
    // After a crash, a scrape may have seen more than can be replayed, so only zero is safe.
    for (crash, resumes_at) in [(true, 0), (false, 100)] {
        let mut agent = Agent::start(&config("100ms"));
        append(&agent.path("a.log"), rows(0..100));
        agent.post(written("posted", 7), &[]);
        agent.await_metric("records_committed_total", "", 107);
        await_snapshot(&agent);
        if crash {
            agent.process = None
        } else {
            agent.terminate()
        }
        fs::remove_file(agent.path("a.log")).unwrap();
        agent.launch();
        agent.await_metric("input_gaps_total", "", 1);
        agent.await_metric("records_committed_total", LOGGED, resumes_at);
        assert!(agent.log().contains("lost"), "{}", agent.log());
        append(&agent.path("a.log"), rows(100..110));
        agent.await_metric("records_committed_total", LOGGED, resumes_at + 10);
        for _ in 0..2 {
            let of = |pipeline| ["records_committed_total", "ledger_exact"].map(|name| agent.metric(name, pipeline));
            assert_eq!([of(LOGGED), of(POSTED)], [[Some(resumes_at as f64 + 10.0), Some(0.0)], [Some(7.0), Some(1.0)]]);
            let report = agent.report();
            let pipeline = report["pipelines"].as_array().unwrap().iter().find(|pipeline| pipeline["name"] == "p");
            assert_eq!(pipeline.unwrap()["records"]["committed"], 110);
            agent.crash_and_restart();
        }
    }
}

#[test]
fn new_counters_read_zero_during_the_warmup() {
    let agent = Agent::start("metrics: {warmup: 1h}");
    agent.post(written("posted", 620) + BATCH, &[]);
    eventually(Some(620), || agent.report()["pipelines"][0]["records"]["committed"].as_u64());
    await_epochs(&agent, 2);
    let names = ["records_committed_total", "phase_duration_seconds_count"];
    assert_eq!(names.map(|name| agent.metric(name, "")), [Some(0.0); 2]);
}

#[test]
fn the_warmup_ends_and_a_restart_does_not_repeat_it() {
    let mut agent = Agent::start(&(config("24h") + "metrics: {warmup: 2s}"));
    agent.post(written("posted", 620), &[]);
    append(&agent.path("a.log"), rows(0..100));
    agent.await_metric("records_committed_total", "", 720);
    agent.crash_and_restart();
    assert_eq!(agent.metric("records_committed_total", ""), Some(720.0));
    agent.terminate();
    agent.launch();
    assert_eq!(agent.metric("records_committed_total", ""), Some(720.0));
}

#[test]
fn a_finished_pipeline_is_kept_only_for_the_retention() {
    let agents = ["1h", "1s"].map(|retention| Agent::start(&format!("metrics: {{retention: {retention}}}")));
    for agent in &agents {
        agent.post(written("posted", 5) + r#"{"lagline":"end","pipeline":"posted","status":"completed"}"#, &[]);
        agent.await_metric("input_lines_total", "recognized", 2);
    }
    eventually(false, || agents[1].metrics().contains(POSTED));
    assert_eq!(agents[0].metric("records_committed_total", POSTED), Some(5.0));
}

#[test]
#[ignore = "takes over two minutes"]
fn spans_outlast_a_collector_outage_up_to_the_queues_bound() {
    const SPANS: u32 = 120 * 10 * 2;
    // One request is in flight besides the queue, and holds no more than the queue did.
    let agents = [(20_000, SPANS..=SPANS), (500, 500..=1000)].map(|(queue, expected)| {
        let port = free_port();
        let otlp = format!("otlp: {{endpoint: 'http://127.0.0.1:{port}', queue_spans: {queue}}}");
        (Agent::start(&(config("1s") + &otlp)), port, expected)
    });
    for _ in 0..120 {
        agents.iter().for_each(|(agent, ..)| assert_eq!(agent.post(BATCH.repeat(10), &[]).0, 200));
        sleep(Duration::from_secs(1));
    }
    for (agent, port, expected) in agents {
        let collector = Collector::start_at(port, &[], None);
        agent.await_metric("spans_queued", "", 0);
        let ids: HashSet<_> = collector.spans().into_iter().map(|(_, span)| span.span_id).collect();
        let arrived = ids.len() as u32;
        assert!(expected.contains(&arrived), "{arrived}");
        agent.await_metric("spans_total", "exported", arrived.into());
        agent.await_metric("spans_total", "shed", (SPANS - arrived).into());
    }
}

#[test]
#[ignore = "takes half a minute"]
fn an_engine_that_hangs_serves_no_view_as_the_present() {
    let agent = Agent::start("state_dir: state");
    agent.post(written("p", 1), &[]);
    agent.await_metric("pipeline_status", r#"status="ok""#, 1);
    // The engine opens this file at each write, and a FIFO without a reader never opens.
    stdout_of(std::process::Command::new("mkfifo").arg(agent.path("state/fifo")));
    fs::rename(agent.path("state/fifo"), agent.path("state/high-water")).unwrap();
    let url = agent.url("/api/v1/events");
    std::thread::spawn(move || http().post(url).send(written("p", 1)).is_ok());
    agent.await_metric("hung", "", 1);
    assert_eq!([agent.metric("ready", ""), agent.metric("pipeline_status", "")], [Some(0.0), None]);
    assert_eq!(["/readyz", "/api/v1/report"].map(|route| agent.get(route, &[]).0), [503, 503]);
}
