//! Every metric, defined once. Exposition, the docs and the dashboard checks all come from these lists.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use lagline_core::view::{Compliance, IntegrityState, PipelineView, Records, RowVerdict, RunView, StreamView};
use lagline_core::{Ground, Outcome, Quality, Status, Time, Verdict};
use lagline_systems::Details;
use lagline_systems::show::{Metric, Series, Show, counter, gauge, histogram};
use strum::{VariantArray, VariantNames};

use super::dataflows::{busiest_dataflows, per_dataflow, per_operator};
use crate::export::View;
use crate::export::report::PipelineReport;

/// The metrics that each pipeline has: those of the core, and then those of the polled systems.
pub static OF_PIPELINES: LazyLock<Vec<Metric<PipelineReport>>> = LazyLock::new(|| {
    let core = of_every_system().into_iter().map(|metric| metric.within(|report: &PipelineReport| &report.view));
    let polled = Details::metrics().into_iter().map(|metric| metric.within(|report: &PipelineReport| &report.details));
    core.chain(super::alerting::metrics()).chain(polled).collect()
});

pub static OF_AGENT: LazyLock<Vec<Metric<View>>> = LazyLock::new(of_agent);

/// Its series have the labels that the config gives their pipelines.
pub const WITH_USERS_LABELS: &str = "pipeline_labels";

const STREAM: &[&str] = &["stream", "stream_namespace"];
const DATAFLOW: &[&str] = &["dataflow", "dataflow_name"];
const OPERATOR: &[&str] = &["dataflow", "operator", "operator_name"];

#[rustfmt::skip]
fn of_every_system() -> Vec<Metric<PipelineView>> { vec![
    counter("records_emitted_total", STREAM,
        "Records that the source emitted.",
        |p, out| per_stream(p, out, |records, _| records.emitted)),
    counter("records_committed_total", STREAM,
        "Records that the destination acknowledged.",
        |p, out| per_stream(p, out, |records, _| records.committed)),
    counter("records_abandoned_total", STREAM,
        "Records that were still pending when their run ended without completing.",
        |p, out| per_stream(p, out, |records, _| records.abandoned)),
    gauge("records_pending", STREAM,
        "Records that wait for a commit.",
        |p, out| per_stream(p, out, |records, _| records.pending)),
    counter("records_dropped_total", &["stream", "stream_namespace", "reason"],
        "Emitted records that will never be committed.",
        |p, out| p.live_streams().for_each(|s| dropped(s, out))),
    counter("records_changed_total", STREAM,
        "Emitted records in which a connector nulled or truncated a field. Absent until there is one.",
        |p, out| p.live_streams().for_each(|s| out.count(&[&s.name, or_empty(&s.namespace)], Some(s.changed).filter(|n| *n > 0)))),
    counter("bytes_emitted_total", STREAM,
        "The size of the emitted records. Absent unless every record's size is known.",
        |p, out| per_stream(p, out, |_, bytes| bytes.emitted)),
    counter("bytes_committed_total", STREAM,
        "The size of the committed records.",
        |p, out| per_stream(p, out, |_, bytes| bytes.committed)),
    gauge("stream_last_commit_timestamp_seconds", STREAM,
        "When a record of the stream was last committed.",
        |p, out| p.live_streams().for_each(|s| out.value(&[&s.name, or_empty(&s.namespace)], s.last_commit.map(Time::seconds)))),
    gauge("stream_lag_seconds", STREAM,
        "The age of the stream's oldest pending record, or with none an upper bound of its lag. Absent when it is unknown.",
        |p, out| if !p.departed { p.live_streams().for_each(|s| out.value(&[&s.name, or_empty(&s.namespace)], s.lag.seconds)) }),
    gauge("stream_stale_after_seconds", &["stream"],
        "How long the stream may go without being refreshed, from the config.",
        |p, out| p.stream_objectives.iter().for_each(|o| out.value(&[&o.stream], Some(o.stale_after_seconds)))),
    gauge("stream_refreshed_timestamp_seconds", &["stream"],
        "When a commit, or a completed run that covered it, last refreshed a stream that has a stale_after.",
        |p, out| p.stream_objectives.iter().for_each(|o| out.value(&[&o.stream], o.refreshed.map(Time::seconds)))),
    gauge("stream_awaited_since_timestamp_seconds", &["stream"],
        "Since when this agent has waited for the first refresh of such a stream. Absent after that.",
        |p, out| for o in p.stream_objectives.iter().filter(|o| o.refreshed.is_none()) {
            out.value(&[&o.stream], o.watched_since.map(Time::seconds));
        }),
    gauge("ledger_exact", &[],
        "1 while the committed count is exact, and 0 while it is a bound or an approximation.",
        |p, out| out.count(&[], p.records.exact.map(u64::from))),
    counter("checkpoints_total", &["outcome"],
        "Checkpoints that were emitted, committed, abandoned or evicted, and commits that were unknown, ambiguous or repeated.",
        |p, out| {
            let c = p.checkpoints;
            out.counts(&[("emitted", c.emitted), ("committed", c.committed), ("abandoned", c.abandoned), ("evicted", c.evicted)]);
            out.counts(&[("unknown", c.unknown), ("ambiguous", c.ambiguous), ("repeated", c.repeated)]);
        }),
    histogram("commit_latency_seconds", &[],
        "The time from a checkpoint to its commit.",
        |p, out| if p.checkpoints.emitted.is_some() { out.histogram(&[], &p.commit_latency) }),
    counter("batches_total", &[],
        "Batches, empty ones included.",
        |p, out| out.count(&[], p.batches.count)),
    counter("changes_total", &[],
        "Changes in those batches. They are what was read, and not rows that were stored.",
        |p, out| out.count(&[], p.batches.changes)),
    counter("write_retries_total", &[],
        "Writes that were tried again. Their records are counted once.",
        |p, out| out.count(&[], p.write_retries)),
    histogram("phase_duration_seconds", &["phase"],
        "Self time in each phase, as the system reported it. changestream includes idle waiting.",
        |p, out| p.phase_histograms.iter().for_each(|(phase, times)| out.histogram(&[phase], times))),
    gauge("bottleneck", &["verdict"],
        "1 for what is holding the pipeline up: source, cpu, storage, none or unknown.",
        |p, out| if !p.departed { out.one_of(Verdict::VARIANTS, p.bottleneck.verdict.as_str()) }),
    gauge("bottleneck_share", &["work"],
        "The share of source, cpu, storage and other work in the busy time that the verdict is about, from 0 to 1.",
        |p, out| if !p.departed { p.bottleneck.shares.iter().for_each(|(work, share)| out.value(&[work], Some(*share))) }),
    gauge("lag_seconds", &[],
        "How far behind the pipeline is. In trouble it may be an upper bound, as lagline_lag_quality says. Absent when it is unknown.",
        |p, out| out.value(&[], p.lag.seconds)),
    gauge("lag_peak_seconds", &[],
        "The highest lag of the last five minutes, leaving out upper bounds.",
        |p, out| out.value(&[], p.lag.peak_seconds)),
    gauge("lag_quality", &["quality"],
        "1 for how the lag is known: measured, interpolated, lower_bound, reported, upper_bound or unknown.",
        |p, out| if !p.departed { out.one_of(Quality::VARIANTS, p.lag.quality.as_str()) }),
    gauge("lag_resolution_seconds", &[],
        "By how much the lag can be too high. Only a poller's lag has this.",
        |p, out| out.value(&[], p.evidence.lag_resolution.map(|resolution| resolution.as_secs_f64()))),
    gauge("lag_part_seconds", &["part"],
        "A measured lag, split at the moment of emission into the source's part and the destination's.",
        |p, out| { out.value(&["source"], p.lag.source_seconds); out.value(&["destination"], p.lag.destination_seconds) }),
    gauge("lag_leg_seconds", &["leg"],
        "The longest wait in each leg of a pipeline that runs through a broker: source, broker and sink.",
        |p, out| p.lag.legs.iter().flat_map(|legs| legs.each()).for_each(|(leg, wait)| out.value(&[leg.into()], wait))),
    gauge("lag_objective_seconds", &[],
        "The lag above which it should page, from the config.",
        |p, out| out.value(&[], p.lag.objective_seconds)),
    gauge("catch_up_seconds", &[],
        "The time until the lag is gone, at the rate at which it is falling.",
        |p, out| out.value(&[], p.lag.catch_up_seconds)),
    gauge("pipeline_status", &["status"],
        "1 for the pipeline's status. It is withdrawn, with the lag and the verdict, when its pod leaves the node.",
        |p, out| if !p.departed { out.one_of(Status::VARIANTS, p.status.as_str()) }),
    gauge("integrity", &["state"],
        "1 for whether what it has moved is all there: differs, suspect, unchecked or verified.",
        |p, out| out.one_of(IntegrityState::VARIANTS, p.integrity.state.as_str())),
    gauge("loss_since_timestamp_seconds", &["code"],
        "For each kind of sign that it shows, from when records may be lost. It is 0 if that is not known.",
        losses),
    gauge("comparison_verdict", &["stream", "verdict"],
        "1 for what the comparison of a table's rows has found: differs, overdue, unknown or matches.",
        |p, out| for table in &p.comparisons { for verdict in RowVerdict::VARIANTS {
            out.count(&[&table.table, verdict], Some((*verdict == <&str>::from(table.verdict)).into()));
        }}),
    gauge("rows_differing", &["stream", "kind"],
        "A table's rows that are missing, extra, changed or overdue, and those of a column that differs everywhere. Absent while its verdict is unknown.",
        |p, out| for it in p.comparisons.iter().filter(|it| it.verdict != RowVerdict::Unknown) {
            let of_columns = it.columns_everywhere.iter().filter_map(|name| it.columns.get(name).copied()).max();
            let column = of_columns.filter(|_| it.verdict == RowVerdict::Differs);
            for (kind, rows) in [("missing", it.missing), ("extra", it.extra), ("changed", it.changed), ("overdue", it.overdue), ("column", column)] {
                out.count(&[&it.table, kind], rows);
            }
        }),
    gauge("rows_compared", &["stream"],
        "The rows that a table had at the source in its last full pass.",
        |p, out| p.comparisons.iter().for_each(|it| out.count(&[&it.table], it.rows.filter(|_| it.complete)))),
    gauge("comparison_timestamp_seconds", &["stream"],
        "When the pass began that a table's verdict is from.",
        |p, out| p.comparisons.iter().for_each(|it| out.value(&[&it.table], it.as_of.map(Time::seconds)))),
    gauge("pipeline_unobserved", &[],
        "1 while a poller cannot see the pipeline, as when its server refuses lagline. Absent otherwise.",
        |p, out| out.count(&[], p.is_unobserved.then_some(1))),
    gauge("status_since_timestamp_seconds", &[],
        "Since when the pipeline has had its status.",
        |p, out| if !p.departed { timestamp(out, p.status_since) }),
    gauge("status_evidence", &["evidence"],
        "1 for each thing that the status rests on: the log, a slot, a poller's sight of the consumer, a moving snapshot, a streak of errors, a poller's sight of the runs, or trouble that is presumed from failed polls. The rules merge agents by it.",
        |p, out| if !p.departed {
            Ground::VARIANTS.iter().for_each(|ground| out.count(&[ground.into()], Some(p.evidence.basis.has(*ground).into())));
        }),
    gauge("cause", &["side", "class"],
        "1 for the cause of the pipeline's trouble. It is absent while there is none, and has no side if that is unknown.",
        |p, out| if let Some(cause) = &p.cause {
            out.count(&[&cause.side.map(|side| side.to_string()).unwrap_or_default(), &cause.class.to_string()], Some(1));
        }),
    counter("incidents_total", &[],
        "Incidents that have begun.",
        |p, out| out.count(&[], Some(p.incidents_total))),
    gauge("incident_start_timestamp_seconds", &["status", "held_up_by"],
        "When the ongoing incident began, which is before the status showed it. It is absent while there is none.",
        |p, out| if let Some(incident) = p.ongoing_incident().filter(|_| !p.departed || p.status.is_down()) {
            out.value(&[incident.status.as_str(), incident.held_up_by.as_str()], Some(incident.start.seconds()));
        }),
    counter("objective_seconds_total", &["state"],
        "Time that the pipeline was within or over its objective, unknown or muted.",
        |p, out| p.time_spent.each().for_each(|(state, seconds)| out.count(&[state.into()], Some(seconds)))),
    gauge("attainment_seconds", &["window", "state"],
        "The same time within the last 1d, 7d and 30d. `muted` is absent while it is 0.",
        |p, out| for (window, spent) in p.attainment.each() {
            let shown = spent.each().filter(|part| *part != (Compliance::Muted, 0));
            shown.for_each(|(state, seconds)| out.count(&[window, state.into()], Some(seconds)));
        }),
    counter("errors_total", &["code"],
        "Errors that the pipeline reported.",
        |p, out| p.errors.iter().for_each(|(code, count)| out.count(&[code], Some(*count)))),
    gauge("findings", &["code"],
        "Things that deserve a look. The report says what was seen, and what to try.",
        findings),
    gauge("progress_records", STREAM,
        "Records that the latest snapshot or sync has read.",
        |p, out| p.progress.iter().for_each(|r| out.count(&[or_empty(&r.name), or_empty(&r.namespace)], r.done))),
    gauge("progress_estimated_records", STREAM,
        "The system's estimate of how many it has to read.",
        |p, out| p.progress.iter().for_each(|r| out.count(&[or_empty(&r.name), or_empty(&r.namespace)], r.estimate))),
    counter("runs_total", &["outcome"],
        "Runs that completed, failed or were cancelled.",
        |p, out| if let Some(runs) = &p.runs {
            out.counts(&[("completed", Some(runs.completed)), ("failed", Some(runs.failed)), ("cancelled", Some(runs.cancelled))]);
        }),
    gauge("last_run_outcome", &["outcome"],
        "1 for how the last run ended.",
        |p, out| if let Some(outcome) = last_run(p).and_then(|run| run.outcome) { out.one_of(Outcome::VARIANTS, outcome.as_str()) }),
    gauge("last_run_records", &[],
        "Records that the last run committed.",
        |p, out| out.count(&[], last_run(p).and_then(|run| run.records))),
    gauge("last_run_start_timestamp_seconds", &[],
        "When the last run to end had started.",
        |p, out| timestamp(out, last_run(p).and_then(|run| run.start))),
    gauge("last_run_end_timestamp_seconds", &[],
        "When the last run ended.",
        |p, out| timestamp(out, last_run(p).and_then(|run| run.end))),
    gauge("last_success_timestamp_seconds", &[],
        "When a run last completed.",
        |p, out| timestamp(out, p.runs.as_ref().and_then(|runs| runs.last_success))),
    gauge("last_commit_timestamp_seconds", &[],
        "When something was last committed.",
        |p, out| timestamp(out, p.last_commit)),
    gauge("last_event_timestamp_seconds", &[],
        "When the pipeline last said anything.",
        |p, out| timestamp(out, p.last_event)),
    gauge("expected_since_timestamp_seconds", &[],
        "Since when this agent has expected the pipeline, whether or not it sees it.",
        |p, out| timestamp(out, p.expected_since)),
    gauge("success_objective_seconds", &[],
        "How often a run should complete, from the config or from its schedule.",
        |p, out| out.value(&[], p.success_objective_seconds)),
    gauge("dataflow_operators", DATAFLOW,
        "Operators in a dataflow. The 50 largest dataflows have series of their own, and the rest are added up as _overflow.",
        |p, out| per_dataflow(p, out, |d| Some(d.operators))),
    gauge("dataflow_records", DATAFLOW,
        "Records in a dataflow's arrangements, over all workers.",
        |p, out| per_dataflow(p, out, |d| d.records)),
    gauge("dataflow_batches", DATAFLOW,
        "Batches in a dataflow's arrangements, over all workers.",
        |p, out| per_dataflow(p, out, |d| d.batches)),
    counter("dataflow_busy_seconds_total", DATAFLOW,
        "Time that workers spent in a dataflow. Only the 50 busiest dataflows have this.",
        busiest_dataflows),
    gauge("operator_records", OPERATOR,
        "Records in an operator's arrangement, over all workers. Only the five operators with the most records, batches or time have series.",
        |p, out| per_operator(p, out, |o| o.records.map(|n| n as f64))),
    gauge("operator_batches", OPERATOR,
        "Batches in an operator's arrangement, over all workers.",
        |p, out| per_operator(p, out, |o| o.batches.map(|n| n as f64))),
    counter("operator_busy_seconds_total", OPERATOR,
        "Time that workers spent in the operator itself, without the operators inside it.",
        |p, out| per_operator(p, out, |o| o.self_seconds)),
    gauge(WITH_USERS_LABELS, &[],
        "Always 1, with the pipeline's `labels` from the config. Absent if it has none.",
        |p, out| out.count(&[], (!p.labels.is_empty()).then_some(1))),
    gauge("pipeline_info", &["system", "workload_pod", "run"],
        "Always 1. Its labels give the pipeline's system, pod and run. The system is absent until the pipeline has been seen.",
        |p, out| {
            let run = p.runs.as_ref().and_then(|runs| runs.current.as_ref().or(runs.last.as_ref()));
            out.count(&[or_empty(&p.system), or_empty(&p.workload_pod), run.map_or("", |run| or_empty(&run.id))], Some(1));
        }),
]}

#[rustfmt::skip]
fn of_agent() -> Vec<Metric<View>> { vec![
    gauge("input_up", &["input"],
        "0 while an input cannot be read.",
        |a, out| a.inputs.iter().for_each(|input| out.count(&[&input.name], Some(input.up.into())))),
    counter("input_lines_total", &["input", "outcome"],
        "Lines that were recognized, ignored, malformed or refused.",
        |a, out| for input in &a.inputs {
            let lines = input.lines;
            let outcomes = [("recognized", lines.recognized), ("ignored", lines.ignored()), ("malformed", lines.malformed), ("refused", lines.refused)];
            outcomes.into_iter().for_each(|(outcome, count)| out.count(&[&input.name, outcome], Some(count)));
        }),
    counter("input_gaps_total", &["input"],
        "Times that input was lost before it could be read.",
        |a, out| a.inputs.iter().for_each(|input| out.count(&[&input.name], Some(input.gaps)))),
    counter("spans_total", &["outcome"],
        "Spans that were exported, capped, shed from a full queue, rejected by the collector, or untimed.",
        |a, out| if let Some(s) = a.spans {
            out.counts(&[("exported", s.exported), ("capped", s.capped), ("shed", s.shed), ("rejected", s.rejected), ("untimed", s.untimed)].map(|(o, n)| (o, Some(n))));
        }),
    gauge("spans_queued", &[],
        "Spans that wait for the collector.",
        |a, out| out.count(&[], a.spans.map(|spans| spans.queued))),
    gauge("epoch", &[],
        "The number of the view that this scrape shows.",
        |a, out| out.count(&[], a.ready.then_some(a.epoch))),
    gauge("resumable_epoch", &[],
        "The epoch of the last snapshot, from which a restart would replay.",
        |a, out| out.count(&[], a.store.map(|store| store.resumable_epoch))),
    gauge("snapshot_duration_seconds", &[],
        "How long the last snapshot held up ingest.",
        |a, out| out.value(&[], a.store.and_then(|store| Some(store.snapshot?.0.as_secs_f64())))),
    gauge("snapshot_bytes", &[],
        "The size of the last snapshot.",
        |a, out| out.count(&[], a.store.and_then(|store| Some(store.snapshot?.1)))),
    gauge("journal_bytes", &[],
        "The size of the events posted since the last snapshot.",
        |a, out| out.count(&[], a.store.map(|store| store.journal_bytes))),
    gauge("state_writable", &[],
        "0 while the state directory cannot be written, as on a full disk.",
        |a, out| out.count(&[], a.store.map(|store| store.writable.into()))),
    gauge("config_valid", &[],
        "0 while the config file has errors, and an earlier config is in use.",
        |a, out| out.count(&[], Some((!a.config_rejected).into()))),
    gauge("ready", &[],
        "0 while the agent replays after a start or hangs, and shows no pipelines.",
        |a, out| out.count(&[], Some(a.ready.into()))),
    gauge("hung", &[],
        "1 while the agent has made no new view for 20 seconds, as when its disk hangs.",
        |a, out| out.count(&[], Some((!a.ready && a.overdue().is_some()).into()))),
    gauge("pipelines_left_out", &[],
        "The pipelines that a limit has kept out in the last 10 minutes. It counts up to 1,000.",
        |a, out| out.count(&[], a.ready.then_some(a.left_out as u64))),
    gauge("build_info", &["version"],
        "Always 1.",
        |_, out| out.count(&[env!("CARGO_PKG_VERSION")], Some(1))),
]}

/// A system that names no streams gets one series, without the stream labels.
fn per_stream(
    pipeline: &PipelineView,
    out: &mut Series<'_>,
    read: fn(&Records, &lagline_core::view::Bytes) -> Option<u64>,
) {
    if pipeline.streams.is_empty() {
        out.count(&[], read(&pipeline.records, &pipeline.bytes));
    }
    for stream in pipeline.live_streams() {
        out.count(&[&stream.name, or_empty(&stream.namespace)], read(&stream.records, &stream.bytes));
    }
}

fn dropped(stream: &StreamView, out: &mut Series<'_>) {
    for (reason, count) in &stream.dropped_by_reason {
        out.count(&[&stream.name, or_empty(&stream.namespace), reason], Some(*count));
    }
}

fn findings(pipeline: &PipelineView, out: &mut Series<'_>) {
    let mut codes: Vec<&str> = pipeline.findings.iter().map(|finding| finding.code.as_str()).collect();
    codes.sort_unstable();
    codes.chunk_by(|a, b| a == b).for_each(|same| out.count(&same[..1], Some(same.len() as u64)));
}

fn losses(pipeline: &PipelineView, out: &mut Series<'_>) {
    // The oldest of each code comes last, and so stays.
    let since: BTreeMap<&str, _> = pipeline.integrity.signs.iter().rev().map(|it| (&*it.code, it.since)).collect();
    since.into_iter().for_each(|(code, since)| out.value(&[code], Some(since.map_or(0.0, Time::seconds))));
}

fn last_run(pipeline: &PipelineView) -> Option<&RunView> {
    pipeline.runs.as_ref()?.last.as_ref()
}

fn timestamp(out: &mut Series<'_>, time: Option<Time>) {
    out.value(&[], time.map(Time::seconds));
}

fn or_empty(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}

#[test]
fn the_docs_list_every_metric() {
    fn table<T>(metrics: &[Metric<T>]) -> String {
        let row = |metric: &Metric<T>| {
            let labels: Vec<String> = metric.labels.iter().map(|label| format!("`{label}`")).collect();
            let kind = format!("{:?}", metric.kind).to_lowercase();
            format!("| `lagline_{}` | {kind} | {} | {} |\n", metric.name, labels.join(", "), metric.help)
        };
        format!(
            "| Name | Type | Labels | Meaning |\n|---|---|---|---|\n{}",
            metrics.iter().map(row).collect::<String>()
        )
    }
    lagline_monitoring::generated::assert_section(
        "docs/reference/metrics.md",
        &format!(
            "## Pipelines\n\n{}\n## Mutes\n\n{}\n## The agent\n\n{}",
            table(&OF_PIPELINES),
            table(&super::marks::OF_MARKS),
            table(&OF_AGENT)
        ),
    );
}
