//! The time within and over the objective, and what an incident has cost.

use std::time::Duration;

use lagline_core::merge::{Witness, merge};
use lagline_core::view::PipelineView;
use lagline_core::{Clock, Downtime, Expectations, Input, Time, Tracker};

use crate::support::*;

const HEALTHY: &str = "written; lag seconds=1; heartbeat";
const END: u32 = 1000;

fn at(second: u32) -> Time {
    Time::from_nanos((START as i64 + i64::from(second)) * 1_000_000_000)
}

fn objective(seconds: u64) -> Expectations {
    Expectations { lag_objective: Some(Duration::from_secs(seconds)), ..Expectations::default() }
}

fn job(every: u64) -> Expectations {
    Expectations { expected: true, success_every: Some(Duration::from_secs(every)), ..Expectations::default() }
}

/// An agent that judges once a second. Beside events, a script has `mute SECONDS` and `down SECONDS`, for the agent.
fn watch(expected: Expectations, script: &str) -> PipelineView {
    let (mut tracker, mut log, id) = (Tracker::default(), source(0), "p".parse().unwrap());
    let steps: Vec<Vec<&str>> = script.split(';').map(|step| step.split_whitespace().collect()).collect();
    let (mut waiting, mut down) = (String::new(), 0..0);
    tracker.expect(&id);
    for second in 0..=END {
        let now = at(second);
        for step in steps.iter().filter(|step| step.first() == Some(&&*second.to_string())) {
            match step[1..] {
                ["mute", length] => tracker.mute(&id, now, Duration::from_secs(length.parse().unwrap()), None).unwrap(),
                ["down", length] => down = second..second + length.parse::<u32>().unwrap(),
                _ => waiting += &events(&step.join(" ")),
            }
        }
        if down.contains(&second) {
            continue;
        }
        if second == down.end && !down.is_empty() {
            tracker = serde_json::from_value(serde_json::to_value(&tracker).unwrap()).unwrap();
        }
        tracker.read(
            &mut log,
            Input::Bytes(std::mem::take(&mut waiting).as_bytes()),
            Clock::Live { now, written: now },
        );
        if second == down.end && !down.is_empty() {
            let length = Duration::from_secs(down.len() as u64);
            tracker.note_downtime(Downtime { length, end: now, is_restart: true });
        }
        tracker.tick(now, |_| expected);
    }
    tracker.views().remove(0)
}

/// Within, over, unknown and muted.
fn spent(view: &PipelineView) -> Vec<u64> {
    view.attainment.day.each().map(|(_, seconds)| seconds).collect()
}

fn well(from: u32, to: u32) -> String {
    every(10, from, to, HEALTHY)
}

fn run(second: u32, outcome: &str) -> String {
    format!("{second} start system=singer; {second} end status={outcome};")
}

#[test]
fn every_second_is_within_over_unknown_or_muted() {
    let (none, outage) = (Expectations::default(), well(0, 200) + &well(700, END));
    let stuck = "0 written; 0 heartbeat; 10 records stream=a source_time=10; 10 checkpoint id=1; 400 commit id=1;";
    let cases = [
        ("healthy", none, well(0, END), [1000, 0, 0, 0]),
        ("silent for good", none, well(0, 200), [230, 770, 0, 0]),
        ("silent for a while", none, outage.clone(), [530, 470, 0, 0]),
        (
            "a silence that shows late",
            Expectations { silent_after: Some(Duration::from_secs(300)), ..none },
            outage.clone(),
            [560, 440, 0, 0],
        ),
        ("a mute within an outage", none, format!("{outage} 400 mute 100"), [530, 370, 0, 100]),
        ("lagline is down in health", none, format!("{} 300 down 200", well(0, END)), [800, 0, 200, 0]),
        ("lagline is down within an outage", none, format!("{outage} 400 down 200"), [530, 470, 0, 0]),
        ("an outage begins while lagline is down", none, format!("{outage} 100 down 400"), [400, 440, 160, 0]),
        (
            "a mute that ends while lagline is down",
            none,
            format!("{outage} 400 mute 50; 410 down 200"),
            [530, 420, 0, 50],
        ),
        (
            "a stall that is still within",
            Expectations { stall_after: Some(Duration::from_secs(5)), ..objective(500) },
            format!("{stuck} {}", well(400, END)),
            [990, 0, 10, 0],
        ),
        (
            "one late record",
            objective(20),
            format!("{} 500 lag seconds=400; 501 lag seconds=1", well(0, END)),
            [999, 1, 0, 0],
        ),
        ("a backlog", objective(20), format!("{stuck} {}", well(400, END)), [620, 370, 10, 0]),
        ("an objective, and no lag", objective(20), every(10, 0, END, "written"), [0, 0, 1000, 0]),
        ("a job in time", job(600), run(0, "completed") + &run(500, "completed"), [1000, 0, 0, 0]),
        (
            "a job that fails, and is rerun in time",
            job(600),
            run(0, "completed") + &run(300, "failed") + &run(500, "completed"),
            [1000, 0, 0, 0],
        ),
        ("a job that is not run again", job(600), run(0, "completed"), [601, 399, 0, 0]),
        ("a job that is never run", job(600), String::new(), [0, 400, 600, 0]),
        ("a job that nothing is expected of", none, run(0, "completed") + &run(900, "failed"), [0, 0, 1000, 0]),
    ];
    let wrong = cases.iter().map(|(name, expected, script, truth)| (name, spent(&watch(*expected, script)), truth));
    let wrong = wrong.filter(|(_, found, truth)| found.iter().zip(*truth).any(|(a, b)| a.abs_diff(*b) > 2));
    assert_eq!(wrong.collect::<Vec<_>>(), []);
}

#[test]
fn a_silence_that_shows_only_after_hours_is_over_from_its_start() {
    let patient = Expectations { silent_after: Some(Duration::from_hours(2)), ..Expectations::default() };
    let (mut tracker, mut log) = (Tracker::default().expecting(move |_| patient), source(0));
    tracker.read(&mut log, Input::Bytes(events(&(well(0, 200) + &well(11_000, 11_000))).as_bytes()), Clock::Replay);
    tracker.finish_replay([&log].into_iter());
    assert!(spent(&tracker.views()[0])[1].abs_diff(10_740) <= 60, "{:?}", spent(&tracker.views()[0]));
}

#[test]
fn several_agents_give_the_attainment_of_the_one_pipeline() {
    let none = Expectations::default();
    let cases = [
        ("it moves", none, well(0, 300) + "305 service status=stopped", well(310, END), [1000, 0]),
        ("it dies, and starts elsewhere much later", none, well(0, 200), well(700, END), [530, 470]),
        (
            "a job runs on one node, and then on another",
            job(600),
            run(0, "completed"),
            run(500, "completed"),
            [1000, 0],
        ),
        ("the next run comes late", job(600), run(0, "completed"), run(900, "completed"), [700, 300]),
    ];
    for (name, expected, first, second, truth) in cases {
        let views = [first, second].map(|script| watch(expected, &script));
        let merged = merge(&views.each_ref().map(|view| Witness { view, is_stale: false }), at(END)).unwrap().view;
        assert!(spent(&merged).iter().zip(truth).all(|(a, b)| a.abs_diff(b) <= 5), "{name}: {:?}", spent(&merged));
    }
}

#[test]
fn an_incident_says_what_it_has_cost() {
    let drift: String = (0..70).map(|n| format!("{0} written; {0} lag seconds={1};", 100 + 10 * n, 3 + n)).collect();
    let failing = format!(
        "0 records stream=a count=9; 1 dropped stream=a count=2; 1 checkpoint id=1; 1 commit id=1; {}{}",
        well(0, 200),
        every(10, 210, 490, "error")
    );
    let cases = [
        (objective(60), well(0, 90) + &drift + &well(800, END)),
        (Expectations::default(), format!("{failing}{}", well(500, END))),
        (
            Expectations::default(),
            format!(
                "{failing} 215 records stream=a count=3; 215 dropped stream=a count=3; 510 loss; {}",
                well(500, END)
            ),
        ),
        (job(900), run(0, "completed") + &run(300, "failed") + &run(500, "completed")),
    ];
    let told = cases.map(|(expected, script)| {
        let incident = watch(expected, &script).incidents[0].clone();
        format!(
            "{:.0?} {:?} {:?}: {}\n",
            incident.over_objective_seconds, incident.dropped, incident.losses, incident.summary
        )
    });
    insta::assert_snapshot!(told.concat());
}
