//! The one thread that owns all state. Others send it commands, and read the views that it publishes.

mod delivering;
mod handle;
mod inputs;
mod orders;
mod posting;
#[cfg(test)]
mod simulation;
mod snapshotter;
mod state;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use lagline_core::view::{LineCounts, PipelineView};
use lagline_core::words::{counted, duration};
use lagline_core::{Downtime, Expectations, PipelineId, Settings, System, Time, Tracing, Tracker};
use lagline_systems::Details;
use lagline_systems::polling::Schedule;
use lagline_systems::util::clock;
use tokio::sync::watch;

pub use self::delivering::{Delivered, DeliveryRequest};
pub use self::handle::{Command, Handle};
pub use self::orders::{Disobeyed, Obeyed, OrderRequest, PeerNews};
pub use self::posting::{Answer, Request};
use self::snapshotter::Snapshotter;
use self::state::State;
use crate::config::Config;
use crate::export::View;
use crate::export::otlp::SpanQueue;
use crate::export::report::{InputReport, Report};
use crate::input::files::Selection;
use crate::input::kubernetes::{self, Decision};
use crate::input::polled::LastPoll;
use crate::store::Store;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const SCAN_INTERVAL: Duration = Duration::from_secs(1);
/// Kubernetes allows 30 seconds in all, and the spans need some of them.
const DRAIN_TIME: Duration = Duration::from_secs(10);
/// Scans for a pod that has just changed may take one part in this many of the engine's time.
const SCAN_SHARE: u32 = 20;
/// After a start or a step of the clock, every pipeline has this long to be heard of before it can retire.
const RETIREMENT_GRACE: Duration = Duration::from_secs(15 * 60);
/// While nothing happens and nobody looks, only one epoch in this many is closed.
const IDLE_EPOCHS: u32 = 5;
/// Those get a view only if the last would otherwise grow older than this, since a reader wakes the engine anyway.
const OLDEST_VIEW: Duration = Duration::from_secs(18);
/// An engine that has not looked at the clock for this long was held up, or the clock has stepped.
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
const QUEUED_COMMANDS: usize = 256;

pub struct Setup {
    pub config: Config,
    pub exports_spans: bool,
    pub polled: Vec<(System, Schedule)>,
}

pub struct Engine {
    setup: Setup,
    state: State,
    snapshotter: Option<Snapshotter>,
    /// By input.
    last_polls: BTreeMap<String, LastPoll>,
    /// Scrapes may have seen more than the snapshot holds.
    after_crash: bool,
    caught_up: bool,
    /// The pods or the config have changed since the last scan.
    has_new_selections: bool,
    /// A command has come since the last epoch.
    was_called: bool,
    config_rejected: bool,
    /// For how long it has not watched since the last judgement.
    downtime: Duration,
    spans: Arc<SpanQueue>,
    commands: Receiver<Command>,
    view: watch::Sender<Arc<View>>,
}

/// Says when something is due again.
struct Timer(Instant);

impl Timer {
    fn due(&mut self, interval: Duration) -> bool {
        let now = Instant::now();
        let due = now >= self.0;
        self.0 = if due { (self.0 + interval).max(now + interval / 2) } else { self.0.min(now + interval) };
        due
    }
}

impl Setup {
    /// For how long at most an agent can have run after its last snapshot.
    fn unsaved_since(&self, saved_at: Time) -> Duration {
        let (now, longest) = (clock::now(), self.config.snapshot_interval.get() + self.config.epoch_interval.get());
        if now < saved_at { longest } else { now.elapsed(saved_at).min(longest) }
    }

    fn equip(&self, tracker: &mut Tracker) {
        let config = &self.config;
        let capped = Tracing::Capped { per_second: config.otlp.spans_per_second, slow: config.otlp.slow.get() };
        tracker.rules = config.formats.rules.clone();
        tracker.stream_objectives = config.stream_objectives();
        tracker.ignored = config.ignore_rules();
        tracker.settings = Settings {
            limits: config.limits.into(),
            verdict_window: Some(config.verdict_window.get()),
            retention: Some(config.metrics.retention.get()),
            tracing: if self.exports_spans { capped } else { Tracing::Off },
            error_text: config.errors.show_text,
            until: None,
        };
    }
}

impl Engine {
    /// Loads the state directory, if there is one.
    pub fn open(setup: Setup, spans: Arc<SpanQueue>) -> anyhow::Result<(Engine, Handle)> {
        let opened = setup.config.state_dir.as_deref().map(|folder| {
            Store::open(folder, |state: &mut State, entry| {
                setup.equip(&mut state.tracker);
                // It was answered, so it had room then.
                state.tracker.settings.limits.pipelines = usize::MAX;
                state.tracker.settings.limits.pipelines_per_namespace = usize::MAX;
                state.clock = state.clock.max(entry.arrival);
                state.posts.replay(&mut state.tracker, &entry);
            })
        });
        let (store, state) = opened.transpose()?.unzip();
        let mut state = state.unwrap_or_default();
        setup.equip(&mut state.tracker);
        state.tracker.swap_histories(std::mem::take(&mut state.histories));
        let after_crash = store.as_ref().is_some_and(|store| !store.stopped_cleanly);
        state.tracker.resume(state.clock, if after_crash { setup.unsaved_since(state.clock) } else { Duration::ZERO });
        let snapshotter = store.map(|store| Snapshotter::new(store, state.epoch));
        spans.resume_counts(snapshotter.as_ref().map(Snapshotter::span_counts).unwrap_or_default());
        let (command_sender, commands) = mpsc::sync_channel(QUEUED_COMMANDS);
        let (view, view_receiver) = watch::channel(Arc::default());
        let mut engine = Engine {
            setup,
            state,
            snapshotter,
            last_polls: BTreeMap::new(),
            after_crash,
            caught_up: false,
            has_new_selections: false,
            was_called: false,
            config_rejected: false,
            downtime: Duration::ZERO,
            spans,
            commands,
            view,
        };
        engine.forget_removed_inputs();
        engine.follow_clock();
        engine.account_for_lost_writes();
        Ok((engine, Handle { commands: command_sender, view: view_receiver }))
    }

    /// Runs until told to stop, then reads what is left.
    pub fn run(mut self) {
        let [mut scan, mut poll, mut epoch] = [Instant::now(); 3].map(Timer);
        let [mut rested, mut closed, mut shown] = [Instant::now(); 3];
        let (mut is_epoch_due, mut has_awake_logs) = (false, true);
        loop {
            let epoch_interval = self.setup.config.epoch_interval.get();
            if self.has_new_selections {
                // A short-lived pod's log can be gone before the next scan.
                scan.0 = scan.0.min(rested);
            }
            let is_scan_due = scan.due(SCAN_INTERVAL);
            if is_scan_due {
                let started = Instant::now();
                self.scan();
                rested = started + started.elapsed() * SCAN_SHARE;
            }
            if poll.due(POLL_INTERVAL.min(epoch_interval)) || is_scan_due {
                has_awake_logs = self.state.tailer.wake();
            }
            let busy = self.turn();
            let idle_time = epoch_interval * IDLE_EPOCHS;
            let is_idle = self.is_quiet() && closed.elapsed() < idle_time;
            // It stays due through a rest, or the snapshots that answers wait for could keep every epoch out.
            is_epoch_due |= !is_idle && epoch.due(epoch_interval);
            let may_save = !self.snapshotter.iter().any(Snapshotter::is_resting);
            if is_epoch_due && may_save || !self.caught_up && self.has_read_all() {
                if self.end_epoch(!self.is_quiet() || !self.has_judged() || shown.elapsed() + idle_time > OLDEST_VIEW) {
                    shown = Instant::now();
                }
                (closed, is_epoch_due) = (Instant::now(), false);
            }
            if may_save && self.snapshot_owed_in() == Some(Duration::ZERO) {
                self.snapshot();
            }
            let is_idle = self.is_quiet() && closed.elapsed() < idle_time;
            let next = scan.0.min(if is_idle { closed + idle_time } else { epoch.0 });
            let next = if is_idle && !has_awake_logs { next } else { next.min(poll.0) };
            let next = self.snapshot_owed_in().map_or(next, |rest| next.min(Instant::now() + rest));
            if !self.take_commands(if busy { Duration::ZERO } else { next.saturating_duration_since(Instant::now()) }) {
                break;
            }
        }
        self.drain();
    }

    /// Whether nothing has been read, and nobody has called, since the last epoch.
    fn is_quiet(&self) -> bool {
        !self.was_called && !self.state.tailer.has_news()
    }

    fn snapshot_owed_in(&self) -> Option<Duration> {
        self.snapshotter.as_ref()?.owed_in()
    }

    fn account_for_lost_writes(&mut self) {
        let Some(lost) = self.snapshotter.as_ref().and_then(|snapshotter| snapshotter.store.lost) else { return };
        tracing::warn!(
            "the state directory is damaged, and has lost its last {} and {}. Counters start again from zero{}",
            counted(lost.snapshots, "snapshot"),
            counted(lost.posts, "answered post"),
            if lost.posts > 0 { ", and counts are no longer exact" } else { "" }
        );
        self.state.note_lost_writes(lost);
        // The next write moves the mark that showed the loss.
        self.snapshot();
    }

    /// Returns the time.
    fn follow_clock(&mut self) -> Time {
        let now = clock::now();
        // A clock from before 2000 has yet to be set.
        let Some(set) = now.wall() else { return now };
        let before = std::mem::replace(&mut self.state.clock, set);
        let normal = if self.has_judged() { LONGEST_PAUSE } else { clock::STEP };
        self.downtime += set.since(before).filter(|pause| *pause > normal).unwrap_or_default();
        let step = before.elapsed(set);
        if step > clock::STEP {
            tracing::warn!("the clock has gone back by {}, so later times are brought back with it", duration(step));
            if let Err(error) = self.state.rewind(set) {
                tracing::error!("cannot follow the clock: {error:#}");
            }
            self.setup.equip(&mut self.state.tracker);
            for snapshotter in self.snapshotter.iter_mut() {
                snapshotter.store.compare_all();
                snapshotter.is_wanted = true;
            }
        }
        now
    }

    fn has_judged(&self) -> bool {
        self.view.borrow().ready
    }

    fn forget_removed_inputs(&mut self) {
        let inputs = &self.setup.polled;
        self.state.polled.retain(|system, key, _| inputs.iter().any(|input| input.0 == system && input.1.key == key));
        self.last_polls.retain(|name, _| inputs.iter().any(|(_, schedule)| schedule.input == *name));
    }

    fn has_read_all(&self) -> bool {
        self.state.tailer.has_caught_up()
            && !self.has_new_selections
            && (self.setup.config.inputs.kubernetes.is_none() || self.state.pods.api_is_up.is_some())
    }

    fn take_pods(&mut self, listed: Option<Vec<Decision>>) {
        if let Some(node) = &self.setup.config.inputs.kubernetes {
            self.state.pods.update(listed, node, clock::now());
            self.has_new_selections = true;
        }
    }

    fn scan(&mut self) {
        if !std::mem::take(&mut self.has_new_selections) && self.state.tailer.glance() {
            return;
        }
        let config = &self.setup.config;
        let mut selections =
            config.inputs.kubernetes.as_ref().map(|node| self.state.pods.selections(node)).unwrap_or_default();
        selections.extend(Selection::of_files(&config.inputs.files));
        let always = config.inputs.kubernetes.as_ref().map(|_| kubernetes::INPUT);
        self.state.tailer.scan(&selections, always.as_slice(), config.limits.files, &mut self.state.tracker);
    }

    fn turn(&mut self) -> bool {
        let now = self.follow_clock();
        let busy = self.state.tailer.turn(&mut self.state.tracker);
        if self.state.tracker.logs_overflow() {
            self.state.fit_logs(now);
        }
        self.spans.offer(std::mem::take(&mut self.state.tracker.outbox));
        if !self.caught_up && self.after_crash {
            self.state.continuity.restart_counters(self.state.tailer.take_damaged());
        }
        busy
    }

    /// Returns false when it is time to stop.
    fn take_commands(&mut self, wait: Duration) -> bool {
        let first = match self.commands.recv_timeout(wait) {
            Ok(command) => command,
            Err(error) => return error == RecvTimeoutError::Timeout,
        };
        self.follow_clock();
        self.was_called = true;
        let mut running = true;
        let mut requests = Vec::new();
        for command in std::iter::once(first).chain(self.commands.try_iter().take(QUEUED_COMMANDS)).collect::<Vec<_>>()
        {
            match command {
                Command::Post(request) => requests.push(request),
                Command::Deliver(request) => self.deliver(request),
                Command::Order(request) => self.take_order(request),
                Command::Peer(news) => self.hear_of_peer(news),
                Command::Pods(listed) => self.take_pods(listed),
                Command::Poll(job) => job(&mut self.state.polled, &mut self.state.tracker),
                Command::Polled(input, poll) => drop(self.last_polls.insert(input, poll)),
                Command::Configure(setup) => {
                    setup.equip(&mut self.state.tracker);
                    self.setup = *setup;
                    self.config_rejected = false;
                    self.has_new_selections = true;
                    self.forget_removed_inputs();
                }
                Command::ConfigRejected => self.config_rejected = true,
                Command::Wake => {}
                Command::Stop => running = false,
            }
        }
        self.take_requests(requests);
        running
    }

    fn drain(&mut self) {
        let deadline = Instant::now() + DRAIN_TIME;
        self.take_commands(Duration::ZERO);
        self.scan();
        self.state.tailer.wake();
        while self.turn() && Instant::now() < deadline {}
        self.close_epoch();
        self.state.is_stopping = true;
        if self.snapshot() && (self.caught_up || !self.after_crash) {
            self.snapshotter.iter().for_each(|snapshotter| snapshotter.store.mark_clean());
        }
    }

    fn snapshot(&mut self) -> bool {
        self.snapshotter.as_mut().is_some_and(|snapshotter| snapshotter.snapshot(&mut self.state))
    }

    /// Judges, saves what has changed, and only then publishes, so a restart begins from all that was shown. Only a
    /// disk that cannot be written breaks that, since silence would be worse.
    fn close_epoch(&mut self) {
        self.end_epoch(true);
    }

    /// A view costs more than the rest, so one that is not wanted is made only for news. Returns whether one was.
    fn end_epoch(&mut self, wants_view: bool) -> bool {
        self.state.epoch += 1;
        self.caught_up |= self.has_read_all();
        let now = self.follow_clock();
        let details = self.caught_up.then(|| self.judge(now));
        let has_news = self.state.tracker.take_must_save();
        let view = details.filter(|_| wants_view || has_news).map(|details| self.make_view(details, now));
        let must_save = has_news | self.state.take_must_save();
        self.was_called = false;
        if let Some(snapshotter) = &mut self.snapshotter {
            snapshotter.is_wanted |= must_save;
            view.as_ref()
                .and_then(|view| view.spans)
                .into_iter()
                .for_each(|counts| snapshotter.save_span_counts(counts));
            // Half an epoch's slack makes it every nth epoch, whatever the jitter.
            if snapshotter.is_due(
                self.setup.config.snapshot_interval.get().saturating_sub(self.setup.config.epoch_interval.get() / 2),
            ) {
                self.snapshot();
            }
        }
        let Some(view) = view else { return false };
        let store = self.snapshotter.as_ref().map(Snapshotter::health);
        let next_due = Some(Instant::now() + self.setup.config.epoch_interval.get());
        self.view.send_replace(Arc::new(View { store, next_due, ..view }));
        true
    }

    fn judge(&mut self, now: Time) -> BTreeMap<PipelineId, Details> {
        if !self.downtime.is_zero() {
            let (length, is_restart) = (std::mem::take(&mut self.downtime), !self.has_judged());
            self.state.tracker.note_downtime(Downtime { length, end: now, is_restart });
        }
        if self.state.tracker.forget_ignored(now) {
            self.state.forget_retired();
        }
        self.state.fit_logs(now);
        let State { tracker, tailer, polled, forwarded, forgotten_logs, pods, .. } = &mut self.state;
        let config = &self.setup.config;
        config.expected().for_each(|pipeline| tracker.expect(&pipeline));
        let retention = config.metrics.retention.get();
        let may_retire = clock::steady_for() >= retention.min(RETIREMENT_GRACE);
        let retention = if may_retire { retention } else { Duration::MAX };
        forwarded.settle(tracker, forgotten_logs, now, retention);
        config.inputs.kubernetes.iter().for_each(|node| pods.settle(node, tailer, forwarded, tracker, now));
        let expectations = |pipeline: &PipelineId| {
            let configured = config.expectations(pipeline);
            Expectations { lag_objective: pods.lag_objective(pipeline).or(configured.lag_objective), ..configured }
        };
        let details = polled.assess(tracker, Some(now), &expectations);
        tracker.tick(now, expectations);
        self.spans.offer(std::mem::take(&mut tracker.outbox));
        if tracker.retire(now, retention) {
            self.state.forget_retired();
        }
        details
    }

    fn make_view(&mut self, details: BTreeMap<PipelineId, Details>, now: Time) -> View {
        let (tracker, config) = (&mut self.state.tracker, &self.setup.config);
        let mut views = tracker.views();
        views.iter_mut().zip(tracker.pipelines()).for_each(|(view, id)| view.labels = config.labels(id));
        let marks = orders::marks(tracker, now);
        // An input that has yet to be polled may turn out to watch a later leg of any pipeline.
        if self.setup.polled.iter().any(|(_, schedule)| !self.last_polls.contains_key(&schedule.input)) {
            views.iter_mut().for_each(PipelineView::withhold_polled_proofs);
        }
        let discoveries = self.discoveries(&details);
        let inputs = self.input_health();
        let config = &self.setup.config;
        let mut lines = LineCounts::default();
        inputs.iter().for_each(|input| lines.add(input.lines));
        let view = View {
            report: Report {
                inputs: inputs.iter().map(InputReport::of).collect(),
                marks,
                ..Report::new(lines, views, details)
            },
            inputs,
            discoveries,
            spans: self.setup.exports_spans.then(|| self.spans.counts()),
            config_rejected: self.config_rejected,
            left_out: self.state.tracker.left_out(),
            epoch: self.state.epoch,
            ready: true,
            ..View::default()
        };
        let adjustments = self.state.continuity.adjust(&view, now, config.metrics.warmup.get(), config.otlp.metrics);
        View { adjustments, ..view }
    }
}
