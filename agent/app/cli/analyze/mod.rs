//! `lagline analyze`: the agent's engine over saved input, on the input's own clock.

mod folders;
pub(super) mod held;
mod replay;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use lagline_core::{Format, Input, Naming, PipelineId, RepeatCheck, Settings, Source, Time};
use lagline_systems::saved_kinds;
use lagline_systems::util::scalar::{Endpoint, Parsed};
use lagline_systems::util::terminal::plain_path;
use strum::VariantNames;

use self::replay::Replay;
use super::{misuse, print};
use crate::config::{self, Config, Otlp};
use crate::export::otlp::{Sender, Target};
use crate::export::perfetto::Perfetto;
use crate::export::{page, text};
use crate::input::files::rotation;

const UNKNOWN_MESSAGES: &str = ". Its records were read, but none of their messages is in a layout that lagline knows. \
                                For another program's lines, give rules under `formats` with --config";
const UNKNOWN_LINES: &str = ". No line is in a layout that lagline knows. For another program's lines, give rules under \
                             `formats` with --config. If this is an export, it must be plain JSON or CSV with a header, \
                             and have the program's line under a name such as `message`, `line` or `log`, beside a \
                             time or a level";

#[derive(clap::Args)]
pub struct Analyze {
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the status page, with the whole timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write the spans as a Chromium trace, for ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    perfetto: Option<PathBuf>,
    /// Also send the spans to this OTLP collector
    #[arg(long, value_name = "URL")]
    otlp: Option<Parsed<Endpoint>>,
    #[arg(long, value_name = "F", default_value = "auto", help = format!("What the input holds: {}", Format::VARIANTS.join(", ")))]
    format: Parsed<Format>,
    /// Count everything as this pipeline: NAME or NAMESPACE/NAME
    #[arg(long, value_name = "NAME")]
    pipeline: Option<Parsed<PipelineId>>,
    /// Apply this config's formats, its settings for pipelines, such as objectives, and those of a table or a flow with the same path
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Judge as of this moment, such as 2026-12-25T15:22:00Z, and leave out what came later. Without a zone it is UTC
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Time>,
    /// Show the start of an error's text with its cause. That text can hold rows and secrets
    #[arg(long)]
    error_text: bool,
    #[arg(help = format!("Logs, their exports as JSON or CSV, or Chromium traces, plain or gzipped; {}. - is standard input", saved_kinds().join("; ")))]
    #[arg(value_name = "PATH", required_unless_present = "source", conflicts_with = "source")]
    paths: Vec<PathBuf>,
    /// The saved output of an Airbyte source or a Singer tap
    #[arg(long, value_name = "FILE", requires = "destination")]
    source: Option<PathBuf>,
    /// The saved output of the destination that read it
    #[arg(long, value_name = "FILE", requires = "source")]
    destination: Option<PathBuf>,
}

impl Analyze {
    pub async fn execute(mut self) -> anyhow::Result<()> {
        self.paths.extend(self.source.iter().chain(&self.destination).cloned());
        let config = self.config.as_deref().map(config::load).transpose().map_err(misuse)?.unwrap_or_default();
        let mut replay = self.prepare(&config)?;
        let html = self.html.as_deref().map(|path| self.create(path)).transpose()?;
        let folders: Vec<PathBuf> = self.paths.extract_if(.., |path| folders::is_folder(path)).collect();
        if let Some(folder) = folders.first().filter(|_| self.until.is_some()) {
            return Err(misuse(anyhow!("--until applies to logs, and {} is a folder", plain_path(folder))));
        }
        folders::read_all(&folders, &config.inputs.polled, self.pipeline.as_deref(), &mut replay).await?;
        let mut sources: Vec<Source> = Vec::new();
        for (live, files) in self.logs() {
            let stem = if live == Path::new("-") { "stdin".to_owned() } else { rotation::stem(&live) };
            let mut naming =
                Naming { format: *self.format, pipeline: self.pipeline.as_deref().cloned(), stem, ..Naming::default() };
            if let Some(read_before) = sources.first().filter(|_| self.destination.is_some()) {
                let Some(pipeline) = read_before.pipelines().next() else { break };
                naming.format = Format::Destination;
                naming.pipeline = Some(pipeline.clone());
            }
            let source = sources
                .push_mut(Source::new(lagline_systems::util::codec::hash(live.as_os_str().as_encoded_bytes()), naming));
            for (index, file) in files.iter().enumerate() {
                let ending = if index + 1 == files.len() { Input::End } else { Input::NextFile };
                replay.read(file, source, ending).await.with_context(|| plain_path(file))?;
            }
        }
        let report = replay.report(&sources);
        if report.pipelines.is_empty() {
            let seen =
                if report.input.lines == 0 { "the input is empty".to_owned() } else { text::lines(report.input) };
            let before = self.until.map_or(String::new(), |until| format!(" up to {until}"));
            let is_foreign = report.input.lines > report.input.malformed && report.input.recognized == 0;
            let hint = match *self.format {
                _ if !is_foreign => String::new(),
                Format::Auto => if replay.has_records { UNKNOWN_MESSAGES } else { UNKNOWN_LINES }.to_owned(),
                format => format!(". Only lines of --format {format} were looked for; leave that out to look for all"),
            };
            bail!("no replication output was found{before}: {seen}{hint}");
        }
        if let Some(mut file) = html {
            let written = file.write_all(page::saved(&report).as_bytes()).and_then(|()| file.flush());
            written.context("cannot write the page")?;
        }
        print(&if self.json { serde_json::to_string_pretty(&report)? + "\n" } else { text::render(&report) })?;
        replay.finish().await
    }

    fn prepare(&self, config: &Config) -> anyhow::Result<Replay> {
        let target =
            self.otlp.as_deref().map(|url| Target::resolve(Some(url), &Otlp::default())).transpose().map_err(misuse)?;
        let collector = target.flatten().map(Sender::new).transpose().map_err(misuse)?;
        let perfetto =
            self.perfetto.as_deref().map(|path| anyhow::Ok(Perfetto::new(self.create(path)?)?)).transpose()?;
        let size =
            |path: &PathBuf| path.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        let settings = Settings {
            error_text: self.error_text || config.errors.show_text,
            until: self.until,
            ..Settings::default()
        };
        let repeats = RepeatCheck::new(self.source.is_none() && self.paths.len() > 1);
        Replay::new(self.paths.iter().map(size).sum(), repeats, settings, config.clone(), perfetto, collector)
    }

    /// Creates an output file, unless that would overwrite an input.
    fn create(&self, path: &Path) -> anyhow::Result<BufWriter<File>> {
        let identity = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
        if identity(path).is_some_and(|output| self.paths.iter().any(|input| identity(input) == Some(output))) {
            return Err(misuse(anyhow!("{} is an input, and would be overwritten", plain_path(path))));
        }
        Ok(BufWriter::new(File::create(path).with_context(|| format!("cannot write {}", plain_path(path)))?))
    }

    /// The paths by log, in the order given, with each log's rotations oldest first.
    fn logs(&self) -> Vec<(PathBuf, Vec<&Path>)> {
        let mut logs: Vec<(PathBuf, BTreeMap<rotation::Age, &Path>)> = Vec::new();
        for path in &self.paths {
            let (live, age) = rotation::split(path);
            match logs.iter_mut().find(|(known, _)| *known == live && self.source.is_none()) {
                Some((_, files)) => drop(files.entry(age).or_insert(path)),
                None => logs.push((live, [(age, path.as_path())].into())),
            }
        }
        logs.into_iter().map(|(live, files)| (live, files.into_values().collect())).collect()
    }
}

fn parse_time(text: &str) -> Result<Time, String> {
    let in_utc = || Some(text.parse::<jiff::civil::DateTime>().ok()?.in_tz("UTC").ok()?.timestamp());
    let stamp = text.parse::<jiff::Timestamp>().ok().or_else(in_utc);
    let time = stamp.and_then(|stamp| Time::from_nanos(stamp.as_nanosecond().try_into().ok()?).wall());
    time.ok_or_else(|| "expected a date and a time, such as 2026-12-25T15:22:00Z or \"2026-12-25 15:22\"".to_owned())
}
