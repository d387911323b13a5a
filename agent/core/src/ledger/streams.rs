//! Each stream's totals over all runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::tally::Tally;
use crate::types::labelled::Labelled;
use crate::types::name::StreamName;

pub(super) type StreamIndex = u32;

/// Streams past the limit lose their names but keep their own checkpoints, up to this many times the limit.
const NAMELESS_FACTOR: usize = 4;
/// Stands for every stream past that too. Their checkpoints cannot be told apart.
const CROWD: u64 = 0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Account {
    /// `None` past the stream limit.
    pub name: Option<StreamName<'static>>,
    pub emitted: Tally,
    pub committed: Tally,
    pub dropped: Labelled,
    pub abandoned: u64,
    /// Records whose fields the connector nulled or truncated.
    pub changed: u64,
    /// Until a run shows this stream's commits, the committed count is not known at all.
    pub commits_shown: bool,
    /// Abandoned records that may have been committed after all.
    pub doubted: u64,
    /// The committed count may be off, by an amount that nothing bounds.
    pub unbounded: bool,
    /// Some records came without their size.
    pub bytes_unknown: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Streams {
    index: BTreeMap<u64, StreamIndex>,
    accounts: Vec<Account>,
    #[serde(default)]
    nameless: usize,
    /// Those that events gave, over all streams.
    #[serde(default)]
    pub drop_reasons: usize,
    #[serde(default)]
    pub label_bytes: usize,
}

impl Streams {
    /// Finds a stream, adding it if it is new. `limit` is how many may have names.
    #[inline]
    pub fn resolve(&mut self, name: &StreamName<'_>, limit: usize) -> StreamIndex {
        let hash = name.hash();
        self.index.get(&hash).copied().unwrap_or_else(|| self.add(hash, name, limit))
    }

    #[cold]
    fn add(&mut self, hash: u64, name: &StreamName<'_>, limit: usize) -> StreamIndex {
        let known = self.accounts.len();
        *self.index.entry(if known < limit.saturating_mul(NAMELESS_FACTOR) { hash } else { CROWD }).or_insert_with(
            || {
                let account = Account { name: (known < limit).then(|| name.kept()), ..Account::default() };
                self.label_bytes += account.name_bytes();
                self.accounts.push(account);
                self.nameless += usize::from(known >= limit);
                known as StreamIndex
            },
        )
    }

    pub fn drop_records(&mut self, stream: StreamIndex, reason: &str, count: u64, is_full: bool) {
        let account = &mut self.accounts[stream as usize];
        let known = account.dropped.0.len();
        account.dropped.add_within(is_full, reason, count);
        if account.dropped.0.len() > known {
            self.drop_reasons += 1;
            self.label_bytes += account.name_bytes() / 4;
        }
    }

    pub fn find(&self, name: &StreamName<'_>) -> Option<StreamIndex> {
        self.index.get(&name.hash()).copied()
    }

    /// As [`Streams::find`], for a name that may be `NAMESPACE:NAME`.
    pub fn find_joined(&self, stream: &StreamName<'_>) -> Option<StreamIndex> {
        let split = || {
            stream.name.split_once(':').map(|(namespace, name)| StreamName::new(Some(namespace.into()), name.into()))
        };
        self.find(stream).or_else(|| self.find(&split()?))
    }

    pub fn is_crowd(&self, stream: StreamIndex) -> bool {
        self.index.get(&CROWD) == Some(&stream)
    }

    /// How many count against the limit. The nameless ones make no series.
    #[inline]
    pub fn named(&self) -> usize {
        self.accounts.len() - self.nameless
    }

    pub fn accounts(&self) -> &[Account] {
        &self.accounts
    }
}

impl std::ops::Index<StreamIndex> for Streams {
    type Output = Account;

    fn index(&self, stream: StreamIndex) -> &Account {
        &self.accounts[stream as usize]
    }
}

impl std::ops::IndexMut<StreamIndex> for Streams {
    fn index_mut(&mut self, stream: StreamIndex) -> &mut Account {
        &mut self.accounts[stream as usize]
    }
}

impl Account {
    fn name_bytes(&self) -> usize {
        self.name.as_ref().map_or(0, |it| it.name.len() + it.namespace.as_deref().map_or(0, str::len))
    }

    #[inline]
    pub fn emit(&mut self, tally: Tally, bytes_known: bool) {
        self.emitted.add(tally);
        self.bytes_unknown |= !bytes_known && tally.records > 0;
    }
}
