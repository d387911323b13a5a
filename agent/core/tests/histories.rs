//! Random histories of one consumer, judged second by second against the truth.

use std::collections::VecDeque;
use std::time::Duration;

use lagline_core::view::PipelineView;
use lagline_core::{
    Assessment, Cause, Clock, Downtime, ErrorClass, Expectations, Input, Opinion, Quality, Reading, Side, Status,
    System, Time, Tracker,
};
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

/// What becomes of lagline's view for a while.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sight {
    Clear,
    /// The server is away, it refuses lagline, or its answer is over a limit.
    PollsFail(ErrorClass),
    /// What the consumer prints meanwhile is read afterwards.
    AgentDown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Witnesses {
    Log,
    Poller,
    Both,
}

#[derive(Clone, Debug)]
struct History {
    phases: Vec<(Phase, u32)>,
    /// Each follows a clear minute. The sight is clear after the last.
    sights: Vec<(Sight, u32)>,
    style: Style,
    witnesses: Witnesses,
}

/// One second in which the agent was up.
struct Moment {
    second: u32,
    true_lag: u32,
    sight: Sight,
    /// How many seconds in a row it has been so.
    unobserved: u32,
    view: PipelineView,
}

impl Moment {
    fn pages(&self) -> bool {
        self.view.status.is_down() || self.unobserved >= 90 || self.view.lag.seconds > Some(OBJECTIVE.into())
    }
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
fn poll(true_lag: u32, sight: Sight) -> (System, Assessment) {
    let lag = Reading { lag: Some(Duration::from_secs(true_lag.into())), quality: Quality::Interpolated, reason: "" };
    let mut opinion = Opinion::new(if true_lag == 0 { Status::Idle } else { Status::Ok }, String::new(), lag);
    opinion.basis.slot = true;
    if let Sight::PollsFail(class) = sight {
        opinion = Opinion { cause: Some(Cause::found(Some(Side::Source), class, "poll")), ..Opinion::stale() };
    }
    let opinion = Opinion { streams: true, resolution: Duration::from_secs(CYCLE.into()), ..opinion };
    (System::named("poller"), Assessment::new(opinion))
}

fn each_second<T: Copy>(spells: impl IntoIterator<Item = (T, u32)>) -> impl Iterator<Item = T> {
    spells.into_iter().flat_map(|(what, seconds)| (0..seconds).map(move |_| what))
}

fn play(History { phases, sights, style, witnesses }: &History) -> Vec<Moment> {
    let (mut world, mut tracker, mut log) = (World::default(), Tracker::default(), source(1));
    let expected = Expectations { lag_objective: Some(Duration::from_secs(OBJECTIVE.into())), ..Default::default() };
    // While it is idle, it shows that it gives heartbeats.
    let phases = each_second([(Phase::Idle, 30), (Phase::Healthy, 30)].iter().chain(phases).copied());
    let sights = each_second(sights.iter().flat_map(|spell| [(Sight::Clear, 60), *spell]));
    let (mut unread, mut down_for, mut moments) = (String::new(), 0, Vec::new());
    tracker.expect(&"p".parse().unwrap());
    for (second, (phase, sight)) in (0..).zip(phases.zip(sights.chain(std::iter::repeat(Sight::Clear)))) {
        let now = Time::from_nanos((START as i64 + i64::from(second)) * 1_000_000_000);
        unread += &world.step(second, phase, *style);
        if sight == Sight::AgentDown {
            down_for += 1;
            continue;
        }
        if down_for > 0 {
            tracker = serde_json::from_value(serde_json::to_value(&tracker).unwrap()).unwrap();
            let length = Duration::from_secs(std::mem::take(&mut down_for));
            tracker.note_downtime(Downtime { length, end: now, is_restart: true });
        }
        let printed = events(&std::mem::take(&mut unread));
        if *witnesses != Witnesses::Poller {
            tracker.read(&mut log, Input::Bytes(printed.as_bytes()), Clock::Live { now, written: now });
        }
        let true_lag = world.true_lag(second);
        let polls = (*witnesses != Witnesses::Log).then(|| ("p".parse().unwrap(), vec![poll(true_lag, sight)]));
        tracker.take_assessments(polls.into_iter().collect());
        tracker.tick(now, |_| expected);
        let view = tracker.views().remove(0);
        let unobserved = moments.last().filter(|_| view.is_unobserved).map_or(0, |last: &Moment| last.unobserved + 1);
        moments.push(Moment { second, true_lag, sight, unobserved, view });
    }
    moments
}

/// `longest` limits each spell in which lagline does not see, in seconds.
fn history(kinds: &'static [Phase], sights: &'static [Sight], longest: u32) -> impl Strategy<Value = History> {
    let phases = prop::collection::vec((prop::sample::select(kinds), 1..300_u32), 1..6);
    let sights = prop::collection::vec((prop::sample::select(sights), 1..longest), 0..4);
    let style = prop::sample::select(&[Style::RecordsAndCommits, Style::WritesAndLag, Style::Positions][..]);
    let witnesses = prop::sample::select(&[Witnesses::Log, Witnesses::Poller, Witnesses::Both][..]);
    (phases, sights, style, witnesses).prop_map(|(phases, sights, style, witnesses)| History {
        phases,
        sights,
        style,
        witnesses,
    })
}

fn seeded() -> Config {
    let config = Config { cases: 96, failure_persistence: None, ..Config::default() };
    let rng_seed = if config.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { config.rng_seed };
    Config { rng_seed, ..config }
}

const KEEPING_UP: &[Phase] = &[Phase::Healthy, Phase::Idle, Phase::Redeployed];
const ANY: &[Phase] =
    &[Phase::Healthy, Phase::Idle, Phase::Slow, Phase::Frozen, Phase::Stuck, Phase::Retrying, Phase::Crashing];

const AWAY: Sight = Sight::PollsFail(ErrorClass::Unreachable);
const ANY_SIGHT: &[Sight] =
    &[AWAY, Sight::PollsFail(ErrorClass::Denied), Sight::PollsFail(ErrorClass::Exhausted), Sight::AgentDown];

fn assert_never_pages(history: &History) -> Result<(), TestCaseError> {
    for moment @ Moment { second, view, .. } in &play(history) {
        let (status, lag) = (view.status, view.lag.seconds);
        prop_assert!(!moment.pages() && status != Status::FallingBehind, "{status} with a lag of {lag:?} at {second}s");
        prop_assert_eq!(view.incidents_total, 0, "at {}s", second);
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn records_that_are_owed_for_too_long_never_read_healthy(history in history(ANY, ANY_SIGHT, 300)) {
        for Moment { second, true_lag, sight, view, .. } in play(&history) {
            let is_polled = history.witnesses != Witnesses::Log && sight == Sight::Clear;
            let visible_after = OBJECTIVE + if is_polled { CYCLE } else { BLIND_FOR };
            let (status, reads_healthy) = (view.status, matches!(view.status, Status::Ok | Status::Idle));
            prop_assert!(true_lag <= visible_after || !reads_healthy, "{status} at {second}s, {true_lag}s behind");
            prop_assert!(!status.is_down() || view.lag.seconds.is_some(), "{status} with no lag at {second}s");
        }
    }

    #[test]
    fn no_outage_goes_unpaged_whatever_becomes_of_the_polls(history in history(ANY, ANY_SIGHT, 300)) {
        // Such a log shows no backlog, so a consumer that is stuck can only be told by its want of progress.
        let shows_little = history.witnesses == Witnesses::Log && matches!(history.style, Style::WritesAndLag);
        let (mut unpaged, longest) = (0, if shows_little { 15 * 60 } else { 120 });
        for moment in play(&history) {
            unpaged = if moment.true_lag > OBJECTIVE && !moment.pages() { unpaged + 1 } else { 0 };
            prop_assert!(unpaged <= longest, "{} at {}s, {}s behind", moment.view.status, moment.second, moment.true_lag);
        }
    }

    #[test]
    fn a_pipeline_that_keeps_up_never_pages_for_a_restart_of_its_server(history in history(KEEPING_UP, &[AWAY], 60)) {
        assert_never_pages(&history)?;
    }

    #[test]
    fn a_pipeline_that_keeps_up_never_pages_for_the_agents_downtime(history in history(KEEPING_UP, &[Sight::AgentDown], 300)) {
        assert_never_pages(&history)?;
    }
}
