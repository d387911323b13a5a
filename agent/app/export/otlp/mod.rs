//! Sends spans to an OTLP collector, without ever holding up ingest.

mod encode;
mod queue;
mod target;
mod transport;

use std::time::{Duration, Instant};

use self::encode::Encoder;
pub use self::queue::{SpanCounts, SpanQueue};
pub use self::target::Target;
use self::transport::{Delivery, Transport};
use crate::util::terminal::Throttle;

/// How long spans may wait for others to share their request.
const LINGER: Duration = Duration::from_secs(1);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
/// A collector that asks for more is asked again after this.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);

pub struct Sender {
    encoder: Encoder,
    transport: Transport,
    warnings: Throttle,
}

impl Sender {
    pub fn new(target: Target) -> anyhow::Result<Sender> {
        Ok(Sender {
            encoder: Encoder::new(&target.resource)?,
            transport: Transport::new(target)?,
            warnings: Throttle::default(),
        })
    }

    /// Sends until the queue is closed and empty, through outages of any length.
    pub async fn run(mut self, queue: &SpanQueue) {
        loop {
            let closed = queue.is_closed();
            // With no limit on patience, flushing cannot fail.
            let _ = self.flush(queue, Duration::MAX).await;
            if closed {
                return;
            }
            let _ = tokio::time::timeout(LINGER, queue.urgent.notified()).await;
        }
    }

    /// Sends all that is queued, unless one request cannot be delivered within `patience`.
    pub async fn flush(&mut self, queue: &SpanQueue, patience: Duration) -> anyhow::Result<()> {
        while let (traces, spans @ 1..) = queue.take_batch() {
            let (rejected, cause) = match self.encoder.encode(traces).await {
                Ok(message) => self.deliver(message, spans, queue, patience).await?,
                Err(error) => (spans, error.to_string()),
            };
            if rejected > 0 {
                self.warnings
                    .warn(|| format!("{} refused {rejected} of {spans} spans: {cause}", self.transport.target.url));
            }
            queue.settle(spans, rejected);
        }
        Ok(())
    }

    /// Returns how many spans were refused, and why.
    async fn deliver(
        &mut self,
        message: Vec<u8>,
        spans: u64,
        queue: &SpanQueue,
        patience: Duration,
    ) -> anyhow::Result<(u64, String)> {
        let body = self.transport.prepare(message);
        let started = Instant::now();
        let mut backoff = FIRST_BACKOFF;
        loop {
            let (after, cause) = match self.transport.send(body.clone()).await {
                Delivery::Accepted { rejected } => return Ok((rejected, "partial success".to_owned())),
                Delivery::Refused(cause) => return Ok((spans, cause)),
                Delivery::Retry { after, cause } => (after, cause),
            };
            let url = &self.transport.target.url;
            let jittered = backoff.mul_f64(0.5 + fastrand::f64() / 2.0);
            let wait = after.map_or(jittered, |after| after.clamp(FIRST_BACKOFF, LONGEST_RETRY_AFTER));
            anyhow::ensure!(started.elapsed() + wait < patience, "cannot send spans to {url}: {cause}");
            if backoff == FIRST_BACKOFF {
                self.warnings.warn(|| format!("cannot send spans to {url}, and will keep trying: {cause}"));
            }
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
            // At shutdown there is time for one more try, unless the collector has asked for a pause.
            let may_hurry = after.is_none() && !queue.is_closed();
            let closing = async {
                while !(may_hurry && queue.is_closed()) {
                    queue.urgent.notified().await;
                }
            };
            let _ = tokio::time::timeout(wait, closing).await;
        }
    }
}
