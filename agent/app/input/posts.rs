//! Posted events, each request applied once.

use std::collections::{BTreeMap, HashSet, VecDeque};

use lagline_core::view::LineCounts;
use lagline_core::{Clock, Input, PipelineId, Source, Tracker};
use serde::{Deserialize, Serialize};

use crate::store::{Entry, SectionWriter};

/// A client retries within minutes. At 100 keyed requests a second, this many last a quarter of an hour.
const REMEMBERED_KEYS: usize = 100_000;
/// These take half a megabyte, and there can be as many lists as the config has tokens.
const KEYS_OF_A_NAMESPACE: usize = 20_000;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Posts {
    /// Those of the callers that are confined to no namespace.
    keys: KeyList,
    /// Each namespace forgets only its own.
    keys_by_namespace: BTreeMap<String, KeyList>,
    /// Of all the lists. It is made when it is first needed.
    #[serde(skip)]
    index: HashSet<u64>,
    pub lines: LineCounts,
    /// How often posts that had been answered were lost.
    pub gaps: u64,
    /// Since it was last saved.
    #[serde(skip)]
    pub has_changed: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
struct KeyList {
    /// Hashes of idempotency keys, oldest first.
    keys: VecDeque<u64>,
    #[serde(skip)]
    has_changed: bool,
}

impl Posts {
    pub fn has_applied(&mut self, key: u64) -> bool {
        if self.index.is_empty() {
            self.index.extend(self.keys_by_namespace.values().chain([&self.keys]).flat_map(|list| &list.keys));
        }
        self.index.contains(&key)
    }

    /// Returns whether the key is new.
    pub fn remember(&mut self, key: u64, namespace: Option<&str>) -> bool {
        if self.has_applied(key) {
            return false;
        }
        let (list, most) = match namespace {
            Some(namespace) => (self.keys_by_namespace.entry(namespace.to_owned()).or_default(), KEYS_OF_A_NAMESPACE),
            None => (&mut self.keys, REMEMBERED_KEYS),
        };
        self.index.insert(key);
        list.keys.push_back(key);
        list.has_changed = true;
        if list.keys.len() > most {
            list.keys.pop_front().map(|oldest| self.index.remove(&oldest));
        }
        true
    }

    /// Applies the lines of a [`lagline_core::Post`]. `namespace` is that of its token.
    pub fn apply(&mut self, tracker: &mut Tracker, entry: &Entry<'_>, namespace: Option<&str>) {
        self.read(tracker, entry);
        if let Some(key) = entry.key {
            self.remember(key, namespace);
        }
    }

    /// The journal names no token. A request that kept to one namespace is taken for that namespace's.
    pub fn replay(&mut self, tracker: &mut Tracker, entry: &Entry<'_>) {
        let source = self.read(tracker, entry);
        let mut namespaces = source.pipelines().map(PipelineId::namespace);
        let namespace = namespaces.next().filter(|first| namespaces.all(|other| other == *first)).flatten();
        if let Some(key) = entry.key {
            self.remember(key, namespace);
        }
    }

    fn read(&mut self, tracker: &mut Tracker, &Entry { arrival, events, .. }: &Entry<'_>) -> Source {
        // Each request is an input of its own, since any two may come from different processes.
        let id = lagline_systems::util::codec::hash(
            [arrival.nanos().to_le_bytes(), self.lines.lines.to_le_bytes()].as_flattened(),
        );
        let mut source = Source::posted(id);
        tracker.read(&mut source, Input::Bytes(events), Clock::Live { now: arrival, written: arrival });
        self.lines.add(source.take_counts());
        self.has_changed = true;
        source
    }

    /// A namespace without pipelines has no count that a retry could add to.
    pub fn forget_retired(&mut self, tracker: &Tracker) {
        let alive: HashSet<&str> = tracker.pipelines().filter_map(PipelineId::namespace).collect();
        for (_, list) in self.keys_by_namespace.extract_if(.., |namespace, _| !alive.contains(namespace.as_str())) {
            for key in &list.keys {
                self.index.remove(key);
            }
        }
    }

    pub fn save(&mut self, key: &str, out: &mut SectionWriter<'_>) -> anyhow::Result<()> {
        self.has_changed = false;
        out.put_if(std::mem::take(&mut self.keys.has_changed), &[key, "keys"], &self.keys)?;
        for (namespace, list) in &mut self.keys_by_namespace {
            out.put_if(std::mem::take(&mut list.has_changed), &[key, "keys_by_namespace", namespace], list)?;
        }
        out.put(&[key, "lines"], &self.lines)?;
        out.put(&[key, "gaps"], &self.gaps)
    }
}

#[test]
fn a_namespace_forgets_only_its_own_keys_also_in_a_replay() {
    let (mut posts, mut tracker) = (serde_json::from_str::<Posts>(r#"{"keys": [1]}"#).unwrap(), Tracker::default());
    let events = b"{\"lagline\":\"heartbeat\",\"pipeline\":\"a/p\"}\n";
    posts.replay(&mut tracker, &Entry { arrival: Default::default(), key: Some(2), events });
    assert!(posts.remember(3, Some("b")));
    assert!((10..200_000).all(|key| posts.remember(key, Some("a"))));
    assert_eq!([1, 2, 3, 199_999].map(|key| posts.has_applied(key)), [true, false, true, true]);
    assert_eq!(posts.index.len(), KEYS_OF_A_NAMESPACE + 2);
    posts.forget_retired(&tracker);
    assert_eq!([1, 3, 199_999].map(|key| posts.has_applied(key)), [true, false, true]);
}
