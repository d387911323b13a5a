//! Brings a snapshot of an earlier format version up to date, with one function for each old version.
//!
//! A migration moves subtrees of the encoded snapshot, and mirrors no struct. It changes nothing on disk: the result is
//! written by the next snapshot, in one transaction with the new version's number.

use anyhow::Context;
use serde::de::IgnoredAny;

use super::tree::Node;

type Migration = fn(&mut Node<'_>) -> anyhow::Result<()>;

/// The first takes version 1 to version 2, and so on.
const MIGRATIONS: &[Migration] = &[from_version_1, from_version_2];

/// Snapshots are MessagePack with named fields, so a new field with a default needs no new version. Removing, renaming
/// or retyping a field does, along with a migration and a fixture.
pub const FORMAT_VERSION: usize = MIGRATIONS.len() + 1;

pub fn to_current(snapshot: &[u8], version: usize) -> anyhow::Result<Vec<u8>> {
    let mut root = Node::Encoded(snapshot);
    for migration in MIGRATIONS.iter().skip(version.saturating_sub(1)) {
        migration(&mut root)?;
    }
    let mut migrated = Vec::with_capacity(snapshot.len());
    root.write(&mut migrated)?;
    Ok(migrated)
}

/// Version 3 keeps all that follows a position in one cursor.
fn from_version_2(root: &mut Node<'_>) -> anyhow::Result<()> {
    for (_, pipeline) in root.at(&["tracker", "pipelines"])?.members()? {
        // Version 1 kept only the last run, and no other may have ended since.
        let runs = pipeline.at(&["runs"])?;
        let last = runs.get("last")?.filter(|last| matches!(last.decode(), Ok(Some(IgnoredAny)))).cloned();
        if lacks_items(runs, "recent")? {
            *runs.at(&["recent"])? = Node::List(last.into_iter().collect());
        }
    }
    for (_, pipelines) in root.at(&["polled", "postgres"])?.members()? {
        for (_, pipeline) in pipelines.members()? {
            for (_, slot) in pipeline.at(&["slots"])?.members()? {
                // Version 1 followed only the confirmed position, and no poll may have worked since.
                if lacks_items(slot.at(&["received", "positions"])?, "steps")? {
                    *slot.at(&["received"])? = slot.at(&["confirmed"])?.clone();
                }
                move_into(slot, "confirmed", &[("trend", "trend")])?;
            }
            for (_, standby) in pipeline.at(&["standbys"])?.members()? {
                let moves = [
                    ("positions", "positions"),
                    ("unblocked_at", "waiting_since"),
                    ("moved_at", "moved_at"),
                    ("trend", "trend"),
                ];
                move_into(standby, "replayed", &moves)?;
            }
        }
    }
    Ok(())
}

/// Whether a list is empty, or is not there.
fn lacks_items(parent: &mut Node<'_>, key: &str) -> anyhow::Result<bool> {
    let items: Option<Vec<IgnoredAny>> = parent.get(key)?.map(|list| list.decode()).transpose()?;
    Ok(items.is_none_or(|items| items.is_empty()))
}

/// Moves members of `parent` into its member `child`, each from its old key to its new one.
fn move_into(parent: &mut Node<'_>, child: &str, keys: &[(&str, &str)]) -> anyhow::Result<()> {
    for (old, new) in keys {
        if let Some(value) = parent.take(old)? {
            *parent.at(&[child, new])? = value;
        }
    }
    Ok(())
}

/// Version 1 kept a poller's state inside its pipeline. Version 2 keeps it under `polled`, by system, by the key of
/// the config's entry, and by pipeline.
fn from_version_1(root: &mut Node<'_>) -> anyhow::Result<()> {
    // Early builds of version 1 saved these two sums, which the pipelines themselves give.
    root.at(&["tracker"])?.take("streams_used")?;
    root.at(&["tracker"])?.take("checkpoints_used")?;
    move_airbyte_attempts(root)?;
    let mut polled = Node::empty();
    let mut replicas = Vec::new();
    let mut objects = Vec::new();
    for (name, pipeline) in root.at(&["tracker", "pipelines"])?.members()? {
        // It told when an early snapshot was needed.
        pipeline.take("last_input")?;
        error_to_streak(pipeline.at(&["life"])?)?;
        if let Some(mut servers) = pipeline.take("slots")? {
            for (server, mut slots) in std::mem::take(servers.members()?) {
                slots.at(&["slots"])?.members()?.iter_mut().try_for_each(|(_, slot)| slot_from_version_1(slot))?;
                *polled.at(&["postgres", &server, name])? = slots;
            }
        }
        let system: Option<String> = pipeline.get("system")?.map(|system| system.decode()).transpose()?;
        let Some(mut old) = pipeline.take("polled")? else { continue };
        let Some(mut subject) = old.take("subject")? else { continue };
        // Without a state, the subject is a word or null.
        if let Ok(word) = subject.decode::<Option<String>>() {
            match (word, system.as_deref()) {
                (Some(_), Some("materialize")) => replicas.push(name.clone()),
                (Some(_), Some(system @ ("hudi" | "bytewax"))) => *polled.at(&[system, name, name])? = Node::empty(),
                _ => {}
            }
        } else if let Some(table) = subject.take("Table")? {
            *polled.at(&["hudi", name, name])? = table;
        } else if let Some(flow) = subject.take("Flow")? {
            *polled.at(&["bytewax", name, name])? = flow;
        } else {
            subject.get("Object")?.with_context(|| format!("the polled subject of {name} is of no known kind"))?;
            objects.push((name.clone(), subject));
        }
    }
    for replica in &replicas {
        *polled.at(&["materialize", replica, replica])? = Node::Text("Replica");
    }
    for (name, subject) in objects {
        *polled.at(&["materialize", entry_of_object(&name, &replicas), &name])? = subject;
    }
    *root.at(&["polled"])? = polled;
    Ok(())
}

/// Version 1 followed only a slot's confirmed position, and took a reply's age from the consumer's clock.
fn slot_from_version_1(slot: &mut Node<'_>) -> anyhow::Result<()> {
    slot.at(&["sample"])?.take("reply_age")?;
    move_into(slot, "confirmed", &[("positions", "positions"), ("confirmed_since", "waiting_since")])
}

/// Version 1 kept only the code of an error that no progress had followed.
fn error_to_streak(life: &mut Node<'_>) -> anyhow::Result<()> {
    const ONE: &[u8] = &[1];
    let Some(code) = life.take("unresolved_error")? else { return Ok(()) };
    let time = life.get("last_event")?.cloned();
    if let Some(time) = time.filter(|_| code.decode::<String>().is_ok()) {
        *life.at(&["streak", "since"])? = time.clone();
        *life.at(&["streak", "last"])? = time;
        *life.at(&["streak", "errors"])? = Node::Encoded(ONE);
        *life.at(&["streak", "cause", "code"])? = code;
    }
    Ok(())
}

/// Version 1 knew of one attempt in each log.
fn move_airbyte_attempts(root: &mut Node<'_>) -> anyhow::Result<()> {
    for (_, log) in root.at(&["tailer", "logs"])?.members()? {
        let orchestrator = log.at(&["source", "decoder", "orchestrator"])?;
        for key in ["run", "running", "messages_read"] {
            if let Some(value) = orchestrator.take(key)? {
                *orchestrator.at(&["attempts", "current", key])? = value;
            }
        }
    }
    Ok(())
}

/// A source or a sink is named `ENTRY:SCHEMA.NAME`, and either part can hold a colon of its own.
fn entry_of_object<'n>(name: &'n str, replicas: &[String]) -> &'n str {
    let mut candidates = name.rmatch_indices(':').map(|(colon, _)| &name[..colon]);
    let nearest = candidates.clone().next();
    candidates.find(|entry| replicas.iter().any(|replica| replica == entry)).or(nearest).unwrap_or(name)
}

#[test]
fn an_object_belongs_to_the_longest_entry_that_begins_its_name() {
    let replicas = ["mz".to_owned(), "mz:eu".to_owned()];
    let entries = ["mz:public.a", "mz:eu:public.a", "mz:public.a:b", "other:public.a"]
        .map(|name| entry_of_object(name, &replicas));
    assert_eq!(entries, ["mz", "mz:eu", "mz", "other"]);
}
