//! Finds the grants that lagline's user lacks, by trying what each allows.

use lagline_core::ErrorClass;

use super::head::HeadReader;
use super::poll::{ServerReader, WORKERS, read_channels};
use super::session::{Dialect, Session};
use crate::polling::{PollError, Survey};

const CLIENT: &str = "REPLICATION CLIENT ON *.*";

/// `servers` begins with the source.
pub async fn ask(servers: &mut [ServerReader], survey: &mut Survey) {
    let mut source: Option<(String, String)> = None;
    for (index, ServerReader { address, reader, .. }) in servers.iter_mut().enumerate() {
        let Some((user, dialect)) = user_of(&mut reader.session).await else { continue };
        let mut missing = Vec::new();
        missing.extend(is_denied(reader.read().await).then_some(for_head(dialect)));
        let for_channels = if dialect == Dialect::MariaDb { "REPLICA MONITOR ON *.*" } else { CLIENT };
        missing.extend(is_denied(read_channels(&mut reader.session).await).then_some(for_channels));
        missing.dedup();
        if dialect != Dialect::MariaDb && is_denied(reader.session.rows(WORKERS).await) {
            missing.push("SELECT (NAME, PROCESSLIST_STATE) ON performance_schema.threads");
        }
        if index == 0 {
            source = Some((user.clone(), address.clone()));
        }
        // A grant that is made on a replica is a transaction which its source lacks.
        let place = match source.as_ref().filter(|(same, _)| *same == user) {
            Some((_, source)) => format!("on the source {source}, from which it reaches the replicas"),
            None => format!("on {address}, after `SET sql_log_bin = 0`"),
        };
        let statements = missing.iter().map(|right| format!("GRANT {right} TO {user};")).collect();
        survey.needs(format!("its user cannot see all of the state of replication on {address}"), place, statements);
    }
}

impl HeadReader {
    pub async fn ask_rights(&mut self, survey: &mut Survey) {
        let Some((user, dialect)) = user_of(&mut self.session).await else { return };
        if is_denied(self.read().await) {
            let statements = vec![format!("GRANT {} TO {user};", for_head(dialect))];
            survey.needs(
                "its user cannot see where the binlog ends",
                format!("on {}", self.session.address()),
                statements,
            );
        }
    }
}

/// What `CURRENT_USER()` gives, quoted in the way that every `sql_mode` takes.
pub fn account(current_user: &str) -> String {
    let (user, host) = current_user.rsplit_once('@').unwrap_or((current_user, "%"));
    format!("`{}`@`{}`", user.replace('`', "``"), host.replace('`', "``"))
}

/// `None` unless the poll got in.
async fn user_of(session: &mut Session) -> Option<(String, Dialect)> {
    if !session.is_open() {
        return None;
    }
    let row = session.rows("SELECT CURRENT_USER() AS account").await.ok()?.pop()?;
    Some((account(row.text("account")), session.dialect().await.ok()?))
}

fn for_head(dialect: Dialect) -> &'static str {
    if dialect == Dialect::MariaDb { "BINLOG MONITOR ON *.*" } else { CLIENT }
}

fn is_denied<T>(outcome: anyhow::Result<T>) -> bool {
    outcome.is_err_and(|error| PollError::of(&error).class == ErrorClass::Denied)
}
