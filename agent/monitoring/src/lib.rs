//! The source of the dashboards and the alert rules. `UPDATE=1 cargo test -p lagline-monitoring` writes them to `dashboards/`.
//!
//! `queries` and `merge` say how the agents that share a pipeline are merged, and both `dashboards` and `rules` are
//! made from them. `builder` knows the file formats.
#![allow(clippy::unwrap_used, clippy::panic, reason = "only tests run it")]

pub mod builder;
pub mod dashboards;
pub mod generated;
mod merge;
pub mod queries;
pub mod rules;
#[cfg(test)]
mod tests;
