//! A file that turns up under a new name still belongs to the log that was reading it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::chain::FileRelation;
use super::reader::Reader;
use super::{Tailer, rotation};

/// The logs that a file may belong to, by the inodes that they have read and by their paths without endings.
#[derive(Default)]
struct Owners {
    by_inode: HashMap<u64, Vec<PathBuf>>,
    by_stem: HashMap<PathBuf, Vec<PathBuf>>,
}

impl Tailer {
    /// `switched` are the logs that stand at the start of another file.
    pub(super) fn merge_renamed(&mut self, switched: &[PathBuf]) {
        if switched.is_empty() {
            return;
        }
        let mut owners = Owners::default();
        for (live, log) in &self.logs {
            log.chain.inodes().for_each(|inode| owners.by_inode.entry(inode).or_default().push(live.clone()));
            owners.by_stem.entry(live.with_extension("")).or_default().push(live.clone());
        }
        switched.iter().for_each(|path| self.merge_if_renamed(path, &owners));
    }

    fn merge_if_renamed(&mut self, path: &Path, owners: &Owners) {
        let Some(mut log) = self.logs.remove(path) else { return };
        let mut owner = None;
        let mut length = None;
        if let Some(file) = log.chain.fresh_file() {
            length = file.metadata().ok().map(|metadata| metadata.len());
            let was_copy = log.copied.take().is_some_and(|copied| Some(copied) == length);
            owner = self.owner_of(file, was_copy, owners).map(|(live, relation)| (live, relation, file.path == path));
            if let Err(error) = file.rewind() {
                self.news.bad_files.warn(|| format!("cannot read {}: {error}", path.display()));
            }
        }
        match owner {
            Some((_, FileRelation::Copy, _)) => log.put_off(length),
            // Its whole folder was moved.
            Some((live, ..)) if live.parent() != path.parent() && !live.exists() => {
                log = self.logs.remove(live).unwrap_or(log)
            }
            Some((live, _, true)) => {
                if let Some(owner) = self.logs.get_mut(live) {
                    owner.chain.absorb(log.chain, path);
                    owner.has_changed = true;
                }
                return;
            }
            Some((.., false)) => log.chain.skip_fresh_file(),
            None => {}
        }
        self.logs.insert(path.to_owned(), log);
    }

    fn owner_of<'o>(
        &mut self,
        file: &mut Reader,
        was_copy: bool,
        owners: &'o Owners,
    ) -> Option<(&'o Path, FileRelation)> {
        let namesakes: Vec<_> = rotation::namesakes(&file.path).filter_map(|stem| owners.by_stem.get(&stem)).collect();
        let by_inode = owners.by_inode.get(&file.inode).into_iter().flatten().map(|live| (live, false));
        let by_name = namesakes.into_iter().flatten().map(|live| (live, true));
        by_inode.chain(by_name).find_map(|(live, named_alike)| {
            let relation =
                self.logs.get(live)?.chain.relation(live, &mut self.listings, file, named_alike, was_copy)?;
            Some((live.as_path(), relation))
        })
    }
}
