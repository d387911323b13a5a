//! How each input is doing, what it has found, and which namespaces depend on it.

use std::collections::BTreeMap;
use std::sync::Arc;

use lagline_core::PipelineId;
use lagline_systems::Details;
use lagline_systems::show::Show;

use super::Engine;
use crate::input::{Discovery, InputHealth, kubernetes};

impl Engine {
    /// Of pods, of files, and of pollers and OTLP.
    pub(super) fn discoveries(&mut self, details: &BTreeMap<PipelineId, Details>) -> [Arc<[Discovery]>; 3] {
        let source_id = |pipeline: &PipelineId| details.get(pipeline)?.source_id();
        let mut of_others = Vec::new();
        for (system, schedule) in &self.setup.polled {
            let pipelines = self.state.polled.pipelines(*system, &schedule.key);
            let unnamed = pipelines.into_iter().filter(|pipeline| source_id(pipeline).is_none()).collect();
            let poll = self.last_polls.get(&schedule.input);
            of_others.extend(poll.map(|poll| poll.discoveries(schedule, unnamed)).unwrap_or_default());
        }
        // These come from the saved state, so that other agents get their names even while the server is away.
        of_others.extend(details.keys().filter_map(|pipeline| Some(Discovery::polled(source_id(pipeline)?, pipeline))));
        of_others.extend(self.state.forwarded.logs().map(Discovery::forwarded));
        [self.state.pods.discoveries().collect(), self.state.tailer.discoveries(), of_others.into()]
    }

    /// One that has yet to be polled is left out.
    pub(super) fn input_health(&mut self) -> Vec<InputHealth> {
        let configured = &self.setup.config.inputs;
        let mut inputs = self.state.tailer.health();
        for input in &mut inputs {
            let entries = configured.files.iter().filter(|it| it.paths.iter().any(|glob| glob.as_str() == input.name));
            input.namespaces =
                entries.filter_map(|it| it.pipeline.as_deref()?.namespace()).map(str::to_owned).collect();
        }
        if configured.kubernetes.is_some() {
            let api = self.state.pods.health(inputs.iter_mut().find(|input| input.name == kubernetes::INPUT));
            inputs.extend(api);
        }
        for (name, poll) in &self.last_polls {
            let input = inputs.push_mut(InputHealth::new(name, poll.failure.as_deref()));
            for (system, schedule) in self.setup.polled.iter().filter(|(_, schedule)| schedule.input == *name) {
                let pipelines = self.state.polled.pipelines(*system, &schedule.key);
                let namespaces = pipelines.into_iter().filter_map(PipelineId::namespace);
                input.namespaces.extend(namespaces.chain(schedule.namespace.as_deref()).map(str::to_owned));
            }
        }
        let posts = &self.state.posts;
        inputs.push(InputHealth { lines: posts.lines, gaps: posts.gaps, ..InputHealth::new("http", None) });
        inputs
    }
}
