//! Short spells: the errors, freezes and restarts that were no incident.

use lagline_core::Spell;
use lagline_core::words::counted;
use lagline_systems::util::terminal::plain;
use maud::{Markup, html};

use super::Moment;
use super::parts::{link, slug, zoom};
use crate::export::report::PipelineReport;
use crate::export::text::{self, story};

const NEWEST_OF_PIPELINE: usize = 3;

/// All of a saved log's, in the order in which they happened.
pub(super) fn account(pipelines: &[&PipelineReport]) -> Markup {
    let all = story::spells_of(pipelines);
    html! {
        @if !all.is_empty() {
            section.card id="spells" {
                h2 { "Short spells" }
                p.aside { "Errors, freezes and restarts that made no incident, and so page nobody. " (story::forgotten_spells(pipelines).unwrap_or_default()) }
                (list(&all, pipelines.len() > 1, Moment::Saved))
            }
        }
    }
}

pub(super) fn of_pipeline(view: &PipelineReport, moment: Moment<'_>) -> Markup {
    let all: Vec<_> = story::spells_of(&[view]).into_iter().rev().collect();
    let (newest, earlier) = all.split_at(all.len().min(NEWEST_OF_PIPELINE));
    html! {
        @if !all.is_empty() {
            section id="spells" {
                h3 { "Short spells, which page nobody" }
                (list(newest, false, moment))
                @if !earlier.is_empty() { details { summary { (counted(earlier.len() as u64, "earlier spell")) } (list(earlier, false, moment)) } }
            }
        }
    }
}

fn list(spells: &[(&PipelineReport, &Spell)], names_pipelines: bool, moment: Moment<'_>) -> Markup {
    html! {
        ol.incidents { @for (view, spell) in spells {
            li.incident.spell.ongoing[spell.end.is_none()] data-key={ (slug(view)) "@" (spell.start) } {
                p.name {
                    span.badge { (story::spell_label(spell)) }
                    @if names_pipelines { a href=(link(view, moment)) { (plain(&view.full_name())) } }
                    small { (story::spell_period(spell)) }
                    (zoom(view, spell.start, spell.end, moment))
                }
                p.summary { (plain(&spell.summary)) }
                @if let Some(cause) = story::first_error(spell) { p.aside { "First error: " (text::cause(cause)) } }
            }
        } }
    }
}
