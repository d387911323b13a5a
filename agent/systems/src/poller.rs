//! The poller of one entry of the config, whatever its system.

use std::collections::BTreeSet;

use async_trait::async_trait;
use lagline_core::{ErrorClass, Problem, System};
use tokio::time::MissedTickBehavior;

use super::PolledStates;
use crate::polling::{
    FailureLog, Outlet, PollError, PolledSystem, Schedule, StateJob, StateOwner, Survey, SystemStates, failure_of,
};
use crate::util::clock;

type Owner<'a> = dyn StateOwner<PolledStates> + 'a;
type Locate<T> = fn(&mut PolledStates) -> &mut SystemStates<T>;

pub struct Poller {
    pub system: System,
    pub schedule: Schedule,
    inner: Box<dyn AnyPoller>,
}

/// What came of one poll.
pub struct PollResult {
    pub outcome: anyhow::Result<()>,
    pub survey: Survey,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Saved,
    Watch,
    Check,
}

impl Poller {
    pub(super) fn open<S: PolledSystem>(config: &S::Config, locate: Locate<S::State>) -> anyhow::Result<Poller> {
        let (poller, schedule) = S::open(config)?;
        Ok(Poller { system: S::SYSTEM, schedule, inner: Box::new(TypedPoller { poller, locate }) })
    }

    pub async fn read_saved(&mut self, owner: &mut Owner<'_>) -> anyhow::Result<()> {
        self.inner.poll(owner, &self.schedule, Purpose::Saved).await.outcome
    }

    /// Polls once, and asks which grants are missing.
    pub async fn check(&mut self, owner: &mut Owner<'_>) -> PollResult {
        self.inner.poll(owner, &self.schedule, Purpose::Check).await
    }

    /// Polls for ever, and tells `report` of each poll.
    pub async fn watch<Done: Future>(
        mut self,
        mut owner: impl StateOwner<PolledStates>,
        report: impl Fn(PollResult) -> Done,
    ) {
        let mut failures = FailureLog::new(self.schedule.input.clone());
        let mut ticks = tokio::time::interval(self.schedule.interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let result = self.inner.poll(&mut owner, &self.schedule, Purpose::Watch).await;
            failures.note(&result.outcome);
            report(result).await;
        }
    }
}

#[async_trait]
trait AnyPoller: Send {
    async fn poll(&mut self, owner: &mut Owner<'_>, schedule: &Schedule, purpose: Purpose) -> PollResult;
}

struct TypedPoller<S: PolledSystem> {
    poller: S,
    locate: Locate<S::State>,
}

#[async_trait]
impl<S: PolledSystem> AnyPoller for TypedPoller<S> {
    async fn poll(&mut self, owner: &mut Owner<'_>, schedule: &Schedule, purpose: Purpose) -> PollResult {
        let owner = &mut OwnerOfSystem { owner, locate: self.locate };
        let mut outlet = Outlet {
            owner,
            system: S::SYSTEM,
            schedule,
            is_live: purpose != Purpose::Saved,
            began: clock::now(),
            left_out: BTreeSet::new(),
            ignored: BTreeSet::new(),
            survey: Survey::default(),
        };
        let outcome = match purpose {
            Purpose::Check => self.poller.try_out(&mut outlet).await,
            Purpose::Saved | Purpose::Watch => self.poller.poll(&mut outlet).await,
        };
        let mut outcome = match outcome {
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
            outcome = noted.await.and(outcome);
        }
        let (mut survey, failure) = (outlet.survey, outcome.as_ref().err().map(PollError::of));
        survey.mark_ignored(outlet.ignored);
        let is_away =
            failure.as_ref().is_some_and(|it| matches!(it.class, ErrorClass::Unreachable | ErrorClass::Timeout));
        if purpose == Purpose::Check && !is_away {
            let asked = tokio::time::timeout(schedule.timeout, self.poller.ask_rights(failure.as_ref(), &mut survey));
            if asked.await.is_err() {
                survey.complains("it did not say in time which grants lagline has");
            }
        }
        PollResult { outcome, survey }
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
