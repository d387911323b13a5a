//! The name of a bean of Debezium's, as a connector's config implies it and as an exporter or Jolokia gives it.

use std::collections::BTreeMap;

pub type Tags = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub struct BeanName {
    pub prefix: String,
    pub tags: Tags,
}

/// Whether another connector gives its beans the same name. A worker registers only the first that comes, and the other
/// then runs without any.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Eq, Ord)]
pub enum Namesake {
    #[default]
    None,
    /// It has no task that could have beans.
    Resting,
    Running,
}

impl BeanName {
    /// `tags` is such as `env=prod,team=shop`.
    pub fn configured(prefix: String, tags: &str) -> BeanName {
        let mut tags: Tags = tags.split(',').filter_map(|pair| pair.split_once('=')).map(tag).collect();
        // A tag replaces Debezium's own property of that name.
        BeanName { prefix: tags.remove("server").unwrap_or(prefix), tags }
    }

    /// Also gives the bean's context. An exporter's rule leaves the properties that it does not expect in the label of
    /// the one before, as in `name="shop, task=0"`.
    pub fn of_labels<'l>(labels: impl Iterator<Item = (&'l str, &'l str)>) -> Option<(String, BeanName)> {
        let (mut tags, mut left_over) = (Tags::new(), Tags::new());
        for (key, text) in labels {
            for piece in text.split(", ") {
                match piece.split_once('=').filter(|_| !piece.starts_with(['"', '\\'])) {
                    Some(property) => left_over.extend([tag(property)]),
                    None => tags.extend([tag((key, piece))]),
                }
            }
        }
        let prefix = left_over.remove("server").or_else(|| tags.remove("server")).or_else(|| tags.remove("name"))?;
        tags.extend(left_over);
        Some((tags.remove("context")?, BeanName { prefix, tags }))
    }
}

/// An exporter may change the case of a label's name, and its separators.
fn tag((key, value): (&str, &str)) -> (String, String) {
    let letters = key.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase());
    (letters.collect(), unquoted(value.trim()).to_owned())
}

/// JMX puts a value with unusual characters in quotes.
pub fn unquoted(value: &str) -> &str {
    value.trim_matches(['"', '\\'])
}
