//! One picture of a pipeline from those of several agents.

mod attained;
mod counts;
mod fresh;
mod past;
mod weigh;

use std::sync::Arc;

pub use self::weigh::OUTLIVED;
use self::weigh::Weighing;
use crate::diagnose::bottleneck::{Bottleneck, Verdict};
use crate::diagnose::cause;
use crate::lag::Quality;
use crate::types::status::Status;
use crate::types::time::Time;
use crate::view::{Comparison, Integrity, LagView, PipelineView};

/// What one agent says of the pipeline.
#[derive(Clone, Copy)]
pub struct Witness<'a> {
    pub view: &'a PipelineView,
    /// The agent has stopped answering, and this is what it said last.
    pub is_stale: bool,
}

pub struct Merged {
    pub view: PipelineView,
    /// The witness whose status stands, and the one whose lag does.
    pub status_from: usize,
    pub lag_from: Option<usize>,
}

/// `None` if there is no witness.
pub fn merge(witnesses: &[Witness<'_>], now: Time) -> Option<Merged> {
    let weighing = Weighing::of(witnesses)?;
    let lead = witnesses[weighing.status_from];
    let standing = || weighing.standing.iter().map(|index| witnesses[*index].view);
    let views = || witnesses.iter().map(|witness| witness.view);
    let mut view = lead.view.clone();
    if let Some(source) = weighing.lag_from {
        view.lag = witnesses[source].view.lag.clone();
    } else if view.lag.seconds.is_some() {
        let reason = if lead.is_stale { "its agent has stopped answering" } else { "the only figure is overruled" };
        forget_lag(&mut view.lag, reason);
    }
    view.lag.max_seconds = views().filter_map(|view| view.lag.max_seconds).reduce(f64::max);
    view.lag.peak_seconds = standing().filter_map(|view| view.lag.peak_seconds).reduce(f64::max);
    view.lag.objective_seconds = views().filter_map(|view| view.lag.objective_seconds).reduce(f64::min);
    view.success_objective_seconds = views().filter_map(|view| view.success_objective_seconds).reduce(f64::min);
    if let Some(muted) = views().filter(|view| view.muted_until > Some(now)).max_by_key(|view| view.muted_until) {
        (view.muted_until, view.mute_reason) = (muted.muted_until, muted.mute_reason.clone());
    } else {
        (view.muted_until, view.mute_reason) = (None, None);
    }
    view.labels = views().chain([lead.view]).flat_map(|view| view.labels.clone()).collect();
    view.expected_since = views().filter_map(|view| view.expected_since).min();
    view.last_event = views().filter_map(|view| view.last_event).max();
    view.last_commit = views().filter_map(|view| view.last_commit).max();
    // A slot cannot tell what its consumer is.
    let speaking = views().filter(|view| view.last_event.is_some()).max_by_key(|view| view.last_event);
    view.system = speaking.into_iter().chain([lead.view]).chain(views()).find_map(|view| view.system.clone());
    view.workload_pod = speaking.and_then(|view| view.workload_pod.clone());
    view.dataflow = view.dataflow.take().or_else(|| standing().find_map(|view| view.dataflow.clone()));
    if view.progress.is_empty() {
        view.progress = speaking.map(|view| view.progress.clone()).unwrap_or_default();
    }
    explain(&mut view, &standing().collect::<Vec<_>>());
    views().flat_map(|view| &view.findings).for_each(|finding| finding.clone().add_to(&mut view.findings));
    counts::add_up(&mut view, witnesses, weighing.status_from);
    if lead.is_stale {
        doubt(&mut view, now);
    }
    view.comparisons = comparisons(witnesses);
    view.integrity = Integrity::of(views().flat_map(|view| view.integrity.signs.clone()).collect(), &view.comparisons);
    if witnesses.len() > 1 {
        fresh::work_out(&mut view, witnesses, &standing().collect::<Vec<_>>());
        view.incidents = past::incidents(witnesses, &weighing, now);
        let kept: usize = views().map(|view| view.incidents.len()).sum();
        let all = views().map(|view| view.incidents_total).fold(0, u64::saturating_add);
        view.incidents_total = all.saturating_sub(kept as u64).saturating_add(view.incidents.len() as u64);
        (view.spells, view.spells_forgotten) = past::spells(witnesses, &view.incidents);
        view.history = Arc::new(past::splice(views().map(|view| &view.history[..]), weighing.status_from));
    }
    if witnesses.len() > 1 || lead.is_stale {
        attained::work_out(&mut view, witnesses, now);
    }
    Some(Merged { view, status_from: weighing.status_from, lag_from: weighing.lag_from })
}

impl PipelineView {
    /// An agent that has never answered may have counted more, and may know of a stream that a run has left out or of
    /// a worker that is behind.
    pub fn allow_for_unheard_peer(&mut self) {
        self.doubt_counts(counts::unheard_peer());
        counts::unheard_peer().add_to(&mut self.findings);
        self.withhold_proofs();
    }
}

/// The newest of each table. What an agent said before it stopped answering vouches for nothing.
fn comparisons(witnesses: &[Witness<'_>]) -> Vec<Comparison> {
    let of_witness = |witness: &Witness<'_>| {
        let aged = |found: &Comparison| Comparison { recent: found.recent && !witness.is_stale, ..found.clone() };
        witness.view.comparisons.iter().map(aged).collect::<Vec<_>>()
    };
    let mut all: Vec<Comparison> = witnesses.iter().flat_map(of_witness).collect();
    all.sort_by(|a, b| (&a.table, b.as_of).cmp(&(&b.table, a.as_of)));
    all.dedup_by(|a, b| a.table == b.table);
    all.sort_by_key(|found| found.verdict);
    all
}

/// Takes the cause and the verdict from whichever witness knows them.
fn explain(view: &mut PipelineView, standing: &[&PipelineView]) {
    if view.status.is_down() {
        let best_of = |is_log: bool| {
            let views = [&*view].into_iter().chain(standing.iter().copied());
            cause::most_telling(views.filter(|it| it.evidence.basis.log == is_log).filter_map(|it| it.cause.as_ref()))
        };
        view.cause = cause::of_log_or_poller(best_of(true), best_of(false), view.status == Status::Failed);
    }
    if view.status == Status::Stalled {
        view.bottleneck = Bottleneck::of_stall(view.cause.as_ref());
    } else if view.bottleneck.verdict == Verdict::Unknown {
        let is_behind = view.status.is_down() || matches!(view.status, Status::FallingBehind | Status::CatchingUp);
        let explains = |found: &&Bottleneck| found.verdict < if is_behind { Verdict::None } else { Verdict::Unknown };
        if let Some(found) = standing.iter().map(|view| &view.bottleneck).filter(explains).min_by_key(|it| it.verdict) {
            view.bottleneck = found.clone();
        }
    }
}

/// Old health is no health. Trouble stands until a witness sees it end.
fn doubt(view: &mut PipelineView, now: Time) {
    let ago = crate::types::words::seconds(view.judged_at.map_or(0, |at| now.elapsed(at).as_secs()) as f64);
    if view.status.is_trouble() || view.status == Status::Finished || view.ongoing_incident().is_some() {
        view.status_reason =
            format!("{}; that was {ago} ago, and its agent has not answered since", view.status_reason);
        return;
    }
    view.status_reason =
        format!("its agent has not answered for {ago}; it was {} then", view.status.as_str().replace('_', " "));
    view.status = Status::Unknown;
    view.status_since = view.judged_at;
    view.bottleneck = Bottleneck::new(Verdict::Unknown, "its agent has stopped answering");
}

fn forget_lag(lag: &mut LagView, reason: &str) {
    *lag = LagView {
        seconds: None,
        quality: Quality::Unknown,
        reason: reason.to_owned(),
        catch_up_seconds: None,
        source_seconds: None,
        destination_seconds: None,
        legs: None,
        ..*lag
    };
}
