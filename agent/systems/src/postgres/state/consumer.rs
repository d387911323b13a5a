//! What the server shows of a slot's consumer, apart from what it has confirmed.

use std::time::Duration;

use lagline_core::{REPORT_WITHIN, Time};
use serde::{Deserialize, Serialize};

use crate::postgres::sample::{Reply, SlotSample};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Consumer {
    /// It outlasts its connection, so that the next one is known to be another.
    last_reply: Option<Reply>,
    /// The poll that first showed that reply.
    replied_at: Time,
    /// A second reply has been seen on this connection. The first may be of any age.
    has_replied_again: bool,
    reconnected_at: Time,
    /// It has left, and since then has neither confirmed anything nor kept one connection for long.
    is_unsettled: bool,
    /// How long it had not replied at the last poll that found it connected.
    last_silence: Duration,
    /// The furthest position that a lasting connection has received.
    received: Option<u64>,
    has_streamed: bool,
    /// When it was last seen at its first snapshot.
    snapshot_at: Time,
}

impl Consumer {
    /// Returns whether it has read anything since the poll before.
    pub fn observe(&mut self, found: &SlotSample, has_confirmed: bool, now: Time) -> bool {
        self.has_streamed |= has_confirmed || found.reply.is_some();
        if found.has_snapshot_reader && !self.has_streamed {
            self.snapshot_at = now;
        }
        self.is_unsettled = !found.active || self.is_unsettled && !has_confirmed;
        let Some(reply) = found.reply else { return false };
        let before = self.last_reply.replace(reply);
        if before != Some(reply) {
            self.replied_at = now;
            self.has_replied_again = before.is_some_and(|before| before.sender == reply.sender);
            if before.is_some() && !self.has_replied_again {
                self.reconnected_at = now;
            }
        }
        self.last_silence = self.silence(found, now).unwrap_or_default();
        // One that keeps crashing receives everything on each connection, and does nothing with it.
        if self.has_just_reconnected(now) {
            return false;
        }
        self.is_unsettled &= !self.has_replied_again;
        self.received = self.received.max(reply.received);
        before.is_some_and(|before| before.received != reply.received)
    }

    pub fn received(&self) -> Option<u64> {
        self.received
    }

    /// The time since its last reply, on the agent's clock. `None` if its replies cannot be told apart.
    pub fn silence(&self, found: &SlotSample, now: Time) -> Option<Duration> {
        found.reply?.stamp.map(|_| now.elapsed(self.replied_at))
    }

    pub fn has_streamed(&self) -> bool {
        self.has_streamed
    }

    pub fn has_replied(&self) -> bool {
        self.last_reply.is_some()
    }

    pub fn last_silence(&self) -> Duration {
        self.last_silence
    }

    pub fn is_replying(&self, found: &SlotSample, now: Time) -> bool {
        self.has_replied_again && self.silence(found, now).is_some()
    }

    /// A poll can find a connection before it has sent its first reply, or with its replies hidden.
    pub fn keeps_leaving(&self, found: &SlotSample, now: Time) -> bool {
        self.has_just_reconnected(now) || found.active && self.is_unsettled
    }

    pub fn has_just_reconnected(&self, now: Time) -> bool {
        now.since(self.reconnected_at).is_some_and(|age| age < REPORT_WITHIN)
    }

    /// It takes a moment to start streaming once the snapshot has ended.
    pub fn is_taking_snapshot(&self, now: Time) -> bool {
        !self.has_streamed && now.since(self.snapshot_at).is_some_and(|age| age <= REPORT_WITHIN)
    }
}
