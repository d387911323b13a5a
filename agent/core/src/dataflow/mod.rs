//! The operators, channels and arrangements of a timely program, worker by worker.

mod faults;
mod summary;
pub(crate) mod view;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::dataflow::view::DataflowView;
pub use crate::read::decode::worker_log::{Delta, WorkerLog};
use crate::types::finding::{Finding, FindingCode};
use crate::types::status::Outcome;
use crate::types::time::Time;
use crate::types::worker::MAX_WORKERS;
pub use crate::types::worker::{Arrangement, Edge, Operator, WorkerReport};

/// A worker's figures are believed for this many of its intervals, and the slack.
const REPORTS_BELIEVED: u32 = 3;
const SLACK: Duration = Duration::from_secs(10);
const MAX_FINDINGS: usize = 32;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Dataflows {
    workers: BTreeMap<Option<u32>, Worker>,
    /// Operators and channels, over all workers.
    entries: usize,
    /// Nanoseconds over all workers, by operator and by dataflow. They only rise, even if a worker starts again.
    operator_time: BTreeMap<u64, u64>,
    dataflow_time: BTreeMap<u32, u64>,
    /// How many workers there are, by their own word.
    expected: Option<u32>,
    /// One of them has ended in a panic.
    has_failed: bool,
    overflowed: bool,
    /// What held when an arrangement began to shut down, by worker and operator. Only saved input keeps these.
    #[serde(skip)]
    last_faults: BTreeMap<(Option<u32>, u64), Vec<Finding>>,
    /// `None` once a report has outdated it.
    #[serde(skip)]
    picture: Option<Picture>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Worker {
    operators: BTreeMap<u64, Operator>,
    channels: BTreeMap<u64, Edge>,
    /// How many workers' figures these are the sum of.
    summed: u32,
    /// `None` for a log, in which no news is no change.
    valid_until: Option<Time>,
}

#[derive(Debug)]
struct Picture {
    view: Arc<DataflowView>,
    findings: Vec<Finding>,
    current_workers: usize,
}

/// How a report is to be taken.
#[derive(Clone, Copy)]
pub(crate) struct Intake {
    pub now: Time,
    /// The most operators and channels that may be held.
    pub allowance: usize,
    /// Saved input keeps what has shut down.
    pub keeps_ended: bool,
}

impl Worker {
    fn len(&self) -> usize {
        self.operators.len() + self.channels.len()
    }

    fn is_stale(&self, now: Time) -> bool {
        self.valid_until.is_some_and(|until| now > until)
    }
}

impl Dataflows {
    pub fn entries(&self) -> usize {
        self.entries
    }

    pub fn has_workers(&self) -> bool {
        !self.workers.is_empty()
    }

    /// How the program ended, once its last worker has.
    pub fn take_outcome(&mut self, last: Outcome) -> Option<Outcome> {
        self.has_failed |= last == Outcome::Failed;
        (!self.has_workers()).then(|| if std::mem::take(&mut self.has_failed) { Outcome::Failed } else { last })
    }

    /// Returns whether records have moved since the worker's last report.
    pub fn take(&mut self, report: &WorkerReport, intake: Intake) -> bool {
        self.picture = None;
        // Once there is room again, whole reports bring back what was left out.
        self.overflowed &= report.partial || self.entries >= intake.allowance;
        if let (Some(workers), Some(_)) = (report.workers, report.worker) {
            self.expected = Some(workers);
            self.drop_workers(|index| index.is_none_or(|index| index >= workers));
        }
        if self.workers.len() >= MAX_WORKERS && !self.workers.contains_key(&report.worker) {
            self.overflowed = true;
            return false;
        }
        let mut worker = self.workers.remove(&report.worker).unwrap_or_default();
        let others = self.entries.saturating_sub(worker.len());
        let earlier = if report.partial { Worker::default() } else { std::mem::take(&mut worker) };
        let room = intake.allowance.saturating_sub(others);
        let mut moved = false;
        worker.summed = report.workers.filter(|_| report.worker.is_none()).unwrap_or(1);
        worker.valid_until = report
            .interval()
            .filter(|_| !intake.keeps_ended)
            .map(|interval| intake.now.plus(interval.saturating_mul(REPORTS_BELIEVED)).plus(SLACK));
        for operator in &report.operators {
            let replaced = worker.operators.remove(&operator.id);
            if worker.len() >= room {
                self.overflowed = true;
                continue;
            }
            let before = replaced.as_ref().or(earlier.operators.get(&operator.id));
            if let Some(before) = before.filter(|before| intake.keeps_ended && !before.is_closing()) {
                self.remember_faults(before, operator, report.worker, worker.summed);
            }
            self.spend(operator, before);
            moved |= before.is_some_and(|before| operator.sealed() > before.sealed());
            if operator.is_live() || intake.keeps_ended {
                worker.operators.insert(operator.id, operator.kept());
            }
        }
        for channel in &report.channels {
            let replaced = worker.channels.remove(&channel.id);
            let before = replaced.as_ref().or(earlier.channels.get(&channel.id));
            moved |= before.is_some_and(|before| channel.records > before.records);
            self.overflowed |= worker.len() >= room;
            if worker.len() < room && (!channel.ended || intake.keeps_ended) {
                worker.channels.insert(channel.id, channel.kept());
            }
        }
        if report.status.is_some() {
            worker = Worker::default();
        }
        self.entries = others + worker.len();
        self.workers.extend(report.status.is_none().then_some((report.worker, worker)));
        if self.operator_time.len() > 2 * self.entries + 1024 {
            self.forget_time_of_the_gone();
        }
        moved
    }

    /// A shutdown begins with the dropping of handles, which lets a held-back trace merge and compact at last. If it
    /// then takes more records, that was a cure and no shutdown.
    fn remember_faults(&mut self, before: &Operator, after: &Operator, worker: Option<u32>, summed: u32) {
        let released = |operator: &Operator| operator.arrangement.map_or(0, |trace| trace.released);
        if after.sealed() > before.sealed() {
            self.last_faults.remove(&(worker, after.id));
        } else if (after.is_closing() || released(after) > released(before)) && self.last_faults.len() < MAX_FINDINGS {
            for fault in faults::of(before, worker, summed) {
                let known = self.last_faults.entry((worker, after.id)).or_default();
                known.retain(|known| known.code != fault.code);
                known.push(fault);
            }
        }
    }

    fn drop_workers(&mut self, is_gone: impl Fn(Option<u32>) -> bool) {
        let gone: usize = self.workers.extract_if(.., |index, _| is_gone(*index)).map(|(_, worker)| worker.len()).sum();
        self.entries = self.entries.saturating_sub(gone);
    }

    fn spend(&mut self, operator: &Operator, before: Option<&Operator>) {
        let (Some(time), Some(dataflow)) = (operator.self_ns, operator.dataflow()) else { return };
        // A figure that falls is a worker that has started again, or a scope whose children were read later than it.
        let spent = time.saturating_sub(before.and_then(|before| before.self_ns).unwrap_or(0));
        for total in
            [self.operator_time.entry(operator.id).or_default(), self.dataflow_time.entry(dataflow).or_default()]
        {
            *total = total.saturating_add(spent);
        }
    }

    fn forget_time_of_the_gone(&mut self) {
        let by_operator = std::mem::take(&mut self.operator_time);
        let by_dataflow = std::mem::take(&mut self.dataflow_time);
        for operator in self.workers.values().flat_map(|worker| worker.operators.values()) {
            self.operator_time.extend(by_operator.get_key_value(&operator.id));
            self.dataflow_time.extend(operator.dataflow().and_then(|dataflow| by_dataflow.get_key_value(&dataflow)));
        }
    }

    /// Brings the view and the findings up to `now`.
    pub fn tick(&mut self, now: Time) {
        let current_workers = self.current(now).count();
        if self.picture.as_ref().is_none_or(|picture| picture.current_workers != current_workers) {
            self.forget_time_of_the_gone();
            let view = Arc::new(summary::view(self, now));
            self.picture = Some(Picture { findings: self.judge(&view, now), view, current_workers });
        }
    }

    pub fn view(&self) -> Option<Arc<DataflowView>> {
        self.picture.as_ref().map(|picture| picture.view.clone())
    }

    pub fn findings(&self) -> &[Finding] {
        self.picture.as_ref().map_or(&[], |picture| &picture.findings)
    }

    fn current(&self, now: Time) -> impl Iterator<Item = (Option<u32>, &Worker)> + Clone {
        self.workers.iter().filter(move |(_, worker)| !worker.is_stale(now)).map(|(index, worker)| (*index, worker))
    }

    fn lacks_workers(&self, now: Time) -> bool {
        self.has_workers() && self.current(now).count() < self.workers.len().max(self.expected.unwrap_or(0) as usize)
    }

    fn judge(&self, view: &DataflowView, now: Time) -> Vec<Finding> {
        let mut arranged: Vec<_> = self
            .current(now)
            .flat_map(|(index, worker)| worker.operators.values().map(move |operator| (index, worker.summed, operator)))
            .filter(|(_, _, operator)| operator.arrangement.is_some() && !operator.is_closing())
            .collect();
        arranged
            .sort_by_key(|(_, _, operator)| std::cmp::Reverse(operator.arrangement.and_then(|trace| trace.records)));
        // An operator is named once, by the worker that holds most of it.
        let mut named = std::collections::BTreeSet::new();
        let present = arranged.into_iter().flat_map(|(index, summed, operator)| {
            faults::of(operator, index, summed).into_iter().map(|finding| (operator.id, finding))
        });
        let mut findings: Vec<Finding> = present
            .chain(
                self.last_faults.iter().flat_map(|((_, id), faults)| faults.iter().map(|fault| (*id, fault.clone()))),
            )
            .filter(|(id, finding)| named.insert((*id, finding.code.clone())))
            .map(|(_, finding)| finding)
            .take(MAX_FINDINGS)
            .collect();
        let mut note = |applies: bool, subject: &str, message: &str| {
            findings.extend(applies.then(|| Finding::new(FindingCode::SizesUnknown, subject, message)));
        };
        note(
            view.arrangements.iter().any(|arrangement| arrangement.records.is_none()),
            "arrangements",
            "Some sizes are not known. In a log they are sums of events, so they need every line since the program \
             started. The lagline-timely hook has no such need.",
        );
        note(
            self.lacks_workers(now),
            "workers",
            "Some workers are not reporting, so their figures are left out, and there are no totals. Check that all \
             run, and report to this agent.",
        );
        note(
            self.overflowed,
            "operators",
            "There were more operators and channels than limits.operators allows, so some are left out, and there are \
             no totals.",
        );
        findings
    }
}
