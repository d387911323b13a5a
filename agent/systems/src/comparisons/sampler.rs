//! Samples the heartbeat and the watermarks of one entry.

use std::time::Duration;

use tokio::time::Instant;

use super::gauge::Gauge;
use super::listing::Listed;
use super::pair::Pair;
use super::sample::{SampledName, Samples, Watermark};
use super::server::Refusal;

/// New tables and columns are noticed within this.
const LIST_EVERY: Duration = Duration::from_mins(5);
const RETRY_AFTER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Sampler {
    heartbeat: Option<Gauge>,
    /// A table that has a watermark comes with its gauge, or with why there is none.
    tables: Vec<(Listed, Option<Result<Gauge, String>>)>,
    list_at: Option<Instant>,
    watermarks_at: Option<Instant>,
    slowed_to: Option<Duration>,
}

impl Sampler {
    pub fn is_needed(pair: &Pair) -> bool {
        pair.input.heartbeat.is_some() || pair.input.tables.iter().any(|rule| rule.watermark.is_some())
    }

    pub async fn sample(&mut self, pair: &Pair) -> Result<Samples, Refusal> {
        if self.list_at.is_none_or(|at| at <= Instant::now()) {
            self.list(pair).await?;
        }
        let mut samples = Samples::default();
        if let Some(gauge) = &self.heartbeat {
            samples.heartbeat = Some(gauge.sample(pair).await.inspect_err(|_| self.list_at = None)?);
        }
        let began = Instant::now();
        let is_due = self.watermarks_at.is_none_or(|at| at <= began);
        for (table, gauge) in &self.tables {
            let watermark = match gauge {
                None => Watermark::None,
                Some(Err(why)) => Watermark::Failed(why.clone()),
                Some(Ok(_)) if !is_due => Watermark::Skipped,
                Some(Ok(gauge)) => of_table(gauge.sample(pair).await)?.map_or_else(Watermark::Failed, Watermark::Read),
            };
            let name = SampledName {
                schema: Some(table.source.schema.clone()).filter(|it| !it.is_empty()),
                name: table.source.name.clone(),
                travels_with_heartbeat: table.travels_with_heartbeat,
            };
            samples.tables.insert(table.name(), (name, watermark));
        }
        if is_due {
            // Without an index each sample scans a table. The time is that of two servers, each with its own share.
            let rest = pair.source.rest_after(began.elapsed() / 2);
            self.watermarks_at = Some(began + rest);
            self.slowed_to = Some(rest).filter(|rest| *rest > pair.input.interval.get() * 2);
        }
        Ok(Samples { slowed_to: self.slowed_to, ..samples })
    }

    async fn list(&mut self, pair: &Pair) -> Result<(), Refusal> {
        if let Some(heartbeat) = &pair.input.heartbeat {
            self.heartbeat = Some(Gauge::of_heartbeat(pair, heartbeat).await?);
        }
        let mut tables = Vec::new();
        for table in pair.list().await?.tables.iter().filter(|table| table.obstacle.is_none()) {
            let gauge = match &table.rule.watermark {
                Some(column) => Some(of_table(Gauge::of_watermark(pair, table, column).await)?),
                None if table.rule.rows && self.heartbeat.is_some() => None,
                None => continue,
            };
            tables.push((table.clone(), gauge));
        }
        let is_flawed = tables.is_empty() || tables.iter().any(|(_, gauge)| matches!(gauge, Some(Err(_))));
        (self.tables, self.list_at) = (tables, Some(Instant::now() + if is_flawed { RETRY_AFTER } else { LIST_EVERY }));
        Ok(())
    }
}

/// One table's trouble does not hide the others.
fn of_table<T>(outcome: Result<T, Refusal>) -> Result<Result<T, String>, Refusal> {
    match outcome {
        Err(refusal) if refusal.error.is_of_server => Err(refusal),
        outcome => Ok(outcome.map_err(String::from)),
    }
}
