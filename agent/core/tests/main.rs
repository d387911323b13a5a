//! The core, driven as the agent drives it: text in, a report out.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod airbyte;
mod attainment;
mod comparing;
mod connect;
mod connect_cause;
mod dataflow;
mod formats;
mod histories;
mod incidents;
mod integrity;
mod lag_and_status;
mod ledger;
mod meltano;
mod merge;
mod native;
mod orchestrator;
mod phases;
mod powersync;
mod retiring;
mod spells;
mod support;
mod traces;
mod trouble;
mod twice;
mod unseen;
mod waiting;
