//! Reads a flow's recovery folder, and scrapes its processes.

use std::collections::BTreeSet;

use anyhow::{Context, anyhow, ensure};
use lagline_core::PipelineId;

use super::config::BytewaxInput;
use super::state::{FlowSample, RecoveryView};
use super::{metrics, store};
use crate::net;
use crate::net::tls::TlsFiles;
use crate::polling::http::HeldReply;
use crate::polling::{BlockingRead, FailureLog};
use crate::util::scalar::Endpoint;

/// A flow of five steps gives about 100 kB.
const MAX_METRICS_BYTES: usize = 16 << 20;

pub struct FlowReader {
    input: BytewaxInput,
    processes: Vec<(Endpoint, reqwest::Client)>,
    reads: BlockingRead,
    failures: FailureLog,
    /// The sources and sinks, once a scrape has named them.
    ends: Option<BTreeSet<String>>,
}

impl FlowReader {
    pub fn new(input: &BytewaxInput, pipeline: &PipelineId) -> anyhow::Result<FlowReader> {
        let process = |url: &Endpoint| {
            Ok((url.with_path("/metrics"), net::client(url, &TlsFiles::default(), input.timeout.get(), false)?))
        };
        Ok(FlowReader {
            input: input.clone(),
            processes: input.metrics.iter().map(|url| process(url)).collect::<anyhow::Result<_>>()?,
            reads: BlockingRead::default(),
            failures: FailureLog::new(format!("the metrics of {pipeline}")),
            ends: None,
        })
    }

    /// `None` if no process is configured, or one does not answer.
    pub async fn scrape(&mut self) -> Option<FlowSample> {
        if self.processes.is_empty() {
            return None;
        }
        let scraped = self.scrape_all().await;
        self.failures.note(&scraped);
        let (sample, ends) = scraped.ok()?;
        self.ends = Some(ends);
        Some(sample)
    }

    /// All processes or none, since a sum that left one out would read as a restart.
    async fn scrape_all(&self) -> anyhow::Result<(FlowSample, BTreeSet<String>)> {
        let mut body = HeldReply::default();
        for (url, client) in &self.processes {
            let failed = |error| anyhow!("{url}: {}", net::cause(error));
            let mut answer =
                client.get(url.0.clone()).send().await.and_then(reqwest::Response::error_for_status).map_err(failed)?;
            while let Some(piece) = answer.chunk().await.map_err(failed)? {
                ensure!(
                    body.bytes().len() + piece.len() <= MAX_METRICS_BYTES,
                    "they are larger than the limit of 16 MiB"
                );
                body.push(&piece).await;
            }
            body.push(b"\n").await;
        }
        metrics::parse(&String::from_utf8_lossy(body.bytes())).context("they hold no series of Bytewax's")
    }

    pub async fn read_store(&self) -> anyhow::Result<RecoveryView> {
        let BytewaxInput { path, steps, timeout, .. } = self.input.clone();
        let ends = self.ends.clone();
        // The store does not say what a step is. Bytewax's own stateful operators all end in this one.
        let is_end =
            move |step: &str| ends.as_ref().map_or(!step.ends_with(".stateful_batch"), |ends| ends.contains(step));
        let is_wanted = move |step: &str| is_end(step) && steps.iter().any(|glob| glob.matches(step));
        self.reads.run(timeout.get(), move || store::read(&path, &is_wanted)).await
    }
}
