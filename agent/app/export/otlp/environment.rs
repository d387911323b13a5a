//! The standard `OTEL_*` variables. They are often set for a whole cluster, with other SDKs in mind, so one that
//! cannot be used is reported and ignored, as OpenTelemetry's specification asks.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::Context;
use lagline_systems::util::terminal::plain;

pub(super) struct OtelEnv<'e> {
    pub lookup: &'e dyn Fn(&str) -> Option<String>,
    pub warn: &'e dyn Fn(String),
}

impl OtelEnv<'_> {
    pub const OF_PROCESS: OtelEnv<'static> = OtelEnv { lookup: &|name| std::env::var(name).ok(), warn: &warn_once };

    pub fn text(&self, name: &str) -> Option<String> {
        (self.lookup)(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    pub fn parsed<T>(&self, name: &str, parse: impl Fn(&str) -> anyhow::Result<T>) -> Option<T> {
        parse(&self.text(name)?).inspect_err(|cause| (self.warn)(format!("{name}: {cause}, so it is ignored"))).ok()
    }

    /// An exporter's setting, in its form for one signal or else its general one.
    pub fn setting<T>(&self, signal: &str, key: &str, parse: impl Fn(&str) -> anyhow::Result<T>) -> Option<T> {
        let names = [format!("OTEL_EXPORTER_OTLP_{signal}_{key}"), format!("OTEL_EXPORTER_OTLP_{key}")];
        names.iter().find_map(|name| self.parsed(name, &parse))
    }
}

/// They are read again for each signal, and at each reload.
fn warn_once(message: String) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().unwrap_or_else(PoisonError::into_inner).insert(message.clone()) {
        tracing::warn!("{}", plain(&message));
    }
}

pub(super) fn service_name() -> Option<String> {
    OtelEnv::OF_PROCESS.text("OTEL_SERVICE_NAME")
}

pub(super) fn metrics_interval() -> Option<Duration> {
    OtelEnv::OF_PROCESS.parsed("OTEL_METRIC_EXPORT_INTERVAL", |text| {
        Some(millis(text)?).filter(|time| *time >= Duration::from_millis(100)).context("expected 100 or more")
    })
}

pub(super) fn millis(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::from_millis(text.parse::<u32>().context("expected milliseconds")?.into()))
}

/// Whether it is the first of the two words.
pub(super) fn either(text: &str, [yes, no]: [&str; 2]) -> anyhow::Result<bool> {
    let word = [yes, no].into_iter().find(|word| text.eq_ignore_ascii_case(word));
    Ok(word.with_context(|| format!("expected {yes} or {no}"))? == yes)
}

/// `key=value,key=value`, with the values percent-encoded.
pub(super) fn pairs(text: &str) -> anyhow::Result<Vec<(String, String)>> {
    let pair = |pair: &str| {
        let parts = pair.split_once('=').filter(|(key, _)| !key.trim().is_empty());
        let (key, value) = parts.context("expected key=value pairs, separated by commas")?;
        Ok((key.trim().to_owned(), percent_encoding::percent_decode_str(value.trim()).decode_utf8_lossy().into_owned()))
    };
    text.split(',').filter(|pair| !pair.trim().is_empty()).map(pair).collect()
}
