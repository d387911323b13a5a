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
    ("java.lang.ClassNotFoundException", Some(Thrower::Worker)),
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
    (ErrorClass::Denied, &["Authentication", "Authorization", "MongoSecurity", "AccessDenied"]),
    (ErrorClass::Exhausted, &["OutOfMemory", "BufferExhausted", "Quota"]),
    (ErrorClass::Rejected, &["TooLarge", "InvalidRecord", "Serialization", "IntegrityConstraint", "DataException"]),
    (ErrorClass::Conflict, &["Fenced"]),
    (ErrorClass::Missing, &["UnknownTopic", "OffsetOutOfRange", "NoSuchBucket", "LogFileNotFound"]),
    (
        ErrorClass::Config,
        &["ConfigException", "InvalidTopic", "InvalidReplicationFactor", "NoClassDefFound", "ClassNotFound"],
    ),
    (
        ErrorClass::Unreachable,
        &["UnknownHost", "NoRouteToHost", "Disconnect", "NetworkException", "Communications", "MongoSocket"],
    ),
];

/// Words of Debezium and of its drivers that the common phrases miss, or would misread.
const CLASSES_BY_WORDS: &[(ErrorClass, &[&str])] = &[
    (ErrorClass::Missing, POSITION_GONE),
    (ErrorClass::Missing, &["has already been removed", "can no longer get changes", "Unknown database"]),
    (ErrorClass::Config, &["No suitable driver", "Error configuring an instance"]),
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
/// The words for a stored position that the database has dropped: Debezium's, its Oracle connector's, MySQL's and
/// MongoDB's.
const POSITION_GONE: &[&str] = &[
    "no longer available on the server",
    "do not contain the offset scn",
    "contain offset SCN",
    "contains offset SCN",
    "containing offset SCN",
    "Could not find first log file name",
    "purged binary logs",
    "purged required binary logs",
    "no longer be in the oplog",
];
/// Parts of the names of exceptions that a rebalance or a stop throws into a task that is sound.
const ROUTINE: &[&str] = &["Rebalance", "WakeupException", "InterruptException", "InterruptedException"];
/// Connect's words for a record on which a converter or a transform has failed.
const NOT_CONVERTED: &str = "Tolerance exceeded in error handler";

/// One line of a trace that names an exception.
struct ThrownLine<'a> {
    name: &'a str,
    message: &'a [u8],
}

impl<'a> ThrownLine<'a> {
    fn read(line: &'a [u8]) -> Option<ThrownLine<'a>> {
        let (name, message) = line.split_at(memchr::memchr(b':', line).unwrap_or(line.len()));
        ThrownLine::new(std::str::from_utf8(name).ok()?.trim_end(), message)
    }

    /// The name becomes a label, so nothing passes for one that does not look like an exception's.
    fn new(name: &'a str, message: &'a [u8]) -> Option<ThrownLine<'a>> {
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
        let has_lost_position = || POSITION_GONE.iter().any(|words| self.says(words));
        known.and_then(|(_, thrower)| *thrower).or_else(|| has_lost_position().then_some(Thrower::Database))
    }

    /// It is of a setting, a bad record, a bug or a stop, and so says nothing of a destination.
    fn is_internal(&self) -> bool {
        self.class() == Some(ErrorClass::Config)
            || self.name == "org.apache.kafka.connect.errors.DataException"
            || self.name.starts_with("org.apache.kafka.common.errors.")
            || self.name.starts_with("java.lang.") && !WRAPPERS.contains(&self.name)
            || self.name.starts_with("java.util.") && !self.name.starts_with("java.util.concurrent.")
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
    /// The simple name of the most telling exception, which the next four are about.
    code: Option<String>,
    rank: u8,
    thrower: Option<Thrower>,
    class: Option<ErrorClass>,
    is_internal: bool,
    /// Of the innermost exception that has one.
    root_class: Option<ErrorClass>,
    is_of_sink: bool,
    is_unconverted: bool,
    is_routine: bool,
}

impl JavaTrace {
    pub fn of_task(is_of_sink: bool) -> JavaTrace {
        JavaTrace { is_of_sink, ..JavaTrace::default() }
    }

    /// Takes the next line, and returns whether it names the most telling exception so far.
    pub fn read(&mut self, line: &[u8]) -> bool {
        if let Some(frame) = line.trim_ascii_start().strip_prefix(b"at ") {
            let method = frame.split(|byte| *byte == b'(').next().unwrap_or_default();
            self.read_frame(&method[..memchr::memrchr(b'.', method).unwrap_or(0)]);
            return false;
        }
        // A suppressed exception and its causes are indented, and so are left out.
        let thrown = line.strip_prefix(b"Caused by: ").or(self.code.is_none().then_some(line));
        thrown.and_then(ThrownLine::read).is_some_and(|thrown| self.note(&thrown))
    }

    /// For a message that ends in a colon and the trace's first line, as Quarkus prints it.
    pub fn read_message(&mut self, message: &str) {
        let thrown = message.match_indices(": ").find_map(|(at, _)| ThrownLine::read(&message.as_bytes()[at + 2..]));
        thrown.iter().for_each(|thrown| _ = self.note(thrown));
    }

    /// For a trace that a layout has taken apart. The outermost exception comes first.
    pub fn read_thrown(&mut self, name: &str, message: &[u8]) {
        ThrownLine::new(name, message).iter().for_each(|thrown| _ = self.note(thrown));
    }

    /// Debezium Server's sinks are its `ChangeConsumer`s.
    pub fn read_frame(&mut self, class: &[u8]) {
        self.is_of_sink |=
            class == b"org.apache.kafka.connect.runtime.WorkerSinkTask" || class.ends_with(b"ChangeConsumer");
    }

    pub fn is_routine(&self) -> bool {
        self.is_routine
    }

    fn note(&mut self, thrown: &ThrownLine<'_>) -> bool {
        self.is_unconverted |= thrown.says(NOT_CONVERTED);
        self.is_routine |= ROUTINE.iter().any(|part| thrown.simple_name().contains(part));
        let (thrower, class) = (thrown.thrower(), thrown.class());
        self.root_class = class.or(self.root_class);
        // A driver's exception says whose socket it was, which the socket's own does not.
        let rank = 2 * u8::from(thrower.is_some()) + u8::from(!WRAPPERS.contains(&thrown.name));
        if rank < self.rank {
            return false;
        }
        self.code = Some(labelled::fit(thrown.simple_name()).to_owned());
        (self.rank, self.thrower, self.class, self.is_internal) = (rank, thrower, class, thrown.is_internal());
        true
    }

    /// `fallback` stands where the trace says nothing.
    pub fn into_error(self, fallback: ReportedError<'_>) -> ReportedError<'_> {
        let side = self.thrower.map(|thrower| match thrower {
            Thrower::Database if !self.is_of_sink => Side::Source,
            Thrower::Database | Thrower::Kafka => Side::Storage,
            Thrower::Worker => Side::Process,
        });
        // Sinks write to too many kinds of store to list their clients' exceptions.
        let is_of_destination = self.is_of_sink && self.code.is_some() && !self.is_internal && !self.is_unconverted;
        ReportedError {
            code: self.code.map_or(fallback.code, Into::into),
            side: side.or(is_of_destination.then_some(Side::Storage)).or(fallback.side),
            class: self.class.or(self.root_class).unwrap_or(fallback.class),
            ..fallback
        }
    }
}

/// The cause in the `trace` of a failed task or connector. Its code is `task_failed` if that names no exception.
///
/// Kafka is the storage, and a database is the source. A sink's destination is storage too, whatever it is.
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
