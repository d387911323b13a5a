//! Follows Debezium's reader behind the head of a binlog.
//!
//! The stored offset is no use for that, since it moves only with changes to captured tables. The reader's own position
//! moves with every event, but has a meaning only on the server that it reads.

use std::time::Duration;

use lagline_core::{Behind, Positions, Time};
use serde::{Deserialize, Serialize};

use crate::connect::sample::{BinlogPosition, ConnectorSample, ReaderSample, SourceHead};

const HISTORY_STEPS: usize = 128;
/// A reader whose last event is this young is in the newest file.
const FRESH: Duration = Duration::from_secs(3);
/// The clocks of the worker and the database may differ by this much.
const CLOCK_MARGIN: Duration = Duration::from_secs(30);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BinlogWatch {
    /// Ranks, as are the next two.
    positions: Positions,
    head: Option<u64>,
    /// A reader that starts again goes back to its stored offset, and owes nothing of what it had passed.
    furthest: Option<u64>,
    /// The reader's file and offset at the last poll.
    read: Option<(u64, u64)>,
    pub server: ServerMatch,
    was_contradicted: bool,
    /// When the reader was last seen, all that it had read had been delivered.
    pub was_drained: bool,
}

/// Whether the server that is polled is the one that the connector reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ServerMatch {
    #[default]
    Unproven,
    Same,
    Other,
}

impl BinlogWatch {
    /// `is_halted` says that the reader cannot have moved, whether or not it is seen.
    pub fn observe(&mut self, sample: &ConnectorSample, is_halted: bool, now: Time, unbroken: bool) {
        let head = match sample.head {
            SourceHead::Unpolled => return *self = BinlogWatch::default(),
            SourceHead::Unread(_) => None,
            SourceHead::At(head) => Some(head),
        };
        if let Some(head) = head {
            self.compare(head.rank());
        }
        if head.is_none() || !unbroken {
            self.positions.note_blind_spot();
        }
        let reader = sample.reader.filter(|reader| reader.is_connected);
        let read = reader.and_then(|reader| self.locate(reader, head));
        self.read = read.map(|read| (read.file(), read.offset()));
        if reader.is_some() {
            self.furthest = read.map(|read| read.rank().max(self.furthest.unwrap_or(0)));
        }
        self.was_drained = match sample.reader {
            Some(_) => sample.in_flight().is_some() && sample.holds_nothing(),
            None => self.was_drained && is_halted && unbroken,
        };
        self.positions.observe(head.map(BinlogPosition::rank), self.furthest, now);
        self.positions.keep_at_most(HISTORY_STEPS);
        self.check_against(reader, now);
        if self.server == ServerMatch::Other {
            self.furthest = None;
        }
    }

    /// The last poll saw the reader after the old head, and before this one. On the same server, it cannot be beyond
    /// this one, and is between the two if it keeps up.
    fn compare(&mut self, head: u64) {
        // A head that goes back belongs to another history, as after a failover.
        if Some(head) < self.head {
            *self = BinlogWatch::default();
        }
        let before = self.head.replace(head);
        match self.read.map(|(file, offset)| BinlogPosition::new(file, offset).rank()) {
            Some(read) if read > head => self.server = ServerMatch::Other,
            Some(read) if before.is_some_and(|before| read >= before) => self.server = ServerMatch::Same,
            _ => {}
        }
    }

    /// Most rules for the exporter give only the offset, and then its file must follow from the head.
    fn locate(&self, reader: ReaderSample, head: Option<BinlogPosition>) -> Option<BinlogPosition> {
        let offset = reader.binlog_offset?;
        let at_head = head.filter(|head| head.offset() == offset).map(BinlogPosition::file);
        let unmoved = self.read.filter(|(_, before)| *before == offset).map(|(file, _)| file);
        let is_fresh = age_of_last_event(reader).is_some_and(|age| age <= FRESH);
        let was_there = |file: u64| self.read.is_some_and(|(before, _)| before == file);
        let newest = head.map(BinlogPosition::file).filter(|file| is_fresh || was_there(*file));
        reader.binlog_file.or(at_head).or(unmoved).or(newest).map(|file| BinlogPosition::new(file, offset))
    }

    /// A reader that has had a heartbeat or a young event cannot owe an older one, unless it reads another server. One
    /// poll proves nothing, since a server also sends heartbeats while it looks for the place to resume from.
    fn check_against(&mut self, reader: Option<ReaderSample>, now: Time) {
        let at_most = reader.and_then(age_of_last_event).map(|age| age.saturating_add(CLOCK_MARGIN));
        let is_contradicted = at_most.is_some_and(|at_most| self.unread_for(now) > at_most);
        if is_contradicted && self.was_contradicted {
            self.server = ServerMatch::Other;
        }
        self.was_contradicted = is_contradicted;
    }

    /// What is known to be owed stays so while the head cannot be read, but a zero needs a head of this poll.
    pub fn behind(&self, polled_at: Time) -> Option<Behind> {
        let behind = self.positions.behind_at(self.furthest?, polled_at)?;
        (!matches!(behind, Behind::No) || self.positions.head_at() == polled_at).then_some(behind)
    }

    /// The age of the oldest event that is known not to have been read.
    pub fn unread_for(&self, polled_at: Time) -> Duration {
        match self.behind(polled_at) {
            Some(Behind::By(age) | Behind::AtLeast(age)) => age,
            Some(Behind::No) | None => Duration::ZERO,
        }
    }

    /// The rank of the reader's place at the last poll.
    pub fn place(&self) -> Option<u64> {
        let (file, offset) = self.read.filter(|_| self.server == ServerMatch::Same)?;
        Some(BinlogPosition::new(file, offset).rank())
    }

    pub fn is_behind(&self) -> bool {
        self.furthest.is_some_and(|furthest| Some(furthest) < self.head)
    }

    /// Its position is older than all heads that were seen, so that lag grows with the time watched.
    pub fn is_before_watch(&self) -> bool {
        self.furthest.is_some() && self.positions.is_before_watch()
    }
}

fn age_of_last_event(reader: ReaderSample) -> Option<Duration> {
    Some(reader.behind?.saturating_add(reader.since_event?))
}
