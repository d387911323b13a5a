//! Metrics, read from a view whenever they are wanted, so that a series ends when its subject does.
//!
//! The catalogue's metrics give points, which belong to no format. `exposition` and `continuity` read them.

mod catalogue;
mod continuity;
mod dataflows;
mod exposition;
mod point;

pub use self::continuity::Continuity;
pub use self::exposition::encode;
