//! What a process leaves pending when it dies, and how that is told from the work of a sibling that lives.

use std::time::Duration;

use super::ending::PRESUMED_DEAD;
use super::lane::Lane;
use super::run::{Run, Standing};
use super::streams::StreamIndex;
use super::{Ledger, Posting};
use crate::types::time::Time;

const REMEMBERED_BOOTS: usize = 64;
/// No process dies and comes back faster than this.
const SHORTEST_RESTART: Duration = Duration::from_secs(1);

impl Ledger {
    /// A process has started. What was pending in its own run is lost, and other runs come under suspicion.
    pub fn boot(&mut self, at: Posting<'_>) {
        if at.run.is_none() {
            self.booted.retain(|witness| *witness != at.witness);
            self.booted.truncate(REMEMBERED_BOOTS - 1);
            self.booted.push_front(at.witness);
            for run in self.runs.iter_mut().filter(|run| run.heard <= at.origin.time && run.has_pending()) {
                match (&run.id, run.writer == Some(at.witness)) {
                    // Workers with runs of their own can share one log.
                    (Some(_), true) => run.standing = Standing::Replaced(at.origin.time),
                    (None, false) if run.standing == Standing::Alive => run.standing = Standing::Outlived,
                    _ => {}
                }
            }
        }
        let is_own = |run: &Run| at.run.is_some() || run.id.is_none() && run.writer == Some(at.witness);
        if let Some(run) = self.find_run(at).filter(|run| is_own(&self.runs[*run])) {
            self.restart(run, false);
        }
    }

    /// Abandons what a run has pending, and leaves it open.
    fn restart(&mut self, run: usize, unsure: bool) {
        let trace = self.runs[run].trace.take();
        let dead = self.abandon(run, unsure);
        let mut fresh = Run::new(dead.id, dead.started);
        fresh.trace = trace;
        fresh.heard = dead.heard;
        fresh.serial = dead.serial;
        fresh.started_by = dead.started_by;
        fresh.writer = dead.writer;
        self.runs.insert(run, fresh);
    }

    /// A process that has booted keeps its work apart from what another has pending.
    #[inline]
    pub(super) fn is_anothers(&self, run: usize, at: Posting<'_>) -> bool {
        let run = &self.runs[run];
        run.writer != Some(at.witness) && run.id.is_none() && self.booted.contains(&at.witness) && run.has_pending()
    }

    /// Notes that a process reads a stream in which one that it has outlived left records.
    pub(super) fn take_over(&mut self, at: Posting<'_>, stream: StreamIndex, source_time: Option<Time>) {
        let is_left = |run: &Run| run.standing == Standing::Outlived && run.lanes.contains_key(&stream);
        let Some(run) = self.runs.iter().position(is_left).filter(|_| self.booted.contains(&at.witness)) else {
            return;
        };
        self.runs[run].standing = Standing::Replaced(at.origin.time);
        // A sibling would not begin with the very records that are pending.
        if source_time.is_some_and(is_distinctive) && source_time == self.runs[run].lanes.get(&stream).map(Lane::oldest)
        {
            self.abandon(run, false);
        }
    }

    /// Abandons the runs that have stayed silent since they were replaced. With no `now`, none will speak again.
    pub fn abandon_replaced(&mut self, now: Option<Time>) {
        let is_dead = |run: &Run| match run.standing {
            Standing::Replaced(since) => now.is_none_or(|now| now.elapsed(since) > PRESUMED_DEAD),
            Standing::Alive | Standing::Outlived => false,
        };
        while let Some(run) = self.runs.iter().position(is_dead) {
            self.abandon(run, true);
        }
    }

    /// A reader that pauses, and then goes back to exactly its oldest pending record, has restarted without saying so.
    pub(super) fn follow_source(&mut self, run: usize, at: Posting<'_>, stream: StreamIndex, source_time: Time) {
        let lane = self.runs[run].touch(stream);
        if source_time < lane.furthest
            && at.origin.time.elapsed(lane.last_read) >= SHORTEST_RESTART
            && is_distinctive(source_time)
            && source_time == lane.oldest()
        {
            self.unannounced_restarts += 1;
            self.restart(run, true);
        }
        let lane = self.runs[run].touch(stream);
        if source_time < lane.furthest {
            lane.is_unordered = true;
            self.streams[stream].ordered_through = Time::UNKNOWN;
        }
        lane.furthest = lane.furthest.max(source_time);
        lane.last_read = at.origin.time;
    }
}

/// Different records often share a whole second.
fn is_distinctive(source_time: Time) -> bool {
    source_time.nanos() % 1_000_000_000 != 0
}
