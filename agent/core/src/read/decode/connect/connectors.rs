//! What is remembered of each connector in a worker's log, and whose a line is that names none.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::chunks::ChunkedTables;
use super::failures::KnownFailure;
use super::layout::TaskId;
use crate::types::name::MAX_NAME;
use crate::types::time::Time;

/// Past this, a connector's lines are still read, each by itself.
const MAX_CONNECTORS: usize = 1024;
/// Of one connector, that are remembered as killed or as stopping.
const MAX_TASKS: usize = 64;
const MAX_STARTING: usize = 16;
/// A task says that it has started just after it has made its thread.
const START_WITHIN: Duration = Duration::from_secs(5);
/// A task that is told to stop may first wait out a timeout of its own.
const STOP_WITHIN: Duration = Duration::from_secs(60);
const REPEAT_WITHIN: Duration = Duration::from_secs(1);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ConnectorState {
    /// Its tasks that were killed, and have neither started again nor been taken from this worker.
    killed: BTreeSet<u64>,
    /// When the first of those was killed.
    killed_at: Time,
    /// The connector itself has failed, and has not been made again on this worker.
    pub has_failed: bool,
    /// When each task was told to stop, if it has not started since.
    stopping: BTreeMap<u64, Time>,
    /// The task, the code and the time of its last failure, if another line may tell of that again.
    last_failure: Option<(u64, String, Time)>,
    /// When it lost its connection to the binlog, if it has none yet.
    pub disconnected_at: Option<Time>,
    /// Debezium is dropping that connection itself.
    pub is_closing: bool,
    /// It reads nothing, and a line will say when it does.
    pub is_halted: bool,
    pub flush_failed_at: Time,
    /// A snapshot is under way.
    pub is_copying: bool,
    pub chunks: ChunkedTables,
    pub is_source: bool,
    pub is_sink: bool,
    pub is_debezium: bool,
    prefix: Option<String>,
}

impl ConnectorState {
    pub fn kill(&mut self, task: u64, time: Time) {
        self.has_failed |= task == TaskId::CONNECTOR;
        if self.killed.is_empty() {
            self.killed_at = time;
        }
        if self.killed.len() < MAX_TASKS {
            self.killed.insert(task);
        }
    }

    pub fn revive(&mut self, task: u64) {
        self.forget_stop(task);
        self.last_failure = None;
        self.killed.remove(&task);
    }

    pub fn stop(&mut self, task: u64, time: Time) {
        self.killed.remove(&task);
        self.stopping.retain(|_, since| time.elapsed(*since) <= STOP_WITHIN);
        if self.stopping.len() < MAX_TASKS {
            self.stopping.insert(task, time);
        }
    }

    pub fn forget_stop(&mut self, task: u64) {
        self.stopping.remove(&task);
    }

    pub fn is_stopping(&self, task: u64, time: Time) -> bool {
        self.stopping.get(&task).is_some_and(|since| time.elapsed(*since) <= STOP_WITHIN)
    }

    /// Notes a failure, and returns whether the one before it was the same.
    pub fn is_repeat(&mut self, task: u64, failure: &KnownFailure, time: Time) -> bool {
        if !failure.is_told_twice {
            return false;
        }
        let is_same = |(last, code, at): (u64, String, Time)| {
            last == task && code == failure.code && time.since(at).is_some_and(|ago| ago <= REPEAT_WITHIN)
        };
        let is_repeat = self.last_failure.take().is_some_and(is_same);
        self.last_failure = (!is_repeat).then(|| (task, failure.code.to_owned(), time));
        is_repeat
    }

    /// It is in trouble that a line will end.
    pub fn is_down(&self) -> bool {
        self.is_halted || !self.killed.is_empty()
    }

    pub fn killed_since(&self) -> Option<Time> {
        (!self.killed.is_empty()).then_some(self.killed_at)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Connectors {
    by_name: BTreeMap<String, ConnectorState>,
    /// The prefixes of the Debezium tasks that have just made their threads.
    starting: Vec<(String, Time)>,
    /// The log has been read from the start of its worker, so no task runs there that it has not shown.
    pub are_all_known: bool,
    #[serde(skip)]
    spare: ConnectorState,
}

impl Connectors {
    pub fn get(&mut self, name: &str) -> &mut ConnectorState {
        if self.by_name.len() < MAX_CONNECTORS && !self.by_name.contains_key(name) {
            self.by_name.insert(name.to_owned(), ConnectorState::default());
        }
        self.spare = ConnectorState::default();
        self.by_name.get_mut(name).unwrap_or(&mut self.spare)
    }

    pub fn remove(&mut self, name: &str) -> Option<ConnectorState> {
        self.by_name.remove(name)
    }

    /// The lines that are gone may have started tasks, new or killed.
    pub fn note_gap(&mut self) {
        self.are_all_known = false;
        for state in self.by_name.values_mut() {
            state.killed.clear();
            state.stopping.clear();
            state.chunks.clear();
            state.disconnected_at = None;
        }
    }

    /// Whose a line of Debezium's is that names no connector, if only one can have printed it.
    pub fn speaker(&self, prefix: Option<&str>) -> Option<&str> {
        let is_complete = self.are_all_known && self.by_name.len() < MAX_CONNECTORS;
        let by_prefix = prefix.and_then(|prefix| self.only(|state| state.prefix.as_deref() == Some(prefix)));
        by_prefix.or_else(|| self.only(|state| state.is_source).filter(|_| is_complete))
    }

    fn only(&self, is_wanted: impl Fn(&ConnectorState) -> bool) -> Option<&str> {
        let mut found = self.by_name.iter().filter(|(_, state)| is_wanted(state));
        let (name, state) = found.next()?;
        (state.is_debezium && found.next().is_none()).then_some(name)
    }

    pub fn note_starting(&mut self, prefix: &str, time: Time) {
        if prefix.len() <= MAX_NAME {
            self.starting.truncate(MAX_STARTING - 1);
            self.starting.insert(0, (prefix.to_owned(), time));
        }
    }

    /// No line has both a connector's name and its prefix, except in the dump of its config, which is never read. So
    /// they are paired by their order, and not at all where tasks start so close together that it could be wrong.
    pub fn note_started(&mut self, name: &str, time: Time) {
        self.starting.retain(|(_, began)| time.elapsed(*began) <= START_WITHIN);
        if self.get(name).is_debezium {
            let only = if self.starting.len() == 1 { self.starting.pop() } else { None };
            let state = self.get(name);
            state.prefix = only.map(|(prefix, _)| prefix).or(state.prefix.take());
        }
    }
}
