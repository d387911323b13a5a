//! Takes a person's word on a pipeline. It is answered once a snapshot holds it.

use std::time::Duration;

use lagline_core::TooManyMutes;
use lagline_systems::util::clock;
use tokio::sync::oneshot;

use super::Engine;
use crate::export::orders::{Action, Order};

pub struct OrderRequest {
    pub order: Order,
    /// `None` if nothing can be saved.
    pub answer: oneshot::Sender<Option<Result<Obeyed, TooManyMutes>>>,
}

pub struct Obeyed {
    /// How many things an acknowledgement has cleared.
    pub cleared: usize,
    pub is_durable: oneshot::Receiver<bool>,
}

impl Engine {
    pub(super) fn take_order(&mut self, OrderRequest { order, answer }: OrderRequest) {
        // The client may have left, and can ask again.
        let _ = answer.send(self.can_save().then(|| self.obey(&order)));
    }

    fn obey(&mut self, Order { pipeline, action }: &Order) -> Result<Obeyed, TooManyMutes> {
        let (tracker, now, mut cleared) = (&mut self.state.tracker, clock::now(), 0);
        match action {
            Action::Acknowledge => cleared = tracker.acknowledge(pipeline),
            Action::Mute { length, reason } => tracker.mute(pipeline, now, *length, reason.as_deref())?,
            Action::Unmute => tracker.mute(pipeline, now, Duration::ZERO, None)?,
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
