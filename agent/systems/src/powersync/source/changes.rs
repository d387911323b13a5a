//! One look at a MongoDB change stream. The server sends only the times and the collection of a change, and never its data.

use std::time::Duration;

use mongodb::Client;
use mongodb::bson::{DateTime, Document, Timestamp, deserialize_from_document, doc};
use mongodb::error::Result;
use serde::Deserialize;

/// PowerSync writes to this collection itself, also when it is idle.
pub const CHECKPOINTS: &str = "_powersync_checkpoints";

/// A cluster time as one number, as in [`Lsn::Mongo`](crate::powersync::sample::Lsn).
pub fn stamp(time: Timestamp) -> u64 {
    u64::from(time.time) << 32 | u64::from(time.increment)
}

/// Where a change stream is opened.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StreamScope<'a> {
    pub database: &'a str,
    /// `None` opens it on the whole database.
    pub collection: Option<&'a str>,
    /// The collections whose changes count. With none, every change does.
    pub watched: Vec<&'a str>,
    /// Those that PowerSync has not met and may watch, by name and by a regular expression.
    pub named: &'a [String],
    pub wildcards: Option<String>,
    /// A new index or collection counts as a change too. That takes MongoDB 6.0.
    pub with_schema_changes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scan {
    /// The first change, with its cluster time and when it was written. It is not certain if PowerSync has not met
    /// its collection.
    Found { at: u64, written: DateTime, is_certain: bool },
    /// There is no change up to this cluster time.
    ClearThrough(u64),
}

#[derive(Deserialize)]
struct AggregateReply {
    cursor: CursorReply,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CursorReply {
    id: i64,
    ns: String,
    first_batch: Vec<ChangeTimes>,
    post_batch_resume_token: Option<ResumeToken>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ChangeTimes {
    cluster_time: Timestamp,
    /// MongoDB gives it from 6.0 on.
    wall_time: Option<DateTime>,
    ns: Option<Namespace>,
    to: Option<Namespace>,
}

#[derive(Deserialize)]
struct Namespace {
    coll: Option<String>,
}

#[derive(Deserialize)]
struct ResumeToken {
    #[serde(rename = "_data")]
    data: String,
}

impl Scan {
    /// The scan of two scopes together.
    pub fn earlier(self, other: Scan) -> Scan {
        match (self, other) {
            (Scan::Found { at, .. }, Scan::Found { at: other_at, .. }) if other_at < at => other,
            (Scan::Found { .. }, _) => self,
            (_, Scan::Found { .. }) => other,
            (Scan::ClearThrough(ours), Scan::ClearThrough(theirs)) => Scan::ClearThrough(ours.min(theirs)),
        }
    }
}

/// Looks for the first change at or after the cluster time `from`. The driver's own change stream would wait for a
/// change, resume by itself, and take no time limit.
pub async fn first_change(client: &Client, scope: &StreamScope<'_>, from: u64, limit: Duration) -> Result<Scan> {
    let start = Timestamp { time: (from >> 32) as u32, increment: from as u32 };
    let filter = if scope.watched.is_empty() {
        Document::new()
    } else {
        let names = scope.watched.iter().copied().chain(scope.named.iter().map(String::as_str));
        let mut any = vec![doc! {"$in": names.collect::<Vec<&str>>()}];
        any.extend(scope.wildcards.iter().map(|regex| doc! {"$regex": regex, "$ne": CHECKPOINTS}));
        // A rename names the collection that it replaces under `to`.
        doc! {"$or": any.iter().flat_map(|it| [doc! {"ns.coll": it}, doc! {"to.coll": it}]).collect::<Vec<_>>()}
    };
    let mut options = doc! {"startAtOperationTime": start};
    if scope.with_schema_changes {
        options.insert("showExpandedEvents", true);
    }
    let mut command = scope.collection.map_or(doc! {"aggregate": 1}, |collection| doc! {"aggregate": collection});
    command.extend(doc! {
        "pipeline": [
            {"$changeStream": options},
            {"$match": filter},
            {"$project": {"clusterTime": 1, "wallTime": 1, "ns": 1, "to": 1}},
        ],
        "cursor": {"batchSize": 1},
        "maxTimeMS": limit.as_millis().max(1) as i64,
    });
    let database = client.database(scope.database);
    let reply = database.run_command(command).await?;
    let AggregateReply { cursor } = deserialize_from_document(reply)?;
    if let Some((_, collection)) = cursor.ns.split_once('.').filter(|_| cursor.id != 0) {
        database.run_command(doc! {"killCursors": collection, "cursors": [cursor.id]}).await?;
    }
    if let Some(change) = cursor.first_batch.first() {
        let second = DateTime::from_millis(i64::from(change.cluster_time.time) * 1000);
        let mut collections = [&change.ns, &change.to].into_iter().flatten().filter_map(|it| it.coll.as_deref());
        let is_certain = scope.watched.is_empty() || collections.any(|name| scope.watched.contains(&name));
        let written = change.wall_time.unwrap_or(second);
        return Ok(Scan::Found { at: stamp(change.cluster_time), written, is_certain });
    }
    // A token is a type byte, and then the cluster time.
    let reached = cursor.post_batch_resume_token.and_then(|token| u64::from_str_radix(token.data.get(2..18)?, 16).ok());
    Ok(Scan::ClearThrough(reached.unwrap_or(from.saturating_sub(1))))
}
