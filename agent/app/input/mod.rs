//! Where bytes and events come from.

pub mod files;
pub mod kubernetes;
pub mod otlp;
pub mod polled;
pub mod posts;
pub mod saved;

use std::collections::BTreeSet;

use lagline_core::PipelineId;
use lagline_core::view::LineCounts;

/// How one configured input is doing.
#[derive(Clone, Debug, Default)]
pub struct InputHealth {
    pub name: String,
    pub up: bool,
    /// Why it is down. It quotes no server and names no file or pod, so any of `namespaces` may be told.
    pub reason: Option<String>,
    /// Those whose pipelines depend on it.
    pub namespaces: BTreeSet<String>,
    pub lines: LineCounts,
    /// Times that input was lost for good.
    pub gaps: u64,
}

impl InputHealth {
    pub fn new(name: &str, failure: Option<&str>) -> InputHealth {
        let reason = failure.map(str::to_owned);
        InputHealth { name: name.to_owned(), up: failure.is_none(), reason, ..InputHealth::default() }
    }
}

/// A file, a pod or a polled object that the agent found, and what it did about it.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Discovery {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
    pub read: bool,
    /// It should be read, and cannot be.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failing: bool,
    pub pipelines: Vec<String>,
    pub reason: String,
    /// In a cluster, the agent that found it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
}

impl Discovery {
    pub fn is_within(&self, namespace: Option<&str>) -> bool {
        namespace.is_none() || self.namespace.as_deref() == namespace
    }

    pub fn forwarded(log: &otlp::ForwardedLog) -> Discovery {
        let pipelines: Vec<String> = log.source.pipelines().map(PipelineId::to_string).collect();
        let reason = match (log.was_disordered, pipelines.is_empty()) {
            (true, _) => "its records came out of order or may have come twice, so its counts are not exact",
            (false, true) => "it is sent by OTLP, and has held nothing that lagline knows",
            (false, false) => "it is sent by OTLP",
        };
        Discovery {
            kind: "otlp".to_owned(),
            name: log.name.clone(),
            namespace: log.source.naming.namespace.clone(),
            read: true,
            pipelines,
            reason: reason.to_owned(),
            ..Discovery::default()
        }
    }

    pub fn polled((kind, id): (&str, &str), pipeline: &PipelineId) -> Discovery {
        Discovery {
            kind: kind.to_owned(),
            name: id.to_owned(),
            namespace: pipeline.namespace().map(str::to_owned),
            read: true,
            pipelines: vec![pipeline.to_string()],
            reason: "its server lists it".to_owned(),
            ..Discovery::default()
        }
    }
}
