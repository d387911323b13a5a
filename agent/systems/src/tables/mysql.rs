//! The tables of MySQL and MariaDB.

use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use lagline_core::ErrorClass;
use lagline_core::compare::Kind;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, Value};

use super::dialect::Dialect;
use super::position::{Head, Position};
use super::shape::{Column, Shape, TableName};
use super::sql::{SqlServer, TakeRow, Texts, texts};
use crate::mysql::{self, GtidSet, MySqlUri};
use crate::polling::PollError;

const DIALECT: Dialect = Dialect::MySql;
/// The default of `max_allowed_packet`.
const MAX_ROW_BYTES: usize = 64 << 20;

pub struct MySqlTables {
    uri: MySqlUri,
    timeout: Duration,
    connection: Option<Conn>,
    is_mariadb: bool,
}

impl MySqlTables {
    pub fn new(uri: MySqlUri, timeout: Duration) -> MySqlTables {
        MySqlTables { uri, timeout, connection: None, is_mariadb: false }
    }

    async fn take_connection(&mut self) -> mysql_async::Result<Conn> {
        // A server ends a connection that has been idle for long, as while a job's next run is awaited.
        if let Some(mut connection) = self.connection.take()
            && connection.ping().await.is_ok()
        {
            return Ok(connection);
        }
        let mut connection = mysql::connect(&self.uri, MAX_ROW_BYTES).await?;
        self.is_mariadb = mysql::is_mariadb(&mut connection).await?;
        let limit = match self.is_mariadb {
            true => format!("max_statement_time = {}", self.timeout.as_secs_f64()),
            false => format!("max_execution_time = {}", self.timeout.as_millis()),
        };
        let wait = self.timeout.as_secs().max(1);
        let settings = format!(
            "SET NAMES utf8mb4, SESSION time_zone = '+00:00', autocommit = 1, sql_mode = '', lock_wait_timeout = {wait}, \
            {limit}; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY"
        );
        connection.query_drop(settings).await?;
        Ok(connection)
    }

    /// With the transactions that it has applied.
    async fn positions(&mut self) -> anyhow::Result<(Head, Option<Position>)> {
        self.connection = Some(self.take_connection().await.map_err(mysql::explain)?);
        let query = match self.is_mariadb {
            true => "SELECT @@gtid_binlog_pos, @@gtid_binlog_state, @@gtid_slave_pos, @@log_bin, @@read_only",
            false => "SELECT @@global.gtid_executed, '', '', @@gtid_mode = 'ON' AND @@log_bin, @@read_only",
        };
        let query = format!("{query}, concat_ws(' ', @@server_id, @@hostname, @@port, @@datadir)");
        let [written, by_writer, applied, is_logged, read_only, server] =
            texts(self, &query).await?.pop().context("no answer")?;
        let position = |all: &str, by_writer: &str| {
            let all = GtidSet::parse(all)?;
            let by_writer = if self.is_mariadb { GtidSet::parse_by_server(by_writer)? } else { all.clone() };
            Some(Position::Gtids { all, by_writer })
        };
        let own = position(&written, &by_writer);
        let applied = if self.is_mariadb { position(&applied, &applied) } else { own.clone() };
        let is_on = |flag: &str| !matches!(flag, "0" | "OFF");
        let position = own.filter(|_| is_on(&is_logged));
        Ok((Head { server, position, is_replica: is_on(&read_only), ..Head::default() }, applied))
    }
}

#[async_trait]
impl SqlServer for MySqlTables {
    fn dialect(&self) -> Dialect {
        DIALECT
    }

    async fn query(&mut self, statement: &str, take: &mut TakeRow<'_>) -> anyhow::Result<()> {
        let mut connection = self.take_connection().await.map_err(mysql::explain)?;
        let mut rows = connection.query_iter(statement).await.map_err(explain)?;
        while let Some(row) = rows.next().await.map_err(explain)? {
            let cell = |index| if let Some(Value::Bytes(bytes)) = row.as_ref(index) { Some(&bytes[..]) } else { None };
            take(&mut (0..row.len()).map(cell))?;
        }
        self.connection = Some(connection);
        Ok(())
    }

    fn listing(&self) -> String {
        let schemas = match self.uri.database() {
            Some(database) => format!("= {}", DIALECT.text(database)),
            None => "NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')".to_owned(),
        };
        format!(
            "SELECT table_schema, table_name FROM information_schema.tables
            WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema {schemas}"
        )
    }

    async fn describe(&mut self, table: &TableName) -> anyhow::Result<Option<Shape>> {
        let its =
            format!("table_schema = {} AND table_name = {}", DIALECT.text(&table.schema), DIALECT.text(&table.name));
        let columns = format!(
            "SELECT column_name, data_type, coalesce(datetime_precision, character_octet_length), is_nullable,
                collation_name, extra
            FROM information_schema.columns WHERE {its} ORDER BY ordinal_position"
        );
        let indexes = format!(
            "SELECT index_name, column_name, nullable FROM information_schema.statistics WHERE {its} AND non_unique = 0
            ORDER BY index_name <> 'PRIMARY', index_name, seq_in_index"
        );
        let (columns, indexes): (Vec<Texts<6>>, Vec<Texts<3>>) =
            (texts(self, &columns).await?, texts(self, &indexes).await?);
        let is_key =
            |index: &&[Texts<3>]| index.iter().all(|[_, name, nullable]| !name.is_empty() && nullable.is_empty());
        let key = indexes.chunk_by(|a, b| a[0] == b[0]).find(is_key).unwrap_or_default();
        let stamp = columns.iter().find(|[.., extra]| extra.to_lowercase().contains("on update"));
        Ok(Some(Shape {
            from: DIALECT.table(table),
            columns: columns.iter().map(column).collect(),
            key: key.iter().map(|[_, name, _]| name.clone()).collect(),
            stamp: stamp.map(|[name, ..]| name.clone()),
            ..Shape::default()
        }))
    }

    async fn head(&mut self) -> anyhow::Result<Head> {
        Ok(self.positions().await?.0)
    }

    async fn applied(&mut self) -> anyhow::Result<Option<Position>> {
        Ok(self.positions().await?.1)
    }

    async fn disconnect(&mut self) {
        if let Some(connection) = self.connection.take() {
            let _ = connection.disconnect().await;
        }
    }
}

fn column([name, type_name, size, nullable, collation, _]: &Texts<6>) -> Column {
    let kind = match type_name.as_str() {
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "year" | "bit" => Kind::Integer,
        "decimal" => Kind::Decimal,
        "float" | "double" => Kind::Float { is_single: type_name == "float" },
        "char" => Kind::Char,
        "binary" => Kind::Fixed(size.parse().unwrap_or(0)),
        "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => Kind::Bytes,
        "uuid" => Kind::Uuid,
        "json" => Kind::Json { is_typed: false },
        "date" => Kind::Date,
        "datetime" | "timestamp" => Kind::Timestamp(size.parse().unwrap_or(0)),
        "time" => Kind::Time(size.parse().unwrap_or(0)),
        _ => Kind::Text,
    };
    let select = match type_name.as_str() {
        // It is printed with only six digits.
        "float" => format!("{} + 0e0", DIALECT.name(name)),
        "bit" => format!("{} + 0", DIALECT.name(name)),
        _ => DIALECT.name(name),
    };
    let order = format!("mysql {}", if collation.is_empty() { type_name } else { collation });
    let mut column = Column { is_nullable: nullable == "YES", ..Column::new(name, kind, select, &order) };
    // They are sorted by their numbers, and compared by their words.
    column.order.take_if(|_| ["enum", "set"].contains(&type_name.as_str()));
    column
}

fn explain(error: Error) -> anyhow::Error {
    let Error::Server(refusal) = error else {
        return PollError::new(ErrorClass::Unreachable, "the connection to it was lost").into();
    };
    let (class, message) = match refusal.code {
        1044 | 1142 | 1143 => (ErrorClass::Denied, "lagline's user lacks SELECT on it"),
        1054 | 1146 => (ErrorClass::Missing, "a table or a column is not there, or no longer"),
        1205 | 1969 | 3024 => {
            (ErrorClass::Timeout, "a statement ran out of time; it may be locked, or lack an index on its key")
        }
        1053 | 1317 | 1927 => (ErrorClass::Unreachable, "the connection to it was lost"),
        _ => (ErrorClass::Config, "it refused a statement; check the filters, and the types of the key"),
    };
    PollError::new(class, format!("{message} ({})", refusal.code)).with_code(refusal.code.to_string()).into()
}
