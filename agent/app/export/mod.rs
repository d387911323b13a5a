//! The forms in which views and spans leave the agent.

mod adjustments;
mod advice;
mod attainment;
mod attention;
pub mod comparisons;
pub mod metrics;
pub mod orders;
pub mod otlp;
pub mod page;
pub mod perfetto;
pub mod report;
mod sections;
pub mod text;
mod view;

pub use self::view::View;
