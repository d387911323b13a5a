use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::merged::{Merged, recording_rules};
use super::navigation::{PICKED, agents_link, fleet_link, pick_any};
use crate::builder::dashboard::{Dashboard, external_link};
use crate::builder::panel::{GREY, Panel, chart, dashed, fixed_colour, stat, timeline};
use crate::builder::promql::{max, min, sum};
use crate::builder::variable::text_box;
use crate::queries::*;

const MERGED: Merged = Merged(PICKED);
const STREAM: &str = "stream_namespace, stream";

pub fn dashboard() -> Dashboard {
    // A list of data sources would show an error where there is no Tempo.
    let mut traces = text_box("traces", "Tempo", "tempo");
    traces["description"] = json!("The uid of the data source that the Traces link opens.");
    Dashboard::new("pipeline", "Pipeline", "One replication pipeline: how far behind it is, and why.")
        .links([fleet_link(), agents_link(), traces_link()])
        .variables(pick_any())
        .variables([traces])
        .annotations(MERGED.incidents())
        .annotations([MERGED.mutes()])
        .row(answer())
        .row(integrity())
        .row([timeline(
            "Status timeline",
            "The status over time. In a gap, no agent exported the pipeline.",
            STATUS.words,
        )
        .id(7)
        .series("status", MERGED.status_number())])
        .row([lag()])
        .fold(9, "Records, where they are counted")
        .row(commits())
        .row(records())
        .row(freshness())
        .fold(127, "Rows, where both ends are compared")
        .row(comparisons())
        .fold(13, "The bottleneck, where work is timed")
        .row(bottleneck())
        .row([shares(), phases()])
        .row([slow_phases(), commit_latency()])
        .row([timeline(
            "Verdict timeline",
            "The bottleneck over time. The agent's report has the evidence.",
            VERDICT.words,
        )
        .id(16)
        .series("verdict", VERDICT.by(PICKED, PIPELINE))])
        .fold(17, "Errors and runs")
        .row(errors())
        .row(runs())
        .fold(24, "Postgres slots")
        .row(slot_states())
        .row(slot_wal())
        .fold(105, "Postgres standbys")
        .row(standbys())
        .fold(108, "Postgres subscriptions")
        .row(subscriptions())
        .fold(122, "MySQL and MariaDB replicas")
        .row(replicas())
        .fold(111, "Kafka consumer groups")
        .row(groups())
        .fold(115, "Kafka Connect and Debezium")
        .row(connectors())
        .fold(30, "PowerSync and Airbyte, where they are polled")
        .row(polled())
}

/// These apply to every system.
fn answer() -> [Panel; 6] {
    [
        stat("Status", "The worst status that any agent gives, unless a better witness overrules it.")
            .id(1)
            .value(MERGED.status_number())
            .words(STATUS.words)
            .when_absent("no data"),
        stat("Status for", "How long the status has held.").id(101).value(MERGED.status_age()).unit("s"),
        stat(
            "Cause",
            "The side and the class of the error behind the trouble. The agent's report says where to read more.",
        )
        .id(102)
        .text("{{cause}}", or_else(MERGED.cause(), "cause", "none known"))
        .width(6)
        .when_any("red"),
        stat("Lag", "The lag now. With ≤ it is the last known lag, plus the time since.")
            .id(2)
            .values("{{name}}", MERGED.named_lag())
            .unit("s"),
        stat("Lag quality", "How that lag is known. The true lag may be over a lower_bound, or under an upper_bound.")
            .id(3)
            .value(MERGED.lag_quality())
            .width(3)
            .words(LAG_QUALITY.words)
            .when_absent("no data"),
        stat("Peak lag", "The highest lag of the last five minutes, even if it fell between two scrapes.")
            .id(103)
            .value(MERGED.lag_peak())
            .width(3)
            .unit("s"),
    ]
}

/// A stat that shows a label is blank without a series, so this gives it one that reads `text` and is 0.
fn or_else(series: String, label: &str, text: &str) -> String {
    format!(r#"{series} or on () label_replace(0 * {}, "{label}", "{text}", "", "")"#, INFO.of(PICKED).by(PIPELINE))
}

fn integrity() -> [Panel; 4] {
    [
        stat(
            "Integrity",
            "Whether its rows are all there, by a comparison or by signs of loss. Unchecked does not mean that they are.",
        )
        .id(123)
        .value(INTEGRITY.by(PICKED, PIPELINE))
        .words(INTEGRITY.words)
        .width(6)
        .when_absent("no data"),
        stat("Signs of loss", "The agent's report says what may be lost, and how to repair it.")
            .id(124)
            .text("{{code}}", or_else(format!("count by (code) ({})", LOSS_SINCE.of(PICKED)), "code", "none"))
            .when_any("red"),
        stat("Muted for", "How much longer its alerts are stopped. A mute hides no figure.")
            .id(131)
            .value(MERGED.muted_for())
            .width(4)
            .unit("s")
            .when_any("purple")
            .when_absent("not muted"),
        recording_rules().id(132).width(4),
    ]
}

fn comparisons() -> [Panel; 3] {
    let verdicts = ROW_VERDICT.of(PICKED).by("stream, verdict");
    let began = max("lagline_comparison_timestamp_seconds").of(PICKED).by("stream");
    [
        chart("Tables by verdict", "The agent's report says why a table is unknown or overdue.")
            .id(128)
            .series("{{verdict}}", format!("sum by (verdict) ({verdicts})")),
        chart("Rows that differ", "The ten largest counts. An overdue row is not proven to be lost.")
            .id(129)
            .series("{{stream}} {{kind}}", format!("topk(10, {})", ROWS_DIFFERING.of(PICKED).by("stream, kind"))),
        chart("Age of each verdict", "The ten oldest, from the start of the pass that gave them.")
            .id(130)
            .series("{{stream}}", format!("topk(10, time() - {began})"))
            .unit("s"),
    ]
}

fn freshness() -> [Panel; 2] {
    let lag = max("lagline_stream_lag_seconds").of(PICKED).by(STREAM);
    let last_commit = max("lagline_stream_last_commit_timestamp_seconds").of(PICKED).by(STREAM);
    [
        chart("Lag of each stream", "The ten largest. For a stream with nothing pending, it is an upper bound.")
            .id(125)
            .series("{{stream_namespace}} {{stream}}", format!("topk(10, {lag})"))
            .unit("s"),
        chart("Since each stream's last commit", "The ten longest. It also grows for a stream that has nothing new.")
            .id(126)
            .series("{{stream_namespace}} {{stream}}", format!("topk(10, time() - {last_commit})"))
            .unit("s"),
    ]
}

fn commits() -> [Panel; 2] {
    [
        stat("Since last commit", "The time since any agent saw a commit. It also grows in an idle pipeline.")
            .id(5)
            .value(format!("time() - {}", max("lagline_last_commit_timestamp_seconds").of(PICKED).merged()))
            .unit("s"),
        stat("Committed count", "Whether the committed count is exact, or only a bound or an approximation.")
            .id(6)
            .value(min("lagline_ledger_exact").of(PICKED).merged())
            .words(&[("exact", 1, "green"), ("inexact", 0, "orange")]),
    ]
}

fn bottleneck() -> [Panel; 1] {
    [stat("Bottleneck", "What holds the pipeline up, judged over the verdict window.")
        .id(4)
        .value(VERDICT.by(PICKED, PIPELINE))
        .words(VERDICT.words)
        .when_absent("no data")]
}

fn lag() -> Panel {
    let parts = max("lagline_lag_part_seconds");
    let of_largest_lag = format!("{} and on ({WITNESS}) {}", parts.of(PICKED), MERGED.largest_lag());
    chart(
        "Lag against its objective",
        "A gap is an unknown lag, and a dashed lag is an upper bound. \
         The source's and the destination's parts show only while pending records have source times. \
         A pipeline that runs through Kafka shows the wait in each leg.",
    )
    .id(8)
    .series("{{name}}", MERGED.named_lag())
    .series("objective", LAG_OBJECTIVE.of(PICKED).merged())
    .series("{{part}} part", parts.derived(of_largest_lag).by("part"))
    .series("{{leg}} leg", max("lagline_lag_leg_seconds").of(PICKED).by("leg"))
    .series("peak of 5 minutes", MERGED.lag_peak())
    .style_last(json!({"color": fixed_colour(GREY)}))
    .style_named("lag ≤", json!({"custom.lineWidth": 2, "color": fixed_colour("blue"), "custom.lineStyle": dashed()}))
    .style_named("lag ≥", json!({"custom.lineWidth": 2, "color": fixed_colour("orange")}))
    .style_named("lag", json!({"custom.lineWidth": 2, "color": fixed_colour("blue")}))
    .style_named("objective", json!({"color": fixed_colour("red"), "custom.lineStyle": dashed()}))
    .unit("s")
}

fn records() -> [Panel; 3] {
    [
        chart(
            "Emitted against committed",
            "Records a second in each stream. \
             Emitted is dashed, and absent for a system that shows only its commits.",
        )
        .id(10)
        .series("emitted {{stream_namespace}} {{stream}}", EMITTED.of(PICKED).rate().by(STREAM))
        .style_last(json!({"custom.lineStyle": dashed()}))
        .series("committed {{stream_namespace}} {{stream}}", COMMITTED.of(PICKED).rate().by(STREAM))
        .unit("short")
        .width(12),
        chart("Pending", "Records that wait for a commit, in each stream.")
            .id(11)
            .series("pending {{stream_namespace}} {{stream}}", PENDING.of(PICKED).by(STREAM))
            .unit("short"),
        chart("Dropped and abandoned", "Records a second that were emitted and will not be committed.")
            .id(12)
            .series("dropped: {{reason}}", sum("lagline_records_dropped_total").of(PICKED).rate().by("reason"))
            .series("abandoned", sum("lagline_records_abandoned_total").of(PICKED).rate().merged())
            .unit("short"),
    ]
}

fn shares() -> Panel {
    let judge = VERDICT.metric.derived(VERDICT.numbers(PICKED, &[])).largest("");
    chart("Shares behind the verdict", "How the busy time of the verdict's window was spent. Idle waiting is left out.")
        .id(104)
        .series("{{work}}", SHARES.derived(format!("{} and on ({WITNESS}) {judge}", SHARES.of(PICKED))).by("work"))
        .unit("percentunit")
        .stacked()
}

fn phases() -> Panel {
    chart(
        "Phases",
        "Seconds of self time each second, stacked. \
         changestream includes idle waiting, so its size alone does not blame the source.",
    )
    .id(14)
    .series("{{phase}}", PHASE_SECONDS.of(PICKED).rate().by("phase"))
    .unit("s")
    .stacked()
}

/// Exemplars are seconds of one batch, so they have no place on the axis of the stacked phases.
fn slow_phases() -> Panel {
    let buckets = sum("lagline_phase_duration_seconds_bucket").of(PICKED).rate().by("le, phase");
    chart(
        "Slow phases",
        "The 99th percentile of each phase's self time, estimated from buckets. \
         Where spans are exported, each dot is one batch, and leads to its trace.",
    )
    .id(119)
    .series("{{phase}}", format!("histogram_quantile(0.99, {buckets})"))
    .exemplars()
    .unit("s")
}

fn commit_latency() -> Panel {
    let buckets = sum("lagline_commit_latency_seconds_bucket").of(PICKED).rate().by("le");
    let seconds = sum("lagline_commit_latency_seconds_sum").of(PICKED).rate().merged();
    let commits = sum("lagline_commit_latency_seconds_count").of(PICKED).rate().merged();
    chart(
        "Commit latency",
        "From a checkpoint to its commit. \
         Quantiles are estimates from buckets and stop at 15 minutes; the mean does not. A gap had no commits.",
    )
    .id(15)
    .series("p50", format!("histogram_quantile(0.5, {buckets})"))
    // Grafana asks for the exemplars of a histogram only in the first query that uses it.
    .exemplars()
    .series("p99", format!("histogram_quantile(0.99, {buckets})"))
    .series("mean", format!("{seconds} / {commits}"))
    .unit("s")
}

fn errors() -> [Panel; 2] {
    [
        chart("Errors a minute", "Errors by code. A code's first errors show only if metrics.warmup is set.")
            .id(18)
            .series("{{code}}", format!("60 * {}", ERRORS.of(PICKED).rate().by("code")))
            .unit("short"),
        chart("Findings", "Things that deserve a look. The agent's report says what was seen, and what to try.")
            .id(19)
            .series("{{code}}", FINDINGS.of(PICKED).by("code"))
            .unit("short"),
    ]
}

fn runs() -> [Panel; 4] {
    let ended = sum("lagline_runs_total").of(PICKED).over("increase", "$__range").by("outcome");
    [
        stat("Runs", "Runs that ended in the time range, as Prometheus estimates them.")
            .id(20)
            .values("{{outcome}}", format!("round({ended})"))
            .width(9),
        stat("Last run", "How the latest run that any agent saw ended.")
            .id(21)
            .value(LAST_RUN.by(PICKED, ""))
            .words(LAST_RUN.words),
        stat("Since last success", "The time since a run completed.")
            .id(22)
            .value(format!("time() - {}", LAST_SUCCESS.of(PICKED).merged()))
            .unit("s"),
        stat("Success expected every", "The pipeline's success_every setting, or what its schedule gives.")
            .id(23)
            .value(SUCCESS_OBJECTIVE.of(PICKED).merged())
            .unit("s")
            .when_absent("not set"),
    ]
}

fn slot_states() -> [Panel; 2] {
    [
        timeline(
            "Slot state",
            "Whether the server still keeps each slot's WAL. \
             Empty unless the agent polls a slot for this pipeline.",
            SLOT_STATE.words,
        )
        .id(25)
        .series("{{slot}}", SLOT_STATE.by(PICKED, "slot")),
        timeline(
            "Slot consumer",
            "Whether a consumer is connected to each slot.",
            &[("connected", 1, "green"), ("not connected", 0, "orange")],
        )
        .id(26)
        .series("{{slot}}", max("lagline_slot_active").of(PICKED).by("slot")),
    ]
}

fn slot_wal() -> [Panel; 3] {
    [
        chart("Slot WAL", "WAL that each slot has not confirmed, and WAL that the server keeps for it.")
            .id(27)
            .series("{{slot}} unconfirmed", max("lagline_slot_lag_bytes").of(PICKED).by("slot"))
            .series("{{slot}} retained", SLOT_RETAINED.of(PICKED).by("slot"))
            .unit("bytes"),
        chart(
            "Slot headroom",
            "WAL that can still be written before the slot is lost. Absent without max_slot_wal_keep_size.",
        )
        .id(28)
        .series("{{slot}}", SLOT_HEADROOM.of(PICKED).by("slot"))
        .unit("bytes"),
        chart(
            "Oldest transaction",
            "The age of the oldest writing transaction on the slot's server, which keeps WAL from being freed.",
        )
        .id(29)
        .series("{{slot}}", max("lagline_slot_oldest_transaction_seconds").of(PICKED).by("slot"))
        .unit("s"),
    ]
}

fn standbys() -> [Panel; 2] {
    [
        chart(
            "Standby lag by part",
            "How much of each standby's lag the sender, the link, its disk and its applier hold.",
        )
        .id(106)
        .series("{{standby}} {{part}}", max("lagline_standby_lag_part_seconds").of(PICKED).by("standby, part"))
        .unit("s"),
        chart("Standby WAL", "WAL that each standby has not replayed. It goes on rising for one that has left.")
            .id(107)
            .series("{{standby}}", max("lagline_standby_lag_bytes").of(PICKED).by("standby"))
            .unit("bytes"),
    ]
}

fn replicas() -> [Panel; 2] {
    let parts = max("lagline_mysql_replica_lag_part_seconds").of(PICKED).by("replica, part");
    [
        chart("Replica lag by part", "How much of each replica's lag the link, its delay and its applier hold.")
            .id(120)
            .series("{{replica}} {{part}}", parts)
            .unit("s"),
        chart("Transactions behind", "The source's transactions that each replica has not applied, if it uses GTIDs.")
            .id(121)
            .series("{{replica}}", max("lagline_mysql_replica_lag_transactions").of(PICKED).by("replica"))
            .unit("short"),
    ]
}

fn subscriptions() -> [Panel; 2] {
    let errors = sum("lagline_subscription_errors_total").of(PICKED).rate().by("subscription, worker");
    [
        chart("Subscription errors a minute", "Failures to apply a change, and to make a table's first copy.")
            .id(109)
            .series("{{subscription}} {{worker}}", format!("60 * {errors}"))
            .unit("short"),
        chart("Subscribed tables not ready", "Tables whose first copy has yet to end.")
            .id(110)
            .series("{{subscription}}", max("lagline_subscription_tables_not_ready").of(PICKED).by("subscription"))
            .unit("short"),
    ]
}

fn groups() -> [Panel; 3] {
    [
        chart("Group lag", "The age of the oldest record that each group owes. It is a sawtooth between commits.")
            .id(112)
            .series("{{group}}", max("lagline_group_lag_seconds").of(PICKED).by("group"))
            .unit("s"),
        chart(
            "Offsets behind, and lost",
            "Markers and compacted records take offsets too, so there can be fewer records.",
        )
        .id(113)
        .series("{{group}} behind", max("lagline_group_lag_offsets").of(PICKED).by("group"))
        .series("{{group}} lost", max("lagline_group_lost_offsets_total").of(PICKED).by("group"))
        .unit("short"),
        chart("Retention headroom", "The time until Kafka may delete a record that the group has not read.")
            .id(114)
            .series("{{group}}", min("lagline_group_headroom_seconds").of(PICKED).by("group"))
            .unit("s"),
    ]
}

fn connectors() -> [Panel; 3] {
    [
        timeline(
            "Connectors",
            "Whether each connector or one of its tasks has failed. One that has not may still be stalled.",
            &[("failed", 1, "red"), ("not failed", 0, "green")],
        )
        .id(116)
        .series("{{connector}}", CONNECTOR_FAILED.of(PICKED).by("connector")),
        chart("Records in flight", "What a source has sent without an acknowledgement, or a sink has not committed.")
            .id(117)
            .series("{{connector}}", max("lagline_connector_in_flight_records").of(PICKED).by("connector"))
            .unit("short"),
        chart("Debezium's queue", "It fills when the broker takes records more slowly than they are read.")
            .id(118)
            .series("{{connector}}", max("lagline_connector_queue_ratio").of(PICKED).by("connector"))
            .unit("percentunit"),
    ]
}

fn polled() -> [Panel; 3] {
    [
        chart(
            "Oplog",
            "How far back a MongoDB source's oplog reaches, and how much of it is older than the checkpoint.",
        )
        .id(31)
        .series("headroom", OPLOG_HEADROOM.of(PICKED).merged())
        .series("window", OPLOG_WINDOW.of(PICKED).merged())
        .unit("s"),
        chart(
            "Checkpoint age",
            "The time since PowerSync wrote a checkpoint or a keepalive. Idle, it reaches a minute.",
        )
        .id(32)
        .series("age", max("lagline_checkpoint_age_seconds").of(PICKED).merged())
        .unit("s"),
        timeline(
            "Connection",
            "Whether the Airbyte connection is paused. A paused one does not page for a missed sync.",
            &[("paused", 1, "purple"), ("active", 0, "green")],
        )
        .id(33)
        .series("connection", max("lagline_connection_paused").of(PICKED).merged()),
    ]
}

/// Opens Explore on a search for the pipeline's spans.
fn traces_link() -> Value {
    let panes = json!({"a": {
        "datasource": "${traces}",
        "queries": [{
            "refId": "A",
            "datasource": {"type": "tempo", "uid": "${traces}"},
            "queryType": "traceql",
            "query": r#"{resource.service.name="${pipeline:percentencode}"}"#,
        }],
        "range": {"from": "${__from}", "to": "${__to}"},
    }});
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.');
    let encode = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
    let mut panes = encode(&panes.to_string());
    // Grafana fills in only the variables that are left unencoded.
    for variable in ["${traces}", "${pipeline:percentencode}", "${__from}", "${__to}"] {
        panes = panes.replace(&encode(variable), variable);
    }
    let url = format!("/explore?schemaVersion=1&panes={panes}");
    external_link("Traces", "Spans whose service.name is this pipeline", &url)
}
