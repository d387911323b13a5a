//! Drives the whole engine one step at a time, on a fake clock and a disk in memory, through random inputs and faults.
//!
//! No answered post or order may be lost, no count may fall, and the totals must be those that the simulation kept itself.
//! `SIMULATION_SEEDS=FIRST..END` runs other seeds.

mod logs;

use std::collections::BTreeMap;

use fastrand::Rng;
use lagline_core::Post;
use lagline_core::view::{StreamView, TimeSpent};
use lagline_systems::Platform;
use tempfile::TempDir;
use tokio::sync::oneshot;

use self::logs::{JobLogs, SimulatedLog};
use super::*;
use crate::export::orders::{Action, Order};
use crate::input::files::testing::after_next_listing;

const STEPS: usize = 120;
const RETENTION: Duration = Duration::from_secs(30);
/// The pipelines of files and of the poller. There is room for two more, which four posters compete for.
const EXPECTED: [&str; 6] = ["rotated", "moved", "reloaded", "renamed", "job", "polled"];
const POSTERS: [&str; 4] = ["p0", "p1", "p2", "p3"];

/// An event, and the records that it commits. There are more streams than the limit allows.
fn written(pipeline: &str, random: &mut Rng) -> (String, u64) {
    let (stream, count) = (random.u8(..6), random.u64(1..1_000_000_000));
    (
        format!("{{\"lagline\":\"written\",\"pipeline\":\"{pipeline}\",\"stream\":\"s{stream}\",\"count\":{count}}}\n"),
        count,
    )
}

/// What one pipeline's posts were told, since it last retired.
struct AnsweredPosts {
    total: u64,
    last: (String, u64),
    at: Duration,
}

struct World {
    random: Rng,
    folder: TempDir,
    agent: Option<(Engine, Handle)>,
    logs: [SimulatedLog; 3],
    jobs: JobLogs,
    platform: Platform,
    posts: BTreeMap<&'static str, AnsweredPosts>,
    is_renamed: bool,
    /// Whether the job has a sign of loss, by what was last answered. A refused acknowledgement leaves that open.
    is_suspect: Option<bool>,
    is_muted: Option<bool>,
    /// The job's counters of attainment in the last view.
    time_spent: TimeSpent,
    /// The true time since the start, and how far the system's clock is ahead of it.
    elapsed: Duration,
    ahead: Duration,
    /// The committed records of each pipeline and stream in the last view.
    shown: BTreeMap<(String, String), u64>,
}

impl World {
    fn new(seed: u64) -> World {
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let log = |name| SimulatedLog::new(folder.path().join(format!("{name}.log")), name);
        let mut world = World {
            random: Rng::with_seed(seed),
            logs: ["rotated", "reloaded", "moved"].map(log),
            jobs: JobLogs::new(folder.path()),
            folder,
            agent: None,
            platform: Platform::default(),
            posts: BTreeMap::new(),
            is_renamed: false,
            is_suspect: Some(false),
            is_muted: Some(false),
            time_spent: TimeSpent::default(),
            elapsed: Duration::ZERO,
            ahead: Duration::ZERO,
            shown: BTreeMap::new(),
        };
        after_next_listing(None);
        world.crash();
        world.poll();
        world.settle();
        world
    }

    fn setup(&self) -> Setup {
        let folder = self.folder.path().display();
        let pipelines = EXPECTED.map(|name| format!("{name}: {{expect: true}}")).join(", ");
        let name = if self.is_renamed { "renamed" } else { "reloaded" };
        let config = format!(
            "{{state_dir: {folder}/state, snapshot_interval: 1h, metrics: {{retention: {RETENTION:?}}},
            limits: {{pipelines: 8, streams: 4}}, pipelines: {{{pipelines}}},
            inputs: {{files: [{{paths: ['{folder}/reloaded.log'], pipeline: {name}}}, {{paths: ['{folder}/*.log']}}]}}}}"
        );
        let schedule = Schedule::of_pipeline("polled".to_owned(), &"polled".parse().unwrap(), RETENTION, RETENTION);
        let polled = vec![(Platform::SYSTEM, schedule)];
        Setup { config: serde_yaml::from_str(&config).unwrap(), exports_spans: false, polled }
    }

    fn engine(&mut self) -> &mut Engine {
        &mut self.agent.as_mut().unwrap().0
    }

    fn send(&mut self, command: Command) {
        let (engine, handle) = self.agent.as_mut().unwrap();
        assert!(handle.commands.try_send(command).is_ok() && engine.take_commands(Duration::ZERO));
    }

    fn wall(&self) -> Time {
        Time::parse(b"2026-01-01T00:00:00Z").unwrap().plus(self.elapsed + self.ahead)
    }

    /// The engine scans whenever a second has passed.
    fn pass(&mut self, time: Duration) {
        self.elapsed += time;
        clock::fake::pass(time, self.wall());
        self.scan();
    }

    fn scan(&mut self) {
        self.engine().scan();
        self.engine().state.tailer.wake();
        self.engine().turn();
    }

    fn crash(&mut self) {
        self.agent = None;
        clock::fake::start(self.wall());
        self.agent = Some(Engine::open(self.setup(), Arc::new(SpanQueue::new(1))).unwrap());
        self.scan();
    }

    fn poll(&mut self) {
        let state = &mut self.agent.as_mut().unwrap().0.state;
        self.platform.report_to("polled", &mut state.polled, &mut state.tracker, clock::now());
    }

    fn ask(&mut self, body: &str, key: u64) -> Answer {
        let (answer, mut answered) = oneshot::channel();
        self.send(Command::Post(Request {
            post: Post::parse(body.as_bytes(), None).unwrap(),
            key: Some(key),
            namespace: None,
            answer,
        }));
        answered.try_recv().unwrap()
    }

    fn post(&mut self) {
        let poster = self.random.choice(POSTERS).unwrap();
        if let Some((body, key)) = self.posts.get(poster).map(|posts| posts.last.clone()) {
            assert_eq!(self.ask(&body, key), Answer::Repeated);
        }
        let (body, count) = written(poster, &mut self.random);
        let key = self.random.u64(..);
        if self.ask(&body, key) == Answer::Applied {
            let total = self.posts.get(poster).map_or(0, |posts| posts.total) + count;
            self.posts.insert(poster, AnsweredPosts { total, last: (body, key), at: self.elapsed });
        }
    }

    fn report_loss(&mut self) {
        let key = self.random.u64(..);
        if self.ask(r#"{"lagline":"loss","pipeline":"job"}"#, key) == Answer::Applied {
            self.is_suspect = Some(true);
        }
    }

    /// Returns whether it was answered as durable.
    fn order(&mut self, pipeline: &str, action: Action) -> bool {
        let (answer, mut answered) = oneshot::channel();
        self.send(Command::Order(OrderRequest {
            order: Order { pipeline: pipeline.parse().unwrap(), action },
            answer,
        }));
        self.publish();
        answered.try_recv().unwrap().is_some_and(|obeyed| obeyed.unwrap().is_durable.try_recv() == Ok(true))
    }

    fn acknowledge(&mut self) {
        self.is_suspect = None;
        self.is_suspect = self.order("job", Action::Acknowledge).then_some(false);
    }

    fn mute_or_unmute(&mut self) {
        let mutes = self.random.bool();
        let action =
            if mutes { Action::Mute { length: Duration::from_hours(2400), reason: None } } else { Action::Unmute };
        self.is_muted = None;
        self.is_muted = self.order("job", action).then_some(mutes);
    }

    fn shown(&self, pipeline: &str) -> u64 {
        self.shown.iter().filter(|((name, _), _)| name == pipeline).map(|(_, count)| count).sum()
    }

    /// Closes an epoch, and holds its view to all that was answered and shown before.
    fn publish(&mut self) {
        self.engine().close_epoch();
        let view = self.agent.as_ref().unwrap().1.view.borrow().clone();
        if !view.ready {
            return;
        }
        let mut shown = BTreeMap::new();
        for pipeline in &view.report.pipelines {
            let streams = pipeline.streams.iter().map(|stream| (stream.name.clone(), stream.records.committed));
            shown.extend(streams.map(|(stream, count)| ((pipeline.name.clone(), stream), count.unwrap())));
            let is_suspect = pipeline.integrity.is_trouble();
            if pipeline.name == "job" {
                assert!(self.is_suspect.is_none_or(|it| it == is_suspect), "a sign came or went");
                assert!(self.is_muted.is_none_or(|it| it == pipeline.muted_until.is_some()), "a mute came or went");
                let before = std::mem::replace(&mut self.time_spent, pipeline.time_spent);
                assert!(
                    before.each().zip(self.time_spent.each()).all(|(then, now)| then <= now),
                    "{before:?} fell to {:?}",
                    self.time_spent
                );
            }
            let latest = clock::now().plus(clock::STEP);
            assert!(pipeline.last_commit <= Some(latest), "{} last committed in the future", pipeline.name);
        }
        let before = std::mem::replace(&mut self.shown, shown);
        for poster in POSTERS {
            let Some(posts) = self.posts.get(poster) else { continue };
            let has_retired = self.shown(poster) == 0 && self.elapsed - posts.at >= RETENTION;
            assert!(has_retired || self.shown(poster) == posts.total, "{poster} has not the total of its posts");
            self.posts.retain(|name, _| *name != poster || !has_retired);
        }
        let mut fallen = BTreeMap::<&str, u64>::new();
        for (series, count) in &before {
            *fallen.entry(&series.0).or_default() += count.saturating_sub(self.shown.get(series).map_or(0, |now| *now));
        }
        for (pipeline, fallen) in fallen {
            let is_gone = self.shown(pipeline) == 0 && POSTERS.contains(&pipeline);
            let [then, now] = [&before, &self.shown]
                .map(|shown| shown.get(&(pipeline.to_owned(), StreamView::RETIRED.to_owned())).map_or(0, |sum| *sum));
            assert!(is_gone || now >= then + fallen, "a stream of {pipeline} fell, and has not retired");
        }
    }

    fn fail_writes(&mut self, fails: bool) {
        self.engine().snapshotter.as_mut().unwrap().store.fail_writes(fails);
    }

    /// Posts are refused meanwhile, and views go on.
    fn fill_disk_for_a_while(&mut self) {
        self.fail_writes(true);
        self.post();
        self.settle();
        self.fail_writes(false);
        self.settle();
    }

    /// The epoch is judged, but neither its snapshot nor its view comes about.
    fn crash_within_an_epoch(&mut self) {
        self.fail_writes(true);
        self.engine().close_epoch();
        self.crash();
    }

    fn step(&mut self) {
        let log = self.random.usize(..3);
        // The last log is rotated by its renames alone.
        let rotated = self.random.usize(..2);
        match self.random.u8(..37) {
            0..5 => self.logs[log].write(&mut self.random),
            5 | 6 => self.logs[rotated].writer.rotate(self.random.bool()),
            7 => self.logs[rotated].writer.compress(self.random.usize(1..4)),
            8 => self.logs[rotated].compress_during_next_listing(self.random.usize(1..3)),
            9 => {
                let shown = self.shown("moved");
                self.logs[2].rename_if_known(shown);
            }
            10 => self.jobs.run_one(&mut self.random),
            11 => self.jobs.remove_if_read(self.shown("job")),
            12..15 => self.post(),
            15 => self.platform.step(&mut self.random),
            16 => self.poll(),
            17 => {
                self.is_renamed ^= true;
                self.send(Command::Configure(Box::new(self.setup())));
            }
            18 => {
                self.ahead = Duration::from_secs(self.random.choice([0, 0, 3600, 4 * 86_400]).unwrap());
                self.pass(Duration::ZERO);
            }
            19 | 20 => {
                let time = Duration::from_secs(self.random.choice([1, 2, 20, 70]).unwrap());
                self.pass(time);
            }
            21 | 22 => self.scan(),
            23 | 24 => _ = self.engine().turn(),
            25..29 => self.publish(),
            29 => self.settle(),
            30 => self.fill_disk_for_a_while(),
            31 => self.crash_within_an_epoch(),
            32 => self.report_loss(),
            33 => self.acknowledge(),
            34 => self.mute_or_unmute(),
            _ => self.crash(),
        }
    }

    /// Lets the engine read all that there is.
    fn settle(&mut self) {
        for _ in 0..4 {
            self.pass(Duration::from_secs(1));
            while self.engine().turn() {}
        }
        self.publish();
    }

    fn check_totals(&mut self) {
        self.logs.iter_mut().for_each(SimulatedLog::finish_line);
        self.poll();
        self.settle();
        let [rotated, reloaded, moved] = self.logs.each_ref().map(SimulatedLog::total);
        let shown = ["rotated", "moved", "job", "polled"].map(|pipeline| self.shown(pipeline));
        assert_eq!(shown, [rotated, moved, self.jobs.total, self.platform.committed]);
        assert_eq!(self.shown("reloaded") + self.shown("renamed"), reloaded);
        // Nothing shows that a job's log did not grow between a crash and its removal.
        let view = self.agent.as_ref().unwrap().1.view.borrow().clone();
        let mut sure = view.report.pipelines.iter().filter(|it| !["job", "polled"].contains(&it.name.as_str()));
        assert_eq!(sure.find(|pipeline| pipeline.records.exact == Some(false)).map(|it| &it.name), None);
    }
}

fn simulate(seed: u64) {
    let mut world = World::new(seed);
    (0..STEPS).for_each(|_| world.step());
    world.check_totals();
}

#[test]
fn a_polled_stream_without_records_survives_a_crash() {
    let mut world = World::new(0);
    world.platform.step(&mut world.random);
    world.poll();
    world.settle();
    let streams = world.shown.len();
    world.platform.start_stream("empty");
    world.poll();
    world.publish();
    world.crash();
    world.settle();
    assert_eq!(world.shown.len(), streams + 1);
}

#[test]
fn what_was_answered_or_shown_survives_every_mix_of_faults() {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or_else(|_| "0..20".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    simulate_all(first.parse().unwrap()..end.parse().unwrap());
}

#[test]
#[ignore = "is slow without optimisation"]
fn what_was_answered_or_shown_survives_many_more_mixes() {
    simulate_all(20..100);
}

fn simulate_all(seeds: std::ops::Range<u64>) {
    let fails = |seed: &u64| std::panic::catch_unwind(|| simulate(*seed)).is_err();
    let failed: Vec<u64> = seeds.filter(fails).take(10).collect();
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}
