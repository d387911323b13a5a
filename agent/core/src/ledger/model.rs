//! Holds the ledger against a model that keeps every record, and knows which checkpoint each commit meant.

use std::num::NonZeroU64;

use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::testing::seeded;
use crate::types::key::Key;

const STREAMS: usize = 3;

#[derive(Clone, Debug)]
enum ModelStep {
    Emit(usize, u64),
    Drop(usize, u64),
    /// The streams that it covers, as bits, and its state.
    Checkpoint(u8, u64),
    Commit(Index),
    UnknownCommit,
    End(Outcome),
}

#[derive(Clone, Copy, PartialEq)]
enum RecordFate {
    Pending { closed_by: Option<usize> },
    Committed,
    Dropped,
    Abandoned,
}

#[derive(Default)]
struct Model {
    records: [Vec<RecordFate>; STREAMS],
    /// The current run's checkpoints.
    checkpoints: Vec<(u8, Key)>,
}

impl Model {
    fn pending(&mut self, stream: usize) -> impl DoubleEndedIterator<Item = &mut RecordFate> {
        self.records[stream].iter_mut().filter(|fate| matches!(fate, RecordFate::Pending { .. }))
    }

    fn commit(&mut self, meant: usize) {
        let scope = self.checkpoints[meant].0;
        let released =
            |index: usize, bits: u8| index == meant || index < meant && scope.count_ones() > 1 && bits.count_ones() > 1;
        for stream in 0..STREAMS {
            let covering = self
                .checkpoints
                .iter()
                .enumerate()
                .rposition(|(i, (bits, _))| released(i, *bits) && bits >> stream & 1 == 1);
            let covered = |fate: &&mut RecordFate| matches!(**fate, RecordFate::Pending { closed_by: Some(by) } if Some(by) <= covering);
            self.pending(stream).filter(covered).for_each(|fate| *fate = RecordFate::Committed);
        }
    }

    fn count(&self, stream: usize, wanted: RecordFate) -> u64 {
        self.records[stream].iter().filter(|fate| **fate == wanted).count() as u64
    }
}

fn stream(index: usize) -> StreamName<'static> {
    StreamName::new(None, index.to_string().into())
}

fn marker(bits: u8, key: Key) -> Marker<'static> {
    let streams: Vec<_> = (0..STREAMS).filter(|index| bits >> index & 1 == 1).map(stream).collect();
    let scope = match streams.len() {
        1 => Scope::Stream(streams[0].clone()),
        STREAMS => Scope::All,
        _ => Scope::Listed(streams),
    };
    Marker { key, scope, count: None }
}

/// A drop after a commit that the ledger could not place may take records that the model has committed.
fn steps(drops: bool) -> impl Strategy<Value = Vec<ModelStep>> {
    let step = prop_oneof![
        30 => (0..STREAMS, 0..4_u64).prop_map(|(stream, count)| ModelStep::Emit(stream, count)),
        6 => (0..STREAMS, 0..4_u64).prop_map(move |(stream, count)| ModelStep::Drop(stream, if drops { count } else { 0 })),
        30 => (1..8_u8, 1..4_u64).prop_map(|(bits, state)| ModelStep::Checkpoint(bits, state)),
        12 => any::<Index>().prop_map(ModelStep::Commit),
        1 => Just(ModelStep::UnknownCommit),
        1 => prop::sample::select(&[Outcome::Completed, Outcome::Failed, Outcome::Cancelled][..]).prop_map(ModelStep::End),
    ];
    prop::collection::vec(step, 0..120)
}

/// With `equal_states`, checkpoints share a few states, and commits skip and repeat but never go back: nothing could
/// tell a late commit from a new one with an equal state.
fn check(steps: Vec<ModelStep>, cap: usize, equal_states: bool) {
    let mut ledger = Ledger::default();
    let mut model = Model::default();
    let at = Posting {
        run: None,
        origin: Origin::default(),
        witness: 0,
        allowance: Allowance { streams: 10, checkpoints: cap, ..Allowance::default() },
    };
    let mut furthest = 0;
    let mut serial = 100;
    for step in steps {
        match step {
            ModelStep::Emit(index, count) => {
                ledger.emit(at, &Emission::new(stream(index), count, None), Time::UNKNOWN);
                model.records[index].extend((0..count).map(|_| RecordFate::Pending { closed_by: None }));
            }
            ModelStep::Drop(index, count) => {
                ledger.drop_records(at, &stream(index), count, "test");
                model.pending(index).rev().take(count as usize).for_each(|fate| *fate = RecordFate::Dropped);
            }
            ModelStep::Checkpoint(bits, state) => {
                serial += 1;
                let key = Key { id: None, state: NonZeroU64::new(if equal_states { state } else { serial }) };
                ledger.checkpoint(at, &marker(bits, key));
                let closed_by = Some(model.checkpoints.len());
                for index in (0..STREAMS).filter(|index| bits >> index & 1 == 1) {
                    let open = model.pending(index).filter(|fate| **fate == RecordFate::Pending { closed_by: None });
                    open.for_each(|fate| *fate = RecordFate::Pending { closed_by });
                }
                model.checkpoints.push((bits, key));
                assert!(ledger.weight() <= cap.max(STREAMS + 1));
            }
            ModelStep::Commit(choice) if !model.checkpoints.is_empty() => {
                let from = if equal_states { furthest } else { 0 };
                furthest = from + choice.index(model.checkpoints.len() - from);
                let (bits, key) = model.checkpoints[furthest];
                ledger.commit(at, &marker(bits, key), 0);
                model.commit(furthest);
            }
            ModelStep::Commit(_) | ModelStep::UnknownCommit if model.checkpoints.is_empty() => {}
            ModelStep::Commit(_) | ModelStep::UnknownCommit => {
                drop(ledger.commit(at, &marker(7, Key { id: None, state: NonZeroU64::new(99) }), 0))
            }
            ModelStep::End(outcome) => {
                ledger.end(at, outcome, crate::types::event::Fate::of(outcome), true);
                let end = if outcome == Outcome::Completed { RecordFate::Committed } else { RecordFate::Abandoned };
                (0..STREAMS).for_each(|index| model.pending(index).for_each(|fate| *fate = end));
                model.checkpoints = Vec::new();
                furthest = 0;
            }
        }
        for view in ledger.balances(Time::UNKNOWN).2 {
            let index = view.name.parse::<usize>().unwrap();
            let records = view.records;
            let [committed, pending, dropped, abandoned] =
                [records.committed, records.pending, records.dropped, records.abandoned].map(Option::unwrap);
            let truth = model.count(index, RecordFate::Committed);
            assert_eq!(records.emitted, Some(model.records[index].len() as u64));
            assert_eq!(records.emitted, Some(committed + pending + dropped + abandoned), "it balances");
            assert!(committed <= truth, "it never over-reports");
            assert!(truth <= records.committed_at_most.unwrap(), "the bound holds");
            assert_eq!(records.exact, Some(records.committed_at_most == Some(committed)));
            if !equal_states && cap == usize::MAX {
                assert_eq!(
                    (committed, dropped, records.exact),
                    (truth, model.count(index, RecordFate::Dropped), Some(true))
                );
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn distinct_states_are_exact_under_drops_and_skipped_repeated_and_late_commits(steps in steps(true)) {
        check(steps, usize::MAX, false);
    }

    #[test]
    fn eviction_keeps_the_bounds(steps in steps(false), cap in 1..24_usize) {
        check(steps, cap, false);
    }

    #[test]
    fn equal_states_keep_the_bounds(steps in steps(false), cap in prop::sample::select(&[4, 12, usize::MAX])) {
        check(steps, cap, true);
    }
}
