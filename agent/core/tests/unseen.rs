//! What lagline could not see: servers that are away or refuse it, and its own downtime.

use std::time::Duration;

use lagline_core::view::PipelineView;
use lagline_core::{
    Assessment, Cause, Clock, Downtime, ErrorClass, Expectations, Input, Opinion, Reading, Side, Source, Status,
    System, Time, Tracker,
};

use crate::support::*;

fn at(second: u32) -> Time {
    Time::from_nanos((START as i64 + i64::from(second)) * 1_000_000_000)
}

#[derive(Default)]
struct Agent {
    tracker: Tracker,
    expected: Expectations,
}

impl Agent {
    fn hear(&mut self, now: u32, script: &str, is_file: bool) {
        let mut log = if is_file { source(1) } else { Source::posted(1) };
        log.naming = source(1).naming;
        let clock = Clock::Live { now: at(now), written: at(now) };
        self.tracker.read(&mut log, Input::Bytes(events(script).as_bytes()), clock);
    }

    fn judge(&mut self, now: u32) -> PipelineView {
        self.tracker.tick(at(now), |_| self.expected);
        self.tracker.views().remove(0)
    }

    fn restart(&mut self, stopped: u32, started: u32) {
        self.tracker = serde_json::from_value(serde_json::to_value(&self.tracker).unwrap()).unwrap();
        let length = Duration::from_secs((started - stopped).into());
        self.tracker.note_downtime(Downtime { length, end: at(started), is_restart: true });
    }

    /// Each step is a poller's word, which lasts for so many seconds. Returns the view at the end.
    fn poll(steps: &[(&str, u32)]) -> PipelineView {
        let (mut agent, id) = (Agent::default(), "p".parse().unwrap());
        agent.tracker.expect(&id);
        let words = steps.iter().flat_map(|(word, seconds)| (0..*seconds).map(move |_| *word));
        let judge = |(second, word)| {
            let assessments = vec![(System::named("db"), Assessment::new(opinion(word)))];
            agent.tracker.take_assessments([(id.clone(), assessments)].into());
            agent.judge(second)
        };
        (0..).zip(words).map(judge).reduce(|_, view| view).unwrap()
    }
}

fn opinion(word: &str) -> Opinion {
    let seen = |status| Opinion::new(status, String::new(), Reading::interpolated(Duration::ZERO, ""));
    let (opinion, side, class) = match word {
        "ok" => return seen(Status::Ok),
        "reading" => return Opinion::pending(""),
        "away" => (Opinion::stale(), Some(Side::Source), ErrorClass::Unreachable),
        "refused" => (Opinion::stale(), Some(Side::Source), ErrorClass::Denied),
        "frozen" => (seen(Status::Stalled), None, ErrorClass::Timeout),
        "stuck" => (seen(Status::Stalled), Some(Side::Storage), ErrorClass::Conflict),
        "restarting" => (seen(Status::Stalled), Some(Side::Storage), ErrorClass::Unreachable),
        "lost" => (seen(Status::Failed), Some(Side::Source), ErrorClass::Missing),
        _ => panic!("{word}"),
    };
    Opinion { cause: Some(Cause::found(side, class, word)), ..opinion }
}

#[test]
fn a_server_that_is_away_is_an_outage_and_one_that_refuses_is_unobserved() {
    let cases: [(&[(&str, u32)], &str); 8] = [
        (&[("ok", 9), ("away", 55), ("ok", 1)], "ok interpolated 0, 0 incidents"),
        (&[("ok", 9), ("away", 55)], "unknown unknown -, 0 incidents, unobserved"),
        (&[("ok", 9), ("away", 100)], "stalled upper_bound 100, 1 incidents"),
        (&[("ok", 9), ("away", 50), ("ok", 1), ("away", 50)], "unknown unknown -, 0 incidents, unobserved"),
        (&[("ok", 9), ("refused", 100)], "unknown unknown -, 0 incidents, unobserved"),
        (&[("ok", 9), ("away", 45), ("refused", 10), ("away", 45)], "unknown unknown -, 0 incidents, unobserved"),
        (&[("lost", 9), ("away", 100)], "failed upper_bound 100, 1 incidents, unobserved"),
        (&[("reading", 300)], "unknown unknown -, 0 incidents"),
    ];
    for (steps, expected) in cases {
        let view = Agent::poll(steps);
        let unobserved = if view.is_unobserved { ", unobserved" } else { "" };
        assert_eq!(format!("{}, {} incidents{unobserved}", status_and_lag(&view), view.incidents_total), expected);
    }
}

#[test]
fn the_remedy_does_not_replace_a_cause_and_a_terminal_fault_leads() {
    let causes = |steps: &[(&str, u32)]| {
        let incident = Agent::poll(steps).incidents.remove(0);
        [&incident.first_cause, &incident.cause]
            .map(|cause| cause.as_ref()?.code.clone())
            .map(Option::unwrap_or_default)
    };
    assert_eq!(causes(&[("stuck", 50), ("restarting", 9), ("ok", 99)]), ["", "stuck"]);
    assert_eq!(causes(&[("frozen", 50), ("restarting", 9), ("ok", 99)]), ["", "frozen"]);
    assert_eq!(causes(&[("ok", 9), ("away", 200), ("lost", 50), ("restarting", 9), ("ok", 99)]), ["away", "lost"]);
}

#[test]
fn the_agents_own_downtime_is_no_silence_unless_later_input_shows_one() {
    for (is_file, is_heard_again, expected) in [
        (false, true, ("unknown", "idle", 0)),
        (false, false, ("unknown", "silent", 1)),
        (true, false, ("silent", "silent", 1)),
    ] {
        let mut agent = Agent::default();
        agent.hear(100, &every(10, 0, 100, "heartbeat"), is_file);
        assert_eq!(agent.judge(100).status, Status::Idle);
        agent.restart(100, 400);
        let at_first = agent.judge(400).status;
        if is_heard_again {
            agent.hear(420, &every(10, 110, 200, "heartbeat"), is_file);
            assert_eq!(agent.judge(420).status, Status::Unknown);
            agent.hear(490, &every(10, 210, 490, "heartbeat"), is_file);
        }
        let later = agent.judge(495);
        assert_eq!((at_first.as_str(), later.status.as_str(), later.incidents_total), expected);
    }
}

#[test]
fn a_job_that_ends_while_the_agent_is_down_is_trouble_only_if_it_was_not_meant_to_end() {
    for (success_every, expected) in [(Some(Duration::from_hours(26)), Status::Unknown), (None, Status::Stalled)] {
        let mut agent = Agent { expected: Expectations { success_every, ..Default::default() }, ..Agent::default() };
        agent.hear(10, "0 start run=a; 10 service status=streaming run=a", false);
        agent.judge(10);
        agent.restart(10, 100);
        assert_eq!([100, 200, 2000].map(|second| agent.judge(second).status)[2], expected);
        if expected == Status::Unknown {
            agent.hear(2010, "2005 start run=b; 2010 end run=b status=completed", false);
            assert_eq!((agent.judge(9000).status, agent.judge(9000).incidents_total), (Status::Finished, 0));
        }
    }
}

#[test]
fn a_restart_forgives_neither_a_job_that_was_dead_before_it_nor_a_failure_that_arrives_late() {
    for (stopped, late, status) in [(110, "", Status::Silent), (10, "50 end run=a status=failed", Status::Failed)] {
        let success_every = Some(Duration::from_hours(26));
        let mut agent = Agent { expected: Expectations { success_every, ..Default::default() }, ..Agent::default() };
        agent.hear(10, "0 start run=a; 10 service status=streaming run=a", false);
        agent.judge(stopped);
        agent.restart(stopped, 122);
        [122, 220].into_iter().for_each(|second| drop(agent.judge(second)));
        agent.hear(230, late, false);
        assert_eq!(agent.judge(230).status, status);
    }
}
