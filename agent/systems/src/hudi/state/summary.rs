//! The report's picture of a table.

use std::cmp::Reverse;

use super::instant::Instant;
use super::timeline::Stamp;
use super::view::{FileGroupView, InstantView, PartitionView, TableView};
use super::{TableState, forecast};

const MAX_FILE_GROUPS: usize = 1000;
const MAX_INSTANTS: usize = 100;
/// Write amplification is taken over so many of the newest writes.
const RECENT_WRITES: usize = 10;

pub(super) fn view(table: &TableState) -> TableView {
    let (totals, partitions) = (&table.totals, partitions(table));
    let sum = |count: fn(&PartitionView) -> u64| partitions.iter().map(count).fold(0, u64::saturating_add);
    let (rows, changes) = recent_rows_and_changes(table);
    // Pending instants are listed however old they are.
    let shown = table.instants.iter().rev().enumerate().filter(|(age, (_, it))| *age < MAX_INSTANTS || it.is_pending());
    TableView {
        version: table.version,
        merge_on_read: table.merge_on_read,
        utc_offset_seconds: table.offset,
        commits: totals.commits,
        inserts: totals.changes.inserts,
        updates: totals.changes.updates,
        deletes: totals.changes.deletes,
        bytes: totals.bytes,
        services: totals.services.clone(),
        files_partial: table.files.partial
            || !table.is_whole()
            || table.unreadable().any(|(_, it, _)| it.action.writes_files()),
        base_files: sum(|it| it.base_files),
        small_files: sum(|it| it.small_files),
        base_bytes: sum(|it| it.base_bytes),
        log_bytes: sum(|it| it.log_bytes),
        write_amplification: (changes > 0).then(|| rows as f64 / changes as f64),
        commits_since_compaction: table.merge_on_read.then_some(totals.uncompacted),
        pending_instants: Some(table.instants.values().filter(|it| it.is_pending()).count() as u64),
        instants: shown.take(2 * MAX_INSTANTS).map(|(_, (id, it))| instant(*id, it)).collect(),
        forecast: forecast::next_upsert(table),
        file_groups: busiest_groups(table),
        partitions,
    }
}

pub(super) fn recent_rows_and_changes(table: &TableState) -> (u64, u64) {
    let writes =
        table.instants.values().rev().filter(|it| it.ingests()).filter_map(|it| it.written).take(RECENT_WRITES);
    writes
        .fold((0, 0), |(rows, changes), it| (rows.saturating_add(it.rows), changes.saturating_add(it.changes.total())))
}

/// By path. A partition that only a pending write names is among them.
fn partitions(table: &TableState) -> Vec<PartitionView> {
    let mut views = Vec::new();
    for (path, partition) in table.files.partitions() {
        let view = views.push_mut(PartitionView {
            path: path.clone(),
            changes: partition.changes,
            ..PartitionView::default()
        });
        for (_, group) in table.files.groups(path) {
            view.base_files += u64::from(group.base_bytes > 0);
            view.small_files += u64::from(group.is_small(table.settings.small_below()));
            view.base_bytes = view.base_bytes.saturating_add(group.base_bytes);
            view.log_bytes = view.log_bytes.saturating_add(group.log_bytes);
        }
    }
    let mut new = std::collections::BTreeMap::new();
    for (path, workload) in table.instants.values().filter_map(|it| it.profile.as_ref()).flat_map(|profile| &profile.0)
    {
        let view = match views.binary_search_by(|view| (*view.path).cmp(path)) {
            Ok(index) => &mut views[index],
            Err(_) => new
                .entry(path)
                .or_insert_with(|| PartitionView { path: path.as_str().into(), ..PartitionView::default() }),
        };
        view.pending_inserts = view.pending_inserts.saturating_add(workload.inserts);
        view.pending_updates = view.pending_updates.saturating_add(workload.updates);
    }
    views.extend(new.into_values());
    views.sort_by(|a, b| a.path.cmp(&b.path));
    views
}

/// Those with the most updates and deletes, which is what makes a file be rewritten.
fn busiest_groups(table: &TableState) -> Vec<FileGroupView> {
    let mut groups = Vec::new();
    let prune = |groups: &mut Vec<(_, _, &super::files::Group)>| {
        groups.sort_by_key(|(_, _, it)| {
            Reverse((it.changes.updates.saturating_add(it.changes.deletes), it.changes.inserts))
        });
        groups.truncate(MAX_FILE_GROUPS);
    };
    for (path, _) in table.files.partitions() {
        for (file_id, group) in table.files.groups(path) {
            groups.push((path, file_id, group));
            if groups.len() == 4 * MAX_FILE_GROUPS {
                prune(&mut groups);
            }
        }
    }
    prune(&mut groups);
    let views = groups.into_iter().map(|(path, file_id, group)| FileGroupView {
        partition: path.clone(),
        file_id: file_id.to_owned(),
        changes: group.changes,
        base_bytes: group.base_bytes,
        log_bytes: group.log_bytes,
    });
    views.collect()
}

fn instant(id: Stamp, instant: &Instant) -> InstantView {
    let written = instant.written;
    InstantView {
        instant: id.to_string(),
        action: instant.action.to_string(),
        state: instant.stage.to_string(),
        operation: instant.operation.clone(),
        service: !instant.ingests(),
        started: instant.times.started,
        completed: instant.times.completed,
        seconds: instant.times.duration.map(|time| time.as_secs_f64()),
        changes: written
            .map(|it| it.changes.total())
            .or(instant.profile.as_ref().map(|_| instant.planned_records()))
            .filter(|_| instant.ingests()),
        files: written.map(|it| it.files),
        bytes: written.map(|it| it.bytes),
    }
}
