//! All that a snapshot holds. Counts and input positions are saved together, so each line counts once.

use std::collections::BTreeMap;

use lagline_core::history::History;
use lagline_core::{PipelineId, Time, Tracker};
use lagline_systems::PolledStates;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::export::metrics::Continuity;
use crate::input::files::Tailer;
use crate::input::kubernetes::Pods;
use crate::input::otlp::{ForgottenLogs, ForwardedLogs};
use crate::input::posts::Posts;
use crate::store::{self, SectionWriter, WriteCounts};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct State {
    pub epoch: u64,
    /// When the engine last did anything. No time in the state is much later.
    pub clock: Time,
    pub tracker: Tracker,
    pub tailer: Tailer,
    pub polled: PolledStates,
    pub posts: Posts,
    pub forwarded: ForwardedLogs,
    pub forgotten_logs: ForgottenLogs,
    pub pods: Pods,
    pub continuity: Continuity,
    /// As they were loaded, until the tracker takes them.
    pub histories: BTreeMap<PipelineId, History>,
    /// The next snapshot is the last.
    #[serde(skip)]
    pub is_stopping: bool,
}

impl State {
    /// Whether a restart from the last snapshot could show less than a view of this state does.
    pub fn take_must_save(&mut self) -> bool {
        self.tracker.take_must_save()
            | self.tailer.take_must_save()
            | self.posts.has_changed
            | self.continuity.has_changed
    }

    pub fn fit_logs(&mut self, now: Time) {
        self.tracker.fit_logs(self.tailer.sources().chain(self.forwarded.sources()), now);
    }

    /// Drops what the inputs keep for pipelines that the tracker no longer has.
    pub fn forget_retired(&mut self) {
        let tracker = &self.tracker;
        self.forwarded.forget_retired(tracker);
        self.forgotten_logs.forget_retired(tracker);
        self.posts.forget_retired(tracker);
        self.tailer.forget_retired(tracker);
        self.polled.retain(|_, _, pipeline| tracker.contains(pipeline));
    }

    pub fn save(&mut self, out: &mut SectionWriter<'_>) -> anyhow::Result<()> {
        let State {
            epoch,
            clock,
            tracker,
            tailer,
            polled,
            posts,
            forwarded,
            forgotten_logs,
            pods,
            continuity,
            histories: _,
            is_stopping,
        } = self;
        out.put(&["epoch"], epoch)?;
        out.put(&["clock"], clock)?;
        for (id, pipeline, has_changed) in tracker.take_changes() {
            out.put_if(has_changed, &["tracker", "pipelines", id.as_str()], pipeline)?;
        }
        out.put(&["tracker", "marks"], tracker.marks())?;
        for (id, history, is_due) in tracker.take_due_histories(*clock, *is_stopping) {
            out.put_if(is_due, &["histories", id.as_str()], history)?;
        }
        tailer.save("tailer", out)?;
        out.put(&["polled"], polled)?;
        posts.save("posts", out)?;
        for (key, log, has_changed) in forwarded.take_changes() {
            out.put_if(has_changed, &["forwarded", key], log)?;
        }
        out.put(&["forgotten_logs"], forgotten_logs)?;
        out.put(&["pods"], pods)?;
        out.put_if(std::mem::take(&mut continuity.has_changed), &["continuity"], continuity)
    }

    /// Brings every time that lies after `now` back to it. Otherwise no timeout would run until the clock got there.
    pub fn rewind(&mut self, now: Time) -> anyhow::Result<()> {
        let api_is_up = self.pods.api_is_up;
        let histories = self.tracker.swap_histories(BTreeMap::new());
        now.as_latest_in(|| {
            reload(&mut self.tracker)?;
            reload(&mut self.polled)?;
            reload(&mut self.forwarded)?;
            reload(&mut self.pods)?;
            reload(&mut self.continuity)
        })?;
        self.pods.api_is_up = api_is_up;
        self.tracker.swap_histories(histories);
        Ok(())
    }

    /// Files are read again, and pollers ask again. Only posts are gone for good.
    pub fn note_lost_writes(&mut self, lost: WriteCounts) {
        self.continuity.restart_counters(Some(self.tracker.pipelines().cloned().collect()));
        if lost.posts > 0 {
            self.tracker.note_lost_input_of_all();
            self.posts.gaps += 1;
        }
    }
}

fn reload<T: Serialize + DeserializeOwned + Default>(value: &mut T) -> anyhow::Result<()> {
    let saved = rmp_serde::to_vec_named(value)?;
    // There may be no room for two.
    *value = T::default();
    *value = store::decode(&mut &saved[..])?;
    Ok(())
}
