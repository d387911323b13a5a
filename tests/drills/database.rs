//! A drill's source or destination, and the truth that the two give together.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use mongodb::bson::{Bson, doc};
use rusqlite::Connection;
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio_postgres::{Client, NoTls};

use crate::support::mongo::Mongo;
use crate::support::mysql::{MySql, MySqlSession};
use crate::support::postgres::Postgres;

/// There is no key, so that a row that is delivered twice shows.
const SCHEMA: &str = "
    CREATE TABLE orders (id bigint NOT NULL, written_at double precision NOT NULL);
    CREATE TABLE visits (id bigint);
    CREATE VIEW report AS SELECT count(*) FROM orders";

/// One connection, so a drill that locks a table can still read it.
pub enum Database {
    Sqlite(Connection),
    Postgres(Runtime, Client),
    MySql(RefCell<MySqlSession>),
    /// A server, and the name of a database in it.
    Mongo(Arc<Mongo>, String),
    /// A file of Debezium's changes, one on each line.
    Changes(PathBuf),
}

impl Database {
    pub fn create_file(path: &Path) -> Database {
        let database = Database::Sqlite(Connection::open(path).unwrap());
        // In this mode, a frozen reader blocks no writer.
        database.execute("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF");
        database.execute(SCHEMA);
        database
    }

    pub fn create_in(server: &Postgres, name: &str) -> Database {
        server.sql(&format!("CREATE DATABASE {name} STRATEGY FILE_COPY"));
        let database = Database::connect(server, name);
        database.execute(SCHEMA);
        database
    }

    pub fn connect(server: &Postgres, name: &str) -> Database {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (client, connection) = runtime.block_on(tokio_postgres::connect(&dsn(server, name), NoTls)).unwrap();
        runtime.spawn(connection);
        Database::Postgres(runtime, client)
    }

    pub fn create_in_mysql(server: &MySql, name: &str) -> Database {
        server.sql(&format!("CREATE DATABASE {name}; USE {name}; {SCHEMA}"));
        Database::connect_to_mysql(server, name)
    }

    pub fn connect_to_mysql(server: &MySql, name: &str) -> Database {
        let mut session = server.session();
        session.sql(&format!("USE {name}"));
        Database::MySql(RefCell::new(session))
    }

    pub fn execute(&self, sql: &str) {
        match self {
            Database::Sqlite(connection) => connection.execute_batch(sql).unwrap(),
            Database::Postgres(runtime, client) => runtime.block_on(client.batch_execute(sql)).unwrap(),
            Database::MySql(session) => _ = session.borrow_mut().sql(sql),
            Database::Mongo(..) | Database::Changes(_) => panic!("it takes no SQL"),
        }
    }

    /// Each order's id, and when it was written at the source.
    fn orders(&self) -> Vec<(i64, f64)> {
        let sql = "SELECT * FROM orders ORDER BY id";
        match self {
            Database::Sqlite(connection) => {
                let mut query = connection.prepare(sql).unwrap();
                query.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
            }
            Database::Postgres(runtime, client) => {
                let rows = runtime.block_on(client.query(sql, &[])).unwrap();
                rows.iter().map(|row| (row.get(0), row.get(1))).collect()
            }
            Database::MySql(session) => session.borrow_mut().sql(sql).into_iter().map(mysql_async::from_row).collect(),
            Database::Mongo(server, name) => {
                let reply = server.run(name, doc! {"find": "orders", "sort": {"id": 1}, "batchSize": i32::MAX});
                let documents = reply.get_document("cursor").unwrap().get_array("firstBatch").unwrap();
                let order = |it: &Bson| {
                    let it = it.as_document().unwrap();
                    (it.get_i32("id").unwrap().into(), it.get_f64("written_at").unwrap())
                };
                documents.iter().map(order).collect()
            }
            Database::Changes(path) => {
                std::fs::read_to_string(path).unwrap_or_default().lines().filter_map(order_of_change).collect()
            }
        }
    }

    pub fn add_orders(&self, count: u32) {
        if let Database::Mongo(server, name) = self {
            for id in (self.orders().len() as i32 + 1..).take(count as usize) {
                server.insert(name, "orders", doc! {"id": id, "written_at": now()});
            }
        } else {
            let order = format!("INSERT INTO orders SELECT count(*) + 1, {} FROM orders;", now());
            self.execute(&order.repeat(count as usize));
        }
    }
}

/// The last line may be only half written.
fn order_of_change(line: &str) -> Option<(i64, f64)> {
    // A schema is many times longer than its change, and every line is read at every tick.
    let change = line.split_once(r#""payload":"#).map_or(Some(line), |(_, rest)| rest.strip_suffix('}'))?;
    let after = match &serde_json::from_str::<Value>(change).ok()?["after"] {
        // MongoDB's connector gives a document as text.
        Value::String(document) => serde_json::from_str(document).ok()?,
        row => row.clone(),
    };
    after["id"].as_i64().zip(after["written_at"].as_f64())
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Truth {
    /// The orders in the source.
    pub written: u64,
    /// The rows in the destination, repeats included.
    pub stored: u64,
    /// The age of the oldest order that is not in the destination, or zero if all are.
    pub lag: Duration,
}

impl Truth {
    pub fn read(source: &Database, destination: &Database) -> Truth {
        let written = source.orders();
        let stored = destination.orders();
        let ids: BTreeSet<i64> = stored.iter().map(|(id, _)| *id).collect();
        let oldest_missing = written.iter().find(|(id, _)| !ids.contains(id));
        let lag = oldest_missing.map_or(Duration::ZERO, |(_, written_at)| Duration::from_secs_f64(now() - written_at));
        Truth { written: written.len() as u64, stored: stored.len() as u64, lag }
    }
}

pub fn dsn(server: &Postgres, database: &str) -> String {
    format!("postgresql://postgres@127.0.0.1:{}/{database}", server.port)
}

fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}
