//! Code that is handed to an interpreter in the command itself.

use super::{Args, Command, own};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::{Touch, Verdict};

/// Each interpreter, the options that carry code, and its other options that take a value.
#[rustfmt::skip]
const INTERPRETERS: &[(&str, &str, &str)] = &[
    ("python pypy py ipython", "-c", "-m -W -X"),
    ("node nodejs bun tsx ts-node", "-e --eval -p --print -pe", "-r --require --import --input-type"),
    ("perl", "-e -E", "-I -M"),
    ("ruby", "-e", "-I -r"),
    ("php", "-r", "-d"),
    ("lua rscript julia", "-e", ""),
];

impl Shell<'_> {
    pub(super) fn inline(&mut self, command: Command) -> Verdict<bool> {
        if command.is("awk gawk mawk nawk") {
            return self.awk(command).map(|()| true);
        } else if let ("deno", [verb, .., code]) = (command.name, command.words)
            && verb == "eval"
        {
            return self.code(code, false).map(|()| true);
        }
        let Some((_, carriers, valued)) =
            INTERPRETERS.iter().find(|(programs, ..)| command.is(programs))
        else {
            return Ok(false);
        };
        if let Some(at) = command
            .words
            .iter()
            .position(|word| word == "-m")
            .filter(|at| command.words[..*at].iter().all(|it| it.starts_with('-')))
        {
            return self.module(&command.words[at + 1..], command.stdin).map(|_| true);
        }
        let (args, rest) = Args::leading(command.words, &format!("{carriers} {valued}"));
        let mut code = args.values(carriers);
        if command.is("node nodejs") && args.has("--check -c") {
            return Ok(true);
        } else if code.is_empty() && rest.first().is_none_or(|script| script == "-") {
            code.extend(command.stdin);
        } else if code.is_empty()
            && let Some(program) = own::script_program(&rest[0])
        {
            return self.run(&[&[program.to_owned()], &rest[1..]].concat(), None).map(|_| true);
        }
        if command.is("perl ruby") && args.has("-i") {
            rest.iter().try_for_each(|file| self.write(file, Touch::Content))?;
        }
        self.code(&code.join("\n"), command.is("perl ruby php")).map(|()| !code.is_empty())
    }
}
