//! How the agent's other parts reach the engine.

use std::sync::Arc;
use std::sync::mpsc::{SyncSender, TrySendError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use lagline_systems::PolledStates;
use lagline_systems::polling::{StateJob, StateOwner};
use tokio::sync::watch;

use super::{DeliveryRequest, OrderRequest, PeerNews, Request, Setup};
use crate::export::View;
use crate::input::kubernetes::Decision;
use crate::input::polled::LastPoll;

/// An engine that takes longer is not idle but busy, and its last view must do.
const WAKING_TIME: Duration = Duration::from_millis(250);
/// For one that would otherwise be said to hang. It is within a probe's timeout.
const LAST_CHANCE: Duration = Duration::from_secs(2);
/// The alert on a hung agent has fired by then.
const HOPELESS: Duration = Duration::from_secs(180);

pub enum Command {
    Post(Request),
    Deliver(DeliveryRequest),
    Order(OrderRequest),
    Peer(PeerNews),
    Poll(StateJob<PolledStates>),
    /// An input's poll has ended.
    Polled(String, LastPoll),
    /// This node's pods, or `None` if the API server is away.
    Pods(Option<Vec<Decision>>),
    Configure(Box<Setup>),
    ConfigRejected,
    /// Someone waits for a view.
    Wake,
    Stop,
}

#[derive(Clone)]
pub struct Handle {
    pub commands: SyncSender<Command>,
    pub view: watch::Receiver<Arc<View>>,
}

impl Handle {
    /// The latest view. If that is overdue, an idle engine is woken to make another.
    pub async fn current(&self) -> Arc<View> {
        let mut views = self.view.clone();
        let last = views.borrow_and_update().clone();
        if last.next_due.is_some_and(|due| due < Instant::now()) {
            let _ = self.commands.try_send(Command::Wake);
            let patience = if last.overdue().is_some() { LAST_CHANCE } else { WAKING_TIME };
            let _ = tokio::time::timeout(patience, views.changed()).await;
        }
        let view = views.borrow().clone();
        // One that has only now become overdue has not had its last chance.
        if view.overdue().is_some() && last.overdue().is_some() { Arc::new(view.withheld()) } else { view }
    }

    /// Waits for a view that shows all that has been answered so far, but not for an engine that is held up.
    pub async fn catch_up(&self) {
        let mut views = self.view.clone();
        views.mark_unchanged();
        let _ = self.commands.try_send(Command::Wake);
        let _ = tokio::time::timeout(LAST_CHANCE, views.changed()).await;
    }

    /// Whether the engine has hung for so long that a restart is the better hope. A sound engine is not disturbed.
    pub async fn is_beyond_hope(&self) -> bool {
        let is_long_overdue = |view: &View| view.overdue() > Some(HOPELESS);
        let is_suspect = is_long_overdue(&self.view.borrow());
        is_suspect && is_long_overdue(&*self.current().await)
    }

    /// Waits for room in the queue. If the engine has gone, `Agent::failure` says so.
    pub async fn send(&self, mut command: Command) {
        while let Err(TrySendError::Full(returned)) = self.commands.try_send(command) {
            command = returned;
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

#[async_trait]
impl StateOwner<PolledStates> for Handle {
    async fn run(&mut self, job: StateJob<PolledStates>) -> anyhow::Result<()> {
        self.send(Command::Poll(job)).await;
        Ok(())
    }
}
