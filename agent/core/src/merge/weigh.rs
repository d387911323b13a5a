//! Which agent's word on a pipeline stands.

use std::time::Duration;

use super::Witness;
use crate::diagnose::assessment::{PolledStatus, Vantage, Weight};
use crate::diagnose::witness::LogWord;
use crate::lag::{Quality, Reading};
use crate::types::status::Status;
use crate::view::PipelineView;

/// A stalled log that another has outlived by this much belongs to a process that is gone.
const OUTLIVED: Duration = Duration::from_secs(60);

/// Each number is the index of a witness.
pub(super) struct Weighing {
    pub status_from: usize,
    pub lag_from: Option<usize>,
    /// Those that see the pipeline now, and are not overruled.
    pub standing: Vec<usize>,
    /// Those whose trouble a better witness denies.
    pub overruled: Vec<usize>,
}

impl Weighing {
    pub fn of(witnesses: &[Witness<'_>]) -> Option<Weighing> {
        let view = |index: &usize| witnesses[*index].view;
        let all = || 0..witnesses.len();
        let current: Vec<usize> = all().filter(|index| is_current(witnesses[*index], witnesses)).collect();
        let (logs, pollers): (Vec<usize>, Vec<usize>) = current.iter().partition(|index| view(index).evidence.log);
        let worst = |indices: &[usize]| indices.iter().copied().min_by_key(|index| rank(view(index)));
        let greatest = |indices: &[usize]| {
            let known = indices.iter().copied().filter(|index| view(index).lag.seconds.is_some());
            known.max_by_key(|index| reading(view(index)).lag)
        };
        let (Some(log), Some(poller)) = (worst(&logs), worst(&pollers)) else {
            // With none that sees it, the last to have seen it speaks.
            let last_to_see = || all().max_by_key(|index| (view(index).last_event, view(index).system.is_some()));
            let seeing = worst(&current).filter(|index| view(index).status.is_observed());
            let ended =
                || last_to_see().filter(|index| view(index).status != Status::Unknown || witnesses[*index].is_stale);
            let status_from = seeing.or_else(ended).or(worst(&current)).or_else(last_to_see)?;
            return Some(Weighing {
                status_from,
                lag_from: greatest(&current),
                standing: current,
                overruled: Vec::new(),
            });
        };
        let log_lag = greatest(&logs);
        let word = LogWord {
            status: Some(view(&log).status),
            is_streak: view(&log).evidence.streak,
            is_snapshotting: view(&log).evidence.snapshot,
            lag: log_lag
                .map(|index| reading(view(&index)))
                .filter(|it| it.quality != Quality::UpperBound)
                .unwrap_or(Reading::unknown("")),
        };
        let (polled, vantage) = polled_status(view(&poller));
        let (status_from, other, losers) = match word.yields_status(&polled, vantage) {
            true => (poller, log, &logs),
            false => (log, poller, &pollers),
        };
        let is_denied = view(&other).status < view(&status_from).status && view(&other).status.is_observed();
        let overruled = if is_denied { losers.clone() } else { Vec::new() };
        let polled_lag = Some(poller).filter(|_| polled.lag.lag.is_some() && word.yields_lag(&polled, vantage));
        let lag_from =
            polled_lag.or(log_lag.filter(|index| !overruled.contains(index) && polled.weight != Weight::Decisive));
        let standing = current.iter().copied().filter(|index| !overruled.contains(index)).collect();
        let weighing = Weighing { status_from, lag_from, standing, overruled };
        if view(&status_from).status.is_observed() {
            return Some(weighing);
        }
        // Neither can tell, so the last word of an agent that has gone is the best there is.
        let gone = all().filter(|index| !current.contains(index) && view(index).status.is_down());
        Some(Weighing {
            status_from: gone.max_by_key(|index| view(index).last_event).unwrap_or(status_from),
            ..weighing
        })
    }
}

/// Worst first, but any word from one that sees the pipeline comes before `standby` and `unknown`.
fn rank(view: &PipelineView) -> (bool, bool, Status) {
    (!view.status.is_observed(), view.status == Status::Unknown, view.status)
}

/// Whether it still speaks for the pipeline, which may have moved on to another agent.
fn is_current(witness: Witness<'_>, all: &[Witness<'_>]) -> bool {
    let own = witness.view;
    let last_run_end = |view: &PipelineView| view.runs.as_ref()?.last.as_ref()?.end;
    let is_outlived_by = |other: &PipelineView| {
        let lead = other.last_event.zip(own.last_event).map(|(theirs, ours)| theirs.elapsed(ours));
        let speaks = other.evidence.log && other.status.is_observed();
        match own.status {
            Status::Silent => speaks && lead > Some(Duration::ZERO),
            Status::Stalled => speaks && lead > Some(OUTLIVED),
            Status::Failed | Status::Finished => last_run_end(own).is_some() && last_run_end(other) > last_run_end(own),
            _ => false,
        }
    };
    let is_outlived = own.evidence.log && all.iter().any(|other| is_outlived_by(other.view));
    !(witness.is_stale || own.departed || is_outlived)
}

fn reading(view: &PipelineView) -> Reading {
    let lag = view.lag.seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    Reading { lag, quality: view.lag.quality, reason: "" }
}

fn polled_status(view: &PipelineView) -> (PolledStatus, Vantage) {
    let evidence = view.evidence;
    let polled = PolledStatus {
        sees_consumer: evidence.consumer,
        weight: match (evidence.runs, evidence.presumed) {
            (true, _) => Weight::Decisive,
            (_, true) => Weight::Presumed,
            _ => Weight::Ordinary,
        },
        resolution: evidence.lag_resolution.unwrap_or_default(),
        ..PolledStatus::new(view.status, String::new(), reading(view))
    };
    (polled, if evidence.slot { Vantage::Source } else { Vantage::Pipeline })
}
