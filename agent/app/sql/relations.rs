//! Every relation, defined once. The tables and the docs both come from this list.

use std::sync::LazyLock;

use lagline_core::view::PipelineView;
use lagline_systems::Details;
use lagline_systems::show::{Relation, Show, relation};
use serde_json::{Value, json};

use crate::export::report::{PipelineReport, Report};

/// Those of the core, of the polled systems, and of a cluster.
pub static RELATIONS: LazyLock<Vec<Relation<Report>>> = LazyLock::new(|| {
    let core = of_every_system().into_iter().map(|relation| relation.within(|report: &PipelineReport| &report.view));
    let polled =
        Details::relations().into_iter().map(|relation| relation.within(|report: &PipelineReport| &report.details));
    core.chain(polled).chain([nodes()]).map(of_each_pipeline).chain([peers()]).collect()
});

/// The columns that a pipeline's relation begins with.
const KEY: &str = "pipeline TEXT, workload_namespace TEXT, ";

fn of_each_pipeline(Relation { name, row, columns, rows }: Relation<PipelineReport>) -> Relation<Report> {
    let keyed_rows = move |report: &Report, take: &mut dyn FnMut(Value)| {
        for pipeline in &report.pipelines {
            rows(pipeline, &mut |mut row| {
                let key = [json!(pipeline.name), json!(pipeline.workload_namespace)];
                if let Value::Array(cells) = &mut row {
                    cells.splice(..0, key);
                }
                take(row);
            });
        }
    };
    Relation { name, row, columns: format!("{KEY}{columns}"), rows: Box::new(keyed_rows) }
}

#[rustfmt::skip]
fn nodes() -> Relation<PipelineReport> {
    relation("nodes", "what one agent of a cluster says of a pipeline",
        "node TEXT, answered INT, departed INT, status TEXT, lag_seconds REAL, lag_quality TEXT, committed INT, last_event TEXT, gives_status INT, gives_lag INT",
        |p, row| for n in &p.nodes {
            row(json!([n.node, n.answered, n.departed, n.status, n.lag_seconds, n.lag_quality, n.committed, n.last_event, n.gives_status, n.gives_lag]));
        })
}

#[rustfmt::skip]
fn peers() -> Relation<Report> {
    relation("peers", "a peer, which belongs to no pipeline",
        "node TEXT, address TEXT, answered INT, last_answer TEXT, error TEXT, late INT, brief INT, inputs_down INT",
        |report, row| for p in &report.peers {
            row(json!([p.node, p.address, p.answered, p.last_answer, p.error, p.late, p.brief, p.inputs_down]));
        })
}

#[rustfmt::skip]
fn of_every_system() -> Vec<Relation<PipelineView>> { vec![
    relation("pipelines", "a pipeline",
        "system TEXT, status TEXT, status_reason TEXT, status_since TEXT, emitted INT, committed INT, pending INT, dropped INT, abandoned INT, exact INT, committed_at_most INT, lag_seconds REAL, lag_quality TEXT, lag_objective_seconds REAL, bottleneck TEXT, evidence TEXT, last_event TEXT, last_commit TEXT, committed_through TEXT, integrity TEXT, integrity_reason TEXT, integrity_since TEXT, muted_until TEXT, mute_reason TEXT",
        |p, row| {
            let (r, lag) = (p.records, &p.lag);
            row(json!([p.system, p.status, p.status_reason, p.status_since, r.emitted, r.committed, r.pending, r.dropped, r.abandoned, r.exact, r.committed_at_most,
                lag.seconds, lag.quality, lag.objective_seconds, p.bottleneck.verdict, p.bottleneck.evidence, p.last_event, p.last_commit,
                p.committed_through, p.integrity.state, p.integrity.reason, p.integrity.since, p.muted_until, p.mute_reason]));
        }),
    relation("labels", "a label from the config",
        "label TEXT, value TEXT",
        |p, row| p.labels.iter().for_each(|label| row(json!(label)))),
    relation("attainment", "the last 1d, 7d or 30d",
        "period TEXT, within_seconds INT, over_seconds INT, unknown_seconds INT, muted_seconds INT, ratio REAL",
        |p, row| for (period, t) in p.attainment.each() {
            row(json!([period, t.within_seconds, t.over_seconds, t.unknown_seconds, t.muted_seconds, t.ratio()]));
        }),
    relation("legs", "a leg of a pipeline that runs through a broker",
        "leg TEXT, wait_seconds REAL, holds_lag INT",
        |p, row| for legs in p.lag.legs.iter() {
            legs.each().into_iter().for_each(|(leg, wait)| row(json!([leg, wait, legs.held_by == Some(leg)])));
        }),
    relation("causes", "the cause of a pipeline that is in trouble",
        "side TEXT, class TEXT, code TEXT, subject TEXT, count INT, since TEXT, place TEXT",
        |p, row| p.cause.iter().for_each(|c| row(json!([c.side, c.class, c.code, c.subject, c.count, c.since, c.place])))),
    relation("signs", "a sign that records may be lost",
        "code TEXT, subject TEXT, since TEXT, records INT, standing INT, harm TEXT, remedy TEXT",
        |p, row| p.integrity.signs.iter().for_each(|s| row(json!([s.code, s.subject, s.since, s.records, s.standing, s.harm, s.remedy])))),
    relation("comparisons", "a table whose rows are compared",
        "stream TEXT, verdict TEXT, reason TEXT, rows INT, missing INT, extra INT, changed INT, overdue INT, complete INT, as_of TEXT, since TEXT",
        |p, row| for c in &p.comparisons {
            row(json!([c.table, c.verdict, c.reason, c.rows, c.missing, c.extra, c.changed, c.overdue, c.complete, c.as_of, c.since]));
        }),
    relation("incidents", "an incident",
        "start TEXT, end TEXT, recovered TEXT, status TEXT, down_seconds REAL, peak_lag_seconds REAL, peak_lag_quality TEXT, held_up_by TEXT, side TEXT, class TEXT, code TEXT, subject TEXT, place TEXT, restarts INT, records_caught_up INT, catch_up_seconds REAL, summary TEXT, over_objective_seconds REAL, dropped INT, losses TEXT",
        |p, row| for i in &p.incidents {
            let c = i.cause.as_ref();
            row(json!([i.start, i.end, i.recovered, i.status, i.down_seconds, i.peak_lag_seconds, i.peak_lag_quality, i.held_up_by,
                c.map(|c| c.side), c.map(|c| c.class), c.map(|c| &c.code), c.map(|c| &c.subject), c.map(|c| &c.place),
                i.restarts, i.records_caught_up, i.catch_up_seconds, i.summary, i.over_objective_seconds, i.dropped, Vec::from_iter(i.losses.iter().cloned()).join(", ")]));
        }),
    relation("streams", "a stream",
        "stream TEXT, stream_namespace TEXT, emitted INT, committed INT, pending INT, dropped INT, abandoned INT, exact INT, committed_at_most INT, bytes_emitted INT, bytes_committed INT, last_commit TEXT, lag_seconds REAL, lag_quality TEXT, committed_through TEXT, missed_runs INT",
        |p, row| for s in &p.streams {
            let r = s.records;
            row(json!([s.name, s.namespace, r.emitted, r.committed, r.pending, r.dropped, r.abandoned, r.exact, r.committed_at_most, s.bytes.emitted, s.bytes.committed,
                s.last_commit, s.lag.seconds, s.lag.quality, s.committed_through, s.coverage.map(|it| it.missed_runs)]));
        }),
    relation("checkpoints", "the counts of a pipeline that has checkpoints",
        "emitted INT, committed INT, abandoned INT, evicted INT, unknown INT, ambiguous INT, repeated INT",
        |p, row| if let c @ lagline_core::view::Checkpoints { emitted: Some(_), .. } = p.checkpoints {
            row(json!([c.emitted, c.committed, c.abandoned, c.evicted, c.unknown, c.ambiguous, c.repeated]));
        }),
    relation("batches", "the counts of a pipeline that has batches",
        "count INT, changes INT, bytes INT, write_retries INT",
        |p, row| if p.batches.count.is_some() { row(json!([p.batches.count, p.batches.changes, p.batches.bytes, p.write_retries])) }),
    relation("phases", "a phase",
        "phase TEXT, seconds REAL, count INT",
        |p, row| for (phase, seconds) in &p.phase_seconds {
            row(json!([phase, seconds, p.phase_histograms.get(phase).map(|times| times.count())]));
        }),
    relation("findings", "a finding",
        "code TEXT, subject TEXT, message TEXT",
        |p, row| p.findings.iter().for_each(|f| row(json!([f.code, f.subject, f.message])))),
    relation("operators", "an operator on a worker",
        "worker INT, id INT, dataflow INT, address TEXT, name TEXT, self_seconds REAL",
        |p, row| for o in p.dataflow.iter().flat_map(|d| &d.operators) {
            row(json!([o.worker, o.id, o.dataflow, o.address, o.name, o.self_seconds]));
        }),
    relation("channels", "a channel on a worker",
        "worker INT, id INT, scope TEXT, source_node INT, source_port INT, target_node INT, target_port INT, records INT",
        |p, row| for c in p.dataflow.iter().flat_map(|d| &d.channels) {
            row(json!([c.worker, c.id, c.scope, c.source_node, c.source_port, c.target_node, c.target_port, c.records]));
        }),
    relation("arrangements", "an arrangement on a worker",
        "worker INT, operator INT, dataflow INT, name TEXT, records INT, batches INT, sealed INT",
        |p, row| for a in p.dataflow.iter().flat_map(|d| &d.arrangements) {
            row(json!([a.worker, a.operator, a.dataflow, a.name, a.records, a.batches, a.sealed]));
        }),
]}

#[test]
fn the_docs_list_every_relation() {
    let row = |relation: &Relation<Report>| {
        let columns =
            relation.columns.trim_start_matches(KEY).split(", ").filter_map(|column| column.split(' ').next());
        let columns: Vec<String> = columns.map(|column| format!("`{column}`")).collect();
        format!("| `{}` | {} | {} |\n", relation.name, relation.row, columns.join(", "))
    };
    let rows: String = RELATIONS.iter().map(row).collect();
    lagline_monitoring::generated::assert_section(
        "docs/reference/sql.md",
        &format!("| Relation | A row is | Columns |\n|---|---|---|\n{rows}"),
    );
}
