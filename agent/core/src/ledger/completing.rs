//! What a run that completes shows of its streams' freshness.

use super::Ledger;
use super::coverage::CompletedRun;
use super::run::Run;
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
    pub(super) fn note_coverage(&mut self, run: usize, completion: Completion) {
        match self.enclosing(run) {
            Some(outer) => self.hand_to(outer, run, completion),
            None => self.cover(run, completion),
        }
    }

    /// A step that has completed proves nothing until its whole job has.
    fn hand_to(&mut self, outer: usize, part: usize, completion: Completion) {
        let part = &self.runs[part];
        let is_whole = completion.has_read_all && completion.has_committed(most_pending(part));
        let announced = part.announced.clone();
        let outer = &mut self.runs[outer];
        outer.announced.extend(announced);
        if !is_whole {
            outer.earliest_start = Time::UNKNOWN;
        }
    }

    fn cover(&mut self, run: usize, completion: Completion) {
        let run = &self.runs[run];
        // A destination also ends well if its source has died before it has said anything.
        let has_worked =
            run.checkpoints_from.is_some() || run.committed_by_parts.is_some() || run.lanes.keys().next().is_some();
        let has_read_all = completion.has_read_all && (completion.commits_pending || has_worked);
        let start = if has_read_all { run.earliest_start } else { Time::UNKNOWN };
        let through = |pending: u64| if completion.has_committed(pending) { start } else { Time::UNKNOWN };
        let completed = CompletedRun { ordinal: self.completed.ordinal + 1, through: start, end: completion.at };
        // What its steps have written is not in its lanes, nor is what a job writes that declares no start.
        let written_after = match run.started_by {
            None => Some(self.completed.end),
            Some(_) => run.committed_by_parts.map(|_| run.started),
        };
        let written = self.streams.iter().filter(|(_, it)| written_after.is_some_and(|after| it.last_commit > after));
        let written: Vec<StreamIndex> = written.map(|(stream, _)| stream).collect();
        for stream in written.iter().chain(&run.announced).chain(run.lanes.keys()) {
            let lane = run.lanes.get(stream);
            let is_counted = run.has_totals || lane.is_some_and(|lane| lane.emitted == 0 || lane.commits_hidden);
            let through = through(lane.map_or(0, |lane| lane.pending));
            let coverage = &mut self.streams[*stream].coverage;
            coverage.note(CompletedRun { through, ..completed }, is_counted || run.announced.contains(stream));
        }
        self.completed = CompletedRun { through: self.completed.through.max(through(most_pending(run))), ..completed };
    }
}

impl Completion {
    fn has_committed(self, pending: u64) -> bool {
        self.commits_pending || pending == 0
    }
}

fn most_pending(run: &Run) -> u64 {
    run.lanes.values().map(|lane| lane.pending).max().unwrap_or(0)
}
