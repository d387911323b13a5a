//! The table of a pipeline's streams.

use std::cmp::Reverse;

use lagline_core::Quality;
use lagline_core::view::{PipelineView, Records, StreamView};
use lagline_core::words::{counted, duration, grouped};
use lagline_systems::show::{Table, UNKNOWN, lag_or_unknown};
use lagline_systems::util::terminal::plain;

/// Stalest first.
pub fn streams(view: &PipelineView) -> Table {
    let age = |stream: &StreamView| view.judged_at?.since(stream.last_commit?);
    let staleness = |stream: &&StreamView| {
        let StreamView { lag, records, .. } = stream;
        let seconds = lag.seconds.or_else(|| Some(view.judged_at?.since(stream.refreshed()?)?.as_secs_f64()));
        // Streams that share a bound are as stale as their last commits.
        let freshness =
            (seconds.map(|it| it as u64), lag.quality == Quality::Measured, age(stream).map(|it| it.as_secs()));
        Reverse((!stream.is_retired(), freshness, records.pending, records.abandoned, records.emitted))
    };
    let mut streams: Vec<_> = view.streams.iter().collect();
    streams.sort_by_cached_key(staleness);
    let figure = |count: Option<u64>| count.map_or(UNKNOWN.to_owned(), grouped);
    let row = |stream: &StreamView| {
        let Records { emitted, committed, pending, dropped, abandoned, exact, .. } = stream.records;
        let floor = if exact == Some(false) && committed.is_some() { "~" } else { "" };
        let missed = stream.coverage.filter(|coverage| coverage.has_lapsed()).map(|coverage| coverage.missed_runs);
        vec![
            plain(&stream.full_name()).into_owned(),
            lag_or_unknown(stream.lag.seconds, stream.lag.quality),
            age(stream).map_or(if committed == Some(0) { "-" } else { UNKNOWN }.to_owned(), duration),
            figure(emitted),
            format!("{floor}{}", figure(committed)),
            figure(pending),
            figure(dropped),
            figure(abandoned),
            missed.map(|runs| format!("missed {}", counted(runs, "run"))).unwrap_or_default(),
        ]
    };
    Table {
        headings: &[
            "Stream",
            "Lag>",
            "Since commit>",
            "Emitted>",
            "Committed>",
            "Pending>",
            "Dropped>",
            "Abandoned>",
            "",
        ],
        rows: streams.into_iter().map(row).collect(),
    }
}
