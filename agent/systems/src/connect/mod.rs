//! The connectors of a Kafka Connect cluster, such as Debezium's, from its REST API and its workers' metrics.

mod bean_name;
mod bean_owners;
pub mod beans;
mod config;
mod reader;
mod rest;
mod sample;
mod scrape;
mod show;
mod sources;
mod state;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, ensure};
use futures_util::{StreamExt, stream};
use lagline_core::{Assessment, ErrorClass, Expectations, Freshness, PipelineId, Side, System, Threshold};

use self::bean_owners::{BeanOwners, note_twins};
use self::beans::Beans;
pub use self::config::ConnectInput;
use self::rest::{ListedConnector, RestApi};
use self::sample::{ConnectorSample, ConnectorTraits, Coverage};
use self::scrape::{Scrape, Scraper};
pub use self::show::ConnectDetail;
use self::sources::Sources;
use self::state::ConnectorRole;
pub use self::state::PipelineConnectors;
use crate::polling::{Fate, NameRule, Outlet, PollError, PolledSystem, Schedule, Survey, unmatched};
use crate::util::clock;

const MAX_TASKS: usize = 10_000;
/// Configs hold passwords, and rarely change. A new connector's is read at once.
const POLLS_PER_CONFIG: u64 = 30;
/// To tell an offset, the worker reads a topic to its end.
const POLLS_PER_OFFSET: u64 = 3;
const OFFSETS_AT_ONCE: usize = 4;

pub struct Connect {
    rules: Vec<NameRule>,
    namespace: Option<String>,
    api: RestApi,
    scraper: Scraper,
    sources: Sources,
    traits: BTreeMap<String, ConnectorTraits>,
    /// The connectors that lacked Debezium's beans at the last poll.
    without_reader: BTreeSet<String>,
    /// Beans that go may have been renamed by a change of config.
    has_lost_reader: bool,
    polls: u64,
}

struct Listing {
    /// The connectors that a rule matches.
    samples: Vec<ConnectorSample>,
    /// These two are of all connectors.
    workers: BTreeSet<String>,
    owners: BeanOwners,
}

impl PolledSystem for Connect {
    const SYSTEM: System = System::CONNECT;
    const SIDE: Side = Side::Process;
    const THRESHOLDS: &[Threshold] = state::THRESHOLDS;

    type Config = ConnectInput;
    type State = PipelineConnectors;
    type Detail = ConnectDetail;

    fn open(input: &ConnectInput) -> anyhow::Result<(Connect, Schedule)> {
        let server = input.url.as_deref().context("`url` is needed")?;
        let name = format!("connect:{server}");
        let uri_files = input.sources.iter().flat_map(|source| &source.uri_file);
        let files = input.password_file.iter().chain(&input.ca_file).chain(uri_files).cloned().collect();
        let mut schedule = Schedule::of_server(name, input.interval.get(), input.timeout.get(), files);
        schedule.namespace.clone_from(&input.namespace);
        let connect = Connect {
            rules: input.connectors.clone(),
            namespace: input.namespace.clone(),
            api: RestApi::new(server, input)?,
            scraper: Scraper::new(input)?,
            sources: Sources::new(&input.sources)?,
            traits: BTreeMap::new(),
            without_reader: BTreeSet::new(),
            has_lost_reader: false,
            polls: 0,
        };
        Ok((connect, schedule))
    }

    /// Metrics or a source that cannot be read fail the poll, but only once all the rest has been handed on.
    async fn poll(&mut self, out: &mut Outlet<'_, PipelineConnectors>) -> anyhow::Result<()> {
        // A head is read before the metrics, so a reader that keeps up is found at it or beyond.
        let with_config = self.has_lost_reader || self.polls.is_multiple_of(POLLS_PER_CONFIG);
        let (listed, heads_read) =
            tokio::join!(self.api.connectors(with_config), self.sources.read(out.schedule.timeout));
        let Listing { mut samples, workers, owners } = match self.complete(listed, with_config).await {
            Ok(listing) => listing,
            Err(error) => {
                let promised: Vec<PipelineId> = self.rules.iter().filter_map(|rule| self.promise(rule)).collect();
                out.with_states(move |states| states.fail_all(promised)).await?;
                return Err(error);
            }
        };
        let Scrape { beans, coverage, outcome } = self.scraper.scrape(&workers).await;
        let at = clock::now();
        for sample in &mut samples {
            add_metrics(sample, &beans, coverage, &owners);
            sample.head = self.sources.head_for(sample);
        }
        note_twins(&mut samples);
        self.note_readers(&samples);
        if self.polls.is_multiple_of(POLLS_PER_OFFSET) {
            self.add_offsets(&mut samples, out.schedule.timeout).await;
        }
        self.polls += 1;

        let remembered = out.with_states(move |states| {
            let all = states.pipelines().filter_map(|pipeline| states.get(pipeline));
            all.flat_map(|connectors| connectors.remembered(at)).map(str::to_owned).collect()
        });
        let shares = self.share_out(samples, remembered.await?);
        out.survey = self.survey(&shares);
        out.with_states(move |states| {
            states.replace_all(shares, |_, connectors, samples, update| connectors.observe(samples, at, update))
        })
        .await?;
        outcome.and(heads_read)
    }

    async fn ask_rights(&mut self, _: Option<&PollError>, survey: &mut Survey) {
        self.sources.ask_rights(survey).await;
    }

    fn assess(
        state: &PipelineConnectors,
        at: Freshness,
        expected: &Expectations,
        detail: &mut ConnectDetail,
    ) -> Assessment {
        detail.add(state.views(at));
        state.assess(
            if state.has(ConnectorRole::Source) { ConnectorRole::Source } else { ConnectorRole::Sink },
            at,
            expected,
        )
    }

    fn assess_sink(state: &PipelineConnectors, at: Freshness, expected: &Expectations) -> Option<Assessment> {
        (state.has(ConnectorRole::Source) && state.has(ConnectorRole::Sink))
            .then(|| state.assess(ConnectorRole::Sink, at, expected))
    }
}

impl Connect {
    /// Adds what is known of the connectors' configs, and asks for those that are not.
    async fn complete(
        &mut self,
        listed: anyhow::Result<BTreeMap<String, ListedConnector>>,
        with_config: bool,
    ) -> anyhow::Result<Listing> {
        let mut listed = listed?;
        if !with_config && listed.keys().any(|name| !self.traits.contains_key(name)) {
            listed = self.api.connectors(true).await?;
        }
        self.traits.retain(|name, _| listed.contains_key(name));
        let mut samples = Vec::new();
        for (name, connector) in listed {
            self.traits.extend(connector.traits().map(|traits| (name.clone(), traits)));
            let (Some(status), traits) = (connector.status, self.traits.get(&name)) else { continue };
            let traits = traits.cloned().unwrap_or_default();
            samples.push(ConnectorSample { name, status: Some(status), traits, ..ConnectorSample::default() });
        }
        let tasks = samples.iter().flat_map(ConnectorSample::tasks);
        let workers = tasks.filter_map(|task| task.worker_id.clone()).collect();
        let owners = BeanOwners::of(&samples);
        samples.retain(|sample| self.rule_for(&sample.name).is_some());
        ensure!(
            samples.iter().flat_map(ConnectorSample::units).count() <= MAX_TASKS,
            PollError::new(ErrorClass::Exhausted, format!("the rules match over {MAX_TASKS} connectors and tasks"))
        );
        Ok(Listing { samples, workers, owners })
    }

    fn note_readers(&mut self, samples: &[ConnectorSample]) {
        let lacking: BTreeSet<String> =
            samples.iter().filter(|it| it.lacks_reader()).map(|it| it.name.clone()).collect();
        self.has_lost_reader = !lacking.is_subset(&self.without_reader);
        self.without_reader = lacking;
    }

    /// They stand in for metrics that are missing, so one that cannot be had is no failure.
    async fn add_offsets(&self, samples: &mut [ConnectorSample], timeout: Duration) {
        let mut wanted: Vec<usize> = (0..samples.len()).filter(|index| samples[*index].needs_offset()).collect();
        // If the time is too short for all, it is not always the same that are left out.
        fastrand::shuffle(&mut wanted);
        let names: Vec<(usize, String)> =
            wanted.into_iter().map(|index| (index, samples[index].name.clone())).collect();
        let ask = |(index, name): (usize, String)| async move { (index, self.api.stored_offset(&name).await.ok()) };
        let replies = stream::iter(names).map(ask).buffer_unordered(OFFSETS_AT_ONCE);
        for (index, stored) in replies.take_until(tokio::time::sleep(timeout)).collect::<Vec<_>>().await {
            samples[index].stored = stored;
        }
    }

    fn share_out(
        &self,
        samples: Vec<ConnectorSample>,
        mut unlisted: BTreeSet<String>,
    ) -> BTreeMap<PipelineId, Vec<ConnectorSample>> {
        unlisted.retain(|name| !self.traits.contains_key(name) && self.rule_for(name).is_some());
        let promised = unmatched(&self.rules, self.traits.keys().chain(&unlisted).map(String::as_str));
        let missing = promised.into_iter().map(|(_, pattern)| pattern.to_owned()).chain(unlisted);
        let missing = missing.map(|name| ConnectorSample { name, ..Default::default() });
        let mut shares: BTreeMap<PipelineId, Vec<ConnectorSample>> = BTreeMap::new();
        for sample in samples.into_iter().chain(missing) {
            let own_rule = self.rules.iter().find(|rule| sample.status.is_none() && rule.name.as_str() == sample.name);
            let named = own_rule.or(self.rule_for(&sample.name)).and_then(|rule| rule.pipeline.as_deref().cloned());
            if let Some(pipeline) = named.or_else(|| self.own_pipeline(&sample.name)) {
                shares.entry(pipeline).or_default().push(sample);
            }
        }
        shares
    }

    fn survey(&self, shares: &BTreeMap<PipelineId, Vec<ConnectorSample>>) -> Survey {
        let mut survey = Survey::default();
        for (pipeline, samples) in shares {
            for sample in samples {
                let fate = match sample.status {
                    Some(_) => Fate::Watched(pipeline.clone()),
                    None => Fate::Failing(pipeline.clone(), "the cluster has no such connector".to_owned()),
                };
                survey.note("connector", &sample.name, fate);
            }
        }
        let unmatched = self.traits.keys().filter(|name| self.rule_for(name).is_none());
        unmatched.for_each(|name| survey.note("connector", name, Fate::UNMATCHED));
        survey
    }

    fn rule_for(&self, connector: &str) -> Option<&NameRule> {
        self.rules.iter().find(|rule| rule.name.matches(connector))
    }

    fn promise(&self, rule: &NameRule) -> Option<PipelineId> {
        let spelt_out = || self.own_pipeline(rule.name.as_str()).filter(|_| rule.name.is_literal());
        rule.pipeline.as_deref().cloned().or_else(spelt_out)
    }

    fn own_pipeline(&self, connector: &str) -> Option<PipelineId> {
        let prefix = self.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        format!("{prefix}{}", lagline_core::shortened(connector).replace('/', "-")).parse().ok()
    }
}

fn add_metrics(sample: &mut ConnectorSample, beans: &Beans, coverage: Coverage, owners: &BeanOwners) {
    sample.coverage = coverage;
    if let Some(own) = &sample.traits.beans {
        sample.namesake = owners.namesake(&sample.name, own);
        let values = beans.reader(&own.prefix, |tags| owners.is_owner(&sample.name, own, tags));
        sample.reader = values.sample(sample.traits.kind);
    }
    for task in sample.status.iter_mut().flat_map(|status| &mut status.tasks) {
        task.records = beans.task(&sample.name, task.id);
        task.skipped = beans.skipped(&sample.name, task.id);
    }
}
