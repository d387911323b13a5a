//! Queries run one at a time, and namespaces take turns, however many queries each has waiting.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

#[derive(Default)]
pub(super) struct Turns {
    /// Only tokens have namespaces, so there are few.
    of_namespace: Mutex<HashMap<Option<String>, Arc<Queue<()>>>>,
    /// Here only the first query of each namespace waits.
    of_all: Arc<Queue<()>>,
}

pub(super) struct Turn {
    _of_all: OwnedMutexGuard<()>,
    _of_namespace: OwnedMutexGuard<()>,
}

impl Turns {
    /// `patience` is for the namespace's own queries, so that no other can make this fail.
    pub async fn take(&self, namespace: Option<String>, patience: Duration) -> Option<Turn> {
        let own =
            self.of_namespace.lock().unwrap_or_else(PoisonError::into_inner).entry(namespace).or_default().clone();
        let own = tokio::time::timeout(patience, own.lock_owned()).await.ok()?;
        Some(Turn { _of_all: self.of_all.clone().lock_owned().await, _of_namespace: own })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_namespace_waits_for_one_query_of_each_other() {
        let (turns, order) = (Turns::default(), Mutex::new(String::new()));
        let ask = async |namespace: char| {
            let _turn = turns.take(Some(namespace.into()), Duration::from_secs(3600)).await.unwrap();
            order.lock().unwrap().push(namespace);
            tokio::task::yield_now().await;
        };
        futures_util::future::join_all("aaaabbc".chars().map(ask)).await;
        assert_eq!(*order.lock().unwrap(), "abcabaa");
    }
}
