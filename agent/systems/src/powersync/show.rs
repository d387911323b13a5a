//! The checkpoint, a deploy and the oplog in the report, as metrics, in SQL and for a person.

use lagline_core::Cause;
use lagline_core::words::{counted, grouped, seconds};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::sample::{Lock, RulesState, SlotView, SnapshotProgress, SourceSample};
use super::state::Instance;
use crate::show::{Fact, Metric, Relation, Show, gauge, relation};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PowerSyncDetail {
    #[serde(skip_serializing_if = "Option::is_none")]
    sync_rules: Option<SyncRulesView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deploy: Option<DeployView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    oplog: Option<OplogView>,
    /// It is shown with the pipeline's other slots.
    #[serde(skip)]
    pub slot: Option<SlotView>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SyncRulesView {
    id: i64,
    state: RulesState,
    /// Newer rules that are taking their snapshot.
    deploying_id: Option<i64>,
    lock: Lock,
    /// The checkpoint's operation id. It counts operations, not rows.
    operations: Option<u64>,
    checkpoint_age_seconds: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct DeployView {
    id: i64,
    age_seconds: f64,
    still_seconds: f64,
    failing_seconds: f64,
    progress: Option<SnapshotProgress>,
    error: Option<Cause>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OplogView {
    window_seconds: Option<f64>,
    headroom_seconds: Option<f64>,
    lost: bool,
}

impl PowerSyncDetail {
    pub(super) fn of(state: &Instance) -> PowerSyncDetail {
        let sync_rules = state.storage().map(|stored| SyncRulesView {
            id: stored.rules.id,
            state: stored.rules.state,
            deploying_id: stored.deploying.as_ref().map(|rules| rules.id).filter(|id| *id != stored.rules.id),
            lock: stored.rules.lock,
            operations: stored.rules.operations,
            checkpoint_age_seconds: stored.rules.quiet.map(|quiet| quiet.as_secs_f64()),
        });
        let deploy = state.storage().zip(state.deploy()).and_then(|(stored, (deploy, now))| {
            Some(DeployView {
                id: stored.deploying.as_ref()?.id,
                age_seconds: now.elapsed(deploy.since).as_secs_f64(),
                still_seconds: now.elapsed(deploy.moved_at).as_secs_f64(),
                failing_seconds: deploy.failing_for().as_secs_f64(),
                progress: stored.progress,
                error: deploy.error.clone(),
            })
        });
        let mut detail = PowerSyncDetail { sync_rules, deploy, ..PowerSyncDetail::default() };
        match state.source() {
            Some(SourceSample::Wal(wal)) => detail.slot.clone_from(&wal.slot),
            // Against a checkpoint that cannot be read again, the oplog would only seem to roll past.
            Some(SourceSample::Oplog(oplog)) if detail.sync_rules.is_some() => {
                detail.oplog = Some(OplogView {
                    window_seconds: oplog.window.map(|window| window.length.as_secs_f64()),
                    headroom_seconds: oplog.window.and_then(|window| Some(window.headroom?.as_secs_f64())),
                    lost: oplog.is_lost,
                });
            }
            _ => {}
        }
        detail
    }
}

impl Show for PowerSyncDetail {
    fn metrics() -> Vec<Metric<PowerSyncDetail>> {
        metrics()
    }

    fn relations() -> Vec<Relation<PowerSyncDetail>> {
        relations()
    }

    fn facts(&self) -> Vec<Fact> {
        let rules = self.sync_rules.iter().flat_map(rules_facts);
        rules.chain(self.deploy.as_ref().map(deploy_fact)).chain(self.oplog.as_ref().and_then(oplog_fact)).collect()
    }
}

#[rustfmt::skip]
fn metrics() -> Vec<Metric<PowerSyncDetail>> { vec![
    gauge("checkpoint_age_seconds", &[],
        "The time since PowerSync wrote a checkpoint or a keepalive. It is no lag: it reaches a minute in idleness.",
        |p, out| out.value(&[], p.sync_rules.as_ref().and_then(|rules| rules.checkpoint_age_seconds))),
    gauge("deploy_age_seconds", &[],
        "The time since new sync rules were first seen, while they take their snapshot.",
        |p, out| out.value(&[], p.deploy.as_ref().map(|deploy| deploy.age_seconds))),
    gauge("deploy_still_seconds", &[],
        "The time since that snapshot last moved.",
        |p, out| out.value(&[], p.deploy.as_ref().map(|deploy| deploy.still_seconds))),
    gauge("deploy_failing_seconds", &["code"],
        "For how long it has had errors and got no further, with the code of the last one.",
        |p, out| if let Some(DeployView { error: Some(error), failing_seconds, .. }) = &p.deploy {
            out.value(&[error.code.as_deref().unwrap_or_default()], Some(*failing_seconds));
        }),
    gauge("deploy_tables", &["state"],
        "Its tables that are `done`, and those that are `left`.",
        |p, out| if let Some(it) = p.deploy.as_ref().and_then(|deploy| deploy.progress) {
            out.counts(&[("done", Some(it.tables_done)), ("left", it.tables.checked_sub(it.tables_done))]);
        }),
    gauge("deploy_rows_left", &[],
        "The rows that it has yet to read, by PowerSync's estimate.",
        |p, out| out.count(&[], p.deploy.as_ref().and_then(|deploy| deploy.progress)
            .map(|it| it.rows_estimated.saturating_sub(it.rows_read)))),
    gauge("oplog_window_seconds", &[],
        "How far back a MongoDB source's oplog reaches.",
        |p, out| out.value(&[], p.oplog.as_ref().and_then(|oplog| oplog.window_seconds))),
    gauge("oplog_headroom_seconds", &[],
        "How much of that oplog is older than the place at which PowerSync would resume.",
        |p, out| out.value(&[], p.oplog.as_ref().and_then(|oplog| oplog.headroom_seconds))),
    gauge("oplog_lost", &[],
        "1 once the oplog has rolled past that place.",
        |p, out| out.count(&[], p.oplog.as_ref().map(|oplog| oplog.lost.into()))),
]}

#[rustfmt::skip]
fn relations() -> Vec<Relation<PowerSyncDetail>> { vec![
    relation("sync_rules", "a polled PowerSync instance",
        "id INT, state TEXT, deploying_id INT, lock TEXT, operations INT, checkpoint_age_seconds REAL",
        |p, row| if let Some(r) = &p.sync_rules {
            row(json!([r.id, r.state, r.deploying_id, r.lock, r.operations, r.checkpoint_age_seconds]));
        }),
    relation("deploys", "new sync rules of such an instance, while they take their snapshot",
        "id INT, age_seconds REAL, still_seconds REAL, failing_seconds REAL, tables INT, tables_done INT, \
        rows_read INT, rows_estimated INT, error_side TEXT, error_class TEXT, error_code TEXT",
        |p, row| if let Some(d @ DeployView { progress: s, error, .. }) = &p.deploy {
            let e = error.as_ref();
            row(json!([d.id, d.age_seconds, d.still_seconds, d.failing_seconds, s.map(|s| s.tables),
                s.map(|s| s.tables_done), s.map(|s| s.rows_read), s.map(|s| s.rows_estimated),
                e.map(|e| e.side), e.map(|e| e.class), e.map(|e| &e.code)]));
        }),
    relation("oplogs", "the MongoDB source of such an instance",
        "window_seconds REAL, headroom_seconds REAL, lost INT",
        |p, row| p.oplog.iter().for_each(|o| row(json!([o.window_seconds, o.headroom_seconds, o.lost])))),
]}

fn rules_facts(rules: &SyncRulesView) -> Vec<Fact> {
    let state = rules.state.to_string().to_lowercase();
    let mut facts = vec![("Sync rules", format!("{} is {state}, and its lock is {}", rules.id, rules.lock))];
    if let Some((operations, age)) = rules.operations.zip(rules.checkpoint_age_seconds) {
        facts.push(("Checkpoint", format!("{}, written {} ago", counted(operations, "operation"), seconds(age))));
    }
    facts
}

fn deploy_fact(deploy: &DeployView) -> Fact {
    let mut words =
        format!("sync rules {} have been taking their snapshot for {}", deploy.id, seconds(deploy.age_seconds));
    if let Some(SnapshotProgress { tables, tables_done, rows_read, rows_estimated }) = deploy.progress {
        words += &format!("; {tables_done} of {} done", counted(tables, "table"));
        if rows_estimated > 0 {
            words += &format!(", and {} of about {} in the rest", grouped(rows_read), counted(rows_estimated, "row"));
        }
    }
    words += &match deploy.error.as_ref().and_then(|error| error.code.as_ref()) {
        Some(code) => format!("; failing for {} with {code}", seconds(deploy.failing_seconds)),
        None => format!("; last moved {} ago", seconds(deploy.still_seconds)),
    };
    ("Deploy", words)
}

fn oplog_fact(oplog: &OplogView) -> Option<Fact> {
    if oplog.lost {
        return Some(("Oplog", "it has rolled past the checkpoint".to_owned()));
    }
    let [headroom, window] = [oplog.headroom_seconds?, oplog.window_seconds?].map(seconds);
    Some(("Oplog", format!("{headroom} of headroom, in a window of {window}")))
}
