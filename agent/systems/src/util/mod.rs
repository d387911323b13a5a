//! Plumbing that knows nothing of pipelines.

pub mod clock;
pub mod codec;
pub mod scalar;
pub mod terminal;
pub mod text_file;
