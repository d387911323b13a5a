//! The report for a person at a terminal: the three answers first, and the detail after.
//!
//! The status page says the same things, so the public phrases and tables here carry no styling.

pub mod overview;
pub mod story;
mod streams;
mod tables;

use console::{Style, style};
use lagline_core::view::{Integrity, IntegrityState, LagView, LineCounts, PipelineView, ProgressView, Runs};
use lagline_core::words::{bytes, counted, grouped, seconds};
use lagline_core::{Cause, ErrorClass, ReadState, Status, Verdict, Work};
use lagline_systems::show::{Show, Table, UNKNOWN, bounded, lag_or_unknown};
use lagline_systems::util::terminal::{plain, shell_word};

pub use self::streams::streams;
pub use self::tables::{aligned, lines_of};
use self::tables::{excerpt, known_columns};
use crate::export::report::{NodeReport, PipelineReport, Report};
use crate::export::{advice, attainment, comparisons, sections};

const BAR_WIDTH: usize = 24;

#[derive(Clone, Copy, PartialEq)]
enum Telling {
    /// It says what is not known, and why.
    Full,
    /// It leaves out what the pipeline's inputs never show.
    Terse,
}

/// For saved input. It leads with the incidents.
pub fn render(report: &Report) -> String {
    let mut pipelines: Vec<&PipelineReport> = report.pipelines.iter().map(AsRef::as_ref).collect();
    pipelines.sort_by_key(|pipeline| pipeline.urgency());
    let has_lines = report.input.lines > 0 || pipelines.is_empty();
    let each = pipelines.iter().map(|view| pipeline(view, Telling::Full));
    let read = has_lines.then(|| format!("{}\n", style(lines(report.input)).dim()));
    paragraphs(
        [story::incidents(&pipelines, usize::MAX), story::spells(&pipelines, usize::MAX)]
            .into_iter()
            .chain(each)
            .chain(read),
    )
}

/// For a running agent. A lone pipeline is always shown in detail, which has up to `most_incidents`.
pub fn status(report: &Report, wants_detail: bool, most_incidents: usize) -> String {
    let pipelines = overview::sorted(report);
    let mut blocks = vec![story::peers(&report.peers), overview::inputs(report)];
    if pipelines.is_empty() {
        blocks.push("No pipelines have been seen yet.\n".to_owned());
    } else if wants_detail || pipelines.len() == 1 {
        blocks.extend([
            overview::pipelines(&pipelines),
            story::incidents(&pipelines, most_incidents),
            story::spells(&pipelines, most_incidents),
        ]);
        blocks.extend(pipelines.iter().map(|view| pipeline(view, Telling::Terse)));
    } else {
        blocks.extend([overview::pipelines(&pipelines), overview::summary(&pipelines)]);
    }
    let counts = report.input;
    if counts.lines > 0 && (wants_detail || pipelines.len() <= 1 || counts.malformed + counts.refused > 0) {
        blocks.push(format!("{}\n", style(lines(counts)).dim()));
    }
    paragraphs(blocks)
}

fn paragraphs(blocks: impl IntoIterator<Item = String>) -> String {
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn lines(counts: LineCounts) -> String {
    let troubled =
        [(counts.malformed, "malformed"), (counts.refused, "refused")].into_iter().filter(|(count, _)| *count > 0);
    let troubled: String = troubled.map(|(count, word)| format!(", {} {word}", grouped(count))).collect();
    format!("{} read, {} recognised{troubled}", counted(counts.lines, "line"), grouped(counts.recognized))
}

fn pipeline(view: &PipelineReport, telling: Telling) -> String {
    let (status, verdict) = (status_style(view.status).apply_to(view.status), verdict_style(view.bottleneck.verdict));
    let mut facts = vec![("Status", format!("{status}: {}", plain(&view.status_reason)))];
    facts.extend(view.cause.as_ref().map(|found| ("Cause", cause(found))));
    facts.extend(
        view.cause.iter().filter_map(|cause| cause.text.as_deref()).map(|text| ("Error", plain(text).into_owned())),
    );
    facts.extend(advice::checks(view).into_iter().zip(["Check", ""]).map(|(check, label)| (label, check.to_owned())));
    facts.extend(integrity(view));
    facts.extend([
        ("Committed", committed(view)),
        ("Lag", lag(view)),
        ("Bottleneck", format!("{}: {}", verdict.apply_to(view.bottleneck.verdict), plain(&view.bottleneck.evidence))),
    ]);
    facts.extend(batches(view).map(|text| ("Batches", text)));
    facts.extend(view.runs.as_ref().map(|history| ("Runs", runs(history))));
    facts.extend(view.details.facts());
    facts.extend(errors(view).map(|text| ("Errors", text)));
    facts.retain(|(label, _)| telling == Telling::Full || applies(label, view));
    let node = view
        .nodes
        .iter()
        .find(|node| node.gives_status)
        .map_or(String::new(), |it| format!(", on {}", plain(&it.node)));
    let title = format!(
        "{} {}\n",
        style(plain(&view.full_name())).bold().underlined(),
        style(format!("({}{node})", plain(view.system.as_deref().unwrap_or("not seen")))).dim()
    );
    let facts: String =
        facts.into_iter().map(|(label, text)| format!("  {}  {text}\n", style(format!("{label:<10}")).dim())).collect();
    let findings = view.findings.iter().filter(|finding| !view.integrity.tells(finding)).map(|finding| {
        format!(
            "  {} {} ({}): {}\n",
            style("!").yellow().bold(),
            plain(&finding.code),
            plain(&finding.subject),
            plain(&finding.message)
        )
    });
    let busy = shares(view, |share, work| verdict_style(blamed(work)).apply_to(bar(share)).to_string());
    let reads = progress(view, bar);
    let table = |table: Table| match telling {
        Telling::Full => excerpt(table.headings, table.rows),
        Telling::Terse => {
            let (headings, rows) = known_columns(table);
            excerpt(&headings, rows)
        }
    };
    let details = sections::tables(view).into_iter().map(table);
    let sections = [title + &facts, table(nodes(view)), table(streams(view))].into_iter().chain(details).chain([
        table(busy),
        table(phases(view)),
        table(reads),
        if telling == Telling::Terse { table(attainment::table(view)) } else { String::new() },
        findings.collect(),
    ]);
    paragraphs(sections)
}

fn applies(label: &str, view: &PipelineView) -> bool {
    match label {
        // The pipeline's own line has said as much.
        "Integrity" => view.integrity.state != IntegrityState::Unchecked || !view.comparisons.is_empty(),
        "Committed" => view.records.committed.or(view.records.emitted).is_some(),
        "Bottleneck" => view.bottleneck.verdict != Verdict::Unknown || !view.phase_seconds.is_empty(),
        _ => true,
    }
}

fn integrity(view: &PipelineView) -> Vec<(&'static str, String)> {
    let Integrity { state, reason, signs, .. } = &view.integrity;
    let headline = match state {
        IntegrityState::Differs => format!("{}: the rows are not the same at both ends", style(state).red().bold()),
        IntegrityState::Suspect => format!("{}: records may be lost", style(state).red().bold()),
        IntegrityState::Verified => format!("{}: {}", style(state).green().bold(), plain(reason)),
        _ if view.comparisons.is_empty() => format!("{state}: no sign of loss, and nothing has compared the rows"),
        IntegrityState::Unchecked => format!("{state}: {}", plain(reason)),
    };
    let mut lines = vec![("Integrity", headline)];
    lines.extend(comparisons::troubles(view).into_iter().map(|line| ("Rows", line)));
    if lines.len() > 1 {
        lines.push(("", format!("To list them, run: {}", comparisons::listing_keys(view))));
    }
    for sign in signs {
        lines.extend([("Sign", format!("{}.", plain(&sign.summary()))), ("Repair", plain(&sign.remedy).into_owned())]);
    }
    lines.extend(acknowledging(view).map(|command| ("", format!("Then run: {command}"))));
    lines
}

/// The command that clears its signs, if it has any that can be cleared.
pub fn acknowledging(view: &PipelineView) -> Option<String> {
    let can_be_cleared = view.integrity.signs.iter().any(|sign| !sign.standing);
    can_be_cleared.then(|| format!("lagline acknowledge {}", shell_word(&view.full_name())))
}

pub fn status_style(status: Status) -> Style {
    match status {
        Status::Failed | Status::Stalled | Status::Silent => Style::new().red().bold(),
        Status::FallingBehind | Status::Unknown => Style::new().yellow().bold(),
        _ => Style::new().green().bold(),
    }
}

pub fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Source => Style::new().cyan().bold(),
        Verdict::Cpu => Style::new().yellow().bold(),
        Verdict::Storage => Style::new().magenta().bold(),
        Verdict::None | Verdict::Unknown => Style::new().bold(),
    }
}

fn committed(view: &PipelineView) -> String {
    let Some(committed) = view.records.committed else { return format!("unknown: {}", committed_note(view)) };
    let size = committed_size(view).map(|size| format!(" ({size})")).unwrap_or_default();
    format!("{}{size}, {}", style(counted(committed, "record")).bold(), committed_note(view))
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

fn lag(view: &PipelineView) -> String {
    let lag = &view.lag;
    let now = match lag_figure(lag) {
        Some(now) => format!("{}, {}", style(now).bold(), spaced(lag.quality.as_str())),
        None => format!("unknown: {}", plain(&lag.reason)),
    };
    lag_notes(lag).map_or(now.clone(), |notes| format!("{now} ({notes})"))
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

/// The agents of a cluster that its figures come from, if there are several.
pub fn nodes(view: &PipelineReport) -> Table {
    let row = |node: &NodeReport| {
        let roles = [
            (node.gives_status, "gives the status"),
            (node.gives_lag, "gives the lag"),
            (node.departed, "its pod has left"),
            (!node.answered, "does not answer, so this is its last word"),
        ];
        vec![
            plain(&node.node).into_owned(),
            spaced(node.status.as_str()),
            lag_or_unknown(node.lag_seconds, node.lag_quality),
            node.committed.map_or(UNKNOWN.to_owned(), grouped),
            roles.iter().filter(|(holds, _)| *holds).map(|(_, role)| *role).collect::<Vec<_>>().join(", "),
        ]
    };
    Table {
        headings: &["Node", "Says", "Lag>", "Committed>", ""],
        rows: view.nodes.iter().filter(|_| view.nodes.len() > 1).map(row).collect(),
    }
}

/// The verdict that time spent on this work counts towards.
fn blamed(work: &str) -> Verdict {
    [Verdict::Source, Verdict::Cpu, Verdict::Storage]
        .into_iter()
        .find(|it| it.as_str() == work)
        .unwrap_or(Verdict::Unknown)
}

/// What the verdict rests on. `bar` draws a kind of work's share of the busy time.
pub fn shares<Cell: From<String>>(view: &PipelineView, bar: impl Fn(f64, &'static str) -> Cell) -> Table<Cell> {
    let row = |work: &'static str| {
        let share = *view.bottleneck.shares.get(work)?;
        Some(vec![work.to_owned().into(), format!("{:.0}%", 100.0 * share).into(), bar(share, work)])
    };
    let rows = ["source", "cpu", "other", "storage"].into_iter().filter_map(row).collect();
    Table { headings: &["Busy time in the verdict", "Share>", ""], rows }
}

/// Totals since the pipeline was first seen, as the system reported them.
pub fn phases(view: &PipelineView) -> Table {
    let mut phases: Vec<_> = view.phase_seconds.iter().collect();
    phases.sort_by_key(|(phase, _)| Work::of(phase));
    let row = |(phase, time): (&String, &f64)| {
        let note = if Work::of(phase) == Work::Waiting { "includes idle waiting" } else { "" };
        vec![plain(phase).into_owned(), seconds(*time), note.to_owned()]
    };
    Table { headings: &["Phase", "Total time>", ""], rows: phases.into_iter().map(row).collect() }
}

/// `bar` draws the share that has been read.
pub fn progress<Cell: From<String>>(view: &PipelineView, bar: impl Fn(f64) -> Cell) -> Table<Cell> {
    // Beside the streams' own counts, only an estimate or an unfinished read is news.
    let is_news = |read: &&ProgressView| {
        read.estimate.is_some() || read.name.is_some() && read.status != Some(ReadState::Complete)
    };
    let mut reads: Vec<_> = view.progress.iter().filter(|read| view.streams.is_empty() || is_news(read)).collect();
    reads.sort_by_key(|read| read.status == Some(ReadState::Complete));
    let row = |read: &ProgressView| {
        let share = read
            .done
            .zip(read.estimate.filter(|estimate| *estimate > 0))
            .map(|(done, estimate)| done as f64 / estimate as f64);
        let cells = [
            plain(&read.full_name()).into_owned(),
            read.done.map_or(UNKNOWN.to_owned(), grouped),
            read.estimate.map_or(UNKNOWN.to_owned(), |estimate| format!("~{}", grouped(estimate))),
            read.status.map_or(String::new(), |status| spaced(status.as_str())),
        ];
        let bar = share.filter(|_| read.status != Some(ReadState::Complete)).map_or(String::new().into(), &bar);
        cells.into_iter().map(Cell::from).chain([bar]).collect()
    };
    Table { headings: &["Reading", "Read>", "Estimate>", "", ""], rows: reads.into_iter().map(row).collect() }
}

fn bar(share: f64) -> String {
    let eighths = (share.clamp(0.0, 1.0) * (8 * BAR_WIDTH) as f64).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
