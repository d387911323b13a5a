//! Reads the rows of tables, from any engine, and only ever reads.
//!
//! A server's message about a statement can quote a key, so no error here holds one.

mod clickhouse;
mod dialect;
mod mysql;
mod position;
mod postgres;
mod shape;
mod sql;
mod sqlite;

use async_trait::async_trait;
use lagline_core::compare::{Row, Selection, Wanted};

pub use self::clickhouse::ClickHouse;
pub use self::dialect::Dialect;
pub use self::mysql::MySqlTables;
pub use self::position::{Head, Position};
pub use self::postgres::PgTables;
pub use self::shape::{Column, Shape, TableName, TableRead};
pub use self::sql::{SqlServer, SqlStore, Texts, texts};
pub use self::sqlite::Sqlite;

/// The most that a database may have.
pub const MAX_TABLES: usize = 100_000;
/// The most that one statement may find by their keys. Only a table that keeps every version of a row has more.
pub const MAX_FOUND: usize = 20_000;

/// One end of a comparison. It connects when it has to, and a call that is cancelled ends its connection.
#[async_trait]
pub trait Store: Send {
    async fn tables(&mut self) -> anyhow::Result<Vec<TableName>>;

    /// `None` if there is no such table. `source` is given to a destination.
    async fn describe(&mut self, table: &TableName, source: Option<&Shape>) -> anyhow::Result<Option<Shape>>;

    async fn rows(&mut self, read: &TableRead, rows: Selection<'_>, wanted: Wanted) -> anyhow::Result<Vec<Row>>;

    /// How far it has written.
    async fn head(&mut self) -> anyhow::Result<Head> {
        Ok(Head::default())
    }

    /// How far it has applied another server's changes, if it follows one by position.
    async fn applied(&mut self) -> anyhow::Result<Option<Position>> {
        Ok(None)
    }

    fn as_sql(&mut self) -> Option<&mut dyn SqlServer> {
        None
    }

    async fn disconnect(&mut self) {}
}
