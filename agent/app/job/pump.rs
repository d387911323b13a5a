//! Copies one stream byte for byte, with backpressure, and shows it to the observer on the way.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use lagline_core::{Channel, Input, JobObserver};
use lagline_systems::util::clock;
use lagline_systems::util::terminal::Throttle;
use rustix::event::{PollFd, PollFlags, poll};

const BUFFER_BYTES: usize = 64 << 10;
/// After a job has exited, a pipe that stays open this long belongs to something that it left behind.
const ORPHANED: Duration = Duration::from_secs(1);
/// A read that has waited this long has emptied the pipe.
const EMPTY: Duration = Duration::from_millis(50);

/// What a pipe is doing, by the phase that it is charged to.
#[derive(Clone, Copy)]
enum Activity {
    Reading,
    Counting,
    Writing,
}

pub struct Shared(Mutex<JobState>);

pub struct JobState {
    pub observer: JobObserver,
    spent: [Duration; 3],
    activity: (Activity, Instant),
    warnings: Throttle,
}

impl Shared {
    pub fn new(observer: JobObserver) -> Shared {
        let activity = (Activity::Reading, Instant::now());
        Shared(Mutex::new(JobState { observer, spent: Default::default(), activity, warnings: Throttle::default() }))
    }

    pub fn lock(&self) -> MutexGuard<'_, JobState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl JobState {
    fn turn_to(&mut self, next: Activity) {
        let now = Instant::now();
        let (previous, since) = std::mem::replace(&mut self.activity, (next, now));
        self.spent[previous as usize] += now - since;
    }

    /// A wait that is still going on is included, so a pipe that is stuck goes on saying where.
    pub fn report_timings(&mut self) {
        self.turn_to(self.activity.0);
        let [reading, counting, writing] = std::mem::take(&mut self.spent);
        self.observer.time(&[("changestream", reading), ("processing", counting), ("storage", writing)], clock::now());
    }
}

#[derive(Clone, Copy)]
enum PumpFlow {
    Moving,
    WaitingSince(Instant),
    Ended,
}

pub struct Pump {
    flow: Arc<Mutex<PumpFlow>>,
    first_asked: std::cell::OnceCell<Instant>,
}

impl Pump {
    /// With `timed`, the pump's waits are the pipe's phases. Both ends are closed when either ends.
    pub fn start(
        from: impl AsFd,
        to: impl AsFd,
        channel: Channel,
        timed: bool,
        shared: Arc<Shared>,
    ) -> io::Result<Pump> {
        // Plain files, because the standard streams buffer.
        let mut from = File::from(from.as_fd().try_clone_to_owned()?);
        let mut to = File::from(to.as_fd().try_clone_to_owned()?);
        let flow = Arc::new(Mutex::new(PumpFlow::Moving));
        let pump = Pump { flow: flow.clone(), first_asked: Default::default() };
        std::thread::Builder::new().spawn(move || {
            let set = |next| *flow.lock().unwrap_or_else(PoisonError::into_inner) = next;
            let mut buffer = vec![0; BUFFER_BYTES];
            loop {
                set(PumpFlow::WaitingSince(Instant::now()));
                let read = patiently(&mut from, PollFlags::IN, |from| from.read(&mut buffer)).unwrap_or(0);
                set(PumpFlow::Moving);
                // Counted before it is passed on, so that a checkpoint is known before its acknowledgement can come.
                observe(&shared, channel, timed, if read == 0 { Input::End } else { Input::Bytes(&buffer[..read]) });
                if read == 0 || write_all(&mut to, &buffer[..read]).is_err() {
                    return set(PumpFlow::Ended);
                }
                if timed {
                    shared.lock().turn_to(Activity::Reading);
                }
            }
        })?;
        Ok(pump)
    }

    /// Whether all that the job wrote has been passed on. Ask only once the job has exited.
    pub fn is_through(&self) -> bool {
        let exited = *self.first_asked.get_or_init(Instant::now);
        match *self.flow.lock().unwrap_or_else(PoisonError::into_inner) {
            PumpFlow::Moving => false,
            PumpFlow::WaitingSince(since) => exited.elapsed() > ORPHANED && since.elapsed() > EMPTY,
            PumpFlow::Ended => true,
        }
    }
}

fn observe(shared: &Shared, channel: Channel, timed: bool, input: Input<'_>) {
    let mut state = shared.lock();
    if timed {
        state.turn_to(Activity::Counting);
    }
    // Should a decoder ever panic, the bytes must still go through.
    let read =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| state.observer.read(channel, input, clock::now())));
    for (offset, problem) in read.unwrap_or_default() {
        state.warnings.warn(|| format!("the line at byte offset {offset} was passed on but not counted: {problem}"));
    }
    if timed {
        // After the source's end, the wait for the destination to finish is its time too.
        state.turn_to(Activity::Writing);
    }
}

fn write_all(to: &mut File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[patiently(to, PollFlags::OUT, |to| to.write(bytes))?..];
    }
    Ok(())
}

/// A neighbour in the pipeline may have left the stream non-blocking.
fn patiently(
    file: &mut File,
    ready: PollFlags,
    mut transfer: impl FnMut(&mut File) -> io::Result<usize>,
) -> io::Result<usize> {
    loop {
        match transfer(file) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => drop(poll(&mut [PollFd::new(file, ready)], None)),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}
