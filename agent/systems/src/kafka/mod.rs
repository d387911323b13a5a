//! Kafka consumer groups, judged by their offsets and by the age of the oldest record that they owe.

mod assignments;
mod backlog;
mod bisection;
mod client;
mod config;
mod offsets;
mod oldest_record;
mod poll;
mod sample;
mod show;
mod state;
mod survey;
#[cfg(test)]
mod tests;
pub mod wire;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use lagline_core::{Assessment, ErrorClass, Expectations, Freshness, PipelineId, PollFailure, Side, System, Threshold};

pub use self::config::KafkaInput;
use self::poll::{ClusterPoll, ClusterPoller};
use self::sample::GroupSample;
pub use self::show::KafkaDetail;
pub use self::state::Groups;
use self::survey::Right;
use crate::polling::{NameRule, Outlet, PollError, PolledSystem, Schedule, Survey, unmatched};
use crate::util::clock;

pub struct Kafka {
    input: Arc<KafkaInput>,
    rules: Vec<NameRule>,
    /// The pipeline that lists the groups which no rule names.
    listing: PipelineId,
    poller: ClusterPoller,
    refused: BTreeSet<Right>,
}

impl PolledSystem for Kafka {
    const SYSTEM: System = System::named("kafka");
    const SIDE: Side = Side::Source;
    const THRESHOLDS: &[Threshold] = state::THRESHOLDS;

    type Config = KafkaInput;
    type State = Groups;
    type Detail = KafkaDetail;

    fn open(input: &KafkaInput) -> anyhow::Result<(Kafka, Schedule)> {
        let first = input.brokers.first().context("`brokers` is empty")?;
        let cluster = format!("kafka:{}", first.0);
        let schedule = Schedule::of_server(cluster.clone(), input.interval.get(), input.timeout.get(), input.files());
        let input = Arc::new(input.clone());
        let kafka = Kafka {
            rules: input.groups.iter().map(|rule| rule.naming()).collect(),
            listing: cluster.parse().map_err(anyhow::Error::msg)?,
            poller: ClusterPoller::new(input.clone())?,
            input,
            refused: BTreeSet::new(),
        };
        Ok((kafka, schedule))
    }

    async fn poll(&mut self, out: &mut Outlet<'_, Groups>) -> anyhow::Result<()> {
        let now = clock::now();
        let known = out.with_states(move |states| {
            let all = states.pipelines().filter_map(|pipeline| states.get(pipeline));
            all.flat_map(|groups| groups.judged(now)).collect()
        });
        let known = known.await?;
        let found = match self.poller.poll(known, out.schedule).await {
            Ok(found) => found,
            Err(error) => {
                let promised: Vec<PipelineId> = self.rules.iter().filter_map(NameRule::promise).collect();
                out.with_states(move |states| states.fail_all(promised)).await?;
                return Err(error.into());
            }
        };
        let (at, gap) = (found.at, found.gap.clone());
        let shares = self.share_out(found, &out.schedule.input);
        let judged = shares.iter().filter(|(pipeline, _)| **pipeline != self.listing).flat_map(|(_, groups)| groups);
        let mut failures = judged.filter_map(|group| Some((&group.name, group.failure.as_ref()?)));
        // Its name is for the log, since the groups of one cluster can belong to several namespaces.
        let failure = failures.next().map(|(group, PollFailure { cause, message })| {
            let error = PollError::new(cause.class, "one of its groups cannot be polled");
            anyhow!("group {group}: {message}").context(PollError { code: cause.code.clone(), ..error })
        });
        // Groups that a broker could not list may be ones that should be judged.
        let gap = gap.filter(|_| self.rules.iter().any(|rule| !rule.name.is_literal()));
        let failure = failure.or(gap.map(|gap| PollError::new(gap.cause.class, gap.message).into()));
        out.survey = survey::of(&shares, &self.listing);
        self.refused = survey::refused(&shares, &self.listing);

        let listing = self.listing.clone();
        out.with_states(move |states| {
            states.replace_all(shares, |pipeline, groups, samples, update| {
                groups.observe(samples, *pipeline == listing, at, update)
            })
        })
        .await?;
        failure.map_or(Ok(()), Err)
    }

    async fn ask_rights(&mut self, _: Option<&PollError>, survey: &mut Survey) {
        self.refused.iter().for_each(|right| right.note(&self.input, survey));
    }

    fn assess(groups: &Groups, at: Freshness, expected: &Expectations, detail: &mut KafkaDetail) -> Assessment {
        detail.add(groups.views(at));
        groups.assess(at, expected)
    }
}

impl Kafka {
    fn share_out(
        &self,
        ClusterPoll { groups, gap, .. }: ClusterPoll,
        cluster: &str,
    ) -> BTreeMap<PipelineId, Vec<GroupSample>> {
        let mut shares: BTreeMap<PipelineId, Vec<GroupSample>> = BTreeMap::new();
        for (pipeline, pattern) in unmatched(&self.rules, groups.iter().map(|group| group.name.as_str())) {
            let failure = Some(gap.clone().unwrap_or_else(|| no_match(cluster)));
            shares.entry(pipeline).or_default().push(GroupSample {
                name: pattern.to_owned(),
                failure,
                ..GroupSample::default()
            });
        }
        for group in groups {
            let rule = self.input.rule_for(&group.name);
            let pipeline = rule.and_then(|rule| rule.naming().pipeline_of(&group.name).or_else(|| fitted(&group.name)));
            shares.entry(pipeline.unwrap_or_else(|| self.listing.clone())).or_default().push(group);
        }
        shares
    }
}

/// A group can have a name that a pipeline cannot, and must be judged all the same.
fn fitted(group: &str) -> Option<PipelineId> {
    group[..group.floor_char_boundary(200)].replace('/', "-").parse().ok()
}

fn no_match(cluster: &str) -> PollFailure {
    let message = "no group with offsets matches, or lagline lacks the Describe right on it";
    PollError::new(ErrorClass::Missing, message).with_code("no_offsets").into_failure(Side::Source, cluster)
}
