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

impl Pipeline {
    /// A mute is no part of it. `passing_lag` came and went since the last judgement.
    pub(super) fn standing(
        &self,
        status: Status,
        trouble: Option<Trouble>,
        lag: Reading,
        passing_lag: Option<Duration>,
    ) -> Standing {
        let (now, stated) = (self.clock, self.expectations.lag_objective);
        let passed =
            |lag: Option<Duration>, objective| lag.filter(|lag| *lag > objective).map(|lag| now.minus(lag - objective));
        let over = |since: Time| Standing { now: Compliance::Over, over_since: Some(since.min(now)) };
        if let Some(every) = self.expectations.success_every {
            let last_success =
                self.assessments.runs().map_or(self.runs.last_success.known(), |it| it.runs.last_success);
            let missed = Some(last_success.unwrap_or(self.expected_since).plus(every)).filter(|due| *due < now);
            let late = stated.filter(|_| trouble.is_some()).and_then(|objective| passed(lag.lag, objective));
            let in_time = if last_success.is_some() { Compliance::Within } else { Compliance::Unknown };
            return missed.into_iter().chain(late).min().map_or(Standing { now: in_time, over_since: None }, over);
        }
        let objective = stated.unwrap_or(DEFAULT_OBJECTIVE);
        match trouble {
            // It may have shown late. Whatever was written meanwhile has been overdue since then.
            Some(Trouble::Down { since }) => over(since.plus(objective)),
            Some(Trouble::OverObjective) => over(passed(lag.figure(), objective).unwrap_or(now)),
            None => {
                let is_proved =
                    status == Status::Idle || stated.is_none() || lag.lag.is_some_and(|lag| lag <= objective);
                let is_held_to_it = stated.is_some() || !(self.system.commits_rarely() || self.expectations.has_runs);
                Standing {
                    now: if status.is_at_work() && is_proved { Compliance::Within } else { Compliance::Unknown },
                    over_since: passed(passing_lag, objective).filter(|_| is_held_to_it),
                }
            }
        }
    }
}
