//! The summary that ends an attempt. By default it is the only place where the platform gives per-stream counts.

use std::time::Duration;

use crate::json::Object;
use crate::types::event::{Backlog, Batch, Fate, Kind, PhaseTimes, Totals};
use crate::types::name::StreamName;
use crate::types::problem::Problem;
use crate::types::status::Outcome;
use crate::types::time::Time;

const UNREADABLE: Problem = Problem::Other("the sync summary cannot be read");

pub(super) struct Summary<'a> {
    pub outcome: Outcome,
    pub started: Option<Time>,
    pub ended: Option<Time>,
    /// The last is the run's end.
    pub events: Vec<Kind<'a>>,
}

pub(super) fn read(text: &str) -> Result<Summary<'_>, Problem> {
    let summary = Object::parse(text.as_bytes()).ok_or(UNREADABLE)?;
    let outcome =
        summary.text("status").and_then(|status| status.to_lowercase().parse::<Outcome>().ok()).ok_or(UNREADABLE)?;
    let mut events = Vec::new();
    for stream in summary.get("streamStats").and_then(|streams| streams.items()).unwrap_or_default() {
        events.push(Kind::Totals(stream.object().as_ref().and_then(totals).ok_or(UNREADABLE)?));
    }
    if events.is_empty() {
        let stats = summary.object("totalStats").and_then(|stats| stream_totals(StreamName::default(), &stats));
        events.push(stats.map_or(Kind::Uncounted, Kind::Totals));
    }
    events.extend(summary.object("performanceMetrics").as_ref().and_then(timings));
    events.push(Kind::End { outcome, pending: Fate::of(outcome) });
    let time = |key| Time::from_epoch(summary.count(key)? as f64)?.wall();
    Ok(Summary { outcome, started: time("startTime"), ended: time("endTime"), events })
}

fn totals<'a>(stream: &Object<'a>) -> Option<Totals<'a>> {
    stream_totals(StreamName::new(stream.text("streamNamespace"), stream.text("streamName")?), &stream.object("stats")?)
}

fn stream_totals<'a>(stream: StreamName<'a>, stats: &Object<'a>) -> Option<Totals<'a>> {
    Some(Totals {
        stream,
        emitted: stats.count("recordsEmitted").or(stats.members().next().is_none().then_some(0))?,
        committed: stats.count("recordsCommitted"),
        filtered: stats.count("recordsFilteredOut").unwrap_or(0),
        rejected: stats.count("recordsRejected").unwrap_or(0),
        bytes_emitted: stats.count("bytesEmitted"),
        bytes_committed: stats.count("bytesCommitted"),
    })
}

/// `readFromDest` is left out: it is a thread that waits for acknowledgements all the time, whatever is slow.
fn timings<'a>(metrics: &Object<'_>) -> Option<Kind<'a>> {
    let elapsed = |name| metrics.object(name)?.count("elapsedTimeInNanos").map(Duration::from_nanos);
    let processing = [elapsed("processFromSource"), elapsed("processFromDest")]
        .into_iter()
        .flatten()
        .reduce(Duration::saturating_add);
    let phases =
        [("changestream", elapsed("readFromSource")), ("processing", processing), ("storage", elapsed("writeToDest"))];
    let phases: PhaseTimes<'_> = phases.into_iter().filter_map(|(phase, time)| Some((phase.into(), time?))).collect();
    (!phases.is_empty()).then(|| Kind::Batch(Batch { phases, backlog: Backlog::Certain, ..Batch::default() }))
}
