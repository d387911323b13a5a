//! Does each thing for all polled systems, so that nothing outside this crate needs to know which there are.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use lagline_core::{
    Assessment, Cause, Expectations, PipelineId, SERVER_AWAY, Side, Stretch, System, Threshold, Time, Tracker,
};

use super::poller::Poller;
use super::{Details, PolledConfigs, PolledStates, SYSTEMS};
use crate::polling::{PolledSystem, SystemStates};
use crate::show::{Fact, Metric, Relation, Show, Table};

/// Where one system's parts are kept.
pub(super) struct Registration<S: PolledSystem> {
    pub configs: fn(&PolledConfigs) -> &[S::Config],
    pub states: fn(&mut PolledStates) -> &mut SystemStates<S::State>,
    pub detail: fn(&Details) -> &S::Detail,
    pub detail_mut: fn(&mut Details) -> &mut S::Detail,
}

/// What all systems make of all pipelines at one moment.
pub(super) struct Round<'a> {
    now: Option<Time>,
    expectations: &'a dyn Fn(&PipelineId) -> Expectations,
    assessments: BTreeMap<PipelineId, Vec<(System, Assessment)>>,
    details: BTreeMap<PipelineId, Details>,
}

/// A [`Registration`] without its types.
pub(super) trait AnySystem {
    fn open(&self, configs: &PolledConfigs) -> anyhow::Result<Vec<Poller>>;
    fn system(&self) -> System;
    fn saved_as(&self) -> Option<&'static str>;
    fn sees_runs(&self) -> bool;
    fn thresholds(&self) -> &'static [Threshold];
    fn open_saved(
        &self,
        path: &Path,
        configs: &PolledConfigs,
        name: Option<&PipelineId>,
    ) -> Option<anyhow::Result<Poller>>;
    fn retain(&self, states: &mut PolledStates, keep: &dyn Fn(System, &str, &PipelineId) -> bool);
    fn pipelines<'s>(&self, states: &'s mut PolledStates, key: &str) -> Vec<&'s PipelineId>;
    fn assess(&self, states: &mut PolledStates, round: &mut Round<'_>);
    fn fill(&self, details: &mut Details, from: &Details);
    fn metrics(&self) -> Vec<Metric<Details>>;
    fn relations(&self) -> Vec<Relation<Details>>;
    fn facts(&self, details: &Details) -> Vec<Fact>;
    fn tables(&self, details: &Details) -> Vec<Table>;
    fn source_id<'d>(&self, details: &'d Details) -> Option<(&'static str, &'d str)>;
}

impl<S: PolledSystem> AnySystem for Registration<S> {
    fn open(&self, configs: &PolledConfigs) -> anyhow::Result<Vec<Poller>> {
        let mut pollers: Vec<Poller> = Vec::new();
        for (index, config) in (self.configs)(configs).iter().enumerate() {
            let entry = format!("inputs.{}[{index}]", S::SYSTEM);
            let poller = Poller::open::<S>(config, self.states).with_context(|| entry.clone())?;
            let key = &poller.schedule.key;
            let is_new = pollers.iter().all(|other| other.schedule.key != *key);
            if poller.schedule.pipeline.is_some() {
                ensure!(is_new, "{entry}: another entry is polled as {key}; give each its own `pipeline`");
            }
            ensure!(is_new, "{entry}: {key} is listed twice; one entry sees all that the server holds");
            pollers.push(poller);
        }
        Ok(pollers)
    }

    fn system(&self) -> System {
        S::SYSTEM
    }

    fn saved_as(&self) -> Option<&'static str> {
        S::SAVED_AS
    }

    fn sees_runs(&self) -> bool {
        S::SEES_RUNS
    }

    fn thresholds(&self) -> &'static [Threshold] {
        S::THRESHOLDS
    }

    fn open_saved(
        &self,
        path: &Path,
        configs: &PolledConfigs,
        name: Option<&PipelineId>,
    ) -> Option<anyhow::Result<Poller>> {
        let config = S::for_saved(path, (self.configs)(configs), name)?;
        Some(Poller::open::<S>(&config, self.states))
    }

    fn retain(&self, states: &mut PolledStates, keep: &dyn Fn(System, &str, &PipelineId) -> bool) {
        (self.states)(states).retain(&|key, id| keep(S::SYSTEM, key, id));
    }

    fn pipelines<'s>(&self, states: &'s mut PolledStates, key: &str) -> Vec<&'s PipelineId> {
        (self.states)(states).pipelines(key)
    }

    fn assess(&self, states: &mut PolledStates, round: &mut Round<'_>) {
        for (id, state, freshness, failure) in (self.states)(states).iter(round.now) {
            let detail = (self.detail_mut)(round.details.entry(id.clone()).or_default());
            let so_far = round.assessments.entry(id.clone()).or_default();
            let configured = (round.expectations)(id);
            let runs = so_far.iter().find_map(|(_, assessment)| assessment.runs.as_deref());
            let expected = runs.map_or(configured, |runs| runs.added_to(configured));
            let mut assessment = S::assess(state, freshness, &expected, detail);
            if let Some(failure) = failure.filter(|_| !S::EXPLAINS_FAILURES) {
                let opinion = &mut assessment.opinion;
                let side =
                    if opinion.stretch == Stretch::AtDestination { Some(Side::Storage) } else { failure.cause.side };
                opinion.cause = Some(Cause { side, ..failure.cause.clone() });
                opinion.reason = format!("{}: {}", opinion.reason, failure.message);
            }
            let all = [assessment].into_iter().chain(S::assess_sink(state, freshness, &expected));
            so_far.extend(all.map(|assessment| (S::SYSTEM, assessment)));
        }
        for (id, input) in (self.states)(states).inputs() {
            round.details.entry(id.clone()).or_default().polled_by.push(input);
        }
    }

    fn fill(&self, details: &mut Details, from: &Details) {
        let own = (self.detail_mut)(details);
        if own.facts().is_empty() && own.tables().iter().all(|table| table.rows.is_empty()) {
            own.clone_from((self.detail)(from));
        }
    }

    fn metrics(&self) -> Vec<Metric<Details>> {
        S::Detail::metrics().into_iter().map(|metric| metric.within(self.detail)).collect()
    }

    fn relations(&self) -> Vec<Relation<Details>> {
        S::Detail::relations().into_iter().map(|relation| relation.within(self.detail)).collect()
    }

    fn facts(&self, details: &Details) -> Vec<Fact> {
        (self.detail)(details).facts()
    }

    fn tables(&self, details: &Details) -> Vec<Table> {
        (self.detail)(details).tables()
    }

    fn source_id<'d>(&self, details: &'d Details) -> Option<(&'static str, &'d str)> {
        (self.detail)(details).source_id()
    }
}

/// The folders that `analyze` can read, each as "a Foo folder, with a foo.db".
pub fn saved_kinds() -> Vec<&'static str> {
    SYSTEMS.iter().filter_map(|system| system.saved_as()).collect()
}

pub fn thresholds() -> impl Iterator<Item = &'static Threshold> {
    SYSTEMS.iter().flat_map(|system| system.thresholds()).chain([&SERVER_AWAY])
}

impl PolledConfigs {
    pub fn open(&self) -> anyhow::Result<Vec<Poller>> {
        let mut pollers = Vec::new();
        for system in SYSTEMS {
            pollers.extend(system.open(self)?);
        }
        Ok(pollers)
    }

    /// The poller of a saved folder, with the settings of the entry that has its path.
    pub fn open_saved(&self, path: &Path, name: Option<&PipelineId>) -> anyhow::Result<Poller> {
        match SYSTEMS.iter().find_map(|system| system.open_saved(path, self, name)) {
            Some(opened) => opened,
            None => bail!("this folder is neither {}; to read logs, name the files", saved_kinds().join(", nor ")),
        }
    }
}

impl PolledStates {
    /// `keep` is given the system, the key of the entry, and the pipeline.
    pub fn retain(&mut self, keep: impl Fn(System, &str, &PipelineId) -> bool) {
        SYSTEMS.iter().for_each(|system| system.retain(self, &keep));
    }

    /// Those that one entry speaks for.
    pub fn pipelines(&mut self, system: System, key: &str) -> Vec<&PipelineId> {
        SYSTEMS.iter().find(|it| it.system() == system).map(|it| it.pipelines(self, key)).unwrap_or_default()
    }

    /// Tells the tracker what the pollers make of each pipeline, and returns their parts of the report. `now` is
    /// `None` for saved input.
    pub fn assess(
        &mut self,
        tracker: &mut Tracker,
        now: Option<Time>,
        expectations: &dyn Fn(&PipelineId) -> Expectations,
    ) -> BTreeMap<PipelineId, Details> {
        let mut round = Round { now, expectations, assessments: BTreeMap::new(), details: BTreeMap::new() };
        for sees_runs in [true, false] {
            SYSTEMS.iter().filter(|it| it.sees_runs() == sees_runs).for_each(|it| it.assess(self, &mut round));
        }
        tracker.take_assessments(round.assessments);
        round.details.values_mut().for_each(Details::join);
        round.details
    }
}

impl Details {
    /// Takes from another agent's details those of the systems that these lack.
    pub fn fill(&mut self, from: &Details) {
        SYSTEMS.iter().for_each(|system| system.fill(self, from));
    }
}

impl Show for Details {
    fn metrics() -> Vec<Metric<Details>> {
        SYSTEMS.iter().flat_map(|system| system.metrics()).collect()
    }

    fn relations() -> Vec<Relation<Details>> {
        SYSTEMS.iter().flat_map(|system| system.relations()).collect()
    }

    fn facts(&self) -> Vec<Fact> {
        SYSTEMS.iter().flat_map(|system| system.facts(self)).collect()
    }

    fn tables(&self) -> Vec<Table> {
        SYSTEMS.iter().flat_map(|system| system.tables(self)).collect()
    }

    fn source_id(&self) -> Option<(&'static str, &str)> {
        SYSTEMS.iter().find_map(|system| system.source_id(self))
    }
}
