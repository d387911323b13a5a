//! The tables that the text of the sync rules names. PowerSync lists one only once it has met it, which for a new one
//! is after its first change.

use std::sync::LazyLock;

use regex::Regex;

/// With more than this, any table may be watched.
const MAX_PATTERNS: usize = 1000;

/// It errs towards too many, since a comment can look like a query.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TablePatterns {
    pub names: Vec<String>,
    pub wildcards: Vec<Wildcard>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wildcard {
    pub schema: Option<String>,
    pub prefix: String,
}

impl TablePatterns {
    pub fn any() -> TablePatterns {
        TablePatterns { names: Vec::new(), wildcards: vec![Wildcard::default()] }
    }

    pub fn of_rules(yaml: &str) -> TablePatterns {
        static TABLE: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r#"(?i)\b(?:from|join)\s+(?:("[^"\n]+"|[\w$]+)\.)?("[^"\n]+"|[\w$]+%?)"#).ok());
        let Some(table) = TABLE.as_ref() else { return TablePatterns::any() };
        // A query may be a quoted string, with escapes.
        let text = yaml.replace("\\n", " ").replace('\\', "");
        let mut found = TablePatterns::default();
        for parts in table.captures_iter(&text) {
            let part = |index: usize| Some(parts.get(index)?.as_str().trim_matches('"').to_owned());
            let name = part(2).unwrap_or_default();
            match name.strip_suffix('%') {
                Some(prefix) => found.wildcards.push(Wildcard { schema: part(1), prefix: prefix.to_owned() }),
                // PowerSync folds a name without quotes to small letters.
                None => found.names.extend([name.to_lowercase(), name]),
            }
        }
        found.names.sort();
        found.names.dedup();
        let is_one_missed = text.matches("%\"").count() > found.wildcards.len();
        if is_one_missed || found.names.len() + found.wildcards.len() > MAX_PATTERNS {
            TablePatterns::any()
        } else {
            found
        }
    }

    /// Matches the names of all the tables that the wildcards stand for.
    pub fn wildcard_regex(&self) -> Option<String> {
        let prefixes: Vec<String> = self.wildcards.iter().map(|wildcard| regex::escape(&wildcard.prefix)).collect();
        (!prefixes.is_empty()).then(|| format!("^(?:{})", prefixes.join("|")))
    }
}

#[test]
fn names_and_wildcards_are_found_however_the_queries_are_quoted() {
    let found = TablePatterns::of_rules(
        r#"data:
            - SELECT id % 2 FROM Lists JOIN app."to do" ON x
            - select * from "items_%" WHERE y
            - "SELECT * FROM\n \"other\".\"a.b%\""
        "#,
    );
    assert_eq!(found.names, ["Lists", "lists", "to do"]);
    assert_eq!(found.wildcard_regex().as_deref(), Some(r"^(?:items_|a\.b)"));
    assert_eq!(found.wildcards[1].schema.as_deref(), Some("other"));
    assert_eq!(TablePatterns::of_rules(r#"SELECT * FROM a, "b%""#), TablePatterns::any());
}
