//! Accepts connections, with limits that `axum::serve` lacks. At a limit the oldest client gives way, so slow and
//! idle ones can neither pile up nor keep a scrape out.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::Response;
use bytes::Bytes;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use lagline_systems::net::access::Guard;
use lagline_systems::net::tls::{Identity, Stream};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;

use super::guard::{ConnectionOwner, refuse};

const MAX_CONNECTIONS: usize = 1024;
/// Of answers that their clients have yet to take. The newest few are always kept, whatever their size.
const MAX_UNSENT_BYTES: usize = 64 << 20;
const ALWAYS_KEPT: usize = 3;
/// Also ends a kept-alive connection that sends no further request.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// The first byte of a TLS handshake. No request in plain HTTP starts with it.
const HANDSHAKE_RECORD: u8 = 0x16;
/// Ends a connection whose client never reads its answer. One in use is closed between two requests.
const LIFETIME: Duration = Duration::from_secs(300);
const LAST_REQUEST: Duration = Duration::from_secs(40);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(2);

struct HttpConnection {
    task: JoinHandle<()>,
    answer: Arc<Mutex<Weak<ResponseBody>>>,
    owner: ConnectionOwner,
}

/// A body, which lives until the last of it has been sent.
struct ResponseBody {
    body: Bytes,
    made: Instant,
}

struct SharedBody(Arc<ResponseBody>);

impl AsRef<[u8]> for SharedBody {
    fn as_ref(&self) -> &[u8] {
        &self.0.body
    }
}

/// Serves until `stop` changes, then lets requests in flight finish.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    guard: watch::Receiver<Guard>,
    mut stop: watch::Receiver<()>,
) {
    let mut connections = Vec::<HttpConnection>::new();
    let answered = Arc::new(Notify::new());
    loop {
        tokio::select! {
            stream = lagline_systems::net::accept(&listener) => {
                connections.retain(|connection| !connection.task.is_finished());
                if connections.len() == MAX_CONNECTIONS {
                    shed_oldest(&mut connections);
                }
                let (answer, owner) = (Arc::default(), ConnectionOwner::default());
                let opening = open(stream, guard.borrow().tls.clone(), router.clone());
                let serving = converse(opening, Arc::clone(&answer), owner.clone(), answered.clone(), stop.clone());
                let task = tokio::spawn(serving);
                connections.push(HttpConnection { task, answer, owner });
            }
            () = answered.notified() => shed_unread(&connections),
            _ = stop.changed() => break,
        }
    }
    drop(listener);
    let tasks = connections.into_iter().map(|connection| connection.task);
    let _ = tokio::time::timeout(SHUTDOWN_GRACE, async {
        for task in tasks {
            let _ = task.await;
        }
    })
    .await;
}

/// Whoever has the most connections gives way. Those that have admitted nobody count as one caller's.
fn shed_oldest(connections: &mut Vec<HttpConnection>) {
    let mut by_owner = HashMap::new();
    for (place, connection) in connections.iter().enumerate() {
        by_owner.entry(connection.owner.0.get()).or_insert((0, place)).0 += 1;
    }
    if let Some((_, oldest)) = by_owner.into_values().max() {
        connections.remove(oldest).task.abort();
    }
}

fn shed_unread(connections: &[HttpConnection]) {
    let unsent =
        |connection: &HttpConnection| connection.answer.lock().unwrap_or_else(PoisonError::into_inner).upgrade();
    let mut answers: Vec<_> = connections.iter().filter_map(|it| Some((unsent(it)?, &it.task))).collect();
    answers.sort_by_key(|(answer, _)| std::cmp::Reverse(answer.made));
    let mut bytes = 0;
    for (rank, (answer, task)) in answers.iter().enumerate() {
        bytes += answer.body.len();
        if bytes > MAX_UNSENT_BYTES && rank >= ALWAYS_KEPT {
            task.abort();
        }
    }
}

/// The stream to speak HTTP on, and what answers there.
async fn open(stream: TcpStream, tls: Option<Identity>, router: Router) -> std::io::Result<(Box<dyn Stream>, Router)> {
    let Some(tls) = tls else { return Ok((Box::new(stream), router)) };
    let mut first = [0];
    stream.peek(&mut first).await?;
    if first == [HANDSHAKE_RECORD] {
        return Ok((tls.handshake(stream).await?, router));
    }
    let explain = |request: axum::extract::Request| async move {
        refuse(&request, StatusCode::FORBIDDEN, "this agent speaks only TLS, so call it at https://")
    };
    Ok((Box::new(stream), Router::new().fallback(explain)))
}

async fn converse(
    opening: impl Future<Output = std::io::Result<(Box<dyn Stream>, Router)>>,
    last: Arc<Mutex<Weak<ResponseBody>>>,
    owner: ConnectionOwner,
    answered: Arc<Notify>,
    mut stop: watch::Receiver<()>,
) {
    let Ok(Ok((stream, router))) = tokio::time::timeout(HANDSHAKE_TIMEOUT, opening).await else { return };
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: hyper::Request<_>| async {
        request.extensions_mut().insert(owner.clone());
        let (head, body) = router.call(request).await?.into_parts();
        // Every route answers with bytes that are already in memory.
        let answer = Arc::new(ResponseBody {
            body: axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default(),
            made: Instant::now(),
        });
        *last.lock().unwrap_or_else(PoisonError::into_inner) = Arc::downgrade(&answer);
        answered.notify_one();
        Ok::<_, Infallible>(Response::from_parts(head, Body::from(Bytes::from_owner(SharedBody(answer)))))
    });
    let mut builder = hyper::server::conn::http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(64 << 10);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    tokio::select! {
        _ = &mut connection => return,
        _ = tokio::time::timeout(LIFETIME, stop.changed()) => connection.as_mut().graceful_shutdown(),
    }
    let _ = tokio::time::timeout(LAST_REQUEST, connection).await;
}
