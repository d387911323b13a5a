//! What the names and times of a timeline's files say, before any is opened.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use lagline_core::Time;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

/// A file is written this soon after the time in its name.
const TOLERANCE: Duration = Duration::from_secs(60);
/// Files that are all of one moment might be a copy, made a whole number of quarter hours later. They must fit closely.
const NARROW_TOLERANCE: Duration = Duration::from_secs(5);
const QUARTER_HOUR: i64 = 900;
const SAMPLES: usize = 5;

/// A file in the timeline's folder.
#[derive(Clone, Debug, PartialEq)]
pub struct TimelineFile {
    pub name: String,
    pub bytes: u64,
    pub modified: Time,
}

/// `yyyyMMddHHmmssSSS`, in the writer's zone. It names an instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp(pub(super) u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    #[default]
    Commit,
    DeltaCommit,
    #[serde(rename = "replacecommit")]
    #[strum(serialize = "replacecommit")]
    Replace,
    Clustering,
    Compaction,
    LogCompaction,
    Clean,
    Rollback,
    Restore,
    Indexing,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    #[default]
    Requested,
    Inflight,
    Completed,
}

/// The files of one instant.
#[derive(Debug, Default)]
pub(super) struct Listed<'f> {
    /// As it was first named. A compaction completes as a commit, for one.
    pub action: Action,
    files: [Option<&'f TimelineFile>; 3],
    completion: Option<Stamp>,
}

/// When an instant went through its stages, as far as is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Times {
    pub started: Option<Time>,
    pub completed: Option<Time>,
    pub planning: Option<Duration>,
    pub duration: Option<Duration>,
}

/// How the writer's clock relates to ours.
#[derive(Debug)]
pub(super) struct WriterClock {
    zone: Option<TimeZone>,
    /// Seconds east of UTC, if the files' times show it. Then they can be trusted for all else too.
    pub inferred: Option<i64>,
    pub contradicts_config: bool,
}

impl Stamp {
    /// Old tables have no milliseconds.
    pub fn parse(text: &str) -> Option<Stamp> {
        let number = text.parse::<u64>().ok().filter(|_| !text.starts_with('+'))?;
        match text.len() {
            14 => Some(Stamp(number * 1000)),
            17 => Some(Stamp(number)),
            _ => None,
        }
    }

    fn civil(self) -> Option<DateTime> {
        let part = |unit: u64| (self.0 / unit / 1000 % 100) as i8;
        let (year, nanos) = ((self.0 / 10_u64.pow(13)) as i16, (self.0 % 1000) as i32 * 1_000_000);
        DateTime::new(year, part(100_000_000), part(1_000_000), part(10_000), part(100), part(1), nanos).ok()
    }

    fn within(self, zone: &TimeZone) -> Option<Time> {
        let nanos = zone.to_timestamp(self.civil()?).ok()?.as_nanosecond();
        Time::from_nanos(nanos.try_into().ok()?).wall()
    }

    /// The time between two stamps needs no zone.
    pub(super) fn since(self, earlier: Stamp) -> Option<Duration> {
        self.civil()?.duration_since(earlier.civil()?).try_into().ok()
    }
}

impl std::fmt::Display for Stamp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:017}", self.0)
    }
}

impl Action {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Its completed file holds write stats.
    pub(super) fn writes_files(self) -> bool {
        !matches!(self, Action::Clean | Action::Rollback | Action::Restore | Action::Indexing)
    }

    /// It may bring new changes. Only its metadata can tell.
    pub(super) fn may_ingest(self) -> bool {
        matches!(self, Action::Commit | Action::DeltaCommit | Action::Replace)
    }
}

/// `T.action.stage`, `T.action`, `T_C.action`, or for a plain commit `T.inflight`. Savepoints share a commit's time,
/// and are left out with all other files.
fn parse_name(name: &str) -> Option<(Stamp, Option<Stamp>, Action, Stage)> {
    let (times, rest) = name.split_once('.')?;
    let (instant, completion) = match times.split_once('_') {
        Some((instant, completion)) => (instant, Some(Stamp::parse(completion)?)),
        None => (times, None),
    };
    let (action, stage) = match rest.split_once('.') {
        Some((action, stage)) => (action, stage.parse().ok()?),
        None if rest == "inflight" => ("commit", Stage::Inflight),
        None => (rest, Stage::Completed),
    };
    Some((Stamp::parse(instant)?, completion, action.parse().ok()?, stage))
}

pub(super) fn instants(files: &[TimelineFile]) -> BTreeMap<Stamp, Listed<'_>> {
    let mut instants: BTreeMap<Stamp, Listed<'_>> = BTreeMap::new();
    for file in files {
        let Some((id, completion, action, stage)) = parse_name(&file.name) else { continue };
        let listed = instants.entry(id).or_default();
        if listed.files[..stage as usize].iter().all(Option::is_none) {
            listed.action = action;
        }
        listed.files[stage as usize] = Some(file);
        listed.completion = listed.completion.or(completion);
    }
    instants
}

impl<'f> Listed<'f> {
    pub fn file(&self, stage: Stage) -> Option<&'f TimelineFile> {
        self.files[stage as usize]
    }

    pub fn stage(&self) -> Stage {
        Stage::VARIANTS.iter().copied().rfind(|stage| self.file(*stage).is_some()).unwrap_or_default()
    }

    fn modified(&self, stage: Stage) -> Option<Time> {
        self.file(stage)?.modified.wall()
    }

    /// A stamp, and the time of the file that was written just after it.
    fn sample(&self, id: Stamp) -> Option<(Stamp, Time)> {
        self.completion.zip(self.modified(Stage::Completed)).or(Some(id).zip(self.modified(Stage::Requested)))
    }
}

/// The zone's offset that would explain a sample, and how far off it still is.
fn offset_of((stamp, modified): (Stamp, Time)) -> Option<(i64, Duration)> {
    let ahead = (stamp.within(&TimeZone::UTC)?.nanos() - modified.nanos()) as f64 / 1e9;
    let offset = (ahead / QUARTER_HOUR as f64).round() as i64 * QUARTER_HOUR;
    let error = Duration::try_from_secs_f64((ahead - offset as f64).abs()).ok()?;
    ((-12 * 3600..=14 * 3600).contains(&offset) && error <= TOLERANCE).then_some((offset, error))
}

impl WriterClock {
    /// A copy or a zip gives files new times, so those count only if most of the newest agree on one offset.
    pub fn of(instants: &BTreeMap<Stamp, Listed<'_>>, zone: Option<&TimeZone>) -> WriterClock {
        let samples: Vec<_> =
            instants.iter().rev().filter_map(|(id, listed)| listed.sample(*id)).take(SAMPLES).collect();
        let fits = || samples.iter().filter_map(|sample| Some((sample.1, offset_of(*sample)?)));
        let stated = samples.first().zip(zone).and_then(|((stamp, _), zone)| {
            Some((stamp.within(&TimeZone::UTC)?.nanos() - stamp.within(zone)?.nanos()) / 1_000_000_000)
        });
        let inferred = fits().next().map(|(_, (offset, _))| offset).filter(|offset| {
            let agreeing = || fits().filter(|(_, (other, _))| other == offset);
            let times = || agreeing().map(|(modified, _)| modified);
            let spread = times().max().zip(times().min()).map(|(last, first)| last.elapsed(first));
            let is_close = agreeing().filter(|(_, (_, error))| *error <= NARROW_TOLERANCE).count() == samples.len();
            let is_spread = spread > Some(2 * if is_close { NARROW_TOLERANCE } else { TOLERANCE });
            agreeing().count() * 2 > samples.len() && (is_spread || stated.map_or(is_close, |stated| stated == *offset))
        });
        WriterClock {
            zone: zone.cloned(),
            inferred,
            contradicts_config: inferred.zip(stated).is_some_and(|(seen, said)| seen != said),
        }
    }

    pub fn times(&self, id: Stamp, listed: &Listed<'_>) -> Times {
        // An older instant may be from the other side of a change to summer time.
        let own = listed.sample(id).and_then(offset_of).map(|(offset, _)| offset);
        let own = own.filter(|own| self.inferred.is_some_and(|inferred| own.abs_diff(inferred) <= 3600));
        let fixed = own.or(self.inferred).and_then(|offset| Offset::from_seconds(offset.try_into().ok()?).ok());
        let zone = fixed.map(TimeZone::fixed).or(self.zone.clone());
        let wall = |stamp: Stamp| stamp.within(zone.as_ref()?);
        let modified = |stage| own.and(listed.modified(stage));
        // It may have begun before the clocks changed.
        let began =
            Some(id).zip(modified(Stage::Requested)).and_then(offset_of).filter(|(offset, _)| own != Some(*offset));
        let shift = began.zip(own).map(|((then, _), now)| now - then).filter(|shift| shift.abs() <= 3600).unwrap_or(0);
        let started = wall(id).map(|time| Time::from_nanos(time.nanos().saturating_add(shift * 1_000_000_000)));
        let completed = listed.completion.and_then(wall).or(modified(Stage::Completed));
        let duration =
            completed.zip(started).map_or_else(|| listed.completion?.since(id), |(end, start)| end.since(start));
        let planning = modified(Stage::Inflight).and_then(|planned| planned.since(started?));
        Times { started, completed, duration, planning: planning.zip(duration).map(|(part, whole)| part.min(whole)) }
    }
}
