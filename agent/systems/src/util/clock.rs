//! The agent's clock. It is the system's, except that a step forward is believed only once it has lasted.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use lagline_core::Time;

/// A smaller change is no step.
pub const STEP: Duration = Duration::from_secs(5);
/// Timeouts that a step sets off cannot be taken back, so it must last this long.
const PROOF: Duration = Duration::from_secs(60);

struct SteadyClock {
    /// The last reading that was believed.
    anchor: (Instant, Time),
    ahead_since: Option<Instant>,
    steady_since: Instant,
}

impl SteadyClock {
    fn new((instant, wall): (Instant, Time)) -> SteadyClock {
        SteadyClock { anchor: (instant, wall), ahead_since: None, steady_since: instant }
    }

    fn read(&mut self, (instant, wall): (Instant, Time)) -> Time {
        let expected = self.anchor.1.plus(instant - self.anchor.0);
        if wall.elapsed(expected) > STEP {
            if instant - *self.ahead_since.get_or_insert(instant) < PROOF {
                return expected;
            }
            self.steady_since = instant;
        }
        self.ahead_since = None;
        self.anchor = (instant, wall);
        wall
    }
}

fn of_system() -> (Instant, Time) {
    (Instant::now(), from_system(SystemTime::now()))
}

fn with_clock<R>(ask: impl FnOnce(&mut SteadyClock, (Instant, Time)) -> R) -> R {
    static CLOCK: LazyLock<Mutex<SteadyClock>> = LazyLock::new(|| Mutex::new(SteadyClock::new(of_system())));
    #[cfg(any(test, feature = "testing"))]
    if fake::is_on() {
        return fake::with_clock(ask);
    }
    let mut clock = CLOCK.lock().unwrap_or_else(PoisonError::into_inner);
    ask(&mut clock, of_system())
}

pub fn now() -> Time {
    with_clock(SteadyClock::read)
}

/// For timeouts, which no step affects.
pub fn instant() -> Instant {
    with_clock(|_, (instant, _)| instant)
}

/// The time since an earlier [`instant`].
pub fn since(then: Instant) -> Duration {
    instant().saturating_duration_since(then)
}

/// The time since the agent started, or since its clock last stepped forward.
pub fn steady_for() -> Duration {
    with_clock(|clock, (instant, _)| instant - clock.steady_since)
}

pub fn from_system(time: SystemTime) -> Time {
    Time::UNKNOWN.plus(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default())
}

/// A clock for the calling thread alone, which moves only when it is told to.
#[cfg(any(test, feature = "testing"))]
#[allow(clippy::unwrap_used, reason = "only tests run it")]
pub mod fake {
    use std::cell::RefCell;

    use super::*;

    thread_local!(static FAKE: RefCell<Option<(SteadyClock, (Instant, Time))>> = const { RefCell::new(None) });

    /// As in a process that starts at `wall`.
    pub fn start(wall: Time) {
        let reading = (Instant::now(), wall);
        FAKE.set(Some((SteadyClock::new(reading), reading)));
    }

    /// Lets `time` pass, after which the system says `wall`.
    pub fn pass(time: Duration, wall: Time) {
        FAKE.with_borrow_mut(|fake| fake.iter_mut().for_each(|(_, reading)| *reading = (reading.0 + time, wall)));
    }

    pub(super) fn is_on() -> bool {
        FAKE.with_borrow(Option::is_some)
    }

    pub(super) fn with_clock<R>(ask: impl FnOnce(&mut SteadyClock, (Instant, Time)) -> R) -> R {
        FAKE.with_borrow_mut(|fake| fake.as_mut().map(|(clock, reading)| ask(clock, *reading)).unwrap())
    }
}

#[test]
fn a_step_forward_is_believed_after_a_minute_and_a_step_back_at_once() {
    let at = |seconds: u64| Time::UNKNOWN.plus(Duration::from_secs(seconds));
    fake::start(at(1000));
    for (passed, system, believed) in
        [(1, 9001, 1001), (9, 1010, 1010), (1, 9011, 1011), (59, 9070, 1070), (1, 9071, 9071), (1, 1072, 1072)]
    {
        fake::pass(Duration::from_secs(passed), at(system));
        assert_eq!(now(), at(believed));
    }
    assert_eq!(steady_for(), Duration::from_secs(1));
}
