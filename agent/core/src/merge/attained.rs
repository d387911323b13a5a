//! One attainment from those of several agents, moment by moment.

use std::time::Duration;

use super::Witness;
use crate::attainment::view::{Attainment, Compliance, Period, Shares};
use crate::types::time::Time;
use crate::view::PipelineView;

/// `view` has the merged incidents.
pub(super) fn work_out(view: &mut PipelineView, witnesses: &[Witness<'_>], now: Time) {
    let credit = in_time_until_due(view, now).map(|period| vec![period]);
    let timelines = || witnesses.iter().map(|witness| &witness.view.periods).chain(&credit);
    let of_periods = timelines().flatten().flat_map(|period| [period.start, period.end]);
    let of_incidents = view.incidents.iter().flat_map(|it| [it.start, it.recovered.unwrap_or(now)]);
    let first = of_periods.clone().min().unwrap_or(now);
    let mut edges: Vec<Time> = of_periods.chain(of_incidents.filter(|edge| *edge > first)).chain([now]).collect();
    edges.sort_unstable();
    edges.dedup();
    let mut periods = Vec::new();
    for &[start, end] in edges.array_windows() {
        let said = timelines().filter_map(|periods| {
            periods.get(periods.partition_point(|period| period.end <= start)).filter(|period| period.start <= start)
        });
        let most = said.fold([0.0_f32; 4], |most, it| std::array::from_fn(|index| most[index].max(it.shares.0[index])));
        Period { start, end, shares: weigh(most, was_in_trouble(view, start)) }.append_to(&mut periods);
    }
    view.attainment = Attainment::of(&periods, now);
    view.periods = periods;
}

/// A job's last success holds for its whole `success_every`, even if the agent that saw it has stopped answering.
fn in_time_until_due(view: &PipelineView, now: Time) -> Option<Period> {
    let start = view.runs.as_ref()?.last_success?;
    let due = start.plus(Duration::try_from_secs_f64(view.success_objective_seconds?).ok()?);
    Some(Period { start, end: due.min(now), shares: Shares::all(Compliance::Within) })
}

/// Whether the word of an agent that saw trouble then stands against one that saw none. It does not for a job, whose
/// next run may have completed on another node, nor for a log that the pipeline had left behind.
fn was_in_trouble(view: &PipelineView, time: Time) -> bool {
    let is_forgotten = view.incidents_total > view.incidents.len() as u64
        && view.incidents.first().is_none_or(|oldest| time < oldest.start);
    let is_covered = view.incidents.iter().any(|it| it.start <= time && it.recovered.is_none_or(|end| time < end));
    view.success_objective_seconds.is_none() && (is_covered || is_forgotten)
}

/// Takes the most that any agent said of each, and lets the weaker words have only the time that is left.
fn weigh([within, over, _, muted]: [f32; 4], was_in_trouble: bool) -> Shares {
    let mut left = 1.0 - muted;
    let mut take = |share: f32| {
        let taken = share.min(left);
        left -= taken;
        taken
    };
    let (within, over) = if was_in_trouble {
        let over = take(over);
        (take(within), over)
    } else {
        (take(within), take(over))
    };
    Shares([within, over, left, muted])
}
