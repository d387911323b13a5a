//! An entry of `inputs.bytewax`.

use std::path::PathBuf;

use lagline_core::PipelineId;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::util::scalar::{Endpoint, Glob, Interval, Parsed};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["path"]))]
pub struct BytewaxInput {
    /// The folder that holds all `part-N.sqlite3` files. It may be mounted read-only.
    pub path: PathBuf,
    /// By default `bytewax-` and the folder's name.
    pub pipeline: Option<Parsed<PipelineId>>,
    /// The API of each of the flow's processes, such as `http://flow:3030`, for records and timings.
    pub metrics: Vec<Parsed<Endpoint>>,
    /// The steps whose positions are listed, as globs. By default all sources and sinks.
    pub steps: Vec<Parsed<Glob>>,
    /// The time between polls.
    #[schemars(extend("shortest" = "100ms"))]
    pub interval: Parsed<Interval>,
    /// The longest that reading the folder, or one scrape, may take.
    #[schemars(extend("shortest" = "100ms"))]
    pub timeout: Parsed<Interval>,
}

impl Default for BytewaxInput {
    fn default() -> BytewaxInput {
        BytewaxInput {
            path: PathBuf::new(),
            pipeline: None,
            metrics: Vec::new(),
            steps: Glob::everything(),
            interval: Interval::seconds(5),
            timeout: Interval::seconds(10),
        }
    }
}
