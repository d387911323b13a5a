//! The facts and tables that only some systems have, for the terminal and the page alike.

use lagline_core::view::{
    DataflowTotal, DataflowView, InstantView, OperatorTotal, PartitionView, PipelineView, PositionView, RecoveryView,
    SlotView, TableView,
};
use lagline_core::words::{bytes, counted, grouped, seconds};

use super::text::{Table, UNKNOWN};
use crate::util::terminal::plain;

/// Those without rows are not shown.
pub fn tables(view: &PipelineView) -> Vec<Table> {
    let mut tables = vec![slots(view)];
    tables.extend(view.dataflow.iter().flat_map(|dataflow| [dataflows(dataflow), operators(dataflow)]));
    tables.extend(view.table.iter().flat_map(|table| [partitions(table), instants(table)]));
    tables.extend(view.recovery.as_deref().map(positions));
    tables
}

/// Each has a label of ten letters at most.
pub fn facts(view: &PipelineView) -> Vec<(&'static str, String)> {
    view.table
        .as_deref()
        .map(table_facts)
        .into_iter()
        .chain(view.recovery.as_deref().map(recovery_facts))
        .flatten()
        .collect()
}

fn table_facts(table: &TableView) -> Vec<(&'static str, String)> {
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

fn recovery_facts(recovery: &RecoveryView) -> Vec<(&'static str, String)> {
    let resume = format!(
        "at epoch {}, as execution {}; {} so far",
        recovery.resume_epoch,
        recovery.next_execution,
        counted(recovery.restarts, "restart")
    );
    let mut frontiers: Vec<String> = recovery.frontiers.iter().take(16).map(u64::to_string).collect();
    frontiers.extend((recovery.frontiers.len() > frontiers.len()).then(|| "...".to_owned()));
    let mut facts = vec![("Resumes", resume)];
    facts.extend((!frontiers.is_empty()).then(|| ("Frontiers", format!("{}, by worker", frontiers.join(", ")))));
    facts.extend(recovery.durable_at.map(|time| ("Durable at", time.format("%F %T UTC"))));
    facts.extend(recovery.positions_partial.then(|| ("Positions", "only some are listed".to_owned())));
    let processed = recovery.records_read.zip(recovery.records_written);
    facts.extend(processed.map(|(read, written)| {
        ("Processed", format!("{} read, {} written, replays included", grouped(read), grouped(written)))
    }));
    facts
}

fn shown<T>(value: Option<T>, show: fn(T) -> String) -> String {
    value.map_or(UNKNOWN.to_owned(), show)
}

fn slots(view: &PipelineView) -> Table {
    let row = |slot: &SlotView| {
        let consumer = slot.active.map_or("", |active| if active { "connected" } else { "away" });
        let headroom = slot.safe_wal_bytes.map_or("-".to_owned(), |safe| bytes(safe.max(0).unsigned_abs()));
        vec![
            plain(&slot.name).into_owned(),
            slot.state.to_string(),
            consumer.to_owned(),
            shown(slot.lag_bytes, bytes),
            shown(slot.retained_bytes, bytes),
            headroom,
        ]
    };
    let rows = view.slots.iter().map(row).collect();
    Table { headings: &["Slot", "WAL", "Consumer", "Behind>", "Retained>", "Headroom>"], rows }
}

fn dataflows(view: &DataflowView) -> Table {
    let row = |dataflow: &DataflowTotal| {
        vec![
            format!("{} {}", dataflow.id, plain(dataflow.name.as_deref().unwrap_or_default())),
            grouped(dataflow.operators),
            grouped(dataflow.arrangements),
            shown(dataflow.records, grouped),
            shown(dataflow.batches, grouped),
            shown(dataflow.busy_seconds, seconds),
        ]
    };
    let rows = view.dataflows.iter().map(row).collect();
    Table { headings: &["Dataflow", "Operators>", "Arrangements>", "Records>", "Batches>", "Busy>"], rows }
}

fn operators(view: &DataflowView) -> Table {
    let row = |operator: &OperatorTotal| {
        let size = |size| if operator.arranges { shown(size, grouped) } else { "-".to_owned() };
        vec![
            plain(&operator.name).into_owned(),
            operator.id.to_string(),
            operator.dataflow.to_string(),
            size(operator.records),
            size(operator.batches),
            shown(operator.self_seconds, seconds),
        ]
    };
    let rows = view.top_operators.iter().map(row).collect();
    Table {
        headings: &["Largest and busiest operators", "Id>", "Dataflow>", "Records>", "Batches>", "Own time>"],
        rows,
    }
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
            shown(it.seconds, seconds),
        ]
    };
    let rows = table.instants.iter().map(row).collect();
    Table { headings: &["Instant", "Action", "Operation", "State", "Changes>", "Written>", "Took>"], rows }
}

fn positions(recovery: &RecoveryView) -> Table {
    let row = |it: &PositionView| {
        vec![plain(&it.step).into_owned(), plain(&it.key).into_owned(), shown(it.position, |at| at.to_string())]
    };
    Table { headings: &["Step", "Partition", "Resumes at>"], rows: recovery.positions.iter().map(row).collect() }
}
