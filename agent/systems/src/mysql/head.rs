//! Asks a server how far it has written.

use super::sample::{BinlogPosition, GtidSet, Head, Row};
use super::session::{Dialect, Session};
use super::uri::MySqlUri;

pub struct HeadReader {
    pub(super) session: Session,
}

impl HeadReader {
    pub fn new(uri: MySqlUri) -> HeadReader {
        HeadReader { session: Session::new(uri) }
    }

    /// It waits for as long as the server likes, so the caller must set a deadline.
    pub async fn read(&mut self) -> anyhow::Result<Head> {
        let dialect = self.session.dialect().await?;
        let variables = match dialect {
            Dialect::MySql { .. } => "@@server_uuid AS server, @@global.gtid_executed AS executed",
            Dialect::MariaDb => "@@global.server_id AS server, @@gtid_binlog_pos AS executed",
        };
        let status = match dialect {
            Dialect::MySql { version } if version >= (8, 2, 0) => "SHOW BINARY LOG STATUS",
            _ => "SHOW MASTER STATUS",
        };
        let own = self.session.rows(&format!("SELECT {variables}, @@read_only AS is_read_only")).await?;
        let own = own.into_iter().next().unwrap_or_default();
        let position = |row: &Row| BinlogPosition::in_file(row.text("file"), row.number("position")?);
        Ok(Head {
            position: self.session.rows(status).await?.first().and_then(position),
            executed: own.parsed("executed", GtidSet::parse)?,
            server: own.text("server").to_owned(),
            is_read_only: !matches!(own.text("is_read_only"), "0" | "OFF"),
        })
    }
}
