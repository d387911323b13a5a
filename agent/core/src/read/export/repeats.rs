//! Finds what two downloads of one log have in common, where one was appended to the other.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64;

use crate::read::fingerprint::{is_precise, time_of};
use crate::types::time::Time;

/// Whether each line is in a run that the file has given before.
///
/// A program can print a line twice, and its threads can print a few equal lines out of order. So a run is a repeat
/// only if it lasts a second, has times with a fraction, and lies where two downloads would meet.
pub(super) fn repeated_lines(lines: &[&[u8]], now: Time) -> Vec<bool> {
    let hashes: Vec<u64> = lines.iter().map(|line| xxh3_64(line.trim_ascii())).collect();
    let (mut latest, mut is_repeat) = (HashMap::new(), vec![false; lines.len()]);
    // Lines before `settled` are in a run that has been judged, and those before `floor` in one that repeats.
    let (mut settled, mut floor) = (0, 0);
    for (at, hash) in hashes.iter().enumerate() {
        let Some(twin) = latest.insert(hash, at) else { continue };
        if at < settled || time_of(lines[at], now).is_none() {
            continue;
        }
        let gap = at - twin;
        let has_twin = |line: &usize| hashes[*line] == hashes[line - gap];
        let end = at + (at..hashes.len()).take(gap).take_while(has_twin).count();
        let start = at - (floor.max(gap).max(end - gap)..at).rev().take_while(has_twin).count();
        let timed = || lines[start..end].iter().filter_map(|line| Some((time_of(line, now)?, *line)));
        let times = || timed().map(|(time, _)| time);
        let is_at_a_join = end - start == gap || start == gap || end == lines.len();
        settled = end;
        if is_at_a_join
            && times().max().zip(times().min()).is_some_and(|(last, first)| last.elapsed(first).as_secs() >= 1)
            && timed().any(|(time, line)| is_precise(time, line))
        {
            is_repeat[start..end].fill(true);
            floor = end;
        }
    }
    is_repeat
}
