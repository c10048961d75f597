//! A command line as a user types it: whether it takes a shell to run, and which shell that is.

use std::path::Path;

use crate::platform::env::Env;

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "ksh", "zsh", "fish"];

/// First words that only a shell understands.
#[rustfmt::skip]
const BUILT_IN: &[&str] = &[
    "!", ".", ":", "{", "alias", "builtin", "cd", "command", "declare", "eval", "exec", "exit", "export", "hash", "popd",
    "pushd", "readonly", "set", "setopt", "shopt", "source", "time", "trap", "type", "typeset", "ulimit", "umask", "unset",
];

const OPERATORS: [&str; 10] = ["&&", "||", "|", "&", ";", "<", ">", ">>", "2>", "2>&1"];

pub fn is_shell(program: &str) -> bool {
    let name = Path::new(program).file_name().unwrap_or_default();
    SHELLS.iter().any(|shell| name == *shell)
}

pub fn is_built_in(word: &str) -> bool {
    BUILT_IN.contains(&word)
}

/// Returns `$SHELL`, or `sh` if that is unset or is something like `nologin`.
pub fn users_shell(env: &Env) -> String {
    let shell = env.get("SHELL").and_then(|shell| shell.to_str());
    shell.filter(|shell| is_shell(shell)).unwrap_or("sh").to_owned()
}

/// Whether a shell would do more with the line than split it into words.
pub fn needs_shell(line: &str) -> bool {
    let line = line.trim();
    let first = line.split_whitespace().next().unwrap_or_default();
    let is_assignment = first.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
    if is_assignment || is_built_in(first) {
        return true;
    }
    let mut chars = line.chars();
    let mut open_quote = None;
    let mut starts_word = true;
    let mut in_braces = false;
    while let Some(c) = chars.next() {
        match (open_quote, c) {
            (None | Some('"'), '\\') => {
                chars.next();
            }
            (None | Some('"'), '$' | '`') => return true,
            (None, '\'' | '"') => open_quote = Some(c),
            (None, '&' | '|' | ';' | '<' | '>' | '\n' | '*' | '?' | '[' | '(') => return true,
            (None, '~' | '#') if starts_word => return true,
            (None, ',') if in_braces => return true,
            (None, '{' | '}') => in_braces = c == '{',
            (Some(open), _) if open == c => open_quote = None,
            _ => {}
        }
        starts_word = c.is_whitespace();
    }
    false
}

/// Replaces each placeholder in a line with `$1`, `$2` and so on, quoted as its place demands.
/// Returns the new line, and the placeholders in that order.
pub fn with_arguments(line: &str) -> (String, Vec<String>) {
    let mut script = String::new();
    let mut placeholders = Vec::new();
    let mut open_quote = None;
    let mut is_escaped = false;
    let mut rest = line;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        if c == '{'
            && !script.ends_with(['$', '{'])
            && let Some((name, after)) = name_until(rest, "}")
        {
            placeholders.push(format!("{{{name}}}"));
            let argument = format!("${{{}}}", placeholders.len());
            script += &match open_quote {
                None => format!("\"{argument}\""),
                Some('"') => argument,
                Some(_) => format!("'\"{argument}\"'"),
            };
            rest = after;
            continue;
        }
        script.push(c);
        match (open_quote, c) {
            _ if is_escaped => is_escaped = false,
            (None | Some('"'), '\\') => is_escaped = true,
            (None, '\'' | '"') => open_quote = Some(c),
            (Some(open), _) if open == c => open_quote = None,
            _ => {}
        }
    }
    (script, placeholders)
}

/// Finds a word such as `&&` that was surely meant for a shell. `find -exec` takes a `;` of its own.
pub fn stray_operator(words: &[String]) -> Option<&str> {
    let is_find = words.iter().any(|word| word.starts_with("-exec"));
    let mut operators = words.iter().map(String::as_str).filter(|word| OPERATORS.contains(word));
    operators.find(|operator| !(is_find && *operator == ";"))
}

/// Splits `text` at the first `close`, if what comes before that is a placeholder's name.
pub(super) fn name_until<'a>(text: &'a str, close: &str) -> Option<(&'a str, &'a str)> {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    text.split_once(close).filter(|(name, _)| is_name(name))
}
