//! Takes a job's events to the agent and to a file, in order, once, and in bounded memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use lagline_core::JobObserver;
use lagline_systems::net::client::Client;
use lagline_systems::util::clock;
use lagline_systems::util::terminal::{Throttle, plain_path};
use tokio::sync::Notify;

/// Past this much unsent, the events give way to the run's totals.
const MAX_QUEUED_BYTES: usize = 8 << 20;
const MAX_REQUEST_BYTES: usize = 512 << 10;
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// How long the exit may wait for an agent that takes nothing.
const LAST_CHANCE: Duration = Duration::from_secs(2);
/// The same for one that has answered during this run, and so is probably restarting.
const RESTART: Duration = Duration::from_secs(45);

#[derive(Default)]
struct RequestQueue {
    /// Whole lines, a request's worth at most in each.
    waiting: VecDeque<Vec<u8>>,
    bytes: usize,
    in_flight: bool,
    requests_settled: u64,
}

#[derive(Default)]
struct SharedQueue {
    queue: Mutex<RequestQueue>,
    added: Notify,
}

impl SharedQueue {
    fn queue(&self) -> MutexGuard<'_, RequestQueue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(&self, events: &[u8]) {
        let mut queue = self.queue();
        queue.bytes += events.len();
        for event in events.split_inclusive(|byte| *byte == b'\n') {
            match queue.waiting.back_mut() {
                Some(last) if last.len() + event.len() <= MAX_REQUEST_BYTES => last.extend_from_slice(event),
                _ => queue.waiting.push_back(event.to_vec()),
            }
        }
        self.added.notify_one();
    }

    /// These go first, each as a request of its own.
    fn put_back(&self, requests: &[&[u8]]) {
        let mut queue = self.queue();
        for request in requests.iter().rev().filter(|request| !request.is_empty()) {
            queue.bytes += request.len();
            queue.waiting.push_front(request.to_vec());
        }
    }
}

pub struct EventSender {
    shared: Option<Arc<SharedQueue>>,
    /// Events were dropped. Later ones would not match what the agent knows, so only totals follow.
    totals_only: bool,
    file: Option<(PathBuf, File)>,
    unwritten: Vec<u8>,
}

impl EventSender {
    /// `uncounted` is the event that stands in for one which the agent refuses.
    pub fn new(run: String, uncounted: Vec<u8>, client: Option<Client>, events: Option<PathBuf>) -> EventSender {
        let shared = client.map(|client| {
            let shared = Arc::new(SharedQueue::default());
            tokio::spawn(deliver(client, run, uncounted, shared.clone()));
            shared
        });
        let file =
            events.and_then(|path| match crate::input::files::never_waiting().create(true).append(true).open(&path) {
                Ok(file) => Some((path, file)),
                Err(error) => {
                    tracing::warn!("cannot write events to {}: {error}", plain_path(&path));
                    None
                }
            });
        EventSender { shared, totals_only: false, file, unwritten: Vec::new() }
    }

    /// Takes what the observer has. `closing` says that only the run's end will follow.
    pub fn collect(&mut self, observer: &mut JobObserver, closing: bool) {
        let events = self.take(observer);
        let Some(shared) = &self.shared else { return };
        let queued = shared.queue().bytes;
        if !self.totals_only && queued + events.len() <= MAX_QUEUED_BYTES {
            return shared.add(&events);
        }
        if !std::mem::replace(&mut self.totals_only, true) {
            tracing::warn!(
                "too many events wait for the agent, so from here on it will be sent this run's totals alone"
            );
            let mut queue = shared.queue();
            queue.waiting = VecDeque::new();
            queue.bytes = 0;
        } else if !closing && (queued > 0 || events.is_empty()) {
            return;
        }
        shared.add(&observer.totals(clock::now()));
    }

    /// Takes the run's end, which is sent whatever else was not.
    pub fn collect_last(&mut self, observer: &mut JobObserver) {
        let events = self.take(observer);
        self.shared.iter().for_each(|shared| shared.add(&events));
    }

    fn take(&mut self, observer: &mut JobObserver) -> Vec<u8> {
        let events = observer.take_events(clock::now());
        self.unwritten.extend_from_slice(&events);
        events
    }

    /// Apart from collecting, so that a slow disk never holds the lock that the job's data needs.
    pub fn write_file(&mut self) {
        let events = std::mem::take(&mut self.unwritten);
        if let Some((path, file)) = &mut self.file
            && let Err(error) = file.write_all(&events)
        {
            tracing::warn!("cannot write events to {}: {error}", plain_path(path));
            self.file = None;
        }
    }

    /// Waits for as long as the agent goes on taking events.
    pub async fn finish(self) {
        let Some(shared) = self.shared else { return };
        let (mut settled, mut waiting_since) = (0, tokio::time::Instant::now());
        while waiting_since.elapsed() < if settled > 0 { RESTART } else { LAST_CHANCE } {
            match &*shared.queue() {
                queue if queue.waiting.is_empty() && !queue.in_flight => return,
                queue if queue.requests_settled > settled => {
                    (settled, waiting_since) = (queue.requests_settled, tokio::time::Instant::now());
                }
                _ => {}
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        tracing::warn!(
            "the agent did not get the last events of this run; --events and --report keep them without one"
        );
    }
}

/// A request is sent again unchanged, under its key, until it has an answer.
async fn deliver(client: Client, run: String, uncounted: Vec<u8>, shared: Arc<SharedQueue>) {
    let mut warnings = Throttle::default();
    let mut failing = false;
    loop {
        let (next, number) = {
            let mut queue = shared.queue();
            let next = queue.waiting.pop_front();
            queue.requests_settled += u64::from(queue.in_flight);
            queue.in_flight = next.is_some();
            queue.bytes -= next.as_ref().map_or(0, Vec::len);
            (next, queue.requests_settled)
        };
        let Some(body) = next.map(Bytes::from) else {
            shared.added.notified().await;
            continue;
        };
        while let Err(call) = client.post(body.clone(), &format!("{run}-{number}")).await {
            if !std::mem::replace(&mut failing, true) {
                warnings.warn(|| format!("{}; the job goes on", call.error));
            }
            if call.is_final && body != uncounted {
                shared.put_back(&halves(&body).unwrap_or([&uncounted, &[]]));
                break;
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
        failing = false;
    }
}

/// `None` for a single line.
fn halves(lines: &[u8]) -> Option<[&[u8]; 2]> {
    let ends: Vec<usize> = memchr::memchr_iter(b'\n', lines).collect();
    let middle = ends.get((ends.len() / 2).checked_sub(1)?)?;
    Some(lines.split_at(middle + 1).into())
}
