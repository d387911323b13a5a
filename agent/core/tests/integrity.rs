//! The signs of loss that events and logs leave, and the streams that runs leave out.

use std::time::Duration;

use lagline_core::view::PipelineView;
use lagline_core::{Clock, Expectations, Input, StreamObjective, Time, Tracker};

use crate::support::*;

fn at(second: u32) -> Time {
    Time::from_nanos((START as i64 + i64::from(second)) * 1_000_000_000)
}

fn signs(view: &PipelineView) -> String {
    let words = |sign: &lagline_core::view::SignView| {
        let since = sign.since.map(|since| format!("@{:.0}", since.seconds() - START));
        let words = [Some(sign.code.clone()), sign.subject.clone(), sign.records.map(|it| it.to_string()), since];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    view.integrity.signs.iter().map(words).collect::<Vec<_>>().join(", ")
}

/// A run each day, of the streams that its word has as letters. A capital one has no new records.
fn runs(days: &str) -> String {
    let run = |(day, streams): (usize, &str)| {
        let stream = |name: char| match name.to_ascii_lowercase() {
            quiet if quiet != name => format!("{day} progress stream={quiet};"),
            _ => format!("{day} progress stream={name}; {day} written stream={name};"),
        };
        let status = if streams.contains('!') { "failed" } else { "completed" };
        let work: String = streams.chars().filter(char::is_ascii_alphabetic).map(stream).collect();
        format!("{day} start; {work} {} end status={status};", day + 60)
    };
    events(&(0..).step_by(86_400).zip(days.split(' ')).map(run).collect::<String>())
}

fn subjects(view: &PipelineView, code: &str) -> String {
    view.findings.iter().filter(|it| it.code == code).map(|it| it.subject.as_str()).collect()
}

fn tracking(log: &str) -> Tracker {
    let mut tracker = Tracker::default();
    tracker.read(&mut source(1), Input::Bytes(log.as_bytes()), Clock::Replay);
    tracker
}

fn view_at(tracker: &mut Tracker, second: u32) -> PipelineView {
    tracker.tick(at(second), |_| Expectations::default());
    tracker.views().remove(0)
}

#[test]
fn events_leave_a_sign_only_if_records_are_lost() {
    const SENT: &str = "1 records stream=a count=10; 1 checkpoint id=1 stream=a count=10";
    for (script, expected) in [
        (format!("{SENT}; 2 commit id=1 stream=a count=10 stored=10"), ""),
        (format!("{SENT}; 2 commit id=1 stream=a count=10 stored=7"), "count_mismatch a 3 @2"),
        (format!("{SENT}; 2 commit id=1 stream=a count=10 stored=7 rejected=3"), "records_rejected a 3 @2"),
        (format!("{SENT}; 2 dropped stream=a count=4 reason=filtered"), ""),
        (format!("{SENT}; 2 service status=booted; {SENT}; 3 end status=failed"), ""),
        (
            "1 totals stream=a emitted=9 rejected=2; 2 totals stream=a emitted=9 rejected=3".into(),
            "records_rejected a 3 @1",
        ),
        ("1 loss; 2 loss code=load_failed stream=a count=5".into(), "reported @1, load_failed a 5 @2"),
        ("1 loss code=misspelt".into(), "reported @1"),
        ("1 loss count=0".into(), ""),
    ] {
        let view = replay(&events(&script));
        assert_eq!((signs(&view).as_str(), view.integrity.is_trouble()), (expected, !expected.is_empty()), "{script}");
    }
}

#[test]
fn a_sign_keeps_its_pipeline_and_holds_up_its_stream_until_it_is_acknowledged() {
    let mut tracker = tracking(&(runs("ab") + &events("70 loss stream=a")));
    let view = view_at(&mut tracker, 1_000_000);
    assert_eq!([None, Some("a"), Some("b")].map(|it| view.has_arrived(it, at(0)).is_ok()), [false, false, true]);
    tracker.retire(at(10_000_000), Duration::from_secs(60));
    assert_eq!(signs(&view_at(&mut tracker, 10_000_000)), "reported a @70");
    assert_eq!(tracker.acknowledge(&"p".parse().unwrap()), 1);
    assert_eq!(view_at(&mut tracker, 10_000_000).has_arrived(None, at(0)), Ok(at(0)));
}

#[test]
fn any_number_of_signs_takes_little_room_and_hides_no_kind() {
    let flood: String = (0..500).map(|stream| format!("1 loss stream=s{stream};")).collect();
    let view = replay(&events(&format!("{flood} 2 loss code=load_failed stream=last")));
    assert_eq!((view.integrity.signs.len(), signs(&view).ends_with("load_failed @2")), (33, true));
}

#[test]
fn a_stream_that_runs_have_stopped_covering_is_found() {
    for (days, expected) in [
        ("abc abc abc abc", ""),
        ("abc abC abC abC", ""),
        ("abc abc ab ab", "c"),
        ("abc abc ab ab abC", ""),
        ("abc abc a! a! a!", ""),
        ("ab ab abc abc", ""),
        ("abc ab ab abc ab ab", ""),
    ] {
        assert_eq!(subjects(&replay(&runs(days)), "stream_uncovered"), expected, "{days}");
    }
}

#[test]
fn a_stream_that_is_left_out_holds_up_wait_until_that_is_acknowledged() {
    let (mut tracker, as_of) = (tracking(&runs("abc abc ab ab")), at(3 * 86_400));
    let view = view_at(&mut tracker, 4 * 86_400);
    assert_eq!([None, Some("a"), Some("c")].map(|it| view.has_arrived(it, as_of).is_ok()), [false, true, false]);
    tracker.acknowledge(&"p".parse().unwrap());
    let view = view_at(&mut tracker, 4 * 86_400);
    assert_eq!([None, Some("c")].map(|it| view.has_arrived(it, as_of).is_ok()), [true, false]);
    assert_eq!(subjects(&view, "stream_uncovered"), "");
}

#[test]
fn only_a_job_that_is_known_to_have_read_and_stored_all_proves_anything() {
    const PIPED: &str =
        "2 progress stream=a run=w; 2 records stream=a run=w; 3 checkpoint id=1 run=w; 3 commit id=1 run=w";
    let wrapped = |work: &str| format!("1 start part=true run=w; {work}; 4 end status=completed pending=unknown run=w");
    let within =
        |work: &str, status: &str| format!("0 start serial=true run=x; {}; 5 end status={status} run=x", wrapped(work));
    for (script, expected) in [
        (wrapped(PIPED), Some(1)),
        (wrapped("2 progress stream=a run=w"), None),
        (wrapped(&format!("{PIPED}; 3 records stream=a run=w")), None),
        (within(PIPED, "completed"), Some(0)),
        (within(PIPED, "completed pending=unknown"), Some(0)),
        (wrapped("2 totals stream=a emitted=0 committed=0 run=w"), Some(1)),
        (within(PIPED, "failed"), None),
        (within(PIPED, "completed").replace("completed pending", "failed pending"), None),
        (within(&format!("{PIPED}; 3 records stream=a run=w"), "completed"), None),
        ("1 written stream=a; 2 end status=completed".to_owned(), None),
    ] {
        let view = replay(&events(&script));
        assert_eq!([None, Some("a")].map(|it| view.has_arrived(it, at(0)).ok()), [expected.map(at); 2], "{script}");
    }
}

#[test]
fn a_stream_is_stale_once_nothing_has_refreshed_it_for_its_objective() {
    for (days, streams, expected) in
        [("abc aB aB", "*", "c"), ("abc abC abC", "*", ""), ("abc ab ab", "a", ""), ("ab ab ab", "never", "never")]
    {
        let mut tracker = tracking(&runs(days));
        let (pipelines, streams) = ("p".parse().unwrap(), streams.parse().unwrap());
        tracker.stream_objectives = vec![StreamObjective { pipelines, streams, stale_after: Duration::from_hours(26) }];
        assert_eq!(subjects(&view_at(&mut tracker, 2 * 86_400 + 600), "stream_stale"), expected, "{days}");
    }
}
