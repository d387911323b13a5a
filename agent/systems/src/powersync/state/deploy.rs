//! Follows new sync rules through their snapshot. Clients read the old ones meanwhile, so no lag shows how it goes.

use std::time::Duration;

use lagline_core::{Cause, Time};
use serde::{Deserialize, Serialize};

use crate::powersync::sample::{Lsn, SnapshotProgress, SyncRules};

/// Each attempt clears the error with its first write, so only this long without one ends a spell of them.
const CALM: Duration = Duration::from_secs(5 * 60);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Deploy {
    id: i64,
    /// When lagline first saw it. The storage does not say when it began.
    pub since: Time,
    pub moved_at: Time,
    /// The most tables that were done, and then the most rows. An attempt that starts a table again gains nothing.
    furthest: (u64, u64),
    written: Option<i64>,
    /// The first and the last time that an error was seen, since the snapshot last got further.
    failing: Option<(Time, Time)>,
    /// The last of those errors, without its text.
    pub error: Option<Cause>,
}

impl Deploy {
    /// `before` is what was known at the last poll, of these rules or of others.
    pub fn after(before: Option<Deploy>, rules: &SyncRules, progress: Option<SnapshotProgress>, now: Time) -> Deploy {
        let new = || Deploy { id: rules.id, since: now, moved_at: now, ..Deploy::default() };
        let mut deploy = before.filter(|deploy| deploy.id == rules.id).unwrap_or_else(new);
        let reached = progress.map_or((0, 0), |progress| (progress.tables_done, progress.rows_read));
        let is_further = reached > deploy.furthest;
        // A MongoDB source streams beside its snapshot, and so writes keepalives even while that hangs.
        let is_streaming = matches!(rules.resume, Some(Lsn::Mongo(_)))
            && progress.is_some_and(|progress| progress.tables_done < progress.tables);
        if is_further || rules.written != deploy.written && !is_streaming {
            deploy.moved_at = now;
        }
        deploy.furthest = deploy.furthest.max(reached);
        deploy.written = rules.written;
        if is_further || deploy.failing.is_some_and(|(_, last)| now.elapsed(last) > CALM && rules.fatal_error.is_none())
        {
            (deploy.failing, deploy.error) = (None, None);
        }
        if let Some(error) = &rules.fatal_error {
            deploy.failing = Some((deploy.failing.map_or(now, |(first, _)| first), now));
            deploy.error = Some(Cause { text: None, ..error.clone() });
        }
        deploy
    }

    /// For how long errors have been seen, with no gain between them.
    pub fn failing_for(&self) -> Duration {
        self.failing.map_or(Duration::ZERO, |(first, last)| last.elapsed(first))
    }
}
