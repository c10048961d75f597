//! Which gate to propose for a project that has none.

use crate::platform::git::CommitFiles;
use crate::policy::argv::quote;
use crate::policy::toolchain::{Install, Language, join};

/// Each is a line for a shell, and the likeliest comes first.
pub fn gates(files: &CommitFiles, projects: &[Install]) -> Vec<String> {
    let has_target =
        |name: &&str| files.text("Makefile").lines().any(|it| it.starts_with(&format!("{name}:")));
    let mut gates: Vec<String> = ["check", "test"]
        .into_iter()
        .find(has_target)
        .map(|it| format!("make {it}"))
        .into_iter()
        .collect();
    // The packages of a workspace often need each other's build.
    for builds_first in [false, true] {
        let tests: Vec<String> =
            projects.iter().filter_map(|it| test(files, it, builds_first)).collect();
        let gate = tests.join(" && ");
        if !gate.is_empty() && !gates.contains(&gate) {
            gates.push(gate);
        }
    }
    gates
}

fn test(files: &CommitFiles, project: &Install, builds_first: bool) -> Option<String> {
    let mut line = project.test.clone();
    match project.toolchain.language {
        Language::JavaScript => {
            let package: serde_json::Value =
                serde_json::from_str(files.text(&join(&project.folder, "package.json"))).ok()?;
            package["scripts"]["test"].as_str().filter(|it| !it.contains("no test specified"))?;
            if builds_first && package["scripts"]["build"].is_string() {
                line = format!("{} run build && {line}", project.toolchain.program);
            }
        }
        Language::Python => {
            let mut paths = files.under(&project.folder).map(|(path, _)| path);
            paths.find(|path| path.ends_with(".py") && super::test_names::is_test_file(path))?;
        }
        Language::Rust | Language::Go | Language::Java => {}
    }
    if project.folder.is_empty() {
        return Some(line);
    }
    Some(format!("(cd {} && {line})", quote(&format!("./{}", project.folder))))
}
