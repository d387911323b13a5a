//! An entry of `inputs.airbyte`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::util::scalar::{Endpoint, Interval, Parsed, Secret};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["url"]))]
pub struct AirbyteInput {
    /// The Airbyte server, without `/api`.
    pub url: Option<Parsed<Endpoint>>,
    /// The id of an application whose user may read the workspaces. Leave the id and the secret out if auth is off.
    pub client_id: Option<Parsed<Secret>>,
    /// A file that holds the id.
    #[schemars(extend("format" = "file"))]
    pub client_id_file: Option<PathBuf>,
    /// That application's secret.
    pub client_secret: Option<Parsed<Secret>>,
    /// A file that holds the secret.
    #[schemars(extend("format" = "file"))]
    pub client_secret_file: Option<PathBuf>,
    /// PEM certificates to trust, besides the system's.
    #[schemars(extend("format" = "file"))]
    pub ca_file: Option<PathBuf>,
    /// The namespace of its pipelines. On Kubernetes, give the one in which its syncs run.
    #[schemars(extend("format" = "namespace"))]
    pub namespace: Option<String>,
    /// The ids of the workspaces to watch. By default all that the user may read.
    pub workspaces: Vec<String>,
    /// Pipeline names by connection id. By default a pipeline has its connection's name.
    pub aliases: BTreeMap<String, String>,
    /// The time between polls. Airbyte updates its counts every 10 seconds.
    #[schemars(extend("shortest" = "100ms"))]
    pub interval: Parsed<Interval>,
    /// The longest that one request may take.
    #[schemars(extend("shortest" = "100ms"))]
    pub timeout: Parsed<Interval>,
}

impl Default for AirbyteInput {
    fn default() -> AirbyteInput {
        AirbyteInput {
            url: None,
            client_id: None,
            client_id_file: None,
            client_secret: None,
            client_secret_file: None,
            ca_file: None,
            namespace: None,
            workspaces: Vec::new(),
            aliases: BTreeMap::new(),
            interval: Interval::seconds(10),
            timeout: Interval::seconds(20),
        }
    }
}
