//! What each migration does to the saved values. Whatever is not declared here must stay where it is, and as it is.
//!
//! A path's keys are parted by ` > `. A key such as `$name` matches any, and stands for it in the new path.

use std::collections::BTreeMap;

use crate::support::snapshot::KeyPath;

/// The first takes version 1 to version 2, and so on. An old state's values go through each in turn.
pub const MIGRATIONS: &[Migration] = &[FROM_VERSION_1, FROM_VERSION_2];

pub struct Migration {
    /// Subtrees, from the old path to the new. The first entry that matches holds.
    moves: &'static [(&'static str, &'static str)],
    /// Values that it drops on purpose, by their old paths. What lies below one must be kept, unless it ends in ` > **`.
    dropped: &'static [&'static str],
    /// Subtrees whose values it rewrites, by their old paths. Their keys must still be saved.
    rewritten: &'static [&'static str],
}

const FROM_VERSION_1: Migration = Migration {
    moves: &[
        (
            "tracker > pipelines > $pipeline > slots > $server > slots > $slot > positions",
            "polled > postgres > $server > $pipeline > slots > $slot > confirmed > positions",
        ),
        (
            "tracker > pipelines > $pipeline > slots > $server > slots > $slot > confirmed_since",
            "polled > postgres > $server > $pipeline > slots > $slot > confirmed > waiting_since",
        ),
        // The age of a reply is measured afresh, and the reply itself takes its place.
        (
            "tracker > pipelines > $pipeline > slots > $server > slots > $slot > sample > reply_age",
            "polled > postgres > $server > $pipeline > slots > $slot > sample > reply",
        ),
        ("tracker > pipelines > $pipeline > slots > $server", "polled > postgres > $server > $pipeline"),
        ("tracker > pipelines > $pipeline > polled > subject > Table", "polled > hudi > $pipeline > $pipeline"),
        ("tracker > pipelines > $pipeline > polled > subject > Flow", "polled > bytewax > $pipeline > $pipeline"),
        (
            "tracker > pipelines > $pipeline > polled > subject > Object",
            "polled > materialize > mz > $pipeline > Object",
        ),
        ("tracker > pipelines > mz > polled > subject", "polled > materialize > mz > mz"),
        (
            "tailer > logs > $log > source > decoder > orchestrator > run",
            "tailer > logs > $log > source > decoder > orchestrator > attempts > current > run",
        ),
        (
            "tailer > logs > $log > source > decoder > orchestrator > running",
            "tailer > logs > $log > source > decoder > orchestrator > attempts > current > running",
        ),
        (
            "tailer > logs > $log > source > decoder > orchestrator > messages_read",
            "tailer > logs > $log > source > decoder > orchestrator > attempts > current > messages_read",
        ),
    ],
    dropped: &[
        "tracker > pipelines > $pipeline > life > unresolved_error",
        "tracker > pipelines > $pipeline > last_input",
        // No slots, and no subject or one that has never been seen.
        "tracker > pipelines > $pipeline > slots",
        "tracker > pipelines > $pipeline > polled > subject",
    ],
    rewritten: &[],
};

const FROM_VERSION_2: Migration = Migration {
    moves: &[
        (
            "polled > postgres > $server > $pipeline > slots > $slot > trend",
            "polled > postgres > $server > $pipeline > slots > $slot > confirmed > trend",
        ),
        (
            "polled > postgres > $server > $pipeline > standbys > $standby > positions",
            "polled > postgres > $server > $pipeline > standbys > $standby > replayed > positions",
        ),
        (
            "polled > postgres > $server > $pipeline > standbys > $standby > unblocked_at",
            "polled > postgres > $server > $pipeline > standbys > $standby > replayed > waiting_since",
        ),
        (
            "polled > postgres > $server > $pipeline > standbys > $standby > moved_at",
            "polled > postgres > $server > $pipeline > standbys > $standby > replayed > moved_at",
        ),
        (
            "polled > postgres > $server > $pipeline > standbys > $standby > trend",
            "polled > postgres > $server > $pipeline > standbys > $standby > replayed > trend",
        ),
    ],
    // An empty list gets the last run.
    dropped: &["tracker > pipelines > $pipeline > runs > recent"],
    rewritten: &[],
};

/// Values that rightly differ once the agent has run, by today's paths. Their keys must still be saved.
const CHANGING: &[&str] = &[
    "epoch",
    "clock",
    "tracker > pipelines > $pipeline > heard",
    "tailer > logs > $path > chain > current > signature > inode",
];

/// Where a value must be saved today.
#[derive(Debug, PartialEq)]
pub struct Place {
    pub path: KeyPath,
    pub may_differ: bool,
}

/// Follows a value through these migrations. It is `None` if one of them drops it.
pub fn follow(path: &[String], migrations: &[Migration]) -> Option<Place> {
    let (mut path, mut is_rewritten) = (path.to_vec(), false);
    for migration in migrations {
        is_rewritten |= is_within(&path, migration.rewritten);
        match migration.moves.iter().find_map(|(from, to)| moved(&path, from, to)) {
            _ if migration.drops_subtree(&path) => return None,
            Some(new_path) => path = new_path,
            None if migration.drops_value(&path) => return None,
            None => {}
        }
    }
    Some(Place { may_differ: is_rewritten || is_within(&path, CHANGING), path })
}

impl Migration {
    fn drops_value(&self, path: &[String]) -> bool {
        self.dropped.iter().any(|value| value.split(" > ").count() == path.len() && is_within(path, &[value]))
    }

    fn drops_subtree(&self, path: &[String]) -> bool {
        self.dropped.iter().filter_map(|entry| entry.strip_suffix(" > **")).any(|subtree| is_within(path, &[subtree]))
    }
}

fn is_within(path: &[String], subtrees: &[&str]) -> bool {
    subtrees.iter().any(|subtree| moved(path, subtree, subtree).is_some())
}

/// Where `path` goes if the subtree `from` moves to `to`, or `None` if it is not in that subtree.
fn moved(path: &[String], from: &str, to: &str) -> Option<KeyPath> {
    let mut keys = path.iter().map(String::as_str);
    let mut bound = BTreeMap::new();
    for pattern in from.split(" > ") {
        let key = keys.next().filter(|key| pattern.starts_with('$') || *key == pattern)?;
        bound.insert(pattern, key);
    }
    let start = to.split(" > ").map(|key| bound.get(key).copied().unwrap_or(key));
    Some(start.chain(keys).map(str::to_owned).collect())
}

#[test]
fn a_move_carries_its_keys_along() {
    let path = ["pipelines", "p", "slots", "server", "head"].map(String::from);
    let new_path = moved(&path, "pipelines > $pipeline > slots > $server", "postgres > $server > $pipeline");
    assert_eq!(new_path.unwrap(), ["postgres", "server", "p", "head"]);
    assert_eq!(moved(&path, "pipelines > $pipeline > polled", "hudi"), None);
}

#[test]
fn a_value_goes_through_each_migration_in_turn() {
    let migrations = [
        Migration { moves: &[("a > $key", "b > $key")], dropped: &["c"], rewritten: &["a > age"] },
        Migration { moves: &[("b", "d")], dropped: &["b > trend > **"], rewritten: &[] },
    ];
    let fate = |path: &str| {
        let place = follow(&path.split(' ').map(String::from).collect::<KeyPath>(), &migrations)?;
        Some(place.path.join(" ") + if place.may_differ { "?" } else { "" })
    };
    let fates = ["a head", "a age", "a trend 0", "c", "c below"].map(fate);
    assert_eq!(fates.each_ref().map(Option::as_deref), [Some("d head"), Some("d age?"), None, None, Some("c below")]);
}
