//! What counts as trouble, and since when a pipeline has been in it.

use std::time::Duration;

use super::{Context, Pipeline};
use crate::diagnose::judgement::Judgement;
use crate::incident::view::Incident;
use crate::incident::{HOLD, Trouble};
use crate::lag::Reading;
use crate::types::time::Time;

/// A pipeline whose last progress lies longer than this before its first error had been at rest, and not in trouble.
const LONGEST_PRELUDE: Duration = Duration::from_secs(15 * 60);
/// Kubernetes waits up to five minutes before it starts a crashed container again.
const LONGEST_BACKOFF: Duration = Duration::from_secs(6 * 60);

impl Pipeline {
    pub(super) fn trouble(&self, judgement: Judgement<'_>, lag: Reading) -> Option<Trouble> {
        match judgement {
            Judgement::OverObjective { lag, objective, .. } => (lag > objective).then_some(Trouble::OverObjective),
            // So far it looks like a deployment.
            Judgement::ShutDown
                if self.life.streak.is_none()
                    && self.clock.elapsed(self.life.last_event) < HOLD
                    && !self.incidents.is_down() =>
            {
                None
            }
            _ if judgement.status().is_down() => Some(Trouble::Down { since: self.down_since(judgement, lag) }),
            _ => None,
        }
    }

    /// The last progress, and not the moment at which the status changed.
    fn down_since(&self, judgement: Judgement<'_>, lag: Reading) -> Time {
        let (now, life) = (self.clock, &self.life);
        let first_error = life.streak.as_ref().map(|streak| streak.since());
        let progress = life.latest_progress(self.system.commits_rarely());
        let before = |sign: Time, run_start: Option<Time>| {
            let last = progress.max(run_start.unwrap_or_default());
            if sign.since(last).is_some_and(|prelude| prelude <= LONGEST_PRELUDE) { last } else { sign }
        };
        let since = match judgement {
            Judgement::Stalled { wait, .. } | Judgement::HungRun(wait) | Judgement::OnlyAlive(wait) => now.minus(wait),
            Judgement::QuietBehind { quiet, .. } => now.minus(quiet),
            Judgement::Silent(quiet) if first_error.is_none() => now.minus(quiet),
            Judgement::ShutDown if first_error.is_none() => life.last_event,
            Judgement::Ended { run, .. } => before(first_error.unwrap_or(run.ended), Some(run.started)),
            Judgement::Polled(polled) => {
                // A bound can reach back to the run before, a day ago.
                let waiting = polled.down_for.or(lag.figure()).map(|lag| now.minus(lag));
                let failing = self.assessments.cause().and_then(|cause| cause.since);
                let first = waiting.into_iter().chain(failing).chain(first_error).min();
                // Progress after one part got stuck was another's, such as that of the source before a sink.
                let stuck = now.minus(polled.overdue_for.unwrap_or_default());
                first.unwrap_or(stuck).max(progress.min(stuck))
            }
            _ => before(first_error.unwrap_or(now), self.ledger.declared_start()),
        };
        since.wall().unwrap_or(now).min(now)
    }

    /// Whether its errors go on, all point one way, and began before it had moved anything more.
    pub(super) fn cause_holds(&self, trouble: Option<Trouble>) -> bool {
        let (Some(Trouble::Down { since }), Some(streak)) = (trouble, &self.life.streak) else { return true };
        let goes_on = self.clock.elapsed(streak.last) <= LONGEST_BACKOFF || self.assessments.cause().is_some();
        goes_on && !streak.is_mixed && self.life.last_data.min(streak.since()).elapsed(since) <= HOLD
    }

    /// Makes spans of the incidents that have ended. At the end of saved input, one that has not is included.
    pub fn trace_incidents(&mut self, cx: &mut Context<'_>) {
        let (ended, now) = (self.incidents.take_untraced(), self.clock);
        let open: Option<Incident> = if cx.arrival.is_none() { self.incidents.open(now) } else { None };
        for incident in ended.iter().map(AsRef::as_ref).chain(&open) {
            cx.place = incident.start.nanos().unsigned_abs();
            self.trace_alone(cx, |trace| trace.incident(incident, now));
        }
    }
}
