//! What is wrong with the agent itself. It comes first, since it may make all that follows stale.

use lagline_core::words::{counted, duration};
use lagline_systems::util::terminal::plain;
use maud::{Markup, html};

use crate::export::View;
use crate::export::report::PeerReport;
use crate::export::text::story;
use crate::input::InputHealth;

const NAMES_SHOWN: usize = 5;

/// Inputs are named by their paths, which a `confined` caller has no business knowing.
pub(super) fn notices(agent: &View, confined: bool) -> Markup {
    let inputs = |is_troubled: fn(&InputHealth) -> bool| {
        let troubled: Vec<_> = agent.inputs.iter().filter(|input| is_troubled(input)).collect();
        (!troubled.is_empty()).then(|| describe(&troubled, confined))
    };
    html! {
        @if !agent.ready && agent.overdue().is_none() {
            (notice("Still replaying", "The agent is reading the input that waited at its start. Figures would be too low until then."))
        }
        @if let Some(late) = agent.overdue() {
            (notice("Stale", &format!("The agent has made no new report for {}, so it shows no pipelines. Check the disk of its state directory.", duration(late))))
        }
        @if let Some(inputs) = inputs(|input| !input.up) {
            (notice("Input down", &format!("The agent cannot read {inputs}, so pipelines may be missing or look silent.")))
        }
        @if let Some(inputs) = inputs(|input| input.gaps > 0) {
            (notice("Input lost", &format!("There were gaps in {inputs}, so counts may be short.")))
        }
        @if agent.store.is_some_and(|store| !store.writable) {
            (notice("State not writable", "The agent cannot save its state. Check the space and permissions of its state directory."))
        }
        @if agent.config_rejected {
            (notice("Config rejected", "The last good config is still in use. The agent's log says what is wrong with the new one."))
        }
    }
}

pub(super) fn peers(peers: &[PeerReport]) -> Markup {
    let absences: Vec<String> = peers.iter().filter(|peer| !peer.answered).map(story::absence).collect();
    let caveats: Vec<String> = peers.iter().filter_map(story::caveat).collect();
    let listing = |key: &str, title: String, lines: &[String]| {
        html! {
            @if !lines.is_empty() {
                details.notice data-key=(key) open[lines.len() <= NAMES_SHOWN] {
                    summary { strong { (title) } }
                    ul { @for line in lines { li { (line) } } }
                }
            }
        }
    };
    html! {
        (listing("absences", format!("{} did not answer, so pipelines may be missing or out of date.", counted(absences.len() as u64, "peer")), &absences))
        (listing("caveats", format!("{} gave an old or incomplete answer.", counted(caveats.len() as u64, "peer")), &caveats))
    }
}

/// `2 inputs (a, b)`.
fn describe(inputs: &[&InputHealth], confined: bool) -> String {
    let count = counted(inputs.len() as u64, "input");
    if confined {
        return count;
    }
    let names: Vec<_> = inputs.iter().take(NAMES_SHOWN).map(|input| plain(&input.name)).collect();
    format!("{count} ({}{})", names.join(", "), if inputs.len() > NAMES_SHOWN { ", …" } else { "" })
}

fn notice(title: &str, message: &str) -> Markup {
    html! { p.notice data-key=(title) { strong { (title) "." } " " (message) } }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::StoreHealth;

    #[test]
    fn each_trouble_has_a_notice() {
        let inputs = vec![InputHealth { name: "/logs".to_owned(), gaps: 1, ..InputHealth::default() }];
        let agent = View { inputs, store: Some(StoreHealth::default()), config_rejected: true, ..View::default() };
        assert_eq!(notices(&agent, false).0.matches("<p ").count(), 5);
        assert_eq!(notices(&View { ready: true, ..View::default() }, false).0, "");
    }
}
