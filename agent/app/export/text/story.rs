//! What comes before the pipelines: the peers that are missing from the report, and the incidents.

use console::style;
use lagline_core::words::{counted, duration, grouped};
use lagline_core::{Incident, Time};
use lagline_systems::util::terminal::plain;

use super::{cause, spaced, status_style};
use crate::export::report::{self, PeerReport, PipelineReport};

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

/// `2026-12-25 15:21:21 to 15:28:05 UTC (6m 44s)`.
pub fn period(incident: &Incident) -> String {
    let start = incident.start.format("%F %T");
    let Some(end) = incident.recovered else { return format!("since {start} UTC, and not over") };
    let day = |time: Time| time.format("%F");
    let until = end.format(if day(end) == day(incident.start) { "%T" } else { "%F %T" });
    let unsure = if incident.end.is_none() { "; the recovery has yet to hold for a minute" } else { "" };
    format!("{start} to {until} UTC ({}{unsure})", duration(incident.length(end)))
}

/// An error in a pipeline that went on working is seldom why it was slow.
pub fn cause_label(incident: &Incident) -> &'static str {
    if incident.status.is_down() { "Cause" } else { "Error along the way" }
}
