//! `lagline demo`: the agent, watching a replication that has an outage, is slowed in one place after another, and
//! loses a row.

mod replication;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use console::style;
use lagline_core::view::{IntegrityState, PipelineView};
use lagline_core::words::{grouped, seconds};
use lagline_systems::net::access::Auth;
use lagline_systems::net::client::Client;
use lagline_systems::util::clock;
use lagline_systems::util::scalar::{Address, Endpoint, Interval, Parsed};
use serde_json::{Value, json};

use self::replication::{PIPELINE, Replication, Slowed, TABLES};
use super::{misuse, print};
use crate::agent::{self, Agent, Plan};
use crate::config::{Config, PipelineConfig, Sql};
use crate::export::report::Report;
use crate::export::text::{self, status_style, verdict_style};

/// Each stage and its share of a cycle. A slow source shows only once the lag has grown, so it gets the most.
const STAGES: [(Slowed, f64, &str); 6] = [
    (Slowed::Nothing, 0.08, "All is well"),
    (Slowed::Everything, 0.24, "An outage: another writer keeps the destination locked, and every write fails"),
    (Slowed::Nothing, 0.14, "All is well again, but a row is deleted at the destination, behind the pipeline's back"),
    (Slowed::Source, 0.22, "Slowing the source: each read is late, and short"),
    (Slowed::Cpu, 0.16, "Slowing the CPU: each batch is hashed over and over"),
    (Slowed::Storage, 0.16, "Slowing the storage: another writer often holds the destination's lock"),
];
const CYCLE_SECONDS: std::ops::RangeInclusive<u32> = 25..=40;
/// In earnest it is a minute, which is too long to watch.
const STALL_AFTER_SECONDS: u64 = 3;
const LONGEST_OVERTIME_SECONDS: u32 = 120;
const EPOCH_MILLIS: u64 = 200;

#[derive(clap::Args)]
pub struct Demo {
    /// Where to serve HTTP [default: 127.0.0.1:9788]
    #[arg(long, value_name = "ADDR")]
    listen: Option<Parsed<Address>>,
    /// Send spans to this OTLP collector
    #[arg(long, value_name = "URL")]
    otlp: Option<Parsed<Endpoint>>,
    /// Stop after this long, as Ctrl-C does, and compare the agent's counts with the destination's. 25 show every stage
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    seconds: Option<u32>,
}

#[derive(Clone, Copy)]
struct Timetable {
    start: Instant,
    cycle_seconds: f64,
    /// `None` if the demo ends before that.
    loss_after: Option<Duration>,
}

impl Timetable {
    fn new(seconds: Option<u32>) -> Timetable {
        let seconds = seconds.unwrap_or(u32::MAX);
        let cycle_seconds = f64::from(seconds.clamp(*CYCLE_SECONDS.start(), *CYCLE_SECONDS.end()));
        let loss_after = Some(cycle_seconds * (STAGES[0].1 + STAGES[1].1)).filter(|after| *after < seconds.into());
        Timetable { start: Instant::now(), cycle_seconds, loss_after: loss_after.map(Duration::from_secs_f64) }
    }

    fn stage(self) -> (Slowed, &'static str) {
        // The outage comes once, since a second one so soon would be part of the same incident. So does the loss.
        let (cycles, once) = (self.start.elapsed().as_secs_f64() / self.cycle_seconds, STAGES[0].1 + STAGES[1].1);
        let mut left = if cycles < once { cycles } else { once + (cycles - once) % (1.0 - once) };
        let stage = STAGES.iter().find(|(_, share, _)| {
            left -= share;
            left < 0.0
        });
        let stage = stage.filter(|(slowed, ..)| cycles < 1.0 || *slowed != Slowed::Nothing);
        stage.map_or((STAGES[0].0, STAGES[0].2), |(slowed, _, title)| (*slowed, title))
    }
}

impl Demo {
    pub async fn execute(self) -> anyhow::Result<()> {
        let mut terminated = std::pin::pin!(agent::termination()?);
        let folder = tempfile::Builder::new().prefix("lagline-demo-").tempdir()?;
        let replication = Replication::create(folder.path())?;
        let agent = Agent::start(Plan::new(self.config(folder.path())?, self.otlp.as_deref()).map_err(misuse)?).await?;
        let url = format!("http://{}", agent.address).replace("//0.0.0.0", "//127.0.0.1").replace("[::]", "[::1]");
        let client = Arc::new(Client::new(Endpoint(url.parse()?))?);
        print(&format!(
            "Replicating one SQLite file into another. The agent is told of each commit, and compares the rows.\n\
             Watch at {url}/ and {url}/metrics. Ctrl-C stops.\n"
        ))?;
        if let Some(address) = agent.sql_address {
            print(&format!("Ask it things: psql postgresql://{address} -c 'SELECT * FROM streams'\n"))?;
        }

        let schedule = Timetable::new(self.seconds);
        let stop = Arc::new(AtomicBool::new(false));
        let job = spawn_replication(replication, schedule, client.clone(), stop.clone());
        let (mut shown, mut told, mut is_found) = ("", None, false);
        for second in 1_u32.. {
            // It does not end between the loss of the row and its discovery, however slow the machine is.
            let overtime = second.saturating_sub(self.seconds.unwrap_or(u32::MAX));
            if overtime > 0 && (is_found || schedule.loss_after.is_none()) {
                break;
            }
            ensure!(overtime <= LONGEST_OVERTIME_SECONDS, "the agent has not found the row that was deleted");
            tokio::select! {
                () = tokio::time::sleep_until((schedule.start + Duration::from_secs(second.into())).into()) => {}
                () = &mut terminated => break,
            }
            if job.is_finished() {
                break;
            }
            let Some(view) = watched(&client).await? else { continue };
            let title = schedule.stage().1;
            if std::mem::replace(&mut shown, title) != title {
                print(&format!("\n{}\n", style(title).bold()))?;
            }
            print(&progress_line(second, &view))?;
            if view.integrity.state == IntegrityState::Differs && !std::mem::replace(&mut is_found, true) {
                print(&format!("       {} {}\n", style("Integrity:").bold(), style(&view.integrity.reason).red()))?;
            }
            // The summary changes until the backlog has been read.
            let has_settled = |at| clock::now().elapsed(at) >= Duration::from_secs(1);
            let untold = view.incidents.last().filter(|incident| told != Some(incident.start));
            let recovered = untold.filter(|incident| incident.recovered.is_some_and(has_settled));
            if let Some(incident) = recovered {
                told = Some(incident.start);
                print(&format!("       {} {}\n", style("Incident:").bold(), incident.summary))?;
            }
        }
        stop.store(true, Ordering::Relaxed);
        let replication = job.await??;
        tokio::time::sleep(Duration::from_millis(3 * EPOCH_MILLIS)).await;
        let view = watched(&client).await?.context("the agent saw no pipeline")?;
        agent.stop().await?;
        compare(&view, &replication)
    }

    fn config(&self, folder: &Path) -> anyhow::Result<Config> {
        let mut defaults = Config::default();
        let end = |file: &str| json!({"uri": format!("sqlite:{}", folder.join(file).display())});
        let tables = TABLES.map(|table| json!({"match": table, "version": "written_ms"}));
        defaults.inputs.polled.comparisons.push(serde_json::from_value(json!({
            "pipeline": PIPELINE, "source": end("source.db"), "destination": end("destination.db"), "tables": tables,
            "fence": "pipeline", "every": "1s", "interval": "200ms", "percent_of_time": 20,
        }))?);
        let impatient =
            PipelineConfig { stall_after: Some(Interval::seconds(STALL_AFTER_SECONDS)), ..PipelineConfig::default() };
        Ok(Config {
            listen: self.listen.unwrap_or(defaults.listen),
            epoch_interval: Interval::millis(EPOCH_MILLIS),
            verdict_window: Interval::seconds(2),
            pipelines: PIPELINE.parse().map(|name| (name, impatient)).into_iter().collect(),
            // Nothing here is private, and the demo must be able to call its own agent on any address.
            auth: Auth { open: true, ..Auth::default() },
            sql: Sql { enabled: true, listen: "127.0.0.1:0".parse().ok(), ..defaults.sql },
            ..defaults
        })
    }
}

fn spawn_replication(
    mut replication: Replication,
    schedule: Timetable,
    client: Arc<Client>,
    stop: Arc<AtomicBool>,
) -> tokio::task::JoinHandle<anyhow::Result<Replication>> {
    let runtime = tokio::runtime::Handle::current();
    tokio::task::spawn_blocking(move || {
        let mut requests = 0_u64;
        while !stop.load(Ordering::Relaxed) {
            if schedule.loss_after.is_some_and(|after| schedule.start.elapsed() > after) {
                replication.lose_a_row()?;
            }
            let stage = || if stop.load(Ordering::Relaxed) { Slowed::Nothing } else { schedule.stage().0 };
            replication.copy_batch(stage, |mut events| {
                events.iter_mut().for_each(|event| event["pipeline"] = PIPELINE.into());
                requests += 1;
                Ok(runtime.block_on(client.post(Value::from(events).to_string(), &format!("demo-{requests}")))?)
            })?;
        }
        Ok(replication)
    })
}

async fn watched(client: &Client) -> anyhow::Result<Option<PipelineView>> {
    let report: Report = serde_json::from_str(&client.report().await?)?;
    Ok(report.pipelines.iter().find(|view| view.name == PIPELINE).map(|pipeline| pipeline.view.clone()))
}

fn progress_line(second: u32, view: &PipelineView) -> String {
    let verdict = view.bottleneck.verdict;
    let why = match &view.cause {
        Some(cause) => format!("cause      {}", style(text::cause(cause)).red()),
        None => format!("bottleneck {}", verdict_style(verdict).apply_to(verdict)),
    };
    format!(
        "{second:>4}s  {}  committed {:>7}  lag {:>5}  {why}\n",
        status_style(view.status).apply_to(format!("{:<8}", view.status)),
        view.records.committed.map_or("?".to_owned(), grouped),
        view.lag.seconds.map_or("?".to_owned(), seconds),
    )
}

/// Holds what the agent says against the destination itself.
fn compare(view: &PipelineView, replication: &Replication) -> anyhow::Result<()> {
    let heading =
        format!("{:<8}{:>18}{:>24}{:>16}", "Table", "Agent: committed", "Destination: count(*)", "Agent: missing");
    print(&format!("\n{}\n", style(heading).bold()))?;
    let mut agree = true;
    for table in TABLES {
        let stream = view.streams.iter().find(|stream| stream.name == table);
        let committed = stream.and_then(|stream| stream.records.committed).unwrap_or(0);
        let (rows, missing) = (replication.rows_in_destination(table)?, missing(view, table));
        let lost = if table == TABLES[0] { replication.rows_lost } else { 0 };
        agree &= committed == rows + lost && missing <= lost;
        print(&format!("{table:<8}{:>18}{:>24}{missing:>16}\n", grouped(committed), grouped(rows)))?;
    }
    ensure!(agree, "the agent's counts differ from the destination's");
    if replication.rows_lost > 0 {
        let is_found = missing(view, TABLES[0]) > 0;
        let fate =
            if is_found { "lagline has found that" } else { "the demo was stopped before lagline had found that" };
        print(&format!("One committed row was deleted on purpose, and {fate}.\n"))?;
    }
    Ok(print(&format!("{}\n", style("The counts match.").green().bold()))?)
}

fn missing(view: &PipelineView, table: &str) -> u64 {
    view.comparisons.iter().find(|it| it.table == table).and_then(|it| it.missing).unwrap_or(0)
}
