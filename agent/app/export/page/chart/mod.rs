//! A pipeline's history as inline SVG, with its incidents and short spells marked.

mod axis;
mod hindsight;
mod plots;
mod range;

use std::time::Duration;

use lagline_core::Time;
use lagline_core::history::{Point, join_shorter_than};
use maud::{Markup, html};
use serde_json::json;

pub use self::axis::Axis;
use self::axis::{HEIGHT, WIDTH, block, drawing, tones};
use self::hindsight::{SPELL, corrected, spell_at};
use self::plots::{Plot, legend};
use super::Moment;
use super::address::Wanted;
use super::parts::{last_word, objective};
use crate::export::report::PipelineReport;
use crate::export::text::{spaced, story};

const MOST_STEPS: u32 = 300;

/// The times that are marked on every chart.
struct Marks {
    incidents: Vec<(Time, Time)>,
    spells: Vec<(Time, Time)>,
}

pub(super) fn history(view: &PipelineReport, moment: Moment<'_>) -> Markup {
    let Some(whole) = Axis::of(&[view], moment) else {
        let why = last_word(view)
            .map_or("too little time has been seen".to_owned(), |(node, _)| format!("only {node} has them"));
        return html! { p.aside { "No charts: " (why) "." } };
    };
    let (axis, picker, zoom) = match moment {
        Moment::Live(_, wanted) => {
            let (axis, picker) = range::pick(view, whole, wanted);
            let link = Wanted { pipeline: Some(view.full_name()), range: None, ..wanted.clone() }.link();
            (axis, picker, Some(json!([link, axis.start.seconds(), axis.end.seconds()])))
        }
        Moment::Saved => (whole, html! {}, None),
    };
    let mut points = view.history.to_vec();
    join_shorter_than(&mut points, axis.span() / MOST_STEPS);
    let in_range = corrected(points, view).into_iter().filter(|point| point.end > axis.start && point.start < axis.end);
    let points: Vec<Point> =
        in_range.map(|point| point.part(point.start.max(axis.start), point.end.min(axis.end))).collect();
    let seen_until = view.history.last().map_or(axis.end, |last| last.end);
    let in_sight = |start: Time, end: Option<Time>| {
        Some((start, end.unwrap_or(seen_until))).filter(|(start, end)| *end >= axis.start && *start <= axis.end)
    };
    let marks = Marks {
        incidents: view.incidents.iter().filter_map(|it| in_sight(it.start, it.recovered)).collect(),
        spells: view.spells.iter().filter_map(|it| in_sight(it.start, it.end)).collect(),
    };
    let lag = plots::lag(&points, axis, objective(view));
    let committed = plots::throughput(&points, axis, view.records.exact == Some(true));
    let busy = plots::busy(&points, axis);
    let lacks = [(&lag, "lag was known"), (&committed, "commits were counted"), (&busy, "work was timed")];
    let lacks: Vec<String> =
        lacks.iter().filter(|(plot, _)| plot.is_none()).map(|(_, what)| format!("no {what}")).collect();
    let step = |point: &Point| {
        let (left, right) = axis.edges(point.start, point.end);
        let is_in =
            |marked: &[(Time, Time)]| marked.iter().any(|(start, end)| *start < point.end && point.start < *end);
        let status = match spell_at(point, view) {
            Some(spell) => story::spell_label(spell),
            None if is_in(&marks.incidents) => spaced(point.status.as_str()) + ", in an incident",
            None if is_in(&marks.spells) => spaced(point.status.as_str()) + ", with errors",
            None => spaced(point.status.as_str()),
        };
        json!([left / WIDTH, right / WIDTH, period(point, axis), status])
    };
    let mut key = tones(&points, view);
    key.extend((!marks.spells.is_empty() && !key.contains(&SPELL)).then_some(SPELL));
    key.extend((!marks.incidents.is_empty()).then_some("incident"));
    let is_past = axis.end < whole.end;
    html! {
        .charts data-steps=(serde_json::Value::from_iter(points.iter().map(step))) data-zoom=[zoom] {
            figure.wide data-key="Status" {
                figcaption {
                    h3 { "Status over " (axis.length()) @if is_past { ", from " (axis.name(axis.start, "%b %-d %T")) } }
                    (legend(key.into_iter())) (picker)
                }
                .frame { .canvas tabindex="0" { (axis.strip_of(&points, view)) } @if lag.is_none() { (axis.ticks()) } }
            }
            @for (plot, is_wide) in [(&lag, true), (&committed, busy.is_none()), (&busy, committed.is_none())] {
                @if let Some(plot) = plot { (figure(plot, is_wide, axis, &marks)) }
            }
            @if !lacks.is_empty() { p.aside.wide { "In this time, " (lacks.join(", and ")) "." } }
        }
    }
}

fn period(point: &Point, axis: Axis) -> String {
    let pattern = if axis.span() < Duration::from_hours(12) { "%T" } else { "%b %-d %T" };
    match point.length().as_secs() {
        0 | 1 => axis.name(point.end, pattern),
        _ => format!("{} to {}", axis.name(point.start, pattern), axis.name(point.end, "%T")),
    }
}

fn figure(plot: &Plot, is_wide: bool, axis: Axis, marks: &Marks) -> Markup {
    let bands = |marked: &[(Time, Time)]| {
        marked.iter().map(|(start, end)| block(axis.edges(*start, *end), 0.0, 1.0)).collect::<String>()
    };
    let shapes = html! {
        path.band d=(bands(&marks.incidents)) {}
        path.spells d=(bands(&marks.spells)) {}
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
