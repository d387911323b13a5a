//! Every metric, defined once. Exposition, the docs and the dashboard checks all come from this list.

use lagline_core::view::{PipelineView, Records, RunView, StreamView};
use lagline_core::{Outcome, Quality, SlotState, Status, Time, Verdict};
use prometheus::proto::MetricType::{self, COUNTER, GAUGE, HISTOGRAM};
use strum::{VariantArray, VariantNames};

use super::Series;
use super::dataflows::{busiest_dataflows, per_dataflow, per_operator};
use crate::export::View;

pub struct Metric {
    /// Without the `lagline_` prefix.
    pub name: &'static str,
    pub kind: MetricType,
    /// Besides `pipeline` and `workload_namespace`, which every pipeline's series has.
    pub labels: &'static [&'static str],
    pub help: &'static str,
    pub read: Read,
}

pub enum Read {
    Pipeline(fn(&PipelineView, &mut Series<'_>)),
    Agent(fn(&View, &mut Series<'_>)),
}

const fn of_pipeline(
    name: &'static str,
    kind: MetricType,
    labels: &'static [&'static str],
    help: &'static str,
    read: fn(&PipelineView, &mut Series<'_>),
) -> Metric {
    Metric { name, kind, labels, help, read: Read::Pipeline(read) }
}

const fn of_agent(
    name: &'static str,
    kind: MetricType,
    labels: &'static [&'static str],
    help: &'static str,
    read: fn(&View, &mut Series<'_>),
) -> Metric {
    Metric { name, kind, labels, help, read: Read::Agent(read) }
}

const STREAM: &[&str] = &["stream", "stream_namespace"];
const DATAFLOW: &[&str] = &["dataflow", "dataflow_name"];
const OPERATOR: &[&str] = &["dataflow", "operator", "operator_name"];

#[rustfmt::skip]
pub const CATALOGUE: &[Metric] = &[
    of_pipeline("records_emitted_total", COUNTER, STREAM,
        "Records that the source emitted.",
        |p, out| per_stream(p, out, |records, _| records.emitted)),
    of_pipeline("records_committed_total", COUNTER, STREAM,
        "Records that the destination acknowledged.",
        |p, out| per_stream(p, out, |records, _| records.committed)),
    of_pipeline("records_abandoned_total", COUNTER, STREAM,
        "Records that were still pending when their run ended without completing.",
        |p, out| per_stream(p, out, |records, _| records.abandoned)),
    of_pipeline("records_pending", GAUGE, STREAM,
        "Records that wait for a commit.",
        |p, out| per_stream(p, out, |records, _| records.pending)),
    of_pipeline("records_dropped_total", COUNTER, &["stream", "stream_namespace", "reason"],
        "Emitted records that will never be committed.",
        |p, out| p.streams.iter().for_each(|s| dropped(s, out))),
    of_pipeline("records_changed_total", COUNTER, STREAM,
        "Emitted records in which a connector nulled or truncated a field. Absent until there is one.",
        |p, out| p.streams.iter().for_each(|s| out.count(&[&s.name, or_empty(&s.namespace)], Some(s.changed).filter(|n| *n > 0)))),
    of_pipeline("bytes_emitted_total", COUNTER, STREAM,
        "The size of the emitted records. Absent unless every record's size is known.",
        |p, out| per_stream(p, out, |_, bytes| bytes.emitted)),
    of_pipeline("bytes_committed_total", COUNTER, STREAM,
        "The size of the committed records.",
        |p, out| per_stream(p, out, |_, bytes| bytes.committed)),
    of_pipeline("ledger_exact", GAUGE, &[],
        "1 while the committed count is exact, and 0 while it is a bound or an approximation.",
        |p, out| out.count(&[], p.records.exact.map(u64::from))),
    of_pipeline("checkpoints_total", COUNTER, &["outcome"],
        "Checkpoints that were emitted, committed, abandoned or evicted, and commits that were unknown, ambiguous or repeated.",
        |p, out| {
            let c = p.checkpoints;
            out.counts(&[("emitted", c.emitted), ("committed", c.committed), ("abandoned", c.abandoned), ("evicted", c.evicted)]);
            out.counts(&[("unknown", c.unknown), ("ambiguous", c.ambiguous), ("repeated", c.repeated)]);
        }),
    of_pipeline("commit_latency_seconds", HISTOGRAM, &[],
        "The time from a checkpoint to its commit.",
        |p, out| if p.checkpoints.emitted.is_some() { out.histogram(&[], &p.commit_latency) }),
    of_pipeline("batches_total", COUNTER, &[],
        "Batches, empty ones included.",
        |p, out| out.count(&[], p.batches.count)),
    of_pipeline("changes_total", COUNTER, &[],
        "Changes in those batches. They are what was read, and not rows that were stored.",
        |p, out| out.count(&[], p.batches.changes)),
    of_pipeline("write_retries_total", COUNTER, &[],
        "Writes that were tried again. Their records are counted once.",
        |p, out| out.count(&[], p.write_retries)),
    of_pipeline("phase_duration_seconds", HISTOGRAM, &["phase"],
        "Self time in each phase, as the system reported it. changestream includes idle waiting.",
        |p, out| p.phase_histograms.iter().for_each(|(phase, times)| out.histogram(&[phase], times))),
    of_pipeline("bottleneck", GAUGE, &["verdict"],
        "1 for what is holding the pipeline up: source, cpu, storage, none or unknown.",
        |p, out| if !p.departed { out.one_of(Verdict::VARIANTS, p.bottleneck.verdict.as_str()) }),
    of_pipeline("lag_seconds", GAUGE, &[],
        "How far behind the pipeline is. Absent when that is unknown.",
        |p, out| out.value(&[], p.lag.seconds)),
    of_pipeline("lag_quality", GAUGE, &["quality"],
        "1 for how the lag is known: measured, interpolated, lower_bound, reported or unknown.",
        |p, out| if !p.departed { out.one_of(Quality::VARIANTS, p.lag.quality.as_str()) }),
    of_pipeline("lag_part_seconds", GAUGE, &["part"],
        "A measured lag, split at the moment of emission into the source's part and the destination's.",
        |p, out| { out.value(&["source"], p.lag.source_seconds); out.value(&["destination"], p.lag.destination_seconds) }),
    of_pipeline("lag_objective_seconds", GAUGE, &[],
        "The lag above which it should page, from the config.",
        |p, out| out.value(&[], p.lag.objective_seconds)),
    of_pipeline("catch_up_seconds", GAUGE, &[],
        "The time until the lag is gone, at the rate at which it is falling.",
        |p, out| out.value(&[], p.lag.catch_up_seconds)),
    of_pipeline("pipeline_status", GAUGE, &["status"],
        "1 for the pipeline's status. It is withdrawn, with the lag and the verdict, when its pod leaves the node.",
        |p, out| if !p.departed { out.one_of(Status::VARIANTS, p.status.as_str()) }),
    of_pipeline("errors_total", COUNTER, &["code"],
        "Errors that the pipeline reported.",
        |p, out| p.errors.iter().for_each(|(code, count)| out.count(&[code], Some(*count)))),
    of_pipeline("findings", GAUGE, &["code"],
        "Things that deserve a look. The report says what was seen, and what to try.",
        findings),
    of_pipeline("progress_records", GAUGE, STREAM,
        "Records that the latest snapshot or sync has read.",
        |p, out| p.progress.iter().for_each(|r| out.count(&[or_empty(&r.name), or_empty(&r.namespace)], r.done))),
    of_pipeline("progress_estimated_records", GAUGE, STREAM,
        "The system's estimate of how many it has to read.",
        |p, out| p.progress.iter().for_each(|r| out.count(&[or_empty(&r.name), or_empty(&r.namespace)], r.estimate))),
    of_pipeline("runs_total", COUNTER, &["outcome"],
        "Runs that completed, failed or were cancelled.",
        |p, out| if let Some(runs) = &p.runs {
            out.counts(&[("completed", Some(runs.completed)), ("failed", Some(runs.failed)), ("cancelled", Some(runs.cancelled))]);
        }),
    of_pipeline("last_run_outcome", GAUGE, &["outcome"],
        "1 for how the last run ended.",
        |p, out| if let Some(outcome) = last_run(p).and_then(|run| run.outcome) { out.one_of(Outcome::VARIANTS, outcome.as_str()) }),
    of_pipeline("last_run_records", GAUGE, &[],
        "Records that the last run committed.",
        |p, out| out.count(&[], last_run(p).and_then(|run| run.records))),
    of_pipeline("last_run_start_timestamp_seconds", GAUGE, &[],
        "When the last run to end had started.",
        |p, out| timestamp(out, last_run(p).and_then(|run| run.start))),
    of_pipeline("last_run_end_timestamp_seconds", GAUGE, &[],
        "When it ended.",
        |p, out| timestamp(out, last_run(p).and_then(|run| run.end))),
    of_pipeline("last_success_timestamp_seconds", GAUGE, &[],
        "When a run last completed.",
        |p, out| timestamp(out, p.runs.as_ref().and_then(|runs| runs.last_success))),
    of_pipeline("last_commit_timestamp_seconds", GAUGE, &[],
        "When something was last committed.",
        |p, out| timestamp(out, p.last_commit)),
    of_pipeline("last_event_timestamp_seconds", GAUGE, &[],
        "When the pipeline last said anything.",
        |p, out| timestamp(out, p.last_event)),
    of_pipeline("expected_since_timestamp_seconds", GAUGE, &[],
        "Since when this agent has expected the pipeline, whether or not it sees it.",
        |p, out| timestamp(out, p.expected_since)),
    of_pipeline("success_objective_seconds", GAUGE, &[],
        "How often a run should complete, from the config.",
        |p, out| out.value(&[], p.success_objective_seconds)),
    of_pipeline("slot_status", GAUGE, &["slot", "state"],
        "1 for the state of a Postgres slot's WAL: reserved, extended, unreserved, lost, or missing for an expected slot.",
        |p, out| for slot in &p.slots {
            SlotState::VARIANTS.iter().for_each(|state| out.count(&[&slot.name, state.as_str()], Some((*state == slot.state).into())));
        }),
    of_pipeline("slot_active", GAUGE, &["slot"],
        "1 while a consumer is connected to the slot.",
        |p, out| p.slots.iter().for_each(|s| out.count(&[&s.name], s.active.map(u64::from)))),
    of_pipeline("slot_lag_bytes", GAUGE, &["slot"],
        "WAL that the slot has not confirmed.",
        |p, out| p.slots.iter().for_each(|s| out.count(&[&s.name], s.lag_bytes))),
    of_pipeline("slot_retained_bytes", GAUGE, &["slot"],
        "WAL that the server keeps for the slot.",
        |p, out| p.slots.iter().for_each(|s| out.count(&[&s.name], s.retained_bytes))),
    of_pipeline("slot_safe_wal_bytes", GAUGE, &["slot"],
        "WAL that can still be written before the slot is lost. Absent without max_slot_wal_keep_size.",
        |p, out| p.slots.iter().for_each(|s| out.value(&[&s.name], s.safe_wal_bytes.map(|bytes| bytes as f64)))),
    of_pipeline("slot_oldest_transaction_seconds", GAUGE, &["slot"],
        "The age of the oldest writing transaction on the slot's server.",
        |p, out| p.slots.iter().for_each(|s| out.value(&[&s.name], s.oldest_transaction_seconds))),
    of_pipeline("dataflow_operators", GAUGE, DATAFLOW,
        "Operators in a dataflow. The 50 largest dataflows have series of their own, and the rest are added up as _overflow.",
        |p, out| per_dataflow(p, out, |d| Some(d.operators))),
    of_pipeline("dataflow_records", GAUGE, DATAFLOW,
        "Records in its arrangements, over all workers.",
        |p, out| per_dataflow(p, out, |d| d.records)),
    of_pipeline("dataflow_batches", GAUGE, DATAFLOW,
        "Batches that hold those records.",
        |p, out| per_dataflow(p, out, |d| d.batches)),
    of_pipeline("dataflow_busy_seconds_total", COUNTER, DATAFLOW,
        "Time that workers spent in it. Only the 50 busiest dataflows have this.",
        busiest_dataflows),
    of_pipeline("operator_records", GAUGE, OPERATOR,
        "Records in an operator's arrangement, over all workers. Only the five operators with the most records, batches or time have series.",
        |p, out| per_operator(p, out, |o| o.records.map(|n| n as f64))),
    of_pipeline("operator_batches", GAUGE, OPERATOR,
        "Batches that hold those records.",
        |p, out| per_operator(p, out, |o| o.batches.map(|n| n as f64))),
    of_pipeline("operator_busy_seconds_total", COUNTER, OPERATOR,
        "Time that workers spent in the operator itself, without the operators inside it.",
        |p, out| per_operator(p, out, |o| o.self_seconds)),
    of_pipeline("table_changes_total", COUNTER, &["change"],
        "Inserts, updates and deletes committed to a Hudi table, without its table services.",
        |p, out| if let Some(t) = &p.table { out.counts(&[("insert", Some(t.inserts)), ("update", Some(t.updates)), ("delete", Some(t.deletes))]) }),
    of_pipeline("table_services_total", COUNTER, &["service"],
        "Compactions, clusterings, cleans, rollbacks and the like that have completed.",
        |p, out| p.table.iter().flat_map(|t| &t.services).for_each(|(service, count)| out.count(&[service], Some(*count)))),
    of_pipeline("table_base_files", GAUGE, &[],
        "Live base files.",
        |p, out| out.count(&[], p.table.as_ref().map(|t| t.base_files))),
    of_pipeline("table_small_files", GAUGE, &[],
        "Those of them that are under the writer's small file limit.",
        |p, out| out.count(&[], p.table.as_ref().map(|t| t.small_files))),
    of_pipeline("table_file_bytes", GAUGE, &["kind"],
        "The size of the live base files, and of the log files that await compaction.",
        |p, out| if let Some(t) = &p.table { out.counts(&[("base", Some(t.base_bytes)), ("log", Some(t.log_bytes))]) }),
    of_pipeline("table_files_partial", GAUGE, &[],
        "1 while those three are lower bounds, as when archived instants hide older files.",
        |p, out| out.count(&[], p.table.as_ref().map(|t| t.files_partial.into()))),
    of_pipeline("table_write_amplification", GAUGE, &[],
        "Rows written for each one changed, over the last ten commits.",
        |p, out| out.value(&[], p.table.as_ref().and_then(|t| t.write_amplification))),
    of_pipeline("table_commits_since_compaction", GAUGE, &[],
        "Deltacommits that no completed compaction covers.",
        |p, out| out.count(&[], p.table.as_ref().and_then(|t| t.commits_since_compaction))),
    of_pipeline("table_pending_instants", GAUGE, &[],
        "Instants that are requested or inflight.",
        |p, out| out.count(&[], p.table.as_ref().map(|t| t.instants.iter().filter(|i| i.state != "completed").count() as u64))),
    of_pipeline("table_forecast_buckets", GAUGE, &["kind"],
        "Update and insert buckets of the next upsert. Their sum is its parallelism.",
        |p, out| if let Some(f) = p.table.as_ref().and_then(|t| t.forecast.as_ref()) { out.counts(&[("update", Some(f.update_buckets)), ("insert", Some(f.insert_buckets))]) }),
    of_pipeline("recovery_resume_epoch", GAUGE, &[],
        "The epoch at which a Bytewax flow would resume.",
        |p, out| out.count(&[], p.recovery.as_ref().map(|r| r.resume_epoch))),
    of_pipeline("recovery_frontier_spread", GAUGE, &[],
        "How many epochs its fastest worker is ahead of its slowest.",
        |p, out| out.count(&[], p.recovery.as_ref().and_then(|r| Some(r.frontiers.iter().max()?.saturating_sub(r.resume_epoch))))),
    of_pipeline("recovery_restarts", GAUGE, &[],
        "How often it has started again since its store was made.",
        |p, out| out.count(&[], p.recovery.as_ref().map(|r| r.restarts))),
    of_pipeline("recovery_written_records_total", COUNTER, &[],
        "Records that its sinks took, replays included. Those that its sources read are the emitted records.",
        |p, out| out.count(&[], p.recovery.as_ref().and_then(|r| r.records_written))),
    of_pipeline("pipeline_info", GAUGE, &["system", "workload_pod", "run"],
        "Always 1. The only series that carries ids. It has no system while the pipeline is only expected.",
        |p, out| {
            let run = p.runs.as_ref().and_then(|runs| runs.current.as_ref().or(runs.last.as_ref()));
            out.count(&[or_empty(&p.system), or_empty(&p.workload_pod), run.map_or("", |run| or_empty(&run.id))], Some(1));
        }),
    of_agent("input_up", GAUGE, &["input"],
        "0 while an input cannot be read.",
        |a, out| a.inputs.iter().for_each(|input| out.count(&[&input.name], Some(input.up.into())))),
    of_agent("input_lines_total", COUNTER, &["input", "outcome"],
        "Lines that were recognized, ignored, malformed or refused.",
        |a, out| for input in &a.inputs {
            let lines = input.lines;
            let outcomes = [("recognized", lines.recognized), ("ignored", lines.ignored()), ("malformed", lines.malformed), ("refused", lines.refused)];
            outcomes.into_iter().for_each(|(outcome, count)| out.count(&[&input.name, outcome], Some(count)));
        }),
    of_agent("input_gaps_total", COUNTER, &["input"],
        "Times that input was lost before it could be read.",
        |a, out| a.inputs.iter().for_each(|input| out.count(&[&input.name], Some(input.gaps)))),
    of_agent("spans_total", COUNTER, &["outcome"],
        "Spans that were exported, capped, shed from a full queue, rejected by the collector, or untimed.",
        |a, out| if let Some(s) = a.spans {
            out.counts(&[("exported", s.exported), ("capped", s.capped), ("shed", s.shed), ("rejected", s.rejected), ("untimed", s.untimed)].map(|(o, n)| (o, Some(n))));
        }),
    of_agent("spans_queued", GAUGE, &[],
        "Spans that wait for the collector.",
        |a, out| out.count(&[], a.spans.map(|spans| spans.queued))),
    of_agent("epoch", GAUGE, &[],
        "The number of the view that this scrape shows.",
        |a, out| out.count(&[], a.ready.then_some(a.epoch))),
    of_agent("resumable_epoch", GAUGE, &[],
        "The epoch of the last snapshot, from which a restart would replay.",
        |a, out| out.count(&[], a.store.map(|store| store.resumable_epoch))),
    of_agent("snapshot_duration_seconds", GAUGE, &[],
        "How long the last snapshot held up ingest.",
        |a, out| out.value(&[], a.store.and_then(|store| Some(store.snapshot?.0.as_secs_f64())))),
    of_agent("snapshot_bytes", GAUGE, &[],
        "The size of the last snapshot.",
        |a, out| out.count(&[], a.store.and_then(|store| Some(store.snapshot?.1)))),
    of_agent("journal_bytes", GAUGE, &[],
        "The size of the events posted since the last snapshot.",
        |a, out| out.count(&[], a.store.map(|store| store.journal_bytes))),
    of_agent("state_writable", GAUGE, &[],
        "0 while the state directory cannot be written, as on a full disk.",
        |a, out| out.count(&[], a.store.map(|store| store.writable.into()))),
    of_agent("config_valid", GAUGE, &[],
        "0 while the config file has errors, and an earlier config is in use.",
        |a, out| out.count(&[], Some((!a.config_rejected).into()))),
    of_agent("ready", GAUGE, &[],
        "0 while the agent replays after a start, and shows no pipelines.",
        |a, out| out.count(&[], Some(a.ready.into()))),
    of_agent("build_info", GAUGE, &["version"],
        "Always 1.",
        |_, out| out.count(&[env!("CARGO_PKG_VERSION")], Some(1))),
];

/// A system that names no streams gets one series, without the stream labels.
fn per_stream(
    pipeline: &PipelineView,
    out: &mut Series<'_>,
    read: fn(&Records, &lagline_core::view::Bytes) -> Option<u64>,
) {
    if pipeline.streams.is_empty() {
        out.count(&[], read(&pipeline.records, &pipeline.bytes));
    }
    for stream in &pipeline.streams {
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
    let row = |metric: &Metric| {
        let labels: Vec<String> = metric.labels.iter().map(|label| format!("`{label}`")).collect();
        let kind = format!("{:?}", metric.kind).to_lowercase();
        format!("| `lagline_{}` | {kind} | {} | {} |\n", metric.name, labels.join(", "), metric.help)
    };
    let table = |of_pipelines: bool| {
        let rows = CATALOGUE.iter().filter(|metric| matches!(metric.read, Read::Pipeline(_)) == of_pipelines).map(row);
        format!("| Name | Type | Labels | Meaning |\n|---|---|---|---|\n{}", rows.collect::<String>())
    };
    crate::generated::assert_section(
        "docs/metrics.md",
        &format!("## Pipelines\n\n{}\n## The agent\n\n{}", table(true), table(false)),
    );
}
