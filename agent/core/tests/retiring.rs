//! Streams that are no longer written.

use std::time::Duration;

use lagline_core::view::PipelineView;
use lagline_core::{Clock, Expectations, Input, Limits, Settings, Time, Tracker};

use crate::support::*;

/// With a retention of 100 seconds, and room for two streams.
fn follow(script: &str) -> PipelineView {
    let limits = Limits { streams: 2, ..Limits::default() };
    let (mut tracker, mut log) = (Tracker::new(Settings { limits, ..Settings::default() }), source(1));
    for step in script.split(';') {
        let second: f64 = step.split_whitespace().next().unwrap().parse().unwrap();
        let now = Time::from_nanos(((START + second) * 1e9) as i64);
        tracker.read(&mut log, Input::Bytes(events(step).as_bytes()), Clock::Live { now, written: now });
        tracker.tick(now, |_| Expectations { expected: true, ..Expectations::default() });
        tracker.retire(now, Duration::from_secs(100));
    }
    tracker.views().remove(0)
}

#[test]
#[rustfmt::skip]
fn a_stream_retires_once_its_pipeline_has_gone_on_without_it() {
    let run = |at: u32, stream: &str| format!("{at} start serial=true; {at} written stream={stream}; {at} end status=completed");
    let runs = |streams: &str| (0..).zip(streams.split(' ')).map(|(n, it)| run(n * 1000, it)).collect::<Vec<_>>().join(";");
    for (script, expected) in [
        ("0 written stream=a; 50 written stream=b; 101 heartbeat", "b 1/1, _retired 1/1"),
        ("0 written stream=a; 999 wait", "a 1/1"),
        ("0 written stream=a; 0 written stream=b; 101 heartbeat; 102 written stream=c", "c 1/1, _retired 2/2"),
        ("0 written stream=a count=5; 101 heartbeat; 102 written stream=a", "a 1/1, _retired 5/5"),
        ("0 records stream=a; 101 heartbeat; 300 heartbeat", "a 1/0"),
        ("0 records stream=a; 1 checkpoint id=1; 2 commit id=1; 101 heartbeat; 102 records stream=b; 103 checkpoint id=2; 104 commit id=2", "b 1/1, _retired 1/1"),
        ("0 written stream=a; 0 written stream=b; 0 written stream=c; 50 written stream=d; 101 heartbeat", "_overflow 2/2, _retired 2/2"),
        ("0 written stream=a; 0 written stream=b; 0 written stream=c; 101 heartbeat", "_retired 3/3"),
        ("0 start serial=true; 0 written stream=a; 101 heartbeat", "a 1/1"),
        ("0 totals stream=a emitted=9 committed=9; 101 heartbeat; 102 written stream=a; 103 totals stream=a emitted=10 committed=10", "a 10/10"),
        ("0 records stream=a; 0 checkpoint id=1; 0 commit id=1; 101 heartbeat; 102 totals stream=a emitted=1 committed=1", "a 1/1..?, _retired 1/1"),
        (&runs("a b b"), "a 1/1, b 2/2"),
        (&runs("a b b b"), "b 3/3, _retired 1/1"),
    ] {
        let view = follow(script);
        assert_eq!(ledger(&view), expected, "{script}");
        assert_eq!(view.records.emitted, view.streams.iter().map(|stream| stream.records.emitted).sum(), "{script}");
    }
}

#[test]
fn a_long_run_keeps_the_count_of_its_retired_streams() {
    let view = follow("0 start; 0 written stream=a count=5; 101 written stream=b; 102 end status=completed");
    assert_eq!((&*ledger(&view), view.runs.unwrap().last.unwrap().records), ("b 1/1, _retired 5/5", Some(6)));
}
