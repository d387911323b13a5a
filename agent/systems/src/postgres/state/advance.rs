//! Notices a slot that has passed changes which the server never decoded. Advancing a slot leaves no other trace.

use lagline_core::{Time, rise};

use crate::postgres::sample::catalog::{Catalog, Decoding};

/// The server counts at least twice this for each change that it decodes, whether or not it is sent.
const DECODED_PER_ROW: u64 = 40;
/// No change takes less of the WAL.
const WAL_PER_ROW: u64 = 32;
const MAX_SPANS: usize = 8;

#[derive(Debug, Default)]
pub struct AdvanceWatch {
    last: Option<Look>,
    /// Those that the slot has yet to pass, oldest first.
    spans: Vec<Span>,
    /// Only a slot without a consumer can be advanced.
    away_at: Time,
    filters_origins: bool,
}

#[derive(Debug)]
struct Look {
    at: Time,
    confirmed: u64,
    counter: u64,
    epoch: String,
    /// The sum of the counter's rises, by this look and by the one before.
    decoded: [u64; 2],
}

/// Rows that were committed between two looks.
#[derive(Debug)]
struct Span {
    since: Time,
    head: u64,
    rows: u64,
    /// It is from one look earlier, since rows are counted some seconds after they can be decoded.
    decoded_before: u64,
}

impl AdvanceWatch {
    pub fn note_away(&mut self, now: Time) {
        self.away_at = now;
    }

    /// The moment from which it has yet to decide whether the slot was advanced.
    pub fn undecided_since(&self) -> Option<Time> {
        self.spans.first().map(|span| span.since).filter(|since| *since <= self.away_at)
    }

    /// If the slot has skipped changes, returns from when those are.
    pub fn observe(&mut self, catalog: &Catalog, found: &Decoding) -> Option<Time> {
        self.filters_origins |= found.filters_origins;
        let before = self.last.take().filter(|it| it.epoch == found.epoch && Some(it.confirmed) <= found.confirmed);
        let (Some(confirmed), Some(counter), Some(head), false) =
            (found.confirmed, found.bytes, catalog.head, self.filters_origins)
        else {
            self.spans.clear();
            return None;
        };
        let so_far = before.as_ref().map_or(0, |before| before.decoded[0]);
        let decoded = so_far.saturating_add(before.as_ref().map_or(0, |before| rise(before.counter, counter)));
        self.last =
            Some(Look { at: catalog.at, confirmed, counter, epoch: found.epoch.clone(), decoded: [decoded, so_far] });
        let Some(before) = before else {
            self.spans.clear();
            return None;
        };
        let skipped = self.pass(confirmed, decoded);
        let rows = catalog.committed_rows.unwrap_or(0).min(head.saturating_sub(before.confirmed) / WAL_PER_ROW);
        self.add(Span { since: before.at, head, rows, decoded_before: before.decoded[1] });
        skipped
    }

    /// What was decoded before an outage must not make up for what was skipped in it, so each tail is held to account.
    fn pass(&mut self, confirmed: u64, decoded: u64) -> Option<Time> {
        let passed = self.spans.partition_point(|span| span.head <= confirmed);
        let (mut rows, mut skipped) = (0_u64, None);
        for span in self.spans.drain(..passed).rev() {
            rows = rows.saturating_add(span.rows);
            let is_short = decoded.saturating_sub(span.decoded_before) < rows.saturating_mul(DECODED_PER_ROW);
            if skipped.is_some() || is_short && self.away_at >= span.since {
                skipped = Some(span.since);
            }
        }
        skipped
    }

    fn add(&mut self, span: Span) {
        let is_full = self.spans.len() == MAX_SPANS;
        match self.spans.last_mut() {
            _ if span.rows == 0 => {}
            Some(last) if is_full || last.decoded_before == span.decoded_before => {
                (last.head, last.rows) = (span.head, last.rows.saturating_add(span.rows));
            }
            _ => self.spans.push(span),
        }
    }
}

#[test]
fn only_a_slot_that_passes_rows_without_decoding_them_was_advanced() {
    // Each step is a look: the rows written before it, and then what happened to the slot.
    for (story, expected) in [
        ("9:reads 9:reads 900:reads 0:reads 0:reads", false),
        ("9:reads 9:away 900:away 900:away 9:reads 9:reads", false),
        ("9:away 9:away 9:runs 9:away 0:runs 0:away", false),
        ("9:reads 9:away 9:peeks 0:away 0:away 0:advanced 0:away", false),
        ("9:reads 900:away 9:away 9:advanced 9:away", true),
        ("9:reads 900:advanced 9:reads", true),
        ("900:reads 900:reads 0:away 0:away 1:away 0:advanced", true),
        ("9:reads 0:away 0:away 0:advanced 0:away 9:reads", false),
    ] {
        let (mut watch, mut has_skipped) = (AdvanceWatch::default(), false);
        let (mut head, mut confirmed, mut owed, mut bytes) = (0, 0, 0, 0);
        for (step, look) in story.split(' ').zip(1..) {
            let (rows, deed) = step.split_once(':').unwrap();
            let (rows, at): (u64, _) = (rows.parse().unwrap(), Time::from_nanos(look));
            (head, owed) = (head + 100 * rows + 5000, owed + rows);
            bytes += if ["reads", "runs", "peeks"].contains(&deed) { 130 * owed } else { 0 };
            if !["away", "peeks"].contains(&deed) {
                (confirmed, owed) = (head, 0);
            }
            if deed != "reads" {
                watch.note_away(at);
            }
            let catalog = Catalog { at, head: Some(head), committed_rows: Some(rows), ..Catalog::default() };
            let found = Decoding { confirmed: Some(confirmed), bytes: Some(bytes), ..Decoding::default() };
            has_skipped |= watch.observe(&catalog, &found).is_some();
        }
        assert_eq!(has_skipped, expected, "{story}");
    }
}

#[test]
fn nothing_stays_undecided_once_it_can_no_longer_be_decided() {
    let mut watch = AdvanceWatch::default();
    let mut look = |look: u64, bytes| {
        let at = Time::from_nanos(look as i64);
        let catalog = Catalog { at, head: Some(1000 * look), committed_rows: Some(5), ..Catalog::default() };
        watch.note_away(at);
        watch.observe(&catalog, &Decoding { confirmed: Some(0), bytes, ..Decoding::default() });
        watch.undecided_since().is_some()
    };
    assert_eq!([look(1, Some(0)), look(2, Some(0)), look(3, None)], [false, true, false]);
}
