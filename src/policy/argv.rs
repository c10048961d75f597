//! Commands as lists of words. No shell ever sees them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Code, Result};
use crate::platform::env::Env;
use crate::platform::paths;

/// A program and its arguments. Never empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct Argv(Vec<String>);

impl TryFrom<Vec<String>> for Argv {
    type Error = &'static str;

    fn try_from(words: Vec<String>) -> std::result::Result<Self, Self::Error> {
        if words.first().is_none_or(String::is_empty) {
            return Err("a command needs a program as its first word");
        }
        if words.iter().any(|word| word.contains('\0')) {
            return Err("a command cannot hold a NUL character");
        }
        Ok(Self(words))
    }
}

impl Argv {
    /// Splits a line as a shell would, and refuses one that needs a shell to mean what it says.
    pub fn split(line: &str) -> Result<Self> {
        let refuse = |why: &str| Code::Usage.because(format!("cannot run `{line}`: {why}"));
        let words = shlex::split(&paths::protect_separators(line))
            .ok_or_else(|| refuse("a quote is not closed").hint("close the quote"))?;
        let assignment =
            words.first().is_some_and(|first| first.contains('=') && !first.contains('/'));
        if assignment || has_shell_operator(line.trim()) {
            let wrapped = format!("sh -c {}", quote(line));
            return Err(
                refuse("commands run without a shell").hint(format!("ask for one: {wrapped}"))
            );
        }
        Self::try_from(words)
            .map_err(|why| refuse(why).hint("give a command, such as \"make check\""))
    }

    pub fn program(&self) -> &str {
        &self.0[0]
    }

    /// With `from` replaced in each word.
    pub fn replacing(&self, from: &str, to: &str) -> Self {
        Self(self.0.iter().map(|word| word.replace(from, to)).collect())
    }

    pub fn with(&self, more: impl IntoIterator<Item = String>) -> Self {
        Self(self.0.iter().cloned().chain(more).collect())
    }

    pub fn shell(line: &str) -> Self {
        Self(["sh", "-c", line].map(str::to_owned).into())
    }

    pub fn args(&self) -> &[String] {
        &self.0[1..]
    }
}

/// `true && false` would otherwise pass, as `true` with two arguments.
fn has_shell_operator(line: &str) -> bool {
    let (mut chars, mut open_quote) = (line.chars(), None);
    while let Some(c) = chars.next() {
        match (open_quote, c) {
            (None | Some('"'), '\\') => drop(chars.next()),
            (None, '\'' | '"') => open_quote = Some(c),
            (None, '&' | '|' | ';' | '<' | '>' | '$' | '`' | '\n') => return true,
            (Some(open), _) if open == c => open_quote = None,
            _ => {}
        }
    }
    false
}

/// Makes one word safe to paste into a shell.
pub fn quote(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), Into::into)
}

impl fmt::Display for Argv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" "))
    }
}

/// A command from the config, whose words may hold placeholders such as `{worktree}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Template(Argv);

impl Template {
    pub fn program(&self) -> &str {
        self.0.program()
    }

    /// Refuses a placeholder that is not in `known`.
    pub fn check(&self, known: &[&str]) -> Result<()> {
        self.filled(&known.iter().map(|name| (*name, (*name).to_owned())).collect::<Vec<_>>())
            .map(drop)
    }

    pub fn fill(&self, env: &Env, values: &[(&str, String)]) -> Result<Argv> {
        if env.is_batch_file(self.program()) {
            self.check_plain(values)?;
        }
        self.filled(values)
    }

    /// `cmd.exe` would take `&` or `%` in a value for its own, and no quoting stops that in every script.
    fn check_plain(&self, values: &[(&str, String)]) -> Result<()> {
        let is_plain = |c: char| c.is_alphanumeric() || r" _-.,:=+@/\".contains(c);
        let is_used = |name| self.0.0.iter().any(|word| word.contains(&format!("{{{name}}}")));
        match values.iter().find(|(name, value)| is_used(name) && !value.chars().all(is_plain)) {
            Some((name, value)) => Err(Code::BadConfig
                .because(format!("{} is a batch file, and {{{name}}} is `{value}`, which cmd.exe would not take as text", self.program()))
                .hint("call the program that the batch file calls, or rename what the value stands for")),
            None => Ok(()),
        }
    }

    fn filled(&self, values: &[(&str, String)]) -> Result<Argv> {
        let words: Vec<String> =
            self.0.0.iter().map(|word| fill_word(word, values)).collect::<Result<_>>()?;
        words.try_into().map_err(|why| Code::BadConfig.because(why))
    }
}

/// `{name}` is a placeholder and `{{name}}` is the text `{name}`. Other braces, and `${name}`, are text.
fn fill_word(word: &str, values: &[(&str, String)]) -> Result<String> {
    let (mut filled, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('{') {
        filled.push_str(before);
        if let Some((name, after)) =
            after.strip_prefix('{').and_then(|after| name_until(after, "}}"))
        {
            filled.push_str(&format!("{{{name}}}"));
            rest = after;
        } else if let Some((name, after)) =
            name_until(after, "}").filter(|_| !before.ends_with('$'))
        {
            filled.push_str(value_of(name, values)?);
            rest = after;
        } else {
            filled.push('{');
            rest = after;
        }
    }
    Ok(filled + rest)
}

fn name_until<'a>(text: &'a str, close: &str) -> Option<(&'a str, &'a str)> {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    text.split_once(close).filter(|(name, _)| is_name(name))
}

fn value_of<'a>(name: &str, values: &'a [(&str, String)]) -> Result<&'a str> {
    let Some((_, value)) = values.iter().find(|(known, _)| *known == name) else {
        let known: Vec<String> = values.iter().map(|(known, _)| format!("{{{known}}}")).collect();
        return Err(Code::BadConfig.because(format!("unknown placeholder {{{name}}}")).hint(
            format!("use {}; or write {{{{{name}}}}} for the text itself", known.join(", ")),
        ));
    };
    if value.contains(['\n', '\r']) {
        let message = format!("the value of {{{name}}} holds a line break");
        return Err(Code::BadConfig.because(message).hint("rename what it stands for"));
    }
    Ok(value)
}

/// It goes on an engine's command line, where it must not pass for an option.
pub fn word(text: &str) -> std::result::Result<String, &'static str> {
    let fits = text.starts_with(char::is_alphanumeric)
        && text.len() <= 200
        && text.chars().all(|c| c.is_ascii_graphic());
    if fits { Ok(text.to_owned()) } else { Err("expected one word") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(word: &str) -> Result<String> {
        fill_word(word, &[("slug", "{repo} $(x)".to_owned()), ("repo", "a\nb".to_owned())])
    }

    #[test]
    fn placeholders_are_filled_once_and_other_braces_are_text() {
        assert_eq!(fill("-n={slug}!").unwrap(), "-n={repo} $(x)!");
        assert_eq!(fill("{{print}}").unwrap(), "{print}");
        for text in ["${slug}", "{}", "{ x; }", r#"{"a":{"b":1}}"#, "a{1,2}", "{"] {
            assert_eq!(fill(text).unwrap(), text);
        }
    }

    #[test]
    fn an_unknown_placeholder_or_a_line_break_is_refused() {
        assert_eq!(fill("{slgu}").unwrap_err().message, "unknown placeholder {slgu}");
        assert_eq!(fill("{repo}").unwrap_err().message, "the value of {repo} holds a line break");
    }

    #[test]
    fn a_batch_file_is_given_only_plain_values_on_windows() {
        let template = Template(Argv::split("check.CMD {worktree}").unwrap());
        let fills = |worktree: &str| {
            let values = [("worktree", worktree.to_owned()), ("unused", "%x%".to_owned())];
            template.fill(&Env::default(), &values).is_ok()
        };
        assert!(fills(r"C:\my src\café"));
        assert_eq!(["R&D", "100%", "a\"b", "a^b", "(x86)"].map(fills), [cfg!(not(windows)); 5]);
    }

    #[test]
    fn a_line_that_needs_a_shell_is_refused() {
        for line in [
            "true && false",
            "a|b",
            "a; b",
            "a > f",
            "A=1 make",
            "echo $HOME",
            "a\nb",
            "'open",
            " ",
        ] {
            assert_eq!(Argv::split(line).unwrap_err().code, Code::Usage, "{line}");
        }
        let argv = Argv::split(r#"sh -c 'a && b' "x|\"y" \;"#).unwrap();
        assert_eq!(argv.args(), ["-c", "a && b", "x|\"y", ";"]);
    }
}
