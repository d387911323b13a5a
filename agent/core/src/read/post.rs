//! A request of native events, which is applied whole or not at all.

use std::collections::BTreeSet;
use std::fmt;

use super::decode::native;
use super::frame::Framer;
use super::naming::Naming;
use crate::json::Raw;
use crate::types::event::Event;
use crate::types::name::PipelineId;
use crate::types::problem::Problem;

/// Events that are known to be valid, each with its pipeline's full name, and with ids and states hashed.
#[derive(Debug, Default)]
pub struct Post {
    lines: Vec<u8>,
    pub(crate) pipelines: BTreeSet<PipelineId>,
    events: u64,
}

/// Why a request was refused.
#[derive(Debug, PartialEq)]
pub struct PostError {
    /// `line 3`, or `item 3` of an array.
    place: String,
    pub problem: Problem,
}

impl fmt::Display for PostError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.problem)
    }
}

impl Post {
    /// Reads JSON lines, one JSON array, or one event over several lines. `namespace` confines them.
    pub fn parse(body: &[u8], namespace: Option<&str>) -> Result<Post, PostError> {
        let naming = Naming { namespace: namespace.map(str::to_owned), ..Naming::default() };
        let mut post = Post::default();
        let text = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
        let at = |unit: &str, number: usize, problem| PostError { place: format!("{unit} {number}"), problem };
        if text.starts_with(b"[") {
            let line = || serde_json::from_slice::<serde::de::IgnoredAny>(text).err().map_or(1, |error| error.line());
            let items =
                Raw(text).items().ok_or_else(|| at("line", line(), Problem::Other("not a complete JSON array")))?;
            for (index, item) in items.into_iter().enumerate() {
                post.add(item.0, &naming).map_err(|problem| at("item", index + 1, problem))?;
            }
        } else if Raw(text).object().is_some() {
            post.add(text, &naming).map_err(|problem| at("line", 1, problem))?;
        } else {
            let mut framer = Framer::default();
            let mut number = 0;
            let mut failure = None;
            let mut each_line = |line: Result<crate::read::frame::Line<'_>, Problem>, _| {
                number += 1;
                if failure.is_none() && !line.is_ok_and(|line| line.text.trim_ascii().is_empty()) {
                    failure = line
                        .and_then(|line| post.add(line.text, &naming))
                        .err()
                        .map(|problem| at("line", number, problem));
                }
            };
            framer.feed(body, usize::MAX, &mut each_line);
            framer.finish(usize::MAX, &mut each_line);
            failure.map_or(Ok(()), Err)?;
        }
        Ok(post)
    }

    fn add(&mut self, text: &[u8], naming: &Naming) -> Result<(), Problem> {
        let mut kept = Ok(());
        native::parse(text, &mut |event: Event<'_, '_>| kept = kept.and_then(|()| self.keep(event, naming)))?;
        self.events += 1;
        kept
    }

    fn keep(&mut self, mut event: Event<'_, '_>, naming: &Naming) -> Result<(), Problem> {
        let mut scratch = String::new();
        let name = naming.resolve(&event, &mut scratch)?;
        if !self.pipelines.contains(name) {
            self.pipelines.insert(name.parse().map_err(Problem::Other)?);
        }
        if event.pipeline.as_deref() != Some(name) {
            event.pipeline = Some(name.to_owned().into());
        }
        event.encode(&mut self.lines);
        Ok(())
    }

    /// The events as JSON lines, fit to be stored.
    pub fn lines(&self) -> &[u8] {
        &self.lines
    }

    pub fn events(&self) -> u64 {
        self.events
    }
}
