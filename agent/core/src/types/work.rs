//! The kinds of work that a phase's time is spent on.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// `storage:flush` is part of `storage`.
pub(crate) fn phase_of(span_name: &str) -> &str {
    span_name.split_once(':').map_or(span_name, |(phase, _)| phase)
}

/// What a phase's time is spent on, in the order in which a batch goes through them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    /// Waiting for changes, whether or not there are any to come.
    Waiting,
    Source,
    Cpu,
    Other,
    Storage,
}

impl Work {
    #[inline]
    pub fn of(phase: &str) -> Work {
        match phase {
            "changestream" => Work::Waiting,
            "source_checkpoint" => Work::Source,
            "processing" | "evaluate" => Work::Cpu,
            "storage" => Work::Storage,
            _ => Work::Other,
        }
    }
}

/// Time by kind of work. It is kept in nanoseconds, since a batch is added up many times and a `Duration` must carry.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(from = "[Duration; 5]", into = "[Duration; 5]")]
pub struct Effort([u64; 5]);

#[inline]
fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl From<[Duration; 5]> for Effort {
    fn from(times: [Duration; 5]) -> Effort {
        Effort(times.map(nanos))
    }
}

impl From<Effort> for [Duration; 5] {
    fn from(effort: Effort) -> [Duration; 5] {
        effort.0.map(Duration::from_nanos)
    }
}

impl Effort {
    #[inline]
    pub fn spend(&mut self, work: Work, time: Duration) {
        self.0[work as usize] = self.0[work as usize].saturating_add(nanos(time));
    }

    #[inline]
    pub fn add(&mut self, other: &Effort) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, time)| *sum = sum.saturating_add(time));
    }

    #[inline]
    pub fn on(&self, work: Work) -> Duration {
        Duration::from_nanos(self.0[work as usize])
    }

    /// By `Work as usize`.
    pub fn seconds(&self) -> [f64; 5] {
        self.0.map(|time| Duration::from_nanos(time).as_secs_f64())
    }

    /// Everything but waiting.
    #[inline]
    pub fn busy(&self) -> Duration {
        Duration::from_nanos(self.0[1..].iter().copied().fold(0, u64::saturating_add))
    }

    /// Keeps no more waiting than `most`.
    pub fn limit_waiting(&mut self, most: Duration) {
        self.0[Work::Waiting as usize] = self.0[Work::Waiting as usize].min(nanos(most));
    }
}
