//! What each chart draws. A step whose value is not known is left out.

use lagline_core::history::Point;
use lagline_core::words::{grouped, seconds};
use lagline_core::{Quality, Status};
use lagline_systems::show::bounded;
use maud::{Markup, html};

use super::axis::{Axis, HEIGHT, WIDTH, block, level, top_number, top_seconds};
use super::hindsight::SPELL;
use crate::export::text::spaced;

/// An objective more than this many times the highest lag would flatten the chart, so it is drawn above it.
const OBJECTIVE_IN_SCALE: f64 = 20.0;
/// Where that is, as a share of the height.
const OFF_SCALE: f64 = 1.05;
/// Seconds that steps may lack of the work which they were cut to hold.
const ROUNDING: f64 = 0.01;
/// In the order of `Point::busy_seconds`.
const WORKS: [&str; 4] = ["source", "cpu", "other", "storage"];

pub(super) struct Plot {
    pub title: &'static str,
    pub key: Markup,
    /// The labels of the top and the middle of its scale.
    pub scale: [String; 2],
    pub shapes: Markup,
    /// Each point's value, in words.
    pub readings: Vec<String>,
}

pub(super) fn lag(points: &[Point], axis: Axis, objective: Option<f64>) -> Option<Plot> {
    let value = |point: &Point| point.lag_seconds.map(f64::from);
    let words = |point: &Point| {
        Some(bounded(value(point)?, if point.is_upper_bound { Quality::UpperBound } else { Quality::Measured }))
    };
    let highest = points.iter().max_by(|a, b| value(a).unwrap_or(-1.0).total_cmp(&value(b).unwrap_or(-1.0)))?;
    let peak = value(highest)?;
    let top = top_seconds(peak.max(objective.filter(|it| *it <= peak * OBJECTIVE_IN_SCALE).unwrap_or_default()));
    let share_if =
        |is_bound| move |point: &Point| Some(value(point).filter(|_| point.is_upper_bound == is_bound)? / top);
    Some(Plot {
        title: "Lag",
        key: html! {
            span.legend {
                @if points.iter().any(|point| point.is_upper_bound) { b { "┄ upper bound" } }
                @if let Some(objective) = objective { b.over { "┄ objective " (seconds(objective)) @if objective > top { ", above the scale" } } }
                b { "peak " (words(highest)?) }
            }
        },
        scale: [top, top / 2.0].map(seconds),
        shapes: html! {
            (curve(points, axis, share_if(false)))
            g.bound { (curve(points, axis, share_if(true))) }
            @if let Some(objective) = objective { path.objective d={ "M0 " (level((objective / top).min(OFF_SCALE))) "H" (WIDTH) } {} }
        },
        readings: points.iter().map(|point| words(point).unwrap_or("unknown".to_owned())).collect(),
    })
}

pub(super) fn throughput(points: &[Point], axis: Axis, is_exact: bool) -> Option<Plot> {
    let value = |point: &Point| {
        let records = f64::from(point.committed?);
        // To hear nothing from a pipeline is not to know that it committed nothing.
        let is_unheard = records == 0.0 && matches!(point.status, Status::Silent | Status::Unknown);
        (!is_unheard && !point.length().is_zero()).then(|| records / point.length().as_secs_f64())
    };
    let peak = points.iter().filter_map(value).reduce(f64::max)?;
    let top = top_number(peak);
    let words = |value: f64| format!("{}{} records/s", if is_exact { "" } else { "~" }, rate(value));
    Some(Plot {
        title: "Committed",
        key: html! { span { "peak " (words(peak)) } },
        scale: [top, top / 2.0].map(rate),
        shapes: curve(points, axis, |point| Some(value(point)? / top)),
        readings: points.iter().map(|point| value(point).map_or("unknown".to_owned(), words)).collect(),
    })
}

fn rate(value: f64) -> String {
    match value {
        0.0 => "0".to_owned(),
        ..0.005 => "<0.01".to_owned(),
        ..10.0 => ((value * 100.0).round() / 100.0).to_string(),
        _ => grouped(value.round() as u64),
    }
}

/// The same time that the verdict weighs, as a share of the clock's.
pub(super) fn busy(points: &[Point], axis: Axis) -> Option<Plot> {
    let shares = busy_shares(points);
    let layer = |kind: usize| {
        let blocks = points.iter().zip(&shares).filter(|(_, shares)| shares[kind] > 0.0).map(|(point, shares)| {
            let [bottom, top] = [kind + 1, kind].map(|above| shares[above..].iter().sum());
            block(axis.edges(point.start, point.end), bottom, top)
        });
        Some((WORKS[kind], blocks.collect::<String>())).filter(|(_, outline)| !outline.is_empty())
    };
    let layers: Vec<_> = (0..WORKS.len()).filter_map(layer).collect();
    let words = |shares: &[f64; 4]| {
        let parts = WORKS.iter().zip(shares).filter(|(_, share)| **share >= 0.005);
        let parts: Vec<String> = parts.map(|(work, share)| format!("{work} {:.0}%", 100.0 * share)).collect();
        match shares.iter().sum::<f64>() {
            0.0 => "no work was timed".to_owned(),
            _ if parts.is_empty() => "under 1%".to_owned(),
            _ => parts.join(", "),
        }
    };
    (!layers.is_empty()).then(|| Plot {
        title: "Busy time",
        key: legend(layers.iter().map(|(work, _)| *work)),
        scale: ["100%", "50%"].map(str::to_owned),
        shapes: html! { @for (work, outline) in &layers { path.layer.(work) d=(outline) data-key=(work) {} } },
        readings: shares.iter().map(words).collect(),
    })
}

/// A batch reports all of its time at its end, so what does not fit its step is spread over the empty steps before it.
fn busy_shares(points: &[Point]) -> Vec<[f64; 4]> {
    let total = |point: &Point| point.busy_seconds.iter().copied().map(f64::from).sum::<f64>();
    let mut shares = vec![[0.0; 4]; points.len()];
    for (last, point) in points.iter().enumerate().filter(|(_, point)| total(point) > 0.0) {
        let (mut first, mut length) = (last, point.length().as_secs_f64());
        while length + ROUNDING < total(point) && first > 0 && total(&points[first - 1]) == 0.0 {
            first -= 1;
            length += points[first].length().as_secs_f64();
        }
        shares[first..=last].fill(point.busy_seconds.map(|time| f64::from(time) / length.max(total(point))));
    }
    shares
}

/// A line with the area under it, for each unbroken stretch of known values. `share` is of the height.
fn curve(points: &[Point], axis: Axis, share: impl Fn(&Point) -> Option<f64>) -> Markup {
    let (mut line, mut area) = (String::new(), String::new());
    let tread = |point: &Point| Some(format!("V{}H{}", level(share(point)?), axis.edges(point.start, point.end).1));
    for stretch in points.chunk_by(|a, b| a.end == b.start && share(a).is_some() == share(b).is_some()) {
        let Some((first, height)) = stretch.first().and_then(|first| Some((first, share(first)?))) else { continue };
        let (left, treads) =
            (axis.edges(first.start, first.end).0, stretch.iter().filter_map(tread).collect::<String>());
        line += &format!("M{left} {}{treads}", level(height));
        area += &format!("M{left} {HEIGHT}{treads}V{HEIGHT}z");
    }
    html! { path.area d=(area) {} path.line d=(line) {} }
}

pub(super) fn legend<'a>(words: impl Iterator<Item = &'a str>) -> Markup {
    html! { span.legend { @for word in words { span.(word) { @if word == SPELL { "short " } (spaced(word)) } } } }
}
