//! The latest changes of a pipeline's status.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::events::FLOWING;
use super::judgement::Judgement;
use crate::types::status::Status;
use crate::types::time::Time;

const MAX_TRANSITIONS: usize = 50;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Transition {
    pub time: Option<Time>,
    pub status: Status,
    pub reason: String,
}

/// The latest changes of status, oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Transitions(pub VecDeque<Transition>);

impl Transitions {
    pub fn record(&mut self, judgement: Judgement<'_>, now: Time) {
        if self.0.back().is_none_or(|last| last.status != judgement.status()) {
            // A healthy pipeline flickers between ok and idle, which must not push an incident off the list.
            let is_healthy = |status| matches!(status, Status::Ok | Status::Idle);
            if is_healthy(judgement.status())
                && self.0.iter().rev().take(2).filter(|earlier| is_healthy(earlier.status)).count() == 2
            {
                self.0.pop_back_if(|last| last.time.is_some_and(|time| now.elapsed(time) < 2 * FLOWING));
            }
            if self.0.len() >= MAX_TRANSITIONS {
                let is_calm =
                    |index: usize| is_healthy(self.0[index].status) || self.0[index].status == Status::Unknown;
                let least_news = (1..self.0.len() - 1).find(|index| is_calm(index - 1) && is_calm(*index));
                self.0.remove(least_news.unwrap_or(0));
            }
            self.0.push_back(Transition {
                status: judgement.status(),
                reason: judgement.to_string(),
                time: now.wall(),
            });
        }
    }
}
