//! The servers that the drills of one wave share. Each is started when a drill first needs it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::drill::{Drill, Writes};
use crate::support::broker::Broker;
use crate::support::connect::ConnectWorker;
use crate::support::mongo::Mongo;
use crate::support::mysql::{Flavor, MySql};

#[derive(Default)]
pub struct Shared {
    folder: PathBuf,
    kafka: OnceLock<(Broker, ConnectWorker)>,
    /// By flavor, and then by whether it is quiet. All databases of a server share its binlog.
    mysql: [[OnceLock<MySql>; 2]; 2],
    mongo: OnceLock<Arc<Mongo>>,
}

impl Shared {
    /// The worker logs to `output.log` in the folder.
    pub fn new(folder: &Path) -> Shared {
        Shared { folder: folder.to_owned(), ..Shared::default() }
    }

    pub fn kafka(&self) -> &(Broker, ConnectWorker) {
        self.kafka.get_or_init(|| {
            let broker = Broker::start(&["log.retention.check.interval.ms=2000", "log.initial.task.delay.ms=0"]);
            // The JDBC sink takes its columns from the schema.
            let worker = ConnectWorker::start(&self.folder, &broker, &["value.converter.schemas.enable=true"]);
            (broker, worker)
        })
    }

    pub fn mysql(&self, flavor: Flavor, drill: &Drill) -> &MySql {
        let is_quiet = drill.writes == Writes::Nothing;
        self.mysql[flavor as usize][usize::from(is_quiet)].get_or_init(|| MySql::start(flavor, &[]))
    }

    pub fn mongo(&self) -> &Arc<Mongo> {
        self.mongo.get_or_init(|| Arc::new(Mongo::start(&[])))
    }
}
