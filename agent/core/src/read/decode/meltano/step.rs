//! What the plugins of one step of a run have said. A step is a load, or a command such as `dbt:run`.

use serde::{Deserialize, Serialize};

use super::WRAP_NOTICE;
use super::fault::PluginFault;
use super::layout::{MeltanoEntry, PluginRole};
use crate::read::decode::singer::metric::{Measure, SingerMetric};
use crate::types::error::{ReportedError, Side};
use crate::types::event::{Kind, Progress};
use crate::types::name::shortened;

pub(super) const DISCOVERY_FAILED: &str = "Catalog discovery failed";
/// How deep child streams may nest.
const MAX_OPEN_STREAMS: usize = 32;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RunStep {
    /// `ENVIRONMENT:EXTRACTOR-to-LOADER`, perhaps with a suffix.
    pub job: String,
    /// The plugin that has been seen to read streams.
    reader: Option<String>,
    /// The streams that are being read, parents first. The console's structured metrics name none.
    streams: Vec<String>,
    /// The next count is the innermost stream's last.
    stream_ends: bool,
    records: u64,
    /// A line has said that it is from a load, and not from a command.
    is_load: bool,
    /// `wrap` is the loader, and counts the records itself.
    wrapped: bool,
    extractor: PluginFault,
    mapper: PluginFault,
    /// The loader's or the command's, and a mapper's where the log does not tell it from the loader.
    other: PluginFault,
    /// Its failure has been reported.
    explained: bool,
}

impl RunStep {
    pub fn read_line(&mut self, plugin: &str, entry: &MeltanoEntry<'_>) {
        let message = &*entry.message;
        self.is_load |= entry.in_load || entry.role == Some(PluginRole::Extractor);
        self.wrapped |= message.starts_with(WRAP_NOTICE);
        let begun = message.strip_prefix("Beginning ").and_then(|rest| rest.split_once("sync of '"));
        if let Some((stream, _)) = begun.and_then(|(_, rest)| rest.split_once('\'')) {
            self.reader = Some(shortened(plugin).into_owned());
            self.close_stream();
            if self.streams.len() == MAX_OPEN_STREAMS {
                self.streams.remove(0);
            }
            self.streams.push(shortened(stream).into_owned());
        }
        let is_extractor = self.is_extractor(plugin, entry) == Some(true);
        let fault = match (is_extractor, self.is_mapper(plugin, entry)) {
            (true, _) => &mut self.extractor,
            (false, true) => &mut self.mapper,
            (false, false) => &mut self.other,
        };
        match &entry.exception {
            Some((kind, text)) => drop(fault.raise(kind, text)),
            None => fault.read(message),
        }
        // A message of several lines has its exception after the last, where no plugin is named.
        if entry.failed && !fault.was_raised() {
            fault.note_logged(message);
        }
    }

    /// Completes a point with what the lines before it have told, and returns its event.
    pub fn read_point<'p>(
        &mut self,
        plugin: &str,
        entry: &MeltanoEntry<'_>,
        point: &'p mut SingerMetric,
    ) -> Option<Kind<'p>> {
        if let Some(side) = point.failed_side() {
            let fault = if side == Side::Source { &mut self.extractor } else { &mut self.other };
            fault.note_stream(point.stream.as_deref());
        }
        point.by_tap = self.is_extractor(plugin, entry).or(point.by_tap);
        match point.measure {
            Measure::StreamRead => {
                self.reader = Some(shortened(plugin).into_owned());
                self.close_stream();
                self.stream_ends = true;
            }
            Measure::Records(count) if point.by_tap == Some(true) => {
                point.stream = point.stream.take().or_else(|| self.streams.last().cloned());
                self.close_stream();
                self.records = self.records.saturating_add(count).min(crate::json::Raw::MAX_COUNT);
                if self.wrapped {
                    return Some(Kind::Progress(Progress { done: Some(self.records), ..Progress::default() }));
                }
            }
            _ => {}
        }
        point.figure().filter(|_| !self.wrapped)
    }

    fn close_stream(&mut self) {
        if std::mem::take(&mut self.stream_ends) {
            self.streams.pop();
        }
    }

    /// By the best evidence that there is. A name's prefix is only a custom.
    fn is_extractor(&self, plugin: &str, entry: &MeltanoEntry<'_>) -> Option<bool> {
        let pair = self.pair();
        let is_first = pair.strip_prefix(plugin).is_some_and(|rest| rest.starts_with("-to-"));
        let by_job = (!pair.is_empty()).then_some(is_first);
        let by_deeds = self.reader.as_deref().map(|reader| reader == plugin);
        let by_name = plugin.starts_with("tap-").then_some(true).or(plugin.starts_with("target-").then_some(false));
        entry.role.map(|role| role == PluginRole::Extractor).or(by_deeds).or(by_job).or(by_name)
    }

    /// Of a plugin that is not the extractor.
    fn is_mapper(&self, plugin: &str, entry: &MeltanoEntry<'_>) -> bool {
        let is_last = self.pair().strip_suffix(plugin).is_some_and(|rest| rest.ends_with("-to-"));
        entry.role.map_or(self.pair().contains("-to-") && !is_last, |role| role == PluginRole::Mapper)
    }

    /// `EXTRACTOR-to-LOADER`, or empty.
    fn pair(&self) -> &str {
        self.job.split(':').nth(1).unwrap_or_default()
    }

    /// Whether records were counted here, which the step's success commits.
    pub fn has_counted(&self) -> bool {
        self.records > 0 && !self.wrapped
    }

    pub fn is_explained(&self) -> bool {
        self.explained
    }

    /// The error of the extractor, for the source, or else that of the loader.
    pub fn blame(&mut self, side: Side) -> ReportedError<'static> {
        self.explained = true;
        match side {
            Side::Source => std::mem::take(&mut self.extractor).into_error(side, "source"),
            _ => std::mem::take(&mut self.other).into_error(side, "destination"),
        }
    }

    /// Whether a plugin that Meltano writes to has printed an exception.
    pub fn has_consumer_raised(&self) -> bool {
        self.mapper.was_raised() || self.other.was_raised()
    }

    /// The errors behind a failure, once. Where Meltano's `reason` blames no plugin, their exceptions do.
    pub fn explain(&mut self, reason: &str) -> Vec<ReportedError<'static>> {
        if std::mem::replace(&mut self.explained, true) {
            return Vec::new();
        }
        let names = |phrases: &[&str]| phrases.iter().any(|phrase| reason.contains(phrase));
        let mut source = names(&["Extractor failed", "Extractor and loader failed", DISCOVERY_FAILED]);
        let mut storage = names(&["Loader failed", "Extractor and loader failed"]);
        let mut mapper = names(&["Mappers failed", "(likely a mapper) failed"]);
        if !source && !storage && !mapper {
            let is_load = self.is_load || self.reader.is_some() || self.records > 0 || !self.job.is_empty();
            source = self.extractor.was_raised();
            storage = is_load && self.other.was_raised();
            mapper = self.mapper.was_raised();
        }
        let mut errors = Vec::new();
        if source {
            errors.push(self.blame(Side::Source));
        }
        if storage {
            errors.push(self.blame(Side::Storage));
        }
        if mapper {
            let fault = if self.mapper.was_raised() { &mut self.mapper } else { &mut self.other };
            errors.push(std::mem::take(fault).into_error(Side::Process, "mapper"));
        }
        if errors.is_empty() {
            let mut fault = std::mem::take(&mut self.other);
            if !fault.was_raised() && !reason.is_empty() {
                fault.note_text(reason);
            }
            errors.push(fault.into_error(Side::Process, "step_failed"));
        }
        errors
    }
}
