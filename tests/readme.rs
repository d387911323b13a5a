//! The README's commands, as they are printed there.

use std::io::Read;
use std::process::{Command, Stdio};

use crate::support::*;

fn commands() -> Vec<String> {
    let readme = std::fs::read_to_string(project_file("README.md")).unwrap();
    let blocks = readme.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks.flat_map(str::lines).map(|line| line.split(" #").next().unwrap().trim().to_owned()).collect()
}

/// Runs `lagline ARGUMENTS` through a shell, for its quoting.
fn shell(arguments: &str) -> Command {
    let mut command = Command::new("sh");
    command.current_dir(env!("CARGO_MANIFEST_DIR")).env_remove("LAGLINE_TOKEN");
    command.args(["-c", &format!("exec \"$0\" {arguments}"), env!("CARGO_BIN_EXE_lagline")]);
    command
}

/// The one change is a port of the test's own. `.ci/run` runs `cargo test` and `cargo install`.
#[test]
fn its_commands_do_what_it_says() {
    let address = format!("127.0.0.1:{}", free_port());
    let state = tempfile::TempDir::new().unwrap();
    let (mut agent, mut tried) = (None, 0);
    for command in commands().iter().filter(|command| *command != "cargo test" && !command.starts_with("cargo install"))
    {
        let arguments = command.strip_prefix("cargo run -- ").or(command.strip_prefix("lagline ")).unwrap();
        match arguments.split(' ').next().unwrap() {
            "demo" => {
                let mut demo = Process::start(shell(&format!("{arguments} --listen {address}")).stdout(Stdio::piped()));
                let page = || http().get(format!("http://{address}/")).call().ok()?.body_mut().read_to_string().ok();
                eventually(true, || page().is_some_and(|page| page.contains("Committed")));
                demo.signal(rustix::process::Signal::INT);
                let mut output = String::new();
                demo.0.stdout.take().unwrap().read_to_string(&mut output).unwrap();
                assert!(demo.0.wait().unwrap().success() && output.ends_with("The counts match.\n"), "{output}");
            }
            "run" => {
                let mut run = shell(&format!("{arguments} --listen {address}"));
                agent = Some(Process::start(run.env("XDG_STATE_HOME", state.path()).stderr(Stdio::null())));
            }
            _ => eventually(true, || {
                let output = shell(arguments).env("LAGLINE_AGENT", format!("http://{address}")).output().unwrap();
                output.status.success() && text(&output.stdout).contains("Committed")
            }),
        }
        tried += 1;
    }
    assert!(agent.is_some() && tried >= 4);
}

#[test]
fn every_link_in_the_docs_leads_somewhere() {
    let pattern = format!("{}/**/*.md", glob::Pattern::escape(project_file("docs").to_str().unwrap()));
    let pages = glob::glob(&pattern).unwrap().map(Result::unwrap);
    let anchor = |heading: &str| {
        heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    for page in pages.chain([project_file("README.md")]) {
        let source = std::fs::read_to_string(&page).unwrap();
        for link in
            source.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|link| !link.contains("://"))
        {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = text(
                &std::fs::read(if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) })
                    .unwrap_or_default(),
            );
            let has_anchor =
                wanted.is_empty() || target.lines().any(|line| line.starts_with('#') && anchor(line) == wanted);
            assert!(!target.is_empty() && has_anchor, "{}: {link}", page.display());
        }
    }
}
