//! What a query may do. SQLite asks before each action.

use rusqlite::hooks::{AuthAction, Authorization};

use super::{Failure, FailureKind};

#[derive(Default)]
pub(super) struct QueryGuard {
    /// The statements are ours.
    pub trusted: bool,
    /// What the statement that is being prepared does, if it is not a query.
    pub command: Option<&'static str>,
    /// Why it was stopped.
    pub breach: Option<Failure>,
}

impl QueryGuard {
    pub fn authorize(&mut self, action: AuthAction<'_>) -> Authorization {
        match action {
            _ if self.trusted => {}
            AuthAction::Select | AuthAction::Recursive | AuthAction::Read { .. } => {}
            AuthAction::Function { function_name } if !matches!(function_name, "load_extension" | "fts3_tokenizer") => {
            }
            AuthAction::CreateView { .. } | AuthAction::CreateTempView { .. } => self.command = Some("CREATE VIEW"),
            AuthAction::DropView { .. } | AuthAction::DropTempView { .. } => self.command = Some("DROP VIEW"),
            AuthAction::Delete { .. } if self.command == Some("DROP VIEW") => {}
            // This is how SQLite stores a view. It lets no statement write there directly.
            AuthAction::Insert { table_name }
            | AuthAction::Update { table_name, .. }
            | AuthAction::Delete { table_name }
                if matches!(table_name, "sqlite_master" | "sqlite_temp_master") => {}
            _ => {
                let cause = "only SELECT, CREATE VIEW and DROP VIEW are allowed";
                self.breach = Some(Failure(FailureKind::Forbidden, cause.to_owned()));
                return Authorization::Deny;
            }
        }
        Authorization::Allow
    }
}
