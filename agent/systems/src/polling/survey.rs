//! What a poll came across, and what its role may not do. `discover` and `check --connect` show these.

use std::collections::BTreeSet;

use lagline_core::{PipelineId, shortened};

/// Of the things that one poll leaves out. The limits on pipelines and streams bound the rest.
const MAX_LEFT_OUT: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub seen: Vec<Seen>,
    /// Those that are left out and not listed.
    pub unlisted: u64,
    pub lacks: Vec<Lack>,
    left_out: usize,
}

/// A slot, a group, a table or the like.
#[derive(Clone, Debug)]
pub struct Seen {
    pub kind: &'static str,
    pub name: String,
    pub fate: Fate,
}

/// A reason in it may be shown wherever the name may.
#[derive(Clone, Debug)]
pub enum Fate {
    Watched(PipelineId),
    /// It should be watched, and is not there or cannot be read.
    Failing(PipelineId, String),
    LeftOut(&'static str),
    /// The config ignores the pipeline that it would belong to.
    Ignored(PipelineId),
}

/// A right that lagline's role needs.
#[derive(Clone, Debug, PartialEq)]
pub struct Lack {
    /// As in "its role cannot see replies".
    pub what: String,
    /// Where the statements are to be run, as in "on db:5432".
    pub place: String,
    /// They give the right, if lagline knows how.
    pub statements: Vec<String>,
}

impl Fate {
    pub const UNMATCHED: Fate = Fate::LeftOut("no rule matches it");

    pub fn missing(pipeline: PipelineId) -> Fate {
        Fate::Failing(pipeline, "a rule promises it, and the server has none".to_owned())
    }

    /// The one that it is watched as.
    pub fn pipeline(&self) -> Option<&PipelineId> {
        match self {
            Fate::Watched(pipeline) | Fate::Failing(pipeline, _) => Some(pipeline),
            Fate::LeftOut(_) | Fate::Ignored(_) => None,
        }
    }
}

impl Survey {
    pub fn note(&mut self, kind: &'static str, name: &str, fate: Fate) {
        self.left_out += usize::from(fate.pipeline().is_none());
        if fate.pipeline().is_some() || self.left_out <= MAX_LEFT_OUT {
            self.seen.push(Seen { kind, name: shortened(name).into_owned(), fate });
        } else {
            self.unlisted += 1;
        }
    }

    /// Only the engine knows which pipelines these are, so the poller has taken them for watched.
    pub(crate) fn mark_ignored(&mut self, ignored: BTreeSet<PipelineId>) {
        let is_ignored = |seen: &mut Seen| seen.fate.pipeline().is_some_and(|pipeline| ignored.contains(pipeline));
        let mut unnamed = ignored.clone();
        for Seen { kind, name, fate } in self.seen.extract_if(.., is_ignored).collect::<Vec<_>>() {
            let Some(pipeline) = fate.pipeline() else { continue };
            unnamed.remove(pipeline);
            self.note(kind, &name, Fate::Ignored(pipeline.clone()));
        }
        unnamed.iter().for_each(|pipeline| self.note("pipeline", pipeline.as_str(), Fate::Ignored(pipeline.clone())));
    }

    /// With no statements, nothing is lacking. Those that were given before are not given again.
    pub fn needs(&mut self, what: impl Into<String>, place: impl Into<String>, mut statements: Vec<String>) {
        let (what, place) = (what.into(), place.into());
        let given = self.lacks.iter().filter(|lack| lack.place == place).flat_map(|lack| &lack.statements);
        statements.retain(|statement| given.clone().all(|other| other != statement));
        match self.lacks.iter_mut().find(|lack| (&lack.what, &lack.place) == (&what, &place)) {
            Some(lack) => lack.statements.extend(statements),
            None if statements.is_empty() => {}
            None => self.lacks.push(Lack { what, place, statements }),
        }
    }

    /// For a lack that no statement mends. `what` says what to do.
    pub fn complains(&mut self, what: impl Into<String>) {
        self.lacks.push(Lack { what: what.into(), place: String::new(), statements: Vec::new() });
    }
}

#[test]
fn what_is_left_out_is_counted_past_a_limit_and_a_statement_is_given_once() {
    let mut survey = Survey::default();
    (0..MAX_LEFT_OUT + 2).for_each(|_| survey.note("slot", "s", Fate::UNMATCHED));
    survey.note("slot", "s", Fate::Watched("p".parse().unwrap()));
    assert_eq!((survey.seen.len(), survey.unlisted), (MAX_LEFT_OUT + 1, 2));
    for (what, statements) in [("a", &["1", "2"][..]), ("a", &["2", "3"]), ("b", &["1"]), ("c", &[])] {
        survey.needs(what, "on db", statements.iter().map(ToString::to_string).collect());
    }
    assert_eq!(Vec::from_iter(survey.lacks.iter().map(|lack| lack.statements.concat())), ["123"]);
}
