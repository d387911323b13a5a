//! PowerSync's storage in Postgres.

use std::time::Duration;

use anyhow::Context;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio_postgres::error::SqlState;

use super::{MAX_TABLES, StoredRules, choose, unknown_schema};
use crate::net::postgres::{Dsn, Session};
use crate::powersync::patterns::TablePatterns;
use crate::powersync::sample::{Lock, RulesState, StorageSample};
use crate::tables::PgTables;

/// It names only the columns that the documented role may read. A lock lasts a minute from its last refresh.
const RULES: &str = "
    SELECT coalesce(json_agg(rules), '[]') FROM (
        SELECT id, state, slot_name, last_checkpoint, last_checkpoint_lsn, snapshot_lsn, last_fatal_error,
            extract(epoch FROM now() - greatest(last_checkpoint_ts, last_keepalive_ts)) AS quiet,
            extract(epoch FROM greatest(last_checkpoint_ts, last_keepalive_ts)) AS written,
            (SELECT ts < now() - interval '1 minute' FROM powersync.locks
                WHERE name = 'sync_rules_' || id || '_' || slot_name) AS is_lock_expired
        FROM powersync.sync_rules WHERE state IN ('ACTIVE', 'ERRORED', 'PROCESSING') LIMIT 100) AS rules";

#[derive(Deserialize)]
struct RulesRow {
    id: i64,
    state: RulesState,
    slot_name: Option<String>,
    last_checkpoint: Option<u64>,
    last_checkpoint_lsn: Option<String>,
    snapshot_lsn: Option<String>,
    last_fatal_error: Option<String>,
    quiet: Option<f64>,
    written: Option<f64>,
    is_lock_expired: Option<bool>,
}

impl RulesRow {
    fn stored(self) -> StoredRules {
        StoredRules {
            id: self.id,
            state: self.state,
            slot_name: self.slot_name,
            checkpoint_lsn: self.last_checkpoint_lsn,
            resume_lsn: self.snapshot_lsn,
            operations: self.last_checkpoint,
            quiet: self.quiet.and_then(|seconds| Duration::try_from_secs_f64(seconds.max(0.0)).ok()),
            written: self.written.map(|seconds| (seconds * 1000.0) as i64),
            lock: match self.is_lock_expired {
                Some(true) => Lock::Expired,
                Some(false) => Lock::Held,
                None => Lock::Released,
            },
            fatal_error: self.last_fatal_error,
        }
    }
}

pub struct PostgresStorage {
    pub dsn: Dsn,
    /// It is put back only after a poll that worked, so one that hangs is dropped.
    session: Option<Session>,
}

impl PostgresStorage {
    pub fn new(dsn: Dsn) -> PostgresStorage {
        PostgresStorage { dsn, session: None }
    }

    /// Its connection, for reading rows.
    pub fn lend(&mut self, timeout: Duration) -> PgTables {
        let mut server = PgTables::new(self.dsn.clone(), timeout);
        server.swap_session(&mut self.session);
        server
    }

    pub fn take_back(&mut self, mut server: PgTables) {
        server.swap_session(&mut self.session);
    }

    pub async fn read(&mut self) -> anyhow::Result<StorageSample> {
        let session = match self.session.take().filter(|session| !session.is_closed()) {
            Some(session) => session,
            None => Session::open(&self.dsn).await?,
        };
        let rows = match session.text(RULES).await {
            Err(error) if has_code(&error, &SqlState::UNDEFINED_COLUMN) => return Err(error.context(unknown_schema())),
            answer => serde_json::from_str::<Vec<RulesRow>>(&answer?).map_err(|_| unknown_schema())?,
        };
        let sample = choose(rows.into_iter().map(RulesRow::stored).collect())?;
        let tables = if_allowed(&session, &tables_query(sample.rules.id)).await?;
        let text: Option<String> = if_allowed(&session, &text_query(sample.rules.id)).await?;
        let progress = match &sample.deploying {
            Some(rules) => if_allowed(&session, &progress_query(rules.id)).await?,
            None => None,
        };
        self.session = Some(session);
        Ok(StorageSample { tables, patterns: text.as_deref().map(TablePatterns::of_rules), progress, ..sample })
    }
}

fn tables_query(rules: i64) -> String {
    format!(
        "SELECT coalesce(json_agg(tables), '[]') FROM (
            SELECT schema_name, table_name FROM powersync.source_tables WHERE group_id = {rules} LIMIT {}) AS tables",
        MAX_TABLES + 1
    )
}

fn text_query(rules: i64) -> String {
    format!("SELECT to_json(coalesce((SELECT content FROM powersync.sync_rules WHERE id = {rules}), ''))")
}

fn progress_query(rules: i64) -> String {
    format!(
        "SELECT to_json(progress) FROM (
            SELECT count(*) AS tables, count(*) FILTER (WHERE snapshot_done) AS tables_done,
                coalesce(sum(greatest(snapshot_replicated_count, 0)), 0) AS rows_read,
                coalesce(sum(greatest(snapshot_total_estimated_count, 0)), 0) AS rows_estimated
            FROM powersync.source_tables WHERE group_id = {rules}) AS progress"
    )
}

/// `None` if the role may not read those columns, or this release of PowerSync lacks them.
async fn if_allowed<T: DeserializeOwned>(session: &Session, query: &str) -> anyhow::Result<Option<T>> {
    match session.text(query).await {
        Err(error) if has_code(&error, &SqlState::INSUFFICIENT_PRIVILEGE) => Ok(None),
        Err(error) if has_code(&error, &SqlState::UNDEFINED_COLUMN) => Ok(None),
        answer => serde_json::from_str(&answer?).with_context(unknown_schema),
    }
}

fn has_code(error: &anyhow::Error, code: &SqlState) -> bool {
    error.downcast_ref::<tokio_postgres::Error>().and_then(tokio_postgres::Error::code) == Some(code)
}
