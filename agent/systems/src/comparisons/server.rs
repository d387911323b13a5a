//! One end of a comparison: its one connection, the deadline of each call, and the pace at which it is read.

use std::time::Duration;

use anyhow::{Context, bail};
use futures_util::future::BoxFuture;
use lagline_core::compare::{End, Page, Selection, Wanted};
use lagline_core::{ErrorClass, PollFailure, Side};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::config::ComparisonInput;
use crate::mysql::MySqlUri;
use crate::net::postgres::Dsn;
use crate::polling::{PollError, within};
use crate::powersync::{Collections, Records};
use crate::tables::{ClickHouse, Dialect, MySqlTables, PgTables, SqlStore, Sqlite, Store, TableRead, Texts, texts};
use crate::util::scalar::Secret;

/// A server that is away is not tried again for each of a thousand tables.
const RETRY_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Sql(Dialect),
    MongoDb,
    PowerSync,
}

pub struct Server {
    pub end: End,
    pub engine: Engine,
    /// The schema that its URI names, if its engine has only that one level.
    pub home: Option<String>,
    /// If it is PostgreSQL.
    pub dsn: Option<Dsn>,
    /// The server itself is told to give up sooner.
    deadline: Duration,
    percent_of_time: u32,
    link: Mutex<Link>,
}

struct Link {
    store: Box<dyn Store>,
    /// Rows may be read again from then on.
    rested_at: Instant,
    outage: Option<(Instant, Refusal)>,
}

/// Why a call failed.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// Its message names the end.
    pub error: Box<PollError>,
    pub end: End,
    /// What the driver said of a connection that it could not make. It is only for a log or a terminal.
    detail: Option<String>,
}

impl Server {
    pub fn open(end: End, input: &ComparisonInput) -> anyhow::Result<Server> {
        let stated = if end == End::Source { &input.source } else { &input.destination };
        let uri = Secret::required("uri", &stated.uri, &stated.uri_file)?;
        let (uri, timeout) = (uri.expose(), input.timeout.get());
        let (scheme, rest) = uri.split_once(':').unwrap_or_default();
        let mut dsn = None;
        let (engine, home, store): (Engine, Option<String>, Box<dyn Store>) = match (scheme, end) {
            ("postgres" | "postgresql", _) => {
                let dsn = dsn.insert(Dsn::parse(uri)?).clone();
                (Engine::Sql(Dialect::Postgres), None, Box::new(SqlStore(PgTables::new(dsn, timeout))))
            }
            ("mysql" | "mariadb", _) => {
                let uri = MySqlUri::parse(uri)?;
                let home = uri.database().map(str::to_owned);
                (Engine::Sql(Dialect::MySql), home, Box::new(SqlStore(MySqlTables::new(uri, timeout))))
            }
            ("sqlite", _) => {
                let file = Sqlite::new(rest.strip_prefix("//").unwrap_or(rest).into(), timeout);
                (Engine::Sql(Dialect::Sqlite), Some(String::new()), Box::new(SqlStore(file)))
            }
            ("clickhouse", End::Destination) => {
                let server = ClickHouse::new(uri, timeout)?;
                (Engine::Sql(Dialect::ClickHouse), Some(server.database().to_owned()), Box::new(SqlStore(server)))
            }
            ("mongodb" | "mongodb+srv", End::Source) => {
                (Engine::MongoDb, None, Box::new(Collections::new(uri, timeout)?))
            }
            (_, End::Destination) if let Some(storage) = uri.strip_prefix("powersync+") => {
                (Engine::PowerSync, None, Box::new(Records::new(storage, timeout)?))
            }
            (_, End::Source) => bail!("expected a URI that starts with postgres://, mysql://, sqlite: or mongodb://"),
            (_, End::Destination) => bail!(
                "expected a URI that starts with postgres://, mysql://, sqlite:, clickhouse://, powersync+mongodb:// or \
                powersync+postgres://"
            ),
        };
        let link = Mutex::new(Link { store, rested_at: Instant::now(), outage: None });
        Ok(Server { end, engine, home, dsn, deadline: timeout * 2, percent_of_time: input.percent_of_time, link })
    }

    pub fn dialect(&self) -> Result<Dialect, Refusal> {
        let Engine::Sql(dialect) = self.engine else {
            return Err(self.objection("there is no SQL for a filter, a heartbeat or a watermark"));
        };
        Ok(dialect)
    }

    /// `with` is lent to `work`, which can borrow nothing else.
    pub async fn call<With: Sync + ?Sized, T>(
        &self,
        with: &With,
        work: for<'a> fn(&'a mut dyn Store, &'a With) -> BoxFuture<'a, anyhow::Result<T>>,
    ) -> Result<T, Refusal> {
        self.timed_call(with, work).await.map(|(answer, _)| answer)
    }

    async fn timed_call<With: Sync + ?Sized, T>(
        &self,
        with: &With,
        work: for<'a> fn(&'a mut dyn Store, &'a With) -> BoxFuture<'a, anyhow::Result<T>>,
    ) -> Result<(T, Duration), Refusal> {
        let mut link = self.link.lock().await;
        if let Some((_, refusal)) = link.outage.as_ref().filter(|(at, _)| at.elapsed() < RETRY_AFTER) {
            return Err(refusal.clone());
        }
        let began = Instant::now();
        let outcome =
            within(self.deadline, work(link.store.as_mut(), with)).await.map_err(|error| self.refusal(&error));
        let outage = outcome.as_ref().err().filter(|refusal| refusal.error.is_of_server);
        link.outage = outage.map(|refusal| (Instant::now(), refusal.clone()));
        Ok((outcome?, began.elapsed()))
    }

    /// Waits its turn, so that reading takes no more than its share of the server's time.
    pub async fn read(&self, read: &TableRead, rows: Selection<'_>, wanted: Wanted) -> Result<Page, Refusal> {
        let rested_at = self.link.lock().await.rested_at;
        tokio::time::sleep_until(rested_at).await;
        let request = (read, rows, wanted);
        let (rows, took) =
            self.timed_call(&request, |store, (read, rows, wanted)| store.rows(read, *rows, *wanted)).await?;
        self.link.lock().await.rested_at = Instant::now() + self.rest_after(took);
        Ok(Page { rows, took })
    }

    pub fn rest_after(&self, work: Duration) -> Duration {
        work * (100 - self.percent_of_time) / self.percent_of_time
    }

    pub async fn texts<const N: usize>(&self, statement: &str) -> Result<Vec<Texts<N>>, Refusal> {
        self.call(statement, |store, statement| {
            Box::pin(async move { texts(store.as_sql().context("it has no SQL")?, statement).await })
        })
        .await
    }

    pub async fn disconnect(&self) {
        let _ = tokio::time::timeout(self.deadline, self.link.lock().await.store.disconnect()).await;
    }

    /// For something that is wrong with what the config asks of this end.
    pub fn objection(&self, message: impl Into<String>) -> Refusal {
        self.refusal(&PollError::new(ErrorClass::Config, message).into())
    }

    fn refusal(&self, error: &anyhow::Error) -> Refusal {
        let known = PollError::of(error);
        let says_more = error.source().is_some() || !error.is::<PollError>();
        let detail = says_more.then(|| error.root_cause().to_string());
        // `verify` has no log to point to.
        let error = PollError { message: format!("at the {}, {known}", self.end), is_vague: false, ..known };
        Refusal { error: Box::new(error), end: self.end, detail }
    }
}

impl From<Refusal> for PollFailure {
    fn from(Refusal { error, end, .. }: Refusal) -> PollFailure {
        error.into_failure(if end == End::Source { Side::Source } else { Side::Storage }, &format!("the {end}"))
    }
}

impl From<Refusal> for String {
    fn from(refusal: Refusal) -> String {
        refusal.error.message
    }
}

impl From<Refusal> for anyhow::Error {
    fn from(Refusal { error, detail, .. }: Refusal) -> anyhow::Error {
        match detail {
            Some(detail) => anyhow::Error::msg(detail).context(*error),
            None => (*error).into(),
        }
    }
}
