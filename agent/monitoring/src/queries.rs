//! What the dashboards and the rules have in common: how the agents that export one pipeline are merged.
//!
//! Panels fall back on the agents' own series, so that they show trouble where the recording rules are not loaded.

use super::builder::panel::GREY;
use super::builder::promql::{Metric, Ranking, max, min, sum};

/// The labels that name a pipeline.
pub const PIPELINE: &str = "pipeline, workload_namespace";
/// The labels that name what one agent says of a pipeline.
pub const WITNESS: &str = "instance, pipeline, workload_namespace";

/// The recording rules that more than the other rules read.
pub const OVERRULED: &str = "instance_pipeline:lagline_status:overruled";
pub const OVERRULED_LAG: &str = "instance_pipeline:lagline_lag_seconds:overruled";
pub const CURRENT_STATUS: &str = "pipeline:lagline_status:current";
pub const OVER_OBJECTIVE: &str = "pipeline:lagline_objective_seconds:over";
pub const HELD_MUTE: &str = "instance_pipeline:lagline_muted_until_timestamp_seconds:held";
pub const DUE: &str = "pipeline:lagline_alert:due";
pub const FIRING: &str = "pipeline:lagline_alert:firing";
/// It exists while the recording rules work.
pub const HEARTBEAT: &str = r#"pipeline:lagline_alert:firing{alert="heartbeat"}"#;
pub const CONTEXT: &str = "pipeline:lagline_alert:context";
/// What `CONTEXT` says of a pipeline, besides its status.
pub const CONTEXT_LABELS: &str = "system, server, workload_pod, node, agent, cause, error_code";

pub const LAG: Metric = max("lagline_lag_seconds");
pub const LAG_PEAK: Metric = max("lagline_lag_peak_seconds");
pub const LAG_RESOLUTION: Metric = max("lagline_lag_resolution_seconds");
pub const EVIDENCE: Metric = max("lagline_status_evidence");
pub const STATUS_SINCE: Metric = min("lagline_status_since_timestamp_seconds");
pub const INCIDENT_START: Metric = min("lagline_incident_start_timestamp_seconds");
pub const LAST_EVENT: Metric = max("lagline_last_event_timestamp_seconds");
pub const SHARES: Metric = max("lagline_bottleneck_share");
pub const INFO: Metric = max("lagline_pipeline_info");
pub const CAUSE: Metric = max("lagline_cause");
pub const CONTEXT_INFO: Metric = max("lagline_pipeline_context_info");
pub const PIPELINE_INPUT_UP: Metric = min("lagline_pipeline_input_up");
pub const PIPELINE_LABELS: Metric = max("lagline_pipeline_labels");
pub const PART_LABELS: Metric = max("lagline_pipeline_part_labels");
pub const MUTED: Metric = max("lagline_muted");
pub const MUTED_UNTIL: Metric = max("lagline_muted_until_timestamp_seconds");
pub const UNMUTED: Metric = max("lagline_unmuted_timestamp_seconds");
pub const OBJECTIVE_SECONDS: Metric = max("lagline_objective_seconds_total");
pub const ATTAINMENT: Metric = max("lagline_attainment_seconds");
pub const FORGOTTEN: Metric = max("lagline_forgotten_timestamp_seconds");
pub const LAG_OBJECTIVE: Metric = min("lagline_lag_objective_seconds");
pub const EXPECTED_SINCE: Metric = min("lagline_expected_since_timestamp_seconds");
pub const LAST_RUN_END: Metric = max("lagline_last_run_end_timestamp_seconds");
pub const LAST_SUCCESS: Metric = max("lagline_last_success_timestamp_seconds");
pub const SUCCESS_OBJECTIVE: Metric = min("lagline_success_objective_seconds");
pub const EMITTED: Metric = sum("lagline_records_emitted_total");
pub const COMMITTED: Metric = sum("lagline_records_committed_total");
pub const PENDING: Metric = sum("lagline_records_pending");
pub const PHASE_SECONDS: Metric = sum("lagline_phase_duration_seconds_sum");
pub const ERRORS: Metric = sum("lagline_errors_total");
pub const FINDINGS: Metric = max("lagline_findings");
pub const LOSS_SINCE: Metric = min("lagline_loss_since_timestamp_seconds");
pub const ROWS_DIFFERING: Metric = max("lagline_rows_differing");
pub const ROW_VERDICT: Metric = max("lagline_comparison_verdict");
pub const STREAM_REFRESHED: Metric = max("lagline_stream_refreshed_timestamp_seconds");
pub const STREAM_AWAITED_SINCE: Metric = min("lagline_stream_awaited_since_timestamp_seconds");
pub const STREAM_STALE_AFTER: Metric = min("lagline_stream_stale_after_seconds");
pub const SLOT_ACTIVE: Metric = min("lagline_slot_active");
pub const SLOT_HEADROOM: Metric = min("lagline_slot_safe_wal_bytes");
pub const SLOT_RETAINED: Metric = max("lagline_slot_retained_bytes");
pub const OPLOG_HEADROOM: Metric = min("lagline_oplog_headroom_seconds");
pub const OPLOG_WINDOW: Metric = max("lagline_oplog_window_seconds");
pub const DEPLOY_FAILING: Metric = max("lagline_deploy_failing_seconds");
pub const DEPLOY_STILL: Metric = max("lagline_deploy_still_seconds");
pub const OPLOG_LOST: Metric = max("lagline_oplog_lost");
pub const CONNECTOR_FAILED: Metric = max("lagline_connector_failed");
pub const REPLICA_THREAD: Metric = max("lagline_mysql_replica_thread_status");
pub const GROUP_HEADROOM: Metric = min("lagline_group_headroom_ratio");
pub const GROUP_LAST_LOSS: Metric = max("lagline_group_last_loss_timestamp_seconds");
pub const UNOBSERVED: Metric = max("lagline_pipeline_unobserved");
pub const LEFT_OUT: Metric = max("lagline_pipelines_left_out");
pub const HUNG: Metric = max("lagline_hung");
pub const INPUT_UP: Metric = min("lagline_input_up");
pub const INPUT_GAPS: Metric = sum("lagline_input_gaps_total");
pub const READY: Metric = sum("lagline_ready");
pub const CONFIG_VALID: Metric = min("lagline_config_valid");
pub const STATE_WRITABLE: Metric = min("lagline_state_writable");

/// `standby` and `unknown` give way to every other status, but the fleet sorts them above a healthy pipeline.
pub const STATUS: Ranking = Ranking {
    metric: max("lagline_pipeline_status"),
    label: "status",
    decided_by: None,
    words: &[
        ("failed", 10, "dark-red"),
        ("stalled", 9, "red"),
        ("silent", 8, "dark-orange"),
        ("falling_behind", 7, "orange"),
        ("catching_up", 5, "yellow"),
        ("ok", 3, "green"),
        ("idle", 2, "blue"),
        ("finished", 1, "light-blue"),
        ("standby", 4, "purple"),
        ("unknown", 6, GREY),
    ],
};

/// An agent that compares no rows says `unchecked`, so that gives way to every other state.
pub const INTEGRITY: Ranking = Ranking {
    metric: max("lagline_integrity"),
    label: "state",
    decided_by: None,
    words: &[("differs", 4, "dark-red"), ("suspect", 3, "red"), ("unchecked", 1, GREY), ("verified", 2, "green")],
};

/// The seconds between two evaluations of the recording rules.
pub const EVALUATION: u32 = 15;

/// The statuses of a pipeline whose incident can still be going on.
pub const NOT_RECOVERED: &str = r#"status=~"failed|stalled|silent|falling_behind|catching_up""#;
pub const IN_TROUBLE: &str = r#"status=~"failed|stalled|silent|falling_behind""#;
/// The statuses of an agent that sees the pipeline itself.
pub const OBSERVED: &str = r#"status!~"unknown|standby""#;

pub const LAG_QUALITY: Ranking = Ranking {
    metric: max("lagline_lag_quality"),
    label: "quality",
    decided_by: None,
    words: &[
        ("upper_bound", 6, "red"),
        ("measured", 5, "green"),
        ("interpolated", 4, "blue"),
        ("lower_bound", 3, "orange"),
        ("reported", 2, "purple"),
        ("unknown", 1, GREY),
    ],
};

pub const VERDICT: Ranking = Ranking {
    metric: max("lagline_bottleneck"),
    label: "verdict",
    decided_by: None,
    words: &[
        ("storage", 5, "orange"),
        ("cpu", 4, "purple"),
        ("source", 3, "blue"),
        ("none", 2, "green"),
        ("unknown", 1, GREY),
    ],
};

pub const LAST_RUN: Ranking = Ranking {
    metric: max("lagline_last_run_outcome"),
    label: "outcome",
    decided_by: Some(LAST_RUN_END),
    words: &[("failed", 3, "red"), ("cancelled", 2, "orange"), ("completed", 1, "green")],
};

pub const SLOT_STATE: Ranking = Ranking {
    metric: max("lagline_slot_status"),
    label: "state",
    decided_by: None,
    words: &[
        ("lost", 5, "dark-red"),
        ("missing", 4, "red"),
        ("unreserved", 3, "orange"),
        ("extended", 2, "yellow"),
        ("reserved", 1, "green"),
    ],
};

pub const SLOT_GONE: &str = r#"state=~"lost|missing""#;

/// Each agent exports it, so it tells which of Prometheus's targets are agents.
pub const BUILD_INFO: Metric = max("lagline_build_info");

/// Those of the `targets` that have been agents within `range`, whatever their job is called.
pub fn agents_among(targets: &str, matchers: &str, range: &str) -> String {
    format!("{targets} and on (job, instance) {}", BUILD_INFO.of(matchers).last(range))
}
