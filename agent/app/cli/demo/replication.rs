//! A real replication from one SQLite file to another, which reports on itself as any program can.

use std::path::Path;
use std::time::{Duration, Instant};

use lagline_systems::util::clock;
use rusqlite::Connection;
use serde_json::{Value, json};

pub const PIPELINE: &str = "demo";
pub const TABLES: [&str; 2] = ["orders", "users"];
const ROWS_PER_SECOND: f64 = 400.0;
/// How long the slowed part takes over one batch.
const DELAY: Duration = Duration::from_millis(1200);
const POLL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slowed {
    Nothing,
    Source,
    Cpu,
    Storage,
    /// The storage takes nothing at all.
    Everything,
}

struct RowChange {
    id: i64,
    table: usize,
    body: String,
    written_ms: i64,
}

pub struct Replication {
    source: Connection,
    destination: Connection,
    /// Another user of the destination, whose write lock slows the storage.
    rival: Connection,
    started_ms: i64,
    rows_written: i64,
    position: i64,
    pub rows_lost: u64,
}

impl Replication {
    pub fn create(folder: &Path) -> rusqlite::Result<Replication> {
        let source = Connection::open(folder.join("source.db"))?;
        let destination = Connection::open(folder.join("destination.db"))?;
        source.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
            CREATE TABLE changes (id INTEGER PRIMARY KEY, tbl, body, written_ms)",
        )?;
        destination.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
        for table in TABLES {
            source.execute_batch(&format!("CREATE TABLE {table} (id INTEGER PRIMARY KEY, body, written_ms)"))?;
            destination
                .execute_batch(&format!("CREATE TABLE {table} (id INTEGER PRIMARY KEY, body, written_ms, digest)"))?;
        }
        let rival = Connection::open(folder.join("destination.db"))?;
        Ok(Replication { source, destination, rival, started_ms: now_ms(), rows_written: 0, position: 0, rows_lost: 0 })
    }

    /// Plays the application: adds the rows that it would have written by now, at its steady rate.
    fn write_source(&mut self) -> rusqlite::Result<()> {
        let due = ((now_ms() - self.started_ms) as f64 / 1000.0 * ROWS_PER_SECOND) as i64;
        let transaction = self.source.transaction()?;
        for id in self.rows_written + 1..=due {
            let written_ms = self.started_ms + (id as f64 * 1000.0 / ROWS_PER_SECOND) as i64;
            let row = (id, id % 5 == 0, json!({"id": id, "amount": id * 37 % 1000}).to_string(), written_ms);
            let insert = format!("INSERT INTO {} VALUES (?, ?, ?)", TABLES[usize::from(row.1)]);
            transaction.prepare_cached(&insert)?.execute((id, &row.2, written_ms))?;
            transaction.prepare_cached("INSERT INTO changes VALUES (?, ?, ?, ?)")?.execute(row)?;
        }
        transaction.execute("DELETE FROM changes WHERE id <= ?", [self.position])?;
        self.rows_written = due.max(self.rows_written);
        transaction.commit()
    }

    /// Copies one batch, calling `report` with the events of its reading and then with those of its commit.
    pub fn copy_batch(
        &mut self,
        stage: impl Fn() -> Slowed,
        mut report: impl FnMut(Vec<Value>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let slowed = stage();
        let (changes, changestream) = timed(|| self.read(slowed))?;
        let Some(position) = changes.last().map(|change| change.id) else { return Ok(()) };
        let records = TABLES.iter().enumerate().filter_map(|(index, table)| {
            let rows = || changes.iter().filter(move |change| change.table == index);
            let oldest = rows().next()?.written_ms;
            let bytes = rows().map(|change| change.body.len()).sum::<usize>();
            let count = rows().count();
            Some(json!({"lagline": "records", "stream": table, "count": count, "bytes": bytes, "source_time": oldest}))
        });
        report(records.chain([json!({"lagline": "checkpoint", "id": position})]).collect())?;
        let (rows, processing) = timed(|| {
            changes.iter().map(|change| Ok(serde_json::from_str(&change.body)?)).collect::<anyhow::Result<Vec<Value>>>()
        })?;
        let (digests, evaluate) = timed(|| Ok(digests(&rows, slowed)))?;
        let ((), storage) = timed(|| {
            if slowed == Slowed::Everything {
                self.rival.execute_batch("BEGIN IMMEDIATE")?;
                while stage() == slowed {
                    self.store(&changes, &digests, slowed)
                        .err()
                        .map_or(Ok(()), |error| report(vec![error_event(&error)]))?;
                }
                self.rival.execute_batch("ROLLBACK")?;
            }
            self.store(&changes, &digests, slowed)
        })?;
        self.position = position;
        let phases =
            json!({"changestream": changestream, "processing": processing, "evaluate": evaluate, "storage": storage});
        report(vec![
            json!({"lagline": "commit", "id": position}),
            json!({"lagline": "batch", "count": changes.len(), "phases_ms": phases}),
        ])
    }

    fn read(&mut self, slowed: Slowed) -> anyhow::Result<Vec<RowChange>> {
        // A slow source is a thin link: it takes long, and delivers less than is being written.
        let (wait, limit) = if slowed == Slowed::Source { (DELAY, 20) } else { (POLL, 10_000) };
        std::thread::sleep(wait);
        self.write_source()?;
        let mut query = self
            .source
            .prepare_cached("SELECT id, tbl, body, written_ms FROM changes WHERE id > ? ORDER BY id LIMIT ?")?;
        let changes = query.query_map([self.position, limit], |row| {
            Ok(RowChange {
                id: row.get(0)?,
                table: row.get::<_, u8>(1)?.into(),
                body: row.get(2)?,
                written_ms: row.get(3)?,
            })
        })?;
        Ok(changes.collect::<Result<_, _>>()?)
    }

    fn store(&mut self, changes: &[RowChange], digests: &[u64], slowed: Slowed) -> anyhow::Result<()> {
        let rival = &mut self.rival;
        let destination = &mut self.destination;
        destination.busy_timeout(if slowed == Slowed::Everything { POLL * 2 } else { DELAY * 10 })?;
        std::thread::scope(|scope| {
            if slowed == Slowed::Storage {
                rival.execute_batch("BEGIN IMMEDIATE")?;
                scope.spawn(move || {
                    std::thread::sleep(DELAY);
                    rival.execute_batch("ROLLBACK")
                });
            }
            let transaction = destination.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
            for (change, digest) in changes.iter().zip(digests) {
                let mut insert =
                    transaction.prepare_cached(&format!("INSERT INTO {} VALUES (?, ?, ?, ?)", TABLES[change.table]))?;
                insert.execute((change.id, &change.body, change.written_ms, digest.cast_signed()))?;
            }
            Ok(transaction.commit()?)
        })
    }

    /// Deletes a row that has been copied, as a careless person might. It does so once, and tells nobody.
    pub fn lose_a_row(&mut self) -> rusqlite::Result<()> {
        if self.rows_lost == 0 {
            let table = TABLES[0];
            self.rows_lost =
                self.rival.execute(&format!("DELETE FROM {table} WHERE id = (SELECT min(id) FROM {table})"), [])?
                    as u64;
        }
        Ok(())
    }

    pub fn rows_in_destination(&self, table: &str) -> rusqlite::Result<u64> {
        self.destination
            .query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0).map(i64::unsigned_abs))
    }
}

fn error_event(error: &anyhow::Error) -> Value {
    let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
    let class = (code == Some(rusqlite::ErrorCode::DatabaseBusy)).then_some("conflict");
    json!({"lagline": "error", "side": "storage", "class": class, "code": code.map(|code| format!("{code:?}"))})
}

/// A slow CPU is real work: the same digests, over and over.
fn digests(rows: &[Value], slowed: Slowed) -> Vec<u64> {
    let started = Instant::now();
    loop {
        let digests = std::hint::black_box(
            rows.iter().map(|row| lagline_systems::util::codec::hash(row.to_string().as_bytes())).collect(),
        );
        if slowed != Slowed::Cpu || started.elapsed() >= DELAY {
            return digests;
        }
    }
}

/// The result, and the milliseconds that it took.
fn timed<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<(T, f64)> {
    let started = Instant::now();
    Ok((work()?, started.elapsed().as_secs_f64() * 1000.0))
}

fn now_ms() -> i64 {
    clock::now().nanos() / 1_000_000
}
