//! Folds the events of one timely worker, which are deltas, into absolute figures.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::types::worker::{Arrangement, Edge, Growth, Operator, WorkerReport};

/// Operators and channels of the workers that share a log. Further ones are not followed.
const MAX_ENTRIES: usize = 200_000;
/// Operators that have ended are kept for a while, since their last differential events come after their shutdown.
const MIN_SWEEP: usize = 1024;
const MAX_NESTING: usize = 256;

/// One event of timely's or differential's log. Times are nanoseconds since the worker started.
#[derive(Clone, Debug, PartialEq)]
pub enum Delta {
    Operates {
        id: u64,
        address: Vec<u32>,
        name: String,
    },
    Channel(Edge),
    Start {
        id: u64,
        at: u64,
    },
    Stop {
        id: u64,
        at: u64,
    },
    Sent {
        channel: u64,
        records: u64,
    },
    Shutdown {
        id: u64,
    },
    Sealed {
        operator: u64,
        length: u64,
    },
    Merged {
        operator: u64,
        inputs: [u64; 2],
        output: u64,
    },
    Dropped {
        operator: u64,
        length: u64,
    },
    /// A handle to the trace was dropped.
    Released {
        operator: u64,
    },
}

/// What an event changed.
#[derive(Clone, Copy, Debug)]
pub enum Change {
    Operator(u64),
    Channel(u64),
    /// A whole dataflow has shut down: the operator that stands for it, and its channels.
    Dataflow(u64),
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkerLog {
    operators: BTreeMap<u64, Operator>,
    channels: BTreeMap<u64, Edge>,
    /// The operators that are scheduled now, outermost first.
    running: Vec<Running>,
    /// The arrangements that no loss has touched.
    sized: Vec<u64>,
    /// Operators up to this one were there when events were lost, and their first batch may have been among those.
    doubted_up_to: Option<u64>,
    ended_since_sweep: usize,
    #[serde(skip)]
    others: usize,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Running {
    id: u64,
    since: u64,
    children: u64,
}

impl WorkerLog {
    pub fn apply(&mut self, delta: Delta) -> Option<Change> {
        match delta {
            Delta::Operates { id, address, name } => {
                let operator = self.operator(id)?;
                let named =
                    Operator { address: address.into(), name: Some(name.into()), self_ns: Some(0), ..*operator };
                *operator = named.kept();
                Some(Change::Operator(id))
            }
            Delta::Channel(edge) => self.has_room().then(|| {
                self.channels.insert(edge.id, Edge { records: Some(0), ..edge.kept() });
                Change::Channel(edge.id)
            }),
            Delta::Start { id, at } => {
                if self.running.len() == MAX_NESTING {
                    self.running.clear();
                }
                self.running.push(Running { id, since: at, children: 0 });
                None
            }
            Delta::Stop { id, at } => self.stop(id, at),
            Delta::Sent { channel, records } => {
                let sent = self.channels.get_mut(&channel)?.records.as_mut()?;
                *sent = sent.saturating_add(records);
                Some(Change::Channel(channel))
            }
            Delta::Shutdown { id } => self.shut_down(id),
            Delta::Sealed { operator, length } => self.arrange(operator, |trace| trace.seal(length)),
            Delta::Merged { operator, inputs, output } => self.arrange(operator, |trace| trace.merge(inputs, output)),
            Delta::Dropped { operator, length } => self.arrange(operator, |trace| trace.drop_batch(length)),
            Delta::Released { operator } => {
                self.operators.get_mut(&operator)?.arrangement.as_mut()?.released += 1;
                Some(Change::Operator(operator))
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.operators.len() + self.channels.len()
    }

    /// Other workers of the same log hold so many operators and channels.
    pub(crate) fn leave_room_for(&mut self, others: usize) {
        self.others = others;
    }

    fn has_room(&self) -> bool {
        self.len() + self.others < MAX_ENTRIES
    }

    /// The two streams are buffered apart, so an arrangement's first events can come before its name.
    fn operator(&mut self, id: u64) -> Option<&mut Operator> {
        (self.has_room() || self.operators.contains_key(&id))
            .then(|| self.operators.entry(id).or_insert_with(|| Operator { id, ..Operator::default() }))
    }

    fn arrange(&mut self, id: u64, change: impl FnOnce(&mut Arrangement)) -> Option<Change> {
        let empty = Arrangement { records: Some(0), batches: Some(0), sealed: Some(0), ..Arrangement::default() };
        let start = if Some(id) <= self.doubted_up_to { Arrangement::default() } else { empty };
        let arrangement = &mut self.operator(id)?.arrangement;
        let is_new = arrangement.is_none();
        change(arrangement.get_or_insert(start));
        self.sized.extend(is_new.then_some(id));
        Some(Change::Operator(id))
    }

    fn stop(&mut self, id: u64, at: u64) -> Option<Change> {
        let depth = self.running.iter().rposition(|running| running.id == id)?;
        let Running { since, children, .. } = self.running[depth];
        self.running.truncate(depth);
        let elapsed = at.saturating_sub(since);
        if let Some(parent) = self.running.last_mut() {
            parent.children = parent.children.saturating_add(elapsed);
        }
        let own = self.operators.get_mut(&id)?.self_ns.as_mut()?;
        *own = own.saturating_add(elapsed.saturating_sub(children));
        Some(Change::Operator(id))
    }

    fn shut_down(&mut self, id: u64) -> Option<Change> {
        if self.ended_since_sweep >= MIN_SWEEP.max(self.len() / 2) {
            self.operators.retain(|_, operator| operator.is_live());
            self.channels.retain(|_, channel| !channel.ended);
            self.sized.retain(|id| self.operators.contains_key(id));
            self.ended_since_sweep = 0;
        }
        let operator = self.operators.get_mut(&id).filter(|operator| !operator.ended)?;
        operator.ended = true;
        self.ended_since_sweep += 1;
        let [dataflow] = *operator.address else { return Some(Change::Operator(id)) };
        // A dataflow's channels are numbered after it, and before those of the next one.
        let channels = self.channels.range_mut(id..).map(|(_, channel)| channel);
        channels
            .take_while(|channel| channel.scope.first() == Some(&dataflow))
            .for_each(|channel| channel.ended = true);
        Some(Change::Dataflow(id))
    }

    /// Events were lost, so the sizes that they changed can never be known again. Reports those that had been.
    pub(crate) fn forget_sizes(&mut self) -> Option<WorkerReport> {
        self.running.clear();
        self.doubted_up_to = self.operators.keys().next_back().copied();
        let forget = |id| {
            let operator = self.operators.get_mut(&id)?;
            operator.arrangement.as_mut()?.forget();
            Some(operator.clone())
        };
        let operators: Vec<Operator> = std::mem::take(&mut self.sized).into_iter().filter_map(forget).collect();
        (!operators.is_empty()).then(|| WorkerReport { partial: true, operators, ..WorkerReport::default() })
    }

    /// Everything that is still there.
    pub fn report(&self) -> WorkerReport {
        WorkerReport {
            operators: self.operators.values().map(vouched).filter(Operator::is_live).collect(),
            channels: self.channels.values().filter(|channel| !channel.ended).cloned().collect(),
            ..WorkerReport::default()
        }
    }

    pub(crate) fn report_of(&self, change: Change) -> WorkerReport {
        let mut report = WorkerReport { partial: true, ..WorkerReport::default() };
        match change {
            Change::Channel(id) => report.channels.extend(self.channels.get(&id).cloned()),
            Change::Operator(id) | Change::Dataflow(id) => {
                report.operators.extend(self.operators.get(&id).map(vouched))
            }
        }
        if let (Change::Dataflow(id), Some(root)) = (change, report.operators.first()) {
            let channels = self.channels.range(id..).map(|(_, channel)| channel);
            report
                .channels
                .extend(channels.take_while(|channel| channel.scope.first() == root.address.first()).cloned());
        }
        report
    }
}

/// Without the event that named an operator, the log's start is missing, and so are some of its batches.
fn vouched(operator: &Operator) -> Operator {
    let mut operator = operator.clone();
    if let (None, Some(arrangement)) = (&operator.name, &mut operator.arrangement) {
        arrangement.forget();
    }
    operator
}

impl Arrangement {
    fn forget(&mut self) {
        *self = Arrangement { dropping: self.dropping, ..Arrangement::default() };
    }

    /// A size that would go below zero shows that an event was missed.
    fn resize(&mut self, added: u64, removed: u64, batches: i64) {
        self.records = self.records.and_then(|records| records.checked_sub(removed)?.checked_add(added));
        self.batches = self.batches.and_then(|count| count.checked_add_signed(batches));
        if self.records.is_none() || self.batches.is_none() {
            self.forget();
        }
    }

    fn seal(&mut self, length: u64) {
        if length > 0 {
            if self.growth.from_records == 0 {
                self.growth.from_records = length;
            }
            self.growth.batches += 1;
        }
        self.sealed = self.sealed.map(|sealed| sealed.saturating_add(length));
        self.resize(length, 0, 1);
    }

    fn merge(&mut self, [first, second]: [u64; 2], output: u64) {
        let input = first.saturating_add(second);
        if u128::from(output) * 100 < u128::from(input) * 99 {
            self.growth = Growth { from_records: self.records.unwrap_or(0), ..Growth::default() };
        } else if first > 0 && second > 0 {
            self.growth.merges += 1;
        }
        self.resize(output, input, -1);
    }

    fn drop_batch(&mut self, length: u64) {
        self.dropping = true;
        self.resize(0, length, -1);
    }
}
