//! Sends spans and metrics to an OTLP collector, without ever holding up ingest.

mod backoff;
mod encode;
mod environment;
mod pusher;
mod queue;
mod target;
mod transport;

use std::time::{Duration, Instant};

use lagline_systems::util::terminal::Throttle;

use self::backoff::Backoff;
use self::encode::Encoder;
pub use self::pusher::MetricPusher;
pub use self::queue::{SpanCounts, SpanQueue};
pub use self::target::Target;
use self::transport::{Delivery, FinalAnswer, Transport};

/// How long spans may wait for others to share their request.
const LINGER: Duration = Duration::from_secs(1);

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
            let answer = match self.encoder.encode(traces).await {
                Ok(message) => self.deliver(message, queue, patience).await?,
                Err(error) => FinalAnswer::Refused(error.to_string()),
            };
            self.transport.warn_of(&answer, spans, "spans", &mut self.warnings);
            queue.settle(spans, answer.rejected(spans));
        }
        Ok(())
    }

    async fn deliver(
        &mut self,
        message: Vec<u8>,
        queue: &SpanQueue,
        patience: Duration,
    ) -> anyhow::Result<FinalAnswer> {
        let body = self.transport.prepare(message);
        let started = Instant::now();
        let mut backoff = Backoff::default();
        loop {
            let (after, cause) = match self.transport.send(body.clone()).await {
                Delivery::Settled(answer) => return Ok(answer),
                Delivery::Retry { after, cause } => (after, cause),
            };
            let url = &self.transport.target.url;
            let wait = backoff.next_wait(after);
            anyhow::ensure!(started.elapsed() + wait < patience, "cannot send spans to {url}: {cause}");
            if backoff.is_first_failure() {
                self.warnings.warn(|| format!("cannot send spans to {url}, and will keep trying: {cause}"));
            }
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
