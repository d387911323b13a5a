//! Compares the source's clock with the agent's.

use std::time::{SystemTime, UNIX_EPOCH};

/// Clocks differ by this many seconds without anything being wrong.
const TOLERATED: f64 = 5.0;

/// By at least how many seconds the source is ahead, if that matters. It read `theirs` at some time since `asked`.
pub fn offset(theirs: f64, asked: SystemTime) -> Option<f64> {
    let seconds = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    let nearest = theirs.max(seconds(asked)).min(seconds(SystemTime::now()));
    Some(theirs - nearest).filter(|offset| offset.abs() > TOLERATED)
}

#[test]
fn a_slow_answer_is_no_skew() {
    let asked = UNIX_EPOCH + std::time::Duration::from_secs(1000);
    assert_eq!([820.0, 997.0, 1500.0].map(|theirs| offset(theirs, asked)), [Some(-180.0), None, None]);
}
