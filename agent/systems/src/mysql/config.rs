//! An entry of `inputs.mysql`.

use std::path::PathBuf;

use anyhow::Context;
use lagline_core::PipelineId;
use schemars::JsonSchema;
use serde::Deserialize;

use super::uri::MySqlUri;
use crate::util::scalar::{Interval, Parsed, Secret};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("exactlyOne" = ["uri", "uri_file"]))]
pub struct MySqlInput {
    /// The source's [`mysql://` URI](../systems/mysql.md#connecting).
    pub uri: Option<Parsed<Secret>>,
    /// A file that holds the URI.
    #[schemars(extend("format" = "file"))]
    pub uri_file: Option<PathBuf>,
    /// The servers that follow it, directly or through one another.
    pub replicas: Vec<ReplicaInput>,
    /// The time between polls, which is the resolution of the lag.
    #[serde(default = "Interval::five_seconds")]
    #[schemars(extend("shortest" = "100ms"))]
    pub interval: Parsed<Interval>,
    /// The longest that a poll may wait for each of its two readings of a server, connecting included.
    #[serde(default = "Interval::five_seconds")]
    #[schemars(extend("shortest" = "100ms"))]
    pub timeout: Parsed<Interval>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("exactlyOne" = ["uri", "uri_file"]))]
pub struct ReplicaInput {
    /// The name of this replica's pipeline.
    pub pipeline: Parsed<PipelineId>,
    /// The replica's `mysql://` URI.
    pub uri: Option<Parsed<Secret>>,
    /// A file that holds the URI.
    #[schemars(extend("format" = "file"))]
    pub uri_file: Option<PathBuf>,
}

impl MySqlInput {
    /// The source, and then each replica.
    pub fn servers(&self) -> anyhow::Result<Vec<MySqlUri>> {
        anyhow::ensure!(!self.replicas.is_empty(), "`replicas` is empty, so there is nothing to watch");
        let mut servers = vec![stated(&self.uri, &self.uri_file)?];
        for (index, replica) in self.replicas.iter().enumerate() {
            let uri = stated(&replica.uri, &replica.uri_file).with_context(|| format!("replicas[{index}]"))?;
            let is_new = servers.iter().all(|other| other.address() != uri.address());
            anyhow::ensure!(is_new, "replicas[{index}]: {} is listed twice", uri.address());
            let is_named_anew = self.replicas[..index].iter().all(|other| other.pipeline != replica.pipeline);
            anyhow::ensure!(is_named_anew, "replicas[{index}]: give each replica its own `pipeline`");
            servers.push(uri);
        }
        Ok(servers)
    }

    pub fn files(&self) -> Vec<PathBuf> {
        self.replicas.iter().flat_map(|replica| &replica.uri_file).chain(&self.uri_file).cloned().collect()
    }
}

fn stated(uri: &Option<Parsed<Secret>>, file: &Option<PathBuf>) -> anyhow::Result<MySqlUri> {
    MySqlUri::parse(Secret::required("uri", uri, file)?.expose())
}
