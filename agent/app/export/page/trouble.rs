//! What is wrong with the agent itself. It comes first, since it may make all that follows stale.

use lagline_core::words::{counted, duration};
use lagline_systems::util::terminal::plain;
use maud::{Markup, html};

use crate::export::View;
use crate::export::report::{InputReport, PeerReport, Report};
use crate::export::text::story;
use crate::input::InputHealth;

const NAMES_SHOWN: usize = 5;

/// Inputs are named by their paths. A `confined` caller is told only of those that its `report` has.
pub(super) fn notices(agent: &View, report: &Report, confined: bool) -> Markup {
    let inputs = |is_troubled: &dyn Fn(&InputHealth) -> bool| {
        let troubled: Vec<_> = agent.inputs.iter().filter(|input| is_troubled(input)).collect();
        (!troubled.is_empty()).then(|| describe(&troubled, confined))
    };
    let down: Vec<String> = report.inputs.iter().filter(|input| !input.up).map(failure).collect();
    let title =
        if down.len() > 1 { format!("{} down", counted(down.len() as u64, "input")) } else { "Input down".to_owned() };
    html! {
        @if !agent.ready && agent.overdue().is_none() {
            (notice("Still replaying", "The agent is reading the input that waited at its start. Figures would be too low until then."))
        }
        @if let Some(late) = agent.overdue() {
            (notice("Stale", &format!("The agent has made no new report for {}, so it shows no pipelines. Check the disk of its state directory.", duration(late))))
        }
        (listing("inputs", format!("{title}, so pipelines may be missing or look silent."), &down))
        @if let Some(inputs) = inputs(&|input| !input.up && !report.inputs.iter().any(|told| told.name == input.name)) {
            (notice("Input down", &format!("The agent cannot read {inputs}, so pipelines may be missing or look silent.")))
        }
        @if let Some(inputs) = inputs(&|input| input.gaps > 0) {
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

/// `postgres:db1:5432 on node-a: the connection was refused`.
fn failure(input: &InputReport) -> String {
    let mut text = plain(&input.name).into_owned();
    text.extend(input.node.as_deref().map(|node| format!(" on {}", plain(node))));
    text.extend(input.reason.as_deref().map(|reason| format!(": {}", plain(reason))));
    text
}

fn listing(key: &str, title: String, lines: &[String]) -> Markup {
    html! {
        @if !lines.is_empty() {
            details.notice data-key=(key) open[lines.len() <= NAMES_SHOWN] {
                summary { strong { (title) } }
                ul { @for line in lines { li { (line) } } }
            }
        }
    }
}

pub(super) fn peers(Report { peers, inputs, .. }: &Report) -> Markup {
    let absences: Vec<String> = peers.iter().filter(|peer| !peer.answered).map(story::absence).collect();
    // Inputs that are listed by name need not be counted as well.
    let caveat = |peer: &PeerReport| match inputs.iter().any(|input| input.node.as_ref() == Some(&peer.node)) {
        true => story::caveat(&PeerReport { inputs_down: 0, ..peer.clone() }),
        false => story::caveat(peer),
    };
    let caveats: Vec<String> = peers.iter().filter_map(caveat).collect();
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
        assert_eq!(notices(&agent, &Report::default(), false).0.matches("<p ").count(), 5);
        assert_eq!(notices(&View { ready: true, ..View::default() }, &Report::default(), false).0, "");
    }
}
