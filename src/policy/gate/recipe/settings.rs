//! The settings of test runners and linters, in files of their own or inside a manifest.

use std::path::Path;

use similar::{DiffTag, TextDiff};

use super::json;
use crate::platform::git::CommitFiles;
use crate::policy::toolchain::{file_name, is_one_of};

/// Files that hold nothing but the settings of a test runner or linter.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", ".coveragerc", "mypy.ini", "ruff.toml",
    ".ruff.toml", ".flake8", "jest.config.*", "vitest.config.*", "vitest.workspace.*", ".mocharc*", "ava.config.*",
    "karma.conf.*", "playwright.config.*", ".c8rc*", ".nycrc*", "eslint.config.*", ".eslintrc*", "turbo.json",
    "nextest.toml", "clippy.toml", ".golangci.*", ".pre-commit-config.yaml", ".rspec", "phpunit.xml*", "maven.config",
];

/// The keys of `package.json` that are part of the recipe.
const PACKAGE_KEYS: &[&str] = &["scripts", "jest", "mocha", "ava", "tap", "c8", "nyc"];

/// TOML files that hold other things too, each with the keys that are part of the recipe.
#[rustfmt::skip]
const TOML_KEYS: &[(&str, &[&str])] = &[
    ("pyproject.toml", &["tool.pytest", "tool.tox", "tool.coverage", "tool.mypy", "tool.ruff", "tool.poe", "tool.hatch.envs"]),
    ("Cargo.toml", &["test", "lib.test", "lib.doctest", "lib.harness", "package.autotests", "workspace.default-members"]),
    (".cargo/config.toml", &["alias", "target"]),
    ("bunfig.toml", &["test", "run"]),
];

/// Files that only their own tool can parse. An edit there is part of the recipe if it has one of the words.
#[rustfmt::skip]
const TELLTALE_WORDS: &[(&[&str], &[&str])] = &[
    (&["conftest.py"], &["def pytest_", "collect_ignore", "exit("]),
    (&["setup.cfg"], &["tool:pytest", "addopts", "testpaths", "python_files", "python_functions", "norecursedirs"]),
    (&[".npmrc", "pnpm-workspace.yaml"], &["script-shell", "scriptShell", "if-present", "node-options", "nodeOptions"]),
    (&["vite.config.*"], &["test:", "include", "exclude", "passWithNoTests"]),
    (&["pom.xml"], &["surefire", "failsafe", "<skip", "maven.test", "estFailureIgnore", "<exclude>", "<include>", "<test>"]),
    (
        &["build.gradle", "build.gradle.kts"],
        &["test {", " test.", "tasks.", "enabled", "ignoreFailures", "onlyIf", "exclude", "excludeTest", "includeTest"],
    ),
];

pub fn is_all_settings(path: &str) -> bool {
    is_one_of(file_name(path), SETTINGS)
}

pub fn is_worth_reading(path: &str) -> bool {
    let name = file_name(path);
    name == "package.json"
        || TOML_KEYS.iter().any(|(file, _)| Path::new(path).ends_with(file))
        || TELLTALE_WORDS.iter().any(|(files, _)| is_one_of(name, files))
}

/// For a file that holds both settings and other things, returns the work's text with the target's
/// settings put back. Returns None if the work has left the settings alone.
pub fn with_targets_part(path: &str, target: &CommitFiles, work: &CommitFiles) -> Option<String> {
    let name = file_name(path);
    let before = target.text(path);
    let after = work.text(path);
    if name == "package.json" {
        return if target.has(path) { with_package_keys(before, after) } else { None };
    }
    if let Some((_, keys)) = TOML_KEYS.iter().find(|(file, _)| Path::new(path).ends_with(file)) {
        return with_toml_keys(before, after, keys);
    }
    let (_, words) = TELLTALE_WORDS.iter().find(|(files, _)| is_one_of(name, files))?;
    without_edits_that_say(before, after, words)
}

fn with_package_keys(before: &str, after: &str) -> Option<String> {
    let before = json(before);
    let mut merged = json(after);
    if PACKAGE_KEYS.iter().all(|key| before[key] == merged[key]) {
        return None;
    }
    for key in PACKAGE_KEYS {
        let package = merged.as_object_mut()?;
        match before.get(key) {
            Some(value) => package.insert((*key).to_owned(), value.clone()),
            None => package.remove(*key),
        };
    }
    Some(format!("{merged:#}\n"))
}

fn with_toml_keys(before: &str, after: &str, keys: &[&str]) -> Option<String> {
    let before = toml::Value::Table(before.parse().ok()?);
    let mut merged = toml::Value::Table(after.parse().ok()?);
    let get = |value: &toml::Value, key: &str| {
        key.split('.').try_fold(value, |value, name| value.get(name)).cloned()
    };
    let changed: Vec<&str> =
        keys.iter().copied().filter(|key| get(&before, key) != get(&merged, key)).collect();
    if changed.is_empty() {
        return None;
    }
    for key in &changed {
        let (tables, last) = key.rsplit_once('.').unwrap_or(("", key));
        let mut table = merged.as_table_mut()?;
        for name in tables.split('.').filter(|name| !name.is_empty()) {
            table = table.entry(name).or_insert(toml::Table::new().into()).as_table_mut()?;
        }
        match get(&before, key) {
            Some(value) => table.insert(last.to_owned(), value),
            None => table.remove(last),
        };
    }
    toml::to_string(&merged).ok()
}

/// Undoes each edit that adds or removes a line with one of `words`. Returns None if there is no such edit.
fn without_edits_that_say(before: &str, after: &str, words: &[&str]) -> Option<String> {
    let old: Vec<&str> = before.split_inclusive('\n').collect();
    let new: Vec<&str> = after.split_inclusive('\n').collect();
    let mut merged = String::new();
    for edit in TextDiff::from_slices(&old, &new).ops() {
        let removed = old[edit.old_range()].concat();
        let added = new[edit.new_range()].concat();
        // The added space lets a word such as " test." match at the start of a line.
        let mut lines =
            removed.lines().chain(added.lines()).map(|line| format!(" {}", line.trim()));
        let is_telltale = edit.tag() != DiffTag::Equal
            && lines.any(|line| words.iter().any(|word| line.contains(word)));
        merged += if is_telltale { &removed } else { &added };
    }
    (merged != after).then_some(merged)
}
