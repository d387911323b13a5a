//! The source of the dashboards and the alert rules. `UPDATE=1 cargo test -p lagline-monitoring` writes them to `dashboards/`.
//!
//! `queries` names what `dashboards` and `rules` both read, and `merge` says how the rules weigh the agents that share
//! a pipeline. `builder` knows the file formats.
#![allow(clippy::unwrap_used, clippy::panic, reason = "only tests run it")]

pub mod builder;
pub mod dashboards;
pub mod generated;
mod merge;
pub mod queries;
pub mod rules;
#[cfg(test)]
mod tests;
