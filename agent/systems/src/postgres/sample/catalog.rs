//! What one look at a database's catalog has found: who is meant to get which tables, and how much was written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lagline_core::Time;

/// By database. One that could not be read has the reason, which quotes nothing.
pub type Catalogs = BTreeMap<String, Result<Catalog, &'static str>>;
/// A hash of a table's schema and name, which are the same at both ends.
pub type TableKey = u64;

#[derive(Debug, Default)]
pub struct Catalog {
    pub at: Time,
    /// It was read after all the counts. A standby has none.
    pub head: Option<u64>,
    /// At least so many rows were changed and committed since the look before, if there was one.
    pub committed_rows: Option<u64>,
    pub tables: Vec<Table>,
    pub publications: BTreeMap<String, Publication>,
    /// By the slot's name.
    pub slots: BTreeMap<String, Decoding>,
    /// By the subscription's name.
    pub subscriptions: BTreeMap<String, Arc<Subscribed>>,
}

#[derive(Debug, Default)]
pub struct Table {
    pub id: u32,
    pub key: TableKey,
    pub name: String,
    /// Rows inserted, updated or deleted. A partitioned table has those of its partitions. A standby counts none.
    pub writes: Option<u64>,
    /// By the planner's estimate.
    pub has_rows: bool,
    pub is_partition: bool,
    pub is_partitioned: bool,
}

#[derive(Debug, Default)]
pub struct Publication {
    pub tables: BTreeSet<TableKey>,
    /// Those with a row filter.
    pub filtered: BTreeSet<String>,
}

/// What the server has done for one slot.
#[derive(Clone, Debug, Default)]
pub struct Decoding {
    pub confirmed: Option<u64>,
    /// The size of the changes that it has decoded, of any table. `None` if that may leave some out.
    pub bytes: Option<u64>,
    /// It changes when those counts are reset.
    pub epoch: String,
    /// What its consumer has asked for, while that is connected.
    pub publications: Option<Vec<String>>,
    /// Its consumer has asked to be spared what was itself replicated.
    pub filters_origins: bool,
}

#[derive(Debug, Default)]
pub struct Subscribed {
    pub publications: Vec<String>,
    pub tables: BTreeSet<TableKey>,
    /// Those that were added without a copy of their rows.
    pub uncopied: BTreeSet<TableKey>,
    /// No table's copy is from an earlier position of the publisher.
    pub copied_from: u64,
    pub is_copied: bool,
}

impl Table {
    pub fn may_have_rows(&self) -> bool {
        self.has_rows || self.writes != Some(0)
    }
}
