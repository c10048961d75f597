//! The commands that change the shell's own state, or run text in it.

use std::rc::Rc;

use super::{Output, PIPE, Shell, Stdin};
use crate::policy::argv::quote;
use crate::policy::guard::programs::Args;
use crate::policy::guard::value::{self, GAP, in_list};
use crate::policy::guard::{GuardResult, Touch, rules};

/// A variable's value is forgotten if it is longer than this.
const VALUE_BYTES: usize = 16 * 1024;

impl Shell<'_> {
    /// Walks an alias or a builtin. Any other command is walked as a program, in a subshell.
    pub(super) fn builtin(&mut self, words: &[String], stdin: Stdin) -> Output {
        let Some((name, rest)) = words.split_first() else { return Ok(String::new()) };
        if let Some(text) = Rc::clone(&self.variables).get(&alias(name)) {
            // An alias is not expanded inside itself.
            Rc::make_mut(&mut self.variables).remove(&alias(name));
            let quoted: Vec<String> = rest.iter().map(|word| quote(word)).collect();
            return self.script(&format!("{text} {}", quoted.join(" ")), stdin);
        }
        let (args, operands) =
            Args::leading(rest, if name == "read" { "-d -n -N -p -t -u" } else { "" });
        match (name.as_str(), operands) {
            ("cd" | "pushd", [folder, ..]) if folder != "-" => self.enter(folder),
            ("cd", []) => self.enter(&self.variable("HOME")),
            ("cd" | "pushd" | "popd", _) => self.enter(&self.variable("OLDPWD")),
            ("export" | "declare" | "typeset" | "local" | "readonly", _) => {
                for assignment in operands {
                    self.set(assignment)?;
                }
            }
            ("alias", _) => {
                for (name, text) in operands.iter().filter_map(|operand| operand.split_once('=')) {
                    self.remember(&alias(name), text);
                }
            }
            ("unset", _) => {
                for name in operands {
                    self.remember(name, "");
                }
            }
            ("read" | "mapfile" | "readarray", _) => {
                // A single line is kept as it is, since what `find` printed says which folder the files are in.
                let line = match stdin.map(str::trim) {
                    Some(line) if operands.len() == 1 && !line.contains('\n') => line.to_owned(),
                    _ => value::blur(stdin.unwrap_or_default()),
                };
                for name in operands {
                    self.remember(name, &line);
                }
            }
            ("set", _) if rest.first().is_some_and(|first| first == "--") => {
                self.arguments = Some(operands.into())
            }
            ("shift", _) => {
                self.arguments =
                    self.arguments.as_deref().and_then(|all| Some(all.get(1..)?.into()))
            }
            ("eval", _) => return self.run_text(&rest.join(" "), stdin),
            ("trap", [action, _, ..]) => {
                self.clone().run_text(action, None)?;
            }
            ("source" | ".", [file, ..]) => return self.run_file(file, stdin),
            ("command" | "builtin", _) if !args.has("-v -V") => {
                return self.nested(|shell| shell.builtin(operands, stdin));
            }
            ("command", _) => return Ok(operands.join("\n")),
            _ => return self.clone().run(words, stdin),
        }
        Ok(String::new())
    }

    /// Changes the current folder, as `cd` does.
    pub fn enter(&mut self, folder: &str) {
        let mut new = self.absolute(folder);
        if value::is_known(&new) {
            new = self.resolve(folder, Touch::Content).to_string_lossy().into_owned();
        }
        let old = std::mem::replace(&mut self.cwd, new);
        self.remember("OLDPWD", &old);
    }

    /// Stores a variable's value, without judging it.
    pub fn remember(&mut self, name: &str, value: &str) {
        let value = if value.len() > VALUE_BYTES { value::blur(value) } else { value.to_owned() };
        Rc::make_mut(&mut self.variables).insert(name.to_owned(), value);
    }

    /// Judges and stores an assignment, `name=value`. Some variables are commands, or say where a tool writes.
    pub fn set(&mut self, assignment: &str) -> GuardResult {
        let Some((name, value)) = assignment.split_once('=') else { return Ok(()) };
        if in_list(
            "GIT_CONFIG_PARAMETERS GIT_EXEC_PATH GIT_EXTERNAL_DIFF GIT_SSH GIT_SSH_COMMAND GIT_PROXY_COMMAND",
            name,
        ) {
            rules::GIT_CONFIG.deny(name)?;
        } else if in_list("GIT_CONFIG_KEY_*", name) {
            self.git_setting(&format!("{value}={GAP}"))?;
        } else if in_list("GIT_CONFIG GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM", name)
            && value != "/dev/null"
        {
            rules::GIT_CONFIG.deny(name)?;
        } else if in_list("PAGER *_PAGER EDITOR *_EDITOR VISUAL PROMPT_COMMAND", name)
            && value::is_known(value)
        {
            self.clone().script(value, None)?;
        } else if in_list(
            "CARGO_TARGET_DIR CARGO_BUILD_TARGET_DIR DESTDIR GOBIN PIP_TARGET npm_config_prefix",
            name,
        ) {
            self.check_write(value, Touch::Maybe)?;
        }
        self.remember(name, value);
        Ok(())
    }

    /// Walks text that is about to be run as commands. Decoded or downloaded text is refused.
    pub fn run_text(&mut self, text: &str, stdin: Stdin) -> Output {
        if text.contains(value::HIDDEN) {
            rules::HIDDEN.deny(text)
        } else {
            self.script(text, stdin)
        }
    }

    /// Walks a script that comes through a pipe. A script in a real file is not read, and is left
    /// to the kernel.
    pub fn run_file(&mut self, file: &str, stdin: Stdin) -> Output {
        match (file, stdin) {
            (PIPE, _) => self.run_text(&self.piped.clone(), stdin),
            ("-" | "/dev/stdin" | "/dev/fd/0", Some(text)) => self.run_text(text, None),
            _ => Ok(GAP.to_owned()),
        }
    }
}

/// Returns the key under which an alias is kept among the variables. No variable can have such a name.
fn alias(name: &str) -> String {
    format!("alias {name}")
}
