//! A pipeline as time passes.

use std::time::Duration;

use super::Pipeline;
use crate::attainment::Standing;
use crate::attainment::view::Compliance;
use crate::diagnose::cause;
use crate::diagnose::downtime::Downtime;
use crate::diagnose::events::{Facts, silent_after};
use crate::diagnose::status::{Case, Ruling};
use crate::freshness::objectives::Objectives;
use crate::history::Glimpse;
use crate::incident::{Observation, Trouble};
use crate::lag::trend::Trend;
use crate::lag::{Circumstances, KnownLag, Quality, Reading};
use crate::types::error::Cause;
use crate::types::event::ServiceState;
use crate::types::status::Status;
use crate::types::system::System;
use crate::types::tally::Tally;
use crate::types::time::Time;

/// A system's own figure, or a position, is believed for this long.
const LAG_FRESH_FOR: Duration = Duration::from_secs(30);
/// Saved input is judged once a second of its own time, and a longer silence in this many steps.
const REPLAY_STEP: Duration = Duration::from_secs(1);
const STEPS_PER_SILENCE: u32 = 200;
const RUNS_WITHOUT_A_STREAM: usize = 3;

impl Pipeline {
    /// Judges the status at `now`.
    pub fn tick(&mut self, now: Time, replaying: bool) {
        self.clock = now;
        self.watched_since = self.watched_since.known().unwrap_or(now);
        self.polled_proof.follow(&self.assessments.proofs(), now);
        if let Some(runs) = self.assessments.runs() {
            self.expectations = runs.added_to(self.expectations);
        }
        self.expected_since =
            if self.expectations.expected { self.expected_since.known().unwrap_or(now) } else { Time::UNKNOWN };
        // A failure that was seen stands, and is worse than any stall that could be presumed.
        if self.last_ruling.status != Status::Failed {
            self.outages.presume(&mut self.assessments.0, now, &self.expectations);
        }
        self.give_up_waiting(Some(now));
        if let Some(downtime) = self.downtime.take_if(|downtime| !downtime.is_recent(now)) {
            self.give_up_on_missed_end(downtime);
        }
        self.dataflows.iter_mut().for_each(|dataflows| dataflows.tick(now));
        self.remember_lag();
        self.ledger.trails.remember_verdicts();
        self.assessments.note_arrivals(&mut self.arrivals, now);
        let mut transitions = std::mem::take(&mut self.transitions);
        let case = self.case();
        let Ruling { judgement, lag, for_the_next, .. } = case.rule();
        transitions.record(judgement, now);
        let status = for_the_next.status;
        let (trouble, has_stopped) = (self.trouble(judgement, lag), judgement.is_stop());
        self.transitions = transitions;
        self.last_ruling = for_the_next;
        if status == Status::Standby {
            self.lag.forget();
        } else if !status.is_down() {
            self.runs.earlier_cause = None;
        }
        if let Some(figure) = lag.figure() {
            self.lag.max = self.lag.max.max(Some(figure));
            self.lag.peak.note(figure, now);
        }
        if self.is_withdrawn() {
            self.spells.depart(self.life.last_event);
        }
        self.spells.tick(&self.life, now, self.is_full);
        self.remember(status, trouble, has_stopped, lag, replaying);
    }

    /// Returns whether any has retired. It goes by when the pipeline was last heard, so none retires during an outage.
    pub fn retire_streams(&mut self, retention: Duration, objectives: &Objectives<'_>) -> bool {
        let mut limit = self.heard.minus(retention);
        // A job that runs once a week leaves its streams alone for that long, and may skip one now and then.
        if self.ledger.declared_start().is_none_or(|started| started > limit) {
            let recent = self.runs.recent.iter().rev().take(RUNS_WITHOUT_A_STREAM);
            limit = recent.filter_map(|run| run.started.known()).fold(limit, Time::min);
        }
        let retired = self.ledger.retire_streams(limit, self.heard, |stream| objectives.stale_after(stream));
        let Some(names) = retired else { return false };
        names.into_iter().for_each(|stream| self.reads.forget(stream));
        self.has_changed = true;
        true
    }

    pub fn note_downtime(&mut self, downtime: Downtime) {
        if !(downtime.is_restart && self.is_from_file) {
            self.downtime = Some(downtime);
        }
    }

    /// Adds a judgement to the incidents, the attainment and the history.
    fn remember(&mut self, status: Status, trouble: Option<Trouble>, has_stopped: bool, lag: Reading, replaying: bool) {
        let (now, passing_lag, committed) = (self.clock, self.lag.since_tick.take(), self.committed_records());
        if now.wall().is_some() {
            let standing = self.standing(status, trouble, lag, passing_lag);
            let shown = if self.is_muted { Compliance::Muted } else { standing.now };
            self.timeline.record(now, Standing { now: shown, ..standing });
            let losses = if trouble.is_some() || self.incidents.is_open() { self.losses() } else { Vec::new() };
            // The agent saves its incidents, so only a replay's may hold an error's text.
            let cause = trouble.and_then(|_| self.cause(status, replaying && !self.is_polled()));
            let restarts = [self.life.restarts, self.life.streak.as_ref().map_or(0, |streak| streak.counts()[1])];
            let resumed = self.life.resumed;
            let seen = Observation {
                // A replay's clock can be a step behind its last event.
                now: if replaying { now.max(self.life.last_event) } else { now },
                status,
                trouble,
                lag,
                passing_lag,
                cause: cause.as_ref(),
                cause_holds: self.cause_holds(trouble),
                standing,
                committed,
                dropped: self.dropped_records(),
                losses: &losses,
                restarts,
                resumed,
                has_departed: self.is_withdrawn(),
                has_stopped,
            };
            self.incidents.observe(&seen, self.is_full);
        }
        self.life.resumed.take_if(|_| status.is_down());
        if now != Time::UNKNOWN {
            let is_upper_bound = lag.quality == Quality::UpperBound && lag.lag > passing_lag;
            let busy = std::mem::take(&mut self.busy);
            let seen = Glimpse { now, status, lag: lag.lag.max(passing_lag), is_upper_bound, committed, busy };
            self.history.record(seen, replaying);
        }
    }

    fn committed_records(&self) -> Option<u64> {
        let own = self.ledger.committed().filter(|_| self.assessments.runs().is_none());
        own.or_else(|| self.assessments.counts()?.0.committed)
    }

    fn dropped_records(&self) -> Option<u64> {
        let own = self.ledger.dropped().filter(|_| self.assessments.runs().is_none());
        own.or_else(|| self.assessments.counts()?.0.dropped)
    }

    /// What time alone can decide, and a restart must not decide again.
    pub fn verdicts(&self) -> impl PartialEq + use<> {
        let status = self.transitions.0.back().map(|last| (last.status, last.time));
        (
            status,
            self.last_ruling.status,
            (self.expected_since, self.watched_since),
            (self.ledger.given_up(), self.runs.end_missed_at),
            self.incidents.verdicts(),
            self.timeline.verdicts(),
        )
    }

    /// Whether anything but the config says that it exists.
    pub fn is_observed(&self) -> bool {
        self.life.seen || self.is_polled()
    }

    fn is_polled(&self) -> bool {
        !self.assessments.is_empty()
    }

    /// What it runs on, by the best word that there is for it.
    pub(super) fn system(&self) -> Option<System> {
        let stated = self.life.seen.then_some(self.system);
        stated
            .filter(|system| *system != System::NATIVE)
            .or_else(|| self.assessments.system_of_pipeline())
            .or(stated)
            .or_else(|| self.assessments.any_system())
    }

    /// Lets the input's own clock run up to `time`, as the agent's would have.
    #[inline]
    pub fn replay_until(&mut self, time: Time) {
        if self.clock == Time::UNKNOWN || time > self.clock.plus(REPLAY_STEP) {
            self.replay_steps(time);
        }
    }

    #[cold]
    fn replay_steps(&mut self, time: Time) {
        if self.clock == Time::UNKNOWN {
            self.clock = time;
        }
        let step = REPLAY_STEP.max(time.elapsed(self.clock) / STEPS_PER_SILENCE);
        while time.elapsed(self.clock) > step {
            self.tick(self.clock.plus(step), true);
        }
    }

    /// Judges the status at the end of saved input.
    pub fn finish_replay(&mut self, time: Time) {
        let end = time.max(self.life.last_event).max(self.clock);
        self.replay_until(end);
        self.give_up_waiting(None);
        self.tick(end, true);
        self.history.close(true);
    }

    /// Settles what has been awaited too long at `now`, or with `None` all that is awaited.
    fn give_up_waiting(&mut self, now: Option<Time>) {
        self.ledger.report_overdue_commits(now);
        self.ledger.abandon_replaced(now);
        while let Some(ended) = self.ledger.end_superseded(now) {
            self.record_run(ended);
        }
    }

    pub(super) fn pending(&self) -> Option<Tally> {
        self.ledger.sees_emissions.then(|| self.ledger.pending())
    }

    pub(super) fn is_withdrawn(&self) -> bool {
        self.departed && self.workload.is_some() && !self.is_polled()
    }

    fn resting(&self) -> bool {
        self.runs.resting && !self.ledger.has_pending() && self.ledger.current_run().is_none()
    }

    pub(super) fn read_lag(&self, now: Time, pending: Option<Tally>) -> Reading {
        if self.is_withdrawn() {
            return Reading::unknown("its pod has left this node");
        }
        if self.resting() {
            return Reading::unknown("no run is under way");
        }
        if matches!(self.life.service, Some(ServiceState::Stopped | ServiceState::Standby)) {
            return Reading::unknown("this process is not replicating");
        }
        let fresh_for = self.expectations.lag_fresh_for.unwrap_or(LAG_FRESH_FOR);
        let beats =
            now.since(self.life.heartbeats.last).is_some_and(|age| age <= silent_after(&self.life, &self.expectations));
        let shows_progress = beats || now.elapsed(self.life.latest_movement()) <= fresh_for;
        self.lag.read(Circumstances { now, pending, shows_progress, fresh_for })
    }

    /// Notes a lag that time alone has changed. What is read again after a restart seems younger than what is owed.
    fn remember_lag(&mut self) {
        let pending = self.pending();
        let is_owed = pending.is_some_and(|pending| pending.records > 0) || self.lag.positions.backlog() > Some(0);
        let reading = self.read_lag(self.clock, pending);
        if is_owed && reading.quality != Quality::Reported && self.life.streak.is_none() {
            self.lag.known = KnownLag::of(reading, self.clock).or(self.lag.known);
        }
    }

    pub(super) fn case(&self) -> Case<'_> {
        let pending = self.pending();
        let reading = self.read_lag(self.clock, pending);
        let facts = Facts {
            now: self.clock,
            life: &self.life,
            expectations: &self.expectations,
            ended: self.runs.last.as_ref().filter(|_| self.resting()),
            has_missed_end: self.runs.end_missed_at > self.life.last_event,
            run_started: self.ledger.declared_start(),
            owed_since: self.runs.owed_since().filter(|_| self.system.commits_rarely()),
            pending: pending.map_or(0, |pending| pending.records),
            position_gap: self.lag.positions.backlog(),
            departed: self.is_withdrawn(),
            commits_rarely: self.system.commits_rarely(),
            commits_on_timer: self.system.commits_on_timer(),
            snapshotting: self.reads.under_way(),
            lag: reading.lag,
            slope: self.lag.trend.slope().filter(|slope| Trend::agrees(*slope, reading.lag)),
        };
        Case {
            facts,
            reading,
            known_lag: self.lag.known,
            polled: self.assessments.opinions(&self.arrivals, self.clock),
            last_ruling: self.last_ruling,
            awaits_input: self.downtime.is_some_and(|downtime| self.life.last_event < downtime.end),
        }
    }

    pub(super) fn cause(&self, status: Status, shows_text: bool) -> Option<Cause> {
        let streak =
            self.life.streak.as_deref().filter(|streak| status == Status::Failed || !streak.has_calmed(self.clock));
        let is_failing = streak.is_some_and(|streak| streak.is_failing() && streak.code().is_some());
        let polled = self.assessments.cause();
        let polled = polled.map(|cause| Cause { text: cause.text.filter(|_| shows_text), ..cause });
        if !(status.is_down() || is_failing && matches!(status, Status::Unknown | Status::FallingBehind)) {
            return polled.filter(|_| status == Status::Unknown);
        }
        let own = streak.and_then(|streak| streak.cause(shows_text)).or_else(|| self.runs.earlier_cause.clone());
        let has_shut_down = self.life.service == Some(ServiceState::Stopped);
        let shutdown = || has_shut_down.then(|| Cause { since: self.life.last_event.wall(), ..Cause::shut_down() });
        cause::of_log_or_poller(own, polled, status == Status::Failed).or_else(shutdown)
    }
}
