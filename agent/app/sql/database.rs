//! The SQLite database of one query, in the memory of the query's own process.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::hooks::AuthContext;
use rusqlite::limits::Limit;
use rusqlite::types::{Value as Cell, ValueRef};
use rusqlite::{Connection, ErrorCode, Statement};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::guard::QueryGuard;
use super::relations::RELATIONS;
use super::values::ColumnType;
use super::views::{SqlView, ViewChange};
use super::{Failure, FailureKind, Outcome, SqlCall, SqlPurpose, StatementResult, compatibility, syntax};

const MAX_VALUE_BYTES: i32 = 256 << 10;
const MAX_PATTERN_BYTES: i32 = 256;
/// A message may quote a value.
const MAX_MESSAGE_BYTES: usize = 1000;
/// Enough to tell the types of the columns by.
const PROBED_ROWS: usize = 100;

/// All that the process is told, apart from the rows.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WorkOrder {
    pub call: SqlCall,
    pub views: Vec<SqlView>,
    /// The name and the columns of each.
    pub tables: Vec<(String, String)>,
    pub rows: usize,
    pub memory_bytes: usize,
}

pub(super) struct QueryDatabase<'a> {
    db: Connection,
    guard: Arc<Mutex<QueryGuard>>,
    order: &'a WorkOrder,
    /// One cap on rows and one on bytes cover all statements.
    given: Given,
}

#[derive(Clone, Copy, Default)]
struct Given {
    rows: usize,
    bytes: usize,
}

fn lock(guard: &Mutex<QueryGuard>) -> MutexGuard<'_, QueryGuard> {
    guard.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> QueryDatabase<'a> {
    /// `next_row` gives the rows of each table in turn, and `None` after each table.
    pub fn open(order: &'a WorkOrder, next_row: fn() -> Option<Vec<Value>>) -> Result<Self, Failure> {
        let guard = Arc::<Mutex<QueryGuard>>::default();
        let open = || {
            let mut db = Connection::open_in_memory()?;
            db.pragma_update(None, "hard_heap_limit", i64::try_from(order.memory_bytes).unwrap_or(i64::MAX))?;
            // A sort must not spill into a file.
            db.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA journal_mode = OFF; BEGIN")?;
            for (name, columns) in &order.tables {
                db.execute_batch(&format!("CREATE TABLE {name} ({columns})"))?;
                let places = ", ?".repeat(columns.matches(',').count());
                let mut insert = db.prepare(&format!("INSERT INTO {name} VALUES (?{places})"))?;
                while let Some(row) = next_row() {
                    insert.execute(rusqlite::params_from_iter(row.into_iter().map(cell)))?;
                }
            }
            db.execute_batch("COMMIT")?;
            compatibility::add_functions(&db)?;
            db.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
            db.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
            db.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES)?;
            order.views.iter().try_for_each(|view| db.execute(&view.definition, []).map(drop))?;
            let asked = guard.clone();
            db.authorizer(Some(move |context: AuthContext<'_>| lock(&asked).authorize(context.action)))?;
            Ok(db)
        };
        let db = open().map_err(|error| explain(&error, order))?;
        Ok(QueryDatabase { db, guard, order, given: Given::default() })
    }

    pub fn answer(&mut self, sql: &str) -> Outcome {
        if let Some(outcome) = compatibility::answer(sql) {
            return outcome;
        }
        let mut given = self.given;
        let answer = self.execute(sql, &mut given);
        self.given = given;
        answer.map_err(|error| lock(&self.guard).breach.take().unwrap_or_else(|| explain(&error, self.order)))
    }

    fn execute(&self, sql: &str, given: &mut Given) -> rusqlite::Result<StatementResult> {
        *lock(&self.guard) = QueryGuard::default();
        let mut statement = self.db.prepare(sql)?;
        let command = lock(&self.guard).command.take();
        let command = command.or((statement.column_count() == 0).then_some("DROP VIEW")).map(str::to_owned);
        self.bind(&mut statement)?;
        let bytes_before = given.bytes;
        let name = |name: &str| self.count(given, name).map(|()| name.to_owned());
        let columns = statement.column_names().map(name).collect::<Result<_, _>>()?;
        let declared = |column: rusqlite::Column<'_>| ColumnType::declared(column.decl_type()?);
        let mut declared: Vec<_> = statement.columns().map(declared).collect();
        let mut change = None;
        let rows = match self.order.call.purpose {
            SqlPurpose::Run if command.is_some() => {
                change = self.change_views(&mut statement)?;
                Vec::new()
            }
            SqlPurpose::Run => self.read(&mut statement, usize::MAX, given)?,
            SqlPurpose::Check => Vec::new(),
            SqlPurpose::Describe if declared.iter().all(Option::is_some) => Vec::new(),
            // Its parameters are made up, so a failure says nothing.
            SqlPurpose::Describe => {
                declared = self.types_by_view(&statement).unwrap_or(declared);
                self.read(&mut statement, PROBED_ROWS.min(self.order.rows), given).unwrap_or_default()
            }
        };
        Ok(StatementResult {
            command,
            columns,
            rows,
            declared,
            bytes: given.bytes - bytes_before,
            effect: None,
            change,
        })
    }

    fn as_ours<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> rusqlite::Result<T> {
        lock(&self.guard).trusted = true;
        let done = work(&self.db);
        lock(&self.guard).trusted = false;
        done
    }

    fn refuse<T>(&self, failure: Failure) -> rusqlite::Result<T> {
        lock(&self.guard).breach = Some(failure);
        Err(rusqlite::Error::InvalidQuery)
    }

    fn bind(&self, statement: &mut Statement<'_>) -> rusqlite::Result<()> {
        for place in 1..=statement.parameter_count() {
            let name = statement.parameter_name(place).unwrap_or("?");
            let Some(value) = syntax::parameter(name).and_then(|(index, _)| self.order.call.parameters.get(index))
            else {
                let cause = format!("`{name}` has no value; only a Postgres driver can give one, for $1, $2 and so on");
                return self.refuse(Failure(FailureKind::Invalid, cause));
            };
            statement.raw_bind_parameter(place, cell(value.clone()))?;
        }
        Ok(())
    }

    /// With `IF EXISTS` or `IF NOT EXISTS` there may be no change.
    fn change_views(&self, statement: &mut Statement<'_>) -> rusqlite::Result<Option<ViewChange>> {
        let before = self.views()?;
        statement.raw_execute()?;
        let after = self.views()?;
        let only_in = |these: &[SqlView], those: &[SqlView]| these.iter().find(|view| !those.contains(view)).cloned();
        let created = only_in(&after, &before).map(ViewChange::Created);
        Ok(created.or_else(|| only_in(&before, &after).map(ViewChange::Dropped)))
    }

    fn views(&self) -> rusqlite::Result<Vec<SqlView>> {
        self.as_ours(|db| {
            // SQLite stores a definition without its `TEMP`.
            let mut views = db.prepare(
                "SELECT lower(name), sql FROM sqlite_schema WHERE type = 'view' UNION ALL \
                 SELECT lower(name), 'CREATE TEMP' || substr(sql, 7) FROM sqlite_temp_schema",
            )?;
            views.query_map([], |row| Ok(SqlView { name: row.get(0)?, definition: row.get(1)? }))?.collect()
        })
    }

    /// SQLite tells the type of a `CAST` only for the column of a view.
    fn types_by_view(&self, query: &Statement<'_>) -> Option<Vec<Option<ColumnType>>> {
        self.db.execute(&format!("CREATE TEMP VIEW lagline_probe AS {}", query.expanded_sql()?), []).ok()?;
        let types = self.as_ours(|db| {
            let mut names = db.prepare("SELECT type FROM pragma_table_info('lagline_probe', 'temp')")?;
            names.query_map([], |row| Ok(ColumnType::declared(&row.get::<_, String>(0)?)))?.collect()
        });
        types.ok()
    }

    fn read(&self, statement: &mut Statement<'_>, most: usize, given: &mut Given) -> rusqlite::Result<Vec<Vec<Value>>> {
        let width = statement.column_count();
        let mut found = Vec::new();
        let mut rows = statement.raw_query();
        while found.len() < most
            && let Some(row) = rows.next()?
        {
            given.rows += 1;
            if given.rows > self.order.rows {
                let cause = format!("the query gives more than {} rows (sql.rows); add a LIMIT", self.order.rows);
                return self.refuse(Failure(FailureKind::Limit, cause));
            }
            let mut cells = Vec::with_capacity(width);
            for column in 0..width {
                let cell = cells.push_mut(value(row.get_ref(column)?));
                self.count(given, cell.as_str().unwrap_or_default())?;
            }
            found.push(cells);
        }
        Ok(found)
    }

    /// Counts a cell or a column's name at its largest, which is in memory or else as JSON.
    fn count(&self, given: &mut Given, text: &str) -> rusqlite::Result<()> {
        let escaped = |byte| match byte {
            b'"' | b'\\' | b'\n' | b'\r' | b'\t' => 2,
            ..b' ' => 6,
            _ => 1,
        };
        given.bytes += size_of::<Value>() + text.bytes().map(escaped).sum::<usize>();
        // The answer is copied again on its way out.
        if given.bytes > self.order.memory_bytes / 8 {
            return self.refuse(Failure::memory(self.order.memory_bytes));
        }
        Ok(())
    }
}

fn explain(error: &rusqlite::Error, order: &WorkOrder) -> Failure {
    let mut message = match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
        _ => error.to_string(),
    };
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    let names = || RELATIONS.iter().map(|relation| relation.name).collect::<Vec<_>>().join(", ");
    match error.sqlite_error_code() {
        Some(ErrorCode::OutOfMemory) => Failure::memory(order.memory_bytes),
        Some(ErrorCode::TooBig) => Failure(FailureKind::Limit, "a value may be 256 KiB at most".to_owned()),
        _ if order.call.sql.contains("pg_catalog") => {
            Failure(FailureKind::Invalid, format!("there is no Postgres catalog here; the relations are {}", names()))
        }
        _ if message.starts_with("no such table") => {
            Failure(FailureKind::Invalid, format!("{message}; the relations are {}", names()))
        }
        _ => Failure(FailureKind::Invalid, message),
    }
}

fn cell(value: Value) -> Cell {
    match value {
        Value::Null => Cell::Null,
        Value::Bool(flag) => Cell::Integer(flag.into()),
        Value::Number(number) => {
            number.as_i64().map(Cell::Integer).or(number.as_f64().map(Cell::Real)).unwrap_or(Cell::Null)
        }
        Value::String(text) => Cell::Text(text),
        nested => Cell::Text(nested.to_string()),
    }
}

fn value(cell: ValueRef<'_>) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => bytes.iter().fold("\\x".to_owned(), |hex, byte| hex + &format!("{byte:02x}")).into(),
    }
}
