//! Notices when the config, or a file that it names, has changed. Contents are compared, because Kubernetes updates a
//! mounted ConfigMap by swapping a link.

use std::path::PathBuf;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_secs(1);
/// A file that is being saved can be seen empty or half written, so it must read the same twice.
const SETTLE: Duration = Duration::from_millis(200);

/// Each file, with the hash of its text if it could be read. The config file is first.
pub struct Watch(Vec<(PathBuf, Option<u64>)>);

fn seen(path: PathBuf) -> (PathBuf, Option<u64>) {
    // A pipe, as from process substitution, can be read only once.
    let text = path.is_file().then(|| lagline_systems::util::text_file::read(&path).ok()).flatten();
    (path, text.map(|text| lagline_systems::util::codec::hash(text.as_bytes())))
}

impl Watch {
    pub fn new(config: Option<PathBuf>) -> Watch {
        Watch(config.into_iter().map(seen).collect())
    }

    /// Watches these besides the config file.
    pub fn also(&mut self, files: Vec<PathBuf>) {
        self.0.truncate(1);
        self.0.extend(files.into_iter().map(seen));
    }

    fn look(&self) -> Vec<(PathBuf, Option<u64>)> {
        self.0.iter().map(|(path, _)| seen(path.clone())).collect()
    }

    /// Takes the files as they are now for known.
    pub fn accept(&mut self) {
        self.0 = self.look();
    }

    pub async fn changed(&mut self) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            let first = self.look();
            if first != self.0 {
                tokio::time::sleep(SETTLE).await;
                if self.look() == first {
                    return self.0 = first;
                }
            }
        }
    }
}
