//! Finds the grants that lagline lacks on PowerSync's storage and its source.

use std::collections::BTreeSet;

use mongodb::bson::doc;
use serde_json::json;

use super::mongo::{MongoClient, UNAUTHORIZED};
use super::sample::{SourceSample, StorageSample};
use super::source::SourceReader;
use super::storage::StorageReader;
use crate::net::postgres::{Dsn, Session};
use crate::polling::{PollError, Survey, grants};

/// The same columns as in the docs, without those that this release of PowerSync lacks.
const STORAGE_GRANTS: &str = "
    SELECT format('GRANT USAGE ON SCHEMA powersync TO %I;', current_user) FROM pg_namespace
    WHERE nspname = 'powersync' AND NOT has_schema_privilege(oid, 'USAGE')
    UNION ALL
    SELECT format('GRANT SELECT (%s) ON powersync.%I TO %I;', string_agg(quote_ident(attname), ', ' ORDER BY attnum), relname, current_user)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
    WHERE nspname = 'powersync' AND attnum > 0 AND NOT attisdropped AND NOT has_column_privilege(c.oid, attnum, 'SELECT')
        AND CASE relname
            WHEN 'sync_rules' THEN attname IN ('id', 'state', 'slot_name', 'last_checkpoint', 'last_checkpoint_lsn',
                'snapshot_lsn', 'last_checkpoint_ts', 'last_keepalive_ts', 'last_fatal_error', 'content')
            WHEN 'locks' THEN attname IN ('name', 'ts')
            ELSE relname = 'source_tables' END
    GROUP BY relname";

/// `found` is `None` if the poll of it failed.
pub async fn of_storage(
    storage: &mut StorageReader,
    found: Option<&StorageSample>,
    failure: Option<&PollError>,
    survey: &mut Survey,
) {
    const WHAT: &str = "it may not read the sync rules and the watched tables in the storage";
    let is_lacking = match found {
        Some(found) => found.tables.is_none() || found.patterns.is_none(),
        None => failure.is_some_and(is_for_privilege),
    };
    match storage {
        _ if !is_lacking => {}
        StorageReader::Mongo(storage) => {
            let role = ("read", storage.database.clone());
            needs_role(&mut storage.client, role, WHAT, "on the storage", survey).await;
        }
        StorageReader::Postgres(storage) => match storage_grants(&storage.dsn).await {
            Ok(statements) => survey.needs(WHAT, "in the storage's database", statements),
            Err(error) => grants::note_closed_database(&storage.dsn, &PollError::of(&error), survey),
        },
    }
}

async fn storage_grants(dsn: &Dsn) -> anyhow::Result<Vec<String>> {
    let rows = Session::open(dsn).await?.rows(STORAGE_GRANTS).await?;
    Ok(rows.iter().filter_map(|row| Some(row.try_get(0).ok()??.to_owned())).collect())
}

pub async fn of_source(
    source: &mut SourceReader,
    stored: Option<&StorageSample>,
    found: Option<&SourceSample>,
    failure: Option<&PollError>,
    survey: &mut Survey,
) {
    match (source, found, failure) {
        (SourceReader::Binlog(source), ..) => source.ask_rights(survey).await,
        (SourceReader::Wal(source), _, Some(failure)) if grants::is_for_privilege(failure) => {
            if let Err(error) = Session::open(source.dsn()).await {
                grants::note_closed_database(source.dsn(), &PollError::of(&error.into()), survey);
            }
        }
        (SourceReader::Oplog(source), Some(SourceSample::Oplog(found)), _) => {
            let tables = stored.into_iter().flat_map(|stored| stored.tables.iter().flatten());
            let databases: BTreeSet<&String> = tables.map(|table| &table.schema_name).collect();
            for database in databases.into_iter().filter(|_| !found.may_read_changes) {
                let what = "it may not open a change stream, so the lag is only an upper bound";
                needs_role(&mut source.client, ("read", database.clone()), what, "on the source", survey).await;
            }
            if found.window.is_none() {
                let what = "it cannot see where the oplog begins, so nothing pages before that passes the checkpoint";
                let role = ("clusterMonitor", "admin".to_owned());
                needs_role(&mut source.client, role, what, "on the source", survey).await;
            }
        }
        _ => {}
    }
}

fn is_for_privilege(failure: &PollError) -> bool {
    grants::is_for_privilege(failure) || failure.code == Some(UNAUTHORIZED.to_string())
}

/// One of MongoDB's own roles, which can be granted whatever roles of the user's making there are.
async fn needs_role(
    server: &mut MongoClient,
    (role, database): (&str, String),
    what: &str,
    place: &str,
    survey: &mut Survey,
) {
    let Some((user, home)) = user_of(server).await else { return };
    let roles = json!([{"role": role, "db": database}]);
    let command = format!(
        r#"db.getSiblingDB({}).runCommand({{"grantRolesToUser": {}, "roles": {roles}}})"#,
        json!(home),
        json!(user)
    );
    survey.needs(what, format!("{place}, in mongosh"), vec![command]);
}

/// With the database that holds it. `None` without credentials.
async fn user_of(server: &mut MongoClient) -> Option<(String, String)> {
    let status = server.client().await.ok()?.database("admin").run_command(doc! {"connectionStatus": 1}).await.ok()?;
    let user = status.get_document("authInfo").ok()?.get_array("authenticatedUsers").ok()?.first()?.as_document()?;
    Some((user.get_str("user").ok()?.to_owned(), user.get_str("db").ok()?.to_owned()))
}
