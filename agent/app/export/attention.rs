//! Which pipelines need a look, and in which order, for the terminal and the page alike.

use std::time::Duration;

use lagline_core::view::PipelineView;
use lagline_core::words::{duration, seconds};
use lagline_core::{FindingCode, Quality, Status};

use super::report::PipelineReport;

/// The alert on a pipeline that is expected and has not been seen waits as long.
const EXPECTED_WITHIN: Duration = Duration::from_mins(10);

pub fn is_troubled(view: &PipelineView) -> bool {
    view.muted_until.is_none() && trouble(view).is_some()
}

/// Why someone should look at it now. A status alone does not show all of that.
pub fn trouble(view: &PipelineView) -> Option<String> {
    let age = |time| view.judged_at.zip(time).map(|(now, then)| now.elapsed(then));
    let lag = &view.lag;
    let is_unseen = view.status == Status::Unknown
        && (view.cause.is_some()
            || view.system.is_none()
                && view.success_objective_seconds.is_none()
                && age(view.expected_since) > Some(EXPECTED_WITHIN));
    let of_status = (view.status.is_trouble() || is_unseen).then(|| view.status_reason.clone());
    let of_integrity = view.integrity.is_trouble().then(|| view.integrity.reason.clone());
    let is_over = |objective: &f64| lag.quality != Quality::UpperBound && lag.seconds > Some(*objective);
    let of_lag =
        lag.objective_seconds.filter(is_over).map(|it| format!("its lag is over its objective of {}", seconds(it)));
    let unfinished = age(view.runs.as_ref().and_then(|runs| runs.last_success).or(view.expected_since));
    let is_overdue = |age: &Duration| view.success_objective_seconds.is_some_and(|every| age.as_secs_f64() > every);
    let of_runs = unfinished.filter(is_overdue).map(|age| format!("no run has completed for {}", duration(age)));
    let stale = view.findings.iter().find(|finding| finding.code == FindingCode::StreamStale.as_str());
    let of_streams = stale.map(|finding| format!("its stream {} is stale", finding.subject));
    let (first, second) = if view.status.is_down() { (of_status, of_integrity) } else { (of_integrity, of_status) };
    first.or(second).or(of_lag).or(of_runs).or(of_streams)
}

/// Trouble first, and the worst of it first. Muted trouble follows it.
pub fn sort(pipelines: &mut [&PipelineReport]) {
    pipelines.sort_by_cached_key(|pipeline| (!is_troubled(pipeline), trouble(pipeline).is_none(), pipeline.urgency()));
}
