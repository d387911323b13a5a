use crate::support::*;

#[test]
fn nested_spans_give_self_times() {
    let script = "1 span name=storage:flush id=c parent=b duration_ms=1200; 1 span name=evaluate id=d parent=b duration_ms=100;
                  2 span name=processing id=b parent=a duration_ms=1500; 2 span name=storage:commit id=e parent=a duration_ms=300;
                  2 span name=batch id=a duration_ms=1850";
    let view = replay(&events(script));
    let times: Vec<_> = view.phase_seconds.iter().map(|(phase, seconds)| (phase.as_str(), *seconds)).collect();
    assert_eq!(times, [("batch", 0.05), ("evaluate", 0.1), ("processing", 0.2), ("storage", 1.5)]);
    assert_eq!(view.bottleneck.evidence, "storage took 81% of busy time over 1 timed operation");
    assert_eq!(format!("{:.2?}", view.bottleneck.shares), r#"{"cpu": 0.16, "other": 0.03, "storage": 0.81}"#);
}

#[test]
fn the_verdict_follows_the_rules() {
    const WAITS: &str = r#"batch count=9 phases_ms={"changestream":9000,"storage":300}"#;
    const QUICK: &str = r#"1 batch count=9 phases_ms={"storage":30}"#;
    for (script, verdict) in [
        ("1 heartbeat".to_owned(), "unknown"),
        (r#"1 batch count=0 phases_ms={"changestream":60000,"storage":2000}"#.into(), "none"),
        (format!("1 {WAITS}"), "unknown"),
        (format!("1 lag seconds=2; 1 {WAITS}"), "none"),
        (format!("1 lag seconds=2.4; 1 {WAITS}"), "storage"),
        (format!("1 lag seconds=30; 1 {WAITS}"), "source"),
        (format!("1 lag seconds=30; 99 {WAITS}"), "unknown"),
        (format!("1 records stream=a source_time=-30; 1 checkpoint id=1; 1 commit id=1; 1 {WAITS}"), "source"),
        (format!("1 {WAITS} backlog=true"), "source"),
        (
            format!("1 lag seconds=1; {QUICK}; {QUICK}; {QUICK}; {QUICK}; 2 batch phases_ms={{\"storage\":4000}}"),
            "none",
        ),
        (
            format!("1 lag seconds=1; {QUICK}; {QUICK}; {QUICK}; {QUICK}; 2 batch phases_ms={{\"storage\":40000}}"),
            "storage",
        ),
        (format!("{QUICK}; 2 error side=source; 99 wait"), "source"),
        (r#"1 batch phases_ms={"evaluate":9000}; 2 error; 99 wait"#.into(), "unknown"),
        (r#"1 batch phases_ms={"evaluate":600,"processing":600,"storage":900}"#.into(), "cpu"),
        (r#"1 batch phases_ms={"processing":2000} storage_untimed=true"#.into(), "unknown"),
        (r#"1 batch phases_ms={"upload":2000,"storage":5}"#.into(), "unknown"),
    ] {
        assert_eq!(replay(&events(&script)).bottleneck.verdict.as_str(), verdict, "{script}");
    }
}

#[test]
fn the_window_forgets_and_names_trouble_first() {
    let settings =
        lagline_core::Settings { verdict_window: Some(std::time::Duration::from_secs(60)), ..Default::default() };
    let script = r#"1 batch phases_ms={"storage":9000}; 90 error code=E1; 100 batch phases_ms={"evaluate":1000}"#;
    assert_eq!(
        replay_with(settings, &[&events(script)]).bottleneck.evidence,
        "1 error, which the timings do not cover; processing and evaluation took 100% of busy time over 1 batch in the last 1m"
    );
}
