//! PowerSync's storage, as the real service was seen to write it, with the grants that the docs ask for.

use lagline_monitoring::generated;
use mongodb::bson::{DateTime, Document, doc};

use super::mongo::Mongo;

pub const PASSWORD: &str = "PLANTED-password";
pub const USER: &str = "lagline:PLANTED-password@";

/// The block of the docs that follows a heading.
pub fn documented(heading: &str) -> String {
    let docs = generated::read("docs/systems/powersync.md");
    let block = docs.split_once(&format!("\n#### {heading}\n")).unwrap().1.split("```").nth(1).unwrap();
    block.split_once('\n').unwrap().1.replace("PASSWORD_HERE", PASSWORD)
}

/// A document of `sync_rules` in storage version 2, with a lock that is held.
pub fn rules(id: i32, state: &str, lsn: Option<&str>) -> Document {
    let now = DateTime::now();
    doc! {
        "_id": id, "storage_version": 2, "state": state, "slot_name": format!("powersync_{id}_5482"),
        "snapshot_done": lsn.is_some(), "last_checkpoint": lsn.map(|_| 53_i64), "last_checkpoint_lsn": lsn,
        "snapshot_lsn": null, "keepalive_op": null, "last_checkpoint_ts": now, "last_keepalive_ts": now,
        "last_fatal_error": null, "content": "bucket_definitions: {}",
        "lock": {"id": "c9a498f396543bf8", "expires_at": DateTime::from_millis(now.timestamp_millis() + 3_600_000)},
    }
}

pub fn mongo_storage(schema: &str) -> Mongo {
    let storage = Mongo::start(&[]);
    storage.run_documented(&documented("MongoDB storage"));
    for id in [1, 2] {
        storage.insert(
            "powersync",
            "source_tables",
            doc! {"group_id": id, "schema_name": schema, "table_name": "items"},
        );
    }
    storage
}
