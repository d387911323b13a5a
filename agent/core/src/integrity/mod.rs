//! Whether what a pipeline has moved is all there. Its status says only whether it moves.

pub mod view;

use serde::{Deserialize, Serialize};

use crate::types::loss::Sign;

const MAX_SIGNS: usize = 32;

/// The signs of past losses. They stay until somebody acknowledges them, or a later comparison passes.
/// The one that was noticed last comes last.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct PastSigns(Vec<Sign>);

impl PastSigns {
    /// A sign for which there is no room loses only its subject.
    pub fn note(&mut self, mut sign: Sign, is_full: bool) {
        if (is_full || self.0.len() >= MAX_SIGNS) && self.find(&sign).is_none() {
            sign.subject.clear();
        }
        if let Some(known) = self.find(&sign).map(|index| self.0.remove(index)) {
            sign.since = known.since.min(sign.since);
            sign.records = known.records.zip(sign.records).map(|(sum, more)| sum.saturating_add(more));
        }
        self.0.push(sign);
    }

    fn find(&self, sign: &Sign) -> Option<usize> {
        self.0.iter().position(|known| (known.loss, &known.subject) == (sign.loss, &sign.subject))
    }

    /// Returns whether any has gone.
    pub fn clear(&mut self, is_cleared: impl Fn(&Sign) -> bool) -> bool {
        self.0.extract_if(.., |sign| is_cleared(sign)).count() > 0
    }

    pub fn all(&self) -> &[Sign] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
