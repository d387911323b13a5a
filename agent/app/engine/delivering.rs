//! Takes requests of OTLP. Their lines may not be journalled, and mean little without their decoders. So each is
//! applied at once, and answered when a snapshot holds the counts, the decoders and the request's key together.

use lagline_systems::util::clock;
use tokio::sync::oneshot;

use super::Engine;
use crate::input::otlp::{OtlpBatch, Rejections};

pub struct DeliveryRequest {
    pub delivery: OtlpBatch,
    pub key: Option<u64>,
    /// `None` if it could not be made durable.
    pub answer: oneshot::Sender<Option<Rejections>>,
}

/// The answer to a request that has been applied, and is not yet durable.
pub(super) struct HeldAnswer(oneshot::Sender<Option<Rejections>>, Rejections);

impl HeldAnswer {
    pub fn send(self, is_durable: bool) {
        // The client may have left, and will then send the same request again.
        let _ = self.0.send(is_durable.then_some(self.1));
    }
}

impl Engine {
    pub(super) fn deliver(&mut self, DeliveryRequest { delivery, key, answer }: DeliveryRequest) {
        if self.snapshotter.as_ref().is_some_and(|snapshotter| !snapshotter.health().writable) {
            return HeldAnswer(answer, Rejections::default()).send(false);
        }
        let state = &mut self.state;
        // A repeat waits too, since its original may not be durable yet.
        let mut rejections = Rejections::default();
        if key.is_none_or(|key| state.posts.remember(key)) {
            rejections = state.forwarded.apply(&delivery, &mut state.tracker, clock::now(), &mut state.posts.lines);
            state.posts.has_changed = true;
            self.snapshotter.iter_mut().for_each(|snapshotter| snapshotter.store.unjournalled_posts += 1);
        }
        let answer = HeldAnswer(answer, rejections);
        match &mut self.snapshotter {
            Some(snapshotter) => snapshotter.held_answers.push(answer),
            None => answer.send(true),
        }
    }
}
