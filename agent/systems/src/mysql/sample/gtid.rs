//! Sets of transactions, by their global ids.

use std::collections::BTreeMap;

/// The first and the last number of a run of transactions.
type Run = (u64, u64);

/// By the origin that numbers them, which is a server's UUID with any tag, or MariaDB's domain. Each origin's runs are
/// in order, and do not overlap.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GtidSet(BTreeMap<String, Vec<Run>>);

impl GtidSet {
    /// Reads MySQL's `uuid:1-5:8:tag:1-3`, or MariaDB's `domain-server-number`, which stands for all up to that number.
    pub fn parse(text: &str) -> Option<GtidSet> {
        let mut set = GtidSet::default();
        for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            match part.split_once(':') {
                Some((uuid, runs)) => set.add_mysql(&uuid.to_ascii_lowercase(), runs)?,
                None => set.add_mariadb(part)?,
            }
        }
        Some(set.merged())
    }

    /// Reads MariaDB's ids with their servers as the origins, so that each stands for all that its server has written.
    pub fn parse_by_server(text: &str) -> Option<GtidSet> {
        let mut set = GtidSet::default();
        for gtid in text.split(',').map(str::trim).filter(|gtid| !gtid.is_empty()) {
            let [domain, server, last] = gtid.split('-').collect::<Vec<_>>()[..] else { return None };
            set.add(&format!("{server}:{domain}"), (1, last.parse().ok()?));
        }
        Some(set.merged())
    }

    /// Those that were first written on this server.
    pub fn written_by(&self, server: &str) -> GtidSet {
        let is_its = |origin: &str| origin.split(':').next() == Some(server);
        GtidSet(
            self.0
                .iter()
                .filter(|(origin, _)| is_its(origin))
                .map(|(origin, runs)| (origin.clone(), runs.clone()))
                .collect(),
        )
    }

    fn add_mysql(&mut self, uuid: &str, runs: &str) -> Option<()> {
        let mut origin = uuid.to_owned();
        for item in runs.split(':') {
            if item.starts_with(|first: char| first.is_ascii_digit()) {
                let (first, last) = item.split_once('-').unwrap_or((item, item));
                self.add(&origin, (first.parse().ok()?, last.parse().ok()?));
            } else {
                origin = format!("{uuid}:{item}");
            }
        }
        Some(())
    }

    fn add_mariadb(&mut self, gtid: &str) -> Option<()> {
        let numbers: Vec<u64> = gtid.split('-').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let [domain, _server, last] = numbers[..] else { return None };
        self.add(&domain.to_string(), (1, last));
        Some(())
    }

    fn add(&mut self, origin: &str, run: Run) {
        if length(run) > 0 {
            self.0.entry(origin.to_owned()).or_default().push(run);
        }
    }

    fn merged(mut self) -> GtidSet {
        for runs in self.0.values_mut() {
            runs.sort_unstable();
            runs.dedup_by(|next, run| {
                let joins = next.0 <= run.1.saturating_add(1);
                if joins {
                    run.1 = run.1.max(next.1);
                }
                joins
            });
        }
        self
    }

    pub fn union(mut self, other: &GtidSet) -> GtidSet {
        for (origin, runs) in &other.0 {
            runs.iter().for_each(|run| self.add(origin, *run));
        }
        self.merged()
    }

    pub fn count(&self) -> u64 {
        self.0.values().flatten().copied().map(length).fold(0, u64::saturating_add)
    }

    /// How many of these `other` has too. What only it has, such as a replica's own writes, does not count.
    pub fn count_shared_with(&self, other: &GtidSet) -> u64 {
        let shared = self.0.iter().flat_map(|(origin, ours)| {
            let theirs = other.0.get(origin).map_or(&[][..], Vec::as_slice);
            ours.iter().flat_map(move |&(first, last)| {
                let from = theirs.partition_point(|run| run.1 < first);
                let overlapping = theirs[from..].iter().take_while(move |run| run.0 <= last);
                overlapping.map(move |run| length((run.0.max(first), run.1.min(last))))
            })
        });
        shared.fold(0, u64::saturating_add)
    }

    /// Whether it goes further than a `source` does in what that numbers: its `server`'s UUID, or any of its domains.
    pub fn reaches_past(&self, source: &GtidSet, server: &str) -> bool {
        let is_theirs = |origin: &&String| match origin.parse::<u64>() {
            Ok(_domain) => source.0.contains_key(*origin),
            Err(_) => *origin == server,
        };
        self.0.keys().filter(is_theirs).any(|origin| self.last_of(origin) > source.last_of(origin))
    }

    /// The highest number that this server has given, without a tag. It is 0 if there is none.
    pub fn last_of(&self, uuid: &str) -> u64 {
        self.0.get(uuid).and_then(|runs| runs.last()).map_or(0, |run| run.1)
    }
}

fn length((first, last): Run) -> u64 {
    last.checked_sub(first).map_or(0, |gap| gap.saturating_add(1))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_a_replica_lacks_is_counted() {
        for (source, replica, missing) in [
            ("a:1-32", "a:1-27", 5),
            ("a:1-32", "A:1-20:22:25-40", 3),
            ("a:1-9,\nb:1-4", "a:1-9,c:1-100", 4),
            ("a:1-9:batch:1-5", "a:1-12:batch:2", 4),
            ("a:1-9", "", 9),
            ("0-1-33", "0-1-32", 1),
            ("0-2-40,7-1-5", "0-1-33", 12),
            ("0-1-33", "0-2-35", 0),
        ] {
            let [ours, theirs] = [source, replica].map(|text| GtidSet::parse(text).unwrap());
            assert_eq!(ours.count() - ours.count_shared_with(&theirs), missing, "{source} {replica}");
        }
        assert_eq!(["a:1-x", "0-1", "binlog.000001"].map(GtidSet::parse), [None, None, None]);
    }

    #[test]
    fn only_what_a_source_numbers_shows_it_to_have_gone_back() {
        let is_past =
            |(replica, source)| GtidSet::parse(replica).unwrap().reaches_past(&GtidSet::parse(source).unwrap(), "a");
        assert_eq!([("a:1-9", "a:1-3"), ("a:1-9", ""), ("0-1-19", "0-1-3")].map(is_past), [true; 3]);
        assert_eq!([("a:1-3,b:1-9", "a:1-3,b:1"), ("0-1-3,7-2-9", "0-1-3")].map(is_past), [false; 2]);
    }

    proptest! {
        #[test]
        fn it_counts_as_a_plain_set_does(both in [runs(), runs()]) {
            let [ours, theirs] = both.each_ref().map(|runs| {
                let text: Vec<String> = runs.iter().map(|(first, last)| format!("a:{first}-{last}")).collect();
                let plain: BTreeSet<u64> = runs.iter().flat_map(|(first, last)| *first..=*last).collect();
                (GtidSet::parse(&text.join(",")).unwrap(), plain)
            });
            prop_assert_eq!(ours.0.count_shared_with(&theirs.0), ours.1.intersection(&theirs.1).count() as u64);
            prop_assert_eq!(ours.0.union(&theirs.0).count(), ours.1.union(&theirs.1).count() as u64);
        }
    }

    fn runs() -> impl Strategy<Value = Vec<Run>> {
        prop::collection::vec((1..40_u64, 1..40_u64), 0..5)
    }
}
