//! A MongoDB source's collections, of which only the ids are compared.

use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use futures_util::TryStreamExt;
use lagline_core::ErrorClass;
use lagline_core::compare::{Row, Selection, Wanted};
use mongodb::bson::doc;

use super::Record;
use super::documents::{self, Find, explain, id_column, pack, unpack};
use crate::polling::PollError;
use crate::powersync::mongo::MongoClient;
use crate::tables::{Head, MAX_FOUND, Position, Shape, Store, TableName, TableRead};

pub struct Collections {
    client: MongoClient,
    database: String,
}

impl Collections {
    pub fn new(uri: &str, timeout: Duration) -> anyhow::Result<Collections> {
        let client = MongoClient::new(uri, timeout * 2)?;
        let database = client.database_name().context("the URI names no database, as in mongodb://HOST/shop")?;
        Ok(Collections { database: database.to_owned(), client })
    }

    async fn names(&mut self) -> mongodb::error::Result<Vec<String>> {
        let database = self.client.client().await?.database(&self.database);
        let names = doc! {"listCollections": 1, "nameOnly": true, "authorizedCollections": true, "filter": {"type": "collection"}};
        let found: Vec<_> = database.run_cursor_command(names).await?.try_collect().await?;
        Ok(found.iter().filter_map(|it| it.get_str("name").ok()).map(str::to_owned).collect())
    }
}

#[async_trait]
impl Store for Collections {
    async fn tables(&mut self) -> anyhow::Result<Vec<TableName>> {
        let names = self.names().await.map_err(|error| explain(error.into()))?;
        Ok(names.iter().map(|name| TableName::new(&self.database, name)).collect())
    }

    async fn describe(&mut self, table: &TableName, _: Option<&Shape>) -> anyhow::Result<Option<Shape>> {
        let (columns, key) = (vec![id_column()], vec![id_column().name]);
        let shape = Shape { from: table.name.clone(), columns, key, has_only_keys: true, ..Shape::default() };
        Ok(self.tables().await?.contains(table).then_some(shape))
    }

    async fn rows(&mut self, read: &TableRead, rows: Selection<'_>, wanted: Wanted) -> anyhow::Result<Vec<Row>> {
        let (filter, limit) = match rows {
            Selection::Range { after, limit, .. } => {
                let id = after.and_then(|key| key.parts().next()).map(unpack).transpose()?;
                (id.map(documents::after).unwrap_or_default(), limit)
            }
            Selection::Keys(keys) => {
                let ids = keys.iter().flat_map(|key| key.parts()).map(unpack).collect::<anyhow::Result<Vec<_>>>()?;
                (doc! {"_id": {"$in": ids}}, MAX_FOUND)
            }
        };
        let client = self.client.client().await.map_err(|error| explain(error.into()))?;
        let collection = client.database(&self.database).collection(&read.shape.from);
        let (mut reader, mut found) = (read.reader(wanted), Vec::new());
        let mut take = |Record { id, version, .. }: Record| {
            let row = reader.read([Some(&pack(id)?[..]), Some(version.as_bytes())].into_iter());
            found.push(row.map_err(|why| PollError::new(ErrorClass::Config, why))?);
            Ok(())
        };
        let find = Find { collection, filter, limit, with_data: false, time_limit: self.client.time_limit() };
        documents::find(find, &mut take).await.map_err(explain)?;
        Ok(found)
    }

    async fn head(&mut self) -> anyhow::Result<Head> {
        let hello = async { self.client.client().await?.database("admin").run_command(doc! {"hello": 1}).await };
        let time = hello.await.map_err(|error| explain(error.into()))?.get_timestamp("operationTime").ok();
        let position = time.map(|it| Position::ClusterTime(u64::from(it.time) << 32 | u64::from(it.increment)));
        Ok(Head { position, ..Head::default() })
    }
}
