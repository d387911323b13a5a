//! A connection to MongoDB, for the storage and the source alike, and what its errors mean.

use std::time::Duration;

use anyhow::anyhow;
use lagline_core::ErrorClass;
use mongodb::Client;
use mongodb::error::{Error, ErrorKind};
use mongodb::options::{ClientOptions, ConnectionString, ReadPreference};

use crate::polling::PollError;
use crate::util::scalar::Secret;

pub const UNAUTHORIZED: i32 = 13;
pub const TIME_LIMIT_EXCEEDED: i32 = 50;
pub const HISTORY_LOST: i32 = 286;

pub struct MongoClient {
    uri: ConnectionString,
    timeout: Duration,
    /// It follows failovers and reconnects by itself, so it outlasts a failed poll.
    client: Option<Client>,
}

impl MongoClient {
    pub fn new(uri: &Secret, timeout: Duration) -> anyhow::Result<MongoClient> {
        // The driver's message can quote the password.
        let uri = ConnectionString::parse(uri.expose())
            .map_err(|_| anyhow!("not a valid MongoDB URI; a password needs its : / ? # [ ] and @ percent-encoded"))?;
        Ok(MongoClient { uri, timeout, client: None })
    }

    pub fn database_name(&self) -> Option<&str> {
        self.uri.default_database.as_deref()
    }

    /// For `maxTimeMS`. The server gives up before the poll does, so that no work is left running.
    pub fn time_limit(&self) -> Duration {
        self.timeout / 2
    }

    pub async fn client(&mut self) -> Result<Client, Error> {
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        let mut options = ClientOptions::parse(self.uri.clone()).await?;
        options.app_name.get_or_insert_with(|| "lagline".to_owned());
        // A secondary's delay would read as PowerSync's.
        options.selection_criteria = Some(ReadPreference::Primary.into());
        // Short of the poll's own deadline, since the driver's error says why no server would do.
        options.server_selection_timeout = Some(self.timeout.mul_f64(0.8));
        options.connect_timeout = Some(self.timeout);
        options.min_pool_size = None;
        options.max_pool_size = Some(2);
        Ok(self.client.insert(Client::with_options(options)?).clone())
    }
}

pub fn code(error: &Error) -> Option<i32> {
    if let ErrorKind::Command(refusal) = &*error.kind { Some(refusal.code) } else { None }
}

/// Adds what a driver's error means, in words that may be shown anywhere.
pub fn explain(error: anyhow::Error) -> anyhow::Error {
    let Some(driver) = error.downcast_ref::<Error>() else { return error };
    let (class, message) = match (&*driver.kind, code(driver)) {
        (ErrorKind::Authentication { .. }, _) => (ErrorClass::Denied, "it refused lagline's user name or password"),
        (_, Some(UNAUTHORIZED)) => (ErrorClass::Denied, "lagline's role lacks a grant that the docs list"),
        (_, Some(TIME_LIMIT_EXCEEDED)) => (ErrorClass::Timeout, "a query took too long"),
        (ErrorKind::InvalidTlsConfig { .. }, _) => (ErrorClass::Config, "the URI's TLS files cannot be used"),
        (ErrorKind::DnsResolve { .. }, _) => (ErrorClass::Unreachable, "its name cannot be resolved"),
        (ErrorKind::Io(_) | ErrorKind::ServerSelection { .. } | ErrorKind::ConnectionPoolCleared { .. }, _) => {
            (ErrorClass::Unreachable, "no primary can be reached")
        }
        _ => return error,
    };
    let code = code(driver).map(|code| code.to_string());
    error.context(PollError { code, ..PollError::new(class, message) })
}
