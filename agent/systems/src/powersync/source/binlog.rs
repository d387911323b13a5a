//! A MySQL source. PowerSync commits each of its transactions, whichever tables that writes to, so all of them count.

use anyhow::ensure;

use super::another_source;
use crate::mysql::HeadReader;
use crate::powersync::sample::{BinlogSample, Lsn, StorageSample};

pub async fn read(source: &mut HeadReader, storage: &StorageSample) -> anyhow::Result<BinlogSample> {
    let (head, rules) = (source.read().await?, &storage.rules);
    // PowerSync reads only transactions that began on this very server, and its checkpoint is the number of one.
    let last = head.executed.last_of(&head.server);
    let is_ours = |lsn| rules.server.as_ref() == Some(&head.server) && matches!(lsn, Lsn::Other(at) if at <= last);
    ensure!(rules.checkpoint.is_none_or(is_ours), another_source());
    Ok(BinlogSample { head: last })
}
