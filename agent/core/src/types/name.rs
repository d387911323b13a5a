//! Names of pipelines, streams and systems.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The longest pipeline, stream or run name, in bytes.
pub const MAX_NAME: usize = 256;

/// A pipeline's identity: `name` or `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PipelineId(String);

impl PipelineId {
    pub(crate) fn check(text: &str) -> Result<(), &'static str> {
        if text.len() > MAX_NAME {
            Err("a pipeline's name may be 256 bytes at most")
        } else if text.is_empty()
            || text.starts_with('/')
            || text.split_once('/').is_some_and(|(_, name)| name.is_empty())
        {
            Err("a pipeline's name must be `name` or `namespace/name`, with neither part empty")
        } else {
            Ok(())
        }
    }

    pub fn namespace(&self) -> Option<&str> {
        self.0.split_once('/').map(|(namespace, _)| namespace)
    }

    pub fn name(&self) -> &str {
        self.0.split_once('/').map_or(&self.0, |(_, name)| name)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for PipelineId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<PipelineId, &'static str> {
        PipelineId::check(&text).map(|()| PipelineId(text))
    }
}

impl FromStr for PipelineId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<PipelineId, &'static str> {
        text.to_owned().try_into()
    }
}

impl Borrow<str> for PipelineId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for PipelineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A stream's identity. The empty name holds counts that a system does not break down by stream.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StreamName<'a> {
    pub(crate) namespace: Option<Cow<'a, str>>,
    pub(crate) name: Cow<'a, str>,
}

impl<'a> StreamName<'a> {
    /// An empty namespace is no namespace, because Prometheus could not tell the two apart.
    pub(crate) fn new(namespace: Option<Cow<'a, str>>, name: Cow<'a, str>) -> StreamName<'a> {
        StreamName { namespace: namespace.filter(|namespace| !namespace.is_empty()), name }
    }

    #[inline(always)]
    pub(crate) fn hash(&self) -> u64 {
        match &self.namespace {
            None => xxh3_64(self.name.as_bytes()),
            Some(namespace) => self.hash_in(namespace),
        }
    }

    fn hash_in(&self, namespace: &str) -> u64 {
        xxh3_64_with_seed(self.name.as_bytes(), xxh3_64(namespace.as_bytes()))
    }

    /// A copy of bounded size.
    pub(crate) fn kept(&self) -> StreamName<'static> {
        StreamName {
            namespace: self.namespace.as_deref().map(|namespace| shortened(namespace).into_owned().into()),
            name: shortened(&self.name).into_owned().into(),
        }
    }
}

impl fmt::Display for StreamName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}.{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// Cuts an over-long name, ending it in a hash so that different names stay different.
pub fn shortened(name: &str) -> Cow<'_, str> {
    if name.len() <= MAX_NAME {
        return name.into();
    }
    format!("{}~{:016x}", &name[..name.floor_char_boundary(MAX_NAME - 17)], xxh3_64(name.as_bytes())).into()
}

pub(crate) fn joined(namespace: Option<&str>, separator: char, name: &str) -> String {
    namespace.map_or_else(|| name.to_owned(), |namespace| format!("{namespace}{separator}{name}"))
}
