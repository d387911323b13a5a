//! Reads a warning or an error: what failed, and whether replication has stopped for it.

use std::borrow::Cow;

use memchr::memmem;

use super::blame::{self, Databases};
use super::sentence::Prefix;
use super::{Level, LogCall};
use crate::json::Object;
use crate::read::frame;
use crate::types::error::{Cause, ErrorClass, ReportedError, Side};

/// What a failure does to replication.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    /// The replication job or the process has ended.
    Stops,
    /// The source no longer has its place, so the service takes a new snapshot.
    StartsOver,
    /// The service tries again, and says nothing if that works.
    Retried,
    /// Replication carries on, at worst without one row.
    Passes,
}

pub(super) struct LoggedFailure<'a> {
    pub error: ReportedError<'a>,
    pub effect: Effect,
    /// Only a replicator prints this line.
    pub shows_replicator: bool,
    pub layer: Layer,
}

/// The readers of MySQL and SQL Server log a failure at each layer that it passes on its way up.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layer {
    /// What reads the source's changes. The job will log the same failure.
    Reader,
    Job,
    Other,
}

/// Something that the service does, known by the words that begin the line when it fails.
struct KnownOperation {
    words: &'static str,
    code: &'static str,
    /// The one database that it talks to, if it is only one.
    side: Option<Side>,
    effect: Effect,
    layer: Layer,
}

const fn operation(words: &'static str, code: &'static str, side: Option<Side>, effect: Effect) -> KnownOperation {
    KnownOperation { words, code, side, effect, layer: Layer::Other }
}

const fn replication(words: &'static str, layer: Layer) -> KnownOperation {
    KnownOperation { layer, ..operation(words, "replication_error", None, Effect::Stops) }
}

const SOURCE: Option<Side> = Some(Side::Source);
const STORAGE: Option<Side> = Some(Side::Storage);
const STARTUP: &str = "fatal_startup";
const JOB_REFRESH: &str = "job_refresh_failed";
const EVALUATION: &str = "evaluation_failed";
/// This comes at level info. The errors follow only once the link to MySQL is back.
pub(super) const LINK_FROZEN: &str = "Destroying socket due to replication connection timeout";

const OPERATIONS: &[KnownOperation] = &[
    replication("Replication error", Layer::Job),
    replication("Replication failed", Layer::Job),
    replication("BinLog Listener stopped due to an error", Layer::Reader),
    replication("Error during CDC polling", Layer::Reader),
    replication("CDC polling was stopped due to an error", Layer::Reader),
    operation("Fatal startup error", STARTUP, None, Effect::Stops),
    operation("Fatal replication error", "fatal_error", None, Effect::Stops),
    operation("Stopping process due to fatal error", "fatal_error", None, Effect::Stops),
    KnownOperation { layer: Layer::Reader, ..operation(LINK_FROZEN, "binlog_timeout", SOURCE, Effect::Stops) },
    // It both lists the streams in storage and keeps their source connections alive.
    operation("Failed to refresh replication jobs", JOB_REFRESH, None, Effect::Retried),
    operation("Failed to start replication", "sync_config_failed", None, Effect::Retried),
    operation("Failed to update sync ", "sync_config_failed", None, Effect::Retried),
    operation("Query error, retrying", "query_error", None, Effect::Retried),
    operation("Failed to refresh lock", "lock_refresh_failed", STORAGE, Effect::Retried),
    operation("Failed to get storage metrics", "storage_metrics_failed", STORAGE, Effect::Retried),
    operation("Transaction error", "transaction_error", STORAGE, Effect::Retried),
    operation("Serialization failure during replication", "transaction_error", STORAGE, Effect::Retried),
    operation("Resumable change stream error", "change_stream_error", SOURCE, Effect::Retried),
    operation("KeepAlive failed", "keepalive_failed", SOURCE, Effect::Retried),
    operation("Failed to ping connection", "ping_failed", SOURCE, Effect::Retried),
    operation("Failed to evaluate ", EVALUATION, None, Effect::Passes),
];
/// How the client API's errors begin. It can share a process with the replicator.
const OF_CLIENT_API: &[&str] = &[
    "Request failed",
    "Streaming sync request failed",
    "Sync stream error",
    "Could not create duplex connection",
    "Failed to refresh keys",
    "Soft key refresh error",
    "Hard key refresh error",
];
/// A message can quote JSON, so its fields may begin at any of its first few braces.
const MAX_BRACES: usize = 8;

/// The failure that a warning or an error reports, if it reports one. `text` follows its prefix.
pub(super) fn read<'a>(
    entry: &LogCall<'_, 'a>,
    prefix: &Prefix<'_>,
    text: &'a [u8],
    databases: Databases,
) -> Option<LoggedFailure<'a>> {
    let starts = |words: &str| text.starts_with(words.as_bytes());
    // A `cause` line follows the failure that it explains, and MySQL's snapshot rolls back only once it has failed.
    if starts("cause") || starts("Failed to rollback transaction") {
        return None;
    }
    // A job that fails, for whatever reason, ends the storage session under its last write.
    if starts("Transaction error") && blame::is_of_ended_session(text) {
        return None;
    }
    let operation = OPERATIONS.iter().find(|operation| starts(operation.words));
    if operation.is_none() && (entry.level == Level::Warn || OF_CLIENT_API.iter().copied().any(starts)) {
        return None;
    }
    // It is read again with plain spaces.
    if operation.is_none() && frame::has_hard_spaces(entry.message) {
        return None;
    }
    let trailing = if entry.json.is_none() { split_fields(text) } else { None };
    let (text, fields) = trailing.as_ref().map_or((text, entry.json), |(text, fields)| (*text, Some(fields)));
    let field = |key| fields?.get(key)?.escaped();
    let own = own_code(text).or_else(|| own_code(fields?.get("errorData")?.member("code")?.0));
    let is_of_client = own.is_some_and(|code| code.starts_with("PSYNC_S2")) || field("rid").is_some();
    if operation.is_none() && prefix.name.is_empty() && is_of_client {
        return None;
    }
    let name = operation.map_or("other", |operation| operation.code);
    let stack = field("stack").unwrap_or_default();
    let message = entry.unescaped(text);
    let (side_of_code, class_of_code) = blame::of_own_words(own, text);
    let side = operation
        .and_then(|operation| operation.side)
        .or(side_of_code)
        .or_else(|| databases.side_of(text, stack))
        // A service that starts connects to its storage alone.
        .or_else(|| (name == STARTUP && blame::driver(text, stack).is_some()).then_some(Side::Storage));
    let (class, subject) = match name {
        EVALUATION => (ErrorClass::Rejected, table_after(" query on ", &message)),
        _ => {
            let query = fields.and_then(|fields| fields.text("query")).filter(|_| side == SOURCE);
            let class = class_of_code.unwrap_or_else(|| blame::class(text, stack));
            (class, query.and_then(|query| table_after(" FROM ", &query)))
        }
    };
    // Whatever ends a replication job is also logged as one of the known operations.
    let effect = operation.map_or(Effect::Passes, |operation| operation.effect);
    let effect = if own.is_some_and(blame::is_expected) { Effect::Passes } else { effect };
    let effect = if effect == Effect::Stops && blame::is_place_lost(own, text) { Effect::StartsOver } else { effect };
    let error = ReportedError {
        code: own.unwrap_or(name).into(),
        side: side.filter(|_| name != EVALUATION),
        class,
        subject,
        text: Some(message),
        harmless: effect == Effect::Passes,
    };
    Some(LoggedFailure {
        error,
        effect,
        shows_replicator: name == JOB_REFRESH || operation.is_some() && prefix.is_ours(),
        layer: operation.map_or(Layer::Other, |operation| operation.layer),
    })
}

/// The error that the service keeps in its storage. It could write it there, so a connection that it lost was to the source.
/// A clean shutdown leaves one too.
pub fn powersync_cause(text: &str) -> Cause {
    let own = own_code(text.as_bytes());
    if own == Some("PSYNC_S1103") || text.starts_with("This operation was aborted") {
        return Cause::shut_down();
    }
    let (side, class) = blame::of_own_words(own, text.as_bytes());
    let class = class.unwrap_or_else(|| blame::class(text.as_bytes(), &[]));
    let is_lost = matches!(class, ErrorClass::Unreachable | ErrorClass::Timeout);
    let side = side.or(is_lost.then_some(Side::Source));
    ReportedError { side, class, text: Some(text.into()), ..ReportedError::new(own.unwrap_or("fatal_error")) }
        .into_cause()
}

/// A text line's message, and the fields that follow it.
fn split_fields(text: &[u8]) -> Option<(&[u8], Object<'_>)> {
    memmem::find_iter(text, b" {\"")
        .take(MAX_BRACES)
        .find_map(|at| Some((&text[..at], Object::parse(&text[at + 1..])?)))
}

fn own_code(text: &[u8]) -> Option<&str> {
    let code = text.get(memmem::find(text, b"PSYNC_")?..)?.get(..11)?;
    let is_code = code[6].is_ascii_uppercase() && code[7..].iter().all(u8::is_ascii_digit);
    std::str::from_utf8(code).ok().filter(|_| is_code)
}

/// The `"schema"."table"` that follows `words`. What comes after it can be a row's id.
fn table_after(words: &str, text: &str) -> Option<Cow<'static, str>> {
    let (schema, rest) = text.split_once(words)?.1.strip_prefix('"')?.split_once("\".\"")?;
    let (table, _) = rest.split_once('"').filter(|_| !schema.contains('"'))?;
    Some(format!("{schema}.{table}").into())
}
