//! What every poller shares: its rhythm, its complaints, and where its observations go.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use lagline_core::polled::hudi::Wanted;
use lagline_core::polled::{Moment, Observation};
use lagline_core::{PipelineId, System};
use tokio::time::{Interval, MissedTickBehavior};

use crate::util::clock;
use crate::util::terminal::plain;

/// A poll is believed for this many intervals, and the timeout.
pub const POLLS_BELIEVED: u32 = 2;

/// Takes observations: the engine, or `analyze`.
#[async_trait]
pub trait Observer: Send {
    /// For a Hudi timeline, returns the files that are still to be read.
    async fn observe(
        &mut self,
        pipeline: &PipelineId,
        observation: Observation,
        at: Moment,
    ) -> anyhow::Result<Vec<Wanted>>;

    async fn note_health(&mut self, _input: &str, _up: bool) {}
}

/// One thing that is polled.
#[async_trait]
pub trait Watched: Send {
    fn plan(&self) -> &Schedule;

    async fn poll(&mut self, outlet: &mut Outlet<'_>) -> anyhow::Result<()>;
}

#[derive(Clone, Debug)]
pub struct Schedule {
    /// Names it in the log, and in `input_up`.
    pub input: String,
    pub system: System,
    pub pipeline: PipelineId,
    pub interval: Duration,
    pub timeout: Duration,
}

/// Stamps observations with their time on their way to an observer.
pub struct Outlet<'a> {
    pub observer: &'a mut dyn Observer,
    /// `None` for saved input.
    pub valid_for: Option<Duration>,
}

impl Outlet<'_> {
    pub async fn send(&mut self, pipeline: &PipelineId, observation: Observation) -> anyhow::Result<Vec<Wanted>> {
        let at = self.valid_for.map_or(Moment::Saved, |valid_for| Moment::Live { now: clock::now(), valid_for });
        self.observer.observe(pipeline, observation, at).await
    }
}

/// Polls for ever.
pub async fn watch(mut watched: Box<dyn Watched>, mut observer: impl Observer) {
    let Schedule { input, system, pipeline, interval, timeout } = watched.plan().clone();
    let (mut ticks, mut complaints) = (ticks(interval), Complaints::new(input.clone()));
    let mut outlet = Outlet { observer: &mut observer, valid_for: Some(interval * POLLS_BELIEVED + timeout) };
    loop {
        ticks.tick().await;
        let outcome = watched.poll(&mut outlet).await;
        complaints.note(&outcome);
        if outcome.is_err() {
            // If even this is refused, there is no pipeline to tell.
            let _ = outlet.send(&pipeline, Observation::Failed(system)).await;
        }
        outlet.observer.note_health(&input, outcome.is_ok()).await;
    }
}

pub fn ticks(interval: Duration) -> Interval {
    let mut ticks = tokio::time::interval(interval);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

/// Logs a failure once, however long it lasts.
pub struct Complaints {
    input: String,
    last_failure: Option<String>,
}

impl Complaints {
    pub fn new(input: String) -> Complaints {
        Complaints { input, last_failure: None }
    }

    pub fn note<T>(&mut self, outcome: &anyhow::Result<T>) {
        let failure = outcome.as_ref().err().map(|error| format!("{error:#}"));
        match &failure {
            _ if failure == self.last_failure => {}
            Some(cause) => tracing::warn!("cannot poll {}: {}", plain(&self.input), plain(cause)),
            None => tracing::info!("{} can be polled again", plain(&self.input)),
        }
        self.last_failure = failure;
    }
}

pub async fn within<T>(timeout: Duration, work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::time::timeout(timeout, work).await.context("no answer within the timeout")?
}

/// Runs a poller's blocking work on a thread of its own. A mount that hangs then costs one thread, and none of those
/// that scrapes need.
#[derive(Default)]
pub struct Errand(Arc<()>);

impl Errand {
    pub async fn run<T: Send + 'static>(
        &self,
        timeout: Duration,
        work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        ensure!(Arc::strong_count(&self.0) == 1, "an earlier read has still not returned");
        let (running, (answer, answered)) = (self.0.clone(), tokio::sync::oneshot::channel());
        std::thread::Builder::new().name("poller".to_owned()).spawn(move || {
            let outcome = work();
            drop(running);
            let _ = answer.send(outcome);
        })?;
        within(timeout, async { answered.await.context("the read failed unexpectedly")? }).await
    }
}
