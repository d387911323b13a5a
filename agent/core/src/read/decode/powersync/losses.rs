//! The two ways in which the service is known to lose or double rows without an error.

use serde::{Deserialize, Serialize};

use super::MAX_REPLICATORS;
use super::streams::MAX_NAME_BYTES;
use crate::types::event::Kind;
use crate::types::loss::Loss;
use crate::types::name::StreamName;

/// A batch can also hold the service's own checkpoint, which is no row.
const OWN_CHANGES: u64 = 1;

/// It holds only the processes that are shutting down or have lost a lock, so it is nearly always empty.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct LossWatch {
    terminating: Vec<u64>,
    unlocked: Vec<LostLock>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LostLock {
    process: u64,
    stream: Vec<u8>,
    has_flushed: bool,
}

impl LossWatch {
    pub fn boot(&mut self, process: u64) {
        self.terminating.retain(|known| *known != process);
        self.unlocked.retain(|lock| lock.process != process);
    }

    pub fn terminate(&mut self, process: u64) {
        self.terminating.truncate(MAX_REPLICATORS - 1);
        self.terminating.insert(0, process);
    }

    /// At a shutdown the service stops going through a batch, and still saves the position of its end.
    #[inline]
    pub fn end_batch(&self, process: u64, changes: u64, flushed: u64) -> Option<Kind<'static>> {
        let unflushed = changes.saturating_sub(flushed);
        (unflushed > OWN_CHANGES && self.terminating.contains(&process)).then(|| sign(Loss::BatchUnflushed, unflushed))
    }

    pub fn lock(&mut self, process: u64, stream: &[u8]) {
        self.unlocked.retain(|lock| (lock.process, &lock.stream[..]) != (process, stream));
    }

    pub fn lose_lock(&mut self, process: u64, stream: &[u8]) {
        if stream.len() <= MAX_NAME_BYTES
            && self.unlocked.iter().all(|lock| (lock.process, &lock.stream[..]) != (process, stream))
        {
            self.unlocked.truncate(MAX_REPLICATORS - 1);
            self.unlocked.insert(0, LostLock { process, stream: stream.to_vec(), has_flushed: false });
        }
    }

    /// One flush may have been under way. Postgres storage names a stream without its last part.
    #[inline]
    pub fn flush(&mut self, process: u64, stream: &[u8], rows: u64) -> Option<Kind<'static>> {
        let is_its = |name: &[u8]| name.strip_prefix(stream).is_some_and(|rest| matches!(rest, [] | [b'_', ..]));
        let lock = self.unlocked.iter_mut().find(|lock| lock.process == process && is_its(&lock.stream))?;
        std::mem::replace(&mut lock.has_flushed, true).then(|| sign(Loss::LockLost, rows))
    }
}

fn sign(loss: Loss, count: u64) -> Kind<'static> {
    Kind::Loss { loss, stream: StreamName::default(), count: Some(count) }
}
