//! Sources and sinks, from `mz_internal`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio_postgres::SimpleQueryRow;

use super::rows::{number, select, select_if_there, text};
use super::state::{ObjectSample, ReplicaCount};
use crate::net::postgres::Session;

const SOURCES: &str = "SELECT id, replica_id, updates_committed, NULL FROM mz_internal.mz_source_statistics";
const SINKS: &str = "SELECT id, replica_id, messages_committed, bytes_committed FROM mz_internal.mz_sink_statistics";
const REPLICAS: &str = "SELECT id FROM mz_catalog.mz_cluster_replicas";
const LAGS: &str = "SELECT object_id, extract(epoch FROM lag) FROM mz_internal.mz_wallclock_global_lag";
/// Each of these two gives a part of a source, and that source.
const TABLES: &str = "SELECT id, source_id FROM mz_catalog.mz_tables WHERE source_id IS NOT NULL";
const SUBSOURCES: &str = "
    SELECT d.object_id, d.referenced_object_id FROM mz_internal.mz_object_dependencies d
    JOIN mz_catalog.mz_sources s ON s.id = d.object_id WHERE s.type = 'subsource'";
const NAMES: &str = "
    SELECT o.id, d.name, s.name, o.name FROM mz_catalog.mz_objects o
    JOIN mz_catalog.mz_schemas s ON s.id = o.schema_id JOIN mz_catalog.mz_databases d ON d.id = s.database_id";

/// By `schema.name`, with the database before it unless that is the default one.
pub async fn read(
    session: &Session,
    is_watched: impl Fn(&str) -> bool,
) -> anyhow::Result<BTreeMap<String, ObjectSample>> {
    let mut objects = read_counts(session).await?;
    for row in select_if_there(session, LAGS).await? {
        if let Some(object) = text(&row, 0).and_then(|id| objects.get_mut(id)) {
            object.lag = number(&row, 1).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        }
    }
    let mut names: BTreeMap<String, String> = select_if_there(session, NAMES).await?.iter().filter_map(name).collect();
    if names.is_empty() {
        names = objects.keys().map(|id| (id.clone(), id.clone())).collect();
    }
    names.retain(|id, _| objects.contains_key(id));
    for row in select_if_there(session, TABLES).await?.iter().chain(&select_if_there(session, SUBSOURCES).await?) {
        let part = text(row, 0).and_then(|id| names.get(id));
        if let Some(source) = text(row, 1).and_then(|id| objects.get_mut(id)) {
            source.is_counted_by_parts |= part.is_some_and(|name| is_watched(name));
        }
    }
    Ok(names.into_iter().filter_map(|(id, name)| Some((name, objects.remove(&id)?))).collect())
}

/// By id.
async fn read_counts(session: &Session) -> anyhow::Result<BTreeMap<String, ObjectSample>> {
    let sources = select(session, SOURCES).await?;
    let sinks = select(session, SINKS).await?;
    let replicas = select_if_there(session, REPLICAS).await?;
    let replicas: BTreeSet<&str> = replicas.iter().filter_map(|row| text(row, 0)).collect();
    let mut objects: BTreeMap<String, ObjectSample> = BTreeMap::new();
    for row in sources.iter().chain(&sinks) {
        // The ids of Materialize's own objects begin with `s`.
        let Some(id) = text(row, 0).filter(|id| !id.starts_with('s')) else { continue };
        let object = objects.entry(id.to_owned()).or_default();
        let replica = text(row, 1);
        // The row of a replica that was dropped stays for a day.
        let is_dropped = !replicas.is_empty() && replica.is_some_and(|replica| !replicas.contains(replica));
        if let Some(committed) = number(row, 2).filter(|_| !is_dropped) {
            let count = ReplicaCount { committed, bytes: number(row, 3) };
            object.replicas.insert(replica.unwrap_or_default().to_owned(), count);
        }
    }
    Ok(objects)
}

/// An object's id and its name.
fn name(row: &SimpleQueryRow) -> Option<(String, String)> {
    let database = text(row, 1).filter(|database| *database != "materialize");
    let name = database.into_iter().chain([text(row, 2)?, text(row, 3)?]).collect::<Vec<_>>().join(".");
    Some((text(row, 0)?.to_owned(), name))
}
