//! What is made of a poll that fails: a cause, and one line in the log however long it lasts.

use std::{fmt, io};

use lagline_core::{Cause, ErrorClass, PollFailure, Side};
use tokio_postgres::error::DbError;

use crate::util::terminal::plain;

/// MongoDB's driver appends the server's whole reply to its errors.
const MOST_SHOWN_BYTES: usize = 300;

pub struct FailureLog {
    input: String,
    last_failure: Option<String>,
}

impl FailureLog {
    pub fn new(input: String) -> FailureLog {
        FailureLog { input, last_failure: None }
    }

    pub fn note<T>(&mut self, outcome: &anyhow::Result<T>) {
        let failure = outcome.as_ref().err().map(|error| format!("{error:#}"));
        match &failure {
            _ if failure == self.last_failure => {}
            Some(cause) => tracing::warn!("cannot poll {}: {}", plain(&self.input), plain(cause)),
            None => tracing::info!("{} can be polled again", plain(&self.input)),
        }
        self.last_failure = failure;
    }
}

/// What a poller knows of why its poll failed. It quotes nothing, so it may be shown anywhere.
#[derive(Clone, Debug)]
pub struct PollError {
    pub class: ErrorClass,
    pub code: Option<String>,
    /// About the polled system, as in "it refused the password".
    pub message: String,
    /// Any other request to the same server would fail as well.
    pub is_of_server: bool,
    /// Only the error's own text says what is wrong.
    pub is_vague: bool,
}

impl PollError {
    pub fn new(class: ErrorClass, message: impl Into<String>) -> PollError {
        let is_of_server = class == ErrorClass::Unreachable;
        PollError { class, code: None, message: message.into(), is_of_server, is_vague: false }
    }

    pub fn of_server(self) -> PollError {
        PollError { is_of_server: true, ..self }
    }

    pub fn vague(self) -> PollError {
        PollError { is_vague: true, ..self }
    }

    /// For an error that nothing is known of but its class.
    pub fn unexplained(class: ErrorClass) -> PollError {
        PollError::new(class, "it cannot be read").vague()
    }

    pub fn with_code(self, code: impl Into<String>) -> PollError {
        PollError { code: Some(code.into()), ..self }
    }

    pub fn into_failure(self, side: Side, input: &str) -> PollFailure {
        let (message, PollError { class, code, .. }) = (self.in_agent(self.message.clone()), self);
        let cause =
            Cause { side: Some(side), class, code, count: 1, place: Some(input.to_owned()), ..Cause::default() };
        PollFailure { cause, message }
    }

    pub fn of(error: &anyhow::Error) -> PollError {
        error.downcast_ref().cloned().unwrap_or_else(|| PollError::guess(error))
    }

    /// Its message with its code, for the report.
    pub fn reason(&self) -> String {
        self.in_agent(match self.code.as_ref().filter(|code| !self.message.contains(*code)) {
            Some(code) => format!("{} ({code})", self.message),
            None => self.message.clone(),
        })
    }

    /// What an error itself says, on one line. It is only for a terminal.
    pub fn in_full(error: &anyhow::Error) -> String {
        let known = PollError::of(error);
        let is_plain = error.is::<PollError>() || known.is_vague || known.class == ErrorClass::Timeout;
        let text = if is_plain { format!("{error:#}") } else { format!("{known}: {error:#}") };
        let line = text.lines().next().unwrap_or_default();
        let shown = &line[..line.floor_char_boundary(MOST_SHOWN_BYTES)];
        format!("{shown}{}", if shown.len() < line.len() { "…" } else { "" })
    }

    fn in_agent(&self, message: String) -> String {
        if self.is_vague { format!("{message}; the agent's log says why") } else { message }
    }

    /// For an error that its poller has not explained.
    fn guess(error: &anyhow::Error) -> PollError {
        let sqlstate = error.chain().find_map(|link| link.downcast_ref::<DbError>()).map(|error| error.code().code());
        let kind = error.chain().find_map(|link| link.downcast_ref::<io::Error>()).map(io::Error::kind);
        let class = sqlstate.and_then(class_of_sqlstate).or(kind.and_then(class_of_kind));
        let class = class.unwrap_or_else(|| ErrorClass::of_text(format!("{error:#}").as_bytes()));
        let plain = |message| PollError::new(class, message);
        let error = match (class, sqlstate) {
            (_, Some("42501")) => plain("lagline's role lacks a grant that the docs list"),
            (_, Some("3D000")) => plain("it has no such database"),
            (ErrorClass::Denied, _) => plain("it refused lagline's credentials"),
            (ErrorClass::Unreachable, _) => plain("it cannot be reached"),
            (ErrorClass::Timeout, _) => plain("it did not answer in time"),
            (ErrorClass::Missing, _) => plain("what lagline asks for is not there").vague(),
            _ => PollError::unexplained(class),
        };
        // Nothing shows that another request would fare better.
        PollError { code: sqlstate.filter(|code| is_sqlstate(code)).map(str::to_owned), ..error.of_server() }
    }
}

impl fmt::Display for PollError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for PollError {}

/// The error's text is left out, since it can quote a credential.
pub fn failure_of(error: &anyhow::Error, side: Side, input: &str) -> PollFailure {
    PollError::of(error).into_failure(side, input)
}

fn is_sqlstate(code: &str) -> bool {
    code.len() == 5 && code.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

fn class_of_sqlstate(code: &str) -> Option<ErrorClass> {
    match (code.get(..2)?, code) {
        ("28", _) | (_, "42501") => Some(ErrorClass::Denied),
        (_, "57014") => Some(ErrorClass::Timeout),
        // Class 57 is otherwise a server that is shutting down or starting up.
        ("08" | "57", _) => Some(ErrorClass::Unreachable),
        ("53", _) => Some(ErrorClass::Exhausted),
        ("3D" | "3F", _) | (_, "42P01" | "42704") => Some(ErrorClass::Missing),
        ("40", _) | (_, "55P03") => Some(ErrorClass::Conflict),
        _ => None,
    }
}

fn class_of_kind(kind: io::ErrorKind) -> Option<ErrorClass> {
    use io::ErrorKind::*;
    match kind {
        ConnectionRefused | ConnectionReset | ConnectionAborted | HostUnreachable | NetworkUnreachable | BrokenPipe
        | TimedOut => Some(ErrorClass::Unreachable),
        PermissionDenied => Some(ErrorClass::Denied),
        NotFound => Some(ErrorClass::Missing),
        _ => None,
    }
}

#[test]
fn a_cause_has_a_class_and_no_text() {
    let refused =
        anyhow::Error::from(io::Error::new(io::ErrorKind::ConnectionRefused, "SECRET")).context("cannot list");
    let late = anyhow::anyhow!("no answer within the timeout");
    for (error, class) in [(refused, ErrorClass::Unreachable), (late, ErrorClass::Timeout)] {
        let place = Some("db".to_owned());
        let expected = Cause { side: Some(Side::Source), class, count: 1, place, ..Cause::default() };
        assert_eq!(failure_of(&error, Side::Source, "db").cause, expected);
    }
    let classes = ["28P01", "57P03", "53300", "3D000", "XX000"].map(|code| class_of_sqlstate(code).unwrap_or_default());
    assert_eq!(classes.map(|class| class.to_string()), ["denied", "unreachable", "exhausted", "missing", "unknown"]);
}
