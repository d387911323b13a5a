//! PowerSync's storage as the destination of a comparison. It keeps a record of each source row, under an id that is
//! made from the row's key, so it tells which rows PowerSync has seen. It does not tell what is in their buckets.

mod collections;
mod documents;
mod identity;
mod mongo;
mod postgres;

use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use lagline_core::ErrorClass;
use lagline_core::compare::{Key, Row, Selection, Wanted};
use mongodb::bson::Bson;

pub use self::collections::Collections;
pub use self::documents::show_id;
use self::identity::Identity;
use super::config::Server;
use super::sample::Lsn;
use super::storage::StorageReader;
use crate::polling::PollError;
use crate::tables::{Column, Position, Shape, Store, TableName, TableRead};

/// The bytes of a BSON document with no members, which stands for a row that is not kept.
const EMPTY_DOCUMENT: usize = 5;

pub struct Records {
    storage: StorageReader,
    timeout: Duration,
}

/// A source table, as the sync rules that clients are served from have registered it.
struct StoredTable {
    /// Where its records are, in a form that only its own storage reads.
    place: String,
    /// The columns of its replica identity, in the order in which they make an id.
    identity: Vec<String>,
    is_copied: bool,
}

struct Record {
    id: Bson,
    /// The row in BSON, if PowerSync needs to keep it, and it was asked for.
    data: Option<Vec<u8>>,
    version: String,
}

enum Ids<'a> {
    After(Option<Bson>, usize),
    These(&'a [Bson]),
}

type TakeRecord<'a> = dyn FnMut(Record) -> anyhow::Result<()> + Send + 'a;

impl Records {
    pub fn new(uri: &str, timeout: Duration) -> anyhow::Result<Records> {
        Ok(Records { storage: StorageReader::new(Server::at(uri, timeout * 2)?)?, timeout })
    }

    async fn read(&mut self, place: &str, ids: Ids<'_>, take: &mut TakeRecord<'_>) -> anyhow::Result<()> {
        match &mut self.storage {
            StorageReader::Mongo(storage) => {
                mongo::records(storage, place, ids, take).await.map_err(documents::explain)
            }
            StorageReader::Postgres(storage) => postgres::records(storage, self.timeout, place, ids, take).await,
        }
    }
}

#[async_trait]
impl Store for Records {
    async fn tables(&mut self) -> anyhow::Result<Vec<TableName>> {
        let denied = || PollError::new(ErrorClass::Denied, "lagline's role may not read its source tables");
        let tables = self.storage.read().await?.tables.with_context(denied)?;
        Ok(tables.iter().map(|table| TableName::new(&table.schema_name, &table.table_name)).collect())
    }

    async fn describe(&mut self, table: &TableName, source: Option<&Shape>) -> anyhow::Result<Option<Shape>> {
        let rules = self.storage.read().await?.rules.id;
        let found = match &mut self.storage {
            StorageReader::Mongo(storage) => mongo::table(storage, rules, table).await.map_err(documents::explain)?,
            StorageReader::Postgres(storage) => postgres::table(storage, self.timeout, rules, table).await?,
        };
        let (Some(stored), Some(source)) = (found, source) else { return Ok(None) };
        anyhow::ensure!(stored.is_copied, PollError::new(ErrorClass::Unknown, "PowerSync is still copying it"));
        let columns = Identity::columns(&stored.identity, source)?;
        let mut lacks_data = false;
        let mut look = |record: Record| {
            lacks_data = record.data.is_none();
            Ok(())
        };
        self.read(&stored.place, Ids::After(None, 1), &mut look).await?;
        Ok(Some(Shape {
            from: stored.place,
            hides_keys: lacks_data && !Identity::is_document_id(&columns),
            has_only_keys: true,
            columns: columns
                .into_iter()
                .map(|column| Column { order: Some("powersync".to_owned()), ..column })
                .collect(),
            ..Shape::default()
        }))
    }

    async fn rows(&mut self, read: &TableRead, rows: Selection<'_>, wanted: Wanted) -> anyhow::Result<Vec<Row>> {
        let (identity, mut reader, mut found) = (Identity(read), read.reader(wanted), Vec::new());
        let keys: &[&Key] = if let Selection::Keys(keys) = rows { keys } else { &[] };
        let asked: Vec<Bson> = keys.iter().map(|key| identity.id(key.parts())).collect::<anyhow::Result<_>>()?;
        let ids = match rows {
            Selection::Range { after, limit, .. } => {
                Ids::After(after.map(|key| identity.id(key.parts())).transpose()?, limit)
            }
            Selection::Keys(_) => Ids::These(&asked),
        };
        let mut take = |record: Record| {
            let parts = match asked.iter().position(|id| *id == record.id) {
                Some(index) => keys[index].parts().map(<[u8]>::to_vec).collect(),
                None => identity.key(&record)?,
            };
            let cells = parts.iter().map(Vec::as_slice).chain([record.version.as_bytes()]).map(Some);
            found.push(reader.read(cells).map_err(|why| PollError::new(ErrorClass::Config, why))?);
            Ok(())
        };
        self.read(&read.shape.from, ids, &mut take).await?;
        Ok(found)
    }

    async fn applied(&mut self) -> anyhow::Result<Option<Position>> {
        let rules = self.storage.read().await?.rules;
        Ok(rules.checkpoint.and_then(|checkpoint| match checkpoint {
            Lsn::Postgres(lsn) => Some(Position::Wal(lsn, None)),
            Lsn::Mongo(time) => Some(Position::ClusterTime(time)),
            Lsn::Other(number) => Some(Position::Transaction(number, rules.server?)),
        }))
    }
}
