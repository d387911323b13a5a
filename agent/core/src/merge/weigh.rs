//! Which agent's word on a pipeline stands.

use std::time::Duration;

use super::Witness;
use crate::diagnose::resolve::{Claim, resolve};
use crate::lag::Reading;
use crate::types::status::Status;
use crate::view::PipelineView;

/// A stalled log that another has outlived by this much belongs to a process that is gone.
pub const OUTLIVED: Duration = Duration::from_secs(60);

/// Each number is the index of a witness.
#[derive(Default)]
pub(super) struct Weighing {
    pub status_from: usize,
    pub lag_from: Option<usize>,
    /// Those that see the pipeline now, and are not overruled.
    pub standing: Vec<usize>,
    /// Those that a better witness overrules.
    pub overruled: Vec<usize>,
}

impl Weighing {
    pub fn of(witnesses: &[Witness<'_>]) -> Option<Weighing> {
        let view = |index: &usize| witnesses[*index].view;
        let all = || 0..witnesses.len();
        let (gone, current): (Vec<usize>, Vec<usize>) = all()
            .filter(|index| !witnesses.iter().any(|other| is_outlived_by(view(index), *other)))
            .partition(|index| witnesses[*index].is_stale || view(index).departed);
        let weighing = Weighing::of_current(witnesses, current);
        if weighing.as_ref().is_some_and(|weighing| view(&weighing.status_from).status.is_observed()) {
            return weighing;
        }
        // With none that sees it now, the last to have seen it speaks.
        let last_to_see = gone
            .into_iter()
            .filter(|index| view(index).status.is_observed())
            .max_by_key(|index| view(index).last_event);
        let last_heard = || all().max_by_key(|index| (view(index).last_event, view(index).system.is_some()));
        let seen_now =
            weighing.as_ref().map(|weighing| weighing.status_from).filter(|index| view(index).system.is_some());
        let status_from = last_to_see.or(seen_now).or_else(last_heard)?;
        Some(Weighing { status_from, ..weighing.unwrap_or_default() })
    }

    fn of_current(witnesses: &[Witness<'_>], mut current: Vec<usize>) -> Option<Weighing> {
        // As within one agent, a log speaks before a poller that says the same.
        current.sort_by_key(|index| !witnesses[*index].view.evidence.basis.log);
        let claims: Vec<Claim> = current.iter().map(|index| claim(witnesses[*index].view)).collect();
        let found = resolve(&claims)?;
        let witness = |claim: usize| current[claim];
        Some(Weighing {
            status_from: witness(found.status_from),
            lag_from: found.lag_from.map(witness),
            standing: found.standing.into_iter().map(witness).collect(),
            overruled: found.overruled.into_iter().map(witness).collect(),
        })
    }
}

/// Whether the pipeline has moved on from a log to another agent.
fn is_outlived_by(own: &PipelineView, Witness { view: other, is_stale }: Witness<'_>) -> bool {
    let last_run_end = |view: &PipelineView| view.runs.as_ref()?.last.as_ref()?.end;
    let has_later_run = last_run_end(own).is_some() && last_run_end(other) > last_run_end(own);
    let lead = other.last_event.zip(own.last_event).map(|(theirs, ours)| theirs.elapsed(ours));
    let speaks = other.evidence.basis.log && other.status.is_observed();
    own.evidence.basis.log
        && match own.status {
            Status::Silent => speaks && lead > Some(Duration::ZERO),
            Status::Stalled => speaks && lead > Some(OUTLIVED),
            Status::Failed => has_later_run,
            Status::Finished => {
                has_later_run || (speaks || is_stale && other.evidence.basis.log) && lead > Some(Duration::ZERO)
            }
            _ => false,
        }
}

pub(super) fn claim(view: &PipelineView) -> Claim {
    let lag = view.lag.seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let lag = Reading { lag, quality: view.lag.quality, reason: "" };
    Claim { status: view.status, basis: view.evidence.basis, lag, resolution: view.evidence.lag_resolution }
}
