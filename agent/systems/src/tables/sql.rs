//! The statements that read rows, which are much the same for every engine that speaks SQL.

use anyhow::ensure;
use async_trait::async_trait;
use lagline_core::ErrorClass;
use lagline_core::compare::{Key, Row, Selection, Wanted};

use super::dialect::Dialect;
use super::position::{Head, Position};
use super::shape::{Shape, TableName, TableRead};
use super::{MAX_FOUND, MAX_TABLES, Store};
use crate::polling::PollError;

/// Takes each row's cells as they arrive.
pub type TakeRow<'a> = dyn FnMut(&mut dyn Iterator<Item = Option<&[u8]>>) -> anyhow::Result<()> + Send + 'a;

#[async_trait]
pub trait SqlServer: Send {
    fn dialect(&self) -> Dialect;

    /// Runs one statement by itself, read-only and with a timeout.
    async fn query(&mut self, statement: &str, take: &mut TakeRow<'_>) -> anyhow::Result<()>;

    /// A query for the schema and the name of each table.
    fn listing(&self) -> String;

    async fn describe(&mut self, table: &TableName) -> anyhow::Result<Option<Shape>>;

    async fn head(&mut self) -> anyhow::Result<Head> {
        Ok(Head::default())
    }

    async fn applied(&mut self) -> anyhow::Result<Option<Position>> {
        Ok(None)
    }

    async fn disconnect(&mut self) {}
}

pub struct SqlStore<S>(pub S);

/// A row of a catalog, with empty text for NULL.
pub type Texts<const N: usize> = [String; N];

pub async fn texts<const N: usize>(server: &mut dyn SqlServer, statement: &str) -> anyhow::Result<Vec<Texts<N>>> {
    let mut rows = Vec::new();
    let mut take = |cells: &mut dyn Iterator<Item = Option<&[u8]>>| {
        let many = || PollError::new(ErrorClass::Exhausted, format!("it has more than {MAX_TABLES} tables"));
        ensure!(rows.len() < MAX_TABLES, many());
        rows.push([(); N].map(|()| String::from_utf8_lossy(cells.next().flatten().unwrap_or_default()).into_owned()));
        Ok(())
    };
    server.query(statement, &mut take).await?;
    Ok(rows)
}

#[async_trait]
impl<S: SqlServer> Store for SqlStore<S> {
    async fn tables(&mut self) -> anyhow::Result<Vec<TableName>> {
        let listing = self.0.listing();
        Ok(texts(&mut self.0, &listing).await?.into_iter().map(|[schema, name]| TableName { schema, name }).collect())
    }

    async fn describe(&mut self, table: &TableName, _: Option<&Shape>) -> anyhow::Result<Option<Shape>> {
        Ok(self.0.describe(table).await?.filter(|shape| !shape.columns.is_empty()))
    }

    async fn rows(&mut self, read: &TableRead, rows: Selection<'_>, wanted: Wanted) -> anyhow::Result<Vec<Row>> {
        let (mut reader, mut found) = (read.reader(wanted), Vec::new());
        let statement = Select { dialect: self.0.dialect(), read }.statement(rows, wanted);
        let mut take = |cells: &mut dyn Iterator<Item = Option<&[u8]>>| {
            found.push(reader.read(cells).map_err(|why| PollError::new(ErrorClass::Config, why))?);
            Ok(())
        };
        self.0.query(&statement, &mut take).await?;
        let copies = || PollError::new(ErrorClass::Config, "it has very many rows with each key");
        ensure!(matches!(rows, Selection::Range { .. }) || found.len() < MAX_FOUND, copies());
        Ok(found)
    }

    async fn head(&mut self) -> anyhow::Result<Head> {
        self.0.head().await
    }

    async fn applied(&mut self) -> anyhow::Result<Option<Position>> {
        self.0.applied().await
    }

    fn as_sql(&mut self) -> Option<&mut dyn SqlServer> {
        Some(&mut self.0)
    }

    async fn disconnect(&mut self) {
        self.0.disconnect().await;
    }
}

struct Select<'a> {
    dialect: Dialect,
    read: &'a TableRead,
}

impl Select<'_> {
    fn statement(&self, rows: Selection<'_>, wanted: Wanted) -> String {
        let TableRead { key, values, version, .. } = self.read;
        let values = values.iter().filter(|_| wanted != Wanted::Keys);
        let cells: Vec<&str> =
            key.iter().map(|it| &it.select).chain(values).chain(version).map(String::as_str).collect();
        let (conditions, order, limit) = match rows {
            Selection::Range { after, through, limit } => {
                let bounds =
                    [after.map(|key| self.bound(key, ">", ">")), through.map(|key| self.bound(key, "<", "<="))];
                (bounds.into_iter().flatten().collect(), format!(" ORDER BY {}", self.names().join(", ")), limit)
            }
            Selection::Keys(keys) => (vec![self.one_of(keys)], String::new(), MAX_FOUND),
        };
        // Without it, ClickHouse shows every version of a row that it has yet to merge.
        let settings = if self.dialect == Dialect::ClickHouse { " SETTINGS final = 1" } else { "" };
        let filter = self.read.where_clause(&conditions);
        format!("SELECT {} FROM {}{filter}{order} LIMIT {limit}{settings}", cells.join(", "), self.read.table())
    }

    fn names(&self) -> Vec<String> {
        self.read.key.iter().map(|column| self.dialect.name(&column.name)).collect()
    }

    fn literals(&self, key: &Key) -> Vec<String> {
        self.read.key_fields.iter().zip(key.parts()).map(|(field, part)| self.dialect.literal(field, part)).collect()
    }

    /// `last` is the operator for the key's last column, and `strict` that for the others.
    fn bound(&self, key: &Key, strict: &str, last: &str) -> String {
        let (names, literals) = (self.names(), self.literals(key));
        if matches!(self.dialect, Dialect::Postgres | Dialect::Sqlite) {
            return format!("({}) {last} ({})", names.join(", "), literals.join(", "));
        }
        // The others use no index to compare rows.
        let nest = |inner: Option<String>, (name, value): (&String, &String)| {
            Some(match inner {
                None => format!("{name} {last} {value}"),
                Some(inner) => format!("{name} {strict} {value} OR {name} = {value} AND ({inner})"),
            })
        };
        names.iter().zip(&literals).rev().fold(None, nest).unwrap_or_default()
    }

    fn one_of(&self, keys: &[&Key]) -> String {
        let names = self.names();
        if let [name] = &names[..] {
            return format!(
                "{name} IN ({})",
                keys.iter().flat_map(|key| self.literals(key)).collect::<Vec<_>>().join(", ")
            );
        }
        let equals = |key: &&Key| {
            let each = names.iter().zip(self.literals(key)).map(|(name, value)| format!("{name} = {value}"));
            each.collect::<Vec<_>>().join(" AND ")
        };
        keys.iter().map(equals).collect::<Vec<_>>().join(" OR ")
    }
}
