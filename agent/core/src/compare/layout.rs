//! The two ends, and what the comparison needs to know of a table at both.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum End {
    Source,
    Destination,
}

/// How one table is compared.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// Those that are compared, besides the key.
    pub columns: Vec<String>,
    /// The source's columns that the destination lacks.
    pub lacking: Vec<String>,
    /// Both ends put keys in the same order, so a range of them means the same to both.
    pub is_ordered_alike: bool,
    /// Rows that only the destination has cannot be listed, or are meant to be there.
    pub ignores_extras: bool,
    /// It changes with anything that would make a bookmark wrong.
    pub checksum: u64,
}
