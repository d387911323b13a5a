//! A connection to MongoDB, for the storage and the source alike, and what its errors mean.

use std::time::Duration;

use anyhow::bail;
use lagline_core::ErrorClass;
use mongodb::Client;
use mongodb::error::{Error, ErrorKind};
use mongodb::options::{ClientOptions, ConnectionString, ReadPreference};

use crate::polling::PollError;

pub const UNAUTHORIZED: i32 = 13;
pub const TIME_LIMIT_EXCEEDED: i32 = 50;
pub const HISTORY_LOST: i32 = 286;

/// Replies are small, so nothing is lost without these.
const IGNORED_OPTIONS: &[&str] = &["compressors", "zlibCompressionLevel"];

pub struct MongoClient {
    uri: ConnectionString,
    timeout: Duration,
    /// It follows failovers and reconnects by itself, so it outlasts a failed poll.
    client: Option<Client>,
}

impl MongoClient {
    pub fn new(uri: &str, timeout: Duration) -> anyhow::Result<MongoClient> {
        Ok(MongoClient { uri: parse_uri(uri)?, timeout, client: None })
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

/// The driver's message can quote the password, so the option at fault is found by trying them in turn.
fn parse_uri(uri: &str) -> anyhow::Result<ConnectionString> {
    let (address, query) = uri.split_once('?').unwrap_or((uri, ""));
    let name = |option: &str| option.split('=').next().unwrap_or_default().to_owned();
    let is_ignored = |option: &str| IGNORED_OPTIONS.iter().any(|ignored| ignored.eq_ignore_ascii_case(&name(option)));
    let options: Vec<&str> = query.split('&').filter(|option| !option.is_empty() && !is_ignored(option)).collect();
    let with_first = |count: usize| match count {
        0 => ConnectionString::parse(address),
        _ => ConnectionString::parse(format!("{address}?{}", options[..count].join("&"))),
    };
    if let Ok(parsed) = with_first(options.len()) {
        return Ok(parsed);
    }
    // What looks like an option is the rest of a password, if a `?` in that came before the `@`.
    let is_past_password = address.contains('@') || !query.contains('@');
    let last_good = (0..options.len()).rev().find(|count| with_first(*count).is_ok()).filter(|_| is_past_password);
    let refused = last_good.map(|count| options[count]).filter(|option| option.contains('=')).map(name);
    match refused.filter(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
        Some(name) => bail!("lagline does not support the MongoDB URI's option `{name}`, or not with that value"),
        None => bail!("not a valid MongoDB URI; a password needs its : / ? # [ ] and @ percent-encoded"),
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
    // Only a single command is refused with a code.
    error.context(PollError { is_of_server: code.is_none(), code, ..PollError::new(class, message) })
}

#[test]
fn a_uri_is_refused_for_the_option_at_fault() {
    let refusal = |uri: &str| parse_uri(uri).err().map(|error| error.to_string()).unwrap_or_default();
    let with = |option: &str| refusal(&format!("mongodb://u:SECRET@h/db?tls=true&{option}&appName=x"));
    assert_eq!([with("compressors=zstd,zlib"), with("zlibCompressionLevel=3")], ["", ""]);
    for option in ["tlsAllowInvalidHostnames=true", "tlsCertificateKeyFilePassword=SECRET", "authMechanism=MONGODB-AWS"]
    {
        let said = with(option);
        assert!(said.contains(option.split('=').next().unwrap()) && !said.contains("SECRET"), "{said}");
    }
    for uri in ["mongodb://u:SE@CRET@h/db?tls=true", "mongodb://u:1/?SECRET=x@h/db"] {
        assert!(refusal(uri).contains("percent-encoded"), "{uri}");
    }
}
