//! The install commands of npm, pnpm, yarn and bun.

use serde_json::Value;

use super::{Commands, Project, file_name};
use crate::policy::argv::Argv;

const DEPENDENCY_KEYS: [&str; 4] =
    ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
const INSTALL_SCRIPTS: [&str; 4] = ["preinstall", "install", "postinstall", "prepare"];

fn parse(manifest: &str) -> Value {
    serde_json::from_str(manifest).unwrap_or_default()
}

/// Whether the project's `packageManager` field names `manager`.
pub fn declares_manager(project: &Project, manager: &str) -> bool {
    let manifest = parse(project.text("package.json"));
    manifest["packageManager"]
        .as_str()
        .is_some_and(|field| field.starts_with(&format!("{manager}@")))
}

pub fn is_workspace(project: &Project) -> bool {
    project.has("pnpm-workspace.yaml")
        || !parse(project.text("package.json"))["workspaces"].is_null()
}

pub fn npm(project: &Project) -> Commands {
    install(
        project,
        "npm ci --prefer-offline --no-audit --no-fund",
        "npm install --no-package-lock --prefer-offline --no-audit --no-fund",
    )
}

pub fn pnpm(project: &Project) -> Commands {
    install(
        project,
        "pnpm install --frozen-lockfile --prefer-offline",
        "pnpm install --no-lockfile --prefer-offline",
    )
}

pub fn yarn(project: &Project) -> Commands {
    let is_version_1 =
        !project.text("yarn.lock").contains("__metadata:") && !project.has(".yarnrc.yml");
    if is_version_1 {
        return install(
            project,
            "yarn install --frozen-lockfile --prefer-offline --non-interactive",
            "yarn install --no-lockfile --prefer-offline --non-interactive",
        );
    }
    install(project, "yarn install --immutable", "yarn install --no-immutable")
}

/// bun is told to copy, since hard links would join every desk's copy of a dependency.
pub fn bun(project: &Project) -> Commands {
    install(
        project,
        "bun install --frozen-lockfile --backend=copyfile",
        "bun install --no-save --backend=copyfile",
    )
}

/// Picks the `locked` or the `unlocked` command, or none if the project has nothing to install.
fn install(project: &Project, locked: &'static str, unlocked: &'static str) -> Commands {
    let own = parse(project.text("package.json"));
    let mut manifests = vec![own];
    if is_workspace(project) {
        let members = project.files.under(project.folder);
        let members = members.filter(|(path, _)| file_name(path) == "package.json");
        manifests.extend(members.map(|(path, _)| parse(project.files.text(path))));
    }
    let read_sources = manifests.iter().any(reads_sources);
    let has_dependencies = manifests.iter().any(|manifest| requirements(manifest).next().is_some());
    if !(project.is_locked || has_dependencies || read_sources || manifests.len() > 1) {
        return Commands::default();
    }
    let words = if project.is_locked { locked } else { unlocked };
    Commands { read_sources, ..Commands::only(Argv::of_words(words)) }
}

/// Returns the version or path that the manifest asks for, for each dependency.
fn requirements(manifest: &Value) -> impl Iterator<Item = &str> {
    let sections = DEPENDENCY_KEYS.iter().filter_map(|key| manifest[key].as_object());
    sections.flat_map(|section| section.values()).filter_map(Value::as_str)
}

/// Whether an install runs or copies the project's own files. husky's script does not count, since it
/// only sets up git hooks, which no gate needs.
fn reads_sources(manifest: &Value) -> bool {
    let mut scripts = INSTALL_SCRIPTS.iter().filter_map(|name| manifest["scripts"][name].as_str());
    scripts.any(|script| !["husky", "husky install"].contains(&script.trim()))
        || requirements(manifest)
            .any(|wanted| wanted.starts_with("file:") || wanted.starts_with('.'))
}
