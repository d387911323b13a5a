//! An entry of `inputs.materialize`.

use std::path::PathBuf;

use lagline_core::PipelineId;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::util::scalar::{Glob, Interval, Parsed, Secret};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("exactlyOne" = ["dsn", "dsn_file"]))]
pub struct MaterializeInput {
    /// The pipeline of the replica's dataflows. Each source and sink is one of its own, named `PIPELINE:SCHEMA.NAME`.
    pub pipeline: Parsed<PipelineId>,
    /// A connection string, as a URL or as `key=value` pairs. Materialize's port is 6875.
    pub dsn: Option<Parsed<Secret>>,
    /// A file that holds the connection string.
    #[schemars(extend("format" = "file"))]
    pub dsn_file: Option<PathBuf>,
    /// The cluster to look into. By default the role's own.
    pub cluster: Option<String>,
    /// Which of its replicas, if it has several.
    pub replica: Option<String>,
    /// The sources and sinks to watch, as globs of `SCHEMA.NAME`. Every replica sees the same ones, so set this to `[]` in all entries but one.
    #[serde(default = "Glob::everything")]
    pub objects: Vec<Parsed<Glob>>,
    /// The time between polls. Each poll runs on the replica that it watches.
    #[serde(default = "seconds::<30>")]
    #[schemars(extend("shortest" = "100ms"))]
    pub interval: Parsed<Interval>,
    /// The longest that the dataflows, or the sources and sinks, may take to read.
    #[serde(default = "seconds::<15>")]
    #[schemars(extend("shortest" = "100ms"))]
    pub timeout: Parsed<Interval>,
}

impl MaterializeInput {
    pub fn dsn(&self) -> anyhow::Result<Secret> {
        Secret::required("dsn", &self.dsn, &self.dsn_file)
    }
}

fn seconds<const N: u64>() -> Parsed<Interval> {
    Interval::seconds(N)
}
