//! What the pollers of one system remember, and for how long it says something of the present.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use lagline_core::{Freshness, PipelineId, PollFailure, PollMoment, Problem, System, Time, Tracker, Update};
use serde::{Deserialize, Serialize};

/// By the key of each entry's schedule, and then by pipeline.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SystemStates<T>(BTreeMap<String, BTreeMap<PipelineId, Remembered<T>>>);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
struct Remembered<T> {
    state: T,
    /// It is not saved: after a restart nothing is known until the next poll.
    #[serde(skip)]
    valid_until: Time,
    /// Why its polls fail, by the first of them.
    #[serde(skip)]
    failure: Option<PollFailure>,
    /// The name of its entry, from the first poll after a start.
    #[serde(skip)]
    input: Option<Arc<str>>,
}

/// An input that polls a pipeline.
#[derive(Clone, Debug)]
pub struct PolledBy {
    pub input: Arc<str>,
    pub is_failing: bool,
}

/// The states of one entry, as one of its polls may change them.
pub struct InputStates<'a, T> {
    states: &'a mut BTreeMap<PipelineId, Remembered<T>>,
    /// Those of the system's other entries, by their keys.
    others: Vec<(&'a str, &'a mut BTreeMap<PipelineId, Remembered<T>>)>,
    tracker: &'a mut Tracker,
    stamp: PollStamp,
    /// The pipelines that there was no room for.
    pub(super) left_out: BTreeSet<PipelineId>,
    pub(super) ignored: BTreeSet<PipelineId>,
}

/// What another entry of the same system remembers of one pipeline. `S` is a reference to the state.
pub struct OtherState<'a, S> {
    /// The key of its schedule.
    pub entry: &'a str,
    pub pipeline: &'a PipelineId,
    pub state: S,
    /// Its last poll failed.
    pub is_failing: bool,
}

/// Who polled, and when.
#[derive(Clone, Copy, Debug)]
pub struct PollStamp {
    pub system: System,
    /// `None` for saved input.
    pub now: Option<Time>,
    pub began: Time,
    pub valid_for: Duration,
}

impl PollStamp {
    /// For a poll that took no time.
    pub fn instant(system: System, now: Option<Time>, valid_for: Duration) -> PollStamp {
        PollStamp { system, now, began: now.unwrap_or_default(), valid_for }
    }
}

impl<T> SystemStates<T> {
    pub fn of_input<'a>(&'a mut self, key: &str, tracker: &'a mut Tracker, stamp: PollStamp) -> InputStates<'a, T> {
        self.0.entry(key.to_owned()).or_default();
        let mut others: Vec<_> = self.0.iter_mut().map(|(key, states)| (key.as_str(), states)).collect();
        let (_, states) = others.remove(others.partition_point(|(other, _)| *other < key));
        InputStates { states, others, tracker, stamp, left_out: BTreeSet::new(), ignored: BTreeSet::new() }
    }

    /// Each state, with its freshness at `now`, which is `None` for saved input, and why its polls fail.
    pub fn iter(&self, now: Option<Time>) -> impl Iterator<Item = (&PipelineId, &T, Freshness, Option<&PollFailure>)> {
        self.0.values().flatten().map(move |(id, remembered)| {
            let freshness = match now {
                None => Freshness::Saved,
                Some(now) if now <= remembered.valid_until => Freshness::Fresh(now),
                Some(now) => Freshness::Stale(now),
            };
            (id, &remembered.state, freshness, remembered.failure.as_ref())
        })
    }

    /// Those that the entry with this key speaks for.
    pub fn pipelines(&self, key: &str) -> Vec<&PipelineId> {
        self.0.get(key).into_iter().flat_map(BTreeMap::keys).collect()
    }

    pub fn inputs(&self) -> impl Iterator<Item = (&PipelineId, PolledBy)> {
        self.0.values().flatten().filter_map(|(id, remembered)| {
            Some((id, PolledBy { input: remembered.input.clone()?, is_failing: remembered.failure.is_some() }))
        })
    }

    /// `keep` is given the entry's key and the pipeline.
    pub fn retain(&mut self, keep: &dyn Fn(&str, &PipelineId) -> bool) {
        self.0.retain(|key, states| {
            states.retain(|id, _| keep(key, id));
            !states.is_empty()
        });
    }
}

impl<T: Default> InputStates<'_, T> {
    /// Folds a poll into one pipeline's state. It fails if the pipeline is ignored. It also fails if there is no room
    /// for the pipeline, and then so does the poll.
    pub fn update<R>(
        &mut self,
        id: &PipelineId,
        fold: impl FnOnce(&mut T, &mut Update<'_>) -> R,
    ) -> Result<R, Problem> {
        let PollStamp { system, now, began, valid_for } = self.stamp;
        let valid_until = self.states.get(id).map_or(Time::UNKNOWN, |remembered| remembered.valid_until);
        let moment = PollMoment { system, now, began, after_gap: now.is_some_and(|now| now > valid_until) };
        let outcome = self.tracker.update(id, moment, |update| {
            let remembered = self.states.entry(id.clone()).or_default();
            remembered.valid_until = now.map_or(Time::UNKNOWN, |now| now.plus(valid_for));
            remembered.failure = None;
            fold(&mut remembered.state, update)
        });
        self.left_out.extend(matches!(outcome, Err(Problem::TooManyPipelines)).then(|| id.clone()));
        self.ignored.extend(matches!(outcome, Err(Problem::Ignored)).then(|| id.clone()));
        outcome
    }

    /// Notes that the poll failed for one pipeline, which is listed from then on if there is room.
    pub fn fail(&mut self, id: &PipelineId) {
        let failure = self.states.get_mut(id).and_then(|remembered| remembered.failure.take());
        let _ = self.update(id, |_, _| ());
        if let Some(remembered) = self.states.get_mut(id) {
            remembered.valid_until = Time::UNKNOWN;
            remembered.failure = failure;
        }
    }

    /// For a poll that failed as a whole. Those that the config `promised` are listed too.
    pub fn fail_all(&mut self, promised: Vec<PipelineId>) {
        let known: Vec<PipelineId> = self.pipelines().cloned().collect();
        known.iter().chain(&promised).for_each(|id| self.fail(id));
    }

    /// Folds each pipeline's share of a poll into its state, and forgets the pipelines that have none.
    pub fn replace_all<Share>(
        &mut self,
        shares: BTreeMap<PipelineId, Share>,
        fold: impl Fn(&PipelineId, &mut T, Share, &mut Update<'_>),
    ) {
        self.retain(|id| shares.contains_key(id));
        for (id, share) in shares {
            let _ = self.update(&id, |state, update| fold(&id, state, share, update));
        }
    }

    /// Gives a failed poll's cause to each pipeline that is left without a recent poll.
    pub fn blame(&mut self, failure: &PollFailure) {
        let now = self.stamp.now;
        for remembered in self.states.values_mut().filter(|remembered| Some(remembered.valid_until) < now) {
            failure.clone().join(&mut remembered.failure, now);
        }
    }

    pub(super) fn name_input(&mut self, input: Arc<str>) {
        self.states.values_mut().for_each(|remembered| remembered.input = Some(input.clone()));
    }

    pub fn get(&self, id: &PipelineId) -> Option<&T> {
        self.states.get(id).map(|remembered| &remembered.state)
    }

    pub fn pipelines(&self) -> impl Iterator<Item = &PipelineId> {
        self.states.keys()
    }

    pub fn retain(&mut self, keep: impl Fn(&PipelineId) -> bool) {
        self.states.retain(|id, _| keep(id));
    }

    /// Changes a state without saying that it is up to date.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.states.values_mut().map(|remembered| &mut remembered.state)
    }

    /// For a system in which two entries can be servers of one cluster, or the two ends of one pipeline.
    pub fn others(&self) -> impl Iterator<Item = OtherState<'_, &T>> {
        self.others.iter().flat_map(|(entry, states)| {
            states.iter().map(|(pipeline, Remembered { state, failure, .. })| OtherState {
                entry,
                pipeline,
                state,
                is_failing: failure.is_some(),
            })
        })
    }

    /// Lets this entry's poll change the others' states. Those for which `keep` is false are forgotten.
    pub fn retain_others(&mut self, mut keep: impl FnMut(OtherState<'_, &mut T>) -> bool) {
        for (entry, states) in &mut self.others {
            states.retain(|pipeline, Remembered { state, failure, .. }| {
                keep(OtherState { entry, pipeline, state, is_failing: failure.is_some() })
            });
        }
    }
}

#[test]
fn the_first_failure_is_the_cause_until_a_poll_works() {
    use lagline_core::Cause;

    let mut tracker = Tracker::default();
    let mut all = SystemStates::<()>::default();
    let id = "p".parse().unwrap();
    let at = |second: i64| Some(Time::from_nanos(second * 1_000_000_000));
    let mut poll = |second, code: Option<&str>| {
        let stamp = PollStamp::instant(System::named("test"), at(second), Duration::from_secs(9));
        let mut states = all.of_input("db", &mut tracker, stamp);
        if let Some(code) = code {
            states.fail(&id);
            let cause = Cause { code: Some(code.to_owned()), count: 1, ..Cause::default() };
            states.blame(&PollFailure { cause, message: String::new() });
        } else {
            states.update(&id, |(), _| ()).unwrap();
        }
        all.iter(at(second)).next().unwrap().3.map(|failure| failure.cause.clone())
    };
    poll(1, Some("first"));
    let expected = Cause { code: Some("first".to_owned()), count: 2, since: at(1), ..Cause::default() };
    assert_eq!(poll(2, Some("second")), Some(expected));
    assert_eq!(poll(3, None), None);
}
