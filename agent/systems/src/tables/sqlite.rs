//! The tables of a SQLite file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use lagline_core::ErrorClass;
use lagline_core::compare::Kind;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use tokio::sync::mpsc;

use super::dialect::Dialect;
use super::position::Head;
use super::shape::{Column, Shape, TableName};
use super::sql::{SqlServer, TakeRow, Texts, texts};
use crate::polling::{BlockingRead, PollError};

const DIALECT: Dialect = Dialect::Sqlite;
/// Rows go from the reading thread in parcels of about this size.
const PARCEL_BYTES: usize = 64 << 10;
const STEPS_BETWEEN_CHECKS: i32 = 10_000;

type Cells = Vec<Option<Vec<u8>>>;

pub struct Sqlite {
    path: PathBuf,
    timeout: Duration,
    thread: BlockingRead,
}

impl Sqlite {
    pub fn new(path: PathBuf, timeout: Duration) -> Sqlite {
        Sqlite { path, timeout, thread: BlockingRead::default() }
    }
}

#[async_trait]
impl SqlServer for Sqlite {
    fn dialect(&self) -> Dialect {
        DIALECT
    }

    async fn query(&mut self, statement: &str, take: &mut TakeRow<'_>) -> anyhow::Result<()> {
        let (parcels, mut arrivals) = mpsc::channel(2);
        let (path, timeout, statement) = (self.path.clone(), self.timeout, statement.to_owned());
        let reading = self.thread.run(timeout * 2, move || read(&path, timeout, &statement, parcels).map_err(explain));
        let taking = async move {
            while let Some(parcel) = arrivals.recv().await {
                parcel.iter().try_for_each(|cells: &Cells| take(&mut cells.iter().map(Option::as_deref)))?;
            }
            anyhow::Ok(())
        };
        let (read, taken) = tokio::join!(reading, taking);
        taken.and(read)
    }

    fn listing(&self) -> String {
        "SELECT '', name FROM pragma_table_list WHERE schema = 'main' AND type = 'table' AND name NOT GLOB 'sqlite_*'"
            .to_owned()
    }

    async fn head(&mut self) -> anyhow::Result<Head> {
        let file = texts(self, "SELECT file FROM pragma_database_list WHERE name = 'main'").await?.pop();
        Ok(Head { server: file.map(|[path]| path).unwrap_or_default(), ..Head::default() })
    }

    async fn describe(&mut self, table: &TableName) -> anyhow::Result<Option<Shape>> {
        let query = format!(
            r#"SELECT c.name, upper(c.type), c."notnull", c.pk, (
                SELECT x.coll FROM pragma_index_list({0}) AS i, pragma_index_xinfo(i.name) AS x
                WHERE i.origin = 'pk' AND x.name = c.name)
            FROM pragma_table_xinfo({0}) AS c WHERE c.hidden <> 1"#,
            DIALECT.text(&table.name)
        );
        let rows: Vec<Texts<5>> = texts(self, &query).await?;
        let place =
            |[name, _, _, place, _]: &Texts<5>| Some((place.parse::<std::num::NonZeroU32>().ok()?, name.clone()));
        let mut key: Vec<_> = rows.iter().filter_map(place).collect();
        key.sort();
        Ok(Some(Shape {
            from: DIALECT.name(&table.name),
            columns: rows.iter().map(column).collect(),
            key: key.into_iter().map(|(_, name)| name).collect(),
            ..Shape::default()
        }))
    }
}

/// It stops as soon as nobody waits for its rows.
fn read(path: &Path, timeout: Duration, statement: &str, parcels: mpsc::Sender<Vec<Cells>>) -> rusqlite::Result<()> {
    let mut connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(timeout)?;
    let watched = parcels.clone();
    connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(move || watched.is_closed()))?;
    let mut statement = connection.prepare(statement)?;
    let (columns, mut rows) = (statement.column_count(), statement.query([])?);
    let (mut parcel, mut bytes) = (Vec::new(), 0);
    while let Some(row) = rows.next()? {
        let cells: Cells = (0..columns).map(|index| row.get_ref(index).map(cell)).collect::<Result<_, _>>()?;
        bytes += cells.iter().map(|cell| size_of_val(cell) + cell.as_ref().map_or(0, Vec::len)).sum::<usize>();
        parcel.push(cells);
        if bytes > PARCEL_BYTES {
            bytes = 0;
            let _ = parcels.blocking_send(std::mem::take(&mut parcel));
        }
    }
    let _ = parcels.blocking_send(parcel);
    Ok(())
}

fn cell(value: ValueRef<'_>) -> Option<Vec<u8>> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string().into()),
        ValueRef::Real(number) => Some(number.to_string().into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(bytes.to_vec()),
    }
}

/// By the rules from which SQLite itself takes a column's affinity.
fn column([name, declared, not_null, _, collation]: &Texts<5>) -> Column {
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    let kind = match () {
        () if has(&["INT", "BOOL"]) => Kind::Integer,
        () if has(&["BLOB"]) => Kind::Bytes,
        () if has(&["REAL", "FLOA", "DOUB"]) => Kind::Float { is_single: false },
        () if has(&["NUMERIC", "DECIMAL"]) => Kind::Decimal,
        () => Kind::Text,
    };
    let order = if collation == "BINARY" { Column::BY_BYTES.to_owned() } else { format!("sqlite {collation}") };
    let mut column = Column { is_nullable: not_null == "0", ..Column::new(name, kind, DIALECT.name(name), &order) };
    // Blobs come after all other values, so this can use an index.
    column.misfit = Some(format!("{} {} X''", column.select, if kind == Kind::Bytes { "<" } else { ">=" }));
    // Without a type, 1 and '1' are two keys that read the same.
    column.order.take_if(|_| declared.is_empty() || declared == "ANY");
    column
}

fn explain(error: rusqlite::Error) -> anyhow::Error {
    let (class, message) = match error.sqlite_error_code() {
        Some(ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => (ErrorClass::Missing, "its file cannot be opened"),
        Some(ErrorCode::NotADatabase) => (ErrorClass::Config, "its file is no SQLite database"),
        Some(ErrorCode::DatabaseCorrupt) => (ErrorClass::Unknown, "its file is damaged"),
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => (ErrorClass::Conflict, "a writer keeps it locked"),
        _ => (ErrorClass::Config, "it refused a statement; a column may be gone, or a filter may be wrong"),
    };
    PollError::new(class, message).into()
}
