//! The pages that have nothing to show, and say where to go instead.

use lagline_systems::util::terminal::plain;
use maud::{Markup, html};
use percent_encoding::percent_decode_str;

use super::address::Wanted;
use super::document::{Frame, document};
use super::parts::{badge, link};
use super::{Moment, ROWS};
use crate::export::report::PipelineReport;

const SUGGESTIONS: usize = 5;
/// From 0 to 1. Names that are less alike are no slip of the pen.
const ALIKE: f64 = 0.6;

pub(super) fn empty(namespace: Option<&str>) -> Markup {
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

pub(super) fn missing(name: &str, all: &[&PipelineReport], moment: Moment<'_>) -> Markup {
    let asked = lagline_core::shortened(name).to_lowercase();
    let likeness = |known: &str| match known.to_lowercase() {
        known if known.contains(&asked) => 1.0,
        known => strsim::normalized_damerau_levenshtein(&asked, &known),
    };
    let mut alike: Vec<_> =
        all.iter().map(|view| (likeness(&view.name).max(likeness(&view.full_name())), *view)).collect();
    alike.retain(|(likeness, _)| *likeness >= ALIKE);
    alike.sort_by(|a, b| b.0.total_cmp(&a.0));
    let alike: Vec<_> = alike.into_iter().take(SUGGESTIONS).map(|(_, view)| view).collect();
    html! {
        section.card.empty {
            h1 { "No such pipeline" }
            p { code { (plain(name)) } " has not been seen, has been retired, or is outside your token's namespace." }
            @if !alike.is_empty() { p { "Did you mean:" } (choices(&alike, moment)) }
        }
    }
}

pub(super) fn ambiguous(name: &str, pipelines: &[&PipelineReport], moment: Moment<'_>) -> Markup {
    let search = Wanted { search: Some(name.to_owned()), ..Wanted::default() };
    html! {
        section.card.empty {
            h1 { "Several namespaces have a pipeline called " (plain(name)) }
            (choices(&pipelines[..pipelines.len().min(ROWS)], moment))
            @if pipelines.len() > ROWS { nav { a href=(search.link()) { "List them all" } } }
        }
    }
}

fn choices(pipelines: &[&PipelineReport], moment: Moment<'_>) -> Markup {
    html! {
        ul.choices { @for view in pipelines {
            li.name { (badge(view.status)) " " a href=(link(view, moment)) { (plain(&view.full_name())) } }
        } }
    }
}

/// For a path that is no route. It may be a pipeline's name.
pub fn lost(path: &str) -> String {
    let root = format!("./{}", "../".repeat(path.matches('/').count().saturating_sub(1)));
    let last =
        percent_decode_str(path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()).decode_utf8_lossy();
    let guess = Wanted { pipeline: Some(last.to_string()), ..Wanted::default() };
    let body = html! {
        section.card.empty {
            h1 { "No such page" }
            p { "The agent has nothing at " code { (plain(path)) } "." }
            nav {
                a href=(root) { "All pipelines" }
                a href={ (root) (guess.link()) } { "Look for a pipeline called " (plain(&last)) }
                a href={ (root) "metrics" } { "Metrics" }
            }
        }
    };
    document("No such page", Frame::Plain, None, body)
}
