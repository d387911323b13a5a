//! Rules that say by name what to watch, and as which pipeline.

use lagline_core::PipelineId;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::util::scalar::{Glob, Parsed};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NameRule {
    /// A name, or a glob.
    #[serde(rename = "match")]
    pub name: Parsed<Glob>,
    /// The pipeline that the matches belong to. It is in trouble while nothing matches. By default, each is a pipeline named after it.
    pub pipeline: Option<Parsed<PipelineId>>,
}

impl NameRule {
    /// The pipeline that it promises, even while nothing matches it.
    pub fn promise(&self) -> Option<PipelineId> {
        self.pipeline.as_deref().cloned().or_else(|| self.name.as_str().parse().ok().filter(|_| self.name.is_literal()))
    }

    /// The pipeline of one of its matches.
    pub fn pipeline_of(&self, name: &str) -> Option<PipelineId> {
        self.promise().or_else(|| name.parse().ok())
    }
}

/// The promised pipeline and the pattern of each rule that matches none of `names`.
pub fn unmatched<'r, 'n>(
    rules: &'r [NameRule],
    names: impl Iterator<Item = &'n str> + Clone,
) -> Vec<(PipelineId, &'r str)> {
    let without_match = rules.iter().filter(|rule| !names.clone().any(|name| rule.name.matches(name)));
    without_match.filter_map(|rule| Some((rule.promise()?, rule.name.as_str()))).collect()
}
