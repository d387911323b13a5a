//! `lagline verify`: one pass over both ends, with no agent.

mod keys;
mod output;
mod progress;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use lagline_core::PipelineId;
use lagline_core::compare::{Comparison, News, RowVerdict};
use lagline_core::words::duration;
use lagline_systems::comparisons::{About, ComparisonInput, FenceChoice, Heartbeat, Listed, Pair, Pass, TableRule};
use lagline_systems::util::scalar::{Glob, Interval, Parsed, Scalar, Secret};
use tokio::time::Instant;

use self::keys::KeySpool;
use self::progress::Progress;
use super::misuse;
use crate::config;

const DIFFERS: u8 = 3;
const UNPROVEN: u8 = 4;
/// For a fence, if no timeout is given.
const PATIENCE: Duration = Duration::from_mins(2);
/// Somebody is waiting, so it is shorter than the agent's.
const OVERDUE_AFTER_SECONDS: u64 = 10;

#[derive(clap::Args)]
pub struct Verify {
    /// postgres://, mysql://, sqlite: or mongodb:// [default: LAGLINE_SOURCE, which keeps a password out of sight]
    #[arg(long, value_name = "URI", conflicts_with = "config")]
    source: Option<String>,
    /// postgres://, mysql://, sqlite:, clickhouse://, powersync+mongodb:// or powersync+postgres:// [default: LAGLINE_DESTINATION]
    #[arg(long, value_name = "URI", conflicts_with = "config")]
    destination: Option<String>,
    /// Take both ends and their tables from this config's inputs.comparisons
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Compare only this entry of the config
    #[arg(long, value_name = "NAME", requires = "config")]
    pipeline: Option<Parsed<PipelineId>>,
    /// Compare only these tables, such as public.orders or 'order*'. It can be repeated
    #[arg(long = "table", value_name = "GLOB")]
    tables: Vec<Parsed<Glob>>,
    /// The tables' names at the destination, such as 'analytics.{table}'
    #[arg(long, value_name = "NAME", conflicts_with = "config")]
    into: Option<String>,
    /// A counter or a timestamp that your own job updates and the pipeline carries, as the fence
    #[arg(long, value_name = "TABLE.COLUMN", value_parser = parse_heartbeat)]
    heartbeat: Option<Heartbeat>,
    /// Nothing is being written, and nothing is on its way, so no fence is needed
    #[arg(long, conflicts_with = "heartbeat")]
    at_rest: bool,
    /// Without a fence, how long a row must differ to be overdue [default: the config's, or 10s]
    #[arg(long, value_name = "DURATION")]
    overdue_after: Option<Parsed<Interval>>,
    /// The share of each server's time that reading may take [default: 5]
    #[arg(long, value_name = "1-100", value_parser = clap::value_parser!(u32).range(1..=100))]
    percent_of_time: Option<u32>,
    /// Give up after this long [default: only when a fence has taken 2m]
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Parsed<Interval>>,
    /// List the key of each row that differs
    #[arg(long)]
    show_keys: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

/// What was found for one entry.
struct Outcome {
    /// Only those of a config have names.
    pipeline: Option<String>,
    comparisons: BTreeMap<String, Comparison>,
    /// The tables whose passes have ended.
    ended: BTreeSet<String>,
    uncarried: Vec<String>,
    keys: Option<KeySpool>,
    /// Why no table could be compared.
    error: Option<String>,
}

impl Verify {
    pub async fn execute(self) -> anyhow::Result<ExitCode> {
        let inputs = self.inputs().map_err(misuse)?;
        let pairs: Vec<Pair> = inputs.iter().map(Pair::open).collect::<Result<_, _>>().map_err(misuse)?;
        let (began, mut outcomes) = (Instant::now(), Vec::new());
        for (input, pair) in inputs.iter().zip(&pairs) {
            let mut outcome = Outcome {
                pipeline: self.config.as_ref().map(|_| input.pipeline.to_string()),
                comparisons: BTreeMap::new(),
                ended: BTreeSet::new(),
                uncarried: Vec::new(),
                keys: self.show_keys.then(KeySpool::new).transpose()?,
                error: None,
            };
            let comparing = self.compare(pair, &mut outcome);
            let result = match self.timeout {
                Some(timeout) => tokio::time::timeout_at(began + timeout.get(), comparing).await.ok(),
                None => Some(comparing.await),
            };
            match result {
                Some(result) => outcome.error = result.err().map(|error| format!("{error:#}")),
                None => outcome.give_up(began.elapsed()),
            }
            outcomes.push(outcome);
        }
        let worst = outcomes.iter().map(Outcome::verdict).min();
        if self.json { output::json(outcomes) } else { output::text(outcomes, began.elapsed()) }?;
        Ok(match worst {
            Some(RowVerdict::Matches) => ExitCode::SUCCESS,
            Some(RowVerdict::Differs) => ExitCode::from(DIFFERS),
            _ => ExitCode::from(UNPROVEN),
        })
    }

    fn inputs(&self) -> anyhow::Result<Vec<ComparisonInput>> {
        let mut inputs = match &self.config {
            Some(path) => config::load(path)?.inputs.polled.comparisons,
            None => vec![self.input_of_flags()?],
        };
        inputs.retain(|input| self.pipeline.as_ref().is_none_or(|wanted| *wanted == input.pipeline));
        ensure!(!inputs.is_empty(), "the config has no such entry under inputs.comparisons");
        for input in &mut inputs {
            input.heartbeat = self.heartbeat.clone().or(input.heartbeat.take());
            input.fence = if self.at_rest { Parsed(FenceChoice::AtRest) } else { input.fence };
            input.overdue_after =
                self.overdue_after.or(input.overdue_after).or(Some(Interval::seconds(OVERDUE_AFTER_SECONDS)));
            input.percent_of_time = self.percent_of_time.unwrap_or(input.percent_of_time);
        }
        Ok(inputs)
    }

    /// The URIs are parsed here, since clap would quote one that it refuses.
    fn input_of_flags(&self) -> anyhow::Result<ComparisonInput> {
        let uri = |flag: &Option<String>, name: &str| {
            let variable = format!("LAGLINE_{}", name.to_uppercase());
            let text = flag.clone().or(std::env::var(&variable).ok()).filter(|text| !text.is_empty());
            let text = text.with_context(|| format!("--{name} or {variable} is needed, or else --config"))?;
            Secret::parse(&text).map_err(|cause| anyhow!("--{name}: {cause}"))
        };
        let name = "verify".parse().map_err(anyhow::Error::msg)?;
        let mut input =
            ComparisonInput::between(name, uri(&self.source, "source")?, uri(&self.destination, "destination")?);
        let globs = if self.tables.is_empty() { Glob::everything() } else { self.tables.clone() };
        input.tables =
            globs.into_iter().map(|glob| TableRule { into: self.into.clone(), ..TableRule::new(glob) }).collect();
        Ok(input)
    }

    /// `outcome` is kept up to date, so that a timeout loses nothing that was found.
    async fn compare(&self, pair: &Pair, outcome: &mut Outcome) -> anyhow::Result<()> {
        let mut listing = pair.list().await?;
        let is_asked_for =
            |table: &Listed| self.tables.is_empty() || self.tables.iter().any(|glob| table.matches(glob));
        listing.tables.retain(|table| table.compares_rows() && is_asked_for(table));
        ensure!(
            !listing.tables.is_empty(),
            "every table that matches is left out, by the config or because the pipeline does not carry it"
        );
        let unbegun = |name: String| (name.clone(), Comparison::unknown(&name, "it has not been read"));
        outcome.comparisons = listing.tables.iter().map(|table| unbegun(table.name())).collect();
        outcome.uncarried = listing.uncarried;
        let mut progress = Progress::new(listing.tables.len());
        let mut listener = |about: About<'_>, news: News<'_>| {
            progress.hear(about.table, &news);
            outcome.hear(about, news);
        };
        let tables = listing.tables.into_iter().map(|table| (table, None)).collect();
        let patience = if self.timeout.is_some() { Duration::MAX } else { PATIENCE };
        Pass { tables, patience, deliveries: None, listener: &mut listener }.run(pair).await;
        pair.disconnect().await;
        Ok(())
    }
}

impl Outcome {
    fn hear(&mut self, about: About<'_>, news: News<'_>) {
        self.ended.extend(matches!(news, News::Ended(_)).then(|| about.table.to_owned()));
        match news {
            News::Progress { comparison, .. } | News::Waiting { comparison, .. } | News::Ended(comparison) => {
                self.comparisons.insert(about.table.to_owned(), comparison);
            }
            News::Fault(fault) => self.keys.iter_mut().for_each(|keys| keys.add(about, &fault)),
        }
    }

    fn give_up(&mut self, after: Duration) {
        let late = format!("the time ran out after {}", duration(after));
        self.comparisons
            .values_mut()
            .filter(|it| !self.ended.contains(&it.table))
            .for_each(|it| it.reason = format!("{}; {late}", it.reason));
        self.error = self.comparisons.is_empty().then_some(late);
    }

    fn verdict(&self) -> RowVerdict {
        self.comparisons.values().map(|it| it.verdict).min().unwrap_or(RowVerdict::Unknown)
    }
}

fn parse_heartbeat(text: &str) -> Result<Heartbeat, &'static str> {
    let (table, column) = text.rsplit_once('.').ok_or("expected TABLE.COLUMN, such as public.heartbeat.beat")?;
    Ok(Heartbeat { table: table.to_owned(), column: column.to_owned() })
}
