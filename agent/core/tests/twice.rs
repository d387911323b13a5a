//! One log that arrives by several routes, or at several agents.

use std::ops::Range;

use lagline_core::merge::{Witness, merge};
use lagline_core::view::PipelineView;
use lagline_core::{Clock, Expectations, Input, Source, Time, Tracker};

use crate::support::*;

/// A part of a log, with the agent that it comes to, and whether it comes by OTLP.
struct Delivery<'a> {
    lines: &'a [String],
    agent: usize,
    is_forwarded: bool,
}

/// The deliveries take turns at random, so that one can be far ahead of another.
fn cluster_view(mut deliveries: Vec<Delivery<'_>>, random: &mut fastrand::Rng) -> PipelineView {
    let now = Time::from_nanos(((START + 1e7) * 1e9) as i64);
    let mut agents = [Tracker::default(), Tracker::default()];
    let mut sources: Vec<Source> = (1..).take(deliveries.len()).map(source).collect();
    while deliveries.iter().any(|it| !it.lines.is_empty()) {
        let turn = random.usize(..deliveries.len());
        let (delivery, source) = (&mut deliveries[turn], &mut sources[turn]);
        let lines = delivery.lines.split_off(..random.usize(..100).min(delivery.lines.len())).unwrap();
        source.is_forwarded = delivery.is_forwarded;
        let agent = &mut agents[delivery.agent];
        agent.read(source, Input::Bytes(lines.concat().as_bytes()), Clock::Live { now, written: now });
        agent.tick(now, |_| Expectations::default());
    }
    let views: Vec<PipelineView> = agents.iter().flat_map(Tracker::views).collect();
    merge(&views.iter().map(|view| Witness { view, is_stale: false }).collect::<Vec<_>>(), now).unwrap().view
}

/// Each line gives one record. They are `step` seconds apart at most, and with `None` have no times.
fn log(step: Option<f64>, random: &mut fastrand::Rng) -> Vec<String> {
    let mut second = 0.0;
    let line = |_| match step {
        Some(step) => {
            second += step * random.f64();
            events(&format!("{second:.3} written stream=s"))
        }
        None => "{\"lagline\":\"written\",\"stream\":\"s\"}\n".to_owned(),
    };
    (0..300).map(line).collect()
}

fn routes(random: &mut fastrand::Rng) -> Vec<(usize, bool)> {
    let mut routes = vec![(0, false), (0, true), (1, false), (1, true)];
    random.shuffle(&mut routes);
    routes.truncate(random.usize(2..=4));
    routes
}

#[test]
fn parts_of_one_log_give_the_right_count_or_an_inexact_one() {
    let mut exact = 0;
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let log = log(random.choice([None, Some(0.01), Some(1.0), Some(30.0), Some(9000.0)]).unwrap(), &mut random);
        let routes = routes(&mut random);
        let mut part = || {
            let (start, longest) = (random.usize(..log.len()), random.choice([3, 30, 999]).unwrap());
            start..log.len().min(start + random.usize(1..longest))
        };
        let parts: Vec<Range<usize>> = routes.iter().map(|_| part()).collect();
        let deliver = |((agent, is_forwarded), part): (_, &Range<usize>)| Delivery {
            lines: &log[part.clone()],
            agent,
            is_forwarded,
        };
        let view = cluster_view(routes.into_iter().zip(&parts).map(deliver).collect(), &mut random);
        let truth = (0..log.len()).filter(|line| parts.iter().any(|part| part.contains(line))).count() as u64;
        if view.records.exact == Some(true) {
            assert_eq!(view.records.committed, Some(truth), "seed {seed}");
            exact += 1;
        } else {
            assert_eq!(finding_codes(&view), ["may_be_doubled"], "seed {seed}");
        }
    }
    assert!(exact > 50, "{exact}");
}

#[test]
fn the_logs_of_workers_that_run_side_by_side_are_exact() {
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (step, routes) = (random.choice([0.1, 1.0, 30.0]), routes(&mut random));
        let logs: Vec<Vec<String>> = routes.iter().map(|_| log(step, &mut random)).collect();
        let deliveries = routes.into_iter().zip(&logs);
        let deliveries = deliveries.map(|((agent, is_forwarded), lines)| Delivery { lines, agent, is_forwarded });
        let records = cluster_view(deliveries.collect(), &mut random).records;
        assert_eq!((records.committed, records.exact), (Some(300 * logs.len() as u64), Some(true)), "seed {seed}");
    }
}

#[test]
fn two_copies_by_one_route_are_inexact_once_their_counts_agree() {
    let mut random = fastrand::Rng::with_seed(0);
    let log = log(Some(1.0), &mut random);
    for is_forwarded in [false, true] {
        let copies = [&log[..], &log[100..]].map(|lines| Delivery { lines, agent: 0, is_forwarded });
        assert_eq!(cluster_view(copies.into(), &mut random).records.exact, Some(false));
    }
}

/// Each script is posted to the first agent, except that one with `LOG` in front is a file at the second.
fn is_exact(scripts: &[(u32, &str)]) -> bool {
    let at = |second: u32| Time::from_nanos(((START + f64::from(second)) * 1e9) as i64);
    let mut agents = [Tracker::default(), Tracker::default()];
    for (id, (second, script)) in (1..).zip(scripts) {
        let log = script.strip_prefix("LOG");
        let mut source = if log.is_some() { source(id) } else { Source::posted(id) };
        source.naming.pipeline = "p".parse().ok();
        let (lines, clock) = (events(log.unwrap_or(script)), Clock::Live { now: at(*second), written: at(*second) });
        agents[usize::from(log.is_some())].read(&mut source, Input::Bytes(lines.as_bytes()), clock);
    }
    let views: Vec<PipelineView> = agents.iter().flat_map(Tracker::views).collect();
    let witnesses: Vec<_> = views.iter().map(|view| Witness { view, is_stale: false }).collect();
    !finding_codes(&merge(&witnesses, at(9999)).unwrap().view).contains(&"may_be_doubled")
}

#[test]
fn a_job_is_doubted_beside_what_may_retell_it() {
    let job =
        |at: u32, run: &str, event: &str| format!("{at} start serial=true run={run}; {at} {event} stream=s run={run}");
    let (first, sibling) = (job(100, "a", "records"), job(100, "b", "records"));
    assert!(is_exact(&[(100, &first), (100, &sibling)]));
    assert!(!is_exact(&[(100, &first), (100, &job(100, "b", "records commits_shown=false"))]));
    assert!(is_exact(&[(50, "LOG 50 records stream=s"), (100, &first)]));
    assert!(!is_exact(&[(100, "LOG 50 records stream=s"), (100, &first)]), "its lines' clock is slow");

    let later: Vec<(u32, String)> = (200..240).map(|at| (at, job(at, &format!("r{at}"), "records"))).collect();
    let mut scripts = vec![(100, &*first)];
    scripts.extend(later.iter().map(|(at, script)| (*at, script.as_str())));
    assert!(is_exact(&scripts));
    scripts.push((100, "LOG 100 records stream=s"));
    assert!(!is_exact(&scripts), "many jobs have run since");
}
