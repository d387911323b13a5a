//! The small pieces that the fleet and a pipeline share.

use std::collections::BTreeSet;
use std::ops::Range;

use lagline_core::view::PipelineView;
use lagline_core::words::{duration, grouped};
use lagline_core::{Status, Time, Verdict};
use lagline_systems::show::{Table, UNKNOWN};
use lagline_systems::util::terminal::plain;
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use strum::VariantNames;

use super::address::{DIFFERS, NO_NAMESPACE, SUSPECT, TROUBLE, Wanted};
use super::{Moment, ROWS};
use crate::export::report::PipelineReport;
use crate::export::text;

/// It can be taken in at a glance.
pub(super) const SHORT_TABLE: usize = 8;

pub(super) fn badge(status: Status) -> Markup {
    html! { span.badge.(status) { (text::spaced(status.as_str())) } }
}

pub(super) fn integrity(view: &PipelineView) -> Markup {
    let integrity = &view.integrity;
    html! { span.badge.(integrity.state) title=(plain(&integrity.reason)) { (integrity.state) } }
}

pub(super) fn verdict(verdict: Verdict) -> Markup {
    html! {
        @match verdict {
            Verdict::Unknown => (known(None)),
            Verdict::Cpu => span.verdict.cpu { "CPU" },
            _ => span.verdict.(verdict) { (verdict) },
        }
    }
}

pub(super) fn known(figure: Option<String>) -> Markup {
    html! { @if let Some(figure) = figure { (figure) } @else { span.absent { "unknown" } } }
}

pub(super) fn is_over_objective(view: &PipelineView) -> bool {
    view.lag.seconds.zip(view.lag.objective_seconds).is_some_and(|(lag, objective)| lag > objective)
}

/// A pipeline's name as it may stand in an `id`.
pub(super) fn slug(view: &PipelineView) -> String {
    utf8_percent_encode(&view.full_name(), NON_ALPHANUMERIC).to_string()
}

pub(super) fn link(view: &PipelineView, moment: Moment<'_>) -> String {
    match moment {
        Moment::Live(..) => Wanted { pipeline: Some(view.full_name()), ..Wanted::default() }.link(),
        Moment::Saved => format!("#pipeline-{}", slug(view)),
    }
}

pub(super) fn when(time: Time, moment: Moment<'_>) -> Markup {
    html! {
        time datetime=(time) { (time.format("%F %T")) }
        @if let Moment::Live(now, _) = moment { " (" (ago(time, now)) ")" }
    }
}

pub(super) fn ago(time: Time, now: Time) -> String {
    match now.elapsed(time).as_secs() {
        0 if time > now => "ahead of this clock".to_owned(),
        0 => "just now".to_owned(),
        whole => format!("{} ago", duration(std::time::Duration::from_secs(whole))),
    }
}

pub(super) enum Cell {
    Text(String),
    /// A share, and the class that colours it.
    Bar(f64, &'static str),
}

impl From<String> for Cell {
    fn from(text: String) -> Cell {
        Cell::Text(text)
    }
}

/// A search applies to the first column, unless the table is short.
pub(super) fn table(Table { headings, rows }: Table<impl Into<Cell>>, moment: Moment<'_>) -> Markup {
    let mut rows: Vec<Vec<Cell>> = rows.into_iter().map(|row| row.into_iter().map(Into::into).collect()).collect();
    let total = rows.len();
    if let Moment::Live(_, wanted) = moment {
        rows.retain(|row| total <= SHORT_TABLE || name(row).is_some_and(|name| wanted.finds(name)));
    }
    let (is_empty, (shown, pager)) = (rows.is_empty(), page_of(rows.len(), moment));
    html! {
        @if total > 0 {
            div data-key=[headings.first()] {
                .scroll { table {
                    thead { tr { @for heading in headings { th.figure[heading.ends_with('>')] { (heading.trim_end_matches('>')) } } } }
                    tbody data-sorted { @for row in rows.drain(shown) {
                        tr data-key=[name(&row)] { @for (content, heading) in row.iter().zip(headings) { (cell(content, heading.ends_with('>'))) } }
                    } }
                } }
                @if is_empty { p.aside { "None of these " (grouped(total as u64)) " matches the search." } }
                (pager)
            }
        }
    }
}

fn name(row: &[Cell]) -> Option<&str> {
    match row.first()? {
        Cell::Text(name) => Some(name),
        Cell::Bar(..) => None,
    }
}

fn cell(content: &Cell, is_figure: bool) -> Markup {
    html! {
        @match content {
            Cell::Text(figure) if is_figure => td.figure { (known(Some(figure.clone()).filter(|figure| figure != UNKNOWN))) },
            Cell::Text(text) => td { (text) },
            Cell::Bar(share, class) => (bar(*share, class)),
        }
    }
}

pub(super) fn bar(share: f64, class: &str) -> Markup {
    let width = format!("{:.1}%", 100.0 * share.clamp(0.0, 1.0));
    html! { td.bar { svg aria-hidden="true" { rect.(class) width=(width) height="100%" {} } } }
}

/// Which of so many rows to show, and the links to the others.
pub(super) fn page_of(total: usize, moment: Moment<'_>) -> (Range<usize>, Markup) {
    let Moment::Live(_, wanted) = moment else { return (0..total, html! {}) };
    // A link may outlive the rows that it led to.
    let skip = if wanted.skip < total { wanted.skip } else { 0 };
    let end = total.min(skip + ROWS);
    let from = |skip| Wanted { skip, ..wanted.clone() }.link();
    let pager = html! {
        @if end - skip < total {
            nav.pager {
                span { (grouped(skip as u64 + 1)) " to " (grouped(end as u64)) " of " (grouped(total as u64)) }
                @if skip > 0 { a.previous href=(from(skip.saturating_sub(ROWS))) { "← Previous" } }
                @if end < total { a.next href=(from(end)) { "Next →" } }
            }
        }
    };
    (skip..end, pager)
}

pub(super) fn search_box(wanted: &Wanted, hint: &str) -> Markup {
    html! { input type="search" name="q" value=[&wanted.search] placeholder=(hint) aria-label=(hint) autocomplete="off"; }
}

/// A plain form, which the script applies as it is filled in.
pub(super) fn filters(pipelines: &[&PipelineReport], wanted: &Wanted) -> Markup {
    let namespaces = pipelines.iter().map(|view| view.workload_namespace.as_deref().unwrap_or(NO_NAMESPACE));
    let namespaces: BTreeSet<&str> = namespaces.chain(wanted.namespace.as_deref()).collect();
    let option = |value: &str, words: &str, chosen: &Option<String>| {
        html! { option value=(value) data-key=(value) selected[chosen.as_deref() == Some(value)] { (words) } }
    };
    html! {
        form role="search" {
            @if wanted.lists_incidents { input type="hidden" name="view" value="incidents"; }
            (search_box(wanted, "Search pipelines, streams, pods and nodes"))
            select name="status" aria-label="Status" {
                option value="" { "Any status" }
                (option(TROUBLE, "in trouble", &wanted.status))
                (option(DIFFERS, "rows differ", &wanted.status))
                (option(SUSPECT, "suspect of loss", &wanted.status))
                @for status in Status::VARIANTS { (option(status, &text::spaced(status), &wanted.status)) }
            }
            select name="namespace" aria-label="Namespace" {
                option value="" { "Any namespace" }
                @for namespace in namespaces {
                    (option(namespace, &plain(if namespace == NO_NAMESPACE { "(none)" } else { namespace }), &wanted.namespace))
                }
            }
            button { "Apply" }
        }
    }
}
