//! One status and one lag from several witnesses of the same pipeline, be they in one agent or in several.

use std::cmp::Reverse;
use std::time::Duration;

use super::basis::{Basis, StatusEvidence};
use super::overrules::OVERRULES;
use crate::lag::{Quality, Reading};
use crate::types::status::Status;

/// What one witness says, cut down to what an agent exports.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claim {
    pub status: Status,
    pub basis: Basis,
    pub lag: Reading,
    /// By how much a poller's lag can be too high. Any other lag has none.
    pub resolution: Option<Duration>,
}

/// Each number is the index of a claim.
#[derive(Debug, Default)]
pub(crate) struct Resolution {
    pub status_from: usize,
    pub lag_from: Option<usize>,
    pub standing: Vec<usize>,
    pub overruled: Vec<usize>,
}

/// Drops each claim that another overrules, and takes the worst status and the greatest lag of the rest. Of equals,
/// the first is taken. `None` if there is no claim.
pub(crate) fn resolve(claims: &[Claim]) -> Option<Resolution> {
    let (overruled, standing): (Vec<usize>, Vec<usize>) =
        (0..claims.len()).partition(|index| claims[*index].is_overruled_among(claims));
    let worst = |indices: &[usize]| indices.iter().copied().min_by_key(|index| claims[*index].rank());
    let status_from = worst(&standing).or_else(|| worst(&overruled))?;
    // A lag within its own resolution is no complaint, so there is nothing in it to overrule.
    let is_harmless = |claim: &Claim| claim.resolution.is_some_and(|resolution| claim.lag.lag <= Some(resolution));
    let heard = best_known_lags(claims).filter(|index| standing.contains(index) || is_harmless(&claims[*index]));
    // Records in flight say nothing of changes that have yet to be read, so the greatest lag stands.
    let lag_from = heard.min_by_key(|index| (Reverse(claims[*index].lag.lag), *index));
    Some(Resolution { status_from, lag_from, standing, overruled })
}

/// The claims that have a lag, except where another witness knows the same thing better.
fn best_known_lags(claims: &[Claim]) -> impl Iterator<Item = usize> {
    let known = (0..claims.len()).filter(|index| claims[*index].lag.lag.is_some());
    let (mut polled, mut logged): (Vec<usize>, Vec<usize>) = known.partition(|it| claims[*it].resolution.is_some());
    let is_exact = |claim: &Claim| claim.resolution == Some(Duration::ZERO) && !claim.basis.presumed;
    logged.retain(|index| match claims[*index].lag.quality {
        Quality::UpperBound => polled.is_empty(),
        // A system's own figure leaves out what it has not read, and is of a moment that has passed.
        Quality::Reported => !polled.iter().any(|index| is_exact(&claims[*index])),
        _ => true,
    });
    if let Some(figure) = logged.iter().filter_map(|index| claims[*index].lag.lag).max() {
        let is_only_coarser = |Claim { lag, resolution, basis, .. }: &Claim| {
            !basis.runs && lag.lag > Some(figure) && lag.lag <= resolution.map(|it| figure.saturating_add(it))
        };
        polled.retain(|index| !is_only_coarser(&claims[*index]));
    }
    logged.into_iter().chain(polled)
}

impl Claim {
    pub fn is_overruled_among(&self, claims: &[Claim]) -> bool {
        let mut threats = OVERRULES.iter().filter(|rule| rule.loser.matches(self.status, self.basis));
        threats.any(|rule| claims.iter().any(|other| rule.winner.matches(other.status, other.basis)))
    }

    /// Worst first, but any word from one that sees the pipeline comes before `standby` and `unknown`.
    pub fn rank(&self) -> (bool, bool, Status) {
        (!self.status.is_observed(), self.status == Status::Unknown, self.status)
    }
}

impl Resolution {
    /// What the outcome rests on, for when it is itself weighed against other agents. A ground on which it can be
    /// overruled must hold for every witness of trouble, or the trouble of one would be dropped with another's.
    pub fn evidence(&self, claims: &[Claim]) -> StatusEvidence {
        let standing = || self.standing.iter().map(|index| &claims[*index]);
        let lead = &claims[self.status_from];
        // One that sees the runs overrules every log, and must not be overruled by one in turn.
        let runs = standing().any(|it| it.basis.runs);
        let of_all_in_trouble = |ground: fn(Basis) -> bool| {
            !runs && ground(lead.basis) && standing().filter(|it| it.status.is_trouble()).all(|it| ground(it.basis))
        };
        let vouches = |it: &&Claim| it.status.is_at_work() || !lead.status.is_at_work();
        let basis = Basis {
            log: of_all_in_trouble(|basis| basis.log),
            slot: of_all_in_trouble(|basis| basis.slot),
            streak: of_all_in_trouble(|basis| basis.streak),
            presumed: of_all_in_trouble(|basis| basis.presumed),
            consumer: standing().filter(vouches).any(|it| it.basis.consumer),
            snapshot: standing().any(|it| it.basis.snapshot),
            runs,
        };
        StatusEvidence { basis, lag_resolution: self.lag_from.and_then(|index| claims[index].resolution) }
    }
}
