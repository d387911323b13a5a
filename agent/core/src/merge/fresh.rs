//! What several agents know of how fresh a pipeline is. A job's runs may each be on another node.

use std::collections::BTreeMap;

use super::Witness;
use crate::freshness;
use crate::lag::Quality;
use crate::types::status::Outcome;
use crate::view::{CoverageView, ObjectiveView, PipelineView, Proofs, RunView, StreamView};

/// `view` has the sums of the streams and of the runs. `standing` are the witnesses that see the pipeline now.
pub(super) fn work_out(view: &mut PipelineView, witnesses: &[Witness<'_>], standing: &[&PipelineView]) {
    let all = || witnesses.iter().map(|witness| witness.view);
    // Each worker that is at it now must have caught up. One that has gone has left its work to them.
    let of_workers = standing.iter().filter(|it| it.lines > 0 && !it.departed).map(|it| it.proofs.by_events).min();
    view.proofs = Proofs {
        by_runs: all().map(|it| it.proofs.by_runs).max().unwrap_or_default(),
        by_events: of_workers.or(all().map(|it| it.proofs.by_events).max()).unwrap_or_default(),
        by_polls: all().filter_map(|it| it.proofs.by_polls).min(),
        has_broker: all().any(|it| it.proofs.has_broker),
    };
    let recent = view.runs.as_ref().map_or(&[][..], |runs| &runs.recent);
    for coverage in view.streams.iter_mut().flat_map(|stream| &mut stream.coverage) {
        let is_later =
            |run: &&RunView| run.outcome == Some(Outcome::Completed) && run.start.or(run.end) > coverage.last_run_end;
        coverage.missed_runs = coverage.missed_runs.max(recent.iter().filter(is_later).count() as u64);
    }
    view.stream_objectives = objectives(all().flat_map(|it| &it.stream_objectives));
    freshness::work_out(view);
}

pub(super) fn join_stream(sum: &mut StreamView, more: &StreamView) {
    sum.last_commit = sum.last_commit.max(more.last_commit);
    sum.sampled_lag = sum.sampled_lag.or(more.sampled_lag);
    // Runs follow each other, while workers each have a share of the stream.
    let either = if sum.coverage.or(more.coverage).is_some() { Ord::max } else { Ord::min };
    sum.committed_through = either(sum.committed_through, more.committed_through);
    if more.lag.quality == Quality::Measured
        && (sum.lag.quality != Quality::Measured || more.lag.seconds > sum.lag.seconds)
    {
        sum.lag = more.lag;
    }
    sum.coverage = sum.coverage.into_iter().chain(more.coverage).reduce(|one, other| CoverageView {
        runs: one.runs.saturating_add(other.runs),
        longest_gap: one.longest_gap.max(other.longest_gap),
        announced: one.announced || other.announced,
        ..std::cmp::max_by_key(one, other, |it| it.last_run_end)
    });
}

fn objectives<'a>(all: impl Iterator<Item = &'a ObjectiveView>) -> Vec<ObjectiveView> {
    let mut by_stream: BTreeMap<&str, ObjectiveView> = BTreeMap::new();
    for objective in all {
        let known = by_stream.entry(&objective.stream).or_insert_with(|| objective.clone());
        known.stale_after_seconds = known.stale_after_seconds.min(objective.stale_after_seconds);
        known.refreshed = known.refreshed.max(objective.refreshed);
        known.watched_since = known.watched_since.min(objective.watched_since);
    }
    by_stream.into_values().collect()
}
