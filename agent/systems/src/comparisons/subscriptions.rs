//! A PostgreSQL destination's subscriptions to the source: which rows they are meant to carry, and how far they have.

use std::collections::{BTreeMap, BTreeSet};

use super::server::{Refusal, Server};
use crate::tables::{Dialect, Position, TableName, Texts};

/// It names only what every role may read.
const SUBSCRIBED: &str = "
    SELECT nspname, relname, s.subname, subslotname, to_json(subpublications)::text,
        max(received_lsn - '0/0'), bool_and(srsubstate = 'r'),
        bool_and(srrelid = c.oid) OR count(*) = (SELECT count(*) FROM pg_partition_tree(c.oid) WHERE isleaf)
    FROM pg_subscription_rel JOIN pg_stat_subscription w ON w.subid = srsubid AND w.relid IS NULL
    JOIN pg_subscription s ON s.subname = w.subname
        AND subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())
    JOIN pg_class c ON c.oid = coalesce(pg_partition_root(srrelid), srrelid) JOIN pg_namespace n ON n.oid = relnamespace
    GROUP BY 1, 2, 3, 4, 5, c.oid";

const SLOTS: &str =
    "SELECT slot_name, confirmed_flush_lsn - '0/0' FROM pg_replication_slots WHERE database = current_database()";

/// Older releases have neither row filters nor lists of columns.
const PUBLISHED: &str = "
    SELECT nspname, root.relname, root.oid = own.oid, to_jsonb(p) ->> 'rowfilter', to_jsonb(p) ->> 'attnames',
        pubupdate, pubdelete AND pubtruncate, CASE WHEN root.oid <> own.oid THEN count(*) OVER (PARTITION BY pubname, root.oid)
            < (SELECT count(*) FROM pg_partition_tree(root.oid) WHERE isleaf) END
    FROM pg_publication_tables p JOIN pg_publication USING (pubname)
    JOIN pg_class own ON own.relname = tablename
        AND own.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = schemaname)
    JOIN pg_class root ON root.oid = coalesce(pg_partition_root(own.oid), own.oid)
    JOIN pg_namespace n ON n.oid = root.relnamespace";

/// By the destination's tables.
#[derive(Default)]
pub struct Subscriptions(BTreeMap<TableName, Vec<Subscription>>);

pub struct Subscription {
    pub name: String,
    publications: Vec<String>,
    is_of_source: bool,
    /// It has applied all of the source's WAL before this.
    pub applied: u64,
    pub is_copied: bool,
    pub has_all_partitions: bool,
}

/// What the publications send of one table.
#[derive(Clone, Debug, Default)]
pub struct Published {
    /// A row is sent if it meets any of them. An empty one admits all rows.
    filters: Vec<String>,
    columns: BTreeSet<String>,
    sends_updates: bool,
    sends_deletes: bool,
    pub filters_partitions: bool,
    pub lacks_partitions: bool,
}

impl Subscriptions {
    pub async fn read(source: &Server, destination: &Server) -> Result<Subscriptions, Refusal> {
        if [source, destination].iter().any(|server| !matches!(server.dialect(), Ok(Dialect::Postgres))) {
            return Ok(Subscriptions::default());
        }
        let rows: Vec<Texts<8>> = destination.texts(SUBSCRIBED).await?;
        if rows.is_empty() {
            return Ok(Subscriptions::default());
        }
        let slots: BTreeMap<String, String> = source.texts(SLOTS).await?.into_iter().map(<(_, _)>::from).collect();
        let Some(Position::Wal(head, _)) = source.call(&(), |store, ()| store.head()).await?.position else {
            return Ok(Subscriptions::default());
        };
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for [schema, table, name, slot, publications, received, is_copied, is_whole] in rows {
            let (confirmed, received) = (slots.get(&slot), received.parse().unwrap_or(0));
            all.entry(TableName { schema, name: table }).or_default().push(Subscription {
                name,
                publications: serde_json::from_str(&publications).unwrap_or_default(),
                // A slot of the same name may feed another subscriber, so both ends must agree on the position.
                is_of_source: confirmed.is_some() && received <= head,
                applied: confirmed.and_then(|lsn| lsn.parse().ok()).unwrap_or(0).min(received),
                is_copied: is_copied == "t",
                has_all_partitions: is_whole == "t",
            });
        }
        Ok(Subscriptions(all))
    }

    /// Those to the source that feed a table, and whether one to another server does too.
    pub fn feeding(&self, table: &TableName) -> (Vec<&Subscription>, bool) {
        let all = self.0.get(table).map_or(&[][..], Vec::as_slice);
        (all.iter().filter(|it| it.is_of_source).collect(), all.iter().any(|it| !it.is_of_source))
    }

    /// Whether the changes of two tables arrive in one order, as far as subscriptions tell.
    pub fn are_in_order(&self, one: &TableName, other: &TableName) -> bool {
        let names = |table| self.feeding(table).0.into_iter().map(|it| &it.name).collect::<Vec<_>>();
        names(one) == names(other)
    }

    /// By the source's tables. `None` if nothing subscribes to the source.
    pub async fn published(&self, source: &Server) -> Result<Option<BTreeMap<TableName, Published>>, Refusal> {
        let own = self.0.values().flatten().filter(|it| it.is_of_source);
        let names: BTreeSet<String> =
            own.flat_map(|it| &it.publications).map(|it| Dialect::Postgres.text(it)).collect();
        if names.is_empty() {
            return Ok(None);
        }
        let query = format!("{PUBLISHED} WHERE pubname IN ({})", Vec::from_iter(names).join(", "));
        let mut all = BTreeMap::<_, Published>::new();
        for [schema, name, is_whole, filter, columns, sends_updates, sends_deletes, is_partial] in
            source.texts(&query).await?
        {
            let published = all.entry(TableName { schema, name }).or_default();
            published.filters_partitions |= is_whole != "t" && !filter.is_empty();
            published.columns.extend(serde_json::from_str::<Vec<String>>(&columns).unwrap_or_default());
            published.filters.push(filter);
            published.sends_updates |= sends_updates == "t";
            published.sends_deletes |= sends_deletes == "t";
            published.lacks_partitions |= is_partial == "t";
        }
        Ok(Some(all))
    }
}

impl Published {
    pub fn filter(&self) -> Option<String> {
        let is_filtered =
            !self.filters.is_empty() && !self.filters.contains(&String::new()) && !self.filters_partitions;
        is_filtered.then(|| format!("({})", self.filters.join(") OR (")))
    }

    pub fn keeps_deleted(&self) -> bool {
        !self.filters.is_empty() && !self.sends_deletes
    }

    pub fn lacks_updates(&self) -> bool {
        !self.filters.is_empty() && !self.sends_updates
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.columns.is_empty() || self.columns.contains(name)
    }
}
