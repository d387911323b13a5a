//! Which database an error came from, and what kind of error it is.

use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::types::error::{ErrorClass, Side};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Database {
    MongoDb,
    Postgres,
    /// One that can only be a source.
    Other,
}

impl Database {
    /// By the start of its type in the service's config.
    pub fn named(text: &[u8]) -> Database {
        if text.starts_with(b"mongo") {
            Database::MongoDb
        } else if text.starts_with(b"postgres") {
            Database::Postgres
        } else {
            Database::Other
        }
    }
}

/// As far as the log has shown them.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Databases {
    pub source: Option<Database>,
    pub storage: Option<Database>,
}

impl Databases {
    /// The side of a driver's error: the only one with that database, or else the one whose code made the call.
    pub fn side_of(self, text: &[u8], stack: &[u8]) -> Option<Side> {
        let driver = driver(text, stack)?;
        let differs = |database: Option<Database>| database.is_some_and(|database| database != driver);
        match (differs(self.source), differs(self.storage) || driver == Database::Other) {
            (false, true) => Some(Side::Source),
            (true, false) => Some(Side::Storage),
            (false, false) => caller(stack),
            (true, true) => None,
        }
    }
}

fn has(text: &[u8], words: &str) -> bool {
    memmem::find(text, words.as_bytes()).is_some()
}

/// The database whose driver raised the error.
pub(super) fn driver(text: &[u8], stack: &[u8]) -> Option<Database> {
    if stack.starts_with(b"Mongo") || has(stack, "node_modules/mongodb/") {
        Some(Database::MongoDb)
    } else if has(stack, "pgwire/") || lost_postgres(text) {
        Some(Database::Postgres)
    } else {
        ["node_modules/mysql", "@vlasky/mysql", "zongji/", "node_modules/tedious/", "node_modules/mssql/"]
            .iter()
            .any(|package| has(stack, package))
            .then_some(Database::Other)
    }
}

/// The Postgres driver's words for a connection that has ended.
fn lost_postgres(text: &[u8]) -> bool {
    ["postgres query failed", "postgres query late", "postgres eof"].iter().any(|words| has(text, words))
}

/// The service has a module for each source and for each storage. The innermost one on the stack made the call.
fn caller(stack: &[u8]) -> Option<Side> {
    const MODULE: &[u8] = b"modules/module-";
    let name = stack[memmem::find(stack, MODULE)? + MODULE.len()..].split(|byte| *byte == b'/').next()?;
    match name {
        b"mongodb-storage" | b"postgres-storage" => Some(Side::Storage),
        b"mongodb" | b"postgres" => Some(Side::Source),
        _ => None,
    }
}

pub(super) fn class(text: &[u8], stack: &[u8]) -> ErrorClass {
    const LOST_MONGODB: &[&str] = &["MongoNetwork", "MongoServerSelection", "MongoTopologyClosed", "PoolCleared"];
    let is_lost = LOST_MONGODB.iter().any(|name| stack.starts_with(name.as_bytes()))
        || ["at shutdown", "eplication connection timeout"].iter().any(|words| has(text, words));
    if is_lost || lost_postgres(text) { ErrorClass::Unreachable } else { ErrorClass::of_text(text) }
}

pub(super) fn is_of_ended_session(text: &[u8]) -> bool {
    has(text, "expired sessions") || has(text, "session that has ended")
}

/// The slot, or the position in the oplog or in the source's changes, is gone.
pub(super) fn is_place_lost(code: Option<&str>, text: &[u8]) -> bool {
    match code {
        Some(code) => matches!(code, "PSYNC_S1146" | "PSYNC_S1344" | "PSYNC_S1500"),
        None => {
            has(text, "Replication slot ") && has(text, " is missing")
                || has(text, "can no longer get changes from replication slot")
        }
    }
}

/// What PowerSync itself says of an error, by its code or without one.
pub(super) fn of_own_words(code: Option<&str>, text: &[u8]) -> (Option<Side>, Option<ErrorClass>) {
    match code {
        Some(code) => of_code(code),
        None if is_place_lost(None, text) => (Some(Side::Source), Some(ErrorClass::Missing)),
        None => (None, None),
    }
}

/// What one of PowerSync's own codes says. The 1300s below 1340 are about MongoDB in either role.
fn of_code(code: &str) -> (Option<Side>, Option<ErrorClass>) {
    let Some(number) = code.strip_prefix("PSYNC_S").and_then(|number| number.parse::<u16>().ok()) else {
        // The other letters are for faults in the sync config.
        return (Some(Side::Process), Some(ErrorClass::Config));
    };
    let side = match number {
        1120..=1199 | 1340..=1399 | 1500..=1699 => Some(Side::Source),
        1005 | 1400..=1499 => Some(Side::Storage),
        1101 | 1104..=1110 | 3000..=3999 | 4001 => Some(Side::Process),
        _ => None,
    };
    let class = match number {
        1002 | 1004 => Some(ErrorClass::Rejected),
        1003 | 1402 => Some(ErrorClass::Conflict),
        1005 | 1104..=1110 | 1142..=1144 | 1341..=1343 | 1604 | 3000..=3999 => Some(ErrorClass::Config),
        1121 | 1345 | 1347 => Some(ErrorClass::Timeout),
        1141 | 1146 | 1344 | 1500 | 1601..=1603 => Some(ErrorClass::Missing),
        1145 | 1306 | 1307 => Some(ErrorClass::Denied),
        1302..=1305 => Some(ErrorClass::Unreachable),
        _ => None,
    };
    (side, class)
}

/// Another process holds the lock, or replication was stopped on purpose.
pub(super) fn is_expected(code: &str) -> bool {
    matches!(code, "PSYNC_S1003" | "PSYNC_S1103")
}
