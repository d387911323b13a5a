//! How a poller, which does I/O on a task of its own, reaches its state, which has one owner.

use std::collections::BTreeSet;

use anyhow::Context;
use async_trait::async_trait;
use lagline_core::words::counted;
use lagline_core::{ErrorClass, PipelineId, System, Time, Tracker, Update};
use tokio::sync::oneshot;

use super::states::{InputStates, PollStamp, SystemStates};
use super::{PollError, Schedule, Survey};
use crate::util::clock;

pub type StateJob<S> = Box<dyn FnOnce(&mut S, &mut Tracker) + Send>;

/// Runs jobs on the states `S` that it owns: the engine does, and so does `analyze`.
#[async_trait]
pub trait StateOwner<S>: Send {
    async fn run(&mut self, job: StateJob<S>) -> anyhow::Result<()>;
}

/// Takes what one poller found. `T` is its state of one pipeline.
pub struct Outlet<'a, T> {
    pub owner: &'a mut dyn StateOwner<SystemStates<T>>,
    pub system: System,
    pub schedule: &'a Schedule,
    /// Otherwise the input is saved, and has no present.
    pub is_live: bool,
    pub began: Time,
    /// The pipelines that there has been no room for in this poll.
    pub left_out: BTreeSet<PipelineId>,
    /// Those that the config ignores.
    pub ignored: BTreeSet<PipelineId>,
    /// A system that chooses among the things on a server notes each here.
    pub survey: Survey,
}

impl<T: Default + 'static> Outlet<'_, T> {
    /// Folds what was found into one pipeline's state, and returns the fold's answer.
    pub async fn update<R: Send + 'static>(
        &mut self,
        id: &PipelineId,
        fold: impl FnOnce(&mut T, &mut Update<'_>) -> R + Send + 'static,
    ) -> anyhow::Result<R> {
        let id = id.clone();
        Ok(self.with_states(move |states| states.update(&id, fold)).await??)
    }

    /// For a poll that concerns many pipelines. No view is published with only some of them changed.
    pub async fn with_states<R: Send + 'static>(
        &mut self,
        change: impl FnOnce(&mut InputStates<'_, T>) -> R + Send + 'static,
    ) -> anyhow::Result<R> {
        let now = self.is_live.then(clock::now);
        let stamp = PollStamp { system: self.system, now, began: self.began, valid_for: self.schedule.valid_for() };
        let (key, input) = (self.schedule.key.clone(), self.schedule.input.as_str().into());
        let (answer, answered) = oneshot::channel();
        let job = move |states: &mut SystemStates<T>, tracker: &mut Tracker| {
            let mut states = states.of_input(&key, tracker, stamp);
            let result = change(&mut states);
            states.name_input(input);
            let _ = answer.send((result, states.left_out, states.ignored));
        };
        self.owner.run(Box::new(job)).await?;
        let (result, left_out, ignored) = answered.await.context("the agent is shutting down")?;
        self.left_out.extend(left_out);
        self.ignored.extend(ignored);
        Ok(result)
    }

    /// A poll that had no room for all that it found has not worked.
    pub fn check_room(&self) -> anyhow::Result<()> {
        let Some(first) = self.left_out.first() else { return Ok(()) };
        let count = counted(self.left_out.len() as u64, "pipeline");
        let advice = "raise limits.pipelines or limits.pipelines_per_namespace";
        let error = PollError::new(ErrorClass::Exhausted, format!("there is no room for {count}; {advice}"));
        Err(anyhow::Error::from(error).context(format!("{first} is left out")))
    }
}
