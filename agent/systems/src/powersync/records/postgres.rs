//! The records in a Postgres storage. Since version 3 they are in a table of their own, and a delete only marks them.

use std::time::Duration;

use mongodb::bson::Bson;

use super::documents::{pack, unpack};
use super::{EMPTY_DOCUMENT, Ids, Record, StoredTable, TakeRecord};
use crate::powersync::storage::{PostgresStorage, unknown_schema};
use crate::tables::{Dialect, SqlServer, TableName, texts};

const DIALECT: Dialect = Dialect::Postgres;

pub async fn table(
    storage: &mut PostgresStorage,
    timeout: Duration,
    rules: i64,
    name: &TableName,
) -> anyhow::Result<Option<StoredTable>> {
    let query = format!(
        "SELECT id, snapshot_done,
            (SELECT json_agg(it ->> 'name') FROM jsonb_array_elements(replica_id_columns) AS it),
            (SELECT to_jsonb(r) ->> 'storage_version' FROM powersync.sync_rules r WHERE r.id = group_id)
        FROM powersync.source_tables WHERE group_id = {rules} AND schema_name = {} AND table_name = {}
        ORDER BY snapshot_done DESC, id LIMIT 1",
        DIALECT.text(&name.schema),
        DIALECT.text(&name.name)
    );
    let mut server = storage.lend(timeout);
    let found = texts(&mut server, &query).await?.pop();
    storage.take_back(server);
    Ok(found.map(|[id, is_copied, identity, version]| {
        let live = if version.parse() == Ok(3) {
            "v3_current_data WHERE pending_delete IS NULL AND"
        } else {
            "current_data WHERE"
        };
        StoredTable {
            place: format!("powersync.{live} group_id = {rules} AND source_table = {}", DIALECT.text(id)),
            identity: serde_json::from_str(&identity).unwrap_or_default(),
            is_copied: is_copied == "t",
        }
    }))
}

pub async fn records(
    storage: &mut PostgresStorage,
    timeout: Duration,
    place: &str,
    ids: Ids<'_>,
    take: &mut TakeRecord<'_>,
) -> anyhow::Result<()> {
    let literal = |id: &Bson| anyhow::Ok(DIALECT.bytes(&pack(id.clone())?));
    let query = match ids {
        Ids::These(ids) => {
            let literals = ids.iter().map(literal).collect::<anyhow::Result<Vec<_>>>()?;
            format!("SELECT xmin, source_key FROM {place} AND source_key IN ({})", literals.join(", "))
        }
        Ids::After(id, limit) => {
            let after = id.as_ref().map_or(Ok("''".to_owned()), literal)?;
            format!(
                "SELECT xmin, source_key, data FROM {place} AND source_key > {after} ORDER BY source_key LIMIT {limit}"
            )
        }
    };
    let mut take_row = |cells: &mut dyn Iterator<Item = Option<&[u8]>>| {
        let version = String::from_utf8_lossy(cells.next().flatten().unwrap_or_default()).into_owned();
        let mut bytes = || hex::decode(cells.next()??.strip_prefix(br"\x")?).ok();
        let id = unpack(&bytes().ok_or_else(unknown_schema)?)?;
        take(Record { id, data: bytes().filter(|data| data.len() > EMPTY_DOCUMENT), version })
    };
    let mut server = storage.lend(timeout);
    server.query(&query, &mut take_row).await?;
    storage.take_back(server);
    Ok(())
}
