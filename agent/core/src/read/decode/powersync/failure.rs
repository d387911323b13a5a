//! Names a replication failure by a code. The message itself can hold SQL and addresses, so it goes no further.

use std::borrow::Cow;

use super::sentence::Prefix;
use super::{Level, LogCall};

/// The code of the failure that this line reports, if it reports one.
pub(super) fn code(entry: &LogCall<'_, '_>, prefix: &Prefix<'_>, text: &[u8]) -> Option<Cow<'static, str>> {
    // A `cause` line follows the failure that it explains.
    if entry.level == Level::Info || text.starts_with(b"cause") {
        return None;
    }
    let named = [
        ("Replication error", "replication_error"),
        ("Failed to refresh lock", "lock_refresh_failed"),
        ("Transaction error", "transaction_error"),
        ("Resumable change stream error", "change_stream_error"),
    ]
    .into_iter()
    .find_map(|(words, code)| text.starts_with(words.as_bytes()).then_some(code));
    if entry.level == Level::Warn && named.is_none() {
        return None;
    }
    let own =
        own_code(text).or_else(|| entry.with_fields(|fields| own_code(fields.object("errorData")?.get("code")?.0)));
    let replicating = named.is_some() || !prefix.name.is_empty();
    match own {
        // The 2000s belong to the client API, which can share a process with the replicator.
        Some(code) if replicating || !code.starts_with("PSYNC_S2") => Some(code.into()),
        _ => replicating.then(|| named.unwrap_or("other").into()),
    }
}

fn own_code(text: &[u8]) -> Option<String> {
    let code = text.get(memchr::memmem::find(text, b"PSYNC_")?..)?.get(..11)?;
    (code[6].is_ascii_uppercase() && code[7..].iter().all(u8::is_ascii_digit))
        .then(|| String::from_utf8_lossy(code).into_owned())
}
