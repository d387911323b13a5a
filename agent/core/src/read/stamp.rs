//! The times that log tools put before a line or in a field beside it. Dates such as `01/02/2026` are never guessed at.

use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::json::{Raw, digits};
use crate::types::time::Time;

const MONTHS: [&[u8; 3]; 12] =
    [b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec"];
/// It has every day that any year has.
const LEAP_YEAR: i16 = 2000;
const SECOND: i64 = 1_000_000_000;
/// Every zone is a whole number of these from UTC.
const ZONE_STEP: i64 = 15 * 60 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LogStamp {
    Zoned(Time),
    /// As if it were UTC.
    Local(Time),
    /// As syslog writes it.
    Yearless(DateTime),
}

impl LogStamp {
    pub fn zoned(self) -> Option<Time> {
        if let LogStamp::Zoned(time) = self { Some(time) } else { None }
    }

    /// A missing zone is UTC, and a missing year is the latest that does not put it after tomorrow.
    pub fn guess(self, now: Time) -> Option<Time> {
        match self {
            LogStamp::Zoned(time) | LogStamp::Local(time) => Some(time),
            LogStamp::Yearless(date) => {
                let tomorrow = now.plus(std::time::Duration::from_hours(24));
                let year =
                    Offset::UTC.to_datetime(jiff::Timestamp::from_nanosecond(tomorrow.nanos().into()).ok()?).year();
                let in_year = |year| at(date.with().year(year).build().ok()?, Offset::UTC);
                (year - 4..=year).rev().filter_map(in_year).find(|time| *time <= tomorrow)
            }
        }
    }
}

/// What must be added to `local` to give `actual`, if a zone explains the difference to within `slack` seconds.
pub(crate) fn zone_shift(local: Time, actual: Time, slack: i64) -> Option<i64> {
    let difference = actual.nanos() - local.nanos();
    let shift = difference.checked_add(ZONE_STEP / 2)?.div_euclid(ZONE_STEP).checked_mul(ZONE_STEP)?;
    ((difference - shift).abs() <= slack * SECOND).then_some(shift)
}

/// A tool's time for a line, or `last` if it is earlier than that only because the tool has cut off some digits.
#[inline]
pub(crate) fn not_before(stamped: Time, last: Time) -> Time {
    let is_cut_to = |unit: i64| last.nanos() - last.nanos().rem_euclid(unit) == stamped.nanos();
    if stamped < last && [SECOND, SECOND / 1000, SECOND / 1_000_000].into_iter().any(is_cut_to) {
        last
    } else {
        stamped
    }
}

pub(crate) fn shifted(time: Time, shift: i64) -> Time {
    Time::from_nanos(time.nanos().saturating_add(shift))
}

/// The date and time that `text` starts with, and what follows them.
pub(crate) fn read(text: &[u8]) -> Option<(LogStamp, &[u8])> {
    let (year, month, day, rest) = numeric_date(text).or_else(|| named_date(text))?;
    let (hour, is_padded, rest) = match *rest {
        [h0, h1, b':', ref rest @ ..] => (pair(h0, h1)?, true, rest),
        [h1, b':', ref rest @ ..] => (pair(b'0', h1)?, false, rest),
        _ => return None,
    };
    let [m0, m1, b':', s0, s1, ref rest @ ..] = *rest else { return None };
    let (nanos, rest) = fraction(rest);
    let (hour, rest) = match half_of_day(rest) {
        Some((start, rest)) => (if (1..=12).contains(&hour) { start + hour % 12 } else { hour }, rest),
        None if is_padded => (hour, rest),
        None => return None,
    };
    let (minute, second) = (pair(m0, m1)?, pair(s0, s1)?);
    let date = DateTime::new(year.unwrap_or(LEAP_YEAR), month, day, hour, minute, second, nanos).ok()?;
    Some(match (year, zone(rest)) {
        (None, _) => (LogStamp::Yearless(date), rest),
        (_, Some((offset, rest))) => (LogStamp::Zoned(at(date, offset)?), rest),
        (_, None) => (LogStamp::Local(at(date, Offset::UTC)?), rest),
    })
}

/// Seconds, milliseconds, microseconds or nanoseconds since 1970, told apart by their number of digits.
pub(crate) fn epoch(text: &[u8]) -> Option<Time> {
    let (whole, rest) = split_digits(text);
    let unit = match whole.len() {
        10 | 13 | 16 | 19 => 10_i64.pow(19 - whole.len() as u32),
        _ => return None,
    };
    let (nanos, []) = fraction(rest) else { return None };
    let whole = i64::try_from(digits(whole)?).ok()?.checked_mul(unit)?;
    Time::from_nanos(whole.checked_add(i64::from(nanos) * unit / SECOND)?).wall()
}

/// The value of a field or a cell.
pub(crate) fn of_text(text: &[u8]) -> Option<LogStamp> {
    let text = text.trim_ascii();
    read(text).map(|(stamp, _)| stamp).or_else(|| epoch(text).map(LogStamp::Zoned))
}

pub(crate) fn of_json(value: Raw<'_>) -> Option<LogStamp> {
    of_text(value.escaped().unwrap_or(value.0))
}

type DateAndRest<'a> = (Option<i16>, i8, i8, &'a [u8]);

fn numeric_date(text: &[u8]) -> Option<DateAndRest<'_>> {
    let [y0, y1, y2, y3, b'-' | b'/', m0, m1, b'-' | b'/', d0, d1, b'T' | b' ', ref rest @ ..] = *text else {
        return None;
    };
    Some((Some(digits(&[y0, y1, y2, y3])? as i16), pair(m0, m1)?, pair(d0, d1)?, rest))
}

/// `Sep 14 `, `Sep  4 `, `Sep 14, 2026, ` or `Sep 14, 2026 @ `.
fn named_date(text: &[u8]) -> Option<DateAndRest<'_>> {
    let (name, rest) = text.split_first_chunk::<3>()?;
    let month = MONTHS.iter().position(|month| *month == name)? as i8 + 1;
    let (day, rest) = split_digits(rest.strip_prefix(b" ")?.trim_ascii_start());
    let day = i8::try_from(digits(day)?).ok()?;
    let rest = rest.strip_prefix(b",").unwrap_or(rest).strip_prefix(b" ")?;
    match split_digits(rest) {
        (year, rest) if year.len() == 4 => {
            let rest = [" @ ", " at ", ", ", " "].iter().find_map(|gap| rest.strip_prefix(gap.as_bytes()))?;
            Some((Some(digits(year)? as i16), month, day, rest))
        }
        _ => Some((None, month, day, rest)),
    }
}

fn fraction(text: &[u8]) -> (i32, &[u8]) {
    let [b'.' | b',', after @ ..] = text else { return (0, text) };
    let (all, rest) = split_digits(after);
    let kept = &all[..all.len().min(9)];
    digits(kept).map_or((0, text), |number| (number as i32 * 10_i32.pow(9 - kept.len() as u32), rest))
}

/// `AM` or `PM`, as the hour at which that half starts. Browsers and Java put a narrow no-break space before it.
fn half_of_day(text: &[u8]) -> Option<(i8, &[u8])> {
    let word = [" ", "\u{202f}", "\u{a0}"].iter().find_map(|space| text.strip_prefix(space.as_bytes())).unwrap_or(text);
    let (start, rest) = match word {
        [b'A' | b'a', rest @ ..] => (0, rest),
        [b'P' | b'p', rest @ ..] => (12, rest),
        _ => return None,
    };
    let ([b'M' | b'm', rest @ ..] | [b'.', b'M' | b'm', b'.', rest @ ..]) = rest else { return None };
    // A host may be called `pm2` or `am-west`.
    let is_name = rest.first().is_some_and(|byte| byte.is_ascii_alphanumeric() || b"-_./[".contains(byte));
    (!is_name).then_some((start, rest))
}

fn zone(text: &[u8]) -> Option<(Offset, &[u8])> {
    if let Some(rest) = text.strip_prefix(b"Z").or_else(|| text.strip_prefix(b" UTC")) {
        return Some((Offset::UTC, rest));
    }
    let [sign @ (b'+' | b'-'), h0, h1, ref rest @ ..] = *text.strip_prefix(b" ").unwrap_or(text) else { return None };
    let (minutes, rest) = match *rest.strip_prefix(b":").unwrap_or(rest) {
        [m0, m1, ref rest @ ..] if m0.is_ascii_digit() => (pair(m0, m1)?, rest),
        _ => (0, rest),
    };
    let seconds = i32::from(pair(h0, h1)?) * 3600 + i32::from(minutes) * 60;
    Some((Offset::from_seconds(if sign == b'-' { -seconds } else { seconds }).ok()?, rest))
}

fn at(date: DateTime, offset: Offset) -> Option<Time> {
    Time::from_nanos(offset.to_timestamp(date).ok()?.as_nanosecond().try_into().ok()?).wall()
}

fn pair(tens: u8, ones: u8) -> Option<i8> {
    digits(&[tens, ones]).map(|number| number as i8)
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_gives_the_same_moment() {
        let now = Time::parse(b"2027-01-02T00:00:00Z").unwrap();
        for text in [
            "2026-09-04T08:00:00.25Z",
            "2026-09-04 08:00:00,250",
            "2026/09/04 08:00:00.250 UTC",
            "2026-09-04T10:00:00.2500000+0200",
            "2026-09-04 02:30:00.25 -05:30",
            "2026-09-04 09:00:00.25+01",
            "Sep  4 08:00:00.250000",
            "Sep 4, 2026 @ 08:00:00.250",
            "1788508800.25",
            "1788508800250",
            "1788508800250000",
            "1788508800250000000",
        ] {
            let time = of_text(text.as_bytes()).and_then(|stamp| stamp.guess(now));
            assert_eq!(time, Time::parse(b"2026-09-04T08:00:00.25Z"), "{text}");
        }
        for text in ["09/04/2026 08:00:00", "2026-13-04 08:00:00", "2026-09-04", "12345", "9999999999999999999"] {
            assert_eq!(of_text(text.as_bytes()), None, "{text}");
        }
    }

    #[test]
    fn a_clock_of_twelve_hours_is_read() {
        let now = Time::parse(b"2027-01-02T00:00:00Z").unwrap();
        for (text, expected) in [
            ("Sep 4, 2026 01:00:00 PM", "13:00:00"),
            ("Sep 4, 2026 12:59:00 PM", "12:59:00"),
            ("Sep 4, 2026 12:59:00 am", "00:59:00"),
            ("Sep 4, 2026, 1:00:00\u{202f}PM", "13:00:00"),
            ("Sep 4, 2026 at 9:00:00\u{a0}a.m.", "09:00:00"),
            ("Sep 4 1:00:00.25pm host", "13:00:00.25"),
            ("2026-09-04 03:00:00 Pm +02:00", "13:00:00"),
            ("2026-09-04 13:00:00 PM", "13:00:00"),
            ("Sep 4 01:00:00 pm2 sync[8]:", "01:00:00"),
            ("Sep 4 12:00:00 am-west sync[8]:", "12:00:00"),
        ] {
            let time = of_text(text.as_bytes()).and_then(|stamp| stamp.guess(now));
            assert_eq!(time, Time::parse(format!("2026-09-04T{expected}Z").as_bytes()), "{text}");
        }
        assert_eq!(of_text(b"Sep 4, 2026 1:00:00"), None);
    }
}
