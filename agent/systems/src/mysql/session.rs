//! One connection, which is made again whenever a statement has failed or run out of time.

use std::time::Duration;

use lagline_core::ErrorClass;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, Error, IoError, OptsBuilder, Value};

use super::sample::{Row, class_of};
use super::uri::MySqlUri;
use crate::polling::PollError;

/// The longest value is a set of GTIDs, which has 50 bytes or so for each server that has ever been the source.
const MAX_ROW_BYTES: usize = 1 << 20;
/// MySQL allows so many channels, and has four workers by default.
const MAX_ROWS: usize = 256;
/// A connection that is dropped in the middle of a reply stays until its socket fails.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// The servers that have statements of their own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    MySql { version: (u16, u16, u16) },
    MariaDb,
}

pub struct Session {
    uri: MySqlUri,
    open: Option<(Conn, Dialect)>,
}

impl Session {
    pub fn new(uri: MySqlUri) -> Session {
        Session { uri, open: None }
    }

    /// It is kept only while its server answers.
    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn address(&self) -> &str {
        self.uri.address()
    }

    /// Connects, if it has to.
    pub async fn dialect(&mut self) -> anyhow::Result<Dialect> {
        let open = self.take_connection().await.map_err(explain)?;
        Ok(self.open.insert(open).1)
    }

    /// The connection is taken out meanwhile, so that it ends if this is cancelled.
    pub async fn rows(&mut self, statement: &str) -> anyhow::Result<Vec<Row>> {
        let mut open = self.take_connection().await.map_err(explain)?;
        let rows = rows_of(&mut open.0, statement).await;
        if rows.as_ref().err().is_none_or(is_refusal) {
            self.open = Some(open);
        }
        rows.map_err(explain)
    }

    /// `None` if the user lacks the grant.
    pub async fn optional_rows(&mut self, statement: &str) -> anyhow::Result<Option<Vec<Row>>> {
        match self.rows(statement).await {
            Err(_) if self.open.is_some() => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    async fn take_connection(&mut self) -> mysql_async::Result<(Conn, Dialect)> {
        if let Some(open) = self.open.take() {
            return Ok(open);
        }
        let mut connection = connect(&self.uri, MAX_ROW_BYTES).await?;
        let dialect = match is_mariadb(&mut connection).await? {
            true => Dialect::MariaDb,
            false => Dialect::MySql { version: connection.server_version() },
        };
        Ok((connection, dialect))
    }
}

pub async fn connect(uri: &MySqlUri, row_bytes: usize) -> mysql_async::Result<Conn> {
    // The driver would otherwise leave a loopback address for whatever socket the server names.
    let with = |options: OptsBuilder| {
        Conn::new(options.prefer_socket(false).max_allowed_packet(Some(row_bytes)).tcp_keepalive(Some(KEEPALIVE)))
    };
    match (with(uri.options()).await, uri.options_without_tls()) {
        (Err(Error::Driver(DriverError::NoClientSslFlagFromServer)), Some(plain)) => with(plain).await,
        (outcome, _) => outcome,
    }
}

pub async fn is_mariadb(connection: &mut Conn) -> mysql_async::Result<bool> {
    let about = rows_of(connection, "SELECT @@version AS version").await?;
    Ok(about.iter().any(|row| row.text("version").contains("MariaDB")))
}

async fn rows_of(connection: &mut Conn, statement: &str) -> mysql_async::Result<Vec<Row>> {
    let keep = |mut rows: Vec<Row>, row: mysql_async::Row| {
        let cells = row.columns_ref().iter().enumerate().filter_map(|(index, column)| match row.as_ref(index)? {
            Value::Bytes(text) => Some((column.name_str(), String::from_utf8_lossy(text).into_owned())),
            _ => None,
        });
        rows.extend((rows.len() < MAX_ROWS).then(|| cells.collect()));
        rows
    };
    connection.query_fold(statement, Vec::new(), keep).await
}

/// The server is there, and turned down only this statement.
fn is_refusal(error: &Error) -> bool {
    matches!(error, Error::Server(error) if matches!(class_of(error.code.into()), ErrorClass::Denied | ErrorClass::Missing))
}

pub fn explain(error: Error) -> anyhow::Error {
    let known = match &error {
        Error::Server(refusal) => {
            let class = class_of(refusal.code.into());
            let known = match (class, refusal.code) {
                (_, 1044 | 1142 | 1143 | 1227) => {
                    PollError::new(class, "lagline's user lacks a grant that the docs list")
                }
                (ErrorClass::Denied, _) => PollError::new(class, "it refused lagline's credentials").of_server(),
                _ => PollError::unexplained(class).of_server(),
            };
            Some(known.with_code(refusal.code.to_string()))
        }
        Error::Driver(DriverError::NoClientSslFlagFromServer) => Some(
            PollError::new(ErrorClass::Config, "it does not offer TLS, which the URI's ssl-mode asks for").of_server(),
        ),
        Error::Io(IoError::Io(error)) if error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()) => {
            Some(PollError::new(ErrorClass::Config, "TLS with it failed").vague().of_server())
        }
        Error::Io(IoError::Io(_)) | Error::Driver(DriverError::ConnectionClosed) => {
            Some(PollError::new(ErrorClass::Unreachable, "it cannot be reached"))
        }
        _ => None,
    };
    // Each layer of the driver's error repeats the next one's text.
    let cause = anyhow::anyhow!("{}", anyhow::Error::from(error).root_cause());
    match known {
        Some(known) => cause.context(known),
        None => cause,
    }
}
