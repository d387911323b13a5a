//! A batch pipeline's runs. Between two of them it has no lag and no bottleneck, so they are what there is to show.

use std::time::Duration;

use lagline_core::view::{PipelineView, RunView};
use lagline_core::words::{counted, duration, grouped, seconds};
use lagline_core::{Outcome, Time};
use lagline_systems::util::terminal::plain;
use maud::{Markup, html};

use super::Moment;
use super::parts::{ago, known, when};
use super::table::bar;

/// The newest that a strip has room for.
const SLOTS: usize = lagline_core::view::Runs::RECENT;

/// Its last run, if no other is under way.
pub(super) fn at_rest(view: &PipelineView) -> Option<&RunView> {
    view.runs.as_ref().filter(|runs| runs.current.is_none())?.last.as_ref()
}

/// Oldest first.
pub(super) fn recent(view: &PipelineView) -> &[RunView] {
    view.runs.as_ref().map_or(&[], |runs| &runs.recent)
}

fn outcome(run: &RunView) -> &'static str {
    run.outcome.map_or("under way", Outcome::as_str)
}

fn took(run: &RunView) -> Option<Duration> {
    run.end?.since(run.start?)
}

fn briefly(time: Time, moment: Moment<'_>) -> String {
    match moment {
        Moment::Live(now, _) => ago(time, now),
        Moment::Saved => time.format("%b %-d %R"),
    }
}

/// `ran 2h 5m ago`, in place of a lag.
pub(super) fn last_ran(run: &RunView, moment: Moment<'_>) -> String {
    run.end.map_or("between runs".to_owned(), |end| format!("ran {}", briefly(end, moment)))
}

pub(super) fn describe(run: &RunView, moment: Moment<'_>) -> Markup {
    html! {
        @if let Some(id) = &run.id { code { (plain(id)) } " " }
        (outcome(run))
        @if let Some(time) = took(run) { " after " (duration(time)) }
        @if let Some(records) = run.records { ", with " (counted(records, "record")) " committed" }
        @if let Some(start) = run.start { "; started " (when(start, moment)) }
    }
}

pub(super) fn last_run(run: &RunView, moment: Moment<'_>) -> Markup {
    html! {
        section {
            h3 { "Last run" }
            p.answer { span.verdict.(outcome(run)) { (outcome(run)) } @if let Some(end) = run.end { " " small { (briefly(end, moment)) } } }
            p { (describe(run, moment)) }
        }
    }
}

pub(super) fn last_success(view: &PipelineView, moment: Moment<'_>) -> Markup {
    let runs = view.runs.as_ref();
    let never = runs.is_some_and(|runs| runs.completed == 0).then(|| "none seen".to_owned());
    html! {
        section {
            h3 { "Last success" }
            p.answer { (known(runs.and_then(|runs| runs.last_success).map(|time| briefly(time, moment)).or(never))) }
            @if let Some(every) = view.success_objective_seconds { p { "one is due every " (seconds(every)) } }
        }
    }
}

/// A block for each run, with the newest on the right.
pub(super) fn strip(runs: &[RunView]) -> Markup {
    html! {
        svg.strip.runs viewBox={ "0 0 " (SLOTS * 10) " 10" } preserveAspectRatio="none" role="img" aria-label="Recent runs" {
            @for (slot, run) in (0..SLOTS).rev().zip(runs.iter().rev()) {
                rect.(outcome(run)) x=(slot * 10 + 1) width="8" height="10" {
                    title { (outcome(run)) @if let Some(end) = run.end { (end.format(" at %F %T")) } }
                }
            }
        }
    }
}

pub(super) fn table(view: &PipelineView) -> Markup {
    let longest = recent(view).iter().filter_map(took).max().filter(|longest| !longest.is_zero());
    html! {
        @if !recent(view).is_empty() {
            .scroll data-key="runs" { table {
                thead { tr { th { "Recent runs, by their start" } th { "Outcome" } th.figure { "Committed" } th.figure { "Took" } th {} th { "Id" } } }
                tbody { @for run in recent(view).iter().rev() {
                    tr data-key=[run.end] {
                        td { (known(run.start.map(|start| start.format("%F %T")))) }
                        td { span.badge.(outcome(run)) { (outcome(run)) } }
                        td.figure { (known(run.records.map(grouped))) }
                        td.figure { (known(took(run).map(duration))) }
                        (bar(took(run).zip(longest).map_or(0.0, |(time, longest)| time.div_duration_f64(longest)), outcome(run)))
                        td { (plain(run.id.as_deref().unwrap_or_default())) }
                    }
                } }
            } }
        }
    }
}
