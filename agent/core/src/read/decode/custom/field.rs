//! The fields that a rule can fill, and how text becomes their values.

use serde_json::Value;

use crate::types::problem::Problem;
use crate::types::time::Time;

const PHASES: &str = "phases_ms";
const OF_EVERY_EVENT: &str = "pipeline run time";
#[rustfmt::skip]
const OF_EACH_EVENT: &[(&str, &str)] = &[
    ("records", "stream stream_namespace count bytes source_time changed commits_shown"),
    ("checkpoint", "id stream stream_namespace count"),
    ("commit", "id stream stream_namespace count rejected stored"),
    ("dropped", "stream stream_namespace count reason"),
    ("written", "stream stream_namespace count bytes exact"),
    ("flush", "sequence after through count bytes"),
    ("totals", "stream stream_namespace emitted committed filtered rejected bytes_emitted bytes_committed"),
    ("uncounted", ""),
    ("loss", "code stream stream_namespace count"),
    ("retry", ""),
    ("batch", "count bytes phases_ms lag_ms backlog storage_untimed partial"),
    ("span", "name duration_ms id parent"),
    ("lag", "seconds"),
    ("position", "head committed"),
    ("heartbeat", ""),
    ("progress", "stream stream_namespace done estimate status"),
    ("error", "code side class stream message harmless"),
    ("service", "status"),
    ("start", "serial part"),
    ("end", "status pending"),
];

type Units = &'static [(&'static str, f64)];
#[rustfmt::skip]
const SECONDS: Units = &[
    ("ns", 1e-9), ("us", 1e-6), ("µs", 1e-6), ("ms", 1e-3), ("s", 1.0), ("m", 60.0), ("min", 60.0), ("h", 3600.0),
    ("d", 86_400.0),
];
/// Each may also end in `s`.
#[rustfmt::skip]
const SPELLED_SECONDS: Units = &[
    ("microsecond", 1e-6), ("millisecond", 1e-3), ("second", 1.0), ("minute", 60.0), ("hour", 3600.0), ("day", 86_400.0),
];
#[rustfmt::skip]
const BYTES: Units = &[
    ("B", 1.0), ("kB", 1e3), ("KB", 1e3), ("MB", 1e6), ("GB", 1e9),
    ("KiB", 1024.0), ("MiB", 1_048_576.0), ("GiB", 1_073_741_824.0),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Quantity {
    Text,
    Flag,
    Count,
    Bytes,
    /// The seconds in the event's own unit.
    Duration(f64),
    Moment,
}

#[derive(Debug)]
pub(super) struct EventField {
    pub name: &'static str,
    phase: Option<String>,
    quantity: Quantity,
    /// The size of the unit that a bare number is in.
    unit: Option<f64>,
}

impl EventField {
    pub fn new(event: &str, name: &str, unit: Option<&String>) -> Result<EventField, String> {
        let Some((_, own)) = OF_EACH_EVENT.iter().find(|(kind, _)| *kind == event) else {
            let kinds: Vec<&str> = OF_EACH_EVENT.iter().map(|(kind, _)| *kind).collect();
            return Err(format!("`event` must be one of {}", kinds.join(", ")));
        };
        let known: Vec<&'static str> = own.split_whitespace().chain(OF_EVERY_EVENT.split(' ')).collect();
        let (base, phase) = name.split_once('.').map_or((name, None), |(base, phase)| (base, Some(phase.to_owned())));
        let Some(&name) = known.iter().find(|known| **known == base && (base == PHASES) == phase.is_some()) else {
            let list = known.join(", ").replace(PHASES, "phases_ms.NAME");
            return Err(format!("`{event}` has no field `{name}`; it has {list}"));
        };
        let quantity = match name {
            "committed" if event == "position" => Quantity::Text,
            "count" | "changed" | "rejected" | "stored" | "emitted" | "committed" | "filtered" | "done"
            | "estimate" => Quantity::Count,
            "bytes" | "bytes_emitted" | "bytes_committed" => Quantity::Bytes,
            "seconds" => Quantity::Duration(1.0),
            "duration_ms" | "lag_ms" | PHASES => Quantity::Duration(1e-3),
            "time" | "source_time" => Quantity::Moment,
            "commits_shown" | "exact" | "backlog" | "storage_untimed" | "partial" | "harmless" | "serial" | "part" => {
                Quantity::Flag
            }
            _ => Quantity::Text,
        };
        let wrong = || match quantity.units() {
            [] => format!("`{name}` has no unit"),
            units => format!(
                "the unit of `{name}` must be one of {}",
                units.iter().map(|it| it.0).collect::<Vec<_>>().join(", ")
            ),
        };
        let unit = unit.map(|unit| quantity.size_of(unit).ok_or_else(wrong)).transpose()?;
        Ok(EventField { name, phase, quantity, unit })
    }

    pub fn put(&self, event: &mut Value, value: Value) {
        match &self.phase {
            Some(phase) => event[self.name][phase] = value,
            None => event[self.name] = value,
        }
    }

    pub fn read(&self, text: &str) -> Result<Value, Problem> {
        let text = text.trim();
        let (value, expected) = match self.quantity {
            Quantity::Text => return Ok(text.into()),
            Quantity::Flag => (text.to_lowercase().parse::<bool>().ok().map(Value::from), "true or false"),
            Quantity::Count => {
                (number(text).filter(|_| !may_have_thousands_dot(text)).map(Value::from), "a whole number")
            }
            Quantity::Bytes => (self.amount(text, 1.0).map(|bytes| bytes.round().into()), "a size, such as 1.5 MB"),
            Quantity::Duration(own) => (
                self.amount(text, own).or_else(|| self.sum(text)).map(|seconds| (seconds / own).into()),
                "a duration, such as 30ms",
            ),
            Quantity::Moment => (self.moment(text), "a date and a time, or a time since 1970"),
        };
        value.ok_or(Problem::Invalid { field: self.name, expected })
    }

    /// A unit after the number comes before the rule's.
    fn amount(&self, text: &str, usual: f64) -> Option<f64> {
        let digits = text.trim_end_matches(char::is_alphabetic);
        let size = match &text[digits.len()..] {
            "" => self.unit.unwrap_or(usual),
            unit => self.quantity.size_of(unit)?,
        };
        let digits = digits.trim_end();
        let is_doubtful = self.quantity == Quantity::Bytes && size == 1.0 && may_have_thousands_dot(digits);
        Some(number(digits)? * size).filter(|amount| amount.is_finite() && !is_doubtful)
    }

    /// Such as `1m15s` or `1 hour, 2 minutes and 3.5 seconds`. The units must get smaller, so that two durations in a
    /// row are not taken for one.
    fn sum(&self, mut text: &str) -> Option<f64> {
        let (mut sum, mut last_size) = (0.0, f64::INFINITY);
        loop {
            let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && !".,".contains(c))?);
            let rest = rest.trim_start();
            let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
            last_size = self.quantity.size_of(unit).filter(|size| *size < last_size)?;
            sum += number(digits)? * last_size;
            if rest.is_empty() {
                return sum.is_finite().then_some(sum);
            }
            text = rest.trim_start_matches([',', ' ']).trim_start_matches("and ");
        }
    }

    fn moment(&self, text: &str) -> Option<Value> {
        if let Some(number) = number(text) {
            return Some((number * self.unit.unwrap_or(1.0)).into());
        }
        let in_utc = || Time::parse(format!("{text}Z").as_bytes());
        Time::parse(text.as_bytes()).or_else(in_utc).map(|time| time.to_string().into())
    }
}

impl Quantity {
    fn units(self) -> Units {
        match self {
            Quantity::Bytes => BYTES,
            Quantity::Duration(_) | Quantity::Moment => SECONDS,
            _ => &[],
        }
    }

    fn size_of(self, unit: &str) -> Option<f64> {
        let among = |units: Units, unit: &str| units.iter().find(|(name, _)| *name == unit).map(|(_, size)| *size);
        let spelled = if matches!(self, Quantity::Duration(_)) { SPELLED_SECONDS } else { &[] };
        among(self.units(), unit).or_else(|| among(spelled, unit.strip_suffix('s').unwrap_or(unit)))
    }
}

/// A comma may only set off thousands, so that `1,5` and `1.234,5` are refused and not read as other numbers.
fn number(text: &str) -> Option<f64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_grouped = whole.split_once(',').is_none_or(|(first, rest)| {
        let first = first.trim_start_matches(['-', '+']);
        (1..=3).contains(&first.len()) && !first.starts_with('0') && rest.split(',').all(|group| group.len() == 3)
    });
    let number = text.replace(',', "").parse().ok();
    number.filter(|number: &f64| is_grouped && !fraction.contains(',') && number.is_finite())
}

/// In much of the world, `12.000` is twelve thousand.
fn may_have_thousands_dot(text: &str) -> bool {
    text.split_once('.').is_some_and(|(_, fraction)| fraction.len() == 3)
}
