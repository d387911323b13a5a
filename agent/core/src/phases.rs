//! Self time per phase, exactly as the system reported it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::histogram::Histogram;
use crate::labelled::{self, OTHER};

const MAX_PHASES: usize = 32;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Phases(Vec<(String, Histogram)>);

impl Phases {
    #[inline]
    pub fn observe(&mut self, phase: &str, time: Duration) {
        let index = self.position(phase).unwrap_or_else(|| self.add(phase));
        self.0[index].1.observe(time);
    }

    #[inline]
    fn position(&self, phase: &str) -> Option<usize> {
        self.0.iter().position(|(name, _)| name == phase)
    }

    #[cold]
    fn add(&mut self, phase: &str) -> usize {
        let has_room = self.0.len() < MAX_PHASES || Work::of(phase) != Work::Other;
        let phase = if has_room { labelled::fit(phase) } else { OTHER };
        self.position(phase).unwrap_or_else(|| {
            self.0.push((phase.to_owned(), Histogram::default()));
            self.0.len() - 1
        })
    }

    /// Total seconds by `Work as usize`.
    pub fn work_seconds(&self) -> [f64; 5] {
        let mut effort = Effort::default();
        self.0.iter().for_each(|(phase, times)| effort.spend(Work::of(phase), times.sum()));
        effort.0.map(|time| time.as_secs_f64())
    }

    pub fn histograms(&self) -> BTreeMap<String, Histogram> {
        self.0.iter().cloned().collect()
    }
}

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

/// Time by kind of work.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Effort([Duration; 5]);

impl Effort {
    #[inline]
    pub fn spend(&mut self, work: Work, time: Duration) {
        self.0[work as usize] = self.0[work as usize].saturating_add(time);
    }

    #[inline]
    pub fn add(&mut self, other: &Effort) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, time)| *sum = sum.saturating_add(time));
    }

    #[inline]
    pub fn on(&self, work: Work) -> Duration {
        self.0[work as usize]
    }

    /// Everything but waiting.
    #[inline]
    pub fn busy(&self) -> Duration {
        self.0[1..].iter().copied().fold(Duration::ZERO, Duration::saturating_add)
    }

    /// Keeps no more waiting than `most`.
    pub fn limit_waiting(&mut self, most: Duration) {
        self.0[Work::Waiting as usize] = self.on(Work::Waiting).min(most);
    }
}
