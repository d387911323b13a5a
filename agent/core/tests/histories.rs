//! Random histories of one consumer, judged second by second against the truth.

use std::collections::VecDeque;
use std::time::Duration;

use lagline_core::{Assessment, Clock, Expectations, Input, Opinion, Quality, Reading, Status, System, Time, Tracker};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::*;

const OBJECTIVE: u32 = 60;
/// The consumer takes a batch, and if there is none proves that it is caught up, this often.
const CYCLE: u32 = 5;
/// A log that has gone quiet is believed for 30 seconds.
const BLIND_FOR: u32 = 30 + 2 * CYCLE;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Healthy,
    Idle,
    /// It stops cleanly, and is back within a cycle.
    Redeployed,
    Slow,
    Frozen,
    /// It reads, and never commits.
    Stuck,
    Retrying,
    Crashing,
}

/// What the consumer's log shows.
#[derive(Clone, Copy, Debug)]
enum Style {
    RecordsAndCommits,
    WritesAndLag,
    Positions,
}

#[derive(Default)]
struct World {
    /// When each row that is not committed was written.
    owed: VecDeque<u32>,
    head: usize,
    /// How many of them the log has shown as read.
    read: usize,
}

impl World {
    fn true_lag(&self, now: u32) -> u32 {
        self.owed.front().map_or(0, |written| now - written)
    }

    /// One second. Returns what the consumer prints.
    fn step(&mut self, now: u32, phase: Phase, style: Style) -> String {
        if phase != Phase::Idle {
            self.owed.push_back(now);
            self.head += 1;
        }
        match phase {
            _ if !now.is_multiple_of(CYCLE) => String::new(),
            Phase::Healthy | Phase::Idle => self.take(now, usize::MAX, true, style),
            Phase::Redeployed => {
                let restart = format!("{now} service status=stopped; {now} service status=booted;");
                restart + &self.take(now, usize::MAX, true, style)
            }
            Phase::Slow => self.take(now, 2, true, style),
            Phase::Stuck => self.take(now, usize::MAX, false, style) + &format!("{now} service status=working;"),
            Phase::Frozen => String::new(),
            Phase::Retrying => format!("{now} error side=source; {now} service status=working;"),
            Phase::Crashing => format!("{now} service status=booted;"),
        }
    }

    fn take(&mut self, now: u32, most: usize, commits: bool, style: Style) -> String {
        let Some(oldest) = self.owed.front().copied() else { return format!("{now} heartbeat;") };
        let count = most.min(self.owed.len()).max(self.read);
        let unread = self.owed.range(self.read..count);
        let records: String = unread.map(|written| format!("{now} records stream=a source_time={written};")).collect();
        self.read = if commits { 0 } else { count };
        self.owed.drain(..if commits { count } else { 0 });
        match (style, commits) {
            (Style::RecordsAndCommits, true) => format!("{records} {now} checkpoint id={now}; {now} commit id={now};"),
            (Style::RecordsAndCommits, false) => records,
            (Style::WritesAndLag, true) => format!("{now} written count={count}; {now} lag seconds={};", now - oldest),
            (Style::WritesAndLag, false) => String::new(),
            (Style::Positions, _) => {
                format!("{now} position head={} committed={};", self.head, self.head - self.owed.len())
            }
        }
    }
}

/// A poller that sees the source and what was committed, and leaves the objective to the core.
fn poll(true_lag: u32) -> (System, Assessment) {
    let lag = Reading { lag: Some(Duration::from_secs(true_lag.into())), quality: Quality::Interpolated, reason: "" };
    let mut opinion = Opinion::new(if true_lag == 0 { Status::Idle } else { Status::Ok }, String::new(), lag);
    opinion.basis.slot = true;
    let opinion = Opinion { streams: true, resolution: Duration::from_secs(CYCLE.into()), ..opinion };
    (System::named("poller"), Assessment::new(opinion))
}

/// Each second's true lag, status and stated lag.
fn play(phases: &[(Phase, u32)], style: Style, is_polled: bool) -> Vec<(u32, Status, Option<f64>)> {
    let (mut world, mut tracker, mut log) = (World::default(), Tracker::default(), source(1));
    let expected = Expectations { lag_objective: Some(Duration::from_secs(OBJECTIVE.into())), ..Default::default() };
    let seconds = [(Phase::Healthy, 30)].iter().chain(phases).flat_map(|(phase, length)| (0..*length).map(|_| *phase));
    let judge = |(second, phase): (u32, Phase)| {
        let now = Time::from_nanos((START as i64 + i64::from(second)) * 1_000_000_000);
        let printed = events(&world.step(second, phase, style));
        tracker.read(&mut log, Input::Bytes(printed.as_bytes()), Clock::Live { now, written: now });
        let polls = is_polled.then(|| ("p".parse().unwrap(), vec![poll(world.true_lag(second))]));
        tracker.take_assessments(polls.into_iter().collect());
        tracker.tick(now, |_| expected);
        let view = tracker.views().remove(0);
        (world.true_lag(second), view.status, view.lag.seconds)
    };
    (0..).zip(seconds).map(judge).collect()
}

fn history(kinds: &'static [Phase]) -> impl Strategy<Value = (Vec<(Phase, u32)>, Style, bool)> {
    let style = prop::sample::select(&[Style::RecordsAndCommits, Style::WritesAndLag, Style::Positions][..]);
    (prop::collection::vec((prop::sample::select(kinds), 1..300_u32), 1..6), style, any::<bool>())
}

fn seeded() -> Config {
    let config = Config { cases: 96, failure_persistence: None, ..Config::default() };
    let rng_seed = if config.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { config.rng_seed };
    Config { rng_seed, ..config }
}

const KEEPING_UP: &[Phase] = &[Phase::Healthy, Phase::Idle, Phase::Redeployed];
const ANY: &[Phase] =
    &[Phase::Healthy, Phase::Idle, Phase::Slow, Phase::Frozen, Phase::Stuck, Phase::Retrying, Phase::Crashing];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn records_that_are_owed_for_too_long_never_read_healthy((phases, style, is_polled) in history(ANY)) {
        let visible_after = OBJECTIVE + if is_polled { CYCLE } else { BLIND_FOR };
        for (second, (true_lag, status, lag)) in play(&phases, style, is_polled).into_iter().enumerate() {
            let reads_healthy = matches!(status, Status::Ok | Status::Idle);
            prop_assert!(true_lag <= visible_after || !reads_healthy, "{status} at {second}s, {true_lag}s behind");
            prop_assert!(!status.is_down() || lag.is_some(), "{status} with no lag at {second}s");
        }
    }

    #[test]
    fn a_pipeline_that_keeps_up_never_pages((phases, style, is_polled) in history(KEEPING_UP)) {
        for (second, (_, status, lag)) in play(&phases, style, is_polled).into_iter().enumerate() {
            let pages = status.is_down() || status == Status::FallingBehind || lag > Some(OBJECTIVE.into());
            prop_assert!(!pages, "{status} with a lag of {lag:?} at {second}s");
        }
    }
}
