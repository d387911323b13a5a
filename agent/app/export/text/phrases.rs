//! What the terminal and the status page both say of a pipeline, without styling.

use lagline_core::view::{LagView, LineCounts, PipelineView, Runs};
use lagline_core::words::{bytes, counted, grouped, seconds};
use lagline_core::{Cause, ErrorClass};
use lagline_systems::show::bounded;
use lagline_systems::util::terminal::{plain, shell_word};

pub fn lines(counts: LineCounts) -> String {
    let troubled =
        [(counts.malformed, "malformed"), (counts.refused, "refused")].into_iter().filter(|(count, _)| *count > 0);
    let troubled: String = troubled.map(|(count, word)| format!(", {} {word}", grouped(count))).collect();
    format!("{} read, {} recognised{troubled}", counted(counts.lines, "line"), grouped(counts.recognized))
}

/// The command that clears its signs, if it has any that can be cleared.
pub fn acknowledging(view: &PipelineView) -> Option<String> {
    let can_be_cleared = view.integrity.signs.iter().any(|sign| !sign.standing);
    can_be_cleared.then(|| format!("lagline acknowledge {}", shell_word(&view.full_name())))
}

pub fn committed_size(view: &PipelineView) -> Option<String> {
    view.bytes.committed.filter(|size| *size > 0).map(bytes)
}

/// How far the committed count can be trusted and what it leaves out, or why there is none.
pub fn committed_note(view: &PipelineView) -> String {
    let records = view.records;
    if records.committed.is_none() {
        let emitted = |emitted| format!("{} emitted, but no commits are shown", counted(emitted, "record"));
        return records.emitted.map_or("the input gives no record counts".to_owned(), emitted);
    }
    let mut text = match (records.exact, records.committed_at_most) {
        (Some(true), _) => "exact".to_owned(),
        (_, Some(most)) => format!("and at most {}", grouped(most)),
        _ => "not exact".to_owned(),
    };
    let rest = [(records.pending, "pending"), (records.dropped, "dropped"), (records.abandoned, "abandoned")];
    text.extend(
        rest.into_iter().filter_map(|(count, word)| Some(format!("; {} {word}", grouped(count.filter(|n| *n > 0)?)))),
    );
    text.extend(
        view.write_retries.filter(|n| *n > 0).map(|n| format!("; {} counted once", counted(n, "retried write"))),
    );
    text
}

/// With `≤` or `≥` before a bound.
pub fn lag_figure(lag: &LagView) -> Option<String> {
    Some(bounded(lag.seconds?, lag.quality))
}

/// `source, unreachable: PSYNC_S1346 at 2026-12-25 15:22:02 UTC (5 in all); see sync.log, byte 48211`.
pub fn cause(cause: &Cause) -> String {
    let mut text = blame(cause);
    text.extend(cause.code.as_deref().map(|code| format!(": {}", plain(code))));
    text.extend(cause.subject.as_deref().map(|subject| format!(" on {}", plain(subject))));
    text.extend(cause.since.map(|since| format!(" at {}", since.format("%F %T UTC"))));
    text.extend((cause.count > 1).then(|| format!(" ({} in all)", grouped(cause.count))));
    text.extend(cause.place.as_deref().map(|place| format!("; see {}", plain(place))));
    text
}

/// `source, unreachable`.
pub fn blame(cause: &Cause) -> String {
    match (cause.side, cause.class) {
        (Some(side), ErrorClass::Unknown) => side.to_string(),
        (Some(side), class) => format!("{side}, {class}"),
        (None, ErrorClass::Unknown) => "side unknown".to_owned(),
        (None, class) => format!("{class}, side unknown"),
    }
}

pub fn lag_notes(lag: &LagView) -> Option<String> {
    let notes = [
        ("from the source", lag.source_seconds),
        ("at the destination", lag.destination_seconds),
        ("source leg", lag.legs.and_then(|legs| legs.source_seconds)),
        ("broker leg", lag.legs.and_then(|legs| legs.broker_seconds)),
        ("sink leg", lag.legs.and_then(|legs| legs.sink_seconds)),
        ("highest seen", lag.max_seconds),
        ("objective", lag.objective_seconds),
    ];
    let notes: Vec<String> =
        notes.into_iter().filter_map(|(note, time)| Some(format!("{note}: {}", seconds(time?)))).collect();
    (!notes.is_empty()).then(|| notes.join(", "))
}

/// `falling_behind` as `falling behind`.
pub fn spaced(word: &str) -> String {
    word.replace('_', " ")
}

pub fn errors(view: &PipelineView) -> Option<String> {
    let errors: Vec<String> =
        view.errors.iter().map(|(code, count)| format!("{} × {}", plain(code), grouped(*count))).collect();
    (!errors.is_empty()).then(|| errors.join(", "))
}

pub fn batches(view: &PipelineView) -> Option<String> {
    let mut text = grouped(view.batches.count?);
    text.extend(view.batches.changes.map(|changes| format!(", with {}", counted(changes, "change"))));
    text.extend(view.batches.bytes.map(|size| format!(" ({})", bytes(size))));
    Some(text)
}

pub fn runs(runs: &Runs) -> String {
    let under_way = u64::from(runs.current.is_some());
    let counts = [
        (runs.completed, "completed"),
        (runs.failed, "failed"),
        (runs.cancelled, "cancelled"),
        (under_way, "under way"),
    ];
    counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, word)| format!("{} {word}", grouped(*count)))
        .collect::<Vec<_>>()
        .join(", ")
}
