//! The records in a MongoDB storage. Up to version 2 they share `current_data`, and since then each table has a
//! collection.

use anyhow::Context;
use mongodb::bson::oid::ObjectId;
use mongodb::bson::{Bson, Document, doc};

use super::documents::{self, Find};
use super::{Ids, Record, StoredTable, TakeRecord};
use crate::powersync::storage::{MongoStorage, source_tables, unknown_schema};
use crate::tables::{MAX_FOUND, TableName};

const SHARED: &str = "current_data";

pub async fn table(storage: &mut MongoStorage, rules: i64, name: &TableName) -> anyhow::Result<Option<StoredTable>> {
    let (database, limit) = storage.database().await?;
    let (all_rules, of_version_3) =
        (database.collection::<Document>("sync_rules"), doc! {"_id": rules, "sync_configs": {"$exists": true}});
    let is_apart = all_rules.find_one(of_version_3).projection(doc! {"_id": 1}).max_time(limit).await?.is_some();
    let (tables, mut filter) = source_tables(rules, is_apart);
    filter.extend(doc! {"schema_name": &name.schema, "table_name": &name.name});
    let tables = database.collection::<Document>(&tables);
    let Some(found) = tables.find_one(filter).sort(doc! {"snapshot_done": -1, "_id": 1}).max_time(limit).await? else {
        return Ok(None);
    };
    let id = found.get_object_id("_id").map_err(|_| unknown_schema())?;
    let columns = found.get_array("replica_id_columns2").or(found.get_array("replica_id_columns"));
    let name = |column: &Bson| Some(column.as_str().or_else(|| column.as_document()?.get_str("name").ok())?.to_owned());
    Ok(Some(StoredTable {
        place: if is_apart { format!("source_records_{rules}_{id}") } else { format!("{SHARED} {rules} {id}") },
        identity: columns.into_iter().flatten().filter_map(name).collect(),
        is_copied: found.get_bool("snapshot_done").unwrap_or(true),
    }))
}

pub async fn records(
    storage: &mut MongoStorage,
    place: &str,
    ids: Ids<'_>,
    take: &mut TakeRecord<'_>,
) -> anyhow::Result<()> {
    let (database, time_limit) = storage.database().await?;
    let (collection, prefix) = match place.split(' ').collect::<Vec<_>>()[..] {
        [name, rules, table] => (name, Some((rules.parse::<i32>()?, table.parse::<ObjectId>()?))),
        _ => (place, None),
    };
    let whole = |key: Bson| match prefix {
        Some((rules, table)) => doc! {"g": rules, "t": table, "k": key}.into(),
        None => key,
    };
    let (mut filter, limit, with_data) = match ids {
        Ids::These(keys) => {
            (doc! {"_id": {"$in": keys.iter().cloned().map(whole).collect::<Vec<_>>()}}, MAX_FOUND, false)
        }
        Ids::After(key, limit) if prefix.is_some() => {
            (doc! {"_id": {"$gt": whole(key.unwrap_or(Bson::MinKey)), "$lt": whole(Bson::MaxKey)}}, limit, true)
        }
        Ids::After(key, limit) => (key.map(documents::after).unwrap_or_default(), limit, true),
    };
    filter.insert("pending_delete", doc! {"$exists": false});
    let mut take_own = |record: Record| match prefix {
        Some(_) => {
            let key = record.id.as_document().and_then(|id| id.get("k")).with_context(unknown_schema)?;
            take(Record { id: key.clone(), ..record })
        }
        None => take(record),
    };
    let collection = database.collection(collection);
    documents::find(Find { collection, filter, limit, with_data, time_limit }, &mut take_own).await
}
