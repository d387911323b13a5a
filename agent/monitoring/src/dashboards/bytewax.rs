use super::merged::Merged;
use super::navigation::{PICKED, fleet_link, pick_system, pipeline_link};
use crate::builder::dashboard::Dashboard;
use crate::builder::panel::{chart, stat};
use crate::builder::promql::{max, sum};
use crate::queries::*;

pub fn dashboard() -> Dashboard {
    Dashboard::new(
        "bytewax",
        "Bytewax flows",
        "One Bytewax flow: how much a crash would replay, and where its time goes.",
    )
    .links([fleet_link(), pipeline_link()])
    .annotations(Merged(PICKED).incidents())
    .variables(pick_system("bytewax"))
    .row([
        stat("A crash would replay", "The time since progress was last durable.")
            .value(LAG.of(PICKED).merged())
            .unit("s"),
        stat("Resume epoch", "The first epoch that a restart would run again.")
            .value(max("lagline_recovery_resume_epoch").of(PICKED).merged()),
        stat("Restarts", "How often the flow has started again since its store was made.")
            .value(max("lagline_recovery_restarts").of(PICKED).merged()),
    ])
    .row([
        chart(
            "Since progress was durable",
            "A sawtooth of one snapshot interval while the flow is healthy. \
             It also rises after the flow has finished.",
        )
        .series("age", LAG.of(PICKED).merged())
        .unit("s"),
        chart("Frontier spread", "Epochs by which the fastest worker leads the slowest.")
            .series("epochs", max("lagline_recovery_frontier_spread").of(PICKED).merged()),
    ])
    .row([
        chart("Records a second", "From the flow's own metrics, if they are scraped. Replayed records count again.")
            .series("read", EMITTED.of(PICKED).rate().merged())
            .series("written", sum("lagline_recovery_written_records_total").of(PICKED).rate().merged())
            .unit("short"),
        chart("Phases", "Seconds each second over all workers, from the flow's own metrics.")
            .series("{{phase}}", PHASE_SECONDS.of(PICKED).rate().by("phase")),
    ])
}
