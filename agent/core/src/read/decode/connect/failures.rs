//! The failures that a worker logs, and what each does to its task.

use crate::types::error::{ErrorClass, Side};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Harm {
    /// It stays dead until someone restarts it.
    Kills,
    /// The same, before it has run.
    PreventsStart,
    /// It reads nothing until a line says that it does.
    Halts,
    /// It goes on, and says nothing if the next try works.
    Passes,
    /// Nothing is known but the line's level, so it is taken to pass.
    Unknown,
    /// It is counted, and starts no trouble.
    Harmless,
}

/// A failure, known by the words that begin its line. The rest stands where no exception says more.
#[derive(Debug)]
pub(super) struct KnownFailure {
    pub words: &'static str,
    pub code: &'static str,
    pub side: Option<Side>,
    pub class: ErrorClass,
    pub harm: Harm,
    /// Two lines in a row may tell of it, in other words or in the same.
    pub is_told_twice: bool,
}

const fn failure(words: &'static str, code: &'static str, side: Option<Side>, harm: Harm) -> KnownFailure {
    KnownFailure { words, code, side, class: ErrorClass::Unknown, harm, is_told_twice: matches!(harm, Harm::Kills) }
}

impl KnownFailure {
    const fn of_class(self, class: ErrorClass) -> KnownFailure {
        KnownFailure { class, ..self }
    }

    const fn told_twice(self) -> KnownFailure {
        KnownFailure { is_told_twice: true, ..self }
    }
}

pub(super) fn find(failures: &'static [KnownFailure], text: &str) -> Option<&'static KnownFailure> {
    failures.iter().find(|failure| text.starts_with(failure.words))
}

const SOURCE: Option<Side> = Some(Side::Source);
const STORAGE: Option<Side> = Some(Side::Storage);
pub(super) const FLUSH_FAILED: &str = "offset_flush_failed";
const TASK_FAILED: &str = "task_failed";
const CONNECTOR_FAILED: &str = "connector_failed";
const COMMIT_FAILED: &str = "commit_failed";

/// These follow a task's id. The first match decides.
pub(super) const OF_TASK: &[KnownFailure] = &[
    failure("Task threw an uncaught and unrecoverable exception during shutdown", TASK_FAILED, None, Harm::Harmless),
    failure("Task threw an uncaught and unrecoverable exception", TASK_FAILED, None, Harm::Kills),
    failure("Task failed initialization", TASK_FAILED, None, Harm::PreventsStart),
    failure("failed to poll records from SourceTask. Will retry", "poll_failed", None, Harm::Passes),
    // With `errors.tolerance=all` the task goes on. Otherwise its death is logged next.
    failure("failed to send record to ", "send_failed", STORAGE, Harm::Passes),
    failure("Failed to send record to topic ", "send_failed", STORAGE, Harm::Passes),
    failure("Timed out waiting to flush offsets", FLUSH_FAILED, STORAGE, Harm::Passes).of_class(ErrorClass::Timeout),
    failure("Failed to flush, timed out", FLUSH_FAILED, STORAGE, Harm::Passes).of_class(ErrorClass::Timeout),
    failure("Failed to flush offsets to storage", FLUSH_FAILED, STORAGE, Harm::Passes),
    failure("Flush of offsets threw an unexpected exception", FLUSH_FAILED, STORAGE, Harm::Passes),
    failure("RetriableException from SinkTask", "put_failed", STORAGE, Harm::Passes),
    failure("Offset commit failed, rewinding", COMMIT_FAILED, STORAGE, Harm::Passes).told_twice(),
    failure("Commit of offsets threw an unexpected exception", COMMIT_FAILED, STORAGE, Harm::Passes).told_twice(),
];

/// These follow a connector's id.
pub(super) const OF_CONNECTOR: &[KnownFailure] = &[
    failure("Error initializing connector", CONNECTOR_FAILED, None, Harm::PreventsStart),
    failure("Error while starting connector", CONNECTOR_FAILED, None, Harm::PreventsStart),
    failure("Connector raised an error", CONNECTOR_FAILED, None, Harm::Kills),
    failure("Connector has failed", CONNECTOR_FAILED, None, Harm::Kills),
    failure("Error while shutting down connector", CONNECTOR_FAILED, None, Harm::Harmless),
];

/// These name nobody.
pub(super) const OF_DEBEZIUM: &[KnownFailure] = &[
    failure("Producer failure", "producer_failure", None, Harm::Halts),
    // Its task dies next, unless it is set to take a new snapshot.
    failure("Last recorded offset is no longer available", "position_lost", SOURCE, Harm::Passes)
        .of_class(ErrorClass::Missing),
    failure("Engine has failed", TASK_FAILED, None, Harm::Kills),
    failure("Connector completed: success = 'false'", TASK_FAILED, None, Harm::Kills),
];

pub(super) const TASK_START: KnownFailure = failure("Failed to start task ", TASK_FAILED, None, Harm::PreventsStart);
pub(super) const TASK_CONFIG: KnownFailure =
    failure("Couldn't instantiate task ", TASK_FAILED, Some(Side::Process), Harm::PreventsStart)
        .of_class(ErrorClass::Config);
pub(super) const CONNECTOR_START: KnownFailure =
    failure("Failed to start connector ", CONNECTOR_FAILED, None, Harm::PreventsStart);
pub(super) const RECONFIGURATION: KnownFailure =
    failure("Failed to reconfigure connector's tasks (", "reconfiguration_failed", None, Harm::Unknown);
/// With `errors.log.enable`. The task goes on, or its death is logged next.
pub(super) const BAD_RECORD: KnownFailure = failure("Error encountered in task ", "bad_record", None, Harm::Harmless);
pub(super) const ANY_ERROR: KnownFailure = failure("", "logged_error", None, Harm::Unknown);
