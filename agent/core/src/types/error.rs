//! An error as a system reports it, and the cause of trouble that it can become.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::labelled;
use super::name::shortened;
use super::time::Time;

const MAX_TEXT_BYTES: usize = 300;
const SHUT_DOWN: &str = "shut_down";

/// The part of a pipeline that an error points to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    Source,
    Storage,
    /// The replicating program itself.
    Process,
}

/// What kind of error it is, in words that all systems share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ErrorClass {
    /// A server refused the connection, dropped it, or never answered it.
    Unreachable,
    /// A request on a working connection took too long.
    Timeout,
    /// The credentials or the privileges are wrong.
    Denied,
    /// A table, a slot or a position in the log is not there.
    Missing,
    /// The data does not fit the schema, or breaks a constraint.
    Rejected,
    /// A lock, or another writer, is in the way.
    Conflict,
    /// Memory, disk, connections or a quota ran out.
    Exhausted,
    Config,
    /// The program ended, or started again, without saying why.
    Crashed,
    /// A signal stopped it.
    Killed,
    #[default]
    Unknown,
}

/// Phrases of common drivers and servers, in small letters. The first class with a match decides, so that a
/// connection that timed out is unreachable.
const PHRASES: &[(ErrorClass, &[&str])] = &[
    (
        ErrorClass::Denied,
        &["authentication failed", "permission denied", "not authorized", "unauthorized", "access denied", "forbidden"],
    ),
    (
        ErrorClass::Exhausted,
        &[
            "out of memory",
            "no space left",
            "disk full",
            "too many connections",
            "too many clients",
            "too many requests",
            "rate limit",
            "quota",
        ],
    ),
    (
        ErrorClass::Rejected,
        &["violat", "duplicate key", "invalid input", "value too long", "out of range", "validation"],
    ),
    (
        ErrorClass::Conflict,
        &["write conflict", "deadlock", "lock timeout", "could not obtain lock", "could not serialize"],
    ),
    (
        ErrorClass::Unreachable,
        &[
            "connection refused",
            "connection reset",
            "connection timed out",
            "connection closed",
            "closed the connection",
            "could not connect",
            "econnrefused",
            "econnreset",
            "enotfound",
            "etimedout",
            "unreachable",
            "no route to host",
            "name or service not known",
            "broken pipe",
            "server selection",
            "monitor",
            "eof unexpectedly",
            "socket timed out",
        ],
    ),
    (ErrorClass::Timeout, &["timed out", "timeout", "deadline exceeded"]),
    (ErrorClass::Missing, &["does not exist", "not found", "no such ", "history lost", "no longer be in the oplog"]),
];
/// The class is in the first sentence, and what follows may be a stack trace or a row.
const CLASSIFIED_BYTES: usize = 512;

impl ErrorClass {
    /// For an error whose code says too little.
    pub fn of_text(text: &[u8]) -> ErrorClass {
        let text = text[..text.len().min(CLASSIFIED_BYTES)].to_ascii_lowercase();
        let is_in_text = |phrase: &&str| memchr::memmem::find(&text, phrase.as_bytes()).is_some();
        PHRASES
            .iter()
            .find(|(_, phrases)| phrases.iter().any(is_in_text))
            .map_or(ErrorClass::Unknown, |(class, _)| *class)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ReportedError<'a> {
    /// The system's own code or exception type. It becomes a label, so it never holds a message.
    pub code: Cow<'a, str>,
    pub side: Option<Side>,
    pub class: ErrorClass,
    /// The stream or the table.
    pub subject: Option<Cow<'a, str>>,
    /// It can hold rows and secrets, so it is never encoded or saved.
    pub text: Option<Cow<'a, str>>,
    /// The pipeline carries on past it, as past one bad row. It is counted, and starts no trouble.
    pub harmless: bool,
}

impl<'a> ReportedError<'a> {
    pub fn new(code: impl Into<Cow<'a, str>>) -> ReportedError<'a> {
        let code = code.into();
        ReportedError { code, side: None, class: ErrorClass::Unknown, subject: None, text: None, harmless: false }
    }

    /// An error of the replicating program itself.
    pub fn of_process(code: impl Into<Cow<'a, str>>, class: ErrorClass) -> ReportedError<'a> {
        ReportedError { side: Some(Side::Process), class, ..ReportedError::new(code) }
    }

    /// For an error that a poller has found, and that is in no log.
    pub fn into_cause(self) -> Cause {
        Cause {
            side: self.side,
            class: self.class,
            code: Some(labelled::fit(&self.code).to_owned()),
            subject: self.subject.as_deref().map(|subject| shortened(subject).into_owned()),
            count: 1,
            text: self.text.as_deref().map(cut_short),
            ..Cause::default()
        }
    }
}

/// Why a pipeline is in trouble.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cause {
    pub side: Option<Side>,
    pub class: ErrorClass,
    pub code: Option<String>,
    pub subject: Option<String>,
    /// The errors of this spell of trouble, or if there were none its restarts.
    pub count: u64,
    pub since: Option<Time>,
    /// Where to read more: a log and a place in it, or a polled input.
    #[serde(rename = "where")]
    pub place: Option<String>,
    /// Only if the config asks for it. Whoever saves a cause must leave this out.
    pub text: Option<String>,
}

impl Cause {
    /// For trouble that a poller has found by itself, and has its own code for.
    pub fn found(side: Option<Side>, class: ErrorClass, code: &str) -> Cause {
        Cause { side, class, code: Some(code.to_owned()), count: 1, ..Cause::default() }
    }

    /// The program was told to stop, and did so cleanly.
    pub fn shut_down() -> Cause {
        Cause::found(Some(Side::Process), ErrorClass::Killed, SHUT_DOWN)
    }

    pub fn is_shutdown(&self) -> bool {
        self.code.as_deref() == Some(SHUT_DOWN)
    }

    pub(crate) fn is_outage(&self) -> bool {
        matches!(self.class, ErrorClass::Unreachable | ErrorClass::Timeout)
    }

    pub fn about(self, subject: &str) -> Cause {
        Cause { subject: Some(shortened(subject).into_owned()), ..self }
    }
}

pub(crate) fn cut_short(text: &str) -> String {
    let text = text.trim();
    let kept = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.to_owned() }
}
