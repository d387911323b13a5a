//! How one table is read at each end, from what both say of it.

use lagline_core::compare::{End, Field, Key, Kind, Layout, Meaning, Selection, Wanted};

use super::listing::Listed;
use super::pair::Pair;
use super::server::Server;
use crate::tables::{Column, Dialect, Shape, TableRead};
use crate::util::codec;

/// The columns by which loaders mark a row as deleted. One counts only if the source has none of its name.
const DELETE_MARKS: &[&str] = &[
    "__deleted",
    "_ab_cdc_deleted_at",
    "_fivetran_deleted",
    "_is_deleted",
    "_peerdb_is_deleted",
    "_sdc_deleted_at",
    "is_deleted",
];
const PROBE_ROWS: usize = 50;
const PROBE_TRIES: usize = 5;

pub struct Plan {
    pub source: TableRead,
    pub destination: TableRead,
    pub layout: Layout,
}

impl Plan {
    pub async fn make(pair: &Pair, table: &Listed) -> Result<Plan, String> {
        let plan = Plan::of_catalogs(pair, table).await?;
        probe(&pair.source, &plan.source).await?;
        probe(&pair.destination, &plan.destination).await?;
        Ok(plan)
    }

    /// It reads no rows.
    pub async fn of_catalogs(pair: &Pair, table: &Listed) -> Result<Plan, String> {
        table.obstacle.clone().map_or(Ok(()), Err)?;
        let [source, destination] = pair.shapes(&table.source, &table.destination).await?;
        let mut plan = Plan::of_columns(table, source, destination)?;
        let rule = &table.rule;
        table.filter(&mut plan.source, &mut plan.destination);
        if let (None, Ok(dialect)) = (&rule.destination_where, pair.destination.dialect()) {
            let is_mark =
                |it: &&Column| DELETE_MARKS.contains(&it.name.as_str()) && plan.source.shape.column(&it.name).is_none();
            let marks = plan.destination.shape.columns.iter().filter(is_mark);
            plan.destination.filters.extend(marks.map(|mark| is_unmarked(dialect, mark)));
        }
        if let Some(name) = rule.version.as_ref().filter(|name| plan.source.shape.column(name).is_none()) {
            return Err(format!("the source has no column {name}, which is named as its version"));
        }
        // The source's heirs are compared by themselves. Those that only the destination has hold this table's rows.
        let has_heirs = plan.source.shape.has_heirs;
        for read in [&mut plan.source, &mut plan.destination] {
            read.leaves_out_heirs = has_heirs && read.shape.has_heirs;
            let named = rule.version.iter().chain(&read.shape.stamp).find_map(|name| read.shape.column(name));
            read.version = read.shape.version.clone().or(named.map(|column| column.select.clone()));
        }
        plan.layout.checksum = codec::hash(format!("{:?}", (&plan.source, &plan.destination)).as_bytes());
        Ok(plan)
    }

    pub fn read(&self, end: End) -> &TableRead {
        if end == End::Source { &self.source } else { &self.destination }
    }

    /// Only the source's columns are compared, which leaves out those that a loader adds.
    fn of_columns(table: &Listed, source: Shape, destination: Shape) -> Result<Plan, String> {
        let key = if table.rule.key.is_empty() { &source.key } else { &table.rule.key };
        if key.is_empty() {
            return Err("it has no primary key; name the columns that identify a row as its `key`".to_owned());
        }
        let layout = Layout {
            is_ordered_alike: true,
            ignores_extras: destination.hides_keys || table.published.keeps_deleted(),
            ..Layout::default()
        };
        let mut plan =
            Plan { source: TableRead::of(source.clone()), destination: TableRead::of(destination.clone()), layout };
        for name in key {
            let find = |shape: &Shape, end: End| match shape.column(name) {
                None => Err(format!("the {end} has no column {name}, which is part of its key")),
                Some(Column { order: None, .. }) => {
                    Err(format!("at the {end}, {name} has a type that cannot be a key"))
                }
                Some(column) => Ok(column.clone()),
            };
            plan.add_key(find(&source, End::Source)?, find(&destination, End::Destination)?);
        }
        let is_compared = |column: &&Column| {
            let is_ignored = table.rule.ignore_columns.iter().any(|glob| glob.matches(&column.name));
            let is_key = key.iter().any(|name| source.column(name) == Some(column));
            !is_ignored
                && !is_key
                && table.published.has_column(&column.name)
                && !destination.has_only_keys
                && !table.published.lacks_updates()
        };
        for column in source.columns.iter().filter(is_compared) {
            match destination.column(&column.name) {
                Some(other) => plan.add_value(column, other),
                None => plan.layout.lacking.push(column.name.clone()),
            }
        }
        Ok(plan)
    }

    fn add_key(&mut self, source: Column, destination: Column) {
        let meaning = Meaning::of(source.kind, destination.kind).exact();
        self.layout.is_ordered_alike &= source.order == destination.order;
        for (read, column) in [(&mut self.source, source), (&mut self.destination, destination)] {
            read.key_fields.push(Field { kind: column.kind, meaning, null_as: None });
            read.key.push(column);
        }
    }

    fn add_value(&mut self, source: &Column, destination: &Column) {
        let meaning = Meaning::of(source.kind, destination.kind);
        self.layout.columns.push(source.name.clone());
        for (read, column) in [(&mut self.source, source), (&mut self.destination, destination)] {
            read.value_fields.push(Field { kind: column.kind, meaning, null_as: destination.null_as });
            read.values.push(column.select.clone());
        }
    }
}

fn is_unmarked(dialect: Dialect, mark: &Column) -> String {
    let name = dialect.name(&mark.name);
    let unset = match mark.kind {
        Kind::Bool | Kind::Integer => {
            format!(
                "{name} = {}",
                dialect.literal(&Field { kind: mark.kind, meaning: Meaning::Number, null_as: None }, b"0")
            )
        }
        Kind::Text | Kind::Char => format!("lower({name}) IN ('', '0', 'false')"),
        _ if mark.null_as.is_some() => format!("{name} = 0"),
        _ => "false".to_owned(),
    };
    format!("{name} IS NULL OR {unset}")
}

/// Finds keys by which rows could not be found. Such a row would seem to be missing, or to have been deleted.
async fn probe(server: &Server, read: &TableRead) -> Result<(), String> {
    if !read.filters.is_empty() {
        server.dialect()?;
    }
    if !read.shape.hides_keys && !finds_first_rows(server, read).await? {
        return Err(server.objection("its rows cannot be found again by their keys").into());
    }
    for column in read.key.iter().filter(|_| !read.shape.has_only_keys) {
        let is_null = column.is_nullable.then_some(format!("{} IS NULL", server.dialect()?.name(&column.name)));
        for (condition, flaw) in [(is_null, "NULL"), (column.misfit.clone(), "not of its column's type")] {
            let Some(condition) = condition else { continue };
            let query = format!("SELECT 1 FROM {}{} LIMIT 1", read.table(), read.where_clause(&[condition]));
            if !server.texts::<1>(&query).await?.is_empty() {
                return Err(server.objection(format!("a row's key is {flaw}")).into());
            }
        }
    }
    Ok(())
}

/// A row can be deleted between the two reads, but the same one hardly each time.
async fn finds_first_rows(server: &Server, read: &TableRead) -> Result<bool, String> {
    let mut elusive: Option<Vec<Key>> = None;
    for _ in 0..PROBE_TRIES {
        let first = Selection::Range { after: None, through: None, limit: PROBE_ROWS };
        let mut keys: Vec<Key> =
            server.read(read, first, Wanted::Keys).await?.rows.into_iter().map(|row| row.key).collect();
        keys.retain(|key| elusive.as_ref().is_none_or(|elusive| elusive.contains(key)));
        if !keys.is_empty() {
            let found = server.read(read, Selection::Keys(&Vec::from_iter(&keys)), Wanted::Keys).await?.rows;
            keys.retain(|key| found.iter().all(|row| row.key != *key));
        }
        if elusive.insert(keys).is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}
