//! Which gate to propose for a project that has none.

use crate::platform::git::CommitFiles;
use crate::policy::argv::quote;
use crate::policy::toolchain::{Install, Language, join};

/// Returns gates to propose, each as a line for a shell. The likeliest comes first.
pub fn gates(files: &CommitFiles, projects: &[Install]) -> Vec<String> {
    let mut gates = Vec::new();
    let has_target = |name: &&str| {
        files.text("Makefile").lines().any(|line| line.starts_with(&format!("{name}:")))
    };
    if let Some(target) = ["check", "test"].into_iter().find(has_target) {
        gates.push(format!("make {target}"));
    }
    // The packages of a workspace often need each other's build.
    for builds_first in [false, true] {
        let tests: Vec<String> =
            projects.iter().filter_map(|project| test_line(files, project, builds_first)).collect();
        let gate = tests.join(" && ");
        if !gate.is_empty() && !gates.contains(&gate) {
            gates.push(gate);
        }
    }
    gates
}

/// Returns the line that runs one project's tests, or None if the project seems to have none.
fn test_line(files: &CommitFiles, project: &Install, builds_first: bool) -> Option<String> {
    let mut line = project.test.clone();
    match project.toolchain.language {
        Language::JavaScript => {
            let package: serde_json::Value =
                serde_json::from_str(files.text(&join(&project.folder, "package.json"))).ok()?;
            // `npm init` writes a test script that only prints these words.
            if package["scripts"]["test"].as_str()?.contains("no test specified") {
                return None;
            }
            if builds_first && package["scripts"]["build"].is_string() {
                line = format!("{} run build && {line}", project.toolchain.program);
            }
        }
        Language::Python => {
            let mut paths = files.under(&project.folder).map(|(path, _)| path);
            if !paths.any(|path| path.ends_with(".py") && super::test_names::is_test_file(path)) {
                return None;
            }
        }
        Language::Rust | Language::Go | Language::Java => {}
    }
    if project.folder.is_empty() {
        return Some(line);
    }
    Some(format!("(cd {} && {line})", quote(&format!("./{}", project.folder))))
}
