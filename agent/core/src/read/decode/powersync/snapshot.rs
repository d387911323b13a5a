//! Follows the tables of a snapshot, whose ends the log mostly leaves unsaid.

use super::blame::Database;
use super::sentence::{self, Prefix, TableRead};
use super::{LogCall, PowerSync};
use crate::types::event::{Kind, Progress, ReadState};
use crate::types::name::StreamName;

impl PowerSync {
    pub(super) fn snapshot(
        &mut self,
        entry: &LogCall<'_, '_>,
        prefix: &Prefix<'_>,
        read: &TableRead<'_>,
        say: &mut impl FnMut(Kind<'_>),
    ) {
        let TableRead { done, estimate, .. } = *read;
        let table = sentence::table_name(&entry.unescaped(read.table)).kept();
        let marks_ends = self.databases.source == Some(Database::MongoDb);
        let stream = self.prefixes.get(prefix.name);
        stream.holder = Some(self.process);
        stream.is_initial |= !read.started;
        stream.is_new |= !read.started;
        // No line ends a table that is read in the middle of streaming.
        let reaches_estimate = !marks_ends && !stream.is_initial && estimate.is_some() && done >= estimate;
        let state = if !read.started {
            ReadState::Waiting
        } else if read.ends_resnapshot || reaches_estimate {
            ReadState::Complete
        } else {
            ReadState::Reading
        };
        if read.started {
            let previous = std::mem::replace(&mut stream.table, (state == ReadState::Reading).then(|| table.clone()));
            // Other sources read one table at a time.
            if let Some(previous) = previous.filter(|previous| *previous != table && !marks_ends) {
                say(completed(Some(previous)));
            }
        }
        say(Kind::Progress(Progress { stream: Some(table), done, estimate, state: Some(state) }));
    }

    pub(super) fn end_snapshot(&mut self, prefix: &Prefix<'_>) {
        let state = self.prefixes.get(prefix.name);
        state.holder = Some(self.process);
        state.is_initial = false;
        state.is_new = false;
        state.table = None;
    }

    /// Streaming has resumed. A MongoDB source streams beside its snapshots, and marks their ends itself.
    #[inline]
    pub(super) fn end_inline_snapshot(&mut self, say: &mut impl FnMut(Kind<'_>)) {
        if self.databases.source != Some(Database::MongoDb)
            && let Some(table) = self.prefixes.take_inline_table()
        {
            say(completed(Some(table)));
        }
    }
}

pub(super) fn completed(stream: Option<StreamName<'_>>) -> Kind<'_> {
    Kind::Progress(Progress { stream, state: Some(ReadState::Complete), ..Progress::default() })
}
