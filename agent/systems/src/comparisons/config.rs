//! An entry of `inputs.comparisons`.

use std::fmt;
use std::path::PathBuf;

use lagline_core::PipelineId;
use schemars::JsonSchema;
use serde::Deserialize;
use strum::VariantNames;

use crate::util::scalar::{Glob, Interval, Parsed, Scalar, Secret, not_one_of};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ComparisonInput {
    /// The pipeline's name. Give it the name that its log, its slot or its group has, so that all describe one pipeline.
    pub pipeline: Parsed<PipelineId>,
    pub source: EndUri,
    pub destination: EndUri,
    pub heartbeat: Option<Heartbeat>,
    /// The first rule that matches a table applies. Without rules, every table is compared.
    #[serde(default)]
    pub tables: Vec<TableRule>,
    /// The time between the starts of a table's passes. One that did not match is tried again sooner.
    #[serde(default = "every")]
    #[schemars(extend("shortest" = "100ms"))]
    pub every: Parsed<Interval>,
    /// What [proves that a row has had its time to arrive](../operating/comparing.md#fences).
    #[serde(default)]
    pub fence: Parsed<FenceChoice>,
    /// Where there is no fence, a row is overdue once it has differed for this long. By default 15m, and 10s for `lagline verify`.
    pub overdue_after: Option<Parsed<Interval>>,
    /// The share of each server's time that reading may take, from 1 to 100.
    #[serde(default = "percent_of_time")]
    pub percent_of_time: u32,
    /// The time between samples of the heartbeat and the watermarks, which is the resolution of their lag.
    #[serde(default = "Interval::five_seconds")]
    #[schemars(extend("shortest" = "100ms"))]
    pub interval: Parsed<Interval>,
    /// The longest that one statement may take.
    #[serde(default = "timeout")]
    #[schemars(extend("shortest" = "100ms"))]
    pub timeout: Parsed<Interval>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("exactlyOne" = ["uri", "uri_file"]))]
pub struct EndUri {
    /// The [URI of a database](../operating/comparing.md#the-two-ends).
    pub uri: Option<Parsed<Secret>>,
    /// A file that holds the URI.
    #[schemars(extend("format" = "file"))]
    pub uri_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Heartbeat {
    /// A table of the source that your own job updates every few seconds, and that the pipeline carries.
    pub table: String,
    /// Its counter or its timestamp.
    pub column: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TableRule {
    /// The source's tables, by `SCHEMA.TABLE` or by their names alone.
    #[serde(rename = "match")]
    pub tables: Parsed<Glob>,
    /// Their names at the destination, such as `analytics.{table}`. `{schema}` is the source's schema.
    pub into: Option<String>,
    /// The columns that identify a row, in place of the primary key. They need an index at both ends.
    #[serde(default)]
    pub key: Vec<String>,
    /// A condition in the source's SQL, for a pipeline that carries only some rows.
    #[serde(rename = "where")]
    pub source_where: Option<String>,
    /// A condition in the destination's SQL, such as one that leaves out rows that are marked as deleted.
    pub destination_where: Option<String>,
    /// Columns that are not compared.
    #[serde(default)]
    pub ignore_columns: Vec<Parsed<Glob>>,
    /// A column that changes at each write of a row, for [engines that keep no version](../operating/comparing.md#versions).
    pub version: Option<String>,
    /// A timestamp or a number that rises with each write, by which the table's lag is sampled.
    pub watermark: Option<String>,
    /// Whether the rows are compared. Turn it off for a lag alone, or to leave tables out.
    #[serde(default = "yes")]
    pub rows: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum FenceChoice {
    #[default]
    Auto,
    /// Whatever `lagline wait` would believe.
    Pipeline,
    /// Nothing is written, and nothing is on its way.
    AtRest,
    None,
}

impl ComparisonInput {
    /// With every default.
    pub fn between(pipeline: PipelineId, source: Secret, destination: Secret) -> ComparisonInput {
        let end = |uri| EndUri { uri: Some(Parsed(uri)), uri_file: None };
        ComparisonInput {
            pipeline: Parsed(pipeline),
            source: end(source),
            destination: end(destination),
            heartbeat: None,
            tables: Vec::new(),
            every: every(),
            fence: Parsed::default(),
            overdue_after: None,
            percent_of_time: percent_of_time(),
            interval: Interval::five_seconds(),
            timeout: timeout(),
        }
    }
}

impl TableRule {
    pub fn new(tables: Parsed<Glob>) -> TableRule {
        TableRule {
            tables,
            into: None,
            key: Vec::new(),
            source_where: None,
            destination_where: None,
            ignore_columns: Vec::new(),
            version: None,
            watermark: None,
            rows: true,
        }
    }
}

impl Scalar for FenceChoice {
    const FORMAT: &str = "fence";
    const WORDS: &[&str] = FenceChoice::VARIANTS;

    fn parse(text: &str) -> Result<FenceChoice, String> {
        text.parse().map_err(|_| not_one_of(text, FenceChoice::VARIANTS))
    }
}

impl fmt::Display for FenceChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.into())
    }
}

fn every() -> Parsed<Interval> {
    Interval::seconds(3600)
}

fn timeout() -> Parsed<Interval> {
    Interval::seconds(10)
}

fn percent_of_time() -> u32 {
    5
}

fn yes() -> bool {
    true
}
