//! Each stream's totals over all runs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::coverage::Coverage;
use crate::types::labelled::Labelled;
use crate::types::name::StreamName;
use crate::types::tally::Tally;
use crate::types::time::Time;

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
    /// The last tick before which it was in use. It is unknown from a use until the next tick.
    pub used: Time,
    pub last_commit: Time,
    /// The source time of a committed record, as long as records come in the order of those times.
    pub ordered_through: Time,
    pub coverage: Coverage,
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
    /// The places of retired accounts, which new streams take.
    #[serde(default)]
    free: Vec<StreamIndex>,
    /// The sum of the retired accounts.
    #[serde(default)]
    pub retired: Option<Box<Account>>,
    /// The same for nameless ones while others remain, since the counter that they share must not fall.
    #[serde(default)]
    pub retired_nameless: Option<Box<Account>>,
}

impl Streams {
    /// Finds a stream, adding it if it is new. `limit` is how many may have names.
    #[inline]
    pub fn resolve(&mut self, name: &StreamName<'_>, limit: usize) -> StreamIndex {
        let hash = name.hash();
        let stream = self.index.get(&hash).copied().unwrap_or_else(|| self.add(hash, name, limit));
        self[stream].used = Time::UNKNOWN;
        stream
    }

    #[cold]
    fn add(&mut self, hash: u64, name: &StreamName<'_>, limit: usize) -> StreamIndex {
        let key = if self.len() < limit.saturating_mul(NAMELESS_FACTOR) { hash } else { CROWD };
        if let Some(crowd) = self.index.get(&key) {
            return *crowd;
        }
        let account = Account { name: (self.named() < limit).then(|| name.kept()), ..Account::default() };
        self.label_bytes += account.name_bytes();
        self.nameless += usize::from(account.name.is_none());
        let stream = self.free.pop().unwrap_or_else(|| {
            self.accounts.push(Account::default());
            (self.accounts.len() - 1) as StreamIndex
        });
        self[stream] = account;
        self.index.insert(key, stream);
        stream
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
        self.len() - self.nameless
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (StreamIndex, &Account)> {
        self.index.values().map(|stream| (*stream, &self[*stream]))
    }

    /// Those in use, and the sums of the retired ones.
    pub fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.iter().map(|(_, account)| account).chain(self.retired.as_deref()).chain(self.retired_nameless.as_deref())
    }

    pub fn has_nameless(&self) -> bool {
        self.nameless > 0
    }

    /// Dates the uses since the last call, and returns the streams that were last used before `limit`, in order.
    pub fn unused_since(&mut self, limit: Time, now: Time) -> Vec<StreamIndex> {
        let mut unused = Vec::new();
        for stream in self.index.values() {
            let used = &mut self.accounts[*stream as usize].used;
            *used = used.known().unwrap_or(now);
            unused.extend((*used < limit).then_some(*stream));
        }
        unused.sort_unstable();
        unused
    }

    /// `streams` must be in order. Returns their names.
    pub fn retire(&mut self, streams: &[StreamIndex]) -> Vec<StreamName<'static>> {
        self.index.retain(|_, stream| streams.binary_search(stream).is_err());
        self.free.extend(streams);
        let mut names = Vec::new();
        for stream in streams {
            let account = std::mem::take(&mut self[*stream]);
            let reasons = account.dropped.0.len();
            self.drop_reasons = self.drop_reasons.saturating_sub(reasons);
            self.label_bytes =
                self.label_bytes.saturating_sub(account.name_bytes() + account.name_bytes() / 4 * reasons);
            self.nameless -= usize::from(account.name.is_none());
            let sum = if account.name.is_some() { &mut self.retired } else { &mut self.retired_nameless };
            sum.get_or_insert_default().add(&account);
            names.extend(account.name);
        }
        if let Some(nameless) = self.retired_nameless.take_if(|_| self.nameless == 0) {
            self.retired.get_or_insert_default().add(&nameless);
        }
        names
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
    pub fn add(&mut self, part: &Account) {
        self.emitted.add(part.emitted);
        self.committed.add(part.committed);
        part.dropped.0.iter().for_each(|(reason, count)| self.dropped.add(reason, *count));
        self.abandoned = self.abandoned.saturating_add(part.abandoned);
        self.doubted = self.doubted.saturating_add(part.doubted);
        self.changed = self.changed.saturating_add(part.changed);
        self.last_commit = self.last_commit.max(part.last_commit);
        self.commits_shown |= part.commits_shown;
        self.unbounded |= part.unbounded;
        self.bytes_unknown |= part.bytes_unknown;
    }

    #[inline]
    pub fn note_commit(&mut self, records: u64, at: Time) {
        if records > 0 {
            self.last_commit = self.last_commit.max(at);
        }
    }

    fn name_bytes(&self) -> usize {
        self.name.as_ref().map_or(0, |it| it.name.len() + it.namespace.as_deref().map_or(0, str::len))
    }

    #[inline]
    pub fn emit(&mut self, tally: Tally, bytes_known: bool) {
        self.emitted.add(tally);
        self.bytes_unknown |= !bytes_known && tally.records > 0;
    }
}
