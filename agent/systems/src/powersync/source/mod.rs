//! Asks the source what it holds beyond PowerSync's checkpoint.

mod binlog;
mod changes;
mod clock;
mod oplog;
mod origin;
mod wal;

use lagline_core::ErrorClass;

use self::oplog::OplogReader;
use self::wal::WalReader;
use super::config::Server;
use super::sample::{SourceSample, StorageSample};
use crate::mysql::HeadReader;
use crate::polling::PollError;

pub enum SourceReader {
    Oplog(Box<OplogReader>),
    Wal(Box<WalReader>),
    Binlog(Box<HeadReader>),
}

impl SourceReader {
    pub fn new(server: Server) -> SourceReader {
        match server {
            Server::Mongo(client) => SourceReader::Oplog(OplogReader::new(*client).into()),
            Server::Postgres(dsn) => SourceReader::Wal(WalReader::new(*dsn).into()),
            Server::MySql(uri) => SourceReader::Binlog(HeadReader::new(*uri).into()),
        }
    }

    /// The storage must have been read first, so that its checkpoint cannot be ahead of the source's head.
    pub async fn read(&mut self, storage: &StorageSample) -> anyhow::Result<SourceSample> {
        Ok(match self {
            SourceReader::Oplog(oplog) => {
                SourceSample::Oplog(oplog.read(storage).await.map_err(super::mongo::explain)?)
            }
            SourceReader::Wal(wal) => SourceSample::Wal(wal.read(storage).await?),
            SourceReader::Binlog(source) => SourceSample::Binlog(binlog::read(source, storage).await?),
        })
    }
}

/// Such a source would look caught up.
fn another_source() -> PollError {
    let message = "the checkpoint is not one of its positions, so it is not the source that PowerSync read";
    PollError::new(ErrorClass::Config, message)
}
