//! When a reader last heard from its database. MySQL and MariaDB send heartbeats while there are no changes, and MongoDB
//! answers each request for more, so a reader of theirs that hears nothing is hung or cut off.

use std::time::Duration;

use lagline_core::Time;
use serde::{Deserialize, Serialize};

use crate::connect::sample::{ConnectorSample, Coverage, ReaderKind};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pulse {
    heard_at: Time,
    /// By how much earlier it may have been. A count does not show when between two polls it rose.
    margin: Duration,
    counted_at: Time,
    /// MongoDB's replies, and the rows of a snapshot, for which a binlog's reader may have to pause.
    counts: Option<(Option<u64>, Option<u64>)>,
}

impl Pulse {
    /// What it last heard is kept while it `is_disconnected`, but not through a pause or a move.
    pub fn observe(&mut self, sample: &ConnectorSample, is_disconnected: bool, now: Time, unbroken: bool) {
        if sample.coverage == Coverage::Failed && sample.reader.is_none() && unbroken {
            return;
        }
        let before = self.counts.take().filter(|_| unbroken);
        let Some(reader) = sample.reader.filter(|reader| reader.is_connected && sample.is_running()) else {
            if !is_disconnected || !unbroken {
                self.heard_at = Time::UNKNOWN;
            }
            return;
        };
        let counts = (reader.replies, reader.snapshot.map(|snapshot| snapshot.rows));
        self.counts = Some(counts);
        // What has only just come into view may have risen a moment ago.
        let has_risen = before.map_or(counts != (None, None), |before| before != counts);
        let interval = now.since(std::mem::replace(&mut self.counted_at, now)).filter(|_| before.is_some());
        if has_risen {
            self.margin = interval.unwrap_or_default();
        }
        self.heard_at = match (sample.traits.kind, reader.since_event, reader.replies) {
            (ReaderKind::Binlog, Some(_), _) | (ReaderKind::ChangeStream, _, Some(_)) if has_risen => now,
            (ReaderKind::Binlog, Some(since), _) => {
                if now.minus(since) > self.heard_at {
                    self.margin = Duration::ZERO;
                }
                now.minus(since).max(self.heard_at)
            }
            (ReaderKind::ChangeStream, _, Some(_)) => self.heard_at,
            _ => Time::UNKNOWN,
        };
    }

    pub fn margin(&self) -> Duration {
        self.margin
    }

    /// `None` if its metrics do not show that.
    pub fn quiet(&self, at: Time) -> Option<Duration> {
        at.since(self.heard_at)
    }
}
