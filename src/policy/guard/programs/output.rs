//! What a program prints, where that can be told. The next command may take it for a path or run it.

use super::{Command, bans};
use crate::policy::guard::shell::{PIPE, Shell};
use crate::policy::guard::value::{self, FOUND, GAP, HIDDEN, NUMBER, in_list};

impl Shell<'_> {
    /// Returns what the command prints, with gaps for whatever cannot be told.
    pub(super) fn output(&self, command: Command) -> String {
        let args = command.args("-n -c -e");
        let input = command.stdin.unwrap_or(GAP);
        let first = args.operands.first().copied();
        let line = match (command.name, first) {
            ("echo", _) => {
                let flags = command
                    .words
                    .iter()
                    .take_while(|word| in_list("-n -e -E -ne -en", word))
                    .count();
                let text = command.words[flags..].join(" ");
                if flags > 0 { value::unescape(&text) } else { text }
            }
            ("printf", _) => return printf(command.words),
            ("cat", Some(PIPE)) => return self.piped.to_string(),
            ("cat", None | Some("-")) | ("tee", _) | ("head" | "tail" | "sort" | "uniq", None) => {
                return input.to_owned();
            }
            ("pwd", _) => self.cwd.clone(),
            ("mktemp", _) => self.mktemp_path(command),
            ("which", Some(name)) => name.to_owned(),
            ("basename", Some(path)) => value::base_name(path).to_owned(),
            ("dirname", Some(path)) if value::is_known(path) => {
                path.rsplit_once('/').map_or(".", |(folder, _)| folder).to_owned()
            }
            ("realpath" | "readlink", Some(path)) => self.absolute(path),
            ("git", _) if command.has_word("--show-toplevel") && !command.has_word("-C") => {
                self.policy.worktree.to_string_lossy().into_owned()
            }
            ("git", _)
                if command.has_word("--git-dir --absolute-git-dir --git-common-dir --git-path") =>
            {
                self.git_folder(command)
            }
            ("ls", None) if args.has("-A -a") && !args.has("-l -I --ignore") => {
                "*\n.git".to_owned()
            }
            ("git", _) if command.has_word("ls-files --name-only") => "*".to_owned(),
            ("date" | "nproc" | "seq" | "id" | "wc", _) => NUMBER.to_owned(),
            ("lsof" | "fuser", _) if self.names_own_port(command) => NUMBER.to_owned(),
            ("pgrep", _) if args.has("-P --parent") => NUMBER.to_owned(),
            ("pgrep" | "pidof" | "ps" | "lsof" | "fuser" | "ss" | "netstat", _) => FOUND.to_owned(),
            ("docker" | "podman", _)
                if bans::has_verb(command.words, "ps, images, * ls")
                    && !args.has("-f --filter") =>
            {
                FOUND.to_owned()
            }
            (
                "base64" | "base32" | "xxd" | "rev" | "openssl" | "curl" | "wget" | "gunzip"
                | "zcat",
                _,
            ) => HIDDEN.to_owned(),
            _ if command.is("true : test [ mkdir touch rm cp mv chmod sleep set") => {
                return String::new();
            }
            _ => value::blur(input),
        };
        line + "\n"
    }

    /// Returns the git folder that `git rev-parse` would print. The common one is in the main checkout.
    fn git_folder(&self, command: Command) -> String {
        let main = self.policy.neighbours.last().filter(|_| command.has_word("--git-common-dir"));
        if self.is_scratch(".") {
            return self.absolute(".git");
        }
        format!("{}/.git", main.unwrap_or(&self.policy.worktree).display())
    }
}

fn printf(words: &[String]) -> String {
    let Some((format, values)) = words.split_first() else { return String::new() };
    let format = value::unescape(format);
    let mut values = values.iter().peekable();
    let mut text = String::new();
    // The format is used again for as long as values are left.
    loop {
        let mut parts = format.split('%');
        text += parts.next().unwrap_or_default();
        for part in parts {
            text += values.next().map_or("", String::as_str);
            text += part.split_once(char::is_alphabetic).map_or("", |(_, after)| after);
        }
        if values.peek().is_none()
            || !format.contains('%')
            || text.len() > crate::limits::GUARD_COMMAND_BYTES
        {
            return text;
        }
    }
}
