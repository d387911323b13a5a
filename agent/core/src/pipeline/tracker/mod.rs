//! All pipelines, under shared limits.

mod orders;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::budget::{Budget, Usage};
use super::holdings::Holdings;
use super::left_out::LeftOut;
use super::polled::{PollMoment, Update};
use super::{Context, LinePlace, Pipeline};
use crate::diagnose::assessment::{Assessment, Assessments};
use crate::diagnose::downtime::Downtime;
use crate::freshness::objectives::Objectives;
use crate::history::History;
use crate::ledger::trails::{Reader, Route};
use crate::ledger::{Allowance, Origin};
use crate::marks::{Mark, Marks};
use crate::read::decode::chromium;
use crate::read::decode::custom::LineRule;
use crate::read::export::ExportNote;
use crate::read::naming::{CurrentFile, Naming, Place, Workload};
use crate::read::post::Post;
use crate::read::source::{Input, Source};
use crate::trace::Outbox;
use crate::types::event::Event;
use crate::types::finding::{Finding, FindingCode};
use crate::types::name::PipelineId;
use crate::types::problem::Problem;
use crate::types::settings::{Expectations, IgnoreRules, Limits, Settings, StreamObjective};
use crate::types::system::System;
use crate::types::time::Time;
use crate::view::PipelineView;

/// The subject of the finding that two of them overlap.
const FOLLOWED_FILES: &str = "followed files";

/// Whose clock the input is read on.
#[derive(Clone, Copy, Debug)]
pub enum Clock {
    /// The input's own: status is judged as its timestamps pass.
    Replay,
    /// The agent's. An event with no time of its own happened at `written`, which is `now` or earlier.
    Live { now: Time, written: Time },
}

/// The state of every pipeline.
///
/// Feed it with [`Tracker::read`]. Then call [`Tracker::tick`], or for saved input [`Tracker::finish_replay`], before
/// asking for [`Tracker::views`].
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tracker {
    pipelines: BTreeMap<PipelineId, Box<Pipeline>>,
    marks: Marks,
    /// Worked out when first needed, and again at each tick.
    #[serde(skip)]
    budget: Option<Budget>,
    #[serde(skip)]
    holdings: Holdings,
    #[serde(skip)]
    pub settings: Settings,
    /// Those of the config's `formats`.
    #[serde(skip)]
    pub rules: Arc<[LineRule]>,
    /// The most specific first.
    #[serde(skip)]
    pub stream_objectives: Vec<StreamObjective>,
    #[serde(skip)]
    pub ignored: IgnoreRules,
    #[serde(skip)]
    expectations: Option<ExpectationsOf>,
    #[serde(skip)]
    pub outbox: Outbox,
    /// Something has changed that a restart must not undo.
    #[serde(skip)]
    must_save: bool,
    #[serde(skip)]
    left_out: LeftOut,
}

struct ExpectationsOf(Box<dyn Fn(&PipelineId) -> Expectations + Send>);

impl std::fmt::Debug for ExpectationsOf {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("ExpectationsOf")
    }
}

impl Tracker {
    pub fn new(settings: Settings) -> Tracker {
        Tracker { settings, ..Tracker::default() }
    }

    /// For saved input, which is judged as it is read: what is expected of each pipeline from its first event on.
    pub fn expecting(self, expectations: impl Fn(&PipelineId) -> Expectations + Send + 'static) -> Tracker {
        Tracker { expectations: Some(ExpectationsOf(Box::new(expectations))), ..self }
    }

    pub fn read(&mut self, source: &mut Source, input: Input<'_>, clock: Clock) {
        let mut feed = Feed::new(source, clock);
        source.rules = self.rules.clone();
        source.read(input, self.settings.limits.line_bytes, |event, naming, place| {
            self.apply(event, naming, place, &mut feed)
        });
        self.finish(feed, source);
        if matches!(clock, Clock::Live { .. }) && !source.posted {
            let (before, after) = (source.charge(), source.recharge());
            self.holdings.record(source.naming.namespace.as_deref(), before, after);
        }
        if !source.pipelines.is_empty() && std::mem::take(&mut source.log.malformed) {
            let message = "Lines of its log could not be read, and what they held is in no figure here. The warnings say where they are.";
            self.each_of(source, |pipeline| {
                pipeline.findings.note(Finding::new(FindingCode::MalformedLines, "log", message))
            });
            if std::mem::take(&mut source.log.count_lost) {
                self.note_lost_input(source);
            }
        }
    }

    /// Whether the decoders of live logs have outgrown their room, so that [`Tracker::fit_logs`] is due.
    pub fn logs_overflow(&self) -> bool {
        self.holdings.in_excess(&self.settings.limits).is_some()
    }

    /// Charges all live logs anew. The heaviest of a namespace in excess are given up, and their flags are then set.
    pub fn fit_logs<'s>(&mut self, logs: impl Iterator<Item = (&'s mut Source, &'s mut bool)>, now: Time) {
        let (mut holdings, mut charged) = (Holdings::default(), BTreeMap::<_, Vec<_>>::new());
        for (source, has_changed) in logs {
            if source.recharge() > 0 {
                holdings.record(source.naming.namespace.as_deref(), 0, source.charge());
                charged.entry(source.naming.namespace.clone()).or_default().push((source, has_changed));
            }
        }
        charged.values_mut().for_each(|logs| logs.sort_by_key(|(source, _)| source.charge()));
        while let Some(namespace) = holdings.in_excess(&self.settings.limits)
            && let Some((source, has_changed)) = charged.get_mut(namespace).and_then(Vec::pop)
        {
            holdings.record(source.naming.namespace.as_deref(), source.charge(), 0);
            self.give_up(source, now);
            *has_changed = true;
        }
        self.holdings = holdings;
    }

    /// Forgets what a log's earlier lines said, without which its counts are no longer exact.
    pub fn give_up(&mut self, source: &mut Source, now: Time) {
        self.read(source, Input::Forget, Clock::Live { now, written: now });
        self.note_lost_input(source);
        let message = "There was no room for what one of its logs had said so far (limits.state_bytes, or the limit on logs that are sent by OTLP), so its count is not exact.";
        self.each_of(source, |pipeline| pipeline.findings.note(Finding::new(FindingCode::StateLimit, "log", message)));
        source.forget_most_pipelines();
    }

    /// Reads a whole Chromium trace file.
    pub fn read_trace(&mut self, source: &mut Source, file: &[u8]) {
        let (mut feed, mut ordinal, mut refusal) = (Feed::new(source, Clock::Replay), 0, None);
        chromium::decode(file, &mut |outcome, offset| source.log.count(outcome, offset), &mut |event: Event<
            '_,
            '_,
        >| {
            ordinal += 1;
            let place = Place { offset: 0, ordinal, time: event.time, clock: Time::UNKNOWN, process: 0 };
            refusal = refusal.or(self.apply(&event, &source.naming, place, &mut feed).err());
        });
        refusal.into_iter().for_each(|problem| source.log.count(Err(problem), 0));
        self.finish(feed, source);
        let message = "Tracers drop events, so these totals may be incomplete. Take totals from the log.";
        self.each_of(source, |pipeline| {
            pipeline.findings.note(Finding::new(FindingCode::IncompleteTimings, "trace file", message))
        });
    }

    /// Whether there is room for a request's pipelines, besides those `promised` to others. If so, they join them.
    pub fn admits(&mut self, post: &Post, promised: &mut BTreeSet<PipelineId>) -> bool {
        let is_new = |id: &&PipelineId| {
            !self.pipelines.contains_key(*id) && !promised.contains(*id) && !self.ignored.covers(id.as_str())
        };
        let new: Vec<&PipelineId> = post.pipelines.iter().filter(is_new).collect();
        let admitted = new.is_empty() || self.has_room(&new.iter().copied().chain(&*promised).collect::<Vec<_>>());
        new.iter().filter(|_| !admitted).for_each(|id| self.left_out.note(id));
        promised.extend(new.into_iter().filter(|_| admitted).cloned());
        admitted
    }

    fn has_room(&self, new: &[&PipelineId]) -> bool {
        let limits = self.settings.limits;
        let namespaces: BTreeSet<&str> = new.iter().filter_map(|id| id.namespace()).collect();
        let fits = |namespace| {
            // Each refused line asks again, so this looks at no other namespace. `0` comes right after `/`.
            let (first, end) = (format!("{namespace}/"), format!("{namespace}0"));
            let known = self.pipelines.range::<str, _>((Bound::Included(&*first), Bound::Excluded(&*end))).count();
            known + new.iter().filter(|id| id.namespace() == Some(namespace)).count() <= limits.pipelines_per_namespace
        };
        self.pipelines.len() + new.len() <= limits.pipelines && namespaces.into_iter().all(fits)
    }

    #[inline]
    fn apply(&mut self, event: &Event<'_, '_>, naming: &Naming, place: Place, feed: &mut Feed) -> Result<(), Problem> {
        if self.settings.until.is_some_and(|until| place.time.unwrap_or(place.clock) > until) {
            return Ok(());
        }
        let Feed { input, clock, .. } = *feed;
        let witness = feed.witness ^ place.process;
        let unnamed = event.pipeline.is_none().then_some(event.system);
        if unnamed.is_none() || feed.current.as_ref().is_none_or(|current| current.unnamed != unnamed) {
            match self.turn_to(event, naming, feed) {
                Err(Problem::Ignored) => return Ok(()),
                outcome => outcome?,
            }
        }
        let current = feed.current.as_mut().ok_or(Problem::TooManyPipelines)?;
        current.unnamed = unnamed;
        if current.events_left == 0
            && let Some(budget) = &mut self.budget
        {
            current.recharge(budget, &self.settings.limits);
        }
        current.events_left = current.events_left.saturating_sub(1);
        let (arrival, fallback) = match clock {
            Clock::Replay => (None, place.clock),
            Clock::Live { now, written } => (Some(now), written),
        };
        let mut context = Context {
            id: &current.id,
            workload: naming.workload.as_ref(),
            allowance: current.allowance,
            settings: &self.settings,
            origin: Origin { time: place.time.unwrap_or(fallback), input },
            written_after: feed.written_after.filter(|_| place.time.is_none()),
            witness,
            // A path can be used again by another log, at the same offsets but at other times.
            place: place.offset ^ place.time.map_or(0, |time| time.nanos().unsigned_abs().rotate_left(32)),
            ordinal: place.ordinal,
            arrival,
            line: Some(LinePlace { file: &feed.file, offset: place.offset }),
            poller: None,
            outbox: &mut self.outbox,
        };
        if arrival.is_some() {
            let reader = Reader { route: feed.route, input, written: fallback, workload: naming.workload.as_deref() };
            current.pipeline.ledger.trails.follow(event, place.time, &reader);
        }
        current.pipeline.apply(event, &mut context);
        Ok(())
    }

    /// Takes the event's pipeline out of the map, unless it is out already.
    fn turn_to(&mut self, event: &Event<'_, '_>, naming: &Naming, feed: &mut Feed) -> Result<(), Problem> {
        let name = naming.resolve(event, &mut feed.scratch)?;
        if let Some(other) = feed.current.take_if(|current| current.id.as_str() != name) {
            self.put_back(other, feed.clock);
        }
        if feed.current.is_none() {
            if !self.pipelines.contains_key(name) {
                self.open(name)?;
            }
            let budget = self.budget.get_or_insert_with(|| budget_of(&self.pipelines, &self.holdings));
            let (id, mut pipeline) = self.pipelines.remove_entry(name).ok_or(Problem::TooManyPipelines)?;
            pipeline.is_from_file = feed.route == Route::File;
            if !feed.pipelines.contains(&id) {
                feed.pipelines.insert(id.clone());
            }
            let used = pipeline.usage(&id);
            let allowance = budget.allowance(&id, used, &self.settings.limits);
            let events_left = budget.events_per_charge(&id, &self.settings.limits);
            feed.current = Some(Current { id, pipeline, used, allowance, unnamed: None, events_left });
        }
        Ok(())
    }

    fn put_back(&mut self, Current { id, mut pipeline, used, .. }: Current, clock: Clock) {
        self.budget.iter_mut().for_each(|budget| budget.record(&id, used, pipeline.usage(&id)));
        pipeline.heard = if let Clock::Live { now, .. } = clock { now } else { Time::UNKNOWN };
        pipeline.has_changed = true;
        self.must_save = true;
        self.pipelines.insert(id, pipeline);
    }

    fn finish(&mut self, feed: Feed, source: &mut Source) {
        if let Some(current) = feed.current {
            self.put_back(current, feed.clock);
        }
        source.pipelines = feed.pipelines;
    }

    fn open(&mut self, name: &str) -> Result<PipelineId, Problem> {
        let id: PipelineId = name.parse().map_err(Problem::Other)?;
        if !self.pipelines.contains_key(&id) {
            if self.ignored.covers(name) {
                return Err(Problem::Ignored);
            }
            if !self.has_room(&[&id]) {
                self.left_out.note(&id);
                return Err(Problem::TooManyPipelines);
            }
            let mut pipeline = Box::<Pipeline>::default();
            pipeline.expectations = self.expectations.as_ref().map(|of| of.0(&id)).unwrap_or_default();
            self.pipelines.insert(id.clone(), pipeline);
        }
        Ok(id)
    }

    fn each_of(&mut self, source: &Source, change: impl FnMut(&mut Pipeline)) {
        self.each_among(&source.pipelines, change);
    }

    fn each_among<'i>(&mut self, ids: impl IntoIterator<Item = &'i PipelineId>, mut change: impl FnMut(&mut Pipeline)) {
        for id in ids {
            let Some(pipeline) = self.pipelines.get_mut(id) else { continue };
            change(pipeline);
            pipeline.has_changed = true;
            self.must_save = true;
        }
    }

    /// Some of this source's input is gone for good.
    pub fn note_lost_input(&mut self, source: &mut Source) {
        source.note_gap();
        self.each_of(source, |pipeline| pipeline.ledger.note_lost_input());
    }

    /// Tells this source's pipelines what was wrong with a file of theirs.
    pub fn note_export(&mut self, source: &Source, file: &str, note: ExportNote) {
        self.each_of(source, |pipeline| {
            if note != ExportNote::Reversed {
                let mut message = format!("{note}.");
                message.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
                pipeline.findings.note(Finding::new(FindingCode::ExportFlawed, file, message));
            }
            pipeline.ledger.miscounted |= note.spoils_count();
        });
    }

    /// A followed file may repeat lines of another. That holds until [`Tracker::end_overlap`].
    pub fn note_overlap(&mut self, pipelines: &[PipelineId], file: &str, other: &str) {
        let message = format!(
            "{file} may repeat lines of {other}, and those would be counted twice. Follow only one copy of a log. The \
             logs of two workers are told apart by their lines, so give each line a time."
        );
        self.each_among(pipelines, |pipeline| {
            pipeline.ledger.overlapping_files = pipeline.ledger.overlapping_files.saturating_add(1);
            pipeline.findings.note(Finding::new(FindingCode::ExportFlawed, FOLLOWED_FILES, &message));
        });
    }

    pub fn end_overlap(&mut self, pipelines: &[PipelineId]) {
        self.each_among(pipelines, |pipeline| {
            pipeline.ledger.overlapping_files = pipeline.ledger.overlapping_files.saturating_sub(1);
            if pipeline.ledger.overlapping_files == 0 {
                pipeline.findings.withdraw(FindingCode::ExportFlawed, FOLLOWED_FILES);
            }
        });
    }

    /// Input is gone for good, and nothing says whose it was.
    pub fn note_lost_input_of_all(&mut self) {
        for pipeline in self.pipelines.values_mut() {
            pipeline.ledger.note_lost_input();
            pipeline.has_changed = true;
        }
        self.must_save = true;
    }

    /// The program behind this source has ended, so any run that it left open has failed.
    pub fn fail_runs_of(&mut self, source: &Source, now: Time) {
        for (id, pipeline) in self.pipelines.iter_mut().filter(|(id, _)| source.pipelines.contains(*id)) {
            pipeline.has_changed = true;
            self.must_save = true;
            pipeline.fail_runs_of(&mut Context {
                workload: source.naming.workload.as_ref(),
                origin: Origin { time: now, input: source.id },
                witness: source.id,
                place: source.fed(),
                ..Context::of_agent(id, &self.settings, Some(now), &mut self.outbox)
            });
        }
    }

    /// Says which pipelines have a pod on this node. It matters only to those that were last heard from a pod.
    pub fn note_presence(&mut self, is_present: impl Fn(&PipelineId) -> bool) {
        for (id, pipeline) in &mut self.pipelines {
            let departed = !is_present(id);
            pipeline.has_changed |= std::mem::replace(&mut pipeline.departed, departed) != departed;
        }
    }

    /// Lists a pipeline that the config expects, even if it is never seen.
    pub fn expect(&mut self, id: &PipelineId) {
        // Past the limit on pipelines there is no room for it, and it counts as left out.
        let _ = self.open(id.as_str());
    }

    /// Lets a poller tell a pipeline what it found. It fails only if the pipeline is ignored, or there is no room for it.
    pub fn update<R>(
        &mut self,
        id: &PipelineId,
        moment: PollMoment,
        tell: impl FnOnce(&mut Update<'_>) -> R,
    ) -> Result<R, Problem> {
        self.open(id.as_str())?;
        let budget = self.budget.get_or_insert_with(|| budget_of(&self.pipelines, &self.holdings));
        let pipeline = self.pipelines.get_mut(id).ok_or(Problem::TooManyPipelines)?;
        let used = pipeline.usage(id);
        let now = moment.now.unwrap_or_default();
        let context = Context {
            allowance: budget.allowance(id, used, &self.settings.limits),
            poller: Some(moment.system),
            ..Context::of_agent(id, &self.settings, moment.now, &mut self.outbox)
        };
        let spare_bytes = budget.spare_bytes(id, &self.settings.limits);
        let mut update = Update { moment, spare_bytes, pipeline, context, must_save: false, is_heard: true };
        let result = tell(&mut update);
        self.must_save |= update.must_save;
        if update.is_heard {
            pipeline.heard = now;
        }
        pipeline.has_changed = true;
        budget.record(id, used, pipeline.usage(id));
        Ok(result)
    }

    /// Replaces what the pollers make of each pipeline. Call it before a tick.
    pub fn take_assessments(&mut self, mut all: BTreeMap<PipelineId, Vec<(System, Assessment)>>) {
        for (id, pipeline) in &mut self.pipelines {
            let mut assessments = all.remove(id).unwrap_or_default();
            pipeline.standing_trouble.weigh(&mut assessments);
            pipeline.assessments = Assessments(assessments);
        }
    }

    /// Judges every pipeline at `now`.
    pub fn tick(&mut self, now: Time, expectations: impl Fn(&PipelineId) -> Expectations) {
        for (id, pipeline) in &mut self.pipelines {
            pipeline.expectations = expectations(id);
            pipeline.has_stream_objectives = !Objectives::of(id, &self.stream_objectives).is_empty();
            pipeline.is_muted = self.marks.get(id.as_str()).is_some_and(|mark| mark.muted_until(now).is_some());
            let before = pipeline.verdicts();
            pipeline.tick(now, false);
            pipeline.trace_closed_runs(&mut Context::of_agent(id, &self.settings, Some(now), &mut self.outbox));
            if pipeline.verdicts() != before {
                pipeline.has_changed = true;
                self.must_save = true;
                pipeline.trace_incidents(&mut Context::of_agent(id, &self.settings, Some(now), &mut self.outbox));
            }
        }
        self.left_out.tick(now, |id| self.pipelines.contains_key(id) || self.ignored.covers(id.as_str()));
        self.marks.tick(now, |id| self.pipelines.contains_key(id), |id| self.ignored.covers(id.as_str()));
        self.recharge_all();
    }

    /// Call it on a state that was loaded. After a crash, scrapes may have seen `unsaved` more time than it holds.
    pub fn resume(&mut self, saved_at: Time, unsaved: Duration) {
        for pipeline in self.pipelines.values_mut() {
            pipeline.timeline.resume(saved_at, unsaved);
            pipeline.has_changed = true;
        }
    }

    /// Call it before a tick, once the input that waited has been read.
    pub fn note_downtime(&mut self, downtime: Downtime) {
        for (id, pipeline) in &mut self.pipelines {
            pipeline.note_downtime(downtime);
            pipeline.timeline.note_downtime(downtime, self.marks.get(id.as_str()).map_or(Time::UNKNOWN, Mark::end));
            pipeline.has_changed = true;
        }
        self.must_save = true;
    }

    /// How many pipelines there has lately been no room for.
    pub fn left_out(&self) -> usize {
        self.left_out.len()
    }

    fn recharge_all(&mut self) {
        let usage: Vec<Usage> = self.pipelines.iter().map(|(id, pipeline)| pipeline.usage(id)).collect();
        let budget = self.budget.insert(Budget::of(self.pipelines.keys().zip(usage.iter().copied()), &self.holdings));
        for ((id, pipeline), used) in self.pipelines.iter_mut().zip(usage) {
            pipeline.is_full = budget.allowance(id, used, &self.settings.limits).is_full;
        }
    }

    /// Judges each pipeline at `settings.until`, or else at the end of the saved input that spoke for it.
    pub fn finish_replay<'s>(&mut self, sources: impl Iterator<Item = &'s Source> + Clone) {
        self.recharge_all();
        for (id, pipeline) in &mut self.pipelines {
            let ends = sources.clone().filter(|source| source.pipelines.contains(id)).map(|source| source.clock);
            pipeline.finish_replay(self.settings.until.or(ends.max()).unwrap_or_default());
            let context = &mut Context::of_agent(id, &self.settings, None, &mut self.outbox);
            pipeline.trace_open_runs(context);
            pipeline.trace_incidents(context);
        }
    }

    /// Whether anything has changed since the last call that must be saved before it is shown.
    pub fn take_must_save(&mut self) -> bool {
        std::mem::take(&mut self.must_save)
    }

    /// Each pipeline's saved form, and whether that has changed since the last call.
    pub fn take_changes(&mut self) -> impl Iterator<Item = (&PipelineId, &impl Serialize, bool)> {
        self.pipelines.iter_mut().map(|(id, pipeline)| {
            let has_changed = std::mem::take(&mut pipeline.has_changed);
            (id, &*pipeline, has_changed)
        })
    }

    /// Each pipeline's history, and whether it is time to save that.
    pub fn take_due_histories(
        &mut self,
        now: Time,
        is_last_chance: bool,
    ) -> impl Iterator<Item = (&PipelineId, &History, bool)> {
        self.pipelines.iter_mut().map(move |(id, pipeline)| {
            let is_due = pipeline.history.take_due(now, is_last_chance);
            (id, &pipeline.history, is_due)
        })
    }

    /// Exchanges the pipelines' histories for these, since they are no part of its saved form.
    pub fn swap_histories(&mut self, mut new: BTreeMap<PipelineId, History>) -> BTreeMap<PipelineId, History> {
        let swap = |(id, pipeline): (&PipelineId, &mut Box<Pipeline>)| {
            (id.clone(), std::mem::replace(&mut pipeline.history, new.remove(id).unwrap_or_default()))
        };
        self.pipelines.iter_mut().map(swap).collect()
    }

    pub fn pipelines(&self) -> impl Iterator<Item = &PipelineId> {
        self.pipelines.keys()
    }

    /// Forgets pipelines that have not been heard of for `retention`, unless they are expected or may have lost
    /// records. Returns whether there were any. The streams of the others retire likewise.
    pub fn retire(&mut self, now: Time, retention: Duration) -> bool {
        let before = self.pipelines.len();
        let is_over = |pipeline: &Pipeline| {
            let is_kept = pipeline.expectations.expected || !pipeline.past_signs.is_empty();
            !is_kept && (!pipeline.is_observed() || now.elapsed(pipeline.heard) > retention)
        };
        self.pipelines.retain(|_, pipeline| !is_over(pipeline));
        let has_retired = self.pipelines.len() < before;
        let mut has_room = has_retired;
        for (id, pipeline) in &mut self.pipelines {
            has_room |= pipeline.retire_streams(retention, &Objectives::of(id, &self.stream_objectives));
        }
        self.must_save |= has_room;
        self.budget.take_if(|_| has_room);
        has_retired
    }

    pub fn contains(&self, id: &PipelineId) -> bool {
        self.pipelines.contains_key(id)
    }

    /// Keeps a source from listing retired pipelines for ever.
    pub fn forget_retired(&self, source: &mut Source) {
        source.pipelines.retain(|id| self.pipelines.contains_key(id));
    }

    pub fn views(&self) -> Vec<PipelineView> {
        self.pipelines.iter().map(|(id, pipeline)| self.view(id, pipeline)).collect()
    }

    fn view(&self, id: &PipelineId, pipeline: &Pipeline) -> PipelineView {
        let mut view = pipeline.view(id, &self.settings, &Objectives::of(id, &self.stream_objectives));
        self.marks.get(id.as_str()).into_iter().for_each(|mark| view.note_mark(mark, pipeline.clock));
        view
    }
}

fn budget_of(pipelines: &BTreeMap<PipelineId, Box<Pipeline>>, logs: &Holdings) -> Budget {
    Budget::of(pipelines.iter().map(|(id, pipeline)| (id, pipeline.usage(id))), logs)
}

/// What stays the same through one chunk of one source.
struct Feed {
    input: u64,
    /// The same for all the logs of one container, and for all posts.
    witness: u64,
    route: Route,
    file: Arc<CurrentFile>,
    clock: Clock,
    /// For a file that is followed.
    written_after: Option<Time>,
    pipelines: BTreeSet<PipelineId>,
    current: Option<Current>,
    scratch: String,
}

/// Neighbouring events nearly always share their pipeline, so it is kept at hand.
struct Current {
    id: PipelineId,
    pipeline: Box<Pipeline>,
    used: Usage,
    allowance: Allowance,
    /// The system of the last event, if that named no pipeline. Another such event is this pipeline's too.
    unnamed: Option<System>,
    /// Until it is charged anew.
    events_left: u32,
}

impl Current {
    #[cold]
    fn recharge(&mut self, budget: &mut Budget, limits: &Limits) {
        let used = self.pipeline.usage(&self.id);
        budget.record(&self.id, std::mem::replace(&mut self.used, used), used);
        self.allowance = budget.allowance(&self.id, used, limits);
        self.events_left = budget.events_per_charge(&self.id, limits);
    }
}

impl Feed {
    fn new(source: &mut Source, clock: Clock) -> Feed {
        let log = if source.posted { 0 } else { source.id };
        let container = |workload: &Arc<Workload>| {
            xxh3_64_with_seed(workload.container.as_bytes(), xxh3_64(workload.uid.as_bytes()))
        };
        let route = match (source.posted, source.is_forwarded) {
            (true, _) => Route::Posted,
            (_, true) => Route::Forwarded,
            _ => Route::File,
        };
        let is_followed = route == Route::File && matches!(clock, Clock::Live { .. });
        Feed {
            input: source.id,
            witness: source.naming.workload.as_ref().map_or(log, container),
            route,
            written_after: is_followed.then_some(source.written_after),
            file: source.file.clone(),
            clock,
            pipelines: std::mem::take(&mut source.pipelines),
            current: None,
            scratch: String::new(),
        }
    }
}
