//! What the engine publishes, and every output reads.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use lagline_core::words::duration;

use super::adjustments::Adjustments;
use super::otlp::SpanCounts;
use super::report::Report;
use crate::input::{Discovery, InputHealth};
use crate::store::StoreHealth;

/// It never changes once published.
#[derive(Debug, Default)]
pub struct View {
    pub report: Report,
    pub inputs: Vec<InputHealth>,
    /// Of pods, of files, and of pollers and OTLP.
    pub discoveries: [Arc<[Discovery]>; 3],
    pub spans: Option<SpanCounts>,
    pub store: Option<StoreHealth>,
    pub adjustments: Adjustments,
    pub config_rejected: bool,
    /// How many pipelines there is no room for.
    pub left_out: usize,
    pub epoch: u64,
    /// When the next view comes, unless the engine is idle.
    pub next_due: Option<Instant>,
    /// False, with all else empty, until the input that was waiting at the start has been read, and while the engine hangs.
    pub ready: bool,
    /// It holds one namespace's pipelines, and next to nothing about the agent.
    pub is_confined: bool,
    /// Its metrics in each text format, plain and gzipped, so that any number of scrapes cost one encoding.
    pub exposition: [[OnceLock<Bytes>; 2]; 2],
}

impl View {
    /// Those that a caller may see who is confined to a namespace, or to none.
    pub fn discoveries(&self, namespace: Option<&str>) -> impl Iterator<Item = &Discovery> {
        self.discoveries.iter().flat_map(|found| found.iter()).filter(move |found| found.is_within(namespace))
    }

    /// What a namespace's scrape is made from.
    pub fn confined(&self, namespace: &str) -> View {
        View {
            report: self.report.clone().confined(Some(namespace)),
            adjustments: self.adjustments.clone(),
            epoch: self.epoch,
            next_due: self.next_due,
            ready: self.ready,
            is_confined: true,
            ..View::default()
        }
    }

    /// What is served in its place while the engine hangs, since a view that has stopped moving is not the present.
    pub fn withheld(&self) -> View {
        View { next_due: self.next_due, ..View::default() }
    }

    /// Why it is empty, if it is. An empty report would read as there being no pipelines.
    pub fn unready(&self) -> Option<String> {
        (!self.ready).then(|| match self.overdue() {
            Some(late) => format!("the agent hangs, and has made no report for {}", duration(late)),
            None => "the agent is still reading the input that waited at its start".to_owned(),
        })
    }

    /// For how long the engine has owed a newer one, if that is too long to be a pause.
    pub fn overdue(&self) -> Option<Duration> {
        self.next_due.map(|due| due.elapsed()).filter(|late| *late > Duration::from_secs(20))
    }
}
