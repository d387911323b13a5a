//! Any mix of a log and two pollers, heard by real trackers: all by one agent, each by its own, or two of them together.

use std::ops::Range;
use std::time::Duration;

use lagline_core::view::PipelineView;
use lagline_core::{Assessment, Clock, Expectations, Input, Opinion, Quality, Reading, Status, System, Tracker};

use super::scripts::{events, every, source};
use super::trial::Trial;
use super::{END, basis_of, end, of_cluster};

const MIXES: u64 = 500;
/// promtool holds only so many series.
const MIXES_PER_TRIAL: u64 = 50;
/// Each agent's witnesses: 0 is the log, and the others are the pollers.
const LAYOUTS: [&[&[usize]]; 5] =
    [&[&[0, 1, 2]], &[&[0], &[1], &[2]], &[&[0], &[1, 2]], &[&[0, 1], &[2]], &[&[0, 2], &[1]]];

/// Each with the status that it gives alone.
fn logs() -> Vec<(Status, String)> {
    let lately = |events| every(10, END - 20, END, events);
    let lags = |lag: fn(u32) -> u32| {
        (0..=10)
            .map(|step| format!("{0} written stream=a; {0} lag seconds={1};", END - 100 + 10 * step, lag(step)))
            .collect()
    };
    vec![
        (Status::Ok, lately("written stream=a")),
        (Status::Ok, lately("written stream=a; lag seconds=1")),
        (Status::Ok, lately("written stream=a; lag seconds=30")),
        (Status::Ok, format!("{} records stream=a", END - 5)),
        (Status::Ok, lately("written stream=a; progress stream=a done=5 status=reading")),
        (Status::Idle, lately("heartbeat")),
        (Status::FallingBehind, lags(|step| 20 + 5 * step)),
        (Status::CatchingUp, lags(|step| 90 - 5 * step)),
        (Status::Silent, format!("{} heartbeat", END - 200)),
        (Status::Silent, format!("{0} heartbeat; {0} service status=stopped", END - 20)),
        (Status::Stalled, format!("{} written stream=a; {}", END - 100, every(30, END - 90, END, "error"))),
        (Status::Stalled, format!("{} records stream=a", END - 100)),
        (Status::Failed, format!("{0} start; {0} end status=failed", END - 9)),
        (Status::Finished, format!("{0} start; {0} end status=completed", END - 9)),
        (Status::Standby, lately("service status=standby")),
        (Status::Unknown, format!("{} written stream=a", END - 100)),
    ]
}

fn poller(random: &mut fastrand::Rng) -> Opinion {
    use Status::*;
    let kind = random.choice(["slot", "wal", "system", "table", "runs", "cut"]).unwrap();
    let statuses: &[Status] = match kind {
        "cut" => &[Stalled, Unknown],
        "runs" => &[Failed, Stalled, Ok, Finished, Standby, Unknown],
        _ => &[Failed, Stalled, Silent, FallingBehind, CatchingUp, Ok, Idle, Standby, Unknown],
    };
    let status = *random.choice(statuses).unwrap();
    let quality = random.choice([Quality::Interpolated, Quality::LowerBound, Quality::UpperBound]).unwrap();
    let lag = random.choice([None, Some(0), Some(4), Some(8), Some(35), Some(600)]).unwrap().map(Duration::from_secs);
    let lag = lag.map_or(Reading::unknown(""), |lag| Reading { lag: Some(lag), quality, reason: "" });
    let resolution = Duration::from_secs(random.choice([0, 10]).unwrap());
    Opinion { basis: basis_of(kind), resolution, ..Opinion::new(status, kind.to_owned(), lag) }
}

/// The view of an agent that hears these.
fn agent(log: Option<&str>, pollers: Vec<(System, Assessment)>) -> PipelineView {
    let (mut tracker, id) = (Tracker::default(), "p".parse().unwrap());
    tracker.expect(&id);
    tracker.read(&mut source(1), Input::Bytes(events(log.unwrap_or_default()).as_bytes()), Clock::Replay);
    tracker.take_assessments([(id, pollers)].into());
    // Each agent holds what it hears against the objective by itself, which is no part of the weighing.
    tracker.tick(end(), |_| Expectations { lag_objective: Some(Duration::from_hours(1)), ..Default::default() });
    tracker.views().remove(0)
}

/// An agent in trouble that has no figure makes a bound from all that it remembers, which no other agent can.
fn stated_lag(view: &PipelineView) -> Option<f64> {
    view.lag.seconds.filter(|_| view.lag.quality != Quality::UpperBound)
}

/// Checks a cluster's view against one agent's, and returns what the rules must then say.
fn compare_layouts(seeds: Range<u64>) -> Trial {
    let (logs, mut trial) = (logs(), Trial::default());
    logs.iter().for_each(|(status, log)| assert_eq!(agent(Some(log), Vec::new()).status, *status, "{log}"));
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let log = &random.choice(&logs).unwrap().1;
        let pollers = ["a", "b"].map(|name| (System::named(name), Assessment::new(poller(&mut random))));
        let hearing = |heard: &&[usize]| {
            let polled = heard.iter().filter_map(|index| Some(pollers[index.checked_sub(1)?].clone()));
            agent(heard.contains(&0).then_some(log), polled.collect())
        };
        let [together, apart, grouped @ ..] = std::array::from_fn::<_, 5, _>(|layout| {
            let views: Vec<PipelineView> = LAYOUTS[layout].iter().map(hearing).collect();
            let (merged, name) = (of_cluster(&views), format!("mix_{seed}_in_layout_{layout}"));
            trial.export_agents(&name, &views);
            trial.expect_recorded(&name, merged.status.as_str(), merged.lag.seconds);
            merged
        });
        let mix = format!("mix {seed}: {log} {:#?}", pollers.each_ref().map(|(_, it)| &it.opinion));
        assert_eq!((together.status, stated_lag(&together)), (apart.status, stated_lag(&apart)), "{mix}");
        // An agent exports one status for all that it hears, so it can be worse for that, but must hide no trouble.
        for merged in grouped.iter().filter(|_| together.status <= Status::FallingBehind) {
            assert!(merged.status <= together.status, "{} hides {} in {mix}", merged.status, together.status);
        }
    }
    trial
}

#[test]
fn an_agent_and_a_cluster_agree() {
    compare_layouts(0..MIXES);
}

#[test]
#[ignore = "is slow without optimisation"]
fn an_agent_and_a_cluster_agree_on_many_more_mixes() {
    compare_layouts(MIXES..10 * MIXES);
}

#[test]
#[ignore = "needs promtool"]
fn an_agent_a_cluster_and_the_rules_agree() {
    for first in (0..MIXES).step_by(MIXES_PER_TRIAL as usize) {
        compare_layouts(first..first + MIXES_PER_TRIAL).run();
    }
}
