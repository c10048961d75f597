//! What each program does with its arguments.
//!
//! `bans` is the table of what is refused outright. `wrappers` run other commands, and `inline`
//! runs code. `own` tells the project's programs from their namesakes. `tools` takes what no other
//! module knows, and `output` says what the simplest programs print. The rest are named for theirs.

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
use super::value::{self, listed};
use super::{Rule, Verdict, rules};

/// One program with its arguments.
#[derive(Clone, Copy)]
pub struct Command<'a> {
    /// As [`name_of`] gives it.
    name: &'a str,
    words: &'a [String],
    stdin: Stdin<'a>,
}

impl<'a> Command<'a> {
    fn is(&self, names: &str) -> bool {
        listed(names, self.name)
    }

    fn args(&self, valued: &str) -> Args<'a> {
        Args::parse(self.words, valued)
    }

    fn has_word(&self, list: &str) -> bool {
        self.words.iter().any(|word| listed(list, word))
    }

    fn deny<T>(&self, rule: &'static Rule) -> Verdict<T> {
        rule.deny(format!("{} {}", self.name, self.words.join(" ")).trim_end())
    }
}

/// `/usr/bin/Git.exe` is `git`, `@openai/codex@latest` is `codex`, and `python3.12` is `python`.
fn name_of(program: &str) -> String {
    // `@changesets/cli` goes by its scope.
    let scope = program.strip_prefix('@').and_then(|package| package.split_once('/'));
    let scope = scope.filter(|(_, name)| listed("cli cli@*", name));
    let name = scope.map_or(value::base_name(program), |(scope, _)| scope).to_lowercase();
    let name = [".exe", ".cmd", ".bat", ".phar"]
        .iter()
        .fold(name.as_str(), |name, end| name.strip_suffix(end).unwrap_or(name));
    let name = name.split('@').next().unwrap_or(name);
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if listed("python pypy pip ruby perl php lua sqlite", stem) { stem } else { name }.to_owned()
}

impl Shell<'_> {
    /// It may change this shell, which is the program's own.
    pub(super) fn run(&mut self, words: &[String], stdin: Stdin) -> Output {
        let Some((program, rest)) = words.split_first() else { return Ok(String::new()) };
        let name = name_of(program);
        if self.is_own(program, &name) {
            return self.own(Command { name: &name, words: rest, stdin });
        }
        self.deeper(|shell| {
            match name.strip_prefix("git-").filter(|_| !listed("git-cliff git-sizer", &name)) {
                Some(verb) => {
                    shell.run(&[&["git".to_owned(), verb.to_owned()], rest].concat(), stdin)
                }
                None => shell.program(Command { name: &name, words: rest, stdin }),
            }
        })
    }

    fn program(&mut self, command: Command) -> Output {
        self.configured(command)?;
        if !value::is_known(command.name) || command.name.contains(['*', '?']) {
            return self.unnamed(command);
        }
        let waits_for_call =
            self.defining && !command.words.iter().all(|word| value::is_known(word));
        if waits_for_call || matches!(command.words, [only] if listed("--help --version -V", only))
        {
            return Ok(value::GAP.to_owned());
        }
        bans::check(command)?;
        if let Some(printed) = self.wrapped(command)? {
            return Ok(printed);
        }
        let judges = [
            Self::git,
            Self::lanelog,
            Self::net,
            Self::host,
            Self::container,
            Self::inline,
            Self::archive,
            Self::files,
        ];
        for judge in judges {
            if judge(self, command)? {
                return Ok(self.output(command));
            }
        }
        self.any_program(command).map(|()| self.output(command))
    }

    /// `guard.deny_commands`: a name, and perhaps the words that follow it.
    fn configured(&self, command: Command) -> Verdict {
        let matches = |entry: &&String| {
            let mut parts = entry.split_whitespace();
            let starts = |at: &usize| {
                let mut words = command.words[*at..].iter();
                parts
                    .clone()
                    .skip(1)
                    .all(|part| words.next().is_some_and(|word| word.eq_ignore_ascii_case(part)))
            };
            let is_named = bans::verb_places(command.words).iter().chain(&[0]).any(starts);
            is_named && parts.next().is_some_and(|name| name_of(name) == command.name)
        };
        self.fence
            .settings
            .deny_commands
            .iter()
            .find(matches)
            .map_or(Ok(()), |_| command.deny(rules::COMMAND))
    }

    /// `$CC -c a.c` is ordinary, but the kernel would not stop `$GIT push`.
    fn unnamed(&self, command: Command) -> Output {
        let is_telling =
            command.words.first().is_some_and(|verb| listed("push publish commit", verb));
        if self.is_strict() || is_telling || command.name.contains(value::HIDDEN) {
            return command.deny(rules::HIDDEN);
        }
        self.any_program(command).map(|()| value::GAP.to_owned())
    }
}
