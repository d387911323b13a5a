//! Something that callers share, such as memory or connections. A namespace may hold half of what the others leave.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone)]
pub struct Quota {
    total: usize,
    /// By namespace, with `None` for the callers that are confined to none.
    held: Arc<Mutex<HashMap<Option<String>, usize>>>,
}

/// Gives back what it holds when it is dropped.
pub struct Lease {
    quota: Quota,
    namespace: Option<String>,
    amount: usize,
}

impl Quota {
    pub fn new(total: usize) -> Quota {
        Quota { total, held: Arc::default() }
    }

    /// It holds nothing yet.
    pub fn lease(&self, namespace: Option<String>) -> Lease {
        Lease { quota: self.clone(), namespace, amount: 0 }
    }

    fn held(&self) -> MutexGuard<'_, HashMap<Option<String>, usize>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Lease {
    /// Returns whether there was room.
    #[must_use]
    pub fn grow(&mut self, more: usize) -> bool {
        let mut held = self.quota.held();
        let all: usize = held.values().sum();
        let own = held.entry(self.namespace.clone()).or_default();
        let left = self.quota.total.saturating_sub(all - *own);
        let fits = own.saturating_add(more) <= if self.namespace.is_some() { left.div_ceil(2) } else { left };
        if fits {
            *own += more;
            self.amount += more;
        }
        fits
    }

    /// Gives back what it holds beyond `most`.
    pub fn shrink_to(&mut self, most: usize) {
        let surplus = self.amount.saturating_sub(most);
        self.quota.held().get_mut(&self.namespace).into_iter().for_each(|own| *own -= surplus);
        self.amount -= surplus;
    }

    /// As [`Lease::grow`], to this much in all. It never shrinks.
    #[must_use]
    pub fn grow_to(&mut self, amount: usize) -> bool {
        amount <= self.amount || self.grow(amount - self.amount)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}

#[test]
fn each_namespace_leaves_room_for_the_next() {
    let quota = Quota::new(16);
    let take_all = |namespace: Option<&str>| {
        let mut lease = quota.lease(namespace.map(str::to_owned));
        while lease.grow(1) {}
        lease
    };
    let leases = [Some("a"), Some("a"), Some("b"), None].map(take_all);
    assert_eq!(leases.each_ref().map(|lease| lease.amount), [8, 0, 4, 4]);
    drop(leases);
    assert_eq!(take_all(None).amount, 16);
}
