//! The small pieces that the fleet and a pipeline share.

use lagline_core::view::PipelineView;
use lagline_core::words::{duration, grouped};
use lagline_core::{Status, Time, Verdict, Work};
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::Moment;
use crate::export::text;
use crate::show::{Table, UNKNOWN};

pub(super) fn badge(status: Status) -> Markup {
    html! { span.badge.(status) { (text::spaced(status.as_str())) } }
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

/// The class that colours a kind of work.
pub(super) fn work_word(work: Work) -> &'static str {
    match work {
        Work::Waiting => "waiting",
        Work::Source => "source",
        Work::Cpu => "cpu",
        Work::Other => "other",
        Work::Storage => "storage",
    }
}

/// A pipeline's name as it may stand in an address or an `id`.
pub(super) fn slug(view: &PipelineView) -> String {
    utf8_percent_encode(&view.full_name(), NON_ALPHANUMERIC).to_string()
}

/// Relative, so that it works under any path that a proxy gives the agent.
pub(super) fn link(view: &PipelineView, moment: Moment) -> String {
    match moment {
        Moment::Live(_) => format!("?pipeline={}", slug(view)),
        Moment::Saved => format!("#{}", slug(view)),
    }
}

pub(super) fn when(time: Time, moment: Moment) -> Markup {
    html! {
        time datetime=(time) { (time.format("%F %T")) }
        @if let Moment::Live(now) = moment { " (" (ago(time, now)) ")" }
    }
}

fn ago(time: Time, now: Time) -> String {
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

pub(super) fn table(Table { headings, rows }: Table<impl Into<Cell>>, limit: usize) -> Markup {
    let total = rows.len();
    html! {
        @if total > 0 {
            .scroll { table {
                thead { tr { @for heading in headings { th.figure[heading.ends_with('>')] { (heading.trim_end_matches('>')) } } } }
                tbody { @for row in rows.into_iter().take(limit) {
                    tr { @for (content, heading) in row.into_iter().zip(headings) { (cell(content.into(), heading.ends_with('>'))) } }
                } }
            } }
            (more(total, limit))
        }
    }
}

fn cell(content: Cell, is_figure: bool) -> Markup {
    html! {
        @match content {
            Cell::Text(figure) if is_figure => td.figure { (known(Some(figure).filter(|figure| figure != UNKNOWN))) },
            Cell::Text(text) => td { (text) },
            Cell::Bar(share, class) => td.bar {
                svg aria-hidden="true" { rect.(class) width=(format!("{:.1}%", 100.0 * share.clamp(0.0, 1.0))) height="100%" {} }
            },
        }
    }
}

/// Owns up to the rows that a limit left out.
pub(super) fn more(total: usize, limit: usize) -> Markup {
    html! { @if total > limit { p.aside { "and " (grouped((total - limit) as u64)) " more; the JSON report lists them all" } } }
}
