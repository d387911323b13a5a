//! `lagline query`.

use std::io::Read;

use anyhow::Context;
use lagline_core::words::counted;
use lagline_systems::util::terminal::plain;
use serde_json::Value;

use super::{AgentFlag, print};
use crate::export::text;
use crate::sql::{MAX_QUERY_BYTES, QueryAnswer};

#[derive(clap::Args)]
pub struct Query {
    #[command(flatten)]
    agent: AgentFlag,
    /// Print the columns and rows as JSON
    #[arg(long)]
    json: bool,
    /// SQLite's SQL, such as "SELECT pipeline, status, lag_seconds FROM pipelines". - is standard input
    #[arg(value_name = "SQL", allow_hyphen_values = true)]
    sql: String,
}

impl Query {
    pub async fn execute(self) -> anyhow::Result<()> {
        let mut sql = self.sql.into_bytes();
        if sql == b"-" {
            sql.clear();
            std::io::stdin().take(MAX_QUERY_BYTES as u64 + 1).read_to_end(&mut sql)?;
        }
        let body = self.agent.client()?.query(sql).await?;
        let answer: QueryAnswer = serde_json::from_str(&body).context("the answer is not lagline's")?;
        Ok(print(&if self.json { body } else { table(answer) })?)
    }
}

fn table(QueryAnswer { command, columns, rows }: QueryAnswer) -> String {
    if let Some(command) = command {
        return format!("{}\n", plain(&command));
    }
    let heading = |(column, name): (usize, &String)| {
        (plain(name).into_owned(), rows.iter().any(|row| row.get(column).is_some_and(Value::is_number)))
    };
    let cell = |cell: &Value| match cell {
        Value::Null => "null".to_owned(),
        Value::String(text) => plain(text).into_owned(),
        other => other.to_string(),
    };
    let headings: Vec<(String, bool)> = columns.iter().enumerate().map(heading).collect();
    let lines = text::aligned(&headings, rows.iter().map(|row| row.iter().map(cell).collect()).collect());
    format!("{}\n({})\n", lines.join("\n"), counted(rows.len() as u64, "row"))
}
