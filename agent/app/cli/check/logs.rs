//! Tries the inputs that are logs: the globs of files, and this node's pods.

use std::io::{self, ErrorKind};
use std::path::Path;

use lagline_core::words::counted;
use lagline_systems::polling::Lack;
use lagline_systems::util::clock;
use lagline_systems::util::terminal::shell_word;

use super::trial::Trial;
use crate::config::Config;
use crate::input::files::{Selection, never_waiting};
use crate::input::kubernetes::{self, Pods};

pub fn try_files(config: &Config) -> Vec<Trial> {
    let (selections, mut room) = (Selection::of_files(&config.inputs.files), config.limits.files);
    let try_one = |selection: &Selection| {
        let mut trial = Trial::new(selection.input.clone());
        trial.pipelines.extend(selection.naming.pipeline.iter().map(ToString::to_string));
        let name = trial.pipelines.first().map(|pipeline| format!(" as {pipeline}")).unwrap_or_default();
        let (readable, faults) = open_all(selection, &selections);
        trial.watched = readable.iter().map(|path| format!("file {path}{name}")).collect();
        trial.faults = faults;
        if readable.len() > room {
            trial.faults.push(format!("more than {} files match in all; raise limits.files", config.limits.files));
        }
        room = room.saturating_sub(readable.len());
        if readable.is_empty() && trial.faults.is_empty() {
            trial.notes.push("no file matches it yet".to_owned());
        }
        trial
    };
    selections.iter().map(try_one).collect()
}

/// The files that can be read, and why others cannot.
fn open_all(selection: &Selection, all: &[Selection]) -> (Vec<String>, Vec<String>) {
    let (mut readable, mut faults) = (Vec::new(), Vec::new());
    for path in selection.matches(all) {
        match path.map(|path| (can_read(&path), path.display().to_string())) {
            Ok((Ok(true), path)) => readable.push(path),
            Ok((Ok(false), _)) => {}
            Ok((Err(error), path)) => faults.push(format!("{path} cannot be read: {error}")),
            Err(error) => faults.push(error.to_string()),
        }
    }
    // A log and each of its rotations stand for the same path.
    readable.sort();
    readable.dedup();
    (readable, faults)
}

/// False for what is not there, or is no file.
fn can_read(path: &Path) -> io::Result<bool> {
    match std::fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Ok(metadata) if !metadata.is_file() => Ok(false),
        found => found.and_then(|_| never_waiting().read(true).open(path)).map(|_| true),
    }
}

pub async fn try_pods(config: &Config) -> Option<Trial> {
    let node = config.inputs.kubernetes.as_ref()?;
    let mut trial = Trial::new(kubernetes::INPUT.to_owned());
    let decisions = match kubernetes::list_once(node).await {
        Ok(decisions) => decisions,
        Err(error) => {
            trial.faults.push(format!("its pods cannot be watched: {}", error.root_cause()));
            trial.lacks.extend(kubernetes::refused_user(&error).map(|user| lack_of_role(&user)));
            return Some(trial);
        }
    };
    let running: Vec<(String, String)> =
        decisions.iter().flat_map(|pod| pod.running.iter().map(|name| (pod.uid.clone(), name.clone()))).collect();
    let mut pods = Pods::default();
    pods.update(Some(decisions), node, clock::now());
    for pod in pods.discoveries() {
        let names = if pod.pipelines.is_empty() { "its log names it".to_owned() } else { pod.pipelines.join(", ") };
        match pod.read {
            true => trial.watched.push(format!("pod {} as {names}", pod.name)),
            false => trial.left_out.push(format!("pod {}: {}", pod.name, pod.reason)),
        }
        trial.pipelines.extend(pod.pipelines);
    }
    for selection in pods.selections(node) {
        let (readable, faults) = open_all(&selection, &[]);
        let runs =
            selection.naming.workload.as_ref().filter(|it| running.contains(&(it.uid.clone(), it.container.clone())));
        if let Some(workload) = runs.filter(|_| readable.is_empty() && faults.is_empty()) {
            let (pod, glob) = (&workload.pod, &selection.glob);
            trial.faults.push(format!("the pod {pod} runs, but no log matches {glob}; check inputs.kubernetes.logs"));
        }
        trial.faults.extend(faults);
    }
    if trial.watched.is_empty() {
        let count = counted(trial.left_out.len() as u64, "pod");
        trial.notes.push(format!("the node {} has {count}, and none is selected", node.node));
    }
    Some(trial)
}

fn lack_of_role(user: &str) -> Lack {
    let statements = vec![
        "kubectl create clusterrole lagline-pods --verb=list,watch --resource=pods".to_owned(),
        format!(
            "kubectl create clusterrolebinding lagline-pods --clusterrole=lagline-pods --user={}",
            shell_word(user)
        ),
    ];
    Lack { what: "it may not list and watch pods".to_owned(), place: "as an administrator".to_owned(), statements }
}
