//! Takes requests of OTLP. Their lines may not be journalled, and mean little without their decoders. So each is
//! applied at once, and answered when a snapshot holds the counts, the decoders and the request's key together.
//! A large one comes in pieces, between which the engine does its other work.

use lagline_systems::util::clock;
use tokio::sync::oneshot;

use super::Engine;
use crate::input::otlp::{OtlpPiece, Rejections};

pub struct DeliveryRequest {
    pub piece: OtlpPiece,
    /// That of its token.
    pub namespace: Option<String>,
    /// `None` if it was left alone, since it could not be made durable.
    pub answer: oneshot::Sender<Option<Delivered>>,
}

/// A piece that has been applied.
pub struct Delivered {
    pub rejections: Rejections,
    /// Says whether a snapshot has come to hold it, and so all the pieces before it.
    pub is_durable: oneshot::Receiver<bool>,
}

pub(super) struct HeldAnswer(oneshot::Sender<bool>);

impl HeldAnswer {
    pub fn send(self, is_durable: bool) {
        // The client may have left, and will then send the same request again.
        let _ = self.0.send(is_durable);
    }
}

impl Engine {
    pub(super) fn deliver(&mut self, DeliveryRequest { piece, namespace, answer }: DeliveryRequest) {
        let _ = answer.send(self.can_save().then(|| {
            let rejections = self.apply_once(&piece, namespace.as_deref());
            // A repeat waits too, since its original may not be durable yet.
            let is_awaited = piece.is_last || self.snapshotter.is_none();
            Delivered {
                rejections,
                is_durable: if is_awaited { self.hold_until_saved() } else { oneshot::channel().1 },
            }
        }));
    }

    pub(super) fn can_save(&self) -> bool {
        self.snapshotter.as_ref().is_none_or(|snapshotter| snapshotter.health().writable)
    }

    /// Says whether the next snapshot was written.
    pub(super) fn hold_until_saved(&mut self) -> oneshot::Receiver<bool> {
        let (held, is_durable) = oneshot::channel();
        match &mut self.snapshotter {
            Some(snapshotter) => snapshotter.held_answers.push(HeldAnswer(held)),
            None => HeldAnswer(held).send(true),
        }
        is_durable
    }

    fn apply_once(&mut self, piece: &OtlpPiece, namespace: Option<&str>) -> Rejections {
        let (state, now) = (&mut self.state, clock::now());
        let is_repeat = piece.request_key.is_some_and(|key| state.posts.has_applied(key));
        if is_repeat || piece.key.is_some_and(|key| !state.posts.remember(key, namespace)) {
            return Rejections::default();
        }
        let rejections =
            state.forwarded.apply(piece, &mut state.tracker, &mut state.forgotten_logs, now, &mut state.posts.lines);
        state.posts.has_changed = true;
        if state.tracker.logs_overflow() {
            state.fit_logs(now);
        }
        self.snapshotter.iter_mut().for_each(|snapshotter| snapshotter.store.unjournalled_posts += 1);
        rejections
    }
}
