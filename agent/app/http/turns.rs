//! Keeps one namespace's reading from taking the threads that everyone's requests share.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::{Instant, sleep_until};

use super::{Refusal, off_thread};

/// A namespace rests this many times as long as its last answer took, so it gets a quarter of a thread at most.
const REST: u32 = 3;

/// When each namespace may next be answered.
#[derive(Default)]
pub(super) struct Turns(std::sync::Mutex<HashMap<String, Arc<Mutex<Instant>>>>);

pub(super) struct Turn(Option<OwnedMutexGuard<Instant>>);

impl Turns {
    /// A caller that is confined to no namespace never waits. Take the turn before the view, so that those who wait
    /// hold no old views.
    pub async fn take(&self, namespace: Option<&str>) -> Turn {
        let Some(namespace) = namespace else { return Turn(None) };
        let queue = {
            let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            queues.entry(namespace.to_owned()).or_insert_with(|| Arc::new(Mutex::new(Instant::now()))).clone()
        };
        let rested = queue.lock_owned().await;
        sleep_until(*rested).await;
        Turn(Some(rested))
    }
}

impl Turn {
    /// The turn goes with the work, which carries on if the caller leaves.
    pub async fn spend<T: Send + 'static>(self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
        off_thread(move || {
            let start = Instant::now();
            let result = work();
            if let Some(mut rested) = self.0 {
                *rested = Instant::now() + start.elapsed() * REST;
            }
            result
        })
        .await
    }
}

#[tokio::test]
async fn a_namespace_waits_for_itself_and_its_rest_and_nobody_else_does() {
    use futures_util::FutureExt;
    let (turns, work) = (Turns::default(), std::time::Duration::from_millis(20));
    let first = turns.take(Some("a")).await;
    let mut second = std::pin::pin!(turns.take(Some("a")));
    let _others = (turns.take(Some("b")).await, turns.take(None).await, turns.take(None).await);
    assert!(second.as_mut().now_or_never().is_none());
    let start = Instant::now();
    assert!(first.spend(move || std::thread::sleep(work)).await.is_ok());
    second.await;
    assert!(start.elapsed() >= work * (1 + REST));
}
