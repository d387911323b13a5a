//! Runs a poller's blocking work on a thread of its own. A mount that hangs then costs one thread, and none of those
//! that scrapes need.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::within;

/// A running thread holds a second reference.
#[derive(Default)]
pub struct BlockingRead(Arc<()>);

impl BlockingRead {
    pub async fn run<T: Send + 'static>(
        &self,
        timeout: Duration,
        work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        ensure!(Arc::strong_count(&self.0) == 1, "an earlier read has still not returned");
        let running = self.0.clone();
        let (answer, answered) = tokio::sync::oneshot::channel();
        std::thread::Builder::new().name("poller".to_owned()).spawn(move || {
            let outcome = work();
            drop(running);
            let _ = answer.send(outcome);
        })?;
        within(timeout, async { answered.await.context("the read failed unexpectedly")? }).await
    }
}
