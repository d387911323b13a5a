use super::merged::Merged;
use super::navigation::{PICKED, fleet_link, pick_system, pipeline_link};
use crate::builder::dashboard::Dashboard;
use crate::builder::panel::{chart, stat};
use crate::builder::promql::{Metric, max, sum};
use crate::queries::*;

const SMALL_FILES: Metric = max("lagline_table_small_files");

pub fn dashboard() -> Dashboard {
    Dashboard::new("hudi", "Hudi tables", "One Hudi table: what is committed to it, its files, and its table services.")
        .links([fleet_link(), pipeline_link()])
        .annotations(Merged(PICKED).incidents())
        .variables(pick_system("hudi"))
        .row([
            stat("Lag", "The age of the newest committed event, or else the time since the last commit.")
                .values("{{name}}", Merged(PICKED).named_lag())
                .unit("s"),
            stat("Pending instants", "Writes and services that are requested or inflight.")
                .value(max("lagline_table_pending_instants").of(PICKED).merged()),
            stat("Small files", "Live base files under the writer's small file limit.")
                .value(SMALL_FILES.of(PICKED).merged())
                .unit("short"),
            stat("File counts", "Archived instants hide files that have not been written since.")
                .value(max("lagline_table_files_partial").of(PICKED).merged())
                .words(&[("whole", 0, "green"), ("partial", 1, "yellow")]),
        ])
        .row([
            chart("Changes a second", "Table services are not counted.")
                .series("{{change}}", sum("lagline_table_changes_total").of(PICKED).rate().by("change"))
                .unit("short"),
            chart("Time in commits and services", "Seconds each second. An instant is counted when it completes.")
                .series("{{phase}}", PHASE_SECONDS.of(PICKED).rate().by("phase")),
        ])
        .row([
            chart("Live files", "Small files that keep rising are not being packed or clustered.")
                .series("base files", max("lagline_table_base_files").of(PICKED).merged())
                .series("small files", SMALL_FILES.of(PICKED).merged())
                .unit("short"),
            chart("Their size", "Log files wait for compaction.")
                .series("{{kind}}", max("lagline_table_file_bytes").of(PICKED).by("kind"))
                .unit("bytes"),
            chart("Write amplification", "Rows written for each one changed, over the last ten commits.")
                .series("rows for each change", max("lagline_table_write_amplification").of(PICKED).merged()),
        ])
        .row([
            chart("Compaction backlog", "Deltacommits that no compaction covers. Only merge-on-read tables have it.")
                .series("deltacommits", max("lagline_table_commits_since_compaction").of(PICKED).merged()),
            chart(
                "Next upsert",
                "Its buckets, for the workload that is inflight or else the last one. Their sum is its parallelism.",
            )
            .series("{{kind}}", max("lagline_table_forecast_buckets").of(PICKED).by("kind")),
            chart("Findings", "`lagline status` gives the advice for each.")
                .series("{{code}}", FINDINGS.of(PICKED).by("code"))
                .when_absent("none found"),
        ])
}
