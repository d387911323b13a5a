//! Sends spans with opentelemetry-otlp. The retries are in its HTTP client, because the exporter's own give up at its
//! timeout and cut a `Retry-After` to 30 seconds.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use lagline_systems::util::terminal::Throttle;
use opentelemetry_http::{HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{Compression, Protocol, RetryPolicy, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::trace::{SpanData, SpanExporter as _};
use reqwest::header::CONTENT_ENCODING;
use tokio::sync::{Mutex, mpsc, watch};

use super::backoff::Backoff;
use super::queue::Batch;
use super::transport::{Body, Delivery, FinalAnswer, Transport};
use super::{Target, convert};

/// A smaller request fits in a few packets as it is, and setting up gzip for each would cost much CPU time and memory.
const FEWEST_SPANS_TO_GZIP: usize = 10;

/// What the requests to one collector share.
pub(super) struct Collector {
    pub transport: Transport,
    /// The first request that fails holds this until it gets through, and the others wait for it. A collector that is
    /// down or wants a pause therefore sees the retries of one request, and the log has one warning.
    outage: Mutex<Throttle>,
}

impl Collector {
    pub fn new(target: Target) -> anyhow::Result<Collector> {
        Ok(Collector { transport: Transport::new(target)?, outage: Mutex::default() })
    }

    /// Fails only if the collector gives no final answer within `patience`.
    pub async fn export(
        self: Arc<Self>,
        batch: Batch,
        patience: Duration,
        closed: watch::Receiver<bool>,
    ) -> anyhow::Result<FinalAnswer> {
        let (outcomes, mut outcome) = mpsc::channel(1);
        let exported = Client { collector: self, patience, closed, outcomes }.export(batch).await;
        match (outcome.try_recv(), exported) {
            (Ok(outcome), _) => outcome,
            // The exporter sent nothing, as with a body past its limit.
            (Err(_), exported) => Ok(FinalAnswer::Refused(exported.err().map(|it| it.to_string()).unwrap_or_default())),
        }
    }
}

/// The exporter's HTTP client, for one batch.
struct Client {
    collector: Arc<Collector>,
    patience: Duration,
    /// Whether the agent is stopping.
    closed: watch::Receiver<bool>,
    /// The exporter passes on neither a partial success nor the reason for a failure, so they go round it.
    outcomes: mpsc::Sender<anyhow::Result<FinalAnswer>>,
}

impl Client {
    /// An exporter has one Resource, so each batch gets its own.
    async fn export(self, batch: Batch) -> anyhow::Result<()> {
        let target = &self.collector.transport.target;
        let resource = convert::resource(&batch.resource, &target.resource);
        let spans: Vec<SpanData> = batch.traces.into_iter().flat_map(convert::spans).collect();
        let gzip = target.gzip && spans.len() >= FEWEST_SPANS_TO_GZIP;
        let builder = SpanExporter::builder()
            .with_http()
            .with_protocol(Protocol::HttpBinary)
            .with_endpoint(target.url.to_string())
            .with_retry_policy(RetryPolicy::disabled());
        let builder = if gzip { builder.with_compression(Compression::Gzip) } else { builder };
        let mut exporter = builder.with_http_client(self).build()?;
        exporter.set_resource(&resource);
        Ok(exporter.export(spans).await?)
    }

    async fn deliver(&self, body: Body) -> anyhow::Result<FinalAnswer> {
        let Collector { transport, outage } = &*self.collector;
        let url = &transport.target.url;
        let started = Instant::now();
        let mut backoff = Backoff::default();
        let mut held = None;
        loop {
            if held.is_none() {
                drop(outage.lock().await);
            }
            let (after, cause) = match transport.send(body.clone()).await {
                Delivery::Settled(answer) => return Ok(answer),
                Delivery::Retry { after, cause } => (after, cause),
            };
            let wait = backoff.next_wait(after);
            anyhow::ensure!(started.elapsed() + wait < self.patience, "cannot send spans to {url}: {cause}");
            if held.is_none()
                && let Ok(mut warnings) = outage.try_lock()
            {
                warnings.warn(|| format!("cannot send spans to {url}, and will keep trying: {cause}"));
                held = Some(warnings);
            }
            // At shutdown there is time for one more try, unless the collector has asked for a pause.
            let mut closed = self.closed.clone();
            let may_hurry = after.is_none() && !*closed.borrow();
            let _ = tokio::time::timeout(wait, closed.wait_for(|closed| may_hurry && *closed)).await;
        }
    }
}

#[async_trait::async_trait]
impl HttpClient for Client {
    /// The address and the headers are the target's, which the config and the flags have a say in too.
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let is_gzipped = request.headers().contains_key(CONTENT_ENCODING);
        let outcome = self.deliver(self.collector.transport.frame(request.into_body(), is_gzipped)).await;
        let is_accepted = matches!(outcome, Ok(FinalAnswer::Accepted { .. }));
        let _ = self.outcomes.try_send(outcome);
        if is_accepted { Ok(Response::default()) } else { Err("the collector did not take the spans".into()) }
    }
}

/// The target holds credentials.
impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Client").finish_non_exhaustive()
    }
}
