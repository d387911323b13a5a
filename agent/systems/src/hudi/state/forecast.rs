//! How Hudi's UpsertPartitioner would split a workload into buckets, given the table's present files. Each bucket is
//! one task, so their number is the write's parallelism.

use super::TableState;
use super::instant::{Instant, PartitionLoad, Profile, group_hash};
use super::timeline::{Action, Stamp};
use super::view::{Forecast, PackedFile, PartitionForecast};

/// Totals cover everything. The lists stop here.
const MAX_LISTED: usize = 100;
/// Writers of this table version and later estimate and round differently.
const NEWER_WRITER: u32 = 8;
const POOLED_COMMITS: usize = 5;

/// For the upsert that is under way, or else for one like the last.
pub(super) fn next_upsert(table: &TableState) -> Option<Forecast> {
    let inflight = table.instants.iter().rev().filter(|(_, instant)| instant.action != Action::Replace);
    let inflight = inflight.filter_map(|(id, instant)| Some((*id, instant.profile.as_ref()?, "inflight")));
    let last = table.last_write.iter().map(|(id, profile)| (*id, profile, "last_commit"));
    // A write that is older than the last to complete has most likely failed.
    let (instant, profile, basis): (Stamp, &Profile, &str) = inflight.chain(last).max_by_key(|(id, ..)| *id)?;
    let record_bytes = record_bytes(table);
    let mut partitions: Vec<PartitionForecast> =
        profile.0.iter().map(|(path, workload)| partition(table, path, workload, record_bytes)).collect();
    let total = |count: fn(&PartitionForecast) -> u64| partitions.iter().map(count).fold(0, u64::saturating_add);
    let (update_buckets, insert_buckets) = (total(|it| it.update_buckets), total(|it| it.insert_buckets));
    let packed_files = total(|it| it.packed.len() as u64);
    partitions.sort_by_key(|it| std::cmp::Reverse(it.update_buckets.saturating_add(it.insert_buckets)));
    partitions.truncate(MAX_LISTED);
    partitions.iter_mut().for_each(|partition| partition.packed.truncate(MAX_LISTED));
    Some(Forecast {
        basis: basis.to_owned(),
        instant: instant.to_string(),
        record_bytes,
        buckets: update_buckets.saturating_add(insert_buckets),
        update_buckets,
        insert_buckets,
        packed_files,
        partitions,
    })
}

/// Only a commit that is larger than a small file says much about a record's size.
fn record_bytes(table: &TableState) -> u64 {
    let is_commit = |instant: &&Instant| !matches!(instant.action, Action::Replace | Action::Clustering);
    let commits = table.instants.values().rev().filter(is_commit).filter_map(|instant| instant.written);
    let is_large = |bytes: u64, rows: u64| bytes > table.settings.small_file_bytes && rows > 0;
    let estimate = if table.version < NEWER_WRITER {
        commits.filter(|it| is_large(it.bytes, it.rows)).map(|it| it.bytes.div_ceil(it.rows)).next()
    } else {
        let large = commits.take(POOLED_COMMITS).filter(|it| is_large(it.base_bytes, it.base_rows));
        let (bytes, rows) = large
            .fold((0_u64, 0_u64), |sum, it| (sum.0.saturating_add(it.base_bytes), sum.1.saturating_add(it.base_rows)));
        bytes.checked_div(rows)
    };
    estimate.unwrap_or(table.settings.record_bytes).max(1)
}

fn partition(table: &TableState, path: &str, workload: &PartitionLoad, record_bytes: u64) -> PartitionForecast {
    let settings = table.settings;
    let (mut left, mut update_buckets, mut packed) = (workload.inserts, workload.updated.len() as u64, Vec::new());
    for (file_id, bytes) in small_files(table, path) {
        let inserts = (settings.max_file_bytes.saturating_sub(bytes) / record_bytes).min(left);
        if inserts > 0 {
            left -= inserts;
            update_buckets += u64::from(workload.updated.binary_search(&group_hash(file_id)).is_err());
            packed.push(PackedFile { file_id: file_id.to_owned(), inserts });
        }
    }
    let full_bucket = match settings.auto_split {
        false => settings.split_records,
        true if table.version < NEWER_WRITER => settings.max_file_bytes / record_bytes,
        true => settings.max_file_bytes.div_ceil(record_bytes),
    };
    let records_per_bucket = full_bucket.max(1);
    let insert_buckets = left.div_ceil(records_per_bucket);
    PartitionForecast {
        path: path.to_owned(),
        inserts: workload.inserts,
        updates: workload.updates,
        update_buckets,
        packed,
        insert_buckets,
        records_per_bucket,
        records_in_last_bucket: left - insert_buckets.saturating_sub(1) * records_per_bucket,
    }
}

/// The files that inserts may be packed into, with their sizes.
fn small_files<'t>(table: &'t TableState, path: &str) -> Vec<(&'t str, u64)> {
    let holders: Vec<&Instant> = table.instants.values().filter(|instant| !instant.holds.is_empty()).collect();
    let is_free = |file_id: &str| holders.iter().all(|instant| !instant.holds.contains(&group_hash(file_id)));
    let groups = table.files.groups(path).filter(|(file_id, group)| {
        group.is_small(table.settings.small_file_bytes) && group.log_bytes == 0 && is_free(file_id)
    });
    let mut files: Vec<(&str, u64)> = groups.map(|(file_id, group)| (file_id, group.base_bytes)).collect();
    if table.merge_on_read {
        files.sort_by_key(|(_, bytes)| *bytes);
        files.truncate(table.settings.merge_candidates);
    }
    files
}
