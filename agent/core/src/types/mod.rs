//! The values that every other part speaks of.

pub(crate) mod absence;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod finding;
pub(crate) mod histogram;
pub(crate) mod key;
pub(crate) mod labelled;
pub(crate) mod lists;
pub(crate) mod loss;
pub mod name;
pub(crate) mod problem;
pub(crate) mod settings;
pub(crate) mod status;
pub(crate) mod system;
pub(crate) mod tally;
pub(crate) mod time;
pub(crate) mod trace_context;
pub mod words;
pub(crate) mod work;
pub(crate) mod worker;
