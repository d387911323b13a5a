//! Every pipeline on a line, worst first.

use std::collections::BTreeMap;

use lagline_core::view::PipelineView;
use lagline_core::words::{counted, grouped};
use lagline_core::{Status, Verdict};
use lagline_systems::util::terminal::plain;
use maud::{Markup, html};

use super::address::Wanted;
use super::chart::Axis;
use super::parts::{
    ago, badge, filters, integrity, is_over_objective, known, last_word, late, link, muted, slug, verdict,
};
use super::table::page_of;
use super::{Moment, runs};
use crate::export::report::{NodeReport, PipelineReport};
use crate::export::text::{blame, committed_note, lag_figure, spaced};
use crate::export::{attainment, attention};

/// Each status with its number of pipelines, worst first. Those whose rows are in doubt are counted once more, after those
/// that are down.
fn census(pipelines: &[&PipelineReport]) -> impl Iterator<Item = (&'static str, String)> {
    let mut counts: BTreeMap<(u8, Option<Status>, &str), u64> = BTreeMap::new();
    for PipelineView { status, integrity, .. } in pipelines.iter().map(|pipeline| &pipeline.view) {
        *counts.entry((if status.is_down() { 0 } else { 2 }, Some(*status), status.as_str())).or_default() += 1;
        *counts.entry((1, None, integrity.state.as_str())).or_default() += u64::from(integrity.is_trouble());
    }
    let counted = counts.into_iter().filter(|(_, count)| *count > 0);
    counted.map(|((.., word), count)| (word, format!("{} {}", grouped(count), spaced(word))))
}

pub(super) fn worst_word(view: &PipelineReport) -> &'static str {
    if view.integrity.is_trouble() && !view.status.is_down() {
        view.integrity.state.as_str()
    } else {
        view.status.as_str()
    }
}

/// The worst news, for the browser's tab.
pub(super) fn headline(pipelines: &[&PipelineReport]) -> String {
    census(pipelines).next().map_or("No pipelines".to_owned(), |(_, count)| count)
}

pub(super) fn section(all: &[&PipelineReport], moment: Moment<'_>) -> Markup {
    let wanted = match moment {
        Moment::Live(_, wanted) => Some(wanted),
        Moment::Saved => None,
    };
    let is_wanted = |view: &&PipelineReport| wanted.is_none_or(|it| it.admits_state_of(view) && it.admits(view));
    let found: Vec<&PipelineReport> = all.iter().copied().filter(is_wanted).collect();
    let (rows, pager) = page_of(found.len(), moment);
    let shown = &found[rows];
    // One axis for all, so that trouble with a common cause lines up.
    let axis = Axis::of(shown, moment);
    let only = |status: &str| wanted.map(|_| Wanted { status: Some(status.to_owned()), ..Wanted::default() }.link());
    html! {
        section.card.fleet id="fleet" {
            header {
                h1 { @if found.len() < all.len() { (grouped(found.len() as u64)) " of " } (counted(all.len() as u64, "pipeline")) }
                @for (status, count) in census(all) { a.badge.(status) href=[only(status)] data-key=(status) { (count) } }
            }
            @if let Some(wanted) = wanted { (filters(all, wanted)) }
            @if shown.is_empty() {
                p.aside { "No pipeline matches. " a href="?" { "Show them all" } }
            } @else {
                table {
                    thead { tr {
                        th { "Status" } th { "Pipeline" } th.figure { "Lag" } th.figure { "Committed" } th.figure title="The share of the last 30 days in which it met its objective" { "Met, 30d" } th { "Bottleneck" }
                        th { @if let Some(axis) = axis { "Last " (axis.length()) } }
                    } }
                    tbody data-sorted { @for view in shown { (row(view, moment, axis)) } }
                }
            }
            (pager)
        }
    }
}

fn news(view: &PipelineReport, moment: Moment<'_>) -> String {
    // How long its trouble had lasted would stand still, so this says when that began.
    if let (Some((node, then)), Moment::Live(now, _), true) = (last_word(view), moment, view.status.is_trouble()) {
        let start = view.ongoing_incident().map(|incident| incident.start).or(view.status_since);
        let since = start.map(|start| start.format(" since %F %T")).unwrap_or_default();
        let why = view.cause.as_ref().map(|cause| format!(" ({})", blame(cause))).unwrap_or_default();
        return format!("It was in trouble{since}{why} when {node} last answered, {}.", ago(then, now));
    }
    let news = match view.ongoing_incident().filter(|_| view.status.is_down() && view.cause.is_some()) {
        Some(incident) => incident.summary.clone(),
        None => attention::trouble(view).unwrap_or_else(|| view.status_reason.clone()),
    };
    plain(&news).into_owned()
}

fn row(view: &PipelineReport, moment: Moment<'_>, axis: Option<Axis>) -> Markup {
    let about = if view.records.exact == Some(true) { "" } else { "~" };
    let rest = runs::at_rest(view);
    let node = |is_it: fn(&&NodeReport) -> bool| {
        view.nodes.iter().filter(is_it).map(|node| plain(&node.node)).collect::<Vec<_>>().join(", ")
    };
    let from =
        |note: &str, nodes: String| if nodes.is_empty() { note.to_owned() } else { format!("{note}; from {nodes}") };
    html! {
        tr.old[last_word(view).is_some()] data-key=(slug(view)) data-urgent[attention::is_troubled(view)] {
            td.states {
                (badge(view.status)) " " (integrity(view)) (late(view)) (muted(view))
                @if let (Some((_, then)), Moment::Live(now, _)) = (last_word(view), moment) { span.badge.age { "as of " (ago(then, now)) } }
            }
            td.name {
                a href=(link_to_find(view, moment)) { (plain(&view.full_name())) }
                @if !view.nodes.is_empty() { " " span.system { (node(|node| node.gives_status)) } }
                small { (news(view, moment)) }
            }
            td.figure.over[is_over_objective(view)] data-label="Lag" title=(from(&plain(&view.lag.reason), node(|node| node.gives_lag))) {
                @match (lag_figure(&view.lag), rest) {
                    (None, Some(run)) => span.absent { (runs::last_ran(run, moment)) },
                    (figure, _) => (known(figure)),
                }
                @if is_over_objective(view) { small { "over objective" } }
            }
            td.figure data-label="Committed" title=(from(&committed_note(view), node(|node| node.committed.is_some()))) {
                (known(view.records.committed.map(|count| format!("{about}{}", grouped(count)))))
            }
            td.figure data-label="Met, 30d" { (known(attainment::percentage(view.attainment.month))) }
            td data-label="Bottleneck" title=(plain(&view.bottleneck.evidence)) {
                @if rest.is_some() && view.bottleneck.verdict == Verdict::Unknown {
                    span.absent { "not running" }
                } @else {
                    (verdict(view.bottleneck.verdict))
                }
            }
            td.recent {
                @if !runs::recent(view).is_empty() {
                    (runs::strip(runs::recent(view)))
                } @else if let Some(axis) = axis {
                    (axis.strip(view))
                }
            }
        }
    }
}

/// A pipeline that was found by one of its streams opens on that stream.
fn link_to_find(view: &PipelineReport, moment: Moment<'_>) -> String {
    match moment {
        Moment::Live(_, wanted) => {
            let search = Some(wanted.words_for_streams(view).join(" ")).filter(|words| !words.is_empty());
            Wanted { pipeline: Some(view.full_name()), search, ..Wanted::default() }.link()
        }
        Moment::Saved => link(view, moment),
    }
}
