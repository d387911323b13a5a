//! Typed access to an event's fields, with errors that name the field and never its value.

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::str::FromStr;
use std::time::Duration;

use strum::VariantNames;

use crate::json::{self, Object, Raw};
use crate::types::event::PhaseTimes;
use crate::types::key::{hash_id, hash_state};
use crate::types::name::StreamName;
use crate::types::problem::Problem;
use crate::types::system::System;
use crate::types::time::Time;
use crate::types::worker::WorkerReport;

/// A year. Anything longer is a mistake of units, and would swamp every sum that it joined.
const MAX_MILLIS: f64 = 365.0 * 86_400_000.0;

type Field<T> = Result<Option<T>, Problem>;

pub(super) struct Fields<'o, 'a>(pub &'o Object<'a>);

impl<'a> Fields<'_, 'a> {
    fn read<T>(
        &self,
        field: &'static str,
        expected: &'static str,
        read: impl FnOnce(Raw<'a>) -> Option<T>,
    ) -> Field<T> {
        self.0.get(field).map(|raw| read(raw).ok_or(Problem::Invalid { field, expected })).transpose()
    }

    pub fn text(&self, field: &'static str) -> Field<Cow<'a, str>> {
        self.read(field, "a string", Raw::text)
    }

    /// Text that people also write as a number, such as a run id or an error code.
    pub fn label(&self, field: &'static str) -> Field<Cow<'a, str>> {
        self.read(field, "a string or a number", |raw| raw.text().or_else(|| raw.number().and(json::unescape(raw.0))))
    }

    pub fn flag(&self, field: &'static str) -> Field<bool> {
        self.read(field, "true or false", Raw::flag)
    }

    pub fn number(&self, field: &'static str) -> Field<f64> {
        self.read(field, "a number", Raw::number)
    }

    pub fn count(&self, field: &'static str) -> Field<u64> {
        self.read(field, "a whole number from 0 to 2^53", Raw::count)
    }

    pub fn position(&self, field: &'static str) -> Field<u64> {
        self.read(field, "a whole number from 0 to 2^64, or a Postgres LSN such as \"16/B374D848\"", |raw| {
            let text = json::unescape(raw.escaped().unwrap_or(raw.0))?;
            text.parse().ok().or_else(|| lsn(&text)).or_else(|| raw.count())
        })
    }

    pub fn millis(&self, field: &'static str) -> Field<Duration> {
        self.read(field, "milliseconds, from 0 to a year", millis)
    }

    pub fn time(&self, field: &'static str) -> Field<Time> {
        self.read(field, "an RFC 3339 time with its offset, or epoch seconds or milliseconds", |raw| match raw.text() {
            Some(text) => Time::parse(text.as_bytes()),
            None => Time::from_epoch(raw.number()?),
        })
    }

    pub fn word<T: FromStr + VariantNames>(&self, field: &'static str) -> Field<T> {
        let word = self.read(field, "", |raw| raw.text()?.parse().ok());
        word.map_err(|_| Problem::NotOneOf { field, words: T::VARIANTS })
    }

    pub fn system(&self) -> Field<System> {
        self.read("system", System::EXPECTED, |raw| raw.text()?.parse().ok())
    }

    pub fn id(&self, field: &'static str) -> Field<NonZeroU64> {
        self.read(field, "JSON nested 128 deep at most", |raw| prehashed(raw).or_else(|| hash_id(raw)))
    }

    pub fn state(&self) -> Field<NonZeroU64> {
        self.read("state", "JSON nested 128 deep at most", |raw| prehashed(raw).or_else(|| hash_state(raw)))
    }

    pub fn stream(&self) -> Field<StreamName<'a>> {
        let name =
            self.read("stream", "a string that is not empty", |raw| raw.text().filter(|name| !name.is_empty()))?;
        name.map(|name| Ok(StreamName::new(self.text("stream_namespace")?, name))).transpose()
    }

    pub fn streams(&self) -> Field<Vec<StreamName<'a>>> {
        self.read("streams", "a list of objects that each have a `stream`", |raw| {
            raw.items()?.into_iter().map(|item| Fields(&item.object()?).stream().ok()?).collect()
        })
    }

    pub fn worker_report(&self) -> Result<Box<WorkerReport>, Problem> {
        let report = self.read("report", "a worker's operators and channels", |raw| serde_json::from_slice(raw.0).ok());
        report?.ok_or(Problem::Missing("report"))
    }

    pub fn phases(&self) -> Result<PhaseTimes<'a>, Problem> {
        let phases = self.read("phases_ms", "an object of names and milliseconds, from 0 to a year", |raw| {
            let object = raw.object()?;
            let stated = object.members().filter(|(_, value)| !value.is_null());
            stated.map(|(name, value)| Some((name?, millis(value)?))).collect()
        })?;
        Ok(phases.unwrap_or_default())
    }
}

fn lsn(text: &str) -> Option<u64> {
    let (high, low) = text.split_once('/')?;
    let half = |hex| u32::from_str_radix(hex, 16).ok().map(u64::from);
    Some(half(high)? << 32 | half(low)?)
}

fn millis(raw: Raw<'_>) -> Option<Duration> {
    raw.number().filter(|ms| (0.0..=MAX_MILLIS).contains(ms)).map(|ms| Duration::from_nanos((ms * 1e6).round() as u64))
}

/// `"xxh3:<16 hex digits>"`, as lagline passes on an id or a state that it has already hashed.
fn prehashed(raw: Raw<'_>) -> Option<NonZeroU64> {
    let hex = raw.escaped()?.strip_prefix(b"xxh3:").filter(|hex| hex.len() == 16)?;
    NonZeroU64::new(u64::from_str_radix(std::str::from_utf8(hex).ok()?, 16).ok()?)
}
