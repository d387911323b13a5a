//! Instants as the input states them.

use std::cell::Cell;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::json;

const NANOS: i64 = 1_000_000_000;

thread_local!(static LATEST_LOADED: Cell<i64> = const { Cell::new(i64::MAX) });

/// Nanoseconds since the Unix epoch. The default, [`Time::UNKNOWN`], stands for input with no timestamps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(i64);

impl Time {
    pub const UNKNOWN: Time = Time(0);
    /// The year 2000. Anything earlier comes from a monotonic clock, which is good for durations only.
    const FIRST_WALL_TIME: Time = Time(946_684_800 * NANOS);

    pub fn from_nanos(nanos: i64) -> Time {
        Time(nanos.max(0))
    }

    pub fn nanos(self) -> i64 {
        self.0
    }

    pub fn seconds(self) -> f64 {
        (self.0 / NANOS) as f64 + (self.0 % NANOS) as f64 / 1e9
    }

    /// Reads epoch seconds or milliseconds. No real time in seconds reaches 1e11, the year 5138.
    pub(crate) fn from_epoch(number: f64) -> Option<Time> {
        let micros = if number < 1e11 { number * 1e6 } else { number * 1e3 };
        (micros >= 0.0).then(|| (micros.round() as i64).checked_mul(1000).map(Time))?
    }

    /// As [`Time::from_epoch`], without the cost of rounding.
    pub(crate) fn from_whole_epoch(number: u64) -> Option<Time> {
        i64::try_from(number).ok()?.checked_mul(if number < 100_000_000_000 { NANOS } else { 1_000_000 }).map(Time)
    }

    /// Reads RFC 3339.
    pub fn parse(text: &[u8]) -> Option<Time> {
        TimeReader::default().parse(text)
    }

    pub(crate) fn known(self) -> Option<Time> {
        (self != Time::UNKNOWN).then_some(self)
    }

    /// This time, if it is a date that can be shown to a person.
    pub fn wall(self) -> Option<Time> {
        (self >= Time::FIRST_WALL_TIME).then_some(self)
    }

    /// The time since `earlier`: never negative, and `None` when either end is unknown.
    pub fn since(self, earlier: Time) -> Option<Duration> {
        Some(Duration::from_nanos((self.known()?.0 - earlier.known()?.0).max(0).unsigned_abs()))
    }

    /// As [`Time::since`], for timeouts: on a clock that is unknown, no time passes.
    pub fn elapsed(self, earlier: Time) -> Duration {
        self.since(earlier).unwrap_or_default()
    }

    pub fn plus(self, span: Duration) -> Time {
        Time(self.0.saturating_add(i64::try_from(span.as_nanos()).unwrap_or(i64::MAX)))
    }

    pub fn minus(self, span: Duration) -> Time {
        Time::from_nanos(self.0 - i64::try_from(span.as_nanos()).unwrap_or(i64::MAX))
    }

    /// Runs `load`, in which any later time in a snapshot reads as this one. That reaches every time that is saved,
    /// where a list of fields would miss the next one to be added.
    pub fn as_latest_in<R>(self, load: impl FnOnce() -> R) -> R {
        let outer = LATEST_LOADED.replace(self.0);
        let loaded = load();
        LATEST_LOADED.set(outer);
        loaded
    }

    /// A time from a saved state. See [`Time::as_latest_in`].
    pub(crate) fn loaded(nanos: i64) -> Time {
        Time::from_nanos(nanos.min(LATEST_LOADED.get()))
    }

    fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_nanosecond(self.0.into()).unwrap_or_default()
    }

    /// Formats in UTC with `strftime` directives.
    pub fn format(self, pattern: &str) -> String {
        self.timestamp().strftime(pattern).to_string()
    }
}

/// `YYYY-MM-DDTHH:MM:`
type MinuteText = [u8; 17];

/// Reads the times of one log, of which most are in the same minute as the one before.
#[derive(Debug, Default)]
pub(crate) struct TimeReader(Option<(MinuteText, Time)>);

impl TimeReader {
    /// Does what [`Time::parse`] does.
    #[inline]
    pub fn parse(&mut self, text: &[u8]) -> Option<Time> {
        self.parse_utc(text).or_else(|| parse_any_offset(text))
    }

    /// The fast path for `YYYY-MM-DDTHH:MM:SS[.fraction]` in UTC, which nearly every log uses.
    #[inline]
    fn parse_utc(&mut self, text: &[u8]) -> Option<Time> {
        let (minute, rest) = text.split_first_chunk()?;
        let start = match &self.0 {
            Some((last, start)) if last == minute => *start,
            _ => self.0.insert((*minute, start_of(minute)?)).1,
        };
        start.0.checked_add(nanos_in_minute(rest)?).map(Time)
    }
}

fn start_of(minute: &MinuteText) -> Option<Time> {
    let [y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1, b'T', h0, h1, b':', n0, n1, b':'] = *minute else { return None };
    let digits = [y0, y1, y2, y3, m0, m1, d0, d1, h0, h1, n0, n1].map(|byte| byte.wrapping_sub(b'0'));
    if digits.iter().any(|digit| *digit > 9) {
        return None;
    }
    let pair = |index: usize| i64::from(digits[2 * index]) * 10 + i64::from(digits[2 * index + 1]);
    let (year, month, day, hour, minute) = (pair(0) * 100 + pair(1), pair(2), pair(3), pair(4), pair(5));
    let date = jiff::civil::Date::new(year as i16, month as i8, day as i8).ok()?;
    if year < 1970 || hour > 23 || minute > 59 {
        return None;
    }
    let midnight = date.duration_since(jiff::civil::date(1970, 1, 1)).as_secs();
    (midnight + hour * 3600 + minute * 60).checked_mul(NANOS).map(Time)
}

#[inline]
fn nanos_in_minute(text: &[u8]) -> Option<i64> {
    const NANOS_OF_LAST_DIGIT: [u64; 9] = [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
    let [tens @ b'0'..=b'5', ones, ending @ ..] = text else { return None };
    let fraction = match ending.strip_suffix(b"Z").or_else(|| ending.strip_suffix(b"+00:00"))? {
        [] => 0,
        [b'.', digits @ ..] => *NANOS_OF_LAST_DIGIT.get(digits.len().checked_sub(1)?)? * json::digits(digits)?,
        _ => return None,
    };
    Some((json::digit(*tens)? * 10 + json::digit(*ones)?) as i64 * NANOS + fraction as i64)
}

fn parse_any_offset(text: &[u8]) -> Option<Time> {
    let stamp: jiff::Timestamp = std::str::from_utf8(text).ok()?.parse().ok()?;
    i64::try_from(stamp.as_nanosecond()).ok().filter(|nanos| *nanos >= 0).map(Time)
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

/// RFC 3339 in JSON, and an integer in snapshots.
impl Serialize for Time {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if out.is_human_readable() { out.collect_str(self) } else { out.serialize_i64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Time, D::Error> {
        if !input.is_human_readable() {
            return i64::deserialize(input).map(Time::loaded);
        }
        let text = String::deserialize(input)?;
        Time::parse(text.as_bytes()).ok_or_else(|| serde::de::Error::custom("not an RFC 3339 time"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn seconds_milliseconds_and_offsets_agree() {
        let time = Time::parse(b"2026-12-25T05:14:48.897Z");
        assert_eq!(time, Some(Time(1_798_175_688_897_000_000)));
        assert_eq!(Time::parse(b"2026-12-25T06:14:48.897+01:00"), time);
        assert_eq!(Time::from_epoch(1_798_175_688.897), time);
        assert_eq!(Time::from_epoch(1_798_175_688_897.0), time);
        for whole in [1_798_175_688, 1_798_175_688_897, 99_999_999_999, u64::MAX] {
            assert_eq!(Time::from_whole_epoch(whole), Time::from_epoch(whole as f64));
        }
        assert_eq!([-1.0, 1e18, f64::NAN].map(Time::from_epoch), [None; 3]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]
        #[test]
        fn the_fast_path_agrees_with_jiff(
            text in "(19|20|22)[0-9]{2}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-6][0-9]:[0-6][0-9](\\.[0-9]{0,10})?(Z|\\+00:00)"
        ) {
            prop_assert_eq!(Time::parse(text.as_bytes()), parse_any_offset(text.as_bytes()));
        }
    }
}
