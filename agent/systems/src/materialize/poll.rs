//! The two connections to one Materialize, and what each is asked.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use lagline_core::PipelineId;
use lagline_core::dataflow::WorkerReport;

use super::config::MaterializeInput;
use super::state::{ObjectSample, Subject};
use super::{objects, replica};
use crate::net::postgres::{Dsn, Session, identifier};
use crate::polling::{Fate, InputStates, Outlet, Survey, within};
use crate::util::terminal::{Throttle, plain};

pub struct Materialize {
    input: MaterializeInput,
    dsn: Dsn,
    /// Catalog queries go to a cluster of their own, but only on a connection that targets no replica.
    catalog: Option<Session>,
    replica: Option<Session>,
    warnings: Throttle,
}

impl Materialize {
    pub(super) fn new(input: &MaterializeInput) -> anyhow::Result<Materialize> {
        Ok(Materialize {
            input: input.clone(),
            dsn: Dsn::parse(input.dsn()?.expose())?,
            catalog: None,
            replica: None,
            warnings: Throttle::default(),
        })
    }

    /// A session is put back only after a poll that worked, so one that hangs is dropped.
    async fn session(&self, kept: Option<Session>, settings: &[(&str, &Option<String>)]) -> anyhow::Result<Session> {
        if let Some(session) = kept {
            return Ok(session);
        }
        let session = Session::open(&self.dsn).await?;
        for (setting, value) in settings {
            if let Some(value) = value {
                let set = format!("SET {setting} = '{}'", value.replace('\'', "''"));
                session.rows(&set).await.with_context(|| format!("cannot set {setting}"))?;
            }
        }
        Ok(session)
    }

    pub(super) async fn poll_objects(&mut self, out: &mut Outlet<'_, Subject>) -> anyhow::Result<()> {
        if self.input.objects.is_empty() {
            let replica = self.input.pipeline.0.clone();
            return out.with_states(move |states| states.retain(|pipeline| *pipeline == replica)).await;
        }
        let kept = self.catalog.take();
        let (objects, session) = within(out.schedule.timeout, async {
            let session = self.session(kept, &[]).await?;
            Ok((objects::read(&session, |name| self.watches(name)).await?, session))
        })
        .await?;
        self.catalog = Some(session);
        let mut watched = BTreeMap::new();
        let mut unwatched = BTreeSet::new();
        let mut left_out = Vec::new();
        for (name, sample) in objects {
            let fate = match (self.pipeline_of(&name), self.watches(&name)) {
                (Ok(pipeline), true) => Fate::Watched(pipeline),
                (Err(_), true) => Fate::LeftOut("its name cannot be a pipeline's"),
                (_, false) => Fate::LeftOut("no glob under `objects` matches it"),
            };
            out.survey.note("object", &name, fate);
            match (self.pipeline_of(&name), self.watches(&name)) {
                (Ok(pipeline), true) => watched.extend([(pipeline, sample)]),
                (Ok(pipeline), false) => unwatched.extend([pipeline]),
                (Err(error), true) => left_out.push(format!("{name} is left out: {error}")),
                (Err(_), false) => {}
            }
        }
        let replica = self.input.pipeline.0.clone();
        out.with_states(move |states| {
            states.retain(|pipeline| !unwatched.contains(pipeline));
            hand_out(&replica, &watched, states)
        })
        .await?;
        for warning in left_out {
            self.warnings.warn(|| format!("{}: {}", out.schedule.input, plain(&warning)));
        }
        Ok(())
    }

    pub(super) fn note_closed_cluster(&self, survey: &mut Survey) {
        let Some((cluster, role)) = self.input.cluster.as_deref().zip(self.dsn.config.get_user()) else { return };
        let statement = format!("GRANT USAGE ON CLUSTER {} TO {};", identifier(cluster), identifier(role));
        survey.needs("its role may not use the cluster", format!("on {}", self.dsn.address()), vec![statement]);
    }

    fn watches(&self, object: &str) -> bool {
        self.input.objects.iter().any(|glob| glob.matches(object))
    }

    fn pipeline_of(&self, object: &str) -> anyhow::Result<PipelineId> {
        let name = format!("{}:{}", *self.input.pipeline, object.replace('/', "_"));
        name[..name.floor_char_boundary(256)].parse().map_err(anyhow::Error::msg)
    }

    pub(super) async fn poll_replica(&mut self, out: &mut Outlet<'_, Subject>) -> anyhow::Result<()> {
        let kept = self.replica.take();
        let (report, session) = within(out.schedule.timeout, async {
            let target = [("cluster", &self.input.cluster), ("cluster_replica", &self.input.replica)];
            let session = self.session(kept, &target).await?;
            Ok((replica::read(&session).await?, session))
        })
        .await?;
        self.replica = Some(session);
        let report = WorkerReport { interval_ms: out.schedule.interval.as_millis().try_into().ok(), ..report };
        out.update(&self.input.pipeline, move |_, update| update.workers(&report)).await
    }
}

/// Gives each object its sample.
fn hand_out(replica: &PipelineId, objects: &BTreeMap<PipelineId, ObjectSample>, states: &mut InputStates<'_, Subject>) {
    let known: Vec<PipelineId> = states.pipelines().cloned().collect();
    // The replica is polled last, and must not find all the room taken.
    if !known.contains(replica) {
        let _ = states.update(replica, |_, _| ());
    }
    for dropped in known.iter().filter(|id| *id != replica && !objects.contains_key(*id)) {
        let _ = states.update(dropped, Subject::note_dropped);
    }
    for (id, sample) in objects {
        let _ = states.update(id, |subject, update| subject.observe(sample, update));
    }
}
