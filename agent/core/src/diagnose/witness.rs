//! Weighs what a pipeline's own events say against what its pollers say. The recording rules do the same across agents.

use super::assessment::{PolledStatus, Vantage, Weight};
use super::judgement::Judgement;
use crate::lag::{Quality, Reading};
use crate::types::status::Status;

/// One status for both. `is_snapshotting`: the events show a first copy under way.
pub(crate) fn weigh_status<'a>(
    own: Judgement<'a>,
    is_snapshotting: bool,
    polled: &'a PolledStatus,
    vantage: Vantage,
) -> Judgement<'a> {
    let theirs = Judgement::Polled(polled);
    let vouches = polled.sees_consumer && polled.status != Status::Unknown;
    let poller_decides = match (own, own.status(), polled.status) {
        (Judgement::Unobserved, ..) | (_, _, Status::Failed) => true,
        // A witness that cannot see says nothing about health.
        (_, _, Status::Unknown) => false,
        (_, Status::Unknown | Status::Standby, _) => true,
        _ if polled.weight == Weight::Decisive => true,
        (_, own, _) if polled.weight == Weight::Presumed && shows_health(own) => false,
        // WAL that is unconfirmed is not owed while the consumer proves that it is idle, or is still copying.
        (_, Status::Idle, _) if vantage == Vantage::Source => false,
        (_, Status::Ok, _) if vantage == Vantage::Source && is_snapshotting => false,
        // A log can only infer these. The poller sees both the source and what was committed.
        (_, Status::Silent, _) if vouches => true,
        (Judgement::Failing { .. }, _, Status::Idle) => vouches,
        (_, own, polled) => polled < own && polled != Status::Ok,
    };
    if poller_decides { theirs } else { own }
}

/// Whether the poller's lag stands. Records in flight say nothing of changes that have yet to be read, so the greater
/// lag does, unless the difference is within the poller's resolution.
pub(crate) fn prefers_polled_lag(
    weighed: Judgement<'_>,
    is_snapshotting: bool,
    own: Reading,
    polled: &PolledStatus,
    vantage: Vantage,
) -> bool {
    let owes_no_wal = match weighed {
        Judgement::Polled(_) => false,
        Judgement::Idle { .. } => true,
        own => is_snapshotting && own.status() == Status::Ok,
    };
    match (own.lag, polled.lag.lag) {
        _ if polled.weight == Weight::Decisive && polled.status != Status::Unknown => true,
        _ if polled.weight == Weight::Presumed && shows_health(weighed.status()) => false,
        (_, Some(theirs)) if vantage == Vantage::Source && owes_no_wal && theirs > polled.resolution => false,
        (None, _) => true,
        (Some(_), None) => false,
        // A system's own figure leaves out what it has not read, and is of a moment that has passed.
        (Some(_), Some(_)) if own.quality == Quality::Reported && polled.resolution.is_zero() => true,
        (Some(ours), Some(theirs)) => theirs > ours.saturating_add(polled.resolution),
    }
}

fn shows_health(status: Status) -> bool {
    matches!(status, Status::Ok | Status::Idle | Status::CatchingUp | Status::FallingBehind)
}
