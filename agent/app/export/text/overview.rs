//! What `status` opens with: the inputs that are down, and one line for each pipeline, with trouble first.

use std::time::Duration;

use console::{Term, style, truncate_str};
use lagline_core::Status;
use lagline_core::view::IntegrityState;
use lagline_core::words::{counted, duration, grouped};
use lagline_systems::show::{Table, UNKNOWN, lag_or_unknown};
use lagline_systems::util::terminal::plain;

use super::tables::{known_columns, lines_with};
use super::{spaced, status_style};
use crate::export::attention::{self, is_troubled, trouble};
use crate::export::report::{PipelineReport, Report};

/// A terminal that is narrower wraps the lines instead.
const LEAST_WIDTH: u16 = 100;

pub fn has_trouble(report: &Report) -> bool {
    report.pipelines.iter().any(|pipeline| is_troubled(pipeline))
        || report.inputs.iter().any(|input| !input.up)
        || report.peers.iter().any(|peer| !peer.answered)
}

pub(super) fn inputs(report: &Report) -> String {
    let down: Vec<_> = report.inputs.iter().filter(|input| !input.up).collect();
    let verb = match down.len() {
        0 => return String::new(),
        1 => "is",
        _ => "are",
    };
    let title = style(format!("{} {verb} down:", counted(down.len() as u64, "input"))).red().bold();
    let lines = down.iter().map(|input| {
        let node = input.node.as_ref().map(|node| format!(" on {node}")).unwrap_or_default();
        let line = format!("{}{node}: {}", input.name, input.reason.as_deref().unwrap_or("it cannot be read"));
        format!("  {}\n", plain(&line))
    });
    format!("{title}\n{}", lines.collect::<String>())
}

pub(super) fn sorted(report: &Report) -> Vec<&PipelineReport> {
    let mut pipelines: Vec<&PipelineReport> = report.pipelines.iter().map(AsRef::as_ref).collect();
    attention::sort(&mut pipelines);
    pipelines
}

pub(super) fn pipelines(pipelines: &[&PipelineReport]) -> String {
    // A lone pipeline's detail comes right below.
    let has_detail = pipelines.len() == 1;
    let headings = &["Pipeline", "Status", "For>", "Lag>", "Committed>", "Integrity", ""];
    let (headings, rows) =
        known_columns(Table { headings, rows: pipelines.iter().map(|view| row(view, has_detail)).collect() });
    let width = Term::stdout().size_checked().map(|(_, width)| width).filter(|width| *width >= LEAST_WIDTH);
    let fitted = |line: String| width.map_or(line.clone(), |width| truncate_str(&line, width.into(), "…").into_owned());
    lines_with(&headings, rows).into_iter().map(|line| fitted(line) + "\n").collect()
}

fn row(view: &PipelineReport, has_detail: bool) -> Vec<String> {
    let began = view.ongoing_incident().filter(|_| view.status.is_trouble()).map(|it| it.start).or(view.status_since);
    let integrity = match view.integrity.state {
        state @ (IntegrityState::Differs | IntegrityState::Suspect) => style(state).red().bold(),
        state @ IntegrityState::Verified => style(state).green(),
        state @ IntegrityState::Unchecked => style(state).dim(),
    };
    let floor = if view.records.exact == Some(false) { "~" } else { "" };
    vec![
        style(plain(&view.full_name())).bold().to_string(),
        status_style(view.status).apply_to(spaced(view.status.as_str())).to_string(),
        view.judged_at.zip(began).map_or(UNKNOWN.to_owned(), |(now, began)| duration(whole(now.elapsed(began)))),
        lag_or_unknown(view.lag.seconds, view.lag.quality),
        view.records.committed.map_or("-".to_owned(), |count| format!("{floor}{}", grouped(count))),
        integrity.to_string(),
        plain(&remark(view, has_detail)).into_owned(),
    ]
}

fn whole(time: Duration) -> Duration {
    Duration::from_secs(time.as_secs())
}

/// A healthy pipeline needs none, unless it has findings. With `has_detail`, it does not repeat what follows.
fn remark(view: &PipelineReport, has_detail: bool) -> String {
    let is_unheard = view.nodes.iter().any(|node| node.gives_status && !node.answered);
    let unheard = is_unheard.then(|| "its agent does not answer".to_owned());
    let reason = trouble(view).or_else(|| (view.status == Status::Unknown).then(|| view.status_reason.clone()));
    let mut codes: Vec<&str> =
        view.findings.iter().filter(|it| reason.is_none() && !view.integrity.tells(it)).map(|it| &*it.code).collect();
    codes.sort_unstable();
    codes.dedup();
    let findings = (!codes.is_empty()).then(|| format!("! {}", codes.join(", ")));
    let muted = view.muted_until.map(|until| {
        let why = view.mute_reason.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
        format!("muted until {}{why}", until.format("%F %T UTC"))
    });
    let reason = reason.filter(|reason| !(has_detail && *reason == view.status_reason));
    [muted, unheard, reason, findings.filter(|_| !has_detail)].into_iter().flatten().collect::<Vec<_>>().join("; ")
}

pub(super) fn summary(pipelines: &[&PipelineReport]) -> String {
    let troubled = pipelines.iter().filter(|pipeline| is_troubled(pipeline)).count();
    let troubled = if troubled == 0 { "none".to_owned() } else { grouped(troubled as u64) };
    let count = counted(pipelines.len() as u64, "pipeline");
    let muted = pipelines.iter().filter(|pipeline| pipeline.muted_until.is_some()).count();
    let muted = if muted == 0 { String::new() } else { format!(", {} muted", grouped(muted as u64)) };
    let hint = "For causes and incidents, name a pipeline or add --detail.";
    format!("{}\n", style(format!("{count}, {troubled} in trouble{muted}. {hint}")).dim())
}
