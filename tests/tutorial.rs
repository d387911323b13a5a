//! The tutorial's commands, as they are printed there.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::*;

/// A block's first words on each line, which its figures do not change.
fn openings(block: &str) -> Vec<Vec<&str>> {
    let is_steady = |word: &&str| !word.contains(|letter: char| letter.is_ascii_digit()) && !word.contains("tmp");
    block.lines().map(|line| line.split_whitespace().take_while(is_steady).take(4).collect()).collect()
}

/// The changes are ports of the test's own, and this build in place of `cargo install`.
#[test]
#[ignore = "needs PostgreSQL and Prometheus, and takes two minutes"]
fn its_commands_raise_one_alert_and_print_what_it_shows() {
    let page = std::fs::read_to_string(project_file("docs/tutorial.md")).unwrap();
    let blocks = |kind: &str| -> Vec<&str> {
        page.split(&format!("```{kind}\n")).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
    };
    let agent = format!("127.0.0.1:{}", free_port());
    let script = blocks("sh").into_iter().filter(|block| !block.starts_with("cargo install")).collect::<String>();
    let script =
        script.replace("127.0.0.1:9788", &agent).replace("127.0.0.1:9099", &format!("127.0.0.1:{}", free_port()));

    // PostgreSQL refuses to run as root, and another user may not be let into the repository.
    let home = tempfile::TempDir::new().unwrap();
    std::fs::create_dir_all(home.path().join("dashboards/alerts")).unwrap();
    let rules = "dashboards/alerts/prometheus.yaml";
    std::fs::copy(project_file(rules), home.path().join(rules)).unwrap();
    std::fs::copy(lagline().get_program(), home.path().join("lagline")).unwrap();
    let mut shell = Command::new("bash");
    if rustix::process::geteuid().is_root() {
        let id = |flag| stdout_of(Command::new("id").args([flag, "postgres"])).trim().parse::<u32>().unwrap();
        std::os::unix::fs::chown(&home, Some(id("-u")), None).unwrap();
        shell.uid(id("-u")).gid(id("-g"));
    }
    let path = format!("{}:/usr/bin:/bin", home.path().display());
    shell.env_clear().env("PATH", path).env("LAGLINE_AGENT", format!("http://{agent}"));
    shell.env("HOME", home.path()).env("TMPDIR", home.path()).current_dir(&home).args(["-c", &script]);
    let log = home.path().join("output");
    let file = std::fs::File::create(&log).unwrap();
    let mut shell = Session(
        Process::start(shell.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).process_group(0)),
        home.path(),
    );

    let output = || std::fs::read_to_string(&log).unwrap();
    let mut has_ended = || shell.0.0.try_wait().unwrap().is_some();
    for awaited in ["GRANT pg_read_all_stats", "Incidents", "alertstate=", "server stopped"] {
        eventually(true, || has_ended() || output().contains(awaited));
    }
    eventually(true, has_ended);
    // A healthy pipeline can be either of these at one poll.
    let output = output().replace("  idle  ", "  ok  ").replace("  catching up  ", "  ok  ");
    println!("{output}");
    let printed = openings(&output);
    let mut rest = printed.iter();
    for line in blocks("text").into_iter().flat_map(openings) {
        assert!(rest.any(|other| *other == line), "{line:?} is not printed");
    }
    assert_eq!(output.matches("alertstate=").count(), 1);
    assert!(shell.0.0.wait().unwrap().success());
}

/// The shell and its folder. All that the shell has started ends with it.
struct Session<'a>(Process, &'a std::path::Path);

impl Drop for Session<'_> {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0.0), Signal::KILL);
        // The database leaves the group.
        for file in glob::glob(&format!("{}/*/data/postmaster.pid", self.1.display())).unwrap().flatten() {
            let pid =
                std::fs::read_to_string(file).ok().and_then(|text| Pid::from_raw(text.lines().next()?.parse().ok()?));
            pid.into_iter().for_each(|pid| _ = rustix::process::kill_process(pid, Signal::QUIT));
        }
    }
}
