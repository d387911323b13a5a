//! A poller's word on a pipeline's status and lag, with all that it takes to weigh it against another's.

use std::time::Duration;

use super::basis::Basis;
use super::resolve::Claim;
use crate::lag::Reading;
use crate::types::error::Cause;
use crate::types::status::Status;

#[derive(Clone, Debug)]
pub struct Opinion {
    pub status: Status,
    pub reason: String,
    /// What it knows of the cause, such as that its polls fail. It is shown only while there is trouble.
    pub cause: Option<Cause>,
    pub lag: Reading,
    /// Its lag can be too high by this much. A fresh figure from a log that agrees within that is used instead.
    pub resolution: Duration,
    /// Seconds of lag gained per second.
    pub slope: Option<f64>,
    /// Its lag is meant to stay near zero, so the default objective applies to it.
    pub streams: bool,
    /// Its lag rises to this between commits while all is well, which the default objective allows for.
    pub slack: Duration,
    /// How long it has been down, where the lag is older than the fault, as with a delay that is meant.
    pub down_for: Option<Duration>,
    /// The longest of the waits that have gone on for too long. Other parts of the pipeline may have moved meanwhile.
    pub overdue_for: Option<Duration>,
    /// Records wait at the end that delivers, which has not been seen to move lately. That ends no stall.
    pub awaits_delivery: bool,
    pub stretch: Stretch,
    pub sight: Sight,
    pub basis: Basis,
}

/// The part of a change's way that a poller sees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stretch {
    /// From the source to whatever its consumer does with a change.
    FromSource,
    /// Only the receiving end of that, so its knowing nothing does not hide what another part knows.
    AtDestination,
    ToBroker {
        /// How long the oldest record that has been read has waited for the broker.
        in_flight: Option<Duration>,
        /// Its reader waits for the broker too, so all of the lag is the broker's.
        is_backed_up: bool,
    },
    FromBroker,
    /// From the source's tables to the destination's, whatever lies between.
    EndToEnd,
}

impl Stretch {
    /// For a pipeline that has a broker.
    pub(crate) fn precedes_connector(self) -> bool {
        matches!(self, Stretch::FromSource | Stretch::AtDestination)
    }

    pub(crate) fn touches_broker(self) -> bool {
        matches!(self, Stretch::ToBroker { .. } | Stretch::FromBroker)
    }
}

/// What a poller sees where it looks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sight {
    Clear,
    /// Nothing waits there, although that alone does not prove the pipeline idle.
    Drained,
    /// The poll failed. Trouble that was seen before stands until a witness sees it end.
    Blind,
    /// The same, but only because it has yet to read all that it needs.
    Pending,
    /// The poll failed in part. The rest shows that earlier trouble is over, but not whether the pipeline keeps up.
    Partial,
    /// What it watched has gone or is switched off, and nobody asked for it. That counts only if no other poller has a status.
    Vacant,
}

impl Opinion {
    pub fn new(status: Status, reason: String, lag: Reading) -> Opinion {
        Opinion {
            status,
            reason,
            cause: None,
            lag,
            resolution: Duration::ZERO,
            slope: None,
            streams: false,
            slack: Duration::ZERO,
            down_for: None,
            overdue_for: None,
            awaits_delivery: false,
            stretch: Stretch::FromSource,
            sight: Sight::Clear,
            basis: Basis { consumer: true, ..Basis::default() },
        }
    }

    pub fn unknown(reason: &'static str) -> Opinion {
        Opinion::new(Status::Unknown, reason.to_owned(), Reading::unknown(reason))
    }

    pub fn blind(reason: &'static str) -> Opinion {
        Opinion { sight: Sight::Blind, ..Opinion::unknown(reason) }
    }

    pub fn pending(reason: &'static str) -> Opinion {
        Opinion { sight: Sight::Pending, ..Opinion::unknown(reason) }
    }

    pub fn vacant(reason: &'static str) -> Opinion {
        Opinion { sight: Sight::Vacant, ..Opinion::unknown(reason) }
    }

    pub fn stale() -> Opinion {
        Opinion::blind("the last poll failed, or did not find it")
    }

    pub fn is_blind(&self) -> bool {
        matches!(self.sight, Sight::Blind | Sight::Pending)
    }

    pub(crate) fn is_vacant(&self) -> bool {
        self.sight == Sight::Vacant
    }

    pub(crate) fn claim(&self) -> Claim {
        // One that cannot tell vouches for nothing.
        let can_tell = self.status != Status::Unknown;
        let basis =
            Basis { consumer: self.basis.consumer && can_tell, runs: self.basis.runs && can_tell, ..self.basis };
        Claim { status: self.status, basis, lag: self.lag, resolution: Some(self.resolution) }
    }
}
