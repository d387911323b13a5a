//! Asks the workers for their metrics. One that does not answer holds up none of the others.

use std::collections::BTreeSet;

use anyhow::{Context, bail, ensure};
use futures_util::{StreamExt, stream};
use lagline_core::ErrorClass;
use reqwest::header::CONTENT_TYPE;

use super::beans::{Beans, JolokiaReply, jolokia_request};
use super::config::ConnectInput;
use super::sample::Coverage;
use crate::net;
use crate::net::quota::{Lease, Quota};
use crate::net::tls::TlsFiles;
use crate::polling::{PollError, http};
use crate::util::scalar::Endpoint;

const MAX_WORKERS: usize = 200;
const SCRAPES_AT_ONCE: usize = 16;
/// For what is kept of all the workers' replies.
const MAX_BEAN_BYTES: usize = 32 << 20;
/// Of one reply from Jolokia, which has one for each bean.
const MAX_OBJECTS: usize = 50_000;

pub struct Scraper {
    urls: Vec<(Endpoint, reqwest::Client)>,
    each_worker: bool,
}

pub struct Scrape {
    pub beans: Beans,
    pub coverage: Coverage,
    /// The first failure.
    pub outcome: anyhow::Result<()>,
}

impl Scraper {
    pub fn new(input: &ConnectInput) -> anyhow::Result<Scraper> {
        let tls = TlsFiles { ca: input.ca_file.clone(), ..TlsFiles::default() };
        let with_client = |url: &Endpoint| Ok((url.clone(), net::client(url, &tls, input.timeout.get(), false)?));
        let urls = input.metrics.iter().map(|url| with_client(url)).collect::<anyhow::Result<_>>()?;
        Ok(Scraper { urls, each_worker: input.each_worker })
    }

    /// `workers` are the ids of those that run something, each as `host:port`.
    pub async fn scrape(&self, workers: &BTreeSet<String>) -> Scrape {
        let targets = self.targets(workers);
        let asked = targets.len();
        let memory = &Quota::new(MAX_BEAN_BYTES);
        let ask = |(url, client): (Endpoint, reqwest::Client)| async move {
            ask(&url, &client, memory.lease(None)).await.with_context(|| format!("the metrics at {url}"))
        };
        let mut replies = stream::iter(targets).map(ask).buffer_unordered(SCRAPES_AT_ONCE);
        let (mut beans, mut leases, mut outcome) = (Beans::default(), Vec::new(), Ok(()));
        while let Some(reply) = replies.next().await {
            match reply {
                Ok((found, lease)) => {
                    beans.merge(found);
                    leases.push(lease);
                }
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
        let coverage = match outcome {
            _ if self.urls.is_empty() => Coverage::NoMetrics,
            Err(_) => Coverage::Failed,
            Ok(()) if asked < workers.len() => Coverage::Partial,
            Ok(()) => Coverage::Whole { tasks: beans.shows_tasks(), is_unfiltered: beans.is_unfiltered },
        };
        Scrape { beans, coverage, outcome }
    }

    fn targets(&self, workers: &BTreeSet<String>) -> Vec<(Endpoint, reqwest::Client)> {
        if !self.each_worker {
            return self.urls.clone();
        }
        let hosts: BTreeSet<&str> = workers.iter().filter_map(|id| Some(id.rsplit_once(':')?.0)).collect();
        let on_host = |host: &str, (mut url, client): (Endpoint, reqwest::Client)| {
            url.0.set_host(Some(host)).ok().map(|()| (url, client))
        };
        let each = |host| self.urls.iter().filter_map(move |target| on_host(host, target.clone()));
        hosts.into_iter().take(MAX_WORKERS).flat_map(each).collect()
    }
}

/// One worker's beans are kept apart until they are whole, since half of a reader's would give wrong figures.
async fn ask(url: &Endpoint, client: &reqwest::Client, mut lease: Lease) -> anyhow::Result<(Beans, Lease)> {
    let mut beans = Beans::default();
    let mut pay_for = |beans: &Beans| {
        let too_many = "the workers' metrics of tasks and readers take over 32 MiB";
        ensure!(lease.grow_to(beans.bytes), PollError::new(ErrorClass::Exhausted, too_many));
        Ok(())
    };
    if url.0.path().contains("jolokia") {
        // Without its last slash, the agent of Jolokia may redirect.
        let request = client.post(url.with_path("/").0).header(CONTENT_TYPE, "application/json");
        let response = http::send(request.body(jolokia_request().to_string())).await?;
        let replies: Vec<JolokiaReply> = http::json(response, MAX_OBJECTS).await?;
        if let Some(status) = replies.iter().find_map(JolokiaReply::refusal) {
            bail!(http::refusal(status, ErrorClass::Denied, "Jolokia would not read the beans"));
        }
        beans.read_jolokia(&replies);
        pay_for(&beans)?;
    } else {
        let read = |text: &str| {
            beans.read_exposition(text);
            pay_for(&beans)
        };
        http::lines(http::send(client.get(url.0.clone())).await?, read).await?;
    }
    Ok((beans, lease))
}
