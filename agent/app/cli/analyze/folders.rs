//! Paths that are not logs, but saved copies of a polled system. Each is polled once.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use lagline_core::PipelineId;
use lagline_systems::polling::StateOwner;
use lagline_systems::util::terminal::{plain, plain_path};
use lagline_systems::{PolledConfigs, PolledStates};

pub fn is_folder(path: &Path) -> bool {
    let is_url = path.to_str().is_some_and(|path| path.contains("://") || path.starts_with("file:/"));
    path.is_dir() || is_url && !path.exists()
}

pub async fn read_all(
    folders: &[PathBuf],
    configs: &PolledConfigs,
    name: Option<&PipelineId>,
    owner: &mut dyn StateOwner<PolledStates>,
) -> anyhow::Result<()> {
    let mut taken = BTreeSet::new();
    for folder in folders {
        let read = async {
            let mut poller = configs.open_saved(folder, name)?;
            let key = &poller.schedule.key;
            ensure!(
                taken.insert(key.clone()),
                "another folder is named {} too: analyze them one at a time",
                plain(key)
            );
            poller.read_saved(owner).await
        };
        read.await.with_context(|| plain_path(folder))?;
    }
    Ok(())
}
