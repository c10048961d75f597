//! The commands that change the shell's own state, or run text in it.

use std::rc::Rc;

use super::{Output, PIPE, Shell, Stdin};
use crate::policy::argv::quote;
use crate::policy::guard::programs::Args;
use crate::policy::guard::value::{self, GAP, listed};
use crate::policy::guard::{Touch, Verdict, rules};

/// A longer value is forgotten.
const VALUE_BYTES: usize = 16 * 1024;

impl Shell<'_> {
    pub(super) fn builtin(&mut self, words: &[String], stdin: Stdin) -> Output {
        let Some((name, rest)) = words.split_first() else { return Ok(String::new()) };
        if let Some(text) = Rc::clone(&self.variables).get(&alias(name)) {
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
                operands.iter().try_for_each(|it| self.set(it))?
            }
            ("alias", _) => operands
                .iter()
                .filter_map(|it| it.split_once('='))
                .for_each(|(name, text)| self.remember(&alias(name), text)),
            ("unset", _) => operands.iter().for_each(|name| self.remember(name, "")),
            ("read" | "mapfile" | "readarray", _) => {
                // What `find` printed says which folder its lines are in.
                let line =
                    stdin.map(str::trim).filter(|text| operands.len() == 1 && !text.contains('\n'));
                let line =
                    line.map_or_else(|| value::blur(stdin.unwrap_or_default()), str::to_owned);
                operands.iter().for_each(|name| self.remember(name, &line));
            }
            ("set", _) if rest.first().is_some_and(|first| first == "--") => {
                self.arguments = Some(operands.into())
            }
            ("shift", _) => {
                self.arguments =
                    self.arguments.as_deref().and_then(|all| Some(all.get(1..)?.into()))
            }
            ("eval", _) => return self.run_text(&rest.join(" "), stdin),
            ("trap", [action, _, ..]) => drop(self.clone().run_text(action, None)?),
            ("source" | ".", [file, ..]) => return self.run_file(file, stdin),
            ("command" | "builtin", _) if !args.has("-v -V") => {
                return self.deeper(|it| it.builtin(operands, stdin));
            }
            ("command", _) => return Ok(operands.join("\n")),
            _ => return self.clone().run(words, stdin),
        }
        Ok(String::new())
    }

    pub fn enter(&mut self, folder: &str) {
        let whole = self.absolute(folder);
        let resolved = value::is_known(&whole)
            .then(|| self.resolve(folder, Touch::Content).to_string_lossy().into_owned());
        let old = std::mem::replace(&mut self.cwd, resolved.unwrap_or(whole));
        self.remember("OLDPWD", &old);
    }

    pub fn remember(&mut self, name: &str, value: &str) {
        let value = if value.len() > VALUE_BYTES { value::blur(value) } else { value.to_owned() };
        Rc::make_mut(&mut self.variables).insert(name.to_owned(), value);
    }

    /// Takes `name=value`. Some variables are commands, or say where a tool writes.
    pub fn set(&mut self, assignment: &str) -> Verdict {
        let Some((name, value)) = assignment.split_once('=') else { return Ok(()) };
        if listed(
            "GIT_CONFIG_PARAMETERS GIT_EXEC_PATH GIT_EXTERNAL_DIFF GIT_SSH GIT_SSH_COMMAND GIT_PROXY_COMMAND",
            name,
        ) {
            rules::GIT_CONFIG.deny(name)?;
        } else if listed("GIT_CONFIG_KEY_*", name) {
            self.git_setting(&format!("{value}={GAP}"))?;
        } else if listed("GIT_CONFIG GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM", name)
            && value != "/dev/null"
        {
            rules::GIT_CONFIG.deny(name)?;
        } else if listed("PAGER *_PAGER EDITOR *_EDITOR VISUAL PROMPT_COMMAND", name)
            && value::is_known(value)
        {
            self.clone().script(value, None)?;
        } else if listed(
            "CARGO_TARGET_DIR CARGO_BUILD_TARGET_DIR DESTDIR GOBIN PIP_TARGET npm_config_prefix",
            name,
        ) {
            self.write(value, Touch::Maybe)?;
        }
        self.remember(name, value);
        Ok(())
    }

    /// Text that is about to be run as commands.
    pub fn run_text(&mut self, text: &str, stdin: Stdin) -> Output {
        if text.contains(value::HIDDEN) {
            rules::HIDDEN.deny(text)
        } else {
            self.script(text, stdin)
        }
    }

    /// A script file is not read: the kernel answers for it. A pipe is.
    pub fn run_file(&mut self, file: &str, stdin: Stdin) -> Output {
        match (file, stdin) {
            (PIPE, _) => self.run_text(&self.piped.clone(), stdin),
            ("-" | "/dev/stdin" | "/dev/fd/0", Some(text)) => self.run_text(text, None),
            _ => Ok(GAP.to_owned()),
        }
    }
}

/// Aliases are kept with the variables, under names that none of those can have.
fn alias(name: &str) -> String {
    format!("alias {name}")
}
