//! What the posts in progress share: memory, places in the engine's queue, and threads. No namespace can take all of any.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};

use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use lagline_systems::net::quota::{Lease, Quota};
use tokio::sync::{Mutex, OwnedMutexGuard, Semaphore};

use super::body::{busy, receive, stated_size, unzipped};
use super::{Refusal, off_thread};

/// Posts in progress may hold this many times the largest request between them.
const REQUESTS_IN_MEMORY: usize = 4;
/// The rest of the engine's queue is for the pollers.
const POSTS_IN_PROGRESS: usize = 192;
/// The other blocking threads are for scrapes and reports.
const THREADS: usize = 2;

pub(super) struct Intake {
    /// On the size of a request.
    pub limit: usize,
    memory: Quota,
    places: Quota,
    /// There are as many as the tokens have namespaces.
    turns: std::sync::Mutex<HashMap<Option<String>, Arc<Mutex<()>>>>,
    threads: Semaphore,
    /// A decoded request of OTLP is several times its size, so there is one at a time.
    pub otlp_decoding: Mutex<()>,
}

/// A post that has arrived whole. It holds its shares until it is dropped.
pub(super) struct Admission {
    memory: Lease,
    limit: usize,
    _place: Lease,
}

impl Admission {
    /// Pays for what the post has become, in place of what it was. No post costs more than the largest, or it could
    /// never fit.
    pub fn pay_for(&mut self, bytes: usize) -> Result<(), Refusal> {
        self.memory.grow_to(bytes.min(self.limit)).then_some(()).ok_or_else(busy)
    }
}

impl Intake {
    pub fn new(limit: usize) -> Intake {
        Intake {
            limit,
            memory: Quota::new(limit.saturating_mul(REQUESTS_IN_MEMORY)),
            places: Quota::new(POSTS_IN_PROGRESS),
            turns: std::sync::Mutex::default(),
            threads: Semaphore::new(THREADS),
            otlp_decoding: Mutex::default(),
        }
    }

    pub async fn admit(
        &self,
        namespace: Option<&str>,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<(Admission, Vec<u8>), Refusal> {
        let [mut memory, mut place] = [&self.memory, &self.places].map(|it| it.lease(namespace.map(str::to_owned)));
        let body = receive(headers, body, self.limit, &mut memory).await?;
        place.grow(1).then_some(()).ok_or_else(busy)?;
        let mut admission = Admission { memory, limit: self.limit, _place: place };
        admission.pay_for(stated_size(&body))?;
        Ok((admission, body))
    }

    /// Whoever waits for a thread or for a lock holds this first. Those are fair, so a namespace then waits for one
    /// post of each other namespace at most.
    pub async fn turn(&self, namespace: Option<&str>) -> OwnedMutexGuard<()> {
        let queue = {
            let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
            turns.entry(namespace.map(str::to_owned)).or_default().clone()
        };
        queue.lock_owned().await
    }

    /// Unzips and decodes on another thread.
    pub async fn decode<T: Send + 'static>(
        &self,
        mut admission: Admission,
        body: Vec<u8>,
        decode: impl FnOnce(&[u8]) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<(Admission, T), Refusal> {
        let _thread = self.threads.acquire().await;
        off_thread(move || {
            let body = unzipped(body, admission.limit)?;
            // An archive need not be honest about its size.
            admission.pay_for(body.len())?;
            Ok((admission, decode(&body)?))
        })
        .await?
    }
}

/// Threads and the engine carry on with a post whose client has left, so its shares must be held until they are done.
pub(super) async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T, Refusal>> + Send + 'static,
) -> Result<T, Refusal> {
    tokio::spawn(work).await.map_err(|_| Refusal(StatusCode::INTERNAL_SERVER_ERROR, "internal error".to_owned()))?
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use lagline_systems::util::codec::gzip;

    use super::*;

    async fn admit(intake: &Intake, namespace: &str, body: &[u8]) -> Option<(Admission, Vec<u8>)> {
        intake.admit(Some(namespace), &HeaderMap::new(), body.to_vec().into()).await.ok()
    }

    #[tokio::test]
    async fn a_namespace_leaves_memory_places_and_a_turn_to_the_next() {
        for (body, share) in [(gzip(&vec![b' '; 100_000]), 2), (b" ".to_vec(), POSTS_IN_PROGRESS / 2)] {
            let (intake, mut held) = (Intake::new(100_000), Vec::new());
            while let Some(post) = admit(&intake, "a", &body).await {
                held.push(post);
            }
            assert_eq!(held.len(), share);
            let _turn = intake.turn(Some("a")).await;
            assert!(intake.turn(Some("a")).now_or_never().is_none());
            let _other_turn = intake.turn(Some("b")).await;
            let (admission, body) = admit(&intake, "b", &body).await.unwrap();
            assert!(intake.decode(admission, body, |_| Ok(())).await.is_ok());
        }
    }

    #[tokio::test]
    async fn an_archive_that_understates_its_size_pays_once_it_is_unzipped() {
        let (intake, body) = (Intake::new(100_000), [gzip(&vec![b' '; 99_000]), gzip(b" ")].concat());
        let mut outcomes = Vec::new();
        for _ in 0..3 {
            let (admission, body) = admit(&intake, "a", &body).await.unwrap();
            outcomes.push(intake.decode(admission, body, |_| Ok(())).await);
        }
        assert!(matches!(outcomes[..], [Ok(_), Ok(_), Err(Refusal(StatusCode::TOO_MANY_REQUESTS, _))]));
    }
}
