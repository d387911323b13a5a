//! What is remembered of each replication stream in a log.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::idle::IdlePosition;
use crate::types::name::StreamName;

/// Two replication streams run side by side during a change of sync config. This leaves room to spare.
const MAX_PREFIXES: usize = 16;
pub(super) const MAX_NAME_BYTES: usize = 128;

/// Most recently used first.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Prefixes(Vec<PrefixState>);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PrefixState {
    name: Vec<u8>,
    pub last_op_id: Option<u64>,
    /// The rows and bytes of the last flush, if it had no op id.
    pub last_unnumbered: Option<(u64, Option<u64>)>,
    /// The highest lag printed since the last batch ended.
    pub batch_lag: Option<Duration>,
    /// The rows that it has flushed since then.
    pub batch_rows: u64,
    /// The table that a snapshot is reading.
    pub table: Option<StreamName<'static>>,
    /// It has listed the tables of its first snapshot, and has not begun to stream.
    pub is_initial: bool,
    /// It has listed them, and has not been activated, so clients do not read it yet.
    pub is_new: bool,
    pub idle: IdlePosition,
    /// The process that replicates it.
    pub holder: Option<u64>,
    /// Its reader has failed, which is counted, and its job has not yet logged that.
    pub has_reader_failed: bool,
}

impl Prefixes {
    #[inline]
    pub fn get(&mut self, name: &[u8]) -> &mut PrefixState {
        let name = &name[..name.len().min(MAX_NAME_BYTES)];
        match self.0.iter().position(|state| state.name == name) {
            Some(0) => {}
            Some(index) => self.0[..=index].rotate_right(1),
            None => {
                self.0.truncate(MAX_PREFIXES - 1);
                self.0.insert(0, PrefixState { name: name.to_vec(), ..PrefixState::default() });
            }
        }
        &mut self.0[0]
    }

    pub fn any_held_by(&self, process: u64) -> bool {
        self.0.iter().any(|state| state.holder == Some(process))
    }

    pub fn release_all(&mut self, process: u64) {
        self.0.iter_mut().filter(|state| state.holder == Some(process)).for_each(|state| state.holder = None);
    }

    /// Whether a stream that clients read is known.
    pub fn any_served(&self) -> bool {
        self.0.iter().any(|state| state.holder.is_some() && !state.is_new && !state.name.is_empty())
    }

    pub fn any_initial(&self) -> bool {
        self.0.iter().any(|state| state.is_initial)
    }

    /// Takes a table that was being read in the middle of streaming.
    #[inline]
    pub fn take_inline_table(&mut self) -> Option<StreamName<'static>> {
        self.0.iter_mut().find(|state| state.table.is_some() && !state.is_initial)?.table.take()
    }
}
