//! One connection that speaks the simple query protocol. That leaves nothing prepared, so it works through a pooler,
//! and gives every type as text, so it works with a server that has types of its own.

use tokio::task::JoinSet;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, SimpleQueryMessage, SimpleQueryRow, SimpleQueryStream};

use super::dsn::Dsn;

/// Ends its connection when dropped, even one that hangs.
pub struct Session {
    client: Client,
    connection: JoinSet<Result<(), tokio_postgres::Error>>,
}

impl Session {
    pub async fn open(dsn: &Dsn) -> Result<Session, tokio_postgres::Error> {
        let (client, connection) = dsn.config.connect(dsn.tls.clone()).await?;
        Ok(Session { client, connection: JoinSet::from_iter([connection]) })
    }

    /// A connection that is only dropped leaves a complaint in the server's log.
    pub async fn close(self) {
        drop(self.client);
        self.connection.join_all().await;
    }

    pub async fn rows(&self, query: &str) -> Result<Vec<SimpleQueryRow>, tokio_postgres::Error> {
        let row = |message| if let SimpleQueryMessage::Row(row) = message { Some(row) } else { None };
        Ok(self.client.simple_query(query).await?.into_iter().filter_map(row).collect())
    }

    /// Its rows as they arrive.
    pub async fn stream(&self, query: &str) -> Result<SimpleQueryStream, tokio_postgres::Error> {
        self.client.simple_query_raw(query).await
    }

    pub fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    /// The one value of a query whose parameters are arrays of text. It leaves nothing prepared either.
    pub async fn text_with_lists(&self, query: &str, lists: &[Vec<&str>]) -> anyhow::Result<Option<String>> {
        let parameters: Vec<_> = lists.iter().map(|list| (list as &(dyn ToSql + Sync), Type::TEXT_ARRAY)).collect();
        let rows = self.client.query_typed(query, &parameters).await?;
        Ok(rows.first().map(|row| row.try_get(0)).transpose()?.flatten())
    }

    /// The first column of the first row.
    pub async fn text(&self, query: &str) -> anyhow::Result<String> {
        let text = self.rows(query).await?.first().and_then(|row| Some(row.try_get(0).ok()??.to_owned()));
        text.ok_or_else(|| anyhow::anyhow!("the answer is empty"))
    }
}
