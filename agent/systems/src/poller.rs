//! The poller of one entry of the config, whatever its system.

use std::collections::BTreeSet;

use async_trait::async_trait;
use lagline_core::{Problem, System};
use tokio::time::MissedTickBehavior;

use super::PolledStates;
use crate::polling::{
    FailureLog, Outlet, PollError, PolledSystem, Schedule, StateJob, StateOwner, SystemStates, failure_of,
};
use crate::util::clock;

type Owner<'a> = dyn StateOwner<PolledStates> + 'a;
type Locate<T> = fn(&mut PolledStates) -> &mut SystemStates<T>;

pub struct Poller {
    pub system: System,
    pub schedule: Schedule,
    inner: Box<dyn AnyPoller>,
}

impl Poller {
    pub(super) fn open<S: PolledSystem>(config: &S::Config, locate: Locate<S::State>) -> anyhow::Result<Poller> {
        let (poller, schedule) = S::open(config)?;
        Ok(Poller { system: S::SYSTEM, schedule, inner: Box::new(TypedPoller { poller, locate }) })
    }

    pub async fn read_saved(&mut self, owner: &mut Owner<'_>) -> anyhow::Result<()> {
        self.inner.poll(owner, &self.schedule, false).await
    }

    /// Polls for ever. After each poll, `report` is told why it failed, if it did.
    pub async fn watch<Done: Future>(
        mut self,
        mut owner: impl StateOwner<PolledStates>,
        report: impl Fn(Option<String>) -> Done,
    ) {
        let mut failures = FailureLog::new(self.schedule.input.clone());
        let mut ticks = tokio::time::interval(self.schedule.interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let outcome = self.inner.poll(&mut owner, &self.schedule, true).await;
            failures.note(&outcome);
            report(outcome.err().map(|error| PollError::of(&error).reason())).await;
        }
    }
}

#[async_trait]
trait AnyPoller: Send {
    async fn poll(&mut self, owner: &mut Owner<'_>, schedule: &Schedule, is_live: bool) -> anyhow::Result<()>;
}

struct TypedPoller<S: PolledSystem> {
    poller: S,
    locate: Locate<S::State>,
}

#[async_trait]
impl<S: PolledSystem> AnyPoller for TypedPoller<S> {
    async fn poll(&mut self, owner: &mut Owner<'_>, schedule: &Schedule, is_live: bool) -> anyhow::Result<()> {
        let owner = &mut OwnerOfSystem { owner, locate: self.locate };
        let began = clock::now();
        let mut outlet = Outlet { owner, system: S::SYSTEM, schedule, is_live, began, left_out: BTreeSet::new() };
        let outcome = match self.poller.poll(&mut outlet).await {
            Err(error) if error.downcast_ref() != Some(&Problem::Ignored) => Err(error),
            _ => outlet.check_room(),
        };
        if let Err(error) = &outcome {
            let failure = failure_of(error, S::SIDE, &schedule.input);
            let pipeline = schedule.pipeline.clone();
            let noted = outlet.with_states(move |states| {
                pipeline.iter().for_each(|pipeline| states.fail(pipeline));
                states.blame(&failure);
            });
            noted.await?;
        }
        outcome
    }
}

/// Lets a poller reach the states of its own system, and no others.
struct OwnerOfSystem<'a, 'o, T> {
    owner: &'a mut Owner<'o>,
    locate: Locate<T>,
}

#[async_trait]
impl<T: 'static> StateOwner<SystemStates<T>> for OwnerOfSystem<'_, '_, T> {
    async fn run(&mut self, job: StateJob<SystemStates<T>>) -> anyhow::Result<()> {
        let locate = self.locate;
        self.owner.run(Box::new(move |all, tracker| job(locate(all), tracker))).await
    }
}
