//! The docs state the rules for a status as the code has them.

use lagline_core::{OVERRULES, Setting, Threshold, words};
use lagline_monitoring::generated;

#[test]
fn the_docs_state_the_thresholds_and_the_overrules() {
    let row = |threshold: &Threshold| {
        let Threshold { words: sentence, default, most, settings, floor } = *threshold;
        let status = if settings.contains(&Setting::SilentAfter) { "silent" } else { "stalled" };
        let rhythm = (most > default).then(|| format!(", or up to {} by its rhythm", words::duration(most)));
        let keys: Vec<String> = settings.iter().map(|setting| format!("`{setting}`")).collect();
        let keys = if keys.is_empty() { "Nothing".to_owned() } else { keys.join(", or else ") };
        let floor = (!floor.is_zero()).then(|| format!(", but never under {}", words::duration(floor)));
        let (rhythm, floor) = (rhythm.unwrap_or_default(), floor.unwrap_or_default());
        format!("| {sentence} | `{status}` | {}{rhythm} | {keys}{floor} |\n", words::duration(default))
    };
    let rows: String = lagline_systems::thresholds().map(row).collect();
    let thresholds = format!("| What has gone on | Status | After | Changed by |\n|---|---|---|---|\n{rows}");
    let overrules: String = OVERRULES.iter().map(|rule| format!("- {}\n", rule.words)).collect();
    generated::assert_sections("docs/reference/status.md", &[&thresholds, &overrules]);
}
