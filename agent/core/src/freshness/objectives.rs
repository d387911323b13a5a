//! Holds a pipeline's streams against the config's `stale_after`.

use std::collections::BTreeMap;
use std::time::Duration;

use glob::Pattern;

use crate::types::finding::{Finding, FindingCode};
use crate::types::name::{PipelineId, StreamName};
use crate::types::settings::StreamObjective;
use crate::types::time::Time;
use crate::view::{ObjectiveView, PipelineView};

/// Those of one pipeline, the most specific first.
pub(crate) struct Objectives<'a>(Vec<&'a StreamObjective>);

impl<'a> Objectives<'a> {
    pub fn of(pipeline: &PipelineId, all: &'a [StreamObjective]) -> Objectives<'a> {
        Objectives(all.iter().filter(|objective| objective.pipelines.matches(pipeline.as_str())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn stale_after(&self, stream: &StreamName<'_>) -> Option<Duration> {
        self.find(&stream.name, || stream.to_string()).map(|objective| objective.stale_after)
    }

    fn find(&self, name: &str, full_name: impl Fn() -> String) -> Option<&StreamObjective> {
        self.0.iter().copied().find(|it| it.streams.matches(name) || it.streams.matches(&full_name()))
    }

    pub fn apply(&self, view: &mut PipelineView, watched_since: Time) {
        // Of several streams that go by one name in the config, the stalest counts.
        let mut found: BTreeMap<String, (Duration, Option<Time>)> = BTreeMap::new();
        for stream in view.live_streams() {
            let Some(objective) = self.find(&stream.name, || stream.full_name()) else { continue };
            let name = literal(&objective.streams).map_or_else(|| stream.full_name(), str::to_owned);
            let (_, refreshed) = found.entry(name).or_insert((objective.stale_after, stream.refreshed()));
            *refreshed = stream.refreshed().min(*refreshed);
        }
        // Under a glob of pipelines, not each need have the stream.
        for objective in self.0.iter().filter(|objective| literal(&objective.pipelines).is_some()) {
            let Some(name) = literal(&objective.streams) else { continue };
            if view.streams.is_empty() && view.runs.is_none() && view.last_commit.is_some() {
                let message =
                    "It has a `stale_after`, but this pipeline's input names no streams. Use `lag_objective`.";
                view.findings.push(Finding::new(FindingCode::StreamsUnnamed, name, message));
            } else if !view.streams.iter().any(|stream| stream.is_named(name)) && !view.evidence.basis.slot {
                found.insert(name.to_owned(), (objective.stale_after, None));
            }
        }
        let objective = |(stream, (stale_after, refreshed)): (String, (Duration, Option<Time>))| ObjectiveView {
            stream,
            stale_after_seconds: stale_after.as_secs_f64(),
            refreshed,
            watched_since: watched_since.wall(),
        };
        view.stream_objectives = found.into_iter().map(objective).collect();
    }
}

fn literal(pattern: &Pattern) -> Option<&str> {
    Some(pattern.as_str()).filter(|text| !text.contains(['*', '?', '[']))
}
