//! Starts the agent's parts, changes their config, and stops them in order: requests, then files, then exports.

mod plan;
mod pushing;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use lagline_systems::Poller;
use lagline_systems::net::access::Guard;
use lagline_systems::net::is_loopback;
use lagline_systems::util::scalar::Address;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{oneshot, watch};
use tokio::task::{JoinHandle, JoinSet};

pub use self::plan::Plan;
use self::pushing::{Pushing, sign_off};
use crate::cluster::Cluster;
use crate::config::{Config, KubernetesInput, Sql};
use crate::engine::{Command, Engine, Handle};
use crate::export::otlp::{MetricPusher, Sender, SpanQueue};
use crate::input::kubernetes;
use crate::input::polled::LastPoll;
use crate::{http, sql};

const FLUSH_TIME: Duration = Duration::from_secs(5);
/// With the time for the last input, this stays within the 30 seconds that Kubernetes gives a pod to stop.
const MOST_FLUSH_TIMES: u32 = 3;

pub struct Agent {
    pub address: SocketAddr,
    pub sql_address: Option<SocketAddr>,
    started_with: Config,
    engine: Handle,
    cluster: Cluster,
    /// Closes when the engine's thread ends, for whatever reason.
    engine_ended: oneshot::Receiver<()>,
    guard: watch::Sender<Guard>,
    sql: watch::Sender<Sql>,
    sql_server: Option<JoinHandle<()>>,
    stop_serving: watch::Sender<()>,
    server: JoinHandle<()>,
    spans: Arc<SpanQueue>,
    sender: Option<JoinHandle<()>>,
    pushing: Option<Pushing>,
    pollers: JoinSet<()>,
}

impl Agent {
    pub async fn start(plan: Plan) -> anyhow::Result<Agent> {
        let setup = plan.setup();
        let Plan { config, guard, sender, pusher, pollers, membership } = plan;
        raise_open_file_limit();
        // A file that may grow no further is a full disk by another name, and no reason to die.
        drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        let spans = Arc::new(SpanQueue::new(config.otlp.queue_spans));
        let (engine, handle) = Engine::open(setup, spans.clone())?;
        let listener = bind(*config.listen).await?;
        let sql_listener = match config.sql.listen {
            Some(address) => Some(bind(*address).await?),
            None => None,
        };
        let sql_address = sql_listener.as_ref().map(TcpListener::local_addr).transpose()?;
        let address = listener.local_addr()?;
        let (ended, engine_ended) = oneshot::channel();
        std::thread::Builder::new().name("engine".to_owned()).spawn(move || {
            engine.run();
            let _ = ended.send(());
        })?;
        warn_if_closed(&guard, address);
        let (stop_serving, stop) = watch::channel(());
        let (guard, guarding) = watch::channel(guard);
        let (sql, sql_limits) = watch::channel(config.sql);
        let cluster = Cluster::new(handle.clone());
        let queries = Arc::new(sql::Service::new(cluster.clone(), sql_limits));
        let sql_server =
            sql_listener.map(|listener| tokio::spawn(sql::wire::serve(listener, queries.clone(), guarding.clone())));
        let router = http::router(
            handle.clone(),
            cluster.clone(),
            guarding.clone(),
            is_loopback(address),
            queries,
            config.limits.request_bytes,
        );
        let server = tokio::spawn(http::serve(listener, router, guarding, stop));
        let kubernetes = config.inputs.kubernetes.clone();
        let mut agent = Agent {
            address,
            sql_address,
            started_with: config,
            engine: handle,
            cluster,
            engine_ended,
            guard,
            sql,
            sql_server,
            stop_serving,
            server,
            spans,
            sender: None,
            pushing: None,
            pollers: JoinSet::new(),
        };
        agent.pollers.spawn(agent.cluster.join(membership));
        agent.send_spans_with(sender).await;
        agent.push_metrics_with(pusher).await;
        agent.poll_with(pollers, kubernetes);
        Ok(agent)
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.guard.borrow().tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// Applies a new config, or reports a bad one and keeps the old.
    pub async fn reload(&mut self, plan: anyhow::Result<Plan>) {
        let (setup, Plan { config, guard, sender, pusher, pollers, membership }) = match plan {
            Ok(plan) => (plan.setup(), plan),
            Err(error) => {
                format!("{error:#}").lines().for_each(|line| tracing::error!("{line}"));
                tracing::error!("the new config is not valid, so the old one stays");
                return self.engine.send(Command::ConfigRejected).await;
            }
        };
        let old = &self.started_with;
        let fixed = [
            ("listen", old.listen != config.listen),
            ("sql.listen", old.sql.listen != config.sql.listen),
            // What SQL clients may hold together is set at the start.
            ("sql.memory_bytes", old.sql.memory_bytes < config.sql.memory_bytes),
            ("state_dir", old.state_dir != config.state_dir),
            ("limits.request_bytes", old.limits.request_bytes != config.limits.request_bytes),
        ];
        for (key, _) in fixed.into_iter().filter(|(_, changed)| *changed) {
            tracing::warn!("the change to {key} takes effect at the next start");
        }
        warn_if_closed(&guard, self.address);
        self.guard.send_replace(guard);
        self.sql.send_replace(config.sql);
        self.spans.resize(config.otlp.queue_spans);
        self.pollers.shutdown().await;
        self.pollers.spawn(self.cluster.join(membership));
        self.engine.send(Command::Configure(Box::new(setup))).await;
        self.poll_with(pollers, config.inputs.kubernetes);
        self.send_spans_with(sender).await;
        self.push_metrics_with(pusher).await;
        tracing::info!("the config was reloaded");
    }

    fn poll_with(&mut self, pollers: Vec<Poller>, node: Option<KubernetesInput>) {
        if let Some(node) = node {
            let engine = self.engine.clone();
            self.pollers.spawn(kubernetes::watch(node, move |pods| {
                let engine = engine.clone();
                async move { engine.send(Command::Pods(pods)).await }
            }));
        }
        for poller in pollers {
            let engine = self.engine.clone();
            let input = poller.schedule.input.clone();
            self.pollers.spawn(async move {
                poller
                    .watch(engine.clone(), |poll| engine.send(Command::Polled(input.clone(), LastPoll::of(poll))))
                    .await;
            });
        }
    }

    async fn send_spans_with(&mut self, sender: Option<Sender>) {
        if let Some(old) = self.sender.take() {
            old.abort();
            let _ = old.await;
            self.spans.requeue_unsettled();
        }
        let queue = self.spans.clone();
        self.sender = sender.map(|sender| tokio::spawn(async move { sender.run(&queue).await }));
    }

    async fn push_metrics_with(&mut self, mut pusher: Option<MetricPusher>) {
        let mut earlier = self.stop_pushing().await;
        if let Some(pusher) = &mut pusher {
            earlier = earlier.and_then(|earlier| pusher.succeed(earlier));
        }
        if let Some(earlier) = earlier {
            tokio::spawn(sign_off(earlier, self.engine.clone(), FLUSH_TIME));
        }
        self.pushing = pusher.map(|pusher| Pushing::start(pusher, self.engine.clone()));
    }

    async fn stop_pushing(&mut self) -> Option<MetricPusher> {
        self.pushing.take()?.stop().await
    }

    /// Returns only if the engine fails. The process must then exit, or it would serve old numbers for ever.
    pub async fn failure(&mut self) -> anyhow::Error {
        let _ = (&mut self.engine_ended).await;
        anyhow::anyhow!("the engine stopped unexpectedly")
    }

    pub async fn stop(mut self) -> anyhow::Result<()> {
        self.sql_server.iter().for_each(JoinHandle::abort);
        self.pollers.shutdown().await;
        self.stop_serving.send_replace(());
        (&mut self.server).await?;
        let pusher = self.stop_pushing().await;
        self.engine.send(Command::Stop).await;
        self.engine_ended.await.context("the engine failed while stopping")?;
        let last_push = pusher.map(|pusher| tokio::spawn(sign_off(pusher, self.engine, FLUSH_TIME)));
        self.spans.close();
        if let Some(sender) = self.sender {
            await_last_spans(sender, &self.spans).await;
        }
        if let Some(last_push) = last_push {
            last_push.await?;
        }
        Ok(())
    }
}

/// Many pipelines take many round trips, so a collector that goes on taking spans is given more time.
async fn await_last_spans(mut sender: JoinHandle<()>, spans: &SpanQueue) {
    for _ in 0..MOST_FLUSH_TIMES {
        let queued = spans.counts().queued;
        if tokio::time::timeout(FLUSH_TIME, &mut sender).await.is_ok() {
            return;
        }
        if spans.counts().queued == queued {
            break;
        }
    }
    tracing::warn!("{} spans were not sent, because the collector did not take them in time", spans.counts().queued);
}

async fn bind(address: Address) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address.0).await.with_context(|| format!("cannot listen on {address}"))
}

fn warn_if_closed(guard: &Guard, address: SocketAddr) {
    if guard.admits_nobody(is_loopback(address)) {
        tracing::warn!("there are no auth.tokens, so off loopback only /metrics and the health checks will answer");
    }
    if guard.confines_everyone() {
        tracing::warn!(
            "every one of auth.tokens has a namespace, so no scrape shows the whole agent: add one without, for Prometheus"
        );
    }
}

/// Starts catching SIGTERM and SIGINT. The future ends at the first of them.
pub fn termination() -> std::io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// Each followed file stays open, and the usual soft limit is 1,024.
fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}
