//! Sends spans and metrics to an OTLP collector, without ever holding up ingest.

mod backoff;
mod convert;
mod environment;
mod exporter;
mod pusher;
mod queue;
mod target;
mod transport;
mod waiting;

use std::sync::Arc;
use std::time::Duration;

use lagline_systems::util::terminal::Throttle;
use tokio::task::JoinSet;

use self::exporter::Collector;
pub use self::pusher::MetricPusher;
pub use self::queue::{SpanCounts, SpanQueue};
pub use self::target::Target;

/// How long spans may wait for others to share their request.
const LINGER: Duration = Duration::from_secs(1);

pub struct Sender {
    collector: Arc<Collector>,
    warnings: Throttle,
}

impl Sender {
    pub fn new(target: Target) -> anyhow::Result<Sender> {
        Ok(Sender { collector: Arc::new(Collector::new(target)?), warnings: Throttle::default() })
    }

    /// Sends until the queue is closed and empty, through outages of any length.
    pub async fn run(mut self, queue: &SpanQueue) {
        loop {
            let closed = *queue.closed.borrow();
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
        let mut requests = JoinSet::new();
        loop {
            while let Some(batch) = queue.take_batch() {
                let (collector, closed) = (self.collector.clone(), queue.closed.subscribe());
                requests
                    .spawn(async move { (batch.resource.clone(), collector.export(batch, patience, closed).await) });
            }
            let Some(ended) = requests.join_next().await else { return Ok(()) };
            let (resource, answer) = ended?;
            let answer = answer?;
            let spans = queue.settle(&resource, &answer);
            self.collector.transport.warn_of(&answer, spans, "spans", &mut self.warnings);
        }
    }
}
