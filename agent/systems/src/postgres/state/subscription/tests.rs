use serde_json::{Value, json};

use super::*;
use crate::transcript::Transcript;

/// How the poll at each second differs from that of a healthy, idle subscription.
type History = fn(u64) -> Value;

fn after(seconds: u64, history: History, transcript: &mut Transcript) -> String {
    let time = |second: u64| Time::from_nanos((1_790_000_000 + second as i64) * 1_000_000_000);
    let mut subscription = Subscription::default();
    for second in (0..=seconds).step_by(5) {
        let mut row = json!({"enabled": true, "pings": true, "table_count": 1, "worker": {"pid": 1, "received": 9, "silence": 3}});
        row.as_object_mut().unwrap().extend(history(second).as_object().cloned().unwrap_or_default());
        subscription.observe(Some(&serde_json::from_value(row).unwrap()), false, time(second), second > 0);
        let status = subscription.opinion("s", time(second), &Expectations::default());
        transcript.note(second, &status);
    }
    let status = subscription.opinion("s", time(seconds), &Expectations::default());
    let lag = status.lag.lag.map_or("-".to_owned(), |lag| lag.as_secs().to_string());
    let cause = status.cause.map(|it| format!("{} {} {}", it.class, it.code.unwrap(), it.subject.unwrap()));
    format!("{} {lag} {}", status.status, cause.unwrap_or_default())
}

fn table(state: &str) -> Value {
    json!([{"name": "public.t", "state": state, "copied_rows": null}])
}

#[test]
fn each_state_gives_its_status_and_cause() {
    let cases: [(History, &str); 17] = [
        (|_| json!({"apply_errors": 68}), "idle - "),
        (|s| json!({"worker": null, "apply_errors": s.clamp(250, 260) / 5}), "silent - unreachable no_worker s"),
        (
            |s| json!({"enabled": s < 200, "disables_on_error": true, "apply_errors": 1}),
            "standby - config subscription_disabled s",
        ),
        (
            |s| {
                if s < 200 {
                    json!({})
                } else {
                    json!({"enabled": false, "worker": null, "disables_on_error": true, "apply_errors": 1})
                }
            },
            "failed 100 unknown disabled_on_error s",
        ),
        (|s| json!({"worker": {"pid": 1, "received": s, "silence": 0}}), "ok - "),
        (|s| json!({"lock_wait": s.checked_sub(200)}), "stalled 100 conflict lock_wait s"),
        (
            |s| if s < 200 { json!({}) } else { json!({"worker": null, "apply_errors": s - 199}) },
            "stalled 100 unknown apply_error s",
        ),
        (
            |s| json!({"worker": null, "apply_errors": s, "conflicts": {"delete_missing": s, "insert_exists": s}}),
            "stalled 295 rejected insert_exists s",
        ),
        (
            |s| json!({"worker": {"pid": s.min(200), "received": 9, "silence": 3}, "apply_errors": s.min(200)}),
            "idle - ",
        ),
        (
            |s| if s < 200 { json!({}) } else { json!({"worker": null, "apply_errors": 1}) },
            "silent - unreachable no_worker s",
        ),
        (|s| json!({"sync_errors": s, "tables": table("d")}), "stalled 295 unknown sync_error public.t"),
        (|s| json!({"sync_errors": s, "table_count": null}), "stalled 295 unknown sync_error s"),
        (|s| json!({"sync_errors": s.min(200), "tables": table(if s > 200 { "r" } else { "d" })}), "idle - "),
        (|s| json!({"copied_rows": s, "tables": table("d")}), "ok - "),
        (|s| json!({"worker": {"pid": 1, "received": 9, "silence": s}}), "silent - timeout no_message s"),
        (|_| json!({"enabled": false, "worker": null}), "standby - config subscription_disabled s"),
        (
            |_| json!({"enabled": false, "worker": null, "disables_on_error": true, "apply_errors": 1}),
            "failed - unknown disabled_on_error s",
        ),
    ];
    let mut transcript = Transcript::default();
    for (history, expected) in cases {
        transcript.begin(expected.trim());
        assert_eq!(after(300, history, &mut transcript), expected, "{}", history(300));
    }
    assert_eq!(after(1000, |_| json!({"copied_rows": 5, "tables": table("d")}), &mut transcript), "stalled 1000 ");
    transcript.assert_unchanged("subscription");
}
