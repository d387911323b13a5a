//! Self time per phase, exactly as the system reported it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::types::histogram::Histogram;
use crate::types::labelled::{self, OTHER};
use crate::types::work::{Effort, Work};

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
        effort.seconds()
    }

    pub fn histograms(&self) -> BTreeMap<String, Histogram> {
        self.0.iter().cloned().collect()
    }
}
