//! A pipeline's tables, and the pages into which any long list is cut.

use std::collections::BTreeSet;
use std::ops::Range;

use lagline_core::words::grouped;
use lagline_systems::show::{Table, UNKNOWN};
use maud::{Markup, html};

use super::address::Wanted;
use super::parts::{SHORT_TABLE, known};
use super::{Moment, ROWS};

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

pub(super) fn table(table: Table<impl Into<Cell>>, moment: Moment<'_>) -> Markup {
    urgent_first(table, &BTreeSet::new(), moment)
}

/// The rows that `urgent` names come first. A search applies to the first column, unless the table is short.
pub(super) fn urgent_first(table: Table<impl Into<Cell>>, urgent: &BTreeSet<String>, moment: Moment<'_>) -> Markup {
    let Table { headings, rows } = table;
    let mut rows: Vec<Vec<Cell>> = rows.into_iter().map(|row| row.into_iter().map(Into::into).collect()).collect();
    let total = rows.len();
    let is_urgent = |row: &[Cell]| name(row).is_some_and(|name| urgent.contains(name));
    let mut orders = html! {};
    if let Moment::Live(_, wanted) = moment {
        rows.retain(|row| total <= SHORT_TABLE || name(row).is_some_and(|name| wanted.finds(name)));
        if rows.len() > ROWS {
            orders = choice_of_order(wanted);
            // In an order that follows the figures, rows would pass from page to page while someone turns them.
            if !wanted.ranks_rows {
                rows.sort_by(|a, b| name(a).cmp(&name(b)));
            }
        }
    }
    rows.sort_by_cached_key(|row| !is_urgent(row));
    let (is_empty, (shown, pager)) = (rows.is_empty(), page_of(rows.len(), moment));
    html! {
        @if total > 0 {
            div data-key=[headings.first()] {
                (orders)
                .scroll { table {
                    thead { tr { @for heading in headings { th.figure[heading.ends_with('>')] { (heading.trim_end_matches('>')) } } } }
                    tbody data-sorted { @for row in rows.drain(shown) {
                        tr data-key=[name(&row)] data-urgent[is_urgent(&row)] {
                            @for (content, heading) in row.iter().zip(headings) { (cell(content, heading.ends_with('>'))) }
                        }
                    } }
                } }
                @if is_empty { p.aside { "None of these " (grouped(total as u64)) " matches the search." } }
                (pager)
            }
        }
    }
}

fn choice_of_order(wanted: &Wanted) -> Markup {
    html! {
        nav.switch aria-label="Order" { @for (ranks_rows, words) in [(false, "Trouble first, then by name"), (true, "Stalest first")] {
            a href=(Wanted { ranks_rows, skip: 0, ..wanted.clone() }.link()) aria-current=[(ranks_rows == wanted.ranks_rows).then_some("true")] { (words) }
        } }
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
