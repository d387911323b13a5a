//! Incidents: what happened, when, and why.

use lagline_core::Incident;
use lagline_core::words::{counted, grouped};
use lagline_systems::util::terminal::plain;
use maud::{Markup, html};

use super::Moment;
use super::address::Wanted;
use super::parts::{ago, badge, filters, last_word, link, slug, zoom};
use super::table::page_of;
use crate::export::report::{self, PipelineReport};
use crate::export::text::{self, story};

const NEWEST_OF_FLEET: usize = 5;
const NEWEST_OF_PIPELINE: usize = 3;

type Listed<'a> = (&'a PipelineReport, &'a Incident);

/// All of a saved log's, in the order in which they happened.
pub(super) fn account(pipelines: &[&PipelineReport], title: &str) -> Markup {
    let mut all = report::incidents(pipelines);
    all.sort_by_key(|(_, incident)| incident.start);
    let forgotten: u64 =
        pipelines.iter().map(|view| view.incidents_total.saturating_sub(view.incidents.len() as u64)).sum();
    html! {
        section.card id="incidents" {
            h1 { (title) }
            @if all.is_empty() {
                p { "No pipeline was seen to be stalled, silent, failed or over its objective. Input without times of day shows none." }
            }
            @if forgotten > 0 { p.aside { (counted(forgotten, "earlier incident")) " came before these. Each pipeline keeps its newest 100." } }
            (list(&all, true, Moment::Saved))
        }
    }
}

fn newest_first<'a>(pipelines: &[&'a PipelineReport], wanted: &Wanted) -> Vec<Listed<'a>> {
    let admitted: Vec<_> = pipelines.iter().copied().filter(|view| wanted.admits(view)).collect();
    let all = report::incidents(&admitted).into_iter().rev();
    all.filter(|(_, incident)| wanted.admits_status(incident.status)).collect()
}

pub(super) fn newest(pipelines: &[&PipelineReport], wanted: &Wanted, moment: Moment<'_>) -> Markup {
    let all = newest_first(pipelines, wanted);
    let everything = Wanted { lists_incidents: true, skip: 0, ..wanted.clone() };
    html! {
        @if !all.is_empty() {
            section.card id="incidents" {
                h2 { "Latest incidents" }
                (list(&all[..all.len().min(NEWEST_OF_FLEET)], true, moment))
                @if all.len() > NEWEST_OF_FLEET { nav { a href=(everything.link()) { "All " (grouped(all.len() as u64)) " incidents" } } }
            }
        }
    }
}

pub(super) fn log(pipelines: &[&PipelineReport], wanted: &Wanted, moment: Moment<'_>) -> Markup {
    let all = newest_first(pipelines, wanted);
    let (rows, pager) = page_of(all.len(), moment);
    html! {
        nav { a href="?" { "← All pipelines" } }
        section.card id="incidents" {
            h1 { (counted(all.len() as u64, "incident")) }
            (filters(pipelines, wanted))
            (list(&all[rows], true, moment))
            (pager)
        }
    }
}

pub(super) fn of_pipeline(view: &PipelineReport, moment: Moment<'_>) -> Markup {
    let all: Vec<_> = report::incidents(&[view]).into_iter().rev().collect();
    let (newest, earlier) = all.split_at(all.len().min(NEWEST_OF_PIPELINE));
    html! {
        @if !all.is_empty() {
            section id="incidents" {
                h3 { "Incidents" }
                (list(newest, false, moment))
                @if !earlier.is_empty() { details { summary { (counted(earlier.len() as u64, "earlier incident")) } (list(earlier, false, moment)) } }
            }
        }
    }
}

fn list(incidents: &[Listed<'_>], names_pipelines: bool, moment: Moment<'_>) -> Markup {
    html! {
        ol.incidents { @for (view, incident) in incidents {
            li.incident.(incident.status).ongoing[incident.recovered.is_none()] data-key={ (slug(view)) "@" (incident.start) } {
                p.name {
                    (badge(incident.status))
                    @if names_pipelines { a href=(link(view, moment)) { (plain(&view.full_name())) } }
                    small { (story::period(incident)) }
                    (zoom(view, incident.start, incident.recovered, moment))
                }
                p.summary {
                    @if let (Some((node, then)), Moment::Live(now, _), None) = (last_word(view), moment, incident.recovered) {
                        strong { "When " (node) " last answered, " (ago(then, now)) ": " }
                    }
                    (plain(&incident.summary))
                }
                @if let Some(cause) = &incident.cause {
                    p.aside { (story::cause_label(incident)) ": " (text::cause(cause)) }
                    @if let Some(said) = &cause.text { code { (plain(said)) } }
                }
            }
        } }
    }
}
