//! How a part of the report is shown: as metrics, as SQL relations, and to a person. It names no system and no format.

mod metric;
mod relation;
mod table;

pub use self::metric::{Metric, PointValue, Series, counter, gauge, histogram};
pub use self::relation::{Relation, relation};
pub use self::table::{Table, UNKNOWN, bounded, lag_or_unknown, or_unknown};

/// A labelled sentence. The label has ten letters at most.
pub type Fact = (&'static str, String);

/// The part of a pipeline's report that only one system has. Its default shows nothing.
pub trait Show: Sized + 'static {
    fn metrics() -> Vec<Metric<Self>> {
        Vec::new()
    }

    fn relations() -> Vec<Relation<Self>> {
        Vec::new()
    }

    /// For the terminal and the page alike, as are the tables.
    fn facts(&self) -> Vec<Fact> {
        Vec::new()
    }

    /// Those without rows are not shown.
    fn tables(&self) -> Vec<Table> {
        Vec::new()
    }

    /// What the system itself calls the pipeline: a kind and an id. `discover` lists it, and other agents take the
    /// pipeline's name from there.
    fn source_id(&self) -> Option<(&'static str, &str)> {
        None
    }
}

/// For a system that adds nothing to the report.
impl Show for () {}
