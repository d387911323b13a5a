//! The status page: one self-contained document, for a running agent or a saved log. It can be read without its script.

mod address;
mod chart;
mod document;
mod fleet;
mod incidents;
mod parts;
mod pipeline;
mod runs;
mod signposts;
mod spells;
mod table;
mod trouble;

use lagline_core::Time;
use lagline_core::words::counted;
use lagline_systems::util::terminal::plain;
use maud::{Markup, html};

pub use self::address::Wanted;
pub use self::document::POLICY;
use self::document::{Frame, document};
pub use self::signposts::lost;
use crate::export::View;
use crate::export::report::{PipelineReport, Report};

/// What keeps a live page small, whatever the size of the fleet.
const ROWS: usize = 100;

#[derive(Clone, Copy)]
enum Moment<'a> {
    Live(Time, &'a Wanted),
    /// A file is read at any later time, so it never says how long ago something was. It leaves nothing out.
    Saved,
}

/// How well the address matched.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Found,
    Misspelt,
    Missing,
}

/// `report` is the part that a caller confined to `namespace` may see.
pub fn live(report: &Report, agent: &View, namespace: Option<&str>, wanted: &Wanted, now: Time) -> (Fit, String) {
    let moment = Moment::Live(now, wanted);
    let all = worst_first(report);
    let (fit, title, body) = match wanted.pipeline.as_deref() {
        _ if agent.overdue().is_some() => (Fit::Found, "Stale".to_owned(), html! {}),
        _ if !agent.ready => (Fit::Found, "Starting".to_owned(), html! {}),
        Some(name) => named(&all, name, moment),
        None if all.is_empty() => (Fit::Found, fleet::headline(&all), signposts::empty(namespace)),
        None if wanted.lists_incidents => (Fit::Found, "Incidents".to_owned(), incidents::log(&all, wanted, moment)),
        None => (Fit::Found, fleet::headline(&all), overview(&all, wanted, moment)),
    };
    let frame = Frame::Live {
        now,
        is_starting: !agent.ready,
        overdue: agent.overdue(),
        agents: report.peers.iter().filter(|peer| peer.answered).count(),
    };
    let body = html! {
        (trouble::notices(agent, report, namespace.is_some()))
        (trouble::peers(report))
        @for mistake in &wanted.mistakes { p.notice { strong { "Part of the address was ignored." } " " (plain(mistake)) } }
        (body)
    };
    let fit = if fit == Fit::Found && !wanted.mistakes.is_empty() { Fit::Misspelt } else { fit };
    (fit, document(&title, frame, (agent.ready && namespace.is_none()).then_some(report.input), body))
}

pub fn saved(report: &Report) -> String {
    let pipelines = worst_first(report);
    let title = match pipelines.iter().map(|view| view.incidents.len() as u64).sum() {
        0 => "No incidents".to_owned(),
        count => counted(count, "incident"),
    };
    let body = html! {
        (incidents::account(&pipelines, &title))
        (spells::account(&pipelines))
        @if pipelines.len() > 1 { (fleet::section(&pipelines, Moment::Saved)) }
        @for view in &pipelines { (pipeline::card(view, Moment::Saved)) }
    };
    let title = match pipelines.iter().map(|view| view.spells.len() as u64).sum() {
        0 => title,
        count => format!("{title}, {}", counted(count, "short spell")),
    };
    document(&title, Frame::Saved, Some(report.input), body)
}

/// Pipelines of one status keep the order of their names.
fn worst_first(report: &Report) -> Vec<&PipelineReport> {
    let mut pipelines: Vec<&PipelineReport> = report.pipelines.iter().map(AsRef::as_ref).collect();
    super::attention::sort(&mut pipelines);
    pipelines
}

fn overview(all: &[&PipelineReport], wanted: &Wanted, moment: Moment<'_>) -> Markup {
    match all {
        [only] if wanted.status.is_none() && wanted.namespace.is_none() => pipeline::card(only, moment),
        _ => html! { (fleet::section(all, moment)) (incidents::newest(all, wanted, moment)) },
    }
}

/// A name without its namespace will do, unless several pipelines have it.
fn named(all: &[&PipelineReport], name: &str, moment: Moment<'_>) -> (Fit, String, Markup) {
    let exact = all.iter().copied().find(|view| view.full_name() == name);
    let bare: Vec<&PipelineReport> = all.iter().copied().filter(|view| view.name == name).collect();
    let (fit, title, body) = match (exact, &bare[..]) {
        (Some(view), _) | (None, &[view]) => (
            Fit::Found,
            format!("{} · {}", fleet::worst_word(view), plain(&view.full_name())),
            pipeline::card(view, moment),
        ),
        (None, []) => (Fit::Missing, "No such pipeline".to_owned(), signposts::missing(name, all, moment)),
        (None, several) => (Fit::Found, plain(name).into_owned(), signposts::ambiguous(name, several, moment)),
    };
    (fit, title, html! { nav { a href="?" { "← All pipelines" } } (body) })
}
