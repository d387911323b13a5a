//! The processes that speak for one pipeline. One that stands by or shuts down counts only while no other is working.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::types::event::ServiceState;
use crate::types::time::Time;

const MAX_PROCESSES: usize = 16;
/// A process that was killed says nothing. It is taken for gone once another has made progress this long after it.
const SUPERSEDED_AFTER: Duration = Duration::from_secs(30);

/// The one that spoke last is first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Processes(Vec<Process>);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Process {
    id: u64,
    heard: Time,
    progressed: Time,
    /// `Standby` or `Stopped`, unless it is working.
    rest: Option<ServiceState>,
}

impl Processes {
    /// Says which process is speaking. The other methods are about that one.
    #[inline]
    pub fn hear(&mut self, id: u64, now: Time) {
        if self.0.first().is_none_or(|process| process.id != id) {
            self.turn_to(id);
        }
        self.0[0].heard = now;
    }

    #[cold]
    fn turn_to(&mut self, id: u64) {
        let known = self.0.extract_if(.., |process| process.id == id).next();
        self.0.truncate(MAX_PROCESSES - 1);
        self.0.insert(0, known.unwrap_or(Process { id, ..Process::default() }));
    }

    #[inline]
    pub fn work(&mut self) {
        if let Some(process) = self.0.first_mut() {
            process.rest = None;
        }
    }

    #[inline]
    pub fn progress(&mut self, now: Time) {
        if let Some(process) = self.0.first_mut() {
            process.progressed = now;
        }
    }

    /// A standby that shuts down was not replicating, so nothing has stopped.
    pub fn rest(&mut self, state: ServiceState) {
        if let Some(process) = self.0.first_mut().filter(|process| process.rest != Some(ServiceState::Standby)) {
            process.rest = Some(state);
        }
    }

    pub fn is_standing_by(&self) -> bool {
        self.0.first().is_some_and(|process| process.rest == Some(ServiceState::Standby))
    }

    /// `Stopped` or `Standby` if none is working.
    pub fn common_rest(&self) -> Option<ServiceState> {
        let latest_progress = self.0.iter().map(|process| process.progressed).max()?;
        let present = self.0.iter().filter(|process| latest_progress.elapsed(process.heard) <= SUPERSEDED_AFTER);
        present.map(|process| process.rest).reduce(|a, b| a.zip(b).map(|(a, b)| a.max(b)))?
    }
}
