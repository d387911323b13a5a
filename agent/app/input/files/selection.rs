//! Which files an input asks for.

use std::io;
use std::path::{Path, PathBuf};

use lagline_core::Naming;
use lagline_systems::util::scalar::Glob;

use super::folders::folder_of;
use super::rotation;
use crate::config::FileInput;
use crate::input::Discovery;

/// The files that one glob matches, and how to name what is in them.
pub struct Selection {
    /// The input whose lines and health they count towards.
    pub input: String,
    pub glob: Glob,
    pub naming: Naming,
}

impl Selection {
    pub fn of_files(inputs: &[FileInput]) -> Vec<Selection> {
        let select = |input: &FileInput, glob: &Glob| Selection {
            input: glob.to_string(),
            glob: glob.clone(),
            naming: Naming { format: *input.format, pipeline: input.pipeline.as_deref().cloned(), ..Naming::default() },
        };
        inputs.iter().flat_map(|input| input.paths.iter().map(|glob| select(input, glob))).collect()
    }

    pub(super) fn skipped(&self, name: &str, reason: &str) -> Discovery {
        let namespace = self.naming.namespace.clone();
        Discovery {
            kind: "file".to_owned(),
            name: name.to_owned(),
            namespace,
            reason: reason.to_owned(),
            ..Discovery::default()
        }
    }

    /// The folders whose entries decide what it matches.
    pub(super) fn folders(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        let mut pattern = folder_of(Path::new(self.glob.as_str()));
        while pattern.to_string_lossy().contains(Glob::WILDCARDS) {
            folders.extend(glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten());
            pattern = folder_of(pattern);
        }
        folders.push(pattern.to_owned());
        folders
    }

    /// The live files that it matches. A rotated file stands for its log, if any of `all` would match that too.
    pub fn matches(&self, all: &[Selection]) -> Vec<io::Result<PathBuf>> {
        let live = |path: PathBuf| {
            let base = rotation::split(&path).0;
            if base != path && all.iter().any(|selection| selection.glob.matches_path(&base)) { base } else { path }
        };
        if self.glob.is_literal() {
            return vec![Ok(live(self.glob.as_str().into()))];
        }
        let is_unfinished = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "tmp");
        let found = glob::glob(self.glob.as_str()).into_iter().flatten();
        found
            .filter(|path| !path.as_ref().is_ok_and(is_unfinished))
            .map(|path| path.map(live).map_err(|error| io::Error::new(error.error().kind(), error)))
            .collect()
    }
}
