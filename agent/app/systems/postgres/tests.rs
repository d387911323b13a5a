use std::time::Duration;

use lagline_core::view::PipelineView;
use lagline_core::{Time, Tracker};

use super::Postgres;
use super::state::{ServerSample, Share, SlotSample};
use crate::polling::{PollStamp, PolledSystem};
use crate::systems::PolledStates;

const START: i64 = 1_790_000_000;

fn status_and_lag(view: &PipelineView) -> String {
    let lag = view.lag.seconds.map_or("-".to_owned(), |lag| format!("{lag:.0}"));
    format!("{} {} {lag}", view.status, view.lag.quality)
}

fn finding_codes(view: &PipelineView) -> Vec<&str> {
    view.findings.iter().map(|finding| finding.code.as_str()).collect()
}

/// Polls once a second. `state` gives the head and the confirmed position, or `None` for a poll that fails.
fn watch(
    seconds: u32,
    state: fn(u64) -> Option<(u64, u64)>,
    change: fn(&mut ServerSample, &mut SlotSample),
) -> PipelineView {
    let mut tracker = Tracker::default();
    let mut all = PolledStates::default();
    let id = "p".parse().unwrap();
    for second in 0..=seconds {
        let time = Time::from_nanos((START + i64::from(second)) * 1_000_000_000);
        let positions = state(second.into());
        let (head, confirmed) = positions.unwrap_or_default();
        let mut server = ServerSample { head, sees_activity: true, ..ServerSample::default() };
        let mut slot =
            SlotSample { name: "s".into(), active: true, confirmed: Some(confirmed), ..SlotSample::default() };
        change(&mut server, &mut slot);
        let stamp = PollStamp { system: Postgres::SYSTEM, now: Some(time), valid_for: Duration::from_secs(3) };
        let mut states = all.postgres.of_input("db", &mut tracker, stamp);
        let share = Share { slots: vec![&slot], missing: vec![] };
        match positions {
            Some(_) => states.update(&id, |slots, update| slots.observe("db", server, &share, update)).unwrap(),
            None => states.fail(&id),
        }
        all.assess(&mut tracker, Some(time), &|_| Default::default());
        tracker.tick(time, |_| Default::default());
    }
    tracker.views().remove(0)
}

#[test]
fn the_rule_tells_idle_from_stuck() {
    type State = fn(u64) -> Option<(u64, u64)>;
    let cases: [(&str, u32, State, &str); 8] = [
        ("idle", 100, |_| Some((5, 5)), "idle interpolated 0"),
        ("always one write behind", 100, |t| Some((1000 + 176 * t, 824 + 176 * t)), "ok interpolated 1"),
        ("one write after a quiet hour", 3603, |t| Some((if t > 3600 { 9000 } else { 5 }, 5)), "ok interpolated 3"),
        ("48 bytes are a stall", 100, |t| Some((if t > 50 { 53 } else { 5 }, 5)), "stalled interpolated 50"),
        (
            "a long stall keeps its start",
            3000,
            |t| Some((1000 * (t + 1), 1000 * (t.min(100) + 1))),
            "stalled interpolated 2900",
        ),
        ("behind from the first poll", 40, |_| Some((99, 5)), "stalled lower_bound 40"),
        (
            "written while polls failed",
            905,
            |t| (!(10..900).contains(&t)).then_some((if t < 10 { 5 } else { 99 }, 5)),
            "ok lower_bound 5",
        ),
        ("the last poll failed", 10, |t| (t < 10).then_some((5, 5)), "unknown unknown -"),
    ];
    for (case, seconds, state, expected) in cases {
        assert_eq!(status_and_lag(&watch(seconds, state, |_, _| {})), expected, "{case}");
    }
}

#[test]
fn a_caught_up_slot_can_still_be_in_trouble() {
    let idle = |change| watch(5, |_| Some((5, 5)), change);
    assert_eq!(status_and_lag(&idle(|_, slot| slot.active = false)), "silent interpolated 0");
    assert_eq!(
        status_and_lag(&idle(|_, slot| slot.reply_age = Some(Duration::from_secs(45)))),
        "silent interpolated 0"
    );
    assert_eq!(
        finding_codes(&idle(|server, _| server.oldest_transaction = Some(Duration::from_secs(600)))),
        ["old_transaction"]
    );
    assert!(idle(|server, _| server.sees_activity = false).status_reason.contains("unverified"));
}
