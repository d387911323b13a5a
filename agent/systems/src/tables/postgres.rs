//! PostgreSQL's tables.

use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use futures_util::TryStreamExt;
use lagline_core::ErrorClass;
use lagline_core::compare::Kind;
use tokio_postgres::SimpleQueryMessage;

use super::dialect::Dialect;
use super::position::{Head, Position};
use super::shape::{Column, Shape, TableName};
use super::sql::{SqlServer, TakeRow, Texts, texts};
use crate::net::postgres::{Dsn, Session};
use crate::polling::PollError;

const DIALECT: Dialect = Dialect::Postgres;

/// They last only for the statement's own transaction, so none is left behind in a pooler's connection. With the
/// planner's, a chunk is read through the index even where sorting the whole table looks cheaper.
const SETTINGS: &str = "SET TRANSACTION READ ONLY; SET LOCAL row_security = off; SET LOCAL TimeZone = 'UTC'; \
    SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres'; SET LOCAL bytea_output = 'hex'; \
    SET LOCAL extra_float_digits = 3; SET LOCAL lc_monetary = 'C'; SET LOCAL jit = off; \
    SET LOCAL max_parallel_workers_per_gather = 0; SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off";

const TABLES: &str = "
    SELECT nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND NOT relispartition AND relpersistence <> 't'
        AND nspname !~ '^pg_' AND nspname <> 'information_schema'";

const COLUMNS: &str = "
    SELECT attname, t.typname, t.typcategory, greatest(atttypmod, declared.typtypmod), attnotnull,
        relkind::text || CASE WHEN relhassubclass THEN '+' ELSE '' END,
        CASE WHEN collname <> 'default' THEN collname::text WHEN collname = 'default' THEN (
            SELECT coalesce(d ->> 'datlocale', d ->> 'daticulocale', d ->> 'datcollate')
            FROM (SELECT to_jsonb(pg_database) FROM pg_database WHERE datname = current_database()) AS db (d)) END,
        array_position(key.columns, attnum)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    JOIN pg_type declared ON declared.oid = atttypid
    JOIN pg_type t ON t.oid = coalesce(nullif(declared.typbasetype, 0), atttypid)
    LEFT JOIN pg_collation ON pg_collation.oid = attcollation
    LEFT JOIN LATERAL (
        SELECT (indkey::int2[])[0:indnkeyatts - 1] AS columns FROM pg_index
        WHERE indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL AND NOT EXISTS (
            SELECT FROM pg_attribute a
            WHERE a.attrelid = c.oid AND a.attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1]) AND NOT a.attnotnull)
        ORDER BY indisprimary DESC, indisreplident DESC, indexrelid LIMIT 1) AS key ON true
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f')";

/// A commit can be seen before it is flushed, so the head is where the next record will be inserted.
const POSITIONS: &str = "
    SELECT pg_is_in_recovery(), (SELECT system_identifier FROM pg_control_system()),
        CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END - '0/0',
        current_setting('wal_block_size'), pg_postmaster_start_time(), current_database(),
        EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND query_start < now() - interval '1 s')";

/// The header of a page of WAL. A record cannot end there.
const PAGE_HEADER: u64 = 24;
/// That of a segment's first page.
const SEGMENT_HEADER: u64 = 40;
const SMALLEST_SEGMENT: u64 = 1 << 20;

pub struct PgTables {
    dsn: Dsn,
    timeout: Duration,
    session: Option<Session>,
}

impl PgTables {
    pub fn new(dsn: Dsn, timeout: Duration) -> PgTables {
        PgTables { dsn, timeout, session: None }
    }

    /// For one who has other uses for the same connection.
    pub fn swap_session(&mut self, other: &mut Option<Session>) {
        std::mem::swap(&mut self.session, other);
    }
}

#[async_trait]
impl SqlServer for PgTables {
    fn dialect(&self) -> Dialect {
        DIALECT
    }

    async fn query(&mut self, statement: &str, take: &mut TakeRow<'_>) -> anyhow::Result<()> {
        let session = match self.session.take().filter(|session| !session.is_closed()) {
            Some(session) => session,
            None => Session::open(&self.dsn).await?,
        };
        let query = format!("{SETTINGS}; SET LOCAL statement_timeout = {}; {statement}", self.timeout.as_millis());
        let mut messages = std::pin::pin!(session.stream(&query).await.map_err(explain)?);
        while let Some(message) = messages.try_next().await.map_err(explain)? {
            if let SimpleQueryMessage::Row(row) = message {
                let mut is_readable = true;
                let cell = |index| row.try_get(index).inspect_err(|_| is_readable = false).ok()?.map(str::as_bytes);
                take(&mut (0..row.len()).map(cell))?;
                anyhow::ensure!(is_readable, PollError::new(ErrorClass::Config, "it holds text that is not UTF-8"));
            }
        }
        self.session = Some(session);
        Ok(())
    }

    fn listing(&self) -> String {
        TABLES.to_owned()
    }

    async fn describe(&mut self, table: &TableName) -> anyhow::Result<Option<Shape>> {
        let (schema, name) = (DIALECT.text(&table.schema), DIALECT.text(&table.name));
        let rows: Vec<Texts<8>> =
            texts(self, &format!("{COLUMNS} AND nspname = {schema} AND relname = {name} ORDER BY attnum")).await?;
        let Some([.., relation, _, _]) = rows.first() else { return Ok(None) };
        let mut key: Vec<(i32, &String)> =
            rows.iter().filter_map(|[name, .., place]| Some((place.parse().ok()?, name))).collect();
        key.sort();
        Ok(Some(Shape {
            from: DIALECT.table(table),
            has_heirs: relation == "r+",
            columns: rows.iter().map(column).collect(),
            key: key.into_iter().map(|(_, name)| name.clone()).collect(),
            version: relation.starts_with(['r', 'p']).then(|| "xmin".to_owned()),
            ..Shape::default()
        }))
    }

    async fn head(&mut self) -> anyhow::Result<Head> {
        let [in_recovery, system, lsn, page, started, database, holds] =
            texts(self, POSITIONS).await?.pop().context("no answer")?;
        // The next record would follow a page's header, but a reader that has everything stops before that.
        let before_header = |lsn: u64| {
            let offset = page.parse().ok().and_then(|page| lsn.checked_rem(page));
            let is_after_header = offset == Some(PAGE_HEADER) || lsn % SMALLEST_SEGMENT == SEGMENT_HEADER;
            lsn - offset.filter(|_| is_after_header && in_recovery == "f").unwrap_or(0)
        };
        let server = format!("{system} {started}");
        let position = lsn.parse().ok().map(|lsn| Position::Wal(before_header(lsn), Some(system)));
        Ok(Head { server, database, position, is_replica: in_recovery == "t", holds_commits: holds == "t" })
    }

    async fn applied(&mut self) -> anyhow::Result<Option<Position>> {
        let Head { position, is_replica, .. } = self.head().await?;
        Ok(position.filter(|_| is_replica))
    }

    async fn disconnect(&mut self) {
        if let Some(session) = self.session.take() {
            session.close().await;
        }
    }
}

fn column([name, type_name, category, modifier, is_not_null, _, collation, _]: &Texts<8>) -> Column {
    let digits = modifier.parse().unwrap_or(6);
    let is_bits = type_name == "bit" && (1..64).contains(&modifier.parse().unwrap_or(0));
    let kind = match type_name.as_str() {
        "bool" => Kind::Bool,
        "int2" | "int4" | "int8" | "oid" => Kind::Integer,
        _ if is_bits => Kind::Integer,
        "numeric" => Kind::Decimal,
        "float4" | "float8" => Kind::Float { is_single: type_name == "float4" },
        "bpchar" => Kind::Char,
        "bytea" => Kind::Hex,
        "uuid" => Kind::Uuid,
        "date" => Kind::Date,
        "timestamp" | "timestamptz" => Kind::Timestamp(digits),
        "time" => Kind::Time(digits),
        _ if category == "A" || ["json", "jsonb"].contains(&type_name.as_str()) => Kind::Json { is_typed: false },
        _ => Kind::Text,
    };
    let order = match (type_name.as_str(), collation.as_str()) {
        ("uuid", _) | ("text" | "varchar", "C" | "POSIX" | "ucs_basic") => Column::BY_BYTES.to_owned(),
        ("text" | "varchar", _) => format!("postgres {collation}"),
        _ => format!("postgres {type_name} {collation}"),
    };
    let select = match DIALECT.name(name) {
        quoted if category == "A" => format!("to_json({quoted})"),
        quoted if is_bits => format!("{quoted}::int8"),
        quoted => quoted,
    };
    let mut column = Column { is_nullable: is_not_null != "t", ..Column::new(name, kind, select, &order) };
    // Their text is not taken for a value of their type.
    column.order.take_if(|_| is_bits || category == "C");
    column
}

fn explain(error: tokio_postgres::Error) -> anyhow::Error {
    let Some(code) = error.code().map(|code| code.code()) else {
        return PollError::new(ErrorClass::Unreachable, "the connection to it was lost").into();
    };
    let (class, message) = match (code, code.get(..2).unwrap_or_default()) {
        ("42501", _) => (ErrorClass::Denied, "lagline's role lacks SELECT on it, or row security would hide rows"),
        ("42703" | "42P01", _) => (ErrorClass::Missing, "a table or a column is not there, or no longer"),
        ("57014", _) => {
            (ErrorClass::Timeout, "a statement ran out of time; it may be locked, or lack an index on its key")
        }
        ("40001", _) => (ErrorClass::Conflict, "a statement was cancelled, to let the standby replay"),
        ("0A000" | "55000", _) => (ErrorClass::Config, "it refused a statement; a standby does for an unlogged table"),
        (_, "08" | "57") => (ErrorClass::Unreachable, "the connection to it was lost"),
        (_, "22") => (ErrorClass::Rejected, "a key or a filter does not fit the type of its column"),
        (_, "42") => (ErrorClass::Config, "it refused a statement; check the filters, and the types of the key"),
        _ => (ErrorClass::Unknown, "it refused a statement"),
    };
    PollError::new(class, format!("{message} ({})", code.escape_default()))
        .with_code(code.escape_default().to_string())
        .into()
}
