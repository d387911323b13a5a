//! What `discover` says of a polled input.

use std::collections::BTreeSet;

use lagline_core::PipelineId;
use lagline_core::words::grouped;
use lagline_systems::PollResult;
use lagline_systems::polling::{Fate, PollError, Schedule, Seen, Survey};

use super::Discovery;

pub struct LastPoll {
    /// It quotes nothing that the server said.
    pub failure: Option<String>,
    survey: Survey,
}

impl LastPoll {
    pub fn of(PollResult { outcome, survey }: PollResult) -> LastPoll {
        LastPoll { failure: outcome.err().map(|error| PollError::of(&error).reason()), survey }
    }

    /// The input itself, and then what it came across. Those of `pipelines` that none of that stands for come last.
    pub fn discoveries(&self, schedule: &Schedule, mut pipelines: BTreeSet<&PipelineId>) -> Vec<Discovery> {
        let input = &schedule.input;
        let of = |kind: &str, name: &str, pipeline: Option<&PipelineId>, reason: String| Discovery {
            kind: kind.to_owned(),
            name: name.to_owned(),
            namespace: pipeline.map_or(schedule.namespace.as_deref(), PipelineId::namespace).map(str::to_owned),
            read: pipeline.is_some(),
            pipelines: pipeline.iter().map(ToString::to_string).collect(),
            reason,
            ..Discovery::default()
        };
        let reason = self.failure.clone().unwrap_or_else(|| "its last poll worked".to_owned());
        let (failing, own) = (self.failure.is_some(), schedule.pipeline.as_ref());
        let mut all = vec![Discovery { read: !failing, failing, ..of("input", input, own, reason) }];
        for Seen { kind, name, fate } in &self.survey.seen {
            let found = |reason| of(kind, name, fate.pipeline(), reason);
            all.push(match fate {
                Fate::Watched(_) => found(format!("the input {input} watches it")),
                Fate::Failing(_, why) => {
                    Discovery { read: false, failing: true, ..found(format!("at {input}, {why}")) }
                }
                Fate::Ignored(pipeline) => Discovery {
                    namespace: pipeline.namespace().map(str::to_owned),
                    ..found(format!("{input} has it, but the config ignores {pipeline}"))
                },
                // Nothing says whose it is.
                Fate::LeftOut(why) => Discovery { namespace: None, ..found(format!("{input} has it, but {why}")) },
            });
            fate.pipeline().into_iter().for_each(|pipeline| _ = pipelines.remove(pipeline));
        }
        if self.survey.unlisted > 0 {
            let reason = format!("it leaves out {} more, which are not listed", grouped(self.survey.unlisted));
            all.push(Discovery { namespace: None, ..of("input", input, None, reason) });
        }
        let rest = pipelines.into_iter().filter(|pipeline| Some(*pipeline) != own && !failing);
        all.extend(rest.map(|it| of("pipeline", it.as_str(), Some(it), format!("the input {input} reports on it"))));
        all
    }
}
