//! Whether a pipeline meets its objective.

use std::time::Duration;

use super::Pipeline;
use crate::attainment::Standing;
use crate::attainment::view::Compliance;
use crate::diagnose::status::DEFAULT_OBJECTIVE;
use crate::incident::Trouble;
use crate::lag::Reading;
use crate::types::status::Status;
use crate::types::time::Time;

/// If no lag has ever been within the objective, a longer one is taken for a backfill.
const HINDSIGHT: Duration = Duration::from_hours(1);

impl Pipeline {
    /// A mute is no part of it. `passing_lag` came and went since the last judgement.
    pub(super) fn standing(
        &mut self,
        status: Status,
        trouble: Option<Trouble>,
        lag: Reading,
        passing_lag: Option<Duration>,
    ) -> Standing {
        let (now, stated) = (self.clock, self.expectations.lag_objective);
        let objective = stated.unwrap_or(DEFAULT_OBJECTIVE);
        let is_lag_within = lag.figure().is_some_and(|lag| lag <= objective);
        let last_within = self.lag_within_at.known();
        self.lag_within_at = if is_lag_within { now } else { self.lag_within_at };
        // One late record does not undo the lags that were known before it.
        let passed = |lag: Option<Duration>| {
            let excess = lag?.checked_sub(objective).filter(|excess| !excess.is_zero())?;
            Some(now.minus(excess).max(last_within.unwrap_or(if excess > HINDSIGHT { now } else { Time::UNKNOWN })))
        };
        let over = |since: Time| Standing { now: Compliance::Over, over_since: Some(since.min(now)) };
        let within_if = |is_known: bool| Standing {
            now: if is_known { Compliance::Within } else { Compliance::Unknown },
            over_since: None,
        };
        if let Some(every) = self.expectations.success_every {
            let own = self.assessments.runs().map_or(self.runs.last_success.known(), |it| it.runs.last_success);
            let last_success = own.max(self.success_elsewhere.known());
            let missed = Some(last_success.unwrap_or(self.expected_since).plus(every)).filter(|due| *due < now);
            let late = stated.and(trouble).and_then(|_| passed(lag.lag));
            return missed.into_iter().chain(late).min().map_or(within_if(last_success.is_some()), over);
        }
        let is_job = self.system.commits_rarely() || self.expectations.has_runs;
        match trouble {
            // Counting its failures and not its rests would make any percentage wrong.
            _ if is_job && stated.is_none() => within_if(false),
            Some(Trouble::Down { since }) if is_lag_within && now.elapsed(since) <= objective => within_if(true),
            // It may have shown late. Whatever was written meanwhile has been overdue since then.
            Some(Trouble::Down { since }) => over(since.plus(objective)),
            Some(Trouble::OverObjective) => over(passed(lag.figure()).unwrap_or(now)),
            None => {
                let is_proved =
                    status == Status::Idle || stated.is_none() || lag.lag.is_some_and(|lag| lag <= objective);
                Standing { over_since: passed(passing_lag), ..within_if(status.is_at_work() && is_proved) }
            }
        }
    }
}
