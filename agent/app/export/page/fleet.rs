//! Every pipeline on a line, worst first.

use lagline_core::Status;
use lagline_core::view::PipelineView;
use lagline_core::words::{counted, grouped};
use maud::{Markup, html};

use super::chart::Axis;
use super::parts::{badge, is_over_objective, known, link, more, verdict};
use super::{FLEET_ROWS, Moment, SAVED_DETAILS};
use crate::export::report::PipelineReport;
use crate::export::text::{committed_note, lag_figure, spaced};
use crate::util::terminal::plain;

/// Each status with its number of pipelines, which are in order of status.
fn census(pipelines: &[&PipelineReport]) -> impl Iterator<Item = (Status, String)> {
    let groups = pipelines.chunk_by(|a, b| a.status == b.status);
    groups.filter_map(|group| {
        let status = group.first()?.status;
        Some((status, format!("{} {}", grouped(group.len() as u64), spaced(status.as_str()))))
    })
}

/// The worst news, for the browser's tab.
pub(super) fn headline(pipelines: &[&PipelineReport]) -> String {
    census(pipelines).next().map_or("No pipelines".to_owned(), |(_, count)| count)
}

pub(super) fn section(pipelines: &[&PipelineReport], skip: usize, moment: Moment) -> Markup {
    let shown = || pipelines.iter().skip(skip).take(FLEET_ROWS);
    // One axis for all, so that trouble with a common cause lines up.
    let axis = Axis::spanning(shown().flat_map(|view| view.history.iter()));
    html! {
        section.card.fleet {
            header {
                h1 { (counted(pipelines.len() as u64, "pipeline")) }
                @for (status, count) in census(pipelines) { span.badge.(status) { (count) } }
            }
            table {
                thead { tr {
                    th { "Status" } th { "Pipeline" } th.figure { "Lag" } th.figure { "Committed" } th { "Bottleneck" }
                    th { @if let Some(axis) = axis { "Last " (axis.length()) } }
                } }
                tbody { @for (index, view) in shown().enumerate() {
                    @let has_detail = matches!(moment, Moment::Live(_)) || index < SAVED_DETAILS;
                    (row(view, has_detail.then(|| link(view, moment)), axis))
                } }
            }
            @match moment {
                Moment::Live(_) => (pager(pipelines.len(), skip)),
                Moment::Saved => (more(pipelines.len(), FLEET_ROWS)),
            }
        }
    }
}

fn row(view: &PipelineView, link: Option<String>, axis: Option<Axis>) -> Markup {
    let about = if view.records.exact == Some(true) { "" } else { "~" };
    html! {
        tr {
            td { (badge(view.status)) }
            td.name { a href=[link] { (plain(&view.full_name())) } small { (plain(&view.status_reason)) } }
            td.figure.over[is_over_objective(view)] data-label="Lag" title=(plain(&view.lag.reason)) {
                (known(lag_figure(&view.lag)))
                @if is_over_objective(view) { small { "over objective" } }
            }
            td.figure data-label="Committed" title=(committed_note(view)) {
                (known(view.records.committed.map(|count| format!("{about}{}", grouped(count)))))
            }
            td data-label="Bottleneck" title=(plain(&view.bottleneck.evidence)) { (verdict(view.bottleneck.verdict)) }
            td.recent { @if let Some(axis) = axis { (axis.strip(&view.history)) } }
        }
    }
}

fn pager(total: usize, skip: usize) -> Markup {
    let end = total.min(skip + FLEET_ROWS);
    html! {
        @if end - skip < total {
            nav {
                span { (grouped(skip as u64 + 1)) " to " (grouped(end as u64)) " of " (grouped(total as u64)) }
                @if skip > 0 { a href={ "?skip=" (skip.saturating_sub(FLEET_ROWS)) } { "← Previous" } }
                @if end < total { a href={ "?skip=" (end) } { "Next →" } }
            }
        }
    }
}
