//! A Bytewax flow: how far its recovery store has got, and what its own metrics say.

mod view;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use lagline_core::view::{Bottleneck, Bytes, Records};
use lagline_core::words::duration;
use lagline_core::{
    Assessment, Effort, Expectations, Freshness, Opinion, Quality, Reading, Rhythm, Status, Time, Update, Verdict,
    Work, rise,
};
use serde::{Deserialize, Serialize};

pub use self::view::{PositionView, RecoveryView};

/// The store does not record the snapshot interval, so until it has been seen this much is allowed.
const PATIENCE_AT_FIRST: Duration = Duration::from_secs(300);
const LEAST_PATIENCE: Duration = Duration::from_secs(30);
const VERDICT_WINDOW: Duration = Duration::from_secs(120);
/// Workers that are busy for less of their time are not what holds a flow up.
const SATURATED: f64 = 0.7;

/// One scrape of a flow's processes. The counters start from zero with each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FlowSample {
    /// Changes when a process does.
    pub incarnation: u64,
    pub workers: usize,
    pub read: u64,
    pub written: u64,
    pub phases: BTreeMap<String, Duration>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Flow {
    /// Positions are the flow's state, so this is never saved.
    #[serde(skip)]
    view: Option<Arc<RecoveryView>>,
    resume_epoch: Option<u64>,
    durable_at: Option<Time>,
    /// Since when the resume epoch has been seen to stand, if the store does not say.
    standing_since: Time,
    epochs: Rhythm,
    last_scrape: Option<FlowSample>,
    read: Option<u64>,
    written: Option<u64>,
    /// The last poll, if it worked, and whether the flow then answered a scrape.
    #[serde(skip)]
    polled: Option<(Time, bool)>,
    /// For each recent interval between scrapes: its end, the workers' time in all, and what they spent it on.
    #[serde(skip)]
    recent: VecDeque<(Time, Duration, Effort)>,
}

impl Flow {
    pub fn observe(&mut self, store: RecoveryView, scrape: Option<FlowSample>, update: &mut Update<'_>) {
        let now = update.moment.now;
        if update.moment.after_gap {
            self.polled = None;
        }
        if self.resume_epoch != Some(store.resume_epoch) {
            self.close_epoch(&store, now);
            self.durable_at.into_iter().for_each(|at| update.committed(at));
        }
        let since_scrape = self.polled.filter(|(_, answered)| *answered).and_then(|(before, _)| now?.since(before));
        self.polled = now.map(|now| (now, scrape.is_some()));
        if let Some(scrape) = scrape {
            self.count(scrape, since_scrape, update);
        }
        self.view = Some(Arc::new(RecoveryView {
            durable_at: self.durable_at,
            records_read: self.read,
            records_written: self.written,
            ..store
        }));
    }

    fn close_epoch(&mut self, store: &RecoveryView, now: Option<Time>) {
        // The store dates an epoch only if a snapshot was taken in it. Else it closed since the poll before.
        let seen_moving = now.filter(|_| self.polled.is_some() && self.resume_epoch.is_some());
        let stated = store.durable_at.filter(|at| now.is_none_or(|now| *at <= now));
        let poll_before = self.polled.map(|(before, _)| before).unwrap_or_default();
        self.durable_at = stated.map(|stated| stated.max(poll_before)).or(seen_moving);
        self.resume_epoch = Some(store.resume_epoch);
        self.standing_since = now.unwrap_or_default();
        seen_moving.into_iter().for_each(|now| self.epochs.beat(now));
    }

    fn count(&mut self, scrape: FlowSample, interval: Option<Duration>, update: &mut Update<'_>) {
        let now = update.moment.now.unwrap_or_default();
        let before = self.last_scrape.take().filter(|before| before.incarnation == scrape.incarnation);
        let interval = interval.filter(|_| before.is_some());
        let before = before.unwrap_or_default();
        self.read = Some(self.read.unwrap_or(0).saturating_add(rise(before.read, scrape.read)));
        self.written = Some(self.written.unwrap_or(0).saturating_add(rise(before.written, scrape.written)));
        let mut effort = Effort::default();
        for (phase, total) in &scrape.phases {
            let spent = total.saturating_sub(before.phases.get(phase).copied().unwrap_or_default());
            update.phase(phase, spent);
            effort.spend(Work::of(phase), spent);
        }
        let workers = u32::try_from(scrape.workers).unwrap_or(u32::MAX);
        self.recent.retain(|(end, ..)| now.elapsed(*end) < VERDICT_WINDOW);
        self.recent.extend(interval.map(|interval| (now, interval.saturating_mul(workers), effort)));
        self.last_scrape = Some(scrape);
        update.must_save();
    }

    pub fn assess(&self, at: Freshness, expected: &Expectations) -> Assessment {
        let counts = self.counts();
        if at.is_stale() {
            return Assessment { counts, ..Assessment::new(Opinion::stale()) };
        }
        let bottleneck = Some(self.bottleneck(at.now().unwrap_or_default()));
        Assessment { counts, bottleneck, ..Assessment::new(self.status(at.now(), expected)) }
    }

    fn status(&self, now: Option<Time>, expectations: &Expectations) -> Opinion {
        let (Some(now), Some(view)) = (now, &self.view) else {
            return Opinion::unknown("a saved store does not show whether its flow still runs");
        };
        if view.next_execution == 0 {
            return Opinion::unknown("the flow has never run");
        }
        let still = now.elapsed(self.durable_at.unwrap_or(self.standing_since));
        let (quality, reason) = match self.durable_at {
            Some(_) => (Quality::Reported, "the time since progress was last durable, which a crash would replay"),
            None => (Quality::LowerBound, "no progress has been made durable for as long as it has been watched"),
        };
        let usual = self.epochs.overdue_after().map_or(PATIENCE_AT_FIRST, |usual| usual.max(LEAST_PATIENCE));
        let epoch = view.resume_epoch;
        let ago = duration(still);
        let is_alive = self.polled.is_some_and(|(_, answered)| answered);
        let slowest = view.frontiers.iter().position(|frontier| *frontier == epoch);
        let slowest = slowest.filter(|_| view.frontiers.iter().any(|frontier| *frontier > epoch));
        let (status, why) = match slowest {
            _ if still <= expectations.stall_after.or(expectations.silent_after).unwrap_or(usual) => {
                match self.durable_at {
                    Some(_) => (Status::Ok, format!("epoch {} became durable {ago} ago", epoch.saturating_sub(1))),
                    None => {
                        (Status::Unknown, format!("epoch {epoch} has not closed in the {ago} that it has been watched"))
                    }
                }
            }
            Some(worker) => (Status::Stalled, format!("worker {worker} has not finished epoch {epoch} for {ago}")),
            None if is_alive => (Status::Stalled, format!("the flow answers, but no epoch has closed for {ago}")),
            None => (Status::Silent, format!("no epoch has closed for {ago}: the flow is stuck, dead or finished")),
        };
        Opinion::new(status, why, Reading { lag: Some(still), quality, reason })
    }

    fn bottleneck(&self, now: Time) -> Bottleneck {
        let mut available = 0.0;
        let mut effort = Effort::default();
        for (_, time, spent) in self.recent.iter().filter(|(end, ..)| now.elapsed(*end) < VERDICT_WINDOW) {
            available += time.as_secs_f64();
            effort.add(spent);
        }
        let on = |work| effort.on(work).as_secs_f64() / available;
        let shares = [
            (Verdict::Source, "reading", on(Work::Waiting)),
            (Verdict::Cpu, "processing", on(Work::Cpu)),
            (Verdict::Storage, "writing and checkpoints", on(Work::Storage) + on(Work::Other)),
        ];
        let busy: f64 = shares.iter().map(|share| share.2).sum();
        let (verdict, evidence) = match shares.into_iter().max_by(|a, b| a.2.total_cmp(&b.2)) {
            _ if available == 0.0 => {
                (Verdict::Unknown, "timings need two scrapes of the flow's own metrics".to_owned())
            }
            Some((verdict, what, share)) if busy >= SATURATED => {
                (verdict, format!("{what} took {:.0}% of the workers' time in the last 2m", 100.0 * share))
            }
            // The average hides a single saturated worker.
            _ if busy * self.last_scrape.as_ref().map_or(1, |it| it.workers) as f64 >= SATURATED => (
                Verdict::Unknown,
                format!("workers were busy {:.0}% of the last 2m on average, so one may be saturated", 100.0 * busy),
            ),
            _ => (Verdict::None, format!("workers were busy {:.0}% of the last 2m", 100.0 * busy)),
        };
        Bottleneck::new(verdict, evidence)
    }

    /// The store holds positions in each connector's own unit, and no count.
    fn counts(&self) -> Option<(Records, Bytes)> {
        Some((Records { emitted: Some(self.read?), ..Records::default() }, Bytes::default()))
    }

    pub fn view(&self) -> Option<Arc<RecoveryView>> {
        self.view.clone()
    }
}
