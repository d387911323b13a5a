//! A pipeline's history as inline SVG. A point speaks for the time since the one before, so charts are drawn in steps,
//! and a step whose value is not known is left out.
//!
//! Drawings stretch to any width, so their labels are HTML.

use std::collections::BTreeSet;
use std::time::Duration;

use lagline_core::view::PipelineView;
use lagline_core::words::{duration, grouped, seconds};
use lagline_core::{Point, Status, Time, Work};
use maud::{Markup, html};

use super::parts::work_word;
use crate::export::text::spaced;

const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 100.0;
/// Room above the highest value.
const HEADROOM: f64 = 1.1;
/// An objective more than this many times the highest lag would flatten the chart.
const OBJECTIVE_IN_SIGHT: f64 = 5.0;
const STACK: [Work; 5] = [Work::Storage, Work::Other, Work::Cpu, Work::Source, Work::Waiting];

/// The time that a drawing's width stands for.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    start: Time,
    end: Time,
}

/// The time between two points, and where it lies on the axis.
struct ChartStep<'a> {
    left: f64,
    right: f64,
    before: &'a Point,
    after: &'a Point,
}

impl Axis {
    /// `None` if the points span no time.
    pub fn spanning<'a>(points: impl Iterator<Item = &'a Point>) -> Option<Axis> {
        let instants = points.map(|point| Axis { start: point.time, end: point.time });
        let axis = instants.reduce(|a, b| Axis { start: a.start.min(b.start), end: a.end.max(b.end) });
        axis.filter(|axis| axis.start < axis.end)
    }

    pub fn length(self) -> String {
        duration(self.end.elapsed(self.start))
    }

    fn steps(self, points: &[Point]) -> Vec<ChartStep<'_>> {
        let x = |point: &Point| {
            (WIDTH * point.time.elapsed(self.start).div_duration_f64(self.end.elapsed(self.start))).round()
        };
        let pairs = points.iter().zip(points.iter().skip(1));
        // The last step may be an instant, and must still be seen.
        pairs
            .map(|(before, after)| ChartStep { left: x(before).min(WIDTH - 1.0), right: x(after), before, after })
            .collect()
    }

    /// The status through time, as a band of colours.
    pub fn strip(self, points: &[Point]) -> Markup {
        let steps = self.steps(points);
        let spells = steps.chunk_by(|a, b| a.after.status == b.after.status);
        let spells: Vec<_> = spells.filter_map(|spell| spell.first().zip(spell.last())).collect();
        let shapes = html! {
            @for status in statuses(points) {
                @let own = spells.iter().filter(|(first, _)| first.after.status == status);
                path.(status) d=(own.map(|(first, last)| block(first.left, last.right, 0.0, 1.0)).collect::<String>()) {
                    title { (spaced(status.as_str())) }
                }
            }
        };
        drawing("strip", "Status over time", shapes)
    }

    fn labels(self) -> Markup {
        let pattern = if self.end.elapsed(self.start) < Duration::from_hours(12) { "%T" } else { "%b %-d %R" };
        html! {
            .ends {
                @match self.start.wall() {
                    Some(start) => { span { (start.format(pattern)) } span { (self.end.format(pattern)) } }
                    None => { span { "start" } span { "+" (self.length()) } }
                }
            }
        }
    }
}

impl ChartStep<'_> {
    fn lag(&self) -> Option<f64> {
        self.after.lag_seconds.map(f64::from)
    }

    /// Records committed per second.
    fn throughput(&self) -> Option<f64> {
        let records = self.after.committed?.checked_sub(self.before.committed?)?;
        let time = self.after.time.since(self.before.time).filter(|time| !time.is_zero())?;
        // To hear nothing from a pipeline is not to know that it committed nothing.
        let unheard = records == 0 && matches!(self.after.status, Status::Silent | Status::Unknown);
        (!unheard).then(|| records as f64 / time.as_secs_f64())
    }

    fn spent(&self, works: &[Work]) -> f64 {
        let on = |work: &Work| self.after.work_seconds[*work as usize] - self.before.work_seconds[*work as usize];
        works.iter().map(|work| on(work).max(0.0)).sum()
    }
}

pub(super) fn history(view: &PipelineView) -> Markup {
    let Some(axis) = Axis::spanning(view.history.iter()) else {
        return html! { p.aside { "No charts: too little time has been seen." } };
    };
    let steps = axis.steps(&view.history);
    let legend = legend(statuses(&view.history).into_iter().map(Status::as_str));
    html! {
        .charts {
            (figure("Throughput", throughput(view, &steps), axis))
            (figure("Lag", lag(view, &steps), axis))
            (figure("Phases", phases(&steps), axis))
        }
        figure { figcaption { h3 { "Status over " (axis.length()) } (legend) } (axis.strip(&view.history)) (axis.labels()) }
    }
}

/// A chart's key and its shapes, or why there is no chart.
type Plot = Result<(Markup, Markup), &'static str>;

fn figure(title: &str, plot: Plot, axis: Axis) -> Markup {
    html! {
        figure {
            @match plot {
                Ok((key, shapes)) => { figcaption { h3 { (title) } (key) } (drawing("plot", title, shapes)) (axis.labels()) }
                Err(reason) => { figcaption { h3 { (title) } } p.plot { (reason) } }
            }
        }
    }
}

fn throughput(view: &PipelineView, steps: &[ChartStep]) -> Plot {
    let peak = steps
        .iter()
        .filter_map(ChartStep::throughput)
        .reduce(f64::max)
        .ok_or("no commits were counted in this time")?;
    let rate = match peak {
        0.0 => "0".to_owned(),
        ..0.01 => "<0.01".to_owned(),
        ..10.0 => format!("{peak:.2}"),
        _ => grouped(peak.round() as u64),
    };
    let about = if view.records.exact == Some(true) { "" } else { "~" };
    Ok((html! { span { "peak " (about) (rate) " records/s" } }, curve(steps, ChartStep::throughput, peak)))
}

fn lag(view: &PipelineView, steps: &[ChartStep]) -> Plot {
    let peak = steps.iter().filter_map(ChartStep::lag).reduce(f64::max).ok_or("the lag was unknown throughout")?;
    let objective = view.lag.objective_seconds.filter(|objective| *objective <= peak * OBJECTIVE_IN_SIGHT);
    let top = objective.map_or(peak, |objective| objective.max(peak));
    let key = html! {
        span { "peak " (seconds(peak)) @if let Some(objective) = objective { span.over { " ┄ objective " (seconds(objective)) } } }
    };
    let shapes = html! {
        (curve(steps, ChartStep::lag, top))
        @if let Some(objective) = objective { path.objective d={ "M0 " (level(objective, top)) "H" (WIDTH) } {} }
    };
    Ok((key, shapes))
}

/// Shares, not seconds: a batch reports all of its time at its end, which would make a spike of every long one.
fn phases(steps: &[ChartStep]) -> Plot {
    let layer = |index: usize| {
        let work = STACK[index];
        let blocks = steps.iter().filter(|step| step.spent(&[work]) > 0.0).map(|step| {
            let [bottom, top] = [index, index + 1].map(|layers| step.spent(&STACK[..layers]) / step.spent(&STACK));
            block(step.left, step.right, bottom, top)
        });
        Some((work_word(work), blocks.collect::<String>())).filter(|(_, outline)| !outline.is_empty())
    };
    let layers: Vec<_> = (0..STACK.len()).filter_map(layer).collect();
    if layers.is_empty() {
        return Err("no timings were reported in this time");
    }
    let shapes = html! { @for (word, outline) in &layers { path.layer.(word) d=(outline) {} } };
    Ok((legend(layers.iter().rev().map(|(word, _)| *word)), shapes))
}

/// A line with the area under it, for each unbroken stretch of known values.
fn curve<'a>(steps: &[ChartStep<'a>], value: fn(&ChartStep<'a>) -> Option<f64>, top: f64) -> Markup {
    let (mut line, mut area) = (String::new(), String::new());
    for stretch in steps.chunk_by(|a, b| value(a).is_some() == value(b).is_some()) {
        let Some((left, first)) = stretch.first().and_then(|step| Some((step.left, value(step)?))) else { continue };
        let treads = stretch.iter().filter_map(|step| Some(format!("V{}H{}", level(value(step)?, top), step.right)));
        let treads: String = treads.collect();
        line += &format!("M{left} {}{treads}", level(first, top));
        area += &format!("M{left} {HEIGHT}{treads}V{HEIGHT}z");
    }
    html! { path.area d=(area) {} path.line d=(line) {} }
}

/// Where `value` lies on a scale from zero to `top`. SVG counts downwards.
fn level(value: f64, top: f64) -> f64 {
    if top > 0.0 { (HEIGHT * (1.0 - value / (top * HEADROOM))).round() } else { HEIGHT }
}

/// A rectangle between two shares of the height.
fn block(left: f64, right: f64, bottom: f64, top: f64) -> String {
    let [bottom, top] = [bottom, top].map(|share| (HEIGHT * (1.0 - share)).round());
    format!("M{left} {bottom}V{top}H{right}V{bottom}z")
}

/// The first point only marks the start, and is not drawn.
fn statuses(points: &[Point]) -> BTreeSet<Status> {
    points.iter().skip(1).map(|point| point.status).collect()
}

fn legend<'a>(words: impl Iterator<Item = &'a str>) -> Markup {
    html! { span.legend { @for word in words { span.(word) { (spaced(word)) } } } }
}

fn drawing(class: &str, label: &str, shapes: Markup) -> Markup {
    html! { svg.(class) viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label=(label) { (shapes) } }
}
