//! Asks the workers for their metrics. One that does not answer holds up none of the others.

use std::collections::BTreeSet;

use anyhow::{Context, bail};
use futures_util::{StreamExt, stream};
use lagline_core::ErrorClass;
use reqwest::header::CONTENT_TYPE;

use super::beans::{Beans, JolokiaReply, jolokia_request};
use super::config::ConnectInput;
use super::sample::Coverage;
use crate::net;
use crate::net::tls::TlsFiles;
use crate::polling::http;
use crate::util::scalar::Endpoint;

const MAX_WORKERS: usize = 200;
const SCRAPES_AT_ONCE: usize = 16;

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

enum MetricsReply {
    Exposition(bytes::Bytes),
    Jolokia(Vec<JolokiaReply>),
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
        let ask = |(url, client): (Endpoint, reqwest::Client)| async move {
            ask(&url, &client).await.with_context(|| format!("the metrics at {url}"))
        };
        let mut replies = stream::iter(targets).map(ask).buffer_unordered(SCRAPES_AT_ONCE);
        let (mut beans, mut outcome) = (Beans::default(), Ok(()));
        while let Some(reply) = replies.next().await {
            match reply {
                Ok(MetricsReply::Exposition(text)) => beans.read_exposition(&String::from_utf8_lossy(&text)),
                Ok(MetricsReply::Jolokia(replies)) => beans.read_jolokia(&replies),
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
        let coverage = match outcome {
            _ if self.urls.is_empty() => Coverage::NoMetrics,
            Err(_) => Coverage::Failed,
            Ok(()) if asked < workers.len() => Coverage::Partial,
            Ok(()) => Coverage::Whole { tasks: beans.shows_tasks(), readers: beans.shows_readers() },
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

async fn ask(url: &Endpoint, client: &reqwest::Client) -> anyhow::Result<MetricsReply> {
    if !url.0.path().contains("jolokia") {
        return Ok(MetricsReply::Exposition(http::body(http::send(client.get(url.0.clone())).await?).await?));
    }
    // Without its last slash, the agent of Jolokia may redirect.
    let request = client.post(url.with_path("/").0).header(CONTENT_TYPE, "application/json");
    let replies: Vec<JolokiaReply> = http::json(http::send(request.body(jolokia_request().to_string())).await?).await?;
    if let Some(status) = replies.iter().find_map(JolokiaReply::refusal) {
        bail!(http::refusal(status, ErrorClass::Denied, "Jolokia would not read the beans"));
    }
    Ok(MetricsReply::Jolokia(replies))
}
