//! A table's comparison in the report.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::types::time::Time;

/// From the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RowVerdict {
    Differs,
    Overdue,
    Unknown,
    Matches,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub table: String,
    pub verdict: RowVerdict,
    pub reason: String,
    /// At the source.
    pub rows: Option<u64>,
    pub missing: Option<u64>,
    pub extra: Option<u64>,
    /// Without the rows that differ only in `columns_everywhere`.
    pub changed: Option<u64>,
    /// Rows that differ, without a proof that they are not on their way.
    pub overdue: Option<u64>,
    /// Rows that were written too often to be seen to agree as a whole.
    pub busy: Option<u64>,
    /// In how many rows each column differs.
    pub columns: BTreeMap<String, u64>,
    pub columns_everywhere: Vec<String>,
    /// When its reading began.
    pub as_of: Option<Time>,
    /// When a difference was first seen.
    pub since: Option<Time>,
    /// All of the table was read. Otherwise the counts are lower bounds.
    pub complete: bool,
    /// The next pass is not overdue.
    pub recent: bool,
}

impl RowVerdict {
    pub fn is_trouble(self) -> bool {
        self < RowVerdict::Unknown
    }
}

impl Comparison {
    /// `public.orders: 3 rows are missing`.
    pub fn summary(&self) -> String {
        format!("{}: {}", self.table, self.reason)
    }

    /// The rows that differ in any way, as far as is known.
    pub fn differing(&self) -> u64 {
        [self.missing, self.extra, self.changed, self.overdue].into_iter().flatten().fold(0, u64::saturating_add)
    }
}
