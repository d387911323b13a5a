//! The signals that are passed on to a job.

use std::io;

use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

const PASSED_ON: [Signal; 6] = [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT, Signal::USR1, Signal::USR2];

/// A signal that came ignored, as under `nohup`, is left so. Catching it would undo that for the job too.
pub fn catch() -> io::Result<mpsc::UnboundedReceiver<Signal>> {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    let is_ignored = |candidate: &Signal| mask.unwrap_or(0) >> (candidate.as_raw() - 1) & 1 == 1;
    let (sender, receiver) = mpsc::unbounded_channel();
    for passed_on in PASSED_ON.into_iter().filter(|candidate| !is_ignored(candidate)) {
        let mut caught = signal(SignalKind::from_raw(passed_on.as_raw()))?;
        let sender = sender.clone();
        tokio::spawn(async move { while caught.recv().await.is_some() && sender.send(passed_on).is_ok() {} });
    }
    Ok(receiver)
}

/// A terminal sends Ctrl-C to the job itself, and many programs take a second one as an order to skip their clean-up.
pub fn came_from_terminal(caught: Signal) -> bool {
    let in_foreground = |terminal| rustix::termios::tcgetpgrp(terminal) == Ok(rustix::process::getpgrp());
    matches!(caught, Signal::INT | Signal::QUIT) && std::fs::File::open("/dev/tty").is_ok_and(in_foreground)
}

/// Whether a process that died of this signal was asked to stop, and did not crash.
pub fn stops(signal: i32) -> bool {
    [Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT].iter().any(|stop| stop.as_raw() == signal)
}
