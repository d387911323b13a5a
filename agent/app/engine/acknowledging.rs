//! Takes a person's word that a pipeline's losses have been dealt with. It is answered once a snapshot holds it.

use lagline_core::PipelineId;
use tokio::sync::oneshot;

use super::Engine;

pub struct Acknowledgement {
    pub pipeline: PipelineId,
    /// How many things it has cleared, and whether that became durable. `None` if nothing can be saved.
    pub answer: oneshot::Sender<Option<(usize, oneshot::Receiver<bool>)>>,
}

impl Engine {
    pub(super) fn acknowledge(&mut self, Acknowledgement { pipeline, answer }: Acknowledgement) {
        let outcome = self.can_save().then(|| (self.state.tracker.acknowledge(&pipeline), self.hold_until_saved()));
        // The client may have left, and can ask again.
        let _ = answer.send(outcome);
    }
}
