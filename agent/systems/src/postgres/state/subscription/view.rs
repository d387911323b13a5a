//! A subscription in the report.

use serde::{Deserialize, Serialize};

use super::Subscription;
use super::sample::TableSample;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SubscriptionView {
    pub name: String,
    pub database: String,
    pub enabled: bool,
    pub has_worker: bool,
    pub apply_errors: u64,
    pub sync_errors: u64,
    pub lock_wait_seconds: Option<f64>,
    /// Both are `None` for a subscription of another database.
    pub table_count: Option<u64>,
    pub tables_not_ready: Option<u64>,
    pub tables: Vec<TableSample>,
}

impl SubscriptionView {
    pub fn of(subscription: &Subscription) -> Option<SubscriptionView> {
        let sample = subscription.sample.as_ref()?;
        Some(SubscriptionView {
            name: sample.name.clone(),
            database: sample.database.clone(),
            enabled: sample.enabled,
            has_worker: sample.worker.is_some(),
            apply_errors: sample.apply_errors,
            sync_errors: sample.sync_errors,
            lock_wait_seconds: sample.lock_wait,
            table_count: sample.table_count,
            tables_not_ready: sample.table_count.map(|_| subscription.unready().count() as u64),
            tables: sample.tables.clone(),
        })
    }
}
