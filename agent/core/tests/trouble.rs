//! What is said when things go wrong, and when they only look as if they had.

use lagline_core::view::PipelineView;
use lagline_core::{Settings, Status};

use crate::support::*;

fn check(cases: &[(&str, &str)]) {
    for (script, expected) in cases {
        let view = replay(&events(script));
        assert_eq!(status_and_lag(&view), *expected, "{script}: {}", view.status_reason);
    }
}

fn statuses(view: &PipelineView) -> Vec<&str> {
    view.transitions.iter().map(|change| change.status.as_str()).collect()
}

#[test]
fn life_is_not_progress() {
    let retrying = format!("0 written; 0 lag seconds=1; {}", every(10, 10, 400, "error; service status=working"));
    let restarting = format!("0 written; {}", every(30, 30, 300, "service status=booted; service status=reading"));
    let rereading = format!("0 records stream=a; {}", every(20, 20, 200, "error; start; records stream=a"));
    let blocked = format!("0 written; {}", every(30, 30, 300, "service status=blocked"));
    let hung = format!("0 start; {}", every(60, 60, 960, "progress done=5; service status=streaming"));
    let was_idle = every(10, 0, 50, "heartbeat");
    let only_alive = |from| every(60, from, 1020, "service status=working");
    check(&[
        (&format!("{was_idle} {}", only_alive(60)), "stalled upper_bound 970"),
        (&format!("{was_idle} 55 service status=standby; {}", only_alive(900)), "unknown unknown -"),
        (&format!("0 written; {}", only_alive(60)), "unknown unknown -"),
        (&retrying, "stalled upper_bound 401"),
        (&restarting, "stalled upper_bound 300"),
        (&rereading, "stalled upper_bound 200"),
        (&blocked, "stalled upper_bound 300"),
        (&format!("{hung} 1000 wait"), "stalled upper_bound 1000"),
        (&format!("{retrying} 401 written; 401 lag seconds=1"), "ok reported 1"),
        ("0 written; 0 lag seconds=400; 100 wait", "falling_behind upper_bound 500"),
        ("0 written; 0 lag seconds=400; 200 wait", "stalled upper_bound 600"),
        ("0 written; 0 lag seconds=1; 9000 wait", "unknown unknown -"),
    ]);
}

#[test]
fn a_boot_after_a_short_shutdown_is_no_stall_and_one_after_a_long_one_is() {
    for (boot, is_stall) in [(20, false), (200, true)] {
        let script = format!("0 written; 5 service status=stopped; {boot} service status=booted; {} wait", boot + 10);
        assert_eq!(statuses(&replay(&events(&script))).contains(&"stalled"), is_stall, "{script}");
    }
}

#[test]
fn an_idle_pipeline_survives_a_restart_or_a_blip() {
    for script in [
        "0 written; 900 service status=booted; 905 service status=reading",
        "0 written; 900 error; 910 service status=reading",
        "0 written; 900 error; 910 service status=reading; 1100 error; 1110 service status=reading",
        "0 written; 900 service status=blocked; 1200 service status=blocked",
        "0 written; 900 error harmless=true",
    ] {
        let view = replay(&events(&format!("{script}; 2000 wait")));
        assert!(!view.transitions.iter().any(|change| change.status.is_down()), "{script}: {:?}", statuses(&view));
        assert_eq!((view.lag.seconds, view.cause), (None, None), "{script}");
    }
}

#[test]
fn trouble_ends_only_on_evidence() {
    check(&[
        ("0 written; 10 error; 200 service status=reading; 230 wait", "stalled upper_bound 230"),
        ("0 written; 10 error; 200 service status=reading; 300 wait", "unknown unknown -"),
        ("0 heartbeat; 200 service status=booted; 210 wait", "stalled upper_bound 210"),
        ("0 start; 5 end status=failed; 100 start; 200 wait", "failed upper_bound 100"),
        ("0 start; 5 end status=failed; 100 start; 200 written", "ok unknown -"),
        ("0 start; 5 end status=cancelled", "unknown unknown -"),
        ("0 start; 5 error class=killed; 5 end status=cancelled", "failed unknown -"),
        ("0 start; 1000 end status=cancelled", "failed unknown -"),
        ("0 start; 5 error; 9 end status=completed", "finished unknown -"),
    ]);
}

#[test]
fn a_steady_fault_is_one_change_of_status() {
    let teeth: String =
        (1..40).map(|n| format!("{0} written; {0} lag seconds={1};", n * 20, [70, 50][n % 2])).collect();
    assert_eq!(statuses(&replay(&events(&format!("0 written; 0 lag seconds=1; {teeth}")))), ["ok", "falling_behind"]);
    let crashing = every(40, 40, 900, "service status=booted; error; service status=stopped");
    assert_eq!(statuses(&replay(&events(&format!("0 written; {crashing}")))), ["ok", "unknown", "silent", "stalled"]);
}

#[test]
fn a_measured_lag_does_not_touch_zero_between_late_batches() {
    const LATE: &str = "0 records stream=a source_time=-400; 0 checkpoint id=1; 1 commit id=1";
    check(&[
        (&format!("{LATE}; 5 wait"), "falling_behind measured 401"),
        (&format!("{LATE}; 60 wait"), "falling_behind upper_bound 460"),
        (&format!("{LATE}; 5 heartbeat"), "ok measured 0"),
    ]);
}

#[test]
fn the_highest_lags_leave_out_bounds() {
    let lag = |script| replay(&events(script)).lag;
    let recovered = lag("0 written; 0 lag seconds=1; 10 error; 900 written; 900 lag seconds=400; 901 lag seconds=0");
    assert_eq!(
        [recovered.seconds, recovered.peak_seconds, recovered.max_seconds],
        [Some(0.0), Some(400.0), Some(400.0)]
    );
    let failing = lag("0 written; 0 lag seconds=1; 10 error; 900 wait");
    assert_eq!([failing.seconds, failing.peak_seconds, failing.max_seconds], [Some(901.0), None, Some(1.0)]);
}

#[test]
fn the_cause_is_the_first_error_that_names_a_side() {
    let script = "0 error code=OLD side=storage; 1 written; 5 error code=A; \
        6 error code=B side=source class=unreachable stream=orders message=SECRET; 7 error code=C side=storage; 99 wait";
    let cause =
        |error_text| replay_with(Settings { error_text, ..Settings::default() }, &[&events(script)]).cause.unwrap();
    let shown = serde_json::to_value(cause(false)).unwrap();
    let keys = ["side", "class", "code", "subject", "count", "since", "text"];
    assert_eq!(
        keys.map(|key| shown[key].to_string()).join(" "),
        r#""source" "unreachable" "B" "orders" 3 "2026-09-21T14:13:26Z" null"#
    );
    assert_eq!(cause(true).text.as_deref(), Some("SECRET"));
    assert_eq!(replay(&events(&format!("{script}; 100 written"))).cause, None);
}

#[test]
fn a_process_at_rest_counts_only_while_no_other_works() {
    let status = |logs: &[&str]| {
        let logs: Vec<String> = logs.iter().map(|script| events(script)).collect();
        replay_with(Settings::default(), &logs.iter().map(String::as_str).collect::<Vec<_>>()).status
    };
    const STANDBY: &str = "2 service status=booted; 3 service status=standby; 4 error; 12 service status=stopped";
    assert_eq!(status(&["0 written; 10 written", STANDBY]), Status::Ok);
    assert_eq!(status(&[STANDBY, "0 written; 10 written"]), Status::Ok);
    assert_eq!(status(&[STANDBY, "0 written; 10 written; 11 service status=stopped"]), Status::Silent);
    // The first was killed long ago, and says nothing for the second.
    assert_eq!(status(&["0 written", "100 written; 101 service status=stopped"]), Status::Silent);
}

#[test]
fn a_failed_job_is_at_most_as_far_behind_as_its_last_good_run_is_old() {
    let failed = "900 start system=singer; 910 end status=failed";
    let good = "0 start system=singer; 50 written; 60 end status=completed";
    check(&[
        (&format!("{good}; {failed}; 1000 wait"), "failed upper_bound 1000"),
        (&format!("{good}; {failed}; 990 start; 1000 wait"), "failed upper_bound 1000"),
        (&format!("{failed}; 1000 wait"), "failed unknown -"),
    ]);
}
