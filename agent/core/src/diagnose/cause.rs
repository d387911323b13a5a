//! Which of the causes that the witnesses know is the one to show.

use super::opinion::{Opinion, Stretch};
use crate::types::error::{Cause, ErrorClass, Side};
use crate::types::status::Status;

/// The first error that names a side, or else what a poller knows, or else the first error.
pub(crate) fn of_log_or_poller(logged: Option<Cause>, polled: Option<Cause>, has_failed: bool) -> Option<Cause> {
    let Some(logged) = logged else { return polled };
    // A slot or a position that is gone has to be mended, whatever outage led to that.
    let is_lost = |cause: &Cause| cause.side == Some(Side::Source) && cause.class == ErrorClass::Missing;
    if has_failed && polled.as_ref().is_some_and(is_lost) {
        return polled;
    }
    // A restart with no error has no code.
    let is_vague = logged.side.is_none() || logged.code.is_none() && logged.class == ErrorClass::Crashed;
    // A poller sees a consumer go for whatever reason, so its word for the process does not replace an error.
    polled.filter(|polled| is_vague && polled.side.is_some_and(|side| side != Side::Process)).or(Some(logged))
}

/// Of those of several agents. A bare crash says the least.
pub(crate) fn most_telling<'c>(causes: impl Iterator<Item = &'c Cause>) -> Option<Cause> {
    causes.min_by_key(|cause| (cause.side.is_none(), cause.class == ErrorClass::Crashed)).cloned()
}

pub(super) fn of_pollers(opinions: &[&Opinion]) -> Option<Cause> {
    let worst = of_worst(opinions);
    at_broker(opinions, worst).or_else(|| worst.cloned())
}

/// That of the poller with the worst news.
fn of_worst<'o>(opinions: &[&'o Opinion]) -> Option<&'o Cause> {
    let rank = |opinion: &Opinion, cause: &Cause| {
        // The receiving end sees why a consumer keeps leaving.
        let explains = opinion.stretch == Stretch::AtDestination
            && (cause.class == ErrorClass::Unreachable || !opinion.is_blind());
        // That a part has failed, or was told to stop, is why the others find it stalled.
        let is_stated =
            opinion.status == Status::Failed || opinion.status == Status::Silent && cause.class == ErrorClass::Config;
        (!explains, !is_stated, opinion.status)
    };
    let with_cause = opinions.iter().filter_map(|opinion| Some((*opinion, opinion.cause.as_ref()?)));
    with_cause.min_by_key(|(opinion, cause)| rank(opinion, cause)).map(|(_, cause)| cause)
}

/// A worker that loses its brokers stops its tasks, so a slot sees only that its consumer has left.
fn at_broker(opinions: &[&Opinion], worst: Option<&Cause>) -> Option<Cause> {
    let mut connectors = opinions.iter().filter(|it| matches!(it.stretch, Stretch::ToBroker { .. }));
    let connector = connectors.find(|it| !it.is_blind())?.cause.as_ref();
    let mut cut_off = opinions.iter().filter(|it| it.stretch == Stretch::FromBroker && it.is_blind());
    let broker = cut_off.find_map(|it| it.cause.as_ref().filter(|cause| cause.is_outage()));
    match (broker, worst) {
        _ if opinions.iter().any(|it| it.status == Status::Failed) => None,
        (Some(broker), _) if connector.is_none_or(|cause| cause.side != Some(Side::Source)) => {
            Some(Cause { side: Some(Side::Storage), ..broker.clone() })
        }
        (_, Some(worst)) if worst.class == ErrorClass::Crashed => connector.cloned(),
        _ => None,
    }
}

#[test]
fn a_lost_slot_leads_over_the_outage_before_it() {
    let cause = |class, code| Some(Cause::found(Some(Side::Source), class, code));
    let (logged, polled) = (cause(ErrorClass::Unreachable, "query_error"), cause(ErrorClass::Missing, "slot_lost"));
    assert_eq!([false, true].map(|failed| of_log_or_poller(logged.clone(), polled.clone(), failed)), [logged, polled]);
}

#[test]
fn brokers_that_are_away_are_the_storage_of_a_pipeline_that_runs_through_them() {
    let connector =
        Opinion { stretch: Stretch::ToBroker { in_flight: None, is_backed_up: false }, ..Opinion::unknown("") };
    let cause = Some(Cause::found(Some(Side::Source), ErrorClass::Unreachable, ""));
    let group = Opinion { stretch: Stretch::FromBroker, cause, ..Opinion::stale() };
    let side = |all: &[&Opinion]| of_pollers(all).and_then(|cause| cause.side);
    assert_eq!(side(&[&group]), Some(Side::Source));
    assert_eq!(side(&[&connector, &group]), Some(Side::Storage));
}
