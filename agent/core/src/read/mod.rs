//! From bytes to events: framing makes lines, and each decoder knows the lines of one system.

pub(crate) mod counted;
pub(crate) mod counts;
pub(crate) mod decode;
pub(crate) mod export;
mod fingerprint;
pub(crate) mod frame;
mod keys;
pub(crate) mod naming;
mod pass;
pub(crate) mod post;
mod readers;
pub(crate) mod source;
mod stamp;
mod weight;
pub(crate) mod wrapping;
