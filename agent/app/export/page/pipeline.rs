//! One pipeline: its status, the three answers, their recent past, and the detail after.

use std::collections::BTreeSet;

use lagline_core::view::{PipelineView, StreamView, Transition};
use lagline_core::words::{counted, grouped, seconds};
use lagline_core::{Finding, FindingCode, Quality, Time, Verdict};
use lagline_systems::show::Show;
use lagline_systems::util::terminal::plain;
use maud::{Markup, html};

use super::parts::{
    SHORT_TABLE, badge, integrity, is_over_objective, known, last_word, late, link, objective, search_box, slug,
    verdict, when,
};
use super::table::{Cell, table, urgent_first};
use super::{Moment, Wanted, chart, incidents, runs, spells};
use crate::export::report::PipelineReport;
use crate::export::{advice, attainment, comparisons, sections, text};

pub(super) fn card(view: &PipelineReport, moment: Moment<'_>) -> Markup {
    let is_live = matches!(moment, Moment::Live(..));
    html! {
        article.card id={ "pipeline-" (slug(view)) } {
            header {
                h2 { a href=(link(view, moment)) { (plain(&view.full_name())) } }
                span.system { (plain(view.system.as_deref().unwrap_or("not seen"))) }
                @for (name, value) in &view.labels { span.system { (name) "=" (plain(value)) } }
                @for node in view.nodes.iter().filter(|node| node.gives_status) { span.system { "on " (plain(&node.node)) } }
            }
            p.status {
                @if !is_live { "At the end of the log: " }
                (badge(view.status)) " " (integrity(view)) " " (late(view)) " " span { (plain(&view.status_reason)) }
                @if let Some((words, time)) = since(view) { " " small { "· " (words) " " (when(time, moment)) } }
            }
            @if let Some((node, then)) = last_word(view) {
                p.notice data-key="old" {
                    strong { "These figures are those of " (when(then, moment)) "." } " "
                    (node) " has not answered since, and this agent has only a coarse copy of its charts."
                }
            }
            (mute(view))
            (diagnosis(view))
            (signs(view))
            (answers(view, moment))
            (chart::history(view, moment))
            @if is_live { (incidents::of_pipeline(view, moment)) (spells::of_pipeline(view, moment)) (table(attainment::table(view), moment)) }
            (findings(view))
            (runs::table(view))
            (tables(view, moment))
            .columns { (activity(view, moment)) (transitions(view)) }
        }
    }
}

/// Trouble is dated from its own start, and not from when lagline became sure of it.
fn since(view: &PipelineView) -> Option<(&'static str, Time)> {
    match view.ongoing_incident() {
        Some(incident) if incident.status == view.status && !incident.stopped => Some(("since", incident.start)),
        Some(incident) => Some(("in trouble since", incident.start)),
        None => Some(("since", view.status_since?.wall()?)),
    }
}

fn mute(view: &PipelineView) -> Markup {
    html! {
        @if let Some(until) = view.muted_until {
            p.notice data-key="muted" {
                strong { "Its alerts are muted until " time datetime=(until) { (until.format("%F %T")) } "." }
                @if let Some(reason) = &view.mute_reason { " Reason: " (plain(reason)) }
            }
        }
    }
}

fn diagnosis(view: &PipelineView) -> Markup {
    let checks = advice::checks(view);
    html! {
        @if view.cause.is_some() || !checks.is_empty() {
            .diagnosis.notice {
                @if let Some(cause) = &view.cause {
                    p.cause { strong { "Cause: " } (text::cause(cause)) }
                    @if let Some(text) = &cause.text { code { (plain(text)) } }
                }
                @if !checks.is_empty() { p { strong { "First things to check" } } ul { @for check in checks { li { (check) } } } }
            }
        }
    }
}

fn signs(view: &PipelineView) -> Markup {
    html! {
        @if view.comparisons.iter().any(|table| table.verdict.is_trouble()) {
            .diagnosis.notice data-key="rows" {
                p { strong { "The rows are not the same at both ends" } }
                ul { @for line in comparisons::troubles(view) { li { (line) } } }
                p { code { (comparisons::listing_keys(view)) } " lists them for a repair." }
            }
        }
        @if !view.integrity.signs.is_empty() {
            .diagnosis.notice data-key="signs" {
                p { strong { "Records may be lost" } }
                ul { @for sign in &view.integrity.signs { li { (plain(&sign.summary())) ". " strong { (plain(&sign.remedy)) } } } }
                @if let Some(command) = text::acknowledging(view) { p { "Once that is dealt with, run " code { (command) } } }
            }
        }
    }
}

fn answers(view: &PipelineView, moment: Moment<'_>) -> Markup {
    let last_run = runs::at_rest(view);
    let has_verdict = view.bottleneck.verdict != Verdict::Unknown;
    html! {
        .answers {
            (committed(view))
            @if last_run.is_none() || view.lag.seconds.is_some() { (lag(view)) }
            @if last_run.is_none() || has_verdict { (bottleneck(view)) }
            @if let Some(run) = last_run { (runs::last_run(run, moment)) (runs::last_success(view, moment)) }
        }
    }
}

fn tables(view: &PipelineReport, moment: Moment<'_>) -> Markup {
    let mut named = vec![text::streams(view)];
    named.extend(sections::tables(view));
    let reads = text::progress(view, |share| Cell::Bar(share, "accent"));
    let is_long = named.iter().map(|table| table.rows.len()).chain([reads.rows.len()]).any(|rows| rows > SHORT_TABLE);
    html! {
        (table(text::nodes(view), moment))
        @if let (true, Moment::Live(_, wanted)) = (is_long, moment) {
            form role="search" {
                @let kept = Wanted { pipeline: Some(view.full_name()), search: None, skip: 0, ..wanted.clone() };
                @for (key, value) in kept.pairs() { input type="hidden" name=(key) value=(value); }
                (search_box(wanted, "Search streams and other long tables"))
                button { "Search" }
            }
        }
        @let urgent = in_trouble(view);
        @for section in named { (urgent_first(section, &urgent, moment)) }
        (table(reads, moment))
        (table(text::shares(view, Cell::Bar), moment))
        (table(text::phases(view), moment))
    }
}

/// The streams and the compared tables that need a look, by the names of their rows.
fn in_trouble(view: &PipelineView) -> BTreeSet<String> {
    let is_late = |stream: &StreamView| {
        let lag = stream.lag.seconds.filter(|_| stream.lag.quality != Quality::UpperBound);
        lag.zip(objective(view)).is_some_and(|(lag, objective)| lag > objective)
    };
    let stale = view.findings.iter().filter(|finding| finding.code == FindingCode::StreamStale.as_str());
    let stale: Vec<&str> = stale.map(|finding| finding.subject.as_str()).collect();
    let streams = view.live_streams().filter(|stream| {
        is_late(stream)
            || view.status.is_down() && stream.records.pending > Some(0)
            || stream.coverage.is_some_and(|coverage| coverage.has_lapsed())
            || stale.iter().any(|name| stream.is_named(name))
    });
    let compared = view.comparisons.iter().filter(|it| it.verdict.is_trouble()).map(|it| it.table.clone());
    streams.map(StreamView::full_name).chain(compared).map(|name| plain(&name).into_owned()).collect()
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

fn findings(view: &PipelineView) -> Markup {
    let notice = |finding: &Finding| {
        html! { p.notice { strong { (plain(&finding.code)) } " (" (plain(&finding.subject)) "): " (plain(&finding.message)) } }
    };
    let all: Vec<&Finding> = view.findings.iter().filter(|finding| !view.integrity.tells(finding)).collect();
    let (first, rest) = all.split_at(all.len().min(SHORT_TABLE));
    html! {
        @for finding in first { (notice(finding)) }
        @if !rest.is_empty() { details.findings { summary { (counted(rest.len() as u64, "more finding")) } @for finding in rest { (notice(finding)) } } }
    }
}

fn activity(view: &PipelineReport, moment: Moment<'_>) -> Markup {
    let words = |text: String| html! { (text) };
    let at = |time: Time| when(time, moment);
    let runs = view.runs.as_ref();
    let facts = [
        ("Errors", text::errors(view).map(|errors| html! { span.over { (errors) } })),
        ("Last event", view.last_event.map(at)),
        ("Last commit", view.last_commit.map(at)),
        ("Has all up to", view.committed_through.map(at)),
        ("Batches", text::batches(view).map(words)),
        ("Runs", runs.map(text::runs).filter(|counts| !counts.is_empty()).map(words)),
        ("This run", runs.and_then(|runs| runs.current.as_ref()).map(|current| runs::describe(current, moment))),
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

fn transitions(view: &PipelineView) -> Markup {
    let list = |changes: &[Transition]| {
        html! {
            ol.changes { @for change in changes.iter().rev() {
                li data-key=[change.time] {
                    @if let Some(time) = change.time.and_then(Time::wall) { time datetime=(time) { (time.format("%b %-d %T")) } }
                    span { (badge(change.status)) " " (plain(&change.reason)) }
                }
            } }
        }
    };
    let (earlier, newest) = view.transitions.split_at(view.transitions.len().saturating_sub(SHORT_TABLE));
    html! {
        @if !newest.is_empty() {
            section data-key="changes" {
                h3 { "Changes of status" }
                (list(newest))
                @if !earlier.is_empty() { details { summary { (counted(earlier.len() as u64, "earlier change")) } (list(earlier)) } }
            }
        }
    }
}
