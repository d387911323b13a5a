//! Tries the config's formats on logs.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::Context;
use indicatif::ProgressBar;
use lagline_core::words::counted;
use lagline_core::{Clock, Exports, Input, Naming, Source, Tracker};
use lagline_systems::util::clock;
use lagline_systems::util::terminal::plain_path;

use crate::cli::analyze::held::HeldBytes;
use crate::cli::print;
use crate::config::Config;
use crate::input::saved;

/// Enough to try a rule on, and quick to read. `analyze` reads all of a log.
const SAMPLE_BYTES: u64 = 16 << 20;
const SAMPLE_FILES: usize = 100;

pub fn try_on(config: &Config, named: Vec<PathBuf>) -> anyhow::Result<()> {
    // The agent follows its logs line by line. One that is named here may be an export, which `analyze` arranges.
    let mut exports = (!named.is_empty()).then(|| Exports::new(clock::now()));
    let logs = if named.is_empty() { configured_logs(config) } else { named };
    if logs.is_empty() {
        return Ok(print("To see which lines its formats match, name a log as well.\n")?);
    }
    for log in &logs {
        try_formats(config, log, exports.as_mut()).with_context(|| plain_path(log))?;
    }
    let tallies: String = config.formats.tallies().iter().map(|tally| format!("  {tally}\n")).collect();
    Ok(print(&format!("In {}, up to 16 MiB of each:\n{tallies}", counted(logs.len() as u64, "log")))?)
}

/// One that only the agent may read says nothing against the config.
fn configured_logs(config: &Config) -> Vec<PathBuf> {
    let patterns = config.inputs.files.iter().flat_map(|input| &input.paths);
    let found = patterns.flat_map(|pattern| glob::glob(pattern.as_str())).flatten().flatten();
    found.filter(|path| path.is_file() && std::fs::File::open(path).is_ok()).take(SAMPLE_FILES).collect()
}

fn try_formats(config: &Config, log: &Path, exports: Option<&mut Exports>) -> anyhow::Result<()> {
    let mut content = saved::open(log, &ProgressBar::hidden())?.1;
    let start = exports.as_ref().map(|exports| HeldBytes::read(log, &mut content, exports)).transpose()?;
    let start = start.unwrap_or_default();
    start.failure.map_or(Ok(()), Err)?;
    let arranged = exports.filter(|_| start.is_whole).map(|exports| exports.arrange(&start.bytes)).transpose()?;
    let (mut tracker, mut source) =
        (Tracker::default(), Source::new(0, Naming { stem: "log".to_owned(), ..Naming::default() }));
    tracker.rules = config.formats.rules.clone();
    if let Some(file) = &arranged {
        file.prepare(&mut source);
        file.notes.iter().try_for_each(|note| print(&format!("{}: {note}\n", plain_path(log))))?;
    }
    let mut first_problem = None;
    let mut feed = |source: &mut Source, input: Input<'_>| {
        tracker.read(source, input, Clock::Replay);
        let problem = source.take_problems().first().map(|(at, problem)| (source.offset_in_file(*at), *problem));
        first_problem = first_problem.or(problem);
    };
    if let Some(lines) = arranged.as_ref().and_then(|file| file.lines()) {
        for (line, offset) in lines {
            if source.fed() >= SAMPLE_BYTES {
                break;
            }
            source.name_file("", offset);
            feed(&mut source, Input::Bytes(line));
        }
    } else {
        let mut sample = Vec::new();
        Cursor::new(start.bytes).chain(content).take(SAMPLE_BYTES).read_to_end(&mut sample)?;
        feed(&mut source, Input::Bytes(&sample));
    }
    if source.fed() < SAMPLE_BYTES {
        feed(&mut source, Input::End);
    }
    if let Some((offset, problem)) = first_problem {
        print(&format!("{}: the line at byte offset {offset} cannot be read: {problem}\n", plain_path(log)))?;
    }
    Ok(())
}
