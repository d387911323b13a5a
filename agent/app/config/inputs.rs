//! The `inputs` section.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Context;
use lagline_core::{Format, PipelineId};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{BytewaxInput, HudiInput};
use crate::util::scalar::{Glob, Interval, Parsed, Secret};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Inputs {
    /// Logs to follow. A file that several entries match belongs to the first.
    pub files: Vec<FileInput>,
    /// Servers whose logical replication slots are polled, one entry for each.
    pub postgres: Vec<PostgresInput>,
    pub kubernetes: Option<KubernetesInput>,
    /// Materialize replicas to poll, one entry for each.
    pub materialize: Vec<MaterializeInput>,
    /// Hudi tables whose timelines are polled.
    pub hudi: Vec<HudiInput>,
    /// Bytewax flows whose recovery folders are polled.
    pub bytewax: Vec<BytewaxInput>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("exactlyOne" = ["dsn", "dsn_file"]))]
pub struct MaterializeInput {
    /// The pipeline of the replica's dataflows. Each source and sink is one of its own, named `PIPELINE:SCHEMA.NAME`.
    pub pipeline: Parsed<PipelineId>,
    /// A connection string, as a URL or as `key=value` pairs. Materialize's port is 6875.
    pub dsn: Option<Parsed<Secret>>,
    /// A file that holds it.
    #[schemars(extend("format" = "file"))]
    pub dsn_file: Option<PathBuf>,
    /// The cluster to look into. By default the role's own.
    pub cluster: Option<String>,
    /// Which of its replicas, if it has several.
    pub replica: Option<String>,
    /// The sources and sinks to watch, as globs of `SCHEMA.NAME`. They belong to the region, so give `[]` in all entries but one.
    #[serde(default = "everything")]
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
        Secret::stated(&self.dsn, &self.dsn_file)?.context("`dsn` or `dsn_file` is needed")
    }
}

fn seconds<const N: u64>() -> Parsed<Interval> {
    Interval::seconds(N)
}

pub(super) fn everything() -> Vec<Parsed<Glob>> {
    "*".parse().into_iter().collect()
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["node"]))]
pub struct KubernetesInput {
    /// The node whose pods are watched, usually as `${NODE_NAME}`.
    pub node: String,
    /// Where the kubelet keeps their logs.
    pub logs: PathBuf,
    /// Whether PowerSync and Airbyte pods are selected without being annotated.
    pub builtin: bool,
    /// Further pods to select. The first rule that matches decides.
    pub rules: Vec<PodRule>,
    /// Pipeline names by Airbyte connection id.
    pub aliases: BTreeMap<String, String>,
    /// Further running pods of one namespace wait until others have ended.
    #[schemars(range(min = 1))]
    pub pods_per_namespace: usize,
}

impl Default for KubernetesInput {
    fn default() -> KubernetesInput {
        KubernetesInput {
            node: String::new(),
            logs: "/var/log/pods".into(),
            builtin: true,
            rules: Vec::new(),
            aliases: BTreeMap::new(),
            pods_per_namespace: 100,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PodRule {
    /// The namespaces that it applies to. By default all.
    pub namespace: Option<Parsed<Glob>>,
    /// Labels that a pod must have, each with a value or a glob.
    pub labels: BTreeMap<String, Parsed<Glob>>,
    /// The containers to read. By default all.
    pub container: Option<Parsed<Glob>>,
    /// What their logs hold.
    pub format: Parsed<Format>,
    /// Names the pipeline, within the pod's namespace.
    pub pipeline: Option<Parsed<PipelineId>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("exactlyOne" = ["dsn", "dsn_file"]))]
pub struct PostgresInput {
    /// A connection string, as a URL or as `key=value` pairs.
    pub dsn: Option<Parsed<Secret>>,
    /// A file that holds it.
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
    /// The pipeline of those slots, which has failed while none matches. By default each slot's name.
    pub pipeline: Option<Parsed<PipelineId>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileInput {
    /// Globs. Each new file is read from its start.
    #[schemars(length(min = 1))]
    pub paths: Vec<Parsed<Glob>>,
    /// What the files hold. Native events are understood in every format.
    #[serde(default)]
    pub format: Parsed<Format>,
    /// Names the pipeline, ahead of any name in an event.
    pub pipeline: Option<Parsed<PipelineId>>,
}
