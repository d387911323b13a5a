//! How runs begin and end, and the totals that a system states for one.

use std::time::Duration;

use super::completing::Completion;
use super::run::{Run, Standing};
use super::{Ended, Ledger, Origin, Posting, RunEnding, RunSpan};
use crate::types::event::{Fate, OVERLAP_SILENCE, Totals};
use crate::types::name::shortened;
use crate::types::status::Outcome;
use crate::types::tally::Tally;
use crate::types::time::Time;

const MAX_OPEN_RUNS: usize = 64;
/// While memory is short, a ledger opens no more runs than this, and keeps about two lanes for each stream.
const FEW_OPEN_RUNS: usize = 8;
/// A repeated `end` of one of this many latest runs is not another run.
const REMEMBERED_RUNS: usize = 16;
/// A serial run that has said nothing for this long, and has a successor, died without a word.
pub(super) const PRESUMED_DEAD: Duration = Duration::from_secs(60);

impl Ledger {
    /// Opens a run. If one of that name had work in flight, its producer has restarted and that work is lost.
    pub fn start(&mut self, at: Posting<'_>, earliest: Time, serial: bool, part: bool) {
        let id = at.run.map(shortened);
        if let Some(run) = self.find_run(at).filter(|run| self.runs[*run].id.as_deref() == id.as_deref()) {
            self.abandon(run, false);
        }
        self.ended.retain(|ended| Some(ended.as_str()) != id.as_deref());
        let run = self.add_run(at);
        self.runs[run].serial = serial;
        self.runs[run].started_by = Some(at.origin.input);
        self.runs[run].earliest_start = earliest;
        self.runs[run].part = part;
        if self.enclosing(run).is_none() {
            self.latest_start = self.latest_start.max(at.origin.time);
        }
    }

    /// The run that this one is a part of.
    pub(super) fn enclosing(&self, run: usize) -> Option<usize> {
        let inner = self.runs.get(run).filter(|run| run.part)?;
        self.runs.iter().rposition(|outer| outer.serial && !outer.part && outer.started <= inner.started)
    }

    pub fn is_enclosed(&self, at: Posting<'_>) -> bool {
        self.find_run(at).and_then(|run| self.enclosing(run)).is_some()
    }

    /// Raises a run's counts to what the system says that they are. Counts never fall. Returns how many more records are
    /// committed, and how many more rejected.
    pub fn state_totals(&mut self, at: Posting<'_>, totals: &Totals<'_>) -> (u64, u64) {
        if self.has_ended(at.run) {
            return (0, 0);
        }
        let run = self.open_run(at);
        let stream = self.streams.resolve(&totals.stream, at.allowance.streams);
        self.runs[run].uncounted = false;
        self.runs[run].has_totals = true;
        // They would count again what a stream had before it retired.
        let may_be_back = self.runs[run].retired.is_some();
        let lane = self.runs[run].touch(stream);
        let account = &mut self.streams[stream];
        account.unbounded |= may_be_back;
        let unseen = Tally {
            records: totals.emitted.saturating_sub(lane.emitted),
            bytes: totals.bytes_emitted.unwrap_or(0).saturating_sub(lane.bytes_emitted),
            oldest: at.origin.time,
        };
        account.emit(unseen, totals.bytes_emitted.is_some());
        lane.emit(unseen, at.origin.time);
        let rejected = lane.drop_records(totals.rejected.saturating_sub(lane.dropped));
        account.dropped.add("rejected", rejected);
        let filtered = totals.rejected.saturating_add(totals.filtered).saturating_sub(lane.dropped);
        account.dropped.add("filtered", lane.drop_records(filtered));
        let Some(committed) = totals.committed else {
            lane.commits_hidden = true;
            return (0, rejected);
        };
        let bytes = totals.bytes_committed.unwrap_or(0).saturating_sub(lane.bytes_committed);
        let records = lane.commit_oldest(committed.saturating_sub(lane.committed), bytes);
        account.committed.add(Tally { records, bytes, ..Tally::default() });
        account.commits_shown = true;
        account.bytes_unknown |= totals.bytes_committed.is_none() && committed > 0;
        account.unbounded |= lane.committed != committed;
        account.note_commit(records, at.origin.time);
        (records, rejected)
    }

    /// `None` if that run had already ended, or is a part of another.
    pub fn end(&mut self, at: Posting<'_>, outcome: Outcome, pending: Fate, has_read_all: bool) -> Option<Ended> {
        let repeated = self.has_ended(at.run);
        let run = self.find_run(at).unwrap_or_else(|| self.add_run(Posting { origin: Origin::default(), ..at }));
        let enclosing = self.enclosing(run);
        let awaits_part = (0..self.runs.len()).any(|other| self.enclosing(other) == Some(run));
        if outcome == Outcome::Completed && !repeated {
            let commits_pending = pending == Fate::Committed;
            self.note_coverage(run, Completion { at: at.origin.time, commits_pending, has_read_all });
        } else if let Some(outer) = enclosing {
            // A job can complete although one of its steps has failed.
            self.runs[outer].earliest_start = Time::UNKNOWN;
        }
        let ended = self.close(run, outcome, pending, at.origin.time, !awaits_part);
        if let Some(outer) = enclosing {
            let sum = &mut self.runs[outer - usize::from(outer > run)].committed_by_parts;
            *sum = sum.iter().copied().chain(ended.committed).reduce(u64::saturating_add);
            return None;
        }
        (!repeated).then_some(ended)
    }

    /// Fails a serial run that a later one has replaced. With no `now`, the input is over and none will speak again.
    pub fn end_superseded(&mut self, now: Option<Time>) -> Option<Ended> {
        let is_dead = |run: &Run| {
            let patience = if run.heard < self.latest_start { PRESUMED_DEAD } else { OVERLAP_SILENCE };
            let is_silent = now.map_or(run.heard <= self.latest_start, |now| now.elapsed(run.heard) > patience);
            run.serial && run.started < self.latest_start && is_silent
        };
        let run = self.runs.iter().position(is_dead)?;
        Some(self.fail_unheard(run, self.runs[run].heard))
    }

    /// Fails a run whose input has ended. Also returns whether it had a trace.
    pub fn end_orphaned(&mut self, gone: Origin) -> Option<(Ended, bool)> {
        let run = self.runs.iter().position(|run| run.started_by == Some(gone.input))?;
        let had_trace = self.runs[run].trace.is_some();
        Some((self.fail_unheard(run, gone.time), had_trace))
    }

    /// Closes all runs with no outcome, since their ends were missed. Returns whether there were any.
    pub fn abandon_open_runs(&mut self) -> bool {
        let count = self.runs.len();
        for _ in 0..count {
            self.abandon(0, true);
        }
        self.uncounted |= count > 0;
        count > 0
    }

    fn fail_unheard(&mut self, run: usize, at: Time) -> Ended {
        self.uncounted = true;
        self.close(run, Outcome::Failed, Fate::Unknown, at, false)
    }

    /// Without `is_counted`, the run may have committed more than it has shown.
    fn close(&mut self, run: usize, outcome: Outcome, pending: Fate, now: Time, is_counted: bool) -> Ended {
        if pending == Fate::Committed {
            let release = self.runs[run].drain(now);
            self.credit(run, &release, 0, now);
            self.runs[run].checkpoints = 0;
        }
        let trace = self.runs[run].trace.take();
        let run = self.abandon(run, pending == Fate::Unknown);
        self.ended.extend(run.id.clone());
        self.ended.drain(..self.ended.len().saturating_sub(REMEMBERED_RUNS));
        let lanes = || run.lanes.values();
        // A run that shows no stream moved nothing only if this pipeline's runs show their records at all.
        let shown = if run.lanes.is_empty() {
            run.committed_by_parts.or(run.retired).is_some() || self.sees_emissions && !self.uncounted
        } else {
            lanes().all(|lane| !lane.commits_hidden || lane.pending == 0)
        };
        let parts = lanes().map(|lane| lane.committed).chain(run.committed_by_parts).chain(run.retired);
        let committed = parts.fold(0, u64::saturating_add);
        let abandoned = lanes().map(|lane| lane.pending).fold(0, u64::saturating_add);
        // Nothing acknowledged, and the rest in doubt, is not a run that moved nothing.
        let doubtful = committed == 0 && abandoned > 0 && pending == Fate::Unknown;
        let committed = (is_counted && shown && !doubtful).then_some(committed);
        if let Some(trace) = trace {
            let span = self.span_of(&run, trace);
            self.run_spans.push(RunSpan { ended: now, ending: RunEnding::Stated(outcome), committed, ..span });
        }
        Ended { outcome, started: run.started, ended: now, committed, abandoned, id: run.id }
    }

    /// Closes a run. With `unsure`, nothing shows that its pending records were not committed.
    pub(super) fn abandon(&mut self, run: usize, unsure: bool) -> Run {
        let mut run = self.runs.remove(run);
        if let Some(trace) = run.trace.take() {
            self.run_spans.push(self.span_of(&run, trace));
        }
        self.uncounted |= run.uncounted;
        self.checkpoints.abandoned += run.checkpoints;
        self.last_abandoned = (run.id.clone(), Vec::new());
        for ((stream, doubted), lane) in run.doubted().zip(run.lanes.values()) {
            let account = &mut self.streams[stream];
            account.abandoned = account.abandoned.saturating_add(lane.pending);
            let doubted = if unsure { lane.pending } else { doubted };
            account.doubted = account.doubted.saturating_add(doubted);
            let closed = lane.records_through(u64::MAX).saturating_sub(doubted);
            self.last_abandoned.1.extend((closed > 0).then_some((stream, closed)));
        }
        run
    }

    fn has_ended(&self, id: Option<&str>) -> bool {
        id.is_some_and(|id| self.ended.iter().any(|ended| *ended == shortened(id)))
    }

    /// An event that names no run belongs to its witness's nameless one, else to any such, else to the newest.
    #[inline(always)]
    pub(super) fn find_run(&self, at: Posting<'_>) -> Option<usize> {
        match (at.run, self.runs.last()) {
            (_, None) => None,
            // Nearly every event is the latest run's.
            (None, Some(last)) if last.id.is_none() && last.writer == Some(at.witness) => Some(self.runs.len() - 1),
            _ => self.search_runs(at.run, at.witness),
        }
    }

    fn search_runs(&self, id: Option<&str>, witness: u64) -> Option<usize> {
        let runs = || self.runs.iter();
        match id.map(shortened) {
            None => runs()
                .rposition(|run| run.id.is_none() && run.writer == Some(witness))
                .or_else(|| runs().rposition(|run| run.id.is_none()))
                .or(self.runs.len().checked_sub(1)),
            id => runs().rposition(|run| run.id.as_deref() == id.as_deref()),
        }
    }

    /// The run that takes this event's records or checkpoint.
    #[inline(always)]
    pub(super) fn open_run(&mut self, at: Posting<'_>) -> usize {
        let found = self.find_run(at).filter(|run| !self.is_anothers(*run, at));
        let run = found.unwrap_or_else(|| self.add_run(at));
        self.runs[run].writer = Some(at.witness);
        run
    }

    pub(super) fn add_run(&mut self, at: Posting<'_>) -> usize {
        if self.runs.len() >= if at.allowance.is_full { FEW_OPEN_RUNS } else { MAX_OPEN_RUNS } {
            self.abandon(0, true);
        }
        self.runs.push(Run::new(at.run.map(|id| shortened(id).into_owned()), at.origin.time));
        self.runs.len() - 1
    }

    #[cold]
    fn shed_a_run(&mut self, at: Posting<'_>) {
        if self.lane_count() > 2 * self.streams.len() + FEW_OPEN_RUNS {
            self.abandon(usize::from(self.find_run(at) == Some(0)), true);
        }
    }

    /// Notes that a run is alive, if the event names it or comes from its writer.
    #[inline]
    pub fn hear(&mut self, at: Posting<'_>) {
        if at.allowance.is_full {
            self.shed_a_run(at);
        }
        let Some(run) = self.find_run(at).map(|run| &mut self.runs[run]) else { return };
        if at.run.is_some() || run.writer == Some(at.witness) {
            run.heard = run.heard.max(at.origin.time);
            run.standing = Standing::Alive;
        }
    }
}
