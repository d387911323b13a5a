//! Polls a Bytewax recovery folder, and if asked the flow's own metrics.

mod metrics;
mod pickle;
mod store;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use async_trait::async_trait;
use lagline_core::System;
use lagline_core::polled::{FlowSample, Observation};

use super::polling::{Complaints, Errand, Outlet, Schedule, Watched};
use crate::config::BytewaxInput;
use crate::net;
use crate::net::tls::TlsFiles;
use crate::util::scalar::Endpoint;

/// A flow of five steps gives about 100 kB.
const MAX_METRICS_BYTES: usize = 16 << 20;

pub struct Poller {
    input: BytewaxInput,
    schedule: Schedule,
    processes: Vec<(Endpoint, reqwest::Client)>,
    errand: Errand,
    scrapes: Complaints,
    /// The sources and sinks, once a scrape has named them.
    ends: Option<BTreeSet<String>>,
}

pub fn is_recovery_folder(folder: &Path) -> bool {
    store::parts(folder).is_ok_and(|parts| !parts.is_empty())
}

impl Poller {
    pub fn new(input: &BytewaxInput) -> anyhow::Result<Poller> {
        let schedule = Schedule {
            input: format!("bytewax:{}", input.path.display()),
            system: System::Bytewax,
            pipeline: super::pipeline_of(&input.pipeline, System::Bytewax, &input.path.to_string_lossy())?,
            interval: input.interval.get(),
            timeout: input.timeout.get(),
        };
        let process = |url: &Endpoint| {
            Ok((url.with_path("/metrics"), net::client(url, &TlsFiles::default(), schedule.timeout, false)?))
        };
        let processes = input.metrics.iter().map(|url| process(url)).collect::<anyhow::Result<_>>()?;
        let scrapes = Complaints::new(format!("the metrics of {}", schedule.pipeline));
        Ok(Poller { input: input.clone(), schedule, processes, errand: Errand::default(), scrapes, ends: None })
    }

    /// All processes or none, since a sum that left one out would read as a restart.
    async fn scrape(&self) -> anyhow::Result<(FlowSample, BTreeSet<String>)> {
        let mut body = Vec::new();
        for (url, client) in &self.processes {
            let failed = |error| anyhow!("{url}: {}", net::cause(error));
            let mut answer =
                client.get(url.0.clone()).send().await.and_then(reqwest::Response::error_for_status).map_err(failed)?;
            while let Some(piece) = answer.chunk().await.map_err(failed)? {
                ensure!(body.len() + piece.len() <= MAX_METRICS_BYTES, "they are larger than the limit of 16 MiB");
                body.extend_from_slice(&piece);
            }
            body.push(b'\n');
        }
        metrics::parse(&String::from_utf8_lossy(&body)).context("they hold no series of Bytewax's")
    }
}

#[async_trait]
impl Watched for Poller {
    fn plan(&self) -> &Schedule {
        &self.schedule
    }

    /// A flow that does not answer is what the store is read for, so that does not fail the poll.
    async fn poll(&mut self, outlet: &mut Outlet<'_>) -> anyhow::Result<()> {
        let mut scrape = None;
        if !self.processes.is_empty() {
            let scraped = self.scrape().await;
            self.scrapes.note(&scraped);
            let ends;
            (scrape, ends) = scraped.ok().unzip();
            self.ends = ends.or(self.ends.take());
        }
        let (BytewaxInput { path, steps, .. }, ends) = (self.input.clone(), self.ends.clone());
        // The store does not say what a step is. Bytewax's own stateful operators all end in this one.
        let is_end =
            move |step: &str| ends.as_ref().map_or(!step.ends_with(".stateful_batch"), |ends| ends.contains(step));
        let is_wanted = move |step: &str| is_end(step) && steps.iter().any(|glob| glob.matches(step));
        let store = self.errand.run(self.schedule.timeout, move || store::read(&path, &is_wanted)).await?;
        outlet.send(&self.schedule.pipeline, Observation::Recovery(store, scrape)).await.map(drop)
    }
}
