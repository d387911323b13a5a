//! Finds the exception that tells most in a Java stack trace, and what it says of the side and the class.

use memchr::memmem;
use serde::{Deserialize, Serialize};

use crate::types::error::{Cause, ErrorClass, ReportedError, Side};
use crate::types::labelled;

/// Debezium puts a whole offset before the words that matter. What comes later than this is a row or a query.
const MESSAGE_BYTES: usize = 4096;

/// They only carry another exception, or a message.
const WRAPPERS: &[&str] = &[
    "org.apache.kafka.connect.errors.ConnectException",
    "org.apache.kafka.connect.errors.RetriableException",
    "org.apache.kafka.common.KafkaException",
    "io.debezium.DebeziumException",
    "java.lang.Exception",
    "java.lang.RuntimeException",
    "java.lang.reflect.InvocationTargetException",
    "java.util.concurrent.CompletionException",
    "java.util.concurrent.ExecutionException",
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Thrower {
    Database,
    Kafka,
    Worker,
}

/// By the start of an exception's full name. The first match decides.
const THROWERS: &[(&str, Option<Thrower>)] = &[
    // A converter or a stopping task throws these, and the broker has no part in them.
    ("org.apache.kafka.common.errors.SerializationException", None),
    ("org.apache.kafka.common.errors.InterruptException", None),
    ("org.apache.kafka.common.errors.WakeupException", None),
    ("org.apache.kafka.common.config.", Some(Thrower::Worker)),
    ("org.apache.kafka.common.errors.", Some(Thrower::Kafka)),
    ("org.apache.kafka.clients.", Some(Thrower::Kafka)),
    ("java.lang.OutOfMemoryError", Some(Thrower::Worker)),
    ("java.lang.NoClassDefFoundError", Some(Thrower::Worker)),
    ("java.sql.", Some(Thrower::Database)),
    ("org.postgresql.", Some(Thrower::Database)),
    ("com.mysql.", Some(Thrower::Database)),
    ("org.mariadb.", Some(Thrower::Database)),
    ("com.github.shyiko.mysql.", Some(Thrower::Database)),
    ("com.mongodb.", Some(Thrower::Database)),
    ("com.microsoft.sqlserver.", Some(Thrower::Database)),
    ("com.ibm.db2.", Some(Thrower::Database)),
    ("oracle.", Some(Thrower::Database)),
];

/// By a part of an exception's simple name. The first match decides.
const CLASSES_BY_NAME: &[(ErrorClass, &[&str])] = &[
    (ErrorClass::Denied, &["Authentication", "Authorization", "MongoSecurity"]),
    (ErrorClass::Exhausted, &["OutOfMemory", "BufferExhausted", "Quota"]),
    (ErrorClass::Rejected, &["TooLarge", "InvalidRecord", "Serialization", "IntegrityConstraint", "DataException"]),
    (ErrorClass::Conflict, &["Fenced"]),
    (ErrorClass::Missing, &["UnknownTopic", "OffsetOutOfRange"]),
    (ErrorClass::Config, &["ConfigException", "InvalidTopic", "InvalidReplicationFactor", "NoClassDefFound"]),
    (
        ErrorClass::Unreachable,
        &["UnknownHost", "NoRouteToHost", "Disconnect", "NetworkException", "Communications", "MongoSocket"],
    ),
];

/// Words of Debezium and of its drivers that the common phrases miss, or would misread.
const CLASSES_BY_WORDS: &[(ErrorClass, &[&str])] = &[
    (ErrorClass::Missing, &[POSITION_GONE, "has already been removed", "can no longer get changes"]),
    (ErrorClass::Conflict, &["is active for PID"]),
    (ErrorClass::Denied, &["must be owner", "must be superuser", "no pg_hba.conf entry"]),
    (
        ErrorClass::Unreachable,
        &[
            "An I/O error occurred",
            "connection attempt failed",
            "Database connection failed",
            "terminating connection",
            "the database system is",
        ],
    ),
];
/// Debezium's words for a stored position that the database has dropped.
const POSITION_GONE: &str = "no longer available on the server";

/// One line of a trace that names an exception.
struct ThrownLine<'a> {
    name: &'a str,
    message: &'a [u8],
}

impl<'a> ThrownLine<'a> {
    /// The name becomes a label, so nothing passes for one that does not look like an exception's.
    fn read(line: &'a [u8]) -> Option<ThrownLine<'a>> {
        let (name, message) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        let name = std::str::from_utf8(name).ok()?.trim_end();
        let is_name = name.contains('.')
            && name.starts_with(|first: char| first.is_ascii_lowercase())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._$".contains(&byte))
            && (name.ends_with("Exception") || name.ends_with("Error"));
        is_name.then(|| ThrownLine { name, message: &message[..message.len().min(MESSAGE_BYTES)] })
    }

    fn simple_name(&self) -> &'a str {
        self.name.rsplit(['.', '$']).next().unwrap_or_default()
    }

    fn says(&self, words: &str) -> bool {
        memmem::find(self.message, words.as_bytes()).is_some()
    }

    fn thrower(&self) -> Option<Thrower> {
        let known = THROWERS.iter().find(|(start, _)| self.name.starts_with(start));
        known.and_then(|(_, thrower)| *thrower).or_else(|| self.says(POSITION_GONE).then_some(Thrower::Database))
    }

    fn class(&self) -> Option<ErrorClass> {
        let name = self.simple_name();
        let by_name = CLASSES_BY_NAME.iter().find(|(_, parts)| parts.iter().any(|part| name.contains(part)));
        let by_words = || CLASSES_BY_WORDS.iter().find(|(_, phrases)| phrases.iter().any(|words| self.says(words)));
        match by_name.or_else(by_words).map_or_else(|| ErrorClass::of_text(self.message), |(class, _)| *class) {
            ErrorClass::Unknown => name.contains("Timeout").then_some(ErrorClass::Timeout),
            class => Some(class),
        }
    }
}

/// What a trace has shown so far. It holds no message, since it is saved.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct JavaTrace {
    /// The simple name of the most telling exception, which the next three are about.
    code: Option<String>,
    rank: u8,
    thrower: Option<Thrower>,
    class: Option<ErrorClass>,
    /// Of the innermost exception that has one.
    root_class: Option<ErrorClass>,
    is_of_sink: bool,
}

impl JavaTrace {
    pub fn of_task(is_of_sink: bool) -> JavaTrace {
        JavaTrace { is_of_sink, ..JavaTrace::default() }
    }

    /// Takes the next line, and returns whether it names the most telling exception so far.
    pub fn read(&mut self, line: &[u8]) -> bool {
        if let Some(frame) = line.trim_ascii_start().strip_prefix(b"at ") {
            self.is_of_sink |= frame.starts_with(b"org.apache.kafka.connect.runtime.WorkerSinkTask.");
            return false;
        }
        // A suppressed exception and its causes are indented, and so are left out.
        let thrown = line.strip_prefix(b"Caused by: ").or(self.code.is_none().then_some(line));
        let Some(thrown) = thrown.and_then(ThrownLine::read) else { return false };
        let (thrower, class) = (thrown.thrower(), thrown.class());
        self.root_class = class.or(self.root_class);
        // A driver's exception says whose socket it was, which the socket's own does not.
        let rank = 2 * u8::from(thrower.is_some()) + u8::from(!WRAPPERS.contains(&thrown.name));
        if rank < self.rank {
            return false;
        }
        self.code = Some(labelled::fit(thrown.simple_name()).to_owned());
        (self.rank, self.thrower, self.class) = (rank, thrower, class);
        true
    }

    /// `fallback` stands where the trace says nothing.
    pub fn into_error(self, fallback: ReportedError<'_>) -> ReportedError<'_> {
        let side = self.thrower.map(|thrower| match thrower {
            Thrower::Database if !self.is_of_sink => Side::Source,
            Thrower::Database | Thrower::Kafka => Side::Storage,
            Thrower::Worker => Side::Process,
        });
        ReportedError {
            code: self.code.map_or(fallback.code, Into::into),
            side: side.or(fallback.side),
            class: self.class.or(self.root_class).unwrap_or(fallback.class),
            ..fallback
        }
    }
}

/// The cause in the `trace` of a failed task or connector. Its code is `task_failed` if that names no exception.
///
/// Kafka is the storage, and a database is the source. A sink's database is storage too.
pub fn connect_cause(trace: &str, is_of_sink: bool, keeps_text: bool) -> Cause {
    let mut read = JavaTrace::of_task(is_of_sink);
    let mut telling = None;
    for line in trace.trim_start().lines() {
        if read.read(line.as_bytes()) {
            telling = Some(line.trim_start_matches("Caused by: "));
        }
    }
    let text = telling.or_else(|| trace.trim_start().lines().next()).filter(|_| keeps_text);
    read.into_error(ReportedError { text: text.map(Into::into), ..ReportedError::new("task_failed") }).into_cause()
}
