//! The scripts and makefiles that a gate goes through.

use std::collections::BTreeSet;
use std::path::Path;

use super::json;
use crate::platform::folders;
use crate::platform::git::CommitFiles;
use crate::platform::paths::for_shell;
use crate::policy::gate::GateCommand;
use crate::policy::gate::test_names::{has_a_tests_name, is_in_test_folder};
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

const TOOL_FOLDERS: [&str; 6] = ["ci", ".ci", "scripts", "script", "tools", "hack"];
const SCRIPT_WORDS: [&str; 8] =
    ["check", "checks", "ci", "gate", "lint", "test", "tests", "verify"];

pub fn is_worth_reading(path: &str, commands: &[GateCommand]) -> bool {
    let name = split(path).1;
    let mut words = commands.iter().flat_map(|command| command.argv.words());
    is_helper_script(path)
        || RUNNERS.iter().any(|(_, files)| is_one_of(name, files))
        || words.any(|word| word.contains(name))
}

/// What a gate goes through, on the target.
#[derive(Default)]
pub struct Reached<'a> {
    scripts: BTreeSet<&'a str>,
    runner_files: BTreeSet<&'static [&'static str]>,
    /// The texts in which more scripts may be named.
    unread: Vec<String>,
}

impl<'a> Reached<'a> {
    pub fn from(commands: &[GateCommand], files: &'a CommitFiles) -> Self {
        let paths = || files.under("").map(|(path, _)| path);
        let mut reached = Self::default();
        for command in commands {
            let line = command.argv.as_typed();
            for word in scripts_run_by(&line) {
                let exact = join(&command.folder, word);
                let is_meant = |path: &&str| {
                    if files.has(&exact) { *path == exact } else { Path::new(path).ends_with(word) }
                };
                paths().filter(is_meant).for_each(|path| reached.add_script(path, files));
            }
            reached.unread.push(line);
        }
        let helpers: Vec<&str> = paths().filter(|path| is_helper_script(path)).collect();
        let mut has_read_packages = false;
        while let Some(text) = reached.unread.pop() {
            for word in words(&text) {
                let name = split(word).1;
                for path in helpers.iter().filter(|path| split(path).1 == name) {
                    if word.contains(['.', '/']) {
                        reached.add_script(path, files);
                    }
                }
                for (_, names) in RUNNERS.iter().filter(|(programs, _)| programs.contains(&name)) {
                    let own: Vec<&str> =
                        paths().filter(|it| is_one_of(split(it).1, names)).collect();
                    if !own.is_empty() && reached.runner_files.insert(names) {
                        own.iter().for_each(|path| reached.add_script(path, files));
                    }
                }
                if PACKAGE_RUNNERS.contains(&name) && !has_read_packages {
                    has_read_packages = true;
                    let packages = paths().filter(|path| split(path).1 == "package.json");
                    reached
                        .unread
                        .extend(packages.map(|it| json(files.text(it))["scripts"].to_string()));
                }
            }
        }
        reached
    }

    /// A link brings in the file that it leads to.
    fn add_script(&mut self, path: &'a str, files: &'a CommitFiles) {
        if !self.scripts.insert(path) {
            return;
        }
        if !files.get(path).is_some_and(|file| file.is_link()) {
            self.unread.push(files.text(path).to_owned());
            return;
        }
        let real = for_shell(&folders::plain(&Path::new(split(path).0).join(files.text(path))));
        if let Some((real, _)) = files.under("").find(|(other, _)| *other == real) {
            self.add_script(real, files);
        }
    }

    /// The path need not be on the target: a new `GNUmakefile` would take over from a `Makefile`.
    pub fn includes(&self, path: &str) -> bool {
        self.scripts.contains(path)
            || self.runner_files.iter().any(|names| is_one_of(split(path).1, names))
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

/// Whether a script is part of the recipe when the gate reaches it through another file. Its name or
/// its folder must say so, since any other script may be a test, or the very thing that is tested.
fn is_helper_script(path: &str) -> bool {
    let (folder, name) = split(path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_shell = ["", "sh", "bash"].contains(&extension);
    if !is_shell && !["py", "js", "mjs", "cjs", "ts", "rb", "pl"].contains(&extension) {
        return false;
    }
    if TOOL_FOLDERS.contains(&split(folder).1) {
        return true;
    }
    if is_in_test_folder(path) {
        return stem.starts_with("run") || (is_shell && !has_a_tests_name(path));
    }
    let is_named = stem.split(['-', '_', '.']).any(|word| SCRIPT_WORDS.contains(&word));
    is_named
        && (is_shell || stem.starts_with("run") || (folder.is_empty() && !has_a_tests_name(path)))
}
