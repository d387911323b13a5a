//! Selects a bounded number of rows, and reads their columns.

use std::str::FromStr;

use anyhow::ensure;
use tokio_postgres::SimpleQueryRow;
use tokio_postgres::error::SqlState;

use crate::net::postgres::Session;

const MAX_ROWS: usize = 200_000;

pub async fn select(session: &Session, query: &str) -> anyhow::Result<Vec<SimpleQueryRow>> {
    let rows = session.rows(&format!("{query} LIMIT {}", MAX_ROWS + 1)).await?;
    ensure!(rows.len() <= MAX_ROWS, "a relation has more than 200,000 rows");
    Ok(rows)
}

/// These schemas are declared unstable, so a relation or a column that only adds detail may be missing.
pub async fn select_if_there(session: &Session, query: &str) -> anyhow::Result<Vec<SimpleQueryRow>> {
    let is_missing = |error: &anyhow::Error| {
        let cause = error.downcast_ref::<tokio_postgres::Error>().and_then(tokio_postgres::Error::as_db_error);
        cause.is_some_and(|cause| {
            [SqlState::UNDEFINED_TABLE, SqlState::UNDEFINED_COLUMN].contains(cause.code())
                || cause.message().starts_with("unknown catalog item")
        })
    };
    select(session, query).await.or_else(|error| if is_missing(&error) { Ok(Vec::new()) } else { Err(error) })
}

pub fn text(row: &SimpleQueryRow, column: usize) -> Option<&str> {
    row.try_get(column).ok()?
}

pub fn number<T: FromStr>(row: &SimpleQueryRow, column: usize) -> Option<T> {
    text(row, column)?.parse().ok()
}
