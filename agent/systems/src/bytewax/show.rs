//! A flow in the report, as metrics, in SQL and for a person.

use std::sync::Arc;

use lagline_core::words::{counted, grouped};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::state::{PositionView, RecoveryView};
use crate::show::{Fact, Metric, Relation, Show, Table, counter, gauge, or_unknown, relation};
use crate::util::terminal::plain;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BytewaxDetail {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) recovery: Option<Arc<RecoveryView>>,
}

impl Show for BytewaxDetail {
    fn metrics() -> Vec<Metric<BytewaxDetail>> {
        metrics()
    }

    fn relations() -> Vec<Relation<BytewaxDetail>> {
        relations()
    }

    fn facts(&self) -> Vec<Fact> {
        self.recovery.as_deref().map(recovery_facts).unwrap_or_default()
    }

    fn tables(&self) -> Vec<Table> {
        self.recovery.as_deref().map(positions).into_iter().collect()
    }
}

#[rustfmt::skip]
fn metrics() -> Vec<Metric<BytewaxDetail>> { vec![
    gauge("recovery_resume_epoch", &[],
        "The epoch at which a Bytewax flow would resume.",
        |p, out| out.count(&[], p.recovery.as_ref().map(|r| r.resume_epoch))),
    gauge("recovery_frontier_spread", &[],
        "How many epochs a Bytewax flow's fastest worker is ahead of its slowest.",
        |p, out| out.count(&[], p.recovery.as_ref().and_then(|r| Some(r.frontiers.iter().max()?.saturating_sub(r.resume_epoch))))),
    gauge("recovery_restarts", &[],
        "How often a Bytewax flow has started again since its store was made.",
        |p, out| out.count(&[], p.recovery.as_ref().map(|r| r.restarts))),
    counter("recovery_written_records_total", &[],
        "Records that a Bytewax flow's sinks took, including replayed ones.",
        |p, out| out.count(&[], p.recovery.as_ref().and_then(|r| r.records_written))),
]}

#[rustfmt::skip]
fn relations() -> Vec<Relation<BytewaxDetail>> { vec![
    relation("recoveries", "a Bytewax flow",
        "next_execution INT, resume_epoch INT, restarts INT, durable_at TEXT, records_read INT, records_written INT",
        |p, row| if let Some(r) = &p.recovery {
            row(json!([r.next_execution, r.resume_epoch, r.restarts, r.durable_at, r.records_read, r.records_written]));
        }),
    relation("frontiers", "a worker of a flow",
        "worker INT, frontier INT",
        |p, row| p.recovery.iter().flat_map(|r| r.frontiers.iter().enumerate()).for_each(|worker| row(json!(worker)))),
    relation("positions", "a partition of a flow's source or sink",
        "step TEXT, key TEXT, position INT",
        |p, row| p.recovery.iter().flat_map(|r| &r.positions).for_each(|x| row(json!([x.step, x.key, x.position])))),
]}

fn recovery_facts(recovery: &RecoveryView) -> Vec<Fact> {
    let resume = format!(
        "at epoch {}, as execution {}; {} so far",
        recovery.resume_epoch,
        recovery.next_execution,
        counted(recovery.restarts, "restart")
    );
    let mut frontiers: Vec<String> = recovery.frontiers.iter().take(16).map(u64::to_string).collect();
    frontiers.extend((recovery.frontiers.len() > frontiers.len()).then(|| "...".to_owned()));
    let mut facts = vec![("Resumes", resume)];
    facts.extend((!frontiers.is_empty()).then(|| ("Frontiers", format!("{}, by worker", frontiers.join(", ")))));
    facts.extend(recovery.durable_at.map(|time| ("Durable at", time.format("%F %T UTC"))));
    facts.extend(recovery.positions_partial.then(|| ("Positions", "only some are listed".to_owned())));
    let processed = recovery.records_read.zip(recovery.records_written);
    facts.extend(processed.map(|(read, written)| {
        ("Processed", format!("{} read, {} written, replays included", grouped(read), grouped(written)))
    }));
    facts
}

fn positions(recovery: &RecoveryView) -> Table {
    let row = |it: &PositionView| {
        vec![plain(&it.step).into_owned(), plain(&it.key).into_owned(), or_unknown(it.position, |at| at.to_string())]
    };
    Table { headings: &["Step", "Partition", "Resumes at>"], rows: recovery.positions.iter().map(row).collect() }
}
