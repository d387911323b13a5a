//! Alerts on a pipeline that moves, and whose records are not all there.

use std::sync::LazyLock;

use indoc::formatdoc;
use lagline_core::Loss;
use strum::VariantArray;

use super::firing::of_alert;
use super::pipelines::of_absent_agents;
use crate::builder::promql::Series;
use crate::builder::rule::Alert;
use crate::queries::*;

/// A template has no tables to look words up in.
static LOSS_DESCRIPTION: LazyLock<String> = LazyLock::new(|| {
    let words =
        |loss: &Loss| format!("eq $labels.code \"{}\" }}}}{}. {}{{{{", loss.as_str(), loss.harm(), loss.remedy());
    let each: Vec<String> = Loss::VARIANTS.iter().map(words).collect();
    formatdoc! {r#"
        <pipeline> may have lost records{{{{ with $value }}}}, from {{{{ . | humanizeTimestamp }}}}{{{{ end }}}}.
        {{{{ if {each}
        end }}}}
        lagline status names what is affected, and lagline acknowledge clears a loss that has been dealt with."#,
        each = each.join("\nelse if "),
    }
});

pub fn all() -> Vec<Alert> {
    vec![rows_differ(), rows_unproven(), loss_suspected(), stream_stale()]
}

fn rows_differ() -> Alert {
    let proven = || ROWS_DIFFERING.of(r#"kind!="overdue""#);
    let total = |rows: Series| format!("sum by ({PIPELINE}) ({}) > 0", rows.by(&format!("{PIPELINE}, stream, kind")));
    Alert {
        comment: "A proof needs no wait. It stands until a later pass matches, and does not end with its agent.",
        name: "LaglineRowsDiffer",
        expr: total(proven()),
        hold: Some(total(ROWS_DIFFERING.derived(of_absent_agents(proven())))),
        severity: "critical",
        summary: "The rows of a pipeline are not the same at both ends.",
        description: "<pipeline> has rows that are missing, extra or changed at its destination: {{ $value | humanize }} so far. lagline status names the tables, and lagline verify --show-keys the rows.",
        ..Alert::default()
    }
}

fn rows_unproven() -> Alert {
    Alert {
        comment: "Neither is a proof of loss, so it pages nobody. A first pass that is longer than this shows here too.",
        name: "LaglineRowsUnproven",
        expr: format!(
            "count by ({PIPELINE}) ({} == 1)",
            ROW_VERDICT.of(r#"verdict=~"overdue|unknown""#).by(&format!("{PIPELINE}, stream"))
        ),
        wait: Some("1h"),
        severity: "warning",
        summary: "Rows are overdue, or cannot be compared.",
        description: "In {{ $value }} of the tables of <pipeline>, rows are overdue or cannot be compared. lagline status says why.",
        ..Alert::default()
    }
}

fn loss_suspected() -> Alert {
    let since = |signs: Series| format!("floor({})", signs.by(&format!("{PIPELINE}, code")));
    Alert {
        comment: "A sign stays until it is acknowledged, so this needs no wait. It does not end with its agent.",
        name: "LaglineLossSuspected",
        expr: since(LOSS_SINCE.all()),
        part: Some("code"),
        hold: Some(since(LOSS_SINCE.derived(of_absent_agents(LOSS_SINCE.all())))),
        severity: "critical",
        summary: "A pipeline may have lost records.",
        description: &LOSS_DESCRIPTION,
        ..Alert::default()
    }
}

fn stream_stale() -> Alert {
    let stream = format!("{PIPELINE}, stream");
    Alert {
        comment: "The agent of its last run may have left since. One that has never been refreshed is timed from when
                  it was first awaited. An agent that is away keeps it firing, and raises none.",
        name: "LaglineStreamStale",
        expr: formatdoc! {"
            time() - (
              {refreshed}
              or {awaited}
            )
            > {stale_after}",
            refreshed = STREAM_REFRESHED.all().last("1d").by(&stream),
            awaited = STREAM_AWAITED_SINCE.all().last("15m").by(&stream),
            stale_after = STREAM_STALE_AFTER.all().by(&stream),
        },
        wait: Some("1m"),
        part: Some("stream"),
        hold: Some(format!(
            "max by ({stream}) ({})\nand on ({stream}) {}",
            of_alert("LaglineStreamStale"),
            of_absent_agents(STREAM_STALE_AFTER.all())
        )),
        severity: "critical",
        summary: "A stream has not been refreshed in time.",
        description: "The stream {{ $labels.stream }} of <pipeline> has not been refreshed for {{ $value | humanizeDuration }}.",
    }
}
