//! The two faults that an arrangement's figures can show.

use crate::types::finding::{Finding, FindingCode};
use crate::types::words::{counted, grouped};
use crate::types::worker::{Arrangement, Operator};

const SEALED_BATCHES: u64 = 16;
/// Fewer say nothing about compaction: that is an arrangement that does not merge.
const MERGES: u64 = 3;

/// `workers` is how many workers' figures the operator's are the sum of.
pub(super) fn of(operator: &Operator, worker: Option<u32>, workers: u32) -> Vec<Finding> {
    let Some(name) = operator.name.as_deref() else { return Vec::new() };
    let Some(Arrangement { records: Some(records), batches: Some(batches), growth, .. }) = operator.arrangement else {
        return Vec::new();
    };
    let place = || match worker {
        Some(worker) => format!("Operator {} on worker {worker}", operator.id),
        None => format!("Operator {}", operator.id),
    };
    let mut findings = Vec::new();
    let workers = f64::from(workers.max(1));
    let most = workers * (2.0 * (records as f64 / workers + 2.0).log2() + 4.0);
    if batches as f64 > most {
        let message = format!(
            "{} holds {} in {}, where merging would leave {most:.0} at most, and each lookup searches them all. Find \
             the reader of its trace that does not advance `set_physical_compaction`, or drop that handle.",
            place(),
            counted(records, "record"),
            counted(batches, "batch"),
        );
        findings.push(Finding::new(FindingCode::Unmerged, name, message));
    }
    let has_grown = records >= growth.from_records.saturating_add(growth.from_records.div_ceil(2));
    if growth.batches >= SEALED_BATCHES && growth.merges >= MERGES && has_grown {
        let message = format!(
            "{} may be keeping its whole history: it grew from {} to {} over {}, and each of its last {} merges kept \
             at least 99% of its input. A collection that only gains records looks the same. If this one has updates \
             or deletes, advance `set_logical_compaction` on every handle to its trace.",
            place(),
            grouped(growth.from_records),
            counted(records, "record"),
            counted(growth.batches, "batch"),
            grouped(growth.merges),
        );
        findings.push(Finding::new(FindingCode::Uncompacted, name, message));
    }
    findings
}
