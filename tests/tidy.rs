//! The rules of the code's layout that the compiler does not enforce.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::support::project_file;

const SYSTEMS: &str = "agent/systems/src";
const CRATES: [&str; 3] = ["agent/core/src", SYSTEMS, "agent/app"];

/// Each source file under `folder`, with its text up to its unit tests.
fn sources(folder: &str) -> Vec<(PathBuf, String)> {
    let root = project_file(folder);
    let pattern = format!("{}/**/*.rs", glob::Pattern::escape(root.to_str().unwrap()));
    let source = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().split("#[test]").next().unwrap();
        (path.strip_prefix(&root).unwrap().to_owned(), code.to_owned())
    };
    let is_test = |path: &PathBuf| path.ends_with("tests.rs") || path.ends_with("model.rs");
    let found: Vec<_> = glob::glob(&pattern).unwrap().flatten().filter(|path| !is_test(path)).map(source).collect();
    assert!(!found.is_empty(), "{folder} holds no code");
    found
}

fn module_of(file: &Path) -> Vec<String> {
    let file = file.with_extension("");
    let parts = file.iter().map(|part| part.to_str().unwrap().to_owned());
    parts.filter(|part| !["mod", "lib", "main"].contains(&part.as_str())).collect()
}

/// The paths that a module names through `crate` or `super`, from the crate's root.
fn imports(module: &[String], code: &str) -> Vec<Vec<String>> {
    let is_in_path = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let mut paths = Vec::new();
    for word in code.split(|c| !is_in_path(c)).filter(|word| word.starts_with("crate::") || word.starts_with("super::"))
    {
        let mut written = vec![word.to_owned()];
        // `super::{a, b}` names both.
        for group in code.split(&format!(" {word}{{")).skip(1) {
            let members = group.split('}').next().unwrap().split(',');
            written.extend(members.map(|member| format!("{word}{}", member.trim())));
        }
        for written in written {
            let mut path = module.to_vec();
            for part in written.split("::") {
                match part {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    _ => path.push(part.to_owned()),
                }
            }
            paths.push(path);
        }
    }
    paths
}

/// A folder counts as one module among its neighbours. A module and its own parent may know each other.
#[test]
fn no_modules_import_each_other_in_a_circle() {
    for folder in CRATES {
        let mut edges = BTreeSet::new();
        for (file, code) in sources(folder) {
            let module = module_of(&file);
            for target in imports(&module, &code) {
                if let Some(fork) = module.iter().zip(&target).position(|(a, b)| a != b) {
                    edges.insert((module[..=fork].join("::"), target[..=fork].join("::")));
                }
            }
        }
        // Edges that nothing leads to, or that lead nowhere, are taken off until only circles are left.
        loop {
            let before = edges.clone();
            edges.retain(|(from, to)| {
                before.iter().any(|edge| edge.0 == *to) && before.iter().any(|edge| edge.1 == *from)
            });
            if edges == before {
                break;
            }
        }
        assert_eq!(edges, BTreeSet::new(), "{folder}");
    }
}

fn polled_systems() -> Vec<String> {
    let entries = std::fs::read_dir(project_file(SYSTEMS)).unwrap().flatten();
    // The plumbing beside them has no config.
    entries
        .filter(|entry| entry.path().join("config.rs").exists())
        .map(|entry| entry.file_name().into_string().unwrap())
        .collect()
}

#[test]
fn a_polled_system_is_named_only_in_the_list_and_in_migrations() {
    for system in polled_systems() {
        // Postgres is also a protocol and a database, and some systems also have logs, so only their pollers count.
        let names = match system.as_str() {
            "postgres" => vec!["named(\"postgres".to_owned(), "postgres::postgres".to_owned(), "slotview".to_owned()],
            // Any reader of a binlog may ask for its source's head.
            "mysql" => vec!["named(\"mysql".to_owned(), "mysqlinput".to_owned(), "mysqldetail".to_owned()],
            // Their verdicts are the core's, and `verify` runs one without an agent.
            "comparisons" => vec!["named(\"comparisons".to_owned(), "comparer".to_owned()],
            "airbyte" | "connect" | "kafka" | "powersync" => {
                vec![format!("crate::{system}::"), format!("{system}input")]
            }
            _ => vec![system.clone()],
        };
        let named_in: Vec<PathBuf> = (CRATES.into_iter().flat_map(sources))
            .filter(|(file, _)| !file.starts_with(&system))
            .filter(|(file, _)| !["lib.rs", "store/migrate.rs"].map(Path::new).contains(&file.as_path()))
            // PowerSync reads its own slot with the slot poller's query.
            .filter(|(file, _)| system != "postgres" || !file.starts_with("powersync"))
            // Its storage is one of the ends that can be compared.
            .filter(|(file, _)| system != "powersync" || !file.starts_with("comparisons"))
            .filter(|(_, code)| names.iter().any(|name| code.to_lowercase().contains(name)))
            .map(|(file, _)| file)
            .collect();
        assert_eq!(named_in, [] as [PathBuf; 0], "{system}");
    }
}

/// These files are out of the reach of the core's clippy.toml.
#[test]
fn the_state_of_a_polled_system_reads_no_clock_and_does_no_io() {
    const BANNED: [&str; 9] =
        ["crate::", "std::fs", "std::io", "std::net", "std::env", "std::thread", "SystemTime", "::now()", "tokio"];
    for system in polled_systems() {
        let mut files = sources(&format!("agent/systems/src/{system}"));
        files.retain(|(file, _)| module_of(file).first().is_some_and(|module| module == "state"));
        assert!(!files.is_empty(), "{system} has no state module");
        for (file, code) in files {
            let code = code.replace(&format!("crate::{system}::sample"), "");
            assert_eq!(BANNED.iter().find(|banned| code.contains(*banned)), None, "{system}/{}", file.display());
        }
    }
}

/// Without this, a field that was renamed would read as its default.
#[test]
fn saved_structs_deny_unknown_fields() {
    // These are read from other programs, or from a later agent, which may say more.
    const LENIENT: [&str; 8] =
        ["response.rs", "basis.rs", "view.rs", "show.rs", "report.rs", "worker.rs", "finding.rs", "counts.rs"];
    const ALSO_LENIENT: [&str; 10] = [
        "Bottleneck",
        "Receipt",
        "Cause",
        "Transition",
        "Details",
        "Discovery",
        "SlotView",
        "SnapshotProgress",
        "Thread",
        "QueryAnswer",
    ];
    let mut faults = Vec::new();
    for (file, code) in CRATES.into_iter().flat_map(sources) {
        for item in code.split("Serialize, Deserialize").skip(1) {
            let (attributes, rest) = item.split_once("struct ").unwrap_or_default();
            let name = rest.split(|c: char| !c.is_alphanumeric()).next().unwrap();
            let has_fields = rest.lines().next().is_some_and(|line| line.ends_with('{'));
            let is_this_item = !attributes.contains([';', '{']);
            let is_strict = attributes.contains("deny_unknown_fields")
                || attributes.contains("transparent")
                || attributes.contains("from =");
            let may_be_lenient = LENIENT.iter().any(|name| file.ends_with(name)) || ALSO_LENIENT.contains(&name);
            if is_this_item && has_fields && !is_strict && !may_be_lenient {
                faults.push(name.to_owned());
            }
        }
    }
    assert_eq!(faults, [] as [String; 0]);
}
