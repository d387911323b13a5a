//! An entry of `inputs.postgres`.

use std::path::PathBuf;

use lagline_core::PipelineId;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::polling::NameRule;
use crate::util::scalar::{Interval, Parsed, Secret};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("exactlyOne" = ["dsn", "dsn_file"]))]
pub struct PostgresInput {
    /// A connection string, as a URL or as `key=value` pairs.
    pub dsn: Option<Parsed<Secret>>,
    /// A file that holds the connection string.
    #[schemars(extend("format" = "file"))]
    pub dsn_file: Option<PathBuf>,
    /// The time between polls, which is the resolution of the lag.
    #[schemars(extend("shortest" = "100ms"))]
    pub interval: Parsed<Interval>,
    /// The longest that a poll may take, connecting included.
    #[schemars(extend("shortest" = "100ms"))]
    pub timeout: Parsed<Interval>,
    /// Which slots to watch. The first rule that matches decides. With no rules of any kind, each slot, standby and subscription is a pipeline of its name.
    pub slots: Vec<NameRule>,
    /// Which of this server's [standbys](../systems/postgres.md#standbys) to watch.
    pub standbys: Vec<NameRule>,
    /// Which of this server's [subscriptions](../systems/postgres.md#subscriptions) to watch.
    pub subscriptions: Vec<NameRule>,
}

impl Default for PostgresInput {
    fn default() -> PostgresInput {
        PostgresInput {
            dsn: None,
            dsn_file: None,
            interval: Interval::seconds(5),
            timeout: Interval::seconds(5),
            slots: Vec::new(),
            standbys: Vec::new(),
            subscriptions: Vec::new(),
        }
    }
}

impl PostgresInput {
    pub fn has_rules(&self) -> bool {
        !(self.slots.is_empty() && self.standbys.is_empty() && self.subscriptions.is_empty())
    }

    /// Whether a rule has it as its `pipeline`.
    pub fn gives_pipeline(&self, pipeline: &PipelineId) -> bool {
        let mut rules = self.slots.iter().chain(&self.standbys).chain(&self.subscriptions);
        rules.any(|rule| rule.pipeline.as_deref() == Some(pipeline))
    }

    pub fn dsn(&self) -> anyhow::Result<Secret> {
        Secret::required("dsn", &self.dsn, &self.dsn_file)
    }
}
