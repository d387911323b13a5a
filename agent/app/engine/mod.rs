//! The one thread that owns all state. Others send it commands, and read the views that it publishes.

mod handle;
mod posting;
mod snapshotter;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use lagline_core::view::LineCounts;
use lagline_core::{Expectations, PipelineId, Settings, System, Tracing, Tracker};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub use self::handle::{Command, Handle};
pub use self::posting::{Answer, Request};
use self::snapshotter::Snapshotter;
use crate::config::Config;
use crate::export::View;
use crate::export::metrics::Continuity;
use crate::export::otlp::SpanQueue;
use crate::export::report::Report;
use crate::input::files::{Selection, Tailer};
use crate::input::kubernetes::{self, Decision, Pods};
use crate::input::posts::Posts;
use crate::input::{Discovery, InputHealth};
use crate::polling::Schedule;
use crate::show::Show;
use crate::store::Store;
use crate::systems::PolledStates;
use crate::util::clock;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const SCAN_INTERVAL: Duration = Duration::from_secs(1);
/// Kubernetes allows 30 seconds in all, and the spans need some of them.
const DRAIN_TIME: Duration = Duration::from_secs(10);
const QUEUED_COMMANDS: usize = 256;

pub struct Setup {
    pub config: Config,
    pub exports_spans: bool,
    pub polled: Vec<(System, Schedule)>,
}

/// All that a snapshot holds. Counts and input positions are saved together, so each line counts once.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct State {
    epoch: u64,
    tracker: Tracker,
    tailer: Tailer,
    polled: PolledStates,
    posts: Posts,
    pods: Pods,
    continuity: Continuity,
}

pub struct Engine {
    setup: Setup,
    state: State,
    snapshotter: Option<Snapshotter>,
    /// Whether each polled input answered its last poll.
    polled_up: BTreeMap<String, bool>,
    /// Scrapes may have seen more than the snapshot holds.
    after_crash: bool,
    caught_up: bool,
    config_rejected: bool,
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
    fn settings(&self) -> Settings {
        let config = &self.config;
        let capped = Tracing::Capped { per_second: config.otlp.spans_per_second, slow: config.otlp.slow.get() };
        Settings {
            limits: config.limits.into(),
            verdict_window: Some(config.verdict_window.get()),
            tracing: if self.exports_spans { capped } else { Tracing::Off },
            error_text: config.errors.show_text,
            until: None,
        }
    }
}

impl Engine {
    /// Loads the state directory, if there is one.
    pub fn open(setup: Setup, spans: Arc<SpanQueue>) -> anyhow::Result<(Engine, Handle)> {
        let opened = setup.config.state_dir.as_deref().map(|folder| {
            Store::open(folder, |state: &mut State, entry| {
                state.tracker.settings = setup.settings();
                state.posts.apply(&mut state.tracker, &entry);
            })
        });
        let (store, state) = opened.transpose()?.unzip();
        let mut state = state.unwrap_or_default();
        state.tracker.settings = setup.settings();
        let after_crash = store.as_ref().is_some_and(|store| !store.stopped_cleanly);
        let snapshotter = store.map(|store| Snapshotter::new(store, state.epoch));
        spans.resume_counts(snapshotter.as_ref().map(Snapshotter::span_counts).unwrap_or_default());
        let (command_sender, commands) = mpsc::sync_channel(QUEUED_COMMANDS);
        let (view, view_receiver) = watch::channel(Arc::default());
        let mut engine = Engine {
            setup,
            state,
            snapshotter,
            polled_up: BTreeMap::new(),
            after_crash,
            caught_up: false,
            config_rejected: false,
            spans,
            commands,
            view,
        };
        engine.forget_removed_inputs();
        Ok((engine, Handle { commands: command_sender, view: view_receiver }))
    }

    /// Runs until told to stop, then reads what is left.
    pub fn run(mut self) {
        let [mut scan, mut poll, mut epoch] = [Instant::now(); 3].map(Timer);
        loop {
            let epoch_interval = self.setup.config.epoch_interval.get();
            let is_scan_due = scan.due(SCAN_INTERVAL);
            if is_scan_due {
                self.scan();
            }
            if poll.due(POLL_INTERVAL.min(epoch_interval)) || is_scan_due {
                self.state.tailer.wake();
            }
            let busy = self.turn();
            if epoch.due(epoch_interval) || !self.caught_up && self.has_read_all() {
                self.close_epoch();
            }
            let next = scan.0.min(poll.0).min(epoch.0);
            if !self.take_commands(if busy { Duration::ZERO } else { next.saturating_duration_since(Instant::now()) }) {
                break;
            }
        }
        self.drain();
    }

    fn forget_removed_inputs(&mut self) {
        let inputs = &self.setup.polled;
        self.state.polled.retain(|system, key, _| inputs.iter().any(|input| input.0 == system && input.1.key == key));
        self.polled_up.retain(|name, _| inputs.iter().any(|(_, schedule)| schedule.input == *name));
    }

    fn has_read_all(&self) -> bool {
        self.state.tailer.has_caught_up()
            && (self.setup.config.inputs.kubernetes.is_none() || self.state.pods.api_is_up.is_some())
    }

    fn take_pods(&mut self, listed: Option<Vec<Decision>>) {
        if let Some(node) = &self.setup.config.inputs.kubernetes {
            self.state.pods.update(listed, node, clock::now());
            // A short-lived pod's log can be gone before the next scan.
            self.scan();
        }
    }

    fn scan(&mut self) {
        let config = &self.setup.config;
        let mut selections =
            config.inputs.kubernetes.as_ref().map(|node| self.state.pods.selections(node)).unwrap_or_default();
        selections.extend(Selection::of_files(&config.inputs.files));
        let always = config.inputs.kubernetes.as_ref().map(|_| kubernetes::INPUT);
        self.state.tailer.scan(&selections, always.as_slice(), config.limits.files, &mut self.state.tracker);
    }

    fn turn(&mut self) -> bool {
        let busy = self.state.tailer.turn(&mut self.state.tracker);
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
        let mut running = true;
        let mut requests = Vec::new();
        for command in std::iter::once(first).chain(self.commands.try_iter().take(QUEUED_COMMANDS)).collect::<Vec<_>>()
        {
            match command {
                Command::Post(request) => requests.push(request),
                Command::Pods(listed) => self.take_pods(listed),
                Command::Poll(job) => job(&mut self.state.polled, &mut self.state.tracker),
                Command::Health(input, up) => drop(self.polled_up.insert(input, up)),
                Command::Configure(setup) => {
                    self.state.tracker.settings = setup.settings();
                    self.setup = *setup;
                    self.config_rejected = false;
                    self.forget_removed_inputs();
                }
                Command::ConfigRejected => self.config_rejected = true,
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
        if self.snapshot() && (self.caught_up || !self.after_crash) {
            self.snapshotter.iter().for_each(|snapshotter| snapshotter.store.mark_clean());
        }
    }

    fn snapshot(&mut self) -> bool {
        self.snapshotter.as_mut().is_some_and(|snapshotter| snapshotter.snapshot(&self.state, self.state.epoch))
    }

    /// Judges, saves if that is due, and only then publishes. A replay publishes nothing: its counters are lower than
    /// those that were scraped before it.
    fn close_epoch(&mut self) {
        self.state.epoch += 1;
        self.caught_up |= self.has_read_all();
        let view = self.caught_up.then(|| self.judge());
        let unreplayable = self.state.tailer.take_moved()
            | self.state.tracker.take_unreplayable()
            | self.state.continuity.take_changed();
        if let Some(snapshotter) = &mut self.snapshotter {
            snapshotter.wanted_early |= unreplayable;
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
        if let Some(view) = view {
            self.view
                .send_replace(Arc::new(View { store: self.snapshotter.as_ref().map(Snapshotter::health), ..view }));
        }
    }

    fn judge(&mut self) -> View {
        let State { tracker, tailer, polled, pods, .. } = &mut self.state;
        let config = &self.setup.config;
        let now = clock::now();
        config.expected().for_each(|pipeline| tracker.expect(&pipeline));
        config.inputs.kubernetes.iter().for_each(|node| pods.settle(node, tailer, tracker, now));
        let expectations = |pipeline: &PipelineId| {
            let configured = config.expectations(pipeline);
            Expectations { lag_objective: pods.lag_objective(pipeline).or(configured.lag_objective), ..configured }
        };
        let details = polled.assess(tracker, Some(now), &expectations);
        tracker.tick(now, expectations);
        if tracker.retire(now, config.metrics.retention.get()) {
            tailer.forget_retired(tracker);
            polled.retain(|_, _, pipeline| tracker.contains(pipeline));
        }
        let views = tracker.views();
        let of_pollers =
            details.iter().filter_map(|(pipeline, found)| Some(Discovery::polled(found.source_id()?, pipeline)));
        let discoveries = pods.discoveries().chain(tailer.discoveries()).chain(of_pollers).collect();
        let inputs = self.input_health();
        let mut lines = LineCounts::default();
        inputs.iter().for_each(|input| lines.add(input.lines));
        let view = View {
            report: Report::new(lines, views, details),
            inputs,
            discoveries,
            spans: self.setup.exports_spans.then(|| self.spans.counts()),
            config_rejected: self.config_rejected,
            epoch: self.state.epoch,
            ready: true,
            ..View::default()
        };
        View { adjustments: self.state.continuity.adjust(&view, now, config.metrics.warmup.get()), ..view }
    }

    fn input_health(&self) -> Vec<InputHealth> {
        let without_lines = |name: &str, up| InputHealth { name: name.to_owned(), up, ..InputHealth::default() };
        let api = self.setup.config.inputs.kubernetes.as_ref().and(self.state.pods.api_is_up);
        let mut inputs = self.state.tailer.health();
        inputs.extend(api.map(|up| without_lines("kubernetes-api", up)));
        inputs.extend(self.polled_up.iter().map(|(name, up)| without_lines(name, *up)));
        inputs.push(InputHealth { lines: self.state.posts.lines, ..without_lines("http", true) });
        inputs
    }
}
