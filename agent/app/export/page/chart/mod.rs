//! A pipeline's history as inline SVG, with its incidents marked.

mod axis;
mod plots;

use std::time::Duration;

use lagline_core::history::{Point, join_shorter_than};
use lagline_core::view::PipelineView;
use lagline_core::{Incident, Status, Time};
use maud::{Markup, html};
use serde_json::json;

pub use self::axis::Axis;
use self::axis::{HEIGHT, WIDTH, block, drawing, statuses};
use self::plots::{Plot, legend};
use super::Moment;
use super::address::{RANGES, Wanted};
use crate::export::text::spaced;

const MOST_STEPS: u32 = 300;

pub(super) fn history(view: &PipelineView, moment: Moment<'_>) -> Markup {
    let Some(whole) = Axis::spanning(view.history.iter()) else {
        return html! { p.aside { "No charts: too little time has been seen." } };
    };
    let (axis, picker) = match moment {
        Moment::Live(_, wanted) => pick_range(view, whole, wanted),
        Moment::Saved => (whole, html! {}),
    };
    let in_range = view.history.iter().filter(|point| point.end > axis.start);
    let mut points: Vec<Point> = in_range.map(|point| point.part(point.start.max(axis.start), point.end)).collect();
    join_shorter_than(&mut points, axis.span() / MOST_STEPS);
    let incidents: Vec<&Incident> =
        view.incidents.iter().map(AsRef::as_ref).filter(|it| end_of(it, axis) > axis.start).collect();
    let lag = plots::lag(&points, axis, view.lag.objective_seconds);
    let committed = plots::throughput(&points, axis, view.records.exact == Some(true));
    let busy = plots::busy(&points, axis);
    let lacks = [(&lag, "lag was known"), (&committed, "commits were counted"), (&busy, "work was timed")];
    let lacks: Vec<String> =
        lacks.iter().filter(|(plot, _)| plot.is_none()).map(|(_, what)| format!("no {what}")).collect();
    let step = |point: &Point| {
        let (left, right) = axis.edges(point.start, point.end);
        let is_in_incident = incidents.iter().any(|it| it.start < point.end && point.start < end_of(it, axis));
        let status = spaced(point.status.as_str()) + if is_in_incident { ", in an incident" } else { "" };
        json!([left / WIDTH, right / WIDTH, period(point, axis), status])
    };
    let key =
        legend(statuses(&points).into_iter().map(Status::as_str).chain((!incidents.is_empty()).then_some("incident")));
    html! {
        .charts data-steps=(serde_json::Value::from_iter(points.iter().map(step))) {
            figure.wide data-key="Status" {
                figcaption { h3 { "Status over " (axis.length()) } (key) (picker) }
                .frame { .canvas tabindex="0" { (axis.strip(&points)) } @if lag.is_none() { (axis.ticks()) } }
            }
            @for (plot, is_wide) in [(&lag, true), (&committed, busy.is_none()), (&busy, committed.is_none())] {
                @if let Some(plot) = plot { (figure(plot, is_wide, axis, &incidents)) }
            }
            @if !lacks.is_empty() { p.aside.wide { "In this time, " (lacks.join(", and ")) "." } }
        }
    }
}

/// Unless the reader has picked one, the shortest range that shows the latest incident from its start.
fn pick_range(view: &PipelineView, whole: Axis, wanted: &Wanted) -> (Axis, Markup) {
    let since_incident = view.incidents.last().map_or(Duration::ZERO, |incident| whole.end.elapsed(incident.start));
    let fitting = RANGES.into_iter().find(|(_, length)| *length > since_incident);
    let (name, length) = wanted.range.or(fitting).unwrap_or(RANGES[0]);
    let picker = html! {
        @if whole.span() > RANGES[0].1 {
            nav.ranges aria-label="Time range" { @for range in RANGES {
                a href=(Wanted { range: Some(range), ..wanted.clone() }.link()) aria-current=[(range.0 == name).then_some("true")] { (range.0) }
            } }
        }
    };
    (Axis { start: whole.start.max(whole.end.minus(length)), ..whole }, picker)
}

fn end_of(incident: &Incident, axis: Axis) -> Time {
    incident.recovered.unwrap_or(axis.end)
}

fn period(point: &Point, axis: Axis) -> String {
    let pattern = if axis.span() < Duration::from_hours(12) { "%T" } else { "%b %-d %T" };
    match point.length().as_secs() {
        0 | 1 => axis.name(point.end, pattern),
        _ => format!("{} to {}", axis.name(point.start, pattern), axis.name(point.end, "%T")),
    }
}

fn figure(plot: &Plot, is_wide: bool, axis: Axis, incidents: &[&Incident]) -> Markup {
    let bands: String = incidents.iter().map(|it| block(axis.edges(it.start, end_of(it, axis)), 0.0, 1.0)).collect();
    let shapes = html! {
        path.band d=(bands) {}
        path.grid d={ "M0 0H" (WIDTH) "M0 " (HEIGHT / 2.0) "H" (WIDTH) "M0 " (HEIGHT) "H" (WIDTH) } {}
        (plot.shapes)
    };
    html! {
        figure.chart.wide[is_wide] data-key=(plot.title) {
            figcaption { h3 { (plot.title) } (plot.key) }
            .frame {
                .scale aria-hidden="true" { @for label in &plot.scale { span { (label) } } span { "0" } }
                .canvas tabindex="0" data-readings=(json!(plot.readings)) { (drawing("plot", plot.title, shapes)) }
                (axis.ticks())
            }
        }
    }
}
