//! What the decoders of live logs remember, as a part of the budget for memory.

use std::collections::BTreeMap;

use crate::types::settings::Limits;

/// They may take one part in this many of the budget, and of a namespace's share.
const SHARE: usize = 4;

/// In bytes.
#[derive(Debug, Default)]
pub(crate) struct Holdings {
    all: usize,
    by_namespace: BTreeMap<Option<String>, usize>,
}

impl Holdings {
    pub fn record(&mut self, namespace: Option<&str>, before: usize, after: usize) {
        if before != after {
            for held in [self.by_namespace.entry(namespace.map(str::to_owned)).or_default(), &mut self.all] {
                *held = (*held + after).saturating_sub(before);
            }
        }
    }

    pub fn each(&self) -> impl Iterator<Item = (Option<&str>, usize)> {
        self.by_namespace.iter().map(|(namespace, held)| (namespace.as_deref(), *held))
    }

    /// Whose logs must give way: a namespace that is past its share, or if all are past theirs, who holds the most.
    pub fn in_excess(&self, limits: &Limits) -> Option<&Option<String>> {
        let is_over = |namespace: &Option<String>, held: usize| {
            namespace.is_some() && held > limits.state_bytes_per_namespace / SHARE
        };
        let ranked = self.by_namespace.iter().map(|(namespace, held)| (is_over(namespace, *held), held, namespace));
        let (is_over, _, namespace) = ranked.max()?;
        (is_over || self.all > limits.state_bytes / SHARE).then_some(namespace)
    }
}
