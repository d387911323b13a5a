//! What comes before the pipelines: the peers that are missing from the report, the incidents and the spells.

use console::style;
use lagline_core::words::{counted, duration, grouped};
use lagline_core::{Cause, Incident, Spell, SpellOutcome, Time};
use lagline_systems::util::terminal::plain;

use super::{cause, spaced, status_style};
use crate::export::report::{self, PeerReport, PipelineReport};

const NOT_RECOVERED: &str = "; it stopped, and had not recovered";

pub(super) fn peers(peers: &[PeerReport]) -> String {
    let missing: Vec<_> = peers.iter().filter(|peer| !peer.answered).collect();
    let mut text = match missing.len() {
        _ if peers.is_empty() => String::new(),
        0 => format!("{}\n", style(format!("{} answered.", counted(peers.len() as u64, "peer"))).dim()),
        count => format!("{}\n", style(format!("{} did not answer:", counted(count as u64, "peer"))).red().bold()),
    };
    text.extend(missing.into_iter().map(|peer| format!("  {}\n", absence(peer))));
    text.extend(peers.iter().filter_map(caveat).map(|caveat| format!("{} {caveat}\n", style("!").yellow().bold())));
    text
}

/// `node-a (http://10.0.0.1:9788): connection refused; it last answered at 2026-12-25 15:22:02 UTC`.
pub fn absence(peer: &PeerReport) -> String {
    let mut text = plain(&peer.node).into_owned();
    text.extend(
        peer.address.iter().filter(|address| !address.ends_with(&peer.node)).map(|it| format!(" ({})", plain(it))),
    );
    text.extend(peer.error.as_deref().map(|error| format!(": {}", plain(error))));
    text.extend(peer.last_answer.map(|time| format!("; it last answered at {}", time.format("%F %T UTC"))));
    text
}

/// What is missing from the answer of a peer that did answer.
pub fn caveat(peer: &PeerReport) -> Option<String> {
    let node = plain(&peer.node);
    match peer.inputs_down {
        _ if !peer.answered => None,
        _ if peer.late => Some(format!(
            "{node} is slow to answer, so its figures are those of {}",
            peer.last_answer?.format("%T UTC")
        )),
        0 => peer
            .brief
            .then(|| format!("{node}: its streams and older incidents are left out, past cluster.memory_bytes")),
        down => Some(format!("{node} cannot read {}", counted(down, "input"))),
    }
}

pub(super) fn incidents(pipelines: &[&PipelineReport], most: usize) -> String {
    let all = report::incidents(pipelines);
    if all.is_empty() {
        return String::new();
    }
    let entry = |(view, incident): &(&PipelineReport, &Incident)| {
        let status = status_style(incident.status).apply_to(spaced(incident.status.as_str()));
        let mut text = format!("  {}  {status}  {}\n", style(plain(&view.full_name())).bold(), period(incident));
        text += &format!("    {}\n", plain(&incident.summary));
        if let Some(found) = &incident.cause {
            text += &format!("    {}\n", style(format!("{}: {}", cause_label(incident), cause(found))).dim());
            text.extend(found.text.as_deref().map(|said| format!("    {}\n", style(plain(said)).dim())));
        }
        text
    };
    let (earlier, shown) = all.split_at(all.len().saturating_sub(most));
    let rest =
        (!earlier.is_empty()).then(|| format!("  {} earlier; --json lists them all\n", grouped(earlier.len() as u64)));
    let title = format!("{}\n", style("Incidents").bold().underlined());
    [title].into_iter().chain(rest).chain(shown.iter().map(entry)).collect()
}

/// The newest short spells, up to `most`.
pub(super) fn spells(pipelines: &[&PipelineReport], most: usize) -> String {
    let all = spells_of(pipelines);
    if all.is_empty() {
        return String::new();
    }
    let entry = |(view, spell): &(&PipelineReport, &Spell)| {
        let (name, label) = (style(plain(&view.full_name()).into_owned()).bold(), style(spell_label(spell)).yellow());
        let mut text = format!("  {name}  {label}  {}\n    {}\n", spell_period(spell), plain(&spell.summary));
        text.extend(
            first_error(spell).map(|it| format!("    {}\n", style(format!("First error: {}", cause(it))).dim())),
        );
        text
    };
    let (earlier, shown) = all.split_at(all.len().saturating_sub(most));
    let rest = match earlier.len() {
        0 => forgotten_spells(pipelines).map(|note| format!("  {note}\n")),
        count => Some(format!("  {} earlier; --json lists them all\n", grouped(count as u64))),
    };
    let title = format!("{}\n", style("Short spells, which page nobody").bold().underlined());
    [title].into_iter().chain(rest).chain(shown.iter().map(entry)).collect()
}

/// Oldest first.
pub fn spells_of<'a>(pipelines: &[&'a PipelineReport]) -> Vec<(&'a PipelineReport, &'a Spell)> {
    let of_each = pipelines.iter().flat_map(|view| view.view.spells.iter().map(move |spell| (*view, &**spell)));
    let mut all: Vec<_> = of_each.collect();
    all.sort_by_key(|(_, spell)| spell.start);
    all
}

pub fn forgotten_spells(pipelines: &[&PipelineReport]) -> Option<String> {
    let count = pipelines.iter().map(|view| view.spells_forgotten).fold(0, u64::saturating_add);
    (count > 0).then(|| format!("{} came before these. Each pipeline keeps its newest 50.", counted(count, "spell")))
}

/// `freeze, storage`.
pub fn spell_label(spell: &Spell) -> String {
    format!("{}, {}", spell.kind.as_str(), spell.side.map_or("side unknown".to_owned(), |side| side.to_string()))
}

pub fn first_error(spell: &Spell) -> Option<&Cause> {
    spell.cause.as_ref().filter(|cause| spell.errors > 0 && cause.side == spell.side && !cause.is_shutdown())
}

pub fn spell_period(spell: &Spell) -> String {
    let note = match spell.outcome {
        SpellOutcome::Stopped => NOT_RECOVERED,
        SpellOutcome::Open => "; it was not seen to recover",
        SpellOutcome::Recovered | SpellOutcome::Standby => "",
    };
    stretch(spell.start, spell.end, note)
}

/// `2026-12-25 15:21:21 to 15:28:05 UTC (6m 44s)`.
pub fn period(incident: &Incident) -> String {
    let note = match incident.end {
        _ if incident.stopped => NOT_RECOVERED,
        _ if incident.departed => "; it left the node, and was not seen to recover",
        None => "; the recovery has yet to hold for a minute",
        Some(_) => "",
    };
    stretch(incident.start, incident.recovered, note)
}

fn stretch(start: Time, end: Option<Time>, note: &str) -> String {
    let from = start.format("%F %T");
    let Some(end) = end else { return format!("since {from} UTC, and not over") };
    let day = |time: Time| time.format("%F");
    let until = end.format(if day(end) == day(start) { "%T" } else { "%F %T" });
    format!("{from} to {until} UTC ({}{note})", duration(end.elapsed(start)))
}

/// An error in a pipeline that went on working is seldom why it was slow.
pub fn cause_label(incident: &Incident) -> &'static str {
    if incident.status.is_down() { "Cause" } else { "Error along the way" }
}
