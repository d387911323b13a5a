//! What a source connector is proven to have handed to the broker. Records pass its queue, and then its tasks.

use lagline_core::{Fences, Handover, Relay, Time};

use crate::connect::sample::{ConnectorSample, SourceHead};

#[derive(Debug, Default)]
pub struct HandoverWatch {
    binlog: Fences,
    queued: Fences,
    taken: Fences,
    relay: Relay,
    /// The counts of records that have entered the queue and the tasks, which fall at a restart.
    counts: (u64, u64),
    running_since: Time,
    pub proven: Handover,
}

impl HandoverWatch {
    /// `read` is the reader's place in the binlog, if that is known to be on the server that is polled.
    pub fn observe(&mut self, sample: &ConnectorSample, read: Option<u64>, began: Time, now: Time, is_unbroken: bool) {
        let reader =
            sample.reader.filter(|reader| reader.is_connected && reader.snapshot.is_none() && sample.is_running());
        let counts = reader.and_then(|reader| Some((reader.queue?, sample.taken()?, sample.in_flight()?)));
        let goes_on = counts.is_some_and(|(queue, taken, _)| queue.entered >= self.counts.0 && taken >= self.counts.1);
        if !goes_on || !is_unbroken {
            *self = HandoverWatch { running_since: now, ..HandoverWatch::default() };
        }
        if let SourceHead::At(head) = sample.head {
            self.binlog.note(head.rank(), began);
        }
        let mut delivered = Time::UNKNOWN;
        if let Some((queue, taken, in_flight)) = counts {
            self.counts = (queue.entered, taken);
            self.queued.note(queue.entered, began);
            self.taken.note(taken, began);
            let dequeued = self.queued.advance(queue.entered.saturating_sub(queue.waiting));
            let acknowledged = self.taken.advance(taken.saturating_sub(in_flight));
            delivered = self.relay.through(dequeued, acknowledged, now);
        }
        let reads_slot = sample.traits.slot.is_some();
        let received = (!reads_slot).then(|| read.map_or(Time::UNKNOWN, |read| self.binlog.advance(read)));
        self.proven = Handover { received, reads_slot, delivered, running_since: self.running_since };
    }
}
