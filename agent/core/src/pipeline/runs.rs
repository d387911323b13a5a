//! How runs begin and end, and what is remembered of them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Context, Pipeline};
use crate::diagnose::downtime::Downtime;
use crate::diagnose::streak::Setback;
use crate::ledger::view::Runs;
use crate::ledger::{Ended, Posting};
use crate::types::error::Cause;
use crate::types::event::Fate;
use crate::types::lists::keep_last;
use crate::types::status::{Outcome, Status};
use crate::types::time::Time;

/// `wrap` and `exec` pulse every 10 seconds.
const PULSE_WITHIN: Duration = Duration::from_secs(30);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RunHistory {
    /// A run has said that it started or ended. A pipeline that only streams has no runs to report.
    pub declared: bool,
    pub completed: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub last: Option<Ended>,
    /// Oldest first.
    pub recent: Vec<Ended>,
    pub last_success: Time,
    pub last_success_began: Time,
    /// Nothing has happened since the last run ended.
    pub resting: bool,
    /// Why the run before this one went wrong, until there is progress.
    pub earlier_cause: Option<Cause>,
    /// Just after the last event of a run that has ended while the agent was down.
    pub end_missed_at: Time,
}

impl RunHistory {
    /// While the last run is one that did not complete: when the last that did began.
    pub fn owed_since(&self) -> Option<Time> {
        self.last.as_ref().filter(|last| last.outcome != Outcome::Completed).and(self.last_success_began.known())
    }
}

impl Pipeline {
    pub(super) fn start(&mut self, serial: bool, part: bool, at: Posting<'_>, cx: &Context<'_>) {
        if self.runs.resting {
            // A new run gets the whole of its patience. The status stays `failed` until it makes progress.
            self.runs.earlier_cause = self.life.streak.take().and_then(|streak| streak.cause(false));
        } else if self.last_ruling.status == Status::Stalled {
            self.life.set_back(Setback::Restart, at.origin.time, || cx.describe_place());
        }
        self.ledger.start(at, cx.earliest(), serial, part);
        self.spells.start_run(at.origin.time);
        self.runs.declared = true;
        self.runs.resting = false;
        self.reads.clear();
        self.lag.trend.clear();
        self.life.works();
        self.note_if_drained();
    }

    pub(super) fn end(&mut self, at: Posting<'_>, outcome: Outcome, pending: Fate, cx: &mut Context<'_>) {
        self.lag.max = self.lag.max.max(self.pending().and_then(|pending| pending.age(at.origin.time)));
        self.reads.freeze(|stream| self.ledger.emitted_in_run(stream));
        let had_trace = self.ledger.trace_of(at).is_some();
        // A destination ends well even if its source has died, which shows only in a stream that is left half read.
        let has_read_all = pending != Fate::Unknown || !self.reads.is_unfinished();
        let ended = self.ledger.end(at, outcome, pending, has_read_all);
        self.note_if_drained();
        let Some(ended) = ended else { return self.trace_closed_runs(cx) };
        self.trace_end(&ended, had_trace, cx);
        self.record_run(ended);
    }

    /// Fails the runs that an input started and will never end.
    pub fn fail_runs_of(&mut self, cx: &mut Context<'_>) {
        while let Some((ended, had_trace)) = self.ledger.end_orphaned(cx.origin) {
            self.trace_end(&ended, had_trace, cx);
            self.record_run(ended);
            cx.ordinal += 1;
        }
        self.note_if_drained();
    }

    /// A job that pulsed until the agent left, and has not been heard since, has ended meanwhile. That is trouble unless
    /// it is meant to end, in which case `success_every` still pages if it did not complete.
    pub(super) fn give_up_on_missed_end(&mut self, downtime: Downtime) {
        let last_heard = self.life.last_event;
        let was_alive = self.life.streams && downtime.end.minus(downtime.length).elapsed(last_heard) <= PULSE_WITHIN;
        if was_alive
            && last_heard < downtime.end
            && self.expectations.runs_in_batches()
            && !self.last_ruling.status.is_down()
            && self.ledger.abandon_open_runs()
        {
            // Any later event overrides this, even one from within the downtime.
            self.runs.end_missed_at = last_heard.plus(Duration::from_nanos(1));
            self.note_if_drained();
        }
    }

    pub(super) fn record_run(&mut self, ended: Ended) {
        let is_failing = self.life.streak.as_ref().is_some_and(|streak| streak.is_failing());
        self.life.ended_in_trouble = is_failing || self.last_ruling.status.is_down();
        self.runs.earlier_cause = None;
        match ended.outcome {
            Outcome::Completed => {
                self.runs.completed += 1;
                self.runs.last_success = self.runs.last_success.max(ended.ended);
                self.runs.last_success_began = self.runs.last_success_began.max(ended.started);
                if ended.committed > Some(0) {
                    self.life.commit(ended.ended);
                }
                self.life.progress(ended.ended);
                self.lag.forget();
            }
            Outcome::Failed => self.runs.failed += 1,
            Outcome::Cancelled => self.runs.cancelled += 1,
        }
        if ended.outcome != Outcome::Completed {
            self.spells.break_off(ended.ended);
        }
        self.runs.declared = true;
        self.runs.resting = true;
        // Saved attempts can be read in any order.
        self.runs.recent.insert(self.runs.recent.partition_point(|run| run.ended <= ended.ended), ended.clone());
        keep_last(&mut self.runs.recent, Runs::RECENT);
        if self.runs.last.as_ref().is_none_or(|last| ended.ended >= last.ended || ended.ended == Time::UNKNOWN) {
            self.runs.last = Some(ended);
        }
    }
}
