//! The `inputs` section.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lagline_core::{Format, PipelineId};
use lagline_systems::PolledConfigs;
use lagline_systems::util::scalar::{Endpoint, Glob, Parsed, Secret};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Inputs {
    /// Logs to follow. A file that several entries match belongs to the first.
    pub files: Vec<FileInput>,
    pub kubernetes: Option<KubernetesInput>,
    #[serde(flatten)]
    pub polled: PolledConfigs,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["node"]))]
pub struct KubernetesInput {
    /// The node whose pods are watched, usually as `${NODE_NAME}`.
    pub node: String,
    /// Where the kubelet keeps their logs.
    pub logs: PathBuf,
    /// Whether the pods of PowerSync, Airbyte and Kafka Connect are selected without being annotated.
    pub builtin: bool,
    /// Further pods to select. The first rule that matches decides.
    pub rules: Vec<PodRule>,
    /// Pipeline names by Airbyte connection id.
    pub aliases: BTreeMap<String, String>,
    /// An agent that polls Airbyte's API. Syncs then take their names from it, and only it counts their records and runs.
    pub airbyte_agent: Option<Parsed<Endpoint>>,
    /// A token of that agent.
    pub airbyte_agent_token: Option<Parsed<Secret>>,
    /// A file that holds the token.
    #[schemars(extend("format" = "file"))]
    pub airbyte_agent_token_file: Option<PathBuf>,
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
            airbyte_agent: None,
            airbyte_agent_token: None,
            airbyte_agent_token_file: None,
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
