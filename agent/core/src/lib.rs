//! The pure core of lagline: bytes, events and a time go in, and values come out. It reads no clock and does no I/O.
//!
//! This crate is an internal part of the `lagline` program, which pins its exact version. It offers no API to others.

#![doc(hidden)]

mod budget;
pub mod dataflow;
mod decode;
mod diagnose;
mod event;
mod frame;
mod histogram;
mod history;
mod job;
mod json;
mod key;
mod labelled;
mod lag;
mod ledger;
mod name;
mod nesting;
mod phases;
mod pipeline;
mod post;
mod problem;
mod progress;
mod settings;
mod source;
mod system;
#[cfg(test)]
mod testing;
mod time;
pub mod trace;
mod tracker;
pub mod view;
pub mod words;

pub use decode::Format;
pub use decode::chromium::is_trace;
pub use diagnose::assessment::{Assessment, Freshness, PolledStatus, Vantage};
pub use diagnose::bottleneck::Verdict;
pub use diagnose::finding::{Finding, FindingCode};
pub use diagnose::life::Rhythm;
pub use diagnose::status::Status;
pub use event::{Outcome, ReadState};
pub use histogram::Histogram;
pub use history::Point;
pub use job::{Channel, Job, JobObserver};
pub use labelled::fit as fit_label;
pub use lag::positions::{Behind, Positions};
pub use lag::trend::Trend;
pub use lag::{ABSURD_LAG, Quality, Reading};
pub use name::{MAX_NAME, PipelineId, shortened};
pub use phases::{Effort, Work};
pub use pipeline::polled::{Operation, PollMoment, Update, rise};
pub use post::Post;
pub use problem::Problem;
pub use settings::{Expectations, Limits, Settings, Tracing};
pub use source::{Input, Naming, Source, Workload};
pub use system::System;
pub use time::Time;
pub use tracker::{Clock, Tracker};
