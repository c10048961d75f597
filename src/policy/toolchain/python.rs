//! The install commands of uv, poetry and pip. Each fills a virtualenv in the project.

use std::path::{Path, PathBuf};

use toml::Value;

use super::{Commands, Project, is_one_of, join, split};
use crate::platform::folders;
use crate::platform::paths::for_shell;
use crate::policy::argv::Argv;

pub const VENV: &str = ".venv";
pub const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };
const VENV_PYTHON: &str = if cfg!(windows) { ".venv/Scripts/python" } else { ".venv/bin/python" };

/// Tools that people install beside a project without declaring them. They must run in the desk's
/// virtualenv to see the desk's code.
pub const TEST_TOOLS: [&str; 8] =
    ["pytest", "coverage", "mypy", "pylint", "flake8", "black", "ruff", "uv"];

/// The names under which projects list what their tests need.
const FOR_TESTS: [&str; 4] = ["dev", "test", "tests", "testing"];

/// Returns the folder of a virtualenv that goes on `PATH`.
pub fn venv_programs(venv: &Path) -> PathBuf {
    venv.join(if cfg!(windows) { "Scripts" } else { "bin" })
}

/// A project's `pyproject.toml`.
struct Manifest(Value);

impl Manifest {
    fn of(project: &Project) -> Self {
        Self(Value::Table(project.text("pyproject.toml").parse().unwrap_or_default()))
    }

    fn get(&self, key: &str) -> Option<&Value> {
        key.split('.').try_fold(&self.0, |value, name| value.get(name))
    }

    fn strings(&self, key: &str) -> Vec<String> {
        let items = self.get(key).and_then(Value::as_array).into_iter().flatten();
        items.filter_map(Value::as_str).map(str::to_owned).collect()
    }

    /// Returns the names of those extras or groups in `table` that are for tests.
    fn for_tests(&self, table: &str) -> Vec<&'static str> {
        let has = |name: &&str| self.get(&format!("{table}.{name}")).is_some();
        FOR_TESTS.into_iter().filter(has).collect()
    }

    /// Returns what a dependency group asks for, including what the groups that it includes ask for.
    fn group(&self, name: &str) -> Vec<String> {
        let mut groups = vec![name];
        let mut wanted = Vec::new();
        let mut next = 0;
        while let Some(group) = groups.get(next) {
            let items = self.get("dependency-groups").and_then(|all| all.get(group)?.as_array());
            for item in items.into_iter().flatten() {
                wanted.extend(item.as_str().map(str::to_owned));
                let included = item.get("include-group").and_then(Value::as_str);
                groups.extend(included.filter(|included| !groups.contains(included)));
            }
            next += 1;
        }
        wanted
    }
}

const EXTRAS: &str = "project.optional-dependencies";

pub fn uv(project: &Project) -> Commands {
    let manifest = Manifest::of(project);
    let extras = manifest.for_tests(EXTRAS).into_iter().map(|name| format!("--extra={name}"));
    let groups = manifest.for_tests("dependency-groups").into_iter().filter(|name| *name != "dev");
    let groups = groups.map(|name| format!("--group={name}"));
    let sync = Argv::of_words("uv sync --frozen --all-packages").with(extras.chain(groups));
    let lockfile = project.text("uv.lock");
    Commands {
        from_cache: Some(sync.clone()),
        steps: vec![sync],
        check_lockfile: Some(Argv::of_words("uv lock --check")),
        read_sources: ["{ directory = ", "{ path = "]
            .iter()
            .any(|source| lockfile.contains(source)),
        included: Vec::new(),
    }
}

pub fn is_poetry_project(project: &Project) -> bool {
    Manifest::of(project).get("tool.poetry").is_some()
}

pub fn poetry(project: &Project) -> Commands {
    let manifest = Manifest::of(project);
    let extras = [manifest.for_tests(EXTRAS), manifest.for_tests("tool.poetry.extras")].concat();
    let extras = extras.into_iter().map(|name| format!("--extras={name}"));
    let lockfile = project.text("poetry.lock");
    Commands {
        read_sources: ["\"directory\"", "\"file\""]
            .iter()
            .any(|kind| lockfile.contains(&format!("type = {kind}"))),
        ..Commands::only(Argv::of_words("poetry install --sync --no-interaction").with(extras))
    }
}

/// Whether pip has anything to install. A `pyproject.toml` may hold nothing but the settings of a linter.
pub fn is_pip_project(project: &Project) -> bool {
    let manifest = Manifest::of(project);
    ["project", "build-system", "dependency-groups"].iter().any(|key| manifest.get(key).is_some())
        || project.has("setup.py")
        || !requirement_files(project).is_empty()
}

fn requirement_files(project: &Project) -> Vec<String> {
    let mut names = vec!["requirements.txt".to_owned()];
    for kind in FOR_TESTS {
        names.push(format!("requirements-{kind}.txt"));
        names.push(format!("requirements_{kind}.txt"));
        names.push(format!("{kind}-requirements.txt"));
        names.push(format!("requirements/{kind}.txt"));
    }
    names.retain(|name| project.has(name));
    names
}

pub fn pip(project: &Project) -> Commands {
    let manifest = Manifest::of(project);
    let files = requirement_files(project);
    let mut wanted: Vec<String> =
        files.iter().map(|file| format!("--requirement={file}")).collect();
    let is_package = manifest.get("build-system").is_some()
        || project.has("setup.py")
        || (manifest.get("project").is_some() && project.has_folder("src"));
    if is_package {
        // The extras of a `setup.py` cannot be read. pip passes over those that it does not have.
        let is_declared = manifest.get("project").is_some();
        let extras = if is_declared { manifest.for_tests(EXTRAS) } else { FOR_TESTS.into() };
        let extras =
            if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
        wanted.push(format!("--editable=.{extras}"));
    } else {
        wanted.extend(manifest.strings("project.dependencies"));
        for name in manifest.for_tests(EXTRAS) {
            wanted.extend(manifest.strings(&format!("{EXTRAS}.{name}")));
        }
    }
    for name in manifest.for_tests("dependency-groups") {
        wanted.extend(manifest.group(name));
    }
    wanted.retain(|word| !word.contains('\0'));

    let mut steps =
        vec![Argv::of_words(PYTHON).with(["-m", "venv", "--clear", VENV].map(Into::into))];
    if !wanted.is_empty() {
        let install = ["-m", "pip", "install", "--no-input", "--disable-pip-version-check"];
        steps.push(Argv::of_words(VENV_PYTHON).with(install.map(Into::into)).with(wanted));
    }
    let included = included_files(project, &files);
    let names_sources = |path: &String| {
        !looks_like_requirements(path)
            || project.files.text(path).lines().any(|line| is_local(project, line))
    };
    let read_sources = included.iter().any(names_sources);
    Commands { steps, read_sources, included, ..Commands::default() }
}

/// Whether a path is named like a list of requirements. Only such lists are read, so one with any other
/// name must be assumed to ask for anything.
pub fn looks_like_requirements(path: &str) -> bool {
    is_one_of(path, &["*.txt", "*.in"])
        && ["req", "constraint", "dep"].iter().any(|word| path.contains(word))
}

/// Whether a requirement is a folder or file of this machine, of which pip installs a copy.
fn is_local(project: &Project, line: &str) -> bool {
    let first = line.split([' ', '[']).next().unwrap_or_default();
    let is_folder = first.contains('/') && project.has_folder(first.trim_end_matches('/'));
    line.starts_with('.') || line.contains("file:") || is_folder
}

/// Returns the paths of `lists`, and of each other list that one of them or a manifest names.
fn included_files(project: &Project, lists: &[String]) -> Vec<String> {
    let mut found: Vec<String> = lists.iter().map(|name| join(project.folder, name)).collect();
    let manifests =
        ["pyproject.toml", "setup.py", "setup.cfg"].map(|name| join(project.folder, name));
    let mut unread = [&found[..], &manifests].concat();
    while let Some(path) = unread.pop() {
        let words =
            project.files.text(&path).split(|c: char| c.is_whitespace() || "\"'=,[]()".contains(c));
        for word in words.filter(|word| is_one_of(word, &["*.txt", "*.in", "*.pip"])) {
            let name = word.trim_start_matches("-r").trim_start_matches("-c");
            let other = for_shell(&folders::plain(&Path::new(split(&path).0).join(name)));
            // A manifest also names its licence and its readme.
            let is_a_list = !manifests.contains(&path) || looks_like_requirements(&other);
            if is_a_list && project.files.has(&other) && !found.contains(&other) {
                found.push(other.clone());
                unread.push(other);
            }
        }
    }
    found
}
