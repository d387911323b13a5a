//! Records that a connector has given up on, while it says that it runs.

use std::collections::BTreeMap;

use lagline_core::{Loss, Sign, Time, rise};
use serde::{Deserialize, Serialize};

use crate::connect::sample::{ConnectorSample, UnitState};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SkipCounts {
    by_task: BTreeMap<u32, u64>,
    of_reader: u64,
    /// The last poll that read any of them.
    read_at: Time,
    /// The last poll of all has.
    are_shown: bool,
}

impl SkipCounts {
    pub fn inspected(&self) -> Option<Time> {
        self.are_shown.then_some(self.read_at)
    }

    /// A task that fails on a record counts it too, and has not passed it.
    pub fn observe(&mut self, sample: &ConnectorSample, now: Time) -> Option<Sign> {
        let running = sample.tasks().iter().filter(|task| task.state == UnitState::Running);
        let of_tasks = running.filter_map(|task| Some((task.id, task.skipped?)));
        let mut rises: Vec<u64> =
            of_tasks.map(|(id, count)| rise(self.by_task.insert(id, count).unwrap_or(0), count)).collect();
        let of_reader = sample.reader.and_then(|reader| reader.erroneous).filter(|_| sample.is_running());
        rises.extend(of_reader.map(|count| rise(std::mem::replace(&mut self.of_reader, count), count)));
        self.are_shown = !rises.is_empty();
        let skipped = rises.into_iter().reduce(u64::saturating_add)?;
        let since = std::mem::replace(&mut self.read_at, now);
        (skipped > 0).then(|| Sign::new(Loss::RecordsSkipped, &sample.name, since).of_records(skipped))
    }
}
