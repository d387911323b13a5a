//! An entry of `inputs.connect`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::polling::NameRule;
use crate::util::scalar::{Endpoint, Glob, Interval, Parsed, Secret};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["url"]))]
pub struct ConnectInput {
    /// The REST API of any worker, such as `http://connect:8083`.
    pub url: Option<Parsed<Endpoint>>,
    /// Where the workers' metrics are, in Prometheus's format. A URL with `jolokia` in its path is asked as Jolokia.
    pub metrics: Vec<Parsed<Endpoint>>,
    /// Whether each of those URLs is asked of every worker that runs a task, with that worker's host in place of its own.
    pub each_worker: bool,
    /// The connectors that are watched. The first rule that matches decides. By default, all are.
    pub connectors: Vec<NameRule>,
    /// The MySQL or MariaDB servers that Debezium's connectors read, which give them a true lag. The first rule that matches decides.
    pub sources: Vec<SourceRule>,
    /// The namespace of the pipelines that are named after their connectors.
    #[schemars(extend("format" = "namespace"))]
    pub namespace: Option<String>,
    /// The user for the REST API's basic authentication.
    pub username: Option<Parsed<Secret>>,
    /// The user's password.
    pub password: Option<Parsed<Secret>>,
    /// A file that holds the password.
    #[schemars(extend("format" = "file"))]
    pub password_file: Option<PathBuf>,
    /// PEM certificates to trust besides the system's.
    #[schemars(extend("format" = "file"))]
    pub ca_file: Option<PathBuf>,
    /// The time between polls.
    #[schemars(extend("shortest" = "100ms"))]
    pub interval: Parsed<Interval>,
    /// The longest that one request may take.
    #[schemars(extend("shortest" = "100ms"))]
    pub timeout: Parsed<Interval>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("exactlyOne" = ["uri", "uri_file"]))]
pub struct SourceRule {
    /// A connector's name, or a glob. Connectors for other databases are passed over.
    #[serde(rename = "match")]
    pub name: Parsed<Glob>,
    /// A `mysql://` URI of the very server that those connectors read.
    pub uri: Option<Parsed<Secret>>,
    /// A file that holds the URI.
    #[schemars(extend("format" = "file"))]
    pub uri_file: Option<PathBuf>,
}

impl Default for ConnectInput {
    fn default() -> ConnectInput {
        ConnectInput {
            url: None,
            metrics: Vec::new(),
            each_worker: false,
            connectors: Glob::everything().into_iter().map(|name| NameRule { name, pipeline: None }).collect(),
            sources: Vec::new(),
            namespace: None,
            username: None,
            password: None,
            password_file: None,
            ca_file: None,
            interval: Interval::seconds(10),
            timeout: Interval::seconds(5),
        }
    }
}
