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
            Dialect::MariaDb => {
                "@@global.server_id AS server, @@gtid_binlog_pos AS executed, \
                concat(@@gtid_binlog_state, ',', @@gtid_slave_pos) AS by_writer"
            }
        };
        let status = match dialect {
            Dialect::MySql { version } if version >= (8, 2, 0) => "SHOW BINARY LOG STATUS",
            _ => "SHOW MASTER STATUS",
        };
        let own = self.session.rows(&format!("SELECT {variables}, @@read_only AS is_read_only")).await?;
        let own = own.into_iter().next().unwrap_or_default();
        let position = |row: &Row| BinlogPosition::in_file(row.text("file"), row.number("position")?);
        let binlog = self.session.rows(status).await?.into_iter().next().unwrap_or_default();
        let executed = own.parsed("executed", GtidSet::parse)?;
        Ok(Head {
            position: position(&binlog),
            binlog_name: binlog.text("file").to_owned(),
            by_writer: match dialect {
                Dialect::MySql { .. } => executed.clone(),
                Dialect::MariaDb => own.parsed("by_writer", GtidSet::parse_by_server)?,
            },
            executed,
            server: own.text("server").to_owned(),
            is_read_only: !matches!(own.text("is_read_only"), "0" | "OFF"),
        })
    }
}
