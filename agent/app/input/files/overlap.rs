//! Whether two followed logs hold some of the same lines, as a copy and its original or two downloads do.
//!
//! Two pieces of one log overlap only if one begins within the other. So each log's first counts are looked for in
//! the other logs of its pipelines, and its count is in doubt until they are seen to go on differently.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use lagline_core::{PipelineId, Tracker};

use super::Tailer;
use super::ends::{LineMark, OverlapDoubt};
use super::log::Log;

/// So many counted lines of one log are kept in memory, and so many of all logs together.
const LINES_OF_ONE: usize = 1 << 16;
pub(super) const LINES_OF_ALL: usize = 1 << 18;

/// The logs that share a pipeline with another.
struct SharingLogs<'t> {
    by_pipeline: BTreeMap<&'t PipelineId, Vec<&'t Path>>,
    logs: &'t BTreeMap<PathBuf, Log>,
}

impl<'t> SharingLogs<'t> {
    fn among(logs: &'t BTreeMap<PathBuf, Log>) -> SharingLogs<'t> {
        let mut by_pipeline = BTreeMap::<_, Vec<_>>::new();
        for (path, log) in logs.iter().filter(|(_, log)| !log.counted.is_empty()) {
            log.source.pipelines().for_each(|pipeline| by_pipeline.entry(pipeline).or_default().push(path.as_path()));
        }
        by_pipeline.retain(|_, paths| paths.len() > 1);
        SharingLogs { by_pipeline, logs }
    }

    fn doubt_beside(&self, path: &Path, other: &Path) -> Option<OverlapDoubt> {
        let (log, holder) = self.logs.get(path).zip(self.logs.get(other)).filter(|_| path != other)?;
        let is_shared = |id: &&PipelineId| holder.source.pipelines().any(|other| other == *id);
        let shared = || log.source.pipelines().filter(is_shared);
        (shared().next().is_some() && log.counted.may_begin_within(&holder.counted))
            .then(|| OverlapDoubt { other: other.to_owned(), pipelines: shared().cloned().collect() })
    }

    fn any_doubt(&self, path: &Path, log: &Log) -> Option<OverlapDoubt> {
        let mut others = log.source.pipelines().filter_map(|pipeline| self.by_pipeline.get(pipeline)).flatten();
        others.find_map(|other| self.doubt_beside(path, other))
    }

    /// The logs whose doubt the fresh lines have raised, changed or ended.
    fn changed_doubts(&self) -> BTreeMap<PathBuf, Option<OverlapDoubt>> {
        let paths: BTreeSet<&Path> = self.by_pipeline.values().flatten().copied().collect();
        let logs = || paths.iter().filter_map(|path| Some((*path, self.logs.get(*path)?)));
        let (mut changes, mut openings) = (BTreeMap::new(), Vec::new());
        for (path, log) in logs() {
            let has_news = |other: &Log| log.counted.fresh + other.counted.fresh > 0;
            let doubt = match &log.counted.doubt {
                Some(doubt) if self.logs.get(&doubt.other).is_some_and(has_news) => {
                    self.doubt_beside(path, &doubt.other).or_else(|| self.any_doubt(path, log))
                }
                None if log.counted.has_just_opened => self.any_doubt(path, log),
                Some(_) => continue,
                None => {
                    openings.extend(log.counted.first().map(|first| (first, path)));
                    continue;
                }
            };
            if doubt != log.counted.doubt {
                changes.insert(path.to_owned(), doubt);
            }
        }
        openings.sort_unstable();
        for (holder, log) in logs() {
            let fresh = log.counted.fresh_lines();
            let like = |line: &LineMark| {
                let from = openings.partition_point(|(first, _)| first.0 < line.0);
                from..from + openings[from..].partition_point(|(first, _)| first.0 == line.0)
            };
            let lines: HashSet<&LineMark> = fresh.filter(|line| !like(line).is_empty()).collect();
            let passed = lines.into_iter().flat_map(|line| openings[like(line)].iter().filter(|it| it.0.may_be(*line)));
            for path in passed.map(|(_, path)| *path).collect::<BTreeSet<_>>() {
                if !changes.contains_key(path) {
                    changes.extend(self.doubt_beside(path, holder).map(|doubt| (path.to_owned(), Some(doubt))));
                }
            }
        }
        changes
    }
}

impl Tailer {
    /// Compares what the logs have counted since the last call, and then forgets what there is no room for.
    pub(super) fn look_for_overlaps(&mut self, tracker: &mut Tracker) {
        for (path, doubt) in SharingLogs::among(&self.logs).changed_doubts() {
            let Some(log) = self.logs.get_mut(&path) else { continue };
            log.counted.doubt.take().into_iter().for_each(|ended| tracker.end_overlap(&ended.pipelines));
            if let Some(OverlapDoubt { other, pipelines }) = &doubt {
                let [name, other] = [&path, other].map(|path| path.file_name().unwrap_or_default().to_string_lossy());
                tracker.note_overlap(pipelines, &name, &other);
            }
            (log.counted.doubt, log.has_changed) = (doubt, true);
        }
        let holders = self.logs.values().filter(|log| !log.counted.is_empty()).count();
        let share = (LINES_OF_ALL / holders.max(1)).min(LINES_OF_ONE);
        self.logs.values_mut().for_each(|log| log.counted.settle(share));
    }
}
