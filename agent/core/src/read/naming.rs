//! Whose pipeline an event is, and where it was read.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::decode::Format;
use crate::types::event::Event;
use crate::types::name::PipelineId;
use crate::types::problem::Problem;
use crate::types::time::Time;

/// How to read a log, and how to name what is in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Naming {
    pub format: Format,
    /// Comes before the name in an event.
    pub pipeline: Option<PipelineId>,
    /// Comes after the name in an event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_pipeline: Option<String>,
    /// Confines every event to this namespace.
    pub namespace: Option<String>,
    /// Joined to the system's name where nothing else names the pipeline.
    pub stem: String,
    pub workload: Option<Arc<Workload>>,
}

/// The container whose log it is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Workload {
    pub pod: String,
    pub uid: String,
    pub container: String,
    pub node: String,
    /// Another agent counts its records, runs and errors, so a sum over all agents has each of them once.
    #[serde(default)]
    pub is_counted_elsewhere: bool,
}

impl Naming {
    /// The pipeline that an event belongs to, built in `scratch` if need be.
    #[inline]
    pub(crate) fn resolve<'n>(&'n self, event: &'n Event<'_, '_>, scratch: &'n mut String) -> Result<&'n str, Problem> {
        let named = self.pipeline.as_ref().map(PipelineId::as_str).or(event.pipeline.as_deref());
        let named = named.or(self.default_pipeline.as_deref());
        scratch.clear();
        match (&self.namespace, named) {
            (None, Some(name)) => return Ok(name),
            (Some(ours), Some(name)) if name.contains('/') => {
                let inside = name.split_once('/').is_some_and(|(theirs, _)| theirs == ours);
                return if inside { Ok(name) } else { Err(Problem::ForeignNamespace) };
            }
            (Some(namespace), _) => scratch.extend([namespace, "/"]),
            (None, None) => {}
        }
        match named {
            Some(name) => scratch.push_str(name),
            None if self.stem.is_empty() => return Err(Problem::Missing("pipeline")),
            None if self.stem.starts_with(event.system.as_str()) => scratch.push_str(&self.stem),
            None => scratch.extend([event.system.as_str(), "-", &self.stem]),
        }
        Ok(scratch)
    }
}

/// Where an event was read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub offset: u64,
    pub ordinal: u64,
    /// Its own time, else its line's.
    pub time: Option<Time>,
    /// The last time that the log has stated.
    pub clock: Time,
    /// Tells apart the processes of a merged log.
    pub process: u64,
}

/// The file that a log is being read from, so that a place in it can be named.
#[derive(Clone, Debug, Default)]
pub(crate) struct CurrentFile {
    pub name: String,
    /// The log's offset at which it begins. That is before 0 for a file whose end is read first.
    pub start: i128,
}

impl CurrentFile {
    pub fn describe(&self, offset: u64, workload: Option<&Workload>) -> String {
        match workload {
            Some(Workload { pod, container, .. }) => format!("the log of pod {pod}, container {container}"),
            None if self.name.is_empty() => "posted events".to_owned(),
            None => format!("{}, byte {}", self.name, self.within(offset)),
        }
    }

    pub fn within(&self, offset: u64) -> u64 {
        (i128::from(offset) - self.start).try_into().unwrap_or(0)
    }
}
