//! What each program does with its arguments.
//!
//! A command is first compared with `bans`, the table of what is refused outright. If it is one of the
//! `wrappers`, the command inside it is walked. Otherwise it is offered to each family of programs in turn:
//! `git`, `net`, `files` and so on. A family's method returns `Ok(true)` if it knows the program and allows
//! the command, and `Ok(false)` to pass it on. `tools` takes whatever no family knows.
//!
//! `own` tells the project's programs from well-known ones of the same name. `inline` judges code that is
//! given to an interpreter, with `tokens`, `source` and `effects`. `output` says what a program prints.
//!
//! The tables are strings of names with spaces between them, which [`in_list`] searches.

mod archives;
mod args;
mod bans;
mod containers;
mod editors;
mod effects;
mod files;
mod find;
mod git;
mod host;
mod inline;
mod lanelog;
mod net;
mod output;
mod own;
mod source;
mod tokens;
mod tools;
mod wrappers;

pub use args::Args;
pub use lanelog::is_for_workers;

use super::shell::{Output, Shell, Stdin};
use super::value::{self, in_list};
use super::{GuardResult, Rule, rules};

/// One program with its arguments.
#[derive(Clone, Copy)]
pub struct Command<'a> {
    /// The program's name, as [`name_of`] gives it.
    name: &'a str,
    words: &'a [String],
    stdin: Stdin<'a>,
}

impl<'a> Command<'a> {
    /// Whether the program is one of `names`.
    fn is(&self, names: &str) -> bool {
        in_list(names, self.name)
    }

    /// Parses the arguments. `valued` lists the options that take a value.
    fn args(&self, valued: &str) -> Args<'a> {
        Args::parse(self.words, valued)
    }

    fn has_word(&self, list: &str) -> bool {
        self.words.iter().any(|word| in_list(list, word))
    }

    fn deny<T>(&self, rule: &'static Rule) -> GuardResult<T> {
        rule.deny(format!("{} {}", self.name, self.words.join(" ")).trim_end())
    }
}

/// Returns the name under which the tables know a program. `/usr/bin/Git.exe` is `git`,
/// `@openai/codex@latest` is `codex`, and `python3.12` is `python`.
fn name_of(program: &str) -> String {
    // `@changesets/cli` goes by its scope.
    let scope = program.strip_prefix('@').and_then(|package| package.split_once('/'));
    let scope = scope.filter(|(_, name)| in_list("cli cli@*", name));
    let name = scope.map_or(value::base_name(program), |(scope, _)| scope).to_lowercase();
    let name = [".exe", ".cmd", ".bat", ".phar"]
        .iter()
        .fold(name.as_str(), |name, end| name.strip_suffix(end).unwrap_or(name));
    let name = name.split('@').next().unwrap_or(name);
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if in_list("python pypy pip ruby perl php lua sqlite", stem) { stem } else { name }.to_owned()
}

impl Shell<'_> {
    /// Walks a program with its arguments. The walk may change this shell, so callers pass a subshell.
    pub(super) fn run(&mut self, words: &[String], stdin: Stdin) -> Output {
        let Some((program, rest)) = words.split_first() else { return Ok(String::new()) };
        let name = name_of(program);
        let command = Command { name: &name, words: rest, stdin };
        if self.is_project_program(program, &name) {
            return self.project_program(command);
        }
        // `git-push` is `git push`, but a few separate tools have such names too.
        if let Some(verb) = name.strip_prefix("git-")
            && !in_list("cliff sizer", verb)
        {
            let words = [&["git".to_owned(), verb.to_owned()], rest].concat();
            return self.nested(|shell| shell.run(&words, stdin));
        }
        self.nested(|shell| shell.program(command))
    }

    fn program(&mut self, command: Command) -> Output {
        self.check_deny_commands(command)?;
        if !value::is_known(command.name) || command.name.contains(['*', '?']) {
            return self.unnamed_program(command);
        }
        // In a function's definition, unknown arguments are judged when the function is called.
        let waits_for_call =
            self.defining && !command.words.iter().all(|word| value::is_known(word));
        if waits_for_call || matches!(command.words, [only] if in_list("--help --version -V", only))
        {
            return Ok(value::GAP.to_owned());
        }
        bans::check(command)?;
        if let Some(printed) = self.wrapped(command)? {
            return Ok(printed);
        }
        let families = [
            Self::git,
            Self::lanelog,
            Self::net,
            Self::host,
            Self::container,
            Self::inline,
            Self::archive,
            Self::files,
        ];
        for family in families {
            if family(self, command)? {
                return Ok(self.output(command));
            }
        }
        self.unknown_program(command)?;
        Ok(self.output(command))
    }

    /// Denies a command that the user has listed in `guard.deny_commands`. Each entry there is a program's
    /// name, and perhaps the words that must follow it.
    fn check_deny_commands(&self, command: Command) -> GuardResult {
        for entry in &self.policy.settings.deny_commands {
            let mut parts = entry.split_whitespace();
            if parts.next().is_none_or(|name| name_of(name) != command.name) {
                continue;
            }
            let matches_at = |at: &usize| {
                let mut words = command.words[*at..].iter();
                parts
                    .clone()
                    .all(|part| words.next().is_some_and(|word| word.eq_ignore_ascii_case(part)))
            };
            if bans::verb_places(command.words).iter().chain(&[0]).any(matches_at) {
                return command.deny(rules::COMMAND);
            }
        }
        Ok(())
    }

    /// Judges a program whose name is known only at run time. `$CC -c a.c` is ordinary, but the kernel would
    /// not stop `$GIT push`.
    fn unnamed_program(&self, command: Command) -> Output {
        let is_suspect =
            command.words.first().is_some_and(|verb| in_list("push publish commit", verb));
        if self.is_strict() || is_suspect || command.name.contains(value::HIDDEN) {
            return command.deny(rules::HIDDEN);
        }
        self.unknown_program(command)?;
        Ok(value::GAP.to_owned())
    }
}
