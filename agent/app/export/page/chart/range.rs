//! The time that a live pipeline's charts show, and the links that change it.

use std::time::Duration;

use lagline_core::view::PipelineView;
use maud::{Markup, html};

use super::axis::Axis;
use crate::export::page::address::{RANGES, Wanted};

/// Unless the reader has picked one, the shortest range that shows the latest incident from its start.
pub(super) fn pick(view: &PipelineView, whole: Axis, wanted: &Wanted) -> (Axis, Markup) {
    let since_incident = view.incidents.last().map_or(Duration::ZERO, |incident| whole.end.elapsed(incident.start));
    let fitting = RANGES.into_iter().find(|(_, length)| *length > since_incident);
    let (name, length) = wanted.range.or(fitting).unwrap_or(RANGES[0]);
    let is_zoomed = wanted.from.or(wanted.to).is_some();
    let asked = Axis {
        start: wanted.from.map_or(whole.start, |from| from.max(whole.start)),
        end: wanted.to.map_or(whole.end, |to| to.min(whole.end)),
    };
    let zoomed = Some(asked).filter(|axis| is_zoomed && axis.start < axis.end);
    let picker = html! {
        @if is_zoomed && zoomed.is_none() { span.over { "Nothing is kept of the time that was asked for." } }
        @if is_zoomed || whole.span() > RANGES[0].1 {
            nav.switch.ranges aria-label="Time range" { @for range in RANGES {
                @let is_current = zoomed.is_none() && range.0 == name;
                a href=(Wanted { range: Some(range), from: None, to: None, ..wanted.clone() }.link()) aria-current=[is_current.then_some("true")] { (range.0) }
            } }
        }
    };
    (zoomed.unwrap_or(Axis { start: whole.start.max(whole.end.minus(length)), ..whole }), picker)
}
