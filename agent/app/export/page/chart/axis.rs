//! The scales of a chart. Drawings stretch to any width, so their labels stand outside them.

use std::collections::BTreeSet;
use std::time::Duration;

use lagline_core::history::Point;
use lagline_core::view::PipelineView;
use lagline_core::words::duration;
use lagline_core::{Status, Time};
use maud::{Markup, html};

use super::hindsight::{corrected, tone};
use crate::export::page::Moment;
use crate::export::page::parts::last_word;
use crate::export::report::PipelineReport;
use crate::export::text::spaced;

pub(super) const WIDTH: f64 = 1000.0;
pub(super) const HEIGHT: f64 = 100.0;
const MOST_TICKS: u64 = 5;
const TICK_SECONDS: [u64; 17] = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
/// Each of these reads well, and so does its half.
const TOP_SECONDS: [f64; 19] = [
    0.1, 0.2, 1.0, 2.0, 4.0, 10.0, 20.0, 30.0, 60.0, 120.0, 240.0, 360.0, 480.0, 600.0, 1200.0, 1800.0, 3600.0, 7200.0,
    21_600.0,
];

/// The time that a drawing's width stands for.
#[derive(Clone, Copy)]
pub struct Axis {
    pub(super) start: Time,
    pub(super) end: Time,
}

impl Axis {
    /// `None` if their histories span no time. It goes on where an agent has stopped answering, so that the gap shows.
    pub fn of(pipelines: &[&PipelineReport], moment: Moment<'_>) -> Option<Axis> {
        let points = pipelines.iter().flat_map(|view| view.history.iter());
        let steps = points.map(|point| Axis { start: point.start, end: point.end });
        let mut axis = steps.reduce(|a, b| Axis { start: a.start.min(b.start), end: a.end.max(b.end) })?;
        if let Moment::Live(now, _) = moment
            && pipelines.iter().any(|view| last_word(view).is_some())
        {
            axis.end = axis.end.max(now);
        }
        Some(axis).filter(|axis| axis.start < axis.end)
    }

    pub(super) fn span(self) -> Duration {
        self.end.elapsed(self.start)
    }

    pub fn length(self) -> String {
        duration(self.span())
    }

    fn x(self, time: Time) -> f64 {
        WIDTH * time.min(self.end).elapsed(self.start).div_duration_f64(self.span())
    }

    /// The left and the right edge of a time. Even an instant must be seen.
    pub(super) fn edges(self, start: Time, end: Time) -> (f64, f64) {
        let left = self.x(start).round().min(WIDTH - 1.0);
        (left, self.x(end).round().max(left + 1.0))
    }

    /// A pipeline's status through time, as a band of colours.
    pub fn strip(self, view: &PipelineView) -> Markup {
        self.strip_of(&corrected(view.history.to_vec(), view), view)
    }

    /// The worst is drawn last, so that nothing covers it.
    pub(super) fn strip_of(self, points: &[Point], view: &PipelineView) -> Markup {
        let mut stretches: Vec<_> = points.iter().map(|point| (tone(point, view).1, point.start, point.end)).collect();
        stretches.dedup_by(|later, earlier| {
            let goes_on = (later.0, later.1) == (earlier.0, earlier.2);
            earlier.2 = if goes_on { later.2 } else { earlier.2 };
            goes_on
        });
        let tones = tones(points, view);
        let shapes = html! {
            @for tone in tones.iter().rev() {
                @let own = stretches.iter().filter(|(own, ..)| own == tone);
                path.(tone) d=(own.map(|(_, start, end)| block(self.edges(*start, *end), 0.0, 1.0)).collect::<String>()) {}
            }
        };
        let words: Vec<String> = tones.into_iter().map(spaced).collect();
        drawing("strip", &format!("Status over time: {}", words.join(", ")), shapes)
    }

    /// Labels at round times.
    pub(super) fn ticks(self) -> Markup {
        // Labels with seconds are wider, and a phone has room for fewer of them.
        let most = if self.span() <= Duration::from_secs(30 * MOST_TICKS) { MOST_TICKS - 2 } else { MOST_TICKS };
        let least = self.span().as_secs().div_ceil(most);
        let step = TICK_SECONDS.into_iter().find(|step| *step >= least).unwrap_or(least.next_multiple_of(86_400));
        let pattern = match step {
            ..60 => "%T",
            60..86_400 => "%R",
            _ => "%b %-d",
        };
        let first = (self.start.seconds() as u64 + 1).next_multiple_of(step);
        let times = (0..=MOST_TICKS).map(|nth| Time::UNKNOWN.plus(Duration::from_secs(first + nth * step)));
        html! {
            svg.ticks aria-hidden="true" { @for time in times.filter(|time| *time <= self.end) {
                @let x = self.x(time) / WIDTH * 100.0;
                text.first[x < 6.0].last[x > 94.0] x=(format!("{x:.1}%")) y="1.1em" { (self.name(time, pattern)) }
            } }
        }
    }

    /// A monotonic clock has no time of day.
    pub(super) fn name(self, time: Time, pattern: &str) -> String {
        time.wall().map_or_else(|| format!("+{}", duration(time.elapsed(self.start))), |time| time.format(pattern))
    }
}

/// The top of a scale of seconds that has room for `peak`.
pub(super) fn top_seconds(peak: f64) -> f64 {
    let half_days = (peak / 43_200.0).ceil() * 43_200.0;
    TOP_SECONDS.into_iter().find(|top| *top >= peak).unwrap_or(half_days)
}

/// The top of a scale of plain numbers.
pub(super) fn top_number(peak: f64) -> f64 {
    let power = 10_f64.powf(if peak > 0.0 { peak.max(0.1) } else { 1.0 }.log10().floor());
    [1.0, 2.0, 4.0, 6.0].into_iter().map(|digit| digit * power).find(|top| *top >= peak).unwrap_or(10.0 * power)
}

/// Where a share of the height lies. SVG counts downwards.
pub(super) fn level(share: f64) -> f64 {
    (HEIGHT * (1.0 - share)).round()
}

/// A rectangle between two edges, and two shares of the height.
pub(super) fn block((left, right): (f64, f64), bottom: f64, top: f64) -> String {
    format!("M{left} {0}V{1}H{right}V{0}z", level(bottom), level(top))
}

/// Worst first.
pub(super) fn tones(points: &[Point], view: &PipelineView) -> Vec<&'static str> {
    let ranked: BTreeSet<(Status, &str)> = points.iter().map(|point| tone(point, view)).collect();
    ranked.into_iter().map(|(_, tone)| tone).collect()
}

pub(super) fn drawing(class: &str, label: &str, shapes: Markup) -> Markup {
    html! { svg.(class) viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label=(label) { (shapes) } }
}
