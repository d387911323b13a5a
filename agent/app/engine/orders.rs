//! Takes a person's word on a pipeline. It is answered once a snapshot holds it.

use lagline_core::{PipelineId, Time, TooManyMutes, Tracker};
use lagline_systems::util::clock;
use tokio::sync::oneshot;

use super::Engine;
use crate::export::orders::{Action, Order};
use crate::export::report::MarkReport;

pub struct OrderRequest {
    pub order: Order,
    /// `None` if nothing can be saved.
    pub answer: oneshot::Sender<Option<Result<Obeyed, Disobeyed>>>,
}

pub struct Obeyed {
    /// How many things an acknowledgement has cleared.
    pub cleared: usize,
    pub is_durable: oneshot::Receiver<bool>,
}

#[derive(Debug)]
pub enum Disobeyed {
    TooManyMutes,
    /// The config names it, so it cannot be forgotten.
    Expected,
}

/// What a peer's answer means for this agent's own state.
#[derive(Default, PartialEq)]
pub struct PeerNews {
    /// This agent's config ignores them.
    pub ignored: Vec<PipelineId>,
    /// Somebody has ended their mutes there.
    pub unmuted: Vec<PipelineId>,
    /// The last completed run of each job that this agent expects too.
    pub successes: Vec<(PipelineId, Time)>,
}

impl From<TooManyMutes> for Disobeyed {
    fn from(TooManyMutes: TooManyMutes) -> Disobeyed {
        Disobeyed::TooManyMutes
    }
}

pub(super) fn marks(tracker: &Tracker, now: Time) -> Vec<MarkReport> {
    let each = tracker.marks().iter().map(|(id, mark)| MarkReport {
        pipeline: id.clone(),
        mark: mark.clone(),
        muted_until: mark.muted_until(now),
        has_pipeline: tracker.contains(id),
    });
    each.collect()
}

impl Engine {
    pub(super) fn hear_of_peer(&mut self, PeerNews { ignored, unmuted, successes }: PeerNews) {
        let (tracker, now) = (&mut self.state.tracker, clock::now());
        ignored.iter().for_each(|id| tracker.ignore_of_peer(id, now));
        unmuted.iter().for_each(|id| tracker.unmute(id, now));
        successes.iter().for_each(|(id, ended)| tracker.note_success_of_peer(id, now.min(*ended)));
    }

    pub(super) fn take_order(&mut self, OrderRequest { order, answer }: OrderRequest) {
        // The client may have left, and can ask again.
        let _ = answer.send(self.can_save().then(|| self.obey(&order)));
    }

    fn obey(&mut self, Order { pipeline, action }: &Order) -> Result<Obeyed, Disobeyed> {
        let (tracker, now, mut cleared) = (&mut self.state.tracker, clock::now(), 0);
        match action {
            Action::Acknowledge => cleared = tracker.acknowledge(pipeline),
            Action::Mute { length, reason } => tracker.mute(pipeline, now, *length, reason.as_deref())?,
            Action::Unmute => tracker.unmute(pipeline, now),
            Action::Forget if self.setup.config.expected().any(|id| id == *pipeline) => {
                return Err(Disobeyed::Expected);
            }
            Action::Forget => {
                tracker.forget(pipeline, now);
                self.state.forget_retired();
                // It may be back by the next snapshot, which must not keep its old sections.
                self.snapshotter.iter_mut().for_each(|snapshotter| snapshotter.store.compare_all());
            }
        }
        Ok(Obeyed { cleared, is_durable: self.hold_until_saved() })
    }
}
