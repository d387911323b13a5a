//! Asks one peer for its response, within the memory that all answers share.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use lagline_core::words::{duration, seconds};
use lagline_core::{IgnoreRules, PipelineId, Time, shortened};
use lagline_systems::net;
use lagline_systems::net::quota::{Lease, Quota};
use lagline_systems::net::tls::TlsFiles;
use lagline_systems::util::clock;
use lagline_systems::util::scalar::{Endpoint, PeerAddress, Secret};
use reqwest::StatusCode;
use tokio::sync::Semaphore;

use super::response::{Depth, PeerResponse};
use crate::config::ClusterConfig;
use crate::export::orders::{Order, Receipt};
use crate::export::report::NodeReport;

/// A refusal that is longer comes from something other than an agent.
const REFUSAL_BYTES: usize = 1024;

/// What all calls to peers share.
pub(super) struct Allotment {
    token: Option<Secret>,
    tls: TlsFiles,
    timeout: Duration,
    ignored: IgnoreRules,
    /// Brief answers have a part of their own, so that full ones cannot crowd them out.
    for_full: Quota,
    for_brief: Quota,
    /// Reading takes several times an answer's size, so one is read at a time.
    reading: Semaphore,
}

#[derive(Clone)]
pub(super) struct PeerClient {
    pub endpoint: Endpoint,
    http: reqwest::Client,
    allotment: Arc<Allotment>,
}

pub(super) struct Heard {
    pub response: PeerResponse,
    pub node: String,
    pub at: Time,
    pub depth: Depth,
    /// Its pipelines that this agent's config ignores. They are not in the response.
    pub ignored: Vec<PipelineId>,
    _memory: Lease,
}

impl Allotment {
    pub fn new(config: &ClusterConfig, ignored: IgnoreRules) -> anyhow::Result<Allotment> {
        let brief_bytes = config.memory_bytes / 4;
        Ok(Allotment {
            token: Secret::stated(&config.token, &config.token_file)?,
            tls: TlsFiles { ca: config.ca_file.clone(), ..TlsFiles::default() },
            timeout: config.timeout.get(),
            ignored,
            for_full: Quota::new(config.memory_bytes - brief_bytes),
            for_brief: Quota::new(brief_bytes),
            reading: Semaphore::new(1),
        })
    }
}

impl PeerClient {
    pub fn new(address: &PeerAddress, allotment: Arc<Allotment>) -> anyhow::Result<PeerClient> {
        let (endpoint, is_encrypted) = (address.endpoint.clone(), address.endpoint.0.scheme() == "https");
        let tls = match endpoint.0.domain() {
            Some(name) if address.is_dns && is_encrypted => allotment.tls.client_config_for(name),
            _ => allotment.tls.client_config(is_encrypted),
        };
        let http = net::client_with(&endpoint, tls.context("cluster.ca_file")?, allotment.timeout, false)?;
        Ok(PeerClient { endpoint, http, allotment })
    }

    pub fn at(&self, endpoint: Endpoint) -> PeerClient {
        PeerClient { endpoint, ..self.clone() }
    }

    /// What a peer is called until it says.
    pub fn name(&self) -> String {
        let address = self.endpoint.to_string();
        address.split_once("://").map_or(address.as_str(), |(_, name)| name).to_owned()
    }

    pub async fn ask(&self) -> anyhow::Result<Heard> {
        for (depth, quota) in [(Depth::Full, &self.allotment.for_full), (Depth::Brief, &self.allotment.for_brief)] {
            if let Some(heard) = self.ask_within(quota, depth, None).await? {
                return Ok(heard);
            }
        }
        bail!("there is no room for its answer; raise cluster.memory_bytes")
    }

    pub async fn ask_about(&self, pipeline: &str) -> Option<Heard> {
        self.ask_within(&self.allotment.for_brief, Depth::Full, Some(pipeline)).await.ok()?
    }

    /// Returns how many things the peer has cleared.
    pub async fn pass_on(&self, order: &Order) -> anyhow::Result<usize> {
        let mut url = self.endpoint.with_path(&order.route()).0;
        url.set_query(Some("local=true"));
        let request = self.http.post(url).body(order.body());
        let json = self.fetch(request, &mut self.allotment.for_brief.lease(None)).await?;
        let answer = json.and_then(|json| serde_json::from_slice::<Receipt>(&json).ok());
        Ok(answer.context("its answer cannot be read")?.cleared)
    }

    /// `None` if there is no room for the answer.
    async fn ask_within(&self, quota: &Quota, depth: Depth, pipeline: Option<&str>) -> anyhow::Result<Option<Heard>> {
        let mut url = self.endpoint.with_path("/api/v1/report").0;
        url.query_pairs_mut().append_pair("peer", depth.into()).extend_pairs(pipeline.map(|name| ("pipeline", name)));
        let mut memory = quota.lease(None);
        let Some(json) = self.fetch(self.http.get(url), &mut memory).await? else { return Ok(None) };
        let _turn = self.allotment.reading.acquire().await?;
        let read = tokio::task::spawn_blocking(move || PeerResponse::read(&json)).await?;
        // The parser's message could quote the answer, which may be anything.
        let mut response = read.ok().context(
            "its answer cannot be read, so it is no lagline agent, or one of a release that this one cannot follow",
        )?;
        if let Some(late) = response.overdue_seconds {
            bail!("it has made no report for {}", seconds(late));
        }
        let node = response.node.as_deref().map_or(self.name(), |node| shortened(node).into_owned());
        let ignored = response.pipelines.extract_if(.., |it| self.allotment.ignored.covers(&it.full_name()));
        let ignored = ignored.filter_map(|pipeline| pipeline.full_name().parse().ok()).collect();
        for pipeline in response.pipelines.iter_mut().map(Arc::make_mut) {
            pipeline.nodes = vec![NodeReport::alone(&node, pipeline)];
        }
        Ok(Some(Heard { response, node, at: clock::now(), depth, ignored, _memory: memory }))
    }

    async fn fetch(&self, request: reqwest::RequestBuilder, memory: &mut Lease) -> anyhow::Result<Option<Vec<u8>>> {
        let explain = |error: reqwest::Error| match error.is_timeout() {
            true => anyhow!("no answer within {}", duration(self.allotment.timeout)),
            false => anyhow!(net::cause_with_advice(error, "cluster.ca_file")),
        };
        let token = self.allotment.token.iter().map(Secret::expose);
        let mut response = token.fold(request, reqwest::RequestBuilder::bearer_auth).send().await.map_err(explain)?;
        if !response.status().is_success() {
            let status = response.status();
            let body = response.chunk().await.ok().flatten().filter(|body| body.len() <= REFUSAL_BYTES);
            return Err(refusal(status, &body.unwrap_or_default()));
        }
        let mut json = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(explain)? {
            if !memory.grow(chunk.len()) {
                return Ok(None);
            }
            json.extend_from_slice(&chunk);
        }
        Ok(Some(json))
    }
}

fn refusal(status: StatusCode, body: &[u8]) -> anyhow::Error {
    let answer: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
    match answer["error"].as_str() {
        _ if status == StatusCode::UNAUTHORIZED => anyhow!("{status}: set cluster.token to a token that it accepts"),
        Some(cause) => anyhow!("{status}: {cause}"),
        None => anyhow!("{status}: it may not be a lagline agent"),
    }
}
