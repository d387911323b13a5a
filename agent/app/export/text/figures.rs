//! The tables that the terminal and the status page both show of a pipeline, without styling.

use lagline_core::view::{PipelineView, ProgressView};
use lagline_core::words::{grouped, seconds};
use lagline_core::{ReadState, Work};
use lagline_systems::show::{Table, UNKNOWN, lag_or_unknown};
use lagline_systems::util::terminal::plain;

use super::phrases::spaced;
use crate::export::report::{NodeReport, PipelineReport};

/// The agents of a cluster that its figures come from, if there are several.
pub fn nodes(view: &PipelineReport) -> Table {
    let row = |node: &NodeReport| {
        let roles = [
            (node.gives_status, "gives the status"),
            (node.gives_lag, "gives the lag"),
            (node.departed, "its pod has left"),
            (!node.answered, "does not answer, so this is its last word"),
        ];
        vec![
            plain(&node.node).into_owned(),
            spaced(node.status.as_str()),
            lag_or_unknown(node.lag_seconds, node.lag_quality),
            node.committed.map_or(UNKNOWN.to_owned(), grouped),
            roles.iter().filter(|(holds, _)| *holds).map(|(_, role)| *role).collect::<Vec<_>>().join(", "),
        ]
    };
    Table {
        headings: &["Node", "Says", "Lag>", "Committed>", ""],
        rows: view.nodes.iter().filter(|_| view.nodes.len() > 1).map(row).collect(),
    }
}

/// What the verdict rests on. `bar` draws a kind of work's share of the busy time.
pub fn shares<Cell: From<String>>(view: &PipelineView, bar: impl Fn(f64, &'static str) -> Cell) -> Table<Cell> {
    let row = |work: &'static str| {
        let share = *view.bottleneck.shares.get(work)?;
        Some(vec![work.to_owned().into(), format!("{:.0}%", 100.0 * share).into(), bar(share, work)])
    };
    let rows = ["source", "cpu", "other", "storage"].into_iter().filter_map(row).collect();
    Table { headings: &["Busy time in the verdict", "Share>", ""], rows }
}

/// Totals since the pipeline was first seen, as the system reported them.
pub fn phases(view: &PipelineView) -> Table {
    let mut phases: Vec<_> = view.phase_seconds.iter().collect();
    phases.sort_by_key(|(phase, _)| Work::of(phase));
    let row = |(phase, time): (&String, &f64)| {
        let note = if Work::of(phase) == Work::Waiting { "includes idle waiting" } else { "" };
        vec![plain(phase).into_owned(), seconds(*time), note.to_owned()]
    };
    Table { headings: &["Phase", "Total time>", ""], rows: phases.into_iter().map(row).collect() }
}

/// `bar` draws the share that has been read.
pub fn progress<Cell: From<String>>(view: &PipelineView, bar: impl Fn(f64) -> Cell) -> Table<Cell> {
    // Beside the streams' own counts, only an estimate or an unfinished read is news.
    let is_news = |read: &&ProgressView| {
        read.estimate.is_some() || read.name.is_some() && read.status != Some(ReadState::Complete)
    };
    let mut reads: Vec<_> = view.progress.iter().filter(|read| view.streams.is_empty() || is_news(read)).collect();
    reads.sort_by_key(|read| read.status == Some(ReadState::Complete));
    let row = |read: &ProgressView| {
        let share = read
            .done
            .zip(read.estimate.filter(|estimate| *estimate > 0))
            .map(|(done, estimate)| done as f64 / estimate as f64);
        let cells = [
            plain(&read.full_name()).into_owned(),
            read.done.map_or(UNKNOWN.to_owned(), grouped),
            read.estimate.map_or(UNKNOWN.to_owned(), |estimate| format!("~{}", grouped(estimate))),
            read.status.map_or(String::new(), |status| spaced(status.as_str())),
        ];
        let bar = share.filter(|_| read.status != Some(ReadState::Complete)).map_or(String::new().into(), &bar);
        cells.into_iter().map(Cell::from).chain([bar]).collect()
    };
    Table { headings: &["Reading", "Read>", "Estimate>", "", ""], rows: reads.into_iter().map(row).collect() }
}
