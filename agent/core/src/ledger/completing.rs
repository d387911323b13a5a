//! What a run that completes shows of its streams' freshness.

use super::Ledger;
use super::coverage::CompletedRun;
use super::streams::StreamIndex;
use crate::types::time::Time;

/// How a run that has completed left things.
#[derive(Clone, Copy)]
pub(super) struct Completion {
    pub at: Time,
    /// What it had pending counts as committed.
    pub commits_pending: bool,
    /// Its source is not known to have stopped early.
    pub has_read_all: bool,
}

impl Ledger {
    /// Call it before the run is closed.
    pub(super) fn note_coverage(&mut self, run: usize, Completion { at, commits_pending, has_read_all }: Completion) {
        let (is_part, run) = (self.enclosing(run).is_some(), &self.runs[run]);
        let start = if has_read_all { run.earliest_start } else { Time::UNKNOWN };
        let through = |pending: u64| if commits_pending || pending == 0 { start } else { Time::UNKNOWN };
        let completed = CompletedRun { ordinal: self.completed.ordinal + 1, through: start, end: at };
        // A job that declares no start has no run in which to keep what it writes.
        let written =
            self.streams.iter().filter(|(_, it)| run.started_by.is_none() && it.last_commit > self.completed.end);
        let written: Vec<StreamIndex> = written.map(|(stream, _)| stream).collect();
        for stream in written.iter().chain(&run.announced).chain(run.lanes.keys()) {
            let lane = run.lanes.get(stream);
            let is_counted = run.has_totals || lane.is_some_and(|lane| lane.emitted == 0 || lane.commits_hidden);
            let through = through(lane.map_or(0, |lane| lane.pending));
            let coverage = &mut self.streams[*stream].coverage;
            coverage.note(CompletedRun { through, ..completed }, is_counted || run.announced.contains(stream));
        }
        if !is_part {
            let through = through(run.lanes.values().map(|lane| lane.pending).max().unwrap_or(0));
            self.completed = CompletedRun { through: self.completed.through.max(through), ..completed };
        }
    }
}
