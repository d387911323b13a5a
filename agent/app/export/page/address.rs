//! The query of the page's address, which holds all that the reader has chosen.

use std::time::Duration;

use lagline_core::Status;
use lagline_core::history::DAY;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use strum::VariantNames;

use crate::export::report::PipelineReport;

pub(super) const RANGES: [(&str, Duration); 3] =
    [("30m", Duration::from_mins(30)), ("6h", Duration::from_hours(6)), ("24h", DAY)];
/// Stands for every status from `falling_behind` to `failed`, and for the next.
pub(super) const TROUBLE: &str = "trouble";
/// Stands for a sign of loss, whatever the status.
pub(super) const SUSPECT: &str = "suspect";
pub(super) const DIFFERS: &str = "differs";
/// Stands for no namespace. No namespace can be called that.
pub(super) const NO_NAMESPACE: &str = "/";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');

#[derive(Clone, Default)]
pub struct Wanted {
    pub pipeline: Option<String>,
    pub(super) lists_incidents: bool,
    pub(super) search: Option<String>,
    pub(super) status: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) range: Option<(&'static str, Duration)>,
    /// How many rows of a long table to pass over.
    pub(super) skip: usize,
    pub(super) mistakes: Vec<String>,
}

impl Wanted {
    /// Keys that it does not know are left to whatever proxy added them.
    pub fn parse(pairs: Vec<(String, String)>) -> Wanted {
        let mut wanted = Wanted::default();
        for (key, value) in pairs.into_iter().filter(|(_, value)| !value.trim().is_empty()) {
            if let Err(expected) = wanted.take(&key, value) {
                wanted.mistakes.push(format!("“{key}” must be {expected}."));
            }
        }
        wanted
    }

    fn take(&mut self, key: &str, value: String) -> Result<(), String> {
        match key {
            "pipeline" => self.pipeline = Some(value),
            "q" => self.search = Some(value.trim().to_owned()),
            "namespace" => self.namespace = Some(value),
            "skip" => self.skip = value.parse().map_err(|_| "a whole number")?,
            "range" => self.range = Some(*RANGES.iter().find(|(name, _)| *name == value).ok_or("30m, 6h or 24h")?),
            "view" if value == "incidents" => self.lists_incidents = true,
            "view" => return Err("incidents".to_owned()),
            "status"
                if [TROUBLE, DIFFERS, SUSPECT].contains(&value.as_str())
                    || Status::VARIANTS.contains(&value.as_str()) =>
            {
                self.status = Some(value)
            }
            "status" => {
                return Err(format!("{TROUBLE}, {DIFFERS}, {SUSPECT}, or one of {}", Status::VARIANTS.join(", ")));
            }
            _ => {}
        }
        Ok(())
    }

    /// Relative, so that it works under any path that a proxy gives the agent.
    pub(super) fn link(&self) -> String {
        let skip = (self.skip > 0).then(|| self.skip.to_string());
        let pairs = [
            ("pipeline", self.pipeline.as_deref()),
            ("view", self.lists_incidents.then_some("incidents")),
            ("q", self.search.as_deref()),
            ("status", self.status.as_deref()),
            ("namespace", self.namespace.as_deref()),
            ("range", self.range.map(|(name, _)| name)),
            ("skip", skip.as_deref()),
        ];
        let pair = |(key, value): (&str, Option<&str>)| Some(format!("{key}={}", utf8_percent_encode(value?, ESCAPED)));
        format!("?{}", pairs.into_iter().filter_map(pair).collect::<Vec<_>>().join("&"))
    }

    /// Whether the search finds `text`, in any case.
    pub(super) fn finds(&self, text: &str) -> bool {
        self.search.as_ref().is_none_or(|search| text.to_lowercase().contains(&search.to_lowercase()))
    }

    /// Whether the search finds the pipeline itself, and not only one of its streams.
    pub(super) fn finds_pipeline(&self, view: &PipelineReport) -> bool {
        let nodes = view.nodes.iter().map(|node| &node.node);
        self.finds(&view.full_name())
            || view.system.iter().chain(&view.workload_pod).chain(nodes).any(|it| self.finds(it))
    }

    pub(super) fn admits_status(&self, status: Status) -> bool {
        self.status
            .as_deref()
            .is_none_or(|it| it == status.as_str() || it == TROUBLE && status <= Status::FallingBehind)
    }

    pub(super) fn admits_state_of(&self, view: &PipelineReport) -> bool {
        self.admits_status(view.status)
            || view.integrity.is_trouble()
                && self.status.as_deref().is_some_and(|word| [TROUBLE, view.integrity.state.as_str()].contains(&word))
    }

    /// Whether the search and the namespace leave the pipeline in.
    pub(super) fn admits(&self, view: &PipelineReport) -> bool {
        let namespace = view.workload_namespace.as_deref().unwrap_or(NO_NAMESPACE);
        self.namespace.as_deref().is_none_or(|wanted| wanted == namespace)
            && (self.finds_pipeline(view) || view.streams.iter().any(|stream| self.finds(&stream.full_name())))
    }
}
