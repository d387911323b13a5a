//! The query of the page's address, which holds all that the reader has chosen.

use std::time::Duration;

use lagline_core::history::DAY;
use lagline_core::{Status, Time};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use strum::VariantNames;

use crate::export::attention;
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
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/').remove(b':');

#[derive(Clone, Default)]
pub struct Wanted {
    pub pipeline: Option<String>,
    pub(super) lists_incidents: bool,
    pub(super) search: Option<String>,
    pub(super) status: Option<String>,
    pub(super) namespace: Option<String>,
    pub(super) range: Option<(&'static str, Duration)>,
    /// A zoom, which comes before the range. Either end may be left open.
    pub(super) from: Option<Time>,
    pub(super) to: Option<Time>,
    /// Long tables have their stalest rows first, and not the order of their names.
    pub(super) ranks_rows: bool,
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
        let time = || Time::parse(value.as_bytes()).ok_or("a time such as 2026-12-25T15:22:00Z");
        match key {
            "from" => self.from = Some(time()?),
            "to" => self.to = Some(time()?),
            "order" if value == "stalest" => self.ranks_rows = true,
            "order" => return Err("stalest".to_owned()),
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
        let pair = |(key, value): (&str, String)| format!("{key}={}", utf8_percent_encode(&value, ESCAPED));
        format!("?{}", self.pairs().into_iter().map(pair).collect::<Vec<_>>().join("&"))
    }

    pub(super) fn pairs(&self) -> Vec<(&'static str, String)> {
        let skip = (self.skip > 0).then(|| self.skip.to_string());
        let [from, to] = [self.from, self.to].map(|time| time.map(|time| time.format("%FT%TZ")));
        let pairs = [
            ("pipeline", self.pipeline.as_deref()),
            ("view", self.lists_incidents.then_some("incidents")),
            ("q", self.search.as_deref()),
            ("status", self.status.as_deref()),
            ("namespace", self.namespace.as_deref()),
            ("range", self.range.map(|(name, _)| name)),
            ("from", from.as_deref()),
            ("to", to.as_deref()),
            ("order", self.ranks_rows.then_some("stalest")),
            ("skip", skip.as_deref()),
        ];
        pairs.into_iter().filter_map(|(key, value)| Some((key, value?.to_owned()))).collect()
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        self.search.iter().flat_map(|search| search.split_whitespace())
    }

    /// Whether `text` has every word of the search, in any case and any order.
    pub(super) fn finds(&self, text: &str) -> bool {
        self.words().all(|word| has(text, word))
    }

    /// The words of the search that the pipeline itself lacks. One of its streams must have them all.
    pub(super) fn words_for_streams(&self, view: &PipelineReport) -> Vec<&str> {
        let name = view.full_name();
        let own = || view.system.iter().chain(&view.workload_pod).chain(view.nodes.iter().map(|it| &it.node));
        self.words().filter(|word| !own().chain([&name]).any(|text| has(text, word))).collect()
    }

    pub(super) fn admits_status(&self, status: Status) -> bool {
        self.status
            .as_deref()
            .is_none_or(|it| it == status.as_str() || it == TROUBLE && status <= Status::FallingBehind)
    }

    pub(super) fn admits_state_of(&self, view: &PipelineReport) -> bool {
        self.admits_status(view.status)
            || self.status.as_deref() == Some(TROUBLE) && attention::trouble(view).is_some()
            || view.integrity.is_trouble() && self.status.as_deref() == Some(view.integrity.state.as_str())
    }

    /// Whether the search and the namespace leave the pipeline in.
    pub(super) fn admits(&self, view: &PipelineReport) -> bool {
        let namespace = view.workload_namespace.as_deref().unwrap_or(NO_NAMESPACE);
        let words = self.words_for_streams(view);
        let has_all = |name: String| words.iter().all(|word| has(&name, word));
        self.namespace.as_deref().is_none_or(|wanted| wanted == namespace)
            && (words.is_empty() || view.streams.iter().map(|stream| stream.full_name()).any(has_all))
    }
}

fn has(text: &str, word: &str) -> bool {
    text.to_lowercase().contains(&word.to_lowercase())
}
