//! Code that is handed to an interpreter in the command itself.

use super::{Args, Command, own};
use crate::policy::guard::shell::Shell;
use crate::policy::guard::{GuardResult, Touch};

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
    pub(super) fn inline(&mut self, command: Command) -> GuardResult<bool> {
        if command.is("awk gawk mawk nawk") {
            self.awk(command)?;
            return Ok(true);
        }
        if let ("deno", [verb, .., code]) = (command.name, command.words)
            && verb == "eval"
        {
            self.code(code, false)?;
            return Ok(true);
        }
        let Some((_, code_options, valued)) =
            INTERPRETERS.iter().find(|(programs, ..)| command.is(programs))
        else {
            return Ok(false);
        };
        let mut leading_options = command.words.iter().take_while(|word| word.starts_with('-'));
        if let Some(at) = leading_options.position(|word| word == "-m") {
            self.python_module(&command.words[at + 1..], command.stdin)?;
            return Ok(true);
        }
        let (args, rest) = Args::leading(command.words, &format!("{code_options} {valued}"));
        if command.is("node nodejs") && args.has("--check -c") {
            return Ok(true);
        }
        let mut code = args.values(code_options);
        if code.is_empty() {
            if rest.first().is_none_or(|script| script == "-") {
                code.extend(command.stdin);
            } else if let Some(program) = own::script_program(&rest[0]) {
                self.run(&[&[program.to_owned()], &rest[1..]].concat(), None)?;
                return Ok(true);
            }
        }
        if command.is("perl ruby") && args.has("-i") {
            self.check_writes(rest, Touch::Content)?;
        }
        self.code(&code.join("\n"), command.is("perl ruby php"))?;
        // An interpreter that runs a script file is judged like any unknown program.
        Ok(!code.is_empty())
    }
}
