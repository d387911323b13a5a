//! The small pieces that the fleet and a pipeline share.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::time::Duration;

use lagline_core::view::PipelineView;
use lagline_core::words::duration;
use lagline_core::{Quality, Status, Time, Verdict};
use lagline_systems::util::terminal::plain;
use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use strum::VariantNames;

use super::Moment;
use super::address::{DIFFERS, NO_NAMESPACE, SUSPECT, TROUBLE, Wanted};
use crate::export::report::PipelineReport;
use crate::export::{attention, text};

/// It can be taken in at a glance.
pub(super) const SHORT_TABLE: usize = 8;
/// What a zoom shows before and after the trouble.
const LEAST_MARGIN: Duration = Duration::from_secs(60);

pub(super) fn badge(status: Status) -> Markup {
    html! { span.badge.(status) { (text::spaced(status.as_str())) } }
}

pub(super) fn integrity(view: &PipelineView) -> Markup {
    let integrity = &view.integrity;
    html! { span.badge.(integrity.state) title=(plain(&integrity.reason)) { (integrity.state) } }
}

/// For a job that is overdue, or a stream that is stale, beside a status that looks well.
pub(super) fn late(view: &PipelineView) -> Markup {
    let has_badge = view.status.is_trouble() || view.integrity.is_trouble() || view.cause.is_some();
    html! {
        @if let Some(why) = attention::trouble(view).filter(|_| !has_badge) { span.badge.age title=(plain(&why)) { "late" } }
    }
}

pub(super) fn muted(view: &PipelineView) -> Markup {
    html! {
        @if let Some(until) = view.muted_until { span.badge.muted title=(until.format("until %F %T UTC")) { "muted" } }
    }
}

pub(super) fn verdict(verdict: Verdict) -> Markup {
    html! {
        @match verdict {
            Verdict::Unknown => (known(None)),
            Verdict::Cpu => span.verdict.cpu { "CPU" },
            _ => span.verdict.(verdict) { (verdict) },
        }
    }
}

pub(super) fn known(figure: Option<String>) -> Markup {
    html! { @if let Some(figure) = figure { (figure) } @else { span.absent { "unknown" } } }
}

/// That of the config, or else the default that its status is held to.
pub(super) fn objective(view: &PipelineView) -> Option<f64> {
    view.lag.objective_seconds.or(view.judged_objective_seconds)
}

pub(super) fn is_over_objective(view: &PipelineView) -> bool {
    // As for the status, a mere bound is not held to the default.
    let objective = if view.lag.quality == Quality::UpperBound { view.lag.objective_seconds } else { objective(view) };
    view.lag.seconds.zip(objective).is_some_and(|(lag, objective)| lag > objective)
}

/// A pipeline's name as it may stand in an `id`.
pub(super) fn slug(view: &PipelineView) -> String {
    utf8_percent_encode(&view.full_name(), NON_ALPHANUMERIC).to_string()
}

pub(super) fn link(view: &PipelineView, moment: Moment<'_>) -> String {
    match moment {
        Moment::Live(..) => Wanted { pipeline: Some(view.full_name()), ..Wanted::default() }.link(),
        Moment::Saved => format!("#pipeline-{}", slug(view)),
    }
}

pub(super) fn when(time: Time, moment: Moment<'_>) -> Markup {
    html! {
        time datetime=(time) { (time.format("%F %T")) }
        @if let Moment::Live(now, _) = moment { " (" (ago(time, now)) ")" }
    }
}

pub(super) fn ago(time: Time, now: Time) -> String {
    match now.elapsed(time).as_secs() {
        0 if time > now => "ahead of this clock".to_owned(),
        0 => "just now".to_owned(),
        whole => format!("{} ago", duration(Duration::from_secs(whole))),
    }
}

/// The agent that gives its status and when that last judged it, if it has stopped answering.
pub(super) fn last_word(view: &PipelineReport) -> Option<(Cow<'_, str>, Time)> {
    let node = view.nodes.iter().find(|node| node.gives_status && !node.answered)?;
    Some((plain(&node.node), view.judged_at?))
}

/// A link to the charts around a stretch of time, if they still have it.
pub(super) fn zoom(view: &PipelineView, start: Time, end: Option<Time>, moment: Moment<'_>) -> Markup {
    let Moment::Live(now, _) = moment else { return html! {} };
    let margin = (end.unwrap_or(now).elapsed(start) / 2).max(LEAST_MARGIN);
    let (from, to) = (Some(start.minus(margin)), end.map(|end| end.plus(margin)));
    html! {
        @if view.history.first().is_some_and(|first| first.start < end.unwrap_or(now)) {
            a.zoom href=(Wanted { pipeline: Some(view.full_name()), from, to, ..Wanted::default() }.link()) { "Zoom in" }
        }
    }
}

pub(super) fn search_box(wanted: &Wanted, hint: &str) -> Markup {
    html! { input type="search" name="q" value=[&wanted.search] placeholder=(hint) aria-label=(hint) autocomplete="off"; }
}

/// A plain form, which the script applies as it is filled in.
pub(super) fn filters(pipelines: &[&PipelineReport], wanted: &Wanted) -> Markup {
    let namespaces = pipelines.iter().map(|view| view.workload_namespace.as_deref().unwrap_or(NO_NAMESPACE));
    let namespaces: BTreeSet<&str> = namespaces.chain(wanted.namespace.as_deref()).collect();
    let option = |value: &str, words: &str, chosen: &Option<String>| {
        html! { option value=(value) data-key=(value) selected[chosen.as_deref() == Some(value)] { (words) } }
    };
    html! {
        form role="search" {
            @if wanted.lists_incidents { input type="hidden" name="view" value="incidents"; }
            (search_box(wanted, "Search pipelines, streams, pods and nodes"))
            select name="status" aria-label="Status" {
                option value="" { "Any status" }
                (option(TROUBLE, "in trouble", &wanted.status))
                (option(DIFFERS, "rows differ", &wanted.status))
                (option(SUSPECT, "suspect of loss", &wanted.status))
                @for status in Status::VARIANTS { (option(status, &text::spaced(status), &wanted.status)) }
            }
            select name="namespace" aria-label="Namespace" {
                option value="" { "Any namespace" }
                @for namespace in namespaces {
                    (option(namespace, &plain(if namespace == NO_NAMESPACE { "(none)" } else { namespace }), &wanted.namespace))
                }
            }
            button { "Apply" }
        }
    }
}
