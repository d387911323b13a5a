//! The past as it is known now. A status is what could be said at the time, and trouble often shows only afterwards.

use std::time::Duration;

use lagline_core::history::Point;
use lagline_core::view::PipelineView;
use lagline_core::{Incident, Spell, SpellKind, Status, Time};

/// The class of all spells, beside those of the statuses.
pub(super) const SPELL: &str = "spell";

/// The points, corrected where an incident or a spell has proved them wrong.
pub(super) fn corrected(mut points: Vec<Point>, view: &PipelineView) -> Vec<Point> {
    let Some(last) = points.last().map(|point| point.end) else { return points };
    for incident in &view.incidents {
        backdate(stretch(&mut points, incident.start, incident.recovered.unwrap_or(last)), incident);
    }
    for spell in view.spells.iter().filter(|spell| !spell.intermittent) {
        let during = stretch(&mut points, spell.start, spell.end.unwrap_or(last));
        for point in during.iter_mut().filter(|_| spell.kind == SpellKind::Freeze) {
            let waited = point.end.elapsed(spell.start).as_secs_f32();
            if point.lag_seconds < Some(waited) {
                (point.lag_seconds, point.is_upper_bound) = (Some(waited), false);
            }
        }
    }
    // A batch reports its time at its end. That is spread over the steps before it, but not over all of a long rest.
    let start_of_work = |point: &Point| {
        let busy = Duration::try_from_secs_f32(point.busy_seconds.iter().sum()).ok()?;
        (busy > point.length()).then(|| point.end.minus(busy))
    };
    for start in points.iter().filter_map(start_of_work).collect::<Vec<_>>() {
        cut(&mut points, start);
    }
    points
}

/// An outage began before lagline could be sure of it, and a pipeline that was behind was not idle.
fn backdate(during: &mut [Point], incident: &Incident) {
    let noticed = during.iter().position(|point| point.status.is_trouble());
    let first = noticed.map_or(incident.status, |index| during[index].status);
    for point in during.iter_mut().take(noticed.unwrap_or(usize::MAX)) {
        if first.is_down() || point.status == Status::Idle {
            point.status = first;
        }
    }
}

/// The points between two times, which are cut to fit.
fn stretch(points: &mut Vec<Point>, start: Time, end: Time) -> &mut [Point] {
    let [first, after] = [start, end.max(start)].map(|time| cut(points, time));
    &mut points[first..after]
}

/// Returns how many points then lie before `time`.
fn cut(points: &mut Vec<Point>, time: Time) -> usize {
    let index = points.partition_point(|point| point.end <= time);
    let Some(whole) = points.get(index).copied().filter(|point| point.start < time) else { return index };
    let mut parts = [whole.part(whole.start, time), whole.part(time, whole.end)];
    // Work that does not fit its step was done before it.
    if whole.busy_seconds.iter().sum::<f32>() > whole.length().as_secs_f32() {
        (parts[0].busy_seconds, parts[1].busy_seconds) = (whole.busy_seconds, [0.0; 4]);
    }
    points.splice(index..=index, parts);
    index + 1
}

/// The spell that a corrected point lies in. It is drawn in place of the status.
pub(super) fn spell_at<'a>(point: &Point, view: &'a PipelineView) -> Option<&'a Spell> {
    let holds = |spell: &&Spell| spell.start <= point.start && spell.end.is_none_or(|end| point.end <= end);
    view.spells.iter().map(AsRef::as_ref).filter(|spell| !spell.intermittent).find(holds)
}

/// The class that colours a corrected point, after a status that says how grave it is.
pub(super) fn tone(point: &Point, view: &PipelineView) -> (Status, &'static str) {
    spell_at(point, view).map_or((point.status, point.status.as_str()), |_| (Status::FallingBehind, SPELL))
}
