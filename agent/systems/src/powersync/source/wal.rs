//! A Postgres source: the slot that the sync rules name, and whether the watched tables have been written to.

use std::time::SystemTime;

use anyhow::ensure;

use super::{another_source, clock};
use crate::net::postgres::Dsn;
use crate::postgres::{SlotReader, SlotSample, SlotState, SlotView};
use crate::powersync::sample::{Lsn, StorageSample, WalSample, WatchedTable};

/// Any role may read these statistics. A partitioned table's rows are counted in its partitions.
const WATCHED_WRITES: &str = "
    SELECT (sum(pg_stat_get_tuples_inserted(part) + pg_stat_get_tuples_updated(part) + pg_stat_get_tuples_deleted(part))
        FILTER (WHERE current_setting('track_counts')::bool))::text
    FROM unnest($1::text[], $2::text[]) AS watched (schema_name, table_name)
    JOIN pg_namespace n ON n.nspname = schema_name
    JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = table_name,
    LATERAL (SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid)) AS parts (part)";

pub struct WalReader {
    slots: SlotReader,
}

impl WalReader {
    pub fn new(dsn: Dsn) -> WalReader {
        WalReader { slots: SlotReader::new(dsn) }
    }

    pub async fn read(&mut self, storage: &StorageSample) -> anyhow::Result<WalSample> {
        // Before the head, so that the head is past every write that they count.
        let watched_writes = self.watched_writes(storage.tables.as_deref().unwrap_or_default()).await?;
        // A wildcard's new table is not among them until PowerSync has reached it.
        let may_have_wildcard = storage.patterns.as_ref().is_none_or(|patterns| !patterns.wildcards.is_empty());
        let watched_writes = watched_writes.filter(|_| !may_have_wildcard);
        let asked = SystemTime::now();
        let clock = self.slots.ask("SELECT extract(epoch FROM clock_timestamp())::text", &[]).await?;
        let clock_offset = clock.and_then(|theirs| clock::offset(theirs.parse().ok()?, asked));
        let listing = self.slots.read().await?;
        let head = listing.server.head;
        let rules = &storage.rules;
        ensure!(rules.checkpoint.is_none_or(|lsn| matches!(lsn, Lsn::Postgres(at) if at <= head)), another_source());
        let found = listing.slots.into_iter().find(|slot| Some(&slot.name) == rules.slot.as_ref());
        let missing = |name| SlotSample { name, state: SlotState::Missing, ..SlotSample::default() };
        let slot = found.or_else(|| rules.checkpoint.and(rules.slot.clone()).map(missing));
        Ok(WalSample {
            head,
            confirmed: slot.as_ref().and_then(|slot| slot.confirmed),
            watched_writes,
            slot: slot.map(|slot| SlotView::of(&slot, &listing.server)),
            keeping: listing.keeping,
            clock_offset,
        })
    }

    pub fn dsn(&self) -> &Dsn {
        self.slots.dsn()
    }

    async fn watched_writes(&mut self, tables: &[WatchedTable]) -> anyhow::Result<Option<u64>> {
        let (schemas, names): (Vec<&str>, Vec<&str>) =
            tables.iter().map(|table| (table.schema_name.as_str(), table.table_name.as_str())).unzip();
        let sum = self.slots.ask(WATCHED_WRITES, &[schemas, names]).await?;
        Ok(sum.and_then(|sum| sum.parse().ok()))
    }
}
