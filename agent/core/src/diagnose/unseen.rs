//! Not seeing is trouble too: a poll that fails leaves its pipelines unobserved, and a server that stays away is an
//! outage.

use std::time::Duration;

use super::assessment::Assessment;
use super::opinion::{Opinion, Sight};
use super::threshold::Threshold;
use crate::types::error::Cause;
use crate::types::settings::Expectations;
use crate::types::status::Status;
use crate::types::system::System;
use crate::types::time::Time;
use crate::types::words::duration;

/// A restart or a failover of a server takes less.
pub const SERVER_AWAY: Threshold = Threshold::stall(
    "Any polled server has refused connections or has not answered, so a stall is presumed.",
    Duration::from_secs(60),
);

/// Since when each system's server has been away. It is not saved, since nobody looked while the agent was down.
#[derive(Debug, Default)]
pub(crate) struct Outages(Vec<(System, Time)>);

impl Outages {
    /// Makes a stall of each outage that has lasted. It is only presumed, since it may be lagline that is cut off.
    pub fn presume(&mut self, assessments: &mut [(System, Assessment)], now: Time, expected: &Expectations) {
        let before = std::mem::take(&mut self.0);
        for (system, Assessment { opinion, .. }) in assessments.iter_mut().filter(|(_, it)| it.opinion.is_cut_off()) {
            let Some(cause) = &mut opinion.cause else { continue };
            let first_seen = before.iter().find(|(known, _)| known == system).map_or(now, |(_, since)| *since);
            self.0.push((*system, first_seen));
            let away = now.elapsed(*cause.since.get_or_insert(first_seen));
            if opinion.status == Status::Unknown && away > SERVER_AWAY.limit(Duration::ZERO, expected) {
                opinion.status = Status::Stalled;
                opinion.basis.presumed = true;
                opinion.reason = format!("{}; that has lasted for {}", opinion.reason, duration(away));
            }
        }
    }
}

impl Opinion {
    fn is_cut_off(&self) -> bool {
        self.sight == Sight::Blind && self.cause.as_ref().is_some_and(Cause::is_outage)
    }

    /// Whether a pipeline of this status would be paged for by nothing else.
    pub(crate) fn leaves_unobserved(&self, status: Status) -> bool {
        // The alerts on a failure read the details that a poller which is blind no longer gives.
        matches!(self.sight, Sight::Blind | Sight::Partial) && matches!(status, Status::Failed | Status::Unknown)
    }
}
