//! What a value means, however its engine spells it.

use std::io::Write;

use jiff::civil::{Time, TimeRound};
use jiff::{RoundMode, Unit};

use super::json::spell_json;
use super::number::spell_number;
use super::timestamp::parse_timestamp;

/// What a column holds. Each engine hands its values over as text, except for bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Bool,
    Integer,
    Decimal,
    Float {
        is_single: bool,
    },
    /// Also any type that lagline does not know.
    Text,
    /// Text that is padded with spaces.
    Char,
    Bytes,
    /// Bytes that come as `\x` and hexadecimal digits.
    Hex,
    /// Bytes that are padded with zeros to this width.
    Fixed(usize),
    Uuid,
    /// An engine that gives JSON's values types of its own drops null members, and spells times anew.
    Json {
        is_typed: bool,
    },
    Date,
    /// It is in UTC unless it states its offset. It keeps so many digits of a second, as does the next.
    Timestamp(u8),
    Time(u8),
}

/// How the values of a pair of columns are compared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Verbatim,
    Number,
    Float {
        is_single: bool,
    },
    /// Without the spaces and zeros at its end.
    Trimmed,
    Padded(usize),
    Uuid,
    Json {
        is_typed: bool,
    },
    Timestamp(u8),
    Time(u8),
}

const ALL_DIGITS: u8 = 9;

impl Kind {
    pub fn is_binary(self) -> bool {
        matches!(self, Kind::Bytes | Kind::Hex | Kind::Fixed(_))
    }
}

impl Meaning {
    /// A column with a type says what the text of the other one means.
    pub fn of(source: Kind, destination: Kind) -> Meaning {
        use Kind::*;
        let either = |kind: Kind| source == kind || destination == kind;
        match (source, destination) {
            (Json { .. }, _) | (_, Json { .. }) => Meaning::Json { is_typed: either(Json { is_typed: true }) },
            (Float { .. }, _) | (_, Float { .. }) => Meaning::Float { is_single: either(Float { is_single: true }) },
            (Uuid, _) | (_, Uuid) => Meaning::Uuid,
            (_, Timestamp(digits)) => Meaning::Timestamp(digits),
            (Timestamp(_) | Date, _) | (_, Date) => Meaning::Timestamp(ALL_DIGITS),
            (_, Time(digits)) => Meaning::Time(digits),
            (Time(_), _) => Meaning::Time(ALL_DIGITS),
            (Bool | Integer | Decimal, _) | (_, Bool | Integer | Decimal) => Meaning::Number,
            (_, Fixed(width)) if source.is_binary() => Meaning::Padded(width),
            (Char, _) | (_, Char | Fixed(_)) => Meaning::Trimmed,
            _ => Meaning::Verbatim,
        }
    }

    /// Whether the destination keeps fewer digits of a second than a value may have.
    pub(super) fn narrows(self) -> bool {
        matches!(self, Meaning::Timestamp(digits) | Meaning::Time(digits) if digits < ALL_DIGITS)
    }

    /// The same, but with every digit kept.
    pub fn exact(self) -> Meaning {
        match self {
            Meaning::Timestamp(_) => Meaning::Timestamp(ALL_DIGITS),
            Meaning::Time(_) => Meaning::Time(ALL_DIGITS),
            other => other,
        }
    }

    /// Replaces `out` with the one spelling that all equal values share. A value that is not of this meaning, such as
    /// `infinity` for a time, stays as it is.
    pub(super) fn spell(self, value: &[u8], rounding: RoundMode, out: &mut Vec<u8>) {
        out.clear();
        if self.try_to_spell(value, rounding, out).is_none() {
            out.clear();
            out.extend_from_slice(value);
        }
    }

    fn try_to_spell(self, value: &[u8], rounding: RoundMode, out: &mut Vec<u8>) -> Option<()> {
        let text = || std::str::from_utf8(value).ok();
        match self {
            Meaning::Verbatim => return None,
            Meaning::Number => spell_number(text()?, out)?,
            Meaning::Float { is_single } => {
                let wide: f64 = text()?.parse().ok()?;
                let narrow = if is_single { f64::from(wide as f32) } else { wide };
                // Adding zero takes the sign off a zero.
                out.extend(if narrow.is_nan() { f64::NAN } else { narrow + 0.0 }.to_le_bytes());
            }
            Meaning::Trimmed => {
                out.extend(&value[..value.iter().rposition(|byte| !matches!(byte, b' ' | 0)).map_or(0, |at| at + 1)]);
            }
            Meaning::Padded(width) => {
                out.extend(value);
                out.resize(width.max(value.len()), 0);
            }
            Meaning::Uuid => spell_uuid(value, out)?,
            Meaning::Json { is_typed } => spell_json(text()?, is_typed, out)?,
            Meaning::Timestamp(digits) => {
                let moment = parse_timestamp(value)?;
                let time = moment.time().round(to_digits(digits, rounding)).ok()?;
                let has_wrapped = time.hour() < moment.hour();
                let date = if has_wrapped { moment.date().tomorrow().ok()? } else { moment.date() };
                // A date is the same as its midnight.
                if time == Time::midnight() { write!(out, "{date}") } else { write!(out, "{date} {time}") }.ok()?;
            }
            Meaning::Time(digits) => {
                // The parser would pass over an offset.
                let time: Time = text().filter(|text| !text.contains(['+', '-']))?.parse().ok()?;
                write!(out, "{}", time.round(to_digits(digits, rounding)).ok()?).ok()?;
            }
        }
        Some(())
    }
}

fn to_digits(digits: u8, mode: RoundMode) -> TimeRound {
    let (unit, spare) = match digits {
        0 => (Unit::Second, 0),
        1..=3 => (Unit::Millisecond, 3 - digits),
        4..=6 => (Unit::Microsecond, 6 - digits),
        _ => (Unit::Nanosecond, ALL_DIGITS.saturating_sub(digits)),
    };
    TimeRound::new().smallest(unit).increment(10_i64.pow(spare.into())).mode(mode)
}

fn spell_uuid(value: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let uuid = uuid::Uuid::from_slice(value).or_else(|_| uuid::Uuid::try_parse_ascii(value)).ok()?;
    out.extend(uuid.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes());
    Some(())
}
