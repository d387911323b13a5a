//! Judgements: what holds a pipeline up, how it is doing, and what deserves a look.

pub(crate) mod assessment;
pub(crate) mod basis;
pub(crate) mod bottleneck;
pub(crate) mod cause;
pub(crate) mod chain;
pub(crate) mod downtime;
pub(crate) mod events;
pub(crate) mod evidence;
pub(crate) mod judge;
pub(crate) mod judgement;
pub(crate) mod legs;
pub(crate) mod life;
pub(crate) mod opinion;
pub(crate) mod overrules;
mod processes;
pub(crate) mod proof;
pub(crate) mod resolve;
pub(crate) mod standing;
pub(crate) mod status;
pub(crate) mod streak;
pub(crate) mod threshold;
pub(crate) mod transitions;
pub(crate) mod unseen;
