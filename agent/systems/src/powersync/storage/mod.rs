//! Reads how far PowerSync has got from its storage.

mod mongo;
mod postgres;

use std::time::Duration;

use anyhow::Context;
use lagline_core::{Cause, ErrorClass, powersync_cause};

pub use self::mongo::{MongoStorage, source_tables};
pub use self::postgres::PostgresStorage;
use super::config::Server;
use super::sample::{Lock, Lsn, RulesState, StorageSample, SyncRules};
use crate::polling::PollError;

/// With more watched tables than this, they count as unknown.
const MAX_TABLES: usize = 10_000;

pub enum StorageReader {
    Mongo(Box<MongoStorage>),
    Postgres(Box<PostgresStorage>),
}

impl StorageReader {
    pub fn new(server: Server) -> anyhow::Result<StorageReader> {
        Ok(match server {
            Server::Mongo(client) => StorageReader::Mongo(Box::new(MongoStorage::new(*client)?)),
            Server::Postgres(dsn) => StorageReader::Postgres(Box::new(PostgresStorage::new(*dsn))),
            Server::MySql(_) => {
                anyhow::bail!("PowerSync's storage is MongoDB or Postgres; MySQL can only be its source")
            }
        })
    }

    pub async fn read(&mut self) -> anyhow::Result<StorageSample> {
        let mut sample = match self {
            StorageReader::Mongo(storage) => storage.read().await.map_err(super::mongo::explain)?,
            StorageReader::Postgres(storage) => storage.read().await?,
        };
        sample.tables.take_if(|tables| tables.len() > MAX_TABLES);
        if let Some(tables) = &mut sample.tables {
            tables.sort();
            tables.dedup();
        }
        Ok(sample)
    }
}

/// A row of `sync_rules`, in the terms that both storages share.
struct StoredRules {
    id: i64,
    state: RulesState,
    slot_name: Option<String>,
    checkpoint_lsn: Option<String>,
    resume_lsn: Option<String>,
    operations: Option<u64>,
    quiet: Option<Duration>,
    written: Option<i64>,
    lock: Lock,
    fatal_error: Option<String>,
}

impl StoredRules {
    fn parse(self) -> anyhow::Result<SyncRules> {
        let position = |text: Option<String>| -> anyhow::Result<Option<Lsn>> {
            let unknown = || PollError::new(ErrorClass::Config, "its checkpoint has a form that lagline does not know");
            Ok(text.map(|text| Lsn::parse(&text).with_context(unknown)).transpose()?.filter(|lsn| !lsn.is_zero()))
        };
        let is_at_change = self.checkpoint_lsn.as_deref().is_some_and(Lsn::is_of_change);
        let server = self.checkpoint_lsn.as_deref().and_then(Lsn::mysql_server).map(str::to_owned);
        let checkpoint = position(self.checkpoint_lsn)?;
        let error = self.fatal_error.as_deref().map(powersync_cause);
        Ok(SyncRules {
            id: self.id,
            state: self.state,
            slot: self.slot_name,
            checkpoint,
            is_at_change,
            server,
            resume: position(self.resume_lsn)?.max(checkpoint),
            operations: self.operations,
            quiet: self.quiet,
            written: self.written,
            lock: self.lock,
            was_shut_down: error.as_ref().is_some_and(Cause::is_shutdown),
            fatal_error: error.filter(|error| !error.is_shutdown()),
        })
    }
}

/// The rules that clients are served from, or else the first ones that are being deployed. It has no tables yet.
fn choose(mut all: Vec<StoredRules>) -> anyhow::Result<StorageSample> {
    all.sort_by_key(|rules| (rules.state, std::cmp::Reverse(rules.id)));
    let mut all = all.into_iter();
    let none = || PollError::new(ErrorClass::Missing, "it holds no sync rules; check the database's name in the URI");
    let rules = all.next().with_context(none)?.parse()?;
    let newer = all.find(|other| other.state == RulesState::Processing && other.id > rules.id);
    let first = (rules.state == RulesState::Processing).then(|| rules.clone());
    let deploying = newer.map(StoredRules::parse).transpose()?.or(first);
    Ok(StorageSample { rules, deploying, progress: None, patterns: None, tables: None })
}

pub fn unknown_schema() -> PollError {
    PollError::new(ErrorClass::Config, "it has a schema that lagline does not know")
}
