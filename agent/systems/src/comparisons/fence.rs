//! Tells whether the destination has passed a position of the source, by the best witness that each table has.

use std::time::Duration;

use lagline_core::compare::Passage;
use lagline_core::{Beats, Delivery, Route, Time};
use tokio::sync::watch;

use super::config::FenceChoice;
use super::gauge::Gauge;
use super::listing::Listed;
use super::pair::Pair;
use super::subscriptions::Subscriptions;
use crate::tables::{Head, Position, TableName};
use crate::util::clock;

/// A job may run only once a week.
const RUN_PATIENCE: Duration = Duration::from_hours(8 * 24);
const HELD_COMMIT_TRIES: u32 = 10;

pub struct Fence {
    at: Time,
    head: Head,
}

pub struct Fences<'a> {
    pair: &'a Pair,
    /// What the agent's other inputs prove. `lagline verify` has none.
    deliveries: Option<watch::Receiver<Delivery>>,
    patience: Duration,
    heartbeat: Option<(Gauge, Beats)>,
}

/// What all witnesses said at one moment.
struct Evidence {
    subscriptions: Subscriptions,
    /// Whether the destination has reached the fence, if it follows the source by position.
    has_reached: Option<bool>,
}

impl<'a> Fences<'a> {
    pub fn new(pair: &'a Pair, deliveries: Option<watch::Receiver<Delivery>>, patience: Duration) -> Fences<'a> {
        Fences { pair, deliveries, patience, heartbeat: None }
    }

    pub async fn take(&mut self) -> Result<Fence, String> {
        let at = clock::now();
        for _ in 0..HELD_COMMIT_TRIES {
            let head = self.head().await?;
            if !head.holds_commits {
                return Ok(Fence { at, head });
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Err("the source holds back commits, until a synchronous standby has them".to_owned())
    }

    pub async fn is_source_still(&mut self, since: &Fence) -> bool {
        match &since.head.position {
            _ if *self.pair.input.fence == FenceChoice::AtRest => true,
            // The other sources have a version of each row.
            Some(Position::Gtids { .. }) => self.head().await.is_ok_and(|head| head.position == since.head.position),
            _ => false,
        }
    }

    pub fn are_slow(&self) -> bool {
        self.deliveries.as_ref().is_some_and(|it| it.borrow().route == Route::Runs)
    }

    pub async fn passages(&mut self, tables: &[&Listed], fence: &Fence) -> Result<Vec<Passage>, String> {
        let mut found: Vec<Option<Passage>> = match *self.pair.input.fence {
            FenceChoice::AtRest => vec![Some(Passage::Passed(0)); tables.len()],
            FenceChoice::None => vec![Some(unfenced("the config says that there is no fence")); tables.len()],
            FenceChoice::Pipeline => vec![None; tables.len()],
            FenceChoice::Auto if fence.head.is_replica => {
                vec![Some(unfenced("the source is a replica, so the destination may be ahead of it")); tables.len()]
            }
            FenceChoice::Auto => {
                let evidence = self.positions(fence).await?;
                tables.iter().map(|table| self.by_position(&evidence, table, fence)).collect()
            }
        };
        if found.contains(&None) {
            let delivery = self.delivery().await;
            let heartbeat = self.by_heartbeat(delivery.route, fence).await?;
            for (passage, table) in found.iter_mut().zip(tables) {
                let heartbeat = heartbeat.clone().filter(|_| table.travels_with_heartbeat);
                passage.get_or_insert_with(|| {
                    heartbeat.unwrap_or_else(|| self.by_pipeline(&delivery, &table.source, fence))
                });
            }
        }
        Ok(found.into_iter().flatten().collect())
    }

    async fn head(&self) -> Result<Head, String> {
        Ok(self.pair.source.call(&(), |store, ()| store.head()).await?)
    }

    async fn positions(&self, fence: &Fence) -> Result<Evidence, String> {
        let Pair { source, destination, .. } = self.pair;
        let applied = destination.call(&(), |store, ()| store.applied()).await?;
        let has_reached =
            applied.zip(fence.head.position.as_ref()).and_then(|(applied, head)| applied.has_reached(head));
        Ok(Evidence { subscriptions: Subscriptions::read(source, destination).await?, has_reached })
    }

    fn by_position(&self, evidence: &Evidence, table: &Listed, fence: &Fence) -> Option<Passage> {
        if let Some(has_reached) = evidence.has_reached.filter(|_| table.is_mirrored) {
            return Some(self.passed_if(has_reached, "the destination has not caught up with the source"));
        }
        let (subscriptions, has_others) = evidence.subscriptions.feeding(&table.destination);
        let Some(Position::Wal(head, _)) = fence.head.position else { return None };
        let last = subscriptions.iter().min_by_key(|it| (it.is_copied, it.applied))?;
        Some(match last.is_copied {
            _ if has_others => unfenced("a subscription to another server writes to the table too"),
            _ if table.published.lacks_partitions || subscriptions.iter().any(|it| !it.has_all_partitions) => {
                unfenced("the subscription lacks some of its partitions")
            }
            false => self.passed_if(false, &format!("the subscription {} is still copying it", last.name)),
            true => self.passed_if(last.applied >= head, &format!("the subscription {} has not caught up", last.name)),
        })
    }

    /// One from after this call, so that a run which has just begun is seen.
    async fn delivery(&mut self) -> Delivery {
        let Some(deliveries) = &mut self.deliveries else { return Delivery::default() };
        deliveries.mark_unchanged();
        let _ = deliveries.changed().await;
        deliveries.borrow().clone()
    }

    /// `None` where it could overtake rows: in a broker, or in a job that loads one table after another.
    async fn by_heartbeat(&mut self, route: Route, fence: &Fence) -> Result<Option<Passage>, String> {
        let is_in_order = route == Route::Unknown && *self.pair.input.fence == FenceChoice::Auto;
        let Some(heartbeat) = self.pair.input.heartbeat.as_ref().filter(|_| is_in_order) else { return Ok(None) };
        let (gauge, beats) = match &mut self.heartbeat {
            Some(known) => known,
            unknown => unknown.insert((Gauge::of_heartbeat(self.pair, heartbeat).await?, Beats::default())),
        };
        let sample = gauge.sample(self.pair).await?;
        sample.head.into_iter().for_each(|head| beats.observe(head, sample.arrived, sample.asked_at));
        let has_passed = beats.through() >= fence.at;
        Ok(Some(self.passed_if(has_passed, "no new heartbeat has reached the destination")))
    }

    fn by_pipeline(&self, delivery: &Delivery, table: &TableName, fence: &Fence) -> Passage {
        let has_passed = delivery.through(&table.name) >= fence.at;
        let is_trusted = *self.pair.input.fence == FenceChoice::Pipeline && self.deliveries.is_some();
        match delivery.route {
            Route::Runs if has_passed => Passage::Passed(delivery.loads),
            Route::Runs => Passage::Awaited { why: "no new run has completed".to_owned(), patience: RUN_PATIENCE },
            Route::Broker => {
                self.passed_if(has_passed, "the sink has not caught up with the source in every partition")
            }
            _ if is_trusted => self.passed_if(has_passed, "the pipeline is not proven to have caught up"),
            Route::HalfOfBroker => unfenced("lagline does not watch both the way to the broker and the way from it"),
            Route::Unknown => unfenced("no fence shows whether they are only on their way"),
        }
    }

    fn passed_if(&self, has_passed: bool, otherwise: &str) -> Passage {
        if has_passed {
            Passage::Passed(0)
        } else {
            Passage::Awaited { why: otherwise.to_owned(), patience: self.patience }
        }
    }
}

fn unfenced(why: &str) -> Passage {
    Passage::Unfenced(why.to_owned())
}
