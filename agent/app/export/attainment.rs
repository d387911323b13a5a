//! Attainment in words, for the terminal and the page alike.

use lagline_core::view::{PipelineView, TimeSpent};
use lagline_core::words::seconds;
use lagline_systems::show::{Table, UNKNOWN};

/// It is rounded down, so that only a pipeline that was never over has 100%.
pub fn percentage(spent: TimeSpent) -> Option<String> {
    spent.ratio().map(|ratio| format!("{}%", (ratio * 10_000.0).floor() / 100.0))
}

/// A window that holds no more than a shorter one is left out.
pub fn table(view: &PipelineView) -> Table {
    let mut windows =
        Vec::from_iter(view.attainment.each().into_iter().map(|(_, it)| it).zip(["day", "week", "30 days"]));
    windows.dedup_by_key(|(spent, _)| *spent);
    let row = |(spent, window): (TimeSpent, &str)| {
        let first = [format!("last {window}"), percentage(spent).unwrap_or(UNKNOWN.to_owned())];
        first.into_iter().chain(spent.each().map(|(_, time)| seconds(time as f64))).collect()
    };
    Table {
        headings: &["Objective", "Met>", "Within>", "Over>", "Not known>", "Muted>"],
        rows: windows.into_iter().filter(|(spent, _)| *spent != TimeSpent::default()).map(row).collect(),
    }
}

#[test]
fn a_second_over_is_never_rounded_away() {
    let of =
        |(within_seconds, over_seconds)| percentage(TimeSpent { within_seconds, over_seconds, ..TimeSpent::default() });
    let all = [(0, 0), (5, 0), (2_591_999, 1), (1, 1), (0, 9)].map(|it| of(it).unwrap_or_default());
    assert_eq!(all, ["", "100%", "99.99%", "50%", "0%"]);
}
