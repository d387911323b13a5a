//! Tries an entry out for `check --connect`: all that a pass would need, without reading any table through.

use lagline_core::ErrorClass;
use lagline_core::compare::{Key, Selection, Wanted};

use super::gauge::Gauge;
use super::listing::Listed;
use super::pair::Pair;
use super::plan::Plan;
use super::server::{Engine, Refusal, Server};
use crate::mysql::account;
use crate::polling::{Fate, Survey, grants};
use crate::tables::{Dialect, TableName, TableRead};

const POSTGRES_GRANTS: &str = "
    SELECT statement FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace, LATERAL (VALUES
        (NOT has_schema_privilege(n.oid, 'USAGE'), format('GRANT USAGE ON SCHEMA %I TO %I;', nspname, current_user)),
        (NOT has_table_privilege(c.oid, 'SELECT'), format('GRANT SELECT ON %I.%I TO %I;', nspname, relname, current_user)),
        (row_security_active(c.oid), format('ALTER ROLE %I BYPASSRLS;', current_user))) AS grants (is_needed, statement)
    WHERE is_needed";

pub async fn run(pair: &Pair, most_tables: usize, survey: &mut Survey) -> Result<(), Refusal> {
    let listing = match pair.list().await {
        Ok(listing) => listing,
        Err(refusal) => {
            note_closed_database(pair.server(refusal.end), &refusal, survey).await;
            return Err(refusal);
        }
    };
    pair.check_room(listing.tables.iter().filter(|table| table.compares_rows()).count(), most_tables)?;
    *survey = listing.survey(&pair.input.pipeline, listing.tables.len());
    for (index, table) in listing.tables.iter().enumerate().filter(|(_, table)| table.obstacle.is_none()) {
        if let Err(why) = try_table(pair, table).await? {
            survey.seen[index].fate = Fate::Failing(pair.input.pipeline.0.clone(), why);
            note_grants(&pair.source, &table.source, survey).await;
            note_grants(&pair.destination, &table.destination, survey).await;
        }
    }
    if let Some(heartbeat) = &pair.input.heartbeat {
        let sampled = async { Gauge::of_heartbeat(pair, heartbeat).await?.sample(pair).await };
        if let Err(refusal) = sampled.await {
            let (at_source, at_destination) = pair.names().await?;
            let table = pair.heartbeat_table(&heartbeat.table, &at_source)?;
            note_grants(&pair.source, table, survey).await;
            note_grants(&pair.destination, &pair.destination_of(table, &at_destination), survey).await;
            return Err(refusal);
        }
    }
    Ok(())
}

/// The outer error ends the trial: each further table could cost as long a wait.
async fn try_table(pair: &Pair, table: &Listed) -> Result<Result<(), String>, Refusal> {
    let tried = async {
        if let Some(column) = &table.rule.watermark {
            Gauge::of_watermark(pair, table, column).await?.try_out(pair).await?;
        }
        if !table.compares_rows() {
            return Ok(Ok(()));
        }
        // A plan's own errors are only text, which would not show that a server has gone.
        pair.shapes(&table.source, &table.destination).await?;
        let plan = match Plan::of_catalogs(pair, table).await {
            Ok(plan) => plan,
            Err(why) => return Ok(Err(why)),
        };
        // A statement that asks for no rows is still checked for its rights, its columns and its filters.
        let is_sql = [&pair.source, &pair.destination].iter().all(|server| server.dialect().is_ok());
        let first = Selection::Range { after: None, through: None, limit: usize::from(!is_sql) };
        let keys = read(&pair.source, &plan.source, first).await?;
        let keys: Vec<&Key> = keys.iter().collect();
        if is_sql || !keys.is_empty() {
            read(&pair.destination, &plan.destination, if is_sql { first } else { Selection::Keys(&keys) }).await?;
        }
        Ok::<_, Refusal>(Ok(()))
    };
    match tried.await {
        Err(refusal) if !refusal.error.is_of_server && refusal.error.class != ErrorClass::Timeout => {
            Ok(Err(refusal.into()))
        }
        outcome => outcome,
    }
}

async fn read(server: &Server, read: &TableRead, rows: Selection<'_>) -> Result<Vec<Key>, Refusal> {
    let found = server.call(&(read, rows), |store, (read, rows)| store.rows(read, *rows, Wanted::Rows)).await?;
    Ok(found.into_iter().map(|row| row.key).collect())
}

async fn note_grants(server: &Server, table: &TableName, survey: &mut Survey) {
    let statements = match server.engine {
        Engine::Sql(dialect @ Dialect::Postgres) => {
            let (schema, name) = (dialect.text(&table.schema), dialect.text(&table.name));
            let rows =
                server.texts::<1>(&format!("{POSTGRES_GRANTS} AND nspname = {schema} AND relname = {name}")).await;
            rows.into_iter().flatten().flatten().collect()
        }
        Engine::Sql(dialect @ (Dialect::MySql | Dialect::ClickHouse)) => {
            let name = dialect.table(table);
            grant_if_denied(server, dialect, &format!("SELECT * FROM {name} LIMIT 0"), &name).await
        }
        _ => return,
    };
    survey.needs(
        format!("it may not read every table at the {}", server.end),
        format!("in the {}'s database", server.end),
        statements,
    );
}

/// MySQL hides a database that the user may not read, which looks like one without tables.
async fn note_closed_database(server: &Server, refusal: &Refusal, survey: &mut Survey) {
    match (&server.dsn, server.engine, &server.home) {
        (Some(dsn), ..) if refusal.error.is_of_server => grants::note_closed_database(dsn, &refusal.error, survey),
        (_, Engine::Sql(dialect @ Dialect::MySql), Some(database)) if !refusal.error.is_of_server => {
            let name = dialect.name(database);
            // Only a user who may read the database is told that it has no such table.
            let query = format!("SELECT 1 FROM {name}.lagline_no_such_table LIMIT 0");
            let statements = grant_if_denied(server, dialect, &query, &format!("{name}.*")).await;
            survey.needs(
                format!("it may not read the database at the {}", server.end),
                format!("at the {}", server.end),
                statements,
            );
        }
        _ => {}
    }
}

async fn grant_if_denied(server: &Server, dialect: Dialect, statement: &str, object: &str) -> Vec<String> {
    if !server.texts::<1>(statement).await.is_err_and(|refusal| refusal.error.class == ErrorClass::Denied) {
        return Vec::new();
    }
    let is_mysql = dialect == Dialect::MySql;
    let users = server.texts::<1>(if is_mysql { "SELECT CURRENT_USER()" } else { "SELECT currentUser()" }).await;
    let quoted = |[user]: [String; 1]| if is_mysql { account(&user) } else { dialect.name(&user) };
    users.into_iter().flatten().map(|user| format!("GRANT SELECT ON {object} TO {};", quoted(user))).collect()
}
