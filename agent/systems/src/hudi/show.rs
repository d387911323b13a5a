//! A table in the report, as metrics, in SQL and for a person.

use std::sync::Arc;

use lagline_core::words::{bytes, counted, grouped, seconds};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::state::view::{InstantView, PartitionView, TableView};
use crate::show::{Fact, Metric, Relation, Show, Table, counter, gauge, or_unknown, relation};
use crate::util::terminal::plain;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct HudiDetail {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) table: Option<Arc<TableView>>,
}

impl Show for HudiDetail {
    fn metrics() -> Vec<Metric<HudiDetail>> {
        metrics()
    }

    fn relations() -> Vec<Relation<HudiDetail>> {
        relations()
    }

    fn facts(&self) -> Vec<Fact> {
        self.table.as_deref().map(table_facts).unwrap_or_default()
    }

    fn tables(&self) -> Vec<Table> {
        self.table.iter().flat_map(|table| [partitions(table), instants(table)]).collect()
    }
}

#[rustfmt::skip]
fn metrics() -> Vec<Metric<HudiDetail>> { vec![
    counter("table_changes_total", &["change"],
        "Inserts, updates and deletes committed to a Hudi table, without its table services.",
        |p, out| if let Some(t) = &p.table { out.counts(&[("insert", Some(t.inserts)), ("update", Some(t.updates)), ("delete", Some(t.deletes))]) }),
    counter("table_services_total", &["service"],
        "Compactions, clusterings, cleans, rollbacks and the like that have completed.",
        |p, out| p.table.iter().flat_map(|t| &t.services).for_each(|(service, count)| out.count(&[service], Some(*count)))),
    gauge("table_base_files", &[],
        "Live base files.",
        |p, out| out.count(&[], p.table.as_ref().map(|t| t.base_files))),
    gauge("table_small_files", &[],
        "Live base files that are under the writer's small file limit.",
        |p, out| out.count(&[], p.table.as_ref().map(|t| t.small_files))),
    gauge("table_file_bytes", &["kind"],
        "The size of the live base files, and of the log files that await compaction.",
        |p, out| if let Some(t) = &p.table { out.counts(&[("base", Some(t.base_bytes)), ("log", Some(t.log_bytes))]) }),
    gauge("table_files_partial", &[],
        "1 while the counts and sizes of live files are only lower bounds, as when older commits were archived before the first poll.",
        |p, out| out.count(&[], p.table.as_ref().map(|t| t.files_partial.into()))),
    gauge("table_write_amplification", &[],
        "Rows written for each one changed, over the last ten commits.",
        |p, out| out.value(&[], p.table.as_ref().and_then(|t| t.write_amplification))),
    gauge("table_commits_since_compaction", &[],
        "Deltacommits that no completed compaction covers.",
        |p, out| out.count(&[], p.table.as_ref().and_then(|t| t.commits_since_compaction))),
    gauge("table_pending_instants", &[],
        "Instants that are requested or inflight.",
        |p, out| out.count(&[], p.table.as_ref().and_then(|t| t.pending_instants))),
    gauge("table_forecast_buckets", &["kind"],
        "Update and insert buckets of the next upsert. Their sum is its parallelism.",
        |p, out| if let Some(f) = p.table.as_ref().and_then(|t| t.forecast.as_ref()) { out.counts(&[("update", Some(f.update_buckets)), ("insert", Some(f.insert_buckets))]) }),
]}

#[rustfmt::skip]
fn relations() -> Vec<Relation<HudiDetail>> { vec![
    relation("tables", "a Hudi table",
        "version INT, merge_on_read INT, commits INT, inserts INT, updates INT, deletes INT, bytes INT, files_partial INT, base_files INT, small_files INT, base_bytes INT, log_bytes INT, write_amplification REAL, commits_since_compaction INT, forecast_buckets INT",
        |p, row| if let Some(t) = &p.table {
            row(json!([t.version, t.merge_on_read, t.commits, t.inserts, t.updates, t.deletes, t.bytes, t.files_partial, t.base_files, t.small_files,
                t.base_bytes, t.log_bytes, t.write_amplification, t.commits_since_compaction, t.forecast.as_ref().map(|f| f.buckets)]));
        }),
    relation("partitions", "a partition of a table",
        "path TEXT, inserts INT, updates INT, deletes INT, pending_inserts INT, pending_updates INT, base_files INT, small_files INT, base_bytes INT, log_bytes INT",
        |p, row| for x in p.table.iter().flat_map(|t| &t.partitions) {
            row(json!([x.path, x.changes.inserts, x.changes.updates, x.changes.deletes, x.pending_inserts, x.pending_updates, x.base_files, x.small_files, x.base_bytes, x.log_bytes]));
        }),
    relation("file_groups", "one of a table's 1,000 most updated file groups",
        "path TEXT, file_id TEXT, inserts INT, updates INT, deletes INT, base_bytes INT, log_bytes INT",
        |p, row| for g in p.table.iter().flat_map(|t| &t.file_groups) {
            row(json!([g.partition, g.file_id, g.changes.inserts, g.changes.updates, g.changes.deletes, g.base_bytes, g.log_bytes]));
        }),
    relation("instants", "one of a table's 100 newest instants, or a pending one",
        "instant TEXT, action TEXT, state TEXT, operation TEXT, service INT, started TEXT, completed TEXT, seconds REAL, changes INT, files INT, bytes INT",
        |p, row| for i in p.table.iter().flat_map(|t| &t.instants) {
            row(json!([i.instant, i.action, i.state, i.operation, i.service, i.started, i.completed, i.seconds, i.changes, i.files, i.bytes]));
        }),
]}

fn table_facts(table: &TableView) -> Vec<Fact> {
    let kind = if table.merge_on_read { "merge-on-read" } else { "copy-on-write" };
    let services: String =
        table.services.iter().map(|(name, count)| format!(", {}", counted(*count, &plain(name)))).collect();
    let mut changes = [(table.inserts, "insert"), (table.updates, "update"), (table.deletes, "delete")]
        .map(|(n, noun)| counted(n, noun))
        .join(", ");
    changes.extend(table.write_amplification.map(|rows| format!("; {rows:.1} rows written for each change lately")));
    let floor = if table.files_partial { "at least " } else { "" };
    let mut files = format!(
        "{floor}{} ({}), {} small",
        counted(table.base_files, "base file"),
        bytes(table.base_bytes),
        grouped(table.small_files)
    );
    files.extend(
        table
            .commits_since_compaction
            .map(|n| format!("; {} of logs, {} since compaction", bytes(table.log_bytes), counted(n, "deltacommit"))),
    );
    let forecast = table.forecast.as_ref().map(|forecast| {
        let which = if forecast.basis == "inflight" { "the upsert under way" } else { "an upsert like the last write" };
        format!(
            "{which} runs as {}: {} of existing files, {} of them packed with inserts, and {} new",
            counted(forecast.buckets, "bucket"),
            grouped(forecast.update_buckets),
            grouped(forecast.packed_files),
            grouped(forecast.insert_buckets),
        )
    });
    let summary = format!("{kind}, version {}: {}{services}", table.version, counted(table.commits, "commit"));
    [("Table", summary), ("Changes", changes), ("Files", files)]
        .into_iter()
        .chain(forecast.map(|text| ("Forecast", text)))
        .collect()
}

fn partitions(table: &TableView) -> Table {
    let mut partitions: Vec<&PartitionView> = table.partitions.iter().collect();
    partitions.sort_by_key(|it| std::cmp::Reverse((it.small_files, it.changes.total())));
    let row = |it: &PartitionView| {
        let pending = it.pending_inserts.saturating_add(it.pending_updates);
        let figures =
            [it.changes.inserts, it.changes.updates, it.changes.deletes, pending, it.base_files, it.small_files];
        let name = if it.path.is_empty() { "(none)".to_owned() } else { plain(&it.path).into_owned() };
        [name].into_iter().chain(figures.map(grouped)).collect()
    };
    let rows = partitions.into_iter().map(row).collect();
    Table { headings: &["Partition", "Inserts>", "Updates>", "Deletes>", "Pending>", "Files>", "Small>"], rows }
}

fn instants(table: &TableView) -> Table {
    let row = |it: &InstantView| {
        let or_dash = |figure: Option<String>| figure.unwrap_or_else(|| "-".to_owned());
        vec![
            plain(&it.instant).into_owned(),
            plain(&it.action).into_owned(),
            plain(it.operation.as_deref().unwrap_or_default()).to_lowercase(),
            plain(&it.state).into_owned(),
            or_dash(it.changes.map(grouped)),
            or_dash(it.bytes.map(bytes)),
            or_unknown(it.seconds, seconds),
        ]
    };
    let rows = table.instants.iter().map(row).collect();
    Table { headings: &["Instant", "Action", "Operation", "State", "Changes>", "Written>", "Took>"], rows }
}
