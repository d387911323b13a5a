//! Pushes the metrics of a view. They are cumulative, so nothing is queued: a push that fails gives way to the next.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use lagline_systems::util::clock;
use lagline_systems::util::terminal::Throttle;
use tokio::time::{Instant, sleep_until};

use super::backoff::Backoff;
use super::transport::{Body, Delivery, Transport};
use super::{Target, environment};
use crate::config::Config;
use crate::export::View;
use crate::export::metrics::MetricRequests;

/// Stores keep times in milliseconds, and only one value for each.
const SHORTEST_GAP: Duration = Duration::from_millis(2);

pub struct MetricPusher {
    pub interval: Duration,
    encoding: Arc<MetricEncoding>,
    /// The view whose series the collector may take to be live.
    shown: Option<Arc<View>>,
    /// The collector has asked for a pause until then, or the last request needs one.
    resume: Instant,
    /// Which of the requests that are not urgent goes first at the next push.
    turn: usize,
    backoff: Backoff,
    warnings: Throttle,
}

struct MetricEncoding {
    transport: Transport,
    resource: Vec<(String, String)>,
}

impl MetricPusher {
    pub fn new(target: Target, config: &Config) -> anyhow::Result<MetricPusher> {
        let resource = agent_resource(&target, config.listen.0.0.port());
        Ok(MetricPusher {
            interval: environment::metrics_interval().unwrap_or(config.otlp.metrics_interval.get()),
            encoding: Arc::new(MetricEncoding { transport: Transport::new(target)?, resource }),
            shown: None,
            resume: Instant::now(),
            turn: 0,
            backoff: Backoff::default(),
            warnings: Throttle::default(),
        })
    }

    /// Goes on where the pusher of an earlier config left off, if that had the same collector. Otherwise returns it.
    pub fn succeed(&mut self, earlier: MetricPusher) -> Option<MetricPusher> {
        if self.encoding.transport.target.url != earlier.encoding.transport.target.url {
            return Some(earlier);
        }
        (self.shown, self.resume) = (earlier.shown, earlier.resume);
        None
    }

    /// Tries until `deadline`. With no view, it ends every series, as Prometheus does for a target that has gone.
    pub async fn push(&mut self, view: Option<Arc<View>>, deadline: Instant) {
        sleep_until(self.resume.min(deadline)).await;
        if self.resume >= deadline {
            return;
        }
        if let Some(old) = self.shown.clone() {
            let new = view.clone();
            let endings = move |requests: &mut MetricRequests<'_>| {
                requests.endings(&old, new.as_deref());
                None
            };
            // A collector that takes only some must not keep the values waiting. The other series go stale by themselves.
            if !self.send(endings, deadline).await {
                return;
            }
        }
        self.shown.clone_from(&view);
        if let Some(view) = view.filter(|_| self.resume < deadline) {
            self.send(move |requests| Some(requests.values(&view)), deadline).await;
        }
    }

    /// `write` may return how many of its requests must go first. The others take turns, so that a collector which takes
    /// only some at each push gets all in the end. It is false if the collector took not even the first.
    async fn send(
        &mut self,
        write: impl FnOnce(&mut MetricRequests<'_>) -> Option<usize> + Send + 'static,
        deadline: Instant,
    ) -> bool {
        let encoding = self.encoding.clone();
        let encode = move || {
            let mut bodies = Vec::new();
            let take = &mut |message, points| bodies.push((encoding.transport.prepare(message), points));
            let urgent = write(&mut MetricRequests { resource: &encoding.resource, now: clock::now(), take });
            let urgent = urgent.unwrap_or(bodies.len());
            (bodies, urgent)
        };
        let (mut bodies, urgent) = tokio::task::spawn_blocking(encode).await.unwrap_or_default();
        if let Some(others) = bodies.get_mut(urgent..).filter(|others| !others.is_empty()) {
            self.turn %= others.len();
            others.rotate_left(self.turn);
        }
        for (index, (body, points)) in bodies.into_iter().enumerate() {
            if !self.deliver(body, points, deadline).await {
                return index > 0;
            }
            self.turn += usize::from(index >= urgent);
        }
        true
    }

    async fn deliver(&mut self, body: Body, points: u64, deadline: Instant) -> bool {
        let transport = &self.encoding.transport;
        loop {
            let (after, cause) = match transport.send(body.clone()).await {
                Delivery::Retry { after, cause } => (after, cause),
                Delivery::Settled(answer) => {
                    transport.warn_of(&answer, points, "metric points", &mut self.warnings);
                    (self.backoff, self.resume) = (Backoff::default(), Instant::now() + SHORTEST_GAP);
                    return true;
                }
            };
            self.resume = Instant::now() + self.backoff.next_wait(after);
            if self.backoff.is_first_failure() {
                let url = &transport.target.url;
                self.warnings.warn(|| format!("cannot push metrics to {url}, and will keep trying: {cause}"));
            }
            if self.resume >= deadline {
                return false;
            }
            sleep_until(self.resume).await;
        }
    }
}

/// The agent is the Resource, as it is the target of a scrape. The alert rules tell agents apart by `instance`.
fn agent_resource(target: &Target, port: u16) -> Vec<(String, String)> {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "localhost".to_owned());
    let mut resource: BTreeMap<String, String> = target.resource.iter().cloned().collect();
    resource.extend(environment::service_name().map(|name| ("service.name".to_owned(), name)));
    resource.entry("service.name".to_owned()).or_insert_with(|| "lagline".to_owned());
    let id = resource.entry("service.instance.id".to_owned()).or_insert(format!("{}:{port}", host.trim())).clone();
    // Prometheus makes this label from the id. VictoriaMetrics takes each attribute under its own name.
    resource.entry("instance".to_owned()).or_insert(id);
    resource.into_iter().collect()
}
