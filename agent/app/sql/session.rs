//! One client's SQLite database, in memory. Its views last; its tables are filled for each statement and emptied after.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lagline_systems::show::Relation;
use rusqlite::hooks::AuthContext;
use rusqlite::limits::Limit;
use rusqlite::types::{Value as Cell, ValueRef};
use rusqlite::{Connection, ErrorCode, Statement};
use serde_json::Value;

use super::guard::{QueryBudget, QueryGuard};
use super::relations::RELATIONS;
use super::values::ColumnType;
use super::{Failure, FailureKind, SqlCall, SqlPurpose, StatementResult, compatibility, syntax};
use crate::config::Sql;
use crate::export::report::Report;

/// One function call cannot be interrupted, and some take time in the square of this.
const MAX_VALUE_BYTES: i32 = 256 << 10;
const MAX_PATTERN_BYTES: i32 = 256;
const STEPS_BETWEEN_CHECKS: i32 = 200;
/// What SQLite may hold besides a query: the state directory's cache and its largest request.
const OTHER_SQLITE_MEMORY: usize = 64 << 20;
/// Enough to tell the types of the columns by.
const PROBED_ROWS: usize = 100;

pub struct SqlSession {
    db: Connection,
    guard: Arc<Mutex<QueryGuard>>,
}

fn lock(guard: &Mutex<QueryGuard>) -> MutexGuard<'_, QueryGuard> {
    guard.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SqlSession {
    pub fn open() -> rusqlite::Result<SqlSession> {
        let mut db = Connection::open_in_memory()?;
        let guard = Arc::new(Mutex::new(QueryGuard::default()));
        // A sort must not spill into a file, and emptied tables give their pages back.
        db.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = OFF")?;
        for Relation { name, columns, .. } in RELATIONS.iter() {
            db.execute_batch(&format!("CREATE TABLE {name} ({columns})"))?;
        }
        compatibility::add_functions(&db)?;
        db.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0)?;
        db.set_limit(Limit::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)?;
        db.set_limit(Limit::SQLITE_LIMIT_LIKE_PATTERN_LENGTH, MAX_PATTERN_BYTES)?;
        let asked = guard.clone();
        let timed = guard.clone();
        db.authorizer(Some(move |context: AuthContext<'_>| lock(&asked).authorize(context.action)))?;
        db.progress_handler(STEPS_BETWEEN_CHECKS, Some(move || lock(&timed).must_stop()))?;
        Ok(SqlSession { db, guard })
    }

    /// Runs each statement in turn, up to the first that fails. One deadline and one cap on rows cover them all.
    pub fn run(&mut self, call: &SqlCall, report: &Report, limits: Sql) -> Vec<Result<StatementResult, Failure>> {
        let sql = &call.sql;
        let backstop = limits.memory_bytes.saturating_mul(2).saturating_add(OTHER_SQLITE_MEMORY);
        let _ = self.as_ours(|db| db.pragma_update(None, "hard_heap_limit", backstop as i64));
        *lock(&self.guard) = QueryGuard { budget: Some(QueryBudget::start(limits)), ..QueryGuard::default() };
        let mut run = Execution {
            session: self,
            call,
            report,
            limits,
            lowercase: sql.to_ascii_lowercase(),
            filled: Vec::new(),
            rows: 0,
            bytes: 0,
        };
        let mut answers = Vec::new();
        for statement in syntax::statements(sql) {
            let of_sqlite = || run.answer(statement).map_err(|error| self.explain(&error, sql, limits));
            if answers.push_mut(compatibility::answer(statement).unwrap_or_else(of_sqlite)).is_err() {
                break;
            }
        }
        *lock(&self.guard) = QueryGuard::default();
        for name in run.filled {
            if let Err(error) = self.as_ours(|db| db.execute_batch(&format!("DELETE FROM {name}"))) {
                answers.push(Err(self.explain(&error, "", limits)));
            }
        }
        answers
    }

    fn as_ours<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> rusqlite::Result<T> {
        lock(&self.guard).trusted = true;
        let done = work(&self.db);
        lock(&self.guard).trusted = false;
        done
    }

    fn explain(&self, error: &rusqlite::Error, sql: &str, limits: Sql) -> Failure {
        if let Some(breach) = lock(&self.guard).breach.take() {
            return breach;
        }
        let message = match error {
            rusqlite::Error::SqlInputError { msg, .. } => msg.clone(),
            _ => error.to_string(),
        };
        let names = || RELATIONS.iter().map(|relation| relation.name).collect::<Vec<_>>().join(", ");
        match error.sqlite_error_code() {
            Some(ErrorCode::OutOfMemory) => Failure::memory(limits),
            Some(ErrorCode::TooBig) => Failure(FailureKind::Limit, "a value may be 256 KiB at most".to_owned()),
            _ if sql.contains("pg_catalog") => Failure(
                FailureKind::Invalid,
                format!("there is no Postgres catalog here; the relations are {}", names()),
            ),
            _ if message.starts_with("no such table") => {
                Failure(FailureKind::Invalid, format!("{message}; the relations are {}", names()))
            }
            _ => Failure(FailureKind::Invalid, message),
        }
    }
}

/// One call's statements.
struct Execution<'a> {
    session: &'a SqlSession,
    call: &'a SqlCall,
    report: &'a Report,
    limits: Sql,
    lowercase: String,
    filled: Vec<&'static str>,
    rows: usize,
    bytes: usize,
}

impl Execution<'_> {
    fn answer(&mut self, sql: &str) -> rusqlite::Result<StatementResult> {
        let views = self.session.as_ours(|db| {
            let mut definitions = db.prepare(
                "SELECT lower(sql) FROM (SELECT * FROM sqlite_schema UNION ALL SELECT * FROM sqlite_temp_schema) \
                 WHERE type = 'view'",
            )?;
            definitions.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<Vec<String>>>()
        })?;
        lock(&self.session.guard).views = views.len();
        let mut statement = self.session.db.prepare(sql)?;
        let command = lock(&self.session.guard).command.take();
        let command = command.or((statement.column_count() == 0).then_some("DROP VIEW")).map(str::to_owned);
        self.bind(&mut statement)?;
        // The authorizer would say more exactly what is read, but is not told of a table that is only joined by USING.
        let is_named =
            |relation: &&Relation<Report>| views.iter().chain([&self.lowercase]).any(|sql| sql.contains(relation.name));
        for relation in RELATIONS.iter().filter(is_named).collect::<Vec<_>>() {
            if !self.filled.contains(&relation.name) && self.call.purpose != SqlPurpose::Check {
                self.filled.push(relation.name);
                self.session.as_ours(|db| self.fill(db, relation))?;
            }
        }
        let declared = |column: rusqlite::Column<'_>| ColumnType::declared(column.decl_type()?);
        let mut declared: Vec<_> = statement.columns().map(declared).collect();
        let bytes_before = self.bytes;
        let rows = match self.call.purpose {
            SqlPurpose::Run => self.read(&mut statement, usize::MAX)?,
            SqlPurpose::Check => Vec::new(),
            SqlPurpose::Describe if declared.iter().all(Option::is_some) => Vec::new(),
            // Its parameters are made up, so a failure says nothing.
            SqlPurpose::Describe => {
                declared = self.types_by_view(&statement).unwrap_or(declared);
                lock(&self.session.guard).breach = None;
                self.read(&mut statement, PROBED_ROWS.min(self.limits.rows)).unwrap_or_default()
            }
        };
        lock(&self.session.guard).command = None;
        let columns = statement.column_names().map(str::to_owned).collect();
        Ok(StatementResult { command, columns, rows, declared, bytes: self.bytes - bytes_before, effect: None })
    }

    fn bind(&self, statement: &mut Statement<'_>) -> rusqlite::Result<()> {
        for place in 1..=statement.parameter_count() {
            let name = statement.parameter_name(place).unwrap_or("?");
            let Some(value) = syntax::parameter(name).and_then(|(index, _)| self.call.parameters.get(index)) else {
                let cause = format!("`{name}` has no value; only a Postgres driver can give one, for $1, $2 and so on");
                lock(&self.session.guard).breach = Some(Failure(FailureKind::Invalid, cause));
                return Err(rusqlite::Error::InvalidQuery);
            };
            statement.raw_bind_parameter(place, cell(value.clone()))?;
        }
        Ok(())
    }

    /// SQLite tells the type of a `CAST` only for the column of a view.
    fn types_by_view(&self, query: &Statement<'_>) -> Option<Vec<Option<ColumnType>>> {
        self.session.db.execute(&format!("CREATE TEMP VIEW lagline_probe AS {}", query.expanded_sql()?), []).ok()?;
        let types = self.session.as_ours(|db| {
            let mut names = db.prepare("SELECT type FROM pragma_table_info('lagline_probe', 'temp')")?;
            names.query_map([], |row| Ok(ColumnType::declared(&row.get::<_, String>(0)?)))?.collect()
        });
        self.session.as_ours(|db| db.execute_batch("DROP VIEW temp.lagline_probe")).and(types).ok()
    }

    fn fill(&self, db: &Connection, relation: &Relation<Report>) -> rusqlite::Result<()> {
        let places = ", ?".repeat(relation.columns.matches(',').count());
        let mut insert = db.prepare(&format!("INSERT INTO {} VALUES (?{places})", relation.name))?;
        let mut outcome = Ok(0);
        (relation.rows)(self.report, &mut |row| {
            if let (Ok(_), Value::Array(row)) = (&outcome, row) {
                outcome = insert.execute(rusqlite::params_from_iter(row.into_iter().map(cell)));
            }
        });
        outcome.map(drop)
    }

    fn read(&mut self, statement: &mut Statement<'_>, most_rows: usize) -> rusqlite::Result<Vec<Vec<Value>>> {
        let width = statement.column_count();
        let mut found = Vec::new();
        let mut rows = statement.raw_query();
        while found.len() < most_rows
            && let Some(row) = rows.next()?
        {
            let row: Vec<Value> = (0..width).map(|column| row.get_ref(column).map(value)).collect::<Result<_, _>>()?;
            self.rows += 1;
            self.bytes += row.iter().map(|cell| size_of::<Value>() + cell.as_str().map_or(0, str::len)).sum::<usize>();
            // The answer is copied again on its way out.
            let breach = if self.rows > self.limits.rows {
                Failure(
                    FailureKind::Limit,
                    format!("the query gives more than {} rows (sql.rows); add a LIMIT", self.limits.rows),
                )
            } else if self.bytes > self.limits.memory_bytes / 8 {
                Failure::memory(self.limits)
            } else {
                found.push(row);
                continue;
            };
            lock(&self.session.guard).breach = Some(breach);
            return Err(rusqlite::Error::InvalidQuery);
        }
        Ok(found)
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
