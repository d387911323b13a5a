//! What a subscriber shows of its subscriptions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The first release that counts a subscription's errors.
pub const FIRST_VERSION: u32 = 150_000;

/// The connection string is left alone, since it holds a password. Tables can be seen only from their own database,
/// and those that are not ready come first. All ages are by the server's one clock. Release 19 has another name for
/// the count of failed copies, and a worker for sequences.
pub const QUERY: &str = "
    SELECT coalesce(json_agg(json_build_object(
        'name', s.subname,
        'database', d.datname,
        'slot', s.subslotname,
        'enabled', s.subenabled,
        'is_skipping', s.subskiplsn <> '0/0',
        'settings', hashtext(row(
            s.subname, s.subowner, s.subenabled, s.subskiplsn, s.subbinary, s.substream, s.subtwophasestate,
            s.subdisableonerr, s.subslotname, s.subsynccommit, s.subpublications)::text),
        'catalog_updates', pg_stat_get_tuples_updated('pg_subscription'::regclass),
        'disables_on_error', s.subdisableonerr,
        'apply_errors', coalesce(t.apply_error_count, 0),
        'sync_errors', coalesce(to_jsonb(t) ->> 'sync_table_error_count', to_jsonb(t) ->> 'sync_error_count', '0')::bigint,
        'conflicts', (SELECT coalesce(json_object_agg(substr(key, 7), value), '{}') FROM jsonb_each(to_jsonb(t)) WHERE key LIKE 'confl\\_%'),
        'pings', current_setting('wal_receiver_timeout') <> '0',
        'worker', (
            SELECT json_build_object(
                'pid', w.pid,
                'received', w.received_lsn - '0/0',
                'is_in_transaction', EXISTS (
                    SELECT FROM pg_stat_activity a WHERE a.pid = w.pid AND coalesce(a.backend_xid, a.backend_xmin) IS NOT NULL),
                'silence', extract(epoch FROM clock_timestamp() - w.last_msg_receipt_time))
            FROM pg_stat_subscription w
            WHERE w.subid = s.oid AND w.pid IS NOT NULL AND w.relid IS NULL AND to_jsonb(w) ->> 'leader_pid' IS NULL
                AND coalesce(to_jsonb(w) ->> 'worker_type', 'apply') = 'apply'
            ORDER BY w.received_lsn DESC NULLS LAST LIMIT 1),
        'is_applying_stream', EXISTS (
            SELECT FROM pg_stat_subscription w JOIN pg_stat_activity a USING (pid)
            WHERE w.subid = s.oid AND w.relid IS NULL AND a.backend_xid IS NOT NULL AND a.state = 'active'
                AND coalesce(a.wait_event_type, '') NOT IN ('Activity', 'Client', 'IPC', 'Lock')
                AND s.substream::text NOT LIKE 'f%'),
        'lock_wait', (
            SELECT extract(epoch FROM clock_timestamp() - min(l.waitstart))
            FROM pg_stat_subscription w JOIN pg_locks l USING (pid)
            WHERE w.subid = s.oid AND NOT l.granted AND l.locktype <> 'applytransaction'),
        'copied_rows', (
            SELECT sum(c.tuples_processed) FROM pg_stat_subscription w JOIN pg_stat_progress_copy c USING (pid)
            WHERE w.subid = s.oid),
        'table_count', CASE WHEN d.datname = current_database() THEN (SELECT count(*) FROM pg_subscription_rel WHERE srsubid = s.oid) END,
        'tables', (
            SELECT coalesce(json_agg(listed), '[]') FROM (
                SELECT n.nspname || '.' || c.relname AS name, r.srsubstate AS state,
                    (SELECT sum(p.tuples_processed) FROM pg_stat_progress_copy p WHERE p.relid = c.oid AND p.datid = d.oid) AS copied_rows
                FROM pg_subscription_rel r JOIN pg_class c ON c.oid = r.srrelid JOIN pg_namespace n ON n.oid = c.relnamespace
                WHERE r.srsubid = s.oid ORDER BY r.srsubstate = 'r', r.srsubstate <> 'd', 1 LIMIT 1000) AS listed))), '[]')
    FROM pg_subscription s JOIN pg_database d ON d.oid = s.subdbid LEFT JOIN pg_stat_subscription_stats t ON t.subid = s.oid";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SubscriptionSample {
    pub name: String,
    pub database: String,
    /// On the publisher.
    pub slot: Option<String>,
    pub enabled: bool,
    /// It has been told to skip a transaction, and has yet to do so.
    pub is_skipping: bool,
    /// A hash of those that any role may read.
    pub settings: i64,
    /// Of the rows of all the server's subscriptions.
    pub catalog_updates: u64,
    /// How many of those since the poll before have changed no setting. A count can come one poll after its change.
    pub unexplained_updates: i64,
    pub disables_on_error: bool,
    pub apply_errors: u64,
    pub sync_errors: u64,
    /// By kind, such as `insert_exists`. They are counted from release 18 on.
    pub conflicts: BTreeMap<String, u64>,
    /// Its worker asks an idle publisher for a sign of life.
    pub pings: bool,
    pub worker: Option<WorkerSample>,
    /// A worker is busy with a transaction that may have been streamed ahead, so that it takes no messages for it.
    pub is_applying_stream: bool,
    /// The seconds for which one of its workers has waited for a lock.
    pub lock_wait: Option<f64>,
    /// By the copies that are under way.
    pub copied_rows: Option<u64>,
    /// `None` for a subscription of another database.
    pub table_count: Option<u64>,
    /// Each poll states them, so they are not saved.
    #[serde(skip_serializing)]
    pub tables: Vec<TableSample>,
}

impl SubscriptionSample {
    /// Updates and deletes that found no row. The worker only logs them, and goes on.
    pub fn discarded_changes(&self) -> u64 {
        let kinds = ["update_missing", "update_deleted", "delete_missing"];
        kinds.iter().filter_map(|kind| self.conflicts.get(*kind)).copied().fold(0, u64::saturating_add)
    }

    /// What tells it from `all` of its server's, since each database can have one of its name.
    pub fn key(&self, all: &[SubscriptionSample]) -> String {
        let is_shared = all.iter().filter(|other| other.name == self.name).count() > 1;
        if is_shared { format!("{} in {}", self.name, self.database) } else { self.name.clone() }
    }
}

/// The name in a [key](SubscriptionSample::key).
pub fn name_in(key: &str) -> &str {
    key.split_once(" in ").map_or(key, |(name, _)| name)
}

/// The worker that applies changes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkerSample {
    pub pid: u32,
    pub received: Option<u64>,
    pub is_in_transaction: bool,
    /// The seconds since it last took a message from the publisher.
    pub silence: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableSample {
    pub name: String,
    pub state: CopyState,
    pub copied_rows: Option<u64>,
}

/// `srsubstate`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CopyState {
    #[serde(alias = "i")]
    Waiting,
    #[serde(alias = "d")]
    Copying,
    #[serde(alias = "f", alias = "s")]
    Copied,
    #[serde(alias = "r")]
    Ready,
    #[serde(other)]
    Unknown,
}
