//! What the keys under `pipelines` match.

use std::collections::BTreeSet;

use lagline_systems::util::scalar::Glob;
use lagline_systems::util::terminal::plain;

use super::trial::{MOST_SHOWN, Trial};
use crate::config::Config;

/// What each key that has `ignore: true` leaves out.
pub fn ignoring(config: &Config, trials: &[Trial]) -> Option<String> {
    let rules = config.ignore_rules();
    let ignored: BTreeSet<&str> =
        trials.iter().flat_map(|trial| &trial.pipelines).map(String::as_str).filter(|it| rules.covers(it)).collect();
    let line = |key: &Glob| {
        let mut names: Vec<&str> = ignored.iter().copied().filter(|pipeline| key.matches(pipeline)).collect();
        let rest = (names.len() > MOST_SHOWN).then(|| format!(" and {} more", names.split_off(MOST_SHOWN).len()));
        let line = format!("{key}: {}{}", names.join(", "), rest.unwrap_or_default());
        (!names.is_empty()).then(|| format!("  {}\n", plain(&line)))
    };
    let keys = config.pipelines.iter().filter(|(_, settings)| settings.ignore == Some(true));
    let lines: String = keys.filter_map(|(key, _)| line(key)).collect();
    (!lines.is_empty()).then(|| format!("These keys under `pipelines` ignore what was found:\n{lines}"))
}

/// A key that matches nothing is often misspelt.
pub fn unmatched(config: &Config, trials: &[Trial]) -> Option<String> {
    let known = || trials.iter().flat_map(|trial| &trial.pipelines);
    let unmatched = config.pipelines.keys().filter(|key| !known().any(|pipeline| key.matches(pipeline)));
    let line = |key: &str| {
        // A key is matched against the name with its namespace.
        let distance = |pipeline: &&String| {
            let name = pipeline.rsplit('/').next().unwrap_or_default();
            strsim::damerau_levenshtein(key, pipeline).min(strsim::damerau_levenshtein(key, name))
        };
        let nearest = known().min_by_key(distance).filter(|it| distance(it) <= key.len() / 4);
        format!("  {}{}\n", plain(key), nearest.map(|it| format!(" (did you mean {}?)", plain(it))).unwrap_or_default())
    };
    let lines: String = unmatched.map(|key| line(key.as_str())).collect();
    let unknown = if trials.iter().any(Trial::has_failed) { "Nor can those of an input that failed.\n" } else { "" };
    (!lines.is_empty()).then(|| {
        format!(
            "These keys under `pipelines` match nothing that was found:\n{lines}\
            A pipeline that is posted, or that a log names, cannot be known in advance.\n{unknown}"
        )
    })
}
