//! From bytes to events: framing makes lines, and each decoder knows the lines of one system.

pub(crate) mod counts;
pub(crate) mod decode;
pub(crate) mod frame;
pub(crate) mod post;
pub(crate) mod source;
