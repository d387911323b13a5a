//! Takes posted requests in groups. With a state directory, none is applied or answered before it is durable.

use std::collections::{BTreeSet, HashSet};

use lagline_core::Post;
use lagline_systems::util::clock;
use tokio::sync::oneshot;

use super::Engine;
use crate::store::Entry;

pub struct Request {
    pub post: Post,
    pub key: Option<u64>,
    /// That of its token.
    pub namespace: Option<String>,
    pub answer: oneshot::Sender<Answer>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answer {
    Applied,
    Repeated,
    TooManyPipelines,
    JournalFull,
    NotDurable,
}

impl Engine {
    pub(super) fn take_requests(&mut self, requests: Vec<Request>) {
        let (mut keys, mut new_pipelines, mut group) = (HashSet::new(), BTreeSet::new(), Vec::new());
        for request in requests {
            let answer = match request.key {
                Some(key) if self.state.posts.has_applied(key) => Some(Answer::Repeated),
                // It would take a row of the journal, and none of its room.
                _ if request.post.lines().is_empty() => Some(Answer::Applied),
                _ if !self.state.tracker.admits(&request.post, &mut new_pipelines) => Some(Answer::TooManyPipelines),
                _ => None,
            };
            match answer {
                // The client may have left, and will then ask again with the same key.
                Some(answer) => drop(request.answer.send(answer)),
                // A twin within the group must wait for the group's fate.
                None => group.push((request.key.is_none_or(|key| keys.insert(key)), request)),
            }
        }
        if group.is_empty() {
            return;
        }
        if self.snapshotter.as_ref().is_some_and(|snapshotter| snapshotter.needs_room()) {
            // With a view, since the epochs wait after each snapshot and could wait for ever.
            self.close_epoch();
        }
        let arrival = clock::now();
        let entries = || {
            let firsts = group.iter().filter(|(is_first, _)| *is_first);
            firsts.map(|(_, it)| (Entry { arrival, key: it.key, events: it.post.lines() }, it.namespace.as_deref()))
        };
        let failure = self.snapshotter.as_mut().and_then(|snapshotter| match snapshotter.is_journal_full() {
            true => Some(Answer::JournalFull),
            false => (!snapshotter.append(entries().map(|(entry, _)| entry))).then_some(Answer::NotDurable),
        });
        if failure.is_none() {
            entries().for_each(|(entry, namespace)| self.state.posts.apply(&mut self.state.tracker, &entry, namespace));
        }
        for (is_first, request) in group {
            let _ = request.answer.send(failure.unwrap_or(if is_first { Answer::Applied } else { Answer::Repeated }));
        }
    }
}
