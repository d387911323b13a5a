use crate::support::*;

fn outcome(script: &str) -> String {
    status_and_lag(&replay(&events(script)))
}

#[test]
fn idle_and_stuck_differ() {
    const DONE: &str = "1 records stream=a; 1 checkpoint id=1; 2 commit id=1";
    for (script, expected) in [
        ("10 records stream=a source_time=3; 20 wait".to_owned(), "ok measured 17"),
        ("10 records stream=a source_time=9; 10 checkpoint id=1; 11 records stream=a source_time=3; 11 checkpoint id=2; 20 wait".into(), "ok measured 17"),
        ("10 records stream=a; 100 heartbeat".into(), "stalled measured 90"),
        (DONE.into(), "ok measured 0"),
        (format!("{DONE}; 100 heartbeat"), "idle measured 0"),
        (format!("{DONE}; 100 wait"), "unknown unknown -"),
        (format!("{DONE}; 10 heartbeat; 20 heartbeat; 30 heartbeat; 70 wait"), "silent upper_bound 40"),
        (format!("{DONE}; 3000 records stream=a; 3001 wait"), "ok measured 1"),
        (format!("{DONE}; 3 error code=E; 500 error code=E"), "stalled upper_bound 498"),
        (format!("{DONE}; 3 end status=completed; 9000 wait"), "finished unknown -"),
        (format!("{DONE}; 3 end status=failed"), "failed upper_bound 1"),
        ("1 written; 1 lag seconds=53; 20 wait".into(), "ok reported 53"),
        ("1 written; 1 lag seconds=53; 40 wait".into(), "unknown unknown -"),
        ("1 lag seconds=53; 5 heartbeat".into(), "idle unknown -"),
        ("1 service status=standby; 900 wait".into(), "standby unknown -"),
        ("0 position head=0 committed=0; 10 position head=1000; 20 position head=2000 committed=499".into(), "ok interpolated 15"),
        ("0 position head=5 committed=5; 3600 position head=5; 3601 position head=6; 3605 position head=6".into(), "ok interpolated 4"),
        ("0 position head=9 committed=5; 100 position head=9 committed=5".into(), "stalled lower_bound 100"),
        ("0 position head=5 committed=5; 100 position head=5 committed=5".into(), "idle interpolated 0"),
    ] {
        assert_eq!(outcome(&script), expected, "{script}");
    }
}

#[test]
fn a_wrong_clock_gives_a_finding_and_no_wrong_lag() {
    for (script, expected) in [
        ("1 records stream=a source_time=900; 5 wait", "ok measured 4"),
        ("1 records stream=a source_time=-1789999999; 5 wait", "ok measured 4"),
        ("1 written; 1 lag seconds=-40", "ok unknown -"),
        ("1 written; 1 lag seconds=1790000000", "ok unknown -"),
    ] {
        assert_eq!((outcome(script).as_str(), finding_codes(&replay(&events(script)))), (expected, vec!["clock_skew"]));
    }
}

#[test]
fn a_trend_needs_more_than_noise() {
    type Shape = fn(f64) -> f64;
    let shapes: [(Shape, &str); 7] = [
        (|_| 3.0, "ok"),
        (|t| 3.0 + t / 100.0, "ok"),
        (|t| 20.0 + t % 35.0, "ok"),
        (|t| if t == 590.0 { 200.0 } else { 20.0 }, "ok"),
        (|t| 20.0 + t / 4.0 + t % 35.0, "falling_behind"),
        (|t| 400.0 - t / 2.0, "catching_up"),
        (|t| t.min(1100.0 - t), "catching_up"),
    ];
    for (index, (lag, status)) in shapes.into_iter().enumerate() {
        let script: String = (0..=120)
            .map(|step| f64::from(step * 5))
            .map(|t| format!("{t} written; {t} lag seconds={};", lag(t)))
            .collect();
        let view = replay(&events(&script));
        assert_eq!(view.status.as_str(), status, "shape {index}: {}", view.status_reason);
        assert_eq!(
            view.lag.catch_up_seconds.map(f64::round),
            [(5, 200.0), (6, 500.0)].iter().find(|(i, _)| *i == index).map(|(_, s)| *s)
        );
    }
}

#[test]
fn lag_splits_at_the_moment_of_emission_where_source_times_are_known() {
    let parts = |script| replay(&events(script)).lag;
    let known = parts("10 records stream=a source_time=3; 11 checkpoint id=1; 12 wait");
    assert_eq!([known.seconds, known.source_seconds, known.destination_seconds], [Some(9.0), Some(7.0), Some(2.0)]);
    assert_eq!(parts("10 records stream=a; 12 wait").source_seconds, None);
}

#[test]
fn transitions_and_history_cover_the_whole_of_saved_input() {
    let view = replay(&events("0 records stream=a; 0 checkpoint id=1; 9000 commit id=1; 9001 wait"));
    assert_eq!(
        view.transitions.iter().map(|change| change.status.as_str()).collect::<Vec<_>>(),
        ["ok", "stalled", "ok"]
    );
    let (first, last) = (view.history[0], view.history[view.history.len() - 1]);
    assert!(view.history.len() <= 241 && last.end.elapsed(first.start).as_secs() > 8900);
    assert_eq!(view.history.iter().filter_map(|point| point.committed).sum::<f32>(), 1.0);
}
