//! One account of a pipeline's past from those of several agents.

use std::sync::Arc;
use std::time::Duration;

use super::Witness;
use super::weigh::{Weighing, claim};
use crate::diagnose::basis::Basis;
use crate::diagnose::resolve::Claim;
use crate::history::Point;
use crate::incident::view::Incident;
use crate::incident::{HOLD, MAX_INCIDENTS};
use crate::lag::Quality;
use crate::spell::MAX_SPELLS;
use crate::spell::view::{Spell, apart_from};
use crate::types::lists::keep_last;
use crate::types::status::{Outcome, Status};
use crate::types::time::Time;
use crate::view::{PipelineView, Transition};

/// Oldest first. Those that overlap are one trouble, seen from two sides.
pub(super) fn incidents(witnesses: &[Witness<'_>], weighing: &Weighing, now: Time) -> Vec<Arc<Incident>> {
    let lead = witnesses[weighing.status_from].view;
    let mut all: Vec<Arc<Incident>> = Vec::new();
    for (index, witness) in witnesses.iter().enumerate() {
        let still_speaks =
            index == weighing.status_from || weighing.standing.contains(&index) || !lead.status.is_observed();
        let others: Vec<&PipelineView> =
            witnesses.iter().map(|other| other.view).filter(|other| !std::ptr::eq(*other, witness.view)).collect();
        all.extend(witness.view.incidents.iter().filter_map(|incident| match incident.recovered {
            None if weighing.overruled.contains(&index) => None,
            None if still_speaks => Some(incident.clone()),
            Some(recovered) if was_denied(incident, recovered, witness.view, &others) => None,
            _ => up_to_takeover(incident, witness.view, &others, now),
        }));
    }
    all.sort_by_key(|incident| incident.start);
    all.dedup_by(|later, earlier| {
        let moving = if earlier.departed { HOLD } else { Duration::ZERO };
        let overlaps = earlier.recovered.is_none_or(|recovered| later.start < recovered.plus(moving));
        if overlaps {
            *earlier = Arc::new(joined(earlier, later).summarised(now, lead.status.is_down()));
        }
        overlaps
    });
    keep_last(&mut all, MAX_INCIDENTS);
    all
}

/// Oldest first. Agents that read the same log see the same ones. Also returns how many are no longer kept.
pub(super) fn spells(witnesses: &[Witness<'_>], incidents: &[Arc<Incident>]) -> (Vec<Arc<Spell>>, u64) {
    let views = || witnesses.iter().map(|witness| witness.view);
    // One that was open when its agent stopped answering must not cover what others have seen since.
    let as_far_as_seen = |spell: &Arc<Spell>, witness: &Witness<'_>| match spell.end {
        None if witness.is_stale => Arc::new(Spell { end: witness.view.judged_at, ..Spell::clone(spell) }),
        _ => spell.clone(),
    };
    let each = witnesses.iter().flat_map(|it| it.view.spells.iter().map(move |spell| as_far_as_seen(spell, it)));
    let mut all = apart_from(incidents, each);
    all.sort_by_key(|spell| (spell.start, spell.kind));
    all.dedup_by_key(|spell| (spell.start, spell.kind));
    let surplus = all.drain(..all.len().saturating_sub(MAX_SPELLS)).count() as u64;
    (all, views().map(|view| view.spells_forgotten).fold(surplus, u64::saturating_add))
}

/// Whether a better witness overruled it for as long as it lasted.
fn was_denied(incident: &Incident, recovered: Time, own: &PipelineView, others: &[&PipelineView]) -> bool {
    let middle = incident.start.plus(incident.length(recovered) / 2);
    others.iter().any(|other| {
        let first = other.transitions.iter().rposition(|change| change.time <= Some(middle));
        let mut then = first
            .into_iter()
            .flat_map(|first| &other.transitions[first..])
            .filter(|change| change.time < Some(recovered));
        let is_denial = |change: &Transition| {
            is_at_work(change.status)
                && claim_then(own, incident.status).is_overruled_among(&[claim_then(other, change.status)])
        };
        then.next().is_some_and(is_denial) && then.all(|change| is_at_work(change.status))
    })
}

/// Of what an agent's status rests on now, only the kind of witness that it is held then too.
fn claim_then(view: &PipelineView, status: Status) -> Claim {
    let basis = Basis { snapshot: false, streak: false, presumed: false, ..view.evidence.basis };
    Claim { status, basis, ..claim(view) }
}

fn is_at_work(status: Status) -> bool {
    status.is_observed() && !status.is_down()
}

/// When it went from rest or trouble to work. A short run can pass between two judgements.
fn starts_of_work(view: &PipelineView) -> impl Iterator<Item = Time> {
    let is_running = |status| is_at_work(status) && status != Status::Finished;
    let was_running = [false].into_iter().chain(view.transitions.iter().map(move |change| is_running(change.status)));
    let changes = view.transitions.iter().zip(was_running).filter(|(change, was)| is_at_work(change.status) && !was);
    let completed =
        view.runs.iter().flat_map(|runs| &runs.recent).filter(|run| run.outcome == Some(Outcome::Completed));
    changes.filter_map(|(change, _)| change.time).chain(completed.filter_map(|run| run.end))
}

/// An agent that a pipeline has left does not see it recover. The trouble ended when another log first showed work,
/// and if that was at once, it was only a move.
fn up_to_takeover(
    incident: &Arc<Incident>,
    own: &PipelineView,
    others: &[&PipelineView],
    now: Time,
) -> Option<Arc<Incident>> {
    let until = incident.recovered.or(own.judged_at).unwrap_or(now);
    let left = if incident.recovered.is_some() { incident.start } else { own.last_event.unwrap_or(incident.start) };
    let successors = others
        .iter()
        .filter(|other| other.evidence.basis.log && own.evidence.basis.log || incident.recovered.is_none());
    // A move begins with a shutdown, which is no fault.
    let fault = incident.cause.as_ref().filter(|cause| !cause.is_shutdown());
    let begun = fault.and_then(|cause| cause.since).unwrap_or(incident.start);
    let in_time = |time: &Time| {
        *time >= begun && time.plus(HOLD) >= left && incident.recovered.is_none_or(|recovered| *time < recovered)
    };
    let is_unexplained = fault.is_none() && incident.status != Status::Failed;
    let is_open = incident.recovered.is_none();
    let takeover = match successors.flat_map(|other| starts_of_work(other)).filter(in_time).min() {
        Some(takeover) if is_open || incident.status.is_down() => takeover,
        // Another has been at work all along, so this one's silence cost nothing, and its errors ended with it.
        None if is_open && others.iter().any(|other| other.last_commit > Some(left)) => {
            (!is_unexplained).then_some(left)?
        }
        _ => return Some(incident.clone()),
    };
    if is_unexplained && takeover.elapsed(incident.start) < HOLD {
        return None;
    }
    // Its lag and its time down went on growing at the old agent.
    let overshoot = if incident.status.is_down() { until.elapsed(takeover).as_secs_f64() } else { 0.0 };
    let recovered = takeover.max(incident.start);
    let ended = Incident {
        recovered: Some(recovered),
        end: Some(recovered).filter(|_| now.elapsed(recovered) >= HOLD),
        departed: false,
        stopped: false,
        down_seconds: (incident.down_seconds - overshoot).max(0.0),
        over_objective_seconds: incident.over_objective_seconds.map(|over| (over - overshoot).max(0.0)),
        peak_lag_seconds: incident.peak_lag_seconds.map(|peak| peak - overshoot).filter(|peak| *peak >= 0.0),
        records_caught_up: None,
        catch_up_seconds: None,
        ..Incident::clone(incident)
    };
    Some(Arc::new(ended.summarised(now, false)))
}

fn joined(earlier: &Incident, later: &Incident) -> Incident {
    let both = [earlier, later];
    let best = |key: fn(&Incident) -> (bool, bool)| if key(later) > key(earlier) { later } else { earlier };
    let explained = match both.map(|it| it.status == Status::Failed && it.cause.is_some()) {
        [false, true] => later,
        _ => best(|it| (it.cause.as_ref().is_some_and(|cause| cause.side.is_some()), it.cause.is_some())),
    };
    // A figure says more than a bound, and of two alike the higher is the peak.
    let figure = |it: &Incident| {
        (it.peak_lag_seconds.is_some() && it.peak_lag_quality != Quality::UpperBound, it.peak_lag_seconds)
    };
    let peaked = if figure(later) > figure(earlier) { later } else { earlier };
    let counted = best(|it| (it.records_caught_up.is_some(), false));
    let recovered = earlier.recovered.zip(later.recovered).map(|(a, b)| a.max(b));
    Incident {
        start: earlier.start,
        end: earlier.end.and(later.end).and(recovered),
        recovered,
        departed: if later.recovered >= earlier.recovered { later.departed } else { earlier.departed }
            && recovered.is_some(),
        stopped: both.iter().any(|it| it.stopped && it.recovered == recovered),
        status: earlier.status.min(later.status),
        down_seconds: down_in_either(earlier, later),
        over_objective_seconds: over_in_either(earlier, later),
        peak_lag_seconds: peaked.peak_lag_seconds,
        peak_lag_quality: peaked.peak_lag_quality,
        held_up_by: [explained]
            .into_iter()
            .chain(both)
            .map(|it| it.held_up_by)
            .find(|blame| *blame != Default::default())
            .unwrap_or_default(),
        cause: explained.cause.clone(),
        first_cause: explained.first_cause.clone(),
        cause_held: both.iter().all(|it| it.cause.is_none() || it.cause_held && it.held_up_by == explained.held_up_by),
        restarts: earlier.restarts.saturating_add(later.restarts),
        records_caught_up: recovered.and(counted.records_caught_up),
        catch_up_seconds: recovered.and(counted.catch_up_seconds),
        dropped: earlier.dropped.max(later.dropped),
        losses: &earlier.losses | &later.losses,
        summary: String::new(),
    }
}

/// One that was down and never recovered stayed down at least until the other began.
fn down_in_either(earlier: &Incident, later: &Incident) -> f64 {
    let lead = later.start.elapsed(earlier.start).as_secs_f64();
    let before =
        if earlier.recovered.is_none() && earlier.status.is_down() { lead } else { earlier.down_seconds.min(lead) };
    earlier.down_seconds.max(before + later.down_seconds)
}

/// Of what lies outside their overlap, as much counts as the earlier one can have been over then.
fn over_in_either(earlier: &Incident, later: &Incident) -> Option<f64> {
    let (Some(first), Some(second)) = (earlier.over_objective_seconds, later.over_objective_seconds) else {
        return earlier.over_objective_seconds.or(later.over_objective_seconds);
    };
    let overlap = earlier.recovered.map_or(f64::INFINITY, |recovered| recovered.elapsed(later.start).as_secs_f64());
    Some(first.max(second + (first - overlap).max(0.0)))
}

/// The history of the witness at `lead`, with those of the others wherever it saw nothing.
pub(super) fn splice<'a>(histories: impl Iterator<Item = &'a [Point]>, lead: usize) -> Vec<Point> {
    let mut offered: Vec<(usize, Point)> =
        histories.enumerate().flat_map(|(index, points)| points.iter().map(move |point| (index, *point))).collect();
    offered.sort_by_key(|(index, point)| {
        // An agent goes on giving these statuses after the pipeline has moved on.
        let lingers = matches!(point.status, Status::Finished | Status::Failed | Status::Silent);
        (!point.status.is_observed(), lingers, *index != lead)
    });
    let mut taken: Vec<Point> = Vec::new();
    for (_, point) in offered {
        let mut place = taken.partition_point(|known| known.end <= point.start);
        let mut start = point.start;
        while start < point.end {
            let next = taken.get(place).copied();
            let end = next.map_or(point.end, |next| next.start.min(point.end));
            if start < end {
                taken.insert(place, point.part(start, end));
                place += 1;
            }
            start = next.map_or(point.end, |next| next.end);
            place += 1;
        }
    }
    taken
}
