//! A time in which the agent did not watch, because it was down or held up, or its clock stepped. It is no silence.

use std::time::Duration;

use crate::types::time::Time;

/// Senders back off for about this long.
const LEAST_GRACE: Duration = Duration::from_secs(30);
/// An outage that began meanwhile must still page soon.
const MOST_GRACE: Duration = Duration::from_secs(90);

#[derive(Clone, Copy, Debug)]
pub struct Downtime {
    pub length: Duration,
    pub end: Time,
    /// All that was written to files meanwhile has been read by now, so a file's silence is real.
    pub is_restart: bool,
}

impl Downtime {
    /// Whether what was sent meanwhile may be still to come.
    pub(crate) fn is_recent(self, now: Time) -> bool {
        now.elapsed(self.end) < self.length.clamp(LEAST_GRACE, MOST_GRACE)
    }
}
