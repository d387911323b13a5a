//! The agent's clock, in the core's terms.

use std::time::SystemTime;

use lagline_core::Time;

pub fn now() -> Time {
    from_system(SystemTime::now())
}

pub fn from_system(time: SystemTime) -> Time {
    Time::UNKNOWN.plus(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}
