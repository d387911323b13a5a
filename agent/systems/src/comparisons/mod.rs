//! Compares the rows at both ends of a pipeline, and samples how far behind its tables are.
//!
//! A pass can take hours, so it runs on a task of its own. Each poll collects what that has found since the last.

mod config;
mod fence;
mod gauge;
mod listing;
mod pair;
mod pass;
mod plan;
mod sample;
mod sampler;
mod server;
mod state;
mod subscriptions;
mod trial;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use lagline_core::compare::{MOST_BYTES, News};
use lagline_core::{Assessment, Delivery, Expectations, Freshness, PipelineId, Side, System, Threshold, Time};
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use self::config::{ComparisonInput, FenceChoice, Heartbeat, TableRule};
pub use self::listing::{Listed, Listing};
pub use self::pair::Pair;
pub use self::pass::{About, Pass};
use self::sample::{Agenda, PassNews, TableNews};
use self::sampler::Sampler;
use self::server::Refusal;
pub use self::state::Compared;
use self::state::{RETRY_AFTER, Rhythm};
use crate::polling::{Outlet, PolledSystem, Schedule, Survey};
use crate::util::clock;

/// A pipeline that is further behind than this has an alert of its own.
const PATIENCE: Duration = Duration::from_mins(15);

pub struct Comparer {
    pipeline: PipelineId,
    pair: Arc<Pair>,
    sampler: Option<Sampler>,
    /// It holds one task at most, which ends when this is dropped.
    pass: JoinSet<Result<(), Refusal>>,
    news: Arc<Mutex<PassNews>>,
    deliveries: watch::Sender<Delivery>,
    /// The tables are listed then, even if none that is known is due.
    list_at: Time,
    /// Why the last pass could not begin.
    refusal: Option<Refusal>,
    /// Of the last listing of the tables.
    survey: watch::Sender<Survey>,
}

impl PolledSystem for Comparer {
    const SYSTEM: System = System::named("comparisons");
    const SIDE: Side = Side::Source;
    const THRESHOLDS: &[Threshold] = state::THRESHOLDS;
    const EXPLAINS_FAILURES: bool = true;

    type Config = ComparisonInput;
    type State = Compared;
    type Detail = ();

    fn open(input: &ComparisonInput) -> anyhow::Result<(Comparer, Schedule)> {
        let (pair, pipeline) = (Pair::open(input)?, input.pipeline.0.clone());
        // A sample may have to wait for a statement of the pass, at each end.
        let timeout = input.timeout.get() * 2;
        let schedule = Schedule {
            files: [&input.source, &input.destination].into_iter().filter_map(|end| end.uri_file.clone()).collect(),
            ..Schedule::of_pipeline(format!("comparisons:{pipeline}"), &pipeline, input.interval.get(), timeout)
        };
        let comparer = Comparer {
            pipeline,
            sampler: Sampler::is_needed(&pair).then(Sampler::default),
            pair: Arc::new(pair),
            pass: JoinSet::new(),
            news: Arc::default(),
            deliveries: watch::Sender::default(),
            list_at: Time::UNKNOWN,
            refusal: None,
            survey: watch::Sender::default(),
        };
        Ok((comparer, schedule))
    }

    async fn poll(&mut self, out: &mut Outlet<'_, Compared>) -> anyhow::Result<()> {
        let samples = match &mut self.sampler {
            Some(sampler) => Some(sampler.sample(&self.pair).await),
            None => None,
        };
        let refusal = samples.as_ref().and_then(|samples| samples.as_ref().err().cloned());
        let sampled_tables = samples.iter().flatten().map(|samples| samples.tables.len()).sum();
        // Before its news is taken, so that no table is still due which the pass has just ended.
        if let Some(ended) = self.pass.try_join_next() {
            self.refusal = ended?.err();
            if self.refusal.is_some() {
                self.list_at = clock::now().plus(RETRY_AFTER.min(self.pair.input.every.get()));
            }
        }
        let (is_running, list_at) = (!self.pass.is_empty(), self.list_at);
        let news = self.news.lock().unwrap_or_else(PoisonError::into_inner).take(is_running);
        out.survey = self.survey.borrow().clone();
        let held_bytes = if is_running { news.idle_bytes.unwrap_or(MOST_BYTES) } else { 0 };
        let rhythm = Rhythm { every: self.pair.input.every.get(), interval: self.pair.input.interval.get() };
        let fold = move |state: &mut Compared, update: &mut lagline_core::Update<'_>| {
            let delivery = update.delivery();
            state.observe(
                rhythm,
                samples.map(|it| it.map_err(|refusal| Box::new(refusal.into()))),
                delivery.route,
                update,
            );
            state.hear(news, update);
            let agenda = (!is_running).then(|| state.agenda(list_at, update)).flatten();
            update.holds_comparisons(state.tables(), if agenda.is_some() { MOST_BYTES } else { held_bytes });
            (agenda, update.stream_allowance(), delivery)
        };
        let (agenda, most_tables, delivery) = out.update(&self.pipeline, fold).await?;
        self.deliveries.send_replace(delivery);
        if let Some(agenda) = agenda {
            self.list_at = clock::now().plus(rhythm.every);
            self.pass.spawn(run_pass(
                self.pair.clone(),
                agenda,
                most_tables,
                self.deliveries.subscribe(),
                self.news.clone(),
                self.survey.clone(),
            ));
        }
        let no_room = self.pair.check_room(sampled_tables, most_tables).err();
        refusal.or(self.refusal.clone()).or(no_room).map_or(Ok(()), |refusal| Err(refusal.into()))
    }

    async fn try_out(&mut self, out: &mut Outlet<'_, Compared>) -> anyhow::Result<()> {
        let most_tables = out.update(&self.pipeline, |_, update| update.stream_allowance()).await?;
        let outcome = trial::run(&self.pair, most_tables, &mut out.survey).await;
        if outcome.is_ok() {
            self.pair.disconnect().await;
        }
        Ok(outcome?)
    }

    fn assess(state: &Compared, at: Freshness, expected: &Expectations, (): &mut ()) -> Assessment {
        state.assess(at.now().unwrap_or_default(), expected)
    }
}

/// Lists the tables, and compares those that are new or due.
async fn run_pass(
    pair: Arc<Pair>,
    mut agenda: Agenda,
    most_tables: usize,
    deliveries: watch::Receiver<Delivery>,
    news: Arc<Mutex<PassNews>>,
    survey: watch::Sender<Survey>,
) -> Result<(), Refusal> {
    let news = || news.lock().unwrap_or_else(PoisonError::into_inner);
    let listing = pair.list().await.and_then(|mut listing| {
        survey.send_replace(listing.survey(&pair.input.pipeline, most_tables));
        listing.tables.retain(Listed::compares_rows);
        pair.check_room(listing.tables.len(), most_tables).map(|()| listing)
    });
    let names = |listing: &Listing| (listing.tables.iter().map(Listed::name).collect(), listing.is_whole);
    news().listing = Some(listing.as_ref().map(names).map_err(|refusal| refusal.error.message.clone()));
    let due = listing?.tables.into_iter().filter_map(|table| {
        let (due_at, bookmark) = agenda.remove(&table.name()).unwrap_or_default();
        (due_at <= clock::now()).then_some((table, bookmark))
    });
    let mut listener = |about: About<'_>, heard: News<'_>| {
        let (comparison, bookmark, has_ended, idle_bytes) = match heard {
            News::Progress { comparison, bookmark, .. } => (comparison, bookmark, false, None),
            News::Waiting { comparison, bytes, .. } => (comparison, None, false, Some(bytes)),
            News::Ended(comparison) => (comparison, None, true, None),
            News::Fault(_) => return,
        };
        let mut news = news();
        news.idle_bytes = idle_bytes;
        let bookmark = bookmark.or_else(|| news.tables.remove(about.table)?.bookmark);
        news.tables.insert(about.table.to_owned(), TableNews { comparison, bookmark, has_ended });
    };
    Pass { tables: due.collect(), patience: PATIENCE, deliveries: Some(deliveries), listener: &mut listener }
        .run(&pair)
        .await;
    if !Sampler::is_needed(&pair) {
        pair.disconnect().await;
    }
    Ok(())
}
