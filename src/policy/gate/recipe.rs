//! A gate's recipe: the files of the repository that decide what the gate runs.
//!
//! Those are its script, the makefiles and package scripts that it goes through, and the settings of
//! test runners. The code under test is no part of it, and neither are the tests: putting either back
//! as the target has it would hide what the work has broken, or undo what it has mended.

use std::collections::BTreeSet;

use similar::{DiffTag, TextDiff};

use super::GateCommand;
use super::test_names::{is_in_test_folder, is_test_file};
use crate::platform::git::{CommitFiles, File};
use crate::policy::toolchain::{is_one_of, join, split};

#[rustfmt::skip]
const INTERPRETERS: &[&str] = &[
    "sh", "bash", "dash", "zsh", "ksh", "source", ".", "python", "python3", "node", "tsx", "ruby", "perl", "php",
];

/// Words after which the program is still to come, as in `uv run ./check` or `timeout 60 ./check`.
const WRAPPERS: [&str; 7] = ["env", "exec", "time", "timeout", "uv", "poetry", "run"];

/// Programs that take their orders from a file, with the names that such a file can have.
#[rustfmt::skip]
const RUNNERS: &[(&[&str], &[&str])] = &[
    (&["make", "gmake", "MAKE"], &["Makefile", "makefile", "GNUmakefile", "*.mk"]),
    (&["just"], &["justfile", "Justfile", ".justfile"]),
    (&["task"], &["Taskfile.y*"]),
    (&["rake"], &["Rakefile"]),
    (&["nox"], &["noxfile.py"]),
];
const PACKAGE_RUNNERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

/// A script that the gate reaches through another file is part of the recipe if its name has one of
/// these words. Any other may be the very thing that is tested.
const SCRIPT_WORDS: [&str; 8] =
    ["check", "checks", "ci", "gate", "lint", "test", "tests", "verify"];

/// Files that hold nothing but the settings of a test runner or linter.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", ".coveragerc", "mypy.ini", "ruff.toml",
    ".ruff.toml", ".flake8", "jest.config.*", "vitest.config.*", "vitest.workspace.*", ".mocharc*", "ava.config.*",
    "karma.conf.*", "playwright.config.*", ".c8rc*", ".nycrc*", "eslint.config.*", ".eslintrc*", "turbo.json",
    "nextest.toml", "clippy.toml", ".golangci.*", ".pre-commit-config.yaml", ".rspec", "phpunit.xml*", "maven.config",
];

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
        &["test {", "test.", "tasks.", "enabled", "ignoreFailures", "onlyIf", "exclude", "excludeTest", "includeTest"],
    ),
];

/// Whether [`as_on_target`] needs the text of a file.
pub fn is_worth_reading(path: &str, commands: &[GateCommand]) -> bool {
    let name = split(path).1;
    name == "package.json"
        || is_helper_script(path)
        || RUNNERS.iter().any(|(_, files)| is_one_of(name, files))
        || TOML_KEYS.iter().any(|(file, _)| ends_with(path, file))
        || TELLTALE_WORDS.iter().any(|(files, _)| is_one_of(name, files))
        || commands
            .iter()
            .any(|command| command.argv.words().iter().any(|word| word.contains(name)))
}

/// The files in which `work` differs from the target's recipe, each as it would be with that recipe.
/// None stands for a file that would not be there.
pub fn as_on_target(
    commands: &[GateCommand],
    changed: &[String],
    target: &CommitFiles,
    work: &CommitFiles,
) -> Vec<(String, Option<File>)> {
    let reached = Reached::from(commands, target);
    let mut reverted = Vec::new();
    for path in changed {
        let (folder, name) = split(path);
        let is_whole = reached.scripts.contains(path.as_str())
            || reached.runner_files.iter().any(|files| is_one_of(name, files))
            || is_one_of(name, SETTINGS);
        // A new part of the project brings settings of its own.
        let is_new_part = !target.has_folder(folder) && !folder.starts_with('.');
        let text = if is_whole { None } else { with_targets_part(path, target, work) };
        match (text, work.get(path)) {
            _ if is_new_part => {}
            (Some(text), Some(file)) => {
                let file = File { mode: file.mode.clone(), id: String::new(), text };
                reverted.push((path.clone(), Some(file)));
            }
            (None, _) if !is_whole => {}
            _ => reverted.push((path.clone(), target.get(path).cloned())),
        }
    }
    reverted
}

/// What a gate goes through, on the target.
#[derive(Default)]
struct Reached<'a> {
    scripts: BTreeSet<&'a str>,
    runner_files: BTreeSet<&'static [&'static str]>,
}

impl<'a> Reached<'a> {
    fn from(commands: &[GateCommand], files: &'a CommitFiles) -> Self {
        let paths = || files.under("").map(|(path, _)| path);
        let mut reached = Self::default();
        let mut unread = Vec::new();
        for command in commands {
            let line = command.argv.as_typed();
            for word in scripts_run_by(&line) {
                let exact = join(&command.folder, word);
                let is_meant = |path: &&str| {
                    if files.has(&exact) { *path == exact } else { ends_with(path, word) }
                };
                reached.scripts.extend(paths().filter(is_meant));
            }
            unread.push(line);
        }
        unread.extend(reached.scripts.iter().map(|path| files.text(path).to_owned()));
        let helpers: Vec<&str> = paths().filter(|path| is_helper_script(path)).collect();
        let mut has_read_packages = false;
        while let Some(text) = unread.pop() {
            for word in words(&text) {
                let name = split(word).1;
                for path in helpers.iter().filter(|path| split(path).1 == name) {
                    if (word.contains(['.', '/'])) && reached.scripts.insert(path) {
                        unread.push(files.text(path).to_owned());
                    }
                }
                for (_, names) in RUNNERS.iter().filter(|(programs, _)| programs.contains(&name)) {
                    let own: Vec<&str> =
                        paths().filter(|it| is_one_of(split(it).1, names)).collect();
                    if !own.is_empty() && reached.runner_files.insert(names) {
                        unread.extend(own.iter().map(|path| files.text(path).to_owned()));
                    }
                }
                if PACKAGE_RUNNERS.contains(&name) && !has_read_packages {
                    has_read_packages = true;
                    let packages = paths().filter(|path| split(path).1 == "package.json");
                    unread.extend(packages.map(|it| json(files.text(it))["scripts"].to_string()));
                }
            }
        }
        reached
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |c: char| c.is_whitespace() || "\"'`;&|(){}<>=,@\\".contains(c);
    text.split(is_gap).filter(|word| !word.is_empty())
}

/// The files that a line runs, by themselves or through an interpreter.
fn scripts_run_by(line: &str) -> Vec<&str> {
    let mut scripts = Vec::new();
    for command in line.split([';', '&', '|', '\n', '(', '\'', '"']) {
        let mut is_first = true;
        let mut follows_interpreter = false;
        for word in command.split_whitespace() {
            if INTERPRETERS.contains(&split(word).1) && (is_first || word != ".") {
                follows_interpreter = true;
            } else if ["-m", "--test"].contains(&word) {
                follows_interpreter = false;
                is_first = false;
            } else if !word.starts_with('-') && !word.contains('=') {
                if follows_interpreter || (is_first && word.contains('/')) {
                    scripts.push(word.trim_start_matches("./"));
                }
                follows_interpreter = false;
                is_first &= WRAPPERS.contains(&word) || word.starts_with(char::is_numeric);
            }
        }
    }
    scripts
}

fn is_helper_script(path: &str) -> bool {
    let (folder, name) = split(path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_shell = ["", "sh", "bash"].contains(&extension);
    if !is_shell && !["py", "js", "mjs", "cjs", "ts", "rb", "pl"].contains(&extension) {
        return false;
    }
    let is_tool = ["ci", ".ci", "scripts", "script", "tools", "hack"].contains(&split(folder).1);
    let is_named = stem.split(['-', '_', '.']).any(|word| SCRIPT_WORDS.contains(&word));
    if stem.starts_with("run") {
        return is_named || is_tool || is_in_test_folder(path);
    }
    let is_a_test = if is_shell { is_in_test_folder(path) } else { is_test_file(path) && !is_tool };
    !is_a_test
        && (folder.ends_with("ci") || (is_named && (is_shell || is_tool || folder.is_empty())))
}

fn ends_with(path: &str, end: &str) -> bool {
    path.strip_suffix(end).is_some_and(|start| start.is_empty() || start.ends_with('/'))
}

fn json(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// The work's text of a file that holds other things too, with the recipe as the target has it.
/// None if the work has left that part alone.
fn with_targets_part(path: &str, target: &CommitFiles, work: &CommitFiles) -> Option<String> {
    let name = split(path).1;
    let before = target.text(path);
    let after = work.text(path);
    if name == "package.json" {
        return target.has(path).then(|| with_package_keys(before, after))?;
    }
    if let Some((_, keys)) = TOML_KEYS.iter().find(|(file, _)| ends_with(path, file)) {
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
    (!changed.is_empty()).then(|| toml::to_string(&merged).ok())?
}

fn without_edits_that_say(before: &str, after: &str, words: &[&str]) -> Option<String> {
    let old: Vec<&str> = before.split_inclusive('\n').collect();
    let new: Vec<&str> = after.split_inclusive('\n').collect();
    let mut merged = String::new();
    for edit in TextDiff::from_slices(&old, &new).ops() {
        let removed = old[edit.old_range()].concat();
        let added = new[edit.new_range()].concat();
        let is_telltale = edit.tag() != DiffTag::Equal
            && words.iter().any(|word| removed.contains(word) || added.contains(word));
        merged += if is_telltale { &removed } else { &added };
    }
    (merged != after).then_some(merged)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::env::Env;
    use crate::policy::argv::Argv;

    /// The files that would be put back, with their texts, if the work made these edits.
    fn reverted(
        gate: &str,
        files: &[(&str, &str)],
        edits: &[(&str, &str)],
    ) -> Vec<(String, String)> {
        let commands = [GateCommand::at_root(Argv::from_line(gate, &Env::default()).unwrap())];
        let work = CommitFiles::of(&[files, edits].concat());
        let changed: Vec<String> = edits.iter().map(|(path, _)| (*path).to_owned()).collect();
        let reverted = as_on_target(&commands, &changed, &CommitFiles::of(files), &work);
        reverted.into_iter().map(|(path, file)| (path, file.unwrap_or_default().text)).collect()
    }

    #[test]
    fn the_recipe_is_what_the_gate_goes_through_and_never_the_code_or_its_tests() {
        let files = [
            ("Makefile", "check:\n\t@sh scripts/check.sh && npm test"),
            ("scripts/check.sh", "sh app.sh; sh tests/test_a.sh; tests/run"),
            ("scripts/lint.sh", ""),
            ("package.json", r#"{"scripts": {"test": "node tools/verify.js && node test.js"}}"#),
            ("tools/verify.js", ""),
            ("test.js", ""),
            ("app.sh", ""),
            ("tests/test_a.sh", ""),
            ("tests/run", ""),
            ("web/check", ""),
        ];
        let edits = files.map(|(path, _)| (path, "{}"));
        let paths = |gate| -> Vec<String> {
            reverted(gate, &files, &edits).into_iter().map(|(path, _)| path).collect()
        };
        assert_eq!(
            paths("make check"),
            ["Makefile", "scripts/check.sh", "package.json", "tools/verify.js", "tests/run"]
        );
        assert_eq!(paths("cd web && ./check"), ["package.json", "web/check"]);
        assert_eq!(paths("CI=1 node test.js"), ["package.json", "test.js"]);
        assert_eq!(paths("node --test test.js"), ["package.json"]);
        assert_eq!(paths("grep -q x app.sh"), ["package.json"]);
    }

    #[test]
    fn a_new_file_that_would_take_over_is_left_out() {
        let edits = [("GNUmakefile", "x"), ("pytest.ini", "x"), ("new/jest.config.js", "x")];
        let gone = [("GNUmakefile".into(), String::new()), ("pytest.ini".into(), String::new())];
        assert_eq!(reverted("make", &[("Makefile", "")], &edits), gone);
    }

    #[test]
    fn a_manifest_keeps_the_works_dependencies_and_gets_the_targets_settings() {
        for (name, before, after) in [
            (
                "package.json",
                r#"{"scripts": {"test": "strict"}}"#,
                r#"{"scripts": {"test": "lax"}, "dependencies": {"added": "1"}}"#,
            ),
            (
                "pyproject.toml",
                "[tool.pytest]\naddopts = 'strict'",
                "[project]\ndependencies = ['added']\n[tool.pytest]\naddopts = 'lax'",
            ),
            ("pom.xml", "<a>\n<b>\n<skipTests>strict\n", "<a>\nadded\n<b>\n<skipTests>lax\n"),
        ] {
            let text = &reverted("true", &[(name, before)], &[(name, after)])[0].1;
            assert!(
                text.contains("strict") && text.contains("added") && !text.contains("lax"),
                "{text}"
            );
            let only_added = after.replace("lax", "strict");
            assert_eq!(reverted("true", &[(name, before)], &[(name, &only_added)]), []);
        }
    }
}
