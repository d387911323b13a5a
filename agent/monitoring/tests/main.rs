//! The rules and the panels, run by promtool.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod alerts;
mod attainment;
mod forms;
mod outages;
mod witnesses;
