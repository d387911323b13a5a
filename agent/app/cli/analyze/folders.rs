//! Paths that are not logs: a Hudi table or a Bytewax recovery folder, each polled once.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{bail, ensure};
use lagline_core::PipelineId;

use crate::config::{BytewaxInput, HudiInput, Inputs};
use crate::input::polling::{Observer, Outlet, Watched};
use crate::input::{bytewax, hudi};
use crate::util::scalar::Parsed;

fn is_url(path: &Path) -> bool {
    path.to_str().is_some_and(|path| path.contains("://"))
}

pub fn is_folder(path: &Path) -> bool {
    path.is_dir() || is_url(path) && !path.exists()
}

pub async fn read(
    folder: &Path,
    inputs: &Inputs,
    pipeline: &Option<Parsed<PipelineId>>,
    taken: &mut BTreeSet<PipelineId>,
    observer: &mut dyn Observer,
) -> anyhow::Result<()> {
    let is_this = |path: &Path| {
        path == folder || path.canonicalize().is_ok_and(|path| folder.canonicalize().is_ok_and(|it| it == path))
    };
    let mut poller: Box<dyn Watched> = if is_url(folder)
        || folder.ends_with(".hoodie")
        || folder.join(".hoodie").is_dir()
    {
        let input = inputs.hudi.iter().find(|input| is_this(input.path.as_ref())).cloned().unwrap_or_default();
        let (path, pipeline) = (folder.to_string_lossy().into_owned(), pipeline.clone().or(input.pipeline.clone()));
        Box::new(hudi::Poller::new(&HudiInput { path, pipeline, ..input })?)
    } else if bytewax::is_recovery_folder(folder) {
        let input = inputs.bytewax.iter().find(|input| is_this(&input.path)).cloned().unwrap_or_default();
        let (path, pipeline) = (folder.to_owned(), pipeline.clone().or(input.pipeline.clone()));
        Box::new(bytewax::Poller::new(&BytewaxInput { path, pipeline, metrics: Vec::new(), ..input })?)
    } else {
        bail!(
            "this folder is neither a Hudi table, with a .hoodie, nor a Bytewax recovery folder, with a part-N.sqlite3; to read logs, name the files"
        );
    };
    let name = &poller.plan().pipeline;
    ensure!(
        taken.insert(name.clone()),
        "another folder is named {} too: analyze them one at a time",
        crate::util::terminal::plain(name.as_str())
    );
    poller.poll(&mut Outlet { observer, valid_for: None }).await
}
