//! The report for a person at a terminal: the three answers first, and the detail after.

mod figures;
pub mod overview;
mod phrases;
pub mod story;
mod streams;
mod tables;

use console::{Style, style};
use lagline_core::view::{Integrity, IntegrityState, PipelineView};
use lagline_core::words::counted;
use lagline_core::{Status, Verdict};
use lagline_systems::show::{Show, Table};
use lagline_systems::util::terminal::plain;

pub use self::figures::{nodes, phases, progress, shares};
pub use self::phrases::{
    acknowledging, batches, blame, cause, committed_note, committed_size, errors, lag_figure, lag_notes, lines, runs,
    spaced,
};
pub use self::streams::streams;
pub use self::tables::{aligned, lines_of};
use self::tables::{excerpt, known_columns};
use crate::export::report::{PipelineReport, Report};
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

fn lag(view: &PipelineView) -> String {
    let lag = &view.lag;
    let now = match lag_figure(lag) {
        Some(now) => format!("{}, {}", style(now).bold(), spaced(lag.quality.as_str())),
        None => format!("unknown: {}", plain(&lag.reason)),
    };
    lag_notes(lag).map_or(now.clone(), |notes| format!("{now} ({notes})"))
}

/// The verdict that time spent on this work counts towards.
fn blamed(work: &str) -> Verdict {
    [Verdict::Source, Verdict::Cpu, Verdict::Storage]
        .into_iter()
        .find(|it| it.as_str() == work)
        .unwrap_or(Verdict::Unknown)
}

fn bar(share: f64) -> String {
    let eighths = (share.clamp(0.0, 1.0) * (8 * BAR_WIDTH) as f64).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
