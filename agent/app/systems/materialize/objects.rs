//! Sources and sinks, from `mz_internal`.

use std::collections::BTreeMap;
use std::time::Duration;

use super::rows::{number, select, select_if_there, text};
use super::state::{ObjectSample, ReplicaCount};
use crate::net::postgres::Session;

const SOURCES: &str = "SELECT id, replica_id, updates_committed, NULL FROM mz_internal.mz_source_statistics";
const SINKS: &str = "SELECT id, replica_id, messages_committed, bytes_committed FROM mz_internal.mz_sink_statistics";
const LAGS: &str = "SELECT object_id, extract(epoch FROM lag) FROM mz_internal.mz_wallclock_global_lag";
const NAMES: &str = "
    SELECT o.id, d.name, s.name, o.name FROM mz_catalog.mz_objects o
    JOIN mz_catalog.mz_schemas s ON s.id = o.schema_id JOIN mz_catalog.mz_databases d ON d.id = s.database_id";

/// By `schema.name`, with the database before it unless that is the default one.
pub async fn read(session: &Session) -> anyhow::Result<BTreeMap<String, ObjectSample>> {
    let mut objects: BTreeMap<String, ObjectSample> = BTreeMap::new();
    for row in select(session, SOURCES).await?.iter().chain(&select(session, SINKS).await?) {
        // The ids of Materialize's own objects begin with `s`.
        let Some(id) = text(row, 0).filter(|id| !id.starts_with('s')) else { continue };
        let count = number(row, 2).map(|committed| ReplicaCount { committed, bytes: number(row, 3) });
        let replica = text(row, 1).unwrap_or_default().to_owned();
        objects.entry(id.to_owned()).or_default().replicas.extend(count.map(|count| (replica, count)));
    }
    for row in select_if_there(session, LAGS).await? {
        if let Some(object) = text(&row, 0).and_then(|id| objects.get_mut(id)) {
            object.lag = number(&row, 1).and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        }
    }
    let names = select_if_there(session, NAMES).await?;
    if names.is_empty() {
        return Ok(objects);
    }
    let named = |row| {
        let database = text(row, 1).filter(|database| *database != "materialize");
        let name = database.into_iter().chain([text(row, 2)?, text(row, 3)?]).collect::<Vec<_>>().join(".");
        Some((name, objects.remove(text(row, 0)?)?))
    };
    Ok(names.iter().filter_map(named).collect())
}
