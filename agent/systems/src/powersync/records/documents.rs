//! Reads documents by their `_id`, from a MongoDB source and a MongoDB storage alike.

use std::time::Duration;

use anyhow::Context;
use futures_util::TryStreamExt;
use lagline_core::ErrorClass;
use lagline_core::compare::Kind;
use mongodb::Collection;
use mongodb::bson::{Bson, Document, doc};
use mongodb::error::{Error, ErrorKind};

use super::{EMPTY_DOCUMENT, Record, TakeRecord};
use crate::polling::PollError;
use crate::powersync::mongo;
use crate::tables::Column;

/// So that a batch of large documents stays small.
const BATCH: u32 = 1000;

/// Its values are BSON, as [`pack`] gives it.
pub fn id_column() -> Column {
    Column::new("_id", Kind::Bytes, "$_id".to_owned(), "")
}

pub fn is_id(column: &Column) -> bool {
    column.select == id_column().select
}

/// As PowerSync's Postgres storage keeps an id. JavaScript has one type of number, so a whole one may come back as
/// another type than it went in.
pub fn pack(id: Bson) -> anyhow::Result<Vec<u8>> {
    let id = match id {
        Bson::Double(number) if f64::from(number as i32) == number => Bson::Int32(number as i32),
        other => other,
    };
    Ok(doc! {"id": id}.to_vec()?)
}

pub fn unpack(packed: &[u8]) -> anyhow::Result<Bson> {
    let id = Document::from_reader(packed).ok().and_then(|mut document| document.remove("id"));
    id.context(PollError::new(ErrorClass::Config, "it has an id that is not BSON"))
}

/// A document's id for a person, if that is the column's.
pub fn show_id(column: &Column, packed: &[u8]) -> Option<String> {
    unpack(packed).ok().filter(|_| is_id(column)).map(|id| match id {
        Bson::ObjectId(id) => format!("ObjectId({id})"),
        Bson::String(text) => text,
        other => other.to_string(),
    })
}

pub struct Find {
    pub collection: Collection<Document>,
    pub filter: Document,
    pub limit: usize,
    pub with_data: bool,
    pub time_limit: Duration,
}

/// A plain `$gt` would match only ids of the same type.
pub fn after(id: Bson) -> Document {
    doc! {"$expr": {"$gt": ["$_id", {"$literal": id}]}}
}

/// A document keeps its record id until it is deleted, and gets a new one if it is inserted again.
pub async fn find(find: Find, take: &mut TakeRecord<'_>) -> anyhow::Result<()> {
    let Find { collection, filter, limit, with_data, time_limit } = find;
    let fields = if with_data {
        doc! {"_id": 1, "data": 1}
    } else {
        doc! {"_id": 1}
    };
    let query = collection.find(filter).projection(fields).sort(doc! {"_id": 1}).show_record_id(true);
    let mut documents = query.limit(limit as i64).batch_size(BATCH).max_time(time_limit).await?;
    while let Some(mut document) = documents.try_next().await? {
        let data = document.get_binary_generic("data").ok().filter(|data| data.len() > EMPTY_DOCUMENT).cloned();
        let version = document.get("$recordId").map(Bson::to_string).unwrap_or_default();
        take(Record { id: document.remove("_id").unwrap_or_default(), data, version })?;
    }
    Ok(())
}

/// A server's message about a command can quote an id, so it is dropped.
pub fn explain(error: anyhow::Error) -> anyhow::Error {
    let quotes = error.downcast_ref::<Error>().is_some_and(|driver| matches!(*driver.kind, ErrorKind::Command(_)));
    let explained = mongo::explain(error);
    let unexplained = || PollError::new(ErrorClass::Unknown, "it refused a command");
    if quotes { explained.downcast_ref().cloned().unwrap_or_else(unexplained).into() } else { explained }
}
