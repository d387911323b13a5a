//! Feeds saved input to the core, and passes on the warnings and spans that come of it.

use std::fs::File;
use std::io::{BufWriter, Cursor, ErrorKind, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use async_trait::async_trait;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use lagline_core::view::LineCounts;
use lagline_core::words::counted;
use lagline_core::{
    ChunkWatch, Clock, Exports, Format, Input, RepeatCheck, Settings, Source, Time, Tracing, Tracker, is_log_record,
};
use lagline_systems::PolledStates;
use lagline_systems::polling::{StateJob, StateOwner};
use lagline_systems::util::clock;
use lagline_systems::util::terminal::plain_path;

use super::held::{HeldBytes, MAX_HELD_BYTES};
use crate::config::Config;
use crate::export::otlp::{Sender, SpanQueue};
use crate::export::perfetto::Perfetto;
use crate::export::report::Report;
use crate::input::files::CHUNK_BYTES;
use crate::input::saved;

const PROBLEMS_SHOWN: usize = 5;
const LINES_SAMPLED: usize = 16;
const COLLECTOR_PATIENCE: Duration = Duration::from_secs(10);
const PROGRESS_AFTER: Duration = Duration::from_millis(300);

pub(super) struct Replay {
    tracker: Tracker,
    config: Config,
    polled: PolledStates,
    exports: Exports,
    repeats: RepeatCheck,
    now: Time,
    lines: LineCounts,
    /// Some file starts with records that hold messages, so it is not its form that keeps it from being read.
    pub has_records: bool,
    problems_shown: usize,
    progress: ProgressBar,
    hidden_until: Option<Instant>,
    perfetto: Option<Perfetto<BufWriter<File>>>,
    collector: Option<Sender>,
    spans: SpanQueue,
    /// Reported after the report, which does not depend on the collector.
    export_failure: Option<anyhow::Error>,
}

impl Replay {
    /// `total` is the size of the input, if that is known.
    pub fn new(
        total: Option<u64>,
        repeats: RepeatCheck,
        settings: Settings,
        config: Config,
        perfetto: Option<Perfetto<BufWriter<File>>>,
        collector: Option<Sender>,
    ) -> anyhow::Result<Replay> {
        let tracing = if collector.is_some() || perfetto.is_some() { Tracing::All } else { Tracing::Off };
        let template =
            if total.is_some() { "{wide_bar} {bytes} of {total_bytes}, {eta} left" } else { "{spinner} {bytes} read" };
        let expected = config.clone();
        let mut tracker = Tracker::new(Settings { tracing, ..settings }).expecting(move |id| expected.expectations(id));
        tracker.rules = config.formats.rules.clone();
        tracker.stream_objectives = config.stream_objectives();
        tracker.ignored = config.ignore_rules();
        Ok(Replay {
            tracker,
            config,
            polled: PolledStates::default(),
            exports: Exports::new(clock::now()),
            repeats,
            now: clock::now(),
            lines: LineCounts::default(),
            has_records: false,
            problems_shown: 0,
            progress: ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
                .with_style(ProgressStyle::with_template(template)?),
            hidden_until: Some(Instant::now() + PROGRESS_AFTER),
            perfetto,
            collector,
            spans: SpanQueue::new(usize::MAX),
            export_failure: None,
        })
    }

    pub async fn read(&mut self, path: &Path, source: &mut Source, ending: Input<'_>) -> anyhow::Result<()> {
        let (head, mut content) = saved::open(path, &self.progress)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = if path == "-" { "standard input" } else { &name };
        source.name_file(name, 0);
        source.read_as_saved(self.now);
        if lagline_core::is_trace(&head) {
            let mut file = Vec::new();
            content.take(MAX_HELD_BYTES + 1).read_to_end(&mut file)?;
            ensure!(file.len() as u64 <= MAX_HELD_BYTES, "a trace file may be 512 MiB at most");
            self.tracker.read_trace(source, &file);
            return self.digest(path, source).await;
        }
        self.repeats.begin_file(source, self.now);
        // A destination prints only states, which have no times and may well repeat.
        let start = if source.naming.format == Format::Destination {
            HeldBytes::default()
        } else {
            HeldBytes::read(path, &mut content, &self.exports)?
        };
        let arranged = start.is_whole.then(|| self.exports.arrange(&start.bytes)).transpose()?;
        arranged.iter().for_each(|file| file.prepare(source));
        let mut notes = arranged.as_ref().map(|file| file.notes.clone()).unwrap_or_default();
        let mut failure = start.failure;
        self.has_records |= match arranged.as_ref().and_then(|file| file.lines()) {
            Some(lines) => lines.take(LINES_SAMPLED).any(|(line, _)| is_log_record(line)),
            None => start.bytes.split(|byte| *byte == b'\n').take(LINES_SAMPLED).any(is_log_record),
        };
        if let Some(lines) = arranged.as_ref().and_then(|file| file.lines()) {
            for (line, offset) in lines {
                source.name_file(name, offset);
                self.tracker.read(source, Input::Bytes(line), Clock::Replay);
                self.repeats.follow(source, Some(offset));
                self.digest(path, source).await?;
            }
        } else {
            let mut watch = ChunkWatch::default();
            let rest = content.take(if start.is_whole { 0 } else { u64::MAX });
            failure = failure.or(self.stream(path, source, Cursor::new(start.bytes).chain(rest), &mut watch).await?);
            notes.extend(watch.note().filter(|_| !start.is_whole));
        }
        if let Some(error) = &failure {
            self.warn(&format!("{}: the rest cannot be read, so counts may be short: {error}", plain_path(path)));
            self.tracker.note_lost_input(source);
        }
        self.tracker.read(source, ending, Clock::Replay);
        notes.extend(self.repeats.end_file(source));
        for note in notes {
            self.warn(&format!("{}: {note}", plain_path(path)));
            self.tracker.note_export(source, name, note);
        }
        self.digest(path, source).await
    }

    /// Feeds a file as it is. Returns the error that cut it short, if one did.
    async fn stream(
        &mut self,
        path: &Path,
        source: &mut Source,
        mut content: impl Read,
        watch: &mut ChunkWatch,
    ) -> anyhow::Result<Option<std::io::Error>> {
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            let chunk = match content.read(&mut buffer) {
                Ok(0) => return Ok(None),
                Ok(read) => &buffer[..read],
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => return Ok(Some(error)),
            };
            watch.look(chunk, self.now);
            self.tracker.read(source, Input::Bytes(chunk), Clock::Replay);
            self.repeats.follow(source, None);
            self.digest(path, source).await?;
        }
    }

    /// Passes on what the last chunk gave: counts, problems and spans.
    async fn digest(&mut self, path: &Path, source: &mut Source) -> anyhow::Result<()> {
        if self.hidden_until.take_if(|until| Instant::now() >= *until).is_some() {
            self.progress.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.lines.add(source.take_counts());
        for (offset, problem) in source.take_problems().into_iter().take(PROBLEMS_SHOWN - self.problems_shown) {
            self.problems_shown += 1;
            self.warn(&format!(
                "{}: skipped the line at byte offset {}: {problem}",
                plain_path(path),
                source.offset_in_file(offset)
            ));
        }
        self.export_spans().await
    }

    async fn export_spans(&mut self) -> anyhow::Result<()> {
        let outbox = std::mem::take(&mut self.tracker.outbox);
        if let Some(perfetto) = &mut self.perfetto {
            outbox
                .traces
                .iter()
                .try_for_each(|trace| perfetto.write(trace))
                .context("cannot write the Perfetto trace")?;
        }
        if let Some(collector) = self.collector.as_mut().filter(|_| self.export_failure.is_none()) {
            self.spans.offer(outbox);
            self.export_failure = collector.flush(&self.spans, COLLECTOR_PATIENCE).await.err();
        }
        Ok(())
    }

    fn warn(&self, message: &str) {
        self.progress.suspend(|| drop(console::Term::stderr().write_line(&format!("lagline: {message}"))));
    }

    pub fn report(&mut self, sources: &[Source]) -> Report {
        self.progress.finish_and_clear();
        self.config.formats.tallies().iter().for_each(|tally| self.warn(tally));
        let details = self.polled.assess(&mut self.tracker, None, &|id| self.config.expectations(id));
        self.tracker.finish_replay(sources.iter());
        Report::new(self.lines, self.tracker.views(), details)
    }

    pub async fn finish(mut self) -> anyhow::Result<()> {
        self.export_spans().await?;
        self.perfetto.take().map(Perfetto::finish).transpose().context("cannot write the Perfetto trace")?;
        self.export_failure.take().map_or(Ok(()), Err)?;
        let counts = self.spans.counts();
        if self.collector.is_some() {
            self.warn(&format!("sent {}", counted(counts.exported, "span")));
        }
        if counts.untimed > 0 {
            self.warn(&format!(
                "left out {}, because the input gives them no time of day",
                counted(counts.untimed, "span")
            ));
        }
        ensure!(counts.rejected == 0, "the collector refused {}", counted(counts.rejected, "span"));
        Ok(())
    }
}

#[async_trait]
impl StateOwner<PolledStates> for Replay {
    async fn run(&mut self, job: StateJob<PolledStates>) -> anyhow::Result<()> {
        job(&mut self.polled, &mut self.tracker);
        self.export_spans().await
    }
}
