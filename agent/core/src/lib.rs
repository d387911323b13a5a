//! The pure core of lagline: bytes, events and a time go in, and values come out. It reads no clock and does no I/O.
//!
//! This crate is an internal part of the `lagline` program, which pins its exact version. It offers no API to others.

#![doc(hidden)]

mod attainment;
pub mod compare;
pub mod dataflow;
mod diagnose;
pub mod exposition;
mod freshness;
pub mod history;
mod incident;
mod integrity;
mod job;
mod json;
mod lag;
mod ledger;
mod marks;
pub mod merge;
mod pipeline;
mod read;
mod spell;
#[cfg(test)]
mod testing;
pub mod trace;
mod types;
pub mod view;

pub use diagnose::assessment::{Assessment, Freshness, PollFailure, PolledRuns, SampledTable};
pub use diagnose::basis::{Basis, Ground};
pub use diagnose::bottleneck::{Bottleneck, Verdict};
pub use diagnose::chain::side_by_side;
pub use diagnose::downtime::Downtime;
pub use diagnose::evidence::{Backlog, Evidence, Fault, Liveness, Symptom, Wait};
pub use diagnose::judge::judge;
pub use diagnose::legs::Leg;
pub use diagnose::life::Rhythm;
pub use diagnose::opinion::{Opinion, Sight, Stretch};
pub use diagnose::overrules::{OVERRULES, Overrule, Pattern};
pub use diagnose::proof::{Handover, Proof};
pub use diagnose::threshold::{Setting, Threshold};
pub use diagnose::unseen::SERVER_AWAY;
pub use freshness::delivery::{Delivery, Route};
pub use incident::view::{Blame, Incident};
pub use job::{Channel, Exit, Job, JobObserver};
pub use lag::beats::Beats;
pub use lag::cursor::{Cadence, Cursor, REPORT_WITHIN};
pub use lag::fences::{Fences, Relay};
pub use lag::positions::{Behind, LagWords, Positions};
pub use lag::trend::Trend;
pub use lag::{ABSURD_LAG, NORMAL_LAG, Quality, Reading};
pub use ledger::coverage::{CompletedRun, Coverage};
pub use marks::{Mark, MarkKind, TooManyMutes};
pub use pipeline::polled::{Operation, PollMoment, Update, rise};
pub use pipeline::tracker::{Clock, Tracker};
pub use read::counted::CountedLine;
pub use read::decode::chromium::is_trace;
pub use read::decode::custom::{LineRule, RuleText};
pub use read::decode::meltano::WRAP_NOTICE;
pub use read::decode::{Format, airbyte_cause, connect_cause, powersync_cause};
pub use read::export::{ChunkWatch, ExportNote, Exports, RepeatCheck};
pub use read::naming::{Naming, Workload};
pub use read::post::Post;
pub use read::source::{Input, Source};
pub use read::wrapping::is_log_record;
pub use spell::view::{Spell, SpellKind, SpellOutcome};
pub use types::absence::Absence;
pub use types::error::{Cause, ErrorClass, Side};
pub use types::event::ReadState;
pub use types::finding::{Finding, FindingCode};
pub use types::histogram::{Exemplar, Histogram};
pub use types::labelled::fit as fit_label;
pub use types::lists::keep_last;
pub use types::loss::{Loss, Sign};
pub use types::name::{MAX_NAME, PipelineId, shortened};
pub use types::problem::Problem;
pub use types::settings::{Expectations, IgnoreRules, Limits, Settings, StreamObjective, Tracing};
pub use types::status::{Outcome, Status};
pub use types::system::System;
pub use types::time::Time;
pub use types::trace_context::{SpanRef, TraceParent};
pub use types::words;
pub use types::work::{Effort, Work};
