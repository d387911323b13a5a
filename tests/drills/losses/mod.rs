//! Drills that lose rows while the pipeline goes on moving. Each has an agent and a Prometheus of its own.

mod databases;
mod jobs;
mod kafka;
mod run;

use std::time::Duration;

use serde::Deserialize;

use crate::drill::duration;
use crate::shared::Shared;
use crate::support::agent::Agent;
use crate::support::mysql::Flavor;
use crate::support::project_file;

/// A row of losses.yaml.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LossDrill {
    pub name: String,
    pub program: Program,
    /// They are performed in order, on the same pipeline.
    pub acts: Vec<Act>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Program {
    Subscription,
    #[serde(rename = "subscription_18")]
    Subscription18,
    Replica(Flavor),
    Group,
    Sink(crate::drill::Metrics),
    Airbyte,
    Dlt,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Act {
    /// What is done, in the words of the docs.
    pub story: String,
    /// They only set the scene, so they must leave no sign.
    #[serde(default)]
    before: Vec<Step>,
    steps: Vec<Step>,
    /// Without one, nothing is lost, and no sign may show.
    pub sign: Option<String>,
    /// How many the source and the destination have in the end.
    pub rows: [u64; 2],
    /// After these, and `lagline acknowledge`, the alert must end.
    #[serde(default)]
    repair: Vec<Step>,
    /// The seconds that the alert took in the run that the docs quote. No drill checks this.
    pub took: Option<u32>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    /// Each program says what it takes.
    Source(String),
    Destination(String),
    AwaitRows([u64; 2]),
    /// Waits until lagline says that the pipeline has failed or stalled, as somebody who is paged would.
    AwaitTrouble,
    /// An outage, or a time of health.
    Last(#[serde(deserialize_with = "duration")] Duration),
}

/// A real program between its two ends.
trait Pipeline {
    fn agent(&self) -> &Agent;
    fn at_source(&mut self, order: &str);
    fn at_destination(&mut self, order: &str);
    fn rows(&mut self) -> [u64; 2];
}

impl LossDrill {
    pub fn all() -> Vec<LossDrill> {
        let text = std::fs::read_to_string(project_file("tests/drills/losses/losses.yaml")).unwrap();
        serde_yaml::with::singleton_map_recursive::deserialize(serde_yaml::Deserializer::from_str(&text)).unwrap()
    }

    /// It panics if the drill does not go as written.
    pub fn perform(&self, shared: &Shared) {
        let mut pipeline: Box<dyn Pipeline> = match self.program {
            Program::Subscription => Box::new(databases::Subscription::start("LAGLINE_TEST_POSTGRES_BIN")),
            Program::Subscription18 => Box::new(databases::Subscription::start("LAGLINE_TEST_POSTGRES_18_BIN")),
            Program::Replica(flavor) => Box::new(databases::Replica::start(flavor)),
            Program::Group => Box::new(kafka::Group::start(&self.name, shared)),
            Program::Sink(metrics) => Box::new(kafka::Sink::start(&self.name, shared, metrics)),
            Program::Airbyte => Box::new(jobs::Airbyte::start()),
            Program::Dlt => Box::new(jobs::Dlt::start()),
        };
        run::perform(self, pipeline.as_mut());
    }
}
