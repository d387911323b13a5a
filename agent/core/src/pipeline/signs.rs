//! What a pipeline says of its own health: its lag, its positions, its errors and its service.

use std::time::Duration;

use super::{Context, Pipeline};
use crate::diagnose::streak::Setback;
use crate::ledger::Posting;
use crate::types::error::ReportedError;
use crate::types::event::ServiceState;
use crate::types::labelled;
use crate::types::time::Time;

/// A program looks at its source a moment before it says what it found.
const SAID_WITHIN: Duration = Duration::from_secs(1);

impl Pipeline {
    pub(super) fn heartbeat(&mut self, now: Time, earliest: Time) {
        if self.lag.positions.backlog().is_none_or(|gap| gap == 0)
            && !self.ledger.has_pending()
            && !self.reads.under_way()
        {
            self.caught_up_to = self.caught_up_to.max(earliest.minus(SAID_WITHIN));
        }
        self.life.heartbeat(now);
        self.lag.caught_up(now);
    }

    pub(super) fn reported_lag(&mut self, seconds: f64, now: Time, earliest: Time) {
        if self.life.is_rebuilding(now) {
            return;
        }
        if !self.lag.report(seconds, now) {
            self.note_skew("The system reported a negative or absurd lag, which was left out.");
            return;
        }
        let lag = Duration::from_secs_f64(seconds.max(0.0));
        self.waited(lag, now);
        if !self.ledger.sees_emissions && self.lag.positions.backlog().is_none() {
            self.lag.trend.sample(now, lag);
        }
        if !self.system.announces_writes() && !self.reads.under_way() {
            let pending = self.ledger.has_pending().then(|| self.pending().map_or(Time::UNKNOWN, |it| it.oldest));
            let through = pending.into_iter().fold(earliest.minus(lag + SAID_WITHIN), Ord::min);
            self.caught_up_to = self.caught_up_to.max(through);
        }
    }

    pub(super) fn position(&mut self, head: Option<u64>, committed: Option<u64>, now: Time, earliest: Time) {
        let advanced = self.lag.positions.observe(head, committed, now);
        if advanced && self.life.backlog_since != Time::UNKNOWN {
            self.waited(now.elapsed(self.life.backlog_since.max(self.life.commits.last)), now);
        }
        head.into_iter().for_each(|head| self.fences.note(head, earliest.minus(SAID_WITHIN)));
        if let Some(committed) = self.lag.positions.committed() {
            self.caught_up_to = self.caught_up_to.max(self.fences.advance(committed));
        }
        if advanced {
            self.life.commit(now);
            self.runs.resting = false;
        }
        match self.lag.positions.backlog() {
            Some(0) => {
                self.life.heartbeat(now);
                self.lag.at_head(now);
                self.note_if_drained();
            }
            Some(_) if self.life.backlog_since == Time::UNKNOWN => self.life.backlog_since = now,
            _ => {}
        }
        if advanced
            && !self.ledger.sees_emissions
            && let Some(lag) = self.read_lag(now, None).lag
        {
            self.lag.know(lag, now);
            self.lag.note(lag, now);
            if !self.lag.positions.is_before_watch() {
                self.lag.trend.sample(now, lag);
            }
        }
    }

    pub(super) fn error(&mut self, error: &ReportedError<'_>, run: Option<&str>, cx: &mut Context<'_>) {
        let now = cx.origin.time;
        let code = labelled::fit(&error.code);
        self.errors.add_within(cx.allowance.is_full, code, 1);
        if !error.harmless {
            let setback = Setback::Error { error, keeps_text: cx.settings.error_text };
            if self.life.set_back(setback, now, || cx.describe_place()) {
                self.spells.error(error, &self.life, now, || cx.describe_place());
            }
            self.window.at(now, cx.settings.verdict_window).errors += 1;
        }
        self.trace_error(error, run, cx);
    }

    #[inline]
    pub(super) fn service(&mut self, state: ServiceState, first_event: bool, at: Posting<'_>, cx: &Context<'_>) {
        let now = at.origin.time;
        if state == ServiceState::Booted
            && self.life.service == Some(ServiceState::Stopped)
            && self.life.streak.is_none()
        {
            self.last_ruling.excuse_short_silence(now);
        }
        self.life.serve(state, now);
        match state {
            ServiceState::Blocked => {
                self.life.set_back(Setback::Blocked, now, || cx.describe_place());
            }
            ServiceState::Booted => {
                self.ledger.boot(at);
                self.note_if_drained();
                if !first_event && self.life.set_back(Setback::Restart, now, || cx.describe_place()) {
                    self.window.at(now, cx.settings.verdict_window).restarts += 1;
                    self.spells.restart(&self.life, now, cx.witness, || cx.describe_place());
                }
            }
            ServiceState::Reading => self.spells.resume(now),
            ServiceState::Stopped if self.life.service == Some(ServiceState::Stopped) => self.spells.shut_down(now),
            _ => {}
        }
    }
}
