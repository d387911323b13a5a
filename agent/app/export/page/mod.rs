//! The status page: one self-contained document with no script, for a running agent or a saved log.

mod chart;
mod document;
mod fleet;
mod parts;
mod pipeline;
mod trouble;

use lagline_core::Time;
use lagline_core::words::counted;
use maud::{Markup, html};
use serde::Deserialize;

pub use self::document::POLICY;
use self::document::document;
use crate::export::View;
use crate::export::report::{PipelineReport, Report};
use crate::util::terminal::plain;

/// What keeps a page small, whatever the size of the fleet.
const FLEET_ROWS: usize = 100;
const LIVE_DETAILS: usize = 3;
const SAVED_DETAILS: usize = 20;
const BRIEF_ROWS: usize = 8;
const FULL_ROWS: usize = 100;

#[derive(Clone, Copy)]
enum Moment {
    Live(Time),
    /// A file is read at any later time, so it never says how long ago something was.
    Saved,
}

/// The query of the page's address.
#[derive(Deserialize)]
pub struct Wanted {
    pipeline: Option<String>,
    /// How many of the fleet's rows to pass over.
    #[serde(default)]
    skip: usize,
}

/// The page that says that there is no such pipeline.
pub struct NotFound(pub String);

/// `report` is the part of `agent`'s report that a caller confined to `namespace` may see.
pub fn live(
    report: &Report,
    agent: &View,
    namespace: Option<&str>,
    wanted: &Wanted,
    now: Time,
) -> Result<String, NotFound> {
    let moment = Moment::Live(now);
    let page = |title: &str, body: Markup| {
        let counts = (agent.ready && namespace.is_none()).then_some(report.input);
        document(title, moment, counts, html! { (trouble::notices(agent, namespace.is_some())) (body) })
    };
    if !agent.ready {
        return Ok(page("Starting", html! {}));
    }
    let Some(name) = &wanted.pipeline else {
        let pipelines = worst_first(report);
        let body = if pipelines.is_empty() { empty(namespace) } else { overview(&pipelines, wanted.skip, moment) };
        return Ok(page(&fleet::headline(&pipelines), body));
    };
    let back = html! { nav { a href="?" { "← All pipelines" } } };
    match report.pipelines.iter().find(|view| view.full_name() == *name) {
        Some(view) => Ok(page(&plain(name), html! { (back) (pipeline::card(view, moment, FULL_ROWS)) })),
        None => Err(NotFound(page("No such pipeline", html! { (back) (missing(name)) }))),
    }
}

pub fn saved(report: &Report) -> String {
    let pipelines = worst_first(report);
    document(&fleet::headline(&pipelines), Moment::Saved, Some(report.input), overview(&pipelines, 0, Moment::Saved))
}

/// Pipelines of one status keep the order of their names, so that rows stay put between refreshes.
fn worst_first(report: &Report) -> Vec<&PipelineReport> {
    let mut pipelines: Vec<_> = report.pipelines.iter().collect();
    pipelines.sort_by_key(|view| view.status);
    pipelines
}

/// The fleet, and the worst of it in detail.
fn overview(pipelines: &[&PipelineReport], skip: usize, moment: Moment) -> Markup {
    if let [only] = pipelines {
        return pipeline::card(only, moment, FULL_ROWS);
    }
    let (details, rows) = match moment {
        Moment::Live(_) => (LIVE_DETAILS, BRIEF_ROWS),
        Moment::Saved => (SAVED_DETAILS, FULL_ROWS),
    };
    // A link may outlive the rows that it led to.
    let skip = if skip < pipelines.len() { skip } else { 0 };
    html! {
        (fleet::section(pipelines, skip, moment))
        @for view in pipelines.iter().skip(skip).take(details) { (pipeline::card(view, moment, rows)) }
        @if pipelines.len() > details {
            p.aside { "Detail is shown for the first " (counted(details as u64, "pipeline")) " of the list." }
        }
    }
}

fn empty(namespace: Option<&str>) -> Markup {
    html! {
        section.card.empty {
            h1 { "No pipelines yet" @if let Some(namespace) = namespace { " in " (plain(namespace)) } }
            p { "A pipeline appears here with the first line of it that lagline recognises. Follow a log:" }
            pre { "lagline run '/var/log/powersync/*.log'" }
            p { "Or watch a job:" }
            pre { "lagline exec --pipeline orders -- meltano run tap-postgres target-postgres" }
            p { "Any program can post events to " code { "api/v1/events" } ". " code { "lagline demo" } " shows a live example." }
        }
    }
}

fn missing(name: &str) -> Markup {
    html! {
        section.card.empty {
            h1 { "No such pipeline" }
            p { code { (plain(name)) } " has not been seen, has been retired, or is outside your token's namespace." }
        }
    }
}
