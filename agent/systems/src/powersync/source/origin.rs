//! Tells the MongoDB that PowerSync reads from a copy of it. A checkpoint is mostly the position of a change, and only
//! the true source has a change at that very cluster time.

use std::collections::BTreeSet;
use std::time::Duration;

use mongodb::Client;
use mongodb::bson::doc;
use mongodb::error::Result;

use super::changes::{CHECKPOINTS, Scan, StreamScope, first_change};
use crate::powersync::sample::WatchedTable;

/// Whether the source has a change at the cluster time `at`. `None` if that cannot be told.
pub async fn has_change_at(client: &Client, tables: &[WatchedTable], at: u64, limit: Duration) -> Result<Option<bool>> {
    let databases: BTreeSet<&str> = tables.iter().map(|table| table.schema_name.as_str()).collect();
    let mut has_seen_markers = false;
    for database in databases {
        let scope = StreamScope { database, with_schema_changes: true, ..StreamScope::default() };
        match first_change(client, &scope, at, limit).await? {
            Scan::Found { at: found, .. } if found == at => return Ok(Some(true)),
            Scan::ClearThrough(reached) if reached <= at => return Ok(None),
            _ => {}
        }
        let markers = client.database(database).run_command(doc! {"count": CHECKPOINTS, "limit": 1}).await?;
        has_seen_markers |= markers.get_i32("n").is_ok_and(|count| count > 0);
    }
    // The change may be one of PowerSync's own, in a database of which nothing is watched.
    Ok(has_seen_markers.then_some(false))
}
