use super::navigation::fleet_link;
use crate::builder::dashboard::Dashboard;
use crate::builder::panel::{chart, stat, timeline};
use crate::builder::promql::{Metric, max, sum};
use crate::builder::variable::any_of;
use crate::queries::*;

const AGENTS: &str = r#"instance=~"$instance""#;

pub fn dashboard() -> Dashboard {
    let how_many_not = |flag: Metric| format!("sum(1 - {})", flag.of(AGENTS));
    let answering = agents_among(&format!("up{{{AGENTS}}}"), AGENTS, "$__range");
    Dashboard::new("agent", "Agent", "The health of lagline itself: whether its numbers can be believed.")
        .links([fleet_link()])
        .variables([any_of("instance", "Agent", &format!("label_values({BUILD_INFO}, instance)"))])
        .row([
            stat("Ready", "Agents that answer and have finished replaying.").value(READY.of(AGENTS).merged()),
            stat(
                "Not answering",
                "Agents that answered within the time range, are still targets, and now fail their scrape.",
            )
            .value(format!("sum(1 - ({answering}))"))
            .when_any("red"),
            stat("Inputs down", "Inputs that cannot be read now.").value(how_many_not(INPUT_UP)).when_any("red"),
            stat("Config rejected", "Agents whose config file has errors, and which run on an earlier one.")
                .value(how_many_not(CONFIG_VALID))
                .when_any("orange"),
            stat("State unwritable", "Agents that cannot write their state directory, among those that have one.")
                .value(how_many_not(STATE_WRITABLE))
                .when_any("red"),
            stat("Versions", "Agents on each version.")
                .values("{{version}}", format!("count by (version) ({})", BUILD_INFO.of(AGENTS))),
        ])
        .heading("Inputs")
        .row([timeline(
            "Inputs",
            "An input is down while any of the selected agents cannot read it.",
            &[("up", 1, "green"), ("down", 0, "red")],
        )
        .series("{{input}}", INPUT_UP.of(AGENTS).by("input"))
        .height(6)])
        .row([
            chart(
                "Lines a second",
                "Lines by what became of them. Malformed and refused lines are missing from the pipelines' counts.",
            )
            .series("{{outcome}}", sum("lagline_input_lines_total").of(AGENTS).rate().by("outcome"))
            .unit("short")
            .stacked(),
            chart("Gaps a minute", "Times that input was lost before it could be read. Counts are short after one.")
                .series("{{input}}", format!("60 * {}", INPUT_GAPS.of(AGENTS).rate().by("input")))
                .unit("short"),
        ])
        .heading("Spans")
        .row([
            chart(
                "Spans a second",
                "Spans by their fate. Only exported ones reached the collector. Empty without an OTLP endpoint.",
            )
            .series("{{outcome}}", sum("lagline_spans_total").of(AGENTS).rate().by("outcome"))
            .unit("short")
            .stacked(),
            chart(
                "Spans queued",
                "The longest queue of spans in any selected agent. Past otlp.queue_spans, the oldest are shed.",
            )
            .series("queued", max("lagline_spans_queued").of(AGENTS).merged())
            .unit("short"),
        ])
        .heading("State")
        .row([
            chart(
                "Snapshot pause",
                "How long the last snapshot held up ingest, in the slowest agent. Empty without a state directory.",
            )
            .series("pause", max("lagline_snapshot_duration_seconds").of(AGENTS).merged())
            .unit("s"),
            chart("Snapshot size", "The size of the last snapshot, in the agent where it is largest.")
                .series("snapshot", max("lagline_snapshot_bytes").of(AGENTS).merged())
                .unit("bytes"),
            chart(
                "Journal size",
                "Events posted since the last snapshot, in the agent with the most. \
                 It should empty at each snapshot.",
            )
            .series("journal", max("lagline_journal_bytes").of(AGENTS).merged())
            .unit("bytes"),
            chart(
                "Epochs since a snapshot",
                "How far the last snapshot is behind, in the worst agent. A restart replays from there.",
            )
            .series("epochs", format!("max(lagline_epoch{{{AGENTS}}} - lagline_resumable_epoch{{{AGENTS}}})"))
            .unit("short"),
        ])
}
