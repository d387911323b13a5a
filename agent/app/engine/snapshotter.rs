//! Decides when to write to the state directory, and keeps the agent going when that fails.

use std::time::{Duration, Instant};

use lagline_systems::util::clock;

use super::delivering::HeldAnswer;
use super::state::State;
use crate::export::otlp::SpanCounts;
use crate::store::{Entry, Store, StoreHealth};

/// Past this a snapshot empties the journal, whatever the interval. It also bounds the time that a replay takes.
const MAX_JOURNAL_BYTES: u64 = 32 << 20;
/// Snapshots may take one part in this many of the engine's time, as long as the views stay this fresh.
const TIME_SHARE: u32 = 5;
const LONGEST_REST: Duration = Duration::from_secs(10);
const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(1);
const SPAN_COUNTS: &str = "span_counts";

pub(super) struct Snapshotter {
    pub store: Store,
    health: StoreHealth,
    attempted: Instant,
    /// Something has changed that must be saved before it is shown.
    pub is_wanted: bool,
    /// They are sent after the next snapshot.
    pub held_answers: Vec<HeldAnswer>,
    saved_spans: SpanCounts,
}

impl Snapshotter {
    pub fn new(store: Store, resumable_epoch: u64) -> Snapshotter {
        let health = StoreHealth { writable: true, resumable_epoch, ..StoreHealth::default() };
        let saved_spans = store.note(SPAN_COUNTS).unwrap_or_default();
        Snapshotter {
            store,
            health,
            attempted: clock::instant(),
            is_wanted: true,
            held_answers: Vec::new(),
            saved_spans,
        }
    }

    /// Whether the last snapshot took so long that the next must wait.
    pub fn is_resting(&self) -> bool {
        !self.rest_left().is_zero()
    }

    fn rest_left(&self) -> Duration {
        let cost = self.health.snapshot.map_or(Duration::ZERO, |(time, _)| time);
        (cost + (cost * (TIME_SHARE - 1)).min(LONGEST_REST)).saturating_sub(clock::since(self.attempted))
    }

    /// If answers wait for a snapshot, how soon one may be written.
    pub fn owed_in(&self) -> Option<Duration> {
        (!self.held_answers.is_empty()).then(|| self.rest_left())
    }

    pub fn is_due(&self, interval: Duration) -> bool {
        if self.health.writable {
            self.is_wanted || clock::since(self.attempted) >= interval
        } else {
            clock::since(self.attempted) >= RETRY_AFTER_FAILURE.min(interval)
        }
    }

    pub fn is_journal_full(&self) -> bool {
        self.store.journal_bytes >= MAX_JOURNAL_BYTES
    }

    /// Whether only a snapshot can make room, and it is time to try one.
    pub fn needs_room(&self) -> bool {
        self.is_journal_full() && (self.health.writable || clock::since(self.attempted) >= RETRY_AFTER_FAILURE)
    }

    /// Returns whether it was written.
    pub fn snapshot(&mut self, state: &mut State) -> bool {
        self.attempted = clock::instant();
        let written = self.store.snapshot(|sections| state.save(sections));
        self.held_answers.drain(..).for_each(|answer| answer.send(written.is_ok()));
        let Some(bytes) = self.note(written) else { return false };
        self.health.snapshot = Some((clock::since(self.attempted), bytes));
        self.health.resumable_epoch = state.epoch;
        self.is_wanted = false;
        if !std::mem::replace(&mut self.health.writable, true) {
            tracing::info!("the state directory can be written again");
        }
        true
    }

    /// Returns whether they are durable.
    pub fn append<'a>(&mut self, entries: impl Iterator<Item = Entry<'a>>) -> bool {
        let written = self.store.append(entries);
        self.note(written).is_some()
    }

    pub fn span_counts(&self) -> SpanCounts {
        self.saved_spans
    }

    /// The collector's answers cannot be replayed, so their counts are saved before they are shown.
    pub fn save_span_counts(&mut self, counts: SpanCounts) {
        let counts = SpanCounts { queued: 0, ..counts };
        if counts != self.saved_spans && self.health.writable {
            let written = self.store.save_note(SPAN_COUNTS, &counts);
            self.saved_spans = self.note(written).map_or(self.saved_spans, |()| counts);
        }
    }

    fn note<T>(&mut self, written: anyhow::Result<T>) -> Option<T> {
        let report = |error: &anyhow::Error| {
            if std::mem::take(&mut self.health.writable) {
                tracing::error!(
                    "cannot write to the state directory: {}. Files are still counted, but posts that cannot be made durable are refused",
                    error.root_cause()
                );
            }
        };
        written.inspect_err(report).ok()
    }

    pub fn health(&self) -> StoreHealth {
        StoreHealth { journal_bytes: self.store.journal_bytes, ..self.health }
    }
}
