//! The scripts and makefiles that a gate goes through.

use std::collections::BTreeSet;
use std::path::Path;

use super::json;
use crate::platform::folders;
use crate::platform::git::CommitFiles;
use crate::platform::paths::for_shell;
use crate::policy::gate::GateCommand;
use crate::policy::gate::test_names::{has_a_tests_name, is_in_test_folder};
use crate::policy::toolchain::{file_name, is_one_of, join, split};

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

/// Every script in a folder with one of these names is a tool, and not the code under test.
const TOOL_FOLDERS: [&str; 6] = ["ci", ".ci", "scripts", "script", "tools", "hack"];
/// Words that mark a script's name as that of a check.
const SCRIPT_WORDS: [&str; 8] =
    ["check", "checks", "ci", "gate", "lint", "test", "tests", "verify"];

/// Whether [`GateScripts::find`] may need the text of a file.
pub fn is_worth_reading(path: &str, commands: &[GateCommand]) -> bool {
    let name = file_name(path);
    let mut words = commands.iter().flat_map(|command| command.argv.words());
    is_helper_script(path)
        || RUNNERS.iter().any(|(_, files)| is_one_of(name, files))
        || words.any(|word| word.contains(name))
}

/// The scripts and makefiles that a gate goes through, on the target.
#[derive(Default)]
pub struct GateScripts<'a> {
    scripts: BTreeSet<&'a str>,
    /// The file names of each runner, such as make, that the gate uses.
    runner_files: BTreeSet<&'static [&'static str]>,
    /// The texts that are yet to be searched for the names of more scripts.
    unread: Vec<String>,
}

impl<'a> GateScripts<'a> {
    /// Starts from the gate's commands, and follows every script that they name, and that those name.
    pub fn find(commands: &[GateCommand], files: &'a CommitFiles) -> Self {
        let mut found = Self::default();
        for command in commands {
            found.add_command(command, files);
        }
        let helpers: Vec<&str> = paths(files).filter(|path| is_helper_script(path)).collect();
        let mut has_read_packages = false;
        while let Some(text) = found.unread.pop() {
            for word in words(&text) {
                let name = file_name(word);
                if word.contains(['.', '/']) {
                    for path in helpers.iter().filter(|path| file_name(path) == name) {
                        found.add_script(path, files);
                    }
                }
                found.add_runner(name, files);
                if PACKAGE_RUNNERS.contains(&name) && !has_read_packages {
                    has_read_packages = true;
                    for path in paths(files).filter(|path| file_name(path) == "package.json") {
                        found.unread.push(json(files.text(path))["scripts"].to_string());
                    }
                }
            }
        }
        found
    }

    fn add_command(&mut self, command: &GateCommand, files: &'a CommitFiles) {
        let line = command.argv.as_typed();
        for script in scripts_run_by(&line) {
            // The line may change folder first, so without an exact match any path with that ending counts.
            let exact = join(&command.folder, script);
            let is_meant = |path: &&str| {
                if files.has(&exact) { *path == exact } else { Path::new(path).ends_with(script) }
            };
            for path in paths(files).filter(is_meant) {
                self.add_script(path, files);
            }
        }
        self.unread.push(line);
    }

    /// Adds the files that `program` takes its orders from, if it is one of the [`RUNNERS`].
    fn add_runner(&mut self, program: &str, files: &'a CommitFiles) {
        let Some((_, names)) = RUNNERS.iter().find(|(programs, _)| programs.contains(&program))
        else {
            return;
        };
        let own: Vec<&str> =
            paths(files).filter(|path| is_one_of(file_name(path), names)).collect();
        if !own.is_empty() && self.runner_files.insert(names) {
            for path in own {
                self.add_script(path, files);
            }
        }
    }

    /// Adds a script, and if that is a link, also the file that it leads to.
    fn add_script(&mut self, path: &'a str, files: &'a CommitFiles) {
        if !self.scripts.insert(path) {
            return;
        }
        if !files.get(path).is_some_and(|file| file.is_link()) {
            self.unread.push(files.text(path).to_owned());
            return;
        }
        let real = for_shell(&folders::plain(&Path::new(split(path).0).join(files.text(path))));
        if let Some(real) = paths(files).find(|other| *other == real) {
            self.add_script(real, files);
        }
    }

    /// Whether `path` is one of the scripts. The target need not have it, since a new `GNUmakefile` would
    /// take over from a `Makefile`.
    pub fn includes(&self, path: &str) -> bool {
        self.scripts.contains(path)
            || self.runner_files.iter().any(|names| is_one_of(file_name(path), names))
    }
}

fn paths(files: &CommitFiles) -> impl Iterator<Item = &str> {
    files.under("").map(|(path, _)| path)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_gap = |c: char| c.is_whitespace() || "\"'`;&|(){}<>=,@\\".contains(c);
    text.split(is_gap).filter(|word| !word.is_empty())
}

/// Returns the files that a line runs, by themselves or through an interpreter.
fn scripts_run_by(line: &str) -> Vec<&str> {
    let mut scripts = Vec::new();
    for command in line.split([';', '&', '|', '\n', '(', '\'', '"']) {
        let mut expects_program = true;
        let mut follows_interpreter = false;
        for word in command.split_whitespace() {
            if INTERPRETERS.contains(&file_name(word)) && (expects_program || word != ".") {
                follows_interpreter = true;
            } else if ["-m", "--test"].contains(&word) {
                follows_interpreter = false;
                expects_program = false;
            } else if !word.starts_with('-') && !word.contains('=') {
                if follows_interpreter || (expects_program && word.contains('/')) {
                    scripts.push(word.trim_start_matches("./"));
                }
                follows_interpreter = false;
                expects_program &= WRAPPERS.contains(&word) || word.starts_with(char::is_numeric);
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
    if TOOL_FOLDERS.contains(&file_name(folder)) {
        return true;
    }
    if is_in_test_folder(path) {
        return stem.starts_with("run") || (is_shell && !has_a_tests_name(path));
    }
    let is_named = stem.split(['-', '_', '.']).any(|word| SCRIPT_WORDS.contains(&word));
    is_named
        && (is_shell || stem.starts_with("run") || (folder.is_empty() && !has_a_tests_name(path)))
}
