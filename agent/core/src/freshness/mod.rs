//! How fresh each stream is. All of it follows from a view, so it is the same for one agent and for several.

mod arrival;
pub(crate) mod delivery;
pub(crate) mod objectives;
mod sampled;

pub(crate) use self::sampled::add_sampled;
use crate::lag::Quality;
use crate::types::finding::{Finding, FindingCode};
use crate::types::time::Time;
use crate::types::words::{counted, duration, seconds};
use crate::view::{ObjectiveView, PipelineView, Proofs, StreamLag, StreamView};

/// Of each code. The table of streams shows the rest.
const MAX_FINDINGS: usize = 16;

/// Gives the pipeline and its streams their proofs, lags and findings, from what each stream has by itself.
pub(crate) fn work_out(view: &mut PipelineView) {
    prove(view);
    let lags: Vec<StreamLag> = view.streams.iter().map(|stream| lag(stream, view)).collect();
    view.streams.iter_mut().zip(lags).for_each(|(stream, lag)| stream.lag = lag);
    let own = [FindingCode::StreamStale, FindingCode::StreamUncovered].map(FindingCode::as_str);
    view.findings.retain(|finding| !own.contains(&finding.code.as_str()));
    view.findings.extend(view.streams.iter().filter_map(uncovered).take(MAX_FINDINGS));
    view.findings.extend(view.stream_objectives.iter().filter_map(|it| stale(it, view.judged_at?)).take(MAX_FINDINGS));
}

/// The last run would have mentioned it, had it looked.
fn is_left_out(stream: &StreamView) -> bool {
    stream.coverage.is_some_and(|coverage| coverage.announced && coverage.is_left_out())
}

fn prove(view: &mut PipelineView) {
    let Proofs { by_runs, by_events, by_polls, has_broker } = view.proofs;
    let of_polls = by_polls.and_then(Time::wall);
    if has_broker {
        view.streams.iter_mut().for_each(|stream| stream.committed_through = of_polls);
        return view.committed_through = of_polls;
    }
    let of_all_streams = of_polls.max(by_events.wall());
    // The tables that are sampled may be only some of the pipeline's.
    let own = view.live_streams().filter(|stream| stream.sampled_lag.is_none() || stream.records.emitted.is_some());
    let of_each_stream = own.map(|stream| stream.committed_through).min().flatten();
    let whole = of_all_streams.max(by_runs.wall()).max(of_each_stream.filter(|_| view.runs.is_none()));
    let left_out = view.streams.iter().filter(|stream| is_left_out(stream));
    view.committed_through = left_out.map(|stream| stream.committed_through).fold(whole, Ord::min);
    for stream in view.streams.iter_mut().filter(|stream| !is_left_out(stream)) {
        stream.committed_through = stream.committed_through.max(of_all_streams);
    }
}

fn lag(stream: &StreamView, pipeline: &PipelineView) -> StreamLag {
    let is_measured = stream.lag.quality == Quality::Measured && stream.records.pending > Some(0);
    if let Some(sampled) = stream.sampled_lag.filter(|it| it.seconds > Some(0.0)) {
        return if is_measured && stream.lag.seconds > sampled.seconds { stream.lag } else { sampled };
    }
    if is_measured || stream.is_retired() {
        return stream.lag;
    }
    let proven =
        stream.committed_through.zip(pipeline.judged_at).map(|(through, now)| now.elapsed(through).as_secs_f64());
    // A job's lag is only that of the records which it has in flight.
    let bounds_streams = pipeline.lag.quality != Quality::LowerBound && stream.coverage.is_none();
    match pipeline.lag.seconds.filter(|_| bounds_streams) {
        Some(0.0) => StreamLag { seconds: Some(0.0), quality: pipeline.lag.quality },
        whole => match whole.into_iter().chain(proven).reduce(f64::min) {
            None => stream.sampled_lag.unwrap_or_default(),
            seconds => StreamLag { seconds, quality: Quality::UpperBound },
        },
    }
}

fn uncovered(stream: &StreamView) -> Option<Finding> {
    let coverage = stream.coverage.filter(|coverage| coverage.has_lapsed())?;
    let runs = counted(coverage.missed_runs, "completed run");
    let last =
        coverage.last_run_end.map(|end| end.format(", and the last that did ended at %F %T UTC")).unwrap_or_default();
    let doubt = if coverage.announced { "" } else { " This job does not say so if a stream only has no new records." };
    let message = format!(
        "The last {runs} have not covered this stream{last}.{doubt} Check what the job selects, or run `lagline \
        acknowledge` if that is meant."
    );
    Some(Finding::new(FindingCode::StreamUncovered, stream.full_name(), message))
}

fn stale(objective: &ObjectiveView, now: Time) -> Option<Finding> {
    let age = now.elapsed(objective.refreshed.or(objective.watched_since)?);
    (age.as_secs_f64() > objective.stale_after_seconds).then(|| {
        let (age, limit) = (duration(age), seconds(objective.stale_after_seconds));
        let message = format!("No commit or completed run has refreshed it for {age}, and it is stale after {limit}.");
        Finding::new(FindingCode::StreamStale, &objective.stream, message)
    })
}
