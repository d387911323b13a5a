//! Metrics, read from a view whenever they are wanted, so that a series ends when its subject does.
//!
//! The catalogue's metrics give points, which belong to no format. The other modules here read them.

mod alerting;
mod catalogue;
mod continuity;
mod dataflows;
pub mod exposition;
mod marks;
pub mod open_metrics;
mod otlp_messages;
mod point;
mod start_times;

pub use self::continuity::Continuity;
pub use self::otlp_messages::MetricRequests;
