//! The names that rotation gives to a log's older files.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Sorts oldest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Age {
    /// `app.log.20261225-051448` or `app.log-2026-12-25`, by its groups of digits.
    Dated(Vec<u64>),
    /// `app.log.2`, which is older than `app.log.1`.
    Numbered(Reverse<u32>),
    Live,
}

/// The live file's path, and this file's age among its rotations.
pub fn split(path: &Path) -> (PathBuf, Age) {
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else { return (path.to_owned(), Age::Live) };
    let plain = name.strip_suffix(".gz").unwrap_or(name);
    let rotated =
        plain.match_indices(['.', '-']).find_map(|(at, _)| Some((&plain[..at], age(&plain[at..]).filter(|_| at > 0)?)));
    rotated.map_or((path.to_owned(), Age::Live), |(live, age)| (path.with_file_name(live), age))
}

fn age(suffix: &str) -> Option<Age> {
    let groups: Vec<&str> = suffix[1..].split(['-', '_', 'T', '.']).collect();
    let numbers: Vec<u64> = groups.iter().map(|group| group.parse().ok()).collect::<Option<_>>()?;
    match numbers[..] {
        [number] if suffix.starts_with('.') && suffix.len() <= 5 => Some(Age::Numbered(Reverse(number as u32))),
        _ if groups[0].len() >= 4 && groups.concat().len() >= 8 => Some(Age::Dated(numbers)),
        _ => None,
    }
}

/// The part of a file's name that names its pipeline. The kubelet's `0.log` is named by its folder.
pub fn stem(path: &Path) -> String {
    let live = split(path).0;
    let name = live.file_name().unwrap_or_default().to_string_lossy();
    let stem = [".gz", ".log", ".txt", ".jsonl", ".ndjson", ".json", ".cri", ".source"]
        .iter()
        .fold(&*name, |name, ending| name.strip_suffix(ending).filter(|rest| !rest.is_empty()).unwrap_or(name));
    let folder = live.parent().and_then(Path::file_name).filter(|_| stem.bytes().all(|byte| byte.is_ascii_digit()));
    let stem = folder.map_or(stem.into(), |folder| folder.to_string_lossy());
    stem[..stem.floor_char_boundary(160)].to_owned()
}

/// The paths, without their endings, of the logs that `path` may be a rotation of, such as `app` for `app.1.log`.
pub fn namesakes(path: &Path) -> impl Iterator<Item = PathBuf> {
    let name = path.file_name().unwrap_or_default().as_bytes();
    let ends = (1..name.len()).filter(|at| matches!(name[*at], b'.' | b'-' | b'_'));
    ends.map(|end| path.with_file_name(OsStr::from_bytes(&name[..end])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stems_leave_out_endings_and_rotations() {
        let stems = ["x/orders.cri.log", "orders.log.2.gz", "pods/sync/0.log.20261225-051448", "v1.21.log"]
            .map(|path| stem(Path::new(path)));
        assert_eq!(stems, ["orders", "orders", "sync", "v1.21"]);
    }
}
