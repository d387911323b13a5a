//! The metrics that tell the alert rules of mutes and of forgotten pipelines. They cover pipelines that this agent
//! does not have, so they state the pipeline's labels themselves.

use std::sync::LazyLock;

use lagline_core::{Mark, MarkKind, Time};
use lagline_systems::show::{Metric, Series, gauge};

use crate::export::report::Report;

const PIPELINE: &[&str] = &["pipeline", "workload_namespace"];

#[rustfmt::skip]
pub static OF_MARKS: LazyLock<Vec<Metric<Report>>> = LazyLock::new(|| vec![
    gauge("muted", PIPELINE,
        "1 while the pipeline is muted. A central agent also has it for the pipelines of its peers that it has muted or ignores.",
        |report, out| per_pipeline(report, out, |until| Some(until.is_some().into()))),
    gauge("muted_until_timestamp_seconds", PIPELINE,
        "When the mute ends. Absent while there is none.",
        |report, out| per_pipeline(report, out, |until| until.map(Time::seconds))),
    gauge("unmuted_timestamp_seconds", PIPELINE,
        "When the pipeline was unmuted. It is exported for two hours, and makes the rules let go of the mute of an agent that is away.",
        |report, out| for it in report.marks.iter().filter(|it| is_unmute(&it.mark)) {
            out.value(&[it.pipeline.name(), it.pipeline.namespace().unwrap_or_default()], Some(it.mark.since.seconds()));
        }),
    gauge("forgotten_timestamp_seconds", PIPELINE,
        "When the pipeline was forgotten. It is exported for two hours, and makes the rules let go of what was said before. The pipeline may be back on another agent.",
        |report, out| for it in report.marks.iter().filter(|it| it.mark.kind == MarkKind::Forgotten) {
            out.value(&[it.pipeline.name(), it.pipeline.namespace().unwrap_or_default()], Some(it.mark.since.seconds()));
        }),
]);

/// An unmute is kept as a mute of no length.
fn is_unmute(mark: &Mark) -> bool {
    matches!(mark.kind, MarkKind::Muted { .. }) && mark.muted_until(mark.since).is_none()
}

/// `read` is given the end of each pipeline's mute.
fn per_pipeline(report: &Report, out: &mut Series<'_>, read: fn(Option<Time>) -> Option<f64>) {
    let own = report.pipelines.iter().map(|it| (&*it.name, it.workload_namespace.as_deref(), it.muted_until));
    let others = report
        .marks
        .iter()
        .filter(|it| !it.has_pipeline && (it.mark.kind != MarkKind::Forgotten || it.muted_until.is_some()));
    for (name, namespace, until) in
        own.chain(others.map(|it| (it.pipeline.name(), it.pipeline.namespace(), it.muted_until)))
    {
        out.value(&[name, namespace.unwrap_or_default()], read(until));
    }
}
