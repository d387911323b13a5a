//! Judgements: what holds a pipeline up, how it is doing, and what deserves a look.

pub(crate) mod assessment;
pub(crate) mod bottleneck;
pub(crate) mod life;
pub(crate) mod status;
