//! PowerSync's storage in MongoDB, up to storage version 3.

use std::time::Duration;

use anyhow::{Context, ensure};
use futures_util::TryStreamExt;
use lagline_core::ErrorClass;
use mongodb::Database;
use mongodb::bson::{DateTime, Document, deserialize_from_document, doc};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{MAX_TABLES, StoredRules, choose, unknown_schema};
use crate::polling::PollError;
use crate::powersync::mongo::{MongoClient, UNAUTHORIZED, code};
use crate::powersync::patterns::TablePatterns;
use crate::powersync::sample::{Lock, RulesState, SnapshotProgress, StorageSample};

/// From this version on, the checkpoint is in `sync_configs`, and each stream has a collection of its tables.
const NEWEST_VERSION: i64 = 3;
/// PowerSync keeps one or two in these states.
const MAX_RULES: i64 = 100;

#[derive(Deserialize)]
struct RulesDocument {
    #[serde(rename = "_id")]
    id: i64,
    state: RulesState,
    storage_version: Option<i64>,
    slot_name: Option<String>,
    last_checkpoint: Option<u64>,
    last_checkpoint_lsn: Option<String>,
    sync_configs: Option<Vec<ConfigDocument>>,
    snapshot_lsn: Option<String>,
    resume_lsn: Option<String>,
    last_checkpoint_ts: Option<DateTime>,
    last_keepalive_ts: Option<DateTime>,
    last_fatal_error: Option<String>,
    lock: Option<LockDocument>,
    now: DateTime,
}

#[derive(Deserialize)]
struct ConfigDocument {
    state: String,
    last_checkpoint: Option<u64>,
    last_checkpoint_lsn: Option<String>,
}

#[derive(Deserialize)]
struct LockDocument {
    expires_at: DateTime,
}

#[derive(Deserialize)]
struct TextDocument {
    content: Option<String>,
}

#[derive(Deserialize)]
struct TableDocument {
    snapshot_done: Option<bool>,
    snapshot_status: Option<SnapshotStatus>,
}

/// JavaScript writes a large count as a double, and an unknown one as -1.
#[derive(Default, Deserialize)]
struct SnapshotStatus {
    replicated_count: Option<f64>,
    total_estimated_count: Option<f64>,
}

impl RulesDocument {
    fn read(document: Document) -> anyhow::Result<RulesDocument> {
        let is_plain = document.contains_key("last_checkpoint_lsn");
        // The decoder's message can quote a value.
        let rules: RulesDocument = deserialize_from_document(document).map_err(|_| unknown_schema())?;
        let version = rules.storage_version.unwrap_or(1);
        let newer = format!("its storage version is {version}, and lagline knows those up to {NEWEST_VERSION}");
        ensure!(version <= NEWEST_VERSION, PollError::new(ErrorClass::Config, newer));
        ensure!(is_plain || rules.sync_configs.is_some() || rules.state == RulesState::Processing, unknown_schema());
        Ok(rules)
    }

    fn stored(self) -> StoredRules {
        let state = self.state.to_string();
        let config = self.sync_configs.into_iter().flatten().rfind(|config| config.state == state);
        let (operations, checkpoint_lsn) = match config {
            Some(config) => (config.last_checkpoint, config.last_checkpoint_lsn),
            None => (self.last_checkpoint, self.last_checkpoint_lsn),
        };
        let written = self.last_checkpoint_ts.max(self.last_keepalive_ts);
        StoredRules {
            id: self.id,
            state: self.state,
            slot_name: self.slot_name,
            checkpoint_lsn,
            resume_lsn: self.resume_lsn.or(self.snapshot_lsn),
            operations,
            quiet: written.map(|written| self.now.saturating_duration_since(written)),
            written: written.map(DateTime::timestamp_millis),
            lock: match self.lock {
                Some(lock) if lock.expires_at < self.now => Lock::Expired,
                Some(_) => Lock::Held,
                None => Lock::Released,
            },
            fatal_error: self.last_fatal_error,
        }
    }
}

pub struct MongoStorage {
    pub client: MongoClient,
    pub database: String,
}

impl MongoStorage {
    pub fn new(client: MongoClient) -> anyhow::Result<MongoStorage> {
        let database = client.database_name().context("the URI names no database, as in mongodb://HOST/powersync")?;
        Ok(MongoStorage { database: database.to_owned(), client })
    }

    /// With the longest that a query of it may take.
    pub async fn database(&mut self) -> anyhow::Result<(Database, Duration)> {
        Ok((self.client.client().await?.database(&self.database), self.client.time_limit()))
    }

    pub async fn read(&mut self) -> anyhow::Result<StorageSample> {
        let (database, limit) = self.database().await?;
        let documents = rules(&database, limit).await?;
        let version_3: Vec<i64> =
            documents.iter().filter(|rules| rules.sync_configs.is_some()).map(|rules| rules.id).collect();
        let sample = choose(documents.into_iter().map(RulesDocument::stored).collect())?;
        let tables_of = |id: i64| source_tables(id, version_3.contains(&id));
        let id = sample.rules.id;
        let tables = if_allowed(&database, tables_of(id), doc! {"schema_name": 1, "table_name": 1}, limit).await?;
        let text = match version_3.contains(&id) {
            true => ("sync_config".to_owned(), doc! {"replication_stream_id": id}),
            false => ("sync_rules".to_owned(), doc! {"_id": id}),
        };
        let texts: Option<Vec<TextDocument>> = if_allowed(&database, text, doc! {"content": 1}, limit).await?;
        let texts: Option<Vec<String>> = texts.map(|texts| texts.into_iter().filter_map(|it| it.content).collect());
        let patterns = texts.map(|texts| TablePatterns::of_rules(&texts.join("\n")));
        let counts = doc! {
            "snapshot_done": 1, "snapshot_status.replicated_count": 1, "snapshot_status.total_estimated_count": 1,
        };
        let progress = match &sample.deploying {
            Some(rules) => if_allowed(&database, tables_of(rules.id), counts, limit).await?.map(progress),
            None => None,
        };
        Ok(StorageSample { tables, patterns, progress, ..sample })
    }
}

/// The collection that lists the tables of these sync rules, and the filter that finds them there.
pub fn source_tables(rules: i64, is_version_3: bool) -> (String, Document) {
    match is_version_3 {
        true => (format!("source_table_{rules}"), doc! {}),
        false => ("source_tables".to_owned(), doc! {"group_id": rules}),
    }
}

fn progress(tables: Vec<TableDocument>) -> SnapshotProgress {
    let all = tables.len() as u64;
    let unfinished = tables.into_iter().filter(|table| table.snapshot_done == Some(false));
    let left: Vec<SnapshotStatus> = unfinished.map(|table| table.snapshot_status.unwrap_or_default()).collect();
    let sum =
        |count: fn(&SnapshotStatus) -> Option<f64>| left.iter().filter_map(count).map(|n| n.max(0.0)).sum::<f64>();
    SnapshotProgress {
        tables: all,
        tables_done: all - left.len() as u64,
        rows_read: sum(|status| status.replicated_count) as u64,
        rows_estimated: sum(|status| status.total_estimated_count) as u64,
    }
}

async fn rules(database: &Database, limit: Duration) -> anyhow::Result<Vec<RulesDocument>> {
    let projection = doc! {
        "state": 1, "storage_version": 1, "slot_name": 1, "last_checkpoint": 1, "last_checkpoint_lsn": 1,
        "sync_configs": 1, "snapshot_lsn": 1, "resume_lsn": 1, "last_checkpoint_ts": 1, "last_keepalive_ts": 1,
        "last_fatal_error": 1, "lock": 1, "now": "$$NOW",
    };
    let collection = database.collection::<Document>("sync_rules");
    let in_use = doc! {"state": {"$in": ["ACTIVE", "ERRORED", "PROCESSING"]}};
    let found = collection.find(in_use).projection(projection).limit(MAX_RULES).max_time(limit).await?;
    found.try_collect::<Vec<_>>().await?.into_iter().map(RulesDocument::read).collect()
}

/// `None` if the role may not read that collection.
async fn if_allowed<T: DeserializeOwned + Send + Sync>(
    database: &Database,
    (collection, filter): (String, Document),
    fields: Document,
    limit: Duration,
) -> mongodb::error::Result<Option<Vec<T>>> {
    let collection = database.collection::<T>(&collection);
    match collection.find(filter).projection(fields).limit(MAX_TABLES as i64 + 1).max_time(limit).await {
        Err(error) if code(&error) == Some(UNAUTHORIZED) => Ok(None),
        found => found?.try_collect().await.map(Some),
    }
}
