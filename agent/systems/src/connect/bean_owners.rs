//! Which connector a bean of Debezium's belongs to. Its name has the topic prefix and any `custom.metric.tags`, but
//! not the connector's name.

use std::collections::{BTreeMap, BTreeSet};

use super::bean_name::{BeanName, Namesake, Tags};
use super::sample::ConnectorSample;

/// The connectors of a cluster by their prefix, each with its name, its tags and what it is to a namesake.
pub struct BeanOwners(BTreeMap<String, Vec<(String, Tags, Namesake)>>);

impl BeanOwners {
    pub fn of(samples: &[ConnectorSample]) -> BeanOwners {
        let mut owners: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for sample in samples {
            let Some(BeanName { prefix, tags }) = sample.traits.beans.clone() else { continue };
            let standing = if sample.has_live_task() { Namesake::Running } else { Namesake::Resting };
            owners.entry(prefix).or_default().push((sample.name.clone(), tags, standing));
        }
        BeanOwners(owners)
    }

    /// The tags of the other connectors with that prefix.
    fn rivals(&self, connector: &str, own: &BeanName) -> impl Iterator<Item = (&Tags, Namesake)> {
        let others = self.0.get(&own.prefix).into_iter().flatten().filter(move |(name, ..)| name != connector);
        others.map(|(_, tags, standing)| (tags, *standing))
    }

    pub fn namesake(&self, connector: &str, own: &BeanName) -> Namesake {
        let same = self.rivals(connector, own).filter(|(tags, _)| **tags == own.tags);
        same.map(|(_, standing)| standing).max().unwrap_or_default()
    }

    /// Whether a bean with the connector's prefix and these tags can only be its own. Where no other connector has
    /// that prefix, it does not matter that a rule has dropped the tags.
    pub fn is_owner(&self, connector: &str, own: &BeanName, found: &Tags) -> bool {
        let fits = |bean: &Tags, tags: &Tags| tags.iter().all(|(key, value)| bean.get(key) == Some(value));
        self.rivals(connector, own).filter(|(_, standing)| *standing == Namesake::Running).all(|(theirs, _)| {
            let is_closer = fits(&own.tags, theirs) && own.tags != *theirs;
            fits(found, &own.tags) && (is_closer || !fits(found, theirs))
        })
    }
}

/// An exporter's rules go by the form of a bean's name, which the connector's class and the keys of its tags decide.
pub fn note_twins(samples: &mut [ConnectorSample]) {
    let form = |sample: &ConnectorSample| {
        let keys: Vec<String> = sample.traits.beans.as_ref()?.tags.keys().cloned().collect();
        Some((sample.traits.class.clone(), keys))
    };
    let exported: BTreeSet<_> = samples.iter().filter(|sample| sample.reader.is_some()).filter_map(form).collect();
    for sample in samples.iter_mut().filter(|sample| sample.reader.is_none()) {
        sample.has_exported_twin = form(sample).is_some_and(|form| exported.contains(&form));
    }
}
