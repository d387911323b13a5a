//! A client's views. The agent keeps only their text, and a query's process creates again those that it may read.

use serde::{Deserialize, Serialize};

use super::{Failure, FailureKind};

const MAX_VIEWS: usize = 100;
const MAX_VIEW_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SqlView {
    /// In lower case.
    pub name: String,
    /// The statement that creates it.
    pub definition: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ViewChange {
    Created(SqlView),
    Dropped(SqlView),
}

#[derive(Clone, Default)]
pub struct SqlViews(Vec<SqlView>);

/// Whether SQL in lower case may refer to `name`. It errs towards yes. SQLite's authorizer would say more exactly, but
/// is not told of a table that is only joined by `USING`.
pub(super) fn may_name(sql: &str, name: &str) -> bool {
    let ends_word = |(at, _)| !sql[at + name.len()..].starts_with(|next: char| next.is_ascii_alphanumeric());
    // A quote in a name may be written doubled, and SQLite's own tables list everything.
    name.contains(['"', '\'', '`', '[']) || sql.contains("sqlite_") || sql.match_indices(name).any(ends_word)
}

impl SqlViews {
    pub(super) fn bytes(&self) -> usize {
        self.0.iter().map(SqlView::bytes).sum()
    }

    pub(super) fn change(&mut self, change: ViewChange) -> Result<(), Failure> {
        match change {
            ViewChange::Created(_) if self.0.len() >= MAX_VIEWS => {
                return Err(Failure(FailureKind::Forbidden, "a connection may have 100 views at most".to_owned()));
            }
            ViewChange::Created(view) if self.bytes() + view.bytes() > MAX_VIEW_BYTES => {
                return Err(Failure(FailureKind::Limit, "the views of a connection may be 1 MiB at most".to_owned()));
            }
            ViewChange::Created(view) => self.0.push(view),
            ViewChange::Dropped(view) => self.0.retain(|kept| *kept != view),
        }
        Ok(())
    }

    /// Those that `sql` may read, itself or through other views.
    pub(super) fn reached_by(mut self, sql: &str) -> Vec<SqlView> {
        let (mut reached, mut unread) = (Vec::new(), vec![sql.to_ascii_lowercase()]);
        while let Some(sql) = unread.pop() {
            for view in self.0.extract_if(.., |view| may_name(&sql, &view.name)) {
                unread.push(view.definition.to_ascii_lowercase());
                reached.push(view);
            }
        }
        reached
    }
}

impl SqlView {
    pub(super) fn bytes(&self) -> usize {
        self.name.len() + self.definition.len()
    }
}
