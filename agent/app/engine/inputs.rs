//! How each input is doing, and which namespaces depend on it.

use lagline_core::PipelineId;

use super::Engine;
use crate::input::{InputHealth, kubernetes};

impl Engine {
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
        for (name, failure) in &self.last_polls {
            let input = inputs.push_mut(InputHealth::new(name, failure.as_deref()));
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
