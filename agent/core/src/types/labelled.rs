//! Counts by a label that comes from the input, with a bound on the labels.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

const MAX_LABELS: usize = 64;
/// Anything longer is a message, not a code, and may hold users' data.
pub(crate) const MAX_LABEL_BYTES: usize = 64;
pub(crate) const OTHER: &str = "other";

/// `label`, if it is fit to be one.
pub fn fit(label: &str) -> &str {
    if label.is_empty() || label.len() > MAX_LABEL_BYTES { OTHER } else { label }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Labelled(pub BTreeMap<String, u64>);

impl Labelled {
    pub fn add(&mut self, label: &str, count: u64) {
        self.add_within(false, label, count);
    }

    /// With `is_full`, memory is short, and a label is added only if it is the first.
    pub fn add_within(&mut self, is_full: bool, label: &str, count: u64) {
        if count == 0 {
            return;
        }
        let label = fit(label);
        let most = if is_full { 1 } else { MAX_LABELS };
        let label = if self.0.len() < most || self.0.contains_key(label) { label } else { OTHER };
        match self.0.get_mut(label) {
            Some(total) => *total = total.saturating_add(count),
            None => drop(self.0.insert(label.to_owned(), count)),
        }
    }

    pub fn total(&self) -> u64 {
        self.0.values().copied().fold(0, u64::saturating_add)
    }
}
