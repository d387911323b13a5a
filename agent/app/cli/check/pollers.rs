//! Polls each polled input once, side by side, into a state that is then thrown away.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use futures_util::future::join_all;
use lagline_core::view::PipelineView;
use lagline_core::{Finding, PipelineId, Settings, Tracker};
use lagline_systems::polling::{Fate, PollError, Seen, StateJob, StateOwner};
use lagline_systems::show::Show;
use lagline_systems::util::clock;
use lagline_systems::{Details, PollResult, PolledStates, Poller};

use super::trial::Trial;
use crate::config::Config;

/// All pollers share one, since their pipelines' names and limits depend on each other.
#[derive(Clone)]
struct Scratch(Arc<Mutex<(PolledStates, Tracker)>>);

#[async_trait]
impl StateOwner<PolledStates> for Scratch {
    async fn run(&mut self, job: StateJob<PolledStates>) -> anyhow::Result<()> {
        let (states, tracker) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        job(states, tracker);
        Ok(())
    }
}

pub async fn try_all(mut pollers: Vec<Poller>, config: &Config) -> Vec<Trial> {
    let (settings, expected) = (Settings { limits: config.limits.into(), ..Settings::default() }, config.clone());
    let mut tracker = Tracker::new(settings).expecting(move |id| expected.expectations(id));
    tracker.ignored = config.ignore_rules();
    let scratch = Scratch(Arc::new(Mutex::new((PolledStates::default(), tracker))));
    let results = join_all(pollers.iter_mut().map(async |poller| poller.check(&mut scratch.clone()).await)).await;

    let (states, tracker) = &mut *scratch.0.lock().unwrap_or_else(PoisonError::into_inner);
    let details = states.assess(tracker, Some(clock::now()), &|id| config.expectations(id));
    tracker.tick(clock::now(), |id| config.expectations(id));
    let views: BTreeMap<String, PipelineView> = tracker.views().into_iter().map(|it| (it.full_name(), it)).collect();
    let mut told = BTreeSet::new();
    let trial = |(poller, result): (&Poller, PollResult)| {
        let pipelines = states.pipelines(poller.system, &poller.schedule.key);
        let (has_worked, knows_rights) = (result.outcome.is_ok(), !result.survey.lacks.is_empty());
        let mut trial = trial_of(&poller.schedule.input, result, &pipelines, &details);
        let own = pipelines.iter().filter(|_| has_worked).filter_map(|pipeline| views.get(pipeline.as_str()));
        for Finding { code, subject, message } in own.flat_map(|view| &view.findings) {
            // Two inputs can share a pipeline, and a finding about a server is in each of its pipelines.
            let is_of_other =
                pollers.iter().any(|it| it.schedule.input == *subject) && poller.schedule.input != *subject;
            if is_of_other || !told.insert((code, subject, message)) {
                continue;
            }
            match code.as_str() {
                "missing_privilege" if knows_rights => {}
                "missing_privilege" => trial.faults.push(format!("{subject}: {message}")),
                _ => trial.notes.push(format!("{subject}: {message}")),
            }
        }
        trial
    };
    pollers.iter().zip(results).map(trial).collect()
}

fn trial_of(
    input: &str,
    PollResult { outcome, survey }: PollResult,
    pipelines: &[&PipelineId],
    details: &BTreeMap<PipelineId, Details>,
) -> Trial {
    let mut trial = Trial::new(input.to_owned());
    trial.faults.extend(outcome.as_ref().err().map(PollError::in_full));
    trial.pipelines.extend(pipelines.iter().map(ToString::to_string));
    let named: BTreeSet<&PipelineId> = survey.seen.iter().filter_map(|seen| seen.fate.pipeline()).collect();
    for pipeline in pipelines.iter().filter(|pipeline| outcome.is_ok() && !named.contains(*pipeline)) {
        let (kind, id) = details.get(*pipeline).and_then(Show::source_id).unzip();
        let source = kind.zip(id).map_or("pipeline".to_owned(), |(kind, id)| format!("{kind} {id} as"));
        trial.watched.push(format!("{source} {pipeline}"));
    }
    for Seen { kind, name, fate } in &survey.seen {
        match fate {
            Fate::Watched(pipeline) => trial.watched.push(format!("{kind} {name} as {pipeline}")),
            Fate::Failing(_, why) => {
                let fault = format!("{kind} {name}: {why}");
                // The poll may have failed for this very reason.
                let is_told = trial.faults.first().is_some_and(|first| first.contains(&fault));
                trial.faults.extend((!is_told).then_some(fault));
            }
            Fate::Ignored(pipeline) => {
                trial.left_out.push(format!("{kind} {name}: the config ignores {pipeline}"));
                trial.pipelines.insert(pipeline.to_string());
            }
            Fate::LeftOut(why) => trial.left_out.push(format!("{kind} {name}: {why}")),
        }
    }
    (trial.lacks, trial.unlisted) = (survey.lacks, survey.unlisted);
    if trial.watched.is_empty() && trial.faults.is_empty() {
        trial.notes.push("it has nothing to watch yet".to_owned());
    }
    trial
}
