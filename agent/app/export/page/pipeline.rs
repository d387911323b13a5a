//! One pipeline: its status, the three answers, their recent past, and the detail after.

use lagline_core::Time;
use lagline_core::view::{PipelineView, RunView};
use lagline_core::words::{counted, duration, grouped, seconds};
use maud::{Markup, html};

use super::parts::{Cell, badge, is_over_objective, known, link, more, slug, table, verdict, when};
use super::{Moment, chart};
use crate::export::report::PipelineReport;
use crate::export::{sections, text};
use crate::show::Show;
use crate::util::terminal::plain;

/// No list in it is longer than `rows`.
pub(super) fn card(view: &PipelineReport, moment: Moment, rows: usize) -> Markup {
    html! {
        article.card id=(slug(view)) {
            header {
                h2 { a href=(link(view, moment)) { (plain(&view.full_name())) } }
                span.system { (plain(view.system.as_deref().unwrap_or("not seen"))) }
            }
            p.status {
                (badge(view.status)) " " (plain(&view.status_reason))
                @if let Some(since) = view.status_since.and_then(Time::wall) { " " small { "· since " (when(since, moment)) } }
            }
            @if let Some(cause) = &view.cause {
                p.notice.cause {
                    strong { "Cause: " } (text::cause(cause))
                    @if let Some(text) = &cause.text { code { (plain(text)) } }
                }
            }
            .answers { (committed(view)) (lag(view)) (bottleneck(view)) }
            (chart::history(view))
            (findings(view, rows))
            (table(text::streams(view), rows))
            @for section in sections::tables(view) { (table(section, rows)) }
            (table(text::progress(view, |share| Cell::Bar(share, "accent")), rows))
            (table(text::shares(view, Cell::Bar), rows))
            (table(text::phases(view), rows))
            .columns { (activity(view, moment)) (transitions(view, rows)) }
        }
    }
}

fn committed(view: &PipelineView) -> Markup {
    html! {
        section {
            h3 { "Committed" }
            p.answer {
                (known(view.records.committed.map(grouped)))
                @if let Some(count) = view.records.committed {
                    " " small {
                        @if count == 1 { "record" } @else { "records" }
                        @if let Some(size) = text::committed_size(view) { ", " (size) }
                    }
                }
            }
            p { (text::committed_note(view)) }
        }
    }
}

fn lag(view: &PipelineView) -> Markup {
    let lag = &view.lag;
    html! {
        section {
            h3 { "Lag" }
            p.answer.over[is_over_objective(view)] {
                (known(text::lag_figure(lag)))
                @if lag.seconds.is_some() {
                    " " small { (text::spaced(lag.quality.as_str())) @if is_over_objective(view) { ", over objective" } }
                }
            }
            p { (plain(&lag.reason)) }
            @if let Some(notes) = text::lag_notes(lag) { p { (notes) } }
            @if let Some(time) = lag.catch_up_seconds { p { "time to catch up: about " (seconds(time)) } }
        }
    }
}

fn bottleneck(view: &PipelineView) -> Markup {
    html! {
        section {
            h3 { "Bottleneck" }
            p.answer { (verdict(view.bottleneck.verdict)) }
            p { (plain(&view.bottleneck.evidence)) }
        }
    }
}

fn findings(view: &PipelineView, rows: usize) -> Markup {
    html! {
        @for finding in view.findings.iter().take(rows) {
            p.notice { strong { (plain(&finding.code)) } " (" (plain(&finding.subject)) "): " (plain(&finding.message)) }
        }
        (more(view.findings.len(), rows))
    }
}

fn activity(view: &PipelineReport, moment: Moment) -> Markup {
    let words = |text: String| html! { (text) };
    let at = |time: Time| when(time, moment);
    let runs = view.runs.as_ref();
    let facts = [
        ("Errors", text::errors(view).map(|errors| html! { span.over { (errors) } })),
        ("Last event", view.last_event.map(at)),
        ("Last commit", view.last_commit.map(at)),
        ("Batches", text::batches(view).map(words)),
        ("Runs", runs.map(text::runs).filter(|counts| !counts.is_empty()).map(words)),
        ("This run", runs.and_then(|runs| runs.current.as_ref()).map(|current| run(current, moment))),
        ("Last run", runs.and_then(|runs| runs.last.as_ref()).map(|last| run(last, moment))),
        ("Last success", runs.and_then(|runs| runs.last_success).map(at)),
        ("Success due", view.success_objective_seconds.map(|every| html! { "every " (seconds(every)) })),
        ("Expected since", view.expected_since.map(at)),
    ];
    let particular = view.details.facts().into_iter().map(|(label, text)| (label, words(text)));
    let facts: Vec<_> = particular.chain(facts.into_iter().filter_map(|(label, fact)| Some((label, fact?)))).collect();
    html! {
        @if !facts.is_empty() {
            section {
                h3 { "Activity" }
                dl { @for (label, fact) in facts { dt { (label) } dd { (fact) } } }
            }
        }
    }
}

fn run(run: &RunView, moment: Moment) -> Markup {
    html! {
        @if let Some(id) = &run.id { code { (plain(id)) } " " }
        (run.outcome.map_or("under way", |outcome| outcome.as_str()))
        @if let Some(time) = run.end.zip(run.start).and_then(|(end, start)| end.since(start)) { " after " (duration(time)) }
        @if let Some(records) = run.records { ", with " (counted(records, "record")) " committed" }
        @if let Some(start) = run.start { "; started " (when(start, moment)) }
    }
}

fn transitions(view: &PipelineView, rows: usize) -> Markup {
    html! {
        @if !view.transitions.is_empty() {
            section {
                h3 { "Changes of status" }
                ol.changes { @for change in view.transitions.iter().rev().take(rows) {
                    li {
                        @if let Some(time) = change.time.and_then(Time::wall) { time datetime=(time) { (time.format("%b %-d %T")) } }
                        span { (badge(change.status)) " " (plain(&change.reason)) }
                    }
                } }
                (more(view.transitions.len(), rows))
            }
        }
    }
}
