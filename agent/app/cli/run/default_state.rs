//! Where `run` keeps its state when nothing says where.

use std::env;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Context;
use lagline_systems::util::codec::hash;
use rustix::fs::{Access, access};

use crate::store::{self, InUse};

/// An agent that has just been told to stop may still be writing its last snapshot.
const HANDOVER: Duration = Duration::from_secs(5);

/// `arguments` are those of the command line that say what is watched. It fails if the folder cannot be used.
pub async fn usable_folder(config: Option<&Path>, arguments: &[String]) -> anyhow::Result<PathBuf> {
    let (folder, began) = (folder(config, arguments)?, Instant::now());
    loop {
        match store::lock(&folder) {
            Err(error) if error.is::<InUse>() && began.elapsed() < HANDOVER => {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            locked => return locked.and_then(|_| check_files(&folder)).map(|()| folder),
        }
    }
}

/// Another user may have left them, as after a run with sudo.
fn check_files(folder: &Path) -> anyhow::Result<()> {
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_file() {
            access(&path, Access::READ_OK | Access::WRITE_OK)
                .with_context(|| format!("cannot write to {}", path.display()))?;
        }
    }
    Ok(())
}

fn folder(config: Option<&Path>, arguments: &[String]) -> anyhow::Result<PathBuf> {
    // systemd lists all of a service's folders there.
    let first_of = |name: &str| env::split_paths(&env::var_os(name)?).find(|path| path.is_absolute());
    if let Some(folder) = first_of("STATE_DIRECTORY") {
        return Ok(folder);
    }
    let home = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let home = home.or_else(|| Some(env::home_dir()?.join(".local/state"))).context("this user has no home")?;
    // Links are not followed, since a config that is replaced through one is still the same config.
    let config = config.map(std::path::absolute).transpose()?.unwrap_or_default();
    let identity = format!("{}\0{}", config.display(), arguments.join("\0"));
    let name = config.file_stem().map_or("run".into(), |stem| stem.to_string_lossy());
    Ok(home.join("lagline").join(format!("{name}-{:016x}", hash(identity.as_bytes()))))
}
