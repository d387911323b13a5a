//! An entry of `inputs.postgres`.

use std::path::PathBuf;

use anyhow::Context;
use lagline_core::PipelineId;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::util::scalar::{Glob, Interval, Parsed, Secret};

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
    /// Which slots to watch. The first rule that matches decides. With no rules, each slot is a pipeline of its name.
    pub slots: Vec<SlotRule>,
}

impl Default for PostgresInput {
    fn default() -> PostgresInput {
        PostgresInput {
            dsn: None,
            dsn_file: None,
            interval: Interval::seconds(5),
            timeout: Interval::seconds(5),
            slots: Vec::new(),
        }
    }
}

impl PostgresInput {
    pub fn dsn(&self) -> anyhow::Result<Secret> {
        Secret::stated(&self.dsn, &self.dsn_file)?.context("`dsn` or `dsn_file` is needed")
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SlotRule {
    /// A slot's name, or a glob.
    #[serde(rename = "match")]
    pub slot: Parsed<Glob>,
    /// The pipeline that the matching slots belong to. It is `failed` while no slot matches. By default, each slot is a pipeline named after it.
    pub pipeline: Option<Parsed<PipelineId>>,
}
